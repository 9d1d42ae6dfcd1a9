"""What a file's header says of the pictures in it, before any is decoded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import prod

import numpy as np

from featstore.errors import FeatstoreError

MAX_PAGES = 1_000_000
MAX_ARRAY_CHANNELS = 4  # a last axis up to this long holds channels: grey or RGB, and alpha


@dataclass(frozen=True)
class Frame:
    """One page of a file."""

    height: int
    width: int
    channels: int
    load: Callable[[], np.ndarray]  # decodes it; any shape that reshapes to (height, width, channels)
    colour: bool = False  # the first three channels are red, green and blue
    alpha: bool = False  # the last channel is tagged as opacity
    bits: int | None = None  # of the stored integers, where the decoded type does not tell
    note: str | None = None


@dataclass(frozen=True)
class Stack:
    """The pages of a file, or of one HDU of a FITS file."""

    frames: Sequence[Frame]
    hdu: int | None = None
    name: str = ""


def page_indices(shape: Sequence[int]) -> list[tuple[int, ...]]:
    """The position of each page along the axes that come before rows and columns."""
    if prod(shape) > MAX_PAGES:
        raise FeatstoreError(f"The file has {prod(shape):,} pages; the limit is {MAX_PAGES:,}.")
    return list(np.ndindex(*shape))


def array_stack(array: np.ndarray) -> Stack:
    """The pages of an array of (..., rows, columns), or of (..., rows, columns, channels)."""
    if array.ndim < 2:
        raise FeatstoreError(f"An array of shape {array.shape} is not an image.")
    if array.ndim == 2 or array.shape[-1] > MAX_ARRAY_CHANNELS:
        array = array[..., None]
    *leading, height, width, channels = array.shape
    frame = partial(Frame, height, width, channels, colour=channels >= 3, alpha=channels == 4)
    return Stack([frame(partial(np.array, array[index])) for index in page_indices(leading)])

"""Cutting a picture into the objects of a label mask."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from featstore.errors import FeatstoreError
from featstore.images.plane import MIN_SIDE, Plane
from featstore.images.scaling import fill_gaps


def objects(plane: Plane, labels: np.ndarray) -> Iterator[Plane]:
    """One plane for each number in `labels` other than 0.

    It is the object's bounding box, widened to 3×3 if need be. Pixels outside the object are 0, or the
    picture's minimum if that is negative.
    """
    from scipy.ndimage import find_objects

    if labels.shape != plane.pixels.shape:
        sizes = ["×".join(map(str, array.shape)) for array in (labels, plane.pixels)]
        raise FeatstoreError(f"The mask is {sizes[0]} pixels, but the image is {sizes[1]}.")
    numbers = np.unique(labels[labels != 0])
    if not numbers.size:
        raise FeatstoreError("The mask holds no object: all its pixels are 0.")
    if not (np.isfinite(numbers).all() and numbers[0] > 0 and (numbers % 1 == 0).all()):
        raise FeatstoreError("A mask must hold 0 for the background and a whole number for each object.")
    pixels = fill_gaps(plane.pixels)
    background = min(pixels.min(), pixels.dtype.type(0))
    ranks = np.searchsorted(numbers, labels, side="right")  # find_objects wants 1, 2, 3, ...
    for number, (rows, columns) in zip(numbers, find_objects(ranks), strict=True):
        box = _widen(rows, labels.shape[0]), _widen(columns, labels.shape[1])
        cut = np.where(labels[box] == number, pixels[box], background)
        yield replace(plane, pixels=cut, object=int(number))


def _widen(span: slice, size: int) -> slice:
    stop = min(max(span.stop, span.start + MIN_SIDE), size)
    return slice(max(min(span.start, stop - MIN_SIDE), 0), stop)

"""Reading image files into grey planes. Where a file holds several, the user chooses."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from featstore.errors import FeatstoreError, UsageError
from featstore.images.formats import open_image
from featstore.images.frames import Frame, Stack, array_stack
from featstore.images.masks import objects
from featstore.images.plane import Plane, check_pixel_count

MAX_PAGE_PIXELS = 2**27  # about 11,500 × 11,500
MAX_FILE_VALUES = 2**30  # in all the chosen pages of one file
LUMINANCE = (0.2989, 0.5870, 0.1140)  # WND-CHARM's weights of red, green and blue
CHANNEL_NUMBERS = {"red": 0, "green": 1, "blue": 2}
CHANNEL_WORDS = ("all", "grey", "grey8")


@dataclass(frozen=True)
class Reading:
    """Which planes of a file to read.

    Parameters
    ----------
    page, channel, hdu : optional
        A number from 0, several (a sequence, or text such as "0,2"), or "all". `hdu` also takes names.
        `channel` also takes "red", "green" and "blue"; "grey", for the luminance whatever the alpha
        channel holds; and "grey8", which first stretches 16-bit colour to 8 bits as WND-CHARM does.
    mask : str, optional
        The path of a label mask. Each of its objects becomes a plane.
    """

    page: Any = None
    channel: Any = None
    hdu: Any = None
    mask: str | None = None

    def __post_init__(self) -> None:
        for name in ("page", "channel", "hdu"):
            object.__setattr__(self, name, _parse_choice(getattr(self, name), name))

    def to_json(self) -> str:
        """The choices that were made, as text that is equal for equal choices."""
        chosen = {name: value for name, value in vars(self).items() if value is not None}
        return json.dumps(chosen, sort_keys=True, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> "Reading":
        """The choices that `to_json` wrote."""
        return cls(**json.loads(text))


def _parse_choice(given: Any, name: str) -> str | tuple[int | str, ...] | None:
    if given is None:
        return None
    items = given.split(",") if isinstance(given, str) else given if isinstance(given, Iterable) else [given]
    words = [str(item).strip().lower().replace("gray", "grey") for item in items]
    if len(words) == 1 and words[0] in (CHANNEL_WORDS if name == "channel" else ("all",)):
        return words[0]
    names = CHANNEL_NUMBERS if name == "channel" else {}
    choice = [int(word) if word.isdecimal() else names.get(word, word) for word in words]
    if not choice or not all(isinstance(item, int) or (name == "hdu" and item) for item in choice):
        others = ", ".join([*names, *CHANNEL_WORDS[1:]]) + ", " if names else ""
        raise UsageError(f"--{name} takes numbers from 0, {others}or all; not {given!r}.")
    return tuple(sorted(set(choice), key=lambda item: (isinstance(item, str), item)))


DEFAULT_READING = Reading()


def read_planes(path: str | Path, reading: Reading = DEFAULT_READING, whole: bool = False) -> list[Plane]:
    """Read the chosen planes of an image file.

    Integers are taken as stored, and RGB becomes its luminance, not rounded. `page`, `channel` and `hdu`
    are set only where the file has more than one. If they are to be used `whole`, the limit of extraction
    applies to the header already.

    Raises
    ------
    FeatstoreError
        With the reason, whatever is wrong with the file, or if it needs a choice that was not made.
    """
    with open_image(Path(path)) as stacks:
        planes = list(_planes(stacks, reading, whole and reading.mask is None))
    if reading.mask is None:
        return planes
    labels = _read_mask(Path(reading.mask))
    return [piece for plane in planes for piece in objects(plane, labels)]


def as_plane(array: Any) -> Plane:
    """A grey or RGB array as a plane, by the rules for files."""
    array = np.asarray(array)
    stack = array_stack(array)
    if len(stack.frames) != 1 or stack.frames[0].channels == 2:
        raise FeatstoreError(
            f"An image has the shape (rows, columns) or (rows, columns, 3), not {array.shape}."
        )
    return next(_planes([stack], DEFAULT_READING))


def _planes(stacks: Sequence[Stack], reading: Reading, whole: bool = False) -> Iterator[Plane]:
    pages = [
        (stack, page)
        for stack in _chosen_stacks(stacks, reading.hdu)
        for page in _chosen(reading.page, len(stack.frames), "page")
    ]
    frames = [stack.frames[page] for stack, page in pages]
    _check_size(frames)
    if whole:
        check_pixel_count(max(frame.height * frame.width for frame in frames))
    for stack, page in pages:
        frame = stack.frames[page]
        place = partial(
            Plane,
            page=page if len(stack.frames) > 1 else None,
            hdu=stack.hdu if len(stacks) > 1 else None,
            note=frame.note,
        )
        samples = _decode(frame)
        depth = frame.bits or (None if samples.dtype.kind == "f" else 8 * samples.itemsize)
        if reading.channel == "grey8" and frame.colour and samples.dtype == np.uint16:
            depth = 8
        for channel, pixels in _channels(samples, frame, reading.channel):
            yield place(np.ascontiguousarray(pixels), depth, channel=channel)


def _chosen_stacks(stacks: Sequence[Stack], choice: Any) -> Sequence[Stack]:
    if not stacks:
        raise FeatstoreError("The file holds no image, only tables, spectra or headers.")
    if choice == "all" or stacks[0].hdu is None or (choice is None and len(stacks) == 1):
        return stacks
    listing = ", ".join(f"{stack.hdu} {stack.name}".strip() for stack in stacks)
    if choice is None:
        raise FeatstoreError(f"The file has images in HDUs {listing}: choose with --hdu N or --hdu all.")
    for item in choice:
        if not any(item in (stack.hdu, stack.name.lower()) for stack in stacks):
            raise FeatstoreError(f"The file has no image in HDU {item}: choose --hdu among {listing}.")
    return [stack for stack in stacks if stack.hdu in choice or stack.name.lower() in choice]


def _chosen(choice: Any, count: int, name: str) -> Sequence[int]:
    if not count:
        raise FeatstoreError("The file holds no pixels.")
    if choice == "all" or (choice is None and count == 1):
        return range(count)
    if choice is None or max(choice) >= count:
        has, numbers = (f"{count} {name}s", f"0 to {count - 1}") if count > 1 else (f"one {name}", "0")
        raise FeatstoreError(f"The file has {has}: choose with --{name} N ({numbers}) or --{name} all.")
    return choice


def _check_size(frames: Sequence[Frame]) -> None:
    for frame in frames:
        if frame.height * frame.width > MAX_PAGE_PIXELS:
            raise FeatstoreError(
                f"The image is {frame.height}×{frame.width} pixels, past the size limit of "
                f"{MAX_PAGE_PIXELS:,}: cut it into smaller files."
            )
        if not frame.height * frame.width * frame.channels:
            raise FeatstoreError("The file holds no pixels.")
    values = sum(frame.height * frame.width * frame.channels for frame in frames)
    if values > MAX_FILE_VALUES:
        raise FeatstoreError(
            f"The chosen pages hold {values:,} values, past the size limit of {MAX_FILE_VALUES:,}: "
            "read fewer at a time with --page."
        )


def _decode(frame: Frame) -> np.ndarray:
    samples = frame.load().reshape(frame.height, frame.width, frame.channels)
    kind = samples.dtype.kind
    if kind not in "biuf":
        raise FeatstoreError(f"The pixels are of type {samples.dtype}, not real numbers.")
    if kind == "f":
        return samples.astype(np.float32 if samples.itemsize <= 4 else np.float64, copy=False)
    return samples.astype(np.uint8 if kind == "b" else samples.dtype.newbyteorder("="), copy=False)


def _channels(samples: np.ndarray, frame: Frame, choice: Any) -> list[tuple[int | None, np.ndarray]]:
    """The chosen channels with their numbers, or the one grey picture with None."""
    count = frame.channels
    # An even alpha channel holds nothing. Any other may be a measurement that was saved under that name.
    spare_alpha = frame.alpha and count > 1 and bool((samples[..., -1] == samples[0, 0, -1]).all())
    if choice == "all" or isinstance(choice, tuple):
        numbers = _chosen(choice, count - spare_alpha if choice == "all" else count, "channel")
        return [
            (number if count - spare_alpha > 1 or number else None, samples[..., number])
            for number in numbers
        ]
    visible = count - (spare_alpha or (frame.alpha and choice is not None))
    if frame.colour and count >= 3 and (visible == 3 or choice is not None):
        return [(None, _luminance(samples[..., :3], narrow=choice == "grey8"))]
    if visible == 1:
        return [(None, samples[..., 0])]
    grey = ", or --channel grey to leave the last out" if frame.alpha else ""
    raise FeatstoreError(
        f"The file has {count} channels: choose with --channel N (0 to {count - 1}) or --channel all{grey}."
    )


def _luminance(rgb: np.ndarray, narrow: bool) -> np.ndarray:
    if narrow and rgb.dtype == np.uint16:
        low, high = int(rgb.min()), int(rgb.max())
        rgb = np.floor((rgb - low) * (255 / max(high - low, 1)))
    grey = np.multiply(rgb[..., 0], LUMINANCE[0], dtype=np.float64)
    for channel in (1, 2):
        grey += np.multiply(rgb[..., channel], LUMINANCE[channel], dtype=np.float64)
    return grey


def _read_mask(path: Path) -> np.ndarray:
    try:
        with open_image(path, palette=False) as stacks:
            frames = [frame for stack in stacks for frame in stack.frames]
            if len(frames) != 1:
                raise FeatstoreError(f"It has {len(frames)} pages, and a mask must have one.")
            _check_size(frames)
            samples = _decode(frames[0])
        visible = samples[..., : frames[0].channels - frames[0].alpha]
        if (visible != visible[..., :1]).any():
            raise FeatstoreError("It is in colour; save the objects' numbers as a grey or palette image.")
    except FeatstoreError as error:
        raise FeatstoreError(f"The mask {path} cannot be used. {error}") from None
    return samples[..., 0]

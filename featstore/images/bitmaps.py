"""PNG, JPEG, BMP, GIF and WebP files. Palettes are expanded, and fewer than 8 bits stretched to 8."""

import logging
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np

from featstore.errors import FeatstoreError
from featstore.images.frames import Frame, Stack

PNG_HEADER = struct.Struct(">16xIIBB")  # width, height, bits, colour type
PNG_CHANNELS = {0: 1, 2: 3, 3: 3, 4: 2, 6: 4}  # by colour type
PNG_PALETTE = 3
PNG_END = b"IEND\xaeB`\x82"
PILLOW_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "WEBP")

logging.getLogger("imagecodecs").addHandler(logging.NullHandler())  # libpng's remarks on colour profiles


@contextmanager
def open_png(file: BinaryIO, palette: bool = True) -> Iterator[list[Stack]]:
    """Decoded by libpng, since Pillow narrows 16-bit colour. Without `palette`, its numbers are kept."""
    from imagecodecs import png_decode

    data = file.read()
    if data.rfind(PNG_END) < 0:
        raise FeatstoreError("The PNG file is truncated.")
    width, height, _, kind = PNG_HEADER.unpack_from(data)
    chunks = set(_chunks_before_pixels(data))
    if b"acTL" in chunks or (kind == PNG_PALETTE and not palette):
        with open_bitmap(file, palette) as stacks:
            yield stacks
        return
    channels = PNG_CHANNELS[kind]
    if b"tRNS" in chunks and channels % 2:
        channels += 1
    load = partial(png_decode, data)
    yield [Stack([Frame(height, width, channels, load, colour=channels >= 3, alpha=channels % 2 == 0)])]


def _chunks_before_pixels(data: bytes) -> Iterator[bytes]:
    position, name = 8, b""
    while name != b"IDAT":
        length, name = struct.unpack_from(">I4s", data, position)
        position += length + 12
        yield name


@contextmanager
def open_bitmap(file: BinaryIO, palette: bool = True) -> Iterator[list[Stack]]:
    """Decoded by Pillow. The frames of an animation are pages."""
    from PIL import Image

    file.seek(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # its size warning among them: we have a limit of our own
        try:
            image = Image.open(file, formats=PILLOW_FORMATS)
        except Image.DecompressionBombError as error:
            raise FeatstoreError(f"The image is past the size limit: {error}") from None
        except Image.UnidentifiedImageError:
            raise FeatstoreError("The file's header is truncated or damaged.") from None
        with image:
            mode = _mode(image, palette)
            count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)  # MPO: a JPEG's previews
            frame = partial(Frame, image.height, image.width, Image.getmodebands(mode))
            colour, alpha = mode.startswith("RGB"), mode in ("RGBA", "LA")
            yield [Stack([frame(partial(_load, image, n, mode), colour, alpha) for n in range(count)])]


def _mode(image: Any, palette: bool) -> str:
    if image.mode == "P" and palette:
        return "RGBA" if image.has_transparency_data else "RGB"
    return "L" if image.mode == "1" else image.mode


def _load(image: Any, number: int, mode: str) -> np.ndarray:
    image.seek(number)
    return np.asarray(image if image.mode == mode else image.convert(mode))

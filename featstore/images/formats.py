"""Which files are images, and which decoder reads each. The content decides, not the name."""

import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np

from featstore.errors import FeatstoreError
from featstore.images.frames import Stack, array_stack

READABLE = "TIFF, PNG, JPEG, BMP, GIF, WebP, FITS or .npy"


@contextmanager
def open_image(path: Path, palette: bool = True) -> Iterator[list[Stack]]:
    """The pictures in a file, undecoded. Whatever goes wrong inside the block becomes a FeatstoreError.

    Without `palette`, a file that has one gives its numbers in place of their colours.
    """
    try:
        with path.open("rb") as file, _decoder(file, path, palette) as stacks:
            yield stacks
    except FeatstoreError:
        raise
    except Exception as error:  # decoders raise nearly every kind of exception at a damaged file
        if isinstance(error, OSError) and error.filename is not None:
            raise FeatstoreError(f"The file cannot be opened: {error.strerror}.") from None
        detail = str(error).rstrip(".") or type(error).__name__
        raise FeatstoreError(f"The file is truncated, damaged or of an unusual kind: {detail}.") from None


def _decoder(file: BinaryIO, path: Path, palette: bool) -> AbstractContextManager[list[Stack]]:
    start = file.read(12)
    file.seek(0)
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        from featstore.images.tiff import open_tiff

        return open_tiff(file)
    if start.startswith((b"\x89PNG", b"\xff\xd8\xff", b"BM", b"GIF8")) or start[8:] == b"WEBP":
        from featstore.images.bitmaps import open_bitmap, open_png

        return (open_png if start.startswith(b"\x89PNG") else open_bitmap)(file, palette)
    if start.startswith((b"SIMPLE", b"\x1f\x8b")):
        from featstore.images.fits import open_fits, open_gzipped_fits

        return open_fits(file) if start.startswith(b"SIMPLE") else open_gzipped_fits(file)
    if start.startswith(b"\x93NUMPY"):
        return _open_npy(path)
    if re.match(rb"\d+\s\d\.\d\s", start):  # .fit is also an ending of FITS files
        raise FeatstoreError("The file holds WND-CHARM's features, not an image: use `featstore import`.")
    raise FeatstoreError(f"The file is not a {READABLE} image." if start else "The file is empty.")


@contextmanager
def _open_npy(path: Path) -> Iterator[list[Stack]]:
    yield [array_stack(np.load(path, mmap_mode="r"))]

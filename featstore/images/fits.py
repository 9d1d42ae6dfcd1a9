"""FITS files, plain, tile-compressed or gzipped. Values are physical ones: after BSCALE and BZERO."""

import gzip
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from featstore.errors import FeatstoreError
from featstore.images.frames import Frame, Stack, page_indices

BLOCK = 2880  # bytes


@contextmanager
def open_fits(file: BinaryIO) -> Iterator[list[Stack]]:
    """The HDUs that hold images. Axes before the last two are pages."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # real headers break the standard in many harmless ways
        with fits.open(file, memmap=False, do_not_scale_image_data=True) as hdus:
            images = [(number, hdu) for number, hdu in enumerate(hdus) if _is_image(hdu)]
            yield [Stack(_frames(hdu), number, hdu.name) for number, hdu in images]
            _check_complete(file, hdus[-1])


@contextmanager
def open_gzipped_fits(file: BinaryIO) -> Iterator[list[Stack]]:
    """The same for a .fits.gz file."""
    with gzip.GzipFile(fileobj=file) as stream, open_fits(stream) as stacks:  # type: ignore[arg-type]
        yield stacks


def _is_image(hdu: Any) -> bool:
    return hdu.is_image and len(hdu.shape) >= 2 and 0 not in hdu.shape


def _check_complete(file: BinaryIO, last: Any) -> None:
    """astropy stops without an error at a cut, which would hide the HDUs after it."""
    place = last.fileinfo()
    end = place["datLoc"] + place["datSpan"]
    size = file.seek(0, io.SEEK_END)
    unpadded = not isinstance(last, fits.CompImageHDU) and size == place["datLoc"] + last.size
    file.seek(min(end, size))
    following = file.read(8)
    if (size < end and not unpadded) or (following and b"XTENSION".startswith(following)):
        raise FeatstoreError("The FITS file is truncated.")


def _frames(hdu: Any) -> list[Frame]:
    *leading, height, width = hdu.shape
    header = hdu.header
    integers = header["BITPIX"] > 0 and header.get("BSCALE", 1) == 1 and header.get("BZERO", 0) % 1 == 0
    bits = header["BITPIX"] if integers else None
    return [Frame(height, width, 1, partial(_load, hdu, at, bits), bits=bits) for at in page_indices(leading)]


def _load(hdu: Any, index: tuple[int, ...], bits: int | None) -> np.ndarray:
    header = hdu.header
    scale, zero, blank = header.get("BSCALE", 1), header.get("BZERO", 0), header.get("BLANK")
    stored = np.asarray(hdu.section[(*index, slice(None), slice(None))])
    missing = stored == blank if header["BITPIX"] > 0 and isinstance(blank, int) else np.False_
    if missing.any():
        return np.where(missing, np.nan, stored * np.float64(scale) + zero)
    if scale == 1 and zero == 0:
        return stored
    if bits is not None and bits > 8 and zero == 2 ** (bits - 1):  # how FITS writes unsigned integers
        return stored.astype(f"u{bits // 8}") ^ int(zero)
    return stored * np.float64(scale) + zero

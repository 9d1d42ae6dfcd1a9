"""TIFF files, with the channels of OME and ImageJ stacks. Samples are taken as stored."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from featstore.errors import FeatstoreError
from featstore.images.frames import Frame, Stack, page_indices

NOTES = {
    PHOTOMETRIC.MINISWHITE: "White-is-zero TIFF files are read as stored, so their dark parts are high.",
    PHOTOMETRIC.PALETTE: "TIFF files with a palette are read as stored: the numbers, not their colours.",
}
PHOTOMETRIC_TAG = 262
# Floating-point pixels that featstore prepared need no scaling. Their description gives their nominal depth.
PREPARED = "featstore bit_depth="


@contextmanager
def open_tiff(file: BinaryIO) -> Iterator[list[Stack]]:
    """The pages of a TIFF file, without its thumbnails."""
    with _refusing_damage(), tifffile.TiffFile(file, _multifile=False) as tiff:
        pages = list(tiff.pages)
        _check_complete(pages, tiff.filehandle.size)
        described = tiff.is_imagej or (tiff.is_shaped and '"truncated"' in tiff.pages.first.description)
        if described or (len(pages) > 1 and (tiff.is_ome or tiff.is_shaped)):
            frames = _series_frames(tiff, len(pages))
        else:
            frames = []
        yield [Stack(frames or _page_frames(pages))]


def write_tiff(path: Path, pixels: np.ndarray, bit_depth: int) -> None:
    """Write a plain TIFF file that `open_tiff` reads back with the same pixels and nominal depth."""
    description = f"{PREPARED}{bit_depth}"
    tifffile.imwrite(path, pixels, photometric="minisblack", description=description, metadata=None)


@contextmanager
def _refusing_damage() -> Iterator[None]:
    """Raise the errors that tifffile only logs, such as a page that lies past the end of the file."""
    errors = []

    def keep(record: logging.LogRecord) -> bool:
        # The standard tells readers to skip a tag of unknown type.
        if record.levelno >= logging.ERROR and "invalid data type" not in record.getMessage():
            errors.append(record.getMessage())
        return False

    tifffile.logger().addFilter(keep)
    try:
        yield
    finally:
        tifffile.logger().removeFilter(keep)
    if errors:
        raise FeatstoreError(f"The TIFF file is truncated or damaged: {errors[0]}.")


def _check_complete(pages: Sequence[Any], size: int) -> None:
    if not pages:
        raise FeatstoreError("The TIFF file is truncated, or holds no image.")
    for page in pages:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if max(ends, default=size + 1) > size:
            raise FeatstoreError("The TIFF file is truncated: its pixels end past the end of the file.")


def _page_frames(pages: Sequence[Any]) -> list[Frame]:
    full = [page for page in pages if not page.keyframe.is_reduced] or pages
    return [
        _frame(page.keyframe, 1, partial(_load, [page], depth))
        for page in full
        for (depth,) in page_indices([page.keyframe.imagedepth])
    ]


def _series_frames(tiff: Any, n_pages: int) -> list[Frame]:
    """Frames that gather the pages of their channels; none if the metadata does not describe the pages."""
    frames, seen = [], 0
    for series in tiff.series:
        key = series.keyframe
        leading = series.shape[: max(series.ndim - key.ndim, 0)]
        count = len(page_indices(leading))
        if key.imagedepth > 1 or count * key.size != series.size:
            return []
        if series.is_truncated:
            loader = partial(_load_contiguous, tiff, series)
        elif len(series) == count and all(page is not None for page in series):
            loader = partial(_load_series, series)
        else:
            return []
        seen += len(series) if not series.is_truncated else 1
        numbers = np.arange(count).reshape(leading)
        has_channels = "C" in series.axes[: len(leading)]
        numbers = np.moveaxis(numbers, series.axes.index("C"), -1) if has_channels else numbers[..., None]
        groups = numbers.reshape(-1, numbers.shape[-1]).tolist()
        frames += [_frame(key, len(group), partial(loader, group)) for group in groups]
    return frames if seen == n_pages else []


def _frame(page: Any, n_pages: int, load: Any) -> Frame:
    decodes_to_rgb = page.photometric == PHOTOMETRIC.YCBCR and page.compression == COMPRESSION.JPEG
    opacity = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
    return Frame(
        page.imagelength,
        page.imagewidth,
        page.samplesperpixel * n_pages,
        load,
        colour=n_pages == 1 and (page.photometric == PHOTOMETRIC.RGB or decodes_to_rgb),
        alpha=n_pages == 1 and len(page.extrasamples) == 1 and page.extrasamples[0] in opacity,
        bits=_bits(page),
        note=NOTES.get(page.photometric) if PHOTOMETRIC_TAG in page.tags else None,
    )


def _bits(page: Any) -> int | None:
    if page.description.startswith(PREPARED):
        return int(page.description.removeprefix(PREPARED))
    integers = page.dtype is not None and page.dtype.kind in "biu" and isinstance(page.bitspersample, int)
    return page.bitspersample if integers else None


def _load(pages: Sequence[Any], depth: int = 0) -> np.ndarray:
    return _interleave([page.asarray(squeeze=False, maxworkers=1) for page in pages], depth)


def _load_series(series: Any, numbers: list[int]) -> np.ndarray:
    return _load([series[number] for number in numbers])


def _load_contiguous(tiff: Any, series: Any, numbers: list[int]) -> np.ndarray:
    """ImageJ writes a large stack as one page, with the pixels of the others straight after it."""
    key = series.keyframe
    if series.dataoffset + series.nbytes > tiff.filehandle.size:
        raise FeatstoreError("The TIFF file is truncated: its pixels end past the end of the file.")
    read = partial(tiff.filehandle.read_array, tiff.byteorder + key.dtype.char, key.size)
    return _interleave([read(series.dataoffset + n * key.nbytes).reshape(key.shaped) for n in numbers])


def _interleave(blocks: list[np.ndarray], depth: int = 0) -> np.ndarray:
    """Join tifffile's (separate samples, depth, rows, columns, interleaved samples) along the channels."""
    planes = [plane for block in blocks for plane in block[:, depth]]
    return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=-1)

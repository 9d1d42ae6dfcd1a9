"""Searching folders for image files."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field

FITS_ENDINGS = tuple(name + packing for name in (".fits", ".fit", ".fts") for packing in ("", ".gz"))
IMAGE_ENDINGS = (
    *(".tif", ".tiff", ".btf", ".png", ".jpg", ".jpeg", ".jpe", ".bmp", ".gif", ".webp", ".npy", ".fz"),
    *FITS_ENDINGS,
)
# Images that we cannot read. They are failures, where a README beside the images is not.
FOREIGN_ENDINGS = (
    *(".czi", ".nd2", ".lif", ".lsm", ".oib", ".svs", ".ndpi", ".dcm", ".nii", ".nii.gz", ".mrc", ".npz"),
    *(".ppm", ".pgm", ".pbm", ".jp2", ".jxl", ".heic", ".avif", ".exr", ".psd", ".dng", ".cr2", ".nef"),
)
CLUTTER = {".ds_store", "thumbs.db", "desktop.ini", "__macosx", ".git", ".ipynb_checkpoints", "@eadir"}


@dataclass
class Listing:
    """All that a search came across, as absolute paths with their links unresolved."""

    wanted: list[str] = field(default_factory=list)
    others: list[str] = field(default_factory=list)
    failures: list[tuple[str, str]] = field(default_factory=list)


def is_image_name(name: str) -> bool:
    """Whether a file's ending is that of an image."""
    return name.lower().endswith(IMAGE_ENDINGS + FOREIGN_ENDINGS)


def printable(path: str | os.PathLike[str]) -> str:
    """A path as text that can be stored and shown, even if its name is not UTF-8."""
    return os.fsencode(path).decode(errors="backslashreplace")


def search(folder: str, wanted: Callable[[str], bool], listing: Listing, above: tuple[str, ...] = ()) -> None:
    """Add the files in and below a folder to `listing`, in order of name. Links are followed."""
    real = os.path.realpath(folder)
    if real in above:  # a link back to a folder that is being searched
        return
    try:
        with os.scandir(folder) as scan:
            entries = sorted(scan, key=lambda entry: entry.name)
    except OSError as error:
        listing.failures.append((folder, f"The folder cannot be listed: {error.strerror}."))
        return
    for entry in entries:
        if entry.name.lower() in CLUTTER or entry.name.startswith("._"):
            continue
        if entry.is_dir() and not entry.name.startswith("."):
            search(entry.path, wanted, listing, (*above, real))
        elif wanted(entry.name) and not entry.is_dir():
            listing.wanted.append(entry.path)
        else:
            listing.others.append(entry.path)

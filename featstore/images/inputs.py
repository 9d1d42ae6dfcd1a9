"""From what a user names (files, folders, a pattern, a manifest) to image files with their keys."""

# Paths stay text here: pathlib is several times slower over a million files.
# ruff: noqa: PTH100, PTH112, PTH116, PTH118, PTH119, PTH120

import os
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from featstore.errors import FeatstoreError, UsageError
from featstore.images.folders import Listing, is_image_name, printable, search
from featstore.images.manifests import Entry, read_manifest
from featstore.images.naming import mask_finder, pattern_matcher
from featstore.progress import say

Keys = dict[str, str | None]
Failures = list[tuple[str, str]]
NUMERIC_KEYS = ("redshift", "halo", "los", "cube", "noise_snr", "smoothing")


@dataclass(frozen=True, slots=True)
class Input:
    """One image file."""

    path: Path  # absolute and resolved
    keys: Keys  # lower-case names; always has `label`
    mask: Path | None = None
    labelled: bool = False  # by the user, and not just by its folder's name


def find_inputs(
    sources: str | Path | Iterable[str | Path] | None = None,
    *,
    pattern: str | None = None,
    manifest: str | Path | None = None,
    set: Mapping[str, str | None] | None = None,
    mask: str | Path | None = None,
) -> tuple[list[Input], Failures]:
    """List the image files to read, with their keys.

    Parameters
    ----------
    sources : path or iterable of paths, optional
        Files, and folders to search in depth. The name of a file's folder is its `label`.
    pattern : str, optional
        Such as "{model}/z{redshift}/h{halo}_{los}.tif", matched against the end of each path.
    manifest : path, optional
        In place of `sources`: a table with a `path` column, or a WND-CHARM file of file names.
    set : mapping, optional
        Keys for every file. They override the manifest's, which override the pattern's.
    mask : path or str, optional
        One label mask for all images, a folder of masks named as the images are, or a name such as
        "{stem}_mask.png". Masks are not themselves inputs.

    Returns
    -------
    inputs : list of Input
        In a stable order.
    failures : list of (source, reason)
        Files that cannot be used.
    """
    named = [sources] if isinstance(sources, str | os.PathLike) else list(sources or [])
    if bool(named) == (manifest is not None):
        raise UsageError("Give either image files and folders, or --manifest FILE.")
    fixed = {name.strip().lower(): text for name, text in (set or {}).items()}
    failures: Failures = []
    entries = read_manifest(Path(manifest)) if manifest is not None else _search(named, failures)
    if mask is not None:
        entries = _with_masks(entries, mask_finder(str(mask)), failures)
    if pattern is not None:
        entries = _with_pattern(entries, pattern, failures)
    if not entries and not failures:
        raise FeatstoreError(f"There are no image files in {manifest or ', '.join(map(str, named))}.")
    entries = [entry._replace(keys=entry.keys | fixed) for entry in entries]
    inputs = _distinct(entries, manifest, failures)
    return inputs, [(printable(path), why) for path, why in failures]


def _search(sources: Sequence[str | Path], failures: Failures) -> list[Entry]:
    listing = Listing(failures=failures)
    for source in sources:
        path = os.path.abspath(source)
        if os.path.isdir(path):
            search(path, is_image_name, listing)
        elif os.path.lexists(path):
            listing.wanted.append(path)
        else:
            raise FeatstoreError(f"There is no file or folder {source}.")
    if others := listing.others:
        examples = ", ".join(map(os.path.basename, others[:3])) + (", ..." if others[3:] else "")
        say(f"Passed over {len(others):,} without the name of an image file: {examples}")
    return [Entry(path, {}) for path in listing.wanted]


def _with_masks(entries: list[Entry], find: Callable[[str], str], failures: Failures) -> list[Entry]:
    found, missing = [], []
    for entry in entries:
        try:
            found.append(entry._replace(mask=entry.mask or find(entry.path)))
        except FeatstoreError as error:
            missing.append((entry.path, str(error)))
    masks = {os.path.realpath(path) for path in {entry.mask for entry in found} if path}
    failures += [failure for failure in missing if os.path.realpath(failure[0]) not in masks]
    return [entry for entry in found if os.path.realpath(entry.path) not in masks]


def _with_pattern(entries: list[Entry], pattern: str, failures: Failures) -> list[Entry]:
    match, matched = pattern_matcher(pattern), []
    for entry in entries:
        if (keys := match(entry.path)) is None:
            failures.append((entry.path, f"The path does not match --pattern {pattern}"))
        else:
            matched.append(entry._replace(keys=keys | entry.keys))
    if entries and not matched:
        raise FeatstoreError(f"No file matches --pattern {pattern}; the first is {entries[0].path}.")
    return matched


def _distinct(entries: list[Entry], manifest: str | Path | None, failures: Failures) -> list[Input]:
    """Each file once. No file has two sets of keys, and no two files claim one line of sight."""

    def describe(entry: Entry) -> str:
        return entry.path + (f" (line {entry.line} of {manifest})" if entry.line else "")

    real_folder = cache(os.path.realpath)
    files: dict[str, tuple[Entry, Keys]] = {}
    claims: dict[frozenset, Entry] = {}
    for entry in entries:
        try:
            path = _resolve(entry.path, real_folder)
        except FeatstoreError as error:
            failures.append(
                (entry.path, f"{error} (line {entry.line} of {manifest})." if entry.line else f"{error}.")
            )
            continue
        keys = {"label": os.path.basename(os.path.dirname(os.path.normpath(entry.path))) or None} | entry.keys
        first, first_keys = files.setdefault(path, (entry, keys))
        if first is not entry:
            if first_keys != keys or first.mask != entry.mask:
                raise FeatstoreError(
                    f"{describe(first)} and {describe(entry)} are one file with different keys; keep one."
                )
        elif keys.get("halo") is not None and keys.get("los") is not None:
            claimed = entry.keys if entry.line or "model" in entry.keys else keys
            rival = claims.setdefault(frozenset(map(_comparable, claimed.items())), entry)
            if rival is not entry:
                shown = ", ".join(f"{name}={value}" for name, value in claimed.items() if value is not None)
                raise FeatstoreError(
                    f"{describe(rival)} and {describe(entry)} claim the same keys ({shown}); "
                    "remove one, or add a key that tells them apart."
                )
    return [
        Input(Path(path), keys, Path(entry.mask).resolve() if entry.mask else None, "label" in entry.keys)
        for path, (entry, keys) in files.items()
    ]


def _resolve(path: str, real_folder: Callable[[str], str]) -> str:
    """The real path of a file, at the cost of one system call for most."""
    try:
        if stat.S_ISREG(os.lstat(path).st_mode):
            folder, name = os.path.split(path)
            real = os.path.join(real_folder(folder), name)
        elif stat.S_ISREG(os.stat(path).st_mode):
            real = os.path.realpath(path)
        else:
            raise FeatstoreError("This is not a file")
        real.encode()
    except OSError as error:
        raise FeatstoreError(f"The file cannot be opened: {error.strerror}") from None
    except ValueError:
        raise FeatstoreError("The file's path is not UTF-8 text; rename it") from None
    return real


def _comparable(key: tuple[str, str | None]) -> tuple[str, object]:
    """A key in a form in which h01 and h1, or z0 and z0.0, are equal."""
    name, value = key
    if value is None or name not in NUMERIC_KEYS:
        return name, value.lower() if value and name == "split" else value
    try:
        return name, int(value) if value.isdecimal() else float(value)
    except ValueError:
        return key

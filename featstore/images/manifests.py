"""Lists of image files: tables with a `path` column, and WND-CHARM's files of file names."""

# Paths stay text here: pathlib is several times slower over a million files.
# ruff: noqa: PTH109, PTH111, PTH118

import os
import re
from collections.abc import Iterator
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

from featstore.errors import FeatstoreError
from featstore.images.folders import is_image_name


class Entry(NamedTuple):
    """A file as the user named it."""

    path: str  # absolute, with its links unresolved
    keys: dict[str, str | None]
    line: int | None = None
    mask: str | None = None


def read_manifest(manifest: Path) -> list[Entry]:
    """The files that a manifest lists, with their keys."""
    from featstore.tables import read_table

    folder = str(manifest.absolute().parent)
    if _is_file_of_files(manifest):
        return list(_file_of_files(manifest, folder))
    table = read_table(manifest, required=["path"])
    masks = "mask" in table.columns and any(map(is_image_name, table["mask"].drop_nulls()))
    entries = []
    for keys in table.iter_rows(named=True):
        line, name = keys.pop("_line"), keys.pop("path")
        if name is None:
            raise FeatstoreError(f"{manifest}, line {line}, has no path.")
        mask = keys.pop("mask") if masks else None
        entries.append(Entry(locate(name, [folder]), keys, line, mask and locate(mask, [folder])))
    return entries


def locate(name: str, folders: list[str]) -> str:
    """The file that a name means. Backslashes separate folders, unless a file really has them."""
    spellings = dict.fromkeys([name.replace("\\", "/"), name, os.path.expanduser(name)])
    paths = [os.path.join(folder, spelling) for folder in folders for spelling in spellings]
    if name[1:2] == ":" or name.startswith("\\\\"):
        # The list was made on another machine: look for the end of its path beside the list.
        parts = PureWindowsPath(name).parts[1:]
        paths += [os.path.join(folders[-1], *parts[start:]) for start in range(max(len(parts) - 1, 1))]
    return paths[0] if len(paths) == 1 else next(filter(os.path.exists, paths), paths[0])


def _listed_lines(manifest: Path) -> Iterator[tuple[int, list[str]]]:
    from featstore.tables import decode

    for number, line in enumerate(re.split("\r\n|[\r\n]", decode(manifest.read_bytes(), manifest)), 1):
        cells = [cell for part in line.split("\t") if (cell := part.strip().strip('"'))]
        if cells and not cells[0].startswith("#"):
            yield number, cells


def _is_file_of_files(manifest: Path) -> bool:
    """Whether the first line names an image where a table would have its header."""
    if not manifest.is_file():
        raise FeatstoreError(f"There is no manifest {manifest}.")
    with manifest.open("rb") as file:
        start = file.read(2**16)
    if start.startswith(b"PAR1") or re.search(
        rb"(?im)(^|[,;\t|])[\s\"#\xef\xbb\xbf]*path[ \"]*([,;\t|]|\r|$)", start
    ):
        return False
    _, cells = next(_listed_lines(manifest), (0, [""]))
    return (
        is_image_name(cells[0]) or cells[0].endswith(".sig") or (len(cells) > 2 and is_image_name(cells[2]))
    )


def _file_of_files(manifest: Path, folder: str) -> Iterator[Entry]:
    """Paths are relative to the working directory, as in `wndchrm`, or else to the list."""
    for line, cells in _listed_lines(manifest):
        if any(cell.startswith("{") for cell in cells[2:]):
            raise FeatstoreError(
                f"{manifest}, line {line}, has options in braces: list each image once with its label, "
                "and give --tiles and the like on the command line."
            )
        label = cells[1] if len(cells) > 1 else None
        yield Entry(locate(cells[0], [os.getcwd(), folder]), {"label": label}, line)

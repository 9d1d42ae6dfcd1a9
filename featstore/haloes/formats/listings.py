"""Text catalogues of halo finders: Rockstar, consistent-trees and AHF."""

import re
from dataclasses import dataclass, field
from pathlib import Path

import polars as pl

from featstore.errors import FeatstoreError

KPC = 1e-3  # Mpc
NUMBER = r"([-+]?[\d.]+(?:[eE][-+]?\d+)?)"
# Our name for each column that is read, by the finder's. The first of several that is there is taken.
ROCKSTAR = {
    "halo": ["id"],
    "mass": ["mvir", "m200b", "m200c", "m200m", "m500c", "m500b", "m2500c"],  # as MASS_DEFINITION names it
    "radius": ["rvir", "r200b", "r200c", "r200m", "r500c", "r500b", "r2500c"],
    "x": ["x"],
    "y": ["y"],
    "z": ["z"],
    "parent": ["pid", "upid"],
    "scale": ["scale"],
}
AHF = {
    "halo": ["id"],
    "mass": ["mvir", "mhalo"],
    "radius": ["rvir", "rhalo"],
    "x": ["xc"],
    "y": ["yc"],
    "z": ["zc"],
    "parent": ["hosthalo"],
}


@dataclass
class Listing:
    """A catalogue as a file gives it. Units are in Mpc/h and Msun/h, or None if the file does not say."""

    files: list[Path]
    table: pl.DataFrame  # x, y, z and any of halo, mass, radius, parent, counterpart, scale, _line
    box: float | None = None
    redshift: float | None = None
    length_unit: float | None = None
    radius_unit: float | None = None
    mass_unit: float | None = None
    notes: list[str] = field(default_factory=list)


def column_names(line: str) -> list[str]:
    """The names in a header such as `#ID(1) hostHalo(2)`, in lower case."""
    return [re.sub(r"\(\d+\)$", "", word).lower() for word in line.lstrip("#").split()]


def is_listing(start: str) -> bool:
    """Whether a file that starts so is a finder's own, with that finder's units."""
    first, *others = start.split(_line_end(start))
    names = set(column_names(first))
    rockstar = bool(names & {"descid", "num_p", "scale"}) or any(line.startswith("#a = ") for line in others)
    return start.startswith("#") and ({"xc", "yc", "zc"} <= names or (rockstar and {"x", "y", "z"} <= names))


def read_listing(path: Path) -> Listing:
    """Read a catalogue, with the other chunks that a parallel run of the finder left beside it."""
    files = chunks(path)
    first, *others = (start := _start_of(files[0])).split(_line_end(start))
    names, comments = column_names(first), "\n".join(line for line in others if line.startswith("#"))
    ahf = "xc" in names
    wanted = {
        ours: min(places)
        for ours, theirs in (AHF if ahf else ROCKSTAR).items()
        if (places := [names.index(name) for name in theirs if name in names])
    }
    table = pl.concat([read_columns(file, wanted, len(names)) for file in files])
    listing = Listing(files, table, length_unit=KPC if ahf else 1.0, radius_unit=KPC, mass_unit=1.0)
    if len(files) > 1:
        listing.notes.append(f"Reading the {len(files)} chunks {files[0].name} to {files[-1].name}.")
    if match := re.search(rf"box size *[:=] *{NUMBER}", comments, re.IGNORECASE):
        listing.box = float(match[1])
    if match := re.search(rf"^#a = {NUMBER}", comments, re.MULTILINE):
        listing.redshift = 1 / float(match[1]) - 1
    if match := re.search(r"\.z(-?\d+\.\d+)\.AHF_halos", path.name):
        listing.redshift = float(match[1])
    return listing


def chunks(path: Path) -> list[Path]:
    """All the files of a set such as halos_7.0.ascii, halos_7.1.ascii or run.0000.z0.000.AHF_halos."""
    match = re.fullmatch(r"(halos_.+\.)\d+(\.ascii)|(.+\.)\d{4}(\.z-?[\d.]+\.AHF_halos)", path.name)
    if not match:
        return [path]
    before, after = filter(None, match.groups())
    pattern = re.compile(rf"{re.escape(before)}(\d+){re.escape(after)}")
    numbered = {
        int(found[1]): file for file in path.parent.iterdir() if (found := pattern.fullmatch(file.name))
    }
    if match[3] and len(numbered) > 1 and 0 not in numbered:  # run.0050 and run.0100 are two snapshots
        return [path]
    if missing := [n for n in range(len(numbered)) if n not in numbered and (match[1] or len(numbered) > 1)]:
        raise FeatstoreError(
            f"Chunk {missing[0]} of the catalogue {path} is missing; the heaviest haloes may be in it."
        )
    return [numbered[n] for n in sorted(numbered)]


def read_columns(path: Path, wanted: dict[str, int], width: int) -> pl.DataFrame:
    """Some space-separated columns, as text. The file is streamed: a merger tree can outgrow the memory."""
    fields = pl.col("line").str.extract_all(r"\S+")
    rows = (
        pl.scan_csv(
            path,
            has_header=False,
            schema={"line": pl.String},
            separator="\0",
            eol_char=_line_end(_start_of(path)),
            quote_char=None,
            encoding="utf8-lossy",
            raise_if_empty=False,
            extra_columns="ignore",
            truncate_ragged_lines=True,
            glob=False,
        )
        .with_row_index("_line", 1)
        .filter(~pl.col("line").str.contains(r"^\ufeff?\s*(#|\d*\s*$)"))  # a lone number counts the trees
        .select("_line", fields=fields)
        .select(
            "_line",
            width=pl.col("fields").list.len(),
            **{name: pl.col("fields").list.get(at, null_on_oob=True) for name, at in wanted.items()},
        )
        .collect(engine="streaming")
    )
    # AHF's header names gas and star columns even when its rows have none.
    short = rows.filter(pl.col("width") < pl.col("width").max().clip(max(wanted.values()) + 1, width))
    if len(short):
        raise FeatstoreError(
            f"Line {short['_line'][0]} of {path} has only {short['width'][0]} values: it is cut short."
        )
    return rows.drop("width")


def _start_of(path: Path) -> str:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return file.read(1 << 16)


def _line_end(start: str) -> str:
    return "\n" if "\n" in start else "\r"

"""Relabelling stored images, or giving them new columns, without computing anything again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from featstore.errors import FeatstoreError, UsageError
from featstore.pipeline.keys import HALO_KEY, HALO_PROPERTIES, frame_keys, haloes_of, note_haloes, store_keys
from featstore.store import edits
from featstore.store.database import Database
from featstore.store.keys import Keys, as_text, parse_value
from featstore.store.schema import IMAGE_COLUMNS, Columns
from featstore.store.snapshot import Snapshot

# The other standard columns say how the pixels were made, which no annotation can change.
ANNOTATABLE = frozenset({"label", "split", *HALO_KEY, "los"})
FIXED = IMAGE_COLUMNS.keys() - ANNOTATABLE


def annotate(
    db: Database,
    table: "pl.DataFrame | str | os.PathLike[str] | None" = None,
    *,
    where: str | None = None,
    set: Mapping[str, object] | None = None,
    on: Sequence[str] | None = None,
) -> int:
    """Relabel images or add columns, in one commit. Returns how many images were chosen.

    Parameters
    ----------
    table
        A polars frame, or a CSV or Parquet file: columns to match images by, and columns to set.
    where
        A SQL predicate on `images`. With it, rows of the table that match no image are skipped.
    set
        In place of a table: the same values for all, such as {"split": "test"}. None clears a key.
    on
        The table's columns to match by. Default: `id`, or else `path` or `source`, or else the halo keys.
    """
    if (table is None) == (not set):
        raise UsageError("Give either --set key=value or a table of new values.")
    with db.folder.locked(), db.snapshot() as snapshot:
        if table is None:
            changes, types = _from_values(snapshot, where, set or {}), {}
        else:
            changes, types = _from_table(snapshot, where, table, on)
        if not changes:
            raise FeatstoreError("No image is selected, so nothing was changed; check --where.")
        haloes = _haloes(snapshot, changes)
        count = edits.set_keys(db, changes, types)
        note_haloes(db, haloes)
        return count


def _from_values(snapshot: Snapshot, where: str | None, values: Mapping[str, object]) -> dict[int, Keys]:
    if fixed := FIXED & {name.strip().lower() for name in values}:
        raise UsageError(
            f"`{min(fixed)}` records how an image was made and cannot be set; choose another name."
        )
    (keys,) = store_keys([{name: as_text(value) or None for name, value in values.items()}], ["--set"], ())
    return dict.fromkeys(snapshot.select(["id"], where)["id"], keys)


def _from_table(
    snapshot: Snapshot,
    where: str | None,
    table: "pl.DataFrame | str | os.PathLike[str]",
    on: Sequence[str] | None,
) -> tuple[dict[int, Keys], Columns]:
    typed = isinstance(table, pl.DataFrame)
    frame, places = _load(table)
    on = [
        snapshot.column("source" if name.lower() == "path" else name)
        for name in on or _matching_columns(frame)
    ]
    if missing := [name for name in on if name not in frame.columns]:
        raise FeatstoreError(f"The table has no column `{missing[0]}`; it has {', '.join(frame.columns)}.")
    values = frame.drop(on)
    if not values.width:
        raise FeatstoreError(
            f"The table has no column to set besides {', '.join(on)}; add one, or give --on."
        )
    new_keys, types = frame_keys(values, FIXED, places)

    images: dict[tuple, list[int]] = {}
    for image, *key in snapshot.select(["id", *on], where).iter_rows():
        images.setdefault(tuple(key), []).append(image)
    changes: dict[int, Keys] = {}
    first: dict[tuple, int] = {}
    for at, row in enumerate(frame.select(on).iter_rows()):
        match = tuple(_typed(snapshot, name, value) for name, value in zip(on, row, strict=True))
        if match not in images and where is None:
            raise FeatstoreError(
                f"{places[at]}: no image has {', '.join(on)} = {', '.join(map(str, row))}, so nothing was "
                "changed; correct the row, or pass --where true to skip such rows."
            )
        if new_keys[first.setdefault(match, at)] != new_keys[at]:
            raise FeatstoreError(f"{places[first[match]]} and {places[at]} give one image different values.")
        changes |= dict.fromkeys(images.get(match, []), new_keys[at])
    return changes, types if typed else {}


def _load(table: "pl.DataFrame | str | os.PathLike[str]") -> tuple[pl.DataFrame, list[str]]:
    """The table with `path` turned into `source`, and how messages name each of its rows."""
    from featstore.images.manifests import locate
    from featstore.tables import read_table

    if isinstance(table, pl.DataFrame):
        frame, base = table.rename(str.lower), Path.cwd()
        places = [f"Row {at} of the table" for at in range(len(frame))]
    else:
        frame, base = read_table(Path(table)), Path(table).parent
        places = [f"{table}, line {line}" for line in frame.drop_in_place("_line")]
    if "path" in frame.columns and "source" not in frame.columns:
        sources = [
            text and os.path.realpath(locate(text, [str(base)])) for text in frame.drop_in_place("path")
        ]
        frame = frame.with_columns(source=pl.Series(sources, dtype=pl.String))
    return frame, places


def _matching_columns(frame: pl.DataFrame) -> list[str]:
    for names in (["id"], ["source"], [*HALO_KEY, "los"]):
        if present := [name for name in names if name in frame.columns]:
            return present
    raise FeatstoreError("The table has no id, path or halo column to match images by; name one with --on.")


def _typed(snapshot: Snapshot, name: str, value: object) -> object:
    kind, text = snapshot.columns[name], as_text(value)
    return text and text.lower() == "true" if kind == "BOOLEAN" else parse_value(name, text, kind)


def _haloes(snapshot: Snapshot, changes: Mapping[int, Keys]) -> list[dict[str, object]]:
    """The images' haloes under their new keys, with any new properties."""
    if not any(keys.keys() & {*HALO_KEY, *HALO_PROPERTIES} for keys in changes.values()):
        return []
    same_halo = " and ".join(f"images.{name} is not distinct from haloes.{name}" for name in HALO_KEY)
    columns = [*(f"images.{name}" for name in HALO_KEY), *(f"haloes.{name}" for name in HALO_PROPERTIES)]
    known = snapshot.sql(f"select id, {', '.join(columns)} from images left join haloes on {same_halo}")
    return haloes_of(
        [
            {name: as_text(value) for name, value in row.items()} | dict(changes[row["id"]])
            for row in known.iter_rows(named=True)
            if row["id"] in changes
        ]
    )

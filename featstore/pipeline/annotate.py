"""Relabelling stored images, or giving them new columns, without computing anything again."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import polars as pl

from featstore.errors import FeatstoreError, UsageError
from featstore.features.catalogue import FEATURE_NAMES
from featstore.pipeline.keys import (
    HALO_KEY,
    HALO_PROPERTIES,
    common_keys,
    frame_keys,
    haloes_of,
    note_haloes,
    store_keys,
)
from featstore.store import edits
from featstore.store.database import Database
from featstore.store.keys import ANNOTATABLE, Keys, as_text, column_name, parse_value
from featstore.store.schema import IMAGE_COLUMNS, Columns
from featstore.store.snapshot import Snapshot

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
            changes = _from_values(snapshot, where, common_keys(set))
            types = {
                column_name(name): "BOOLEAN" for name, value in (set or {}).items() if isinstance(value, bool)
            }
        else:
            changes, types = _from_table(snapshot, where, table, on.split(",") if isinstance(on, str) else on)
        if not changes:
            raise FeatstoreError("No image is selected, so nothing was changed; check --where.")
        haloes = _haloes(snapshot, changes)
        count = edits.set_keys(db, changes, types)
        note_haloes(db, haloes)
        return count


def _from_values(snapshot: Snapshot, where: str | None, values: Keys) -> dict[int, Keys]:
    if fixed := FIXED & {name.strip().lower() for name in values}:
        raise UsageError(
            f"`{min(fixed)}` records how an image was made and cannot be set; choose another name."
        )
    (keys,) = store_keys([values], ["--set"], ())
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
        for name in on or _matching_columns(snapshot, frame)
    ]
    if missing := [name for name in on if name not in frame.columns]:
        raise FeatstoreError(f"The table has no column `{missing[0]}`; it has {', '.join(frame.columns)}.")
    values = frame.drop(*on, *_restated(snapshot, frame, on))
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
        match = _typed(snapshot, on, row, places[at])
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
    elif not isinstance(table, str | os.PathLike):
        raise UsageError("The table must be a polars frame or a file; pass common values as `set`.")
    else:
        frame, base = read_table(Path(table).expanduser()), Path(table).expanduser().parent
        places = [f"{table}, line {line}" for line in frame.drop_in_place("_line")]
    if "path" in frame.columns and "source" not in frame.columns:
        sources = [
            text and os.path.realpath(locate(text, [str(base)])) for text in frame.drop_in_place("path")
        ]
        frame = frame.with_columns(source=pl.Series(sources, dtype=pl.String))
    return frame, places


def _matching_columns(snapshot: Snapshot, frame: pl.DataFrame) -> list[str]:
    if {"id", "source"} <= set(frame.columns):
        ours = snapshot.stored_keys(["id"], "id", frame["id"].cast(pl.Int64, strict=False).to_list())
        return ["id"] if len(ours) else ["source"]  # a manifest may have ids of its own
    for names in (["id"], ["source"], [*HALO_KEY, "los"]):
        if present := [name for name in names if name in frame.columns]:
            return present
    raise FeatstoreError("The table has no id, path or halo column to match images by; name one with --on.")


def _restated(snapshot: Snapshot, frame: pl.DataFrame, on: Sequence[str]) -> list[str]:
    """The columns of an edited query result or export that only repeat what featstore has worked out."""
    features = {name.lower() for name in FEATURE_NAMES}
    restated = [name for name in frame.columns if name in features]
    if "id" in on:
        ids = frame["id"].cast(pl.Int64, strict=False).to_frame()
        stored = snapshot.select(["id", *(FIXED - {"id"}) & set(frame.columns)])
        for column in ids.join(stored, "id", "left", maintain_order="left"):
            if column.dtype.is_nested() or _agree(frame[column.name], column):
                restated.append(column.name)
    return restated


def _agree(given: pl.Series, stored: pl.Series) -> bool:
    """Whether they are equal wherever the store has a value, to the digits that a spreadsheet keeps."""
    values = given.cast(stored.dtype, strict=False)
    equal = values.is_close(stored, rel_tol=1e-6) if stored.dtype.is_float() else values == stored
    return equal.fill_null(False).filter(stored.is_not_null()).all() if stored.count() else not given.count()


def _typed(snapshot: Snapshot, on: Sequence[str], row: tuple, place: str) -> tuple:
    """The values by which a row of the table finds its images."""
    try:
        if all(value is None for value in row):  # it would find every image that lacks these keys
            raise FeatstoreError(f"the row has no {' or '.join(on)} to find its images by; complete it.")
        pairs = zip(on, row, strict=True)
        return tuple(parse_value(name, as_text(value), snapshot.columns[name]) for name, value in pairs)
    except FeatstoreError as error:
        raise FeatstoreError(f"{place}: {error}") from None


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

"""Rows of a store as the .fit and .sig files that `wndchrm` reads."""

from collections.abc import Iterator
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import polars as pl

from featstore.errors import FeatstoreError
from featstore.exchange import wndchrm
from featstore.exchange.batches import BATCH_ROWS, Selection
from featstore.exchange.sig_names import sig_ending
from featstore.exchange.targets import safe_name
from featstore.images.recipe import Recipe
from featstore.progress import progress, say
from featstore.store.quoting import identifier

# A row's `path` is shared by the tiles and rotations of one picture and by no other row, as wndchrm needs.
# It is the source if that is enough, and otherwise carries the id of the picture's first row.
NAMED_ROWS = """
    , pictures as (
        select
            id, source, recipe, rotation, tile, {by}::varchar as class, {imported} as imported_row,
            concat_ws('_', model, 'z' || redshift, 'h' || halo, split, los) as halo_keys,
            min(id) over (
                partition by origin, hdu, page, channel, object, cube, noise_snr, smoothing,
                regexp_replace(recipe, ',?"(tile|rotation)":[0-9]+,?', '', 'g')
            ) as picture
        from chosen
    )
    select
        id, class, picture, source, recipe, rotation, tile, imported_row,
        case
            when source is not null and count(distinct picture) over (partition by source) = 1 then source
            else concat_ws('#', coalesce(source, nullif(halo_keys, '')), picture)
        end as path
    from pictures
"""


def write_fit(rows: Selection, path: Path, by: str | None) -> None:
    """Write a data set whose classes are the values of the column `by`."""
    ours, named = _are_ours(rows), _named(rows, by)
    labels = sorted(named["class"].drop_nulls().unique(), key=str.encode)
    numbers = {label: number for number, label in enumerate(labels, 1)}
    with path.open("wb") as file:
        file.write(wndchrm.fit_header(labels, len(rows)).encode())
        for batch, matrix in _batches(rows, named):
            classes = [numbers.get(label, 0) for label in batch["class"]]
            file.writelines(wndchrm.fit_rows(matrix, classes, batch["path"].to_list(), ours))


def write_sig(rows: Selection, path: Path) -> None:
    """Write the one selected row."""
    if len(rows) > 1:
        raise FeatstoreError(
            f"A .sig file holds one row, not {len(rows):,}: choose it with --where, "
            "or give a folder and --format sig."
        )
    text = wndchrm.sig_text(rows.snapshot.matrix(rows.ids)[0], _named(rows, None)["path"][0], _are_ours(rows))
    path.write_bytes(text.encode())


def write_sigs(rows: Selection, folder: Path, by: str | None) -> None:
    """Write a folder per class, with files named as wndchrm looks for them beside the images."""
    ours = _are_ours(rows)
    for batch, matrix in _batches(rows, _named(rows, by)):
        for row, vector in zip(batch.iter_rows(named=True), matrix, strict=True):
            place = folder / safe_name(row["class"]) if row["class"] else folder
            place.mkdir(exist_ok=True)
            _sig_path(place, row).write_bytes(wndchrm.sig_text(vector, row["path"], ours).encode())


def _sig_path(folder: Path, row: dict[str, Any]) -> Path:
    name = PurePath(row["path"].replace("\\", "/"))
    stem = safe_name(name.stem if row["path"] == row["source"] else name.name.replace(".", "_"))
    ending = sig_ending(Recipe.from_json(row["recipe"]))
    path = folder / f"{stem}{ending}"
    return folder / f"{stem}_{row['id']}{ending}" if path.exists() else path


def _named(rows: Selection, by: str | None) -> pl.DataFrame:
    """The id, class and path of each row, in the selection's order."""
    column = rows.snapshot.column(by) if by else "label" if rows.distinct("label") else "model"
    imported = "imported_row" if "imported_row" in rows.snapshot.columns else "null::bigint"
    named = rows.sql(NAMED_ROWS.format(by=identifier(column), imported=imported))
    return pl.DataFrame({"id": rows.ids}).join(named, "id", maintain_order="left")


def _batches(rows: Selection, named: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, np.ndarray]]:
    """Whole pictures in the store's order, sorted within a batch. Imported rows keep their own order."""
    named = named.with_columns(first=pl.int_range(pl.len())).with_columns(
        pl.min("first", "imported_row").over("picture")
    )
    named = named.sort(pl.col("first") // BATCH_ROWS, "imported_row", "path", "rotation", "tile")
    with progress("Exporting", len(named), "rows") as advance:
        for batch in named.iter_slices(BATCH_ROWS):
            yield batch, rows.snapshot.matrix(batch["id"].to_numpy())
            advance(len(batch))


def _are_ours(rows: Selection) -> bool:
    """Whether featstore computed the vectors. A mix is refused, since wndchrm would not notice it."""
    extractors = rows.distinct("extractor")
    if len(extractors) > 1:
        raise FeatstoreError(
            "These rows mix featstore's vectors with imported ones, whose 24 maximal correlation "
            "coefficients (Haralick 16 and 17) differ: choose with --where \"extractor = 'featstore'\"."
        )
    if extractors == ["featstore"]:
        say("Haralick 16 and 17 (24 values) differ from wndchrm's: do not mix these vectors with its own.")
    return extractors == ["featstore"]

"""Stored pixels as TIFF files, with a manifest from which they can be ingested again."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import polars as pl

from featstore.errors import FeatstoreError
from featstore.exchange.batches import Selection
from featstore.exchange.targets import safe_name
from featstore.images.plane import Plane
from featstore.images.preparation import prepare
from featstore.images.recipe import Recipe
from featstore.images.tiff import write_tiff
from featstore.pipeline.keys import HALO_KEY, HALO_PROPERTIES
from featstore.store.keys import USER_PREFIX
from featstore.store.schema import IMAGE_COLUMNS
from featstore.tables import spreadsheet_safe

MANIFEST = "manifest.csv"
BATCH_PIXELS = 2**25
KEYS = (
    *("label", "split", "simulation", "model", "redshift", "halo", "los", "cube", "noise_snr", "smoothing"),
    *("tiles", "tile", "rotation", "hdu", "page", "channel", "object"),
)
TRACES = {"id": "original_id", "origin": "picture"}  # `picture` is equal for all versions of one image
WRITTEN = {"id": pl.Int64, "path": pl.String, "noise_snr": pl.Float64, "smoothing": pl.Float64}
PATH_COLUMNS = ("path", "mask")  # in a manifest these name files, so a user's own are renamed


def write_pictures(rows: Selection, folder: Path, grid: Sequence[Recipe]) -> int:
    """Write a file for each row and recipe, in a folder per model or label. Returns their number."""
    _check(rows, grid)
    filled = rows.filled_columns()
    haloes = rows.snapshot.sql("select * from haloes")
    properties = HALO_PROPERTIES if "halo" in filled and len(haloes) else []
    renamed = {name: USER_PREFIX + name for name in PATH_COLUMNS if name in rows.snapshot.columns}
    own = [name for name in filled if name not in (*IMAGE_COLUMNS, *properties, *TRACES.values())]
    columns = ["path", *(name for name in KEYS if name in filled), *properties]
    columns += [renamed.get(name, name) for name in own]
    with (folder / MANIFEST).open("wb") as manifest:
        for keys in rows.key_batches():
            written = pl.DataFrame(_write_files(rows, keys, folder, grid), WRITTEN, orient="row")
            keys = _with_haloes(keys.rename(renamed).drop("noise_snr", "smoothing"), haloes)
            table = written.join(keys, "id", maintain_order="left")[[*columns, *TRACES]].rename(TRACES)
            spreadsheet_safe(table).write_csv(manifest, include_header=manifest.tell() == 0)
    return len(rows) * len(grid)


def _with_haloes(keys: pl.DataFrame, haloes: pl.DataFrame) -> pl.DataFrame:
    """Add each halo's properties. Where a user's own column has the name, they fill its gaps."""
    joined = keys.join(haloes, HALO_KEY, "left", nulls_equal=True, suffix="_of_halo")
    shared = [name for name in HALO_PROPERTIES if name in keys.columns and len(haloes)]
    return joined.with_columns(pl.coalesce(name, f"{name}_of_halo") for name in shared)


def _check(rows: Selection, grid: Sequence[Recipe]) -> None:
    facts = "count_if(pixel_hash is null), bool_or(isfinite(noise_snr)), bool_or(smoothing > 0)"
    bare, noisy, smoothed = rows.sql(f"select {facts} from chosen").row(0)
    if bare:
        raise FeatstoreError(
            f"{bare:,} of these rows were added as features alone and have no pixels: "
            'leave them out with --where "pixel_hash is not null".'
        )
    adds_noise = any(recipe.draws for recipe in grid)
    if (adds_noise and noisy) or (smoothed and (adds_noise or any(recipe.smoothing for recipe in grid))):
        raise FeatstoreError(
            "Some of these images are noisy or smoothed already: "
            "start from the clean ones, with --where \"noise_snr = 'inf' and smoothing = 0\"."
        )


def _write_files(rows: Selection, keys: pl.DataFrame, folder: Path, grid: Sequence[Recipe]) -> list[tuple]:
    made = []
    for row, pixels in _with_pixels(rows, keys):
        place = safe_name(row["model"] or row["label"] or "images")
        (folder / place).mkdir(exist_ok=True)
        plane = Plane(pixels, row["bit_depth"])
        for recipe in grid:
            name = f"{place}/{_stem(row)}{_ending(recipe)}.tif"
            write_tiff(folder / name, _degraded(plane, recipe, row), row["bit_depth"])
            snr = recipe.noise_snr if recipe.draws else row["noise_snr"]
            made.append((row["id"], name, snr, recipe.smoothing or row["smoothing"]))
    return made


def _with_pixels(rows: Selection, keys: pl.DataFrame) -> Iterator[tuple[dict[str, Any], np.ndarray]]:
    batches = (pl.col("height") * pl.col("width")).cum_sum() // BATCH_PIXELS
    for _, batch in keys.group_by(batches.alias("featstore_batch"), maintain_order=True):
        yield from zip(batch.iter_rows(named=True), rows.snapshot.pixels(batch["id"].to_numpy()), strict=True)


def _degraded(plane: Plane, recipe: Recipe, row: dict[str, Any]) -> np.ndarray:
    """The pixels with the recipe's noise and smoothing. A picture that was scaled stays 8-bit."""
    if recipe == Recipe():
        return plane.pixels
    if row["scale"] != "none":
        limits = (0.0, 255.0) if Recipe.from_json(row["recipe"]).range else None
        recipe = replace(recipe, scale="minmax", range=limits)
    return prepare(plane, recipe, row["pixel_hash"]).pixels


def _stem(row: dict[str, Any]) -> str:
    if row["halo"] is not None:
        keys = {"z": row["redshift"], "h": row["halo"], "": row["split"], "los": row["los"]}
        stem = "_".join(f"{prefix}{value}" for prefix, value in keys.items() if value is not None)
    else:
        stem = PurePath(row["source"] or "image").stem
    return f"{safe_name(stem)}_{row['id']}"


def _ending(recipe: Recipe) -> str:
    noise = f"_snr{recipe.noise_snr:.15g}" if recipe.noise_snr != math.inf else ""
    return noise + (f"_smooth{recipe.smoothing:.15g}" if recipe.smoothing else "")

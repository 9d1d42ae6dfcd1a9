"""From a user's options to the rows that are classified: their classes, sides, images and groups."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from featstore.analysis.descriptors import Descriptors
from featstore.analysis.groups import HALO_KEYS, link, number_by, with_counterparts
from featstore.analysis.pooling import COLUMNS, check_pooling, with_recipe_fields
from featstore.analysis.settings import Settings
from featstore.analysis.sides import (
    NoImagesError,
    Sides,
    note_left_out,
    training_side,
    with_noise_levels,
    with_sides,
)
from featstore.errors import FeatstoreError, UsageError
from featstore.store.quoting import identifier, literal
from featstore.store.scoring import MIXED_EXTRACTORS, comparable_features
from featstore.store.snapshot import Snapshot

READ = [
    "id",
    "source",
    "origin",
    "recipe",
    "extractor",
    "split",
    "simulation",
    "model",
    "halo",
    "los",
    "seed",
]
READ += [
    "page",
    "hdu",
    "object",
    "tile",
    "rotation",
    "channel",
    *(name for name in COLUMNS if name != "size"),
]
MOST_CLASSES = 1000
LARGE_MATRIX = 1e9  # bytes; from here on it is worth asking whether they fit


@dataclass(frozen=True)
class Selection:
    """The rows of a run, in an order that depends on neither ids, folders nor the order of ingestion.

    Attributes
    ----------
    rows
        One for each tile and rotation of an image, with its keys and: `ids` (one per channel), `label` (the
        value of the `by` column, as text), `class` (its place in `classes`, or −1), `train` and `test`,
        and the numbers, from 0, of its `image`, `origin` and `group`.
    classes
        The labels of the training rows, in order.
    features
        The features to consider, of each of the `channels`.
    sides
        The predicates in force.
    notes
        What the user should know about the selection.
    descriptors
        The statistics of the rows' pixels, for `auto`.
    """

    rows: pl.DataFrame
    classes: list[str]
    features: np.ndarray
    channels: list[int | None]
    sides: Sides
    notes: list[str]
    descriptors: Descriptors

    @property
    def cross_validated(self) -> bool:
        """Whether no split was given, so that every row is on both sides."""
        return self.sides.train is None

    @property
    def n_columns(self) -> int:
        return len(self.features) * len(self.channels)

    def __getitem__(self, column: str) -> np.ndarray:
        return self.rows[column].to_numpy()

    def require_classes(self) -> None:
        """Refuse a `by` column that is a measurement or a name rather than a class."""
        if len(self.classes) > MOST_CLASSES:
            raise FeatstoreError(
                f"There are {len(self.classes):,} classes, and the limit is {MOST_CLASSES:,}; "
                "give --by a column with fewer values, or use `featstore infer` for a number."
            )

    def channel_ids(self) -> np.ndarray:
        """Shape (n_channels, n_rows)."""
        return self.rows["ids"].list.to_array(len(self.channels)).to_numpy().T

    def matrix(self, snap: Snapshot) -> np.ndarray:
        """The float32 features of `rows`: those of the first channel, then the second, and so on."""
        if (size := 4 * len(self.rows) * self.n_columns) > LARGE_MATRIX:
            from featstore.simulation.resources import available_memory

            if size > (free := available_memory()):
                raise FeatstoreError(
                    f"The features of these {len(self.rows):,} rows take {size / 1e9:.1f} GB and "
                    f"{free / 1e9:.1f} GB are free; narrow the selection with --where or --families."
                )
        return snap.matrix(self.channel_ids().T.ravel(), self.features).reshape(len(self.rows), -1)


class Slice(NamedTuple):
    """One smoothing of a sweep, with the noise levels to test on (None: all that there are)."""

    smoothing: float
    noise_snr: Sequence[float] | None


def select(
    snap: Snapshot, settings: Settings, *, training_only: bool = False, within: Slice | None = None
) -> Selection:
    """Resolve the options `by`, `where`, `train`, `test`, `group`, `pool` and those that choose features.

    Parameters
    ----------
    training_only
        Keep just the rows that would be trained on.
    within
        For a sweep: the test rows may then mix noise levels.
    """
    by, asked = snap.column(settings.by), settings.features()
    notes: list[str] = []
    rows = _read(snap, settings, by, within)
    rows, sides = (
        training_side(rows, settings, by) if training_only else with_sides(rows, settings, by, notes)
    )
    if within:
        rows = with_noise_levels(rows, settings, within.noise_snr, notes)
    rows, classes = _with_classes(rows.filter(pl.col("train") | pl.col("test")), sides, by, notes)

    rows, fields = with_recipe_fields(rows)
    pooled = {by, *_pooled(snap, settings.pool, fields)}
    together = "channel" not in pooled and _has_even_channels(rows)
    facets = [*COLUMNS, *fields, *([] if together else ["channel"])]
    check_pooling(
        rows, sides, [facet for facet in facets if facet not in pooled], ["noise_snr"] if within else []
    )

    rows = _ordered(snap, rows, [*COLUMNS, *fields, "seed"])
    rows = with_counterparts(snap, rows)
    rows = rows.with_columns(group=link(rows))
    channels = rows["channel"].unique().sort().to_list() if together else [None]
    rows = _stack_channels(rows) if len(channels) > 1 else rows.with_columns(ids=pl.concat_list("id"))

    comparable = comparable_features(rows["extractor"].unique().to_list())
    features = np.intersect1d(asked, comparable)
    if len(features) < len(asked):
        notes.append(MIXED_EXTRACTORS)
    return Selection(rows, classes, features, channels, sides, notes, Descriptors(snap, rows["ids"]))


def _read(snap: Snapshot, settings: Settings, by: str, within: Slice | None) -> pl.DataFrame:
    def optional(name: str | None, kind: str) -> str:
        return f"{identifier(name)}::{kind}" if name in snap.columns else f"null::{kind}"

    for option in ("where", "train", "test"):
        if (predicate := getattr(settings, option)) is not None and not predicate.strip():
            raise UsageError(
                f"--{option} is empty; give a predicate such as \"label = 'a'\", or leave it out."
            )
    if snap.columns[by].endswith("]"):
        raise UsageError(f"`{by}` holds lists, not classes; give another column to --by.")
    smoothing = f"smoothing = {literal(within.smoothing)}" if within else "true"
    rows = snap.sql(
        f"""select {", ".join(map(identifier, READ))},
            {identifier(by)} as value,
            pixel_hash as content,
            case when cube is not null and tiles is null then height end as size,
            {optional(settings.group and snap.column(settings.group), "varchar")} as own_group,
            {optional("picture", "varchar")} as picture,
            {optional("counterpart", "varchar")} as counterpart,
            try({optional("imported_row", "bigint")}) as imported_row,
            coalesce((\n{settings.train or "false"}\n)::boolean, false) as train,
            coalesce((\n{settings.test or "false"}\n)::boolean, false) as test
        from images where (\n{settings.where or "true"}\n) and {smoothing}"""
    )
    if rows.is_empty():
        if settings.where:
            raise NoImagesError(
                f"No image passes --where {settings.where!r}; `featstore info` shows what there is."
            )
        raise NoImagesError("The store has no images; add some with `featstore ingest`.")
    return rows.with_columns(label=pl.col("value").cast(pl.String))


def _with_classes(
    rows: pl.DataFrame, sides: Sides, by: str, notes: list[str]
) -> tuple[pl.DataFrame, list[str]]:
    """Drop training rows without a label, and number the classes."""
    labelled = pl.col("label").is_not_null()
    classes = rows.filter("train", labelled).unique("label").sort("value")["label"].to_list()
    if len(classes) < 2:
        found = f"only one value of `{by}`, {classes[0]!r}" if classes else f"no value of `{by}`"
        hint = "--by model" if rows["model"].drop_nulls().n_unique() > 1 and by != "model" else "--by COLUMN"
        raise FeatstoreError(
            f"The training images have {found}; select two classes or more, or name their column: {hint}."
        )
    unused = ~labelled if sides.train is None else ~labelled & ~pl.col("test")
    note_left_out(notes, rows.filter(unused), f'have no {by} (--test "{by} is null" predicts it)')
    number = pl.col("label").replace_strict(classes, range(len(classes)), default=-1, return_dtype=pl.Int64)
    return rows.filter(~unused).with_columns(number.alias("class"), train=pl.col("train") & labelled), classes


def _pooled(snap: Snapshot, names: Collection[str], fields: list[str]) -> set[str]:
    aliases = {"tile": "tiles", "height": "size", "width": "size"}
    return {name if name in (*fields, "size") else aliases.get(name) or snap.column(name) for name in names}


def _has_even_channels(rows: pl.DataFrame) -> bool:
    """Whether every picture has the same channels, so that their features can be put side by side."""
    if rows["channel"].n_unique() == 1:
        return True
    counts = rows.group_by(
        "origin", "label", "recipe", "tile", "rotation", "noise_snr", "smoothing", "train", "test"
    )
    found = counts.agg(n=pl.len(), distinct=pl.col("channel").n_unique())
    return bool(((found["n"] == found["distinct"]) & (found["n"] == rows["channel"].n_unique())).all())


def _ordered(snap: Snapshot, rows: pl.DataFrame, recipe: list[str]) -> pl.DataFrame:
    """Sort by what the images are, and number them and their origins."""
    if (bare := rows["content"].is_null()).any():  # vectors without pixels are known by their values
        hashes = pl.DataFrame(
            snap.stored_keys(["id", "input_hash"], "id", rows["id"].filter(bare).to_numpy())
        )
        rows = rows.join(hashes, "id", "left").with_columns(content=pl.coalesce("content", "input_hash"))
    view = [pl.col("channel"), pl.col("tile").fill_null(0), pl.col("rotation").fill_null(0)]
    image = ["origin", "label", *recipe]
    parts = pl.col("source").str.replace_all("\\", "/", literal=True).str.split("/")
    order = [
        "class",
        *HALO_KEYS,
        "los",
        parts.list.last().alias("file"),
        parts.list.get(-2, null_on_oob=True).alias("folder"),
        "page",
        "hdu",
        "object",
        *recipe,
        "split",
        pl.col("content").sort_by(view).first().over(image),
        "source",
        "origin",
        "label",
        *view,
    ]
    rows = rows.sort(order).with_row_index("position")
    return rows.with_columns(image=number_by(*image), origin=number_by("origin"))


def _stack_channels(rows: pl.DataFrame) -> pl.DataFrame:
    """One row for all the channels of a tile and rotation."""
    view = ["image", "tile", "rotation", "train", "test"]
    ids = pl.col("id").implode().over(view)
    return rows.with_columns(ids=ids).unique(view, keep="first", maintain_order=True)

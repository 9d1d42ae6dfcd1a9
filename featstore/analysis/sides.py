"""Which rows are trained on and which are tested, and the SQL predicates that say so."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import polars as pl

from featstore.analysis.settings import Settings
from featstore.errors import FeatstoreError

SIDES = ("train", "test")


class NoImagesError(FeatstoreError):
    """A selection, or one side of it, is empty."""


class Sides(NamedTuple):
    """The SQL predicates of a selection. `train` and `test` are None under cross-validation."""

    where: str | None
    train: str | None
    test: str | None


def both(*predicates: str | None) -> str | None:
    """The conjunction of those predicates that are given."""
    given = [predicate.strip() for predicate in predicates if predicate]
    if len(given) > 1:
        given = [enclosed(text) if re.search(r"\bor\b|--", text, re.IGNORECASE) else text for text in given]
    return " and ".join(given) or None


def enclosed(predicate: str) -> str:
    """In parentheses that a trailing comment cannot swallow."""
    return f"({predicate}\n)" if "--" in predicate else f"({predicate})"


def with_sides(
    rows: pl.DataFrame, settings: Settings, by: str, notes: list[str]
) -> tuple[pl.DataFrame, Sides]:
    """Settle the columns `train` and `test`, which so far say what passes the user's predicates.

    With neither predicate, `split` decides if it has both values. With one, the other side is the rest,
    within its `split` if that leaves any.
    """
    in_split = {side: rows["split"].eq_missing(side) for side in SIDES}
    if not settings.train and not settings.test:
        if by == "split" or not all(member.any() for member in in_split.values()):
            splits = ", ".join(rows["split"].drop_nulls().unique().sort())
            if splits and "split" not in f"{by} {settings.where}".lower():
                notes.append(
                    f"The selected images are cross-validated, since their split is only {splits}; "
                    "--train and --test choose the sides."
                )
            return rows.with_columns(train=True, test=True), Sides(settings.where, None, None)
        others = rows.filter(~in_split["train"], ~in_split["test"])
        note_left_out(notes, others, "have a split other than train or test")
        return rows.with_columns(**in_split), Sides(settings.where, "split = 'train'", "split = 'test'")

    predicates = {"train": settings.train, "test": settings.test}
    for side in SIDES:
        if predicates[side] and not rows[side].any():
            raise NoImagesError(f"No selected image passes --{side} {predicates[side]!r}; widen it.")
    for side, other in (SIDES, SIDES[::-1]):
        if predicates[side] is None:
            rest, predicates[side] = ~rows[other], f"{enclosed(str(predicates[other]))} is not true"
            if (rest & in_split[side]).any():
                rest, predicates[side] = rest & in_split[side], both(f"split = '{side}'", predicates[side])
            if not rest.any():
                raise NoImagesError(f"No image is left to {side} on; give --{side} too.")
            rows = rows.with_columns(rest.alias(side))
    return rows, Sides(settings.where, **predicates)


def training_side(rows: pl.DataFrame, settings: Settings, by: str) -> tuple[pl.DataFrame, Sides]:
    """For a job that tests nothing: the rows of `train`, or else of the training split, or else all."""
    if settings.train:
        rows, predicate = rows.filter("train"), settings.train
    elif by != "split" and "train" in rows["split"]:
        rows, predicate = rows.filter(split="train"), "split = 'train'"
    else:
        predicate = ""
    return rows.with_columns(train=True, test=True), Sides(both(settings.where, predicate), None, None)


def with_noise_levels(
    rows: pl.DataFrame, settings: Settings, levels: Sequence[float] | None, notes: list[str]
) -> pl.DataFrame:
    """For a sweep: test on `levels` and, unless told otherwise, train on the least noisy images."""
    snr = pl.col("noise_snr")
    if levels is not None:
        rows = rows.with_columns(test=pl.col("test") & snr.is_in(list(levels)))
        if not rows["test"].any():
            raise NoImagesError("No test image has one of those noise levels; leave out --noise-snr.")
    trained = rows.filter("train")["noise_snr"].unique().sort()
    if len(trained) > 1 and not settings.train and "noise_snr" not in settings.pool:
        notes.append(f"Training is on noise_snr {trained[-1]:g} alone; --pool noise_snr trains on all.")
        rows = rows.with_columns(train=pl.col("train") & (snr == trained[-1]))
    return rows


def note_left_out(notes: list[str], rows: pl.DataFrame, reason: str) -> None:
    if count := rows["origin"].n_unique():
        notes.append(f"Images that {reason} are left out: {count:,}.")

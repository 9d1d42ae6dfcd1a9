"""The guard against pooling, by accident, images that were made in different ways."""

import json
import math
import re
import shlex
from collections.abc import Collection
from typing import Any

import polars as pl

from featstore.analysis.sides import SIDES, Sides, both
from featstore.errors import FeatstoreError
from featstore.store.quoting import literal
from featstore.store.row import canonical

COLUMNS = ("redshift", "cube", "size", "noise_snr", "smoothing", "scale", "bit_depth", "tiles")
UNKNOWN_IF_NULL = ("scale", "bit_depth")  # imported vectors do not record them
VIEW_FIELDS = ("tile", "rotation")  # the fields of a recipe that tell apart the rows of one image
SHOWN_VALUES = 8


def with_recipe_fields(rows: pl.DataFrame) -> tuple[pl.DataFrame, list[str]]:
    """Add a column, of JSON text, for each field of the recipes that has none. Returns their names too."""
    recipes = {text: json.loads(text) for text in rows["recipe"].drop_nulls().unique()}
    names = sorted(
        {name for recipe in recipes.values() for name in recipe} - {*COLUMNS, *VIEW_FIELDS, "seed"}
    )
    columns = {
        name: pl.col("recipe").replace_strict(
            {text: canonical(recipe[name]) for text, recipe in recipes.items() if name in recipe},
            default=None,
            return_dtype=pl.String,
        )
        for name in names
    }
    return rows.with_columns(**columns), names


def check_pooling(
    rows: pl.DataFrame, sides: Sides, facets: Collection[str], test_may_mix: Collection[str] = ()
) -> None:
    """Refuse a side that mixes values of one of `facets`, with options that would settle it."""
    train, test = (rows.filter(side).select("label", *facets) for side in SIDES)
    mixed = {
        facet: values
        for facet in facets
        if len(values := _values(train, facet)) > 1
        or (facet not in test_may_mix and len(values := _values(test, facet)) > 1)
    }
    if not mixed:
        return
    shared, of_train, of_test = [], [], []
    for facet in mixed:
        value = _choose(train, facet, _values(test, facet))
        alike = _values(train, facet) == _values(test, facet)
        test_value = value if value in _values(test, facet) else _choose(test, facet, [])
        if sides.train is None or (alike and test_value == value):
            shared.append(_predicate(facet, value))
        else:
            of_train += [_predicate(facet, value)] * (len(_values(train, facet)) > 1)
            of_test += [_predicate(facet, test_value)] * (len(_values(test, facet)) > 1)
        train = train.filter(pl.col(facet).eq_missing(value))
        test = test.filter(pl.col(facet).eq_missing(test_value))

    options = {"--where": both(sides.where, *shared)} if shared else {}
    if of_train or of_test:
        options |= {"--train": both(sides.train, *of_train), "--test": both(sides.test, *of_test)}
    choice = " ".join(f"{option} {_quoted(str(text))}" for option, text in options.items())
    remedy = (
        f"choose one with {choice}, or"
        if train["label"].n_unique() > 1
        else "no one choice keeps two classes, so"
    )
    what = " and ".join(f"{facet} ({_listed(values)})" for facet, values in mixed.items())
    raise FeatstoreError(
        f"The selection mixes {what}; {remedy} say that the mix is meant with --pool {','.join(mixed)}"
    )


def _values(rows: pl.DataFrame, facet: str) -> list[Any]:
    """The distinct values, the plainest first: no noise, no smoothing, no tiles."""
    values = rows[facet].drop_nulls() if facet in UNKNOWN_IF_NULL else rows[facet]
    return values.unique().sort(descending=facet == "noise_snr").to_list()


def _choose(rows: pl.DataFrame, facet: str, preferred: list[Any]) -> Any:
    """The value that keeps the most classes and, if it can, is one of `preferred`."""
    classes = dict(rows.group_by(facet).agg(pl.col("label").n_unique()).rows())
    return max(
        _values(rows, facet),
        key=lambda value: (classes[value] > 1, value in preferred, classes[value]),
        default=None,
    )


def _predicate(facet: str, value: Any) -> str:
    if facet in COLUMNS or facet == "channel":
        column = "height" if facet == "size" else facet
        if value is None:
            return f"{'cube' if facet == 'size' else column} is null"
        if value == math.inf:
            return f"{column} = 'inf'"
        if isinstance(value, float):
            return f"{column} = {repr(value).removesuffix('.0')}"
        return f"{column} = {literal(value)}"
    key = canonical(facet) + ":"
    if value is None:
        return f"not contains(coalesce(recipe, ''), {literal(key)})"
    return f"regexp_matches(recipe, {literal(re.escape(key + value) + '[,}]')})"


def _quoted(text: str) -> str:
    """As a shell argument that is easy to read."""
    return shlex.quote(text) if re.search(r'["$`\\!]', text) else f'"{text}"'


def _listed(values: list[Any]) -> str:
    shown = [
        "none" if value is None else f"{value:g}" if isinstance(value, float) else str(value)
        for value in values
    ]
    return ", ".join(shown[:SHOWN_VALUES] + ["…"] * (len(shown) > SHOWN_VALUES))

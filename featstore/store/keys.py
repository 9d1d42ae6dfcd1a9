"""Keys as users give them (text, under any name) turned into the store's columns."""

import json
import math
import re
from collections.abc import Collection, Mapping
from decimal import Decimal
from typing import Any

from featstore.errors import FeatstoreError
from featstore.store.schema import IMAGE_COLUMNS, SNAPSHOT_KEY, Columns

Keys = Mapping[str, str | None]

USER_PREFIX = "user_"
# Columns that only featstore fills. A user's column of such a name is kept under USER_PREFIX.
RESERVED = frozenset({"id", "origin", "recipe", "reading", "extractor", "direction", "roll"})
FEATURE_COLUMNS = ("features", "feature", "name", "value")  # the same, in tables that have the features
# The other standard columns say how the pixels were made, which no annotation can change.
ANNOTATABLE = frozenset({"label", "split", *SNAPSHOT_KEY, "halo", "los"})
SPLITS = {"training": "train", "testing": "test"}
BOOLEANS = {"true": True, "false": False}
LARGEST_INTEGER = 2**63 - 1

# Without leading zeros or a plus sign: "007" and "+44" are names, not numbers.
_INTEGER = re.compile(r"0|-?[1-9][0-9]*")
_REAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?|-?inf|nan")


def column_name(name: str, taken: Collection[str] = ()) -> str:
    """The column that holds a user's key. `taken` are the columns that featstore fills for these rows."""
    name = name.strip().lower()
    if not name:
        raise FeatstoreError("A key has no name; give every column one.")
    return USER_PREFIX + name if name in RESERVED or name in taken else name


def beside_features(name: str, columns: Collection[str]) -> str:
    """The name of one of the `columns` of `images` in a table that also has the features."""
    if name in FEATURE_COLUMNS:
        while name in columns:
            name = USER_PREFIX + name
    return name


def as_text(value: object) -> str | None:
    """A Python value as a key."""
    if value is None:
        return None
    return str(value).lower() if isinstance(value, bool) else str(value)


def text_type(text: str) -> str:
    """The narrowest type that shows typed or saved text without changing its meaning."""
    if _INTEGER.fullmatch(text):
        return "BIGINT" if len(text) <= 20 and abs(int(text)) <= LARGEST_INTEGER else "VARCHAR"
    return "DOUBLE" if _REAL.fullmatch(text) else "VARCHAR"


def widen(columns: Columns, more: Columns) -> Columns:
    """The types that hold the values of both."""
    widened = dict(columns)
    for name, kind in more.items():
        both = {widened.get(name, kind), kind}
        widened[name] = kind if len(both) == 1 else "DOUBLE" if both == {"BIGINT", "DOUBLE"} else "VARCHAR"
    return widened


def user_types(keys: Keys, known: Columns) -> Columns:
    """The types that the user's own keys suggest by their text, in a store with the columns `known`."""
    return {
        name: "BOOLEAN" if known.get(name) == "BOOLEAN" and text.lower() in BOOLEANS else text_type(text)
        for name, text in keys.items()
        if name not in IMAGE_COLUMNS and text is not None
    }


def parse_value(name: str, text: str | None, kind: str) -> Any:
    """A key's text as a value of its column's type."""
    if text is None or kind == "VARCHAR":
        return SPLITS.get(text.lower(), text.lower()) if text and name == "split" else text
    try:
        if kind == "BOOLEAN":
            return BOOLEANS[text.lower()]
        if "_" in text:  # Python would read the 0_5 of a file's name as 5
            raise ValueError(text)
        if kind == "DOUBLE":
            return None if math.isnan(value := float(text)) else value + 0.0  # no negative zero
        number = Decimal(text)
        if abs(number) <= LARGEST_INTEGER and number == int(number):
            return int(number)
    except (ValueError, KeyError, ArithmeticError):
        pass
    expected = {"BOOLEAN": "true or false", "DOUBLE": "a number", "BIGINT": "a whole number"}[kind]
    raise FeatstoreError(
        f"`{name}` must be {expected}, not {text!r}; correct it, or give the key another name."
    )


def apply_keys(record: dict[str, Any], keys: Keys) -> None:
    """Set keys in a stored row, whose `extra` is a dict."""
    for name, text in keys.items():
        if name in IMAGE_COLUMNS:
            record[name] = parse_value(name, text, IMAGE_COLUMNS[name])
        elif text is None:
            record["extra"].pop(name, None)
        else:
            record["extra"][name] = text


def annotations(record: dict[str, Any]) -> set[tuple[str, str | None, str | None]]:
    """The keys of a stored row that are no longer as given: each name, its given text and its text now."""
    given = json.loads(record["given"])
    original: dict[str, Any] = {"extra": {}}
    apply_keys(original, given)
    then, now = (
        {name: each.get(name) for name in ANNOTATABLE} | each["extra"] for each in (original, record)
    )
    return {
        (name, given.get(name), as_text(now.get(name)))
        for name in then | now
        if then.get(name) != now.get(name)
    }

"""The SQL files of views and macros, and the parts of the views that depend on the store."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

from featstore.features.catalogue import FEATURE_NAMES, GROUPS
from featstore.store.delta import KEYS, Table
from featstore.store.keys import beside_features
from featstore.store.quoting import identifier, literal, parquet_scan
from featstore.store.schema import GROUP_COLUMNS, IMAGE_COLUMNS, KEY_COLUMNS, TABLES, Columns


@cache
def definitions(kind: str) -> dict[str, str]:
    """The statement, without comments, that creates each of the "views" or "macros"."""
    return {
        file.name.removesuffix(".sql"): re.sub(r"(?m)^\s*--.*$", "", file.read_text(encoding="utf-8"))
        for file in files("featstore.sql").joinpath(kind).iterdir()
        if file.name.endswith(".sql")
    }


def fill_in(template: str, table: Callable[[str], Table], user_columns: Columns) -> str:
    """A view's statement for the current files and columns of a store."""
    renamed = [beside_features(name, user_columns) for name in user_columns]

    def part(match: re.Match[str]) -> str:
        match match[1]:
            case "image_columns":
                return _image_columns(user_columns, list(user_columns))
            case "image_columns_beside_features":
                return _image_columns(user_columns, renamed)
            case "group_columns":
                return ", ".join(GROUP_COLUMNS)
            case "group_branches":
                return _group_branches([*IMAGE_COLUMNS, *renamed])
            case "stored_keys":
                return scan(key_paths(table("images")), KEY_COLUMNS)
            case stored:
                name = stored.removeprefix("stored_")
                return scan([file.path for file in table(name).files], TABLES[name])

    return re.sub(r"\$(\w+)", part, template)


def key_paths(images: Table) -> list[Path]:
    """For each data file, the quickest file that holds its keys."""
    copies = {path.name for path in images.path.glob(f"{KEYS}/*")}
    return [file.keys_path if file.path.name in copies else file.path for file in images.files]


def scan(paths: Sequence[Path], columns: Columns) -> str:
    """A table expression over some files, or over none."""
    if paths:
        return parquet_scan(paths)
    nulls = ", ".join(f"null::{kind} as {identifier(name)}" for name, kind in columns.items())
    return f"(select {nulls} limit 0)"


def _image_columns(user_columns: Columns, aliases: list[str]) -> str:
    typed = [
        f"extra[{literal(name)}]::{kind} as {identifier(alias)}"
        for (name, kind), alias in zip(user_columns.items(), aliases, strict=True)
    ]
    return ", ".join([*map(identifier, IMAGE_COLUMNS), *typed])


def _group_branches(columns: list[str]) -> str:
    keys = ", ".join(f"featstore_rows.{identifier(name)}" for name in columns)
    branches = []
    for group, column in zip(GROUPS, GROUP_COLUMNS, strict=True):
        names = FEATURE_NAMES[group.offset : group.offset + group.size]
        branches.append(
            f"select {keys}, feature, name, {column}[feature - {group.offset} + 1] as value "
            "from featstore_rows, featstore_catalogue "
            f"where feature between {group.offset} and {group.offset + group.size - 1} "
            f"and name between {literal(min(names))} and {literal(max(names))}"
        )
    return "\nunion all\n".join(branches)

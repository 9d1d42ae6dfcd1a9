"""Putting names and values into SQL so that they stay names and values."""

import glob
from collections.abc import Iterable
from pathlib import Path


def identifier(name: str) -> str:
    """A column or table name, quoted."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A Python value as a SQL constant."""
    if value is None:
        return "null"
    if isinstance(value, bool | int):
        return str(value).lower()
    if isinstance(value, float):
        return f"'{float(value)!r}'::double"
    return "'" + str(value).replace("'", "''") + "'"


def parquet_scan(paths: Iterable[Path]) -> str:
    """A table function that reads exactly these files, whatever their paths hold."""
    names = ", ".join(literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{names}], hive_partitioning = false)"

"""What a user's SQL may do, its result as a frame, and DuckDB's errors as one readable line."""

import re
from typing import TYPE_CHECKING

import duckdb

from featstore.errors import FeatstoreError
from featstore.store.quoting import identifier

if TYPE_CHECKING:
    import polars as pl

# These read, or change only the tables that a user has made in memory. The store appears only as views.
HARMLESS = {
    "SELECT", "CREATE", "CREATE_FUNC", "DROP", "ALTER", "INSERT", "UPDATE", "DELETE", "MERGE_INTO",
    "MULTI", "CALL", "SET", "VARIABLE_SET", "EXPLAIN",
}  # fmt: skip
_WRITES_FILES = re.compile(
    r"^\s*explain\b.*\b(copy|export|attach)\b|\benable_(logging|profiling)\W*\(", re.IGNORECASE | re.DOTALL
)
_NOT_IN_POLARS = re.compile(r"\b(INTERVAL|UNION|BIT|BIGNUM|VARIANT|GEOMETRY|TIME WITH TIME ZONE)\b")
_CHANGE_HINT = "SQL only reads the store; change it with `featstore annotate` or `featstore remove`"
_HINTS = {
    r"Referenced column": "Text goes in 'single quotes', and `describe images` lists the columns",
    r"Table with name": "`featstore info` lists the views",
    r"(update|delete from) (a )?base table|is not an? table": _CHANGE_HINT,
    r"\w{12}-\w{8}\.parquet": "Run `featstore verify` on the store",
}


def check(statement: duckdb.Statement) -> None:
    """Refuse a statement that could write a file, and so the store."""
    text = re.sub(r"'[^']*'|--[^\n]*|/\*.*?\*/", " ", statement.query, flags=re.DOTALL)
    if statement.type.name not in HARMLESS or _WRITES_FILES.search(text):
        raise FeatstoreError(
            f"This {statement.type.name} statement is not allowed: {_CHANGE_HINT}, "
            "and save results with --output or `featstore export`."
        )


def as_frame(result: duckdb.DuckDBPyRelation | None) -> "pl.DataFrame":
    """A statement's result. Types that polars lacks, such as intervals, become text."""
    import polars as pl

    if result is None:
        return pl.DataFrame()
    casts = ["::varchar" if _NOT_IN_POLARS.search(str(kind)) else "" for kind in result.types]
    if any(casts):
        columns = enumerate(zip(casts, result.columns, strict=True), 1)
        result = result.project(
            ", ".join(f"#{at}{cast} as {identifier(name)}" for at, (cast, name) in columns)
        )
    return result.pl()


def readable(error: duckdb.Error) -> FeatstoreError:
    """DuckDB's message without its excerpt of the query, and with what to do."""
    text = str(error)
    if ours := re.search(
        r".*(?:Featstore|Usage|DamagedStore)Error: (.*)|^Invalid Input Error: (.*\.)$", text
    ):
        return FeatstoreError(ours[1] or ours[2])
    message = " ".join(re.split(r"\n\s*(?:LINE \d+:|At:)", text)[0].split())
    hint = next((hint for pattern, hint in _HINTS.items() if re.search(pattern, message)), "Correct the SQL")
    return FeatstoreError(f"{message.rstrip('.')}{'' if message[-1] in '?!' else '.'} {hint}.")

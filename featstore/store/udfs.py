"""The Arrow UDFs behind the table macros. Each takes lists of ids, and reads the features itself."""

from collections.abc import Callable
from functools import partial
from inspect import signature
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import duckdb

    from featstore.store.snapshot import Snapshot


def _register(
    name: str, parameters: list[Any], snap: "Snapshot", connection: "duckdb.DuckDBPyConnection"
) -> None:
    import pyarrow as pa

    from featstore.store import scoring

    function = getattr(scoring, name)

    def for_each_row(*columns: pa.ChunkedArray) -> pa.Array:
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        results = [pa.array(function(snap, *row), from_pandas=True) for row in rows]  # NaN becomes NULL
        return pa.array(results, pa.list_(pa.float64()))

    # DuckDB counts the parameters, and would take *columns for one.
    for_each_row.__signature__ = signature(partial(function, snap))  # type: ignore[attr-defined]
    options: dict[str, Any] = {"type": "arrow", "null_handling": "special", "side_effects": True}
    connection.create_function(f"featstore_{name}", for_each_row, parameters, "DOUBLE[]", **options)


UDFS: dict[str, Callable[["Snapshot", "duckdb.DuckDBPyConnection"], None]] = {
    "featstore_score_features": partial(_register, "score_features", ["BIGINT[]", "BIGINT[]"]),
    "featstore_compare": partial(
        _register, "compare", ["VARCHAR", "BIGINT[]", "BIGINT[]", "BIGINT[]", "BIGINT"]
    ),
}

"""Results as a table, CSV, JSON or Markdown, on standard output or in a file."""

import json
import math
import sys
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featstore.cli.options import Format

if TYPE_CHECKING:
    import polars as pl

ENDINGS = {".csv": Format.csv, ".json": Format.json, ".md": Format.markdown}
SCREEN_ROWS = 200  # a terminal shows the two ends of a longer table
LIST_ITEMS = 6


def chosen_format(format: Format | None, output: Path | None) -> Format:
    return format or ENDINGS.get(output.suffix.lower() if output else "", Format.table)


def emit(frame: "pl.DataFrame", format: Format | None, output: Path | None) -> None:
    """Print a frame, or save it."""
    if output and not format and output.suffix.lower() == ".parquet":
        with writing(output) as partial:
            frame.write_parquet(partial)
        return
    format = chosen_format(format, output)
    on_screen = output is None and format == Format.table and sys.stdout.isatty()
    write(_table(frame, SCREEN_ROWS) if on_screen else render(frame, format), output)


def render(frame: "pl.DataFrame", format: Format) -> str:
    if format == Format.json:
        return to_json(frame)
    if format == Format.csv:
        return _csv(frame)
    return _markdown(frame) if format == Format.markdown else _table(frame)


def write(text: str, output: Path | None) -> None:
    text = text.removesuffix("\n") + "\n"
    if output is None:
        sys.stdout.write(text)
    else:
        with writing(output) as partial:
            partial.write_text(text, encoding="utf-8")


def to_json(value: object) -> str:
    """Strict JSON. A frame becomes a list of objects; NaN becomes null, and infinity the text "inf"."""
    return json.dumps(_plain(value), ensure_ascii=False, allow_nan=False, default=str)


def writing(output: Path) -> AbstractContextManager[Path]:
    """A temporary name under which to write a result."""
    from featstore.files import atomic_path
    from featstore.store.folder import refuse_inside_store

    refuse_inside_store(output)
    return atomic_path(output)


def _plain(value: Any) -> Any:
    from decimal import Decimal

    if isinstance(value, str | int | None):
        return value
    if isinstance(value, float):
        return value if math.isfinite(value) else None if math.isnan(value) else str(value)
    if isinstance(value, Decimal):  # DuckDB's sums of integers, and its constants such as 0.5
        return int(value) if value.as_tuple().exponent == 0 else float(value)
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if hasattr(value, "to_dicts"):
        return _plain(value.to_dicts())
    return _plain(value.tolist()) if hasattr(value, "tolist") else value


def _csv(frame: "pl.DataFrame") -> str:
    import polars as pl

    from featstore.tables import spreadsheet_safe

    nested = [
        pl.Series(
            column.name, [None if item is None else to_json(item) for item in column.to_list()], pl.String
        )
        for column in frame
        if column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)
    ]
    return spreadsheet_safe(frame.with_columns(nested)).write_csv()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, bytes):
        return f"<{len(value):,} bytes>"
    if isinstance(value, list):
        more = [f"… {len(value)} in all"] if len(value) > LIST_ITEMS else []
        return "[" + ", ".join([*map(_cell, value[:LIST_ITEMS]), *more]) + "]"
    text = "" if value is None else str(value)
    return text if text.isprintable() else repr(text)[1:-1]


def _aligned(frame: "pl.DataFrame", rows: list[list[str]]) -> list[list[str]]:
    """Cells padded to their column's width; numbers on the right."""
    widths = [max(3, *map(len, column)) for column in zip(*rows, strict=True)]
    pads = [str.rjust if kind.is_numeric() else str.ljust for kind in frame.dtypes]
    return [[pad(cell, width) for cell, pad, width in zip(row, pads, widths, strict=True)] for row in rows]


def _table(frame: "pl.DataFrame", most_rows: int | None = None) -> str:
    half = most_rows // 2 if most_rows and len(frame) > most_rows else 0
    shown = frame.head(half).vstack(frame.tail(half)) if half else frame
    header, *rows = _aligned(
        frame, [[_cell(value) for value in row] for row in [frame.columns, *shown.rows()]]
    )
    lines = ["  ".join(row).rstrip() for row in [header, ["─" * len(cell) for cell in header], *rows]]
    if half:
        lines.insert(
            2 + half, f"… {len(frame) - 2 * half:,} more rows; --output or --format csv gives them all"
        )
    return "\n".join(lines)


def _markdown(frame: "pl.DataFrame") -> str:
    import re

    def escaped(value: Any) -> str:
        return re.sub(r"([\\|<>*`\[&]|(?<!\w)_|_(?!\w))", r"\\\1", _cell(value))

    header, *rows = _aligned(
        frame, [[escaped(value) for value in row] for row in [frame.columns, *frame.rows()]]
    )
    rule = [
        "-" * (len(cell) - 1) + (":" if kind.is_numeric() else "-")
        for cell, kind in zip(header, frame.dtypes, strict=True)
    ]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])

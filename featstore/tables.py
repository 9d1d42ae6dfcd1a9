"""Tables that people save or type, and tables that they open in a spreadsheet."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import polars as pl

from featstore.errors import FeatstoreError

SEPARATORS = (",", ";", "\t", "|")
HEADER_SEARCH = 200  # rows in which the header must lie
NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
NOT_FINITE = r"^(?i)([+-]?inf|nan)$"
MISSING = r"^(?i)(#?n/?a|null)$"  # as R, spreadsheets and databases write a gap
NOTATIONS = ((".", r",\s’"), (",", r".\s’"))  # the decimal mark, and the thousands marks that go with it
FORMULA = r"^'*[=+\-@\t\r]"  # what a spreadsheet would run, or would seem to have been escaped


def read_table(path: str | Path, required: Sequence[str] = ()) -> pl.DataFrame:
    """Read a Parquet file, or a CSV file as people save it.

    The separator may be a comma, semicolon, tab or bar. Titles above the header, blank rows and
    repeats of the header are left out. Text that `spreadsheet_safe` escaped is restored.

    Parameters
    ----------
    path : path
    required : sequence of str
        Lower-case names of columns that the header must have.

    Returns
    -------
    polars.DataFrame
        Text columns with lower-case names, null for empty cells and points for decimal commas, and
        `_line`, each row's line in the file.
    """
    path = Path(path)
    try:
        data = path.read_bytes()
    except OSError as error:
        raise FeatstoreError(f"{path} cannot be opened: {error.strerror}.") from None
    if data.startswith(b"PAR1"):
        return _read_parquet(path, data, required)
    text = decode(data, path)
    separator, line, header = _find_header(text, path, required)
    names = _column_names(header, path, line)
    lines, rows = _body(text, separator, line, header, path)
    table = pl.DataFrame(rows, schema={str(n): pl.String for n in range(len(header))}, orient="row")
    columns = [
        _text(column.alias(name or f"column_{number}"))
        for number, (name, column) in enumerate(zip(names, table, strict=True), 1)
        if name or (column != "").any()
    ]
    continental = separator == ";" and any(c.str.contains(r"^[+-]?[\d.\s]*,\d").any() for c in columns)
    columns = [_with_points(_with_gaps(column), continental, lines, path) for column in columns]
    return pl.DataFrame([*columns, pl.Series("_line", lines, pl.Int64)])


def decode(data: bytes, path: Path) -> str:
    """The text of a UTF-8 file."""
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
    else:
        if "\0" not in text:
            return text
        line = text.count("\n", 0, text.index("\0")) + 1
    raise FeatstoreError(f"{path}, line {line}, is not UTF-8 text: save the file as CSV UTF-8.")


def spreadsheet_safe(frame: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before each text, or column name, that a spreadsheet would run as a formula.

    Examples
    --------
    >>> spreadsheet_safe(pl.DataFrame({"label": ["=1+1", "-2", "f5"]}))["label"].to_list()
    ["'=1+1", '-2', 'f5']
    """

    def escaped(text: pl.Expr) -> pl.Expr:
        formula = text.str.contains(FORMULA) & ~text.str.contains(NUMBER)
        return pl.when(formula).then("'" + text).otherwise(text)

    kinds = (pl.String, pl.Categorical, pl.Enum)
    texts = [(n, name) for n, (name, kind) in enumerate(frame.schema.items()) if isinstance(kind, kinds)]
    names = {
        name: "'" + name for name in frame.columns if re.match(FORMULA, name) and not re.match(NUMBER, name)
    }
    return frame.with_columns(escaped(pl.nth(n).cast(pl.String)).alias(name) for n, name in texts).rename(
        names
    )


def _read_parquet(path: Path, data: bytes, required: Sequence[str]) -> pl.DataFrame:
    try:
        table = pl.read_parquet(io.BytesIO(data))
        columns = [column.cast(pl.String) for column in table]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise FeatstoreError(f"{path} is not a Parquet table of plain columns: {error}") from None
    names = _column_names(table.columns, path, 1)
    _check_required(names, required, path)
    renamed = [column.alias(name) for column, name in zip(columns, names, strict=True)]
    return pl.DataFrame([*renamed, pl.Series("_line", range(1, table.height + 1), pl.Int64)])


def _rows(text: str, separator: str, strict: bool = False) -> Iterator[tuple[int, list[str]]]:
    """The rows of CSV text that are not blank, each with the line on which it starts."""
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True, strict=strict
    )
    line = 1
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if any(cells):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise csv.Error(f"line {line}: {error}") from None


def _name(cell: str) -> str:
    return cell.strip().lstrip("#").strip().lower()


def _find_header(text: str, path: Path, required: Sequence[str]) -> tuple[str, int, list[str]]:
    """The separator, line and cells of the header: the first row with the required names, else the
    first row that fills the table's usual width."""
    candidates = []
    for separator in SEPARATORS:
        rows = list(islice(_rows(text, separator), HEADER_SEARCH))
        if not rows:
            continue
        widths = Counter(len(cells) for _, cells in rows)
        width = max(widths, key=lambda each: (widths[each], each))
        filled = [row for row in rows if len(row[1]) >= width and sum(map(bool, row[1])) >= min(width, 2)]
        named = [row for row in rows if required and set(required) <= set(map(_name, row[1]))]
        line, cells = (named or filled or rows)[0]
        wordy = not any(re.match(NUMBER, cell) or set(cell) & set(";\t") for cell in cells)
        candidates.append(
            ((bool(named), len(cells) > 1, wordy, widths[len(cells)], len(cells)), separator, line, cells)
        )
    if not candidates:
        raise FeatstoreError(f"{path} is empty.")
    _, separator, line, cells = max(candidates, key=lambda candidate: candidate[0])
    _check_required([_name(cell) for cell in cells], required, path)
    return separator, line, cells


def _check_required(names: Sequence[str], required: Sequence[str], path: Path) -> None:
    if missing := [name for name in required if name not in names]:
        found = ", ".join(repr(name[:40]) for name in names[:12])
        raise FeatstoreError(f"{path} needs a column named {missing[0]!r}; its header has {found}.")


def _column_names(header: Sequence[str], path: Path, line: int) -> list[str]:
    names = [_name(cell) for cell in header]
    unnamed = [f"column_{number}" for number, name in enumerate(names, 1) if not name]
    for name, count in Counter([*names, *unnamed, "_line"]).items():
        if name and count > 1:
            raise FeatstoreError(f"{path}, line {line}: the column {name!r} appears twice; rename one.")
        if re.fullmatch(r"\*|\^.*\$", name, re.DOTALL):  # polars would take it for a pattern
            raise FeatstoreError(f"{path}, line {line}: {name!r} cannot name a column; rename it.")
    return names


def _body(
    text: str, separator: str, start: int, header: list[str], path: Path
) -> tuple[list[int], list[list[str]]]:
    lines, rows, width = [], [], len(header)
    least = max(number for number, cell in enumerate(header, 1) if cell)
    try:
        for line, cells in _rows(text, separator, strict=True):
            if line <= start or cells == header or (cells[0].startswith("#") and len(cells) != width):
                continue
            if any(cells[width:]) or len(cells) < least:
                advice = (
                    f"put quotes round values that hold {separator!r}" if cells[width:] else "complete it"
                )
                raise FeatstoreError(
                    f"{path}, line {line}, has {len(cells)} cells, but the header has {least}: {advice}."
                )
            lines.append(line)
            rows.append(cells if len(cells) == width else (cells + [""] * width)[:width])
    except csv.Error as error:
        raise FeatstoreError(f"{path}, {error}; check the quotes there.") from None
    return lines, rows


def _text(column: pl.Series) -> pl.Series:
    """Null for empty cells, and without the apostrophes of `spreadsheet_safe`."""
    return column.replace("", None).str.replace(r"^'('*[=+\-@\t\r])", "${1}")


def _with_gaps(column: pl.Series) -> pl.Series:
    """Null for NA and the like among numbers. Among words, it may be one of them."""
    missing = column.str.contains(MISSING)
    if not missing.any():
        return column
    others = column.filter(~missing)
    numeric = others.str.contains(r"^[+-]?[\d.,\s’]+([eE][+-]?\d+)?$") | others.str.contains(NOT_FINITE)
    return column.set(missing.fill_null(False), None) if len(others) and numeric.all() else column


def _with_points(column: pl.Series, continental: bool, lines: list[int], path: Path) -> pl.Series:
    """A column of numbers with decimal points and no thousands marks. Any other column is as it was.

    In a `continental` file, commas are known to mark decimals.
    """
    if not column.str.contains(r"^[+-]?\d*[,.\s’]\d").any():
        return column
    special = column.str.contains(NOT_FINITE)
    readings = [
        column.str.replace_all(f"[{marks}]", "").str.replace(point, ".", literal=True)
        for point, marks in NOTATIONS
        if (special | column.str.contains(_number(point, marks))).all()
    ]
    if not readings:  # text; or typed numbers, some with a decimal comma and some with a point
        pointed = column.str.replace(",", ".", literal=True)
        return pointed if (special | pointed.str.contains(NUMBER)).all() else column
    differing = (readings[0] != readings[-1]).arg_true()
    if differing.is_empty():
        return readings[0]
    if continental and column.str.contains(",", literal=True).any():
        return readings[-1]
    if not continental and readings[0].equals(column):
        return column
    raise FeatstoreError(
        f"{path}, line {lines[differing[0]]}: the mark in {column[differing[0]]!r} could stand for decimals "
        "or thousands; write it without thousands marks, or add a 0 to its decimals."
    )


def _number(point: str, marks: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{marks}]\d{{3}})+)"
    return rf"^[+-]?({whole}([{point}]\d*)?|[{point}]\d+)([eE][+-]?\d+)?$"

"""Arguments and options that several commands share."""

from collections.abc import Callable
from enum import StrEnum
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from featstore.errors import UsageError

T = TypeVar("T")


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"
    markdown = "markdown"


StorePath = Annotated[Path, typer.Argument(metavar="STORE", help="The store's folder.")]
FormatOption = Annotated[
    Format | None,
    typer.Option("--format", case_sensitive=False, help="Default: by the ending of --output, else table."),
]
OutputOption = Annotated[Path | None, typer.Option(metavar="FILE", help="Write the result to this file.")]
WhereOption = Annotated[str | None, typer.Option(metavar="SQL", help="A predicate on the view `images`.")]
SeedOption = Annotated[int, typer.Option(min=0, help="Seed of every random draw.")]
JobsOption = Annotated[int | None, typer.Option(min=1, help="Worker processes. Default: the usable cores.")]
SchedulerOption = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
]


def split_list(text: str, convert: Callable[[str], T], option: str) -> list[T]:
    """The items of a comma-separated option, such as `--smoothing 0,1,2`."""
    try:
        return [convert(item.strip()) for item in text.split(",")]
    except ValueError:
        raise UsageError(f"{option} takes comma-separated numbers, not {text!r}.") from None


def assignments(pairs: list[str] | None) -> dict[str, str]:
    """The keys and values of repeated `--set key=value` options."""
    for pair in pairs or []:
        if "=" not in pair:
            raise UsageError(f"--set takes key=value, not {pair!r}.")
    return dict(pair.split("=", 1) for pair in pairs or [])

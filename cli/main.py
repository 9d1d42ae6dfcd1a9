"""The `featstore` command."""

import pkgutil
import sys
from importlib import import_module

import featstore.cli
import typer

from featstore.errors import FeatstoreError, UsageError

app = typer.Typer(
    help="WND-CHARM image features in a store that you query with SQL.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for _module in pkgutil.iter_modules(featstore.cli.__path__):
    if _module.name != "main" and hasattr(_commands := import_module(f"featstore.cli.{_module.name}"), "app"):
        app.add_typer(_commands.app)


def main() -> None:
    try:
        app(prog_name="featstore")
    except (FeatstoreError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, UsageError) else 1)

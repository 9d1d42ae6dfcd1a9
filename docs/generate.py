"""Write the two reference pages from the commands' help and the docstrings."""

import inspect
import re
import textwrap
from pathlib import Path

import typer

import featstore
from featstore import estimators
from featstore.analysis.result import Result
from featstore.analysis.settings import Settings
from featstore.cli.main import app

NOTE = "`make docs` writes this page from {}."
CLI_RULES = """\
Lists are comma-separated. Results go to standard output, or to `--output FILE`; progress and messages go to
standard error. JSON has null for NaN and the text `"inf"` for infinity. The exit status is 0 for success,
1 for failure (also when some inputs failed and the rest were stored) and 2 for wrong usage."""
PYTHON_RULES = """\
Tables are polars frames. A mistake raises `featstore.FeatstoreError`, or its subclass `UsageError` for a
wrong argument. `featstore.FEATURE_NAMES` lists the 2919 names in order."""


def cli_page() -> str:
    group = typer.main.get_command(app)
    root = typer.Context(group, info_name="featstore", terminal_width=110, max_content_width=110)
    parts = ["# Command reference", NOTE.format("the commands' help"), CLI_RULES]
    for name, command in group.commands.items():
        parts += [f"## {name}", f"```text\n{command.get_help(typer.Context(command, root, name))}\n```"]
    return "\n\n".join(parts) + "\n"


def entry(name: str, thing: object) -> str:
    call = ""
    if thing not in (Result, Settings):
        signature = inspect.signature(thing)
        shown = [each for each in signature.parameters.values() if each.name not in ("self", "db")]
        bare = inspect.Signature([each.replace(annotation=each.empty) for each in shown])
        call = textwrap.fill(f"{name}{bare}", 110, subsequent_indent="    ") + "\n\n"
    return f"### {name}\n\n```text\n{call}{inspect.getdoc(thing)}\n```"


def python_page() -> str:
    methods = ["sql", *(name for name in vars(featstore.Store) if not name.startswith("_")), "close"]
    sections = {
        "Functions": {
            f"featstore.{name}": getattr(featstore, name) for name in featstore.__all__ if name.islower()
        },
        "Methods of a store": {f"store.{name}": getattr(featstore.Store, name) for name in methods},
        "Options and results of a classification": {"Settings": Settings, "Result": Result},
        "featstore.estimators": {
            name: getattr(estimators, name)
            for name in ("CharmTransformer", "FisherSelector", "WNDClassifier")
        },
    }
    parts = ["# Python reference", NOTE.format("the docstrings"), PYTHON_RULES]
    for title, things in sections.items():
        parts += [f"## {title}", *(entry(name, thing) for name, thing in things.items())]
    return re.sub(r" +\n", "\n", "\n\n".join(parts)) + "\n"


PAGES = {"cli.md": cli_page, "python.md": python_page}

if __name__ == "__main__":
    for name, page in PAGES.items():
        (Path(__file__).parent / name).write_text(page(), encoding="utf-8")

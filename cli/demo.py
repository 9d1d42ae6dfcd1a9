"""The command `demo`."""

import shlex
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from featstore.cli.options import Format, JobsOption
from featstore.cli.summary import percent, summary

if TYPE_CHECKING:
    from featstore.analysis.result import Result

app = typer.Typer()

WIDTH = 96
QUERIES = {
    "How heavy are the haloes under each law?": (
        "select model, redshift, avg(mass) as mean_mass from haloes group by all order by all"
    ),
    "Which features tell the laws apart best?": (
        "with t as (select id, model as label from images where redshift = 0 and split = 'train') "
        "select * from top_features('t', 10)"
    ),
}


@app.command()
def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A new folder, or an earlier demo's.")] = Path(
        "demo"
    ),
    seed: Annotated[int | None, typer.Option(min=0, help="Seed of the initial conditions.")] = None,
    jobs: JobsOption = None,
) -> None:
    """Simulate, project, extract, classify and report, offline.

    It writes DIR/store and DIR/report/index.html.
    """
    from featstore.demo import demo

    done = demo(folder, seed, jobs)
    parts = [
        "\nWHICH LAW OF GRAVITY FORMED THE HALO?",
        summary(done.by_model, Format.table),
        _paragraph(
            "Each row is a true model, and each → column counts the test images that were given that name. "
            "The test images are new views of the training haloes, as in the paper, so a classifier can "
            f"score by recognising a halo. {_verdict(done.by_model)} Expect gravity to show only weakly: "
            "this mesh does not resolve the inside of a halo. The paper's finer simulations gave 61 %."
        ),
        "\nAT WHICH REDSHIFT WAS IT SEEN?",
        summary(done.by_redshift, Format.table),
        _paragraph(f"Haloes grow a great deal between z = 1 and today. {_verdict(done.by_redshift)}"),
        "\nNEXT",
        f"Open {done.report} in a browser, or query the store.",
        *(
            f'{question}\n  featstore sql {shlex.quote(str(done.store))} "{query}"'
            for question, query in QUERIES.items()
        ),
    ]
    print("\n\n".join(parts))


def _paragraph(text: str) -> str:
    return textwrap.fill(text, WIDTH)


def _verdict(result: "Result") -> str:
    """What the held-out rate says, whatever it came out as."""
    rate = result.held_out
    if rate is None:
        return "There are too few haloes to hold any out."
    relation = (
        "above" if rate.low > result.chance else "below" if rate.high < result.chance else "consistent with"
    )
    return (
        f"On haloes that training never saw, {percent(rate.accuracy).strip()} are right, which at "
        f"95 % confidence is {relation} chance ({percent(result.chance).strip()})."
    )

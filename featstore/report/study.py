"""The whole study in one call: its tables and, if asked for, a folder with them and their report."""

import os
from pathlib import Path
from typing import Any

import polars as pl

from featstore.analysis import runs
from featstore.analysis.study import ABOUT_ADVICE, ANALYSES, Study, analyse
from featstore.analysis.study_plan import Options, Plan
from featstore.analysis.study_runs import Runner
from featstore.files import atomic_path, claim_folder
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.folder import refuse_inside_store
from featstore.store.snapshot import Snapshot
from featstore.tables import spreadsheet_safe

WRITTEN = ".written"  # lists the files of the last run, so that the next removes these and no others


def study(
    db: Database, folder: str | os.PathLike[str] | None = None, *, record: bool = True, **options: Any
) -> dict[str, pl.DataFrame]:
    """Make every analysis of Merten, Llorens & Winther 2017 that the store has images for.

    Parameters
    ----------
    folder
        Also write each table there as NAME.csv, the report as index.html and its figures as PDF files.
    record
        Add every run to the views `runs` and `predictions`, if the store can be written.
    **options
        The fields of `study_plan.Options`, such as `models`, `redshift`, `smoothing` and `where`.

    Returns
    -------
    dict
        The table of each analysis that was made, by name. Why one was skipped goes to standard error.
    """
    chosen = Options.of(options)
    with db.snapshot() as snap:
        runner = Runner(snap, Plan(snap, chosen))
        if folder is not None:
            refuse_inside_store(Path(folder))
            claim_folder(Path(folder), "study")
        found = analyse(runner)
        if record and (saved := runner.saved):
            runs.record(db, saved)
        if folder is not None:
            _write(snap, found, Path(folder), db.path.name)
    _say_notes(found)
    return {name: finding.table for name, finding in found.findings.items()}


def _write(snap: Snapshot, found: Study, folder: Path, store: str) -> None:
    from featstore.report.page import figure_files, page_html
    from featstore.report.study_page import study_page

    page = study_page(snap, found, store)
    files = {
        f"{name}.csv": spreadsheet_safe(each.table).write_csv().encode()
        for name, each in found.findings.items()
    }
    files |= figure_files(page) | {"index.html": page_html(page).encode()}

    listing = folder / WRITTEN
    earlier = set(listing.read_text().split() if listing.is_file() else ()) | {
        f"{name}.csv" for name in ANALYSES
    }
    for path in folder.iterdir():
        if path.name in earlier:
            path.unlink()
    for name, content in {WRITTEN: "\n".join(files).encode(), **files}.items():
        with atomic_path(folder / name) as partial:
            partial.write_bytes(content)


def _say_notes(found: Study) -> None:
    fiducial = found.findings.get("fiducial")
    for note in fiducial.outcomes[0].result.notes if fiducial else ():
        say(note)
    for name, finding in found.findings.items():
        for note in finding.notes:
            say(f"{name}: {note}")
    for name, reason in found.skipped.items():
        say(f"Skipped {name}. {reason}")
    if found.skipped:
        say(ABOUT_ADVICE)

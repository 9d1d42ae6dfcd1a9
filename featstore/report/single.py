"""The report of one classification, of any labelled images."""

import os
from pathlib import Path

from featstore.analysis import study_tables
from featstore.analysis.ranking import group_stats
from featstore.analysis.result import Result
from featstore.errors import FeatstoreError
from featstore.files import atomic_path
from featstore.report import galleries, rankings, rates
from featstore.report.blocks import Block, Page, Section, Text, Tiles
from featstore.report.page import SIGNATURE, page_html
from featstore.report.wording import counted, percent
from featstore.store.database import Database
from featstore.store.folder import refuse_inside_store
from featstore.store.snapshot import Snapshot


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Refuse a path at which a report cannot be written, or would replace anything but a report."""
    path = Path(path)
    refuse_inside_store(path)
    if not path.parent.is_dir():
        raise FeatstoreError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.is_dir():
        raise FeatstoreError(f"{path} is a folder; give a file name, such as report.html.")
    if path.is_file() and path.stat().st_size:
        with path.open("rb") as file:
            if SIGNATURE.encode() not in file.read(500):
                raise FeatstoreError(f"{path} exists and is not a featstore report; give another name.")
    return path


def write_report(db: Database, result: Result, path: str | os.PathLike[str]) -> None:
    """Save what `classify` found as one HTML file, which opens offline."""
    path = check_report_path(path)
    settings = result.settings
    images = f"{counted(result.n_train, 'training image')} and {counted(result.n_test, 'test image')}"
    if result.folds:
        images = f"{counted(result.n_test, 'image')} in {result.folds}-fold cross-validation"
    features = f"{result.n_features:,} of {result.n_candidates:,} features"
    subtitle = f"{images}, by {settings.method.upper()} on {features}."
    facts = {"Store": f"{db.path.name}, version {result.store_version}", "Run": result.run}
    facts |= {f"--{name}": text for name, text in result.selection.sides._asdict().items() if text}
    with db.snapshot() as snap:
        sections = [section for section in _sections(snap, result) if section.blocks]
    page = Page(f"Images classified by {settings.by}", subtitle, sections, facts)
    with atomic_path(path) as partial:
        partial.write_text(page_html(page), encoding="utf-8")


def _sections(snap: Snapshot, result: Result) -> list[Section]:
    sections = [Section("summary", "Summary", _summary(result), notes=result.notes)]
    if result.rate:
        examples = galleries.prototypes(snap, result, study_tables.prototypes(snap, result))
        sections += [
            Section(
                "confusion", "Confusion", [*rates.confusion(result), rates.per_class(result)], sql=result.sql
            ),
            Section("dendrogram", "Which classes are alike", rates.dendrogram(result)),
            Section("mistakes", "Misclassified images", galleries.mistakes(snap, result)),
            Section("prototypes", "Typical and ambiguous images", examples),
        ]
    if result.predictions["correct"].has_nulls():
        sections.append(Section("predictions", "Predictions", [galleries.unscored(result)]))
    top = study_tables.top_features(snap, result)
    return [
        *sections,
        Section("top_features", "Best features", rankings.features(snap, result, top)),
        Section("family_stats", "Feature groups", rankings.families(group_stats(snap, result.features))),
    ]


def _summary(result: Result) -> list[Block]:
    if result.rate is None or result.majority is None:
        return [Text("No test image has a known class, so there are predictions but no success rate.")]
    text = (
        f"{percent(result.rate.accuracy)} of the test images were classified rightly, "
        f"{rates.against_chance(result.rate, result.chance)}."
    )
    if result.majority > result.chance + 0.005:
        text += f" Always answering the commonest class would score {percent(result.majority)}."
    if result.held_out:
        text += (
            " The two sides share haloes or other groups of images. With whole groups held out of training, "
            f"the rate is {percent(result.held_out.accuracy)}, "
            f"{rates.against_chance(result.held_out, result.chance)}."
        )
    if result.rate.n_groups < result.rate.n:
        text += (
            f" Intervals count the {counted(result.rate.n_groups, 'independent group')}, not their images."
        )
    return [Tiles(rates.tiles(result, "Success rate")), Text(text)]

"""Why an accuracy may mean less than it seems to, and the control runs that show by how much."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from featstore.analysis.experiment import Experiment, Scored
from featstore.analysis.groups import HALO_KEYS
from featstore.analysis.selection import Selection
from featstore.analysis.settings import Settings
from featstore.analysis.splits import Split, folded, given_split, shuffled_classes
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.errors import FeatstoreError

# Past this many training images a learner takes minutes, so its held-out rate has two folds by default.
SLOW_TO_LEARN = 5000
NAMED_CLASSES = 5


def caveats(selection: Selection, settings: Settings) -> list[str]:
    """What a reader should know about a selection before trusting its accuracy."""
    rows = selection.rows.select(
        *HALO_KEYS, "counterpart", "label", "class", "image", "origin", "group", "train", "test"
    )
    train, test, notes = rows.filter("train"), rows.filter("test"), []
    haloes = rows.drop_nulls("halo").unique(HALO_KEYS)
    if (unmatched := haloes["counterpart"].null_count()) and _shares_groups(selection):
        remedy = "equal halo numbers stay together" if unmatched == len(haloes) else "each is held out alone"
        notes.append(
            f"Counterparts are unknown for {unmatched:,} of {len(haloes):,} haloes, so {remedy}. If the runs "
            "share initial conditions, a held-out halo's twin may be in training and lower the held-out rate."
        )
    if selection.cross_validated:
        lonely = train.group_by("label").agg(pl.col("group").n_unique()).filter(group=1)["label"].sort()
        if len(lonely):
            names = ", ".join(lonely[:NAMED_CLASSES])
            notes.append(f"A class with one image or group is missing from training when tested: {names}.")
    elif seen := test.join(train, "origin", "semi")["image"].n_unique():
        notes.append(f"The accuracy is optimistic: {seen:,} of the test images are also trained on.")
    if unknown := test.filter(pl.col("class") < 0)["image"].n_unique():
        notes.append(
            f"Test images with no {settings.by}, or one that training lacks, "
            f"are predicted but not scored: {unknown:,}."
        )
    if settings.top and settings.top > selection.n_columns:
        notes.append(f"There are only {selection.n_columns:,} features to choose from; all are kept.")
    return notes


def held_out_splits(selection: Selection, settings: Settings, notes: list[str]) -> list[Split]:
    """Folds of a given split whose sides share groups; none otherwise."""
    if selection.cross_validated or not settings.held_out or not _shares_groups(selection):
        return []
    folds = settings.folds
    n_train = len(np.unique(selection["image"][selection["train"]]))
    if folds is None and settings.method not in NEIGHBOUR_METHODS and n_train > SLOW_TO_LEARN:
        folds = 2
        notes.append("To save time, the held-out rate is from two folds; --folds sets more.")
    try:
        return folded(selection, given_split(selection), folds, settings.seed)
    except FeatstoreError:
        if settings.folds:
            raise
        notes.append("The two sides share haloes or images, and there are too few to hold any out.")
        return []


def shuffled_scores(experiment: Experiment, splits: Sequence[Split], tops: Sequence[int]) -> Scored | None:
    """The test images once for each shuffle of the labels that the settings ask for."""
    selection, settings = experiment.selection, experiment.settings
    rng = np.random.default_rng(settings.seed)
    shuffles = (
        Experiment(selection, experiment.matrix, settings, shuffled_classes(selection, rng))
        for _ in range(settings.shuffles)
    )
    parts = [shuffle.score(splits, tops, quick=True) for shuffle in shuffles]
    return Scored.join(parts) if parts else None


def _shares_groups(selection: Selection) -> bool:
    tested = selection["test"] & (selection["class"] >= 0)
    return bool(np.isin(selection["group"][tested], selection["group"][selection["train"]]).any())

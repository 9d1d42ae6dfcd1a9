"""One classification, from a user's options to a result with honest rates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from featstore.analysis import runs
from featstore.analysis.experiment import Experiment, Scored, method_rows
from featstore.analysis.intervals import Rate, rate
from featstore.analysis.ranking import ranked
from featstore.analysis.result import Result, class_table, confusion_table, prediction_table
from featstore.analysis.selection import Selection, select
from featstore.analysis.settings import Settings
from featstore.analysis.splits import Split, folded, given_split, shuffled_classes
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.errors import FeatstoreError
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.snapshot import Snapshot

# Past this many training images a learner takes minutes, so its held-out rate has two folds by default.
SLOW_TO_LEARN = 5000


def classify(db: Database, *, save: str | None = None, record: bool = True, **options: Any) -> Result:
    """Train a classifier and test it, on a given split or by grouped cross-validation.

    Parameters
    ----------
    save
        Keep the classifier, trained on all the training images, in the store under this name.
    record
        Add the run to the views `runs` and `predictions`, if the store can be written.
    **options
        The fields of `Settings`, such as `by`, `where`, `train`, `test`, `top` and `method`.
    """
    settings = Settings.of(options)
    if save is not None:
        from featstore.analysis import saved

        saved.check_name(save)
        db.folder.require_writable()
    with db.snapshot() as snap:
        selection = select(snap, settings)
        experiment = Experiment(selection, selection.matrix(snap), settings)
        result = evaluate(snap, experiment)
        if save is not None:
            _save(db, snap, save, experiment)
    for note in result.notes:
        say(note)
    if record:
        runs.record(db, [result.saved_as._replace(similarities=result.similarities)])
    return result


def evaluate(snap: Snapshot, experiment: Experiment) -> Result:
    """Run an experiment as its settings say."""
    selection, settings = experiment.selection, experiment.settings
    notes = [*selection.notes, *caveats(selection, settings)]
    top = settings.n_kept(selection.n_columns)
    whole = given_split(selection)
    splits = folded(selection, whole, settings.folds, settings.seed) if selection.cross_validated else [whole]
    unseen = _held_out_splits(selection, settings, notes)
    experiment.fisher([whole, *(splits + unseen if settings.method in NEIGHBOUR_METHODS else [])])

    held_out = _rate([experiment], unseen, top) if unseen else None
    scored = experiment.score(splits, [top])
    rng = np.random.default_rng(settings.seed)
    shuffles = [
        Experiment(selection, experiment.matrix, settings, shuffled_classes(selection, rng))
        for _ in range(settings.shuffles)
    ]

    predictions = prediction_table(selection, scored)
    if settings.method not in NEIGHBOUR_METHODS:
        predictions = predictions.drop("normalisation_factor")
    elif blind := int((scored.totals == 0).sum()):
        notes.append(f"The kept features tell no training image from {blind:,} of the test images.")
    trained = selection.rows[experiment.training(whole)].unique("image")["class"].to_numpy()
    kept = experiment.weighting(whole, top)
    return Result(
        settings=settings,
        store_version=snap.version,
        classes=selection.classes,
        folds=len(splits) if selection.cross_validated else None,
        n_train=len(trained),
        n_features=len(kept.features),
        n_candidates=selection.n_columns,
        rate=success([(experiment, scored)]),
        held_out=held_out,
        shuffled=_rate(shuffles, splits, top) if shuffles else None,
        predictions=predictions,
        confusion=confusion_table(snap, predictions, selection.classes),
        per_class=class_table(predictions, selection.classes, np.bincount(trained)),
        features=ranked(selection, experiment.fisher([whole])[0], kept),
        selection=selection,
        notes=notes,
    )


def success(outcomes: Sequence[tuple[Experiment, Scored]]) -> Rate | None:
    """The rate over the test images of known class, pooled over some experiments."""
    classes = np.concatenate([experiment.classes[scored.rows] for experiment, scored in outcomes])
    groups = np.concatenate([experiment.selection["group"][scored.rows] for experiment, scored in outcomes])
    correct = np.concatenate([scored.predicted[0] for _, scored in outcomes]) == classes
    return rate(correct[classes >= 0], groups[classes >= 0]) if (classes >= 0).any() else None


def caveats(selection: Selection, settings: Settings) -> list[str]:
    """What about a selection makes its accuracy mean less than it seems to."""
    rows, notes = selection.rows, []
    train, test = rows.filter("train"), rows.filter("test")
    haloes = rows.drop_nulls("halo").unique(["simulation", "model", "redshift", "halo"])
    if (unmatched := haloes["counterpart"].null_count()) and (
        selection.cross_validated or _shares_groups(selection)
    ):
        stand_in = (
            "equal halo numbers are kept together" if unmatched == len(haloes) else "each is held out alone"
        )
        notes.append(
            f"Counterparts are unknown for {unmatched:,} of {len(haloes):,} haloes, so {stand_in}. If the runs share "
            "initial conditions, a held-out halo's twin may be in training, which pulls held-out rates down."
        )
    if selection.cross_validated:
        lonely = train.group_by("label").agg(pl.col("group").n_unique()).filter(group=1)["label"].sort()
        if len(lonely):
            notes.append(
                f"A class whose images form one group is never trained on when it is tested: {', '.join(lonely[:5])}."
            )
    elif seen := test.join(train, "origin", "semi")["image"].n_unique():
        notes.append(
            f"The accuracy is optimistic: {seen:,} of the test images are also trained on in some form."
        )
    if unknown := test.filter(pl.col("class") < 0)["image"].n_unique():
        notes.append(
            f"Test images with no {settings.by}, or one that training lacks, are predicted but not scored: {unknown:,}."
        )
    if settings.top and settings.top > selection.n_columns:
        notes.append(f"There are only {selection.n_columns:,} features to choose from; all are kept.")
    return notes


def _shares_groups(selection: Selection) -> bool:
    tested = selection["test"] & (selection["class"] >= 0)
    return bool(np.isin(selection["group"][tested], selection["group"][selection["train"]]).any())


def _held_out_splits(selection: Selection, settings: Settings, notes: list[str]) -> list[Split]:
    """Folds of a given split whose sides share groups; none otherwise."""
    if selection.cross_validated or not settings.held_out or not _shares_groups(selection):
        return []
    folds = settings.folds
    n_train = selection.rows.filter("train")["image"].n_unique()
    if folds is None and settings.method not in NEIGHBOUR_METHODS and n_train > SLOW_TO_LEARN:
        folds = 2
        notes.append(
            "To save time, the held-out rate is from two folds, each trained on half; --folds sets more."
        )
    try:
        return folded(selection, given_split(selection), folds, settings.seed)
    except FeatstoreError:
        if settings.folds:
            raise
        notes.append("The two sides share haloes or images, and there are too few to hold any out.")
        return []


def _rate(experiments: Sequence[Experiment], splits: Sequence[Split], top: int) -> Rate | None:
    return success([(experiment, experiment.score(splits, [top])) for experiment in experiments])


def _save(db: Database, snap: Snapshot, name: str, experiment: Experiment) -> None:
    from featstore.analysis import saved

    selection, settings = experiment.selection, experiment.settings
    whole = given_split(selection)
    model = experiment.model(whole, settings.n_kept(selection.n_columns))
    rows, matrix = method_rows(settings.method, selection, experiment.matrix, experiment.training(whole))
    saved.save(
        db, snap, name, model, method=settings.method, by=settings.by, classes=selection.classes,
        rows=selection.rows[rows], matrix=matrix,
    )  # fmt: skip

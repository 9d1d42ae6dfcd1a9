"""One classification, from a user's options to a result with honest rates."""

from typing import Any

import numpy as np

from featstore.analysis import runs
from featstore.analysis.caveats import caveats, held_out_splits, shuffled_scores
from featstore.analysis.experiment import Experiment
from featstore.analysis.predictions import class_table, confusion_table, prediction_table
from featstore.analysis.ranking import ranked
from featstore.analysis.result import Result
from featstore.analysis.selection import select
from featstore.analysis.settings import Settings
from featstore.analysis.splits import given_split, splits_of
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.snapshot import Snapshot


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
            saved.save(db, snap, save, experiment)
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
    splits, unseen = splits_of(selection, settings), held_out_splits(selection, settings, notes)
    if settings.folds and not (selection.cross_validated or unseen):
        notes.append("The training and test images are given, so --folds changes nothing.")
    experiment.fisher([whole, *(splits + unseen if settings.method in NEIGHBOUR_METHODS else [])])

    held_out = experiment.score(unseen, [top], quick=True) if unseen else None
    shuffled = shuffled_scores(experiment, splits, [top])
    scored = experiment.score(splits, [top])  # last, so that its model is still there to be saved

    predictions = prediction_table(selection, scored)
    if settings.method not in NEIGHBOUR_METHODS:
        predictions = predictions.drop("normalisation_factor")
    elif blind := int((scored.totals == 0).sum()):
        notes.append(f"The kept features tell no training image from {blind:,} of the test images.")
    trained = selection.rows["image", "class"][experiment.training(whole)].unique("image")["class"].to_numpy()
    kept = experiment.weighting(whole, top)
    return Result(
        settings=settings,
        store_version=snap.version,
        classes=selection.classes,
        folds=len(splits) if selection.cross_validated else None,
        n_train=len(trained),
        n_features=len(kept.features),
        n_candidates=selection.n_columns,
        rate=scored.rate(),
        held_out=held_out.rate() if held_out else None,
        shuffled=shuffled.rate() if shuffled else None,
        predictions=predictions,
        confusion=confusion_table(snap, predictions, selection.classes),
        per_class=class_table(predictions, selection.classes, np.bincount(trained)),
        features=ranked(selection, experiment.fisher([whole])[0], kept),
        selection=selection,
        notes=notes,
    )

"""A grid of runs over noise, smoothing, feature fraction and method, with the work shared among them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from featstore.analysis import runs
from featstore.analysis.caveats import caveats, held_out_splits, shuffled_scores
from featstore.analysis.experiment import Experiment
from featstore.analysis.grid import Grid
from featstore.analysis.selection import Selection, Slice, select
from featstore.analysis.settings import Settings
from featstore.analysis.sides import NoImagesError
from featstore.analysis.splits import Split, folded, given_split, splits_of
from featstore.analysis.sweep_result import KEYS, Point, Sweep, summarise
from featstore.errors import FeatstoreError, UsageError
from featstore.progress import progress, say
from featstore.store.database import Database
from featstore.store.snapshot import Snapshot

VALIDATION_IMAGES = 800  # a standard error under 2 points, at the cost of one more test set


def sweep(
    db: Database,
    *,
    noise_snr: Any = None,
    smoothing: Any = None,
    fractions: Any = None,
    tops: Any = None,
    methods: Any = None,
    held_out: bool = False,
    record: bool = True,
    **options: Any,
) -> Sweep:
    """Classify at every point of a grid. Training and test images have the same smoothing.

    Parameters
    ----------
    noise_snr, smoothing, fractions, tops, methods
        The values to sweep over; see `Grid`.
    held_out
        Also give each point's rate on held-out haloes, which nearly doubles the time.
    record
        Add every point to `runs`, and the predictions of the two best to `predictions`.
    **options
        The fields of `Settings`, such as `by` and `where`.
    """
    grid = Grid(noise_snr, smoothing, fractions, tops, methods)
    with db.snapshot() as snap:
        found = sweep_on(snap, Settings.of(options | {"held_out": held_out}), grid)
    for note in found.notes:
        say(note)
    if record:
        runs.record(db, found.runs)
    return found


def sweep_on(snap: Snapshot, settings: Settings, grid: Grid) -> Sweep:
    """A sweep of one version of a store. It says and saves nothing, and skips cells without images."""
    if snap.column(settings.by) in ("noise_snr", "smoothing"):
        raise UsageError(f"A sweep varies {settings.by} itself; use `classify` to take it as the class.")
    if settings.weights is not None:
        raise UsageError("A sweep ranks the features itself; use `classify` with fixed weights.")
    notes: list[str] = []
    selections = _selections(snap, settings, grid, notes)
    points: list[Point] = []
    with progress("Sweeping", len(selections), "smoothings") as advance:
        for smoothing, selection in selections.items():
            notes += [*selection.notes, *caveats(selection, settings)]
            points += _points(Experiment(selection, selection.matrix(snap), settings), grid, smoothing, notes)
            advance(1)
    if not points:
        raise FeatstoreError("No test image has a known class, so there is no rate to sweep; use `classify`.")
    return summarise(points, snap.version, list(dict.fromkeys(notes)))


def _selections(snap: Snapshot, settings: Settings, grid: Grid, notes: list[str]) -> dict[float, Selection]:
    """The selection of each smoothing that has images on both sides."""
    stored = snap.select(["smoothing"], settings.where)["smoothing"].unique().sort().to_list()
    smoothings = grid.smoothing or stored or [0.0]
    selections, errors = {}, []
    for smoothing in smoothings:
        try:
            selections[smoothing] = select(snap, settings, within=Slice(smoothing, grid.noise_snr))
        except NoImagesError as error:
            errors.append(error)
    if stored and not set(stored) & set(smoothings):
        choices = ", ".join(f"{value:g}" for value in stored)
        raise NoImagesError(f"No selected image has smoothing {smoothings[0]:g}; choose from {choices}.")
    if not selections:
        raise errors[0]
    # Where others have a split, a smoothing with only one side of it is not comparable.
    selections = {key: each for key, each in selections.items() if not each.cross_validated} or selections
    for smoothing in smoothings:
        if smoothing not in selections:
            notes.append(f"Smoothing {smoothing:g} is skipped: it lacks training or test images.")
        elif missing := set(grid.noise_snr or ()) - set(
            selections[smoothing].rows.filter("test")["noise_snr"]
        ):
            levels = ", ".join(f"{snr:g}" for snr in sorted(missing))
            notes.append(f"Smoothing {smoothing:g} has no test images at noise_snr {levels}.")
    return selections


def _points(shared: Experiment, grid: Grid, smoothing: float, notes: list[str]) -> Iterator[Point]:
    """All points of one smoothing: one ranking, and one product for all test sets, per split and method."""
    selection = shared.selection
    outer = splits_of(selection, shared.settings)
    inner = _validation_splits(selection, outer, shared.settings)
    shared.fisher([*outer, *(split for splits in inner for split in splits)])
    n_train = len(np.unique(selection["image"][shared.training(given_split(selection))]))
    noise = selection["noise_snr"]

    for method in grid.methods or [shared.settings.method]:
        experiment = shared.with_settings(replace(shared.settings, method=method))
        choices = grid.feature_choices(experiment.settings)
        tops = sorted({choice.n_kept(selection.n_columns) for choice in choices})
        unseen = held_out_splits(selection, experiment.settings, notes)
        scored = experiment.score(outer, tops, quick=True)
        controls = {
            "held_out": experiment.score(unseen, tops, quick=True) if unseen else None,
            "shuffled": shuffled_scores(experiment, outer, tops),
        }
        validated = [experiment.score(splits, tops, quick=True) for splits in inner]
        validation = np.array([(each.predicted == each.classes).mean(axis=1) for each in validated])
        for snr in np.unique(noise[scored.rows[scored.classes >= 0]]):
            for choice in choices:
                step = tops.index(top := choice.n_kept(selection.n_columns))
                keys = (float(snr), smoothing, method, choice.fraction or top / selection.n_columns, top)
                yield Point(
                    dict(zip(KEYS, keys, strict=True)),
                    choice,
                    selection,
                    scored.part(noise[scored.rows] == snr, step),
                    {
                        name: each.part(noise[each.rows] == snr, step).rate()
                        for name, each in controls.items()
                        if each
                    },
                    n_train,
                    validation[:, step] if inner else np.empty(0),
                )


def _validation_splits(selection: Selection, outer: list[Split], settings: Settings) -> list[list[Split]]:
    """For each outer split, folds of its training rows. Empty if there are too few groups."""
    inner = []
    for split in outer:
        images = selection["image"][split.train]
        drawn = np.random.default_rng(settings.seed).permutation(np.unique(images))[:VALIDATION_IMAGES]
        tested = split.train[np.isin(images, drawn)]
        folds = None if selection.cross_validated else settings.folds
        try:
            inner.append(folded(selection, Split(split.train, tested), folds, settings.seed))
        except FeatstoreError:
            if folds:
                raise
            return []
    return inner

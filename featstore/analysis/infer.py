"""From images to physics: which model made some haloes, and how many it takes to tell."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import polars as pl

from featstore.analysis.caveats import caveats
from featstore.analysis.experiment import Experiment
from featstore.analysis.intervals import rate
from featstore.analysis.settings import Settings
from featstore.analysis.unknown import Survey, check_level
from featstore.classifiers import evidence
from featstore.classifiers.calibration import expected_calibration_error
from featstore.classifiers.evidence import Haloes
from featstore.errors import FeatstoreError
from featstore.store.database import Database

CURVE = np.array([1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10_000])
POOR_FIT = 0.01
MAX_CLASSES = 50  # the number of pairs grows as the square


@dataclass(frozen=True)
class Inference:
    """What `infer` found.

    Attributes
    ----------
    posterior
        A row per `class`, or None without unknown haloes: its `probability` under a uniform prior, and
        `p_value`, the chance that its own haloes fit it as badly.
    pairs
        A row per pair `first`, `second`: their `separation` for one halo, in standard deviations;
        `haloes_needed` to choose rightly with probability `level`, with its 95 % interval `low` to `high`
        (NULL: no number is known to suffice); and `ceiling`, the most that any number achieves while the
        models' means are known only from these training haloes.
    curve
        A row per pair and number of `haloes`: the `success` rate, with its interval `low` to `high`.
    accuracy, interval, calibration_error
        Of single images of the held-out training haloes.
    n_haloes, n_images, n_train
        The unknown haloes, their images, and the independent groups of training haloes.
    """

    by: str
    method: str
    level: float
    n_haloes: int
    n_images: int
    n_train: int
    accuracy: float
    interval: tuple[float, float]
    calibration_error: float
    posterior: pl.DataFrame | None
    pairs: pl.DataFrame
    curve: pl.DataFrame
    notes: list[str]


def infer(db: Database, *, haloes: int | None = None, level: float = 0.95, **options: Any) -> Inference:
    """The posterior over classes for haloes of one unknown universe, and the haloes needed for each pair.

    Parameters
    ----------
    haloes
        Use only this many of the unknown haloes, chosen at random.
    level
        The probability with which a pair is to be told apart.
    **options
        As for `classify`. `test` selects the unknown haloes; without it there is no posterior. `by` defaults
        to "model" if the store has models, and `method` to "auto".
    """
    check_level(level)
    with db.snapshot() as snap:
        models = snap.sql("select count(distinct model) from images").item()
        given = {name: value for name, value in options.items() if value is not None}
        settings = Settings.of({"by": "model" if models > 1 else "label", "method": "auto"} | given)
        survey = Survey.of(snap, settings, haloes)
        selection = survey.selection
        if len(selection.classes) > MAX_CLASSES:
            raise FeatstoreError(
                f"`{settings.by}` has over {MAX_CLASSES} values; for a number, use --regress."
            )
        for number, name in enumerate(selection.classes):
            survey.require(selection["class"] == number, f"The class {name!r}")
        experiment = Experiment(selection, selection.matrix(snap), settings)
        scored = experiment.score(survey.splits(settings), [settings.n_kept(selection.n_columns)])

    probabilities, is_known = scored.similarities[0], survey.known[scored.rows]
    classes, groups = selection["class"][scored.rows][is_known], selection["group"][scored.rows]
    scores = evidence.log_scores(probabilities)
    known = Haloes.of(scores[is_known], groups[is_known] * len(selection.classes) + classes)
    pairs, curve = _pairs(
        known, classes[known.first], groups[is_known][known.first], selection.classes, level, settings.seed
    )
    notes = survey.notes + [note for note in caveats(selection, settings) if note.startswith("Counterparts")]
    posterior = None
    if survey.unknown.any():
        unknown = Haloes.of(scores[~is_known], groups[~is_known])
        probability, p_value = evidence.posterior(known, classes[known.first], unknown)
        posterior = pl.DataFrame({"class": selection.classes, "probability": probability, "p_value": p_value})
        notes += _doubts(survey, settings.by, p_value)
    success = rate(probabilities[is_known].argmax(axis=1) == classes, groups[is_known])
    return Inference(
        by=settings.by,
        method=settings.method,
        level=level,
        n_haloes=len(np.unique(groups[~is_known])),
        n_images=int((~is_known).sum()),
        n_train=success.n_groups,
        accuracy=success.accuracy,
        interval=success.interval,
        calibration_error=expected_calibration_error(probabilities[is_known], classes),
        posterior=posterior,
        pairs=pairs,
        curve=curve,
        notes=notes,
    )


def _pairs(
    known: Haloes, classes: np.ndarray, groups: np.ndarray, names: list[str], level: float, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    pairs, curves = [], []
    for a, b in combinations(range(len(names)), 2):
        rows = np.isin(classes, (a, b))
        ratios = known.means[rows, a] - known.means[rows, b]
        distances = evidence.separation(ratios, classes[rows] == a, groups[rows], seed)
        needed, most, fewest = (evidence.haloes_needed(distance, level) for distance in distances)
        useful = len(np.unique(groups[rows])) / evidence.CROSS_VALIDATION
        ceiling = float(evidence.success_rate(distances[0], useful))
        pairs.append((names[a], names[b], float(distances[0]), needed, fewest, most, ceiling))
        rates = {
            key: evidence.success_rate(each, CURVE)
            for key, each in zip(("success", "low", "high"), distances, strict=True)
        }
        curves.append(pl.DataFrame({"first": names[a], "second": names[b], "haloes": CURVE} | rates))
    schema = {"first": pl.String, "second": pl.String, "separation": pl.Float64}
    counts = dict.fromkeys(("haloes_needed", "low", "high"), pl.Int64)
    return pl.DataFrame(pairs, pl.Schema(schema | counts | {"ceiling": pl.Float64}), orient="row"), pl.concat(
        curves
    )


def _doubts(survey: Survey, by: str, p_values: np.ndarray) -> list[str]:
    """Reasons not to take the posterior at its word."""
    labels = survey.selection.rows.filter(survey.unknown)["label"].drop_nulls().unique().to_list()
    notes = []
    if len(labels) > 1:
        notes.append(f"The unknown haloes have {len(labels)} values of {by}, but the posterior assumes one.")
    elif labels and labels[0] not in survey.selection.classes:
        notes.append(f"The unknown haloes' own {by}, {labels[0]!r}, is not among the training classes.")
    if p_values.max() < POOR_FIT:
        notes.append(
            f"No class fits these haloes (p < {POOR_FIT}): the posterior only ranks poor explanations."
        )
    return notes

"""Classifiers kept in the store, as JSON and plain arrays: loading one runs no code."""

import io
import json
import zipfile
from dataclasses import asdict, dataclass
from datetime import UTC, datetime

import numpy as np
import polars as pl

from featstore import __version__
from featstore.analysis.experiment import Experiment, rotation_means
from featstore.analysis.novelty import Neighbourhood
from featstore.analysis.splits import given_split
from featstore.analysis.treatment import Treatment
from featstore.classifiers import methods
from featstore.classifiers.fisher import fisher_scores
from featstore.classifiers.scale_space import N_DESCRIPTORS
from featstore.errors import FeatstoreError, UsageError
from featstore.features.catalogue import MAXIMAL_CORRELATION, N_FEATURES
from featstore.progress import say
from featstore.store.database import Database
from featstore.store.snapshot import Snapshot

FORMAT = 1  # of the description and the arrays
LONGEST_NAME = 200
WATCHED_FEATURES = 438  # WND's default; among thousands, a change in those that matter is drowned


@dataclass(frozen=True)
class Classifier:
    """All that it takes to classify a new image. It does not depend on the rows still being stored."""

    method: str
    classes: list[str]
    model: methods.Model
    features: np.ndarray  # for each column that the model reads, its feature as `Extractor` numbers it...
    channel: np.ndarray  # ...and the place of its channel among `n_channels`
    n_channels: int
    treatment: Treatment
    watched: np.ndarray  # the model's columns that the neighbourhood reads
    neighbourhood: Neighbourhood
    training: pl.DataFrame  # `id`, `source` and `label` of the neighbourhood's images


def check_name(name: str) -> None:
    """Refuse a name that could not be typed again."""
    if not (isinstance(name, str) and name.strip() and name.isprintable() and len(name) <= LONGEST_NAME):
        raise UsageError(f"--save takes a name of 1 to {LONGEST_NAME} printable characters, not {name!r}.")


def save(db: Database, snap: Snapshot, name: str, experiment: Experiment) -> None:
    """Train on the experiment's whole training side, and keep the classifier in place of any of that name."""
    selection, settings = experiment.selection, experiment.settings
    whole = given_split(selection)
    model = experiment.model(whole, settings.n_kept(selection.n_columns))
    trained = experiment.training(whole)
    stored, described = np.split(model.features, [np.count_nonzero(model.features < selection.n_columns)])
    rows, matrix = rotation_means(selection, experiment.matrix[:, stored], trained)
    watched = np.argsort(-fisher_scores(matrix, experiment.classes[rows]), kind="stable")[:WATCHED_FEATURES]
    neighbourhood = Neighbourhood.fit(
        matrix[:, watched], selection["image"][rows], selection["group"][rows], settings.seed
    )
    images = selection.rows[rows[neighbourhood.starts]].select("id", "source", "label")
    channel, place = np.divmod(stored, len(selection.features))
    later_channel, statistic = np.divmod(described - selection.n_columns, N_DESCRIPTORS)
    features, channel = (
        np.r_[selection.features[place], N_FEATURES + statistic],
        np.r_[channel, later_channel],
    )
    if "wndchrm" in selection.rows["extractor"] and np.isin(features, MAXIMAL_CORRELATION).any():
        say("`predict` may be less accurate: wndchrm computes some of the kept Haralick values differently.")

    description = {
        "format": FORMAT,
        "featstore_version": __version__,
        "store_version": snap.version,
        "method": settings.method,
        "by": settings.by,
        "classes": selection.classes,
        "n_train": len(images),
        "n_features": len(features),
        "n_channels": len(selection.channels),
        "treatment": asdict(Treatment.of(snap, selection.channel_ids()[:, trained].ravel())),
        "settings": settings.to_dict(),
    }
    parts = {
        "model": model.state(),
        "neighbourhood": neighbourhood.state(),
        "columns": {"features": features, "channel": channel, "watched": watched},
        "training": {"json": np.frombuffer(json.dumps(images.to_dict(as_series=False)).encode(), np.uint8)},
    }
    arrays = io.BytesIO()
    flat = {f"{part}/{key}": array for part, state in parts.items() for key, array in state.items()}
    np.savez(arrays, allow_pickle=False, **flat)
    if len(snap.sql("select name from classifiers where name = ?", [name])):
        say(f"This replaces the earlier classifier {name!r}.")
    row = {"name": name, "created": datetime.now(UTC), "description": json.dumps(description)}
    db.put("classifiers", pl.DataFrame([row | {"arrays": arrays.getvalue()}]))


def load(db: Database, name: str) -> Classifier:
    """The classifier that was saved under this name."""
    with db.snapshot() as snap:
        found = snap.sql("select description, arrays from classifiers where name = ?", [name])
        if found.is_empty():
            names = ", ".join(snap.sql("select name from classifiers order by name")["name"])
            remedy = (
                f"choose from {names}" if names else "make one with `featstore classify STORE --save NAME`"
            )
            raise FeatstoreError(f"The store has no classifier {name!r}; {remedy}.")
    try:
        return _restore(json.loads(found["description"][0]), found["arrays"][0])
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile) as error:
        raise FeatstoreError(f"The classifier {name!r} is damaged ({error}); save it again.") from None


def _restore(description: dict, arrays: bytes) -> Classifier:
    if description["format"] != FORMAT:
        raise FeatstoreError(
            f"The classifier is from featstore {description['featstore_version']}; upgrade to it."
        )
    parts: dict[str, dict[str, np.ndarray]] = {}
    with np.load(io.BytesIO(arrays), allow_pickle=False) as stored:
        for key in stored:
            part, name = key.split("/")
            parts.setdefault(part, {})[name] = stored[key]
    schema = {"id": pl.Int64, "source": pl.String, "label": pl.String}
    return Classifier(
        description["method"],
        description["classes"],
        methods.restore(description["method"], parts["model"]),
        parts["columns"]["features"],
        parts["columns"]["channel"],
        description["n_channels"],
        Treatment(**description["treatment"]),
        parts["columns"]["watched"],
        Neighbourhood.restore(parts["neighbourhood"]),
        pl.DataFrame(json.loads(parts["training"]["json"].tobytes()), pl.Schema(schema)),
    )

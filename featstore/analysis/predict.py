"""Applying a saved classifier to new images."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from featstore import workers
from featstore.analysis.experiment import run_means
from featstore.analysis.saved import Classifier, load
from featstore.analysis.treatment import PLACE, Extractor, Picture
from featstore.classifiers.methods import NEIGHBOUR_METHODS
from featstore.errors import FeatstoreError, UsageError
from featstore.images.inputs import find_inputs
from featstore.progress import progress, say
from featstore.store.database import Database

BATCH_ROWS = 512  # classified together, so that the model's arrays are read once for many
FEW_ROWS = 16  # up to this many rows are extracted sooner than a worker starts


class Task(NamedTuple):
    """One file or array."""

    position: int
    source: str
    image: Path | np.ndarray
    mask: Path | None = None


def report_failure(source: str, reason: str) -> None:
    """Name a file that has no prediction, on standard error."""
    say(f"Failed: {source}: {reason}")


def predict(db: Database, name: str, *sources: Any, **options: Any) -> pl.DataFrame:
    """Classify new images with a saved classifier. `stream` describes the arguments.

    Returns
    -------
    DataFrame
        A row per image, in the order given: `source`; `predicted` and its `probability`; `similarity`, the
        probability of every class; `outlier`, whether the image is unlike all training images; `novelty`,
        which is then above 1; and `nearest`, the `id`, `source`, `label` and `distance` of the nearest
        training images. `hdu`, `page`, `object` and `channel` follow `source` where a file can hold several.
    """
    return pl.concat(stream(db, name, *sources, **options))


def stream(
    db: Database,
    name: str,
    *sources: Any,
    manifest: str | Path | None = None,
    mask: str | Path | None = None,
    nearest: int = 3,
    jobs: int | None = None,
    scheduler: Any = None,
    on_failure: Callable[[str, str], None] = report_failure,
    **changes: Any,
) -> Iterator[pl.DataFrame]:
    """The rows of `predict`, a batch at a time.

    Parameters
    ----------
    name
        As given to `classify(save=...)`.
    *sources
        Files, folders to search in depth, or arrays; or lists of them.
    manifest, mask
        As for `ingest`.
    nearest
        How many training images to name.
    on_failure
        Called with the source and the reason for each input that cannot be classified. The rest go on.
    **changes
        Options of `ingest` to use in place of the training images': `scale`, `range`, `smoothing`, `tiles`,
        `region`, `downsample`, `normalise`, `page`, `channel`, `hdu`.
    """
    from featstore.features.extraction import ensure_compiled

    if nearest < 0:
        raise UsageError(f"--nearest takes a whole number from 0, not {nearest}.")
    classifier = load(db, name)
    needed = np.unique(classifier.features)
    extractor = classifier.treatment.extractor(needed, **changes)
    tasks = _tasks(sources, manifest, mask, on_failure)
    masked = any(task.mask for task in tasks)
    if classifier.treatment.masked and tasks and not masked:
        raise UsageError(
            f"{name!r} was trained on the objects of label masks; give the new images' with --mask."
        )
    shown = [key for key in ("hdu", "page") if getattr(extractor.reading, key) is not None] + [
        "object"
    ] * masked
    if classifier.n_channels == 1 and extractor.reading.channel is not None:
        shown.append("channel")
    hidden = [key for key in (*PLACE, "channel") if key not in shown] + ["nearest"] * (not nearest)

    ensure_compiled()
    rows_each = len(extractor.recipes) * len(extractor.recipes[0]) * classifier.n_channels
    jobs = jobs or (1 if len(tasks) * rows_each <= FEW_ROWS else None)
    work = partial(_pictures, extractor, classifier.n_channels)
    results = _in_order(workers.run(work, tasks, jobs, scheduler, on_crash=lambda _: f"{workers.CRASHED}."))
    done = 0
    for batch in _batches(results, len(tasks), max(1, BATCH_ROWS // rows_each), on_failure):
        done += len(batch)
        yield _classified(classifier, batch, np.searchsorted(needed, classifier.features), nearest).drop(
            hidden
        )
    if not done:
        raise FeatstoreError("No image could be classified.")


def _tasks(
    sources: Sequence[Any], manifest: Any, mask: Any, on_failure: Callable[[str, str], None]
) -> list[Task]:
    items: list[Any] = [
        item for each in sources for item in ([each] if isinstance(each, str | Path | np.ndarray) else each)
    ]
    if (arrays := sum(isinstance(item, np.ndarray) for item in items)) and arrays < len(items):
        raise UsageError("Give either files and folders, or arrays.")
    if arrays:
        return [Task(position, f"array {position}", item) for position, item in enumerate(items)]
    inputs, failures = find_inputs(items, manifest=manifest, mask=mask)
    for failure in failures:
        on_failure(*failure)
    return [Task(position, str(each.path), each.path, each.mask) for position, each in enumerate(inputs)]


def _pictures(extractor: Extractor, n_channels: int, task: Task) -> list[Picture] | str:
    """A worker's part: one input's pictures, each with `n_channels`, or the reason why there are none."""
    try:
        pictures = extractor.pictures(task.image, task.mask)
    except FeatstoreError as error:
        return str(error)
    if n_channels == 1:
        return [
            Picture(picture.place, [channel], picture.features[index, None])
            for picture in pictures
            for index, channel in enumerate(picture.channels)
        ]
    if any(len(picture.channels) != n_channels for picture in pictures):
        return f"The classifier needs {n_channels} channels; choose them with --channel."
    return pictures


def _in_order(results: Iterable[tuple[Task, Any]]) -> Iterator[tuple[Task, Any]]:
    early: dict[int, tuple[Task, Any]] = {}
    due = 0
    for task, result in results:
        early[task.position] = task, result
        while due in early:
            yield early.pop(due)
            due += 1


def _batches(
    results: Iterable[tuple[Task, list[Picture] | str]],
    total: int,
    size: int,
    on_failure: Callable[[str, str], None],
) -> Iterator[list[tuple[str, Picture]]]:
    batch: list[tuple[str, Picture]] = []
    with progress("Predicting", total) as advance:
        for task, result in results:
            if isinstance(result, str):
                on_failure(task.source, result)
            else:
                batch += [(task.source, picture) for picture in result]
            advance(1)
            if len(batch) >= size:
                yield batch
                batch = []
    if batch:
        yield batch


def _classified(
    classifier: Classifier, batch: list[tuple[str, Picture]], columns: np.ndarray, nearest: int
) -> pl.DataFrame:
    features = np.stack([np.moveaxis(picture.features, 0, 2) for _, picture in batch])
    views = features[..., classifier.channel, columns]  # (n_images, n_tiles, n_rotations, n_columns)
    rows = views.reshape(-1, len(columns))
    _, tiles = run_means(rows, np.arange(len(rows)) // views.shape[2])
    rows = rows if classifier.method in NEIGHBOUR_METHODS else tiles
    similarities = (
        classifier.model.similarities(rows).reshape(len(batch), -1, len(classifier.classes)).mean(axis=1)
    )

    images = np.repeat(np.arange(len(batch)), views.shape[1])
    found = classifier.neighbourhood.nearest(tiles[:, classifier.watched], images, max(nearest, 1))
    neighbours = classifier.training[found.places.ravel()].with_columns(
        distance=found.distances.ravel().astype(float)
    )
    owner = pl.Series("image", np.repeat(np.arange(len(batch)), found.places.shape[1]))
    keys = pl.DataFrame(
        [(source, *picture.place, picture.channels[0]) for source, picture in batch],
        pl.Schema({"source": pl.String} | dict.fromkeys((*PLACE, "channel"), pl.Int64)),
        orient="row",
    )
    return keys.with_columns(
        predicted=pl.Series(classifier.classes).gather(similarities.argmax(axis=1)),
        probability=similarities.max(axis=1),
        similarity=pl.DataFrame(similarities, classifier.classes, orient="row").to_struct(),
        outlier=found.novelty > 1,
        novelty=found.novelty,
        nearest=neighbours.group_by(owner, maintain_order=True).agg(nearest=pl.struct(neighbours.columns))[
            "nearest"
        ],
    )

"""Adding images, or finished feature vectors, that are already in memory."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from featstore import workers
from featstore.errors import FeatstoreError, UsageError
from featstore.features.catalogue import FEATURE_NAMES, N_FEATURES
from featstore.pipeline.keys import frame_keys, haloes_of, note_haloes
from featstore.progress import progress
from featstore.store.database import Database
from featstore.store.keys import Keys, parse_value
from featstore.store.row import Row, array_digest, as_stored, digest
from featstore.store.schema import IMAGE_COLUMNS
from featstore.store.writer import DEFAULTS, Tally, Writer

WORTH_WORKERS = 150 * 256**2  # pixels that take about as long to extract as workers take to start
SLAB_ROWS = 10_000
# Keys that tell apart the versions of one picture.
VERSION_KEYS = frozenset({"noise_snr", "smoothing", "scale", "seed", "tile", "tiles", "rotation", "channel"})


def add(
    db: Database,
    arrays: Iterable[Any],
    keys: Any = None,
    *,
    jobs: int | None = None,
    scheduler: Any = None,
    **options: Any,
) -> Tally:
    """Extract and store images that are in memory. Their pixel values are taken as they are.

    Parameters
    ----------
    arrays
        Grey or RGB images, of any sizes.
    keys
        A polars frame, or a dict of lists, with a row per image. Keys that include `source`, or `halo`
        and `los`, identify an image: other pixels under the same keys replace it.
    jobs, scheduler, **options
        As for `ingest`: `scale`, `smoothing`, `rotations` and so on.
    """
    from featstore.features.extraction import ensure_compiled
    from featstore.images.recipe import recipes
    from featstore.pipeline.rows import taken_columns

    grid = [replace(recipe, refuse_floats=False) for recipe in recipes(**options)]
    arrays = _images(arrays, keys)
    given, types = frame_keys(_frame(keys, len(arrays)), taken_columns(grid))
    given = given or [{}] * len(arrays)
    haloes = haloes_of(given)
    contents = [array_digest(array) for array in arrays]
    names = _names(given, contents)
    with db.snapshot() as snapshot:
        identities = [digest(name, recipe.to_json()) for name, _ in names for recipe in grid]
        stored = snapshot.stored_keys(["pixel_hash"], "identity", identities)["pixel_hash"].to_pylist()
        stored += snapshot.stored_keys(["pixel_hash"], "pixel_hash", contents)["pixel_hash"].to_pylist()
    if jobs is None and sum(array.size for array in arrays) * len(grid) < WORTH_WORKERS:
        jobs = 1
    ensure_compiled()
    tasks = enumerate(zip(arrays, names, contents, given, strict=True))
    with Writer(db, types) as writer, progress("Extracting", len(identities)) as advance:
        note_haloes(db, haloes)
        for _, rows in workers.run(partial(_image_rows, grid, frozenset(stored)), tasks, jobs, scheduler):
            writer.add(rows)
            advance(len(rows))
    return writer.tally


def add_features(db: Database, matrix: Any, keys: Any = None, *, extractor: str = "featstore") -> Tally:
    """Store vectors that were computed elsewhere, without pixels.

    Parameters
    ----------
    matrix
        A row of 2919 values per image.
    keys
        As for `add`.
    extractor
        "wndchrm" for that program's vectors, whose 24 maximal correlation values differ from ours.
    """
    if extractor not in ("featstore", "wndchrm"):
        raise UsageError(f"`extractor` is 'featstore' or 'wndchrm', not {extractor!r}.")
    matrix = _matrix(matrix)
    given, types = frame_keys(_frame(keys, len(matrix)), ())
    given = given or [{}] * len(matrix)
    haloes = haloes_of(given)
    contents = [array_digest(as_stored(vector)) for vector in matrix]
    names = _names(given, contents)
    with Writer(db, types) as writer:
        note_haloes(db, haloes)
        for start in range(0, len(matrix), SLAB_ROWS):
            writer.add(
                Row(
                    digest(names[at][0], "features"),
                    {"origin": names[at][1], "input_hash": contents[at], "extractor": extractor},
                    given[at],
                    features=matrix[at],
                )
                for at in range(start, min(start + SLAB_ROWS, len(matrix)))
            )
    return writer.tally


def _image_rows(grid: list, stored: frozenset[str], task: tuple) -> list[Row]:
    from featstore.images.reading import as_plane
    from featstore.pipeline.rows import add_vectors, image_row

    at, (array, (name, origin), content, keys) = task
    facts = {"origin": origin, "input_hash": content}
    try:
        plane = as_plane(array)
        make = partial(image_row, draw=array_digest(plane.pixels), facts=facts, keys=keys)
        return add_vectors(
            [make(plane, each, identity=digest(name, each.to_json())) for each in grid], stored
        )
    except FeatstoreError as error:
        raise FeatstoreError(f"Image {at}: {error}") from None


def _images(arrays: Any, keys: Any) -> list[np.ndarray]:
    shape = getattr(arrays, "shape", None)
    # Without keys to count, the rows of one colour image would pass for a stack of narrow grey ones.
    if shape is not None and (len(shape) < 3 or (len(shape) == 3 and keys is None and shape[2] in (3, 4))):
        raise UsageError("`add` takes a list of images; for one image, pass [image].")
    images = []
    for at, array in enumerate(arrays):
        if np.ma.is_masked(array):
            raise UsageError(
                f"Image {at} has masked pixels; give them a value first, as with image.filled(0)."
            )
        images.append(np.asarray(array))
        if images[-1].dtype.kind not in "buif" or images[-1].ndim not in (2, 3):
            raise UsageError(f"Image {at} is not a grey or RGB array of numbers; for files, use `ingest`.")
    return images


def _matrix(values: Any) -> np.ndarray:
    """Vectors as rows. A frame with the features' names is read by name, and a column of lists is stacked."""
    if set(FEATURE_NAMES) <= set(getattr(values, "columns", ())):
        values = values[FEATURE_NAMES]
    advice = f"Features must be numbers in a matrix with a row per image and {N_FEATURES} columns"
    try:
        matrix = np.asarray(values)
        matrix = np.stack(list(matrix)) if matrix.dtype == object and matrix.ndim == 1 else matrix
    except ValueError:
        raise UsageError(f"{advice}, but these rows differ in length.") from None
    if matrix.ndim != 2 or matrix.shape[1] != N_FEATURES or matrix.dtype.kind not in "fiub":
        raise UsageError(f"{advice}, not {matrix.dtype} of shape {matrix.shape}.")
    return matrix


def _frame(keys: Any, count: int) -> pl.DataFrame:
    advice = "The keys must be a polars frame, or a dict of equally long lists such as {'label': labels}"
    try:
        frame = pl.DataFrame(keys)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise UsageError(f"{advice}: {error}") from None
    if frame.columns[:1] == ["column_0"]:  # polars' name for a column that has none
        raise UsageError(f"{advice}, so that each has a name.")
    if frame.width and frame.height != count:
        raise UsageError(f"There are {count} images but {frame.height} rows of keys; give one row for each.")
    return frame


def _names(given: list[Keys], contents: list[str]) -> list[tuple[str, str]]:
    """For each image, what identifies it, and the origin that it shares with its other versions.

    Keys that hold a `source`, or a `halo` and a `los`, identify an image. Other keys may be shared by
    many, so its content and its place among equal ones are added.
    """
    seen: Counter[str] = Counter()
    claimed: dict[str, int] = {}
    names = []
    for at, (keys, content) in enumerate(zip(given, contents, strict=True)):
        values = {
            name: parse_value(name, text, IMAGE_COLUMNS.get(name, "VARCHAR"))
            for name, text in keys.items()
            if text is not None
        }
        values = {name: value for name, value in values.items() if value != DEFAULTS.get(name)}
        name = digest(values)
        if "source" in values or {"halo", "los"} <= values.keys():
            if claimed.setdefault(name, at) != at:
                raise FeatstoreError(
                    f"Rows {claimed[name]} and {at} have the same keys; add a column that tells them apart."
                )
            origin = digest({key: value for key, value in values.items() if key not in VERSION_KEYS})
        else:
            seen[name + content] += 1
            name = origin = digest(name, content, seen[name + content])
        names.append((name, origin))
    return names

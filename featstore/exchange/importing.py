"""Storing the vectors of WND-CHARM's .fit and .sig files."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from featstore.errors import FeatstoreError, UsageError
from featstore.exchange.sig_names import recipe_in_name
from featstore.exchange.wndchrm import Vectors, read_vectors
from featstore.images.folders import Listing, printable, search
from featstore.pipeline.ingest import Ingested, as_paths
from featstore.pipeline.keys import common_keys, store_keys
from featstore.pipeline.rows import recipe_columns
from featstore.progress import progress
from featstore.store.database import Database
from featstore.store.failures import record_failures
from featstore.store.keys import Keys
from featstore.store.row import Row, array_digest, digest
from featstore.store.writer import Writer

EXTRACTOR = "wndchrm"  # marks the rows whose maximal correlation coefficients are not ours
OWN_KEYS = ("source", "imported_from", "imported_row")
COMMIT_ROWS = 4096


def import_features(db: Database, *files: str | Path, set: Mapping[str, Any] | None = None) -> Ingested:
    """Store the long-set vectors in .fit and .sig files, or in folders of them.

    A row's `source` is the image path that the file records. Its `label` is its class in a .fit file,
    and the name of its folder for a .sig file. The same vector of the same image is stored once, and a
    file that has changed replaces its rows. A file is stored whole or not at all.

    Parameters
    ----------
    set : mapping, optional
        Keys for every row, such as {"split": "train"}.
    """
    (fixed,) = store_keys([common_keys(set)], ["--set"], OWN_KEYS)
    paths, failures = find_files(as_paths(files))
    names = [printable(path.resolve()) for path in paths]
    earlier, done = _imported_before(db, names), []
    with Writer(db) as writer, progress("Importing", len(paths), "files") as advance:
        for path, name in zip(paths, names, strict=True):
            try:
                rows = list(_rows(path, read_vectors(path), {"imported_from": name, **fixed}))
            except FeatstoreError as error:
                failures.append((name, str(error)))
            else:
                for start in range(0, len(rows), COMMIT_ROWS):
                    writer.add(rows[start : start + COMMIT_ROWS])
                writer.add([], retire=_superseded(rows, earlier.get(name, [])))
                done.append(name)
            advance(1)
    return Ingested(writer.tally, record_failures(db, dict(failures), done))


def find_files(sources: Sequence[str | Path]) -> tuple[list[Path], list[tuple[str, str]]]:
    """The files named and the .fit and .sig files in the folders named; and folders that failed."""
    if not sources:
        raise UsageError("Give the .fit or .sig files to import.")
    listing = Listing()
    for source in sources:
        if Path(source).is_dir():
            search(
                str(Path(source).absolute()), lambda name: name.lower().endswith((".fit", ".sig")), listing
            )
        elif Path(source).exists():
            listing.wanted.append(str(Path(source).absolute()))
        else:
            raise FeatstoreError(f"There is no file or folder {source}.")
    if not listing.wanted and not listing.failures:
        raise FeatstoreError(f"There are no .fit or .sig files in {', '.join(map(str, sources))}.")
    return list(map(Path, dict.fromkeys(listing.wanted))), listing.failures


def _rows(path: Path, vectors: Vectors, fixed: Keys) -> Iterator[Row]:
    is_sig = path.suffix.lower() == ".sig"
    recipe = recipe_in_name(path.name)  # empty for a .fit file
    folder = printable(Path(os.path.normpath(path)).parent.name)
    sizes: Counter[tuple] = Counter(zip(vectors.paths, vectors.labels, strict=True))
    seen: Counter[tuple] = Counter()
    classes: dict[str, str | None] = {}
    for number, (vector, own_label, source, ours) in enumerate(zip(*vectors, strict=True)):
        content, label = array_digest(vector), folder if is_sig else own_label
        # Counts the tiles of an image, which share its path; without a path, equal vectors.
        image = (source, own_label) if source else (content,)
        place, seen[image] = seen[image], seen[image] + 1
        extractor = "featstore" if ours else EXTRACTOR
        facts: dict[str, Any] = {"input_hash": content, "extractor": extractor, "source": source or None}
        if is_sig:
            facts |= recipe_columns(recipe) | {"recipe": recipe.to_json()}
        elif sizes[image] > 1:
            facts["tile"] = place
        identity = digest(EXTRACTOR, source, content, place, recipe.tile, recipe.rotation)
        if classes.setdefault(identity, label) != label:  # one image in two classes
            identity = digest(identity, label)
        facts["origin"] = digest(EXTRACTOR, source, label) if source else identity
        keys = {"label": label, "imported_row": str(number)}
        yield Row(identity, facts, keys | dict(fixed), features=vector)


def _imported_before(db: Database, names: list[str]) -> dict[str, list[tuple[str, str | None]]]:
    """For each file, the identity and source of the rows that came from it."""
    with db.snapshot() as snapshot:
        stored = snapshot.stored_keys(
            ["identity", "source", "extra"], "source", names, "extra['imported_from']"
        )
    earlier = defaultdict(list)
    for row in stored.to_pylist():
        earlier[dict(row["extra"])["imported_from"]].append((row["identity"], row["source"]))
    return earlier


def _superseded(rows: list[Row], earlier: list[tuple[str, str | None]]) -> list[str]:
    """Earlier rows of the same file and images. Those of other images stay: they may be the only copy."""
    identities = {row.identity for row in rows}
    sources = {row.facts["source"] for row in rows} - {None}
    return [identity for identity, source in earlier if source in sources and identity not in identities]

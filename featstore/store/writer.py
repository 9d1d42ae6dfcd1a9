"""Committing rows to `images`, so that each identity is stored once whatever else is running."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pyarrow as pa

from featstore.features.catalogue import GROUPS, N_FEATURES
from featstore.store.database import Database
from featstore.store.keys import ANNOTATABLE, annotations, apply_keys
from featstore.store.layout import merge_small_files, read_rows, write_rows
from featstore.store.row import Row, as_stored, canonical, decode_pixels
from featstore.store.schema import KEY_COLUMNS, TABLES, Columns, arrow_schema

Record = dict[str, Any]

FIRST_COMMIT_SECONDS = 0.5  # doubles with each commit: early results soon, and few files later
COMMIT_SECONDS = 8.0  # the most work that a crash can cost
COMMIT_BYTES = 128 * 2**20
VACUUM_SECONDS = 600.0
ID_DIGITS = 13  # hexadecimal: 52 bits, which a JSON reader's float64 holds exactly
DEFAULTS: Record = {"noise_snr": float("inf"), "smoothing": 0.0, "recipe": "{}", "extractor": "featstore"}


@dataclass
class Tally:
    """What became of the rows that were offered to the store."""

    added: int = 0
    unchanged: int = 0
    replaced: int = 0  # the pixels or features had changed
    moved: int = 0
    relabelled: int = 0
    removed: int = 0  # a changed file no longer has them

    def __str__(self) -> str:
        words = {"unchanged": "already stored"}
        counts = [f"{n:,} {words.get(name, name)}" for name, n in vars(self).items() if n or name == "added"]
        return ", ".join(counts)


class Writer:
    """Collects rows and commits them as it goes. On leaving, even by Ctrl-C, it commits what it holds.

    `types` gives the DuckDB types of user's columns. Others are typed by their text.
    """

    def __init__(self, db: Database, types: Columns | None = None) -> None:
        db.folder.require_writable()
        self.tally = Tally()
        self._folder = db.folder
        self._types = types or {}
        self._snapshot = db.snapshot()
        self._rows: dict[str, Row] = {}
        self._retired: set[str] = set()
        self._bytes = 0
        self._interval = FIRST_COMMIT_SECONDS
        self._committed = time.monotonic()
        self._vacuumed = float("-inf")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._snapshot:
            self.commit()

    def add(self, rows: Iterable[Row], retire: Iterable[str] = ()) -> None:
        """Queue rows to be committed together. The other identities in `retire` leave at that commit."""
        rows = list(rows)
        self._retired.update(retire)
        self._rows.update((row.identity, row) for row in rows)
        self._bytes += sum(4 * N_FEATURES + len(row.pixels or b"") for row in rows)
        if self._bytes >= COMMIT_BYTES or time.monotonic() - self._committed >= self._interval:
            self.commit()

    def commit(self) -> None:
        rows, retired = list(self._rows.values()), self._retired - self._rows.keys()
        self._rows, self._retired, self._bytes = {}, set(), 0
        if rows or retired:
            with self._folder.locked():
                self._snapshot.refresh()
                self._commit(rows, retired)
                self._tidy()
        self._committed = time.monotonic()
        self._interval = min(2 * self._interval, COMMIT_SECONDS)

    def _commit(self, rows: list[Row], retired: set[str]) -> None:
        stored = self._stored(
            [*retired, *(name for row in rows for name in (row.identity, row.moved_from) if name)]
        )
        outgoing = [stored.pop(identity) for identity in retired if identity in stored]
        self.tally.removed += len(outgoing)
        incoming: list[tuple[Row, Record]] = []
        for row in rows:
            earlier = [stored.pop(name) for name in (row.identity, row.moved_from) if name in stored]
            outcome = _outcome(row, earlier[0] if earlier else None)
            setattr(self.tally, outcome, getattr(self.tally, outcome) + 1)
            if outcome != "unchanged" or _differs(row, earlier[0], "input_hash"):
                incoming.append((row, _record(row, earlier[0] if earlier else None)))
                outgoing += earlier
        new = [(row, record) for row, record in incoming if record.get("id") is None]
        self._share_annotations(new)
        self._assign_ids([record for _, record in new])
        self._folder.declare((row.keys for row, _ in incoming), self._types)

        images = self._snapshot.table("images")
        added = write_rows(images, self._to_arrow(incoming)) if incoming else []
        leaving = defaultdict(list)
        for record in outgoing:
            leaving[images.files[record["file_index"]]].append(record["file_row_number"])
        for file, numbers in leaving.items():
            added += write_rows(
                images, read_rows(images, file).take(np.delete(np.arange(file.rows), numbers))
            )
        images.commit(added, leaving)

    def _stored(self, identities: list[str]) -> dict[str, Record]:
        columns = [*KEY_COLUMNS, "file_index", "file_row_number"]
        found = self._snapshot.stored_keys(["id"], "identity", identities)["id"]  # usually none
        records = self._snapshot.stored_keys(columns, "id", found).to_pylist(maps_as_pydicts="strict")
        return {record["identity"]: record for record in records}

    def _share_annotations(self, new: list[tuple[Row, Record]]) -> None:
        """Give a file's new rows the annotations that its stored rows share, such as a corrected label."""
        origins = [record["origin"] for _, record in new if record.get("reading")]
        versions = self._snapshot.stored_keys(["origin", "given", "extra", *ANNOTATABLE], "origin", origins)
        shared: dict[str, set] = {}
        for version in versions.to_pylist(maps_as_pydicts="strict"):
            own = annotations(version)
            shared[version["origin"]] = shared.get(version["origin"], own) & own
        for row, record in new:
            found = shared.get(record.get("origin", ""), ())
            apply_keys(
                record, {name: now for name, given, now in found if row.keys.get(name) in (given, None)}
            )

    def _assign_ids(self, records: list[Record]) -> None:
        """An id comes from the identity, so it does not depend on order. One that is taken moves up."""
        for record in records:
            record["id"] = int(record["identity"][:ID_DIGITS], 16)
        taken: set[int] = set()
        while records:
            ids = [record["id"] for record in records]
            taken.update(self._snapshot.stored_keys(["id"], "id", ids)["id"].to_pylist())
            clashing = []
            for record in records:
                if record["id"] in taken:
                    record["id"] += 1
                    clashing.append(record)
                else:
                    taken.add(record["id"])
            records = clashing

    def _to_arrow(self, incoming: list[tuple[Row, Record]]) -> pa.Table:
        schema = arrow_schema(TABLES["images"])
        keys = pa.Table.from_pylist([record for _, record in incoming], arrow_schema(KEY_COLUMNS))
        pixels = pa.array([row.pixels for row, _ in incoming], pa.large_binary())
        matrix = self._features([row for row, _ in incoming])
        groups = [
            pa.ListArray.from_arrays(
                np.arange(len(matrix) + 1, dtype=np.int32) * group.size,
                matrix[:, group.offset : group.offset + group.size].ravel(),
            )
            for group in GROUPS
        ]
        return pa.Table.from_arrays([*keys.columns, pixels, *groups], schema=schema)

    def _features(self, rows: list[Row]) -> np.ndarray:
        """The rows' features, taken from stored rows with equal pixels where they bring none."""
        hashes = [row.facts["pixel_hash"] for row in rows if row.features is None]
        twins = self._snapshot.stored_keys(
            ["pixel_hash", "id", "extractor"], "pixel_hash", hashes
        ).to_pylist()
        ids = {twin["pixel_hash"]: twin["id"] for twin in twins if twin["extractor"] == DEFAULTS["extractor"]}
        reused = dict(zip(ids, self._snapshot.matrix(list(ids.values())), strict=True))
        matrix = np.empty((len(rows), N_FEATURES), np.float32)
        for at, row in enumerate(rows):
            features = reused.get(row.facts["pixel_hash"]) if row.features is None else row.features
            if features is None:  # the twin has left the store since the row was made
                from featstore.features.extraction import extract

                features = extract(decode_pixels(row.pixels or b""))
            matrix[at] = as_stored(features)
        return matrix

    def _tidy(self) -> None:
        images = self._snapshot.table("images")
        merge_small_files(images)
        if time.monotonic() - self._vacuumed > VACUUM_SECONDS:
            images.vacuum()
            self._vacuumed = time.monotonic()


def _differs(row: Row, stored: Record, fact: str) -> bool:
    return fact in row.facts and row.facts[fact] != stored[fact]


def _new_keys(row: Row, stored: Record | None) -> dict[str, str | None]:
    """The keys that are not as they were last given. The others may have been annotated since."""
    given = json.loads(stored["given"]) if stored else {}
    return {name: text for name, text in row.keys.items() if text != given.get(name)}


def _outcome(row: Row, stored: Record | None) -> str:
    if stored is None:
        return "added"
    if stored["identity"] != row.identity:
        return "moved"
    if _differs(row, stored, "pixel_hash" if row.pixels else "input_hash"):
        return "replaced"
    return "relabelled" if _new_keys(row, stored) or _differs(row, stored, "rotation") else "unchanged"


def _record(row: Row, stored: Record | None) -> Record:
    record = dict(stored or DEFAULTS)
    record["extra"] = dict(record.get("extra", {}))
    apply_keys(record, _new_keys(row, stored))
    record.update({name: value for name, value in DEFAULTS.items() if record[name] is None})
    given = (json.loads(stored["given"]) if stored else {}) | dict(row.keys)
    return record | row.facts | {"identity": row.identity, "given": canonical(given)}

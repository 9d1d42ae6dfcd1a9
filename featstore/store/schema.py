"""The columns of every stored table, as DuckDB types. A change here is a change of format."""

import re
from typing import TYPE_CHECKING

from featstore.features.catalogue import GROUPS

if TYPE_CHECKING:
    import pyarrow as pa

Columns = dict[str, str]

# What the view `images` shows, before the user's own columns.
IMAGE_COLUMNS: Columns = {
    "id": "BIGINT",
    "model": "VARCHAR",
    "redshift": "DOUBLE",
    "halo": "BIGINT",
    "los": "BIGINT",
    "noise_snr": "DOUBLE",
    "smoothing": "DOUBLE",
    "split": "VARCHAR",
    "label": "VARCHAR",
    "source": "VARCHAR",
    "simulation": "VARCHAR",
    "cube": "DOUBLE",
    "seed": "BIGINT",
    "tile": "BIGINT",
    "rotation": "BIGINT",
    "height": "BIGINT",
    "width": "BIGINT",
    "bit_depth": "BIGINT",
    "scale": "VARCHAR",
    "pixel_min": "DOUBLE",
    "pixel_max": "DOUBLE",
    "pixel_hash": "VARCHAR",
    "page": "BIGINT",
    "channel": "BIGINT",
    "hdu": "BIGINT",
    "object": "BIGINT",
    "tiles": "VARCHAR",
    "direction": "DOUBLE[]",
    "roll": "DOUBLE",
    "origin": "VARCHAR",
    "recipe": "VARCHAR",
    "reading": "VARCHAR",
    "extractor": "VARCHAR",
}

BOOKKEEPING: Columns = {
    "identity": "VARCHAR",  # digest of origin and recipe; unique
    "input_hash": "VARCHAR",  # digest of what the row was made from, to notice a change
    "planes": "BIGINT",  # how many planes the same reading of the file gave
    "given": "VARCHAR",  # the keys as last given, so that a rerun undoes no annotation
    "extra": "MAP(VARCHAR, VARCHAR)",  # the user's own columns
}

KEY_COLUMNS = IMAGE_COLUMNS | BOOKKEEPING
GROUP_COLUMNS = [f"{re.sub('[^a-z]+', '_', group.algorithm.lower())}__{group.plane}" for group in GROUPS]

SNAPSHOT_KEY: Columns = {"simulation": "VARCHAR", "model": "VARCHAR", "redshift": "DOUBLE"}

TABLES: dict[str, Columns] = {
    "images": KEY_COLUMNS | {"pixels": "BLOB"} | dict.fromkeys(GROUP_COLUMNS, "FLOAT[]"),
    "snapshots": SNAPSHOT_KEY | {"source": "VARCHAR", "record": "VARCHAR"},
    "members": SNAPSHOT_KEY | {"halo": "BIGINT", "ids": "BIGINT[]"},
    "haloes": {
        **SNAPSHOT_KEY,
        "halo": "BIGINT",
        "mass": "DOUBLE",
        "radius": "DOUBLE",
        "x": "DOUBLE",
        "y": "DOUBLE",
        "z": "DOUBLE",
        "counterpart": "BIGINT",
    },
    "runs": {
        "run": "VARCHAR",
        "created": "TIMESTAMP WITH TIME ZONE",
        "kind": "VARCHAR",
        "settings": "VARCHAR",
        "seed": "BIGINT",
        "store_version": "BIGINT",
        "featstore_version": "VARCHAR",
        "accuracy": "DOUBLE",
        "n_train": "BIGINT",
        "n_test": "BIGINT",
    },
    "predictions": {
        "run": "VARCHAR",
        "id": "BIGINT",
        "label": "VARCHAR",
        "predicted": "VARCHAR",
        "class": "VARCHAR",
        "similarity": "DOUBLE",
    },
    "classifiers": {
        "name": "VARCHAR",
        "created": "TIMESTAMP WITH TIME ZONE",
        "description": "VARCHAR",
        "arrays": "BLOB",
    },
    "failures": {"source": "VARCHAR", "reason": "VARCHAR"},
}

# New rows of a small table replace the stored rows that agree with them in these columns.
REPLACED_BY = {
    "snapshots": [*SNAPSHOT_KEY],
    "members": [*SNAPSHOT_KEY, "halo"],
    "haloes": [*SNAPSHOT_KEY, "halo"],
    "runs": ["run"],
    "predictions": ["run"],
    "classifiers": ["name"],
    "failures": ["source"],
}


def arrow_schema(columns: Columns) -> "pa.Schema":
    import pyarrow as pa

    types = {
        "BIGINT": pa.int64(),
        "BIGINT[]": pa.list_(pa.field("element", pa.int64())),
        "BLOB": pa.large_binary(),
        "DOUBLE": pa.float64(),
        "DOUBLE[]": pa.list_(pa.field("element", pa.float64())),
        "FLOAT[]": pa.list_(pa.field("element", pa.float32())),
        "MAP(VARCHAR, VARCHAR)": pa.map_(pa.string(), pa.string()),
        "TIMESTAMP WITH TIME ZONE": pa.timestamp("us", "UTC"),
        "VARCHAR": pa.string(),
    }
    return pa.schema([(name, types[kind]) for name, kind in columns.items()])

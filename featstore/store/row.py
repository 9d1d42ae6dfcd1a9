"""A row of `images` on its way into the store. Light enough for a worker to import."""

import hashlib
import io
import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from featstore.store.keys import Keys


@dataclass
class Row:
    """An image, its keys and its features.

    Attributes
    ----------
    identity
        `digest` of the origin and the recipe. The store holds one row for each.
    facts
        The columns that featstore has worked out, such as `origin` and `height`, as typed values.
        A row whose `input_hash` or `pixel_hash` differs from the stored one replaces it.
    keys
        The user's keys as text, under the names that `keys.column_name` gives.
    features
        None if a stored row with the same `pixel_hash` has them.
    moved_from
        The identity under which the row was stored before its file moved.
    """

    identity: str
    facts: dict[str, Any]
    keys: Keys = field(default_factory=dict)
    pixels: bytes | None = None
    features: np.ndarray | None = None
    moved_from: str | None = None


def canonical(value: object) -> str:
    """JSON that is the same for equal values."""
    return json.dumps(value, sort_keys=True, ensure_ascii=False, separators=(",", ":"))


def digest(*parts: object) -> str:
    """128 bits that stand for some JSON values."""
    return hashlib.sha256(canonical(parts).encode(errors="surrogateescape")).hexdigest()[:32]


def array_digest(array: np.ndarray) -> str:
    """128 bits that stand for an array's type, shape and values."""
    array = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
    state = hashlib.sha256(f"{array.dtype.str}{array.shape}".encode())
    state.update(array.data)
    return state.hexdigest()[:32]


def encode_pixels(pixels: np.ndarray) -> bytes:
    """An array as a Zstandard-compressed .npy file."""
    from imagecodecs import zstd_encode

    buffer = io.BytesIO()
    np.save(buffer, np.ascontiguousarray(pixels), allow_pickle=False)
    return bytes(zstd_encode(buffer.getvalue(), level=1))


def decode_pixels(content: bytes) -> np.ndarray:
    from imagecodecs import zstd_decode

    return np.load(io.BytesIO(zstd_decode(content)), allow_pickle=False)


def as_stored(features: np.ndarray) -> np.ndarray:
    """Features in float32. A finite value stays finite."""
    if features.dtype == np.float32:
        return features
    largest = np.finfo(np.float32).max
    return np.where(np.isfinite(features), np.clip(features, -largest, largest), features).astype(np.float32)

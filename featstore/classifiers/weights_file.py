"""WND-CHARM's weight files: a line per feature, with its weight and its name."""

import math
from pathlib import Path

import numpy as np

from featstore.errors import FeatstoreError
from featstore.features.catalogue import FEATURE_NAMES, N_FEATURES, SHORT_SET
from featstore.files import atomic_path

_POSITIONS = {name: feature for feature, name in enumerate(FEATURE_NAMES)}


def read_weights(path: str | Path) -> np.ndarray:
    """The 2919 weights in a file of the long set, or of the short set with 0 for the features it lacks."""
    try:
        text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise FeatstoreError(f"{path} cannot be opened: {error.strerror}.") from None
    lines = [(number, line) for number, line in enumerate(text.splitlines(), 1) if line.strip()]
    if len(lines) not in (N_FEATURES, len(SHORT_SET)):
        raise FeatstoreError(
            f"{path} has {len(lines)} lines, but a weight file has one per feature: "
            f"{N_FEATURES}, or {len(SHORT_SET)} for the short set."
        )
    weights = np.zeros(N_FEATURES)
    features = range(N_FEATURES) if len(lines) == N_FEATURES else SHORT_SET
    for feature, (number, line) in zip(features, lines, strict=True):
        weights[feature] = _weight(line, feature, f"{path}, line {number}")
    return weights


def write_weights(path: str | Path, weights: np.ndarray, short: bool = False) -> None:
    """Write 2919 weights as `wndchrm -vw` does; with `short`, those of the short set in its order.

    Only a weight file is overwritten.
    """
    if Path(path).is_file() and Path(path).stat().st_size:
        try:
            read_weights(path)
        except FeatstoreError:
            raise FeatstoreError(f"{path} exists and is not a weight file; give another name.") from None
    features = SHORT_SET if short else range(N_FEATURES)
    with atomic_path(path) as partial:
        partial.write_text("".join(f"{weights[at]:f} {FEATURE_NAMES[at]}\n" for at in features), newline="\n")


def _weight(line: str, feature: int, place: str) -> float:
    word, *name = line.split(maxsplit=1)
    if name and _POSITIONS.get(name[0].strip(), feature) != feature:
        raise FeatstoreError(f"{place}, should be {FEATURE_NAMES[feature]}: keep the features in order.")
    try:
        if 0 <= (weight := float(word)) < math.inf:
            return weight
    except ValueError:
        pass
    raise FeatstoreError(f"{place}: a weight is a number from 0, with a decimal point; not {word[:40]!r}.")

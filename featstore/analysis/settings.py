"""The options of a classification, checked once for the command line and for Python."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from featstore.classifiers.fisher import DEFAULT_FRACTION, kept
from featstore.classifiers.methods import NEIGHBOUR_METHODS, check_method
from featstore.errors import UsageError
from featstore.features.catalogue import FAMILIES, GROUPS, N_FEATURES, SHORT_SET

FEATURE_SETS = {"long": range(N_FEATURES), "short": SHORT_SET}
WEIGHT_MODES = ("replace", "add", "subtract")
LEAST = {"top": 1, "folds": 2, "seed": 0, "shuffles": 0}


@dataclass(frozen=True)
class Settings:
    """What to classify, and how.

    Attributes
    ----------
    by
        The column of `images` that holds the classes.
    where, train, test
        SQL predicates on `images`. Without `train` and `test`, the column `split` decides if it has
        both values; otherwise the images are cross-validated.
    top, fraction
        The number or share of features to keep, by Fisher score. Default: 0.15 for WND and WNN, all for
        other methods.
    method
        "wnd", "wnn", "lda", "logistic", "svm", "forest", "boosting", "mlp", "gp" or "auto".
    balance
        Train on the first n images of each class, n being the size of the smallest.
    folds
        The number of folds, for cross-validation or for the held-out rate. Default: 5.
    group
        A further column, such as a patient, whose rows stay on one side of a fold.
    seed
        Seed of the folds, the shuffles and the learners.
    pool
        Columns, such as "redshift", whose values are meant to be mixed.
    feature_set, families
        Consider only WND-CHARM's "short" set, or only these families or algorithms.
    weights, weights_mode
        A weight for each of the 2919 features, to "replace", "add" to or "subtract" from the kept scores.
    pixels
        Let `auto` add statistics of the stored pixels to the features, if it keeps them all.
    held_out
        Where the two sides share haloes, also give the rate on haloes that training has not seen.
    shuffles
        Also give the rate with labels shuffled among counterparts, over this many shuffles.
    """

    by: str = "label"
    where: str | None = None
    train: str | None = None
    test: str | None = None
    top: int | None = None
    fraction: float | None = None
    method: str = "wnd"
    balance: bool = False
    folds: int | None = None
    group: str | None = None
    seed: int = 0
    pool: Sequence[str] = ()
    feature_set: str = "long"
    families: Sequence[str] = ()
    weights: Sequence[float] | None = None
    weights_mode: str = "replace"
    pixels: bool = True
    held_out: bool = True
    shuffles: int = 0

    @classmethod
    def of(cls, options: dict[str, Any]) -> "Settings":
        """Settings from keyword arguments, with a message for a name that is not one."""
        names = [field.name for field in fields(cls)]
        if unknown := sorted(options.keys() - names):
            raise UsageError(f"There is no option {unknown[0]!r}; choose from {', '.join(names)}.")
        return cls(**options)

    def __post_init__(self) -> None:
        tidy: dict[str, Any] = {
            "method": check_method(self.method),
            "pool": _names(self.pool),
            "families": _names(self.families),
            "weights": None if self.weights is None else tuple(map(float, self.weights)),
        }
        for name, least in LEAST.items():
            if (value := getattr(self, name)) is not None:
                if not isinstance(value, Integral) or int(value) < least:
                    raise UsageError(f"--{name} takes a whole number of at least {least}, not {value!r}.")
                tidy[name] = int(value)
        vars(self).update(tidy)

        if self.top is not None and self.fraction is not None:
            raise UsageError("Give --top or --fraction, not both.")
        if self.fraction is not None and not (isinstance(self.fraction, Real) and 0 < self.fraction <= 1):
            raise UsageError(f"--fraction must be above 0 and at most 1, not {self.fraction!r}.")
        if self.feature_set not in FEATURE_SETS:
            raise UsageError(f"--feature-set is long or short, not {self.feature_set!r}.")
        if self.weights_mode not in WEIGHT_MODES:
            raise UsageError(
                f"--weights-mode is one of {', '.join(WEIGHT_MODES)}, not {self.weights_mode!r}."
            )
        if self.weights is not None:
            if self.method not in NEIGHBOUR_METHODS:
                raise UsageError("Only wnd and wnn take --weights; leave out --weights or --method.")
            if len(self.weights) != N_FEATURES or not np.isfinite(self.weights).all():
                raise UsageError(f"--weights needs a finite number for each of the {N_FEATURES} features.")

    def features(self) -> np.ndarray:
        """The features that `feature_set` and `families` admit."""
        features = np.sort(FEATURE_SETS[self.feature_set])
        if self.families:
            features = np.intersect1d(features, np.concatenate([_family(name) for name in self.families]))
        if not len(features):
            raise UsageError("The short set has no feature of those families; leave out --feature-set.")
        return features

    def n_kept(self, n_features: int) -> int:
        """How many of `n_features` to keep."""
        default = DEFAULT_FRACTION if self.method in NEIGHBOUR_METHODS else 1
        return min(self.top or kept(self.fraction or default, n_features), n_features)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def _names(names: str | Sequence[str] | None) -> tuple[str, ...]:
    """Names given as a list, as comma-separated text, or as a list of such texts."""
    text = names if isinstance(names, str) else ",".join(names or ())
    return tuple(name.strip().lower() for name in text.split(",") if name.strip())


def _family(name: str) -> list[int]:
    """The features of the families or algorithms whose names begin with `name`."""
    start = name.replace("_", " ")
    found = [
        index
        for group in GROUPS
        if group.family.lower().startswith(start) or group.algorithm.lower().startswith(start)
        for index in group.indices
    ]
    if not found:
        raise UsageError(
            f"There is no family {name!r}; choose from {', '.join(FAMILIES)}, "
            "or an algorithm such as haralick."
        )
    return found

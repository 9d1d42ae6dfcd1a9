"""The grid of a sweep."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from featstore.analysis.settings import Settings
from featstore.classifiers.methods import NEIGHBOUR_METHODS, check_method
from featstore.errors import UsageError

# They include the paper's best share, 2.5 %, and WND-CHARM's default, 15 %.
FRACTIONS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.75, 1.0)


@dataclass(frozen=True)
class Grid:
    """The values to sweep over. Each is a number, a list or comma-separated text.

    Attributes
    ----------
    noise_snr, smoothing
        Default: all that the selected images have.
    fractions, tops
        Shares or numbers of features to keep. Default: `FRACTIONS` for WND and WNN; all features for the
        other methods, which must be trained anew for each.
    methods
        Default: the method of the settings.
    """

    noise_snr: Any = None
    smoothing: Any = None
    fractions: Any = None
    tops: Any = None
    methods: Any = None

    def __post_init__(self) -> None:
        kinds: dict[str, Callable[[Any], Any]] = {
            "tops": int,
            "methods": lambda name: check_method(name.strip()),
        }
        for name, values in vars(self).items():
            vars(self)[name] = _listed(name, values, kinds.get(name, float))

    def feature_choices(self, settings: Settings) -> list[Settings]:
        """`settings` with each share or number of features."""
        if self.fractions or self.tops:
            choices = [(fraction, None) for fraction in self.fractions or ()] + [
                (None, k) for k in self.tops or ()
            ]
        elif settings.top or settings.fraction:
            return [settings]
        else:
            choices = [(f, None) for f in (FRACTIONS if settings.method in NEIGHBOUR_METHODS else [1.0])]
        return [replace(settings, fraction=fraction, top=top) for fraction, top in choices]


def _listed(name: str, values: Any, convert: Callable[[Any], Any]) -> list[Any] | None:
    if values is None:
        return None
    items: Iterable[Any] = (
        values.split(",") if isinstance(values, str) else [values] if isinstance(values, Real) else values
    )
    try:
        return list(dict.fromkeys(map(convert, items))) or None
    except UsageError:
        raise
    except (TypeError, ValueError):
        raise UsageError(
            f"--{name.replace('_', '-')} takes comma-separated numbers, not {values!r}."
        ) from None

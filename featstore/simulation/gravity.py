"""The gravity models, each as a linear fifth force whose source is screened.

The scheme is that of Winther & Ferreira 2015 (Phys. Rev. D 91, 123507) and Winther et al. 2017
(JCAP 08, 006).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from featstore.simulation.cosmology import (
    HUBBLE_LENGTH,
    OMEGA_LAMBDA,
    OMEGA_M,
    SIGMA_8,
    expansion_rate,
    matter_fraction,
)

LINEAR_WAVENUMBER = 0.1  # h/Mpc; f(R) and DGP are not screened on larger scales
SYMMETRON_RANGE = 1.0  # Mpc/h
SYMMETRON_COUPLING = 1.0  # β


@dataclass(frozen=True)
class FifthForce:
    """A fifth force at one time. Either `critical_potential` or `vainshtein` screens it."""

    coupling: float  # C, its greatest strength over that of Newtonian gravity
    mass_squared: float  # a²m², in (h/Mpc)²
    critical_potential: float | None = None  # ε = min(1, this / |Φ|), for Φ in units of c²
    vainshtein: float = 0.0  # ε = 2 / (1 + √(1 + this × (1 + δ)))
    linear_wavenumber: float | None = LINEAR_WAVENUMBER

    def strength(self, k_squared: np.ndarray) -> np.ndarray:
        """The unscreened force over the Newtonian one."""
        return self.coupling * k_squared / (k_squared + self.mass_squared)

    def linear_share(self, k_squared: np.ndarray) -> np.ndarray:
        """W, the part of the source that is left unscreened."""
        if self.linear_wavenumber is None:
            return np.zeros_like(k_squared)
        return np.exp(-k_squared / (2 * self.linear_wavenumber**2))


def hu_sawicki(a: float, f_r0: float) -> FifthForce:
    """f(R) gravity of index 1 (Hu & Sawicki 2007), with the field |f_R0| today."""
    curvature, today = OMEGA_M / a**3 + 4 * OMEGA_LAMBDA, OMEGA_M + 4 * OMEGA_LAMBDA
    field = f_r0 * (today / curvature) ** 2
    return FifthForce(
        1 / 3, a**2 * curvature / (2 * field * HUBBLE_LENGTH**2), critical_potential=1.5 * field
    )


def symmetron(a: float, a_broken: float) -> FifthForce | None:
    """The symmetron (Hinterbichler & Khoury 2010), whose symmetry breaks at `a_broken`."""
    if a <= a_broken:
        return None
    field_squared = 1 - (a_broken / a) ** 3
    return FifthForce(
        2 * SYMMETRON_COUPLING**2 * field_squared,
        a**2 * field_squared / SYMMETRON_RANGE**2,
        critical_potential=3 * OMEGA_M * (SYMMETRON_RANGE / HUBBLE_LENGTH) ** 2 / a_broken**3,
        linear_wavenumber=None,
    )


def dgp(a: float, crossover: float) -> FifthForce:
    """The normal branch of DGP (Dvali, Gabadadze & Porrati 2000), with `crossover` = r_c H0 / c."""
    beta = 1 + 2 * crossover * expansion_rate(a) * (1 - matter_fraction(a) / 2)
    return FifthForce(1 / (3 * beta), 0.0, vainshtein=8 * OMEGA_M * crossover**2 / (9 * beta**2))


def general_relativity(a: float) -> None:
    """No fifth force at any time."""


@dataclass(frozen=True)
class Model:
    """A law of gravity, and the amplitude of the initial conditions as the σ8 that ΛCDM would reach."""

    fifth_force: Callable[[float], FifthForce | None]
    sigma_8: float = SIGMA_8


# Counterparts are numbered by this order, so a new model goes last.
MODELS = {
    "lcdm": Model(general_relativity),
    "f5": Model(partial(hu_sawicki, f_r0=1e-5)),
    "f6": Model(partial(hu_sawicki, f_r0=1e-6)),
    "symmA": Model(partial(symmetron, a_broken=0.5)),
    "symmB": Model(partial(symmetron, a_broken=0.33)),
    "dgp05": Model(partial(dgp, crossover=0.5)),
    "dgp12": Model(partial(dgp, crossover=1.2)),
    "dgp56": Model(partial(dgp, crossover=5.6)),
    "lcdm85": Model(general_relativity, sigma_8=0.85),
}

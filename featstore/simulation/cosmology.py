"""The expansion, linear growth and power spectrum that all models share.

Lengths are comoving Mpc/h, wavenumbers h/Mpc, masses Msun/h and times 1/H0. There is no radiation.
"""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from colossus.cosmology.cosmology import Cosmology

# Merten, Llorens & Winther 2017
OMEGA_M = 0.267
OMEGA_LAMBDA = 1 - OMEGA_M
HUBBLE = 0.704
SIGMA_8 = 0.8
# They give neither of these
OMEGA_B = 0.045
SPECTRAL_INDEX = 0.966

HUBBLE_LENGTH = 2997.92458
A_START = 0.05  # scale factor of the initial conditions


def expansion_rate(a: float) -> float:
    """E = H / H0."""
    return (OMEGA_M / a**3 + OMEGA_LAMBDA) ** 0.5


def matter_fraction(a: float) -> float:
    """Ω(a), the matter density over the critical density."""
    return OMEGA_M / (a**3 * expansion_rate(a) ** 2)


def growth(a: float) -> float:
    """The linear growth factor D of ΛCDM, which is 1 today."""
    from scipy.special import hyp2f1

    ratio = -OMEGA_LAMBDA / OMEGA_M
    return float(a * hyp2f1(1 / 3, 1, 11 / 6, ratio * a**3) / hyp2f1(1 / 3, 1, 11 / 6, ratio))


def growth_momentum(a: float) -> float:
    """G = a² dD/dt, the momentum of a particle per unit of linear displacement."""
    from scipy.special import hyp2f1

    early = 1 / float(hyp2f1(1 / 3, 1, 11 / 6, -OMEGA_LAMBDA / OMEGA_M))  # D / a as a → 0
    return OMEGA_M * (2.5 * early - 1.5 * growth(a) / a) / expansion_rate(a)


@cache
def colossus_cosmology() -> "Cosmology":
    """Our cosmology in colossus, without its cache on disk and without making it the global one."""
    from colossus.cosmology.cosmology import Cosmology

    return Cosmology(
        name="featstore",
        Om0=OMEGA_M,
        Ob0=OMEGA_B,
        H0=100 * HUBBLE,
        sigma8=SIGMA_8,
        ns=SPECTRAL_INDEX,
        relspecies=False,
        persistence="",
    )


def linear_power(k: np.ndarray) -> np.ndarray:
    """The linear matter power spectrum today (Eisenstein & Hu 1998), in (Mpc/h)³."""
    return colossus_cosmology().matterPowerSpectrum(k, model="eisenstein98")

"""The noise of a mass map that was reconstructed from the shapes of lensed galaxies."""

import math
from functools import cache

import numpy as np

from featstore.errors import FeatstoreError
from featstore.images.plane import Plane
from featstore.images.recipe import ShapeNoise

HUBBLE_DISTANCE = 2997.92458  # c / H0 in Mpc/h
LENSING_DENSITY = 1.662916e18  # c² / 4πG in Msun/Mpc
ARCMINUTE = math.radians(1 / 60)
QUADRATURE_POINTS = 64


def shape_noise_deviation(plane: Plane, survey: ShapeNoise) -> float:
    """The standard deviation of shape noise in one pixel of a projected map, in Msun/h.

    The convergence in a pixel that holds N galaxies has the error σ_e / √N, where σ_e is the dispersion
    of one ellipticity component. The critical surface density c² D_s / (4πG D_l D_ls), in a flat
    ΛCDM universe, turns it into mass.
    """
    if plane.pixel_size is None or plane.omega_m is None or plane.redshift is None:
        raise FeatstoreError("Shape noise needs a map's masses and size, so it goes with `project` only.")
    redshift = survey.lens_redshift or plane.redshift
    if not 0 < round(redshift, 3) < survey.source_redshift:
        raise FeatstoreError(
            f"A halo at redshift {redshift:g} does not lens sources at {survey.source_redshift:g}: "
            "give a --lens-redshift between 0 and --source-redshift."
        )
    lens = _comoving_distance(redshift, plane.omega_m)
    source = _comoving_distance(survey.source_redshift, plane.omega_m)
    critical_density = LENSING_DENSITY * source / (lens * (source - lens) * (1 + redshift))  # comoving
    galaxies = survey.galaxies * (plane.pixel_size / lens / ARCMINUTE) ** 2
    return survey.ellipticity / math.sqrt(galaxies) * critical_density * plane.pixel_size**2


@cache
def _comoving_distance(redshift: float, omega_m: float) -> float:
    nodes, weights = np.polynomial.legendre.leggauss(QUADRATURE_POINTS)
    expansion = np.sqrt(omega_m * (1 + (nodes + 1) * redshift / 2) ** 3 + 1 - omega_m)
    return HUBBLE_DISTANCE * redshift / 2 * float(np.sum(weights / expansion))

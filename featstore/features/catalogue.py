"""The layout of WND-CHARM's long feature vector (version 4.2): 2919 features in 124 groups."""

from typing import NamedTuple

STATISTICS, POLYNOMIALS, TEXTURES, OBJECTS = FAMILIES = (
    "pixel statistics",
    "polynomial decompositions",
    "textures",
    "objects",
)

# Each algorithm's family (Merten et al. 2017, Table 1) and number of values, in vector order.
_IMAGE_ONLY = {
    "Edge Features": (OBJECTS, 28),
    "Otsu Object Features": (OBJECTS, 34),
    "Inverse-Otsu Object Features": (OBJECTS, 34),
    "Gabor Textures": (TEXTURES, 7),
}
_EXPANSIONS = {
    "Chebyshev-Fourier Coefficients": (POLYNOMIALS, 32),
    "Chebyshev Coefficients": (POLYNOMIALS, 32),
    "Zernike Coefficients": (POLYNOMIALS, 72),
}
_EVERY_PLANE = {
    "Comb Moments": (STATISTICS, 48),
    "Haralick Textures": (TEXTURES, 28),
    "Multiscale Histograms": (STATISTICS, 24),
    "Tamura Textures": (TEXTURES, 6),
    "Radon Coefficients": (POLYNOMIALS, 12),
    "Fractal Features": (TEXTURES, 20),
    "Pixel Intensity Statistics": (STATISTICS, 5),
    "Gini Coefficient": (STATISTICS, 1),
}
_LAYOUT = {
    "raw": _IMAGE_ONLY | _EXPANSIONS | _EVERY_PLANE,
    "fourier": _EXPANSIONS | _EVERY_PLANE,
    "wavelet": _EXPANSIONS | _EVERY_PLANE,
    "chebyshev": _EXPANSIONS | _EVERY_PLANE,
    "chebyshev_of_fourier": _EVERY_PLANE,
    "wavelet_of_fourier": _EVERY_PLANE,
    "fourier_of_wavelet": _EXPANSIONS | _EVERY_PLANE,
    "fourier_of_chebyshev": _EVERY_PLANE,
    "chebyshev_of_wavelet": _EVERY_PLANE,
    "edge": _EXPANSIONS | _EVERY_PLANE,
    "fourier_of_edge": _EXPANSIONS | _EVERY_PLANE,
    "wavelet_of_edge": _EXPANSIONS | _EVERY_PLANE,
}
PLANES = tuple(_LAYOUT)


class Group(NamedTuple):
    """The consecutive features that one algorithm computes from one plane."""

    name: str  # 'Haralick Textures (Fourier (Edge ()))'
    algorithm: str  # 'Haralick Textures'
    plane: str  # 'fourier_of_edge'
    family: str
    offset: int
    size: int

    @property
    def indices(self) -> range:
        """The positions of the group's features in the vector."""
        return range(self.offset, self.offset + self.size)


def transforms_of(plane: str) -> tuple[str, ...]:
    """The transforms that turn an image into a plane, in the order in which they apply."""
    return () if plane == "raw" else tuple(reversed(plane.split("_of_")))


def _groups() -> list[Group]:
    groups, offset = [], 0
    for plane, algorithms in _LAYOUT.items():
        suffix = "()"
        for transform in transforms_of(plane):
            suffix = f"({transform.title()} {suffix})"
        for algorithm, (family, size) in algorithms.items():
            groups.append(Group(f"{algorithm} {suffix}", algorithm, plane, family, offset, size))
            offset += size
    return groups


GROUPS = _groups()
FEATURE_NAMES = [f"{group.name} [{index}]" for group in GROUPS for index in range(group.size)]
N_FEATURES = len(FEATURE_NAMES)

# The only features whose values differ from WND-CHARM's, where they depend on the compiler.
MAXIMAL_CORRELATION = [
    group.offset + index for group in GROUPS if group.algorithm == "Haralick Textures" for index in (16, 17)
]

_SHORT_PLANES = ("raw", "chebyshev", "chebyshev_of_fourier", "fourier", "wavelet", "wavelet_of_fourier")
_SHORT_LAYOUT = {
    "Chebyshev-Fourier Coefficients": ("raw", "fourier"),
    "Chebyshev Coefficients": ("raw", "fourier"),
    "Comb Moments": _SHORT_PLANES,
    **dict.fromkeys(_IMAGE_ONLY, ("raw",)),
    "Haralick Textures": _SHORT_PLANES,
    "Multiscale Histograms": _SHORT_PLANES,
    "Radon Coefficients": _SHORT_PLANES[:4],
    "Tamura Textures": _SHORT_PLANES,
    "Zernike Coefficients": ("raw", "fourier"),
}
_INDICES = {(group.algorithm, group.plane): group.indices for group in GROUPS}

# WND-CHARM's short set (version 4.1), in its own order, as indices into the long one.
SHORT_SET = [
    index
    for algorithm, planes in _SHORT_LAYOUT.items()
    for plane in planes
    for index in _INDICES[algorithm, plane]
]


def feature_info() -> dict[str, list]:
    """The columns of the view `feature_info`, with a row per feature."""
    from featstore.features.descriptions import describe

    rows = [(group, index) for group in GROUPS for index in range(group.size)]
    return {
        "feature": list(range(N_FEATURES)),
        "name": list(FEATURE_NAMES),
        "family": [group.family for group, _ in rows],
        "algorithm": [group.algorithm for group, _ in rows],
        "transform": [group.plane for group, _ in rows],
        "feature_group": [group.name for group, _ in rows],
        "description": [describe(group.algorithm, index, group.plane) for group, index in rows],
    }

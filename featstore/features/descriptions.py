"""What each feature measures, in words."""

_PLANES = {
    "raw": "the image",
    "fourier": "the Fourier amplitudes of the image",
    "wavelet": "the wavelet transform of the image",
    "chebyshev": "the Chebyshev transform of the image",
    "chebyshev_of_fourier": "the Chebyshev transform of the Fourier amplitudes",
    "wavelet_of_fourier": "the wavelet transform of the Fourier amplitudes",
    "fourier_of_wavelet": "the Fourier amplitudes of the wavelet transform",
    "fourier_of_chebyshev": "the Fourier amplitudes of the Chebyshev transform",
    "chebyshev_of_wavelet": "the Chebyshev transform of the wavelet transform",
    "edge": "the edge map of the image",
    "fourier_of_edge": "the Fourier amplitudes of the edge map",
    "wavelet_of_edge": "the wavelet transform of the edge map",
}
_HARALICK = (
    "angular second moment (uniformity of neighbouring grey levels)",
    "contrast (mean squared difference between neighbours)",
    "correlation between neighbours",
    "difference variance (spread of the differences between neighbours)",
    "difference entropy (disorder of the differences between neighbours)",
    "entropy (disorder of neighbouring grey levels)",
    "first information measure (how much a pixel tells about its neighbour)",
    "inverse difference moment (local smoothness)",
    "maximal correlation (strongest non-linear dependence between neighbours)",
    "second information measure (how much a pixel tells about its neighbour)",
    "sum average (mean sum of neighbouring grey levels)",
    "sum entropy (disorder of the sums of neighbours)",
    "sum variance (spread of the sums of neighbours)",
    "variance of the grey levels",
)


def _bins(things: str, count: int) -> list[str]:
    return [f"{things} in bin {index + 1} of {count} (lowest first)" for index in range(count)]


def _objects(kind: str) -> list[str]:
    summaries = ("Largest", "Mean", "Median", "Smallest", "Variance of the")
    return [
        *_bins(f"Number of {kind} objects whose area is", 10),
        *(f"{summary} area of the {kind} objects" for summary in summaries),
        f"Column of the centroid of all {kind} objects",
        f"Row of the centroid of all {kind} objects",
        f"Number of {kind} objects (connected regions at Otsu's threshold)",
        *_bins(f"Number of {kind} objects whose distance from their common centroid is", 10),
        *(f"{summary} distance of the {kind} objects from their common centroid" for summary in summaries),
        f"Approximate Euler number (objects minus holes) of the {kind} objects",
    ]


_MEASURES = {
    "Edge Features": [
        "Number of pixels whose gradient is steeper than average",
        *(f"Imbalance between the opposite gradient directions {j} and {j + 4} of 8" for j in range(1, 5)),
        *_bins("Number of pixels whose gradient direction is", 8),
        "Fraction of pixels whose gradient direction is in the first two bins of 8",
        *(f"{summary} of the gradient direction" for summary in ("Mean", "Median", "Variance")),
        *_bins("Number of pixels whose gradient magnitude is", 8),
        *(f"{summary} of the gradient magnitude" for summary in ("Mean", "Median", "Variance")),
    ],
    "Otsu Object Features": _objects("bright"),
    "Inverse-Otsu Object Features": _objects("dark"),
    "Gabor Textures": [
        f"Area that responds to a Gabor filter of frequency {frequency} rad/pixel, "
        "relative to the area of coarse structure"
        for frequency in range(1, 8)
    ],
    "Chebyshev-Fourier Coefficients": _bins("Number of polar (Chebyshev-Fourier) amplitudes", 32),
    "Chebyshev Coefficients": _bins("Number of low-order Chebyshev coefficients", 32),
    "Zernike Coefficients": [
        f"Amplitude of the Zernike term of radial order {n} and angular order {m} about the centroid"
        for n in range(16)
        for m in range(n % 2, n + 1, 2)
    ],
    "Comb Moments": [
        text
        for direction in ("horizontal", "vertical", "diagonal", "antidiagonal")
        for moment in ("kurtosis", "mean", "skewness", "standard deviation")
        for text in _bins(f"Number of {direction} stripes (of 20) whose {moment} is", 3)
    ],
    "Haralick Textures": [
        f"Co-occurrence {statistic}: {summary} over four directions"
        for statistic in _HARALICK
        for summary in ("mean", "range")
    ],
    "Multiscale Histograms": [
        text for count in (3, 5, 7, 9) for text in _bins("Relative number of pixels whose value is", count)
    ],
    "Tamura Textures": [
        *(f"Relative number of pixels in {grain} texture" for grain in ("fine", "medium", "coarse")),
        "Tamura contrast (variance, discounted for heavy tails)",
        "Tamura directionality (how the gradient directions spread about the commonest one)",
        "Tamura coarseness (mean scale of the strongest local variation)",
    ],
    "Radon Coefficients": [
        text for angle in (0, 135, 45, 90) for text in _bins(f"Number of line sums at {angle} degrees", 3)
    ],
    "Fractal Features": [
        f"Roughness: mean absolute difference between pixels at separation {index + 1} of 20 (nearest first)"
        for index in range(20)
    ],
    "Pixel Intensity Statistics": [
        "Mean value",
        "Median value",
        "Standard deviation of the values",
        "Smallest value",
        "Largest value",
    ],
    "Gini Coefficient": ["Gini coefficient (concentration of the positive values in few pixels)"],
}


def describe(algorithm: str, index: int, plane: str) -> str:
    """One sentence about the value at `index` of an algorithm on a plane."""
    return f"{_MEASURES[algorithm][index]}, measured on {_PLANES[plane]}."

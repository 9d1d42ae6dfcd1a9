"""What Merten, Llorens & Winther 2017 (arXiv:1704.05072) report, to show beside our results."""

from typing import NamedTuple

CITATION = "Merten, Llorens & Winther 2017 (arXiv:1704.05072)"
FIDUCIAL_RATE, BEST_RATE = 0.61, 0.65
FIDUCIAL_CLASSES = {"lcdm": 0.61, "f5": 0.46, "symmB": 0.71, "dgp56": 0.65}


class Entry(NamedTuple):
    """An analysis: our title for it, its place in the paper, and the result there."""

    title: str
    source: str
    published: str = ""


ENTRIES = {
    "fiducial": Entry(
        "The fiducial run",
        "Table 3",
        "61 % where chance is 25 %: lcdm 61 %, f5 46 %, symmB 71 %, dgp56 65 %.",
    ),
    "pairwise": Entry(
        "Pairs of models",
        "Table 2",
        "f6, symmA and lcdm are hard to tell apart; so are the three DGP models.",
    ),
    "sweep": Entry(
        "The sweep",
        "Figure 1",
        "Under 30 % at SNR 1 without smoothing; about 60 % again with 1 pixel of smoothing, or 3 at SNR 1.",
    ),
    "best": Entry(
        "The best point",
        "Table 7",
        "65 %, chosen on the test set, at 1 pixel of smoothing and 73 features: dgp56 74 %, f5 52 %.",
    ),
    "wnd_vs_wnn": Entry(
        "WND against WNN",
        "Figure 2, Table 8",
        "WND wins, except at low SNR without smoothing, where 128 of 200 f5 haloes go to dgp56.",
    ),
    "noise_bias": Entry(
        "Bias from noise", "Figures 3 and 4", "Without smoothing, at SNR 2, everything is called dgp56."
    ),
    "mass_bins": Entry(
        "Mass bins", "Table 4", "Up to 10 points better than the fiducial run, except in the heaviest bin."
    ),
    "by_redshift": Entry("Each redshift", "Table 5", "The rate falls with redshift."),
    "redshift_classes": Entry(
        "Redshifts as classes", "Table 6", "About 100 %, 74 % and 80 % for the three redshifts."
    ),
    "sigma8": Entry("Another σ8", "Tables 9 and 10", "σ8 = 0.8 and 0.85 are clearly separable."),
    "model_swaps": Entry(
        "Models swapped", "Table 11, Figure 5", "Slightly worse than the fiducial run, with the same trends."
    ),
    "all_models": Entry("All models", "Appendix A"),
    "prototypes": Entry("Typical and ambiguous haloes", "Figure 6"),
    "top_features": Entry(
        "Best features",
        "Table 12",
        "Haralick textures of the edge plane, Zernike coefficients of Fourier planes, Tamura textures of "
        "the Chebyshev plane, and the Gini coefficient.",
    ),
    "family_stats": Entry("Feature groups", "Table 13", "Gini, Haralick, Tamura and Zernike lead."),
    "feature_catalogue": Entry("The features", "Table 1", "2919 features in 124 groups."),
}

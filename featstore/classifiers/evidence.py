"""What several haloes of one universe say together, given a classifier's output on held-out haloes.

Multiplying the probabilities of N images would count every view of a halo as news, and would multiply
any error of calibration by N. Here a halo counts once, and the classifier's output is only a summary
statistic. Its distribution in each model is measured on held-out haloes, and the error of that
measurement is part of the likelihood (a synthetic likelihood: Wood 2010, Nature 466, 1102).
"""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, special, stats

BOOTSTRAPS = 1000
SMALLEST_PROBABILITY = 1e-4  # WND's similarities reach 1e-100, and one such halo would outvote the rest
VARIANCE_FLOOR = 1e-6
# Cross-validated scores are not independent: any two haloes score each other. Where the signal is weak,
# that doubles the variance of their mean.
CROSS_VALIDATION = 2


@dataclass(frozen=True)
class Haloes:
    """A summary statistic of some haloes, each averaged over its views."""

    means: np.ndarray  # (n_haloes, n_dimensions)
    views: np.ndarray  # how many views each has
    first: np.ndarray  # the row of each one's first view
    view_covariance: np.ndarray  # between the views of one halo

    @classmethod
    def of(cls, statistic: np.ndarray, halo: np.ndarray) -> "Haloes":
        """From a row of `statistic` per view, and a number that names each view's halo."""
        _, first, index, views = np.unique(halo, return_index=True, return_inverse=True, return_counts=True)
        means = np.zeros((len(views), statistic.shape[1]))
        np.add.at(means, index, statistic / views[index, None])
        scatter = statistic - means[index]
        return cls(means, views, first, scatter.T @ scatter / max(len(halo) - len(views), 1))

    def mean_covariance(self, covariance: np.ndarray, others: "Haloes") -> np.ndarray:
        """The covariance of the mean of `others`, from that of one of these haloes.

        Haloes with fewer views than these scatter more. No credit is taken for more views.
        """
        fewer = max(np.mean(1 / others.views) - np.mean(1 / self.views), 0)
        return (covariance + fewer * self.view_covariance) / len(others.views)


def log_scores(probabilities: np.ndarray) -> np.ndarray:
    """The summary statistic of each view: bounded log probabilities."""
    return np.log(probabilities + SMALLEST_PROBABILITY)


def posterior(known: Haloes, classes: np.ndarray, unknown: Haloes) -> tuple[np.ndarray, np.ndarray]:
    """The probability of each class for haloes that all come from one, under a uniform prior.

    Parameters
    ----------
    known, unknown : Haloes
        Of `log_scores`, from classifiers that saw none of these haloes.
    classes : ndarray of int
        The class of each known halo.

    Returns
    -------
    probabilities : ndarray, shape (n_classes,)
    p_values : ndarray, shape (n_classes,)
        The chance that haloes of each class lie as far from its mean. If all are small, no class fits.
    """
    counts = np.bincount(classes)
    contrasts = linalg.helmert(len(counts))  # only differences between log scores mean anything
    centres = np.stack([known.means[classes == each].mean(axis=0) for each in range(len(counts))])
    scatter, freedom = known.means - centres[classes], len(classes) - len(counts)
    covariance = scatter.T @ scatter / freedom + VARIANCE_FLOOR * np.eye(len(counts))
    of_one, of_mean = (
        contrasts @ each @ contrasts.T for each in (covariance, known.mean_covariance(covariance, unknown))
    )
    centres = (centres - unknown.means.mean(axis=0)) @ contrasts.T
    logs, p_values = np.zeros((2, len(counts)))
    for each, (centre, shrunk) in enumerate(zip(centres, _shrunk(centres, counts, of_one), strict=True)):
        shape = of_mean + CROSS_VALIDATION * of_one / counts[each]
        logs[each] = stats.multivariate_t(shape=shape, df=freedom).logpdf(shrunk)
        p_values[each] = stats.f.sf(
            centre @ np.linalg.solve(shape, centre) / len(centre), len(centre), freedom
        )
    return special.softmax(logs), p_values


def _shrunk(centres: np.ndarray, counts: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The classes' means, drawn together the more, the better chance explains their scatter."""
    offsets = centres - np.average(centres, axis=0, weights=counts)
    found = counts @ np.vecdot(offsets, np.linalg.solve(covariance, offsets.T).T)
    by_chance = CROSS_VALIDATION * centres.shape[1] ** 2
    return centres - offsets * by_chance / (found + by_chance)


def separation(ratios: np.ndarray, first: np.ndarray, groups: np.ndarray, seed: int) -> np.ndarray:
    """How far apart two classes are for one halo, in standard deviations (d′), with a 95 % interval.

    Parameters
    ----------
    ratios : ndarray
        Each held-out halo's log score for the first class less that for the second.
    first : ndarray of bool
        Whether the halo is of the first class.
    groups : ndarray of int
        The bootstrap draws whole groups, since counterparts are not independent.

    Returns
    -------
    ndarray, shape (3,)
        The estimate, and the low and high end of its interval.
    """
    names, group = np.unique(groups, return_inverse=True)
    draws = np.random.default_rng(seed).dirichlet(np.ones(len(names)), BOOTSTRAPS)  # never empties a class
    weights = np.vstack([np.ones(len(names)), draws])
    means, variances = [], []
    for side in (first, ~first):
        n, total, squares = (weights @ np.bincount(group, side * ratios**power) for power in range(3))
        means.append(total / n)
        variances.append((squares / n - (total / n) ** 2) * side.sum() / (side.sum() - 1))
    distances = (means[0] - means[1]) / np.sqrt(np.mean(variances, axis=0) + VARIANCE_FLOOR)
    reach = np.quantile(distances[1:], [0.025, 0.975]) - np.median(distances[1:])
    return distances[0] + np.sqrt(CROSS_VALIDATION) * np.r_[0, reach]


def success_rate(distance: np.ndarray | float, haloes: np.ndarray | float) -> np.ndarray:
    """The chance that the mean of so many haloes is nearer to the right one of two classes."""
    return special.ndtr(np.maximum(distance, 0) * np.sqrt(haloes) / 2)


def haloes_needed(distance: float, level: float) -> int | None:
    """The fewest haloes whose `success_rate` reaches `level`; None if no number does.

    Examples
    --------
    >>> haloes_needed(1.0, 0.95)
    11
    """
    return int(np.ceil((2 * special.ndtri(level) / distance) ** 2)) if distance > 1e-6 else None


def shared_value(
    known: Haloes, values: np.ndarray, n_groups: int, unknown: Haloes, level: float
) -> tuple[float, float, float] | None:
    """The one value behind all unknown haloes, with its interval; None if the data do not bound it.

    A regression shrinks towards the training mean, so the mean of many estimates converges on the wrong
    value. This inverts the line that held-out estimates follow against the truth (Fieller 1954).

    Parameters
    ----------
    known, unknown : Haloes
        Of a regression's estimates, by regressors that saw none of these haloes.
    values : ndarray
        The true value of each known halo.
    n_groups : int
        Independent groups among the known haloes.
    """
    centred, estimates = values - values.mean(), known.means[:, 0]
    squares = centred @ centred
    slope = centred @ estimates / squares
    variance = np.sum((estimates - estimates.mean() - slope * centred) ** 2) / (len(values) - 2)
    offset = unknown.means.mean() - estimates.mean()
    offset_variance = known.mean_covariance(np.array([[variance]]), unknown).item() + variance / n_groups
    t_squared = stats.t.ppf((1 + level) / 2, n_groups - 1) ** 2
    curvature = slope**2 - t_squared * variance / squares
    if slope <= 0 or curvature <= 0:
        return None
    reach = np.sqrt(t_squared * (offset_variance * curvature + offset**2 * variance / squares))
    low, high = values.mean() + (slope * offset + np.array([-reach, reach])) / curvature
    return float(values.mean() + offset / slope), float(low), float(high)

"""The training images nearest to a new one, and whether it is unlike them all."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from featstore.classifiers.normal_scores import LIMIT, fit_knots, normal_scores
from featstore.classifiers.scorers import squared_distances

FALSE_ALARMS = 0.01  # the share of ordinary images that each of the two signs may flag
COMPONENTS = 16
SPREAD_FLOOR = 0.05  # standard deviations; keeps a feature that never varied from deciding alone
FOLDS = 5
CALIBRATION_IMAGES = 2000  # no further fold is measured after this many
KNOT_STEP = 5  # distances need no more than every fifth knot of the learners' scaling
STEPS = 12  # per standard deviation; coordinates are kept in one byte each
QUERY_ROWS = 256


def coarse_knots(matrix: np.ndarray) -> np.ndarray:
    """The knots that `coordinates` needs."""
    return fit_knots(matrix)[::KNOT_STEP]


def coordinates(matrix: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Normal scores in whole STEPS, which go on growing, logarithmically, outside the training range."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        excess = np.nan_to_num(
            (matrix - matrix.clip(knots[0], knots[-1])) / (knots[-1] - knots[0]), posinf=1, neginf=-1
        )
        scores = normal_scores(matrix, knots) + np.sign(excess) * LIMIT * np.log1p(2 * np.abs(excess))
    return np.rint(STEPS * scores).clip(-127, 127).astype(np.float32)


def row_distances(queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The root mean square difference between rows of `coordinates`, in standard deviations."""
    return np.sqrt(squared_distances(queries, points) / points.shape[1]) / STEPS


def image_distances(distances: np.ndarray, query_starts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """From rows to images, whose rows begin at `starts`: each tile's distance to its best match, averaged."""
    if len(starts) < distances.shape[1]:
        distances = np.minimum.reduceat(distances, starts, axis=1)
    if len(query_starts) == len(distances):
        return distances
    return np.add.reduceat(distances, query_starts) / np.diff(query_starts, append=len(distances))[:, None]


def run_starts(images: np.ndarray) -> np.ndarray:
    """Where each run of equal numbers begins."""
    return np.flatnonzero(np.r_[True, images[1:] != images[:-1]])


class Neighbours(NamedTuple):
    """For each new image, its nearest training images, nearest first, and how strange it is."""

    places: np.ndarray
    distances: np.ndarray
    signs: np.ndarray  # (n_images, 2): the least distance and the residual, each over its limit

    @property
    def novelty(self) -> np.ndarray:
        """Above 1 for an image unlike all training images."""
        return self.signs.max(axis=1).astype(float)


@dataclass(frozen=True)
class Neighbourhood:
    """The training images as points, and how far from them an ordinary new image may lie.

    An image is strange if it is far from every point, or if its features do not vary together as theirs do.
    Noise shows mostly in the second way: in the residual from the points' leading principal components.
    """

    knots: np.ndarray
    points: np.ndarray
    starts: np.ndarray  # of each image's rows among the points
    centre: np.ndarray
    axes: np.ndarray
    spread: np.ndarray  # of each feature's residual
    limits: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, images: np.ndarray, groups: np.ndarray, seed: int) -> "Neighbourhood":
        """Set each limit so that FALSE_ALARMS of the images pass it when their group is held out.

        Parameters
        ----------
        matrix : ndarray, shape (n_rows, n_features)
        images, groups : ndarray of int, shape (n_rows,)
            The rows of one image, its tiles, are consecutive. There are two images at least.
        """
        if len(np.unique(groups)) < 2:
            groups = images
        fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        fold = np.unique(fold, return_inverse=True)[1] % FOLDS
        signs = np.empty((0, 2))
        for held in (fold == number for number in np.unique(fold)):
            if len(signs) < CALIBRATION_IMAGES:
                rest = cls._of(matrix[~held], images[~held], np.ones(2))
                signs = np.vstack([signs, rest.nearest(matrix[held], images[held], 1).signs])
        limits = np.quantile(signs, 1 - FALSE_ALARMS, axis=0, method="higher")
        return cls._of(matrix, images, np.maximum(limits, 1 / STEPS))

    @classmethod
    def _of(cls, matrix: np.ndarray, images: np.ndarray, limits: np.ndarray) -> "Neighbourhood":
        knots = coarse_knots(matrix)
        points = coordinates(matrix, knots)
        centre = points.mean(axis=0)
        centred = points - centre
        count = min(COMPONENTS, len(points) // 8, points.shape[1] // 4)  # most of the space must be left over
        axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :count].copy()
        spread = (centred - centred @ axes @ axes.T).std(axis=0) + SPREAD_FLOOR * STEPS
        return cls(knots, points, run_starts(images), centre, axes, spread, limits)

    def nearest(self, matrix: np.ndarray, images: np.ndarray, count: int) -> Neighbours:
        """The `count` nearest training images of each image whose rows these are."""
        cuts = run_starts(images)
        cuts = cuts[run_starts(cuts // QUERY_ROWS)][1:]
        blocks = zip(np.split(matrix, cuts), np.split(images, cuts), strict=True)
        parts = [
            self._nearest(block, run_starts(names), min(count, len(self.starts))) for block, names in blocks
        ]
        return Neighbours(*map(np.concatenate, zip(*parts, strict=True)))

    def _nearest(self, matrix: np.ndarray, starts: np.ndarray, count: int) -> Neighbours:
        queries = coordinates(matrix, self.knots)
        distances = image_distances(row_distances(queries, self.points), starts, self.starts)
        best = np.argpartition(distances, np.arange(count), axis=1)[:, :count]
        least = np.take_along_axis(distances, best, axis=1)
        centred = queries - self.centre
        residuals = np.sqrt((((centred - centred @ self.axes @ self.axes.T) / self.spread) ** 2).mean(axis=1))
        residuals = np.add.reduceat(residuals, starts) / np.diff(starts, append=len(matrix))
        return Neighbours(best, least, np.c_[least[:, 0], residuals] / self.limits)

    def state(self) -> dict[str, np.ndarray]:
        """The arrays that restore this neighbourhood."""
        return vars(self) | {"points": self.points.astype(np.int8)}

    @classmethod
    def restore(cls, state: dict[str, np.ndarray]) -> "Neighbourhood":
        """The neighbourhood whose `state()` this is."""
        return cls(**state | {"points": state["points"].astype(np.float32)})

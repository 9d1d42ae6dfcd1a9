"""The training images nearest to a new one, and whether it is unlike them all."""

from dataclasses import dataclass

import numpy as np

from featstore.classifiers.normal_scores import LIMIT, fit_knots, normal_scores
from featstore.classifiers.scorers import squared_distances

FALSE_ALARMS = 0.01  # the share of ordinary images that may be flagged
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


@dataclass(frozen=True)
class Neighbourhood:
    """The training images as points, and how far from them an ordinary new image may lie."""

    knots: np.ndarray
    points: np.ndarray
    starts: np.ndarray  # of each image's rows among the points
    reach: np.ndarray

    @classmethod
    def fit(cls, matrix: np.ndarray, images: np.ndarray, groups: np.ndarray, seed: int) -> "Neighbourhood":
        """Set the reach so that FALSE_ALARMS of the images lie beyond it when their group is held out.

        Parameters
        ----------
        matrix : ndarray, shape (n_rows, n_features)
        images, groups : ndarray of int, shape (n_rows,)
            The rows of one image, its tiles, are consecutive.
        """
        if len(np.unique(groups)) < 2:
            groups = images
        fold = np.random.default_rng(seed).permutation(groups.max() + 1)[groups]
        fold = np.unique(fold, return_inverse=True)[1] % FOLDS
        distances = np.empty(0)
        for held in (fold == number for number in np.unique(fold)):
            if len(distances) < CALIBRATION_IMAGES and not held.all():
                rest = cls._of(matrix[~held], images[~held], np.inf)
                distances = np.r_[distances, rest.nearest(matrix[held], images[held], 1)[1][:, 0]]
        reach = np.quantile(distances, 1 - FALSE_ALARMS, method="higher") if len(distances) else np.inf
        return cls._of(matrix, images, max(reach, 1 / STEPS))

    @classmethod
    def _of(cls, matrix: np.ndarray, images: np.ndarray, reach: float) -> "Neighbourhood":
        knots = coarse_knots(matrix)
        blocks = np.array_split(matrix, len(matrix) // QUERY_ROWS + 1)
        points = np.concatenate([coordinates(block, knots) for block in blocks])
        return cls(knots, points, run_starts(images), np.array(reach))

    def nearest(self, matrix: np.ndarray, images: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """For each image, the `count` nearest training images and their distances, nearest first."""
        count = min(count, len(self.starts))
        cuts = run_starts(images)
        cuts = cuts[run_starts(cuts // QUERY_ROWS)][1:]
        places, found = [], []
        for block, names in zip(np.split(matrix, cuts), np.split(images, cuts), strict=True):
            rows = row_distances(coordinates(block, self.knots), self.points)
            distances = image_distances(rows, run_starts(names), self.starts)
            best = np.argpartition(distances, count - 1, axis=1)[:, :count]
            order = np.argsort(np.take_along_axis(distances, best, axis=1), axis=1)
            places.append(np.take_along_axis(best, order, axis=1))
            found.append(np.take_along_axis(distances, places[-1], axis=1))
        return np.concatenate(places), np.concatenate(found)

    def state(self) -> dict[str, np.ndarray]:
        """The arrays that restore this neighbourhood."""
        return vars(self) | {"points": self.points.astype(np.int8)}

    @classmethod
    def restore(cls, state: dict[str, np.ndarray]) -> "Neighbourhood":
        """The neighbourhood whose `state()` this is."""
        return cls(**state | {"points": state["points"].astype(np.float32)})

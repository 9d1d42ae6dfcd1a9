"""Training and testing on splits of one selection, whose features are read once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from featstore.analysis.intervals import Rate, rate
from featstore.analysis.selection import Selection
from featstore.analysis.settings import Settings
from featstore.analysis.splits import Split, balanced
from featstore.classifiers import methods
from featstore.classifiers.distances import Rows
from featstore.classifiers.fisher import Weighting, weigh
from featstore.classifiers.moments import moments_by, pool
from featstore.classifiers.wnd import NeighbourModel, class_scores, class_similarities, quick_scores
from featstore.features.catalogue import N_FEATURES
from featstore.progress import progress


class Scored(NamedTuple):
    """Test images and their similarities, for one or several numbers of features."""

    rows: np.ndarray  # the position of each image's first row
    classes: np.ndarray  # the true ones; −1 if unknown
    groups: np.ndarray
    fold: np.ndarray  # which of the splits tested it
    similarities: np.ndarray  # (n_tops, n_images, n_classes)
    totals: np.ndarray  # (n_tops, n_images): the sum of the class scores before they were normalised

    @classmethod
    def join(cls, parts: Sequence["Scored"]) -> "Scored":
        fields = zip(*parts, strict=True)
        return cls(*(np.concatenate(field, axis=int(field[0].ndim > 1)) for field in fields))

    @property
    def predicted(self) -> np.ndarray:
        """Shape (n_tops, n_images). Ties go to the first class."""
        return self.similarities.argmax(axis=-1)

    def part(self, images: np.ndarray, step: int | None = None) -> "Scored":
        """Some of the images, with all the numbers of features or only the `step`-th."""
        steps = slice(None) if step is None else slice(step, step + 1)
        return Scored(*(field[images] if field.ndim == 1 else field[steps, images] for field in self))

    def rate(self) -> Rate | None:
        """The success rate of the images of known class, with the first number of features."""
        known = self.classes >= 0
        return rate((self.predicted[0] == self.classes)[known], self.groups[known]) if known.any() else None


def run_means(values: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each run of equal `keys` starts, and the mean of `values` along their first axis over it."""
    starts = np.flatnonzero(np.diff(keys, prepend=-1))
    if len(starts) == len(keys):
        return starts, values
    sizes = np.diff(starts, append=len(keys)).reshape(-1, *[1] * (values.ndim - 1))
    return starts, np.add.reduceat(values, starts) / sizes.astype(values.dtype)


def method_rows(
    method: str, selection: Selection, matrix: np.ndarray, index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What a method is given of the rows `index`: a position for each of its rows, and their features.

    WND and WNN take every row as it is. The others take the mean over the rotations of each image or tile.
    """
    if method in methods.NEIGHBOUR_METHODS:
        return index, matrix[index]
    return rotation_means(selection, matrix, index)


def rotation_means(
    selection: Selection, matrix: np.ndarray, index: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The first row of each image or tile among the rows `index`, and its mean features over rotations."""
    tiles = selection.rows.select(pl.struct("image", "tile", "channel").rle_id()).to_series().to_numpy()
    starts, means = run_means(matrix[index], tiles[index].astype(np.int64))
    return index[starts], means


class Experiment:
    """A selection with its features in memory.

    Parameters
    ----------
    matrix
        `selection.matrix(snap)`.
    classes
        Other classes for the rows than the selection's own, such as shuffled ones.
    """

    def __init__(
        self, selection: Selection, matrix: np.ndarray, settings: Settings, classes: np.ndarray | None = None
    ) -> None:
        selection.require_classes()
        self.selection, self.matrix, self.settings = selection, matrix, settings
        self.classes = selection["class"] if classes is None else classes
        self._fisher: dict[bytes, Weighting] = {}
        self._models: dict[bytes, methods.Model] = {}

    def with_settings(self, settings: Settings) -> "Experiment":
        """The same rows under another method or number of features, sharing the Fisher scores."""
        other = Experiment(self.selection, self.matrix, settings, self.classes)
        other._fisher = self._fisher
        return other

    def training(self, split: Split) -> np.ndarray:
        """The rows of a split that are trained on."""
        return balanced(self.selection, split).train if self.settings.balance else split.train

    def fisher(self, splits: Sequence[Split]) -> list[Weighting]:
        """The Fisher scores of each split. Splits given together share one pass over the rows."""
        new = {
            key: self.training(split)
            for split in splits
            if (key := split.train.tobytes()) not in self._fisher
        }
        if new:
            # A cell holds the rows that have one class and are trained on by the same splits.
            member = np.zeros((len(self.classes), len(new)), bool)
            for column, rows in enumerate(new.values()):
                member[rows, column] = True
            cells = pl.DataFrame(member).select(pl.struct(pl.lit(self.classes), pl.all()).rank("dense"))
            _, examples, cell = np.unique(
                cells.to_series().to_numpy(), return_index=True, return_inverse=True
            )
            moments = moments_by(self.matrix, np.where(member.any(axis=1), cell, -1))
            for key, used in zip(new, member[examples].T, strict=True):
                classes = np.where(used, self.classes[examples], -1)
                parts = [np.flatnonzero(classes == name) for name in np.unique(classes[used])]
                self._fisher[key] = weigh([pool([moments[int(cell)] for cell in part]) for part in parts])
        return [self._fisher[split.train.tobytes()] for split in splits]

    def weighting(self, split: Split, top: int) -> Weighting:
        """The `top` best features of a split, best first, as changed by any weights in the settings."""
        (scores,) = self.fisher([split])
        best = scores.best(top)
        if self.settings.weights is None:
            return best
        given = np.tile(
            np.array(self.settings.weights)[self.selection.features], len(self.selection.channels)
        )
        own = np.zeros_like(given)
        own[best.features] = best.weights
        weights = {"replace": given, "add": own + given, "subtract": own - given}[self.settings.weights_mode]
        return scores._replace(weights=weights.clip(0)).best(max(1, int((weights > 0).sum())))

    def score(self, splits: Sequence[Split], tops: Sequence[int], quick: bool = False) -> Scored:
        """Train and test on each split, keeping each of an increasing list of numbers of features.

        With `quick`, the predictions are the same but the similarities may be good to only four digits.
        """
        if self.settings.method in methods.NEIGHBOUR_METHODS:
            self.fisher(splits)
            parts = [self._neighbours(split, tops, quick) for split in splits]
        else:
            parts = []
            with progress(f"Training {self.settings.method}", len(splits), "splits") as advance:
                for split in splits:
                    parts.append(self._learners(split, tops))
                    advance(1)
        scored = Scored.join([self._by_image(fold, splits[fold], *part) for fold, part in enumerate(parts)])
        return scored.part(np.argsort(scored.rows))

    def model(self, split: Split, top: int) -> methods.Model:
        """The classifier trained on a split. The last one is kept, since training can take minutes."""
        key = split.train.tobytes() + str(top).encode()
        if key not in self._models:
            method = self.settings.method
            rows, matrix = self._inputs(self.training(split), top)
            classes = np.unique(self.classes[rows], return_inverse=True)[1]
            model: methods.Model
            if method in methods.NEIGHBOUR_METHODS:
                best = self.weighting(split, top)
                model = NeighbourModel(method, *best, matrix.take(best.features, axis=1), classes)
            else:
                limit = None if top == self.matrix.shape[1] else top
                groups = self.selection["group"][rows]
                model = methods.fit(
                    method, matrix, classes, groups=groups, top=limit, seed=self.settings.seed
                )
            self._models = {key: model}
        return self._models[key]

    def _inputs(self, index: np.ndarray, top: int) -> tuple[np.ndarray, np.ndarray]:
        """`method_rows`. Where `auto` may use every feature, the statistics of the pixels follow them."""
        selection, settings = self.selection, self.settings
        rows, matrix = method_rows(settings.method, selection, self.matrix, index)
        everything = top == selection.n_columns and len(selection.features) == N_FEATURES
        if settings.method == "auto" and settings.pixels and everything and selection.descriptors.available:
            matrix = np.hstack([matrix, selection.descriptors.matrix(selection.channel_ids().T[rows])])
        return rows, matrix

    def _by_image(self, fold: int, split: Split, rows: np.ndarray, scores: np.ndarray) -> Scored:
        """Average the rows of each image. A class that the split's training lacks has similarity 0."""
        images = self.selection["image"][rows]
        similarities = np.zeros((len(rows), len(scores), len(self.selection.classes)))
        similarities[..., np.unique(self.classes[split.train])] = class_similarities(scores).swapaxes(0, 1)
        starts, similarities = run_means(similarities, images)
        _, totals = run_means(scores.sum(axis=-1).T, images)
        first = rows[starts]
        facts = (self.classes[first], self.selection["group"][first], np.full(len(first), fold))
        return Scored(first, *facts, similarities.swapaxes(0, 1), totals.T)

    def _neighbours(self, split: Split, tops: Sequence[int], quick: bool) -> tuple[np.ndarray, np.ndarray]:
        train, origins = self.training(split), self.selection["origin"]
        weighting = self.weighting(split, tops[-1])
        # The best class of each row does not settle that of an image with several.
        single = len(np.unique(self.selection["image"][split.test])) == len(split.test)
        return split.test, (quick_scores if quick and single else class_scores)(
            self.settings.method,
            weighting,
            Rows(self.matrix, train, origins),
            np.unique(self.classes[train], return_inverse=True)[1],
            Rows(self.matrix, split.test, origins),
            [*tops[:-1], len(weighting.features)],
        )

    def _learners(self, split: Split, tops: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
        rows, matrix = self._inputs(split.test, tops[-1])
        models = (self.model(split, top) for top in tops)
        return rows, np.array([model.similarities(matrix[:, model.features]) for model in models])

"""Cross-validation of a linear discriminant on pixels, holding out whole areas."""

import copy
from functools import reduce

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._moments import Moments
from cypix.classifiers._softmax import softmax
from cypix.classifiers.linear import LinearDiscriminant
from cypix.models.pixel.examples import Sample

FOLDS = 4

_TYPICAL_LOG_ODDS = 20


def spatial_folds(sample: Sample) -> Array:
    """Cut each class into compact quarters: scattered pixels would share their windows.

    A class with fewer pixels than folds is in fold -1, which is never held out.
    """
    folds = np.full(len(sample.classes), -1)
    for k in np.unique(sample.classes):
        parts = [np.flatnonzero(sample.classes == k)]
        if len(parts[0]) >= FOLDS:
            while len(parts) < FOLDS:
                parts = [half for part in parts for half in _halves(sample.places, part)]
            for fold, part in enumerate(parts):
                folds[part] = fold
    return folds


def _halves(places: Array, members: Array) -> list[Array]:
    images, rows, columns = places[members].T
    along = rows if rows.std() > columns.std() else columns
    return np.array_split(members[np.lexsort((along, images))], 2)


class Holdout:
    """A table of features, ready for the held-out scores of any columns and shrinkage."""

    def __init__(self, values: Array, classes: Array, folds: Array):
        self.count = int(classes.max()) + 1
        self._rows = classes, folds
        self.parts = self._by_fold(values)
        self.tables = [values[folds == fold] for fold in range(FOLDS)]
        self.classes = np.concatenate([classes[folds == fold] for fold in range(FOLDS)])

    def also_trained_on(self, values: Array) -> "Holdout":
        """A copy that also learns from other values of these pixels, but is not tested on them."""
        other = copy.copy(self)
        other.parts = list(map(Moments.merged, self.parts, self._by_fold(values)))
        return other

    def _by_fold(self, values: Array) -> list[Moments]:
        classes, folds = self._rows
        return [
            Moments.of(values[folds == fold], classes[folds == fold], self.count)
            for fold in (*range(FOLDS), -1)
        ]

    def moments(self) -> Moments:
        """The moments of the whole table."""
        return reduce(Moments.merged, self.parts)

    def scores(self, shrinkage: float, columns: Array | None = None) -> Array:
        """Each held-out pixel's scores under equal priors, in the order of `classes`."""
        kept = slice(None) if columns is None else columns
        scores = []
        for fold, table in enumerate(self.tables):
            counts, means, scatter = reduce(
                Moments.merged, self.parts[:fold] + self.parts[fold + 1 :]
            )
            rule = LinearDiscriminant(shrinkage=shrinkage, priors="equal")
            rule._fit_moments(
                np.arange(self.count), Moments(counts, means[:, kept], scatter[kept][:, kept])
            )
            scores.append(table[:, kept] @ rule.coef_.T + rule.intercept_)
        joined = np.concatenate(scores)
        return joined if self.count > 2 else np.column_stack([np.zeros(len(joined)), joined])

    def confusion(self, scores: Array) -> Array:
        """The share of each true class (row) that `scores` give to each class (column)."""
        counts = confusion(self.classes, scores.argmax(axis=1), self.count)
        return counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)

    def error(self, scores: Array) -> float:
        """The mean of the classes' error rates."""
        shares = self.confusion(scores)
        return float(shares.sum() - shares.trace()) / self.count

    def temperature(self, scores: Array) -> float:
        """The divisor of scores that makes them honest log odds.

        Without errors the best divisor would be 0, so a typical pixel's log odds are capped.
        """
        if not len(scores):
            return 1.0
        weights = 1 / np.bincount(self.classes)[self.classes]

        def loss(temperature: float) -> float:
            truth = softmax(scores / temperature)[np.arange(len(scores)), self.classes]
            return -float(weights @ np.log(np.maximum(truth, 1e-6)))

        second, first = np.sort(scores, axis=1)[:, -2:].T
        least = max(float(np.median(first - second)) / _TYPICAL_LOG_ODDS, 0.25)
        return float(min(least * 1.5 ** np.arange(16), key=loss))


def confusion(truth: Array, predicted: Array, count: int) -> Array:
    """Counts by true class (row) and predicted class (column)."""
    return np.bincount(truth.astype(np.intp) * count + predicted, minlength=count**2).reshape(
        count, count
    )


def mean_overlap(matrix: Array) -> float:
    """The mean over classes of intersection over union, which an erased small class ruins."""
    union = matrix.sum(axis=0) + matrix.sum(axis=1) - matrix.diagonal()
    return float(np.mean(matrix.diagonal() / np.where(union > 0, union, 1)))

"""Kernel ridge regression of class indicators, which sets itself by cross-validation."""

from typing import Any, NamedTuple

import numpy as np

from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array, stored_number
from cypix.classifiers._classifier import Classifier
from cypix.classifiers._feature_space import Blocks, FeatureSpace, familiar_distance, nearest_others
from cypix.classifiers._softmax import softmax
from cypix.classifiers._table import batches, check_examples
from cypix_ext.classify import scores as kernels

MAX_EXEMPLARS = 600  # the kernel matrix of these and their copies is inverted, in cubic time

# Cross-validation would choose a narrower kernel, which does worse on images unlike those it saw.
_WIDTH = 4.0
_RIDGES = (1e-3, 1e-2, 1e-1, 1.0)  # the first is used where nothing can be held out
_TEMPERATURES = (0.25, *(2 ** (-step / 4) for step in range(-4, 25)))

# This many familiar distances beyond the first, half of the probability is spread evenly.
_HALF_TRUST = 0.5


class Copies(NamedTuple):
    """Augmented training rows, and for each the place of its original among the `exemplars`."""

    rows: Array
    originals: Array


def exemplars(indices: Array) -> Array:
    """At most `MAX_EXEMPLARS` rows, seeded, with each class as evenly represented as it can be."""
    if (classes := int(indices.max()) + 1) > MAX_EXEMPLARS:
        raise ValueError(
            f"the default classifier takes at most {MAX_EXEMPLARS} classes, not {classes}: give "
            "classifier=KNeighbors(1)"
        )
    order = np.random.default_rng(0).permutation(len(indices))
    order = order[np.argsort(indices[order], kind="stable")]
    ranks = np.arange(len(order)) - np.searchsorted(indices[order], indices[order])
    return np.sort(order[np.argsort(ranks, kind="stable")[:MAX_EXEMPLARS]])


class KernelRidgeClassifier(Classifier):
    """Ridge regression of class indicators on the similarities to exemplary training rows.

    A similarity is `1 / (1 + d^2 / width_)^2`, for the distance d in a `FeatureSpace`. Unlike a
    linear rule, it lets a class have several looks. The ridge gives the least squared error
    in cross-validation, and the temperature the least log loss. For a row that is further
    from every exemplar than `familiar_distance_`, the probabilities move towards being equal.

    Args:
        blocks: The blocks of the `FeatureSpace`.

    Attributes:
        ridge_, temperature_: What was chosen.
        familiar_distance_: The distance within which 99% of the exemplars have another.
        accuracy_: The share of the held-out rows that were classified right; NaN if there were
            none.
    """

    space_: FeatureSpace
    points_: Array
    coef_: Array
    intercept_: Array
    width_: float
    ridge_: float
    temperature_: float
    familiar_distance_: float
    accuracy_: float

    _kind = "kernel_ridge"
    _saved = (
        *(*Classifier._saved, "space", "points", "coef", "intercept"),
        *("width", "ridge", "temperature", "familiar_distance", "accuracy"),
    )

    def __init__(self, blocks: Blocks):
        self.blocks = [(kind, width, weight) for kind, width, weight in blocks]  # plain, to save

    @atomic_fit
    def cross_fit(self, X: Any, y: Any, folds: Array, copies: Copies | None = None) -> Array:
        """Learn from rows and their labels, and return each row's held-out class scores.

        Args:
            X: A table of shape (rows, columns).
            y: The label of each row.
            folds: The cross-validation fold of each row. A row with a negative one is never held
                out, and its scores are NaN.
            copies: Augmented rows. They are learned too, and held out with their originals.
        """
        table, classes, indices = check_examples(X, y)
        self.classes_, self.n_features_in_ = classes, table.shape[1]
        self.intercept_, self.width_ = np.full(len(classes), 1 / len(classes)), _WIDTH
        originals = chosen = exemplars(indices)
        rows, class_targets = table[chosen], np.eye(len(classes)) - self.intercept_
        if copies is not None:
            rows = np.concatenate([rows, copies.rows])
            originals = np.concatenate([chosen, chosen[copies.originals]])
        self.space_ = FeatureSpace(self.blocks).fit(table)
        self.points_ = self.space_.points(rows)
        squares = self.space_.squared_distances(self.points_, self.points_)
        kernel, targets = _similarities(squares, self.width_), class_targets[indices[originals]]
        fit = _best_fit(kernel, targets, folds[originals])

        held_out, weights = np.full((len(table), len(classes)), np.nan), fit.weights
        held_out[chosen] = fit.scores[: len(chosen)]
        if len(others := np.delete(np.arange(len(table)), chosen)):
            # The other rows are fitted too, by weights on the exemplars alone (Nystrom's method).
            normal, moments = kernel.T @ kernel + fit.ridge * kernel, kernel.T @ targets
            for part in batches(len(others), max(self.points_.shape), 2**22):
                batch = others[part]
                near = _similarities(self._squares(table[batch]), self.width_)
                normal += near.T @ near
                moments += near.T @ class_targets[indices[batch]]
                held_out[batch] = fit.held_out_scores(near, folds[batch])
            normal[np.diag_indices_from(normal)] *= 1 + 1e-12  # exemplars may be equal
            weights = np.linalg.solve(normal, moments)
        self.coef_, self.ridge_ = np.ascontiguousarray(weights.T), fit.ridge

        right = (held_out.argmax(axis=1) == indices)[folds >= 0]
        self.accuracy_ = float(right.mean()) if right.size else np.nan
        held = folds[originals] >= 0
        self.temperature_ = _temperature(fit.scores[held], indices[originals[held]], len(right))
        to_others = np.where(chosen[:, None] == originals, 0, squares[: len(chosen)])
        self.familiar_distance_ = familiar_distance(nearest_others(to_others)[1])
        return held_out

    @on_snapshot
    def predict(self, X: Any) -> Array:
        """The class of each row of the table `X`. A tie goes to the lowest class."""
        return self.classes_[self._scores(X)[0].argmax(axis=1)]

    @on_snapshot
    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row of the table `X`, as (rows, classes)."""
        scores, distances = self._scores(X)
        excess = np.maximum(distances / self.familiar_distance_ - 1, 0) / _HALF_TRUST
        trust = 1 / (1 + excess * excess)[:, None]
        return trust * softmax(scores / self.temperature_) + (1 - trust) / len(self.classes_)

    def _squares(self, table: Array) -> Array:
        return self.space_.squared_distances(self.space_.points(table), self.points_)

    def _scores(self, X: Any) -> tuple[Array, Array]:
        """Each row's class scores, and its distance from the nearest exemplar or copy."""
        table = self._check_queries(X)
        scores, nearest = np.empty((len(table), len(self.classes_))), np.empty(len(table))
        for rows in batches(len(table), max(self.points_.shape)):
            squares = self._squares(table[rows])
            near, nearest[rows] = _similarities(squares, self.width_), squares.min(axis=1)
            kernels.linear(near, self.coef_, self.intercept_, scores[rows])
        return scores, np.sqrt(nearest)

    def _check_state(self) -> None:
        super()._check_state()
        width, classes = self.n_features_in_, len(self.classes_)
        space = self.space_
        expect(self, "space_", isinstance(space, FeatureSpace) and len(space.means_) == width)
        count = len(stored_array(self, "points_", "i2", (None, width)))
        stored_array(self, "coef_", "f8", (classes, count), -1e100, 1e100)
        stored_array(self, "intercept_", "f8", (classes,), 0, 1)
        for name in ("width_", "ridge_", "temperature_"):
            stored_number(self, name, float, 1e-9, 1e9)
        stored_number(self, "familiar_distance_", float, 1e-100, np.inf)


def _similarities(squares: Array, width: float) -> Array:
    """The rational quadratic kernel: like a Gaussian, but with no exp, whose last bit varies."""
    return np.square(width / (width + squares))


class _Fit(NamedTuple):
    """A fit with one ridge, with its cross-validation.

    Attributes:
        error: The sum of the squared errors of `scores`.
        weights: The weight of each point for each class.
        scores: Each point's scores from the fit without its fold; NaN if it is never held out.
        weights_without: For each fold, the weights of that fit.
    """

    error: float
    ridge: float
    weights: Array
    scores: Array
    weights_without: dict[int, Array]

    def held_out_scores(self, similarities: Array, folds: Array) -> Array:
        """The scores of other rows than the points, each from the fit without its fold."""
        scores = np.full((len(folds), self.weights.shape[1]), np.nan)
        for fold in np.unique(folds[folds >= 0]).tolist():
            held = folds == fold
            scores[held] = similarities[held] @ self.weights_without.get(fold, self.weights)
        return scores


def _fit_with_ridge(kernel: Array, targets: Array, folds: Array, ridge: float) -> _Fit:
    inverse = np.linalg.inv(kernel + ridge * np.eye(len(kernel)))
    weights, scores, without = inverse @ targets, np.full(targets.shape, np.nan), {}
    for fold in np.unique(folds[folds >= 0]).tolist():
        # A block of the inverse gives exactly what a refit without these points would.
        held = np.flatnonzero(folds == fold)
        residuals = np.linalg.solve(inverse[np.ix_(held, held)], weights[held])
        scores[held] = targets[held] - residuals
        without[fold] = weights - inverse[held].T @ residuals
    return _Fit(np.nansum(np.square(scores - targets)), ridge, weights, scores, without)


def _best_fit(kernel: Array, targets: Array, folds: Array) -> _Fit:
    """Raise the ridge for as long as the held-out error falls."""
    best = _fit_with_ridge(kernel, targets, folds, _RIDGES[0])
    for ridge in _RIDGES[1:]:
        if (rival := _fit_with_ridge(kernel, targets, folds, ridge)).error >= best.error:
            break
        best = rival
    return best


def _temperature(scores: Array, truth: Array, independent: int) -> float:
    """The temperature of least log loss on the held-out scores of `independent` originals."""
    count, classes = scores.shape
    if not count:
        return _TEMPERATURES[0]
    # As if one more row had been wrong (Platt 1999), so that few rows never give certainty.
    doubt = 1 / (independent + 2)
    wanted = np.where(np.arange(classes) == truth[:, None], 1 - doubt, doubt / (classes - 1))
    losses = [-(wanted * np.log(softmax(scores / t) + 1e-300)).sum() for t in _TEMPERATURES]
    return _TEMPERATURES[np.argmin(losses)]

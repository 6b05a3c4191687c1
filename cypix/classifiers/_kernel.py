"""The least-squares discriminant in a kernel's space, which sets itself by cross-validation."""

from typing import Any, NamedTuple, Self

import numpy as np

from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array, stored_number
from cypix.classifiers._classifier import Classifier
from cypix.classifiers._softmax import softmax
from cypix.classifiers._space import Blocks, Space
from cypix.classifiers._table import batches, check_examples
from cypix_ext.classify import scores as kernels

MAX_EXEMPLARS = 600

# The first of each is used where nothing can be held out.
_WIDTHS = (4.0, 1.0, 16.0)
_RIDGES = (1e-3, 1e-2, 1e-1)
_TEMPERATURES = (0.25, *(2 ** (-step / 4) for step in range(-4, 25)))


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


class KernelDiscriminant(Classifier):
    """Ridge regression of class indicators on the similarities to exemplary training rows.

    A similarity is `1 / (1 + d^2 / width_)^2`, for the distance d in `Space`. Unlike a linear
    rule, it lets a class have several looks. The width and ridge give the least squared error on
    rows left out one at a time, and the temperature the least log loss on them.

    Args:
        blocks: As for `Space`; by default, each column is standardised.

    Attributes:
        width_, ridge_, temperature_: What was chosen.
        accuracy_: The share of the left-out rows that were classified right; NaN if no class has
            two rows.
    """

    space_: Space
    points_: Array
    coef_: Array
    intercept_: Array
    width_: float
    ridge_: float
    temperature_: float
    accuracy_: float

    _kind = "kernel_discriminant"
    _saved = (
        "classes",
        "n_features_in",
        "feature_names_in",
        "space",
        "points",
        "coef",
        "intercept",
        "width",
        "ridge",
        "temperature",
        "accuracy",
    )

    def __init__(self, blocks: Blocks | None = None):
        self.blocks = blocks

    def fit(self, X: Any, y: Any, copies: Array | None = None) -> Self:
        """Learn from the rows of `X` and their labels `y`.

        `copies`, of shape (copies, exemplars, columns), are altered forms of the `exemplars`.
        They are learned too, and left out together with their originals.
        """
        table, classes, indices = check_examples(X, y)
        chosen, space = exemplars(indices), Space(self.blocks or [("columns", table.shape[1])])
        forms = [table[chosen], *([] if copies is None else copies)]
        points = space.fit(table).points(np.concatenate(forms))
        squares = np.concatenate(
            [space.squares(part, points) for part in np.split(points, len(forms))]
        )
        intercepts = np.full(len(classes), 1 / len(classes))
        targets = np.eye(len(classes)) - intercepts
        best = _choose(squares, targets[indices[chosen]], indices[chosen])
        self.space_, self.points_, self.intercept_ = space, points, intercepts
        self.width_, self.ridge_, weights = best.width, best.ridge, best.weights
        if len(chosen) < len(table):
            # The other rows are fitted too, by weights on the exemplars alone (Nystrom's method).
            near, others = _similar(squares, best.width), np.delete(np.arange(len(table)), chosen)
            normal = near.T @ near + best.ridge * near
            moments = near.T @ np.tile(targets[indices[chosen]], (len(forms), 1))
            for rows in batches(len(others), max(points.shape)):
                near = self._similarities(table[others[rows]])
                normal += near.T @ near
                moments += near.T @ targets[indices[others[rows]]]
            normal[np.diag_indices_from(normal)] *= 1 + 1e-12  # exemplars may be equal
            weights = np.linalg.solve(normal, moments)
        self.coef_ = np.ascontiguousarray(weights.T)
        self.temperature_, self.accuracy_ = _calibrate(best.scores, best.truth)
        self.classes_, self.n_features_in_ = classes, table.shape[1]
        return self

    def predict(self, X: Any) -> Array:
        """The class of each row of `X`. A tie goes to the lowest class."""
        best = self._scores(X).argmax(axis=1)
        return self.classes_[best]

    def predict_proba(self, X: Any) -> Array:
        """The probability of each class for each row, as (rows, classes)."""
        return softmax(self._scores(X) / self.temperature_)

    def _similarities(self, table: Array) -> Array:
        return _similar(self.space_.squares(self.space_.points(table), self.points_), self.width_)

    def _scores(self, X: Any) -> Array:
        table = self._check_queries(X)
        scores = np.empty((len(table), len(self.classes_)))
        for rows in batches(len(table), max(self.points_.shape), 2**19):
            near = self._similarities(table[rows])
            kernels.linear(near, self.coef_, self.intercept_, scores[rows])
        return scores

    def _check_state(self) -> None:
        super()._check_state()
        width, classes = self.n_features_in_, len(self.classes_)
        expect(self, "space_", type(self.space_) is Space and len(self.space_.means_) == width)
        count = len(stored_array(self, "points_", "i2", (None, width)))
        stored_array(self, "coef_", "f8", (classes, count), -1e100, 1e100)
        stored_array(self, "intercept_", "f8", (classes,), 0, 1)
        for name in ("width_", "temperature_"):
            stored_number(self, name, float, 1e-9, 1e9)


def _similar(squares: Array, width: float) -> Array:
    """The rational quadratic kernel: like a Gaussian, but with no exp, whose last bit varies."""
    return np.square(width / (width + squares))


class _Trial(NamedTuple):
    """A fit, with the scores and classes of the originals that could be left out."""

    error: float
    width: float
    ridge: float
    weights: Array
    scores: Array
    truth: Array


def _choose(squares: Array, targets: Array, indices: Array) -> _Trial:
    """The best ridge at the first width, and then the best width at that ridge."""
    count = len(indices)
    forms = np.arange(len(squares)).reshape(-1, count).T  # each original's rows
    # Leaving out a class's only row would teach nothing about the settings.
    tested = np.bincount(indices)[indices] > 1
    forms = forms[tested]

    def trial(width: float, ridge: float) -> _Trial:
        inverse = np.linalg.inv(_similar(squares, width) + ridge * np.eye(len(squares)))
        weights = inverse @ np.tile(targets, (len(squares) // count, 1))
        # The residuals that a group of rows would have if it were left out, with no refit.
        residuals = np.linalg.solve(inverse[forms[:, :, None], forms[:, None]], weights[forms])
        scores = targets[tested] - residuals[:, 0]
        return _Trial(np.square(residuals).sum(), width, ridge, weights, scores, indices[tested])

    best = trial(_WIDTHS[0], _RIDGES[0])
    for ridge in _RIDGES[1:]:
        if (rival := trial(best.width, ridge)).error >= best.error:
            break
        best = rival
    for width in _WIDTHS[1:]:
        if (rival := trial(width, best.ridge)).error < best.error:
            return rival
    return best


def _calibrate(scores: Array, truth: Array) -> tuple[float, float]:
    """The temperature of least log loss, and the accuracy."""
    count, classes = scores.shape
    if not count:
        return _TEMPERATURES[0], np.nan
    # As if one more row had been wrong (Platt 1999), so that few rows never give certainty.
    doubt = 1 / (count + 2)
    wanted = np.where(np.arange(classes) == truth[:, None], 1 - doubt, doubt / (classes - 1))
    losses = [-(wanted * np.log(softmax(scores / t) + 1e-300)).sum() for t in _TEMPERATURES]
    return _TEMPERATURES[np.argmin(losses)], float(np.mean(scores.argmax(axis=1) == truth))

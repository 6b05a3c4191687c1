"""The linear discriminant of Ahuja, Rosenfeld and Haralick (1980)."""

from typing import Any, Self

import numpy as np

from cypix._core.checks import check_choice, check_real, check_sequence
from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array, stored_number
from cypix.classifiers._classifier import Classifier
from cypix.classifiers._discriminants import fisher, least_squares
from cypix.classifiers._moments import Moments
from cypix.classifiers._softmax import softmax
from cypix.classifiers._table import (
    batches,
    check_examples,
    check_labels,
    check_several,
    check_table,
)
from cypix_ext.classify import scores as kernels

MAX_COLUMNS = 16_384


class LinearDiscriminant(Classifier):
    """Classify a row x by the greatest of the scores `coef_ @ x + intercept_`.

    Two classes have one score, and a positive one picks the second. The fit needs only class
    means and one scatter matrix, so `partial_fit` on batches equals `fit` on them all.

    Args:
        method: "fisher" weights class k by `inv(C) @ mean[k]`, where C is the covariance within
            classes, and cuts by the class means and priors. "least_squares" is `pinv([X 1]) @ c`,
            where c is +1 for the class's rows and -1 for the others.
        shrinkage: For "fisher", how far C moves toward its diagonal: from 0 to 1, or "auto" to
            estimate it from the data.
        priors: None for the classes' shares of the rows, "equal", or a number for each class, in
            sorted order.

    Attributes:
        classes_: The sorted labels.
        coef_: Weights, (1, columns) for two classes and otherwise (classes, columns).
        intercept_: A number for each row of `coef_`.
        shrinkage_: The shrinkage that was used.
        temperature_: Probabilities are `softmax(scores / temperature_)`. It is 1 for "fisher".

    Example:
        >>> model = LinearDiscriminant("least_squares").fit([[0], [1], [1]], ["a", "b", "b"])
        >>> model.coef_.round(6).tolist(), model.intercept_.round(6).tolist()
        ([[2.0]], [-1.0])
        >>> model.predict([[0.4], [0.6]]).tolist()
        ['a', 'b']

    Ahuja, Rosenfeld and Haralick, "Neighbor gray levels as features in pixel classification", 1980.
    """

    coef_: Array
    intercept_: Array
    shrinkage_: float
    temperature_: float
    counts_: Array
    means_: Array
    scatter_: Array | None

    _kind = "linear_discriminant"
    _saved = (
        *(*Classifier._saved, "coef", "intercept", "shrinkage", "temperature"),
        *("counts", "means", "scatter"),
    )

    def __init__(
        self, method: str = "fisher", *, shrinkage: float | str = "auto", priors: Any = None
    ) -> None:
        self.method = method
        self.shrinkage = shrinkage
        self.priors = priors

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Learn from labelled rows, forgetting any earlier fit.

        Args:
            X: A table of finite real numbers, of shape (rows, columns).
            y: A whole number or a string for each row. There must be two or more classes.
        """
        table, classes, indices = check_examples(X, y)
        return self._learn(classes, _moments(table, indices, len(classes)))._note_column_names(X)

    @atomic_fit
    def partial_fit(self, X: Any, y: Any, classes: Any = None) -> Self:
        """Learn from more rows, as if `fit` had been given them with the earlier ones.

        Args:
            X: A table of finite real numbers, of shape (rows, columns).
            y: The label of each row. A batch may hold only one class, or new ones.
            classes: Labels to list in `classes_` already. None is predicted until it has rows.
        """
        fitted = self.__sklearn_is_fitted__()
        table = self._check_queries(X) if fitted else check_table(X)
        labels = check_labels(y, len(table))
        named = [self.classes_] if fitted else []
        if classes is not None:
            named.append(check_labels(classes, name="classes"))
        known = _union([np.unique(labels), *named])
        moments = _moments(table, np.searchsorted(known, labels), len(known))
        if fitted:
            if self.scatter_ is None:
                raise ValueError("this model did not keep its running sums: call fit instead")
            earlier = Moments(self.counts_, self.means_, self.scatter_)
            places = np.searchsorted(known, self.classes_)
            moments = earlier.renumbered(places, len(known)).merged(moments)
        self._learn(known, moments)
        return self if fitted else self._note_column_names(X)

    @on_snapshot
    def decision_function(self, X: Any) -> Array:
        """The scores, as float64: (rows,) for two classes, and otherwise (rows, classes).

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
        """
        table = self._check_queries(X)
        check_several(int(np.count_nonzero(self.counts_)))
        # Users may assign weights of their own.
        weights = np.require(self.coef_, np.float64, ["C", "A"])
        intercepts = np.require(self.intercept_, np.float64, ["C", "A"])
        expect(self, "coef_", weights.shape == (self._score_count(), table.shape[1]))
        expect(self, "intercept_", intercepts.shape == weights.shape[:1])
        exact = np.float32 if np.can_cast(table.dtype, np.float32) else np.float64
        scores = np.empty((len(table), len(weights)))
        for rows in batches(len(table), weights.size):
            kernels.linear(
                np.require(table[rows], exact, ["C", "A"]), weights, intercepts, scores[rows]
            )
        return scores[:, 0] if len(weights) == 1 else scores

    @on_snapshot
    def predict(self, X: Any) -> Array:
        """The class of each row. A tie goes to the lowest class.

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
        """
        scores = self.decision_function(X)
        return self.classes_.take(scores > 0 if scores.ndim == 1 else scores.argmax(axis=1))

    @on_snapshot
    def predict_proba(self, X: Any) -> Array:
        """The probability of each of `classes_`, as float64 of shape (rows, classes).

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
        """
        scores = self.decision_function(X)
        with np.errstate(over="ignore"):
            scores /= self.temperature_
        if scores.ndim == 1:
            scores = np.column_stack([np.zeros_like(scores), scores])
        return softmax(scores)

    def _fit_moments(self, classes: Array, moments: Moments) -> Self:
        """Fit from the sums of the sorted `classes`. The scatter, which is large, is not kept."""
        check_several(int(np.count_nonzero(moments.counts)))
        self._learn(np.asarray(classes), moments).scatter_ = None
        return self

    def _learn(self, classes: Array, moments: Moments) -> Self:
        method = check_choice("method", self.method, ("fisher", "least_squares"))
        shrinkage = _check_shrinkage(self.shrinkage)
        priors = _check_priors(self.priors, moments.counts)
        if not (np.isfinite(moments.means).all() and np.isfinite(moments.scatter).all()):
            raise ValueError("the training rows have NaN, infinity or huge values: mask or rescale")
        if method == "fisher":
            rule = fisher(moments, priors, shrinkage)
        else:
            rule = least_squares(moments, priors)
        self.classes_, self.n_features_in_ = classes, moments.means.shape[1]
        self.coef_, self.intercept_ = rule.weights.copy("C"), rule.intercepts.copy()
        self.shrinkage_, self.temperature_ = rule.shrinkage, rule.temperature
        self.counts_ = moments.counts.astype(np.int64)
        self.means_, self.scatter_ = np.array(moments.means, np.float64, order="C"), moments.scatter
        return self

    def _score_count(self) -> int:
        return 1 if len(self.classes_) == 2 else len(self.classes_)

    def _check_state(self) -> None:
        super()._check_state()
        classes, columns = len(self.classes_), self.n_features_in_
        stored_array(self, "coef_", "float64", (self._score_count(), columns))
        stored_array(self, "intercept_", "float64", (self._score_count(),))
        expect(self, "counts_", stored_array(self, "counts_", "int64", (classes,), low=0).any())
        stored_array(self, "means_", "float64", (classes, columns))
        if getattr(self, "scatter_", ...) is not None:
            stored_array(self, "scatter_", "float64", (columns, columns))
        stored_number(self, "shrinkage_", float, 0, 1)
        stored_number(self, "temperature_", float, 1e-300, 1e300)


def _moments(table: Array, indices: Array, classes: int) -> Moments:
    if table.shape[1] > MAX_COLUMNS:
        raise ValueError(f"X has {table.shape[1]} columns: select at most {MAX_COLUMNS}")
    return Moments.of(table, indices, classes)


def _union(label_sets: list[Array]) -> Array:
    """The sorted labels of all the sets, which NumPy must not turn into strings or round."""
    known = np.unique(np.concatenate(label_sets))
    if set(known.tolist()) != {label for labels in label_sets for label in labels.tolist()}:
        kinds = " and ".join(sorted({str(labels.dtype) for labels in label_sets}))
        raise ValueError(f"labels must be of one type in every batch, not {kinds}")
    return known


def _check_shrinkage(shrinkage: Any) -> float | None:
    if not isinstance(shrinkage, str):
        return check_real("shrinkage", shrinkage, 0, 1)
    if shrinkage != "auto":
        raise ValueError(f"shrinkage must be 'auto' or a number from 0 to 1, not {shrinkage!r}")
    return None


def _check_priors(priors: Any, counts: Array) -> Array:
    """Priors that sum to 1, and are 0 for a class without rows."""
    if priors is None:
        return counts / counts.sum()
    if isinstance(priors, str):
        if priors != "equal":
            raise ValueError(f"priors must be None, 'equal' or numbers, not {priors!r}")
        priors = [1] * len(counts)
    given = [check_real("priors", p, 0, 1e100) for p in check_sequence("priors", priors, "numbers")]
    if len(given) != len(counts):
        raise ValueError(
            f"priors has {len(given)} numbers for {len(counts)} classes: give one a class, and "
            "name them all in partial_fit's classes"
        )
    shares = np.where(counts > 0, given, 0)
    if not shares.any():
        raise ValueError("priors are 0 for every class that has rows: raise one")
    return shares / shares.sum()

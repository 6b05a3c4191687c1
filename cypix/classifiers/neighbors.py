"""Exact k-nearest neighbours, and Wilson's editing."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np

from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.types import Array, Progress
from cypix.classifiers._index import NeighborIndex, spans
from cypix.classifiers._indexed import IndexedClassifier
from cypix.classifiers._table import check_examples
from cypix.classifiers._votes import Votes, check_k, count_votes, votes_of_others


class KNeighbors(IndexedClassifier):
    """Classify a row by the majority of the k nearest training rows.

    The search is exact, and the order of the training rows never matters: all rows at the k-th
    distance share the remaining votes equally, and a tied vote goes to the lowest class.

    Args:
        k: The number of neighbours, up to 4,096.
        metric: "euclidean", "manhattan", or for histograms "hellinger",
            `sqrt(sum((sqrt(a) - sqrt(b))**2) / 2)`, or "chi_square", `sum((a - b)**2 / (a + b))`.

    Attributes:
        classes_: The sorted labels.

    Example:
        >>> model = KNeighbors(k=2).fit([[0], [2], [2], [2]], ["a", "a", "b", "b"])
        >>> model.predict([[0.5]]).tolist(), model.predict_proba([[0.5]]).round(3).tolist()
        (['a'], [[0.667, 0.333]])

    Cover and Hart, "Nearest neighbor pattern classification", 1967.
    """

    _kind = "k_neighbors"

    def __init__(self, k: int = 5, metric: str = "euclidean") -> None:
        self.k = k
        self.metric = metric

    @atomic_fit
    def fit(self, X: Any, y: Any) -> Self:
        """Index a copy of labelled rows, forgetting any earlier fit.

        Args:
            X: A table of finite real numbers, of shape (rows, columns).
            y: A whole number or a string for each row. There must be two or more classes.
        """
        table, classes, indices = check_examples(X, y)
        check_k(self.k, len(table))
        self.index_ = NeighborIndex(self.metric).fit(table, indices)
        self.classes_, self.n_features_in_ = classes, table.shape[1]
        return self._note_column_names(X)

    @on_snapshot
    def predict(self, X: Any, *, workers: int = 1, progress: Progress = None) -> Array:
        """The class of each row.

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table, k = self._check_search(X, self.k)
        predicted = np.empty(len(table), self.classes_.dtype)
        for votes in self._votes(table, k, workers, progress):
            predicted[votes.queries] = self.classes_[votes.numerators(k).argmax(axis=1)]
        return predicted

    @on_snapshot
    def predict_proba(self, X: Any, *, workers: int = 1, progress: Progress = None) -> Array:
        """Each class's share of each row's k votes, as float64 of shape (rows, classes).

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table, k = self._check_search(X, self.k)
        shares = np.empty((len(table), len(self.classes_)))
        for votes in self._votes(table, k, workers, progress):
            shares[votes.queries] = votes.shares(k)
        return shares

    @on_snapshot
    def kneighbors(
        self, X: Any, k: int | None = None, *, workers: int = 1, progress: Progress = None
    ) -> tuple[Array, Array]:
        """Find each row's nearest training rows.

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
            k: How many to find; by default the model's own `k`.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.

        Returns:
            Their float64 distances and their int64 row numbers, both of shape (rows, k). The
            nearest comes first, and of rows equally near, the one that came first in `fit`.
        """
        table, k = self._check_search(X, self.k if k is None else k)
        index = self.index_
        starts = np.cumsum(index.weights_) - index.weights_
        distances, rows = np.empty((len(table), k)), np.empty((len(table), k), np.int64)
        for found in index.nearest(table, k, workers, progress):
            copies = np.minimum(index.weights_[found.points], k)
            members = index.members_[spans(starts[found.points], copies)]
            owners, sums = np.repeat(found.owners, copies), np.repeat(found.distances, copies)
            firsts = np.searchsorted(owners, np.arange(len(found.queries)))
            nearest = np.lexsort((members, sums, owners))[firsts[:, None] + np.arange(k)]
            distances[found.queries], rows[found.queries] = sums[nearest], members[nearest]
        if index.metric in ("euclidean", "hellinger"):
            distances = np.sqrt(distances / 2 if index.metric == "hellinger" else distances)
        return distances, rows

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = self.metric in ("hellinger", "chi_square")
        return tags

    def _check_search(self, X: Any, k: Any) -> tuple[Array, int]:
        return self._check_queries(X), check_k(k, len(self.index_.members_))

    def _votes(self, table: Array, k: int, workers: int, progress: Progress) -> Iterator[Votes]:
        searches = self.index_.nearest(table, k, workers, progress)
        return count_votes(self.index_, searches, len(self.classes_))


def edit_neighbors(
    X: Any,
    y: Any,
    k: int = 3,
    *,
    metric: str = "euclidean",
    workers: int = 1,
    progress: Progress = None,
) -> tuple[Array, Array]:
    """Drop, all at once, every row that the majority of its k nearest others misclassifies.

    This clears mislabelled rows from a training set. All rows at the k-th distance share the
    remaining votes equally, and a tied vote goes to the lowest class.

    Args:
        X: A table of finite real numbers, of shape (rows, columns).
        y: A whole number or a string for each row. There must be two or more classes.
        k: The number of neighbours, up to 4,096.
        metric: "euclidean", "manhattan", or for histograms "hellinger" or "chi_square".
        workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
        progress: A function to call with the share of the work that is done, from 0 to 1.

    Returns:
        The rows of `X` and the labels of `y` that are kept, in their order.

    Example:
        >>> X = [[0], [1], [2], [3], [10], [11], [12]]
        >>> edit_neighbors(X, [0, 0, 1, 0, 1, 1, 1])[0].ravel().tolist()
        [0, 1, 3, 10, 11, 12]

    Wilson, "Asymptotic properties of nearest neighbor rules using edited data", 1972.
    """
    table, classes, indices = check_examples(X, y)
    k = check_k(k, len(table) - 1, "other rows")
    index = NeighborIndex(metric).fit(table, indices)
    kept = np.empty(len(table), bool)
    searches = index.nearest(table, k + 1, workers, progress)
    for votes in votes_of_others(index, searches, indices, len(classes)):
        kept[votes.queries] = votes.numerators(k).argmax(axis=1) == indices[votes.queries]
    return table[kept], classes[indices[kept]]

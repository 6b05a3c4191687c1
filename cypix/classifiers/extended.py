"""The extended nearest neighbour rule of Tang and He (2015)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from cypix._core.snapshots import atomic_fit, on_snapshot
from cypix._core.threads import run
from cypix._core.types import Array, Progress
from cypix._saving.checks import expect, stored_array, stored_number
from cypix.classifiers._index import MAX_K, NeighborIndex
from cypix.classifiers._indexed import IndexedClassifier
from cypix.classifiers._table import batches, check_examples
from cypix.classifiers._votes import check_k, count_votes, votes_of_others

# Shares are summed in fixed point, so that the order of rows and queries changes no bit.
_ONE = 2**32


class ExtendedNeighbors(IndexedClassifier):
    """Classify a row by its k nearest rows, and also by the rows that would count it among theirs.

    Class i has n_i rows, and T_i is the share of their neighbours that are of class i too. Of a
    query's neighbours, k_i are of class i; a_i rows of class i would take it among their k (it
    wins ties), and b_i of those would drop a neighbour of class i. The query gets the class j
    that leaves the classes most coherent, which is the one with the greatest

        (a_j - b_j + k_j - k T_j) / ((n_j + 1) k) - sum over i != j of b_i / (n_i k).

    Distances are Euclidean. Rows at the k-th distance count in equal shares, as in `KNeighbors`.

    Args:
        k: The number of neighbours, up to 4,096.

    Attributes:
        classes_: The sorted labels.
        counts_, coherence_: Each class's n_i and T_i.

    Example:
        The query is nearest to the tight class, but only the loose one would accept it.

        >>> model = ExtendedNeighbors(k=1).fit(
        ...     [[0], [0.1], [0.2], [3], [6], [9]], ["tight"] * 3 + ["loose"] * 3
        ... )
        >>> model.predict([[1.2]]).tolist()
        ['loose']

    Tang and He, "ENN: extended nearest neighbor method for pattern recognition", 2015.
    """

    k_: int
    counts_: Array
    coherence_: Array
    radii_: Array  # each point's squared distance to its k-th neighbour
    losses_: Array  # the share of its own class among the rows at that distance, in fixed point

    _kind = "extended_neighbors"
    _saved = (*IndexedClassifier._saved, "k", "counts", "coherence")

    def __init__(self, k: int = 3) -> None:
        self.k = k

    @atomic_fit
    def fit(self, X: Any, y: Any, *, workers: int = 1, progress: Progress = None) -> Self:
        """Index a copy of labelled rows, and find each one's neighbours.

        Args:
            X: A table of finite real numbers, of shape (rows, columns).
            y: A whole number or a string for each row. There must be two or more classes.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table, classes, indices = check_examples(X, y)
        k = check_k(self.k, len(table) - 1, "other rows")
        index = NeighborIndex().fit(table, indices)
        radii, losses, alike = np.empty((3, len(index.points_)))
        searches = index.nearest(index.points_, k + 1, workers, progress)
        for votes in votes_of_others(index, searches, index.labels_, len(classes)):
            own = np.arange(len(votes.queries)), index.labels_[votes.queries]
            radii[votes.queries] = votes.radii
            losses[votes.queries] = votes.tied[own] / votes.tied.sum(axis=1)
            alike[votes.queries] = votes.shares(k)[own]
        totals = np.zeros(len(classes), np.int64)
        np.add.at(totals, index.labels_, _fixed(alike) * index.weights_)
        self.classes_, self.n_features_in_ = classes, table.shape[1]
        self.index_, self.k_, self.counts_ = index, k, np.bincount(indices)
        self.coherence_ = totals / _ONE / self.counts_
        self.radii_, self.losses_ = radii.copy(), _fixed(losses)
        return self._note_column_names(X)

    @on_snapshot
    def predict(self, X: Any, *, workers: int = 1, progress: Progress = None) -> Array:
        """The class of each row. A tie goes to the lowest class.

        Args:
            X: A table of shape (rows, columns), with the columns that `fit` had.
            workers: The number of threads; -1 is every usable CPU. Results do not depend on it.
            progress: A function to call with the share of the work that is done, from 0 to 1.
        """
        table = self._check_queries(X)
        parts = batches(len(table), max(16, table.shape[1] / 4, 2 * len(self.classes_)))
        chosen = run(lambda rows: self._choose(table[rows], workers), parts, progress=progress)
        return self.classes_[np.concatenate(list(chosen))]

    def _choose(self, queries: Array, workers: int) -> Array:
        n, k = self.counts_, self.k_
        gains = np.empty((len(queries), len(n)))
        for votes in count_votes(self.index_, self.index_.nearest(queries, k, workers), len(n)):
            gains[votes.queries] = k * (votes.shares(k) - self.coherence_)
        accepting, losing = self._reverse_neighbors(queries, workers)
        # The docstring's score, times k, plus the sum of b_i / n_i over all classes.
        scores = (accepting + gains + losing / n) / (n + 1)
        rounding = 2 * (k + 1) / _ONE / (n.min() + 1)
        return (scores >= scores.max(axis=1, keepdims=True) - rounding).argmax(axis=1)

    def _reverse_neighbors(self, queries: Array, workers: int) -> tuple[Array, Array]:
        """a and b, as (queries, classes): each training point looks for queries in its radius."""
        training = self.index_
        targets = NeighborIndex().fit(queries, np.zeros(len(queries), np.int64))
        accepting, losing = np.zeros((2, len(targets.points_), len(self.classes_)), np.int64)
        for found in targets.within(training.points_, self.radii_, workers):
            seekers = found.queries[found.owners]
            cells, weights = (found.points, training.labels_[seekers]), training.weights_[seekers]
            np.add.at(accepting, cells, weights)
            np.add.at(losing, cells, weights * self.losses_[seekers])
        points = targets.point_of_each_row()
        return accepting[points], losing[points] / _ONE

    def _fields(self) -> dict[str, Any]:
        # These could be derived, but only by searching for every row's neighbours again.
        points = self.index_.point_of_each_row()
        by_row = {"squared_radii": self.radii_[points], "own_shares": self.losses_[points] / _ONE}
        return super()._fields() | by_row

    def _restore(self, fields: Mapping[str, Any]) -> None:
        others = dict(fields)
        radii, shares = others.pop("squared_radii"), others.pop("own_shares")
        super()._restore(others)
        index = self.index_
        expect(self, "radii_", radii.shape == shares.shape == index.members_.shape)
        expect(
            self, "losses_", shares.dtype == np.float64 and 0 <= shares.min() <= shares.max() <= 1
        )
        rows = index.members_[np.cumsum(index.weights_) - 1]  # one for each point
        self.radii_, self.losses_ = radii[rows], _fixed(shares[rows])
        stored_array(self, "radii_", "float64", rows.shape, 0)

    def _check_state(self) -> None:
        super()._check_state()
        index, classes = self.index_, len(self.classes_)
        expect(self, "index_", index.metric == "euclidean")
        stored_number(self, "k_", int, 1, min(len(index.members_) - 1, MAX_K))
        stored_array(self, "counts_", "int64", (classes,), 1, len(index.members_))
        stored_array(self, "coherence_", "float64", (classes,), 0, 1)


def _fixed(shares: Array) -> Array:
    return np.rint(shares * _ONE).astype(np.int64)

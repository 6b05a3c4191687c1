"""The votes of nearest neighbours, in integers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_int
from cypix._core.types import Array
from cypix.classifiers._index import MAX_K, Found, NeighborIndex
from cypix.classifiers._table import batches


class Votes(NamedTuple):
    """Rows nearer than the k-th distance have a vote each, and those at it share the rest."""

    queries: Array
    radii: Array  # the k-th distance
    nearer: Array  # (queries, classes) numbers of rows
    tied: Array

    def numerators(self, k: int) -> Array:
        """Each class's votes, times the number of tied rows so that they are whole."""
        ones = np.ones((self.tied.shape[1], 1), np.int64)
        return self.nearer * (self.tied @ ones) + self.tied * (k - self.nearer @ ones)

    def shares(self, k: int) -> Array:
        """Each class's share of the votes."""
        return self.numerators(k) / (k * self.tied.sum(axis=1, keepdims=True))


def check_k(k: object, rows: int, of: str = "training rows") -> int:
    """`k` as a number of neighbours that `rows` rows can supply."""
    count = check_int("k", k, 1, MAX_K)
    if count > rows:
        raise ValueError(f"k is {count}, but there are only {rows} {of}: lower k")
    return count


def count_votes(index: NeighborIndex, searches: Iterator[Found], classes: int) -> Iterator[Votes]:
    """The votes in what `index.nearest` finds."""
    for queries, radii, owners, points, distances in searches:
        is_tied = distances == radii[owners]
        for part in batches(len(queries), 2 * classes):
            items = slice(*np.searchsorted(owners, [part.start, part.stop]))
            n, voters = part.stop - part.start, points[items]
            cells = (is_tied[items] * n + owners[items] - part.start) * classes
            counts = np.bincount(
                cells + index.labels_[voters], index.weights_[voters], 2 * n * classes
            )
            yield Votes(queries[part], radii[part], *counts.astype(np.int64).reshape(2, n, classes))


def votes_of_others(
    index: NeighborIndex, searches: Iterator[Found], labels: Array, classes: int
) -> Iterator[Votes]:
    """The votes for indexed rows, of class indices `labels`, from a search for one more than k."""
    for votes in count_votes(index, searches, classes):
        own = np.arange(len(votes.queries)), labels[votes.queries]
        votes.nearer[own] -= votes.radii > 0
        votes.tied[own] -= votes.radii == 0
        yield votes

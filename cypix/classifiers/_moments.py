"""The running sums from which a linear discriminant is fitted."""

from functools import reduce
from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._table import batches


class Moments(NamedTuple):
    """Class sizes, class means, and the scatter about those means, pooled over classes.

    Nothing is summed about zero, so an offset in the data costs no accuracy.
    """

    counts: Array  # (classes,) int64
    means: Array  # (classes, columns); 0 for an empty class
    scatter: Array  # (columns, columns)

    @classmethod
    def of(cls, X: Array, class_indices: Array, classes: int) -> "Moments":
        """The moments of the rows of `X`, whose classes are numbered from 0 to `classes - 1`."""
        rows, columns = X.shape
        if rows == 0:
            counts = np.zeros(classes, np.int64)
            return cls(counts, np.zeros((classes, columns)), np.zeros((columns, columns)))
        # A narrow batch stays in cache. A wide one needs rows enough to pay for merging it.
        cells = min(max(2**17, 4 * columns**2), 2**21)
        parts = (
            cls._of_batch(X[part], class_indices[part], classes)
            for part in batches(rows, columns, cells)
        )
        return reduce(cls.merged, parts)

    @classmethod
    def _of_batch(cls, X: Array, class_indices: Array, classes: int) -> "Moments":
        indices = class_indices.astype(np.min_scalar_type(classes))  # narrow keys sort by radix
        counts = np.bincount(indices, minlength=classes).astype(np.int64)
        centred = X.take(np.argsort(indices, kind="stable"), axis=0).astype(np.float64, copy=False)
        means, ends = np.zeros((classes, X.shape[1])), np.cumsum(counts)
        for k in np.flatnonzero(counts):
            members = centred[ends[k] - counts[k] : ends[k]]
            # Measured from a member, a constant column has a scatter of exactly 0.
            origin = members[0].copy()
            members -= origin
            shift = np.ones(len(members)) @ members / len(members)
            members -= shift
            means[k] = origin + shift
        return cls(counts, means, centred.T @ centred)

    def merged(self, other: "Moments") -> "Moments":
        """The moments of both sets of rows together (Chan, Golub and LeVeque 1979)."""
        counts = self.counts + other.counts
        share = (other.counts / np.maximum(counts, 1))[:, None]
        gap = other.means - self.means
        between = gap * np.sqrt(self.counts[:, None] * share)
        scatter = between.T @ between
        scatter += self.scatter
        scatter += other.scatter
        return Moments(counts, self.means + gap * share, scatter)

    def renumbered(self, places: Array, classes: int) -> "Moments":
        """The same moments among `classes` classes, where class k has become `places[k]`."""
        counts, means = np.zeros(classes, np.int64), np.zeros((classes, self.means.shape[1]))
        counts[places], means[places] = self.counts, self.means
        return Moments(counts, means, self.scatter)

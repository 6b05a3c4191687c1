"""Exact search for the nearest rows of a table.

A tree of float32 coordinates, centred and turned to their principal axes where the metric allows,
finds every row that rounding leaves in doubt. Distances in float64, from the rows as given, then
decide. So the tree, and the BLAS that helps to build and enter it, affect only speed.
"""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from cypix._core.checks import check_choice
from cypix._core.estimator import Estimator
from cypix._core.threads import run, stage
from cypix._core.types import Array, Progress
from cypix.classifiers._table import batches
from cypix.classifiers._tree import LANES, bounding_boxes, group_equal_rows, split_into_leaves
from cypix_ext.classify import nearest as kernels

MAX_K = 4_096
MAX_COLUMNS = 2**20

_TERMS = {
    "euclidean": kernels.SQUARES,
    "manhattan": kernels.ABSOLUTE,
    "hellinger": kernels.SQUARES,  # of square roots
    "chi_square": kernels.CHI_SQUARE,
}

_LEADING = slice(kernels.BOX_COLUMNS)  # the coordinates by which the tree splits
_ROUNDING = 2.0**-24  # of float32
_EXTENT = 1e6  # the rows' greatest coordinate: squares have room both above and below
_TYPICAL_EXTENT = 1e3  # but a typical row's is at least this, however far a few others lie
_FAR = kernels.FAR  # coordinates are clipped to this


class Found(NamedTuple):
    """The neighbours of some queries. Distances are sums of terms, before any root."""

    queries: Array  # their numbers
    radii: Array  # the k-th distance of each
    # Then one item for each query and point no further apart than that, query by query:
    owners: Array  # an index into `queries`
    points: Array
    distances: Array


class NeighborIndex(Estimator):
    """A table's rows, ready to be searched. Rows equal in values and label become one point.

    Attributes:
        points_, labels_, weights_: Each point's values, class index, and number of rows.
        members_: The rows' numbers, point by point.
        centre_, scale_, axes_: Coordinates are `(x - centre_) * scale_` along `axes_`, which is a
            rotation or an order of the columns.
        leaves_, boxes_, split_columns_, split_values_: The tree.
    """

    def __init__(self, metric: str = "euclidean") -> None:
        self.metric = metric

    def fit(self, table: Array, labels: Array) -> Self:
        """Index a checked table, whose rows have the class indices `labels`."""
        check_choice("metric", self.metric, _TERMS)
        if table.shape[1] > MAX_COLUMNS:
            raise ValueError(f"X has {table.shape[1]} columns: select at most {MAX_COLUMNS}")
        narrow = np.can_cast(table.dtype, np.float32) and self.metric != "hellinger"
        values = self._values(table, np.float32 if narrow else np.float64)
        members, starts = group_equal_rows(values, labels)
        distinct = members[starts]
        self._choose_coordinates(values, distinct)

        parts = batches(len(distinct), table.shape[1])
        order, self.split_columns_, self.split_values_ = split_into_leaves(
            np.concatenate([self._coordinates(values[distinct[part]], _LEADING) for part in parts])
        )
        self.points_, self.labels_ = values[distinct[order]], labels[distinct[order]]
        self.weights_ = np.diff(starts, append=len(members))[order]
        self.members_ = members[spans(starts[order], self.weights_)]

        self.leaves_ = np.empty((len(self.split_columns_), table.shape[1], LANES), np.float32)
        for part in batches(len(self.leaves_), self.leaves_[0].size):
            # The last point repeats to fill its leaf.
            rows = self.points_.take(
                np.arange(part.start * LANES, part.stop * LANES), 0, mode="clip"
            )
            self.leaves_[part] = (
                self._coordinates(rows).reshape(-1, LANES, table.shape[1]).swapaxes(1, 2)
            )
        self.boxes_ = bounding_boxes(self.leaves_)
        return self

    def point_of_each_row(self) -> Array:
        """For each row of the indexed table, the point that stands for it."""
        points = np.empty(len(self.members_), np.int64)
        points[self.members_] = np.repeat(np.arange(len(self.points_)), self.weights_)
        return points

    def training_rows(self) -> tuple[Array, Array]:
        """A table and its class indices, from which `fit` makes this index again."""
        points = self.point_of_each_row()
        values = self.points_[points]
        # The root of a rounded square is the number itself, so Hellinger's points keep their bits.
        return values * values if self.metric == "hellinger" else values, self.labels_[points]

    def nearest(
        self, table: Array, k: int, workers: int = 1, progress: Progress = None
    ) -> Iterator[Found]:
        """For each row of `table`, the points within the distance of its k-th nearest row."""
        return self._search(table, k, np.broadcast_to(np.inf, len(table)), workers, progress)

    def within(self, table: Array, radii: Array, workers: int = 1) -> Iterator[Found]:
        """For each row of `table`, the points within its radius."""
        return self._search(table, 0, radii, workers, None)

    def _search(
        self, table: Array, k: int, radii: Array, workers: int, progress: Progress
    ) -> Iterator[Found]:
        points, columns = self.points_.shape
        report = stage(progress, 0, 1)
        homes = np.concatenate(
            list(run(partial(self._homes, table), batches(*table.shape), workers))
        )
        # Queries that start in the same leaf go on to the same others, so they go together.
        pending = np.concatenate(
            [np.argsort(homes[part]) + part.start for part in batches(len(table), 8)]
        )
        capacity, done = 2 * k + LANES, 0
        # Ties can leave a query more candidates than it has room for. It goes again, with more.
        while len(pending):
            capacity = min(capacity, points)
            # A query's share of a task's limits on screening, deciding and memory, at worst.
            terms = points * (64 + columns * (3 if self.metric == "chi_square" else 1))
            share = max(terms / 4e9, capacity * columns / 1e8, (capacity + k + columns) / 2**19)
            tasks = [pending[part] for part in batches(len(pending), share, 1)]
            search = partial(self._search_batch, table, homes, radii, k, capacity)
            crowded = []
            for found, others in run(search, tasks, workers):
                crowded.append(others)
                if len(found.queries):
                    yield found
                    done += len(found.queries)
                if report:
                    report(done / len(table))
            pending, capacity = np.concatenate(crowded), 8 * capacity

    def _homes(self, table: Array, rows: slice) -> Array:
        leading = self._coordinates(self._values(table[rows], np.float64), _LEADING)
        homes = np.empty(len(leading), np.int64)
        kernels.find_homes(self.split_columns_, self.split_values_, leading, homes)
        return homes

    def _search_batch(
        self, table: Array, homes: Array, radii: Array, k: int, capacity: int, queries: Array
    ) -> tuple[Found, Array]:
        """What was found, and the queries with more than `capacity` candidates."""
        values = self._values(table[queries], np.float64)
        heaps = np.repeat(radii[queries, None], max(k, 1), axis=1)
        candidates, counts = self._screen(values, homes[queries], heaps, k, capacity)
        fits = counts >= 0
        room = int(counts[fits].sum())
        points, distances = np.empty(room, np.int64), np.empty(room)
        kernels.decide(
            _TERMS[self.metric], self.points_, self.weights_, values, candidates, counts, k,
            heaps, points, distances,
        )  # fmt: skip
        owners = np.repeat(np.arange(np.count_nonzero(fits)), counts[fits])
        kept = slice(len(owners))
        found = Found(queries[fits], heaps[fits, 0], owners, points[kept], distances[kept])
        return found, queries[~fits]

    def _screen(
        self, values: Array, homes: Array, heaps: Array, k: int, capacity: int
    ) -> tuple[Array, Array]:
        """Each query's candidates, and their count: -1 if they do not fit."""
        term, (n, columns) = _TERMS[self.metric], values.shape
        coordinates = self._coordinates(values)
        # Rounding moves a query, and any point near it, in proportion to its size, and a sum of
        # terms in proportion to their number. Both bounds are doubled; 1e-9 covers underflow.
        sizes = np.abs(coordinates) @ np.ones(columns)
        slacks = 8 * _ROUNDING * (np.sqrt(sizes) if term == kernels.CHI_SQUARE else sizes)
        slacks = np.where(sizes < _FAR / 2, slacks + 1e-9 * columns, np.inf)
        stretch = 1 + 4 * _ROUNDING * (columns + 8)
        with np.errstate(over="ignore", under="ignore"):
            scaled_heaps = heaps * self.scale_ ** (2 if term == kernels.SQUARES else 1)
        candidates, counts = np.empty((n, capacity), np.int64), np.empty(n, np.int64)
        kernels.screen(
            term, self.leaves_, self.boxes_, self.weights_, coordinates, homes, k, slacks,
            stretch, scaled_heaps, candidates, np.empty((n, capacity), np.float32), counts,
        )  # fmt: skip
        return candidates, counts

    def _values(self, table: Array, dtype: type) -> Array:
        """The numbers between which the metric's terms are taken."""
        values = np.require(table, dtype, ["C", "A"])
        if self.metric in ("hellinger", "chi_square") and values.min() < 0:
            raise ValueError(
                f"Negative values in data: the {self.metric} metric is for histograms, so shift X "
                "or choose 'euclidean' or 'manhattan'"
            )
        return np.sqrt(values) if self.metric == "hellinger" else values

    def _choose_coordinates(self, values: Array, distinct: Array) -> None:
        term, columns = _TERMS[self.metric], values.shape[1]
        step = 1 + len(distinct) // min(2048 + columns, 2**23 // columns)
        sample = values[distinct[::step]].astype(np.float64)
        middle = np.median(sample[:: 1 + len(sample) // 128], axis=0)
        self.centre_ = np.zeros(columns) if term == kernels.CHI_SQUARE else middle
        extent = max((values.max(0) - self.centre_).max(), (self.centre_ - values.min(0)).max())
        sample -= middle
        sizes = np.abs(sample).max(axis=1)
        if sizes.any():
            extent = min(extent, np.median(sizes[sizes > 0]) * (_EXTENT / _TYPICAL_EXTENT))
        self.scale_ = _EXTENT / max(float(extent), 1e-90)
        sample *= self.scale_
        sample.clip(-_EXTENT, _EXTENT, out=sample)
        sample -= sample.mean(axis=0)
        # A rotation costs a query as much as `columns` more rows would.
        if term == kernels.SQUARES and columns <= min(len(distinct) // 2, 2048):
            self.axes_ = np.linalg.eigh(sample.T @ sample)[1][:, ::-1].copy()
        else:
            self.axes_ = np.argsort(-np.abs(sample).sum(axis=0))

    def _coordinates(self, values: Array, which: slice = slice(None)) -> Array:
        moved = values - self.centre_
        moved *= self.scale_
        axes = self.axes_[..., which]
        turned = moved @ axes if axes.ndim == 2 else moved.take(axes, axis=1)
        return turned.clip(-_FAR, _FAR, out=turned).astype(np.float32)


def spans(starts: Array, lengths: Array) -> Array:
    """The ranges of these starts and lengths, one after another."""
    ends = np.cumsum(lengths)
    return np.repeat(starts - ends + lengths, lengths) + np.arange(ends[-1])

"""Rows of unlike features as points between which distance means something."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from cypix._core.checks import check_choice, check_int, check_real
from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array, stored_number
from cypix._saving.saved import Saved
from cypix.classifiers._table import batches
from cypix_ext.classify import distances as kernels

Blocks = Sequence[tuple[str, int, float]]

_KINDS = ("shares", "vector", "columns")
_LARGEST = 2**15 - 1  # of a coordinate. Training rows stay within a quarter of it
_FAMILIAR_SHARE = 0.99  # of the training points lie within the familiar distance of another
_CACHED_CELLS = 2**17  # points are widened to float64 in pieces that stay in the cache
_FEW_QUERIES = 6  # with more, a matrix product repays that widening


class Block(NamedTuple):
    """A run of columns that belong together.

    Attributes:
        kind: "shares" are histograms, whose square roots are taken; a "vector" keeps its
            proportions; "columns" are each standardised.
        width: The number of columns.
        weight: The block's share of the squared distance, relative to the others.
    """

    kind: str
    width: int
    weight: float = 1.0


class FeatureSpace(Saved):
    """Coordinates in which the variance of each block, over the training rows, is its weight.

    They are 16-bit integers, so that sums of their products are exact in any order, and BLAS gives
    the same bits on every CPU.

    Args:
        blocks: The blocks, which cover the columns in order.

    Attributes:
        means_, scales_: A coordinate is `(value - means_) * scales_`, rounded.
        unit_: The root mean square distance of the training points from their mean.
    """

    means_: Array
    scales_: Array
    unit_: float

    _kind = "feature_space"
    _saved = ("means", "scales", "unit")

    def __init__(self, blocks: Blocks):
        self.blocks = [(kind, width, weight) for kind, width, weight in blocks]  # plain, to save

    def fit(self, table: Array) -> Self:
        """Learn the centre and the scales from finite rows."""
        values = self._rooted(table)
        self.means_ = values.mean(axis=0)
        values -= self.means_
        variances = np.einsum("ij,ij->j", values, values) / len(values)
        variances[variances <= (1e-12 * self.means_) ** 2] = 0  # constant but for rounding
        for block, span in self._spans():
            part = variances[span]
            part[:] = part * np.count_nonzero(part) if block.kind == "columns" else part.sum()
            part /= block.weight
        scales = 1 / np.sqrt(np.where(variances > 1e-280, variances, np.inf))
        values *= scales
        stretch = _LARGEST / 4 / max(values.max(), -values.min(), 1e-9)
        self.scales_ = scales * stretch
        self.unit_ = max(float(np.linalg.norm(values) * stretch / len(values) ** 0.5), 1.0)
        return self

    def points(self, table: Array) -> Array:
        """The coordinates of finite rows."""
        points = np.empty(table.shape, np.int16)
        for rows in batches(*table.shape):
            with np.errstate(over="ignore"):
                values = (self._rooted(table[rows]) - self.means_) * self.scales_
            points[rows] = np.rint(np.clip(values, -_LARGEST, _LARGEST))
        return points

    def squared_distances(self, queries: Array, points: Array) -> Array:
        """From each of a few queries to each point, in units of `unit_`."""
        squares = np.empty((len(queries), len(points)))
        if len(queries) <= _FEW_QUERIES:
            rows_of = partial(np.require, requirements=["C", "A"])
            kernels.squared_distances(rows_of(queries), rows_of(points), squares)
            return squares / (self.unit_ * self.unit_)
        left = queries.astype(np.float64)
        for rows in batches(len(points), points.shape[1], max(_CACHED_CELLS, left.size)):
            right = points[rows].astype(np.float64)
            squares[:, rows] = np.einsum("ij,ij->i", right, right) - 2 * (left @ right.T)
        squares += np.einsum("ij,ij->i", left, left)[:, None]
        return np.maximum(squares, 0) / (self.unit_ * self.unit_)

    def _spans(self) -> Iterator[tuple[Block, slice]]:
        start = 0
        for kind, width, weight in self.blocks:
            block = Block(
                check_choice("a block's kind", kind, _KINDS),
                check_int("a block's width", width, 1),
                check_real("a block's weight", weight, 1e-9, 1e9),
            )
            yield block, slice(start, start + block.width)
            start += block.width

    def _rooted(self, table: Array) -> Array:
        values = table.astype(np.float64)
        for block, span in self._spans():
            if block.kind == "shares":
                values[:, span] = np.sqrt(np.maximum(values[:, span], 0))
        return values

    def _check_state(self) -> None:
        width = len(stored_array(self, "means_", "f8", (None,)))
        stored_array(self, "scales_", "f8", (width,))
        stored_number(self, "unit_", float, 1, 1e100)
        expect(self, "blocks", sum(block.width for block, _ in self._spans()) == width)


def nearest_others(squares: Array) -> tuple[Array, Array]:
    """For each row of squared distances, the column of the least and that distance.

    Zeros, which are a point itself and its duplicates, count as infinite.
    """
    others = np.where(squares > 0, squares, np.inf)
    return others.argmin(axis=1), np.sqrt(others.min(axis=1))


def familiar_distance(distances: Array) -> float:
    """The 99th percentile of the training points' distances to their nearest others."""
    ordered = np.sort(distances[distances < np.inf])
    if not ordered.size:  # all training points are equal, so any other is far
        return 1e-6
    return float(ordered[math.ceil(_FAMILIAR_SHARE * len(ordered)) - 1])

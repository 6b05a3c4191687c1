"""Rows of unlike features as points between which distance means something."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from cypix._core.checks import check_choice, check_int
from cypix._core.types import Array
from cypix._saving.checks import expect, stored_array, stored_number
from cypix._saving.saved import Saved
from cypix.classifiers._table import batches

Blocks = Sequence[tuple[str, int]]

_KINDS = ("shares", "vector", "columns")
_LARGEST = 2**15 - 1  # of a coordinate. Training rows stay within a quarter of it


class Space(Saved):
    """Coordinates in which each block of columns has the same variance over the training rows.

    They are 16-bit integers, so that sums of their products are exact in any order, and BLAS gives
    the same bits on every CPU.

    Args:
        blocks: The (kind, width) of each run of columns. "shares" are histograms, whose square
            roots are taken; a "vector" keeps its proportions; "columns" are each standardised.

    Attributes:
        unit_: The root mean square distance of the training points from their mean.
    """

    means_: Array
    scales_: Array
    unit_: float

    _kind = "space"
    _saved = ("means", "scales", "unit")

    def __init__(self, blocks: Blocks):
        self.blocks = blocks

    def fit(self, table: Array) -> Self:
        """Learn the centre and the scales from finite rows."""
        values = self._rooted(table)
        self.means_ = values.mean(axis=0)
        values -= self.means_
        variances = np.einsum("ij,ij->j", values, values) / len(values)
        variances[variances <= (1e-12 * self.means_) ** 2] = 0  # constant but for rounding
        for kind, span in self._spans():
            part = variances[span]
            part[:] = part * np.count_nonzero(part) if kind == "columns" else part.sum()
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

    def squares(self, queries: Array, points: Array) -> Array:
        """The squared distance, in units, from each of a few queries to each point."""
        left, squares = queries.astype(np.float64), np.empty((len(queries), len(points)))
        for rows in batches(len(points), points.shape[1], 2**19):
            right = points[rows].astype(np.float64)
            squares[:, rows] = np.einsum("ij,ij->i", right, right) - 2 * (left @ right.T)
        squares += np.einsum("ij,ij->i", left, left)[:, None]
        return np.maximum(squares, 0) / (self.unit_ * self.unit_)

    def _spans(self) -> list[tuple[str, slice]]:
        spans, start = [], 0
        for kind, width in self.blocks:
            stop = start + check_int("a block's width", width, 1)
            spans.append((check_choice("a block's kind", kind, _KINDS), slice(start, stop)))
            start = stop
        return spans

    def _rooted(self, table: Array) -> Array:
        values = table.astype(np.float64)
        for kind, span in self._spans():
            if kind == "shares":
                values[:, span] = np.sqrt(np.maximum(values[:, span], 0))
        return values

    def _check_state(self) -> None:
        width = len(stored_array(self, "means_", "f8", (None,)))
        stored_array(self, "scales_", "f8", (width,))
        stored_number(self, "unit_", float, 1, 1e100)
        expect(self, "blocks", self._spans()[-1][1].stop == width)

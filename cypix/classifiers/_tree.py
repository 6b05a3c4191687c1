"""Laying rows out as the k-d tree that `cypix_ext.classify.nearest` walks."""

import numpy as np

from cypix._core.types import Array
from cypix.classifiers._table import batches
from cypix_ext.classify import nearest as kernels

LANES = kernels.LANES


def group_equal_rows(points: Array, labels: Array) -> tuple[Array, Array]:
    """(order, starts): in `order`, rows equal in values and label form runs that begin at `starts`.

    Sorting by a hash is quick at any width. A collision can only split a run, which is harmless.
    """
    words = points.view(np.uint32)
    factors = np.random.default_rng(0).integers(0, 2**64, words.shape[1], np.uint64) | np.uint64(1)
    keys = labels.astype(np.uint64)
    for rows in batches(*words.shape):
        keys[rows] += words[rows] @ factors
    order = np.argsort(keys, kind="stable")
    repeats = np.flatnonzero(np.diff(keys[order]) == 0) + 1
    is_start = np.ones(len(order), bool)
    for part in batches(len(repeats), points.shape[1]):
        these, previous = order[repeats[part]], order[repeats[part] - 1]
        # Equal values with equal keys have equal labels.
        is_start[repeats[part]] = (words[these] != words[previous]).any(axis=1)
    return order, np.flatnonzero(is_start)


def split_into_leaves(coordinates: Array) -> tuple[Array, Array, Array]:
    """(order, split_columns, split_values) that halve the rows until a leaf's worth is left.

    Each split is along the column that varies most, and is indexed by the first leaf above it.
    """
    leaves = -(-len(coordinates) // LANES)
    columns, order = coordinates.T.copy(), np.arange(len(coordinates))
    split_columns, split_values = np.zeros(leaves, np.int64), np.zeros(leaves, np.float32)

    def split(first: int, stop: int) -> None:
        if stop - first < 2:
            return
        middle = (first + stop) // 2
        rows, below = order[first * LANES : stop * LANES], (middle - first) * LANES
        sample = columns[:, rows[:: 1 + len(rows) // 256]]
        column = sample.var(axis=1).argmax()
        rows[:] = rows[np.argpartition(columns[column, rows], below)]
        split_columns[middle], split_values[middle] = column, columns[column, rows[below]]
        split(first, middle)
        split(middle, stop)

    split(0, leaves)
    return order, split_columns, split_values


def bounding_boxes(leaves: Array) -> Array:
    """Each split's two boxes, (leaves, 2 halves, low and high, columns), of the leading columns."""
    leading = leaves[:, : kernels.BOX_COLUMNS]
    # With the high ends negated, the box of two boxes is their minimum.
    ends = np.stack([leading.min(axis=2), -leading.max(axis=2)], axis=1)
    boxes = np.zeros((len(leaves), 2, *ends.shape[1:]), np.float32)

    def bound(first: int, stop: int) -> Array:
        if stop - first == 1:
            return ends[first]
        middle = (first + stop) // 2
        boxes[middle] = halves = bound(first, middle), bound(middle, stop)
        return np.minimum(*halves)

    bound(0, len(leaves))
    boxes[:, :, 1] *= -1
    return boxes

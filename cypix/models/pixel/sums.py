"""The running sums of a tile's labelled pixels, from which a linear rule is fitted."""

import math
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from cypix._core.image import Tile
from cypix._core.points import narrowed
from cypix._core.tiles import Cost, plan, sharing_validity
from cypix._core.types import Array
from cypix.classifiers._moments import Moments
from cypix.features._bank import Bank, defined_rows
from cypix.features.filters.neighbors import box_sums, surroundings
from cypix.models.pixel.labels import class_image
from cypix_ext.filters import lags

_STRIP_COLUMNS = 256  # keeps the running sums in cache
_LARGEST_LAGGED = 21


def _is_lagged(bank: Bank) -> bool:
    return bank.taps is not None and 2 * bank.taps.max() < _LARGEST_LAGGED


def _row_cost(bank: Bank) -> Cost:
    halo, size, time = bank.cost()
    return Cost(halo, size, time + bank.width() ** 2 / 20)


def summing_cost(bank: Bank, classes: int) -> Cost:
    """What `tile_moments` takes."""
    halo, size, time = _row_cost(bank)
    return Cost(halo, 40 if _is_lagged(bank) else size, time + classes)


def tile_moments(
    bank: Bank,
    indices: Sequence[Mapping[float, int]],
    classes: int,
    image: int,
    labels: Tile,
    *bands: Tile,
) -> Moments:
    """The moments of the features of the core's labelled pixels, given each image's `indices`."""
    tiles = sharing_validity(bands)
    remaining = class_image(indices[image], labels, tiles[0].valid)
    parts = [Moments.of(np.empty((0, bank.width())), np.empty(0, np.intp), classes)]
    with np.errstate(over="ignore", invalid="ignore"):  # fitting reports sums that overflowed
        if (
            bank.taps is not None
            and _is_lagged(bank)
            and np.count_nonzero(remaining) > remaining.size / 10
        ):
            parts += _by_lags(bank.taps, tiles[0], remaining, classes)
        if remaining.any():
            parts += _by_rows(bank, tiles, remaining, classes)
        return reduce(Moments.merged, parts)


def _by_rows(bank: Bank, tiles: Sequence[Tile], indices: Array, count: int) -> list[Moments]:
    """Moments from a table of features, a few thousand rows at a time."""
    parts = []
    for box in plan(tuple(slice(0, side) for side in indices.shape), _row_cost(bank)):
        points = np.nonzero(indices[box])
        if points[0].size:
            values, defined = defined_rows(bank.at_points(narrowed(tiles, box), points))
            parts.append(Moments.of(values, indices[box][points][defined] - 1, count))
    return parts


def _scratch(image: Array, side: int) -> tuple[Array, Array, Array, Array]:
    """The `strip`, `running`, `levels` and `places` that `add_sums` needs for an image."""
    rows, columns = image.shape
    padded_lags = math.ceil((2 * side - 1) * side / lags.LAGS_AT_ONCE) * lags.LAGS_AT_ONCE
    return (
        np.zeros(rows + (columns + 1) * side + padded_lags),
        np.zeros((columns + 1, padded_lags)),
        np.zeros(columns + 1),
        np.zeros((side + 2, columns + 1), np.intp),
    )


def _by_lags(offsets: Array, tile: Tile, remaining: Array, count: int) -> list[Moments]:
    """Moments from the image's autocorrelation. The pixels that they cover leave `remaining`."""
    side = 2 * int(offsets.max()) + 1
    image, taken = surroundings(tile, side // 2), remaining
    middle = float(np.median(tile.pixels[tile.core][remaining > 0][::64]))
    image -= middle
    if tile.valid is not None:
        invalid = np.isnan(image)
        taken = remaining * (box_sums(invalid.astype(np.float64), side) == 0)
        image[invalid] = 0
    products = np.zeros((side, side, (2 * side - 1) * side))
    sums = np.zeros((count, side, side))
    for x in range(0, taken.shape[1], _STRIP_COLUMNS):
        part = image[:, x : x + _STRIP_COLUMNS + side - 1]
        scratch = _scratch(part, side)
        lags.add_sums(part, taken[:, x : x + _STRIP_COLUMNS], *scratch, products, sums)

    rows, columns = (offsets + side // 2).T
    numbers = np.arange(len(rows))
    a, b = np.minimum.outer(numbers, numbers), np.maximum.outer(numbers, numbers)
    gram = products[
        rows[a], columns[a], (columns[b] - columns[a] + side - 1) * side + rows[b] - rows[a]
    ]
    counts = np.array([np.count_nonzero(taken == k + 1) for k in range(count)], np.int64)
    means = sums[:, rows, columns] / np.maximum(counts, 1)[:, None]
    between = means * np.sqrt(counts)[:, None]
    scatter = gram - between.T @ between
    # Subtracting costs digits. Where few would be left, the table's centred sums are used.
    largest = np.einsum("ij,ij->", image, image)
    if not (np.isfinite(scatter).all() and np.linalg.eigvalsh(scatter)[0] > 1e-6 * largest):
        return []
    remaining -= taken
    return [Moments(counts, (means + middle) * (counts > 0)[:, None], scatter)]

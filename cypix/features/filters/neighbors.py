"""The grey levels around a pixel, as Ahuja, Rosenfeld and Haralick (1980) used them.

The image is mirrored at its edge, and an invalid neighbour takes the centre's value.
"""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from cypix._core.checks import MAX_WINDOW, check_flag, check_int, check_sequence, check_window
from cypix._core.image import Tile
from cypix._core.measure import PixelMeasure, valid_points
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.tiles import Cost
from cypix._core.types import Array, Points
from cypix.features._family import Family
from cypix_ext.filters import taps

MAX_NEIGHBORS = 127 * 127


def surroundings(tile: Tile, half: int) -> Array:
    """The core and `half` pixels around it, as contiguous float64 with NaN where invalid."""
    tile = tile.mirrored(half, half)
    values = tile.pixels.astype(np.float64, order="C")
    if tile.valid is not None:
        np.copyto(values, np.nan, where=~tile.valid)
    return values


def _gathered(tile: Tile, offsets: Array, rows: Array, columns: Array) -> Array:
    half = int(np.abs(offsets).max())
    values = surroundings(tile, half)
    width = values.shape[1]
    points = np.empty((len(rows), len(offsets)))
    taps.gather(
        values.ravel(), (rows + half) * width + (columns + half), offsets @ (width, 1), points
    )
    return points.T


def _odd_side(name: str, value: object) -> int:
    return check_window(check_int(name, value, 1, MAX_WINDOW), name)[0]


class _NeighborValues(PixelMeasure):
    """The grey levels at some offsets from each pixel, as they are or sorted."""

    def __init__(self, offsets: Array, columns: Sequence[str], sort: bool = False):
        self.offsets, self.columns, self.sort = offsets, columns, sort
        self.window = (2 * int(np.abs(offsets).max()) + 1,) * 2

    def cost(self) -> Cost:
        return Cost(self.halo, 48 + 16 * len(self.offsets), 2 * len(self.offsets))

    def sparse_cost(self) -> Cost:
        return self.cost()._replace(bytes=24) if self.taps is not None else self.cost()

    def describe(self, tile: Tile) -> Array:
        everywhere = valid_points(tile._replace(valid=None))
        return self.at_points(tile, everywhere).reshape(-1, *tile.shape)

    def at_points(self, tile: Tile, points: Points) -> Array:
        values = _gathered(tile, self.offsets, *points)
        if self.sort:
            values.sort(axis=0)
        return values


class _Taps(_NeighborValues):
    """Unsorted neighbours, whose linear score is a convolution."""

    def __init__(self, offsets: Array, columns: Sequence[str]):
        super().__init__(offsets, columns)
        self.taps = offsets

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        values = surroundings(tile, self.halo[0])
        taps.add_scores(values, self.offsets, weights, np.empty(scores.shape[1]), scores)


class _Differences(_NeighborValues):
    """The four values of `LocalDifferences`."""

    def at_points(self, tile: Tile, points: Points) -> Array:
        b, d, e, f, h = super().at_points(tile, points)
        with np.errstate(over="ignore", invalid="ignore"):
            b, d, f, h = b - e, d - e, f - e, h - e
            return np.stack(
                [e, np.maximum(abs(d), abs(f)), np.maximum(abs(b), abs(h)), b + d + f + h]
            )


class _Means(PixelMeasure):
    """The means of square windows."""

    def __init__(self, sides: Sequence[int]):
        self.sides, self.window = sides, (max(sides),) * 2
        self.columns = [f"mean_{side}x{side}" for side in sides]

    def cost(self) -> Cost:
        return Cost(self.halo, 40 + 8 * len(self.sides), sum(5 + side for side in self.sides))

    def describe(self, tile: Tile) -> Array:
        return np.stack([_box_mean(tile, side) for side in self.sides])


class Neighbors(Family):
    """The `size` x `size` grey levels around each pixel, in raster order.

    Args:
        size: An odd side; 1 is the pixel alone.
        cross: Keep only the centre row and column.
        sort: Sort the levels, which makes them independent of rotation.

    Example:
        >>> Neighbors(3, cross=True).map([[1, 2, 3], [4, 5, 6], [7, 8, 9]])[1, 1].tolist()
        [2.0, 4.0, 5.0, 6.0, 8.0]

    Reference:
        Ahuja, Rosenfeld and Haralick, "Neighbor gray levels as features in pixel classification",
        1980.
    """

    _kind = "neighbors"
    _describes_images = False

    def __init__(self, size: int = 5, *, cross: bool = False, sort: bool = False):
        self.size = size
        self.cross = cross
        self.sort = sort

    def _offsets(self) -> Array:
        size = _odd_side("size", self.size)
        line = np.arange(size) - size // 2
        if check_flag("cross", self.cross):
            rows = np.concatenate([line[line < 0], 0 * line, line[line > 0]])
            return np.stack([rows, np.pad(line, size // 2)], 1)
        if size * size > MAX_NEIGHBORS:
            raise ValueError(f"size must be at most 127 unless cross=True, not {size}")
        return np.stack([np.repeat(line, size), np.tile(line, size)], 1)

    def _build(self, learned: Learned, purpose: Purpose) -> PixelMeasure:
        offsets = self._offsets()
        if check_flag("sort", self.sort):
            return _NeighborValues(
                offsets, [f"neighbor_rank{i}" for i in range(len(offsets))], True
            )
        return _Taps(offsets, [f"neighbor_{row:+d}{column:+d}" for row, column in offsets.tolist()])


class LocalDifferences(Family):
    """A pixel's grey level, its greatest differences across and down, and its Laplacian.

    With B above the pixel E, H below, and D and F beside it, these are E,
    max(|D - E|, |E - F|), max(|B - E|, |E - H|) and B + D + F + H - 4E.

    Example:
        >>> LocalDifferences().map([[1, 2, 3], [4, 5, 9], [7, 8, 9]])[1, 1].tolist()
        [5.0, 4.0, 3.0, 3.0]

    Reference:
        Ahuja, Rosenfeld and Haralick, "Neighbor gray levels as features in pixel classification",
        1980.
    """

    _kind = "local_differences"
    _describes_images = False

    def _build(self, learned: Learned, purpose: Purpose) -> PixelMeasure:
        names = ["gray", "horizontal_difference", "vertical_difference", "laplacian"]
        return _Differences(Neighbors(3, cross=True)._offsets(), names)


class BoxMeans(Family):
    """The mean grey level of square windows around each pixel.

    Args:
        sizes: The windows' odd sides.

    Example:
        >>> BoxMeans((1, 3)).map([[0, 0, 0], [0, 9, 0], [0, 0, 0]])[1, 1].tolist()
        [9.0, 1.0]

    Reference:
        Ahuja, Rosenfeld and Haralick, "Neighbor gray levels as features in pixel classification",
        1980.
    """

    _kind = "box_means"
    _describes_images = False

    def __init__(self, sizes: Sequence[int] = (1, 3, 5)):
        self.sizes = sizes

    def _build(self, learned: Learned, purpose: Purpose) -> PixelMeasure:
        sizes = check_sequence("sizes", self.sizes, "integers")
        return _Means([_odd_side("a size", side) for side in sizes])


def _box_mean(tile: Tile, side: int) -> Array:
    values = surroundings(tile, side // 2)
    if tile.valid is None:
        return box_sums(values, side) / side**2
    invalid = np.isnan(values)
    sums = box_sums(np.where(invalid, 0, values), side)
    missing = box_sums(invalid.astype(np.float64), side)
    with np.errstate(over="ignore", invalid="ignore"):
        np.add(sums, missing * tile.pixels[tile.core], out=sums, where=missing > 0)
    return sums / side**2


def box_sums(values: Array, side: int) -> Array:
    """The sum of each `side` x `side` window that lies inside contiguous float64 `values`."""
    sums = np.empty([length - side + 1 for length in values.shape])
    taps.box_sums(values, side, np.empty(values.shape[1]), sums)
    return sums

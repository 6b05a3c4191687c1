"""The first-order features that follow from sums over a window."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile
from cypix._core.levels import Levels
from cypix._core.measure import Measure, Planes
from cypix._core.threads import checkpoint
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix._core.windows import BoxSum, Count, Matrix, WindowPlan
from cypix.features.ibsi.statistics import is_narrow, least_of
from cypix.features.ibsi.windows import Padded
from cypix_ext.ibsi import first_order as kernels

MOMENTS = ("mean", "variance", "coefficient_of_variation", "energy", "root_mean_squared")
LARGEST_EXACT_WINDOW = 2**20  # pixels; its sums of 16-bit squares are whole numbers in float64

_VALUES_A_CALL = 2**26  # some tens of milliseconds, for Ctrl-C
_STATISTIC_OF = {"entropy": "entropy", "uniformity": "squares"}


def _of_pixels(window: tuple[int, ...], bins: int, sums: Sequence[BoxSum | Count]) -> WindowPlan:
    """A plan for sums over single pixels, which are pairs at no distance."""
    return WindowPlan(window, bins, [Matrix(((0,) * len(window),), tuple(sums))])


class HistogramWindows(Measure):
    """The entropy and uniformity of the grey levels in each window."""

    def __init__(self, names: Sequence[str], levels: Levels, window: tuple[int, ...]):
        self.names, self.levels, self.window = names, levels, window
        self.columns = [f"firstorder_{name}" for name in names]
        counts = [Count("first", _STATISTIC_OF[name]) for name in names]
        self.plan = _of_pixels(window, levels.bins, counts)

    def cost(self) -> Cost:
        cost = self.plan.cost()
        return cost._replace(bytes=cost.bytes + 40)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        pixels, *sums = self.plan.sums(tile, self.levels.of(tile.pixels))[0]
        np.maximum(pixels, 1, out=pixels)
        for name, total, plane in zip(self.names, sums, out, strict=True):
            np.divide(total, pixels if name == "entropy" else pixels * pixels, out=plane)


class MomentWindows(Measure):
    """Some of `MOMENTS` of each window, for which nothing need be sorted."""

    def __init__(self, names: Sequence[str], window: tuple[int, ...]):
        self.names, self.window = names, window
        self.columns = [f"firstorder_{name}" for name in names]
        sums = [BoxSum("first", 1), BoxSum("first", 2)]
        self.plans = {size: _of_pixels(window, 256**size, sums) for size in (1, 2)}

    @staticmethod
    def suits(names: Sequence[str], window: tuple[int, ...]) -> bool:
        """Whether it can give these features of such windows."""
        return set(names) <= set(MOMENTS) and math.prod(window) <= LARGEST_EXACT_WINDOW

    def cost(self) -> Cost:
        return Cost(self.halo, 96, 20 + math.prod(self.window) / 2)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        # The sums of invalid pixels mean nothing, and float32 holds huge values as infinities.
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            sums = self._box_sums(tile) if is_narrow(tile.pixels.dtype) else self._direct_sums(tile)
            for name, plane in zip(self.names, out, strict=True):
                plane[...] = getattr(sums, name)()

    def _box_sums(self, tile: Tile) -> "_Sums":
        """For integers of 8 or 16 bits: exact, in a time that does not grow with the window."""
        size, least = tile.pixels.itemsize, least_of(tile.pixels.dtype)
        ranks = np.subtract(tile.pixels, least, order="C").view(f"u{size}")  # signed ones wrap
        n, total, squares = self.plans[size].sums(tile, ranks)[0]
        centre = np.rint(total / n)
        first = total - centre * n
        return _Sums(n, centre + least, first, squares - centre * (total + first))

    def _direct_sums(self, tile: Tile) -> "_Sums":
        """For other types, each window is added up anew: a running sum would depend on the tile."""
        tile = tile.cropped(*self.halo)
        values = tile.pixels.astype(np.float64, copy=False)
        padded = Padded.around(values, tile.valid, self.halo, np.inf)
        *others, columns = tile.core
        starts = padded.flat(*np.mgrid[*others, columns.start : columns.start + 1]).ravel()
        offsets = padded.flat(*np.indices(padded.window)).ravel()
        sums = np.zeros((len(starts), 3, tile.shape[-1]))
        most = max(_VALUES_A_CALL // (offsets.size * tile.shape[-1]), 1)
        for row in range(0, len(starts), most):
            checkpoint()
            rows = slice(row, row + most)
            kernels.sum_deviations(
                padded.array.ravel(), starts[rows], columns.step or 1, offsets, sums[rows]
            )
        n, first, second = (sums[:, k].reshape(tile.shape) for k in range(3))
        return _Sums(n, values[tile.core], first, second)


class _Sums(NamedTuple):
    """The sums of 1, d and d^2 over each window, where d is a value less `centre`.

    The centre is near the window's values, so that their variance does not cancel.
    """

    n: Array
    centre: Array
    first: Array
    second: Array

    def mean(self) -> Array:
        return self.centre + self.first / self.n

    def variance(self) -> Array:
        return (self.second - self.first * self.first / self.n) / self.n

    def coefficient_of_variation(self) -> Array:
        mean = self.mean()
        return np.where(mean != 0, np.sqrt(self.variance()) / mean, 0)

    def energy(self) -> Array:
        return self.second + self.centre * (2 * self.first + self.centre * self.n)

    def root_mean_squared(self) -> Array:
        return np.sqrt(self.energy() / self.n)

"""The measure that all histograms of code images share, such as those of local binary patterns."""

import math
from collections.abc import Hashable, Sequence
from typing import Any, Protocol, cast

import numpy as np

from cypix._core.codes import Codes, as_shares, count_cells, positions, slide, with_mirror
from cypix._core.image import Band, Tile, around, relative
from cypix._core.measure import Measure, Planes
from cypix._core.survey import Purpose
from cypix._core.tiles import Cost
from cypix._core.types import Array, Box, Points, Progress
from cypix._core.window_scores import add_histograms
from cypix_ext.window import histograms as kernels

_CALL_PIXELS = 50_000  # the pixels that can be coded in the time that one more call takes


class Coding(Protocol):
    """A way to give each pixel one or more codes. Equal codings hash and code alike."""

    def codes(self, tile: Tile) -> list[Codes]:
        """The code images of the tile's core."""

    def cost(self) -> Cost:
        """What `codes` takes."""


class Histograms(Measure):
    """The histograms of one or more code images, side by side, each summing to 1.

    Args:
        coding: What makes the codes.
        columns: The names of the bins of all the histograms.
        window: The window that describes a pixel.
        purpose: What it will be asked for.
        grid: The cells whose histograms, one cell after another, describe an image.
        margin: How far outside a window its codes look. By default they stay within it.
    """

    is_histogram = True

    def __init__(
        self,
        coding: Coding,
        columns: Sequence[str],
        window: tuple[int, ...],
        purpose: Purpose,
        grid: tuple[int, ...] = (1, 1),
        margin: int = 0,
    ):
        self.coding, self.columns, self.window = coding, columns, window
        self.purpose, self.grid, self.margin = purpose, grid, margin

    def counts(self, band: Band, workers: int, progress: Progress) -> list[Array]:
        """For each code image, int64 counts of shape (*grid, bins)."""
        cost = self.coding.cost()
        cost = Cost(cost.halo, cost.bytes + 2, cost.nanoseconds + 1)
        return count_cells(band, self.coding.codes, cost, self.grid, workers, progress)

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        counts = self.counts(band, workers, progress)
        return np.concatenate([as_shares(each) for each in counts], axis=-1).ravel()

    @property
    def halo(self) -> tuple[int, ...]:
        return tuple(side // 2 + self.margin for side in self.window)

    def cost(self) -> Cost:
        shape, spread = self.purpose.shape or (256, 256), math.prod(self.purpose.step or ())
        coding, bins = with_mirror(self.coding.cost(), shape), len(self.columns)
        strips = 2 * bins / min(shape[0], 256)  # a histogram for each column of a tile
        return Cost(self.halo, coding.bytes + strips, (coding.nanoseconds + 4) * spread + bins)

    def sparse_cost(self) -> Cost:
        coding = self.coding.cost()
        return Cost(self.halo, coding.bytes, coding.nanoseconds + 4)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        grown = tile.grown(*(side // 2 for side in self.window))
        images, (rows, columns) = self.coding.codes(grown), positions(tile.core, grown.core)
        # Strips of rows keep the histograms in the cache while they are turned into planes.
        height = max(2**18 // columns.shape[1] // len(self.columns), self.window[0])
        for top in range(0, len(rows), height):
            strip = slice(top, top + height)
            shares: Array = np.empty((*columns[strip].shape, len(self.columns)), out[0].dtype)
            self._slide(images, rows[strip], columns[strip], shares)
            kernels.split_into_planes(shares, out, top)

    def of_windows_stacked(self, tile: Tile, out: Array) -> None:
        grown = tile.grown(*(side // 2 for side in self.window))
        self._slide(self.coding.codes(grown), *positions(tile.core, grown.core), out)

    def at_points(self, tile: Tile, points: Points) -> Array:
        if not len(points[0]):
            return np.empty((len(self.columns), 0))
        rows, columns = (
            np.asarray(at, np.intp) + side.start for at, side in zip(points, tile.core, strict=True)
        )
        box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in (rows, columns))
        grown = tile._replace(core=box).grown(*(side // 2 for side in self.window))
        if 1 < len(rows) < math.prod(grown.shape) / (math.prod(self.window) + _CALL_PIXELS):
            whole = tile.grown(*tile.pixels.shape)
            each = zip(rows[:, None], columns[:, None], strict=True)
            return np.hstack([self.at_points(whole, point) for point in each])
        rows, columns = rows - grown.core[0].start, columns - grown.core[1].start
        places = rows * grown.shape[1] + columns
        firsts: Array | slice = slice(None)
        back = firsts
        if not (places[1:] >= places[:-1]).all():
            _, firsts, back = np.unique(places, return_index=True, return_inverse=True)
        shares = np.empty((len(rows[firsts]), 1, len(self.columns)))
        self._slide(self.coding.codes(grown), rows[firsts], columns[firsts, None], shares)
        return shares[back, 0].T

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        needed = around(tile.core, [side // 2 for side in self.window], tile.pixels.shape)
        key = cast(Hashable, self.coding)
        if key not in shared or not _holds(shared[key][1], needed):
            shared[key] = self.coding.codes(tile._replace(core=needed)), needed
        images, box = shared[key]
        add_histograms(images, relative(tile.core, box), self.window, weights, means, scores)

    def _slide(self, images: Sequence[Codes], rows: Array, columns: Array, out: Array) -> None:
        """Write the shares at each (rows[i], columns[i, j]), given in raster order."""
        start = 0
        for codes in images:
            slide(codes, self.window, rows, columns, out[..., start : start + codes.bins])
            start += codes.bins


def _holds(outer: Box, inner: Box) -> bool:
    return all(a.start <= b.start and b.stop <= a.stop for a, b in zip(outer, inner, strict=True))

"""The window engine: exact sums over the pixels or pairs of every window of a tile.

A family lists the sums that its formulas need in a `WindowPlan`, whose `scan` then keeps them up
to date as the windows slide. cypix_ext/window/__init__.py describes how.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from cypix._core.image import Tile
from cypix._core.threads import checkpoint
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix._core.window_layout import BoxSum, Count, Layout, Matrix, Reciprocal, in_3d, lay_out
from cypix_ext.window import scan as kernels

__all__ = ["BoxSum", "Count", "Matrix", "Reciprocal", "WindowPlan"]

_KEPT_LAYOUTS = 16  # a tiled image needs a few: for its inside, edges and corners


class WindowPlan:
    """The sums to take over each window, in two or three dimensions.

    A window is clipped at the image's edge, and holds the pairs whose two pixels are both valid
    and within it.

    Args:
        window: An odd side for each axis.
        bins: How many different levels there are.
        matrices: The sets of pairs to sum over, each with equally many sums.
    """

    def __init__(self, window: Sequence[int], bins: int, matrices: Sequence[Matrix]):
        self.window, self.bins, self.matrices = tuple(window), bins, matrices
        self._layouts: dict[tuple[tuple[int, ...], ...], Layout] = {}

    def _layout(self, step: Sequence[int], shape: Sequence[int] | None) -> Layout:
        # Within `shape`, a smaller window may see the same pixels.
        sides = zip(self.window, shape or self.window, strict=True)
        key = in_3d([min(side, 2 * size - 1) for side, size in sides], 1), in_3d(step, 1)
        if (layout := self._layouts.get(key)) is None:
            if len(self._layouts) == _KEPT_LAYOUTS:
                self._layouts.clear()
            layout = self._layouts[key] = lay_out(self.matrices, self.bins, *key)
        return layout

    def cost(self, step: Sequence[int] | None = None, shape: Sequence[int] | None = None) -> Cost:
        """What the tiles take, if windows are `step` apart in an image of at most `shape`."""
        layout = self._layout(step or (1,) * len(self.window), shape)
        halo = tuple(side // 2 for side in self.window)
        return Cost(halo, 6 if layout.wide else 3, layout.nanoseconds)

    def scan(self, tile: Tile, levels: Array) -> kernels.Scan:
        """A pass over the windows of the tile's core, given the level of each of its pixels."""
        size = levels.shape
        step = [min(side.step or 1, n) for side, n in zip(tile.core, size, strict=True)]
        layout, shape = self._layout(step, size), in_3d(tile.shape, 1)
        starts = in_3d([side.start for side in tile.core], 0)
        corner = [start - side // 2 for start, side in zip(starts, layout.window, strict=True)]
        planes, rows, columns = [
            (count - 1) * gap + side
            for count, gap, side in zip(shape, layout.step, layout.window, strict=True)
        ]
        columns += -columns % layout.step[2]
        area = planes * rows * columns
        flat = np.empty(area + kernels.SPARE_LEVELS, np.int32 if layout.wide else np.int16)
        flat[area:] = -1
        padded = flat[:area].reshape(rows, planes, columns)

        front, top, left = (max(-at, 0) for at in corner)
        inside = tuple(slice(max(at, 0), None) for at in corner)
        levels = levels.reshape(in_3d(size, 1))[inside]
        valid = None if tile.valid is None else tile.valid.view(np.uint8).reshape(in_3d(size, 1))
        valid = None if valid is None else valid[inside]
        kernels.pad(levels, valid, padded.swapaxes(0, 1), front, top, left)
        alike = (top, top + levels.shape[1]) if valid is None else (0, 0)
        return kernels.Scan(padded, layout, shape, alike, _tables(), checkpoint)

    def sums(self, tile: Tile, levels: Array) -> Array:
        """All the sums of a `scan`, as float64 by (matrix, sum, *core). Sum 0 counts the pairs."""
        leading = len(self.matrices), 1 + len(self.matrices[0].sums)
        sums = np.empty((*leading, *in_3d(tile.shape, 1)))
        self.scan(tile, levels).copy_sums(sums)
        return sums.reshape(*leading, *tile.shape)


@cache
def _tables() -> Array:
    tables = np.zeros(kernels.TABLE_LENGTH, np.int64)
    kernels.fill_tables(tables)
    return tables

"""Measures whose kernels take each window of a padded tile as a set of pixels."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile, as_volume
from cypix._core.measure import Measure, Planes, valid_points
from cypix._core.threads import checkpoint
from cypix._core.types import Array, Points

# Fills a row of values for each window, given the flat position of its first pixel.
WindowKernel = Callable[[Array, Array], None]

# The window pixels in one call of a kernel: few enough to stay in the cache, and for Ctrl-C.
PIXELS_A_CALL = 2**18


class Padded(NamedTuple):
    """A tile with three axes, padded so that no window leaves it.

    Attributes:
        array: The tile's values or levels, and a blank wherever there is no valid pixel.
        window: The window's three sides, less any part that lies outside the image for every pixel.
    """

    array: Array
    window: tuple[int, ...]

    @classmethod
    def around(
        cls, pixels: Array, valid: Array | None, halo: Sequence[int], blank: float
    ) -> "Padded":
        """`pixels` with `blank` around them, and where they are invalid."""
        pixels = as_volume(pixels if valid is None else np.where(valid, pixels, blank))
        reach = np.minimum((0, *halo)[-3:], np.subtract(pixels.shape, 1)).tolist()
        array = np.full(
            [n + 2 * r for n, r in zip(pixels.shape, reach, strict=True)], blank, pixels.dtype
        )
        array[*(slice(r, r + n) for n, r in zip(pixels.shape, reach, strict=True))] = pixels
        return cls(array, tuple(2 * r + 1 for r in reach))

    def flat(self, *indices: Array) -> Array:
        """Flat positions, or distances, from those along the last two or three axes."""
        _, rows, columns = self.array.shape
        strides = (rows * columns, columns, 1)[-len(indices) :]
        return np.asarray(sum(at * n for at, n in zip(indices, strides, strict=True)), np.intp)


class SetMeasure(Measure):
    """A measure whose kernels compute all the values of a family, of which it keeps some.

    Args:
        prefix: What its columns start with.
        names: The values to keep.
        known: The values that its kernels give, in their order.
        window: For pixels, the window's sides.
    """

    def __init__(
        self, prefix: str, names: Sequence[str], known: Sequence[str], window: tuple[int, ...]
    ):
        self.columns = [f"{prefix}_{name}" for name in names]
        self.kept = [known.index(name) for name in names]
        self.computed, self.window = len(known), window

    def padded(self, tile: Tile) -> Padded:
        """What the kernel reads of a tile."""
        raise NotImplementedError

    def window_kernel(self, padded: Padded) -> WindowKernel:
        """A kernel for the windows of one tile."""
        raise NotImplementedError

    def windows_a_call(self, padded: Padded) -> int:
        """How many windows to give the kernel at once."""
        return max(PIXELS_A_CALL // math.prod(padded.window), 1)

    def at_points(self, tile: Tile, points: Points) -> Array:
        tile = tile.cropped(*self.halo)
        padded = self.padded(tile)
        # The padding is a window's reach, so a pixel's place in the tile is its window's corner.
        corners = padded.flat(
            *(
                side.start + at * (side.step or 1)
                for side, at in zip(tile.core, points, strict=True)
            )
        )
        kernel, most = self.window_kernel(padded), self.windows_a_call(padded)
        values = np.empty((len(self.kept), len(corners)))
        computed = np.empty((min(most, len(corners)), self.computed))
        for start in range(0, len(corners), most):
            checkpoint()
            some = corners[start : start + most]
            kernel(some, computed[: len(some)])
            values[:, start : start + most] = computed.T[self.kept, : len(some)]
        return values

    def of_windows(self, tile: Tile, out: Planes) -> None:
        values = self.at_points(tile, valid_points(tile))
        with np.errstate(over="ignore"):  # float32 holds huge values as infinities
            for plane, column in zip(out, values, strict=True):
                if tile.valid is None:
                    plane[...] = column.reshape(tile.shape)
                else:
                    plane[tile.valid[tile.core]] = column

"""A tile's windows, and the sum of each one's squared counts of differences, which `smg` needs."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile
from cypix._core.levels import Levels
from cypix._core.pairs import Offset
from cypix._core.threads import checkpoint
from cypix._core.types import Array
from cypix_ext.rdm import windows as kernels

MAX_SMG_PAIRS = 2**32 - 1  # so that a window's sum of squared counts fits 64 bits
_MOST_RUNNING_PAIRS = 10_000_000  # running counts fill a whole window in one call


class Windows:
    """A tile's levels, and where the windows of its core lie in them.

    Attributes:
        spans: For rows and for columns, the (start, stop) of each window's pixels.
        over_pixels: For rows and for columns, the (start, stop) of each pixel's windows.
    """

    def __init__(self, tile: Tile, levels: Levels, window: Sequence[int]):
        self.levels = levels.of(tile.pixels)
        self.bins = levels.bins
        size = self.levels.shape
        self.valid = np.ones(size, np.uint8) if tile.valid is None else tile.valid.view(np.uint8)
        self.shape = tile.shape
        self.window = tuple(map(min, window, size))
        self.step = tuple(min(side.step or 1, n) for side, n in zip(tile.core, size, strict=True))
        self.spans, self.over_pixels = [], []
        for side, length, n in zip(tile.core, window, size, strict=True):
            pixels = np.arange(n, dtype=np.intp)
            starts = np.maximum(pixels[side] - length // 2, 0)
            stops = np.minimum(pixels[side] + length // 2 + 1, n)
            self.spans.append(np.stack([starts, stops], axis=1))
            ends = [np.searchsorted(edges, pixels, "right") for edges in (stops, starts)]
            self.over_pixels.append(np.stack(ends, axis=1))


class Method(NamedTuple):
    """How to count, and what that takes a window. `corner_type` is None for running counts."""

    corner_type: type | None
    bytes: float
    nanoseconds: float


def choose_method(
    group: Sequence[Sequence[Offset]], window: Sequence[int], step: Sequence[int], bins: int
) -> Method:
    """Marking corners costs by the number of levels, and running counts by the window's height."""
    offsets = list(itertools.chain(*group))
    pairs = sum((window[0] - down) * (window[1] - abs(right)) for down, right in offsets)
    if pairs > MAX_SMG_PAIRS:
        raise ValueError(
            f"smg takes windows of up to {MAX_SMG_PAIRS:,} pairs, not {pairs:,}: give a smaller "
            "window or max_distance, or leave smg out of features"
        )
    running = 4 * pairs * min(step[1] / window[1], 1)
    marking = 3 * len(offsets) * math.prod(step) + bins / 3
    if running < marking and pairs <= _MOST_RUNNING_PAIRS:
        return Method(None, 0, running)
    corner_type = np.uint16 if pairs < 2**16 else np.uint32
    return Method(corner_type, bins * np.dtype(corner_type).itemsize, marking)


class SquaredCounts:
    """The sum over differences of each window's squared count, for one group of offsets."""

    def __init__(self, windows: Windows, group: Sequence[Sequence[Offset]]):
        self.windows = windows
        self.offsets = np.array(list(itertools.chain(*group)), np.intp).reshape(-1, 2)
        dtype = choose_method(group, windows.window, windows.step, windows.bins).corner_type
        rows, columns = windows.shape
        self.corners: Array | None = (
            None if dtype is None else np.zeros((rows + 1, columns + 1, windows.bins), dtype)
        )

    def add(self, differences: Array, height: int, width: int) -> None:
        """Take in the pairs of one offset."""
        if self.corners is not None:
            rows, columns = self.windows.over_pixels
            kernels.mark_corners(differences, height, width, rows, columns, self.corners)

    def total(self, squares: Array) -> None:
        """Write the sums to `squares`, once every offset has been added."""
        windows = self.windows
        if self.corners is not None:
            kernels.square_corners(self.corners, np.zeros_like(self.corners[0]), squares)
            return
        rows, columns = windows.spans
        counts = np.zeros(windows.bins, np.int64)
        for (top, bottom), row in zip(rows.tolist(), squares, strict=True):
            checkpoint()
            kernels.square_running_counts(
                windows.levels, windows.valid, self.offsets, top, bottom, columns, counts, row
            )

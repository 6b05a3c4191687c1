"""Code images, and their histograms in the cells of a grid or in sliding windows."""

from bisect import bisect
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import check_size
from cypix._core.image import Band, Tile, relative
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Box, Progress
from cypix_ext.window import histograms as kernels

MAX_SLIDING_BINS = 4_096
MAX_GRID_VALUES = 2**22


class Codes(NamedTuple):
    """A code for each pixel of a tile's core.

    A window counts only the codes that it would count if it were cut out: the `counted` ones
    within `window // 2 - reach` of its centre.

    Attributes:
        values: Contiguous uint8 or uint16, always less than `bins`.
        counted: Contiguous booleans, true where all that the code looks at is inside the image
            and valid; None if that is everywhere.
        bins: The number of different codes.
        reach: How many rows and columns away a code looks.
    """

    values: Array
    counted: Array | None
    bins: int
    reach: int

    def weights(self) -> Array:
        """`counted` as uint8, for the kernels."""
        if self.counted is None:
            return np.broadcast_to(np.ones(self.values.shape[1], np.uint8), self.values.shape)
        return self.counted.view(np.uint8)


def counted_pixels(tile: Tile, footprint: Sequence[tuple[int, int]], reach: int) -> Array | None:
    """`Codes.counted` for a code that reads the (row, column) offsets in `footprint`."""
    inner = inside(tile, reach)
    if tile.valid is None and inner == tile.core:
        return None
    counted = np.zeros(tile.shape, bool)
    if inner:
        whole = True if tile.valid is None else _eroded(tile.valid, inner, footprint)
        counted[relative(inner, tile.core)] = whole
    return counted


def _eroded(valid: Array, box: Box, footprint: Sequence[tuple[int, int]]) -> Array:
    """Where in `box` all of `footprint` is valid. Rows go end to end, which is much faster."""
    (rows, columns), width, flat = box, valid.shape[1], valid.ravel()
    start, stop = rows.start * width + columns.start, (rows.stop - 1) * width + columns.stop
    whole = np.ones((rows.stop - rows.start, width), bool)
    part = whole.ravel()[: stop - start]
    spans = [flat]  # spans[k][i] says whether the k + 1 pixels from i on are all valid
    # Offsets that lie side by side in a row take one pass together.
    for _, run in groupby(enumerate(footprint), lambda each: (each[1][0], each[1][1] - each[0])):
        (_, (row, column)), *others = run
        while len(spans) <= len(others):
            spans.append(spans[-1][:-1] & flat[len(spans) :])
        shift = row * width + column
        part &= spans[len(others)][start + shift : stop + shift]
    return whole[:, : columns.stop - columns.start]


def inside(tile: Tile, reach: int) -> Box | None:
    """The part of the core that is at least `reach` from the edge, if any."""
    box = tuple(
        slice(max(side.start, reach), min(side.stop, size - reach))
        for side, size in zip(tile.core, tile.pixels.shape, strict=True)
    )
    return box if all(side.start < side.stop for side in box) else None


def with_mirror(cost: Cost, shape: Sequence[int]) -> Cost:
    """`cost`, allowing for an image so thin that a tile is mostly its mirror images."""
    copies = max(2 * reach // side for reach, side in zip(cost.halo, shape, strict=True))
    return cost._replace(bytes=max(cost.bytes, 8 * copies)) if copies else cost


def shifted(box: Box, *offset: int) -> Box:
    """`box` moved by `offset`."""
    return tuple(slice(s.start + d, s.stop + d) for s, d in zip(box, offset, strict=True))


def as_shares(counts: Array) -> Array:
    """Counts over their sum along the last axis; NaN where that is 0."""
    totals = counts.sum(axis=-1, keepdims=True)
    return counts / np.where(totals > 0, totals, np.nan)


def check_grid(grid: Any, bins: int) -> tuple[int, int]:
    """The (rows, columns) of a grid of histograms with `bins` bins each."""
    rows, columns = check_size("grid", grid)
    if rows * columns * bins > MAX_GRID_VALUES:
        raise ValueError(
            f"a grid holds at most {MAX_GRID_VALUES} values, but {rows} x {columns} cells of "
            f"{bins} bins are more: give fewer cells"
        )
    return rows, columns


def count_cells(
    band: Band,
    encode: Callable[[Tile], Sequence[Codes]],
    cost: Cost,
    grid: tuple[int, ...] = (1, 1),
    workers: int = 1,
    progress: Progress = None,
) -> list[Array]:
    """For each code image of `encode`, int64 counts of shape (*grid, bins)."""
    edges = [
        [i * size // n for i in range(n + 1)] for n, size in zip(grid, band.shape, strict=True)
    ]
    count = partial(_count_tile, encode, edges)
    totals: list[Array] = []
    cost = with_mirror(cost, band.shape)
    for cells, parts in scan_tiles([band], count, cost, workers=workers, progress=progress):
        totals = totals or [np.zeros((*grid, part.shape[-1]), np.int64) for part in parts]
        for total, part in zip(totals, parts, strict=True):
            total[cells] += part
    return totals


def _count_tile(
    encode: Callable[[Tile], Sequence[Codes]], edges: list[list[int]], tile: Tile
) -> tuple[Box, list[Array]]:
    """The cells that a tile meets, and its counts in them."""
    cells, spans = [], []
    for axis, start, size in zip(edges, tile.corner, tile.shape, strict=True):
        first, stop = bisect(axis, start) - 1, bisect(axis, start + size - 1)
        cells.append(slice(first, stop))
        spans.append(([edge - start for edge in axis[first : stop + 1]], size))
    parts = []
    for codes in encode(tile):
        rows, columns = (_within(*span, codes.reach) for span in spans)
        parts.append(np.zeros((len(rows), len(columns), codes.bins), np.int64))
        kernels.count_cells(codes.values, codes.weights(), rows, columns, parts[-1])
    return tuple(cells), parts


def _within(edges: list[int], size: int, reach: int) -> Array:
    """The (start, stop) between each two edges, less `reach` at both ends, within 0 to `size`."""
    spans = [(max(a + reach, 0), min(b - reach, size)) for a, b in pairwise(edges)]
    return np.array(spans, np.intp)


def check_sliding(window: tuple[int, ...], reach: int, bins: int = 1) -> None:
    """Refuse a window that could count nothing, or more bins than a map may have."""
    if min(window) <= 2 * reach:
        raise ValueError(
            f"window must be at least {2 * reach + 1} to hold a whole ring, not {min(window)}"
        )
    if bins > MAX_SLIDING_BINS:
        raise ValueError(
            f"a sliding histogram has at most {MAX_SLIDING_BINS} bins, not {bins}: give fewer "
            "points, or mapping='u2' or 'riu2'"
        )


def slide(codes: Codes, window: tuple[int, ...], rows: Array, columns: Array, out: Array) -> None:
    """Fill `out[i, j]` with the shares in the window around (rows[i], columns[i, j]).

    The positions are intp, in raster order. No row of `columns` has one twice.
    """
    check_sliding(window, codes.reach, codes.bins)
    half_height, half_width = (side // 2 - codes.reach for side in window)
    kernels.slide(codes.values, codes.weights(), half_height, half_width, rows, columns, out)


def positions(core: Box, grown: Box) -> tuple[Array, Array]:
    """The pixels of `core` within `grown`, for `slide`."""
    rows, columns = (
        np.arange(side.start - outer.start, side.stop - outer.start, side.step, dtype=np.intp)
        for side, outer in zip(core, grown, strict=True)
    )
    return rows, np.broadcast_to(columns, (len(rows), len(columns)))

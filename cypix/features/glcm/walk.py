"""Running counts for the windows that the scan cannot count in its byte lanes."""

import math
from collections.abc import Sequence

import numpy as np

from cypix._core.pairs import Offset
from cypix._core.threads import checkpoint
from cypix._core.types import Array
from cypix.features.glcm.definitions import KEYS
from cypix_ext.glcm import walk as kernels

MOST_DENSE_BINS = 512  # past this, a tile numbers only the cells that it holds

Pair = tuple[int, int]


def box_of(window: Pair, offset: Offset) -> Pair:
    """The rows and columns of a window's pairs at one offset."""
    return max(window[0] - abs(offset[0]), 0), max(window[1] - abs(offset[1]), 0)


def cell_count(key: str, bins: int, symmetric: bool) -> int:
    """A number above all those that a key gives to pairs."""
    if key != "cell":
        return 2 * bins
    return 1 + (bins * (bins + 1) // 2 if symmetric else bins**2)


def walk(
    padded: Array,
    bins: int,
    symmetric: bool,
    offsets: Sequence[Offset],
    window: Pair,
    step: Pair,
    key: str,
    n_log_n: Array,
    out: dict[str, Array],
) -> None:
    """Count one matrix's pairs by `key`, for those of the key's sums that `out` has."""
    offsets = [offset for offset in offsets if all(box_of(window, offset))]
    if symmetric and key == "first":
        offsets += [(-down, -across) for down, across in offsets]
    logs, squares, peak = (out.get(name) for name in (f"{key}_logs", "squares", "peak"))
    if not offsets:
        for plane in out.values():
            plane[...] = 0
        return
    cells, size = _cells(padded, bins, symmetric, offsets, key)
    boxes = np.array([box_of(window, offset) for offset in offsets], np.intp)
    highest = 0 if peak is None else 2 * sum(map(math.prod, boxes.tolist()))
    counts, heights = (
        np.zeros((rows, kernels.WINDOWS_AT_ONCE), np.uint32) for rows in (size, highest + 1)
    )
    diagonal = bins if symmetric else 0
    checkpoint()
    kernels.count_by_walking(
        cells, boxes, *step, diagonal, n_log_n, counts, heights, logs, squares, peak
    )


def _cells(
    padded: Array, bins: int, symmetric: bool, offsets: Sequence[Offset], key: str
) -> tuple[Array, int]:
    """A plane of numbered pairs for each offset, and a number above them all."""
    rows, columns = padded.shape
    cells = np.empty((len(offsets), rows, columns), np.uint32)

    def ends(down: int, across: int) -> Array:
        return padded[max(down, 0) : rows + min(down, 0), max(across, 0) : columns + min(across, 0)]

    planes = [(ends(-y, -x), ends(y, x), out) for (y, x), out in zip(offsets, cells, strict=True)]
    if key != "cell" or bins <= MOST_DENSE_BINS:
        for first, second, out in planes:
            kernels.pair_cells(first, second, KEYS.index(key), bins, symmetric, out)
        return cells, cell_count(key, bins, symmetric)
    slots, used = np.zeros((2 * min(cells.size, bins**2), 2), np.uint32), 1 + bins
    for first, second, out in planes:
        checkpoint()
        used = kernels.hashed_pair_cells(first, second, used, symmetric, slots, out)
    return cells, used

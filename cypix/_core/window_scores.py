"""Linear scores of windowed histograms: each is the window's mean of `weights[code]`."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from cypix._core.codes import Codes, check_sliding
from cypix._core.image import around, relative
from cypix._core.types import Array, Box
from cypix_ext.window import linear_scores as folds


def add_histograms(
    planes: Sequence[Codes],
    core: Box,
    window: tuple[int, ...],
    weights: Array,
    means: Array,
    scores: Array,
) -> None:
    """Add to `scores` the weighted histograms of `planes`, in the windows around `core`.

    A window that counts nothing takes the training `means` as its histogram.
    """
    start = 0
    # Codes of one reach count the same pixels, so their entries are summed before one box filter.
    for (bins, reach), group in itertools.groupby(planes, lambda codes: (codes.bins, codes.reach)):
        alike = list(group)
        span = slice(start, start := start + bins * len(alike))
        check_sliding(window, reach, bins)
        halves = [side // 2 - reach for side in window]
        otherwise = np.array([math.fsum(row) for row in weights[:, span] * means[span]])
        _add_alike(alike, core, halves, weights[:, span], otherwise, scores)


def _add_alike(
    planes: list[Codes],
    core: Box,
    halves: list[int],
    weights: Array,
    otherwise: Array,
    scores: Array,
) -> None:
    first, area = planes[0], math.prod(2 * half + 1 for half in halves)
    tables, unit = _whole_numbers(weights.T.reshape(len(planes), first.bins, -1), area)
    tables, digits = _packed(tables)
    box = around(core, halves, first.values.shape)
    core, codes = relative(core, box), np.stack([each.values[box] for each in planes])
    counted = None if first.counted is None else first.counted[box].view(np.uint8)
    _, height, width = codes.shape
    half_rows, half_columns, lanes = min(halves[0], height), min(halves[1], width), tables.shape[2]
    factors = _counts(counted, (height, width), core, halves)
    np.divide(unit, factors, out=factors, where=factors > 0)
    folds.add_window_means(
        codes,
        counted,
        first.bins,
        tables,
        digits,
        factors,
        otherwise,
        core[0].start,
        core[1].start,
        half_rows,
        half_columns,
        np.empty(width, codes.dtype),
        np.empty((min(2 * half_rows + 1, height), width, lanes)),
        np.zeros((width + 2 * half_columns, lanes)),
        np.empty((scores.shape[1], lanes)),
        scores,
    )


def _counts(counted: Array | None, shape: tuple[int, int], core: Box, halves: list[int]) -> Array:
    """How many pixels each window counts."""
    if counted is not None:
        return window_sums(counted[:, :, None].astype(np.float64), core, halves)[:, :, 0]
    rows, columns = (
        np.minimum(np.arange(size)[side] + half + 1.0, size)
        - (np.arange(size)[side] - half).clip(0)
        for size, side, half in zip(shape, core, halves, strict=True)
    )
    return np.outer(rows, columns)


def _whole_numbers(tables: Array, area: int) -> tuple[Array, float]:
    """(plane, code, lane) tables whose sums over `area` pixels are exact, and the value of 1."""
    greatest = float(np.abs(tables).max()) * len(tables)
    unit = math.ldexp(1, max(math.frexp(greatest)[1] + area.bit_length() - 51, -1000))
    lanes = tables.shape[2]
    whole = np.zeros((*tables.shape[:2], 1 if lanes == 1 else lanes + -lanes % 4))
    whole[:, :, :lanes] = np.rint(tables / unit)
    return whole, unit


def _packed(tables: Array) -> tuple[Array, int]:
    """Tables that each serve as many planes as one byte has digits for, and that number."""
    count, bins, lanes = tables.shape
    digits = max(n for n in range(1, min(count, 8) + 1) if n == 1 or bins**n <= 256)
    packed = np.zeros((-(-count // digits), bins**digits, lanes))
    for table, first in zip(packed, range(0, count, digits), strict=True):
        sums = tables[first]
        for following in tables[first + 1 : first + digits]:
            sums = (sums[:, None] + following).reshape(-1, lanes)
        table[: len(sums)] = sums
    return packed, digits


def window_sums(values: Array, core: Box, halves: Sequence[int]) -> Array:
    """Sums of whole float64 (rows, columns, lanes) in the clipped windows around `core`."""
    half_rows, half_columns = min(halves[0], values.shape[0]), min(halves[1], values.shape[1])
    sums = np.empty(values[core].shape)
    scratch = np.zeros((values.shape[1] + 2 * half_columns, values.shape[2]))
    folds.window_sums(values, core[0].start, core[1].start, half_rows, half_columns, scratch, sums)
    return sums

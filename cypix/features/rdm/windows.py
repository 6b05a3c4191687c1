"""Run difference features of every window of a tile, from the window engine's sums.

All sums are of g, the difference of a pair's levels. `lde` and `sharpness` are box sums of a term
over all distances, `smo` and `ldel` need a box sum for each distance, and `smg` the histogram of g.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.image import Tile
from cypix._core.levels import Levels
from cypix._core.measure import Measure, Planes
from cypix._core.pairs import Offset
from cypix._core.survey import Purpose
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix._core.window_layout import box_of
from cypix._core.windows import BoxSum, Count, Matrix, WindowPlan
from cypix.features.rdm.definitions import Settings, lde_weights, shared_distance
from cypix_ext.rdm import windows as kernels

MAX_SMG_PAIRS = 2**32 - 1  # so that a window's sum of squared counts fits 64 bits

_EXACT_BITS = 53  # of a double, in which the engine gives its sums
_LOGARITHM_UNIT = 2.0**-36  # `lde` is summed in fixed point, far finer than float32


class _Term(NamedTuple):
    """What one of the engine's sums adds to a feature.

    Attributes:
        total: The sum, over the pairs of all the distances unless `distance` is set.
        feature: The feature's place among those that are wanted.
        form, weight: As the kernel describes them.
    """

    total: BoxSum | Count
    distance: int | None
    feature: int
    form: kernels.Form
    weight: float = 1


class RunDifferenceWindows(Measure):
    """The run difference features of the window around each pixel or voxel."""

    dtype = np.float32

    def __init__(
        self, settings: Settings, levels: Levels, window: tuple[int, ...], purpose: Purpose
    ):
        self.columns, self.window, self.features = settings.columns, window, len(settings.names)
        self.levels, self.purpose = levels, purpose
        distance = settings.distance or shared_distance([window[-purpose.neighbour_axes :]])
        settings = settings._replace(distance=distance)
        within = tuple(map(min, window, purpose.shape or window))
        self.engine, self.terms = _plan(settings, levels.bins, window, within)

    def cost(self) -> Cost:
        return self.engine.cost(self.purpose.step, self.purpose.shape)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        scan = self.engine.scan(tile, self.levels.of(tile.pixels))
        kernels.fill(scan, self.terms, self.features, out)


@lru_cache(maxsize=16)
def _plan(
    settings: Settings, bins: int, window: tuple[int, ...], within: tuple[int, ...]
) -> tuple[WindowPlan, list[tuple[int, kernels.Form, float]]]:
    """The sums to take and their terms, if no window holds more of the image than `within`."""
    merged = settings.combine == "merge"
    groups = [settings.steps] if merged else [(step,) for step in settings.steps]
    by_matrix = [_by_distance(steps, settings.distance or 1, within) for steps in groups]
    offsets = [[offset for some in each.values() for offset in some] for each in by_matrix]
    pairs = max(sum(math.prod(box_of(within, offset)) for offset in each) for each in offsets)
    if "smg" in settings.names and pairs > MAX_SMG_PAIRS:
        raise ValueError(
            f"smg takes windows of up to {MAX_SMG_PAIRS:,} pairs, not {pairs:,}: give a smaller "
            "window or max_distance, or leave smg out of features"
        )
    distances = range(1, max(*map(len, by_matrix), 1) + 1)
    terms = list(_terms(settings.names, bins, pairs, distances))
    matrices = [
        Matrix(own, [_narrowed(term, by_distance) for term in terms])
        for own, by_distance in zip(offsets, by_matrix, strict=True)
    ]
    return WindowPlan(window, bins, matrices), [(t.feature, t.form, t.weight) for t in terms]


def _by_distance(
    steps: Sequence[Offset], distance: int, within: Sequence[int]
) -> dict[int, list[Offset]]:
    """The multiples of the steps that fit in a window, by their number of steps."""
    found = {}
    for r in range(1, distance + 1):
        multiples = (tuple(r * along for along in step) for step in steps)
        if not (fitting := [offset for offset in multiples if all(box_of(within, offset))]):
            break
        found[r] = fitting
    return found


def _narrowed(term: _Term, by_distance: dict[int, list[Offset]]) -> BoxSum | Count:
    if term.distance is None or isinstance(term.total, Count):
        return term.total
    return term.total._replace(offsets=by_distance.get(term.distance, []))


def _terms(names: Sequence[str], bins: int, pairs: int, distances: range) -> Iterator[_Term]:
    """The terms of the features, for windows of up to `pairs` pairs."""
    form, bits = kernels.Form, _EXACT_BITS - pairs.bit_length()
    for feature, name in enumerate(names):
        if name == "lde":
            logarithms = np.rint(lde_weights(bins) / _LOGARITHM_UNIT).astype(np.int64)
            for total, weight in _in_digits(logarithms, bits):
                yield _Term(total, None, feature, form.MEAN, weight * _LOGARITHM_UNIT)
        elif name == "sharpness":
            for total, weight in _power(3, bins, bits):
                yield _Term(total, None, feature, form.MEAN, weight)
        elif name == "smg":
            yield _Term(Count("difference", "squares"), None, feature, form.SQUARED_SHARES)
        elif name == "smo":
            for r in distances:
                yield _Term(BoxSum("difference", 1), r, feature, form.SQUARED_MEAN)
        else:
            for total, weight in _power(2, bins, bits):
                yield from (_Term(total, r, feature, form.MEAN, r * weight) for r in distances)


def _power(power: int, bins: int, bits: int) -> list[tuple[BoxSum, float]]:
    """Sums whose weighted total is that of a power of g, with terms of at most `bits` bits."""
    if (bins - 1) ** power < 2**bits:
        return [(BoxSum("difference", power), 1.0)]
    return _in_digits(np.arange(bins, dtype=np.int64) ** power, bits)


def _in_digits(table: Array, bits: int) -> list[tuple[BoxSum, float]]:
    """The same for a table of whole numbers, which is cut into digits of `bits` bits."""
    digits, weight = [], 1.0
    while np.abs(table).max() >= 2**bits:
        table, digit = np.divmod(table, 2**bits)
        digits.append((BoxSum("difference", digit), weight))
        weight *= 2**bits
    return [*digits, (BoxSum("difference", table), weight)]

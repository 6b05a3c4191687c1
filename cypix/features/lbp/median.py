"""The median filter of MRELBP, as a sorting network that the kernel applies to whole rows."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.aligned import aligned
from cypix._core.types import Array
from cypix_ext.lbp import median as kernels

_RUN_BYTES = 1_024  # of each wire, so that those in use stay in the nearest cache
_WIDER = {np.dtype("i1"): np.int16, np.dtype("i4"): np.int64, np.dtype("u4"): np.int64}


def comparable(pixels: Array) -> Array:
    """A tile's pixels in one of the types that the kernels compare, with the same values."""
    wider = _WIDER.get(pixels.dtype)
    return pixels if wider is None else pixels.astype(wider, order="C")


def median_filter(pixels: Array, side: int) -> Array:
    """The median of each square within `pixels`, whose `side` is odd and from 3 to 31."""
    pixels, steps = comparable(pixels), _steps(side)
    rows, columns = pixels.shape
    cells = _RUN_BYTES // pixels.itemsize + kernels.SPARE_CELLS
    wires = aligned((steps[:, :2].max() + 1, cells), pixels.dtype)
    result = np.empty((rows - side + 1, columns), pixels.dtype)
    kernels.medians(pixels.ravel(), columns, side, steps, wires, result.ravel()[: 1 - side])
    return result[:, : 1 - side]


class _Value(NamedTuple):
    """What a node of the network holds `shift` columns further on."""

    node: int
    shift: int


class _Network:
    """Batcher's merges, as nodes that follow those of the `side` input rows.

    Equal work on shifted inputs is one node, so neighbouring squares share their sorted columns
    and the merges of them.
    """

    def __init__(self, side: int):
        self.side = side
        self.comparisons: dict[tuple[_Value, _Value], int] = {}  # the node of the lesser result

    def ordered(self, a: _Value, b: _Value) -> list[_Value]:
        shift = min(a.shift, b.shift)
        inputs = _Value(a.node, a.shift - shift), _Value(b.node, b.shift - shift)
        lesser = self.comparisons.setdefault(inputs, self.side + 2 * len(self.comparisons))
        return [_Value(lesser, shift), _Value(lesser + 1, shift)]

    def merged(self, a: list[_Value], b: list[_Value]) -> list[_Value]:
        if not a or not b:
            return a or b
        if len(a) == len(b) == 1:
            return self.ordered(a[0], b[0])
        even, odd = self.merged(a[::2], b[::2]), self.merged(a[1::2], b[1::2])
        pairs = [self.ordered(*pair) for pair in zip(odd, even[1:], strict=False)]
        rest = odd[len(pairs) :] + even[len(pairs) + 1 :]
        return [even[0], *(value for pair in pairs for value in pair), *rest]

    def sorted(self, runs: Sequence[list[_Value]]) -> list[_Value]:
        if len(runs) == 1:
            return runs[0]
        half = 1 << ((len(runs) - 1).bit_length() - 1)
        return self.merged(self.sorted(runs[:half]), self.sorted(runs[half:]))


@lru_cache(maxsize=16)
def _steps(side: int) -> Array:
    """The comparisons that the median needs, in the kernel's form, on few wires."""
    network = _Network(side)
    columns = [network.sorted([[_Value(y, x)] for y in range(side)]) for x in range(side)]
    median = network.sorted(columns)[side * side // 2]
    # Backwards, so that a node takes a wire at its last use and frees it where it is made.
    wires = {median.node: side} | {row: row for row in range(side)}
    free: list[int] = []
    steps = []
    for (a, b), lesser in reversed(network.comparisons.items()):
        if needed := [node for node in (lesser, lesser + 1) if node in wires]:
            for value in (a, b):
                if value.node not in wires:
                    wires[value.node] = free.pop() if free else len(wires)
            results = wires.get(lesser, -1), wires.get(lesser + 1, -1)
            steps.append((*results, wires[a.node], a.shift, wires[b.node], b.shift))
            free += map(wires.pop, needed)
    return np.array(steps[::-1], np.intp)

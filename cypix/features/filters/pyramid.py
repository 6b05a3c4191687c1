"""An undecimated pyramid, on which `Multiscale` and `TextureEnergy` are built.

Scale 0 is the image. Scale s + 1 is scale s filtered by (1 2 1) / 4 down and across, with taps 2^s
apart. Nothing is subsampled, so a pixel's values do not depend on where a tile or a crop starts.
"""

import math
from collections.abc import Iterable

from cypix.features.filters.graph import Graph, Operation, Tap

DIRECTIONS = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}  # (down, across) of each angle

_LINE_ANGLES = 8
_LINE_TAPS = 1.5, 3  # how far along a line its taps lie, on either side


class Pyramid(Graph):
    """A graph with the filters of the pyramid. Their `scale` says how far apart their taps are."""

    def level(self, scale: int) -> int:
        """The image at a scale."""
        return self.blurred(self.pixels(), range(scale))

    def blurred(self, layer: int, scales: Iterable[int]) -> int:
        """A layer filtered by (1 2 1) / 4 at each of `scales` in turn."""
        return self._filtered(Operation.SUM, layer, scales)

    def darkest(self, layer: int, scales: Iterable[int]) -> int:
        """The least of the values that `blurred` averages: an erosion."""
        return self._filtered(Operation.MINIMUM, layer, scales)

    def brightest(self, layer: int, scales: Iterable[int]) -> int:
        """The greatest of the values that `blurred` averages: a dilation."""
        return self._filtered(Operation.MAXIMUM, layer, scales)

    def difference(self, layer: int, other: int) -> int:
        """One layer less another."""
        return self.sum({layer: 1, other: -1})

    def roots(self, layer: int) -> range:
        """The square roots of a layer's positive part and of its negative part."""
        return self.apply(Operation.ROOTS, Tap(layer))

    def shapes(self, layer: int, scale: int) -> range:
        """The gradient's length, and the greater and lesser eigenvalues of the Hessian."""
        return self._on_pairs(Operation.SHAPES, layer, scale, DIRECTIONS.values())

    def directed(self, layer: int, scale: int, angle: int) -> range:
        """The square roots of the sizes of the slope and the curvature in one of `DIRECTIONS`."""
        return self._on_pairs(Operation.DIRECTED, layer, scale, [DIRECTIONS[angle]])

    def lines(self, layer: int, scale: int) -> range:
        """The least and the greatest mean along a straight line through each pixel."""
        angles = [math.pi * k / _LINE_ANGLES for k in range(_LINE_ANGLES)]
        offsets = [(t * math.sin(a), t * math.cos(a)) for a in angles for t in _LINE_TAPS]
        return self._on_pairs(Operation.LINES, layer, scale, offsets)

    def _filtered(self, operation: "Operation", layer: int, scales: Iterable[int]) -> int:
        for scale in scales:
            for direction in (1, 0), (0, 1):
                layer = self._on_pairs(operation, layer, scale, [direction])[0]
        return layer

    def _on_pairs(
        self, operation: "Operation", layer: int, scale: int, offsets: Iterable[tuple[float, float]]
    ) -> range:
        """An operation on the centre, and two opposite taps for each offset. A sum is a blur."""
        taps = [Tap(layer, weight=0.5)]
        for offset in offsets:
            down, across = (round(side * 2**scale) for side in offset)
            taps += Tap(layer, down, across, 0.25), Tap(layer, -down, -across, 0.25)
        return self.apply(operation, *taps)

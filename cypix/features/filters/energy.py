"""Texture energy: the local mean of the square root of each slope and curvature."""

from collections.abc import Hashable, Iterator
from typing import Any

import numpy as np

from cypix._core.checks import check_int
from cypix._core.image import Tile
from cypix._core.measure import PixelMeasure
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features._family import Family
from cypix.features.filters.pyramid import padded, pool, pyramid, reach, respond
from cypix_ext.filters import pyramid as kernels

_SCALES, _ORIENTED_SCALES = 4, 3
_ISOTROPIC: dict[str, int] = {
    name: kernels.Response[name.upper()]
    for name in ("gradient", "laplacian", "absolute_laplacian", "valley", "ridge")
}
_ORIENTED = {
    f"{name}{45 * direction}": kernels.Response[name.upper()] + direction
    for name in ("slope", "absolute_curvature")
    for direction in range(4)
}


class TextureEnergy(Family):
    """How strong each slope and curvature is around a pixel, at four scales and in four directions.

    Each value is a weighted local mean of a filter response's signed square root. The root keeps a
    strong edge or a texture of high contrast from swamping its neighbours. The values ignore
    brightness, and tell directions apart. A volume is described plane by plane.

    Args:
        window: The side of the triangular window of the mean: 3, 7, 15, 31, 63 or 127.

    Example:
        >>> stripes = np.tile([0, 0, 4, 4], (16, 4))
        >>> energies = cypix.measure_map(stripes, TextureEnergy(7))
        >>> [float(energies[f"slope{angle}_scale0_energy7"][8, 8]) for angle in (0, 90)]
        [2.0, 0.0]

    After Laws, "Textured image segmentation", 1980.
    """

    _kind = "texture_energy"
    _describes_images = False
    _takes_volumes = True

    def __init__(self, window: int = 31):
        self.window = window

    def _build(self, learned: Learned, purpose: Purpose) -> PixelMeasure:
        window = check_int("window", self.window, 3, 127)
        if window & (window + 1):
            raise ValueError(f"window must be 3, 7, 15, 31, 63 or 127, not {window}")
        return _Energies(window.bit_length() - 1, purpose.axes)


class _Energies(PixelMeasure):
    """The roots of the responses, blurred by the pyramid's first `pooling` filters."""

    dtype = np.float32

    def __init__(self, pooling: int, axes: int):
        self.pooling = range(pooling)
        self.responses = [
            _ISOTROPIC | (_ORIENTED if scale < _ORIENTED_SCALES else {})
            for scale in range(min(_SCALES, pooling + 1))
        ]
        self.columns = [
            f"{name}_scale{scale}_energy{2 * reach(pooling) + 1}"
            for scale, names in enumerate(self.responses)
            for name in names
        ]
        side = 2 * (reach(len(self.responses)) + reach(pooling)) + 1
        self.window = (1, side, side)[-axes:]

    def cost(self) -> Cost:
        return Cost(self.halo, 120 + 4 * len(self.columns), 3 * len(self.columns))

    def sparse_cost(self) -> Cost:
        return self.cost()

    def describe(self, tile: Tile) -> Array:
        values = np.empty((len(self.columns), *tile.shape), np.float32)
        roots = self._unpooled(len(self.responses[0]), tile)
        for plane, levels in self._pyramids(tile):
            outputs = iter(np.moveaxis(values, 0, -3)[plane])
            for scale, responses in enumerate(self.responses):
                own = roots[: len(responses)]
                respond(levels[scale], scale, [*responses.values()], own, rooted=True)
                for root in own:
                    pool(root, self.pooling, next(outputs))
        return values

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        # The mean is linear, so only the weighted sums need pooling, and not every response.
        pooled = np.empty(tile.shape[-2:], np.float32)
        for plane, levels in self._pyramids(tile):
            sums, end = self._unpooled(len(weights), tile), 0
            for scale, responses in enumerate(self.responses):
                own = weights[:, end : (end := end + len(responses))]
                respond(levels[scale], scale, [*responses.values()], sums, rooted=True, weights=own)
            for k, each in enumerate(sums):
                pool(each, self.pooling, pooled)
                scores[plane][:, :, k] += pooled

    def _unpooled(self, count: int, tile: Tile) -> Array:
        margin = reach(len(self.pooling))
        return np.zeros((count, *(side + 2 * margin for side in tile.shape[-2:])), np.float32)

    def _pyramids(self, tile: Tile) -> Iterator[tuple[tuple[int, ...], list[Array]]]:
        values = padded(tile, *self.halo)
        for plane in np.ndindex(tile.shape[:-2]):
            yield plane, pyramid(values[plane], len(self.responses) - 1)

"""Texture energy: the local mean of the square root of each slope and curvature."""

import functools
from collections import defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np

from cypix._core.checks import check_int
from cypix._core.image import Tile
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose
from cypix._core.types import Array
from cypix.features._family import Family
from cypix.features.filters.graph import Program
from cypix.features.filters.pyramid import DIRECTIONS, Pyramid
from cypix.features.filters.stream import GraphMeasure, run

_SCALES, _ORIENTED_SCALES = 4, 2


class TextureEnergy(Family):
    """How strong each slope and curvature is around a pixel, at four scales.

    Each value is a weighted local mean of a filter response's signed square root. The root keeps a
    strong edge or a texture of high contrast from swamping its neighbours. The values ignore
    brightness, and at the two finest scales tell four directions apart. A volume is described plane
    by plane.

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

    def _build(self, learned: Learned, purpose: Purpose) -> "EnergyMeasure":
        window = check_int("window", self.window, 3, 127)
        if window & (window + 1):
            raise ValueError(f"window must be 3, 7, 15, 31, 63 or 127, not {window}")
        return _energies(window.bit_length() - 1, purpose.axes)


class EnergyMeasure(GraphMeasure):
    """The roots of the responses, blurred by the pyramid's first `pooling` filters."""

    def __init__(self, pooling: int, axes: int):
        self.pooling, pyramid = pooling, Pyramid()
        roots = _roots(pyramid, pooling)
        pooled = [pyramid.blurred(pyramid.sum(each), range(pooling)) for each in roots.values()]
        columns = [f"{name}_energy{2 ** (pooling + 1) - 1}" for name in roots]
        super().__init__(columns, Program(pyramid, pooled), axes)

    def weighted(self, weights: Array) -> Program:
        """A program for `weights @ values`."""
        return _weighted(self.pooling, tuple(map(tuple, weights.tolist())))

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        sums = np.empty((len(weights), *tile.shape), np.float32)
        run(self.weighted(weights), tile, sums)
        scores += np.moveaxis(sums, 0, -1)


_energies = functools.cache(EnergyMeasure)


@functools.lru_cache(16)
def _weighted(pooling: int, weights: tuple[tuple[float, ...], ...]) -> Program:
    """The mean is linear, so only the weighted sums need pooling, and not every response."""
    pyramid, pooled = Pyramid(), []
    roots = _roots(pyramid, pooling).values()
    for row in weights:
        terms = defaultdict[int, float](float)
        for weight, root in zip(row, roots, strict=True):
            for layer, sign in root.items():
                terms[layer] += sign * weight
        pooled.append(pyramid.blurred(pyramid.sum(terms), range(pooling)))
    return Program(pyramid, pooled)


def _roots(pyramid: Pyramid, pooling: int) -> dict[str, dict[int, float]]:
    """The signed square root of each response, as a weighted sum of layers."""
    roots: dict[str, dict[int, float]] = {}
    for scale in range(min(_SCALES, pooling + 1)):
        level = pyramid.level(scale)
        gradient, greater, lesser = pyramid.shapes(level, scale)
        concave, convex = pyramid.roots(pyramid.sum({greater: 0.5, lesser: 0.5}))
        found: dict[str, dict[int, float]] = {
            "gradient": {pyramid.roots(gradient)[0]: 1},
            "laplacian": {concave: 1, convex: -1},
            "absolute_laplacian": {concave: 1, convex: 1},
            "valley": {pyramid.roots(greater)[0]: 1},
            "ridge": {pyramid.roots(lesser)[1]: 1},
        }
        if scale < _ORIENTED_SCALES:
            for k, name in enumerate(("slope", "absolute_curvature")):
                for angle in DIRECTIONS:
                    found[f"{name}{angle}"] = {pyramid.directed(level, scale, angle)[k]: 1}
        roots |= {f"{name}_scale{scale}": each for name, each in found.items()}
    return roots

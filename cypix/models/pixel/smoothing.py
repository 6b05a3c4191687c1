"""Averaging class probabilities over a window: plainly, or between similar pixels only."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.aligned import staggered_planes
from cypix._core.image import Tile, relative
from cypix._core.types import Array, Box
from cypix._core.window_scores import window_sums
from cypix.features.filters.graph import Program
from cypix.features.filters.pyramid import Pyramid
from cypix.features.filters.stream import run
from cypix.models.pixel.descent import logistic_regression, product
from cypix_ext.segment import network
from cypix_ext.segment import smoothing as kernels

BLENDED_WINDOWS = (0, 2, 4, 5)  # by their doublings: the sides 1, 7, 31 and 63

_GUIDES = 3  # the first components of the bands, whose differences stop edge-aware smoothing
_EDGE_HEIGHT = 0.5  # in spreads within classes; a neighbour this different counts for half
_VOLUME_EDGE_HEIGHT = 2.0  # planes are seldom aligned to the pixel, and must still be joined
_WIDEST_PLANE_STEP = 4  # with more, the tiles of a deep volume would be mostly halo
_UNIT = 2.0**30  # a probability of 1, in the whole numbers that a box filter sums exactly


class Smoothing(NamedTuple):
    """A window over which probabilities are averaged.

    Attributes:
        side: Its odd side in pixels; 1 is no smoothing. If `edge_aware`, 1 less than a power of 2.
        edge_aware: Whether neighbours count for less, the farther and the less alike they are.
        plane_gap: In a volume, the distance between planes in pixels.
        blend: If `edge_aware`, the weights of a logistic regression that gives the final
            probabilities from the square roots of those under several windows, and a constant.
    """

    side: int = 1
    edge_aware: bool = False
    plane_gap: float | None = None
    blend: Array | None = None

    @property
    def halves(self) -> tuple[int, ...]:
        """How far the window reaches along each axis."""
        half = self.side // 2
        if self.plane_gap is None:
            return half, half
        if self.edge_aware:
            return sum(map(self._plane_step, range(half.bit_length()))), half, half
        return int(half / max(self.plane_gap, 1)), half, half

    def apply(self, shares: Array, tiles: Sequence[Tile], core: Box) -> Array:
        """Smooth (classes, *shape), which covers the cores of `tiles`, and cut out `core`."""
        inner = relative(core, tiles[0].core)
        if self.blend is not None:
            return _blended(self.blend, (each[:, *inner] for each in self.passes(shares, tiles)))
        if self.edge_aware:
            *_, smoothed = self.passes(shares, tiles)
            return smoothed[:, *inner]
        _clear_invalid(shares, tiles[0])
        votes = np.multiply(np.moveaxis(shares, 0, -1), _UNIT, order="C", dtype=np.float64)
        np.rint(votes, out=votes)
        if self.plane_gap is None:
            sums = window_sums(votes, inner, self.halves)
        else:
            planes = np.stack([window_sums(each, inner[1:], self.halves[1:]) for each in votes])
            half, centres = self.halves[0], range(len(planes))[inner[0]]
            sums = np.stack([planes[max(z - half, 0) : z + half + 1].sum(axis=0) for z in centres])
        sums /= np.maximum(np.einsum("...k->...", sums), 1)[..., None]
        return np.moveaxis(sums, -1, 0)

    def passes(self, shares: Array, tiles: Sequence[Tile]) -> Iterator[Array]:
        """Yield `shares` under edge-aware windows of sides 1, 3, 7 and so on, each overwritten."""
        _clear_invalid(shares, tiles[0])
        yield shares
        shape = shares.shape
        if shares.dtype != np.float32 or not shares[0].flags.c_contiguous:
            shares = np.ascontiguousarray(shares, np.float32)
        planes = (-1, math.prod(shape[1:-2]), math.prod(shape[-2:]))
        guides = _guides(tiles[:_GUIDES]).reshape(planes)
        source = shares.reshape(planes)
        spare, row = (staggered_planes(len(source), s) for s in (planes[1:], (1, shape[-1])))
        for scale in range((self.side // 2).bit_length()):
            if self.plane_gap is not None and (step := self._plane_step(scale)):
                kernels.across_planes(source, guides, step, spare)
                source, spare = spare, source
            kernels.within_planes(source, guides, 1 << scale, row, spare)
            source, spare = spare, source
            yield source.reshape(shape)

    def _plane_step(self, scale: int) -> int:
        step = round((1 << scale) / max(self.plane_gap or 1, 1))
        return step if step <= _WIDEST_PLANE_STEP else 0


def learn_blend(windows: Array, indices: Array, weights: Array) -> Array:
    """A `Smoothing.blend`, from probabilities of shape (windows, classes, pixels).

    This is one round of auto-context (Tu and Bai 2010). A thin class learns to trust the narrow
    windows, and a broad one the wide.
    """
    roots = np.sqrt(windows[list(BLENDED_WINDOWS)].astype(np.float32))
    classes = windows.shape[1]
    start = np.tile(np.eye(classes), len(BLENDED_WINDOWS))
    return logistic_regression(roots.reshape(-1, len(indices)), indices, weights, start)


def _blended(blend: Array, windows: Iterable[Array]) -> Array:
    classes = len(blend)
    scores, shape = blend[:, -1:], (classes,)
    for doublings, shares in enumerate(windows):
        if doublings in BLENDED_WINDOWS:
            first, shape = classes * BLENDED_WINDOWS.index(doublings), shares.shape
            roots = np.sqrt(shares, dtype=np.float32, order="C").reshape(classes, -1)
            part = product(blend[:, first : first + classes], roots)
            scores = np.add(part, scores, out=part)
    network.softmax(scores)
    return scores.reshape(shape)


def _clear_invalid(shares: Array, tile: Tile) -> None:
    if tile.valid is not None:
        shares[:, ~tile.valid[tile.core]] = 0


def _guides(tiles: Sequence[Tile]) -> Array:
    """The cores, lightly blurred against noise, in units of an edge's height."""
    shape = tiles[0].shape
    guides = staggered_planes(_GUIDES if len(tiles) > 1 else 1, shape)
    guides[len(tiles) :] = 0
    for guide, tile in zip(guides, tiles, strict=False):
        run(_guiding(_EDGE_HEIGHT if len(shape) == 2 else _VOLUME_EDGE_HEIGHT), tile, guide[None])
    return guides


@functools.cache
def _guiding(height: float) -> Program:
    pyramid = Pyramid()
    return Program(pyramid, [pyramid.sum({pyramid.level(1): 1 / height})])

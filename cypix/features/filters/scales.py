"""Histograms of grey levels and of their derivatives, at several scales.

Scale 0 is the image. Scale s + 1 is scale s filtered by (1 2 1) / 4 down and across, with taps 2^s
apart. The image is mirrored at its edge, and an invalid neighbour takes the centre's value.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, Protocol

import numpy as np

from cypix._core.checks import check_int, check_window
from cypix._core.codes import Codes
from cypix._core.histograms import Histograms
from cypix._core.image import Tile
from cypix._core.measure import Measure
from cypix._core.points import at_places, spread_places
from cypix._core.preparation import Learned
from cypix._core.survey import Purpose, Survey
from cypix._core.tiles import Cost
from cypix._core.types import Array, Points, Size
from cypix.features._family import Family
from cypix.features.filters.neighbors import surroundings
from cypix_ext.filters import derivatives as kernels

MAX_SCALES = 7

_SAMPLED_PIXELS = 20_000
_ISOTROPIC = ["gradient", "greater_curvature", "lesser_curvature"]
_ORIENTED = [f"{kind}{angle}" for kind in ("slope", "curvature") for angle in (0, 45, 90, 135)]


class _Responses(Protocol):
    """Real-valued responses of filters."""

    def names(self) -> list[str]:
        """The responses' names."""

    def reach(self) -> int:
        """How far a response looks."""

    def respond(self, tile: Tile) -> Iterator[Array]:
        """Each response over the tile's core."""

    def bin(self, tile: Tile, edges: Array, codes: Array) -> None:
        """Fill `codes[i]` with the bins of response i."""


@dataclass(frozen=True)
class _BinnedResponses:
    """The coding that gives each response the number of its bin."""

    responses: _Responses
    edges: tuple[tuple[float, ...], ...]

    def cost(self) -> Cost:
        count, bins = len(self.edges), len(self.edges[0]) + 1
        return Cost((self.responses.reach(),) * 2, 24 + 2 * count, 10 + count * (1 + bins / 10))

    def codes(self, tile: Tile) -> list[Codes]:
        codes = np.empty((len(self.edges), *tile.shape), np.uint8)
        self.responses.bin(tile, np.array(self.edges), codes)
        counted = None if tile.valid is None else np.ascontiguousarray(tile.valid[tile.core])
        return [Codes(plane, counted, len(self.edges[0]) + 1, 0) for plane in codes]


class Binned(Family):
    """Histograms of real-valued responses, in bins that training pixels fill equally."""

    window: Size
    bins: int
    edges_: Array

    def _responses(self) -> _Responses:
        raise NotImplementedError

    def _learn(self, survey: Survey) -> Learned:
        responses, bins = self._responses(), check_int("bins", self.bins, 2, 256)
        bands, places = survey.pictures(), survey.places
        if places is None or survey.purpose.image_axes == 3:
            places = spread_places([band.shape for band in bands], _SAMPLED_PIXELS)
        count = len(responses.names())
        cost = Cost((responses.reach(),) * 2, 120, 10 + 2 * count)
        images, respond = [[band] for band in bands], partial(_respond_at, responses)
        sampled = at_places(images, places, respond, count, cost, survey.workers)
        return {"edges": _equal_edges(sampled.T, bins)}

    def _build(self, learned: Learned, purpose: Purpose) -> Measure:
        responses, bins = self._responses(), check_int("bins", self.bins, 2, 256)
        edges, shape = learned["edges"], (len(responses.names()), bins - 1)
        if edges.shape != shape or edges.dtype != float or not np.isfinite(edges).all():
            raise ValueError(f"edges must be finite, of shape (responses, bins - 1) = {shape}")
        rows, columns = window = check_window(self.window)
        names = [f"{name}_{rows}x{columns}_{i}" for name in responses.names() for i in range(bins)]
        coding = _BinnedResponses(responses, tuple(map(tuple, edges.tolist())))
        return Histograms(coding, names, window, purpose, margin=responses.reach())


def _respond_at(responses: _Responses, tiles: Sequence[Tile], points: Points) -> Array:
    return np.transpose([values[points] for values in responses.respond(tiles[0])])


def _equal_edges(responses: Array, bins: int) -> Array:
    """For each row, `bins - 1` edges that cut it about equally, each midway between two values."""
    edges = np.zeros((len(responses), bins - 1))
    for row, values in zip(edges, responses, strict=True):
        distinct, counts = np.unique(values[np.isfinite(values)], return_counts=True)
        if len(distinct) > 1:
            below = np.cumsum(counts)
            places = np.interp(
                np.arange(1, bins) / bins, below[:-1] / below[-1], np.arange(len(distinct) - 1)
            )
            gaps = np.rint(places).astype(np.intp)
            row[:] = distinct[gaps] / 2 + distinct[gaps + 1] / 2
    return edges


def _pyramid(tile: Tile, reach: int, scales: int) -> Iterator[Array]:
    """Each scale of the core, with what remains of a halo of `reach`."""
    image = surroundings(tile, reach)
    yield image
    for scale in range(scales - 1):
        spacing = 2**scale
        smoother = np.empty([side - 2 * spacing for side in image.shape])
        kernels.blur(image, spacing, np.empty(image.shape[1]), smoother)
        yield (image := smoother)


class GrayLevels(Binned):
    """Histograms of the grey levels in a window, at each of several scales of smoothing.

    Args:
        window: The window's odd side, or (rows, columns).
        scales: How many scales, each twice as coarse as the one before.
        bins: Bins for each scale, which training pixels fill equally.

    Example:
        >>> GrayLevels(3, scales=1, bins=2).map([[0, 0, 0, 9, 9]])[0, :, 1].round(2).tolist()
        [0.0, 0.0, 0.33, 0.67, 1.0]
    """

    _kind = "gray_levels"

    def __init__(self, window: Size = 15, *, scales: int = 3, bins: int = 12):
        self.window = window
        self.scales = scales
        self.bins = bins

    def _responses(self) -> _Responses:
        return _Smoothed(check_int("scales", self.scales, 1, MAX_SCALES))


class _Smoothed(NamedTuple):
    """The grey level at each scale."""

    scales: int

    def names(self) -> list[str]:
        return [f"gray_scale{scale}" for scale in range(self.scales)]

    def reach(self) -> int:
        return 2 ** (self.scales - 1) - 1

    def respond(self, tile: Tile) -> Iterator[Array]:
        rows, columns = tile.shape
        for image in _pyramid(tile, self.reach(), self.scales):
            halo = (len(image) - rows) // 2
            yield image[halo : halo + rows, halo : halo + columns]

    def bin(self, tile: Tile, edges: Array, codes: Array) -> None:
        for values, own, plane in zip(self.respond(tile), edges, codes, strict=True):
            kernels.bin_values(values, own, plane)


class Derivatives(Binned):
    """Histograms of slopes and curvatures in a window, at several scales. They ignore brightness.

    Scale s takes differences 2^s pixels away. Each scale gives the gradient's length and the
    Hessian's two eigenvalues, which hardly change under rotation. The finest `oriented` scales
    also give the absolute slope and the curvature at 0, 45, 90 and 135 degrees.

    Args:
        window: The window's odd side, or (rows, columns).
        scales: How many scales, each twice as coarse as the one before.
        oriented: How many of them tell directions apart.
        bins: Bins for each response, which training pixels fill equally.

    Example:
        >>> Derivatives(5, scales=1, oriented=0, bins=2).columns()[:2]
        ['gradient_scale0_5x5_0', 'gradient_scale0_5x5_1']
    """

    _kind = "derivatives"

    def __init__(self, window: Size = 15, *, scales: int = 4, oriented: int = 2, bins: int = 6):
        self.window = window
        self.scales = scales
        self.oriented = oriented
        self.bins = bins

    def _responses(self) -> _Responses:
        scales = check_int("scales", self.scales, 1, MAX_SCALES)
        return _Differenced(scales, check_int("oriented", self.oriented, 0, MAX_SCALES))


class _Differenced(NamedTuple):
    """Slopes and curvatures at each scale."""

    scales: int
    oriented: int

    def _kinds(self) -> list[list[str]]:
        return [_ISOTROPIC + _ORIENTED * (scale < self.oriented) for scale in range(self.scales)]

    def names(self) -> list[str]:
        return [f"{kind}_scale{s}" for s, kinds in enumerate(self._kinds()) for kind in kinds]

    def reach(self) -> int:
        return 2 ** len(self._kinds()) - 1

    def _scales(self, tile: Tile) -> Iterator[tuple[Array, int, int]]:
        """Each scale's image, its spacing, and how many responses it gives."""
        for scale, image in enumerate(_pyramid(tile, self.reach(), self.scales)):
            yield image, 2**scale, len(self._kinds()[scale])

    def respond(self, tile: Tile) -> Iterator[Array]:
        rows, columns = tile.shape
        for image, spacing, count in self._scales(tile):
            responses = np.empty((rows, len(_ISOTROPIC + _ORIENTED), columns))
            kernels.respond(image, spacing, rows, responses, None, None)
            yield from (responses[:, i] for i in range(count))

    def bin(self, tile: Tile, edges: Array, codes: Array) -> None:
        rows, columns = tile.shape
        one_row, start = np.empty((1, len(_ISOTROPIC + _ORIENTED), columns)), 0
        for image, spacing, count in self._scales(tile):
            span = slice(start, start := start + count)
            kernels.respond(image, spacing, rows, one_row, edges[span], codes[span])

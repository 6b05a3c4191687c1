"""Histograms of grey levels and of their derivatives, at several scales.

Scale 0 is the image. Scale s + 1 is scale s filtered by (1 2 1) / 4 down and across, with taps 2^s
apart. The image is mirrored at its edge, and an invalid neighbour takes the centre's value.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from cypix._core.checks import check_int
from cypix._core.codes import Codes
from cypix._core.image import Band, Tile
from cypix._core.points import at_places, spread_places
from cypix._core.tiles import Cost
from cypix._core.types import Array, Size
from cypix.features._histogram import Histogram
from cypix.features.filters.neighbors import surroundings
from cypix_ext.filters import derivatives as kernels

MAX_SCALES = 7

_SAMPLED_PIXELS = 20_000
_ISOTROPIC = ["gradient", "greater_curvature", "lesser_curvature"]
_ORIENTED = [f"{kind}{angle}" for kind in ("slope", "curvature") for angle in (0, 45, 90, 135)]


class Binned(Histogram):
    """Histograms of real-valued responses, in bins that training pixels fill equally."""

    bins: int
    edges_: Array

    def responses(self) -> list[str]:
        """The responses' names."""
        raise NotImplementedError

    def reach(self) -> int:
        """How far a response looks."""
        raise NotImplementedError

    def respond(self, tile: Tile) -> Iterator[Array]:
        """Each response over the tile's core."""
        raise NotImplementedError

    def bin_responses(self, tile: Tile, codes: Array) -> None:
        """Fill `codes[i]` with the bins of response i."""
        for values, edges, plane in zip(self.respond(tile), self.edges_, codes, strict=True):
            kernels.bin_values(values, edges, plane)

    def columns(self) -> list[str]:
        rows, columns = (2 * half + 1 for half in super().halo())
        bins = range(check_int("bins", self.bins, 2, 256))
        return [f"{name}_{rows}x{columns}_{i}" for name in self.responses() for i in bins]

    def halo(self) -> tuple[int, int]:
        rows, columns = super().halo()
        return rows + self.reach(), columns + self.reach()

    def codes_cost(self) -> Cost:
        count = len(self.responses())
        return Cost((self.reach(),) * 2, 24 + 2 * count, 10 + count * (1 + self.bins / 10))

    def lean_cost(self) -> Cost:
        return self.codes_cost()._replace(halo=self.halo())

    def codes(self, tile: Tile) -> list[Codes]:
        self._check_edges()
        codes = np.empty((len(self.edges_), *tile.shape), np.uint8)
        self.bin_responses(tile, codes)
        counted = None if tile.valid is None else np.ascontiguousarray(tile.valid[tile.core])
        return [Codes(plane, counted, self.bins, 0) for plane in codes]

    def codes_like(self, other: object) -> bool:
        """Whether `other` differs from this settled feature in its window alone."""
        return (
            type(other) is type(self)
            and (self.responses(), self.reach()) == (other.responses(), other.reach())
            and np.array_equal(self.edges_, other.edges_)
        )

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        places = spread_places([band.shape for band in bands], _SAMPLED_PIXELS)
        self.settle_at(bands, places, workers=workers)

    def settle_at(self, bands: Sequence[Band], places: Array, *, workers: int) -> None:
        images, cost = [[band] for band in bands], self.codes_cost()._replace(bytes=120)
        responses = at_places(
            images, places, self._respond_at, len(self.responses()), cost, workers
        )
        self.edges_ = _equal_edges(responses.T, self.bins)

    def _respond_at(self, tiles: Sequence[Tile], rows: Array, columns: Array) -> Array:
        return np.transpose([values[rows, columns] for values in self.respond(tiles[0])])

    def _check_edges(self) -> None:
        shape = (len(self.responses()), self.bins - 1)
        if (
            self.edges_.shape != shape
            or self.edges_.dtype != float
            or not np.isfinite(self.edges_).all()
        ):
            raise ValueError(f"edges_ must be finite, of shape (responses, bins - 1) = {shape}")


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

    def __init__(self, window: Size = 15, *, scales: int = 3, bins: int = 12):
        self.window = window
        self.scales = scales
        self.bins = bins

    def responses(self) -> list[str]:
        return [f"gray_scale{s}" for s in range(check_int("scales", self.scales, 1, MAX_SCALES))]

    def reach(self) -> int:
        return 2 ** (len(self.responses()) - 1) - 1

    def respond(self, tile: Tile) -> Iterator[Array]:
        rows, columns = tile.shape
        for image in _pyramid(tile, self.reach(), self.scales):
            halo = (len(image) - rows) // 2
            yield image[halo : halo + rows, halo : halo + columns]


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

    def __init__(self, window: Size = 15, *, scales: int = 4, oriented: int = 2, bins: int = 6):
        self.window = window
        self.scales = scales
        self.oriented = oriented
        self.bins = bins

    def _kinds(self) -> list[list[str]]:
        scales = range(check_int("scales", self.scales, 1, MAX_SCALES))
        oriented = check_int("oriented", self.oriented, 0, MAX_SCALES)
        return [_ISOTROPIC + _ORIENTED * (scale < oriented) for scale in scales]

    def responses(self) -> list[str]:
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

    def bin_responses(self, tile: Tile, codes: Array) -> None:
        rows, columns = tile.shape
        one_row, start = np.empty((1, len(_ISOTROPIC + _ORIENTED), columns)), 0
        for image, spacing, count in self._scales(tile):
            span = slice(start, start := start + count)
            kernels.respond(image, spacing, rows, one_row, self.edges_[span], codes[span])

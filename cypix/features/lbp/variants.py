"""The codes of LTP, CLBP and MRELBP on a tile, and the image means that they compare with."""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from cypix._core.codes import Codes, counted_pixels, inside
from cypix._core.image import Band, Tile, relative
from cypix._core.labelled import LabelledBand
from cypix._core.means import Summed, at_least, exact_mean, group_means
from cypix._core.threads import stage
from cypix._core.tiles import Cost
from cypix._core.types import Array, Progress
from cypix.features.lbp.median import median_filter
from cypix.features.lbp.operators import Circular, ring_cost
from cypix.features.lbp.regions import PixelSets, whole_images
from cypix.features.lbp.ring import Footprint, Ring, circle, ring_through, square
from cypix.features.lbp.sources import comparable_sources, histogram_source
from cypix_ext.lbp import circular as kernels

_MEDIAN_BINS = 2 * (kernels.MEDIAN_POINTS + 2) ** 2


class Ternary(NamedTuple):
    """LTP: the patterns of `sample >= centre + threshold` and `sample <= centre - threshold`."""

    operator: Circular
    threshold: float

    def cost(self) -> Cost:
        """What `codes` takes."""
        return ring_cost(self.operator.ring, 2)

    def footprints(self) -> list[Footprint]:
        """The pixels that the upper and the lower pattern read."""
        return self.operator.footprints() * 2

    def codes(self, tile: Tile) -> list[Codes]:
        """The upper and the lower pattern of each pixel of the core."""
        operator, thresholds = self.operator, _everywhere(self.threshold, tile)
        upper, lower = np.empty((2, *tile.shape), operator.dtype)
        source, mapping = histogram_source(tile), operator.histogram_mapping
        kernels.ternary_patterns(source, operator.ring, mapping, thresholds, upper, lower)
        counted = operator.ring.counted(tile)
        return [operator.binned(upper, counted), operator.binned(lower, counted)]


class Completed(NamedTuple):
    """CLBP, given the mean grey value and the mean of abs(sample - centre)."""

    ring: Ring
    mean: float = 0
    magnitude: float = 0

    @property
    def bins(self) -> int:
        """The number of joint codes."""
        return 2 * (self.ring.points + 2) ** 2

    def means(self, bands: Sequence[Band], workers: int) -> dict[str, float]:
        """Those two means over some bands."""
        total = exact_mean(bands, self._counted_magnitudes, self.cost(), workers)
        mean = exact_mean(bands, grey_values, Cost((0, 0), 24, 3), workers)
        return {"mean": mean, "magnitude": total / self.ring.points}

    def cost(self) -> Cost:
        """What `codes` takes."""
        return ring_cost(self.ring, 2)

    def footprints(self) -> list[Footprint]:
        """The pixels that a code reads."""
        return [self.ring.footprint]

    def codes(self, tile: Tile) -> list[Codes]:
        """The joint code of each pixel of the core."""
        patterns = self._patterns(tile, _everywhere(self.magnitude, tile))
        values = _with_centre_bit(patterns, at_least(tile.pixels[tile.core], self.mean))
        return [Codes(values, self.ring.counted(tile), self.bins, self.ring.reach)]

    def region_counts(
        self, labelled: LabelledBand, workers: int, progress: Progress
    ) -> list[Array]:
        """Each region's counts of the codes that compare with its own means."""
        valid, pixels = PixelSets.of(labelled), labelled.tile.pixels
        counted, numbers = valid.eroded(self.ring.footprint), labelled.numbers
        over_band = partial(whole_images, labelled.tile, cost=self.cost(), workers=workers)
        (sums,) = over_band(lambda tile: [self._magnitudes(tile)], progress=stage(progress, 0, 0.5))
        magnitudes = group_means(counted.values(sums), counted.areas()) / self.ring.points
        del sums

        def patterns(tile: Tile) -> list[Array]:
            (top, left), (rows, columns) = tile.corner, tile.shape
            regions = numbers[top : top + rows, left : left + columns]
            return [self._patterns(tile, magnitudes.take(regions, mode="clip"))]

        (image,) = over_band(patterns, progress=stage(progress, 0.5, 1))
        means = group_means(valid.values(pixels), valid.areas())
        return [_count_with_centre_bit(counted, image, pixels, means, self.bins)]

    def _patterns(self, tile: Tile, thresholds: Array) -> Array:
        """`(P + 2) * riu2(sign) + riu2(magnitude)`."""
        patterns = np.empty(tile.shape, np.uint16)
        kernels.completed_patterns(histogram_source(tile), self.ring, thresholds, patterns)
        return patterns

    def _magnitudes(self, tile: Tile) -> Array:
        """The sum of abs(sample - centre) over each ring."""
        sums = np.empty(tile.shape)
        kernels.magnitudes(histogram_source(tile), self.ring, sums)
        return sums

    def _counted_magnitudes(self, tile: Tile) -> Array | Summed:
        sums = _of_whole_rings(self._magnitudes(tile), self.ring, tile)
        if tile.pixels.itemsize > 2 or not sums.size:
            return sums
        # These sums are whole numbers of weight units, so this many add up without rounding.
        most_units = self.ring.points * kernels.UNIT_WEIGHT << 8 * tile.pixels.itemsize
        starts = np.arange(0, sums.shape[-1], 2**53 // most_units)
        return Summed(np.add.reduceat(sums, starts, axis=-1), sums.size)


class MedianRobust(NamedTuple):
    """MRELBP, given the mean of the 3x3 medians."""

    radii: tuple[int, ...]
    mean: float = 0

    def means(self, bands: Sequence[Band], workers: int) -> dict[str, float]:
        """That mean over some bands."""
        return {"mean": exact_mean(bands, _central_medians, Cost((1, 1), 32, 8), workers)}

    def cost(self) -> Cost:
        """What `codes` takes."""
        halo = (median_reach(self.radii[-1]),) * 2
        return Cost(halo, 24 + 24 * len(self.radii), sum(15 + r**3 / 8 for r in self.radii))

    def footprints(self) -> list[Footprint]:
        """The pixels that a code reads, at each radius."""
        return list(map(_median_footprint, (0, *self.radii), self.radii))

    def codes(self, tile: Tile) -> list[Codes]:
        """The joint code of each pixel of the core, at each radius."""
        centres, *images = self._centres_and_patterns(tile)
        is_bright, reaches = at_least(centres, self.mean), map(median_reach, self.radii)
        return [
            Codes(
                _with_centre_bit(patterns, is_bright),
                counted_pixels(tile, footprint, reach),
                _MEDIAN_BINS,
                reach,
            )
            for patterns, footprint, reach in zip(images, self.footprints(), reaches, strict=True)
        ]

    def region_counts(
        self, labelled: LabelledBand, workers: int, progress: Progress
    ) -> list[Array]:
        """Each region's counts, at each radius, of the codes that compare with its own mean."""
        centres, *images = whole_images(
            labelled.tile, self._centres_and_patterns, self.cost(), workers, progress
        )
        valid = PixelSets.of(labelled)
        inner = valid.eroded(square().footprint)
        means = group_means(inner.values(centres), inner.areas())
        return [
            _count_with_centre_bit(valid.eroded(footprint), patterns, centres, means, _MEDIAN_BINS)
            for patterns, footprint in zip(images, self.footprints(), strict=True)
        ]

    def _centres_and_patterns(self, tile: Tile) -> list[Array]:
        """The core's 3x3 medians, and then `10 * riu2(around) + riu2(radial)` at each radius."""
        padded = tile.mirrored(*[median_reach(self.radii[-1])] * 2)
        if padded.valid is not None and padded.pixels.dtype.kind == "f":
            padded = padded._replace(pixels=np.where(padded.valid, padded.pixels, 0))
        padded = padded._replace(valid=None)
        # The median of radius 2 is 3x3, and so serves for the centres too.
        medians = {radius: _medians(padded, radius) for radius in {2, *self.radii}}
        sources = dict(zip(medians, comparable_sources(list(medians.values())), strict=True))
        images = [medians[2].pixels[medians[2].core]]
        inner = sources[2], _centre_ring()
        for radius in self.radii:
            outer = sources[radius], circle(kernels.MEDIAN_POINTS, radius)
            images.append(np.empty(tile.shape, np.uint8))
            kernels.extended_patterns(sources[2], *outer, *inner, images[-1])
            inner = outer
        return images


def grey_values(tile: Tile) -> Array:
    """The valid pixels of a tile with no halo."""
    return tile.pixels if tile.valid is None else tile.pixels[tile.valid]


def median_reach(radius: int) -> int:
    """How far MRELBP looks: to the ring, and half a median's square beyond."""
    return radius + radius // 2


def _everywhere(threshold: float, tile: Tile) -> Array:
    """One threshold for each pixel of the core, in the memory of one row."""
    row = np.full(tile.shape[1], threshold, np.float64)
    return np.ndarray(tile.shape, row.dtype, row, strides=(0, row.itemsize))


def _with_centre_bit(patterns: Array, is_bright: Array) -> Array:
    """`2 * patterns + is_bright`, in place."""
    patterns += patterns
    patterns += is_bright.view(np.uint8)
    return patterns


def _count_with_centre_bit(
    counted: PixelSets, patterns: Array, centres: Array, means: Array, bins: int
) -> Array:
    """Each region's counts of the patterns, jointly with `centres >= ` its entry in `means`."""
    is_bright = counted.values(centres) >= means.repeat(counted.areas())
    return counted.histograms(_with_centre_bit(counted.values(patterns), is_bright), bins)


def _of_whole_rings(values: Array, ring: Ring, tile: Tile) -> Array:
    """Those of the core's values whose ring is inside the image and valid."""
    if tile.valid is None and (inner := inside(tile, ring.reach)):
        return values[relative(inner, tile.core)]
    whole: Array = values[ring.counted(tile)]
    return whole


def _central_medians(tile: Tile) -> Array:
    """The median of each whole 3x3 neighbourhood."""
    return _of_whole_rings(median_filter(tile.mirrored(1, 1).pixels, 3), square(), tile)


def _medians(padded: Tile, radius: int) -> Tile:
    """The medians of side `radius + 1` over the core, and `radius` beyond it."""
    reach = median_reach(radius)
    medians = median_filter(padded.cropped(reach, reach).pixels, radius + 1)
    return Tile(medians, None, tuple(slice(radius, radius + n) for n in padded.shape), (0, 0))


@lru_cache(maxsize=1)
def _centre_ring() -> Ring:
    return ring_through([(0, 0)] * kernels.MEDIAN_POINTS, 0)


@lru_cache(maxsize=64)
def _median_footprint(inner_radius: int, radius: int) -> Footprint:
    """The pixels of all the medians that a code reads."""
    squares = [((0, 0), 1)] + [
        (tap, each // 2)
        for each in (inner_radius, radius)
        if each
        for tap in circle(kernels.MEDIAN_POINTS, each).footprint
        if any(tap)
    ]
    pixels = {
        (row + y, column + x)
        for (row, column), half in squares
        for y in range(-half, half + 1)
        for x in range(-half, half + 1)
    }
    return tuple(sorted(pixels))

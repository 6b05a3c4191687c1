"""A measure: what a feature computes on one band, with its settings checked and its limits known.

A family defines `of_band`, its values on a set of pixels. Regions and windows are such sets, so
every other method follows from that one, and is overridden only to go faster.
"""

import itertools
import math
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

from cypix._core.image import Band, Tile, around
from cypix._core.labelled import LabelledBand
from cypix._core.threads import checkpoint, run, stages
from cypix._core.tiles import Cost
from cypix._core.types import Array, Points, Progress
from cypix_ext.window import histograms, linear_scores

Planes = Sequence[Array] | Array  # an array over a tile's core for each column

_CUT_OUT_NANOSECONDS = 30_000  # a call of `of_band` from Python on one small window


class Measure:
    """Nothing in a measure changes once it is made. Threads share it, and Dask pickles it.

    Attributes:
        columns: The names of its values.
        window: For pixels, the odd sides of the window that describes each.
        dtype: The type in which models take the windows' values.
        is_histogram: Whether the columns are shares that sum to 1.
        taps: If the columns are just the values of neighbouring pixels, their offsets. A linear
            score of them is then a convolution.
    """

    columns: Sequence[str] = ()
    window: tuple[int, ...] = ()
    dtype: type = np.float64
    is_histogram = False
    taps: Array | None = None

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        """A float64 value for each column, measured on the valid pixels of `band`."""
        raise NotImplementedError

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        """`of_band` of each region, as (regions, columns)."""
        rows = run(
            lambda i: self.of_band(labelled.cut_out(i)), range(len(labelled)), workers, progress
        )
        return np.array(list(rows), np.float64).reshape(len(labelled), len(self.columns))

    @property
    def halo(self) -> tuple[int, ...]:
        """How far from a pixel its description looks, along each axis."""
        return tuple(side // 2 for side in self.window)

    def cost(self) -> Cost:
        """What `of_windows` takes for each pixel that it describes, apart from `out`."""
        nanoseconds = _CUT_OUT_NANOSECONDS + 10 * math.prod(self.window)
        return Cost(self.halo, 32 + 8 * len(self.columns), nanoseconds)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        """Write `of_band` of the window around each pixel of the core, clipped at the image's edge.

        The core's slices may have steps, and the tile may have more halo than is needed. The
        planes hold float32 or `dtype`, with adjacent columns. Their invalid pixels are ignored.
        """
        points = valid_points(tile)
        for plane, values in zip(out, self._cut_out_windows(tile, points), strict=True):
            plane[points] = values

    def of_windows_stacked(self, tile: Tile, out: Array) -> None:
        """`of_windows` into one float array, whose last axis runs over the columns."""
        planes = self.planes(tile)
        if planes.strides[0] == planes.itemsize:  # they are stacked already
            out[...] = np.moveaxis(planes, 0, -1)
            return
        for each in np.ndindex(tile.shape[:-2]):
            histograms.stack_planes(planes[:, *each], out[each])

    def planes(self, tile: Tile) -> Array:
        """`of_windows` as a new array of shape (columns, *tile.shape)."""
        values: Array = np.zeros((len(self.columns), *tile.shape), self.dtype)
        self.of_windows(tile, values)
        return values

    def sparse_cost(self) -> Cost:
        """What `at_points` and `add_scores` take for each pixel of the tile."""
        cost = self.cost()
        return cost._replace(bytes=cost.bytes + 8 * len(self.columns))

    def at_points(self, tile: Tile, points: Points) -> Array:
        """The windows' values at some valid positions in the core, as (columns, points)."""
        if type(self).of_windows is Measure.of_windows:
            return self._cut_out_windows(tile, points)
        return np.moveaxis(self.planes(tile), 0, -1)[points].T

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        """Add `weights @ values` to `scores`, of shape (*tile.shape, len(weights)).

        An undefined value counts as its entry in `means`. The measures of one tile may leave work
        for each other in `shared`, and those with the widest halo come first.
        """
        planes = np.require(self.planes(tile), requirements=["C", "A"])
        for each in np.ndindex(tile.shape[:-2]):
            picture = np.ascontiguousarray(planes[:, *each])
            linear_scores.add_products(
                picture, means, weights, np.empty(tile.shape[-1]), scores[each]
            )

    def _cut_out_windows(self, tile: Tile, points: Points) -> Array:
        values = np.empty((len(self.columns), len(points[0])))
        centres = [
            side.start + at * (side.step or 1) for side, at in zip(tile.core, points, strict=True)
        ]
        for i, centre in enumerate(np.transpose(centres).tolist()):
            checkpoint()
            box = around(tuple(slice(at, at + 1) for at in centre), self.halo, tile.pixels.shape)
            window = Band(tile.pixels[box], None if tile.valid is None else tile.valid[box])
            values[:, i] = self.of_band(window)
        return values


class PixelMeasure(Measure):
    """A measure of single pixels, such as a filter's response, which has no value for a region."""

    def describe(self, tile: Tile) -> Array:
        """Values of shape (columns, *tile.shape), for a core that has no steps."""
        raise NotImplementedError

    def planes(self, tile: Tile) -> Array:
        whole = tile._replace(core=tuple(slice(side.start, side.stop) for side in tile.core))
        return self.describe(whole)[:, *(slice(None, None, side.step) for side in tile.core)]

    def of_windows(self, tile: Tile, out: Planes) -> None:
        with np.errstate(over="ignore"):  # float32 holds huge values as infinities
            for plane, values in zip(out, self.planes(tile), strict=True):
                plane[...] = values

    def cost(self) -> Cost:
        return Cost(self.halo, 16 * len(self.columns), 10 * len(self.columns))


class Joined(Measure):
    """Several measures of one band, side by side."""

    def __init__(self, measures: Sequence[Measure]):
        self.measures = measures
        self.columns = [column for measure in measures for column in measure.columns]
        ends = itertools.accumulate((len(measure.columns) for measure in measures), initial=0)
        self.spans = [slice(*pair) for pair in itertools.pairwise(ends)]

    def __iter__(self) -> Iterator[tuple[Measure, slice]]:
        """Each measure, and which of the columns are its own."""
        return zip(self.measures, self.spans, strict=True)

    def _stages(self, progress: Progress) -> Iterator[tuple[Measure, Progress]]:
        return zip(self.measures, stages(progress, len(self.measures)), strict=True)

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        parts = [each.of_band(band, workers, part) for each, part in self._stages(progress)]
        return np.concatenate(parts, dtype=np.float64)

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        parts = [each.of_regions(labelled, workers, part) for each, part in self._stages(progress)]
        return np.concatenate(parts, axis=1, dtype=np.float64)

    @property
    def halo(self) -> tuple[int, ...]:
        return tuple(map(max, zip(*(measure.halo for measure in self.measures), strict=True)))

    def cost(self) -> Cost:
        return one_after_another([measure.cost() for measure in self.measures])

    def sparse_cost(self) -> Cost:
        return one_after_another([measure.sparse_cost() for measure in self.measures])

    def of_windows(self, tile: Tile, out: Planes) -> None:
        for measure, span in self:
            measure.of_windows(tile, out[span])

    def of_windows_stacked(self, tile: Tile, out: Array) -> None:
        for measure, span in self:
            measure.of_windows_stacked(tile, out[..., span])

    def planes(self, tile: Tile) -> Array:
        return np.concatenate([measure.planes(tile) for measure in self.measures])

    def at_points(self, tile: Tile, points: Points) -> Array:
        parts = [measure.at_points(tile, points) for measure in self.measures]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        for measure, span in sorted(self, key=lambda part: part[0].halo, reverse=True):
            own = np.ascontiguousarray(weights[:, span])
            measure.add_scores(tile, own, means[span], scores, shared)


def one_after_another(costs: Sequence[Cost]) -> Cost:
    """What several operations on one tile take together."""
    halo = tuple(map(max, zip(*(cost.halo for cost in costs), strict=True)))
    return Cost(halo, max(cost.bytes for cost in costs), sum(cost.nanoseconds for cost in costs))


def valid_points(tile: Tile) -> Points:
    """The positions of the core's valid pixels, in raster order."""
    return np.nonzero(np.ones(tile.shape, bool) if tile.valid is None else tile.valid[tile.core])

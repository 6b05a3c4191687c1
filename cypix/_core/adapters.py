"""Measures that apply another one: to each plane of a volume, or on each row's own grey levels."""

from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.labelled import LabelledBand, levels_of_band
from cypix._core.levels import Levels, RowLevels
from cypix._core.measure import Measure, Planes
from cypix._core.threads import run, stage
from cypix._core.tiles import Cost
from cypix._core.types import Array, Progress


class PlaneByPlane(Measure):
    """A 2-D measure in a volume. A row is the mean over the planes in which it is defined."""

    def __init__(self, measure: Measure):
        self.measure = measure
        self.columns, self.dtype = measure.columns, measure.dtype
        self.window, self.is_histogram = (1, *measure.window), measure.is_histogram

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        def of_plane(z: int) -> Array:
            pixels, valid, *_ = band.read((slice(z, z + 1), *band.whole[1:]))
            if valid is not None and not valid.any():
                return np.full(len(self.columns), np.nan)
            return self.measure.of_band(Band(pixels[0], None if valid is None else valid[0]))

        values = np.array(list(run(of_plane, range(band.shape[0]), workers, progress)), np.float64)
        return _means(values, np.zeros(len(values), np.intp), 1)[0]

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        parts, owners = labelled.in_planes()
        values, occupied = self.measure.of_regions(parts, workers, progress), parts.counts() > 0
        return _means(values[occupied], owners[occupied], len(labelled))

    @property
    def halo(self) -> tuple[int, ...]:
        return (0, *self.measure.halo)

    def cost(self) -> Cost:
        return self.measure.cost()._replace(halo=self.halo)

    def of_windows(self, tile: Tile, out: Planes) -> None:
        for i, plane in enumerate(_planes_of(tile)):
            self.measure.of_windows(plane, [values[i] for values in out])

    def add_scores(
        self, tile: Tile, weights: Array, means: Array, scores: Array, shared: dict[Hashable, Any]
    ) -> None:
        for plane, own in zip(_planes_of(tile), scores, strict=True):
            self.measure.add_scores(plane, weights, means, own, {})


def _planes_of(tile: Tile) -> Iterator[Tile]:
    """Each plane of a volume's core, as a tile of a picture."""
    for z in range(len(tile.pixels))[tile.core[0]]:
        valid = None if tile.valid is None else tile.valid[z]
        yield Tile(tile.pixels[z], valid, tile.core[1:], tile.origin[1:])


def _means(values: Array, owners: Array, count: int) -> Array:
    """For each of `count` owners, the mean of its rows of `values`, leaving out NaN."""
    sums, numbers = np.zeros((2, count, values.shape[1]))
    defined = ~np.isnan(values)
    np.add.at(sums, owners, np.where(defined, values, 0))
    np.add.at(numbers, owners, defined)
    return sums / np.where(numbers > 0, numbers, np.nan)


class OnOwnLevels(Measure):
    """A measure of grey levels that follow each image's or region's own range.

    Args:
        rule: How a range becomes levels.
        build: Gives the measure for some levels.
        needs_scale: Whether its values depend on the number of levels or on their origin. If
            not, all regions are measured together.
    """

    def __init__(self, rule: RowLevels, build: Callable[[Levels], Measure], needs_scale: bool):
        self.rule, self.build, self.needs_scale = rule, build, needs_scale
        self.columns = build(rule.between((0, 0))).columns

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        return self.build(levels_of_band(self.rule, band, workers)).of_band(band, workers, progress)

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        image, scales, which = labelled.levels_by_region(self.rule)
        kinds = np.array([(each.bins, each.origin) for each in scales] or [(1, 0)], object)
        distinct = sorted({*map(tuple, kinds.tolist())})
        if not self.needs_scale or len(distinct) == 1:
            measure = self.build(Levels.unchanged(*distinct[-1]))
            return measure.of_regions(
                labelled.some(np.arange(len(labelled)), image), workers, progress
            )
        numbers = {kind: i for i, kind in enumerate(distinct)}
        groups = np.array([numbers[tuple(kind)] for kind in kinds.tolist()])[which]
        order = np.argsort(groups, kind="stable")
        parts, done = [], 0
        for kind, members in zip(
            distinct, np.split(order, np.cumsum(np.bincount(groups))), strict=False
        ):
            part = stage(progress, done / len(order), (done := done + len(members)) / len(order))
            measure = self.build(Levels.unchanged(*kind))
            parts.append(measure.of_regions(labelled.some(members, image), workers, part))
        return np.concatenate(parts)[np.argsort(order)]


def on_levels(
    levels: Levels | RowLevels, build: Callable[[Levels], Measure], *, needs_scale: bool = False
) -> Measure:
    """The measure that `build` gives, on shared levels or on each row's own."""
    return build(levels) if isinstance(levels, Levels) else OnOwnLevels(levels, build, needs_scale)

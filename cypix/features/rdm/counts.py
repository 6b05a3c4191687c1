"""Counting run differences over a band or its regions, in slices short enough to interrupt."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from cypix._core.image import Band, Tile, as_volume
from cypix._core.labelled import LabelledBand
from cypix._core.levels import Levels
from cypix._core.measure import Measure
from cypix._core.pairs import Offset
from cypix._core.threads import check_workers, run, stage
from cypix._core.tiles import SHARED_NANOSECONDS, TILE_NANOSECONDS, Cost, plan, scan_tiles
from cypix._core.types import Array, Box, Progress
from cypix_ext.rdm import counts as kernels

# The columns of the kernel's table of supports. A box is (plane, row, column) twice: start, stop.
_OWNER, _DISTANCE, _SLIDES, _FIRST_CORE, _END_CORE = range(5)
_BOX = slice(5, 11)

_PADDING = _BLOCK = 32  # as in the kernel
_LONGEST_SLIDE = 65_535  # a longer line could overflow the sliding method's 32-bit sums

# Rough nanoseconds. That of a cell of counts is high, to bound a call's memory too.
_PIXEL, _LINE, _PAIR, _CELL = 2, 40, 2, 25


def half_shorter_side(extents: Array) -> Array:
    """The default greatest distance, for sides along the last axis."""
    return np.maximum(extents.min(axis=-1) // 2, 1)


@dataclass(frozen=True)
class RunDifferences(Measure):
    """A `Measure` whose values have the shape (step, *shape), with one step if `pooled`.

    `finish(counts, out)` turns rows of counts into zeroed values. A row is a flat (distance,
    difference) matrix if `matrix`, and otherwise DGD, DAD and DOD before normalising, end to end.
    It may end early, where the distances do. If the values are the five features, `weights` are
    those of `lde`, and the kernel finishes small supports itself, at a cost that follows their
    pairs.
    """

    levels: Levels
    steps: tuple[Offset, ...]
    max_distance: int | None
    pooled: bool
    matrix: bool
    finish: Callable[[Array, Array], None]
    shape: tuple[int, ...]
    value_type: type
    weights: Array | None = None

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        levels, valid = self._read(band, workers)
        owners = np.broadcast_to(np.int8(1), levels.shape) if valid is None else valid
        boxes = np.array([(0, 0, 0, *levels.shape)], np.intp)
        supports, a_pixel = self._supports(1, boxes, len(band.shape))
        values: Array = np.zeros((self._outputs, *self.shape), self.value_type)
        work = a_pixel[0] * levels.size * len(self.steps) + self._finishing(supports[0, _DISTANCE])
        if work < SHARED_NANOSECONDS and progress is None:
            self._at_once(levels, owners, supports, boxes, values[None])
        else:
            self._in_slices(levels, owners, supports[0], a_pixel[0], values, workers, progress)
        return values

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        tile, regions = labelled.tile, labelled.regions
        count = len(regions.labels)
        values: Array = np.zeros((count, self._outputs, *self.shape), self.value_type)
        if not count:
            return values
        levels = as_volume(labelled.quantized(self.levels))
        owners = labelled.numbers.reshape(levels.shape)
        runs = regions.runs[:, [0, 1, 2, 0, 1, 3]] + np.array([0, 0, 0, 1, 1, 0], np.intp)
        first = regions.first_run[:-1]
        boxes = np.hstack(
            [np.minimum.reduceat(runs[:, :3], first), np.maximum.reduceat(runs[:, 3:], first)]
        )
        supports, a_pixel = self._supports(np.arange(count), boxes, tile.pixels.ndim)

        # A scattered region is read run by run, so that it does not cost its bounding box.
        by_box = _volumes(boxes) * a_pixel
        by_run = regions.areas() * (_LINE + supports[:, _DISTANCE] * (_PIXEL + _PAIR) + a_pixel)
        scattered = by_run < by_box
        supports[scattered, _FIRST_CORE] = count + first[scattered]
        supports[scattered, _END_CORE] = count + regions.first_run[1:][scattered]
        cores = np.ascontiguousarray(np.vstack([boxes, runs]) if scattered.any() else boxes)

        work = np.minimum(by_box, by_run) * len(self.steps)
        cells = self._finishing(supports[:, _DISTANCE].astype(float))
        large = work + cells > TILE_NANOSECONDS
        work += np.where(large, cells, cells.max(where=~large, initial=0))

        def measure(start: int, stop: int) -> None:
            chosen = start + np.flatnonzero(~large[start:stop])
            if chosen.size:
                part: Array = np.zeros((chosen.size, *values.shape[1:]), self.value_type)
                self._at_once(levels, owners, supports[chosen], cores, part)
                values[chosen] = part

        shares = np.cumsum([work[~large].sum(), *work[large]])
        shares = (shares / shares[-1]).tolist()
        regions.in_groups(measure, work * ~large, workers, stage(progress, 0, shares[0]))
        for i, share in zip(np.flatnonzero(large), itertools.pairwise(shares), strict=True):
            own = stage(progress, *share)
            self._in_slices(levels, owners, supports[i], a_pixel[i], values[i], workers, own)
        return values

    @property
    def _outputs(self) -> int:
        return 1 if self.pooled else len(self.steps)

    def _cells(self, distance: Array) -> Array:
        bins = self.levels.bins
        return distance * bins if self.matrix else distance + 2 * bins

    def _finishing(self, distance: Array) -> Array:
        """The nanoseconds from a small support's counts to its values."""
        if self.weights is None:
            return _CELL * self._outputs * self._cells(distance)
        return self._outputs * (distance + self.levels.bins)

    def _read(self, band: Band, workers: int) -> tuple[Array, Array | None]:
        """A whole band's levels, and 1 where they are valid, with three axes."""
        levels: Array = np.empty(band.shape, self.levels.dtype)
        valid = None
        cost = Cost((0,) * len(band.shape), 10)
        for origin, part, ok in scan_tiles(
            [band], partial(_quantized, self.levels), cost, workers=workers
        ):
            box = tuple(slice(at, at + n) for at, n in zip(origin, part.shape, strict=True))
            levels[box] = part
            if ok is not None:
                valid = np.ones(band.shape, np.int8) if valid is None else valid
                valid[box] = ok
        shape = (-1, *band.shape[-2:])
        return levels.reshape(shape), None if valid is None else valid.reshape(shape)

    def _supports(self, owners: Array | int, boxes: Array, axes: int) -> tuple[Array, Array]:
        """The table of supports, each its own core, and their nanoseconds a pixel and step."""
        extents = boxes[:, 3:] - boxes[:, :3]
        longest = extents.max(axis=1)
        wanted = self.max_distance or half_shorter_side(extents[:, -axes:])
        distance = np.minimum(wanted, np.maximum(longest - 1, 1))
        bins = self.levels.bins
        direct = _PAIR * distance
        flushes = 1 / _volumes(boxes) + (distance / _LONGEST_SLIDE) ** 2
        sliding = 5 * -(-bins // _BLOCK) + distance / 16 + 2 * bins**2 * flushes
        slides = (sliding < direct) & (longest <= _LONGEST_SLIDE)
        slides &= bins <= 256 and not self.matrix
        supports = np.empty((len(boxes), _BOX.stop), np.intp)
        supports[:, _OWNER] = owners
        supports[:, _DISTANCE] = distance
        supports[:, _SLIDES] = slides
        supports[:, _FIRST_CORE] = np.arange(len(boxes))
        supports[:, _END_CORE] = supports[:, _FIRST_CORE] + 1
        supports[:, _BOX] = boxes
        return supports, _PIXEL + np.where(slides, sliding, direct)

    def _at_once(
        self, levels: Array, owners: Array, supports: Array, cores: Array, values: Array
    ) -> None:
        """Measure small supports in one compiled call."""
        if self.weights is None:
            counts = self._count(levels, owners, supports, cores, self.steps)
            self.finish(counts.reshape(-1, counts.shape[2]), values.reshape(-1, *self.shape))
        else:
            self._count(levels, owners, supports, cores, self.steps, values)

    def _in_slices(
        self,
        levels: Array,
        owners: Array,
        support: Array,
        nanoseconds: float,
        values: Array,
        workers: int,
        progress: Progress,
    ) -> None:
        """Measure one support of any size, a step and a core at a time."""
        supports = support[None].copy()
        supports[0, _FIRST_CORE], supports[0, _END_CORE] = 0, 1
        box = support[_BOX].tolist()
        # Long steps make short lines, and each of those reads its whole reach.
        stride = max(abs(d) for step in self.steps for d in step)
        cost = Cost((0, 0, 0), 4, (nanoseconds + _LINE * (stride > 1)) * min(stride, 32))
        cores = list(plan(tuple(map(slice, box[:3], box[3:])), cost, check_workers(workers)))

        def count(task: int) -> Array:
            step, core = divmod(task, len(cores))
            steps = self.steps[step : step + 1]
            return self._count(levels, owners, supports, _as_row(cores[core]), steps)[0]

        tasks = len(self.steps) * len(cores)
        each = tasks // self._outputs
        for task, counts in enumerate(run(count, range(tasks), workers, progress)):
            if task % each == 0:
                total = counts
            else:
                total += counts
            if (task + 1) % each == 0:
                self.finish(total, values[task // each, None])

    def _count(
        self,
        levels: Array,
        owners: Array,
        supports: Array,
        cores: Array,
        steps: tuple[Offset, ...],
        features: Array | None = None,
    ) -> Array:
        """Counts of shape (support, step, cell), unless they are spent on filling `features`."""
        bins, distance = self.levels.bins, supports[:, _DISTANCE].max()
        own = cores if len(cores) == 1 else supports[:, _BOX]
        line = (own[:, 3:] - own[:, :3]).max() + distance + _PADDING
        slid = bins if supports[:, _SLIDES].any() else 0
        joint = np.zeros(2 * (slid + 1) * (slid + _BLOCK), np.uint32)
        rows = (len(supports), 1 if self.pooled else len(steps)) if features is None else (1, 1)
        counts = np.zeros((*rows, self._cells(distance)), np.int64)
        kernels.count(
            levels,
            owners,
            supports,
            cores,
            np.array([(0, *step)[-3:] for step in steps], np.intp),
            bins,
            self.matrix,
            np.zeros(line, levels.dtype),
            np.zeros((2, line), np.uint8),
            joint[-joint.ctypes.data % 64 // 4 :],  # on a cache line
            counts,
            None if features is None else self.weights,
            features,
        )
        return counts


def _quantized(levels: Levels, tile: Tile) -> tuple[tuple[int, ...], Array, Array | None]:
    return tile.origin, levels.of(tile.pixels), tile.valid


def _volumes(boxes: Array) -> Array:
    return (boxes[:, 3:] - boxes[:, :3]).prod(axis=1, dtype=float)


def _as_row(core: Box) -> Array:
    return np.array([[side.start for side in core] + [side.stop for side in core]], np.intp)

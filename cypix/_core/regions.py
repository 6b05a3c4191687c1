"""Labelled regions as runs of pixels, so that a region costs its area whatever its shape."""

import itertools
from collections.abc import Callable

import numpy as np

from cypix._core.image import as_array, loaded
from cypix._core.threads import check_workers, run, stage
from cypix._core.tiles import SHARED_NANOSECONDS, TILE_NANOSECONDS
from cypix._core.types import Array, ImageLike, Progress
from cypix_ext.core import runs as kernels


class Regions:
    """The regions of a label image, numbered from 0 in ascending order of label.

    Attributes:
        labels: Each region's label.
        runs: intp rows of (plane, row, first column, end column), by region and then in raster
            order. The plane is 0 in a 2-D image.
        first_run: intp; region i has the runs from `first_run[i]` up to `first_run[i + 1]`.
        shape: The image's shape.
    """

    def __init__(self, labels: Array, runs: Array, first_run: Array, shape: tuple[int, ...]):
        self.labels, self.runs, self.first_run, self.shape = labels, runs, first_run, shape

    def numbers(self, valid: Array | None = None) -> Array:
        """int32 of the image's shape: each valid pixel's region, or -1."""
        numbers = np.full(self.shape, -1, np.int32)
        kernels.paint(self.runs, self.first_run, numbers.reshape(-1, *self.shape[-2:]))
        return numbers if valid is None else np.where(valid, numbers, np.int32(-1))

    def areas(self) -> Array:
        """Each region's number of pixels, valid or not."""
        return np.add.reduceat(self.runs[:, 3] - self.runs[:, 2], self.first_run[:-1])

    def boxes(self) -> Array:
        """Each region's bounding box: its start's (plane, row, column), and then its stop's."""
        starts = np.minimum.reduceat(self.runs[:, :3], self.first_run[:-1])
        lasts = np.maximum.reduceat(self.runs[:, [0, 1, 3]], self.first_run[:-1])
        return np.hstack([starts, lasts + np.array([1, 1, 0], np.intp)])

    def extents(self) -> Array:
        """The (planes, rows, columns) of each region's bounding box."""
        boxes = self.boxes()
        return boxes[:, 3:] - boxes[:, :3]


def schedule(
    nanoseconds: Array,
    together: Callable[[Array], object],
    alone: Callable[[int, Progress], object] | None = None,
    *,
    is_large: Array | None = None,
    workers: int = 1,
    progress: Progress = None,
) -> None:
    """Have every region measured, in tasks that suit threads, a progress bar and Ctrl-C.

    Args:
        nanoseconds: The rough time of each region.
        together: Measures the regions whose ascending numbers it gets, in one compiled call. Any
            thread may call it. Ordinary work on one thread is a single group.
        alone: Measures one large region, and reports its progress. It may use threads itself.
        is_large: Which regions go to `alone`.
        workers: The number of threads for `together`.
        progress: A function to call with the share of all the work that is done.
    """
    if alone is None or is_large is None:
        is_large = np.zeros(len(nanoseconds), bool)
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    elapsed = np.cumsum(nanoseconds[small], dtype=np.float64)
    small_time = float(elapsed[-1]) if small.size else 0.0
    ends = list(itertools.accumulate(nanoseconds[large].tolist(), initial=small_time))
    shares = [end / max(ends[-1], 1) for end in ends[:-1]] + [1.0]

    longest: float = TILE_NANOSECONDS
    if (workers := check_workers(workers)) > 1:
        longest = min(longest, max(small_time / (4 * workers), SHARED_NANOSECONDS))
    groups = [small]
    if small_time > longest:
        groups = np.split(small, np.flatnonzero(np.diff(elapsed // longest)) + 1)
    first_part = stage(progress, 0, shares[0])
    for _ in run(lambda group: group.size and together(group), groups, workers, first_part):
        pass
    if alone is not None:
        for region, share in zip(large.tolist(), itertools.pairwise(shares), strict=True):
            alone(region, stage(progress, *share))


def find_regions(labels: ImageLike, shape: tuple[int, ...]) -> Regions:
    """Check a label image for bands of `shape`. Zero, invalid and masked cells are in no region.

    Labels read from a file may say, by `blanks_masked`, that their zeros are a region too.
    """
    array = as_array("labels", labels)
    if tuple(array.shape) != shape:
        raise ValueError(f"labels has shape {tuple(array.shape)}: give it the image's, {shape}")
    given = loaded(array)
    values = np.asarray(np.ma.filled(given, 0))
    if getattr(labels, "blanks_masked", False) and (np.ma.filled(given, 1) == 0).any():
        return _with_zero(values, ~np.ma.getmaskarray(given), shape)
    if values.dtype.kind == "f":
        values = np.where(np.isfinite(values), values, 0)
    flat = values.ravel()
    changes = np.empty(flat.size, bool)
    np.not_equal(flat[1:], flat[:-1], out=changes[1:])
    changes[:: shape[-1]] = True
    starts = np.flatnonzero(changes)
    values = flat.take(starts).astype(flat.dtype.newbyteorder("="), copy=False)
    if values.dtype.kind == "f" and (values != np.floor(values)).any():
        raise ValueError("labels must be whole numbers, but has fractions")

    narrow = values.min().item() >= 0 and values.max().item() < 2**16  # these sort by radix
    order = np.argsort(values.astype(np.uint16) if narrow else values, kind="stable")
    values = values.take(order)
    if not values.all():
        order, values = order[values != 0], values[values != 0]
    is_edge = np.ones(order.size + 1, bool)
    is_edge[1:-1] = values[1:] != values[:-1]
    first_run, runs = np.flatnonzero(is_edge), np.empty((order.size, 4), np.intp)
    kernels.list_runs(starts, order, flat.size, shape[-2], shape[-1], runs)
    return Regions(values.take(first_run[:-1]), runs, first_run, shape)


def _with_zero(values: Array, labelled: Array, shape: tuple[int, ...]) -> Regions:
    """The regions of all the `labelled` pixels, by moving the labels from 0 on up by one."""
    moved = np.where(labelled, values.astype(np.int64) + (values >= 0), 0)
    regions = find_regions(moved, shape)
    regions.labels = (regions.labels - (regions.labels > 0)).astype(values.dtype)
    return regions

"""Labelled regions as runs of pixels, so that a region costs its area whatever its shape."""

import itertools
from collections.abc import Callable

import numpy as np

from cypix._core.image import as_bits, loaded
from cypix._core.inputs import as_array
from cypix._core.labels import check_whole
from cypix._core.threads import check_workers, checkpoint, run, stage
from cypix._core.tiles import SHARED_NANOSECONDS, TILE_NANOSECONDS
from cypix._core.types import Array, ImageLike, Progress
from cypix_ext.core import runs as kernels

_RUNS_AT_ONCE = 2**16
_SMALL_LABEL = 2**12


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
    longest: float = TILE_NANOSECONDS
    workers = check_workers(workers)
    if alone is None or is_large is None or not is_large.any():
        if progress is None and workers == 1 and 0 < nanoseconds.sum() <= longest:
            checkpoint()
            together(np.arange(len(nanoseconds)))  # which spares a small image the rest
            return
        is_large = np.zeros(len(nanoseconds), bool)
    small, large = np.flatnonzero(~is_large), np.flatnonzero(is_large)
    elapsed = np.cumsum(nanoseconds[small], dtype=np.float64)
    small_time = float(elapsed[-1]) if small.size else 0.0
    ends = list(itertools.accumulate(nanoseconds[large].tolist(), initial=small_time))
    shares = [end / max(ends[-1], 1) for end in ends[:-1]] + [1.0]

    if workers > 1:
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
    runs, values = _list_runs(_one_form_each(values))
    check_whole(values)
    small = max(4 * values.size, _SMALL_LABEL)
    if values.size and values.min().item() > 0 and values.max().item() <= small:
        keys = values.astype(np.intp, copy=False)  # small labels need no sorting
        counts = np.bincount(keys)
        found = counts.nonzero()[0].astype(values.dtype)
    else:
        found, keys, counts = np.unique(values, return_inverse=True, return_counts=True)
    starts, grouped = counts.cumsum() - counts, np.empty_like(runs)
    first_run = np.concatenate([starts[counts > 0], [len(runs)]], dtype=np.intp)
    kernels.group_runs(runs, keys, starts, grouped)
    return Regions(found, grouped, first_run, shape)


def _one_form_each(labels: Array) -> Array:
    """The labels as the kernel takes them, with equal bits where they are equal."""
    if labels.dtype.kind == "b":
        labels = labels.view(np.uint8) != 0
    elif labels.dtype.kind == "f":
        labels = labels.astype(np.float64) if labels.itemsize > 8 else labels
        labels = np.where(np.isfinite(labels) & (labels != 0), labels, 0)
    return np.require(labels, labels.dtype.newbyteorder("="), ["C", "A"])


def _list_runs(labels: Array) -> tuple[Array, Array]:
    """The runs that are not 0, in raster order, and the label of each."""
    bits = as_bits(labels)
    room, line, parts = min(bits.size, _RUNS_AT_ONCE) + 2 * bits.shape[2], 0, []
    while line < bits.shape[0] * bits.shape[1]:
        runs, values = np.empty((room, 4), np.intp), np.empty(room, bits.dtype)
        count, line = kernels.list_runs(bits, line, runs, values)
        parts.append((runs[:count], values[:count]))
    runs, values = parts[0] if len(parts) == 1 else map(np.concatenate, zip(*parts, strict=True))
    return runs, values.view(labels.dtype)


def _with_zero(values: Array, labelled: Array, shape: tuple[int, ...]) -> Regions:
    """The regions of all the `labelled` pixels, by moving the labels from 0 on up by one."""
    moved = np.where(labelled, values.astype(np.int64) + (values >= 0), 0)
    regions = find_regions(moved, shape)
    regions.labels = (regions.labels - (regions.labels > 0)).astype(values.dtype)
    return regions

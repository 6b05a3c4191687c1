"""The regions of an image that is too large to hold: listed strip by strip, and read in parts."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, is_dask, loaded
from cypix._core.inputs import as_array
from cypix._core.labelled import LabelledBand
from cypix._core.regions import Regions, find_regions
from cypix._core.types import Array, Box, ImageLike

PART_PIXELS = 2**22  # of a strip of labels, or of the squares by which regions are grouped
_PARTS_HELD = 4  # a band or a region of no more parts than this is read whole
_MOST_PASSES = 16  # scattered regions each cost a pass over the band, so many are read together


def list_regions(labels: ImageLike, shape: tuple[int, ...]) -> Regions:
    """`find_regions`, in memory that follows the number of runs and not of pixels."""
    array = as_array("labels", labels)
    if not _is_large(shape) or tuple(array.shape) != shape:
        return find_regions(labels, shape)
    height = max(PART_PIXELS // math.prod(shape[1:]), 1)
    runs, owners = [], []
    for top in range(0, shape[0], height):
        box = (slice(top, min(top + height, shape[0])), *(slice(0, side) for side in shape[1:]))
        strip = np.ma.MaskedArray(loaded(array[box]))
        vars(strip)["blanks_masked"] = getattr(labels, "blanks_masked", False)
        found = find_regions(strip, strip.shape)
        found.runs[:, 3 - len(shape)] += top
        runs.append(found.runs)
        owners.append(found.labels.repeat(np.diff(found.first_run)))
    values = np.concatenate(owners)
    order = np.argsort(values, kind="stable")
    distinct, first_run = np.unique(values[order], return_index=True)
    return Regions(distinct, np.concatenate(runs)[order], np.append(first_run, len(order)), shape)


class Part(NamedTuple):
    """Regions that are read together, and the box that holds them.

    Attributes:
        numbers: Which of the image's regions they are.
        regions: Those regions, counted from the start of the box.
        box: The box, or None for the whole image.
    """

    numbers: Array | slice
    regions: Regions
    box: Box | None = None

    @property
    def is_streamed(self) -> bool:
        """Whether it is one region that is too large to hold, and is read through `masked`."""
        return len(self.regions.labels) == 1 and _is_large(self.regions.shape)

    def read(self, band: Band) -> LabelledBand:
        """Its pixels of one band."""
        return LabelledBand(band.read(self.box), self.regions)

    def masked(self, band: Band) -> Band:
        """Its box of one band, still unread, and masked outside its regions."""
        return Band(_WithinRegions(band, self.regions, self.box or band.whole))


def parts_of(regions: Regions) -> list[Part]:
    """An image's regions, grouped by where they lie if the image is large."""
    whole = [Part(slice(None), regions)]
    if not _is_large(regions.shape) or not len(regions.labels):
        return whole
    boxes, axes = regions.boxes(), len(regions.shape)
    side = round(PART_PIXELS ** (1 / axes))
    sides = boxes[:, 3:] - boxes[:, :3]
    is_wide = sides.max(axis=1) > side
    if sides[is_wide].prod(axis=1, dtype=float).sum() > _MOST_PASSES * math.prod(regions.shape):
        return whole
    squares = np.column_stack([boxes[:, :3] // side, np.where(is_wide, np.arange(len(boxes)), -1)])
    groups = np.unique(squares, axis=0, return_inverse=True)[1].ravel()
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    return [_part(regions, numbers, boxes[numbers]) for numbers in members]


def labelled_pixels(band: Band, regions: Regions) -> Band:
    """A whole band, masked outside its regions."""
    if _is_large(band.shape) and not is_dask(band.array):
        return Part(slice(None), regions).masked(band)
    tile = band.read()
    if regions.areas().sum() == tile.pixels.size:
        return Band(tile.pixels, tile.valid)
    return Band(tile.pixels, regions.numbers(tile.valid) >= 0)


def _is_large(shape: tuple[int, ...]) -> bool:
    return math.prod(shape) > _PARTS_HELD * PART_PIXELS


def _part(regions: Regions, numbers: Array, boxes: Array) -> Part:
    start, stop, axes = boxes[:, :3].min(axis=0), boxes[:, 3:].max(axis=0), len(regions.shape)
    spans = zip(regions.first_run[numbers], regions.first_run[numbers + 1], strict=True)
    runs = np.concatenate([regions.runs[first:end] for first, end in spans]) - start[[0, 1, 2, 2]]
    first_run = np.append(np.intp(0), np.cumsum(np.diff(regions.first_run)[numbers]))
    shape = tuple((stop - start).tolist())[-axes:]
    box = tuple(map(slice, start.tolist(), stop.tolist()))[-axes:]
    return Part(numbers, Regions(regions.labels[numbers], runs, first_run, shape), box)


class _WithinRegions:
    """A box of a band as an array that is read piece by piece, masked outside some regions."""

    def __init__(self, band: Band, regions: Regions, box: Box):
        self.band, self.box, self.shape = band, box, regions.shape
        self.dtype = band.read((slice(0, 1),) * len(box)).pixels.dtype
        lines = regions.runs[:, 0] * self.shape[-2] + regions.runs[:, 1]
        order = np.argsort(lines, kind="stable")
        self.runs, self.lines = regions.runs[order], lines[order]

    def __getitem__(self, key: tuple[slice | int, ...]) -> Array:
        piece = tuple(slice(at, at + 1) if isinstance(at, int) else at for at in key)
        outside = self._outside((slice(0, 1), *piece)[-3:]).reshape(
            [s.stop - s.start for s in piece]
        )
        if outside.all():
            values = np.ma.MaskedArray(np.zeros(outside.shape, self.dtype), True)
        else:
            moved = (
                slice(s.start + b.start, s.stop + b.start)
                for s, b in zip(piece, self.box, strict=True)
            )
            pixels, valid, *_ = self.band.read(tuple(moved))
            values = np.ma.MaskedArray(pixels, outside if valid is None else outside | ~valid)
        return values[tuple(0 if isinstance(at, int) else slice(None) for at in key)]

    def _outside(self, box: Box) -> Array:
        """Where a (planes, rows, columns) box is in no region."""
        start, stop = np.transpose([(side.start, side.stop) for side in box])
        runs = np.concatenate(list(self._runs_in_rows(box))) - start[[0, 1, 2, 2]]
        runs[:, 2:] = runs[:, 2:].clip(0, stop[2] - start[2])
        together = Regions(np.ones(1), runs, np.array([0, len(runs)], np.intp), tuple(stop - start))
        return together.numbers() < 0

    def _runs_in_rows(self, box: Box) -> Iterator[Array]:
        for plane in range(box[0].start, box[0].stop):
            rows = np.add([box[1].start, box[1].stop], plane * self.shape[-2])
            yield self.runs[slice(*self.lines.searchsorted(rows))]

"""Labelled regions measured from images of the whole band, with no call of Python for each."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.codes import with_mirror
from cypix._core.image import Band, Tile
from cypix._core.labelled import LabelledBand
from cypix._core.regions import find_regions
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix.features.lbp.ring import Footprint
from cypix_ext.lbp import regions as kernels


class PixelSets(NamedTuple):
    """Some pixels of each region, as the runs of `Regions`. A region may have none."""

    runs: Array
    first_run: Array
    shape: tuple[int, ...]

    @classmethod
    def of(cls, labelled: LabelledBand) -> "PixelSets":
        """The valid pixels of each region."""
        regions = labelled.regions
        if labelled.tile.valid is None:
            return cls(regions.runs, regions.first_run, regions.shape)
        valid = find_regions(labelled.numbers + 1, regions.shape)
        places = np.searchsorted(valid.labels - 1, np.arange(len(labelled) + 1))
        return cls(valid.runs, valid.first_run[places], regions.shape)

    def eroded(self, footprint: Footprint) -> "PixelSets":
        """The pixels whose whole footprint lies in their own set."""
        (height, width), segments = self.shape, _segments(footprint)
        first_run, room = np.empty_like(self.first_run), len(self.runs)
        while True:
            runs = np.empty((room, 4), np.intp)
            kernels.erode(self.runs, self.first_run, height, width, segments, runs, first_run)
            if first_run[-1] <= room:
                return PixelSets(runs[: first_run[-1]], first_run, self.shape)
            room = first_run[-1]

    def areas(self) -> Array:
        """The number of pixels in each set."""
        ends = np.zeros(len(self.runs) + 1, np.intp)
        np.cumsum(self.runs[:, 3] - self.runs[:, 2], out=ends[1:])
        return np.diff(ends[self.first_run])

    def values(self, image: Array) -> Array:
        """An image's values at the pixels, one set after another."""
        values = np.empty((self.runs[:, 3] - self.runs[:, 2]).sum(), image.dtype)
        kernels.gather(image.view(np.uint8), image.itemsize, self.runs, values.view(np.uint8))
        return values

    def histograms(self, codes: Array, bins: int) -> Array:
        """Each set's int64 histogram of codes that are laid out as `values` gives them."""
        counts = np.zeros((len(self.first_run) - 1, bins), np.int64)
        kernels.count(codes, self.areas(), counts)
        return counts


def whole_images(
    tile: Tile,
    compute: Callable[[Tile], Sequence[Array]],
    cost: Cost,
    workers: int,
    progress: Progress,
) -> list[Array]:
    """The images that `compute` gives for a core, over all of a band that is in memory."""
    band, images = Band(tile.pixels, tile.valid), list[Array]()
    for (top, left), parts in scan_tiles(
        [band],
        lambda piece: (piece.corner, compute(piece)),
        with_mirror(cost, band.shape),
        workers=workers,
        progress=progress,
    ):
        rows, columns = parts[0].shape
        if (rows, columns) == band.shape:
            images = list(parts)
            continue
        images = images or [np.empty(band.shape, part.dtype) for part in parts]
        for image, part in zip(images, parts, strict=True):
            image[top : top + rows, left : left + columns] = part
    return images


@lru_cache(maxsize=64)
def _segments(footprint: Footprint) -> Array:
    """A footprint as rows of (row, first column, last column)."""
    segments: list[list[int]] = []
    for row, column in footprint:
        if segments and segments[-1][0] == row and segments[-1][2] == column - 1:
            segments[-1][2] = column
        else:
            segments.append([row, column, column])
    return np.array(segments, np.intp)

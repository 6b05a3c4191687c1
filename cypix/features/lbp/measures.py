"""Histograms of patterns, with a fast way to measure many labelled regions."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from cypix._core.codes import as_shares
from cypix._core.histograms import Coding, Histograms
from cypix._core.image import Band
from cypix._core.labelled import LabelledBand
from cypix._core.survey import Purpose
from cypix._core.threads import run
from cypix._core.types import Array, Progress
from cypix.features.lbp.regions import PixelSets, whole_images
from cypix.features.lbp.ring import Footprint
from cypix.features.lbp.variants import Completed, MedianRobust

_CUT_OUT_PIXELS = 20_000  # the pixels that can be coded in the time it takes to cut a region out


class PatternCoding(Coding, Protocol):
    """A coding that can say which pixels its codes read."""

    def footprints(self) -> list[Footprint]:
        """The pixels that a code reads, for each code image."""


class PatternHistograms(Histograms):
    """Histograms of patterns, which are shares, or int64 counts without `normalize`.

    A code is the same in whatever region holds its whole footprint, so all regions are counted
    from the code images of the whole band.
    """

    coding: PatternCoding

    def __init__(
        self,
        coding: PatternCoding,
        columns: Sequence[str],
        window: tuple[int, ...],
        purpose: Purpose,
        grid: tuple[int, ...] = (1, 1),
        *,
        normalize: bool = True,
    ):
        super().__init__(coding, columns, window, purpose, grid)
        self.normalize = normalize

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        return self._side_by_side(self.counts(band, workers, progress)).ravel()

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        regions = range(len(labelled))
        if self.grid == (1, 1) and not _are_sparse(labelled):
            return self._side_by_side(self.region_counts(labelled, workers, progress))
        rows = list(run(lambda i: self.of_band(labelled.cut_out(i)), regions, workers, progress))
        dtype = np.float64 if self.normalize else np.int64
        return np.array(rows, dtype).reshape(len(regions), len(self.columns))

    def region_counts(
        self, labelled: LabelledBand, workers: int, progress: Progress
    ) -> list[Array]:
        """For each code image, int64 counts of shape (regions, bins)."""
        images = whole_images(
            labelled.tile,
            lambda tile: [codes.values for codes in self.coding.codes(tile)],
            self.coding.cost(),
            workers,
            progress,
        )
        footprints, valid = self.coding.footprints(), PixelSets.of(labelled)
        counted = {footprint: valid.eroded(footprint) for footprint in set(footprints)}
        return [
            pixels.histograms(pixels.values(image), len(self.columns) // len(images))
            for pixels, image in zip(map(counted.__getitem__, footprints), images, strict=True)
        ]

    def _side_by_side(self, counts: list[Array]) -> Array:
        parts = [as_shares(each) for each in counts] if self.normalize else counts
        return parts[0] if len(parts) == 1 else np.concatenate(parts, axis=-1)


class HistogramsWithOwnMeans(PatternHistograms):
    """Histograms of codes that compare with means, which each image or region supplies itself."""

    coding: Completed | MedianRobust

    def counts(self, band: Band, workers: int, progress: Progress) -> list[Array]:
        own = self.coding._replace(**self.coding.means([band], workers))  # type: ignore[arg-type]
        return Histograms(own, self.columns, self.window, self.purpose).counts(
            band, workers, progress
        )

    def region_counts(
        self, labelled: LabelledBand, workers: int, progress: Progress
    ) -> list[Array]:
        return self.coding.region_counts(labelled, workers, progress)


def _are_sparse(labelled: LabelledBand) -> bool:
    """Whether it is quicker to cut each region out than to code the whole band."""
    spare = labelled.tile.pixels.size - len(labelled) * _CUT_OUT_PIXELS
    if spare < 0 or not len(labelled):
        return not len(labelled)
    return bool(2 * labelled.regions.extents().prod(axis=1).sum() < spare)

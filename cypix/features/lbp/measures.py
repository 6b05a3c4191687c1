"""Histograms of patterns that need more than the shared measure gives."""

from collections.abc import Sequence

import numpy as np

from cypix._core.codes import as_shares, inside, shifted, with_mirror
from cypix._core.histograms import Histograms
from cypix._core.image import Band, Tile, relative
from cypix._core.labelled import LabelledBand
from cypix._core.survey import Purpose
from cypix._core.tiles import Cost, scan_tiles
from cypix._core.types import Array, Progress
from cypix.features.lbp.operators import Circular, Square
from cypix.features.lbp.variants import Completed, MedianRobust
from cypix_ext.window import histograms as kernels


class PatternHistograms(Histograms):
    """Histograms of plain patterns, which are the same whatever region holds their ring.

    So all regions are counted from one code image. Without `normalize` they are int64 counts.
    """

    coding: Square | Circular

    def __init__(
        self,
        operator: Square | Circular,
        columns: Sequence[str],
        window: tuple[int, ...],
        purpose: Purpose,
        grid: tuple[int, ...],
        normalize: bool,
    ):
        super().__init__(operator, columns, window, purpose, grid)
        self.normalize = normalize

    def of_band(self, band: Band, workers: int = 1, progress: Progress = None) -> Array:
        (counts,) = self.counts(band, workers, progress)
        return (as_shares(counts) if self.normalize else counts).ravel()

    def of_regions(
        self, labelled: LabelledBand, workers: int = 1, progress: Progress = None
    ) -> Array:
        if self.grid != (1, 1):
            return super().of_regions(labelled, workers, progress)
        counts = np.zeros((len(labelled), len(self.columns)), np.int64)
        bands = [Band(labelled.tile.pixels), Band(labelled.numbers)]
        coding = with_mirror(self.coding.cost(), labelled.regions.shape)
        cost = Cost(coding.halo, coding.bytes + 8, 2 * coding.nanoseconds + 3)
        for codes, owners in scan_tiles(
            bands, self._with_owners, cost, workers=workers, progress=progress
        ):
            kernels.count_regions(codes, owners, counts)
        return as_shares(counts) if self.normalize else counts

    def _with_owners(self, tile: Tile, numbers: Tile) -> tuple[Array, Array]:
        """The core's codes, and the region that holds each whole ring, or -1."""
        ring, owners = self.coding.ring, np.full(tile.shape, -1, np.int32)
        if inner := inside(numbers, ring.reach):
            centres = numbers.pixels[inner]
            whole = np.ones(centres.shape, bool)
            for offset in ring.footprint:
                whole &= numbers.pixels[shifted(inner, *offset)] == centres
            np.copyto(owners[relative(inner, tile.core)], centres, where=whole)
        return self.coding.codes(tile)[0].values, owners


class HistogramsWithOwnMeans(Histograms):
    """Histograms of codes that compare with means, which each image or region supplies itself."""

    coding: Completed | MedianRobust

    def counts(self, band: Band, workers: int, progress: Progress) -> list[Array]:
        own = self.coding._replace(**self.coding.means([band], workers))  # type: ignore[arg-type]
        return Histograms(own, self.columns, self.window, self.purpose).counts(
            band, workers, progress
        )

"""Histograms of local binary patterns: of an image, its cells, its regions and its windows."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np

from cypix._core.checks import check_flag, check_size, check_window
from cypix._core.codes import (
    as_shares,
    check_grid,
    check_sliding,
    count_cells,
    inside,
    positions,
    shifted,
    slide,
    with_mirror,
)
from cypix._core.image import Band, Tile, as_image, as_images, is_batch, relative
from cypix._core.regions import Regions
from cypix._core.results import BANDS, COLUMNS, ROWS, Output
from cypix._core.tables import tabulate
from cypix._core.tiles import Cost, Layer, fill, scan_tiles
from cypix._core.types import Array, ImageLike, Progress, Size
from cypix.features.lbp.operators import Circular, Square
from cypix_ext.window import histograms as kernels


def lbp_histogram(
    image: ImageLike,
    *,
    grid: Size = (1, 1),
    points: int | None = None,
    radius: float | None = None,
    mapping: str | None = None,
    normalize: bool = True,
    labels: ImageLike = None,
    mask: ImageLike = None,
    channel_axis: int | None = None,
    workers: int = 1,
    progress: Progress = None,
) -> Any:
    """The histogram of an image's local binary patterns, or of each cell's or region's.

    Only pixels whose whole ring is valid and inside the image, cell or region are counted.

    Args:
        image: An array of any real dtype, or a list of them.
        grid: The rows and columns of cells, whose histograms follow each other in raster order.
        points, radius, mapping: With none of these the codes are `lbp`'s. With any they are
            `circular_lbp`'s. Unmapped and "ri" histograms take at most 16 points, and "ri" has a
            bin for each code that can occur, in ascending order.
        normalize: Whether each histogram sums to 1 (or is NaN, if nothing was counted), as
            opposed to holding int64 counts.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        An array with an axis of images for a list, one of bands for `channel_axis`, and then the
        bins of all cells. With `labels`, a dict of columns: "label", and "lbp_<code>" for each bin.

    Example:
        >>> lbp_histogram(np.eye(5), points=4, mapping="riu2", normalize=False).tolist()
        [3, 0, 0, 0, 6, 0]
    """
    operator, normalize = _operator(points, radius, mapping), check_flag("normalize", normalize)
    codes = operator.labels()
    cells = check_grid(grid, len(codes))
    if labels is not None and cells != (1, 1):
        raise ValueError("give grid or labels, not both")
    images = as_images(image, mask, channel_axis)
    measures = [_Histograms(operator, cells, normalize)] * len(images[0].bands)
    table = tabulate(
        measures, images, batch=is_batch(image), labels=labels, workers=workers, progress=progress
    )
    if labels is None:
        return table.values
    return table.by_name([f"lbp_{code}" for code in codes.tolist()], per_offset=False)


def lbp_map(
    image: ImageLike,
    window: Size,
    *,
    points: int | None = None,
    radius: float | None = None,
    mapping: str | None = None,
    step: Size = 1,
    mask: ImageLike = None,
    channel_axis: int | None = None,
    workers: int = 1,
    out: Any = None,
    progress: Progress = None,
) -> Any:
    """`lbp_histogram` of the window around each pixel, at a cost that does not grow with it.

    Args:
        image: An array of any real dtype.
        window: Odd sides that hold a whole ring. It is clipped at the image's edge.
        points, radius, mapping: As for `lbp_histogram`, for at most 4,096 bins.
        step: Describe only every `step`-th row and column, from the first.

    The other arguments are the common ones of `help(cypix)`.

    Returns:
        float32 of shape (rows, columns, bins), or (rows, columns, bands, bins); NaN where the pixel
        is invalid or its window counts nothing.

    Example:
        >>> lbp_map(np.eye(5), 3, points=4, mapping="riu2")[2, 2].tolist()
        [1.0, 0.0, 0.0, 0.0, 0.0, 0.0]
    """
    operator, sides = _operator(points, radius, mapping), check_window(window)
    bins, steps = len(operator.labels()), check_size("step", step, 2**31)
    check_sliding(sides, operator.ring.reach, bins)
    checked = as_image(image, mask, channel_axis)
    axes = (ROWS, COLUMNS, bins) if channel_axis is None else (ROWS, COLUMNS, BANDS, bins)
    spread, coding = steps[0] * steps[1], with_mirror(operator.cost(), checked.shape)
    strips = 2 * bins / min(checked.shape[0], 256)  # a histogram for each column of a tile
    cost = Cost(
        (sides[0] // 2, sides[1] // 2),
        coding.bytes + strips,
        (coding.nanoseconds + 4) * spread + bins,
    )
    layers = [Layer([band], partial(_map_tile, operator, sides)) for band in checked.bands]
    outputs = [Output(np.float32, axes)]
    return fill(layers, outputs, cost, step=steps, out=[out], workers=workers, progress=progress)[0]


def _operator(points: Any, radius: Any, mapping: Any) -> Square | Circular:
    if points is None and radius is None and mapping is None:
        return Square()
    return Circular.checked(
        8 if points is None else points, 1 if radius is None else radius, mapping
    )


def _map_tile(
    operator: Square | Circular, window: tuple[int, int], tile: Tile, out: list[Array]
) -> None:
    grown = tile.grown(window[0] // 2, window[1] // 2)
    slide(operator.codes(grown)[0], window, *positions(tile.core, grown.core), out[0])


class _Histograms(NamedTuple):
    operator: Square | Circular
    grid: tuple[int, int]
    normalize: bool

    def of_band(self, band: Band, workers: int, progress: Progress) -> Array:
        coding = self.operator.cost()
        cost = Cost(coding.halo, coding.bytes + 2, coding.nanoseconds + 1)
        (counts,) = count_cells(band, self.operator.codes, cost, self.grid, workers, progress)
        return (as_shares(counts) if self.normalize else counts).ravel()

    def of_regions(self, tile: Tile, regions: Regions, workers: int, progress: Progress) -> Array:
        counts = np.zeros((len(regions.labels), len(self.operator.labels())), np.int64)
        bands = [Band(tile.pixels), Band(regions.numbers(tile.valid))]
        coding = with_mirror(self.operator.cost(), regions.shape)
        cost = Cost(coding.halo, coding.bytes + 8, 2 * coding.nanoseconds + 3)
        for codes, owners in scan_tiles(
            bands, self._with_owners, cost, workers=workers, progress=progress
        ):
            kernels.count_regions(codes, owners, counts)
        return as_shares(counts) if self.normalize else counts

    def _with_owners(self, tile: Tile, numbers: Tile) -> tuple[Array, Array]:
        """The core's codes, and the region that holds each whole ring, or -1."""
        ring, owners = self.operator.ring, np.full(tile.shape, -1, np.int32)
        if inner := inside(numbers, ring.reach):
            centres = numbers.pixels[inner]
            whole = np.ones(centres.shape, bool)
            for offset in ring.footprint:
                whole &= numbers.pixels[shifted(inner, *offset)] == centres
            np.copyto(owners[relative(inner, tile.core)], centres, where=whole)
        return self.operator.codes(tile)[0].values, owners

"""The base of features that are histograms of code images."""

import numpy as np

from cypix._core.checks import check_window
from cypix._core.codes import Codes, as_shares, count_cells, positions, slide
from cypix._core.image import Band, Tile
from cypix._core.tiles import Cost
from cypix._core.types import Array, Size
from cypix.features._feature import Feature

_CALL_PIXELS = 50_000  # the pixels that can be coded in the time that one more call takes


class Histogram(Feature):
    """The histograms of one or more code images, side by side, each summing to 1.

    A subclass stores `window` and defines `columns` and `codes`. A pixel is described as its
    window would be if it were cut out.
    """

    window: Size

    def codes(self, tile: Tile) -> list[Codes]:
        """The code images of the tile's core, in the order of `columns`."""
        raise NotImplementedError(f"{type(self).__name__} must define codes()")

    def codes_cost(self) -> Cost:
        """What `codes` takes. By default it may look as far as half the window."""
        return Cost(self.halo(), 24, 10)

    def cells(self) -> tuple[int, int]:
        """The grid of cells whose histograms, one cell after another, describe an image."""
        return 1, 1

    def halo(self) -> tuple[int, int]:
        rows, columns = check_window(self.window)
        return rows // 2, columns // 2

    def cost(self) -> Cost:
        count, coding = len(self.columns()), self.codes_cost()
        return Cost(self.halo(), coding.bytes + 16 + 8 * count, coding.nanoseconds + 10 + count)

    def lean_cost(self) -> Cost:
        coding = self.codes_cost()
        return Cost(self.halo(), coding.bytes, coding.nanoseconds + 4)

    def describe_image(self, band: Band) -> Array:
        counts = count_cells(band, self.codes, self.codes_cost(), self.cells())
        return np.concatenate([as_shares(each) for each in counts], axis=-1).ravel()

    def describe_pixels(self, tile: Tile) -> Array:
        grown = tile.grown(*self.halo())
        shares = self._slide(grown, *positions(tile.core, grown.core))
        return np.moveaxis(shares, 2, 0)

    def describe_points(self, tile: Tile, rows: Array, columns: Array) -> Array:
        if not len(rows):
            return np.empty((len(self.columns()), 0))
        rows, columns = (
            np.asarray(at, np.intp) + side.start
            for at, side in zip((rows, columns), tile.core, strict=True)
        )
        box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in (rows, columns))
        grown = tile._replace(core=box).grown(*self.halo())
        alone = np.prod(check_window(self.window)) + _CALL_PIXELS
        if len(rows) > 1 and len(rows) * alone < np.prod(grown.shape):
            whole = tile.grown(*tile.pixels.shape)
            points = zip(rows[:, None], columns[:, None], strict=True)
            return np.hstack([self.describe_points(whole, *point) for point in points])
        rows, columns = rows - grown.core[0].start, columns - grown.core[1].start
        places = rows * grown.shape[1] + columns
        if (places[1:] >= places[:-1]).all():
            return self._slide(grown, rows, columns[:, None])[:, 0].T
        _, firsts, back = np.unique(places, return_index=True, return_inverse=True)
        return self._slide(grown, rows[firsts], columns[firsts, None])[back, 0].T

    def _slide(self, tile: Tile, rows: Array, columns: Array) -> Array:
        """The shares at each (rows[i], columns[i, j]) in the core, given in raster order."""
        images, window = self.codes(tile), check_window(self.window)
        shares = np.empty((*columns.shape, sum(codes.bins for codes in images)))
        start = 0
        for codes in images:
            slide(codes, window, rows, columns, shares[..., start : start + codes.bins])
            start += codes.bins
        return shares

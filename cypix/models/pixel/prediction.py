"""A fitted model's answer for each pixel of a tile: features, then a rule, then smoothing."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.tiles import Cost, sharing_validity
from cypix._core.types import Array
from cypix.models.pixel.rules import Rule, winners
from cypix.models.pixel.smoothing import Smoothing

_WIDEST_SPAN = 30  # times the training range; bytes given to a model of floats from 0 to 1 are 255
_UNUSUAL_SHARE = 0.01  # of the values at each end, such as hot pixels
_SPAN_PIXELS = 4_096


class Predictor(NamedTuple):
    """Everything that prediction needs.

    Attributes:
        rule: The features and the classifier.
        smoothing: What is done to the probabilities.
        spans: The range of each band in training, if tiles are to be checked against it.
    """

    rule: Rule
    smoothing: Smoothing
    spans: Array | None = None

    def for_image(self, image: Image) -> "Predictor":
        """Check the scale of an image in memory now. That of a lazy one is checked by the tile."""
        if self.spans is None or not isinstance(image.bands[0].array, np.ndarray):
            return self
        lattice = _lattice(image.shape)
        if not _always_fits(image.bands[0].dtype, self.spans):
            _check_spans([Band(*band.sliced(lattice)).read() for band in image.bands], self.spans)
        return self._replace(spans=None)

    def cost(self, *, labels: bool) -> Cost:
        """What `labels` or `probabilities` takes."""
        halo, size, time = self.rule.cost(labels=labels and self.smoothing.side == 1)
        if self.rule.bank.mixing is not None:
            size += 4 * len(self.rule.bank.mixing)
        if self.smoothing.side == 1:
            return Cost(halo, size, time)
        count = len(self.rule.classes)
        halo = tuple(a + b for a, b in zip(halo, self.smoothing.halves, strict=True))
        return Cost(halo, size + (4 if self.smoothing.edge_aware else 12) * count, time + 5 * count)

    def probabilities(self, *tiles: Tile, out: list[Array]) -> None:
        """Fill `out[0]`, whose last axis runs over the classes."""
        out[0][...] = np.moveaxis(self._shares(self._prepared(tiles)), 0, -1)

    def labels(self, *tiles: Tile, out: list[Array]) -> None:
        """Fill `out[0]` with the most probable class. A tie goes to the lowest."""
        if self.smoothing.side == 1:
            self.rule.label(self._prepared(tiles), out[0])
        else:
            out[0][...] = self.rule.classes.take(winners(self._shares(self._prepared(tiles))))

    def _prepared(self, tiles: Sequence[Tile]) -> Sequence[Tile]:
        if self.spans is not None and not _always_fits(tiles[0].pixels.dtype, self.spans):
            lattice, valid = _lattice(tiles[0].pixels.shape), tiles[0].valid
            mask = None if valid is None else valid[lattice]
            _check_spans([Band(tile.pixels[lattice], mask).read() for tile in tiles], self.spans)
        return self.rule.bank.mixed(tiles)

    def _shares(self, tiles: Sequence[Tile]) -> Array:
        if self.smoothing.side == 1:
            return self.rule.shares(tiles)
        grown = [tile.grown(*self.smoothing.halves) for tile in tiles]
        return self.smoothing.apply(self.rule.shares(grown), grown, tiles[0].core)


def _lattice(shape: Sequence[int]) -> tuple[slice, ...]:
    step = int((math.prod(shape) / _SPAN_PIXELS) ** (1 / len(shape))) | 1
    return tuple(slice(0, side, step) for side in shape)


def _always_fits(dtype: np.dtype[np.generic], spans: Array) -> bool:
    return dtype.kind != "f" and bool(256.0**dtype.itemsize / _WIDEST_SPAN <= spans.min())


def _check_spans(tiles: Sequence[Tile], spans: Array) -> None:
    """Refuse values on another scale than the training images'. A constant band shows no scale."""
    for band, (tile, trained) in enumerate(
        zip(sharing_validity(tiles), spans.tolist(), strict=True)
    ):
        values = np.sort(tile.pixels if tile.valid is None else tile.pixels[tile.valid], axis=None)
        unusual = math.ceil(_UNUSUAL_SHARE * len(values))
        if len(values) <= 2 * unusual or not trained:
            continue
        low, high = float(values[unusual]), float(values[-1 - unusual])
        if high - low > _WIDEST_SPAN * trained:
            whose = "the image" if len(tiles) == 1 else f"band {band} of the image"
            raise ValueError(
                f"the values of {whose} run from {low:g} to {high:g}, over {_WIDEST_SPAN} times "
                f"the training images' range of {trained:g}: convert it to their scale, or mask "
                f"its fill values"
            )

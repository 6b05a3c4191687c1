"""One pass over a labelled image, which counts its labels and notes the range of its values."""

import functools
from collections import Counter
from typing import NamedTuple

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.labels import MAX_CLASSES, check_class_count, count_labels
from cypix._core.tiles import Cost, scan_tiles, sharing_validity
from cypix._core.types import Array, Box

_CHECKSUM_STEP = 7  # along each axis; odd, so that the lattice misses periods of two
_MOST_BLANKS = MAX_CLASSES  # values besides the classes, past which counting stops


class Census(NamedTuple):
    """What the valid pixels of an image or a tile hold.

    Attributes:
        counts: How many have each label.
        pixels: How many there are, labelled or not.
        lows, highs: The least and the greatest value of each band.
        checksum: A number that tells images apart, whatever their tiles.
    """

    counts: Counter[float]
    pixels: int
    lows: Array
    highs: Array
    checksum: int

    @classmethod
    def of(cls, image: Image, labels: Band, workers: int) -> "Census":
        """The census of a whole image."""
        cost = Cost((0,) * len(image.shape), 12, 2 * len(image.bands))
        bands = [labels, *image.bands]
        parts = scan_tiles(bands, _of_tile, cost, workers=workers, merge=cls.merged)
        return functools.reduce(cls.merged, parts)

    def merged(self, other: "Census") -> "Census":
        """The census of both together."""
        counts = self.counts + other.counts
        check_class_count(len(counts) - _MOST_BLANKS)
        return Census(
            counts,
            self.pixels + other.pixels,
            np.minimum(self.lows, other.lows),
            np.maximum(self.highs, other.highs),
            (self.checksum + other.checksum) % 2**64,
        )


def _of_tile(labels: Tile, *bands: Tile) -> Census:
    tiles = sharing_validity(bands)
    valid, labelled = tiles[0].valid, sharing_validity([labels, tiles[0]])[0].valid
    counts = count_labels(labels.pixels if labelled is None else labels.pixels[labelled])
    pixels = labels.pixels.size if valid is None else int(np.count_nonzero(valid))
    ranges = np.tile([np.inf, -np.inf], (len(tiles), 1))
    for extremes, tile in zip(ranges, tiles if pixels else (), strict=False):
        values = tile.pixels if valid is None else tile.pixels[valid]
        extremes[:] = values.min(), values.max()
    checksum = _checksum(tiles[0]) + 3 * _checksum(labels)
    return Census(counts, pixels, ranges[:, 0], ranges[:, 1], checksum % 2**64)


def _checksum(tile: Tile) -> int:
    lattice = tuple(slice(-at % _CHECKSUM_STEP, None, _CHECKSUM_STEP) for at in tile.corner)
    bits = tile.pixels[lattice].astype(np.float64).view(np.uint64)
    if tile.valid is not None:
        bits *= tile.valid[lattice]
    return int(((bits >> np.uint64(32)) * place_keys(tile, 0, lattice)).sum())


def place_keys(tile: Tile, seed: int, box: Box | None = None) -> Array:
    """For each pixel of the core, or of a `box` in it, a random uint32 given by its place alone."""
    axes = [np.arange(at, at + side) for at, side in zip(tile.corner, tile.shape, strict=True)]
    if box:
        axes = [along[side] for along, side in zip(axes, box, strict=True)]
    keys = [scrambled(along, 3 * seed + axis) for axis, along in enumerate(axes)]
    return functools.reduce(np.add.outer, keys)


def scrambled(numbers: Array, seed: int) -> Array:
    """A uint32 that looks random for each of some numbers, by the mixer of SplitMix64."""
    bits = numbers.astype(np.uint64) + np.uint64((seed + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return (bits >> np.uint64(32)).astype(np.uint32)

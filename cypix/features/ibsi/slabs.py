"""A band's grey levels as a stream of slabs, for counts that follow runs and zones across it."""

import itertools
import math
from collections.abc import Iterator

import numpy as np

from cypix._core.image import Band, Tile, as_volume, is_dask
from cypix._core.levels import Levels
from cypix._core.threads import checkpoint
from cypix._core.types import Array, Progress

SLAB_PIXELS = 2**17  # these stay in the cache
READ_PIXELS = 2**23  # a file's blocks are decoded again for each read that cuts them


def levels_from_one(levels: Levels, pixels: Array) -> Array:
    """The grey levels as the kernels take them: int32, and from 1."""
    return np.add(levels.of(pixels), 1, dtype=np.int32)


def slabs(band: Band, levels: Levels, progress: Progress) -> Iterator[Array]:
    """The arguments of `Counter.add_slab` for a band. Each starts with the last two layers again.

    A layer is a plane of a volume, or a row of a picture. Invalid pixels are 0, as are two layers
    before the band, two after it, and one more pixel along each other axis.
    """
    depth, *sides = band.shape
    inside = tuple(map(slice, sides))
    overlap = np.zeros((2, *(side + 1 for side in sides)), np.int32)
    thickness, done = max(SLAB_PIXELS // math.prod(sides), 2), 0
    for tile in _strips(band):
        for start in range(0, len(tile.pixels), thickness):
            checkpoint()
            layers = slice(start, start + thickness)
            own = levels_from_one(levels, tile.pixels[layers])
            if tile.valid is not None:
                own *= tile.valid[layers]
            done += len(own)
            slab = np.zeros((len(own) + (4 if done == depth else 2), *overlap.shape[1:]), np.int32)
            slab[:2], slab[2 : 2 + len(own), *inside] = overlap, own
            overlap = slab[-2:]
            yield as_volume(slab)
            if progress:
                progress(done / depth)


def _strips(band: Band) -> Iterator[Tile]:
    """The band, cut along its first axis: between Dask's chunks, or else at a power of two."""
    depth, *sides = band.shape
    if is_dask(band.array):
        first_axis = int(band.channel is not None and band.channel[0] == 0)
        cuts = sorted(set(itertools.accumulate(band.array.chunks[first_axis], initial=0)))
    else:
        thickness = 1 << max((READ_PIXELS // math.prod(sides)).bit_length() - 1, 0)
        cuts = [*range(0, depth, thickness), depth]
    for start, stop in itertools.pairwise(cuts):
        yield band.read((slice(start, stop), *band.whole[1:]))

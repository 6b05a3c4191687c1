"""Values at chosen pixels of several images."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles, sharing_validity
from cypix._core.types import Array, Box, Points, Progress

Describe = Callable[[Sequence[Tile], Points], Array]  # gives a row for each point


def at_places(
    images: Sequence[Sequence[Band]],
    places: Array,
    describe: Describe,
    width: int,
    cost: Cost,
    workers: int = 1,
    progress: Progress = None,
) -> Array:
    """A row of `describe(tiles, points)` for each (image, *position); NaN where it is invalid."""
    values = np.full((len(places), width), np.nan)
    order = np.lexsort(places.T[::-1])
    starts = np.searchsorted(places[order, 0], np.arange(len(images) + 1))
    for i, bands in enumerate(images):
        members = order[starts[i] : starts[i + 1]]
        compute = partial(_in_tile, describe, places[members, 1:])
        part = stage(progress, i / len(images), (i + 1) / len(images))
        for chosen, found in scan_tiles(bands, compute, cost, workers=workers, progress=part):
            if chosen.size:
                values[members[chosen]] = found
    return values


def _in_tile(describe: Describe, positions: Array, *bands: Tile) -> tuple[Array, Array | None]:
    """Which of `positions`, in raster order, are valid pixels of the core, and their rows."""
    tiles = sharing_validity(bands)
    corner, shape, valid = tiles[0].corner, tiles[0].shape, tiles[0].valid
    chosen = np.arange(*positions[:, 0].searchsorted((corner[0], corner[0] + shape[0])))
    within = positions[chosen] - corner
    keep: Any = ((within >= 0) & (within < shape)).all(axis=1)
    if valid is not None:
        keep[keep] = valid[tiles[0].core][tuple(within[keep].T)]
    if not keep.any():
        return chosen[keep], None
    # Strokes cover little of a tile, so only their bounding box is described.
    points = np.ascontiguousarray(within[keep].T)
    first, last = points.min(axis=1), points.max(axis=1)
    box = tuple(map(slice, first.tolist(), (last + 1).tolist()))
    return chosen[keep], describe(narrowed(tiles, box), tuple(points - first[:, None]))


def narrowed(tiles: Sequence[Tile], box: Box) -> list[Tile]:
    """The same tiles, whose core is now `box`, a part of the old one and counted from its start."""
    core = tuple(
        slice(outer.start + inner.start, outer.start + inner.stop)
        for outer, inner in zip(tiles[0].core, box, strict=True)
    )
    return [tile._replace(core=core) for tile in tiles]


def spread_places(shapes: Sequence[tuple[int, ...]], count: int) -> Array:
    """About `count` (image, *position) on a lattice over all the images, or else every pixel."""
    pixels, axes = sum(map(math.prod, shapes)), len(shapes[0])
    step = int((pixels / count) ** (1 / axes)) | 1  # odd, to miss periods of two
    grids = [
        np.mgrid[slice(i, i + 1), *(slice(0, side, step) for side in shape)]
        for i, shape in enumerate(shapes)
    ]
    return np.concatenate([grid.reshape(axes + 1, -1).T for grid in grids])

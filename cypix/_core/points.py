"""Values at chosen pixels of several images."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from cypix._core.image import Band, Tile
from cypix._core.threads import stage
from cypix._core.tiles import Cost, scan_tiles, sharing_validity
from cypix._core.types import Array, Progress


def at_places(
    images: Sequence[Sequence[Band]],
    places: Array,
    describe: Callable[[Sequence[Tile], Array, Array], Array],
    width: int,
    cost: Cost,
    workers: int = 1,
    progress: Progress = None,
) -> Array:
    """A row of `describe(tiles, rows, columns)` for each (image, row, column); NaN if invalid."""
    values = np.full((len(places), width), np.nan)
    for i, bands in enumerate(images):
        (members,) = np.nonzero(places[:, 0] == i)
        members = members[np.lexsort((places[members, 2], places[members, 1]))]
        compute = partial(_in_tile, describe, places[members, 1], places[members, 2])
        part = stage(progress, i / len(images), (i + 1) / len(images))
        for chosen, found in scan_tiles(bands, compute, cost, workers=workers, progress=part):
            if chosen.size:
                values[members[chosen]] = found
    return values


def _in_tile(
    describe: Callable[[Sequence[Tile], Array, Array], Array],
    rows: Array,
    columns: Array,
    *bands: Tile,
) -> tuple[Array, Array | None]:
    tiles = sharing_validity(bands)
    (top, left), (height, width) = tiles[0].corner, tiles[0].shape
    chosen = np.arange(*rows.searchsorted((top, top + height)))
    chosen = chosen[(columns[chosen] >= left) & (columns[chosen] < left + width)]
    if tiles[0].valid is not None:
        chosen = chosen[tiles[0].valid[tiles[0].core][rows[chosen] - top, columns[chosen] - left]]
    return chosen, describe(
        tiles, rows[chosen] - top, columns[chosen] - left
    ) if chosen.size else None


def spread_places(shapes: Sequence[tuple[int, ...]], count: int) -> Array:
    """About `count` (image, row, column) on a lattice over all the images, or every pixel."""
    step = (
        int((sum(rows * columns for rows, columns in shapes) / count) ** 0.5) | 1
    )  # odd, to miss periods of two
    grids = [
        np.mgrid[i : i + 1, 0:rows:step, 0:columns:step] for i, (rows, columns) in enumerate(shapes)
    ]
    return np.concatenate([grid.reshape(3, -1).T for grid in grids])

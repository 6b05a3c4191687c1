"""How far apart the planes of a volume lie, judged from its values.

Stacks are often saved without their spacing, and seldom have cubic voxels. Planes lie about as far
apart as do those pixels within a plane that differ as much as adjacent planes do.
"""

from collections.abc import Sequence

import numpy as np

from cypix._core.image import Tile
from cypix._core.points import at_places, spread_places
from cypix._core.tiles import Cost
from cypix._core.types import Array, Points
from cypix.models.pixel.examples import Examples

_LAGS = 1, 2, 4, 8, 16  # pixels; planes that lie farther apart are all treated much alike
_PLACES = 8_192
_NEARLY = 0.9  # of the difference between planes; noise must not make equal differences unequal


def estimate_spacing(examples: Examples) -> tuple[float, float, float]:
    """A voxel's size along (planes, rows, columns), in pixels."""
    images = examples.images
    differences = at_places(
        [image.bands for image in images],
        spread_places([image.shape for image in images], _PLACES),
        _differences,
        1 + 2 * len(_LAGS),
        Cost((1, _LAGS[-1], _LAGS[-1]), 8 * len(images[0].bands)),
        examples.workers,
    )
    known = np.isfinite(differences)
    means = np.sum(differences, axis=0, where=known) / np.maximum(known.sum(axis=0), 1)
    within = means[1:].reshape(-1, 2).mean(axis=1)
    lags = (lag for lag, mean in zip(_LAGS, within, strict=True) if mean >= _NEARLY * means[0])
    return float(next(lags, _LAGS[-1])), 1.0, 1.0


def _differences(tiles: Sequence[Tile], points: Points) -> Array:
    """Roots of the differences to the next plane, then down and across at each lag; NaN if invalid.

    They are summed over the bands. The root keeps a few strong edges or hot pixels from deciding.
    """
    pixels, valid, core, _ = tiles[0]
    offsets = [(0, 0, 0), (1, 0, 0), *(o for lag in _LAGS for o in ((0, lag, 0), (0, 0, lag)))]
    places = np.transpose(points)[:, None] + [side.start for side in core] + offsets
    known = (places < pixels.shape).all(axis=-1)
    index = tuple(np.moveaxis(places, -1, 0) * known)
    known &= True if valid is None else valid[index]
    # The differences of halves cannot overflow.
    values = np.where(known, [tile.pixels[index] / np.float64(2) for tile in tiles], np.nan)
    return np.asarray(np.sqrt(np.abs(values[..., 1:] - values[..., :1])).sum(axis=0))

"""What `TextureClassifier` measures when it is given no features."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from cypix._core.image import Band, Image, Tile
from cypix._core.means import exact_mean
from cypix._core.measure import Joined
from cypix._core.tiles import Cost
from cypix._core.types import Array
from cypix.features._feature import Feature
from cypix.features.lbp.feature import CLBP, MRELBP
from cypix.features.lbp.variants import grey_values, median_reach

_COPY_SIDE = 1_024  # altered copies are of no more than the middle of a larger image
_TURN = np.array([[12, -5], [5, 12]]) / 13  # 22.6 degrees: half way between a ring's 8 points


def default_features(images: Sequence[Image]) -> list[Feature]:
    """CLBP for fine detail and MRELBP for coarse, at the scales that a typical image holds."""
    reach = np.median([min(image.shape) for image in images]) / 4
    features: list[Feature] = [CLBP(8 * r, r) for r in (1, 2, 3) if r <= max(reach, 1)]
    if radii := tuple(r for r in (2, 4, 6) if median_reach(r) <= reach):
        features.append(MRELBP(radii))
    return features


def roots(measures: Joined, band: Band) -> Array:
    """The square roots of a band's histograms. One too small for a feature is mirrored out."""
    parts = []
    measure: Any
    for measure in measures.measures:
        measured, reach = band, max(measure.coding.cost().halo)
        if min(band.shape) < 3 * reach:
            tile = band.read().mirrored(reach, reach)
            measured = Band(tile.pixels, tile.valid)
        parts.append(measure.of_band(measured))
    return np.sqrt(np.concatenate(parts))


def colour_names(bands: int) -> list[str]:
    """The columns of `colours`."""
    return [f"channel{i}_{name}" for name in ("tint", "spread") for i in range(bands) if bands > 1]


def colours(image: Image) -> Array:
    """Each band's mean less the mean of all, then its mean absolute deviation; of unit length.

    Patterns, which are measured band by band, cannot see colour. Like them, this does not change
    with a gain and an offset that the bands share.
    """
    if len(image.bands) == 1:
        return np.empty(0)
    cost = Cost((0, 0), 32, 6)
    means = [exact_mean([band], partial(_quarters, None), cost) for band in image.bands]
    spreads = [
        exact_mean([band], partial(_quarters, mean), cost)
        for band, mean in zip(image.bands, means, strict=True)
    ]
    grey = means[0] + math.fsum((mean - means[0]) / len(means) for mean in means)
    values = np.array([*(mean - grey for mean in means), *spreads])
    if not values.any():
        return values
    values /= np.abs(values).max()
    return values / math.sqrt(math.fsum(values * values))


def _quarters(mean: float | None, tile: Tile) -> Array:
    """A quarter of each valid value, so that nothing overflows, or its distance from `mean`."""
    values = np.multiply(grey_values(tile), 0.25, dtype=np.float64)
    return values if mean is None else np.abs(values - mean)


def altered(band: Band) -> list[Band]:
    """A band as it might also have been photographed: turned, and in dim, uneven light.

    A classifier that learns these too sets aside the bins that such changes move. No
    cross-validation could teach it that, since all training images may share one pose and light.
    """
    from scipy import ndimage

    starts = [max(size - _COPY_SIDE, 0) // 2 for size in band.shape]
    middle = (slice(at, min(at + _COPY_SIDE, n)) for at, n in zip(starts, band.shape, strict=True))
    levels = _as_levels(band.read(tuple(middle)))
    if not (known := levels[levels == levels]).size:
        return [Band(levels)] * 2
    centre = (np.array(levels.shape) - 1) / 2
    offset = centre - (_TURN * centre).sum(axis=1)
    turned = ndimage.affine_transform(levels, _TURN, offset, order=1, mode="reflect")
    spread = known.std()
    shaded = levels + spread * np.linspace(0, 3, len(levels))[:, None]
    return [_rounded(turned), _rounded(shaded / 2 if spread > 8 else shaded)]


def _as_levels(tile: Tile) -> Array:
    """The pixels in steps of their own quantisation, from 0; NaN where invalid or infinite.

    Copies are rounded to these steps, so that they have as many ties as a photograph would.
    """
    values = np.multiply(tile.pixels, 0.25, dtype=np.float64)
    known = np.isfinite(values) if tile.valid is None else np.isfinite(values) & tile.valid
    distinct = np.unique(values[known])
    if len(distinct) < 2:
        return np.where(known, 0.0, np.nan)
    step = max(np.diff(distinct).min(), (distinct[-1] - distinct[0]) / 65_535)
    return np.rint((np.where(known, values, np.nan) - distinct[0]) / step)


def _rounded(levels: Array) -> Band:
    valid = levels == levels
    whole = np.rint(np.where(valid, levels, 0))
    narrow = whole.astype(np.min_scalar_type(int(whole.max())))  # 8 bits are the fastest
    return Band(narrow, None if valid.all() else valid)

"""Principal components of an image's bands, on which the default pixel features are measured."""

from collections.abc import Sequence

import numpy as np

from cypix._core.image import Tile
from cypix._core.types import Array
from cypix_ext.segment import network as kernels

MOST_COMPONENTS = 16

_FARTHEST = 1e6  # spreads from the centre; a fill value of 1e38 must not overflow any feature
_LEAST_SPREAD = 0.02  # within classes, as a share of a component's whole spread
_LEAST_VARIANCE = 1e-6  # of a component, as a share of the first; any less is rounding
_BITS = 12  # to which weights are rounded, so that they do not depend on how LAPACK rounds


def learn_mixing(pixels: Array, classes: Array) -> Array:
    """A row (centre, *weights) for each band, from (pixels, bands) and each pixel's class index.

    Components come by falling variance, each scaled to a spread of 1 within classes. The three
    bands of a colour image share a unit. More bands may not, so they are standardised first.
    """
    centres = np.median(pixels, axis=0)
    low, high = np.quantile(pixels - centres, [0.001, 0.999], axis=0, method="nearest")
    values = np.clip(pixels - centres, low, high)
    units = np.where(high > low, high - low, np.maximum(np.abs(centres), 1))
    if len(units) == 3 and units.max() < 10 * units.min():
        units[:] = units.max()
    values = values / units
    values -= values.mean(axis=0)
    variances, axes = np.linalg.eigh(values.T @ values)
    count = np.clip(np.sum(variances > _LEAST_VARIANCE * variances[-1]), 1, MOST_COMPONENTS)
    axes = np.rint(axes[:, ::-1][:, :count] * 2**_BITS) / 2**_BITS
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(count)])
    components = values @ axes
    means = np.transpose([np.bincount(classes, each) for each in components.T])
    residuals = components - (means / np.bincount(classes)[:, None])[classes]
    spreads = np.maximum(residuals.std(axis=0), _LEAST_SPREAD * components.std(axis=0))
    fractions, exponents = np.frexp(np.where(spreads > 0, spreads, 1))
    spreads = np.ldexp(np.rint(fractions * 2**_BITS), exponents - _BITS)
    return np.ascontiguousarray(np.column_stack([centres, axes / spreads / units[:, None]]))


def mix(tiles: Sequence[Tile], mixing: Array) -> list[Tile]:
    """The float32 components of a tile of each band. The bands share their validity."""
    centres, weights = mixing[:, 0], mixing[:, 1:]
    scales = np.abs(weights).max(axis=1)
    scaled = np.ascontiguousarray(
        (weights / np.where(scales > 0, scales, 1)[:, None]).T, np.float32
    )
    shape = tiles[0].pixels.shape
    bands: Array = np.empty((len(tiles), *shape), np.float32)
    for band, tile, centre, scale in zip(bands, tiles, centres, scales, strict=True):
        with np.errstate(over="ignore", invalid="ignore"):
            values = np.subtract(tile.pixels, centre, dtype=np.float64)
            values *= scale
            np.clip(values, -_FARTHEST, _FARTHEST, out=band, casting="same_kind")
    components = np.empty((len(scaled), bands[0].size), np.float32)
    kernels.multiply(scaled, bands.reshape(len(bands), -1), components)
    return [tiles[0]._replace(pixels=each.reshape(shape)) for each in components]

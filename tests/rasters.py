"""Writing GeoTIFFs for tests."""

import numpy as np
import rasterio

PLACE = {"crs": "EPSG:32618", "transform": rasterio.Affine(30, 0, 101985, 0, -30, 2826915)}


def noise(shape, dtype=np.uint8, top=None):
    """Seeded random values, over the whole range of an integer type."""
    rng = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        return rng.normal(size=shape).astype(dtype)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, top or limits.max, shape, dtype, endpoint=True)


def write_geotiff(path, bands, mask=None, *, names=None, scaling=None, driver="GTiff", **profile):
    """Save one plane, or planes along a first axis, with band names and a (scale, offset)."""
    bands = bands[None] if bands.ndim == 2 else bands
    count, height, width = bands.shape
    profile = profile if "gcps" in profile else PLACE | profile
    with rasterio.open(path, "w", driver, width, height, count, dtype=bands.dtype, **profile) as f:
        f.write(bands)
        if mask is not None:
            f.write_mask(mask)
        if names:
            f.descriptions = names
        if scaling:
            f.scales, f.offsets = [scaling[0]] * count, [scaling[1]] * count
    return path


def assert_same(found, expected):
    """The same type, mask and valid values."""
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(np.ma.getmaskarray(found), np.ma.getmaskarray(expected))
    np.testing.assert_array_equal(np.ma.filled(found, 0), np.ma.filled(expected, 0))

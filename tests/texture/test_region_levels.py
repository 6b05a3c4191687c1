"""Pairs on grey levels that follow each region: `bin_width=` and `limits="region"`."""

import glcm_twin as twin
import numpy as np
import pytest

import cypix
from cypix.features.glcm import measures as glcm_measures
from cypix.features.rdm import measures as rdm_measures

SETTINGS = [
    {"bin_width": 25},
    {"bin_width": 0.5},
    {"bins": 8, "limits": "region"},
    {"bins": None, "limits": "region"},
]


@pytest.fixture(params=["in groups", "alone"])
def scene(request, monkeypatch):
    """CT-like values in regions of different ranges, one flat and one wholly masked."""
    if request.param == "alone":
        monkeypatch.setattr(glcm_measures, "_SMALL_REGION", 0)
        monkeypatch.setattr(rdm_measures, "TILE_NANOSECONDS", 0)
    rng = np.random.default_rng(0)
    labels = np.arange(6).reshape(2, 3).repeat(4, 0).repeat(5, 1)
    lowest, span = np.array([[-3000, -1000, -37, 40, 7, 0], [6000, 200, 90, 260, 1, 9]])[:, labels]
    image = (lowest + rng.integers(0, span)).astype(np.int16)
    return image, labels, (rng.random(labels.shape) < 0.9) & (labels != 5)


def own_levels(values, inside, bin_width=None, bins=None, limits=None):
    """A region's levels as its formulas number them, and how many there are."""
    values = values.astype(int)
    low, high = values[inside].min(), values[inside].max()
    if bin_width:
        levels = (values // bin_width - low // bin_width + 1).astype(int)
        return levels, levels[inside].max()
    if bins is None:
        return values, high - low + 1
    return np.clip(bins * (values - low) // max(high - low, 1), 0, bins - 1), bins


@pytest.mark.parametrize("settings", SETTINGS, ids=str)
@pytest.mark.parametrize("dtype", [np.int16, np.float32])
def test_each_region_is_measured_on_its_own_levels(scene, settings, dtype):
    image, labels, valid = scene
    options = {"labels": labels, "mask": valid, **settings}
    pairs = cypix.glcm_features(image.astype(dtype), "all", **options)
    runs = cypix.rdm_features(image.astype(dtype), **options)
    for row in range(4):
        inside = valid & (labels == row + 1)
        levels, count = own_levels(image, inside, **settings)
        expected = twin.features(levels, count, inside)
        twin.assert_close({name: pairs[name][row] for name in expected}, expected)
        alone = cypix.glcm_features(image.astype(dtype), "all", mask=inside, **settings)
        twin.assert_close(alone, expected)
        expected = cypix.rdm_features(levels, bins=None, mask=inside, max_distance=2)
        assert {name: runs[name][row] for name in expected} == expected
    for name in twin.NAMES:  # without the features that need each scale, all go in one group
        alone = cypix.glcm_features(image.astype(dtype), name, **options)
        np.testing.assert_array_equal(alone[name], pairs[name], name)
    assert np.isnan([pairs["contrast"][4], runs["smg"][4]]).all()


@pytest.mark.parametrize("settings", [SETTINGS[0], SETTINGS[2]], ids=str)
def test_matrices_start_at_each_regions_lowest_level(scene, settings):
    image, labels, valid = scene
    pairs = cypix.glcm(image, labels=labels, mask=valid, **settings)
    runs = cypix.rdm(image, labels=labels, mask=valid, **settings)
    size = pairs.shape[-1]
    for row in range(4):
        inside = valid & (labels == row + 1)
        levels = own_levels(image, inside, **settings)[0]
        levels -= levels[inside].min()
        given = {"bins": size, "limits": (0, size), "mask": inside}
        np.testing.assert_array_equal(pairs[row], cypix.glcm(levels, **given))
        np.testing.assert_array_equal(runs[row], cypix.rdm(levels, max_distance=2, **given))

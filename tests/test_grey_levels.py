"""Default limits, edges, fixed widths and each region's own range."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from strategies import INTEGERS, images, masks

import cypix
from cypix._core.limits import exact_range
from cypix.features import GLCM, RDM, Band
from cypix_ext.core import limits as kernels


def noise(shape=(200, 300), seed=0):
    return np.random.default_rng(seed).normal(1000, 50, shape)


def limits(images, **options):
    return tuple(cypix.bin_edges(images, 1, **options))


@pytest.mark.parametrize("dtype", ["u2", "i2", "i4", "u8", "f4", "f8"])
@pytest.mark.parametrize("shape", [(16, 16), (200, 300)])
def test_ordinary_images_keep_their_least_and_greatest_value(dtype, shape):
    image = noise(shape).astype(dtype)
    assert limits(image) == (image.min(), image.max())


@given(images([*INTEGERS, "f4", "f8"], max_side=70), st.data())
def test_the_exact_range_is_that_of_the_valid_values(image, draw):
    mask = draw.draw(masks(image.shape))
    values = image.ravel() if mask is None else image[mask]
    expected = (values.min().item(), values.max().item()) if values.size else None
    assert exact_range(Band(image, mask)) == expected


SPOILS = {
    "a hot pixel": [(np.s_[7, 9], 30_000)],
    "hot and dead pixels": [(np.s_[7, 9], 30_000), (np.s_[50, 3], 20_000), (np.s_[9, 9], -9_000)],
    "a hot column": [(np.s_[:, 21], 20_000 + np.arange(200))],
    "a hot cluster": [(np.s_[30:36, 30:36], 20_000 + np.arange(6))],
    "a fill over most of it": [(np.s_[:, :280], -32_767)],
    "three fills": [(np.s_[:20], -9_999), (np.s_[:, :20], -32_767), (np.s_[-9:], 9_999)],
}


@pytest.mark.parametrize("spoil", SPOILS)
@pytest.mark.parametrize("dtype", ["i2", "f4", "i8"])
def test_outliers_and_fills_do_not_set_the_limits(spoil, dtype, tile_bytes):
    image = noise().astype(dtype)
    for where, value in SPOILS[spoil]:
        image[where] = value
    real = image[abs(image - 1000.0) < 999]
    assert limits(image) == (real.min(), real.max())
    tile_bytes(20_000)
    assert limits(image, workers=2) == (real.min(), real.max())
    assert limits(image.reshape(2, 100, 300), volume=True) == (real.min(), real.max())


@pytest.mark.parametrize("centre", [(3, 3), (64, 127), (196, 290)])
def test_a_real_object_of_seven_pixels_sets_the_limits(centre, tile_bytes):
    image = noise()
    disc = np.hypot(*(np.indices(image.shape) - np.reshape(centre, (2, 1, 1)))) <= 3
    image[disc] += 9_000
    expected = image.min(), image.max()
    tile_bytes(20_000)
    assert_allclose(limits(image), expected, rtol=0.02)
    image[100, 100] = 1e9
    assert_allclose(limits(image), expected, rtol=0.02)


def test_a_batch_takes_the_union_but_not_an_image_of_nothing_but_fill():
    dim, bright = noise(), noise(seed=1) * 20
    blank = np.full((30, 30), -1e9)
    assert limits([dim, bright, blank]) == (dim.min(), bright.max())
    assert limits([blank, blank + 1e9]) == (-1e9, 0)


def test_a_small_masked_area_is_still_cleared_of_its_hot_pixel():
    image, mask = noise((900, 900)), np.zeros((900, 900), bool)
    mask[400:420, 400:420] = True
    expected = image[mask].min(), image[mask].max()
    image[410, 410] = 1e6
    assert limits(image, mask=mask) == limits(image, labels=mask) == expected


def test_dask_chunks_give_the_same_limits():
    image = noise()
    image[:50], image[100:108, 60:68] = -9999, image[100:108, 60:68] * 9
    image[150, 150] = 1e7
    lazy = pytest.importorskip("dask.array").from_array(image, 64)
    assert limits(lazy) == limits(image) == (image[50:].min(), image[100:108].max())


@given(st.integers(0, 10**6), st.integers(7, 30), st.integers(7, 30))
def test_flat_blocks_equal_a_naive_search(seed, rows, columns):
    rng = np.random.default_rng(seed)
    image = rng.integers(0, 9, (rows, columns), np.uint16)
    for value in range(4):
        (y, x), (height, width) = rng.integers(0, (rows, columns)), rng.integers(6, 10, 2)
        image[y : y + height, x : x + width] = value
    valid = rng.random(image.shape) < 0.997
    block = np.ones((7, 7), bool)
    expected = {v for v in range(9) if ndimage.binary_erosion((image == v) & valid, block).any()}
    found = np.empty(image.size, np.uint16)
    count = kernels.flat_values(image[None], valid[None].view(np.uint8), found)
    assert set(found[:count].tolist()) == expected


@pytest.mark.parametrize("bins", [1, 2, 7, 32, 300])
@pytest.mark.parametrize("kind", ["u1", "u2", "f4", "tenths"])
def test_equal_edges_give_the_levels_of_the_call(photo, bins, kind):
    image = photo % 71 / 10 if kind == "tenths" else photo.astype(kind)
    edges = cypix.bin_edges(image, bins)
    assert_allclose(edges, np.linspace(edges[0], edges[-1], bins + 1))
    assert_array_equal(cypix.quantize(image, edges), cypix.quantize(image, bins), strict=True)


def test_quantile_edges_share_the_pixels_equally():
    image = np.exp(noise() / 50)
    image[:40] = -1e15
    edges = cypix.bin_edges(image, 8, method="quantile")
    counts = np.bincount(cypix.quantize(image, edges)[40:].ravel())
    assert_allclose(counts[:-1], counts[0], atol=1)
    assert counts[-1] < 1.1 * counts[0]  # it also holds the outliers


def test_each_band_may_have_edges_of_its_own(photo):
    image = np.dstack([photo / 1, photo**2.0])
    edges = cypix.bin_edges(image, 4, method="quantile", channel_axis=-1)
    both = cypix.glcm_features(image, "contrast", bins=edges, channel_axis=-1)["contrast"]
    assert both[1] == cypix.glcm_features(image[..., 1], "contrast", bins=edges[1])["contrast"]
    assert_allclose(both[0], both[1], rtol=0.02)


@pytest.mark.parametrize("width", [0.3, 7, 25])
def test_a_fixed_width_counts_from_the_least_value_or_the_lower_limit(width):
    image = (noise((20, 30)) - 1000).round(1)
    expected = np.floor(image / width) - np.floor(image.min() / width) + 1
    assert_array_equal(cypix.quantize(image, bin_width=width), expected)
    expected = np.floor((image.clip(-33, 90) + 33) / width) + 1
    assert_array_equal(cypix.quantize(image, bin_width=width, limits=(-33, 90)), expected)
    mean = cypix.glcm_features([[30, 30]], "mean", bin_width=width)["mean"]
    assert mean == 1


@pytest.mark.parametrize(
    "settings",
    [{"bin_width": 25}, {"bins": 8, "limits": "region"}, {"bins": None, "limits": "region"}],
    ids=str,
)
@pytest.mark.parametrize("dtype", ["i2", "f4", "i8"])
def test_each_region_may_have_levels_of_its_own(settings, dtype):
    labels = np.indices((12, 40))[1] // 10
    image = (noise(labels.shape).round() * labels - 900).astype(dtype)
    features = [
        GLCM(features=["mean", "contrast", "idm_norm"], **settings),
        RDM(max_distance=2, **settings),
    ]
    table = cypix.measure(image, features, labels=labels)
    for row in range(3):
        alone = cypix.measure(image[:, 10 * row + 10 : 10 * row + 20], features)
        assert_allclose([table[name][row] for name in alone], np.ravel(list(alone.values())))


def test_a_fitted_feature_keeps_its_levels_and_its_distance(photo):
    training = photo[:20, :30].astype(np.int16)
    feature = RDM(bin_width=10).fit([training])
    assert (feature.limits_, feature.distance_) == ((training.min(), training.max()), 10)
    low = training.min() // 10 * 10
    expected = cypix.rdm_features(
        photo, bin_width=10, limits=(low, training.max()), max_distance=10
    )
    assert feature.transform([photo.astype(np.int16)])[0].tolist() == list(expected.values())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": 8, "bin_width": 2}, "not both"),
        ({"bin_width": 0}, "above 0"),
        ({"bin_width": 1e-9}, "more than 65536 levels"),
        ({"bins": [3, 2, 5]}, "ascending"),
        ({"bins": [3]}, "from 2 to"),
        ({"bins": [1, 2], "limits": (0, 1)}, "leave limits out"),
        ({"limits": "regions"}, '"region"'),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        cypix.glcm_features([[1, 2]], **settings)


def test_bin_width_refuses_integers_that_floats_would_merge():
    with pytest.raises(ValueError, match="subtract an offset"):
        cypix.quantize(np.array([[0, 1, 3]]) + 2**60, bin_width=1)

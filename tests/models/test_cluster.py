import numpy as np
import pytest
from scenes import stripes
from scipy.optimize import linear_sum_assignment

from cypix import cluster
from cypix.features import LBP, Neighbors


def agreement(found, truth):
    counts = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(counts, (found, truth), 1)
    return counts[linear_sum_assignment(counts, maximize=True)].sum() / truth.size


@pytest.mark.parametrize("features", [None, LBP(window=41)])
def test_photographs_are_split_by_texture(features):
    image, truth, _ = stripes(200)
    found = cluster(image, 3, features=features)
    assert found.dtype == np.uint8
    assert agreement(found, truth) > 0.85


def test_texture_counts_in_many_bands():
    image, truth, _ = stripes(200)
    level = np.array([image[truth == k].mean() if (truth == k).any() else 0 for k in range(4)])
    bands = np.random.default_rng(0).normal((image - level[truth])[..., None], 2, (*truth.shape, 8))
    assert agreement(cluster(bands, 3, channel_axis=-1), truth) > 0.85


def test_plain_regions_are_split_by_brightness_and_numbered_by_size():
    truth = np.digitize(np.indices((60, 100))[1], (50, 80))
    image = np.take([90, 10, 200], truth) + np.random.default_rng(0).normal(0, 2, truth.shape)
    np.testing.assert_array_equal(cluster(image, 3), truth)


def test_too_few_distinct_pixels_use_fewer_labels():
    assert not cluster(np.full((9, 9), 7), 3).any()
    assert cluster([[1, 1, 5]], 3, features=Neighbors(1)).tolist() == [[0, 0, 1]]


def test_invalid_values_tiles_and_workers_change_nothing(tile_bytes):
    image = stripes(48)[0] / 1
    mask = np.indices(image.shape).sum(axis=0) > 30
    expected = cluster(image, mask=mask)
    np.testing.assert_array_equal(expected.mask, ~mask)
    tile_bytes(200_000)
    np.testing.assert_array_equal(cluster(np.where(mask, image, np.nan), workers=2), expected)
    assert cluster(np.full((4, 4), np.nan)).mask.all()


@pytest.mark.parametrize("count", [0, 256, 2.5])
def test_bad_counts(count):
    with pytest.raises((TypeError, ValueError), match="n_clusters must be"):
        cluster(np.eye(5), count)


def test_real_mosaics(data):
    read = pytest.importorskip("PIL.Image").open
    truth = np.asarray(read(data / "mosaics" / "truth.png"))
    paths = sorted(data.glob("mosaics/images/*.png"))[::7]
    assert np.mean([agreement(cluster(np.asarray(read(p)), 5), truth) for p in paths]) > 0.8


@pytest.mark.parametrize("by_texture", [False, True])
def test_a_volume_shares_its_clusters_between_planes(by_texture):
    planes, _, columns = np.indices((4, 80, 80))
    truth = (planes > 0) & (columns >= 40)
    noise = np.random.default_rng(0).normal(size=truth.shape)
    found = cluster(noise * (1 + 3 * truth) if by_texture else noise + 20 * truth, 2, volume=True)
    assert agreement(found, truth.astype(int)) > 0.93

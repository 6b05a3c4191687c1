import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from strategies import LAYOUTS, images, masks

import cypix
from cypix_ext.objects import component_tree, smoothing
from cypix_ext.objects import noise as noise_kernels


def overlap(found, truth):
    return (found & truth).sum() / (found | truth).sum()


@pytest.fixture(scope="module")
def scene():
    """Three discs on a noisy slope, and their labels. The dim one is below the slope's top."""
    y, x = np.indices((100, 200))
    truth = np.zeros(y.shape, int)
    for label, (row, column, radius) in enumerate([(20, 100, 9), (50, 30, 12), (80, 160, 7)], 1):
        truth[np.hypot(y - row, x - column) < radius] = label
    image = ndimage.gaussian_filter(np.array([0.0, 150, 20, 60])[truth], 0.8) + 20 + x / 4
    return (image + np.random.default_rng(0).normal(0, 2, y.shape)).astype(np.uint8), truth


def assert_finds(labels, truth, least=0.85):
    assert labels.max() == truth.max()
    for label in range(1, truth.max() + 1):
        assert overlap(labels == label, truth == label) > least


def test_each_object_gets_its_own_threshold(scene):
    image, truth = scene
    labels = cypix.superslice(image)
    assert type(labels) is np.ndarray
    assert labels.dtype == np.int32
    assert_finds(labels, truth)
    assert not cypix.superslice(image, polarity="dark").any()


@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 200 + 1000,
        lambda a: (a.astype(int) - 128).astype(np.int8),
        lambda a: a.astype(np.int64) + 2**60,
        lambda a: a * 1e-30,
        lambda a: a * 1e305,
        lambda a: a.astype(np.float16) / 2,
        *LAYOUTS.values(),
    ],
)
def test_dtype_gain_offset_and_layout_change_nothing(scene, convert):
    image, _ = scene
    expected = cypix.superslice(image)
    np.testing.assert_array_equal(cypix.superslice(convert(image)), expected)
    dark = cypix.superslice(convert(255 - image), polarity="dark")
    np.testing.assert_array_equal(dark, expected)


def test_clean_shapes_of_very_different_brightness():
    truth = np.zeros((60, 60), int)
    truth[:12, 20:40], truth[20:30, 5:15], truth[40:45, 20:50] = 1, 2, 3
    assert_finds(cypix.superslice(np.array([0, 3, 1000, 40])[truth]), truth, 0.95)
    assert_finds(cypix.superslice(truth > 0), truth, 0.95)


def test_an_object_wins_over_its_hot_spot_and_two_over_the_glow_between_them():
    y, x = np.indices((64, 96))
    truth = (np.hypot(y - 32, x - 30) < 11) + 2 * (np.hypot(y - 32, x - 60) < 10)
    glow = 60 * np.exp(-((y - 32) ** 2 + (x - 45) ** 2) / 800)
    image = glow + 80 * (truth > 0) + 200 * (np.hypot(y - 32, x - 30) < 3)
    assert_finds(cypix.superslice(image + np.random.default_rng(0).normal(0, 2, y.shape)), truth)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng, shape: np.full(shape, 7),
        lambda rng, shape: np.full(shape, np.nan),
        lambda rng, shape: np.indices(shape).sum(axis=0) // 9,
        lambda rng, shape: rng.normal(size=shape),
        lambda rng, shape: ndimage.gaussian_filter(rng.normal(size=shape), 2),
        lambda rng, shape: rng.exponential(size=shape),
        lambda rng, shape: rng.integers(0, 256, shape, np.uint8),
        lambda rng, shape: rng.poisson(0.05, shape),
        lambda rng, shape: rng.random(shape) < 0.5,
        lambda rng, shape: rng.normal(size=shape) + 100 * (rng.random(shape) < 0.001),
    ],
)
@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (9, 9), (200, 300)])
def test_flat_images_and_noise_have_no_objects(make, shape):
    assert not cypix.superslice(make(np.random.default_rng(0), shape)).any()


def test_noise_beside_a_larger_flat_area_has_no_objects():
    image = np.pad(np.random.default_rng(0).normal(size=(100, 100)), 70)
    assert not cypix.superslice(image).any()


def test_invalid_pixels_are_masked_and_reach_nothing(scene):
    image, truth = scene
    valid = np.random.default_rng(0).random(image.shape) < 0.97
    valid[:, 140:] = False
    labels = cypix.superslice(np.where(valid, image, 1e9), mask=valid)
    np.testing.assert_array_equal(labels.mask, ~valid)
    assert_finds(labels.filled(0), truth * valid, 0.8)
    np.testing.assert_array_equal(
        cypix.superslice(np.where(valid, image, np.nan)).filled(), labels.filled()
    )


def test_progress_rises_to_one():
    shares = []
    cypix.superslice(np.zeros((1100, 1000), np.uint8), progress=shares.append)
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


@given(images(["u1"], max_side=9), st.data())
def test_the_tree_holds_the_components_of_every_threshold(image, draw):
    mask = draw.draw(masks(image.shape))
    valid = np.pad(np.ones(image.shape, bool) if mask is None else mask != 0, 1)
    ranks, nodes = np.pad(image // 32, 1).astype(np.int16) * 999, np.full(valid.shape, -1, np.int32)
    ranks[~valid] = -1
    parents, order = component_tree.flood(ranks.ravel(), valid.shape[1], nodes.ravel(), print)
    members = [set(np.flatnonzero(nodes == node)) for node in range(len(order))]
    for node in order[parents[order] >= 0]:
        members[parents[node]] |= members[node]
    expected = set()
    for threshold in np.unique(ranks):
        labels, count = ndimage.label(valid & (ranks >= threshold))
        expected |= {frozenset(np.flatnonzero(labels == i + 1)) for i in range(count)}
    assert sorted(map(sorted, members)) == sorted(map(sorted, expected))


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (9, 5), (33, 70), (131, 97)])
@pytest.mark.parametrize("kept", [1, 0.7, 0.02])
def test_the_noise_follows_the_median_steps_of_nearby_blocks(shape, kept):
    rng = np.random.default_rng(0)
    levels = (rng.random(shape) * np.linspace(0, 2**27, shape[1])).astype(np.int32)
    valid = rng.random(shape) < kept
    counts = np.maximum(np.array(shape) // 32, 1)
    sides = shape // counts
    every, medians = -(-sides.prod() // 512), np.zeros(counts, int)
    for place in np.ndindex(*counts):
        box = tuple(map(slice, place * sides, place * sides + sides))
        block = np.ma.MaskedArray(levels[box], ~valid[box])
        for lines in block[::every], block.T[::every]:
            steps = np.sort(abs(lines[:, 1:] - lines[:, :-1]).compressed())
            medians[place] = max(medians[place], steps[len(steps) // 2] if steps.size else 0)
    nearby = np.maximum(ndimage.maximum_filter(medians, 3) * 3 // 2, 5)
    blocks = (np.minimum(np.arange(shape[k]) // sides[k], counts[k] - 1) for k in (0, 1))
    noise_kernels.local_noise(levels, valid, 5, found := np.empty(shape, np.int32))
    np.testing.assert_array_equal(found, nearby[np.ix_(*blocks)])


@pytest.mark.parametrize("shape", [(1, 1), (8, 12), (13, 67)])
def test_a_reduced_copy_has_the_mean_of_each_block(shape):
    rng = np.random.default_rng(0)
    levels, valid = rng.integers(0, 2**27, shape, np.int32), rng.random(shape) < 0.2
    means, known = smoothing.reduced_copy(levels, valid, 4)
    assert means.shape == tuple(-(-side // 4) for side in shape)
    for y, x in np.ndindex(means.shape):
        box = np.s_[4 * y : 4 * y + 4, 4 * x : 4 * x + 4]
        values = levels[box][valid[box]] // 16
        assert (means[y, x], known[y, x]) == (values.sum() // max(values.size, 1), values.size > 0)


@pytest.mark.parametrize("spoil", [(np.s_[5, 5], 1e5), (np.s_[:, 190:], -9999)])
def test_a_hot_pixel_or_a_fill_value_hides_nothing(scene, spoil):
    image, truth = scene[0] / 50, scene[1]
    image[spoil[0]] = spoil[1]
    assert_finds(cypix.superslice(image), truth)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("noise", [0, 0.05, 0.5])
@pytest.mark.parametrize("sigma", [2, 4, 8, 12, 20, 30])
def test_a_soft_hot_spot_is_one_round_object(sigma, noise, nested):
    y, x = np.mgrid[-110:130, -170:150]
    heat = 20 + x / 300 + 10 * np.exp(-(y**2 + x**2) / 2 / sigma**2)
    labels = cypix.superslice(
        heat + np.random.default_rng(sigma).normal(0, noise, y.shape), nested=nested
    )
    assert labels.max() == labels[110, 170] == 1
    radius = np.sqrt(labels.sum() / np.pi)
    assert sigma < radius < 2.2 * sigma
    assert overlap(labels == 1, np.hypot(y, x) < radius) > 0.8


@pytest.mark.parametrize("noise", [0, 0.1, 0.4])
@pytest.mark.parametrize("heat", [3, 40])
def test_nested_objects_get_labels_of_their_own(noise, heat):
    truth = np.zeros((120, 200), int)
    truth[20:100, 20:90], truth[25:100, 110:180] = 1, 2
    truth[30:42, 30:42], truth[70:82, 60:72] = 3, 4
    image = ndimage.gaussian_filter(np.array([20.0, 30, 30, 30 + heat, 30 + heat])[truth], 0.8)
    image += np.random.default_rng(0).normal(0, noise, truth.shape)
    assert_finds(cypix.superslice(image, nested=True), truth, 0.8)
    assert cypix.superslice(image).max() <= 3


@given(images(["?", "u1", "i2", "f4"]), st.data(), st.sampled_from(["bright", "dark"]))
def test_labels_are_connected_and_numbered_in_order(image, draw, polarity):
    image = image.repeat(5, axis=0).repeat(5, axis=1)
    labels = cypix.superslice(image, polarity=polarity, mask=draw.draw(masks(image.shape)))
    labels = np.ma.filled(labels, 0)
    assert list(dict.fromkeys(labels[labels > 0])) == list(range(1, labels.max() + 1))
    assert all(ndimage.label(labels == i + 1)[1] == 1 for i in range(labels.max()))


def test_hot_objects_overlap_their_masks_more_than_by_otsu(data):
    read = pytest.importorskip("skimage.io").imread
    otsu = pytest.importorskip("skimage.filters").threshold_otsu
    overlaps = []
    for path in sorted((data / "infrared/images").glob("*.png")):
        image, truth = read(path), read(data / "infrared/masks" / path.name) > 0
        found = cypix.superslice(image) > 0, image > otsu(image)
        overlaps.append([overlap(each, truth) for each in found])
    ours, theirs = np.mean(overlaps, axis=0)
    assert ours > theirs + 0.05


def test_bad_arguments_say_what_to_change():
    with pytest.raises(ValueError, match="'bright', 'dark'"):
        cypix.superslice([[1]], polarity="hot")
    with pytest.raises(ValueError, match="must be one plane"):
        cypix.superslice(np.zeros((8, 8, 3)))
    with pytest.raises(ValueError, match="cut the image"):
        cypix.superslice(np.broadcast_to(np.uint8(0), (2**15, 2**15)))

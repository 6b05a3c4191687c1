import math
from fractions import Fraction

import naive_lbp as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from strategies import DTYPES, generators, images, masks, noise

import cypix
from cypix._core.estimator import clone
from cypix._core.means import at_least, exact_mean, group_means
from cypix._core.preparation import prepare
from cypix._core.survey import Purpose, Survey
from cypix._core.tiles import Cost
from cypix.features import CLBP, LBP, LTP, MRELBP, Band
from cypix.features.lbp.median import median_filter
from cypix.features.lbp.variants import grey_values

FEATURES = [
    LBP(12, 1.5, window=(7, 9)),
    LTP(8, 2, mapping="ri", window=7),
    CLBP(16, 2, window=9),
    MRELBP((2, 4), window=15),
]
features = pytest.mark.parametrize("feature", FEATURES, ids=lambda f: type(f).__name__)


def described(feature, image, **options):
    return clone(feature).fit_transform(image, **options)[0]


def settled(feature, image, mask=None, workers=1):
    feature = clone(feature)
    feature.settle([Band(image, mask)], per_pixel=True, workers=workers)
    return feature


def measure_of(feature, image, mask=None):
    return prepare(feature, Survey([Band(image, mask)], Purpose(per_pixel=True)))


def riu2(bits):
    return naive.mapped(naive.packed(bits), len(bits), "riu2")


def medians(image, side):
    squares = sliding_window_view(image, (side, side))
    return np.sort(squares.reshape(*squares.shape[:2], -1))[..., side * side // 2]


@pytest.fixture(params=[False, True], ids=["whole", "masked"])
def scene(request):
    """Noise so fine that no sample is near a tie, and which of its pixels are valid."""
    rng = np.random.default_rng(1)
    valid = np.ones((34, 37), bool)
    valid[[3, 20], [5, 30]] = not request.param
    return rng.random(valid.shape), valid


def test_lbp_is_lbp_histogram(photo):
    feature = LBP(8, 2, mapping="u2", grid=(2, 3))
    expected = cypix.lbp_histogram(photo, points=8, radius=2, mapping="u2", grid=(2, 3))
    assert_array_equal(described(feature, photo), expected)
    assert feature.columns()[59 * 4 + 7] == "lbp_8_2_u2_cell1_1_7"
    assert_allclose(LBP(window=9).map(photo), cypix.lbp_map(photo, 9, mapping="riu2"), 1e-7)


def test_clbp_equals_its_definition(scene):
    image, valid = scene
    samples, _ = naive.differences(image, naive.circle(12, 2))
    whole = naive.whole_rings(valid, naive.circle(12, 2), 2)
    strong = abs(samples) >= abs(samples)[:, whole].mean()
    codes = (riu2(samples >= 0) * 14 + riu2(strong)) * 2 + (image >= image[valid].mean())
    assert_array_equal(described(CLBP(12, 2), image, mask=valid), naive.shares(codes[whole], 392))


def test_ltp_equals_its_definition(scene):
    image, valid = scene
    samples, _ = naive.differences(image, naive.circle(8, 1))
    whole, t = naive.whole_rings(valid, naive.circle(8, 1), 1), np.ptp(image[valid]) * 5 / 255
    halves = [naive.shares(riu2(bits)[whole], 10) for bits in (samples >= t, samples <= -t)]
    assert_array_equal(described(LTP(), image, mask=valid), np.concatenate(halves))


@pytest.mark.parametrize(("step", "upper", "lower"), [(5, 8, 0), (4, 0, 0), (-4, 0, 0), (-5, 0, 8)])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4"])
def test_ltp_includes_its_threshold_at_interpolated_points(step, upper, lower, dtype):
    image = np.full((5, 5), 100 + step, dtype)
    image[2, 2] = 100
    shares = described(LTP(8, 2, limits=(0, 255)), image)
    assert np.flatnonzero(shares).tolist() == [upper, 10 + lower]


def test_mrelbp_equals_its_definition(scene):
    image, valid = scene

    def filtered(array, side):
        return medians(np.pad(array, side // 2, "symmetric"), side)

    def eroded(side):
        return sliding_window_view(np.pad(valid, side // 2), (side, side)).all((2, 3))

    def read(radius):
        offsets = [at for point in naive.circle(8, radius) for at, _ in naive.corners(point)]
        return np.all([naive.moved(eroded(radius + 1), at) for at in offsets], 0)

    centre = filtered(image, 3)
    bright, inner, inner_read, expected = centre >= centre[eroded(3)].mean(), 0, True, []
    for radius in (2, 4, 6, 8):
        ring, _ = naive.differences(
            filtered(image, radius + 1), naive.circle(8, radius), None, centre
        )
        around, radial = riu2(ring >= ring.mean(0) - 1e-12), riu2(ring >= inner - 1e-12)
        reach = radius * 3 // 2
        inside = np.pad(np.ones((34 - 2 * reach, 37 - 2 * reach), bool), reach)
        whole = inside & eroded(3) & inner_read & read(radius)
        expected.append(naive.shares(((around * 10 + radial) * 2 + bright)[whole], 200))
        inner, inner_read = ring, read(radius)
    assert np.isfinite(expected).all()
    assert_array_equal(described(MRELBP(), image, mask=valid), np.concatenate(expected))


@given(
    generators,
    st.integers(1, 32),
    st.sampled_from([1e-6, 0.5, 1, 2.5, 3, 31.5, 32, 32.5, 45]),
    st.integers(1, 40) | st.integers(500, 530),
    st.sampled_from([None, 2]),
)
def test_every_way_of_sampling_gives_the_same_codes(rng, points, radius, width, distinct):
    """8-bit images are blended in fixed point, 16-bit ones in doubles, and float64 is not."""
    margin = 2 * max(math.ceil(radius), 6)
    image = noise(rng, (margin + 3, margin + width), np.uint8, distinct)
    wide = image.astype(rng.choice(["u2", "f4", "f8"]))
    codes = [cypix.circular_lbp(each, points, radius) for each in (image, wide)]
    assert_array_equal(*codes)
    for feature in (CLBP(points, radius), MRELBP((2, 4))):
        assert_array_equal(described(feature, image), described(feature, wide))


@given(generators, st.sampled_from(DTYPES[1:9] + DTYPES[10:]), st.integers(1, 8), st.data())
def test_the_median_filter_equals_sorting(rng, dtype, half, draw):
    width = draw.draw(st.integers(1, 70) | st.integers(100, 1100))
    distinct = draw.draw(st.sampled_from([None, 2]))
    image = noise(rng, (2 * half + 2, 2 * half + width), dtype, distinct)
    assert_array_equal(median_filter(image, 2 * half + 1), medians(image, 2 * half + 1))


@given(images(), st.sampled_from([1, 5e-324, 1e300]), st.data())
def test_comparing_with_the_mean_is_exact(image, scale, draw):
    image = image * scale if image.dtype == np.float64 else image
    band = Band(image, draw.draw(masks(image.shape)))
    values = grey_values(band.read()).ravel()
    mean = sum(map(Fraction, values.tolist())) / max(values.size, 1)
    found = exact_mean([band], grey_values, Cost((0, 0)))
    assert at_least(values, found).tolist() == [value >= mean for value in values.tolist()]
    assert 0 <= Fraction(found) - Fraction(mean) < (math.ulp(found) if type(found) is float else 1)


@given(images(), st.sampled_from([1, 5e-324, 1e300]), generators)
def test_the_means_of_groups_equal_those_of_each_alone(image, scale, rng):
    values = Band(image * scale if image.dtype == np.float64 else image).read().pixels.ravel()
    groups = np.split(values, np.sort(rng.integers(0, values.size + 1, 4)))
    alone = [
        exact_mean([Band(group[None])], grey_values, Cost((0, 0))) if group.size else 0
        for group in groups
    ]
    assert group_means(values, np.array([group.size for group in groups])).tolist() == alone


@features
@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "f4", "f8"])
@pytest.mark.parametrize("valid_share", [1, 0.998])
def test_a_region_equals_its_pixels_alone(feature, dtype, valid_share, tile_bytes):
    rng = np.random.default_rng(0)
    image, mask = noise(rng, (70, 90), dtype), rng.random((70, 90)) < valid_share
    rows, columns = np.indices(image.shape)
    labels = 1 + (rows + columns // 3) // 25 % 3 + 3 * (columns > 50)  # some are in two pieces
    labels[rng.random(image.shape) < 0.003] = 0
    labels[40], labels[:2, :2], mask[:2, :2] = 0, 9, valid_share == 1
    if isinstance(feature, LTP):  # whose threshold would otherwise depend on the pixels
        feature = clone(feature).set_params(threshold=float(image.max()) / 8)
    alone = [described(feature, image, mask=mask & (labels == n)) for n in np.unique(labels)[1:]]
    assert np.isfinite(alone).all(axis=1).sum() > 2
    for size in (16_000_000, 100_000):
        tile_bytes(size)
        table = cypix.measure(image, feature, labels=labels, mask=mask)
        assert_array_equal(np.transpose(list(table.values())[2:]), alone)


@features
@pytest.mark.parametrize("blank", [np.nan, np.inf])
def test_regions_with_no_valid_pixel_give_nan(feature, blank):
    labels = np.arange(400).reshape(20, 20) // 200 + 1
    table = cypix.measure(np.full((20, 20), blank), feature, labels=labels)
    assert np.isnan(list(table.values())[2:]).all()


@features
def test_a_small_region_of_a_large_image_equals_its_crop(feature):
    image, labels = noise(np.random.default_rng(0), (300, 300)), np.zeros((300, 300), int)
    labels[100:130, 50:90] = 4
    table = cypix.measure(image, feature, labels=labels)
    assert_array_equal(
        np.ravel(list(table.values())[2:]), described(feature, image[100:130, 50:90])
    )


@features
def test_a_pixel_equals_its_window_cut_out_under_frozen_means(feature, photo):
    image = photo[:30, :40]
    mask = np.ones(image.shape, bool)
    mask[12, 17] = False
    frozen, cube = measure_of(feature, image, mask), feature.map(image, mask=mask)
    window = [2 * half + 1 for half in feature.halo()]
    for at in [(0, 0), (29, 39), (3, 20), (14, 15), (20, 30)]:
        cut = Band(naive.cut(image, *at, window), naive.cut(mask, *at, window))
        counted = [
            naive.shares(c.values[c.counted], c.bins) for c in frozen.coding.codes(cut.read())
        ]
        assert_array_equal(cube[at], np.concatenate(counted))


@features
def test_a_window_over_everything_equals_the_image(feature, photo):
    image = photo[:20, :25]
    cube = clone(feature).set_params(window=51).map(image)
    assert_array_equal(cube, np.broadcast_to(described(feature, image), cube.shape))


@features
@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_points_in_any_order_equal_pixels(feature, count):
    rng = np.random.default_rng(count)
    image = noise(rng, (700, 700) if count == 2 else (50, 60))
    frozen = settled(feature, image)
    tile = Band(image).read((slice(5, len(image) - 3), slice(9, len(image))), feature.halo())
    rows, columns = rng.integers(0, tile.shape, (count, 2)).T
    if count == 2:  # far apart, so that each is described alone
        rows, columns = np.array([680, 0]), np.array([0, 680])
    points = measure_of(feature, image).at_points(tile, (rows, columns))
    assert points.shape == (len(feature.columns()), count)
    for point, y, x in list(zip(points.T, rows + 5, columns + 9, strict=True))[:40]:
        alone = Band(image).read((slice(y, y + 1), slice(x, x + 1)), feature.halo())
        assert_array_equal(point, frozen.describe_pixels(alone)[:, 0, 0])


@features
@pytest.mark.parametrize("dtype", ["u1", "i8", "f8"])
def test_tiles_and_workers_change_nothing(feature, dtype, tile_bytes):
    rng = np.random.default_rng(0)
    image, mask = noise(rng, (26, 33), dtype), rng.random((26, 33)) < 0.995
    row, cube = described(feature, image, mask=mask), feature.map(image, mask=mask)
    learned = vars(settled(feature, image, mask))
    tile_bytes(200_000)
    assert_array_equal(feature.map(image, mask=mask, workers=2), cube)
    tile_bytes(5_000)
    assert_array_equal(described(feature, image, mask=mask), row)
    assert vars(settled(feature, image, mask, workers=2)) == learned


@pytest.mark.parametrize("feature", [LBP(), CLBP(), MRELBP()], ids=repr)
def test_gain_offset_dtype_and_quarter_turns_change_nothing(feature, photo):
    image = photo[:40, :50]
    expected = described(feature, image)
    for changed in (
        np.rot90(image),
        (image.astype(int) - 128).astype("i1"),
        image.astype("u2") * 256 + 7,
        image.astype("i4") - 10**6,
        image.astype("u8") * 2**30 + 2**63,
        image.astype("f4") / 256 - 3,
    ):
        assert_array_equal(described(feature, changed), expected)


@features
def test_invalid_values_reach_nothing(feature, photo):
    mask = np.ones(photo.shape, bool)
    mask[40:44, 50:60] = False
    expected = described(feature, photo / 256, mask=mask)
    for blank in (np.nan, np.inf, -1.7e308):
        assert_array_equal(
            described(feature, np.where(mask, photo / 256, blank), mask=mask), expected
        )


@features
@given(images(max_side=16))
def test_any_image_gives_shares_or_nan(feature, image):
    row = described(feature, image)
    fits = min(image.shape) > 2 * max(measure_of(feature, image).coding.cost().halo)
    assert np.isfinite(row).all() == fits


@features
def test_an_all_nan_image_gives_nan(feature):
    assert np.isnan(described(feature, np.full((20, 20), np.nan))).all()


def test_an_infinite_pixel_spoils_no_mean(photo):
    image = photo.astype(float)
    image[30, 30] = np.inf
    assert abs(described(CLBP(), image) - described(CLBP(), photo)).sum() < 0.01


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (LBP(grid=2), "whole images"),
        (LBP(radius=8), "at least 17"),
        (LTP(threshold=-1), "threshold"),
        (CLBP(points=33), "points"),
        (MRELBP(window=15), "at least 25"),
        (MRELBP((4, 2)), "ascending"),
        (MRELBP((3,)), "even"),
    ],
)
def test_bad_settings_are_named(feature, message):
    with pytest.raises(ValueError, match=message):
        feature.map([[1]])

import naive_lbp as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import INTEGERS, LAYOUTS, images, masks, noise

import cypix

points = st.sampled_from([1, 2, 3, 4, 5, 8, 9, 12, 16, 17, 24, 31, 32])
radii = st.sampled_from([0.3, 1, 1.5, 2, 3, 4.2, 15])
OPERATORS = {
    "3x3": cypix.lbp,
    "contrast": cypix.lbp_contrast,
    "circular": lambda image, **options: cypix.circular_lbp(image, 12, 2.5, **options),
    "variance": lambda image, **options: cypix.lbp_variance(image, 12, 2.5, **options),
}
operators = pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)


def valid_of(image, mask):
    return np.ones(image.shape, bool) if mask is None else mask


def assert_same(one, other):
    assert_array_equal(np.ma.getmaskarray(one), np.ma.getmaskarray(other))
    assert_array_equal(np.asarray(one), np.asarray(other))


def test_the_papers_example():
    assert cypix.lbp([[5, 9, 1], [4, 4, 6], [7, 2, 3]])[1, 1] == 211


@given(images(), st.data())
def test_3x3_and_contrast_equal_their_definitions(image, draw):
    valid = valid_of(image, mask := draw.draw(masks(image.shape)))
    samples, largest = naive.differences(image, naive.SQUARE, mask)
    ones = samples >= 0
    codes = cypix.lbp(image, mask=mask)
    assert codes.dtype == np.uint8
    assert_array_equal(np.asarray(codes)[valid], naive.packed(ones)[valid])
    assert_array_equal(np.ma.getmaskarray(codes), ~valid)

    gap = np.ma.masked_where(~ones, samples).mean(0) - np.ma.masked_where(ones, samples).mean(0)
    expected = np.where(valid, gap.filled(0), np.nan)
    assert_allclose(cypix.lbp_contrast(image, mask=mask), expected, 1e-6, 1e-12 * largest.max())


@given(images(), points, radii, st.data())
def test_circular_bits_and_variance_equal_their_definitions(image, points, radius, draw):
    valid = valid_of(image, mask := draw.draw(masks(image.shape)))
    samples, largest = naive.differences(image, naive.circle(points, radius), mask)
    codes = cypix.circular_lbp(image, points, radius, mask=mask)
    assert codes.dtype == np.min_scalar_type(2**points - 1)
    assert_array_equal(np.ma.getmaskarray(codes), ~valid)
    for p, sample in enumerate(samples):
        clear = valid & ((abs(sample) > 1e-5 * largest) | (sample == 0))
        assert_array_equal((np.asarray(codes) >> p & 1)[clear], sample[clear] >= 0)

    variance = cypix.lbp_variance(image, points, radius, mask=mask)
    assert_array_equal(np.isnan(variance), ~valid)
    beyond = samples.var(0) > np.finfo(np.float32).max
    assert (abs(variance - samples.var(0)) <= 1e-5 * largest**2)[valid & ~beyond].all()


@given(points, st.sampled_from(["ri", "u2", "riu2"]))
def test_mappings_equal_their_definitions(photo, points, mapping):
    image = photo[:20, :40]
    codes = cypix.circular_lbp(image, points, 1.5, mapping=mapping)
    assert_array_equal(codes, naive.mapped(cypix.circular_lbp(image, points, 1.5), points, mapping))
    largest = {"ri": 2**points - 1, "u2": points * (points - 1) + 2, "riu2": points + 1}[mapping]
    assert codes.dtype == np.min_scalar_type(largest)


@pytest.mark.parametrize(("points", "radius"), [(8, 1), (12, 1.5), (16, 2), (24, 3)])
def test_equals_scikit_image_away_from_ties_and_the_edge(photo, points, radius):
    theirs = pytest.importorskip("skimage.feature").local_binary_pattern
    samples, largest = naive.differences(photo, naive.circle(points, radius))
    inside = np.pad(np.ones((90, 122), bool), 3)
    clear = inside & (abs(samples) > 1e-4 * largest).all(0)
    assert clear.mean() > 0.5
    methods = {None: "default", "ri": "ror", "u2": "nri_uniform", "riu2": "uniform"}
    for mapping, method in methods.items():
        ours = cypix.circular_lbp(photo, points, radius, mapping=mapping)
        assert_array_equal(ours[clear], theirs(photo, points, radius, method)[clear])
    ours = cypix.lbp_variance(photo, points, radius)
    assert_allclose(ours[inside], theirs(photo, points, radius, "var")[inside], 1e-3)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_flat_floats_give_all_ones(dtype):
    flats = np.broadcast_to((np.arange(256) / 255).astype(dtype)[:, None, None], (256, 3, 3))
    assert (cypix.circular_lbp(flats, 24, 3, channel_axis=0) == 2**24 - 1).all()
    assert (cypix.lbp_variance(flats, 24, 3, channel_axis=0) == 0).all()


@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", "f8"])
def test_codes_depend_on_neither_offset_dtype_nor_crop(dtype):
    image = np.random.default_rng(0).integers(0, 3, (40, 40), np.uint8)
    expected = cypix.circular_lbp(image, 24, 3)
    ends = (-1000, 1000) if dtype[0] == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max - 2)
    for offset in (50, *ends):
        shifted = image.astype(dtype) + np.array(offset, dtype)
        assert_array_equal(cypix.circular_lbp(shifted, 24, 3), expected)
        assert_array_equal(cypix.lbp(shifted), cypix.lbp(image))
    assert_array_equal(cypix.circular_lbp(shifted[7:, 11:], 24, 3)[3:, 3:], expected[10:, 14:])


@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", "f8"])
def test_each_types_extremes_do_not_overflow(dtype):
    info = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    picks = np.random.default_rng(0).integers(0, 2, (9, 9))
    image = np.array([info.min, info.max], dtype)[picks]
    assert_array_equal(cypix.lbp(image), cypix.lbp(picks))
    assert_array_equal(cypix.circular_lbp(image, 12, 1.5), cypix.circular_lbp(picks, 12, 1.5))
    assert (cypix.lbp_variance(image) >= 0).all()
    assert (cypix.lbp_contrast(image) >= 0).all()


def test_huge_floats_keep_their_proportions():
    image = np.random.default_rng(0).integers(-127, 128, (20, 20))
    assert_array_equal(cypix.circular_lbp(image * 2.0**1017), cypix.circular_lbp(image))


def test_infinities_are_invalid_like_nan():
    picks = np.random.default_rng(0).integers(0, 4, (12, 12))
    image, holed = (
        np.array(ends)[picks] for ends in ([-np.inf, 0, 1, np.inf], [np.nan, 0, 1, np.nan])
    )
    for function in cypix.lbp, cypix.circular_lbp:
        assert function(image).tolist() == function(holed).tolist()


@pytest.mark.parametrize(("points", "radius"), [(8, 1), (16, 2), (24, 3), (32, 2.7)])
def test_turns_and_flips_move_invariant_codes_unchanged(points, radius):
    image = np.random.default_rng(0).integers(0, 4, (30, 30))
    codes = cypix.circular_lbp(image, points, radius, mapping="riu2")
    for move in (np.rot90, np.transpose, np.flipud):
        moved = cypix.circular_lbp(move(image), points, radius, mapping="riu2")
        assert_array_equal(moved, move(codes))


def test_32_points_are_unsigned_and_33_are_refused():
    assert cypix.circular_lbp([[7]], 32).tolist() == [[2**32 - 1]]
    with pytest.raises(ValueError, match="points must be from 1 to 32"):
        cypix.circular_lbp([[7]], 33)


@operators
@pytest.mark.parametrize("dtype", ["u1", "i2", "u8", "f4"])
def test_tiles_workers_and_layouts_change_nothing(operator, dtype, tile_bytes):
    rng = np.random.default_rng(0)
    image, mask = noise(rng, (21, 37), dtype), rng.random((21, 37)) < 0.9
    expected = operator(image, mask=mask)
    for layout in LAYOUTS.values():
        assert_same(operator(layout(image), mask=layout(mask)), expected)
    tile_bytes(400)
    assert_same(operator(image, mask=mask, workers=2), expected)


@operators
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_every_width_equals_a_crop_of_a_wide_image(operator, dtype):
    image = noise(np.random.default_rng(0), (4, 1100), dtype, distinct=5)
    for width in (*range(1, 70), 511, 512, 513, 1025):
        wide = np.pad(image[:, :width], ((0, 0), (37, 70)), "symmetric")
        assert_array_equal(operator(image[:, :width]), operator(wide)[:, 37:-70])


@operators
def test_invalid_values_reach_no_valid_pixel(operator, photo):
    mask = np.random.default_rng(0).random(photo.shape) < 0.8
    expected = operator(photo, mask=mask)
    assert_same(operator(np.where(mask, photo, np.nan)), expected)
    assert_same(operator(np.ma.masked_array(np.where(mask, photo, -np.inf), ~mask)), expected)


@operators
@pytest.mark.parametrize("dtype", ["u1", "f4", "f8"])
def test_skipping_invalid_runs_changes_no_valid_pixel(operator, dtype):
    rng = np.random.default_rng(0)
    image, mask = noise(rng, (30, 700), dtype), np.ones((30, 700), bool)
    for row, (start, stop) in zip(mask[:20], np.sort(rng.integers(0, 700, (20, 2))), strict=True):
        row[start:stop] = False
    mask[5], mask[6, :690], mask[7, 3:] = False, False, False
    turned = operator(image.T, mask=mask.T).T  # whose runs are quite different
    if turned.dtype.kind == "f":
        assert_allclose(operator(image, mask=mask), turned, 1e-5)
    else:  # turning moves the bits of a pattern
        ones = np.vectorize(int.bit_count)
        assert ones(operator(image, mask=mask).filled(0).astype(object)).tolist() == (
            ones(turned.filled(0).astype(object)).tolist()
        )


@operators
def test_bands_and_out(operator, photo):
    colour = np.stack([photo, ~photo], -1)
    expected = np.stack([operator(photo), operator(~photo)], -1)
    out = np.empty_like(expected)
    assert operator(colour, channel_axis=-1, out=out) is out
    assert_array_equal(out, expected)
    with pytest.raises(ValueError, match=r"channel_axis.*volume"):
        operator(colour)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"points": 0}, ValueError, "points"),
        ({"points": 8.0}, TypeError, "points"),
        ({"radius": 0}, ValueError, "radius"),
        ({"radius": 1024}, ValueError, "at most 1023"),
        ({"radius": np.nan}, ValueError, "radius"),
        ({"mapping": "uniform"}, ValueError, "riu2"),
    ],
)
def test_bad_settings_are_named(options, error, message):
    with pytest.raises(error, match=message):
        cypix.circular_lbp([[1]], **options)

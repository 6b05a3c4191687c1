"""The one input check and the one tiler, through every function that uses them."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import LAYOUTS

import cypix
from cypix._core.tiles import Cost, plan
from cypix.features import Neighbors

CALLS = {
    "quantize": cypix.quantize,
    "glcm": cypix.glcm,
    "glcm_features": cypix.glcm_features,
    "glcm_map": partial(cypix.glcm_map, window=3),
    "rdm_features": cypix.rdm_features,
    "rdm_map": partial(cypix.rdm_map, window=3),
    "lbp": cypix.lbp,
    "circular_lbp": cypix.circular_lbp,
    "lbp_histogram": cypix.lbp_histogram,
    "lbp_map": partial(cypix.lbp_map, window=5),
    "superslice": cypix.superslice,
    "feature map": Neighbors(3).map,
    "cluster": partial(cypix.cluster, features=Neighbors(1)),
}


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"image": np.zeros(5)}, ValueError, r"must be 2-D, but has shape \(5,\)"),
        ({"image": np.zeros((4, 4, 3))}, ValueError, "channel_axis.*volume"),
        ({"image": np.zeros((0, 4))}, ValueError, "image is empty"),
        ({"image": np.zeros((4, 4), complex)}, TypeError, "integers or floats, not complex128"),
        ({"image": "photo.png"}, TypeError, "read the file first"),
        ({"image": [[1, 2], [3]]}, ValueError, "rectangular"),
        ({"image": np.eye(4), "mask": np.eye(3)}, ValueError, r"mask has shape \(3, 3\)"),
        ({"image": np.eye(4), "progress": True}, TypeError, "progress must be a function"),
    ],
)
def test_bad_input_says_what_to_change(name, arguments, error, message):
    with pytest.raises(error, match=message):
        CALLS[name](**arguments)


@pytest.mark.parametrize("name", CALLS)
def test_storage_changes_nothing_and_input_is_untouched(name, photo):
    image = photo[:12, :19].astype(np.uint16) * 200
    expected = CALLS[name](image)
    for layout in LAYOUTS.values():
        stored = layout(image)
        np.testing.assert_equal(CALLS[name](stored), expected)
        np.testing.assert_array_equal(stored, image)


@pytest.mark.parametrize("name", CALLS)
def test_every_way_to_mark_invalid_pixels_is_the_same(name, photo):
    image = photo[:20, :24] / 3
    mask = np.random.default_rng(0).random(image.shape) < 0.95
    expected = CALLS[name](image, mask=mask)
    np.testing.assert_equal(CALLS[name](np.where(mask, image, np.nan)), expected)
    np.testing.assert_equal(
        CALLS[name](np.ma.array(np.where(mask, image, 1e9), mask=~mask)), expected
    )
    np.testing.assert_equal(CALLS[name](np.where(mask, image, -np.inf), mask=mask * 256), expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.zeros((4, 5), np.uint8), r"shape \(4, 4\) and dtype uint8"),
        (np.zeros((4, 4)), "not .* float64"),
        (np.broadcast_to(np.uint8(0), (4, 4)), "read-only"),
    ],
)
def test_a_wrong_out_is_refused(out, message):
    with pytest.raises(ValueError, match=message):
        cypix.lbp(np.eye(4), out=out)


def test_out_may_not_be_the_input(photo):
    image = photo.copy()
    with pytest.raises(ValueError, match="overlaps the input"):
        cypix.lbp(image, out=image[::-1])
    np.testing.assert_array_equal(image, photo)


@pytest.mark.parametrize("layout", ["fortran", "strided", "cropped", "reversed"])
def test_out_may_have_any_strides(photo, layout):
    out = LAYOUTS[layout](np.zeros_like(photo))
    assert cypix.lbp(photo, out=out) is out
    np.testing.assert_array_equal(out, cypix.lbp(photo))


@pytest.mark.parametrize("workers", [0, -2, 1.5, "2"])
def test_bad_workers(workers):
    with pytest.raises((TypeError, ValueError), match="workers must be"):
        cypix.lbp(np.eye(4), workers=workers)


@given(
    st.lists(st.tuples(st.integers(1, 40), st.integers(1, 5)), min_size=2, max_size=3),
    st.integers(1, 10**8),
    st.integers(1, 4),
)
def test_tiles_cover_each_pixel_once(axes, size, workers):
    region = tuple(slice(0, side, step) for side, step in axes)
    covered, expected = np.zeros((2, *(side for side, _ in axes)), int)
    for core in plan(region, Cost((0,) * len(axes), size, 10**4), workers):
        covered[core] += 1
    expected[region] = 1
    np.testing.assert_array_equal(covered, expected)


def test_bands_are_not_taken_for_a_stack_of_images(photo):
    cube = np.dstack([photo] * 6)
    model = cypix.PixelClassifier(Neighbors(3)).fit(photo, photo > 128)
    for call in (
        partial(model.predict, cube),
        partial(model.predict, np.dstack([photo] * 200)),
        partial(cypix.PixelClassifier().fit, cube, photo > 128),
        partial(cypix.features.LBP().fit_transform, cube),
    ):
        with pytest.raises(ValueError, match="channel_axis"):
            call()


def test_a_batch_of_unlike_types_needs_limits(photo):
    for other in photo / 255, photo * np.uint16(257):
        with pytest.raises(ValueError, match="the images mix"):
            cypix.glcm_features([photo, other])
    contrast = cypix.glcm_features([photo, photo / 1], limits=(0, 255))["contrast"]
    assert contrast[0] == contrast[1]


def test_a_palette_is_not_measured_by_its_indices(photo):
    with pytest.raises(TypeError, match="palette"):
        cypix.glcm_features(pytest.importorskip("PIL.Image").fromarray(photo).quantize(8))


def test_out_may_not_be_a_second_map_of_the_input(photo, tmp_path):
    np.stack([photo, photo]).tofile(path := tmp_path / "raw")
    image, same, after = (
        np.memmap(path, np.uint8, "r+", offset, photo.shape) for offset in (0, 0, photo.size)
    )
    with pytest.raises(ValueError, match="overlaps"):
        cypix.lbp(image[1:], out=same[:-1])
    np.testing.assert_array_equal(cypix.lbp(image, out=after), cypix.lbp(photo))


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_each_interleaved_band_is_read_with_its_own_values(dtype, count):
    image = np.random.default_rng(0).integers(0, 100, (3, 77, count)).astype(dtype)
    for index in range(count):
        tile = cypix.features.Band(image, channel=(2, index)).read()
        np.testing.assert_array_equal(tile.pixels, image[..., index])


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_only_floats_that_are_not_finite_are_invalid(dtype, value):
    image = np.full((2, 37), np.finfo(dtype).min)
    assert cypix.features.Band(image).read().valid is None
    for column in (0, 20, 36):
        spoiled = image.copy()
        spoiled[1, column] = value
        assert np.argwhere(~cypix.features.Band(spoiled).read().valid).tolist() == [[1, column]]


@pytest.mark.parametrize("halo", [(0, 0, 1), (1, 2, 3), (2, 3, 4), (3, 1, 9)])
def test_a_mirrored_tile_is_padded_symmetrically(halo):
    volume = np.arange(24).reshape(2, 3, 4)
    tile = cypix.features.Band(volume, volume % 5).read().mirrored(*halo)
    expected = np.pad(volume, np.transpose([halo, halo]), "symmetric")
    np.testing.assert_array_equal(tile.pixels, expected)
    np.testing.assert_array_equal(tile.valid, expected % 5 > 0)

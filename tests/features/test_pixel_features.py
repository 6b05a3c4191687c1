"""Features of a pixel's surroundings, against twins that visit each pixel."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import images, masks

from cypix.features import BoxMeans, Derivatives, GrayLevels, LocalDifferences, Neighbors


def windows_of(image, mask, side):
    """(rows, columns, side, side): mirrored at the edge, with the centre for invalid pixels."""
    values = np.where(True if mask is None else mask, image.astype(float), np.nan)
    padded = np.pad(values, side // 2, "symmetric")
    views = np.lib.stride_tricks.sliding_window_view(padded, (side, side))
    centres = values[:, :, None, None]
    return np.where(np.isnan(views) | np.isnan(centres), centres, views)


@given(st.data(), images(), st.sampled_from([1, 3, 5, 9]), st.booleans(), st.booleans())
def test_neighbors(data, image, side, cross, sort):
    mask = data.draw(masks(image.shape))
    kept = np.full((side, side), not cross)
    kept[side // 2] = kept[:, side // 2] = True
    expected = windows_of(image, mask, side)[:, :, kept]
    found = Neighbors(side, cross=cross, sort=sort).map(image, mask=mask)
    np.testing.assert_array_equal(found, np.sort(expected) if sort else expected)


@given(st.data(), images())
def test_box_means(data, image):
    mask = data.draw(masks(image.shape))
    expected = [windows_of(image, mask, side).mean(axis=(2, 3)) for side in (1, 3, 7)]
    slack = 1e-13 * np.abs(image.astype(float)).max()
    found = BoxMeans((1, 3, 7)).map(image, mask=mask)
    np.testing.assert_allclose(found, np.stack(expected, -1), atol=slack)


@given(st.data(), images())
def test_local_differences(data, image):
    mask = data.draw(masks(image.shape))
    _, b, _, d, e, f, _, h, _ = np.moveaxis(
        windows_of(image, mask, 3).reshape(*image.shape, 9), 2, 0
    )
    across, down = np.maximum(abs(d - e), abs(e - f)), np.maximum(abs(b - e), abs(e - h))
    expected = np.stack([e, across, down, b + d + f + h - 4 * e], -1)
    slack = 1e-13 * np.abs(image.astype(float)).max()
    np.testing.assert_allclose(LocalDifferences().map(image, mask=mask), expected, atol=slack)


def test_each_channel_is_described_in_turn(photo):
    colour = np.stack([photo, photo[::-1], 255 - photo])
    expected = np.concatenate([Neighbors(3).map(band) for band in colour], -1)
    np.testing.assert_array_equal(Neighbors(3).map(colour, channel_axis=0), expected)


def scales_of(image, count):
    """A function for each scale that gives it moved by (rows, columns), in its own spacing."""
    margin = 2**count
    level = np.pad(image.astype(float), margin, "symmetric")
    for spacing in 2 ** np.arange(count):

        def moved(rows, columns, level=level, spacing=spacing):
            rolled = np.roll(level, (-rows * spacing, -columns * spacing), (0, 1))
            return rolled[margin:-margin, margin:-margin]

        yield moved
        for axis in (0, 1):
            level = (np.roll(level, spacing, axis) + 2 * level + np.roll(level, -spacing, axis)) / 4


def derivatives_of(image, count, oriented):
    for scale, at in enumerate(scales_of(image, count)):
        steps = (0, 1), (-1, 1), (-1, 0), (-1, -1)
        slopes = [abs(at(r, c) - at(-r, -c)) for r, c in steps]
        bends = [at(r, c) + at(-r, -c) - 2 * at(0, 0) for r, c in steps]
        shear = (bends[1] - bends[3]) / 4
        hessian = np.moveaxis([[bends[0], shear], [shear, bends[2]]], (0, 1), (2, 3))
        lesser, greater = np.moveaxis(np.linalg.eigvalsh(hessian), 2, 0)
        yield from (np.hypot(slopes[0], slopes[2]), greater, lesser)
        yield from (slopes + bends) * (scale < oriented)


@pytest.mark.parametrize("shape", [(1, 1), (2, 9), (21, 17)])
@pytest.mark.parametrize(
    ("feature", "twin"),
    [
        (GrayLevels((3, 5), scales=3, bins=4), lambda i: [at(0, 0) for at in scales_of(i, 3)]),
        (Derivatives((3, 5), scales=3, oriented=1, bins=4), lambda i: derivatives_of(i, 3, 1)),
    ],
)
def test_histograms_of_scales(photo, shape, feature, twin):
    image = photo[: shape[0], : shape[1]]
    edges = feature.fit(image).edges_
    responses = np.array(list(twin(image))).round(9)
    members = (responses[..., None] > edges[:, None, None]).sum(axis=-1)[..., None] == np.arange(4)
    found = feature.map(image)
    for y, x in np.ndindex(shape):
        window = members[:, max(y - 1, 0) : y + 2, max(x - 2, 0) : x + 3]
        np.testing.assert_allclose(found[y, x], window.mean(axis=(1, 2)).ravel())


def test_training_pixels_fill_the_bins_equally(photo):
    for feature in GrayLevels(bins=4), Derivatives(bins=4):
        np.testing.assert_allclose(feature.fit_transform([photo]), 0.25, atol=0.04)


def test_derivatives_ignore_brightness(photo):
    feature = Derivatives().fit([photo / 1])
    np.testing.assert_array_equal(feature.transform([photo + 1e6]), feature.transform([photo / 1]))


@pytest.mark.parametrize("feature", [GrayLevels(5), Derivatives(5), BoxMeans(), Neighbors()])
def test_invalid_values_tiles_and_workers_change_nothing(photo, feature, tile_bytes):
    image = photo[:30, :40]
    mask = np.random.default_rng(0).random(image.shape) < 0.8
    expected = feature.map(image, mask=mask)
    assert np.isnan(expected[~mask]).all()
    assert np.isfinite(expected[mask]).all()
    tile_bytes(30_000)
    np.testing.assert_array_equal(feature.map(np.where(mask, image, np.nan), workers=2), expected)
    np.testing.assert_array_equal(feature.map(np.where(mask, image, 255), mask=mask), expected)


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (Neighbors(4), "must be odd"),
        (Neighbors(129), "at most 127"),
        (BoxMeans(()), "sizes is empty"),
        (BoxMeans((2049,)), "from 1 to 2047"),
        (Derivatives(scales=8), "scales must be from 1 to 7"),
        (GrayLevels(bins=1), "bins must be from 2 to 256"),
    ],
)
def test_bad_settings(photo, feature, message):
    with pytest.raises(ValueError, match=message):
        feature.map(photo)


def test_settings_may_be_narrow_numpy_integers(photo):
    narrow = Derivatives(np.uint8(5), scales=np.int8(2), bins=np.uint8(100))
    expected = Derivatives(5, scales=2, bins=100).map(photo[:9, :9])
    np.testing.assert_array_equal(narrow.map(photo[:9, :9]), expected)

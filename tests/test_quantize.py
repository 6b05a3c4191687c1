import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import INTEGERS, images, masks

import cypix


def naive_quantize(image, bins, valid):
    """The definition, in exact arithmetic for integers."""
    number = float if image.dtype.kind == "f" else lambda x: Fraction(int(x))
    values = [number(x) for x in image[valid]]
    low, high = {"B": (0, 255), "?": (0, 1)}.get(
        image.dtype.char, (min(values, default=0), max(values, default=0))
    )
    if low == high:
        return [0] * len(values)
    return [min(math.floor(bins * (x - low) / (high - low)), bins - 1) for x in values]


@given(images(), st.sampled_from([1, 2, 7, 16, 256, 257, 1000]), st.data())
def test_equals_the_definition(image, bins, draw):
    mask = draw.draw(masks(image.shape))
    valid = np.ones(image.shape, bool) if mask is None else mask
    before = image.copy()
    levels = cypix.quantize(
        image, bins, mask=mask, limits=None if image.dtype.char in "B?" else "region"
    )
    assert np.asarray(levels)[valid].tolist() == naive_quantize(image, bins, valid)
    assert levels.dtype == (np.uint8 if bins <= 256 else np.uint16)
    assert np.ma.isMA(levels) == (mask is not None)
    np.testing.assert_array_equal(np.ma.getmaskarray(levels), ~valid)
    np.testing.assert_array_equal(image, before)


@pytest.mark.parametrize("dtype", [*INTEGERS, "f2", "f4", "f8"])
def test_each_types_extremes_do_not_overflow(dtype):
    info = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    middle = 0 if dtype[0] == "f" else (info.min + info.max + 1) // 2
    image = np.array([[info.min, middle, info.max]], dtype)
    assert cypix.quantize(image, 8).tolist() == [[0, 4, 7]]


def test_narrow_ranges_spread_over_the_bins():
    levels = cypix.quantize(np.arange(1000, 1101, dtype=np.uint16)[None], 16)[0]
    assert np.unique(levels).tolist() == list(range(16))
    assert (np.diff(levels.astype(int)) >= 0).all()
    assert cypix.quantize([[0.2, 0.8]], 16).tolist() == [[0, 15]]
    assert cypix.quantize([[255, 256]], 16).tolist() == [[0, 15]]
    assert cypix.quantize(np.array([[0, 1, 2, 3]]) + 2**62, 4).tolist() == [[0, 1, 2, 3]]


def test_infinities_and_nan_are_masked():
    levels = cypix.quantize([[-np.inf, 0, np.nan, 1, np.inf]], 4)
    assert levels.tolist() == [[None, 0, None, 3, None]]


def test_given_limits_clip():
    assert cypix.quantize([[0, 10, 15, 19, 99]], 2, limits=(10, 20)).tolist() == [[0, 0, 1, 1, 1]]


@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_each_band_has_limits_of_its_own(axis):
    band = np.arange(12.0).reshape(3, 4)
    levels = cypix.quantize(np.stack([band, 8 * band - 3], axis), 4, channel_axis=axis)
    np.testing.assert_array_equal(levels, np.stack([cypix.quantize(band, 4)] * 2, axis))


def test_a_volume_has_one_pair_of_limits():
    volume = np.arange(8.0).reshape(2, 2, 2)
    assert cypix.quantize(volume, 2, volume=True).ravel().tolist() == [0] * 4 + [1] * 4


def test_without_bins_integers_are_their_own_levels():
    assert cypix.quantize([[3, 300]], None).tolist() == [[3, 300]]
    with pytest.raises(ValueError, match="from 0 to 65535"):
        cypix.quantize([[-1, 3]], None)
    with pytest.raises(ValueError, match="whole numbers"):
        cypix.quantize([[0.5, 3]], None)

import tracemalloc
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cypix
from cypix._core.preparation import prepare
from cypix._core.survey import Purpose, Survey
from cypix.features import CLBP, LBP, LTP, MRELBP, Band

SIDE = 20_000

# Each call, with its result's dtype and the axes after the image's.
MAPS = {
    "3x3": (cypix.lbp, "u1", ()),
    "contrast": (cypix.lbp_contrast, "f4", ()),
    "circular": (partial(cypix.circular_lbp, points=32, radius=1023), "u4", ()),
    "variance": (cypix.lbp_variance, "f4", ()),
    "map": (partial(cypix.lbp_map, window=15), "f4", (256,)),
    "widest map": (partial(cypix.lbp_map, window=2047, radius=2, mapping="u2"), "f4", (59,)),
}


class Discard:
    """An output that keeps nothing."""

    def __init__(self, shape, dtype):
        self.shape, self.dtype = shape, np.dtype(dtype)

    def __setitem__(self, key, values):
        pass


def peak_bytes(call):
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", MAPS)
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_a_huge_image_goes_in_small_steps_that_can_be_interrupted(name, dtype):
    function, result, axes = MAPS[name]
    row = np.random.default_rng(0).integers(0, 256, SIDE).astype(dtype)
    image, mask = (np.broadcast_to(each, (SIDE, SIDE)) for each in (row, row > 0))
    out, shares = Discard((SIDE, SIDE, *axes), result if result == "f4" else "i8"), []

    def interrupt(share):
        shares.append(share)
        if len(shares) == 2:
            raise KeyboardInterrupt

    def call():
        with pytest.raises(KeyboardInterrupt):
            function(image, mask=mask, out=out, progress=interrupt)

    assert peak_bytes(call) < 100e6
    assert 0 < shares[0] < shares[1] < 0.05


@pytest.mark.parametrize("name", ["3x3", "contrast", "variance", "map"])
def test_memory_maps_go_in_and_out_with_progress(name, photo, tmp_path, tile_bytes):
    function, result, axes = MAPS[name]
    expected, shares = function(photo[:30]), []
    np.save(tmp_path / "in.npy", photo[:30])
    out = np.memmap(tmp_path / "out", result, "w+", shape=(30, 128, *axes))
    tile_bytes(10_000)
    assert function(np.load(tmp_path / "in.npy", "r"), out=out, progress=shares.append) is out
    assert_array_equal(out, expected)
    assert len(shares) > 1
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_the_largest_radius_may_exceed_the_image():
    image = np.array([[1, 2, 3]], np.uint8)  # mirrored, it repeats every 6 columns
    assert_array_equal(cypix.circular_lbp(image, 4, 1023), cypix.circular_lbp(image, 4, 3))


@pytest.mark.parametrize("shape", [(1, 150_000), (150_000, 1)])
@pytest.mark.parametrize(
    "function",
    [
        partial(cypix.circular_lbp, radius=100),
        partial(cypix.lbp_histogram, radius=100),
        lambda image: cypix.lbp_histogram(image, radius=100, labels=image == 0),
        partial(cypix.lbp_map, window=201, points=1, radius=100),
        CLBP(radius=100).fit_transform,
    ],
)
def test_the_mirror_images_of_a_thin_image_take_little_memory(function, shape):
    assert peak_bytes(partial(function, np.zeros(shape, np.uint8))) < 50e6


def test_counts_pass_31_bits():
    image = np.broadcast_to(np.zeros(2**16, np.uint8), (2**15 + 9, 2**16))
    counts = cypix.lbp_histogram(image, normalize=False, workers=2)
    assert counts[255] == (2**15 + 7) * (2**16 - 2) > 2**31


@pytest.mark.parametrize("feature", [LBP(), LTP(), CLBP(24, 3), MRELBP()], ids=repr)
@pytest.mark.parametrize("dtype", ["u1", "f8"])
def test_describing_points_takes_about_the_memory_that_it_states(feature, dtype):
    rng = np.random.default_rng(0)
    band = Band(rng.integers(0, 256, (300, 400)).astype(dtype), rng.random((300, 400)) < 0.999)
    measure = prepare(feature, Survey([band], Purpose(per_pixel=True)))
    tile, rows, columns = band.read(), np.arange(0, 300, 10), np.arange(0, 390, 13)
    peak = peak_bytes(lambda: measure.at_points(tile, (rows, columns)))
    assert peak < measure.sparse_cost().bytes * tile.pixels.size

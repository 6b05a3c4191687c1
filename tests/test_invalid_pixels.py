"""What an invalid pixel holds where codes and labels are stored without their mask."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cypix
from cypix.features import Neighbors

IMAGE = np.array([[1, 1, np.inf, 9, 9, np.nan]] * 3)
INVALID = ~np.isfinite(IMAGE)


def predictor(classes, dtype):
    labels = np.array([classes], dtype)
    return cypix.PixelClassifier(Neighbors(1)).fit([[1.0, 9.0]], labels).predict


CASES = {
    "levels": (lambda image, **out: cypix.quantize(image, 8, **out), "u1", 255),
    "codes": (lambda image, **out: cypix.circular_lbp(image, 4, **out), "u1", 255),
    "clusters": (lambda image, **out: cypix.cluster(image, 2, **out), "u1", 255),
    "labels": (lambda image, **out: predictor([0, 255], "u1")(image, **out), "u1", 254),
    "signed": (lambda image, **out: predictor([-1, 1], "i2")(image, **out), "i2", 32_767),
}


@pytest.mark.parametrize("case", CASES)
def test_it_is_the_greatest_value_that_is_no_result(case):
    function, dtype, blank = CASES[case]
    result, out = function(IMAGE), np.zeros(IMAGE.shape, dtype)
    function(IMAGE, out=out)
    for stored in result.filled(), np.asarray(result), out:
        assert_array_equal(stored == blank, INVALID)


@pytest.mark.parametrize("case", CASES)
def test_dask_stores_it_in_zarr(case, tmp_path):
    zarr, da = pytest.importorskip("zarr"), pytest.importorskip("dask.array")
    function, _, blank = CASES[case]
    function(da.from_array(IMAGE, 3)).to_zarr(tmp_path / "result.zarr")
    stored = zarr.open(tmp_path / "result.zarr")
    assert_array_equal(stored[:] == blank, INVALID)
    stored[:] = 0
    function(IMAGE, out=stored)
    assert_array_equal(stored[:] == blank, INVALID)


@pytest.mark.parametrize(("case", "dtype"), [("patterns", "u1"), ("booleans", "?")])
def test_where_every_value_is_a_result_a_plain_out_must_be_wider(case, dtype):
    function = cypix.lbp if case == "patterns" else predictor([False, True], "?")
    with pytest.raises(ValueError, match="wider type"):
        function(IMAGE, out=np.zeros(IMAGE.shape, dtype))
    function(IMAGE, out=(wider := np.zeros(IMAGE.shape, "u2")))
    assert_array_equal(wider, function(IMAGE).astype("u2").filled(65_535))
    function(IMAGE, out=(masked := np.ma.zeros(IMAGE.shape, dtype)))
    assert_array_equal(masked.mask, INVALID)
    function(IMAGE[:, :2], out=(plain := np.zeros((3, 2), dtype)))
    assert_array_equal(plain, function(IMAGE[:, :2]))


def test_an_array_whose_pieces_have_another_type_is_refused():
    class Packed:
        shape, dtype = (4, 4), np.dtype("u1")

        def __getitem__(self, box):
            return np.eye(4)[box]

    with pytest.raises(TypeError, match="holds uint8, but a piece of it is float64"):
        cypix.glcm_features(Packed())

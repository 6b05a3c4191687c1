"""DataArrays in, and DataArrays and Datasets out."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cypix
from cypix.features import GLCM, LBP, Neighbors

xr = pytest.importorskip("xarray")
pytest.importorskip("rioxarray")
rasterio = pytest.importorskip("rasterio")

pytestmark = pytest.mark.filterwarnings("ignore:Use `@` matmul")  # within rioxarray

GRID = rasterio.Affine(10, 0, 5e5, 0, -10, 4e6)


@pytest.fixture(params=[None, 20], ids=["in memory", "chunked"])
def scene(request, photo, tmp_path):
    """Two bands as rioxarray opens them, with nodata in the first five rows."""
    bands = np.stack([photo[:40, :48], photo[40:80, :48]]).astype(np.int16) * 9
    bands[:, :5] = 77
    profile = {"crs": "EPSG:32633", "transform": GRID, "nodata": 77, "dtype": "int16"}
    with rasterio.open(tmp_path / "scene.tif", "w", "GTiff", 48, 40, 2, **profile) as file:
        file.write(bands)
    with pytest.importorskip("rioxarray").open_rasterio(
        tmp_path / "scene.tif", chunks=request.param
    ) as opened:
        yield opened


def plain(scene):
    return np.ma.masked_equal(scene.values, 77)


def written(result, path):
    result.rio.to_raster(path)
    with rasterio.open(path) as file:
        assert file.crs == "EPSG:32633"
        return file.read(masked=True), file.transform


def test_maps_are_a_dataset_that_leaves_out_the_fill_value(scene):
    maps = cypix.glcm_map(scene, 5, channel_axis="band")
    assert isinstance(maps, xr.Dataset)
    assert (maps["contrast"].chunks is None) == (scene.chunks is None)
    for name, expected in cypix.glcm_map(plain(scene), 5, channel_axis=0).items():
        assert maps[name].dims == scene.dims
        assert_array_equal(maps[name], expected)
    assert maps.x.equals(scene.x)
    assert np.isnan(maps["contrast"][:, :5]).all()


def test_a_stepped_map_is_written_on_its_own_grid(scene, tmp_path):
    maps = cypix.measure_map(scene, GLCM(5, "contrast"), channel_axis="band", step=(2, 4))
    assert list(maps) == ["channel0_glcm_contrast", "channel1_glcm_contrast"]
    values, transform = written(maps, tmp_path / "maps.tif")
    assert transform == maps.rio.transform()
    assert transform * (2.5, 3.5) == GRID * (8.5, 6.5)
    assert_array_equal(values.mask.any(axis=(0, 2)), np.arange(0, 40, 2) < 5)


def test_codes_that_use_every_byte_are_widened_to_hold_nodata(scene, tmp_path):
    values, _ = written(cypix.lbp(scene[0]), tmp_path / "codes.tif")
    expected = cypix.lbp(plain(scene)[0])
    assert_array_equal(values[0].mask, expected.mask)
    assert_array_equal(values[0].compressed(), expected.compressed())


def test_a_model_gives_labels_and_probabilities(scene, tmp_path):
    truth = (np.indices((40, 48))[1] // 24).astype(np.uint8)
    model = cypix.PixelClassifier(Neighbors(3), channel_axis="band").fit(scene, truth)
    expected = model.predict(plain(scene))
    values, transform = written(model.predict(scene), tmp_path / "labels.tif")
    assert transform == GRID
    assert_array_equal(values[0].filled(9), expected.filled(9))
    assert model.score(scene, truth) == model.score(plain(scene), truth)
    assert_array_equal(model.predict(scene.transpose("y", "x", "band")), expected.filled())
    shares = model.predict_proba(scene)
    assert shares["class"].values.tolist() == [0, 1]
    values, _ = written(shares, tmp_path / "shares.tif")
    assert_array_equal(values.filled(np.nan), np.moveaxis(model.predict_proba(plain(scene)), 2, 0))


def test_labels_and_masks_are_matched_by_their_dimensions(scene):
    square = scene.assign_coords(band=["red", "nir"])[:, :, :40]
    zones = square[0].drop_attrs().copy(data=np.indices((40, 40))[0] // 15)
    table = cypix.measure(square, LBP(), labels=zones.T, mask=(zones < 2).T, channel_axis="band")
    assert table["count"].tolist() == [600, 0]
    assert "nir_lbp_8_1_riu2_0" in table
    with pytest.raises(ValueError, match="other coordinates along 'y'"):
        cypix.measure(square, LBP(), labels=zones[::-1], channel_axis="band")
    with pytest.raises(ValueError, match="must be one of"):
        cypix.lbp(square, channel_axis="time")


def test_histograms_lie_along_a_named_first_dimension(photo):
    image = xr.DataArray(photo[:9, :12], dims=("row", "column"))
    shares = cypix.lbp_map(image, 5, mapping="riu2")
    assert shares.dims == ("feature", "row", "column")
    assert_array_equal(
        shares.sel(feature="lbp_3"), cypix.lbp_map(image.data, 5, mapping="riu2")[..., 3]
    )


@pytest.mark.parametrize("chunks", [None, 4])
def test_nan_does_not_become_a_code_where_every_byte_is_one(photo, chunks):
    image = xr.DataArray(photo[:8, :8].astype(float), dims=["y", "x"])
    image[6, 7] = np.nan
    codes = cypix.lbp(image if chunks is None else image.chunk(chunks))
    assert codes.attrs["_FillValue"] > 255
    assert_array_equal(codes == codes.attrs["_FillValue"], image.isnull())

"""Models and batches in Python use the band names, scale and offset that images state."""

import numpy as np
import pytest
import rasterio
from rasterio.shutil import copy
from rasters import noise, write_geotiff

import cypix
from cypix.features import FirstOrder, Neighbors
from cypix.io import open_image, read_image

TRUTH = np.repeat(np.uint8([[1, 2]]), 12, 1).repeat(24, 0)
COUNTS = (np.stack([TRUTH, 3 - TRUTH]).astype(np.uint16) * 500) + noise((2, 24, 24), np.uint16, 60)


@pytest.fixture
def scenes(tmp_path):
    """One scene twice: the second has an offset, and its bands in the other order."""
    old, new = tmp_path / "old.tif", tmp_path / "new.tif"
    write_geotiff(old, COUNTS, names=["red", "nir"], scaling=(1e-4, 0))
    write_geotiff(new, COUNTS[::-1] + 1000, names=["NIR", "red"], scaling=(1e-4, -0.1))
    return open_image(old), open_image(new)


def pixel_model(images, labels=TRUTH, channel_axis=-1):
    return cypix.PixelClassifier(Neighbors(1), channel_axis=channel_axis).fit(images, labels)


def test_a_saved_model_converts_a_raster_but_not_an_array(scenes, tmp_path):
    old, new = scenes
    pixel_model(old).save(tmp_path / "model.cypix")
    model = cypix.load(tmp_path / "model.cypix")
    assert np.array_equal(model.predict_proba(new), model.predict_proba(old))
    assert model.score([old, new], [TRUTH, TRUTH]) == 1
    assert model.score(new[...], TRUTH) < 0.6


def test_training_images_are_converted_to_the_first(scenes):
    old, new = scenes
    mixed, same = (pixel_model([old, each], [TRUTH] * 2) for each in (new, old))
    assert np.array_equal(mixed.predict_proba(old), same.predict_proba(old))


def test_a_model_of_whole_images_converts_too(scenes):
    old, new = scenes
    model = cypix.TextureClassifier(FirstOrder(), cypix.KNeighbors(1), channel_axis=-1)
    model.fit([old, old[...] // 2], ["scene", "darker"])
    assert np.array_equal(model.transform([new]), model.transform([old]))


def test_other_names_are_refused_unless_the_bands_are_chosen(scenes, tmp_path):
    model, path = pixel_model(scenes[0]), tmp_path / "other.tif"
    write_geotiff(path, COUNTS, names=["B4", "B8"], scaling=(1e-4, 0))
    with pytest.raises(ValueError, match=r"no band named 'red'.*bands="):
        model.predict(open_image(path))
    assert model.score(open_image(path, [1, 2]), TRUTH) == 1


def test_a_batch_is_measured_like_its_first_file(scenes):
    table = cypix.measure(list(scenes), FirstOrder(features=["mean"]), channel_axis=-1)
    means = [column for name, column in table.items() if name.endswith("mean")]
    assert np.allclose(means, COUNTS.mean((1, 2))[:, None])


def test_the_named_bands_of_a_data_array_are_matched():
    xarray = pytest.importorskip("xarray")
    scene = xarray.DataArray(COUNTS, {"band": ["red", "nir"]}, ("band", "y", "x"))
    model, swapped = pixel_model(scene, channel_axis="band"), scene[::-1]
    assert model.score(swapped, TRUTH) == 1
    assert model.score(swapped.drop_vars("band"), TRUTH) == 0
    with pytest.raises(ValueError, match="no band named 'nir'"):
        model.predict(scene.assign_coords(band=["red", "swir"]))
    first, second = cypix.glcm_features([scene, swapped], channel_axis="band")["contrast"]
    assert np.array_equal(first, second)


@pytest.mark.parametrize(("name", "driver"), [("a.png", "PNG"), ("a.jpg", "JPEG")])
def test_a_picture_keeps_the_mask_that_gdal_gave_it(tmp_path, name, driver):
    valid = np.indices((24, 24))[0] >= 5
    with rasterio.Env(GDAL_PAM_ENABLED=False):  # so that the mask is all that there is to find
        write_geotiff(tmp_path / "a.tif", noise((3, 24, 24)), valid)
        copy(tmp_path / "a.tif", tmp_path / name, driver=driver)
    assert np.array_equal(read_image(tmp_path / name, "grey").mask, ~valid)


def test_a_picture_keeps_the_names_and_nodata_in_its_side_car(tmp_path):
    bands, path = noise((3, 24, 24)).clip(1), tmp_path / "radar.png"
    bands[1, :5] = 0
    cypix.io.write_image(path, bands[1])
    path.with_suffix(".png.aux.xml").write_text(
        '<PAMDataset><PAMRasterBand band="1"><NoDataValue>0</NoDataValue></PAMRasterBand>'
        "</PAMDataset>"
    )
    assert np.array_equal(read_image(path).mask, bands[1] == 0)
    write_geotiff(tmp_path / "named.png", bands, names=["VV", "VH", "ratio"], driver="PNG")
    assert open_image(tmp_path / "named.png", "grey").names == ["VV", "VH", "ratio"]


def test_files_of_one_band_each_are_put_in_order_by_their_names(tmp_path):
    def files(*names):
        return [write_geotiff(tmp_path / name, COUNTS[int("8" in name)]) for name in names]

    pixel_model(open_image(files("may_B4.tif", "may_B8.tif"))).save(tmp_path / "model.cypix")
    model, june = cypix.load(tmp_path / "model.cypix"), files("june_B8.tif", "june_B4.tif")
    assert model.score(open_image(june), TRUTH) == 1
    assert model.score(open_image(june, [1, 2]), TRUTH) == 0
    assert model.score(open_image(files("red.tif", "nir8.tif")), TRUTH) == 1
    cypix.workflows.segment_files(model, [june], tmp_path / "labels.tif")
    assert np.array_equal(read_image(tmp_path / "labels.tif"), TRUTH)

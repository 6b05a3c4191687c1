"""Three jobs from start to end, each by commands and in a few lines of Python, with one result."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from commands import fail, succeed
from PIL import Image
from rasters import assert_same

import cypix
from cypix import io, workflows


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_land_cover_from_polygons(data):
    shutil.copytree(data / "samples/landsat", "in")
    examples = "--image in/scene.tif --labels in/training.shp --field class"
    assert "Held-out accuracy" in succeed(f"train {examples} -o m.cypix")
    succeed("predict m.cypix in/scene.tif -o cover.tif --probabilities p.tif --preview view.png")
    printed = succeed(f"evaluate m.cypix {examples} -o report.csv")
    assert "herbaceous" in succeed("info m.cypix")
    fail(f"evaluate m.cypix {examples.replace('class', 'id')}", "classes are names")

    scene = io.open_image("in/scene.tif")
    labels = io.read_labels("in/training.shp", like=scene, field="class")
    model = cypix.PixelClassifier(channel_axis=-1).fit(scene, labels)
    io.write_image("cover2.tif", model.predict(scene), like=scene, class_names=model.class_names_)
    io.write_image("p2.tif", model.predict_proba(scene), like=scene)
    report = model.evaluate(scene, labels)
    io.write_table("report2.csv", report.rows())

    assert (str(report) in printed, report.accuracy > 0.9) == (True, True)
    assert Path("report.csv").read_text() == Path("report2.csv").read_text()
    assert_same(io.read_image("cover.tif"), io.read_image("cover2.tif"))
    with rasterio.open("p.tif") as file, rasterio.open("p2.tif") as other:
        assert file.descriptions == ("barren", "forest", "herbaceous", "urban", "water")
        assert file.transform == other.transform == scene.georeference["transform"]
        np.testing.assert_array_equal(file.read(), other.read())


def test_a_wide_table_of_cells(photo):
    channels = np.stack([photo, photo[::-1] // 3]).astype(np.uint16) * 16
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite("cells.ome.tif", channels, metadata=metadata)
    tifffile.imwrite("masks.tif", np.kron(np.uint16([[0, 3], [700, 9]]), np.ones((48, 64), "u2")))
    succeed("features cells.ome.tif --labels masks.tif --features glcm,lbp --wide -o cells.csv")

    image = io.open_image("cells.ome.tif")
    cells = io.read_labels("masks.tif", like=image, unlabeled=0)
    features = [cypix.features.GLCM(), cypix.features.LBP()]
    table = cypix.measure(image, features, labels=cells, channel_axis=-1, channel_names=image.names)

    assert table["label"].tolist() == [3, 9, 700]
    assert {"DAPI_glcm_contrast", "GFP_lbp_8_1_riu2_0"} < set(table)
    saved = pd.read_csv("cells.csv")
    pd.testing.assert_frame_equal(saved[list(table)], pd.DataFrame(table), check_dtype=False)
    assert saved["GFP_high"][0] < saved["DAPI_high"][0] / 2


def test_the_hot_objects_of_a_thermal_photograph(data):
    shutil.copy(data / "samples/thermal/flir.jpg", ".")
    succeed("objects flir.jpg -o objects.csv --preview objects.png")

    heat = io.read_image("flir.jpg")
    labels = cypix.superslice(heat)
    table = workflows.describe_objects(heat, labels)
    io.write_image("objects2.png", io.overlay(heat, labels, outlines=True))

    saved = pd.read_csv("objects.csv")
    pd.testing.assert_frame_equal(saved[list(table)], pd.DataFrame(table), check_dtype=False)
    assert saved["peak"].max() == heat.max() > 255
    assert (saved["contrast"] > 0).all()
    for name in ("objects.png", "objects2.png"):
        with Image.open(name) as picture:
            assert 0 < (np.ptp(np.asarray(picture.convert("RGB")), axis=-1) > 50).mean() < 0.1


def test_a_job_raises_its_first_error_unless_errors_are_taken(photo):
    np.save("a.npy", photo)
    with pytest.raises(ValueError, match=r"missing\.png"):
        workflows.measure_files(["missing.png", "a.npy"], "t.csv")
    assert not Path("t.csv").exists()
    errors, shares = [], []
    names = ["missing.png", "a.npy"]
    table = workflows.measure_files(names, on_error=errors.append, progress=shares.append)
    assert (table["file"], len(errors)) == (["a.npy"], 1)
    assert (sorted(shares), shares[-1]) == (shares, 1)
    with pytest.raises(TypeError, match="'band'"):
        workflows.measure_files("a.npy", band="all")

"""Input that could be read two ways is read rightly, or refused."""

import numpy as np
import pytest
import rasterio
from commands import fail, succeed
from PIL import Image
from rasters import write_geotiff

import cypix
from cypix.io import open_image

HALVES = np.repeat(np.uint8([[1, 2]]), 8, 1).repeat(8, 0)
PHOTO = np.uint8([[0, 0, 0], [200, 90, 10], [10, 90, 200]])[HALVES]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PHOTO).save("photo.png")
    Image.fromarray(HALVES).save("truth.png")


def test_limits_are_given_once():
    succeed("features photo.png --limits 0 99 -o table.csv")
    fail("features photo.png --limits 0 99 --limits 0 9 -o table.csv", "give it once")


def test_a_model_of_named_classes_is_not_tested_on_bare_numbers():
    model = cypix.PixelClassifier(cypix.features.Neighbors(1), channel_axis=-1).fit(PHOTO, HALVES)
    model.class_names_ = {1: "clay", 2: "water"}
    model.save("model.cypix")
    fail("evaluate model.cypix --image photo.png --labels truth.png", "numbers without names")


def test_a_picture_is_matched_to_bands_that_are_named_for_its_colours(tmp_path):
    path = write_geotiff(
        tmp_path / "bgr.tif", np.moveaxis(PHOTO, 2, 0)[::-1], photometric="minisblack"
    )
    with rasterio.open(path, "r+") as file:
        file.descriptions = "blue", "green", "red"
    model = cypix.PixelClassifier(cypix.features.Neighbors(1), channel_axis=-1)
    model.fit(open_image(path), HALVES)
    assert model.predict(open_image("photo.png")).tolist() == HALVES.tolist()

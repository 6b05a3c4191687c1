from pathlib import Path

import numpy as np
import pytest
import rasterio
import skimage.data
import tifffile
from commands import fail, run, succeed, table
from PIL import Image, ImageDraw
from rasters import PLACE, assert_same, write_geotiff

import cypix
from cypix.features import Neighbors
from cypix.io import read_image

TEXTURES = {name: getattr(skimage.data, name)() for name in ("brick", "grass", "gravel")}
MOSAIC = np.hstack([texture[:128, :96] for texture in TEXTURES.values()])
TRUTH = np.tile(np.repeat(np.uint8([1, 2, 5]), 96), (128, 1))
STROKES = np.zeros_like(TRUTH)
STROKES[8:120] = TRUTH[8:120] * (np.abs(np.arange(288) % 96 - 48) < 20)
PAINT = np.uint8([[255, 255, 255], [0, 0, 255], [0, 200, 0], [0] * 3, [0] * 3, [255, 0, 0]])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(MOSAIC).save("a.png")
    Image.fromarray(STROKES).save("strokes.png")
    Image.fromarray(PAINT[STROKES]).save("painted.png")
    cypix.PixelClassifier(Neighbors(3)).fit(MOSAIC, TRUTH).save("simple.cypix")


def stored(path):
    with Image.open(path) as picture:
        return np.asarray(picture)


def test_from_strokes_to_labels():
    report = succeed("train --image a.png --labels strokes.png --unlabeled 0 -o m.cypix")
    assert str(cypix.load("m.cypix").held_out_) in report
    succeed("predict m.cypix a.png -o out.png --preview view.png")
    expected = cypix.PixelClassifier().fit(MOSAIC, STROKES, unlabeled=0).predict(MOSAIC)
    assert_same(stored("out.png"), expected)
    assert (expected == TRUTH).mean() > 0.8
    view = stored("view.png")
    assert all((view == swatch).all(-1).any() for swatch in ([230, 159, 0], [86, 180, 233]))


@pytest.mark.parametrize("options", ["painted.png --unlabeled white", "layer.png"])
def test_painted_classes_keep_their_colours(options):
    Image.fromarray(np.dstack([PAINT[STROKES], (STROKES > 0) * np.uint8(255)])).save("layer.png")
    assert "3 (#ff0000)" in succeed(f"train --image a.png --labels {options} -o m.cypix")
    succeed("predict m.cypix a.png -o out.png")
    assert (read_image("out.png") == PAINT[TRUTH]).all(-1).mean() > 0.8
    succeed("features a.png --labels out.png -o t.csv")
    assert list(table("t.csv")[0])[:5] == ["file", "band", "label", "colour", "contrast"]
    # Without blue, this file numbers its colours otherwise.
    Image.fromarray(np.dstack([PAINT[TRUTH], (TRUTH > 1) * np.uint8(255)])).save("truth.png")
    succeed("evaluate m.cypix --image a.png --labels truth.png -o report.csv")
    right = (read_image("out.png") == PAINT[TRUTH]).all(-1)[TRUTH > 1]
    assert float(table("report.csv")[-1]["accuracy"]) == pytest.approx(right.mean())


@pytest.mark.parametrize("ground", [(0, 0, 0, 0), "white"])
def test_soft_strokes_are_refused(ground):
    layer = Image.new("RGBA", (4 * 288, 4 * 128), ground)
    for i, colour in enumerate(["#009e73", "#d55e00", "#0072b2"]):
        ImageDraw.Draw(layer).line([384 * i + 90, 40, 384 * i + 270, 470], colour, 40)
    layer.reduce(4).save("soft.png")
    fail("train --image a.png --labels soft.png --unlabeled white -o m.cypix", "hard-edged")


@pytest.mark.parametrize("name", ["b.png", "b.tif"])
def test_a_folder_of_outputs_replaces_only_earlier_outputs(name):
    Image.fromarray(MOSAIC).save(name)
    for _ in range(2):
        succeed(f"predict simple.cypix {name} -o labels")
    Image.fromarray(STROKES).save(f"labels/{name}")
    fail(f"predict simple.cypix {name} -o labels", "not cypix's to replace")


def test_colour_is_learned_unless_a_file_lacks_it():
    Image.fromarray(np.dstack([MOSAIC, MOSAIC, TRUTH * 50])).save("c.png")
    succeed("train --image c.png --labels strokes.png --unlabeled 0 -o m.cypix")
    assert cypix.load("m.cypix").predict(stored("c.png")).shape == MOSAIC.shape
    fail("predict m.cypix a.png -o out.png", "--bands grey")
    pairs = "--image c.png --labels strokes.png --image a.png --labels strokes.png"
    succeed(f"train {pairs} --unlabeled 0 -o m.cypix")
    succeed("predict m.cypix a.png c.png -o out")


def test_a_streamed_prediction_keeps_place_and_mask(tile_bytes):
    scene, valid = np.tile(MOSAIC, (3, 1)), np.ones((384, 288), bool)
    valid[100:150, 200:] = False
    write_geotiff("in.tif", scene, valid)
    expected = cypix.load("simple.cypix").predict(scene, mask=valid)
    tile_bytes(300_000)
    succeed("predict simple.cypix in.tif -o out.tif --preview view.jpg")
    with rasterio.open("out.tif") as file:
        assert (file.crs, file.transform) == (PLACE["crs"], PLACE["transform"])
        assert (file.descriptions, file.nodata) == (("class",), 255)
        assert_same(file.read(1, masked=True), expected)


def test_a_batch_keeps_like_names_apart_and_outlasts_a_bad_file():
    for name in ("in/x/a.png", "in/y/a.png", "in/y/a.bmp", "in/y/b.TIF"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(MOSAIC).save(name)
    Path("in/x/bad.png").write_bytes(Path("a.png").read_bytes()[:999])
    status, _, errors = run("predict simple.cypix in -o out --preview view.png")
    assert (status, len(errors)) == (1, 1)
    assert "bad.png" in errors[0]
    written = {path.as_posix() for path in Path("out").rglob("*.*")}
    assert written == {"out/x/a.png", "out/y/a.png.png", "out/y/a.bmp.png", "out/y/b.tif"}


def test_a_stack_in_a_batch_gets_a_format_that_holds_it():
    np.save("stack.npy", [MOSAIC] * 2)
    succeed("predict simple.cypix stack.npy a.png -o out --preview out/view.png")
    np.testing.assert_array_equal(tifffile.imread("out/stack.tif"), [stored("out/a.png")] * 2)


def test_a_model_keeps_the_nodata_of_its_training():
    scene = spectra()
    scene[:, :4] = 9999
    write_geotiff("scene.tif", scene)
    write_geotiff("truth.tif", np.where(scene[0] == 9999, np.uint8(7), TRUTH[:24]))
    status, _, notes = run("train --image scene.tif --labels truth.tif --nodata 9999 -o m.cypix")
    assert (status, len(notes), "class 7" in notes[0]) == (0, 1, True)
    succeed("predict m.cypix scene.tif -o out.tif")
    np.testing.assert_array_equal(read_image("out.tif").mask, scene[0] == 9999)


def test_a_model_from_python_with_channels_first():
    rgb = np.stack([MOSAIC, MOSAIC[::-1], TRUTH])
    model = cypix.PixelClassifier(Neighbors(1), channel_axis=0).fit(rgb, TRUTH == 2)
    model.save("m.cypix")
    Image.fromarray(np.moveaxis(rgb, 0, -1)).save("c.png")
    succeed("predict m.cypix c.png -o out.png")
    np.testing.assert_array_equal(stored("out.png"), model.predict(rgb))


def test_sorting_a_folder():
    names = {"brick": "=brick", "grass": "Gräser", "gravel": "007"}
    for texture, name in names.items():
        for i, (suffix, mode) in enumerate([("png", "L"), ("BMP", "RGB"), ("tif", "I;16")] * 3):
            folder = Path("new" if i == 8 else "known", name)
            folder.mkdir(parents=True, exist_ok=True)
            top, left = i // 3 * 160, i % 3 * 160
            piece = Image.fromarray(TEXTURES[texture][top : top + 120 + i, left : left + 128])
            piece.convert(mode).save(folder / f"{i}.{suffix}")
    for stray in ("known/notes.txt", "known/007/Thumbs.db", "known/007/cut.png"):
        Path(stray).write_text("no image")
    status, report, errors = run("train known -o m.cypix")
    assert (status, len(errors)) == (1, 1)
    assert "cut.png" in errors[0]
    held_out = cypix.load("m.cypix").held_out_
    assert (held_out.names, str(held_out) in report) == (["007", "=brick", "Gräser"], True)
    assert held_out.accuracy > 0.8
    succeed("predict m.cypix new -o t.csv --preview view.png")
    assert [row["class"] for row in table("t.csv")] == ["'007", "'=brick", "Gräser"]
    succeed("predict m.cypix known/Gräser/1.BMP -o t.csv")
    assert table("t.csv")[0]["class"] == "Gräser"

    Path("new/moon").mkdir()
    Image.fromarray(skimage.data.moon()[:128, :128]).save("new/moon/0.png")
    succeed("predict m.cypix new -o t.csv --probabilities p.csv")
    *known, moon = table("t.csv")
    assert float(moon["novelty"]) > max(1, *(float(row["novelty"]) for row in known))
    shares = [float(cell) for cell in list(table("p.csv")[-1].values())[1:]]
    assert (len(shares), max(shares)) == (3, pytest.approx(float(moon["confidence"]), abs=1e-4))
    succeed(f"predict m.cypix new/moon --min-confidence {max(shares) + 1e-9} -o t.csv")
    assert table("t.csv")[0]["class"] == ""
    assert "unknown to the model" in succeed("evaluate m.cypix new -o report.csv")
    assert [row["name"] for row in table("report.csv")][:2] == ["'007", "'=brick"]
    assert table("report.csv")[-1]["accuracy"] == "0.75"
    fail("evaluate m.cypix --image a.png --labels strokes.png", "FOLDER")


def test_probabilities_and_a_least_confidence(tile_bytes):
    valid = np.ones(MOSAIC.shape, bool)
    valid[:20, :50] = False
    write_geotiff("in.tif", MOSAIC, valid)
    shares = cypix.load("simple.cypix").predict_proba(MOSAIC, mask=valid)
    least = np.median(shares.max(-1)[valid])
    tile_bytes(300_000)
    succeed(
        f"predict simple.cypix in.tif -o out.tif --probabilities p.tif --min-confidence {least}"
    )
    with rasterio.open("p.tif") as file:
        assert (file.descriptions, file.dtypes[0]) == (("1", "2", "5"), "float32")
        assert (np.isnan(file.nodata), file.crs) == (True, PLACE["crs"])
        np.testing.assert_array_equal(file.read(), np.moveaxis(shares, -1, 0))
    labels = cypix.load("simple.cypix").predict(MOSAIC, mask=valid)
    assert_same(read_image("out.tif"), np.ma.masked_where(~(shares.max(-1) >= least), labels))


def spectra():
    levels = np.array([[0, 0], [500, 1500], [1500, 500], [0, 0], [0, 0], [1500, 1500]])
    noise = np.random.default_rng(0).normal(0, 60, (2, 24, 288))
    return (np.moveaxis(levels[TRUTH[:24]], -1, 0) + noise).astype(np.uint16)


def test_files_are_matched_to_the_training_files():
    write_geotiff("truth.tif", TRUTH[:24])
    scenes = {
        "old": (spectra(), ["red", "nir"], 0),
        "new": (spectra()[[1, 1, 0]] + 1000, ["nir", "swir", "red"], -0.1),
        "other": (spectra(), ["red", "green"], 0),
    }
    for name, (bands, names, offset) in scenes.items():
        with rasterio.open(write_geotiff(f"{name}.tif", bands), "r+") as file:
            file.descriptions = names
            file.scales, file.offsets = [1e-4] * file.count, [offset] * file.count
    options = "--labels truth.tif --brightness absolute --smoothing 3"
    succeed(f"train --image old.tif --image new.tif {options} -o m.cypix")
    model = cypix.load("m.cypix")
    assert (model.brightness, model.smoothing_, model.metadata_) == ("absolute", 3, {})
    model.metadata_["bands"] = [2, 1]
    model.save("m.cypix")
    succeed("predict m.cypix old.tif new.tif -o out")
    assert (read_image("out/old.tif") == TRUTH[:24]).mean() > 0.98
    assert_same(read_image("out/new.tif"), read_image("out/old.tif"))
    fail("predict m.cypix other.tif -o out.tif", "nir")
    assert succeed("info m.cypix").strip() == model.summary().strip()


def test_frames_are_not_taken_for_the_bands_of_a_model():
    write_geotiff("scene.tif", spectra())
    write_geotiff("truth.tif", TRUTH[:24])
    succeed("train --image scene.tif --labels truth.tif -o m.cypix")
    tifffile.imwrite("lapse.tif", spectra(), imagej=True, metadata={"axes": "TYX"})
    fail("predict m.cypix lapse.tif -o out.tif", "it has 1 band")
    tifffile.imwrite("lapse.tif", np.stack([spectra()] * 3), imagej=True, metadata={"axes": "TCYX"})
    succeed("predict m.cypix lapse.tif -o out.tif")
    assert (tifffile.imread("out.tif") == [TRUTH[:24]] * 3).mean() > 0.98


def test_a_mask_for_each_class_is_not_merged_into_one():
    for label in (1, 2):
        Image.fromarray(np.uint8(255) * (label == STROKES)).save(f"{label}.png")
    pairs = "--image a.png --labels 1.png --image a.png --labels 2.png"
    fail(f"train {pairs} -o m.cypix", "one label image")
    fail("features a.png a.png --labels 1.png --labels 2.png -o t.csv", "one")


def test_cluster_is_the_librarys():
    succeed("cluster a.png -k 3 -o out.png --preview view.png")
    np.testing.assert_array_equal(stored("out.png"), cypix.cluster(MOSAIC, 3))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("train -o m.cypix", "either a FOLDER"),
        ("train --image a.png -o m.cypix", "one --labels for each"),
        ("train a.png -o m.cypix", "no folder"),
        ("train . -o m.cypix", "0 sub-folders"),
        ("train --image a.png --labels strokes.png -o m.cypix", "--unlabeled 0"),
        ("train --image a.png --labels painted.png -o m.cypix", "--unlabeled white"),
        ("train --image a.png --labels painted.png --unlabeled 0 -o m.cypix", "--unlabeled white"),
        ("train --image a.png --labels painted.png --unlabeled blank -o m.cypix", "is no label"),
        ("train --image a.png --labels on_white.png -o m.cypix", "--unlabeled 255"),
        ("train --image a.png --labels soft.png -o m.cypix", "hard-edged"),
        ("train --image a.png --labels strokes.png -o strokes.png", "also an input"),
        ("predict a.png a.png -o out.png", "a.png"),
        ("predict missing.cypix a.png -o out.png", "missing.cypix: No such file"),
        ("predict simple.cypix a.png -o .", "also an input"),
        ("predict simple.cypix a.png -o out.jpg", "ends in .png"),
        ("predict simple.cypix a.png -o out.png --preview a.png", "also an input"),
        ("predict simple.cypix a.png -o out.png --preview out.png", "another output"),
        ("predict simple.cypix a.png strokes.png -o out.png", "need a folder"),
        ("predict simple.cypix deep.png -o out.png", "1 band of uint16, but the training"),
        ("predict simple.cypix a.png -o out.png --probabilities p.png", "ends in .tif"),
        ("predict simple.cypix a.png -o out.tif --probabilities out.tif", "another output"),
        ("predict simple.cypix a.png -o out.tif --min-confidence 80", "from 0 to 1"),
        ("train . --smoothing 3 -o m.cypix", "--smoothing is for pixels"),
        ("train --image a.png --labels strokes.png --unlabeled 0 -o m.csv", "m.csv"),
        ("evaluate simple.cypix .", "--image and --labels"),
        ("evaluate simple.cypix --image a.png --labels strokes.png", "--unlabeled 0"),
        ("info a.png", "a.png"),
        ("cluster a.png -k 1 -o out.png", "--clusters"),
        ("cluster a.png -o a.png", "also an input"),
    ],
)
def test_errors_are_one_line(line, message):
    Image.fromarray(STROKES - np.uint8(1)).point(lambda n: n or 9).save("on_white.png")
    Image.fromarray(np.dstack([MOSAIC, TRUTH, TRUTH])).save("soft.png")
    Image.fromarray(MOSAIC.astype(np.uint16)).save("deep.png")
    fail(line, message)


def test_real_scribbles_and_real_rasters(data):
    image, strokes = data / "mosaics/images/000.png", data / "mosaics/scribbles.png"
    succeed(["train", "--image", image, "--labels", strokes, "--unlabeled", 0, "-o", "m.cypix"])
    succeed(["predict", "m.cypix", image, "-o", "out.png"])
    assert (stored("out.png") == stored(data / "mosaics/truth.png")).mean() > 0.8
    succeed(["cluster", scene := data / "files/geotiff/RGBA.uint16.tif", "-o", "out.tif"])
    with rasterio.open(scene) as source, rasterio.open("out.tif") as result:
        np.testing.assert_array_equal(result.read_masks(1) > 0, source.read(4) > 0)

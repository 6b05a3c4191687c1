import os
from pathlib import Path

import numpy as np
import pytest
import rasterio
from commands import assert_row, fail, run, succeed, table
from PIL import Image
from rasters import PLACE, write_geotiff

import cypix
from cypix.features import LBP, named
from cypix.features._catalog import FAMILIES
from cypix.io._folders import find_images


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(photo).save("a.png")


def test_features_are_the_librarys(photo):
    succeed("features a.png --features all,smg --bins 8 --distances 1,3 --max-distance 4 -o t.csv")
    (row,) = table("t.csv")
    assert_row(row, cypix.glcm_features(photo, "all", bins=8, distances=(1, 3)))
    assert_row(row, cypix.rdm_features(photo, "smg", bins=8, max_distance=4))
    assert [row[key] for key in ("file", "band", "low", "high")] == ["a.png", "grey", "0", "255"]


def test_colour_is_grey_unless_bands_are_asked_for(photo):
    picture = Image.fromarray(np.dstack([photo, photo[::-1], photo // 3]))
    picture.save("c.png")
    succeed("features c.png -o t.csv")
    assert_row(*table("t.csv"), cypix.glcm_features(np.asarray(picture.convert("L"))))
    succeed("features c.png a.png --bands all -o t.csv")
    assert [row["band"] for row in table("t.csv")] == ["red", "green", "blue", "grey"]
    assert_row(table("t.csv")[2], cypix.glcm_features(photo // 3))


def test_deep_files_share_limits_that_bad_and_empty_ones_do_not_widen(photo):
    dim, bright = photo.astype(np.uint16) + 1000, photo.astype(np.uint16) * 9 + 1200
    Image.fromarray(dim).save("dim.png")
    write_geotiff("bright.tif", bright)
    write_geotiff("empty.tif", dim * 0, nodata=0)
    Path("cut.tif").write_bytes(write_geotiff(Path("cut.tif"), dim * 50).read_bytes()[:9000])
    status, _, errors = run("features dim.png cut.tif empty.tif bright.tif -o t.csv")
    assert (status, len(errors)) == (1, 1)
    assert errors[0].startswith("cypix: cut.tif: ")
    first, empty, last = table("t.csv")
    limits = (dim.min(), bright.max())
    for row, image in ((first, dim), (last, bright)):
        assert (int(row["low"]), int(row["high"])) == limits
        assert_row(row, cypix.glcm_features(image, limits=limits))
    assert empty["contrast"] == ""
    succeed("features dim.png --limits -5 2000.5 -o t.csv")
    assert_row(*table("t.csv"), cypix.glcm_features(dim, limits=(-5, 2000.5)))


def test_regions_by_number_or_colour(photo):
    labels = np.zeros(photo.shape, np.uint16)
    labels[:40, :50], labels[50:, 20:] = 700, 3
    Image.fromarray(labels).save("numbers.png")
    painted = np.dstack([labels == 700, labels < 0, labels == 3]) * np.uint8(255)
    Image.fromarray(painted).save("painted.png")
    Image.fromarray(photo).save("b.bmp")
    succeed("features a.png b.bmp --labels numbers.png --labels painted.png -o t.csv")
    rows = table("t.csv")
    names = [("3", ""), ("700", ""), ("#0000ff", "#0000ff"), ("#ff0000", "#ff0000")]
    assert [(row["label"], row["colour"]) for row in rows] == names
    for row, label in zip(rows, [3, 700] * 2, strict=True):
        assert_row(row, cypix.glcm_features(photo, mask=labels == label))
    succeed("features a.png --labels numbers.png --unlabeled none -o t.csv")
    assert_row(table("t.csv")[0], cypix.glcm_features(photo, mask=labels == 0))


def test_the_regions_of_a_large_scene_are_not_held(photo, monkeypatch):
    np.save("deep.npy", photo * 9.0)
    np.save("labels.npy", photo // 64 * 50)
    line = "features deep.npy --labels labels.npy --binning quantile --wide -o"
    succeed(f"{line} held.csv")
    monkeypatch.setattr("cypix.io._label_uses._HELD_PIXELS", 0)
    succeed(f"{line} streamed.csv")
    assert table("streamed.csv") == table("held.csv")


def test_labels_must_lie_on_the_scene(photo):
    write_geotiff("scene.tif", photo)
    for name, shift in (("near.tif", 0.01), ("far.tif", 1.5)):
        a, b, c, d, e, f = PLACE["transform"][:6]
        moved = rasterio.Affine(a, b, c + shift * a, d, e, f)
        write_geotiff(name, photo // 128, transform=moved)
    succeed("features scene.tif --labels near.tif -o t.csv")
    fail("features scene.tif --labels far.tif -o t.csv", "far.tif lies elsewhere")
    write_geotiff("zone.tif", photo // 128, crs="EPSG:32734")
    fail("features scene.tif --labels zone.tif -o t.csv", "another CRS")


@pytest.mark.parametrize("labels", ["k.png", "k.tif"])
def test_every_cluster_is_a_region(labels):
    succeed(f"cluster a.png -k 3 -o {labels}")
    succeed(f"features a.png --labels {labels} -o t.csv")
    assert [row["label"] for row in table("t.csv")] == ["0", "1", "2"]


def test_a_folder_with_strays(photo):
    for name in ("in/x/Größe.PNG", "in/y/Größe.PNG"):
        Path(name).parent.mkdir(parents=True)
        Image.fromarray(photo).save(name)
    for name in ("in/notes.txt", "in/x/._Größe.PNG"):
        Path(name).write_text("no image")
    succeed("features in -o in/t.csv")
    assert [Path(row["file"]).parent.name for row in table("in/t.csv")] == ["x", "y"]


@pytest.mark.parametrize("layout", [{}, {"tiled": True, "blockxsize": 16, "blockysize": 16}])
def test_a_streamed_map_equals_one_in_memory(photo, tile_bytes, layout):
    bands = np.tile(np.stack([photo, photo[::-1]]).astype(np.int16) * 7 - 300, (1, 3, 3))
    bands[:, 20:50, 30:90] = -9999
    write_geotiff("in.tif", bands, nodata=-9999, compress="lzw", **layout)
    options = {"bins": 16, "channel_axis": 0, "mask": bands != -9999}
    expected = cypix.rdm_map(bands, (5, 9), "smo", **options)
    expected |= cypix.glcm_map(bands, (5, 9), "entropy", **options)
    tile_bytes(500_000)
    succeed("map in.tif --window 5x9 --bins 16 --features smo,entropy -o out.tif")
    with rasterio.open("out.tif") as file:
        assert (file.crs, file.transform) == (PLACE["crs"], PLACE["transform"])
        assert file.descriptions == ("band1_smo", "band1_entropy", "band2_smo", "band2_entropy")
        assert np.isnan(file.nodata)
        np.testing.assert_array_equal(file.read_masks(1) > 0, bands[0] != -9999)
        np.testing.assert_array_equal(file.read([1, 3]), expected["smo"])
        np.testing.assert_array_equal(file.read([2, 4]), expected["entropy"])


def test_a_map_as_npy(photo):
    succeed("map a.png --features contrast -o out.npy")
    np.testing.assert_array_equal(np.load("out.npy"), cypix.glcm_map(photo, 7)["contrast"])


def test_every_family_reaches_both_commands(photo):
    write_geotiff("a.tif", photo)
    succeed("features a.png --features smg,lbp,contrast,glcm_energy -o t.csv")
    (row,) = table("t.csv")
    patterns = cypix.measure(photo, LBP())
    names = [name for name in patterns if name != "count"]
    assert list(row)[2:-4] == ["smg", *names, "contrast", "glcm_energy"]
    assert_row(row, {name: patterns[name][0] for name in names})
    for family in FAMILIES:
        succeed(f"map a.tif --features {family._kind} --step 16 -o m.tif")
        expected = cypix.measure_map(photo, named(family._kind), step=16)
        with rasterio.open("m.tif") as file:
            assert list(file.descriptions) == list(expected)
            np.testing.assert_array_equal(file.read(), list(expected.values()))


def test_maps_of_several_files_and_windows_with_a_step(photo):
    Path("in").mkdir()
    dim, bright = photo.astype(np.uint16) + 1000, photo.astype(np.uint16) * 9 + 1200
    write_geotiff("in/dim.tif", dim)
    write_geotiff("in/bright.tif", bright)
    limits = (dim.min(), bright.max())
    for _ in range(2):  # its own outputs are replaced
        report = succeed("map in --window 5,3x11 --step 2 --features entropy,smo,contrast -o out")
    assert report.count(f"32 levels from {limits[0]} to {limits[1]}") == 1
    with rasterio.open("out/dim.tif") as file:
        names = [f"{n}_window{w}" for w in ("5", "3x11") for n in ("entropy", "smo", "contrast")]
        assert list(file.descriptions) == names
        assert (file.res, file.compression is None) == ((60, 60), False)
        for band, window in ((3, 5), (6, (3, 11))):
            expected = cypix.glcm_map(dim, window, "contrast", limits=limits, step=2)
            np.testing.assert_array_equal(file.read(band), expected["contrast"])
    write_geotiff("out/dim.tif", dim)
    fail("map in -o out", "not cypix's to replace")


def test_nodata_and_masks_from_the_command_line(photo):
    valid = photo > 90
    Image.fromarray(valid).save("valid.png")
    np.save("filled.npy", np.where(valid, photo.astype(np.int16), np.int16(-7)))
    succeed("features a.png --mask valid.png -o t.csv")
    assert_row(*table("t.csv"), cypix.glcm_features(photo, mask=valid))
    succeed("features filled.npy --nodata -7 -o t.csv")
    assert_row(*table("t.csv"), cypix.glcm_features(photo.astype(np.int16), mask=valid))


def test_a_file_for_each_band_and_ranges_of_bands(photo):
    for number in (1, 2, 3):
        write_geotiff(f"b{number}.tif", photo // number)
    succeed("features b1.tif,b2.tif,b3.tif --bands 2-3 -o t.csv")
    for row, number in zip(table("t.csv"), (2, 3), strict=True):
        assert row["file"] == "b1.tif,b2.tif,b3.tif"
        assert_row(row, cypix.glcm_features(photo // number))
    Path("a.png").rename("b1.tif,b2.tif")
    succeed("features b1.tif,b2.tif -o t.csv")
    assert len(table("t.csv")) == 1


def test_axes_that_a_file_does_not_state(photo):
    np.save("cube.npy", np.stack([photo[:20, :21]] * 22, -1))
    fail("features cube.npy -o t.csv", "--axes")
    succeed("features cube.npy --axes YXC -o t.csv")
    assert len(table("t.csv")) == 22


def test_a_folder_of_masks_and_several_blanks(photo):
    for name, split in (("x", 40), ("y", 70)):
        labels = np.where(np.arange(128) < split, 4, 255).astype(np.uint8) * np.ones_like(photo)
        labels[:9] = 0
        for folder, pixels in (("images", photo), ("masks", labels)):
            Path(folder).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(f"{folder}/{name}.png")
    succeed("features images --labels masks --unlabeled 0,255 -o t.csv")
    for row, split in zip(table("t.csv"), (40, 70), strict=True):
        assert_row(row, cypix.glcm_features(photo[9:, :split]))


def test_an_unreadable_folder_does_not_stop_a_batch(monkeypatch):
    for name in ("in/locked", "in/open"):
        Path(name).mkdir(parents=True)
        Path(name, "a.png").write_bytes(Path("a.png").read_bytes())

    def refusing(listing):
        def refuse(path):
            if Path(path).name == "locked":
                raise PermissionError(13, "Permission denied")
            return listing(path)

        return refuse

    for name in ("listdir", "scandir"):  # the mode of a folder means nothing to root
        monkeypatch.setattr(os, name, refusing(getattr(os, name)))
    status, _, errors = run("features in -o t.csv")
    assert (status, errors) == (1, [f"cypix: {Path('in/locked')}: Permission denied"])
    assert [Path(row["file"]) for row in table("t.csv")] == [Path("in/open/a.png")]


def test_a_write_protected_table_is_kept():
    Path("kept.csv").write_text("results")
    Path("kept.csv").chmod(0o444)
    fail("features a.png -o kept.csv", "kept.csv")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("features missing.png -o t.csv", "cypix: missing.png: No such file"),
        ("features a.png", "--output"),
        ("features a.png -o ./a.png", "also an input"),
        ("features a.png -o b.png", "ends in .csv"),
        ("features a.png -o t.xlsx", "ends in .csv"),
        ("features a.png --field id -o t.csv", "--field needs --labels"),
        ("features a.png --bins 8 --bin-width 2 -o t.csv", "not both"),
        ("features a.png --binning quantile --bin-width 2 -o t.csv", "quantile"),
        ("features a.png --features neighbors -o t.csv", "describes pixels"),
        ("features a.png --in-plane pooled -o t.csv", "volume"),
        ("features a.png --mask small.npy -o t.csv", "small.npy"),
        ("map a.png small.npy -o m.tif", "need a folder"),
        ("map a.png --features mcc -o m.tif", "mcc"),
        ("map a.png --window 3x3x3 -o m.tif", "window"),
        ("map a.png --mask small.npy -o small.npy", "also an input"),
        ("objects a.png -o t.csv --preview a.png", "also an input"),
        ("features a.png -o nowhere/t.csv", "its folder does not exist"),
        ("features a.png --features contrst -o t.csv", "no feature 'contrst'"),
        ("features a.png --limits 9 1 -o t.csv", "'--limits': limits"),
        ("features a.png --unlabeled 0 -o t.csv", "needs --labels"),
        ("features a.png --bands 2 -o t.csv", "no band 2"),
        ("features a.png --labels small.npy -o t.csv", "small.npy is 3 x 2 pixels, not 128 x 96"),
        ("features a.png --labels a.png --labels a.png -o t.csv", "one for each"),
        ("map a.png --window 4 -o m.tif", "odd"),
        ("map a.png --window 3 --distances 1,3 -o m.tif", "wider --window"),
        ("map a.png --bins 0 -o m.tif", "--bins"),
        ("features a.png --distances 99999 -o t.csv", "distance"),
        ("map a.png -o m.png", "ends in .tif"),
        ("map a.png -o m.pdf", "ends in .tif"),
        ("map small.npy -o link.npy", "also an input"),
        ("mop", "No such command"),
    ],
)
def test_errors_are_one_line(line, message):
    np.save("small.npy", np.ones((2, 3), int))
    Path("link.npy").hardlink_to("small.npy")
    fail(line, message)


def test_every_real_file(data):
    paths = find_images(data / "files")
    status, _, errors = run(["features", data / "files", "-o", "t.csv"])
    assert status == 0
    assert all("note:" in line for line in errors)
    assert {row["file"] for row in table("t.csv")} == set(map(str, paths))
    for path in paths:
        if path.parent.name != "pngsuite" or path.name.startswith(("basn", "s01", "tb")):
            succeed(["map", path, "--features", "contrast", "-o", "m.tif"])
        if path.parent.name == "geotiff":
            with rasterio.open(path) as source, rasterio.open("m.tif") as result:
                assert (result.crs, result.transform) == (source.crs, source.transform)
                assert not result.read_masks(1)[source.dataset_mask() == 0].any()

import csv
import errno
import os
import stat
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import rasterio
from PIL import Image
from rasterio.control import GroundControlPoint
from rasters import assert_same, write_geotiff

import cypix
from cypix._core.atomic import check_model_name, replacing
from cypix.io import _spool, create_image, open_image, write_image, write_table

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
posix = pytest.mark.skipif(os.name != "posix", reason="needs permission bits and resource limits")


@pytest.fixture
def scene(tmp_path):
    return open_image(write_geotiff(tmp_path / "scene.tif", np.zeros((16, 32), np.uint8)))


def names_in(folder):
    return {each.name for each in folder.iterdir()}


@pytest.mark.parametrize("streamed", [False, True])
@pytest.mark.parametrize("suffix", ["png", "tif", "npy"])
@pytest.mark.parametrize(
    ("classes", "nodata"),
    [([0, 1], 255), ([0, 254, 255], 253), (range(256), 65535), ([3, 65535], 65534)],
)
def test_nodata_is_the_greatest_value_that_is_no_class(
    tmp_path, scene, suffix, classes, nodata, streamed
):
    labels = np.ma.array(np.resize(classes, scene.shape))
    labels[-1, -3:] = np.ma.masked
    path, options = tmp_path / f"a.{suffix}", {"class_colours": {1: 0xFF0000}}
    if streamed:
        with create_image(path, scene, classes=classes, **options) as out:
            out[:8, :], out[8:, :] = labels[:8], labels[8:]
    else:
        write_image(path, labels, like=scene, **options)
    if suffix == "npy":
        np.testing.assert_array_equal(np.load(path), labels.filled(nodata))
        return
    with rasterio.open(path) as file:
        np.testing.assert_array_equal(file.read(1), labels.filled(nodata))
        assert file.nodata == nodata
        assert (file.crs, file.transform) == tuple(
            map(scene.georeference.get, ("crs", "transform"))
        )
        assert nodata > 255 or file.colormap(1)[1] == (255, 0, 0, 255)


@pytest.mark.parametrize("dtype", ["?", "u1", "i1", ">i2", "u4", "i8", "f2", "f4", "f8"])
def test_values_of_any_type_come_back(tmp_path, scene, dtype):
    values = np.ma.masked_equal(np.arange(512).reshape(16, 32) % 100, 7).astype(dtype)
    write_image(tmp_path / "a.tif", values, like=scene.path)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.read(1, masked=True).tolist() == values.tolist()


def test_bands_are_found_wherever_they_are(tmp_path, scene):
    first = np.arange(2 * 16 * 32, dtype=np.float32).reshape(2, 16, 32)
    last = np.moveaxis(first, 0, -1)
    for result in (first, last, {"x": last}):
        write_image(tmp_path / "a.tif", result, like=scene)
        with rasterio.open(tmp_path / "a.tif") as file:
            np.testing.assert_array_equal(file.read(), first)
            names = file.descriptions
    assert names == ("band1_x", "band2_x")


@pytest.mark.filterwarnings("ignore::PendingDeprecationWarning")  # rioxarray's use of affine
def test_a_data_array_brings_its_place_and_nodata(tmp_path, scene):
    array = pytest.importorskip("rioxarray").open_rasterio(scene.path).load()
    write_image(tmp_path / "a.tif", array.rio.write_nodata(0))
    found = open_image(tmp_path / "a.tif")
    assert (found.georeference, found.count_valid()) == (scene.georeference, 0)


@pytest.mark.parametrize("dtype", ["i1", "i2", "i4"])
def test_a_stack_of_signed_labels_keeps_its_nodata(tmp_path, dtype):
    labels = np.ma.masked_equal(np.arange(-12, 12, dtype=dtype).reshape(2, 3, 4), 5)
    write_image(tmp_path / "a.tif", labels)
    assert open_image(tmp_path / "a.tif", volume=True)[...].tolist() == labels.tolist()


def test_an_array_of_colours_is_a_picture(tmp_path):
    write_image(tmp_path / "a.png", colours := np.arange(60, dtype=np.uint8).reshape(4, 5, 3))
    assert_same(open_image(tmp_path / "a.png")[...], colours)


@pytest.mark.parametrize("name", ["x", "xy"])
def test_gdal_reads_the_tags_without_complaint(tmp_path, scene, name, caplog):
    write_image(tmp_path / "a.tif", {name: np.zeros(scene.shape)}, like=scene, tags={"a": (1, 2)})
    with rasterio.open(tmp_path / "a.tif") as file:
        assert (file.descriptions, file.crs) == ((name,), scene.georeference["crs"])
    assert not caplog.records


def test_a_full_range_of_bytes_is_not_widened(tmp_path):
    write_image(tmp_path / "a.png", values := np.arange(256, dtype=np.uint8).reshape(16, 16))
    assert_same(open_image(tmp_path / "a.png")[:, :], values)


def test_maps_and_probabilities_are_named_tiled_bands(tmp_path):
    values = np.random.default_rng(0).random((300, 4200, 2), np.float32)
    values[5, 7] = np.nan
    write_image(tmp_path / "a.tif", values, band_names=["forêt", "a<b"], tags={"bins": 8})
    maps = {"forêt": values[..., 0], "a<b": values[..., 1]}
    write_image(tmp_path / "b.tif", maps, tags={"bins": 8}, workers=2)
    assert (tmp_path / "a.tif").read_bytes() == (tmp_path / "b.tif").read_bytes()
    with rasterio.open(tmp_path / "a.tif") as file:
        np.testing.assert_array_equal(np.moveaxis(file.read(), 0, -1), values)
        assert (file.descriptions, file.tags()["bins"]) == (("forêt", "a<b"), "8")
        assert (file.block_shapes[0], file.compression.name) == ((256, 256), "zstd")
        assert np.isnan(file.nodata)


@pytest.mark.parametrize("suffix", ["tif", "npy"])
def test_streaming_gives_the_same_file(tmp_path, photo, suffix, monkeypatch, tile_bytes):
    names = ["contrast", "entropy"]
    write_image(tmp_path / f"a.{suffix}", cypix.glcm_map(photo, 5, names))
    monkeypatch.setattr(_spool, "IN_MEMORY_BYTES", 0)
    tile_bytes(50_000)
    with create_image(tmp_path / f"b.{suffix}", shape=photo.shape, band_names=names) as out:
        cypix.glcm_map(photo, 5, names, out=out.maps, workers=2)
    assert (tmp_path / f"a.{suffix}").read_bytes() == (tmp_path / f"b.{suffix}").read_bytes()
    assert len(names_in(tmp_path)) == 2


def test_a_large_output_is_not_held_and_unwritten_pixels_are_nodata(tmp_path):
    tracemalloc.start()
    with create_image(tmp_path / "a.tif", shape=(6000, 6001), classes=[1]) as out:
        out[:2, :] = np.ones((2, 6001), int)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 6000 * 6000 / 4
    assert open_image(tmp_path / "a.tif")[1:3, -1:].tolist() == [[1], [None]]


@pytest.mark.parametrize("crs", ["EPSG:4326", rasterio.CRS()])
@pytest.mark.parametrize("step", [1, 3])
def test_control_points_are_kept(tmp_path, photo, crs, step):
    points = [GroundControlPoint(r, c, 10 + c, 50 - r) for r, c in [(0, 0), (0, 9), (9, 0)]]
    like = write_geotiff(tmp_path / "in.tif", photo, gcps=points, crs=crs)
    write_image(tmp_path / "a.tif", photo[::step, ::step], like=like, step=step)
    with rasterio.open(tmp_path / "a.tif") as file:
        found, found_crs = file.gcps
    assert (found_crs or rasterio.CRS()) == crs
    centre = rasterio.transform.xy(found, 2, 4)
    assert centre == pytest.approx(rasterio.transform.xy(points, 2 * step, 4 * step))


def test_wide_pixels_are_centred_on_those_that_were_measured(tmp_path):
    turned = rasterio.Affine(8, 3, 500, 2, -9, 900)
    like = write_geotiff(tmp_path / "in.tif", np.zeros((9, 13), "u1"), transform=turned)
    write_image(tmp_path / "a.tif", np.zeros((3, 4)), like=like, step=4)
    with rasterio.open(tmp_path / "a.tif") as file:
        assert file.xy(2, 3) == pytest.approx(rasterio.transform.xy(turned, 8, 12))


def test_a_crs_that_tags_cannot_hold_is_kept(tmp_path):
    crs = rasterio.CRS.from_proj4("+proj=ob_tran +o_proj=longlat +o_lon_p=0 +o_lat_p=40 +lon_0=10")
    like = write_geotiff(tmp_path / "in.tif", np.zeros((4, 4), "u1"), crs=crs)
    write_image(tmp_path / "a.tif", np.zeros((4, 4)), like=like)
    with rasterio.open(tmp_path / "a.tif") as file, rasterio.open(like) as source:
        assert file.crs.to_wkt() == source.crs.to_wkt()


@pytest.mark.parametrize(
    ("name", "result", "message"),
    [
        ("a.png", np.zeros((16, 32)), "ends in .tif"),
        ("a.jpg", np.zeros((16, 32), int), "ends in .png"),
        ("a.csv", np.zeros((16, 32), int), "ends in .png"),
        ("a.tif", Image.new("RGB", (2, 2)), "ends in .png or .jpg"),
        ("a.png", np.full((16, 32), -1), "0 to 65535"),
        ("a.png", np.zeros((2, 16, 32), int), "one frame"),
        ("a.tif", np.zeros((8, 16)), "step="),
        ("a.tif", {"a": np.zeros((16, 32)), "b": np.zeros((2, 2))}, "one shape"),
    ],
)
def test_what_a_file_cannot_hold_is_refused(tmp_path, scene, name, result, message):
    with pytest.raises(ValueError, match=message):
        write_image(tmp_path / name, result, like=scene)
    assert names_in(tmp_path) == {"scene.tif"}


@pytest.mark.parametrize("name", ["a.xlsx", "a.cypix", "a.JSON", "a.tif", "a.csv.gz"])
def test_a_table_takes_no_other_formats_extension(tmp_path, name):
    with pytest.raises(ValueError, match=r"ends in \.csv"):
        write_table(tmp_path / name, {"a": [1]})


@pytest.mark.parametrize("name", ["a.csv", "a.TIF", "a.pkl", "a.nii.gz"])
def test_a_model_takes_no_other_formats_extension(name):
    check_model_name("model.v2")
    with pytest.raises(ValueError, match=r"such as model\.cypix"):
        check_model_name(name)


STALE = {"a.tif.ovr", "a.tif.aux.xml", "a.tif.MSK", "a.tfw", "a.tifw"}


def test_side_cars_go_only_with_their_file(tmp_path, scene, monkeypatch):
    for name in (*STALE, "a.tif", "a.pgw", "a.png"):
        (tmp_path / name).write_text("old")
    before = names_in(tmp_path)
    with pytest.raises(KeyboardInterrupt), create_image(tmp_path / "a.tif", scene):
        raise KeyboardInterrupt
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", lambda *_: os.stat(tmp_path / "missing"))
        with pytest.raises(OSError, match=r"a\.tif"):
            write_image(tmp_path / "a.tif", np.zeros(scene.shape), like=scene)
    assert (names_in(tmp_path), (tmp_path / "a.tif").read_text()) == (before, "old")
    write_image(tmp_path / "a.tif", np.zeros(scene.shape), like=scene)
    write_image(tmp_path / "a.png", np.zeros(scene.shape, int))
    assert (names_in(tmp_path), (tmp_path / "a.pgw").read_text()) == (before - STALE, "old")


WRITERS = {
    "a.csv": lambda path: write_table(path, {"x": np.arange(5000)}),
    **dict.fromkeys(
        ("a.tif", "a.png", "a.npy", "a.nii.gz", "a.nii", "a.nrrd"),
        lambda path: write_image(path, np.random.default_rng(0).integers(0, 99, (300, 300))),
    ),
    "large.tif": lambda path: create_image(path, shape=(3000, 3000)).__enter__(),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_without_write_bits_is_kept(tmp_path, name):
    (path := tmp_path / name).write_text("old")
    path.chmod(0o444)
    with pytest.raises(PermissionError, match=f"write-protected.*{name}"):
        WRITERS[name](path)
    assert path.read_text() == "old"


@posix
@pytest.mark.parametrize("name", WRITERS)
def test_a_full_disk_names_the_output(tmp_path, name, monkeypatch):
    import resource

    (path := tmp_path / name).write_text("old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    monkeypatch.setattr("sys.dont_write_bytecode", True)  # the limit would cut cached imports short
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(OSError, match=name) as caught:
            WRITERS[name](path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
    assert (names_in(tmp_path), path.read_text()) == ({name}, "old")


@posix
@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_a_draft_is_as_private_as_its_target(tmp_path, mode):
    (path := tmp_path / "a").touch()
    path.chmod(mode)
    with replacing(path) as draft:
        assert stat.S_IMODE(draft.stat().st_mode) & ~mode == 0
    assert stat.S_IMODE(path.stat().st_mode) == mode


def test_names_stay_text(tmp_path):
    risky = ["=1+1.png", "+a", "-a", "@a", " =a", "007", "1e5", "1.10", "3-4", "MARCH1", "true"]
    plain = ["12", "001.png", "a,b\n.png", "marble", "Größe 木"]
    write_table(tmp_path / "a.csv", [{"name": n, "=x": -0.1, "y": np.nan} for n in risky + plain])
    with (tmp_path / "a.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["name", "'=x", "y"]
    assert rows == [[name, "-0.1", ""] for name in ["'" + name for name in risky] + plain]
    assert (tmp_path / "a.csv").read_bytes().startswith(b"\xef\xbb\xbf")


@pytest.mark.parametrize("form", [dict, pd.DataFrame, lambda t: pd.DataFrame(t).to_dict("records")])
def test_columns_frames_and_rows_give_one_table(tmp_path, form):
    table = {"n": np.array([1, 2]), "name": np.array(["=a", "b"]), "x": np.array([1 / 3, np.nan])}
    write_table(tmp_path / "a.tsv", form(table))
    assert (tmp_path / "a.tsv").read_text() == f"n\tname\tx\n1\t'=a\t{1 / 3}\n2\tb\t\n"


def test_a_missing_system_library_is_one_line(tmp_path):
    (tmp_path / "rasterio.py").write_text("raise ImportError('libexpat.so.1: cannot\\nopen')")
    code = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import cypix.io"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stderr.splitlines()[-1].endswith("apt-get install libexpat1")


def test_a_world_file_stays_with_another_tiff_of_its_name(tmp_path):
    for name in ("a.tiff", "a.tfw", "a.tif"):
        (tmp_path / name).write_text("old")
    write_image(tmp_path / "a.tif", np.eye(4))
    assert (tmp_path / "a.tfw").read_text() == "old"


def test_a_png_loses_the_mask_and_notes_of_the_one_that_it_replaces(tmp_path):
    for name in ("a.png", "a.png.msk", "a.png.aux.xml", "a.pgw"):
        (tmp_path / name).write_text("old")
    write_image(tmp_path / "a.png", np.eye(4, dtype=int))
    assert names_in(tmp_path) == {"a.png", "a.pgw"}

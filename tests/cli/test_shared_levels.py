"""The rows and maps of one command can be compared."""

import json

import numpy as np
import pytest
import rasterio
import tifffile
from commands import assert_row, run, succeed, table
from rasters import write_geotiff

import cypix


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def deep(photo):
    return photo.astype(np.uint16) * 16


def column(name):
    return [float(row[name]) for row in table("t.csv")]


def described(path, bands, names=None, offset=None):
    write_geotiff(path, bands)
    with rasterio.open(path, "r+") as file:
        if names:
            file.descriptions = names
        if offset is not None:
            file.scales, file.offsets = [1e-4] * file.count, [offset] * file.count


def test_a_hot_pixel_in_one_file_does_not_flatten_the_others(deep):
    hot = deep[::-1].copy()
    hot[7, 9] = 65535
    np.save("clean.npy", deep)
    np.save("hot.npy", hot)
    succeed("features clean.npy hot.npy -o t.csv")
    assert column("contrast") == pytest.approx(cypix.glcm_features([deep, hot])["contrast"])
    assert column("contrast")[0] == pytest.approx(cypix.glcm_features(deep)["contrast"], rel=0.05)


def test_limits_come_from_the_labelled_pixels(deep):
    lesion = np.zeros(deep.shape, np.uint8)
    lesion[20:60, 30:90] = 1
    np.save("scan.npy", np.where(lesion, deep, deep * 10))
    np.save("lesion.npy", lesion)
    succeed("features scan.npy --labels lesion.npy -o t.csv")
    assert_row(*table("t.csv"), cypix.glcm_features(deep[20:60, 30:90]))


def test_frames_share_limits_and_channels_do_not(deep):
    lapse = np.array([[deep // 2**time + 9000 * c for c in range(2)] for time in range(3)])
    tifffile.imwrite("lapse.ome.tif", lapse, photometric="minisblack", metadata={"axes": "TCYX"})
    succeed("features lapse.ome.tif -o t.csv")
    expected = cypix.glcm_features(list(lapse), channel_axis=0)["contrast"]
    assert column("contrast") == pytest.approx(expected.ravel())
    assert succeed("map lapse.ome.tif --features contrast -o m.tif").count("32 levels from") == 2


def test_all_rows_share_one_longest_run(photo):
    images = [photo[:16, :20], photo, photo[:40]]
    for i, image in enumerate(images):
        np.save(f"{i}.npy", image)
    succeed("features . --features ldel -o t.csv")
    assert column("ldel") == pytest.approx(cypix.rdm_features(images)["ldel"])


@pytest.mark.parametrize("with_labels", [False, True])
def test_quantile_levels_can_be_used_again(deep, with_labels):
    images = [np.exp(deep / 500), np.exp(deep[::-1] / 400)]
    labels = np.uint8(deep > 1500) if with_labels else None
    for name, array in zip("abl", [*images, deep > 1500], strict=True):
        np.save(f"{name}.npy", array)
    options = "--labels l.npy -o t.csv" if with_labels else "-o t.csv"
    succeed(f"features a.npy b.npy --binning quantile --bins 8 {options}")
    edges = cypix.bin_edges(images, 8, method="quantile", labels=labels)
    expected = cypix.glcm_features(images, bins=edges, labels=labels)["contrast"]
    assert column("contrast") == pytest.approx(expected)
    printed = table("t.csv")[0]["edges"]
    assert json.loads(printed) == pytest.approx(edges)
    succeed(f"features b.npy --bins '{printed}' {options}")
    assert column("contrast") == pytest.approx(expected[1:])


@pytest.mark.parametrize(
    ("options", "settings", "printed"),
    [
        ("--bin-width 100", {"bin_width": 100}, "levels 100 wide"),
        ("--bin-width 100 --limits 50 4000", {"bin_width": 100, "limits": (50, 4000)}, "from 50"),
        ("--bins 0,900,2000,5000", {"bins": [0, 900, 2000, 5000]}, "3 levels"),
    ],
)
def test_other_kinds_of_levels(deep, options, settings, printed):
    np.save("a.npy", deep)
    succeed(f"features a.npy {options} -o t.csv")
    assert_row(*table("t.csv"), cypix.glcm_features(deep, **settings))
    assert printed in succeed(f"map a.npy {options} --features contrast -o m.npy")
    expected = cypix.glcm_map(deep, 7, "contrast", **settings)["contrast"]
    np.testing.assert_array_equal(np.load("m.npy"), expected)


def test_files_are_put_on_the_first_files_scale_and_matched_by_name(deep):
    bands = np.stack([deep, deep[::-1] // 8])
    described("old.tif", bands, ["red", "nir"], offset=0)
    described("new.tif", bands[::-1] + 1000, ["nir", "red"], offset=-0.1)
    described("part.tif", bands[1], ["nir"], offset=0)
    run("features old.tif new.tif part.tif -o t.csv")
    expected = cypix.glcm_features(bands, channel_axis=0)["contrast"]
    assert [row["band"] for row in table("t.csv")] == ["red", "nir", "red", "nir", "nir"]
    assert column("contrast") == pytest.approx(expected[[0, 1, 0, 1, 1]], rel=1e-3)


def test_a_family_without_bins_shares_the_limits_of_quantiles(deep):
    np.save("a.npy", deep)
    np.save("b.npy", deep // 8)
    succeed("features a.npy b.npy --features contrast,ltp --binning quantile -o t.csv")
    expected = cypix.measure([deep, deep // 8], cypix.features.LTP())
    assert_row(table("t.csv")[1], {n: c[1] for n, c in expected.items() if n.startswith("ltp")})


def test_floats_in_other_units_keep_limits_of_their_own(deep):
    np.save("counts.npy", deep)
    np.save("shares.npy", deep / 65536)
    np.save("halves.npy", deep / 2)
    run("features counts.npy shares.npy -o t.csv")
    assert column("contrast") == pytest.approx([cypix.glcm_features(deep)["contrast"]] * 2)
    run("features counts.npy halves.npy -o t.csv")
    assert column("high") == [deep.max()] * 2


def test_a_file_that_is_converted_to_the_scale_of_bytes_shares_their_levels(photo):
    counts = photo // 2 + 60
    write_geotiff("a.tif", counts, scaling=(0.5, 0))
    write_geotiff("b.tif", counts.astype(np.uint16) * 2 + 100, scaling=(0.25, -25))
    write_geotiff("wider.tif", counts, scaling=(5, 0))
    write_geotiff("unconverted.tif", counts.astype(np.uint16), scaling=(0.5, 0))
    run("features a.tif b.tif wider.tif unconverted.tif -o t.csv")
    assert column("contrast")[0] == pytest.approx(column("contrast")[1])
    assert [high == 255 for high in column("high")] == [True, True, False, False]

"""A raster as an object: indexing, pickling, closing, forking, and the work that reading takes."""

import os
import pickle

import numpy as np
import pytest
import tifffile
from rasters import assert_same, noise, write_geotiff

import cypix
from cypix.io import _chunks, _gdal, open_image

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs fork and /dev/fd")


def descriptors():
    return len(os.listdir("/dev/fd"))


def test_a_raster_is_like_an_array(tmp_path):
    bands = noise((2, 9, 14), np.int16, top=-32760)
    raster = open_image(write_geotiff(tmp_path / "a.tif", bands, nodata=-32768))
    pixels = np.moveaxis(bands, 0, -1)
    assert_same(np.asarray(raster), pixels)
    assert np.asarray(raster, float).dtype == float
    for key in np.s_[..., 1], np.s_[2:5], np.s_[-3:, :99, ::-1], np.s_[:0], np.s_[:, :, :0]:
        assert_same(raster[key], np.ma.masked_equal(pixels, -32768)[key])
    for key in np.s_[3], np.s_[:, -1], np.s_[np.int64(2), 4:, 0]:
        assert_same(raster[key], np.ma.masked_equal(pixels, -32768)[key])
    for key in np.s_[::2], np.s_[9], np.s_[:, :, :, :], np.s_[..., 2]:
        with pytest.raises(IndexError):
            raster[key]


def test_a_raster_pickles_with_all_its_choices(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("a.tif", noise((5, 2, 90, 140), top=9), photometric="minisblack")
    layout = open_image(write_geotiff("b.tif", noise((9, 14)), scaling=(0.5, 0))).layout
    raster = open_image("a.tif", [2], axes="TCYX", nodata=3).frames()[4].matching(layout)
    pickled = pickle.dumps(raster)
    monkeypatch.chdir(tmp_path.parent)
    assert len(pickled) < 2000
    assert_same(pickle.loads(pickled)[...], raster[...])
    from_bytes = open_image((tmp_path / "b.tif").read_bytes())
    assert_same(pickle.loads(pickle.dumps(from_bytes))[...], noise((9, 14)))


@posix_only
def test_closing_gives_the_file_back(tmp_path, photo):
    path = write_geotiff(tmp_path / "a.tif", photo)
    with open_image(path) as raster:
        raster[...]
        while_open = descriptors()
    assert descriptors() == while_open - 1
    with pytest.raises(ValueError, match="closed"):
        raster[...]


@posix_only
def test_many_rasters_share_a_few_descriptors(tmp_path, monkeypatch):
    monkeypatch.setattr(_gdal, "_MAX_OPEN", 3)
    paths = [write_geotiff(tmp_path / f"{n}.tif", np.full((2, 2), n, "u1")) for n in range(12)]
    before = descriptors()
    rasters = [open_image(path) for path in paths]
    assert [raster[...].max() for raster in rasters] == list(range(12))
    assert descriptors() <= before + 3
    write_geotiff(paths[0], noise((3, 3)))
    with pytest.raises(ValueError, match="changed since it was opened"):
        rasters[0][...]


@posix_only
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_does_not_move_its_parents_place_in_the_file(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", pixels := noise((512, 128)), tile=(128, 128))
    raster = open_image(tmp_path / "a.tif")
    assert_same(raster[:128], pixels[:128])
    if not (child := os.fork()):
        try:
            os._exit(int((raster[128:384] != pixels[128:384]).any()))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0
    assert_same(raster[128:], pixels[128:])


@pytest.mark.parametrize("suffix", ["tif", "npy"])
def test_interleaved_bands_are_decoded_a_few_times_at_most(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(_chunks, "CACHE_BYTES", 50_000)
    monkeypatch.setattr(_chunks, "CHUNK_BYTES", 20_000)
    decoded, construct = [], _chunks.Chunks.__init__

    def counting(self, decode, *shape):
        construct(self, lambda box: decoded.append(values := decode(box)) or values, *shape)

    monkeypatch.setattr(_chunks.Chunks, "__init__", counting)
    cube, path = noise((70, 90, 20), np.uint16), tmp_path / f"a.{suffix}"
    if suffix == "npy":
        np.save(path, cube)
    else:
        write_geotiff(path, np.moveaxis(cube, -1, 0), compress="deflate", interleave="pixel")
    found = cypix.glcm_features(open_image(path), channel_axis=-1, workers=2)
    assert_same(found["contrast"], cypix.glcm_features(cube, channel_axis=-1)["contrast"])
    assert 1 <= sum(values.size for values in decoded) / cube.size <= 4

"""Rasters as GDAL writes them: names, alpha, masks, scales, and its other formats."""

import http.server
import json
import os
import threading
from xml.sax.saxutils import escape

import numpy as np
import pytest
import rasterio
import rasterio.shutil
from PIL import Image
from rasterio.vrt import WarpedVRT
from rasters import PLACE, assert_same, noise, write_geotiff

from cypix.io import open_image, read_image
from cypix.io._matching import Layout


def last(bands):
    return np.moveaxis(bands, 0, -1)


def test_named_bands_are_colour_only_by_their_names(tmp_path):
    bands = noise((3, 9, 14))
    radar = open_image(write_geotiff(tmp_path / "a.tif", bands, names=["VV", "VH", None]), "grey")
    assert (radar.names, radar.is_colour) == (["VV", "VH", "band3"], False)
    path = write_geotiff(tmp_path / "b.tif", bands, names=["Blue", "Green", "Red"])
    assert open_image(path).names == ["red", "green", "blue"]
    assert_same(read_image(path), last(bands[::-1]))


@pytest.mark.parametrize(("opaque_rows", "is_alpha"), [(39, False), (41, True)])
def test_alpha_on_a_map_is_mostly_opaque(tmp_path, tile_bytes, opaque_rows, is_alpha):
    bands = noise((4, 90, 60))
    bands[3], bands[3, :opaque_rows], bands[3, 80:] = 8, 255, 0
    tile_bytes(5_000)
    found = read_image(write_geotiff(tmp_path / "a.tif", bands))
    assert (found.shape[2], np.ma.count_masked(found)) == ((3, 1800) if is_alpha else (4, 0))


def test_a_named_or_empty_fourth_band_is_no_alpha(tmp_path):
    bands = noise((4, 9, 14))
    bands[3] = 0
    assert_same(read_image(write_geotiff(tmp_path / "a.tif", bands)), last(bands))
    assert open_image(write_geotiff(tmp_path / "b.tif", bands * 0)).count_valid() == 0
    bands[3, 0] = 255
    path = write_geotiff(tmp_path / "c.tif", bands, names=[None, None, None, "cloud"])
    assert_same(read_image(path), last(bands))


@pytest.mark.parametrize("how", ["nodata", "together", "option"])
def test_a_colour_is_nodata_only_in_all_channels(tmp_path, how):
    bands = noise((3, 9, 14), top=2)
    path = write_geotiff(tmp_path / "a.tif", bands, nodata=0 if how == "nodata" else None)
    if how == "together":
        with rasterio.open(path, "r+") as file:
            file.update_tags(NODATA_VALUES="0 0 0")
    for choice in ("grey", [3]):
        found = read_image(path, choice, nodata=0 if how == "option" else None)
        np.testing.assert_array_equal(found.mask, ~bands.any(0))


def test_a_mask_for_each_band(tmp_path):
    bands, valid = noise((2, 9, 14), np.int16), noise((2, 9, 14)) > 99
    path = write_geotiff(tmp_path / "a.tif", bands)
    with rasterio.open(write_geotiff(tmp_path / "a.tif.msk", valid * np.uint8(255)), "r+") as file:
        file.update_tags(INTERNAL_MASK_FLAGS_1=0, INTERNAL_MASK_FLAGS_2=0)
    assert_same(read_image(path), np.ma.array(last(bands), mask=~last(valid)))


def test_nodata_and_a_mask_from_the_caller(tmp_path):
    bands, valid = noise((2, 9, 14), top=9), noise((9, 14)) > 99
    path = write_geotiff(tmp_path / "a.tif", bands, nodata=1)
    expected = np.ma.array(last(bands), mask=last(np.isin(bands, [1, 2, 3]) | ~valid))
    Image.fromarray(valid).save(tmp_path / "mask.png")
    for mask in (valid, tmp_path / "mask.png"):
        assert_same(read_image(path, nodata=[2, 3, -9999, 0.5], mask=mask), expected)
    moved = rasterio.Affine(30, 0, 0, 0, -30, 0)
    elsewhere = write_geotiff(tmp_path / "mask.tif", valid.view(np.uint8), transform=moved)
    with pytest.raises(ValueError, match=r"mask\.tif: it lies elsewhere"):
        open_image(path, mask=elsewhere)
    with pytest.raises(ValueError, match=r"its mask is \(14, 9\)"):
        open_image(path, mask=valid.T)


def test_a_rounded_float_nodata(tmp_path):
    values = noise((9, 14), np.float32)
    values[0], values[1] = np.finfo(np.float32).min, 0.1
    np.save(tmp_path / "a.npy", values)
    assert np.ma.count_masked(read_image(tmp_path / "a.npy", nodata=[-3.40282e38, 0.1])) == 28


def test_bands_by_ranges_and_names(tmp_path):
    path = write_geotiff(tmp_path / "a.tif", noise((6, 9, 14)), names=[*"abcde", "NIR"])
    for choice in ("2-4, nir,1", [range(2, 5), "NIR", 1]):
        assert open_image(path, choice).names == ["b", "c", "d", "NIR", "a"]
    for choice, error in [("4-2", "no range"), ("1,", "bands must"), ("0", "band"), ("5-7", "7")]:
        with pytest.raises(ValueError, match=error):
            open_image(path, choice)
    with pytest.raises(ValueError, match="no band named 'swir': its bands are a, b"):
        open_image(path, "swir")


def test_a_file_for_each_band(tmp_path):
    bands = noise((2, 9, 14), np.uint16)
    paths = [write_geotiff(tmp_path / f"B0{i}.tif", band) for i, band in enumerate(bands)]
    raster = open_image(paths)
    assert (raster.names, raster.files, raster.stack) == (["B00", "B01"], paths, {})
    assert raster.georeference["transform"] == PLACE["transform"]
    assert_same(raster[...], last(bands))
    with pytest.raises(ValueError, match=r"c\.tif: it is 7 x 9 pixels, not 14 x 9"):
        open_image([*paths, write_geotiff(tmp_path / "c.tif", bands[0, :, :7])])
    with pytest.raises(ValueError, match="another CRS"):
        open_image([*paths, write_geotiff(tmp_path / "c.tif", bands[0], crs="EPSG:32619")])


def test_a_world_file_places_a_picture(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("30\n0\n0\n-30\n102000\n2826900\n")
    assert open_image(tmp_path / "a.png").georeference == {"transform": PLACE["transform"]}


def test_named_bands_are_matched_by_name(tmp_path):
    bands = noise((3, 9, 14), np.uint16)
    layout = open_image(write_geotiff(tmp_path / "a.tif", bands[:2], names=["red", "nir"])).layout
    layout = Layout.from_dict(json.loads(json.dumps(layout.to_dict())))
    raster = open_image(write_geotiff(tmp_path / "b.tif", bands, names=["swir", "NIR", "red"]))
    assert raster.matching(layout).names == ["red", "NIR", "swir"]
    assert_same(raster.with_bands([1, 2]).matching(layout, strict=True)[...], last(bands[:0:-1]))
    radar = open_image(write_geotiff(tmp_path / "c.tif", bands[:2], names=["VV", "VH"]))
    assert radar.matching(layout).names == ["VV", "VH"]
    assert radar.matching(layout.unnamed(), strict=True).names == ["VV", "VH"]
    with pytest.raises(ValueError, match=r"c\.tif: it has no band named 'red'"):
        radar.matching(layout, strict=True)


def test_values_are_converted_to_another_scale(tmp_path):
    counts = noise((9, 14), np.uint16, 5000)

    def converted(values, scaling, **options):
        path = write_geotiff(tmp_path / "new.tif", values, scaling=scaling)
        assert_same(read_image(path), values)
        return open_image(path).matching(layout, **options)[...]

    layout = open_image(write_geotiff(tmp_path / "old.tif", counts, scaling=(1e-4, 0))).layout
    assert_same(converted(counts + 1000, (1e-4, -0.1)), counts)
    assert_same(converted(counts, (1e-4, -0.1)), counts.astype(np.int32) - 1000)
    assert_same(converted(counts, (1e-4, -0.1), strict=True), counts.clip(1000) - 1000)
    assert_same(converted(counts, (5e-5, 0)), counts / np.float32(2))
    assert_same(converted(counts * np.float32(1e-4), None, strict=True), counts)
    assert_same(converted(counts, None), counts)  # the same counts without their tag
    np.save(tmp_path / "plain.npy", counts / 3)
    assert_same(open_image(tmp_path / "plain.npy").matching(layout)[...], counts / 3)
    layout = layout._replace(scalings=((1e-4, -0.1),))
    with pytest.raises(ValueError, match="without a scale cannot be converted"):
        converted(counts, None)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jp2", {"driver": "JP2OpenJPEG", "reversible": True, "quality": 100}),
        *(("a.img", {"driver": "ENVI", "interleave": each}) for each in ("bsq", "bil", "bip")),
    ],
)
def test_jpeg_2000_and_envi(tmp_path, name, options):
    bands = noise((6, 40, 50), np.uint16)
    bands.flat[0] = int.from_bytes(b"BM", "little")  # a bitmap's signature
    path = write_geotiff(tmp_path / name, bands, **options)
    with open_image(path.with_suffix(".hdr") if name == "a.img" else path) as raster:
        assert_same(raster[...], last(bands))
        assert raster.georeference["transform"] == PLACE["transform"]
    os.truncate(path, path.stat().st_size * 9 // 10)
    with pytest.raises(ValueError, match=r"cut short|damaged"):
        read_image(path)


def write_vrt(path, *sources, band="", inside=""):
    """A VRT of 14 x 9 bytes, with a band for each source."""
    bands = "".join(
        f'<VRTRasterBand dataType="Byte" band="{i}" {band}>{inside}<SimpleSource>'
        f'<SourceFilename relativeToVRT="1">{escape(str(source))}</SourceFilename>'
        f"</SimpleSource></VRTRasterBand>"
        for i, source in enumerate(sources, 1)
    )
    path.write_text(f'<VRTDataset rasterXSize="14" rasterYSize="9">{bands}</VRTDataset>')
    return path


def test_a_vrt_of_local_files_and_of_other_vrts(tmp_path):
    bands = noise((2, 9, 14), top=9)
    (tmp_path / "in").mkdir()
    first = write_geotiff(tmp_path / "in/é & a.tif", bands[0])
    Image.fromarray(bands[1]).save(second := tmp_path / "b.png")
    inner = write_vrt(tmp_path / "in/inner.vrt", first.name)
    path = write_vrt(
        tmp_path / "a.vrt", "in/inner.vrt", second, inside="<NoDataValue>3</NoDataValue>"
    )
    with open_image(path) as raster:
        assert_same(raster[...], np.ma.masked_equal(last(bands), 3))
        assert set(raster.files) == {path, inner, first, second}
    os.truncate(second, second.stat().st_size - 40)
    with pytest.raises(ValueError, match="damaged"):
        read_image(path)
    os.truncate(first, first.stat().st_size - 20)
    with pytest.raises(ValueError, match=r"a\.vrt: .*a\.tif.*cut short"):
        open_image(path)
    first.unlink()
    with pytest.raises(ValueError, match="is missing"):
        open_image(path)


def test_vrts_as_gdal_writes_them(tmp_path):
    bands, valid = noise((2, 30, 40), np.int16), noise((30, 40)) > 99
    path = write_geotiff(tmp_path / "a.tif", bands, valid, names=["a", "b"], scaling=(2, 1))
    rasterio.shutil.copy(path, tmp_path / "copy.vrt", driver="VRT")
    assert_same(read_image(tmp_path / "copy.vrt"), read_image(path))
    assert open_image(tmp_path / "copy.vrt").layout == open_image(path).layout
    with rasterio.open(path) as file, WarpedVRT(file, crs="EPSG:4326", nodata=0) as warped:
        rasterio.shutil.copy(warped, tmp_path / "warped.vrt", driver="VRT")
        assert_same(read_image(tmp_path / "warped.vrt"), last(warped.read(masked=True)))


@pytest.fixture
def server():
    """The address of a loopback server, which must get no request."""
    requests = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def log_message(self, *words):
            requests.append(words)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as listener:
        threading.Thread(target=listener.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{listener.server_port}/a.tif"
        listener.shutdown()
    assert not requests


def test_a_vrt_fetches_nothing(tmp_path, server):
    for source in (server, f"/vsicurl/{server}", f"WMS:{server}"):
        inner = write_vrt(tmp_path / "inner.vrt", source)
        for path in (inner, write_vrt(tmp_path / "outer.vrt", inner)):
            with pytest.raises(ValueError, match="not a local file"):
                open_image(path)
    write_geotiff(local := tmp_path / "a.tif", pixels := noise((9, 14)))
    overview = f"<Overview><SourceFilename>/vsicurl/{server}</SourceFilename></Overview>"
    assert_same(read_image(write_vrt(tmp_path / "a.vrt", local, inside=overview)), pixels)
    as_attribute = f'<SimpleSource SourceFilename="/vsicurl/{server}"/>'
    with pytest.raises(ValueError, match="it uses SourceFilename"):
        open_image(write_vrt(tmp_path / "a.vrt", local, inside=as_attribute))
    system = f"<SRS>ESRI::/vsicurl/{server.removeprefix('http://')}</SRS>"
    with pytest.raises(ValueError, match="its SRS is not local"):
        open_image(write_vrt(tmp_path / "a.vrt", local, inside=system))
    write_vrt(tmp_path / "a.tif.msk", f"/vsicurl/{server}")
    with pytest.raises(ValueError, match="is no TIFF"):
        open_image(write_vrt(tmp_path / "a.vrt", local))


def test_a_vrt_only_arranges_files(tmp_path):
    local = write_geotiff(tmp_path / "a.tif", noise((9, 14)))
    function = "<PixelFunctionType>inv</PixelFunctionType>"
    for options in ({"band": 'subClass="VRTDerivedRasterBand"'}, {"inside": function}):
        with pytest.raises(ValueError, match="may only arrange"):
            open_image(write_vrt(tmp_path / "a.vrt", local, **options))
    with pytest.raises(ValueError, match="in a circle"):
        open_image(write_vrt(tmp_path / "a.vrt", "a.vrt"))
    with pytest.raises(ValueError, match="only from a path"):
        open_image(write_vrt(tmp_path / "a.vrt", local).read_bytes())

import io
import os
import shutil
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image, ImageOps
from rasters import assert_same, noise, write_geotiff

import cypix
from cypix.io import open_image, read_image
from cypix.io._folders import find_images


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((37, 50), np.int8, {}),
        ((37, 50), np.int16, {"byteorder": ">"}),
        ((37, 50), np.uint32, {"bigtiff": True}),
        ((37, 50), np.int64, {}),
        ((37, 50), np.float32, {"compression": "zlib", "predictor": True}),
        ((37, 50), np.float64, {"tile": (16, 16), "compression": "lzma"}),
        ((37, 50), np.uint16, {"compression": "zstd", "rowsperstrip": 5}),
        ((37, 50, 3), np.uint16, {"photometric": "rgb", "compression": "lzw"}),
        ((37, 50, 7), np.uint16, {"photometric": "minisblack", "planarconfig": "contig"}),
        ((37, 50, 3), np.uint16, {"photometric": "rgb", "compression": "jpeg2000"}),
        ((37, 50), np.uint16, {"colormap": np.tile(np.arange(65536, dtype=np.uint16), (3, 1))}),
        ((37, 50, 7), np.float32, {}),  # stored as 37 narrow pages, with a note of the shape
    ],
)
def test_tiff_values_are_as_stored(tmp_path, shape, dtype, options):
    pixels = noise(shape, dtype)
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    assert_same(read_image(tmp_path / "a.tif"), pixels)


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "minisblack", "planarconfig": "separate"},
        {"photometric": "minisblack", "metadata": None},
        {"photometric": "minisblack", "bigtiff": True, "tile": (16, 16), "byteorder": ">"},
        {"photometric": "minisblack", "truncate": True},
        {"photometric": "minisblack", "volumetric": True, "tile": (16, 16, 16)},
        {"ome": True, "compression": "png"},
        {"ome": True, "metadata": {"axes": "CYX"}},
        {"imagej": True, "metadata": {"axes": "ZYX"}},
        {"imagej": True, "truncate": True},
    ],
)
def test_planes_and_pages_are_bands(tmp_path, options):
    stack = noise((11, 20, 33), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, **options)
    assert_same(read_image(tmp_path / "a.tif"), np.moveaxis(stack, 0, -1))
    assert_same(read_image(tmp_path / "a.tif", [10]), stack[9])
    with pytest.raises(ValueError, match="no band 12"):
        open_image(tmp_path / "a.tif", [12])


def test_thumbnails_and_pyramids_are_left_out(tmp_path, photo):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(noise((8, 8, 3)), photometric="rgb")
        file.write(photo, subifds=1)
        file.write(photo[::2, ::2], subfiletype=1)
        file.write(photo[::4, ::4], subfiletype=1)
    assert_same(read_image(tmp_path / "a.tif"), photo)


def test_unusual_depths(tmp_path):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, halves := noise((9, 14), np.float16))
    np.testing.assert_array_equal(read_image(path), halves)
    write_geotiff(path, twelve := noise((9, 14), np.uint16, 4095), nbits=12)
    assert_same(read_image(path), twelve)
    write_geotiff(path, four := noise((9, 14), top=15), nbits=4)
    assert_same(read_image(path), four * 17)


@pytest.mark.parametrize("suffix", ["png", "bmp", "gif", "tif"])
def test_one_bit_is_black_and_white(tmp_path, photo, suffix):
    Image.fromarray(photo > 128).save(tmp_path / f"a.{suffix}")
    assert_same(read_image(tmp_path / f"a.{suffix}"), (photo > 128) * np.uint8(255))


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.uint16])
def test_min_is_white_is_turned_over(tmp_path, photo, dtype):
    stored = photo > 128 if dtype is bool else noise((9, 14), dtype)
    tifffile.imwrite(tmp_path / "a.tif", stored, photometric="miniswhite")
    assert_same(read_image(tmp_path / "a.tif"), ~stored * np.uint8(255 if dtype is bool else 1))


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        ("a.jpg", "CMYK", {"quality": 95}),
        ("a.jpg", "RGB", {"progressive": True, "quality": 95}),
        ("a.tif", "CMYK", {}),
        ("a.tif", "YCbCr", {}),
        ("a.tif", "YCbCr", {"compression": "jpeg", "quality": 95}),
    ],
)
def test_other_colour_spaces_become_rgb(tmp_path, photo, name, mode, options):
    rgb = np.dstack([photo, photo // 2 + 60, np.full_like(photo, 90)])
    Image.fromarray(rgb).convert(mode).save(tmp_path / name, **options)
    assert open_image(tmp_path / name).names == ["red", "green", "blue"]
    assert np.abs(read_image(tmp_path / name) - rgb.astype(int)).mean() < 5


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_png_keeps_16_bits_and_masks_only_the_clear(tmp_path, channels):
    pixels = noise((9, 14, channels), np.uint16)
    pixels[2, 3:5, -1] = 0, 1
    (tmp_path / "a.png").write_bytes(imagecodecs.png_encode(pixels))
    expected = np.ma.array(pixels[..., : 3 if channels > 2 else 1].squeeze())
    if channels in (2, 4):
        expected[2, 3] = np.ma.masked
    assert_same(read_image(tmp_path / "a.png"), expected)


@pytest.mark.parametrize("suffix", ["png", "gif", "bmp", "tif"])
def test_a_palette_is_its_colours(tmp_path, suffix):
    indices, palette = noise((9, 14), top=5), noise((6, 3))
    picture = Image.fromarray(indices)
    picture.putpalette(palette.tobytes())
    expected = np.ma.array(palette[indices])
    if clear := {"transparency": 2} if suffix in ("png", "gif") else {}:
        expected[indices == 2] = np.ma.masked
    picture.save(tmp_path / f"a.{suffix}", **clear)
    assert_same(read_image(tmp_path / f"a.{suffix}"), expected)


def test_frames_are_pages(tmp_path, photo):
    first, second = Image.fromarray(photo), Image.fromarray(photo[::-1])
    first.save(tmp_path / "a.gif", save_all=True, append_images=[second])
    assert_same(read_image(tmp_path / "a.gif"), np.dstack([photo, photo[::-1]]))


def test_frames_are_not_cut_to_8_bits(tmp_path):
    (tmp_path / "a.png").write_bytes(imagecodecs.apng_encode(noise((2, 9, 14, 3), np.uint16)))
    with pytest.raises(ValueError, match="16-bit colour"):
        open_image(tmp_path / "a.png")


def test_alpha_is_a_band_if_it_is_named(tmp_path):
    bands = noise((4, 9, 14), top=5)
    bands[3, bands[3] > 1] = 255
    path = write_geotiff(tmp_path / "a.tif", bands)
    assert open_image(path).names == ["red", "green", "blue"]
    assert_same(read_image(path, [1]), np.ma.array(bands[0], mask=bands[3] == 0))
    assert_same(read_image(path, [1, 4]), np.dstack([bands[0], bands[3]]))


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "miniswhite"},
        {"colormap": noise((3, 256), np.uint16)},
        {"extratags": [(42113, "s", 0, "100")]},  # nodata
    ],
)
def test_tags_mean_the_same_under_a_rare_codec(tmp_path, photo, options):
    tifffile.imwrite(tmp_path / "plain.tif", photo, **options)
    tifffile.imwrite(tmp_path / "rare.tif", photo, compression="png", **options)
    assert_same(read_image(tmp_path / "rare.tif"), read_image(tmp_path / "plain.tif"))


def test_grey_is_luma(tmp_path, photo):
    Image.fromarray(rgb := noise((30, 40, 3))).save(tmp_path / "a.png")
    expected = np.asarray(Image.fromarray(rgb).convert("L"))
    assert_same(read_image(tmp_path / "a.png", "grey"), expected)
    for grey in (noise((9, 14), np.uint16), noise((9, 14), np.int16), noise((9, 14), np.float32)):
        np.save(tmp_path / "a.npy", np.dstack([grey] * 3))
        assert_same(read_image(tmp_path / "a.npy", "grey"), grey)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_are_upright(tmp_path, photo, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(photo).save(path := tmp_path / f"a.{suffix}", exif=exif)
    with path.open("rb") as file, Image.open(file) as picture:
        expected = np.asarray(ImageOps.exif_transpose(picture))
    assert_same(read_image(path), expected)
    assert_same(open_image(path)[3:20, 50:], expected[3:20, 50:])


def test_nodata_and_masks(tmp_path, photo):
    valid = noise(photo.shape) > 40
    path = write_geotiff(tmp_path / "a.tif", np.stack([photo, ~photo]), valid, nodata=100)
    bands = np.dstack([photo, ~photo])
    assert_same(read_image(path), np.ma.array(bands, mask=~valid[..., None] | (bands == 100)))
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False):
        path = write_geotiff(tmp_path / "b.tif", photo, valid)
    assert (tmp_path / "b.tif.msk").exists()
    assert_same(read_image(path), np.ma.array(photo, mask=~valid))


@pytest.mark.parametrize(
    ("stored", "axis"), [((9, 14), None), ((9, 14, 5), 2), ((5, 9, 14), 0), ((1, 9, 14), 0)]
)
def test_npy_bands_are_the_shorter_end(tmp_path, stored, axis):
    pixels = noise(stored, np.int16)
    np.save(tmp_path / "a.npy", np.asfortranarray(pixels.astype(">i2")))
    expected = pixels if axis is None else np.moveaxis(pixels, axis, -1).squeeze()
    assert_same(read_image(tmp_path / "a.npy"), expected)


def test_npy_pages_of_colour(tmp_path, photo):
    np.save(tmp_path / "a.npy", [np.dstack([photo] * 3), np.dstack([~photo] * 3)])
    assert_same(read_image(tmp_path / "a.npy", "grey"), np.dstack([photo, ~photo]))


@pytest.mark.parametrize("array", [np.zeros(4), np.zeros((0, 3)), np.array([[{}]]), [["a"]]])
def test_npy_that_is_no_image(tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=r"a\.npy: "):
        open_image(tmp_path / "a.npy")


def test_a_raster_streams_through_the_library(tmp_path, photo, tile_bytes):
    bands = np.stack([photo, photo[::-1]]).astype(np.int16) - 100
    raster = open_image(write_geotiff(tmp_path / "a.tif", bands, nodata=0))
    expected = cypix.quantize(np.ma.masked_equal(np.moveaxis(bands, 0, -1), 0), channel_axis=-1)
    tile_bytes(5_000)
    assert_same(cypix.quantize(raster, channel_axis=raster.channel_axis, workers=2), expected)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "gif", "tif", "pages.tif", "npy"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.9])
def test_a_cut_file_is_refused(tmp_path, photo, suffix, share):
    path, picture = tmp_path / f"a.{suffix}", Image.fromarray(photo)
    if suffix == "npy":
        np.save(path, photo)
    elif suffix == "pages.tif":
        picture.save(path, save_all=True, append_images=[picture], compression="tiff_lzw")
    else:
        picture.save(path)
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(ValueError, match=f"a.{suffix}: "):
        read_image(path)


@pytest.mark.skipif(os.name == "nt", reason="Windows forbids these names")
@pytest.mark.parametrize(
    "name", ["Größe 木.TIF", "zip:a.tif", "a!b#c?.tif", "GTIFF_DIR:2:a", "a.png"]
)
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("plain.tif", stack := noise((2, 9, 14)), photometric="minisblack")
    shutil.move("plain.tif", name)
    assert_same(read_image(name), np.moveaxis(stack, 0, -1))


def test_only_local_images_are_read(tmp_path, photo):
    real = write_geotiff(tmp_path / "real.tif", photo)
    virtual = (
        '<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Byte">'
        f"<SimpleSource><SourceFilename>{real}</SourceFilename></SimpleSource>"
        "</VRTRasterBand></VRTDataset>"
    )
    for name in (f"/vsisubfile/0,{real}", real.as_uri()):
        with pytest.raises(ValueError, match=r"No such file|Invalid"):
            open_image(name)
    (tmp_path / "real.tif.msk").write_text(virtual)
    with pytest.raises(ValueError, match="is no TIFF"):
        open_image(real)


def test_finding_images_passes_over_strays(tmp_path):
    wanted = ["B.PNG", "in/é.Jpeg", "in/deeper/a.tif"]
    for name in [*wanted, "Thumbs.db", "._B.PNG", ".cache/a.png", "__MACOSX/a.png", "a.tif.ovr"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert find_images(tmp_path) == sorted(tmp_path / name for name in wanted)


def test_real_files_match_other_readers(data):
    paths = find_images(data / "files")
    assert len(paths) > 150
    for path in paths:
        found = read_image(path)
        if path.parent.name == "geotiff":
            with rasterio.open(path) as file:
                expected = np.moveaxis(file.read(masked=True), 0, -1)
            if expected.shape[2] == 3:  # a colour pixel is nodata only if all its channels are
                expected.mask = np.ma.getmaskarray(expected).all(-1, keepdims=True).repeat(3, -1)
            expected = expected[..., 2::-1] if "RGBA" in path.name else expected  # stored as BGR
        elif path.suffix == ".png":
            expected = np.atleast_3d(imagecodecs.png_decode(path.read_bytes()))
            if expected.shape[2] in (2, 4):
                clear = np.broadcast_to(expected[..., -1:] == 0, expected[..., :-1].shape)
                expected = np.ma.array(expected[..., :-1], mask=clear)
            expected = expected[..., :1] if found.ndim == 2 else expected
        elif path.suffix == ".tif":
            with tifffile.TiffFile(path) as file:
                first = file.pages[0]
                expected = np.atleast_3d(first.asarray())
                if first.colormap is not None:
                    expected = (first.colormap.T >> 8).astype(np.uint8)[expected[..., 0]]
                expected = np.moveaxis(expected, 0, -1) if first.axes[0] == "S" else expected
            expected = expected * np.uint8(255) if expected.dtype == bool else expected
            found = np.atleast_3d(found)[..., : expected.shape[2]]
        else:
            assert found.shape == (1200, 1800, 3)
            continue
        assert_same(found, expected.reshape(found.shape))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_a_fourth_band_that_is_a_picture_is_no_alpha(tmp_path, photo, dtype):
    bands = np.dstack([photo, photo[::-1], photo[:, ::-1], photo - photo.min()]).astype(dtype)
    tifffile.imwrite(tmp_path / "a.tif", bands, photometric="rgb")
    assert_same(read_image(tmp_path / "a.tif"), bands)


def test_a_cube_saved_as_a_page_a_row(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", cube := noise((61, 90, 20)))
    assert_same(read_image(tmp_path / "a.tif"), cube)


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr"])
@pytest.mark.parametrize("orientation", [2, 3, 6, 7])
def test_converted_colours_are_turned_once(tmp_path, photo, mode, orientation):
    pixels = np.asarray(Image.fromarray(np.dstack([photo, photo // 2, ~photo])).convert(mode))
    options = {"photometric": "separated" if mode == "CMYK" else "ycbcr", "rowsperstrip": 16}
    tifffile.imwrite(tmp_path / "plain.tif", pixels, **options)
    tag = (274, "H", 1, orientation)
    tifffile.imwrite(tmp_path / "turned.tif", pixels, extratags=[tag], **options)
    plain = read_image(tmp_path / "plain.tif")
    turned = {2: plain[:, ::-1], 3: plain[::-1, ::-1], 6: np.rot90(plain, -1)}
    expected = turned.get(orientation, np.rot90(plain, -1)[::-1])
    assert_same(read_image(tmp_path / "turned.tif"), expected)


def flir_jpeg(counts, encoding):
    """A colour rendering with `counts` in FLIR's records, spread over several segments."""
    rows, columns = counts.shape
    data = counts.astype("<u2").tobytes()
    if encoding != "raw":
        data = imagecodecs.png_encode(counts.byteswap() if encoding == "swapped" else counts)
    record = struct.pack("<HHH26x", 2, columns, rows) + bytes(data)
    directory = struct.pack(">H30x", 32) + struct.pack(">H10xII12x", 1, 128, len(record))
    records = b"FFF\0" + struct.pack(">16xIII32x", 100, 64, 2) + directory + record
    parts = [records[at : at + 5000] for at in range(0, len(records), 5000)]
    segments = b"".join(
        b"\xff\xe1" + struct.pack(">H6sBB", len(part) + 10, b"FLIR\0\1", i, len(parts) - 1) + part
        for i, part in enumerate(parts)
    )
    Image.new("RGB", (2 * columns, 2 * rows), "orange").save(file := io.BytesIO(), "JPEG")
    return file.getvalue()[:2] + segments + file.getvalue()[2:]


@pytest.mark.parametrize("encoding", ["raw", "png", "swapped"])
def test_a_radiometric_jpeg_gives_its_sensor_values(photo, encoding):
    counts = 18_000 + 3 * photo.astype(np.uint16)
    assert_same(read_image(flir_jpeg(counts, encoding)), counts)


def test_a_real_radiometric_jpeg_resembles_its_rendering(data):
    counts = read_image(path := data / "samples/thermal/flir.jpg")
    with Image.open(path) as picture:
        rendering = np.asarray(picture.convert("L"))
    assert counts.dtype == np.uint16
    assert np.corrcoef(counts.ravel(), rendering.ravel())[0, 1] > 0.7


@pytest.mark.parametrize("suffix", ["gif", "png"])
def test_the_pixel_limit_counts_all_frames(tmp_path, monkeypatch, photo, suffix):
    first, *others = (Image.fromarray(photo + np.uint8(i)) for i in range(3))
    first.save(path := tmp_path / f"a.{suffix}", save_all=True, append_images=others)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", photo.size)
    with pytest.raises(ValueError, match="36,864 pixels in all"):
        open_image(path)


@pytest.mark.parametrize(("suffix", "marker"), [("gif", b"!\xf9\4"), ("png", b"\0\0\0\x1afcTL")])
def test_an_animation_cut_between_frames_is_refused(photo, suffix, marker):
    first, *others = (Image.fromarray(photo + np.uint8(i)) for i in range(3))
    first.save(file := io.BytesIO(), suffix, save_all=True, append_images=others, duration=50)
    whole = file.getvalue()
    with pytest.raises(ValueError, match=r"cut short|damaged"):
        open_image(whole[: whole.rindex(marker)])


@pytest.mark.parametrize("suffix", ["png", "tif", "npy", "jp2"])
def test_bytes_and_file_objects(tmp_path, photo, suffix):
    path = tmp_path / f"a.{suffix}"
    np.save(path, photo) if suffix == "npy" else Image.fromarray(photo).save(path)
    assert_same(read_image(path.read_bytes()), photo)
    with path.open("rb") as file:
        raster = open_image(file)
    path.unlink()
    assert_same(raster[:, :], photo)
    assert (raster.path, raster.files) == (path, [])


def test_what_is_no_file_is_named(tmp_path):
    with pytest.raises(ValueError, match="<bytes>: it is not a PNG"):
        open_image(b"")
    with pytest.raises(ValueError, match="binary mode, not StringIO"):
        open_image(io.StringIO("a"))
    with pytest.raises(ValueError, match="list of files is empty"):
        open_image([])


def test_an_unreadable_folder_is_reported_and_passed_over(tmp_path, monkeypatch):
    for name in ["a/1.png", "b/2.png", "c/3.nii.gz", "c/cube.v1", "c/notes.dat"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "c/cube.v1.hdr").write_text("ENVI\n")
    iterdir = Path.iterdir

    def guarded(folder):  # permissions would not stop root
        if folder.name == "b":
            raise PermissionError(13, "Permission denied")
        return iterdir(folder)

    monkeypatch.setattr(Path, "iterdir", guarded)
    errors = []
    found = find_images(tmp_path, errors.append)
    assert [path.name for path in found] == ["1.png", "3.nii.gz", "cube.v1"]
    assert list(map(str, errors)) == [f"{tmp_path / 'b'}: Permission denied"]
    with pytest.raises(ValueError, match="Permission denied"):
        find_images(tmp_path)

"""Axes, channel names and look-up tables of stacks and arrays, and volumes of every format."""

import gzip
import os

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from PIL import Image
from rasters import assert_same, noise, write_geotiff

import cypix
from cypix.io import open_image, read_image
from cypix.io._grids import grid_difference

GREY = {"photometric": "minisblack"}
GREEN = np.outer([0, 256, 0], np.arange(256)).astype(np.uint16)
LPS_TO_RAS = np.diag([-1, -1, 1, 1])
AFFINE = np.array([[0, -0.7, 0, 12], [0.5, 0, 0, -30], [0, 0, 3, 8], [0, 0, 0, 1]])


def save_array(path, array):
    np.save(path, array) if path.suffix == ".npy" else tifffile.imwrite(path, array, **GREY)
    return path


@pytest.mark.parametrize("program", ["imagej", "ome"])
@pytest.mark.parametrize("display", [{"colormap": GREEN}, {"photometric": "miniswhite"}])
def test_a_look_up_table_is_only_for_display(tmp_path, photo, program, display):
    description = "ImageJ=1.53t\n"
    if program == "ome":
        (xml := tifffile.OmeXml()).addimage(photo.dtype, photo.shape, (1, 1, 1, *photo.shape, 1))
        description = xml.tostring()
    tifffile.imwrite(tmp_path / "a.tif", photo, description=description, metadata=None, **display)
    assert_same(read_image(tmp_path / "a.tif"), photo)
    assert open_image(tmp_path / "a.tif").palette is None


def test_real_imagej_files_give_their_stored_values(data):
    paths = sorted((data / "samples/imagej").glob("*.tif"))
    assert len(paths) > 5
    for path in paths:
        stored = tifffile.imread(path)
        assert_same(read_image(path), np.moveaxis(stored, 0, -1) if stored.ndim == 3 else stored)


@pytest.mark.parametrize("display", [{"colormap": GREEN}, {"photometric": "miniswhite"}])
def test_stored_values_are_neither_coloured_nor_inverted(tmp_path, photo, display):
    tifffile.imwrite(tmp_path / "a.tif", photo, **display)
    assert_same(open_image(tmp_path / "a.tif").stored()[:, :], photo)


@pytest.mark.parametrize(
    ("options", "metadata"),
    [
        ({"ome": True}, {"Channel": {"Name": ["DAPI", "GFP"]}}),
        ({"ome": True, "compression": "zlib"}, {"Channel": {"Name": ["DAPI", "GFP"]}}),
        ({"imagej": True}, {"Labels": ["DAPI", "GFP"] * 15}),
        ({"imagej": True, "truncate": True}, {"Labels": ["DAPI", "GFP"] * 15}),
    ],
)
def test_a_hyperstack_by_bands_frames_and_volumes(tmp_path, options, metadata):
    stack = noise((3, 5, 2, 20, 33), np.uint16)
    tifffile.imwrite(
        path := tmp_path / "a.tif", stack, metadata={"axes": "TZCYX"} | metadata, **options
    )
    raster = open_image(path)
    assert raster.names[:3] == ["frame1_slice1_DAPI", "frame1_slice1_GFP", "frame1_slice2_DAPI"]
    assert raster.channels == ["DAPI", "GFP"] * 15
    assert raster.stack == {"T": 3, "Z": 5}
    frame = raster.frames()[7]
    assert frame.names == ["DAPI", "GFP"]
    assert_same(frame[...], np.moveaxis(stack[1, 2], 0, -1))
    assert_same(open_image(path, [2]).frames()[7][...], stack[1, 2, 1])

    volumes = open_image(path, "GFP", volume=True)
    assert (volumes.names, volumes.stack) == ([f"frame{n}_GFP" for n in (1, 2, 3)], {"T": 3})
    assert_same(volumes[1:4, 2:, :9], np.moveaxis(stack[:, 1:4, 1, 2:, :9], 0, -1))
    assert_same(volumes.frames()[2][...], stack[2, :, 1])


def test_ome_planes_in_another_order_and_several_series(tmp_path):
    series = noise((2, 2, 5, 20, 33))
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as file:
        for each in series:
            file.write(each, metadata={"axes": "CZYX"}, **GREY)
    raster = open_image(tmp_path / "a.ome.tif", volume=True)
    assert raster.names[1:3] == ["series1_channel2", "series2_channel1"]
    assert_same(raster.frames()[1][...], np.moveaxis(series[1], 0, -1))


def test_plain_pages_are_channels_of_their_own(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", stack := noise((2, 20, 33)), metadata=None, **GREY)
    raster = open_image(tmp_path / "a.tif")
    assert raster.channels == raster.names == ["page1", "page2"]
    assert_same(raster.frames()[1][...], stack[1])


@pytest.mark.parametrize(
    "options",
    [
        {"tile": (16, 32), "compression": "zlib", **GREY},
        {"rowsperstrip": 7, "compression": "lzw", "predictor": True, "byteorder": ">", **GREY},
        {"rowsperstrip": 7, "compression": "zlib", "photometric": "rgb"},
        {"tile": (16, 16), "photometric": "rgb", "planarconfig": "separate"},
    ],
)
def test_windows_of_a_stack(tmp_path, monkeypatch, options):
    monkeypatch.setattr("cypix.io._chunks.CHUNK_BYTES", 3000)
    stack = noise((2, 45, 70, 3 if options["photometric"] == "rgb" else 1), np.uint16)
    stored = np.moveaxis(stack, -1, 1) if "planarconfig" in options else stack.squeeze()
    tifffile.imwrite(tmp_path / "a.tif", stored, **options)
    raster, bands = open_image(tmp_path / "a.tif"), np.dstack(stack)
    for box in np.s_[:, :], np.s_[13:40, 31:66], np.s_[44:, 69:]:
        assert_same(raster[box], bands[box])


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        ("1", "group4"),
        ("1", None),
        ("P", "tiff_lzw"),
        ("RGB", "jpeg"),
        ("CMYK", None),
        ("LA", None),
    ],
)
def test_a_page_of_a_stack_is_read_as_it_is_alone(tmp_path, photo, mode, compression):
    page = Image.fromarray(np.dstack([photo, photo // 2, ~photo])).convert(mode)
    page.save(tmp_path / "a.tif", compression=compression)
    page.save(tmp_path / "b.tif", compression=compression, save_all=True, append_images=[page])
    assert_same(open_image(tmp_path / "b.tif").frames()[1][...], read_image(tmp_path / "a.tif"))


@pytest.mark.parametrize("suffix", ["npy", "tif"])
@pytest.mark.parametrize(
    ("shape", "axis"),
    [
        ((20, 30, 16), 2),
        ((16, 30, 20), 0),
        ((61, 70, 20), 2),
        ((20, 70, 61), 0),
        ((30, 30, 29), 2),
        ((29, 30, 30), 0),
        ((60, 70, 20), None),
        ((30, 30, 40), None),
        ((8, 30, 8), None),
    ],
)
def test_the_bands_of_an_array_without_axes(tmp_path, suffix, shape, axis):
    path = save_array(tmp_path / f"a.{suffix}", cube := noise(shape))
    if axis is None:
        with pytest.raises(ValueError, match=rf"a\.{suffix}: its shape .* --axes"):
            open_image(path)
    else:
        assert_same(read_image(path), np.moveaxis(cube, axis, -1))
    assert_same(read_image(path, axes="YXC"), cube)
    assert_same(read_image(path, axes="cyx"), np.moveaxis(cube, 0, -1))
    assert_same(read_image(path, axes="XCY"), cube.transpose(2, 0, 1))
    assert_same(read_image(path, volume=True), cube)
    assert_same(read_image(path, axes="YXZ", volume=True), np.moveaxis(cube, -1, 0))


def test_the_bands_of_a_volume_without_axes(tmp_path):
    voxels = noise((2, 20, 30, 3))
    assert_same(read_image(save_array(tmp_path / "a.npy", voxels), volume=True), voxels)
    path = save_array(tmp_path / "b.npy", np.moveaxis(voxels, -1, 0))
    assert_same(read_image(path, volume=True), voxels)


@pytest.mark.parametrize("axes", ["", "YC", "YYX", "YXW", "TZYX", "YX", 3])
def test_axes_that_do_not_fit(tmp_path, axes):
    for suffix in ("npy", "tif"):
        with pytest.raises(ValueError, match="axes"):
            open_image(save_array(tmp_path / f"a.{suffix}", noise((5, 20, 30))), axes=axes)


@pytest.mark.parametrize(
    "options",
    [
        {"photometric": "rgb", "planarconfig": "separate"},  # as tifffile guesses for three
        {"metadata": None, **GREY},
        {"imagej": True},
        {"ome": True, **GREY},
        {"volumetric": True, "tile": (16, 16, 16), **GREY},
    ],
)
def test_any_stack_is_a_volume_on_request(tmp_path, options):
    tifffile.imwrite(tmp_path / "a.tif", stack := noise((3, 20, 33)), **options)
    assert_same(read_image(tmp_path / "a.tif", volume=True), stack)


def test_bands_are_slices_only_by_their_axes(tmp_path):
    path = write_geotiff(tmp_path / "a.tif", bands := noise((5, 20, 33)))
    with pytest.raises(ValueError, match=r"no slices.*--axes ZYX"):
        open_image(path, volume=True)
    assert_same(read_image(path, axes="ZYX", volume=True), bands)


def test_the_spacing_of_a_stack(tmp_path):
    stack, metadata = noise((5, 20, 33)), {"axes": "ZYX", "spacing": 2.5, "unit": "micron"}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 2), metadata=metadata)
    sizes = {"PhysicalSizeX": 0.25, "PhysicalSizeY": 0.5, "PhysicalSizeZ": 2500}
    metadata = {"axes": "ZYX", "PhysicalSizeZUnit": "nm", **sizes}
    tifffile.imwrite(tmp_path / "b.tif", stack, ome=True, metadata=metadata)
    for name in ("a.tif", "b.tif"):
        raster = open_image(tmp_path / name, volume=True)
        assert (raster.spacing, raster.geometry.unit) == ((2.5, 0.5, 0.25), "um")
        assert open_image(tmp_path / name).spacing == (0.5, 0.25)


@pytest.mark.parametrize(
    "options",
    [{"imagej": True, "truncate": True}, {"truncate": True}, {"imagej": True}, {"ome": True}],
)
@pytest.mark.parametrize("share", [0.2, 0.5, 0.9])
def test_a_cut_stack_is_refused(tmp_path, options, share):
    tifffile.imwrite(path := tmp_path / "a.tif", noise((6, 60, 80)), **options)
    os.truncate(path, int(share * path.stat().st_size))
    with pytest.raises(ValueError, match="cut short"):
        open_image(path)


def test_a_stack_with_fewer_pages_than_it_states_is_refused(tmp_path):
    note = {"description": "ImageJ=1.53t\nimages=6\nslices=6\n", "metadata": None}
    tifffile.imwrite(tmp_path / "a.tif", noise((5, 20, 33)), **note)
    with pytest.raises(ValueError, match="cut short"):
        open_image(tmp_path / "a.tif")


def save_scan(path, voxels, affine=AFFINE):
    """Save (planes, rows, columns) as NIfTI or NRRD."""
    if ".nii" in path.name:
        nibabel.save(nibabel.Nifti1Image(voxels.T, affine), path)
    else:
        lps = (LPS_TO_RAS @ affine)[:3]
        header = {"space": "LPS", "space directions": lps[:, :3].T, "space origin": lps[:, 3]}
        nrrd.write(str(path), voxels.T, header)
    return path


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd", "nhdr"])
def test_a_scan_is_a_volume_with_its_geometry(tmp_path, suffix):
    path = save_scan(tmp_path / f"a.{suffix}", voxels := noise((4, 9, 14), np.int16))
    raster = open_image(path)
    assert raster.volume
    assert_same(raster[1:3, 2:, :5], voxels[1:3, 2:, :5])
    np.testing.assert_allclose(raster.spacing, (3, 0.7, 0.5))
    np.testing.assert_allclose(raster.geometry.affine, AFFINE)
    assert_same(open_image(path, volume=False).frames()[2][...], voxels[2])
    if suffix == "nhdr":
        with pytest.raises(ValueError, match="only from a path"):
            open_image(path.read_bytes())
    else:
        assert_same(read_image(path.read_bytes()), voxels)


@pytest.mark.parametrize("suffix", ["nii", "nii.gz", "nrrd"])
def test_a_cut_scan_is_refused(tmp_path, suffix):
    path = save_scan(tmp_path / f"a.{suffix}", noise((9, 30, 40), np.int16))
    os.truncate(path, path.stat().st_size * 9 // 10)
    with pytest.raises(ValueError, match=r"cut short|damaged"):
        open_image(path)


def test_a_volume_streams_through_the_library(tmp_path, tile_bytes):
    voxels = noise((9, 30, 40), np.int16)
    raster = open_image(save_scan(tmp_path / "a.nii.gz", voxels))
    expected = cypix.glcm_features(voxels, volume=True)["contrast"]
    tile_bytes(20_000)
    assert cypix.glcm_features(raster, volume=raster.volume, workers=2)["contrast"] == expected


def test_gzip_that_is_no_scan():
    with pytest.raises(ValueError, match="no NIfTI"):
        open_image(gzip.compress(bytes(1000)))


@pytest.mark.parametrize("scaling", [(1, -1024), (0.25, 3.5)])
def test_nifti_values_are_in_the_units_of_the_data(tmp_path, scaling):
    image = nibabel.Nifti2Image(noise((14, 9, 4, 2), np.uint16), AFFINE)
    image.header.set_slope_inter(*scaling)
    nibabel.save(image, path := tmp_path / "a.nii")
    expected = nibabel.load(path).get_fdata().transpose(2, 1, 0, 3)
    np.testing.assert_array_equal(read_image(path), expected)
    assert open_image(path).names == ["frame1", "frame2"]


def test_nrrd_components_are_bands(tmp_path):
    voxels = noise((4, 9, 14, 3))
    directions = np.vstack([np.full(3, np.nan), np.eye(3)])
    nrrd.write(str(tmp_path / "a.nrrd"), voxels.T, {"space": "RAS", "space directions": directions})
    assert_same(read_image(tmp_path / "a.nrrd", "grey"), voxels)
    nrrd.write(str(tmp_path / "b.nrrd"), voxels.T)
    with pytest.raises(ValueError, match="--axes"):
        open_image(tmp_path / "b.nrrd")
    assert_same(read_image(tmp_path / "b.nrrd", axes="ZYXC"), voxels)


def test_scans_on_other_grids_are_told_apart(tmp_path):
    voxels = noise((4, 9, 14))
    scan = open_image(save_scan(tmp_path / "a.nii", voxels))
    assert grid_difference(scan, open_image(save_scan(tmp_path / "a.nrrd", voxels))) is None
    for change in (np.diag([-1, 1, 1, 1]), np.diag([1, 1, 1.1, 1])):
        other = open_image(save_scan(tmp_path / "b.nrrd", voxels, AFFINE @ change))
        assert "spacing, orientation" in grid_difference(scan, other)


def test_a_mask_for_each_slice(tmp_path):
    voxels, valid = noise((4, 9, 14), np.int16), noise((4, 9, 14)) > 99
    path = save_scan(tmp_path / "a.nii", voxels)
    expected = np.ma.array(voxels, mask=~valid)
    for mask in (valid, save_scan(tmp_path / "mask.nrrd", valid.view(np.uint8))):
        assert_same(read_image(path, mask=mask), expected)
        assert_same(open_image(path, mask=mask, volume=False).frames()[1][...], expected[1])
    with pytest.raises(ValueError, match="its mask has 3 planes"):
        open_image(path, mask=valid[:3])

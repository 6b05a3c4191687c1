import nibabel
import nrrd
import numpy as np
import pytest
import tifffile

from cypix.io import create_image, open_image, overlay, read_labels, write_image

LABELS = np.arange(4 * 6 * 8, dtype=np.uint8).reshape(4, 6, 8) // 64
AFFINE = np.array([[0, -0.7, 0, 10], [0.5, 0, 0, -20], [0, 0, 3, 30], [0, 0, 0, 1]])
SUFFIXES = ["nii.gz", "nrrd", "tif"]


def scan(folder, suffix, affine=AFFINE):
    path, spacing = folder / f"scan.{suffix}", np.linalg.norm(affine[:3, :3], axis=0)
    if suffix == "nrrd":
        space = {"space directions": affine[:3, :3].T, "space origin": affine[:3, 3]}
        nrrd.write(str(path), LABELS.T, {"space": "RAS", "space units": ["mm"] * 3, **space})
    elif suffix == "tif":
        metadata = {"axes": "ZYX", "spacing": spacing[2], "unit": "mm"}
        tifffile.imwrite(path, LABELS, imagej=True, resolution=1 / spacing[:2], metadata=metadata)
    else:
        image = nibabel.Nifti1Image(LABELS.T, affine)
        image.header.set_xyzt_units("mm")
        nibabel.save(image, path)
    return open_image(path, volume=True)


@pytest.mark.parametrize("source", SUFFIXES)
@pytest.mark.parametrize("target", SUFFIXES)
def test_labels_and_maps_keep_their_grid(tmp_path, source, target):
    like, path = scan(tmp_path, source), tmp_path / f"a.{target}"
    labels = np.ma.masked_equal(LABELS, 1)
    write_image(path, labels, like=like)
    assert read_labels(path, like=like).tolist() == labels.tolist()
    maps = {"a": LABELS[::2, ::2, ::2] / 2, "b": LABELS[::2, ::2, ::2] / 4}
    for dtype in ("f4", "f8"):
        write_image(path, {k: v.astype(dtype) for k, v in maps.items()}, like=like, step=2)
        found = open_image(path, volume=True)
        np.testing.assert_array_equal(found, np.stack(list(maps.values()), -1))
        millimetres = np.divide(found.spacing, 1000 if found.geometry.unit == "um" else 1)
        assert millimetres == pytest.approx((6, 1.4, 1))
        if "tif" not in (source, target):
            np.testing.assert_allclose(found.geometry.affine, AFFINE * (2, 2, 2, 1), atol=1e-6)
        assert target != "tif" or found.names == ["a", "b"]


def test_both_forms_of_a_nifti_are_kept_and_its_scale_is_not(tmp_path):
    source = nibabel.Nifti1Image(LABELS.T.astype("i2"), AFFINE)
    source.set_qform(np.diag([0.5, 0.7, 3, 1]), "scanner")
    source.header.set_slope_inter(2, -1000)
    nibabel.save(source, tmp_path / "ct.nii")
    write_image(tmp_path / "a.nii", LABELS, like=tmp_path / "ct.nii")
    found = nibabel.load(tmp_path / "a.nii")
    np.testing.assert_array_equal(found.get_fdata(), LABELS.T)
    for form in ("get_qform", "get_sform"):
        (ours, code), (theirs, wanted) = (
            getattr(each, form)(coded=True) for each in (found, source)
        )
        assert (ours.round(5).tolist(), code) == (theirs.round(5).tolist(), wanted)


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_labels_on_another_grid_are_refused(tmp_path, suffix):
    (tmp_path / "other").mkdir()
    other = scan(tmp_path / "other", suffix, AFFINE * (1, 1, 2, 1))
    with pytest.raises(ValueError, match="another spacing"):
        read_labels(other.path, like=scan(tmp_path, suffix))


@pytest.mark.parametrize("colours", [None, {1: 0xFF0000}])
def test_frames_are_written_one_by_one(tmp_path, colours):
    tifffile.imwrite(tmp_path / "film.tif", LABELS, imagej=True, metadata={"axes": "TYX"})
    film, path = open_image(tmp_path / "film.tif"), tmp_path / "a.tif"
    with create_image(
        path, film, shape=LABELS.shape, classes=[0, 1, 2], class_colours=colours
    ) as out:
        for i, frame in enumerate(LABELS):
            out.frame(i)[:, :] = frame
    with tifffile.TiffFile(path) as file:
        assert (file.series[0].axes, file.asarray().tolist()) == ("TYX", LABELS.tolist())
    assert read_labels(path, like=film.path).tolist() == LABELS.tolist()
    assert overlay(film, path, legend=False).size == (8, 6)

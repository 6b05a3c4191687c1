from pathlib import Path

import nibabel
import nrrd
import numpy as np
import pytest
import tifffile
from commands import assert_row, fail, succeed, table

import cypix
from cypix.features import Neighbors, radiomics

AFFINE = np.array([[0, -0.8, 0, 30], [0.7, 0, 0, -12], [0, 0, 2.5, 4], [0, 0, 0, 1]])
LESIONS = np.zeros((6, 24, 32), np.uint8)
LESIONS[1:5, 2:20, 2:12], LESIONS[1:4, 4:22, 20:30] = 1, 2
SCAN = (np.random.default_rng(0).normal(0, 40, LESIONS.shape) + 300.0 * LESIONS).astype(np.int16)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, volume in (("scan", SCAN), ("lesions", LESIONS)):
        nibabel.save(nibabel.Nifti1Image(volume.T, AFFINE), f"{name}.nii.gz")
        tifffile.imwrite(f"{name}.tif", volume, photometric="minisblack")


def test_the_radiomics_table_of_a_scan():
    succeed(
        "features scan.nii.gz --labels lesions.nii.gz --features radiomics --bin-width 25 -o t.csv"
    )
    features = radiomics(bin_width=25)
    expected = cypix.measure(SCAN, features, labels=LESIONS, volume=True)
    del expected["count"]
    for i, row in enumerate(table("t.csv")):
        found = {name: float(row[name]) for name in expected}
        assert found == pytest.approx({name: column[i] for name, column in expected.items()})
    assert (i, "contrast" in row) == (1, False)


@pytest.mark.parametrize("in_plane", [None, "separate", "pooled"])
def test_a_stack_is_a_volume_when_asked(in_plane):
    option = f"--in-plane {in_plane}" if in_plane else ""
    succeed(f"features scan.tif --volume --labels lesions.tif {option} -o t.csv")
    feature = cypix.features.GLCM()
    expected = cypix.measure(SCAN, feature, labels=LESIONS, volume=True, in_plane=in_plane)
    assert_row(table("t.csv")[1], {"contrast": expected["glcm_contrast"][1]})


def test_what_cannot_be_measured_in_a_volume():
    nibabel.save(nibabel.Nifti1Image(LESIONS.T, AFFINE * [1, 1, -1, 1]), "flipped.nii.gz")
    fail("features scan.nii.gz --labels flipped.nii.gz -o t.csv", "flipped.nii.gz")
    fail("features scan.nii.gz --features lbp -o t.csv", "only a 2-D definition")
    succeed("features scan.nii.gz --features lbp --in-plane separate -o t.csv")


def test_maps_keep_spacing_and_orientation():
    directions = np.diag([0.7, -0.8, 2.5])
    nrrd.write("other.nrrd", SCAN.T, {"space": "LPS", "space directions": directions})
    succeed("map scan.nii.gz other.nrrd --window 3x5x5 --features contrast -o out")
    expected = cypix.glcm_map(SCAN, (3, 5, 5), "contrast", volume=True)["contrast"]
    maps = nibabel.load("out/scan.nii.gz")
    np.testing.assert_allclose(maps.affine, AFFINE, atol=1e-6)
    np.testing.assert_array_equal(maps.get_fdata().T, expected)
    values, header = nrrd.read("out/other.nrrd")
    np.testing.assert_allclose(header["space directions"], directions)
    np.testing.assert_array_equal(values.T, expected)


def test_training_on_a_few_slices_of_a_volume():
    sparse = np.zeros_like(LESIONS)
    sparse[[1, 3]] = LESIONS[[1, 3]] + 1
    nibabel.save(nibabel.Nifti1Image(sparse.T, AFFINE), "sparse.nii.gz")
    succeed("train --image scan.nii.gz --labels sparse.nii.gz --unlabeled 0 -o m.cypix")
    model = cypix.load("m.cypix")
    assert (model.volume, model.spacing) == (True, pytest.approx((2.5, 0.8, 0.7)))
    succeed("predict m.cypix scan.nii.gz scan.tif -o out --probabilities p --preview view.png")
    labels = nibabel.load("out/scan.nii.gz")
    np.testing.assert_allclose(labels.affine, AFFINE, atol=1e-6)
    assert (labels.get_fdata().T == LESIONS + 1).mean() > 0.9
    np.testing.assert_array_equal(tifffile.imread("out/scan.tif"), labels.get_fdata().T)
    assert nibabel.load("p/scan.nii.gz").shape == (32, 24, 6, 3)


@pytest.mark.parametrize("suffix", [".tif", ".nii.gz"])
def test_a_flat_model_labels_and_is_tested_on_each_slice(suffix):
    model = cypix.PixelClassifier(Neighbors(3)).fit(SCAN[2], LESIONS[2], unlabeled=None)
    model.save("m.cypix")
    succeed(f"predict m.cypix scan{suffix} -o out{suffix} --probabilities p.tif --preview v.png")
    found = cypix.io.read_image(f"out{suffix}", volume=True)
    np.testing.assert_array_equal(found, model.predict(list(SCAN)))
    succeed(
        f"evaluate m.cypix --image scan{suffix} --labels lesions{suffix} --unlabeled none -o r.csv"
    )
    assert float(table("r.csv")[-1]["accuracy"]) == pytest.approx((found == LESIONS).mean())


def test_clustering_a_volume():
    succeed("cluster scan.tif --volume -k 3 -o out.tif --preview view.png")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), cypix.cluster(SCAN, 3, volume=True))
    assert Path("view.png").exists()

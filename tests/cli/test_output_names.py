"""Outputs are told from inputs on any file system."""

import os
from pathlib import Path, PureWindowsPath

import numpy as np
import pytest
from commands import fail, succeed
from rasters import write_geotiff

from cypix.workflows._paths import distinct_folders


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, photo):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", photo)


@pytest.mark.parametrize("inode", [0, 7])
def test_a_drive_that_gives_every_file_one_inode(monkeypatch, inode):
    real_stat = os.stat

    def stat(*arguments, **options):
        kind, (fields, extras) = real_stat(*arguments, **options).__reduce__()
        return kind((fields[0], inode, *fields[2:]), extras)

    monkeypatch.setattr(os, "stat", stat)
    for _ in range(2):
        succeed("map a.npy -o maps.npy")
    fail(f"map a.npy -o ../{Path.cwd().name}/a.npy", "also an input")


def test_inputs_on_several_drives():
    paths = [PureWindowsPath(each) for each in ("C:/scans/a.tif", "D:/scans/x/a.tif")]
    assert distinct_folders(paths) == [("C", "scans"), ("D", "scans", "x")]
    assert distinct_folders([paths[0], PureWindowsPath("C:/scans/x/a.tif")]) == [(), ("x",)]


def test_the_source_of_a_vrt_is_an_input(photo):
    write_geotiff("source.tif", photo)
    Path("a.vrt").write_text(
        '<VRTDataset rasterXSize="128" rasterYSize="96"><VRTRasterBand dataType="Byte" band="1">'
        '<SimpleSource><SourceFilename relativeToVRT="1">source.tif</SourceFilename></SimpleSource>'
        "</VRTRasterBand></VRTDataset>"
    )
    fail("map a.vrt -o source.tif", "also an input")

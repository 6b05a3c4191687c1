"""The ways to call a feature beside the plain function, and small calls beside their peers."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
import dask.array as da
import numpy as np
import tifffile
import xarray as xr
from bench_glcm import NOTE, PEER, ours, theirs
from harness import Row, in_turns, other_inputs, photographs
from scipy.spatial.distance import cdist
from skimage.feature import local_binary_pattern

import cypix
from cypix.features import GLCM
from cypix.workflows import map_files


def patch_rows() -> Iterator[Row]:
    patch = photographs(1024)[100:164, 100:164].copy()
    deep, _ = other_inputs(patch)["16-bit"]
    calls = partial(ours, deep), partial(theirs, cypix.quantize(deep), 32)
    job = "GLCM features of a 64x64 patch, 16-bit"
    yield Row(job, PEER, *in_turns(*calls, per=1000), unit="µs", note=NOTE)
    calls = (
        partial(cypix.circular_lbp, patch, mapping="riu2"),
        partial(local_binary_pattern, patch, 8, 1, "uniform"),
    )
    job, against = "Circular LBP riu2 of a 64x64 patch", "scikit-image local_binary_pattern"
    yield Row(job, against, *in_turns(*calls, per=1000), unit="µs")


def interface_rows(folder: Path) -> Iterator[Row]:
    image = photographs(1024)
    tifffile.imwrite(folder / "in.tif", image)
    lazy, labelled = da.from_array(image, chunks=512), xr.DataArray(image, dims=("y", "x"))
    ways = {
        "measure_map": lambda: cypix.measure_map(image, GLCM()),
        "xarray": lambda: cypix.glcm_map(labelled, 7),
        "Dask": lambda: dask.compute(cypix.glcm_map(lazy, 7), scheduler="synchronous"),
        "files": lambda: map_files(folder / "in.tif", folder / "out.tif"),
    }
    plain, *times = in_turns(lambda: cypix.glcm_map(image, 7), *ways.values(), per=image.size)
    for way, time in zip(ways, times, strict=True):
        note = "it reads a TIFF, and writes a compressed one" * (way == "files")
        yield Row(f"GLCM map, 5 features, 7x7, through {way}", "glcm_map", time, plain, note=note)


def distance_row() -> Row:
    table = cypix.lbp_histogram(photographs(1024), grid=(16, 16)).reshape(-1, 256)
    calls = partial(cypix.histogram_distance, table[:, None], table), partial(cdist, table, table)
    job, times = "Distances between all pairs of 256 histograms", in_turns(*calls, per=256**2)
    np.testing.assert_allclose(calls[0](), calls[1]())
    return Row(job, "SciPy cdist", *times, unit="ns/pair")


def rows() -> Iterator[Row]:
    yield from patch_rows()
    with TemporaryDirectory() as folder:
        yield from interface_rows(Path(folder))
    yield distance_row()

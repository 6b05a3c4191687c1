"""Peak memory of `cypix map` and `cypix predict` on a large GeoTIFF, and a check of their values.

    python benchmarks/scale_raster.py [SIDE]

At the default side of 12,000 it needs 6 GB of temporary disk, and 2 GB of memory for the check.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
from harness import Row, photographs

import cypix

ALLOWANCE = 500  # MB
FEATURES = ["contrast", "entropy"]

_CHECKED_ROWS = 512

# A child inherits its parent's peak, so a small process stands between this one and the command.
_METER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "cypix.cli", *sys.argv[1:]], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def rows(side: int = 12_000) -> Iterator[Row]:
    """The commands on a 16-bit scene with nodata, in compressed strips: the harder layout."""
    scene = photographs(side).astype(np.uint16) * 200 + 1
    scene[side // 3 : side // 2, : side // 4] = 0
    valid = scene > 0
    with tempfile.TemporaryDirectory() as name:
        source, result, saved = (Path(name, each) for each in ("in.tif", "out.tif", "model.cypix"))
        place = {"crs": "EPSG:32633", "transform": rasterio.Affine.scale(10, -10)}
        with rasterio.open(
            source, "w", "GTiff", side, side, 1, dtype="uint16", nodata=0, compress="lzw", **place
        ) as file:
            file.write(scene, 1)

        options = ["--window", 7, "--bins", 16, "--features", ",".join(FEATURES)]
        row = _measured(side, "map", source, *options, "-o", result)
        for band, feature in enumerate(FEATURES, 1):
            maps = cypix.glcm_map(scene, 7, feature, bins=16, mask=valid, workers=-1)
            _check(result, band, maps.pop(feature))
        yield row

        sample = photographs(512).astype(np.uint16) * 200 + 1
        quadrants = np.kron(np.uint8([[1, 2], [3, 4]]), np.ones((256, 256), np.uint8))
        model = cypix.PixelClassifier().fit(sample, quadrants, workers=-1)
        model.save(saved)
        row = _measured(side, "predict", saved, source, "-o", result)
        _check(result, 1, model.predict(scene, mask=valid, workers=-1).filled(255))
        yield row

        shares, top = Path(name, "probabilities.tif"), slice(0, _CHECKED_ROWS)
        row = _measured(side, "predict", saved, source, "-o", result, "--probabilities", shares)
        near = slice(0, 2 * _CHECKED_ROWS)  # all of them would not fit in memory
        expected = model.predict_proba(scene[near], mask=valid[near], workers=-1)[top]
        _check(shares, 1, expected[..., 0])
        note = row.note.replace("every value", f"each of its first {_CHECKED_ROWS} rows")
        yield replace(row, job=row.job.replace(",", " --probabilities,", 1), note=note)


def _measured(side: int, *arguments: object) -> Row:
    start = time.perf_counter()
    report = subprocess.check_output([sys.executable, "-c", _METER, *map(str, arguments)])
    seconds = time.perf_counter() - start
    peak = int(report.split()[-1]) * (1 if sys.platform == "darwin" else 1024) / 1e6
    job = f"cypix {arguments[0]}, {side:,} x {side:,} GeoTIFF"
    note = f"{seconds:.0f} s; every value equals the one computed in memory"
    return Row(job, "the allowance", peak, ALLOWANCE, "MB", 1, note)


def _check(path: Path, band: int, expected: np.ndarray) -> None:
    with rasterio.open(path) as file:
        for top in range(0, len(expected), 1024):
            found = file.read(band, window=((top, min(top + 1024, len(expected))), (0, file.width)))
            np.testing.assert_array_equal(found, expected[top : top + 1024])


if __name__ == "__main__":
    for each in rows(*map(int, sys.argv[1:])):
        print(f"{each.job}: {each.ours:.0f} of {each.peer} MB ({each.note})")

"""Results do not depend on the instruction set, the workers or the tiles."""

import os
import subprocess
import sys

import fingerprint
import numpy as np
import pytest

import cypix
import cypix_ext
from cypix._core import tiles as _tiles


def printed(kernels, *arguments):
    env = os.environ | {"CYPIX_KERNELS": kernels, "OMP_NUM_THREADS": "1"}
    return subprocess.check_output([sys.executable, *arguments], env=env, text=True).splitlines()


@pytest.mark.skipif(cypix_ext.INSTRUCTION_SET == "baseline", reason="needs AVX2")
def test_every_instruction_set_gives_the_same_bits():
    which = "from cypix_ext.lbp import circular; print(circular.__name__)"
    for kernels in ("baseline", "avx2"):
        assert printed(kernels, "-c", which) == [f"cypix_ext.lbp._circular_{kernels}"]
    baseline = printed("baseline", fingerprint.__file__)
    assert len(baseline) == len(fingerprint.CASES)
    levels = cypix_ext.INSTRUCTION_SETS
    for kernels in levels[1 : levels.index(cypix_ext.INSTRUCTION_SET) + 1]:
        assert printed(kernels, fingerprint.__file__) == baseline, kernels


@pytest.fixture
def tile_pixels(monkeypatch):
    """A function that limits tiles to so many pixels, whatever an operation costs."""
    plan = _tiles.plan

    def limit(pixels):
        def small_tiles(region, cost, workers=1):
            return plan(region, cost._replace(bytes=_tiles.TILE_BYTES / pixels), workers)

        monkeypatch.setattr(_tiles, "plan", small_tiles)

    return limit


@pytest.mark.parametrize("case", fingerprint.CASES)
def test_workers_and_tiles_give_the_same_bits(case, tile_pixels):
    for pixels, workers, images in [
        (2, 1, [fingerprint.picture(2, 3, "masked")]),
        (40, 2, [fingerprint.picture(5, 37, kind) for kind in ("u1", "f4")]),
        (300, 3, [fingerprint.picture(21, 43, kind) for kind in ("masked", "u2", "f8")]),
    ]:
        tile_pixels(10**6)
        whole = fingerprint.digest(case, images)
        tile_pixels(pixels)
        assert fingerprint.digest(case, images, workers) == whole, f"tiles of {pixels} pixels"


def test_the_limit_on_tiles_takes_effect(tile_pixels):
    shares = []
    tile_pixels(2)
    cypix.lbp(fingerprint.picture(3, 5), progress=shares.append)
    assert len(shares) >= 8


def test_a_digest_shows_the_last_bit():
    image = fingerprint.picture(3, 5, "f8")
    changed = image.copy()
    changed[1, 1] = np.nextafter(image[1, 1], 0)
    assert fingerprint.digest("Neighbors", [changed]) != fingerprint.digest("Neighbors", [image])


def test_every_public_name_is_in_the_fingerprint():
    covered = {case.split()[0] for case in fingerprint.CASES}
    measure_nothing = {"features", "load", "named", "Band", "Feature", "Tile"}
    assert {*cypix.__all__, *cypix.features.__all__} - measure_nothing == covered

"""Co-occurrence at its limits: long windows and offsets, memory, progress and interruption."""

import tracemalloc

import glcm_twin as twin
import numpy as np
import pytest
from glcm_twin import assert_close
from numpy.lib.stride_tricks import sliding_window_view
from strategies import noise

import cypix
from cypix._core import windows as engine
from cypix.features.glcm import measures as _glcm_measures

MAPPED = twin.NAMES[:-1]
FLOAT32 = 3e-7


def interrupt(*_):
    raise KeyboardInterrupt


class Discard:
    """A huge `out=` that keeps nothing."""

    shape, dtype, written = (20_000, 20_000), np.dtype(np.float32), 0

    def __setitem__(self, key, values):
        self.written += values.size


@pytest.mark.parametrize(
    ("window", "names", "bins"), [(7, MAPPED, 32), (15, MAPPED, 4096), (1023, MAPPED, 256)]
)
def test_a_tile_of_a_huge_map_takes_under_100_megabytes(window, names, bins):
    line = noise(np.random.default_rng(0), 20_000 * 1025, "u2")
    image = sliding_window_view(line, 20_000)[::1024][:20_000]
    out = {name: Discard() for name in names}
    tracemalloc.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            cypix.glcm_map(
                image, window, names, bins=bins, limits=(0, 65_535), out=out, progress=interrupt
            )
        assert tracemalloc.get_traced_memory()[1] < 100_000_000
    finally:
        tracemalloc.stop()
    assert 0 < out["energy"].written < image.size / 1000


@pytest.mark.parametrize("window", [1023, 2047])
def test_windows_and_offsets_may_exceed_the_image(window, photo):
    image = photo[:9, :14]
    settings = {"offsets": [(0, 13), (1, 1), (1023, 0), (-4095, 4095)], "combine": None}
    maps = cypix.glcm_map(image, window, "all", **settings)
    whole = cypix.glcm_features(image, "all", **settings)
    assert np.isnan(whole["energy"]).tolist() == [False, False, True, True]
    for y, x in [(0, 0), (4, 7), (8, 13)]:
        assert_close({name: maps[name][:, y, x] for name in maps}, whole, FLOAT32)


def test_a_long_offset_within_a_long_window():
    image = noise(np.random.default_rng(0), (2, 2100))
    settings = {"offsets": [(1, -1023)], "symmetric": False}
    maps = cypix.glcm_map(image, (3, 2047), "all", **settings)
    for x in (0, 1023, 1050, 2099):
        levels = cypix.quantize(image[:, max(x - 1023, 0) : x + 1024])
        expected = twin.features(levels, 32, **settings)
        assert_close({name: maps[name][0, x] for name in maps}, expected, FLOAT32)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"bins": 65_537}, "65536"),
        ({"distances": [4096]}, "4095"),
        ({"offsets": [(0, -4096)]}, "4095"),
        ({"distances": range(1, 1026)}, "4096 offsets"),
    ],
)
def test_past_a_limit_is_refused_before_allocating(settings, message):
    endless = np.broadcast_to(np.uint8(0), (2**24, 2**24))
    for call in (cypix.glcm, cypix.glcm_features, lambda x, **k: cypix.glcm_map(x, 3, **k)):
        with pytest.raises(ValueError, match=message):
            call(endless, **settings)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_maps_progress_rises_to_one(workers, photo, tile_bytes):
    tile_bytes(20_000)
    seen = []
    cypix.glcm_map(photo, 5, workers=workers, progress=seen.append)
    assert len(seen) > 4
    assert seen == sorted(seen)
    assert seen[-1] == 1


@pytest.mark.parametrize(("name", "bins"), [("contrast", 32), ("energy", 32), ("energy", 4096)])
def test_a_large_window_can_be_interrupted_within_one_tile(name, bins, monkeypatch):
    monkeypatch.setattr(engine, "checkpoint", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cypix.glcm_map(np.zeros((1024, 1024), np.uint8), 2047, name, bins=bins, step=700)


def test_mcc_can_be_interrupted_within_one_matrix(monkeypatch):
    monkeypatch.setattr(_glcm_measures, "checkpoint", interrupt)
    image = noise(np.random.default_rng(0), (500, 500), "u2")
    settings = {"bins": 20_000, "offsets": [(0, 1)]}
    assert cypix.glcm_features(image, "energy", **settings)["energy"] > 0
    with pytest.raises(KeyboardInterrupt):
        cypix.glcm_features(image, "mcc", **settings)

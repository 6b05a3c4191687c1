"""What a long-running program relies on: threads, forks, interruption and bounded memory."""

import gc
import os
import subprocess
import sys
import threading
import time
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from model_files import fitted_models
from scenes import stripes

import cypix
from cypix._core.threads import run
from cypix.features import BoxMeans, Neighbors

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def python(code):
    """What a new interpreter prints. The timeout turns a hang into a failure."""
    paths = [str(Path(__file__).parent), *filter(None, [os.environ.get("PYTHONPATH")])]
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(paths)}
    return subprocess.check_output([sys.executable, "-c", code], text=True, env=env, timeout=300)


@pytest.fixture(scope="module")
def models():
    return fitted_models()


@pytest.fixture(scope="module")
def maps(models):
    """Calls that fill an image, by name, each with the dtype of its result."""
    return {
        "quantize": (cypix.quantize, "u1"),
        "lbp": (cypix.lbp, "u1"),
        "circular_lbp": (cypix.circular_lbp, "u1"),
        "lbp_variance": (cypix.lbp_variance, "f4"),
        "glcm_map": (map_of(cypix.glcm_map, "entropy"), "f4"),
        "rdm_map": (map_of(cypix.rdm_map, "lde"), "f4"),
        "predict": (models["pixel-default"][0].predict, "?"),
        "cluster": (
            lambda image, **options: cypix.cluster(image, features=BoxMeans(), **options),
            "u1",
        ),
    }


def map_of(function, name):
    def call(image, out=None, **options):
        return function(image, 3, name, out=None if out is None else {name: out}, **options)[name]

    return call


MAPS = [
    "quantize",
    "lbp",
    "circular_lbp",
    "lbp_variance",
    "glcm_map",
    "rdm_map",
    "predict",
    "cluster",
]


def test_importing_loads_numpy_and_nothing_else():
    loaded = python(
        "import sys, numpy; before = set(sys.modules)\n"
        "import cypix; from cypix import *\n"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before})"
    )
    others = {name for name in loaded.split() if "cython" not in name} - sys.stdlib_module_names
    assert others - {"numpy"} == {"cypix", "cypix_ext"}


def test_first_use_from_many_threads_at_once():
    code = (
        "import cypix, concurrent.futures as f, sys; sys.setswitchinterval(1e-5)\n"
        "names = ['load', 'features', 'cluster', 'lbp', 'PixelClassifier', 'TextureClassifier']\n"
        "print(len(set(f.ThreadPoolExecutor(12).map(lambda n: getattr(cypix, n), names * 2))))"
    )
    assert python(code).strip() == "6"


def test_threads_share_a_model(models):
    with ThreadPoolExecutor(4) as pool:
        for model, asked in models.values():
            for found in pool.map(model.predict, [asked] * 12):
                np.testing.assert_array_equal(found, model.predict(asked))


@posix
def test_threads_then_a_fork_then_threads_again():
    code = """
import os, numpy as np, cypix
image = np.random.default_rng(0).integers(0, 256, (128, 384), np.uint8)
strokes = np.zeros_like(image)
strokes[:, 50:60], strokes[:, 300:310] = 1, 2
model = cypix.PixelClassifier().fit(image, strokes, unlabeled=0, workers=2)
work = lambda: [model.predict(image, workers=2), *cypix.glcm_map(image, 7, workers=2).values()]
before = work()
if not (child := os.fork()):
    os._exit(7 * np.array_equal(work(), before))
print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
"""
    assert python(code).strip() == "7"


@posix
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_stops_work_that_would_take_many_minutes(workers):
    code = f"""
import os, signal, threading, numpy as np, cypix
signal.signal(signal.SIGINT, signal.default_int_handler)
endless = np.broadcast_to(np.arange(10**6).astype("u1"), (10**6, 10**6))
for call in cypix.glcm_features, cypix.lbp_histogram, cypix.rdm_features:
    side = 10**4 if call is cypix.rdm_features else 10**6
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    try:
        timer.start()
        call(endless[:side, :side], workers={workers})
    except KeyboardInterrupt:
        timer.join()
        print(threading.active_count())
"""
    assert python(code).split() == ["1", "1", "1"]


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", MAPS)
def test_progress_rises_to_one_in_the_callers_thread(maps, name, workers, photo, tile_bytes):
    tile_bytes(20_000)
    calls = []
    maps[name][0](
        photo, workers=workers, progress=lambda s: calls.append((s, threading.get_ident()))
    )
    shares, threads = zip(*calls, strict=True)
    assert list(shares) == sorted(shares)
    assert 0 <= shares[0] < 0.9
    assert shares[-1] == 1
    assert set(threads) == {threading.get_ident()}


@pytest.mark.parametrize("features", [None, Neighbors()])
def test_progress_of_fitting(features):
    shares = []
    cypix.PixelClassifier(features).fit(*stripes(32)[:2], progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1


def test_ctrl_c_while_a_thread_starts_waits_for_its_task(monkeypatch):
    begun, finished, start = threading.Event(), [], threading.Thread.start

    def task(number):
        begun.set()
        time.sleep(0.05)
        finished.append(number)

    def interrupted_start(thread):
        start(thread)
        begun.wait()
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        list(run(task, range(4), workers=2))
    assert finished == [0]


def test_an_error_in_progress_ends_the_call_and_its_threads(photo, tile_bytes):
    tile_bytes(20_000)
    threads = threading.active_count()
    with pytest.raises(ZeroDivisionError):
        cypix.glcm_map(photo, 7, workers=2, progress=lambda _: 1 / 0)
    assert threading.active_count() == threads


@pytest.mark.parametrize("name", MAPS[:-1])
def test_a_result_too_large_for_memory_raises_memory_error(maps, name):
    with pytest.raises(MemoryError):
        maps[name][0](np.broadcast_to(np.uint8(0), (2**29, 2**29)))


@pytest.mark.parametrize("name", MAPS)
def test_memory_maps_in_and_out_need_the_memory_of_a_tile(maps, name, photo, tmp_path, tile_bytes):
    call, dtype = maps[name]
    peaks = []
    # A model's memory levels off later: once a tile has its wide halo on all four sides, and the
    # grid on which pixels are sampled has all its cells.
    sizes = ((8, 6), (16, 9)) if name in ("predict", "cluster") else ((5, 4), (9, 8))
    for repeats in sizes:
        image = np.tile(photo, repeats)
        np.save(tmp_path / f"{repeats}.npy", image)
        source = np.load(tmp_path / f"{repeats}.npy", mmap_mode="r")
        out = np.lib.format.open_memmap(tmp_path / f"{repeats}-out.npy", "w+", dtype, image.shape)
        tile_bytes(16_000_000)
        expected = call(image)
        tile_bytes(1_000_000)
        tracemalloc.start()
        assert call(source, out=out) is out
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        np.testing.assert_array_equal(out, expected)
    assert peaks[1] - peaks[0] < 0.5 * image.size


def test_calls_leave_nothing_behind(models, photo):
    def calls(count):
        for _ in range(count):
            for call in cypix.glcm_features, cypix.rdm_features, cypix.lbp_histogram:
                call(photo[:9, :9])
            for name in "neighbors", "pixel-neighbors", "pixel-default":
                models[name][0].predict(models[name][1])
        # The interpreter's cache of attributes holds up to 4,096 names, and fills only slowly.
        (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(photo)

    (blocks, references), after = calls(100), calls(200)
    assert after[0] - blocks < 100
    assert after[1] == references

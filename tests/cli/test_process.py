"""What only a real process shows: its terminal, its signals, and what it has installed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from rasters import write_geotiff

import cypix

ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(cypix.__file__).parents[1])}
MAP = [sys.executable, "-m", "cypix.cli", "map", "in.tif", "-o", "out.tif"]

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(code):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=ENVIRONMENT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("missing", ["click", "rasterio"])
def test_a_missing_extra_is_named(photo, missing):
    write_geotiff("in.tif", photo)
    done = python(
        f"import sys; sys.modules[{missing!r}] = None\n"
        f"import cypix.cli; sys.exit(cypix.cli.main({MAP[3:]}))"
    )
    assert done.returncode == 1
    (line,) = done.stderr.splitlines()
    assert missing in line
    assert 'pip install ".[cli]"' in line


def test_a_missing_system_library_is_one_line(photo):
    write_geotiff("in.tif", photo)
    Path("rasterio.py").write_text("raise ImportError('libexpat.so.1: cannot open shared object')")
    done = subprocess.run(MAP, env=ENVIRONMENT, capture_output=True, text=True, check=False)
    (line,) = done.stderr.splitlines()
    assert (done.returncode, "libexpat" in line) == (1, True)


def test_a_terminal_shows_progress(photo):
    write_geotiff("in.tif", photo)
    cypix.PixelClassifier(cypix.features.Neighbors(1)).fit(photo, photo > 128).save("m.cypix")
    command = [*MAP[:3], "predict", "m.cypix", *MAP[4:]]
    terminal = ENVIRONMENT | {"TTY_COMPATIBLE": "1", "TERM": "xterm"}
    done = subprocess.run(command, env=terminal, capture_output=True, check=True)
    assert re.search(rb"Labelling.*100%", done.stderr)


@posix
@pytest.mark.parametrize(
    ("name", "moment"),
    [("SIGINT", "ImageWriter.__setitem__"), ("SIGTERM", "os.fsync"), ("SIGHUP", "os.fsync")],
)
def test_a_stopped_command_leaves_nothing(photo, name, moment):
    # The signal comes while threads write tiles, or once the draft is complete.
    write_geotiff("in.tif", np.tile(photo, (8, 8)))
    done = python(
        "import os, signal, sys, time, cypix.cli\n"
        "from cypix.io import ImageWriter\n"
        f"signal.signal(signal.{name}, signal.SIG_DFL)\n"
        f"{moment} = lambda *_: (os.kill(os.getpid(), signal.{name}), time.sleep(0.2))\n"
        f"sys.exit(cypix.cli.main({MAP[3:]}))"
    )
    assert (done.returncode, done.stderr.strip()) == (130, "cypix: interrupted")
    assert os.listdir() == ["in.tif"]


@posix
def test_a_full_disk_is_no_success(photo):
    write_geotiff("in.tif", photo)
    done = python(
        "import resource, sys, cypix.cli\n"
        "sys.dont_write_bytecode = True\n"  # the limit would cut cached imports short
        "resource.setrlimit(resource.RLIMIT_FSIZE, (90_000, 90_000))\n"
        f"sys.exit(cypix.cli.main({MAP[3:]}))"
    )
    assert done.returncode == 1
    assert "could not be written" in done.stderr.splitlines()[-1]
    assert os.listdir() == ["in.tif"]


@posix
def test_a_log_behind_standard_output_is_not_replaced(photo):
    write_geotiff("in.tif", photo)
    Path("log").write_text("kept")
    with Path("log").open("a") as log:
        command = [*MAP[:3], "features", "in.tif", "-o", "/dev/stdout"]
        done = subprocess.run(command, env=ENVIRONMENT, stdout=log, check=False)
    assert done.returncode == 1
    assert Path("log").read_text() == "kept"


@posix
def test_training_on_more_files_than_may_be_open(photo):
    for name, pixels in (("images", photo[:8, :16]), ("masks", np.uint8(photo[:8, :16] > 128))):
        Path(name).mkdir()
        for i in range(80):
            write_geotiff(f"{name}/{i}.tif", pixels)
    done = python(
        "import resource, sys, cypix.cli\n"
        "resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))\n"
        "sys.exit(cypix.cli.main('train --image images --labels masks -o m.cypix'.split()))"
    )
    assert (done.returncode, done.stderr) == (0, "")

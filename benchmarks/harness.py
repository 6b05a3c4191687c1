"""What the benchmarks share: inputs, a timer, and the rows of their report."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import skimage.data


@dataclass
class Row:
    """One comparison. Both figures are in `unit`, and less is better.

    `target` is the least `peer / ours` that the project aims for. A `headline` row is among
    the few that open the page.
    """

    job: str
    against: str
    ours: float
    peer: float
    unit: str = "ns/pixel"
    target: float | None = None
    note: str = ""
    headline: bool = False

    @property
    def ratio(self) -> float:
        return self.peer / self.ours


@dataclass
class Cell:
    """One time in a grid, in nanoseconds a pixel."""

    row: str
    column: str
    time: float


def photographs(side: int) -> np.ndarray:
    """Brick, grass, gravel and camera, tiled to a uint8 square."""
    pictures = [getattr(skimage.data, name)() for name in ("brick", "grass", "gravel", "camera")]
    half = min(side // 2, 512)
    a, b, c, d = (picture[:half, :half] for picture in pictures)
    repeats = -(-side // (2 * half))
    return np.tile(np.block([[a, b], [c, d]]), (repeats, repeats))[:side, :side].copy()


def other_inputs(image: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray | None]]:
    """(image, mask) for the common cases besides a whole 8-bit photograph."""
    rng = np.random.default_rng(0)
    rows, columns = np.indices(image.shape)
    disc = np.hypot(rows / image.shape[0] - 0.5, columns / image.shape[1] - 0.5) < 0.5
    fine = rng.integers(0, 256, image.shape, np.uint16)
    return {
        "16-bit": (image.astype(np.uint16) * 256 + fine, None),
        "float32": (image.astype(np.float32) / 255, None),
        "masked": (image, disc & (rng.random(image.shape) < 0.99)),
        "noise": (rng.integers(0, 256, image.shape, np.uint8), None),
    }


def best_time(call: Callable[[], object], seconds: float = 0.5) -> float:
    """The fastest call, in nanoseconds, of two or as many more as fit in `seconds`."""
    times: list[int] = []
    while len(times) < 2 or sum(times) < seconds * 1e9:
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return min(times)


def in_turns(*calls: Callable[[], object], per: float = 1) -> list[float]:
    """Each call's best time over `per`. They take turns, so a busy spell does not favour one."""
    rounds = [[best_time(call, 0.05) for call in calls] for _ in range(12)]
    return (np.min(rounds, 0) / per).tolist()


def two_workers(job: str, function: Callable[..., object], image: np.ndarray) -> Row:
    """`workers=2` against one. Two processes with half each show what the machine can give."""
    with ProcessPoolExecutor(2, initializer=_keep, initargs=(function, image)) as pool:
        calls = [partial(function, image, workers=n) for n in (1, 2)]
        calls.append(lambda: list(pool.map(_half, (0, 1))))
        rounds = np.array([[best_time(call, 0) for call in calls] for _ in range(20)])
    one, two, apart = rounds.min(axis=0) / image.size
    typical = np.median(rounds[:, 0] / rounds[:, 1])
    note = f"{typical:.2f} in the median round; two separate processes at best {one / apart:.2f}"
    return Row(f"{job}, two workers", "one worker", two, one, target=1.7, note=note)


_kept: list[Any] = []


def _keep(function: Callable[..., object], image: np.ndarray) -> None:
    _kept[:] = function, np.array_split(image, 2)


def _half(number: int) -> None:
    function, halves = _kept
    function(halves[number])


def data_folder() -> Path:
    """The folder of real data sets."""
    if not os.environ.get("CYPIX_DATA"):
        raise SystemExit("this benchmark needs real data: set CYPIX_DATA to its folder")
    return Path(os.environ["CYPIX_DATA"])

"""The time of the five-feature co-occurrence map by window, bins and type of input.

Beside the grid, rows hold the steepest steps between neighbouring settings to their targets.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping
from functools import partial
from itertools import pairwise

import numpy as np
from harness import Cell, Row, best_time, other_inputs, photographs

import cypix

SHOWN_WINDOWS = (3, 7, 15, 31, 63)
WINDOWS = range(3, 64, 2)
BINS = (8, 16, 32, 64, 128, 256)
MOMENTS = ["contrast", "correlation"]
ROUNDS = 2


def timed(calls: Mapping[Hashable, Callable[[], object]], pixels: int) -> dict:
    """Each call's best time a pixel. They take turns, so a busy spell does not favour one."""
    rounds = [[best_time(call, 0) for call in calls.values()] for _ in range(ROUNDS)]
    return dict(zip(calls, (np.min(rounds, 0) / pixels).tolist(), strict=True))


def rows() -> Iterator[Cell | Row]:
    image = photographs(512)
    ours = partial(partial, cypix.glcm_map)
    settings = [(w, 32) for w in WINDOWS] + [(w, bins) for w in SHOWN_WINDOWS for bins in BINS]
    calls = {(window, bins): ours(image, window, bins=bins) for window, bins in settings}
    inputs = other_inputs(image)
    for name, (other, mask) in inputs.items():
        calls |= {(window, name): ours(other, window, mask=mask) for window in SHOWN_WINDOWS}
    calls |= {
        "all": ours(image, 7, "all"),
        7: ours(image, 7, MOMENTS),
        63: ours(image, 63, MOMENTS),
    }
    time = timed(calls, image.size)

    for window in SHOWN_WINDOWS:
        for column in (*BINS, *inputs):
            title = column if column in inputs else f"{column} bins"
            yield Cell(f"{window}x{window}", title, time[window, column])

    def steepest(steps: list[tuple]) -> tuple:
        return max(steps, key=lambda step: time[step[1]] / time[step[0]])

    job = "GLCM map, 5 features"
    a, b = steepest([((small, 32), (large, 32)) for small, large in pairwise(WINDOWS)])
    note = "the steepest step between windows up to 63x63"
    yield Row(
        f"{job}, {b[0]}x{b[0]}", f"{a[0]}x{a[0]}", time[b], time[a], target=1 / 1.5, note=note
    )
    a, b = steepest([((w, few), (w, many)) for w in SHOWN_WINDOWS for few, many in pairwise(BINS)])
    job_b, note = f"{job}, {b[0]}x{b[0]}, {b[1]} bins", "the steepest step between bins up to 256"
    yield Row(job_b, f"{a[1]} bins", time[b], time[a], target=1 / 1.5, note=note)
    yield Row(f"{job}, 31x31", "15x15", time[31, 32], time[15, 32], target=1 / 2.5)
    yield Row(
        "GLCM map, all 23 features, 7x7", "5 features", time["all"], time[7, 32], target=1 / 5
    )
    yield Row("GLCM map, contrast and correlation, 63x63", "7x7", time[63], time[7], target=1 / 1.3)

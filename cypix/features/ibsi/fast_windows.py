"""Faster ways to the runs, zones and dependences of windows, whose tables have a limited size."""

import math
from functools import partial

import numpy as np

from cypix._core.pairs import DIRECTIONS
from cypix._core.tiles import Cost
from cypix.features.ibsi.counts import Counts, log_table
from cypix.features.ibsi.windows import PIXELS_A_CALL, Padded, WindowKernel
from cypix_ext.ibsi import run_windows, window_batches

MOST_ENTRIES = 2**22  # in a table by level and size; with more, `Counts` takes each window alone
MOST_SPREAD = 2**11  # pixels; in larger windows, union-find beats the spreading of labels
MOST_PLACES = 2**16  # the kernels count a window's pixels in 16 bits


def fastest_counts(
    family: str, bins: int, directions: int, window: tuple[int, ...]
) -> type[Counts]:
    """The class that measures a family soonest.

    The choice rests on the settings alone, so that tiles change no bits.
    """
    if window and _batch_canvas((1, *window)[-3:], directions)[-1] <= MOST_PLACES:
        if family == "glrlm" and math.prod(_run_table(bins, directions, window)) <= MOST_ENTRIES:
            return SlidingRuns
        is_batched = family == "gldm" or (family == "glszm" and math.prod(window) <= MOST_SPREAD)
        if is_batched and math.prod(_batch_table(family, bins, directions, window)) <= MOST_ENTRIES:
            return BatchedWindows
    return Counts


class SlidingRuns(Counts):
    """Run-length features, whose windows update the counts of the window before."""

    def cost(self) -> Cost:
        lanes, face = _lanes(self.directions), math.prod(self.window[:-1])
        nanoseconds = lanes * (face + 2 * min(self.levels.bins, math.prod(self.window)))
        return Cost(self.halo, 64 + 4 * lanes + 8 * len(self.columns), nanoseconds)

    def windows_a_call(self, padded: Padded) -> int:
        # Each call fills its first window anew, which must not take most of the time.
        return max(PIXELS_A_CALL // math.prod(padded.window), 4 * padded.window[-1])

    def window_kernel(self, padded: Padded) -> WindowKernel:
        *sides, columns = padded.window
        shape = _run_table(self.levels.bins, self.directions, padded.window)
        # No direction may lead to an earlier column. Spare lanes get no room, and so no runs.
        steps = np.zeros((shape[-1], 3), np.intp)
        steps[: self.directions] = DIRECTIONS[3][: self.directions]
        steps[steps[:, 2] < 0] *= -1

        canvas, face = padded.array.ravel(), np.indices(sides).reshape(2, -1, 1)
        lengths = np.ones((2, canvas.size, len(steps)), np.uint16)
        room = np.full((2, face.shape[1], len(steps)), max(padded.window), np.uint16)
        for way, along in enumerate((-steps, steps)):
            run_windows.measure_runs(canvas, padded.flat(*along[: self.directions].T), lengths[way])
            for at, side, step in zip(face, sides, along.T, strict=False):
                to_edge = np.where(step > 0, side - at, at + 1)
                room[way] = np.where(step, np.minimum(room[way], to_edge), room[way])
        room[..., self.directions :] = 0
        across = np.where(steps[:, 2], np.arange(1, columns + 1)[:, None], max(padded.window))
        return partial(
            run_windows.of_windows,
            canvas=canvas,
            face=padded.flat(*face[..., 0], np.array(0)),
            lengths=lengths,
            room=room,
            across=across.astype(np.uint16),
            table=np.zeros(shape, np.uint16),
            slot_of=np.zeros(self.levels.bins + 1, np.int32),
            lists=np.empty((2, shape[0]), np.int32),
            by_length=np.zeros(shape[1:], np.int32),
            logs=log_table(),
            merged=self.merged,
        )


class BatchedWindows(Counts):
    """Zone or dependence features, whose windows are measured side by side in vectors."""

    def nanoseconds_a_pixel(self) -> float:
        return super().nanoseconds_a_pixel() / 2

    def windows_a_call(self, padded: Padded) -> int:
        batch = window_batches.WINDOWS_A_BATCH
        return batch * math.ceil(super().windows_a_call(padded) / batch)

    def window_kernel(self, padded: Padded) -> WindowKernel:
        shape = _batch_table(self.family, self.levels.bins, self.directions, padded.window)
        plane, row, margin, size = _batch_canvas(padded.window, self.directions)
        z, y, x = np.indices(padded.window, np.intp).reshape(3, -1)
        return partial(
            window_batches.of_windows,
            are_zones=self.family == "glszm",
            levels=padded.array.astype(np.uint16).ravel(),
            offsets=padded.flat(z, y, x),
            places=margin + z * plane + y * row + x,
            strides=(plane, row),
            directions=self.directions,
            canvases=np.zeros((3, size, window_batches.WINDOWS_A_BATCH), np.uint16),
            counts=np.zeros(shape, np.uint16),
            is_counted=np.zeros((shape[0] + 1, shape[1]), np.uint8),
            by_size=np.zeros(shape[1:], np.int32),
            logs=log_table(),
        )


def _batch_canvas(window: tuple[int, ...], directions: int) -> tuple[int, int, int, int]:
    """The strides of planes and rows, which end in zeros; the zeros at each end; and the size."""
    row = window[2] + 1
    plane = (window[1] + 1) * row
    margin = row + 1 + (plane if directions == 13 else 0)
    return plane, row, margin, window[0] * plane + 2 * margin


def _batch_table(
    family: str, bins: int, directions: int, window: tuple[int, ...]
) -> tuple[int, int, int]:
    """Levels and sizes, both from 0, and lanes."""
    largest = math.prod(window) if family == "glszm" else 2 * directions + 1
    return bins + 1, largest + 1, window_batches.MATRICES_AT_ONCE


def _lanes(directions: int) -> int:
    return 4 if directions == 4 else 16


def _run_table(bins: int, directions: int, window: tuple[int, ...]) -> tuple[int, int, int]:
    """Slots, lengths and lanes. A level keeps its slot until the window has finished a move."""
    return min(bins, 2 * math.prod(window)) + 1, max(window) + 2, _lanes(directions)

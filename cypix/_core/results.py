"""Where the tiler's results go: new arrays or the caller's `out=`, with invalid pixels marked."""

import math
import threading
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array, Box

PLANES, ROWS, COLUMNS, BANDS = -3, -2, -1, -4


class Output(NamedTuple):
    """An image to fill. Its `axes` are sizes, or names such as `ROWS` for the input's.

    `labels` says that its values are classes, to be masked where invalid even if they are floats.
    """

    dtype: Any
    axes: tuple[int, ...] = (ROWS, COLUMNS)
    labels: bool = False

    @property
    def marks_with_nan(self) -> bool:
        """Whether invalid pixels become NaN, as opposed to masked."""
        return np.dtype(self.dtype).kind == "f" and not self.labels

    def arranged(self, spatial: Sequence[Any], bands: Any, other: Callable[[int], Any]) -> Any:
        """One item an axis: those given for the input's axes, and `other(size)` for the rest."""
        return tuple(
            bands if axis == BANDS else spatial[axis] if axis < 0 else other(axis)
            for axis in self.axes
        )


class Sink:
    """One output while its tiles are written, from any thread.

    `array` is None, a NumPy array, or anything with `shape`, `dtype` and slice assignment, such
    as a file. That gets masked arrays where a tile of codes or labels has invalid pixels.
    """

    def __init__(self, output: Output, region: Box, bands: int, array: Any, masked: bool):
        self.output = output
        self.axes = [range(side.start, side.stop, side.step or 1) for side in region]
        self.dtype = np.dtype(output.dtype)
        shape = output.arranged([len(axis) for axis in self.axes], bands, int)
        self.array = (
            np.empty(shape, self.dtype) if array is None else _checked(array, shape, self.dtype)
        )
        self.in_memory = isinstance(self.array, np.ndarray)
        self.direct = (
            self.in_memory
            and output.axes[-1] != BANDS
            and self.array.flags.aligned
            and self.array.strides[-1] == self.dtype.itemsize
        )
        depth = math.prod(axis for axis in output.axes if axis > 0)
        self.scratch_bytes = 0 if self.direct else depth * self.dtype.itemsize
        self.lock = threading.Lock()
        self.mask: Array | None = None
        if np.ma.isMA(array):
            array.mask = False
            self.mask = np.ma.getmaskarray(array)
        elif self.in_memory and masked and not output.marks_with_nan:
            self.mask = np.zeros(shape, bool)

    def _key(self, core: Box, band: int) -> tuple[Any, ...]:
        spatial = [
            slice(axis.index(side.start), (side.stop - 1 - axis.start) // axis.step + 1)
            for axis, side in zip(self.axes, core, strict=True)
        ]
        return self.output.arranged(spatial, band, lambda size: slice(0, size))

    def open(self, core: Box, band: int) -> Array:
        """The array into which to compute a core."""
        key = self._key(core, band)
        if self.direct:
            return np.asarray(self.array)[key]
        return np.empty([s.stop - s.start for s in key if isinstance(s, slice)], self.dtype)

    def close(self, core: Box, band: int, values: Array, invalid: Array | None) -> None:
        """Store what `open` gave, with its `invalid` pixels marked."""
        key = self._key(core, band)
        if invalid is not None:
            sides = [axis for axis in self.output.axes if axis != BANDS]
            invalid = invalid[tuple(slice(None) if axis < 0 else None for axis in sides)]
            if self.dtype.kind == "f":
                np.copyto(values, np.nan, where=invalid)
            else:
                values *= ~invalid  # unlike a masked copy, this is vectorised
        with self.lock:
            if invalid is not None and not self.output.marks_with_nan:
                if not self.in_memory:
                    values = np.ma.MaskedArray(values, np.broadcast_to(invalid, values.shape))
                elif self.mask is not None or invalid.any():
                    if self.mask is None:
                        self.mask = np.zeros(self.array.shape, bool)
                    self.mask[key] = invalid
            if not self.direct:
                (np.asarray(self.array) if self.in_memory else self.array)[key] = values

    def result(self) -> Any:
        """The finished output."""
        if self.mask is None or np.ma.isMA(self.array):
            return self.array
        return np.ma.MaskedArray(self.array, self.mask)


def _checked(array: Any, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    if not all(hasattr(array, name) for name in ("shape", "dtype", "__setitem__")):
        raise TypeError(f"out must be an array of shape {shape}, not {type(array).__name__}")
    if tuple(array.shape) != shape or array.dtype != dtype:
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}, "
            f"not {tuple(array.shape)} and {array.dtype}"
        )
    if isinstance(array, np.ndarray) and not array.flags.writeable:
        raise ValueError("out is read-only: give a writable array")
    return array


def check_apart(outputs: Sequence[Any], inputs: Sequence[Any]) -> None:
    """Refuse outputs that overlap an input or each other: later tiles would read results."""
    given = [array for array in outputs if array is not None]
    for i, array in enumerate(given):
        if any(_overlap(array, other) for other in (*inputs, *given[:i])):
            raise ValueError("out overlaps the input or another output: give an array of its own")


def _overlap(one: Any, other: Any) -> bool:
    if not (isinstance(one, np.ndarray) and isinstance(other, np.ndarray)):
        return one is other
    first, second = _mapping(one), _mapping(other)
    if first is None or second is None or first is second or first.filename != second.filename:
        return np.shares_memory(one, other)
    ends = [each.offset + each.nbytes for each in (first, second)]
    return bool(max(first.offset, second.offset) < min(ends))


def _mapping(array: Any) -> Any:
    """The memory map of a named file that `array` is a view of, if any."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array if getattr(array, "filename", None) else None

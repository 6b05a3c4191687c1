"""Where the tiler's results go: new arrays or the caller's `out=`, with invalid pixels marked."""

import math
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from cypix._core.types import Array, Box

PLANES, ROWS, COLUMNS, BANDS = -3, -2, -1, -4

_MOST_SHARED_BYTES = 2**25  # since each of the maps that share a block keeps all of it alive


class Output(NamedTuple):
    """An image to fill. Its `axes` are sizes, or names such as `ROWS` for the input's.

    An image of classes or codes names its possible `results`. It is masked where the input is
    invalid, even if it holds floats. Any other image holds floats, and is NaN there. For xarray,
    `dimension` is the name of the axis that has a size, and what lies along it.
    """

    dtype: Any
    axes: tuple[int, ...] = (ROWS, COLUMNS)
    results: range | tuple[float, ...] | None = None
    dimension: tuple[str, Sequence[Any] | Array | None] = ("feature", None)

    @property
    def marks_with_nan(self) -> bool:
        """Whether invalid pixels become NaN, as opposed to masked."""
        return self.results is None

    def blank(self, dtype: np.dtype[Any]) -> float | None:
        """What an invalid pixel holds in an array of `dtype`: the greatest value that is no result.

        That is NaN for floats, and None if every value is a result.
        """
        if self.results is None or dtype.kind == "f":
            return math.nan
        low, high = (0, 1) if dtype.kind == "b" else ((ends := np.iinfo(dtype)).min, ends.max)
        if isinstance(self.results, range):
            return high if high not in self.results else -1 if low else None
        taken = set(self.results)
        return next((value for value in range(high, low - 1, -1) if value not in taken), None)

    def arranged(self, spatial: Sequence[Any], bands: Any, other: Callable[[int], Any]) -> Any:
        """One item an axis: those given for the input's axes, and `other(size)` for the rest."""
        return tuple(
            [
                bands if axis == BANDS else spatial[axis] if axis < 0 else other(axis)
                for axis in self.axes
            ]
        )

    def shape(self, region: Box, bands: int) -> tuple[int, ...]:
        """Its shape over `region`, whose slices may have steps."""
        sides = [len(range(side.start, side.stop, side.step or 1)) for side in region]
        shape: tuple[int, ...] = self.arranged(sides, bands, int)
        return shape


class MaskedChunk(np.ma.MaskedArray):
    """A masked piece of a result on its way to a store.

    Zarr stores an array by viewing it as bytes, which NumPy refuses if it has a mask. Joined or
    copied, as Dask's `compute` does, pieces are a plain masked array again.
    """

    def copy(self, *more: Any, **options: Any) -> Any:
        return self.view(np.ma.MaskedArray).copy(*more, **options)

    def view(self, dtype: Any = None, *more: Any, **options: Any) -> Any:
        if isinstance(dtype, str) and np.dtype(dtype).itemsize != self.itemsize:
            return np.asarray(self).view(dtype)
        return super().view(dtype, *more, **options)


class Sink:
    """One output while its tiles are written, from any thread.

    `array` is None, a NumPy array, or anything with `shape`, `dtype` and slice assignment, such
    as a file. That gets masked arrays where a tile of codes or labels has invalid pixels.
    """

    def __init__(self, output: Output, region: Box, bands: int, array: Any, masked: bool):
        self.output = output
        self.axes = [range(side.start, side.stop, side.step or 1) for side in region]
        self.dtype = np.dtype(output.dtype)
        shape = output.shape(region, bands)
        self.array = (
            np.empty(shape, self.dtype) if array is None else _checked(array, shape, output)
        )
        self.keeps_mask = array is None or np.ma.isMA(array)
        self.in_memory = isinstance(self.array, np.ndarray)
        self.direct = (
            self.in_memory
            and self.array.dtype == self.dtype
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
            if self.blank is not None:
                array.fill_value = self.blank
            self.mask = np.ma.getmaskarray(array)
        elif self.in_memory and masked and not output.marks_with_nan:
            self.mask = np.zeros(shape, bool)

    @cached_property
    def blank(self) -> float | None:
        """What an invalid pixel holds."""
        return self.output.blank(self.array.dtype)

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
        if self.direct and invalid is None:
            return
        key = self._key(core, band)
        values = values.astype(self.array.dtype, copy=False)
        if invalid is not None:
            sides = [axis for axis in self.output.axes if axis != BANDS]
            invalid = invalid[tuple(slice(None) if axis < 0 else None for axis in sides)]
            self._mark(values, invalid)
        with self.lock:
            if invalid is not None and not self.output.marks_with_nan:
                if not self.in_memory:
                    invalid = np.broadcast_to(invalid, values.shape)
                    values = MaskedChunk(values, invalid, fill_value=self.blank)
                elif self.mask is not None or invalid.any():
                    if self.mask is None:
                        self.mask = np.zeros(self.array.shape, bool)
                    self.mask[key] = invalid
            if not self.direct:
                (np.asarray(self.array) if self.in_memory else self.array)[key] = values

    def _mark(self, values: Array, invalid: Array) -> None:
        if values.dtype.kind == "f":
            np.copyto(values, np.nan, where=invalid)
            return
        if self.blank is None and not self.keeps_mask and invalid.any():
            raise ValueError(
                f"the image has invalid pixels, but every {values.dtype} value is a result, so "
                f"none can mark them in out: give a wider type, or a masked array"
            )
        # Unlike a masked copy, these steps are vectorised.
        bits = values.view(f"u{values.itemsize}")
        ones = np.negative(invalid.view(np.uint8), dtype=bits.dtype)
        bits |= ones
        if zeros_of_blank := ~np.array(self.blank or 0, values.dtype).view(bits.dtype):
            ones &= zeros_of_blank
            bits ^= ones

    def result(self) -> Any:
        """The finished output."""
        if self.mask is None or np.ma.isMA(self.array):
            return self.array
        return np.ma.MaskedArray(self.array, self.mask, fill_value=self.blank)


def new_maps(outputs: Sequence[Output], region: Box, bands: int) -> list[Array] | None:
    """Float maps of one shape as parts of a few blocks, or None if they are not such.

    The allocator reuses one block from call to call, and gets a large one in huge pages. Fetching
    the small pages of many separate maps can take half of a fast map's time.
    """
    first, *others = outputs
    if not (others and first.marks_with_nan and all(output == first for output in others)):
        return None
    shape, count = first.shape(region, bands), len(outputs)
    most = max(_MOST_SHARED_BYTES // (math.prod(shape) * np.dtype(first.dtype).itemsize), 1)
    sizes = [min(most, count - start) for start in range(0, count, most)]
    return [each for size in sizes for each in np.empty((size, *shape), first.dtype)]


def _checked(array: Any, shape: tuple[int, ...], output: Output) -> Any:
    if not all(hasattr(array, name) for name in ("shape", "dtype", "__setitem__")):
        raise TypeError(f"out must be an array of shape {shape}, not {type(array).__name__}")
    dtype, may_be_wider = np.dtype(output.dtype), not output.marks_with_nan
    is_wider = array.dtype.kind in "iu" and np.can_cast(dtype, array.dtype)
    if tuple(array.shape) != shape or not (array.dtype == dtype or (may_be_wider and is_wider)):
        raise ValueError(
            f"out must have shape {shape} and dtype {dtype}{' or a wider one' * may_be_wider}, "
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

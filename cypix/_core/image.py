"""Images, their bands and their tiles. A band is never copied whole, but read a tile at a time."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.dataarrays import Labelling, Pieces
from cypix._core.types import Array, Box, ImageLike
from cypix_ext.core import pixels as kernels

_BITS = {size: np.dtype(f"u{size}") for size in (1, 2, 4, 8)}


class Tile(NamedTuple):
    """A piece of one band: a core, and around it as much halo as the image has.

    Attributes:
        pixels: Core and halo; do not write to it. Native byte order, aligned, with adjacent
            columns. Booleans arrive as uint8 and float16 as float32.
        valid: Contiguous booleans of the same shape, or None if every pixel is valid.
        core: The slices of `pixels` for which results are wanted.
        origin: Where the first of `pixels` lies in the image.

    Example:
        >>> band = cypix.features.Band(np.array([[1, 2, 3, 4]]))
        >>> tile = band.read((slice(0, 1), slice(0, 2)), halo=(0, 1))
        >>> tile.values.tolist(), tile.mirrored(0, 1).pixels.tolist()
        ([1, 2], [[1, 1, 2, 3]])
    """

    pixels: Array
    valid: Array | None
    core: Box
    origin: tuple[int, ...]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the core."""
        return self.pixels[self.core].shape

    @property
    def corner(self) -> tuple[int, ...]:
        """Where the core starts in the image."""
        return tuple([at + side.start for at, side in zip(self.origin, self.core, strict=True)])

    @property
    def values(self) -> Array:
        """The valid pixels of the core, as a flat array."""
        pixels = self.pixels[self.core]
        return pixels.ravel() if self.valid is None else pixels[self.valid[self.core]]

    def count_valid(self) -> int:
        """How many pixels of the core are valid."""
        if self.valid is None:
            return self.pixels[self.core].size
        return int(np.count_nonzero(self.valid[self.core]))

    def grown(self, *halo: int) -> "Tile":
        """The same pixels with the core widened by `halo` an axis, up to the image's edge.

        Args:
            halo: The number of pixels on either side, for each axis.
        """
        return self._replace(core=around(self.core, halo, self.pixels.shape))

    def cropped(self, *halo: int) -> "Tile":
        """The same core with no more than `halo` around it.

        Args:
            halo: The number of pixels on either side, for each axis.
        """
        if self.shape == self.pixels.shape:
            return self
        box = around(self.core, halo, self.pixels.shape)
        valid = None if self.valid is None else np.ascontiguousarray(self.valid[box])
        origin = tuple(at + side.start for at, side in zip(self.origin, box, strict=True))
        return Tile(self.pixels[box], valid, relative(self.core, box), origin)

    def mirrored(self, *halo: int) -> "Tile":
        """The same core with exactly `halo` around it, mirrored where the image ends.

        Args:
            halo: The number of pixels on either side, for each axis.
        """
        pixels, valid, core, origin = tile = self.cropped(*halo)
        lacking = [
            (reach - side.start, reach - (size - side.stop))
            for reach, side, size in zip(halo, core, pixels.shape, strict=True)
        ]
        if not any(map(any, lacking)):
            return tile
        padded = tuple(slice(-before, None) for before, _ in lacking)
        return Tile(
            _mirrored(pixels, lacking),
            None if valid is None else _mirrored(valid, lacking),
            relative(core, padded),
            tuple(at + side.start for at, side in zip(origin, padded, strict=True)),
        )


def _mirrored(array: Array, margins: Sequence[tuple[int, int]]) -> Array:
    """`numpy.pad` by "symmetric", contiguous. That function takes much of a small image's time."""
    if any(max(pair) > size for pair, size in zip(margins, array.shape, strict=True)):
        return np.ascontiguousarray(np.pad(array, margins, "symmetric"))
    box = [slice(pair[0], pair[0] + size) for pair, size in zip(margins, array.shape, strict=True)]
    sides = [side.stop + after for side, (_, after) in zip(box, margins, strict=True)]
    padded = np.empty(sides, array.dtype)
    padded[*box] = array
    for axis, (side, (before, after)) in enumerate(zip(box, margins, strict=True)):
        along = padded.swapaxes(0, axis)
        along[:before] = along[before : 2 * before][::-1]
        along[side.stop :] = along[side.stop - after : side.stop][::-1]
    return padded


def as_volume(array: Array) -> Array:
    """A picture as a volume one plane deep, which is how kernels take both."""
    return array if array.ndim == 3 else array[None]


def as_bits(pixels: Array) -> Array:
    """A tile's pixels as kernels that only copy and compare them take them."""
    return as_volume(pixels).view(_BITS[pixels.itemsize])


def as_flags(valid: Array | None) -> Array | None:
    """A tile's validity as kernels take it."""
    return None if valid is None else as_volume(valid).view(np.uint8)


def around(core: Box, halo: Sequence[int], shape: Sequence[int]) -> Box:
    """`core` widened by `halo` and clipped to `shape`."""
    return tuple(
        slice(max(side.start - reach, 0), min(side.stop + reach, size))
        for side, reach, size in zip(core, halo, shape, strict=True)
    )


def relative(core: Box, box: Box) -> Box:
    """`core` counted from the start of `box`."""
    return tuple(
        slice(inner.start - outer.start, inner.stop - outer.start, inner.step)
        for inner, outer in zip(core, box, strict=True)
    )


class Band:
    """One plane or volume of an image, with its mask. A feature of your own is given these.

    Args:
        array: The pixels: anything that has `shape`, `dtype` and slicing.
        mask: Non-zero where a pixel is valid, or None.
        channel: The axis of the bands and this band's index along it, if `array` has several.
        origin: Where `array` lies in the image, if it is only a chunk of one.

    Attributes:
        shape: (rows, columns) or (planes, rows, columns).
        dtype: The type that the caller gave, in native byte order.

    Example:
        >>> Band(np.array([[1.0, np.nan, 3.0]])).read().values.tolist()
        [1.0, 3.0]
    """

    __slots__ = ("array", "channel", "dtype", "mask", "origin", "shape")

    def __init__(
        self,
        array: Any,
        mask: Any = None,
        channel: tuple[int, int] | None = None,
        origin: Sequence[int] = (),
    ):
        self.array = array
        self.mask = mask
        self.channel = channel
        self.origin = origin
        shape = tuple(array.shape)
        self.shape: tuple[int, ...] = (
            shape[: channel[0]] + shape[channel[0] + 1 :] if channel else shape
        )
        self.dtype: np.dtype[Any] = array.dtype.newbyteorder("=")

    @property
    def whole(self) -> Box:
        """The box that covers the band."""
        return tuple(map(slice, (0, 0, 0), self.shape))

    @property
    def declares_mask(self) -> bool:
        """Whether the caller gave a mask or a masked array, and so expects a masked result."""
        return self.mask is not None or np.ma.isMA(getattr(self.array, "_meta", self.array))

    @property
    def is_all_valid(self) -> bool:
        """Whether every pixel is known to be valid without reading any."""
        return type(self.array) is np.ndarray and self.mask is None and self.dtype.kind != "f"

    def sliced(self, box: tuple[slice | int, ...]) -> tuple[Any, Any]:
        """The caller's array and mask (or None) within `box`, lazy if they are.

        Args:
            box: A slice for each axis of the band.
        """
        key: tuple[slice | int, ...] = box
        if self.channel:
            axis, index = self.channel
            key = (*box[:axis], index, *box[axis:])
        if self.mask is None:
            return self.array[key], None
        mask_axes = len(self.mask.shape)
        return self.array[key], self.mask[key if mask_axes == len(key) else box[-mask_axes:]]

    def read(self, core: Box | None = None, halo: Sequence[int] = ()) -> Tile:
        """Read pixels into memory, as a `Tile`.

        Args:
            core: A slice for each axis. The default is the whole band.
            halo: How many more pixels to read on either side of it, for each axis.
        """
        if core is None and self.is_all_valid and not self.channel:  # the usual patch
            origin = tuple(self.origin) or (0,) * len(self.shape)
            return Tile(_for_kernels(self.array), None, self.whole, origin)
        if core is None:
            box = core = self.whole
            origin = tuple(self.origin) or (0,) * len(box)
        else:
            box = around(core, halo, self.shape) if halo else core
            core, origin = relative(core, box), tuple([side.start for side in box])
            if self.origin:
                origin = tuple(a + b for a, b in zip(origin, self.origin, strict=True))
        values, mask = self.sliced(box)
        conditions = [] if mask is None else [_nonzero(loaded(mask))]
        if type(self.array) is not np.ndarray:
            values = loaded(values)
            if values.dtype.newbyteorder("=") != self.dtype:
                raise TypeError(
                    f"the image says that it holds {self.dtype}, but a piece of it is "
                    f"{values.dtype}: convert it to an array of that type first"
                )
            if np.ma.is_masked(values):
                conditions.append(~np.ma.getmaskarray(values))
        pixels = _for_kernels(np.asarray(values))
        if pixels.dtype.kind == "f" and not kernels.are_finite(as_bits(pixels)):
            conditions.append(np.isfinite(pixels))
        return Tile(pixels, all_of(conditions, pixels.shape), core, origin)


def all_of(conditions: Sequence[Array], shape: tuple[int, ...]) -> Array | None:
    """Where every condition holds, or None if that is everywhere."""
    if not conditions:
        return None
    valid = functools.reduce(np.logical_and, conditions)
    if valid.shape != shape or not valid.flags.c_contiguous:
        valid = np.broadcast_to(valid, shape).copy()
    return None if valid.all() else valid


def is_dask(array: Any) -> bool:
    """Whether `array` is a Dask array, without importing Dask."""
    return type(array).__module__.startswith("dask.array")


def loaded(array: Any) -> Array:
    """A lazy array's values in memory. A masked array stays one."""
    if isinstance(array, Pieces):
        return array[...]
    return np.asanyarray(array.compute() if is_dask(array) else array)


def _nonzero(mask: Array) -> Array:
    values = np.asarray(np.ma.filled(mask, 0)) if type(mask) is not np.ndarray else mask
    if values.dtype.kind == "f":
        return np.abs(values) > 0  # false for NaN
    return (values.view(np.uint8) if values.dtype.kind == "b" else values) != 0


def _for_kernels(pixels: Array) -> Array:
    dtype = pixels.dtype
    if dtype.kind == "b":
        return pixels.astype(np.uint8, order="C")
    if dtype.kind == "f" and dtype.char not in "fd":
        with np.errstate(over="ignore"):
            return pixels.astype(np.float32 if dtype.itemsize < 4 else np.float64, order="C")
    if not (dtype.isnative and pixels.flags.aligned) or pixels.strides[-1] % dtype.itemsize:
        return pixels.astype(dtype.newbyteorder("=").name, order="C")
    if pixels.strides[-1] == dtype.itemsize:
        return pixels
    gathered = np.empty(pixels.shape, dtype)
    kernels.gather(as_bits(pixels), as_bits(gathered))
    return gathered


class Image(NamedTuple):
    """A checked image: its bands, and the axis along which the caller stacked them, if any.

    With a `labelling`, the images that are computed from it leave as xarray's DataArrays.
    """

    bands: list[Band]
    channel_axis: int | None
    labelling: Labelling | None = None

    def aligned(self, name: str, other: ImageLike) -> ImageLike:
        """Labels or a mask for this image, with any named dimensions in the image's order."""
        return self.labelling.aligned(name, other) if self.labelling else other

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of each band."""
        return self.bands[0].shape

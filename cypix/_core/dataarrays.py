"""xarray at the edges: a DataArray's values on the way in, and its coordinates on the way out.

xarray is never imported here unless the caller has passed one of its arrays.
"""

import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from cypix._core.results import BANDS, Output
from cypix._core.types import Array, ImageLike

# The attributes in which netCDF's conventions and rioxarray name the value that means "no data".
_FILL_ATTRIBUTES = ("_FillValue", "missing_value", "fill_value", "nodata", "nodatavals")


def is_data_array(value: object) -> bool:
    """Whether `value` is an xarray DataArray."""
    return "xarray" in sys.modules and isinstance(value, sys.modules["xarray"].DataArray)


def values_of(array: Any) -> ImageLike:
    """A DataArray's values, as lazy as they were, masked where they are its fill value."""
    given = [value for name in _FILL_ATTRIBUTES for value in np.ravel(array.attrs.get(name, []))]
    fills = np.array([value for value in given if isinstance(value, int | float | np.number)])
    if array.dtype.kind == "f":
        with np.errstate(over="ignore"):  # a fill is often written with more digits than it has
            fills = fills.astype(array.dtype)
    fills = np.unique(fills[np.isfinite(fills)])
    if array.chunks is None:
        return Pieces(array.variable, fills)
    if not fills.size:
        return array.data
    return array.data.map_blocks(
        _masked, fills.tolist(), meta=np.ma.empty((0,) * array.ndim, array.dtype)
    )


def _masked(values: Array, fills: Sequence[float] | Array) -> Array:
    return np.ma.MaskedArray(values, np.logical_or.reduce([values == fill for fill in fills]))


class Pieces:
    """An xarray variable that is read piece by piece, since it may be backed by a large file."""

    def __init__(self, variable: Any, fills: Array):
        self.variable, self.fills = variable, fills
        self.shape, self.ndim, self.dtype = variable.shape, variable.ndim, variable.dtype
        self._meta = np.ma.empty(0) if fills.size else np.empty(0)  # as Dask tells of its masks

    def __getitem__(self, key: object) -> Array:
        values: Array = self.variable[key].values
        return _masked(values, self.fills) if self.fills.size else values


class Labelling(NamedTuple):
    """The dimensions and coordinates of an image that came as a DataArray."""

    source: Any
    channel_axis: int | None

    @property
    def dimensions(self) -> list[Hashable]:
        """The names of the axes of one band."""
        return [name for axis, name in enumerate(self.source.dims) if axis != self.channel_axis]

    def channel_names(self) -> list[str] | None:
        """The coordinates of the bands, if they are text."""
        if self.channel_axis is None:
            return None
        names = self.source[self.source.dims[self.channel_axis]].values.tolist()
        return names if all(isinstance(name, str) for name in names) else None

    def aligned(self, name: str, other: ImageLike) -> ImageLike:
        """A mask or labels with their dimensions in the image's order, if they have names."""
        if not is_data_array(other) or not set(other.dims) <= set(self.source.dims):
            return other
        for dimension in set(other.indexes) & set(self.source.indexes) & set(self.dimensions):
            ours, theirs = (np.asarray(each[dimension]) for each in (self.source, other))
            if ours.shape == theirs.shape and not _same_positions(ours, theirs):
                raise ValueError(
                    f"{name} has other coordinates along {dimension!r} than the image: put it on "
                    f"the image's grid first"
                )
        return other.transpose(*(each for each in self.source.dims if each in other.dims))

    def result(self, array: Any, output: Output, step: Sequence[int]) -> Any:
        """An output as a DataArray, whose invalid pixels hold its `_FillValue`.

        An axis of classes or columns comes first, where `rio.to_raster` expects it.
        """
        source = self.source.isel(
            {name: slice(None, None, n) for name, n in zip(self.dimensions, step, strict=True)}
        )
        bands = None if self.channel_axis is None else source.dims[self.channel_axis]
        own, positions = output.dimension
        names = output.arranged(self.dimensions, bands, lambda _: own)
        coordinates = {
            name: _on_steps(each.variable, self.dimensions[-2:], step[-2:])
            for name, each in source.coords.items()
            if set(each.dims) <= set(names) and name != own
        }
        if positions is not None:
            coordinates[own] = (own, np.asarray(positions))
        values, blank = _filled(array, output, may_hold_nan=source.dtype.kind == "f")
        result = sys.modules["xarray"].DataArray(values, coordinates, names)
        if blank is not None:
            result.attrs["_FillValue"] = result.dtype.type(blank)
        if mapping := source.encoding.get("grid_mapping", source.attrs.get("grid_mapping")):
            result.encoding["grid_mapping"] = mapping
        if any(axis > 0 for axis in output.axes):
            return result.transpose(own, *[bands] * (BANDS in output.axes), ...)
        return result


def as_dataset(maps: dict[str, Any]) -> Any:
    """Maps by name: a Dataset if they are DataArrays, and otherwise the dict itself."""
    if is_data_array(next(iter(maps.values()))):
        return sys.modules["xarray"].Dataset(maps)
    return maps


def _same_positions(ours: Array, theirs: Array) -> bool:
    if ours.dtype.kind == "f" and theirs.dtype.kind in "fiu" and len(ours) > 1:
        return bool(np.abs(ours - theirs).max() <= np.abs(np.diff(ours)).min() / 4)
    return np.array_equal(ours, theirs)


def _filled(array: ImageLike, output: Output, may_hold_nan: bool) -> tuple[ImageLike, float | None]:
    """An output without its mask, and the value that marks it instead, widened if need be."""
    blank = output.blank(array.dtype)
    # Lazy codes of floats declare no mask, yet a chunk that meets a NaN will have one.
    masks_later = may_hold_nan and not output.marks_with_nan and not isinstance(array, np.ndarray)
    if not (masks_later or np.ma.isMA(getattr(array, "_meta", array))):
        return array, blank
    if blank is None:
        wider = np.promote_types(array.dtype, np.uint8 if array.dtype == bool else np.int8)
        array, blank = array.astype(wider), output.blank(wider)
    if isinstance(array, np.ndarray):
        return np.ma.filled(array, blank), blank
    return sys.modules["dask.array"].ma.filled(array, blank), blank


def _on_steps(coordinate: Any, dimensions: Sequence[Hashable], step: Sequence[int]) -> Any:
    """A coordinate. GDAL's transform, if it holds one, gets larger pixels on the same centres."""
    if "GeoTransform" not in coordinate.attrs or set(step) == {1}:
        return coordinate
    down, across = step[::-1] if dimensions[0] in ("x", "lon", "longitude") else step
    terms = np.array(coordinate.attrs["GeoTransform"].split(), float).reshape(2, 3)
    terms[:, 0] += terms[:, 1:] @ [(1 - across) / 2, (1 - down) / 2]
    terms[:, 1:] *= across, down
    moved = coordinate.copy()
    moved.attrs["GeoTransform"] = " ".join(map(repr, terms.ravel().tolist()))
    return moved

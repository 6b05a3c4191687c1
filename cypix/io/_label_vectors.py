"""Polygons, lines and points as labels: numbered by a field, and drawn on an image's grid."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import rasterio.features
import rasterio.warp
import shapely

from cypix._core.types import Array, Box
from cypix.io import _gdal
from cypix.io._errors import FileError, blaming
from cypix.io._label_image import LabelFile, LabelImage
from cypix.io._raster import Raster
from cypix.io._shapes import Shapes, read_shapes
from cypix.io._storing import narrowest

_LONGITUDE_LATITUDE = rasterio.CRS.from_epsg(4326)


def vector_file(path: Path, field: str | None, layer: str | None, *, in_order: bool) -> LabelFile:
    """Read shapes and their labels. Without a `field`, `in_order` numbers them from 1."""
    shapes = read_shapes(path, layer)
    if field is None and (in_order or not shapes.fields):
        labels: Sequence[Any] = range(1, len(shapes.geometries) + 1)
    else:
        labels = _labels(path, shapes, field)
    names = dict(enumerate(sorted({label for label in labels if isinstance(label, str)}), 1))
    number_of: dict[Any, int] = {name: number for number, name in names.items()}
    drawn = ~(shapely.is_missing(shapes.geometries) | shapely.is_empty(shapes.geometries))
    kept = [i for i in np.flatnonzero(drawn).tolist() if labels[i] is not None]
    if not kept:
        raise FileError(path, "it has no shape with a label")
    numbers: list[int] = [number_of.get(labels[i], labels[i]) for i in kept]
    values = sorted(set(numbers))
    shapes = shapes._replace(geometries=shapes.geometries[kept], fields={})
    return LabelFile(
        partial(_placed, path, shapes, np.array(numbers, narrowest([0, *values]))),
        values,
        names={number: names[number] for number in values if names},
        colours={},
        keyed_by="name" if names else "number",
        blanks_masked=True,
    )


def _labels(path: Path, shapes: Shapes, field: str | None) -> Sequence[int | str | None]:
    """Each feature's label: all whole numbers or all text, and None where the field is empty."""
    if field is None and len(shapes.fields) == 1:
        (field,) = shapes.fields
    if field is None or field not in shapes.fields:
        raise FileError(
            path,
            (f"it has no field {field!r}: " if field else "")
            + "choose the field of the labels with --field (field=) from "
            + (", ".join(shapes.fields) or "a file that has some"),
        )
    labels = [_label(value) for value in shapes.fields[field]]
    given = [label for label in labels if label is not None]
    if any(isinstance(label, float) for label in given):
        raise FileError(path, f"its field {field!r} has fractions: choose whole numbers or text")
    kind = int if all(re.fullmatch(r"0|-?[1-9]\d{0,17}", str(each)) for each in given) else str
    return [None if label is None else kind(label) for label in labels]


def _label(value: Any) -> int | float | str | None:
    if isinstance(value, dict):  # as QuPath stores a classification
        value = value.get("name")
    if value is None or value != value:
        return None
    if isinstance(value, int | float):
        return int(value) if value % 1 == 0 else value
    return str(value).strip() or None


def _placed(path: Path, shapes: Shapes, numbers: Array, image: Raster | None) -> LabelImage | None:
    """The shapes as a label image that is drawn a tile at a time."""
    if image is None:
        raise FileError(path, "shapes have no pixels of their own: give like= the image")
    if image.volume:
        raise FileError(path, f"shapes are flat, but {image.path} is a volume: give a label volume")
    with blaming(path, f"it cannot be placed on {image.path}: "), _gdal.LOCK, rasterio.Env():
        geometries = _in_pixels(path, shapes, image)
    # Smaller shapes are drawn later, so that one inside another stays.
    order = np.argsort(-shapely.area(geometries), kind="stable")
    geometries, numbers = geometries[order], np.append(numbers[order], numbers.dtype.type(0))
    tree = shapely.STRtree(geometries)
    if not tree.query(shapely.box(0, 0, *image.size[::-1]), "intersects").size:
        return None

    def read(box: Box) -> Array:
        rows, columns = box
        shape = rows.stop - rows.start, columns.stop - columns.start
        near = np.sort(tree.query(shapely.box(columns.start, rows.start, columns.stop, rows.stop)))
        if not near.size or 0 in shape:
            return np.ma.MaskedArray(np.zeros(shape, numbers.dtype), True)
        corner = rasterio.Affine.translation(columns.start, rows.start)
        pairs = zip(geometries[near], near.tolist(), strict=True)
        with _gdal.LOCK:
            top = rasterio.features.rasterize(pairs, shape, -1, transform=corner, dtype="int32")
        return np.ma.MaskedArray(numbers[top], top < 0)

    return LabelImage(read, image.size, numbers.dtype)


def _in_pixels(path: Path, shapes: Shapes, image: Raster) -> Array:
    """The shapes in (column, row) coordinates. Those that lie far from the image may be None."""
    geometries, crs = shapes.geometries, shapes.crs
    transform, target = image.georeference.get("transform"), image.georeference.get("crs")
    bounds = shapely.total_bounds(geometries)
    if transform is None:
        if crs or image.georeference:
            raise FileError(
                path, f"{image.path} has no map grid to put it on: georeference or warp the image"
            )
        # QGIS shows a plain picture below the x axis, and other programs count rows downwards.
        return shapely.transform(geometries, lambda xy: xy * (1, -1 if bounds[3] <= 0 else 1))
    if crs is None and shapes.is_geojson and (np.abs(bounds) <= (360, 90, 360, 90)).all():
        crs = _LONGITUDE_LATITUDE
    if crs and target and crs != target:
        geometries = shapely.transform(
            _nearby(geometries, crs, image),
            lambda xy: np.transpose(rasterio.warp.transform(crs, target, *xy.T)).reshape(-1, 2),
        )
    inverse = np.reshape(tuple(~transform), (3, 3))
    return shapely.transform(geometries, lambda xy: xy @ inverse[:2, :2].T + inverse[:2, 2])


def _nearby(geometries: Array, crs: rasterio.CRS, image: Raster) -> Array:
    """The shapes around `image`, and None for the rest, which its projection may not reach."""
    rows, columns = image.size
    transform = image.georeference["transform"]
    x, y = rasterio.transform.xy(
        transform, [-rows, 2 * rows] * 2, [-columns] * 2 + [2 * columns] * 2
    )
    west, south, east, north = rasterio.warp.transform_bounds(
        image.georeference["crs"], crs, min(x), min(y), max(x), max(y)
    )
    # Only a small area has a bounding box that can be trusted, and not one across the date line.
    if not (crs.is_geographic and 0 < east - west < 90 and north - south < 90):
        return geometries
    left, bottom, right, top = shapely.bounds(geometries).T
    across = (left <= east) & (right >= west) | (left <= east + 360) & (right >= west + 360)
    return np.where(across & (bottom <= north) & (top >= south), geometries, np.array(None))

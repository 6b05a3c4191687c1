"""Reading the shapes and fields of a GeoPackage, Shapefile or GeoJSON file, on this machine only.

GDAL picks a driver by a file's content, and some drivers follow links to other machines. So it is
given only files that start as a GeoPackage or a Shapefile does. GeoJSON, whose CRS may itself be a
link, is read with the standard library.
"""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from rasterio import CRS

from cypix._core.types import Array
from cypix.io._errors import CUT_SHORT, DAMAGED, Refusal, blaming

_SIGNATURES = {".gpkg": b"SQLite format 3\0", ".shp": b"\0\0\x27\x0a"}
_HEADER_BYTES = 100

VECTOR_SUFFIXES = (*_SIGNATURES, ".geojson", ".json")


class Shapes(NamedTuple):
    """A layer of features.

    Attributes:
        geometries: A shapely geometry for each feature, or None.
        fields: The values of each field, with None or NaN where a feature has none.
        crs: The CRS that the file states, or None.
        is_geojson: If so, coordinates with no CRS are longitude and latitude where they can be.
    """

    geometries: Array
    fields: Mapping[str, list[Any]]
    crs: CRS | None
    is_geojson: bool


def read_shapes(path: Path, layer: str | None) -> Shapes:
    """The file's only layer of shapes, or the one that is named."""
    signature = _SIGNATURES.get(path.suffix.lower())
    with blaming(path), path.open("rb") as file:
        start = file.read(_HEADER_BYTES if signature else -1)
    with blaming(path, DAMAGED):
        if signature is None:
            return _from_geojson(json.loads(start))
        if not start.startswith(signature):
            raise Refusal(f"it is no {path.suffix} file, although it has that name")
        # GDAL would pass over the missing shapes. The header counts the file's 16-bit words.
        if path.suffix.lower() == ".shp" and path.stat().st_size < 2 * int.from_bytes(start[24:28]):
            raise Refusal(CUT_SHORT)
        return _from_gdal(path, layer)


def _from_gdal(path: Path, layer: str | None) -> Shapes:
    import pyogrio
    import shapely

    # An absolute name is no URL and no driver's prefix, and "/./vsi" is no virtual path.
    name = re.sub("^/vsi", "/./vsi", os.fspath(path.absolute()))
    if "!" in name:  # pyogrio would read what follows as a name inside an archive
        name = f"/vsisubfile/0,{name}"
    layers = [title for title, kind in pyogrio.list_layers(name) if kind]
    if not layers:
        raise Refusal("it has no layer of shapes")
    if layer not in layers and (layer or len(layers) > 1):
        raise Refusal(f"its layers are {', '.join(layers)}: choose one with --layer (layer=)")
    about, _, binary, columns = pyogrio.raw.read(name, layer=layer or layers[0], force_2d=True)
    fields = {title: each.tolist() for title, each in zip(about["fields"], columns, strict=True)}
    crs = CRS.from_user_input(about["crs"]) if about["crs"] else None
    is_defined = crs is not None and (crs.is_geographic or crs.is_projected)
    return Shapes(shapely.from_wkb(binary), fields, crs if is_defined else None, False)


def _from_geojson(document: Any) -> Shapes:
    import shapely.geometry

    collection = {"features": document} if isinstance(document, list) else document
    features = collection.get("features", [collection])
    if not all(feature.get("type") == "Feature" for feature in features):
        raise Refusal("it is no GeoJSON file of features")
    geometries = np.empty(len(features), object)
    for i, feature in enumerate(features):
        if feature.get("geometry"):
            geometries[i] = shapely.force_2d(shapely.geometry.shape(feature["geometry"]))
    rows = [feature.get("properties") or {} for feature in features]
    titles = dict.fromkeys(title for row in rows for title in row)
    fields = {title: [row.get(title) for row in rows] for title in titles}
    return Shapes(geometries, fields, _named_crs(collection.get("crs")), True)


def _named_crs(member: Any) -> CRS | None:
    """The CRS of a GeoJSON file from before RFC 7946, such as "urn:ogc:def:crs:EPSG::32615"."""
    if not member:
        return None
    name = str(member.get("properties", {}).get("name"))
    if name.endswith("CRS84"):
        return CRS.from_epsg(4326)
    if code := re.search(r"\b(EPSG|ESRI)\b.*?(\d+)$", name, re.IGNORECASE):
        return CRS.from_authority(code[1].upper(), code[2])
    raise Refusal("its CRS is not an EPSG code, and links are not followed: save it as a .gpkg")

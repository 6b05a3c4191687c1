"""Georeferencing as GDAL stores it: in TIFF tags, and in side-car files beside an output.

GDAL writes a template of one pixel, from which the tags and side-car files are copied. The pixels
themselves are written by Python, which unlike GDAL reports a full disk as an error.
"""

import os
import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import rasterio
import tifffile
from rasterio.errors import NotGeoreferencedWarning

from cypix._core.atomic import replacing
from cypix.io import _gdal
from cypix.io._finished import Finished
from cypix.io._gdal import TIFF_SUFFIXES

# Pixel scale, tie points, transform, GeoTIFF keys and their values, metadata and RPCs.
_GDAL_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 42112, 50844)
_SIDE_CARS = (".aux.xml", ".msk", ".ovr", ".msk.ovr")
_NODATA_TAG = 42113


class Template(NamedTuple):
    """The `extratags` for tifffile, and the contents of a world file and an .aux.xml, if any."""

    tags: list[tuple[Any, ...]]
    world_file: bytes | None
    auxiliary: bytes | None


def template_of(result: Finished, **options: str) -> Template:
    """What GDAL would store for `result`, given its creation `options`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "template.tif")
        profile = {"dtype": result.dtype, **result.placement.georeference}
        with _gdal.LOCK, warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            with rasterio.open(
                path,
                "w",
                "GTiff",
                1,
                1,
                result.bands,
                photometric="minisblack",
                **profile,
                **options,
            ) as dataset:
                dataset.descriptions = result.notes.band_names or [""] * result.bands
                names = {f"class_{n}": name for n, name in result.notes.class_names.items()}
                dataset.update_tags(**{**result.tags, **names})
        with tifffile.TiffFile(path) as tiff:
            found = [tag for tag in tiff.pages.first.tags if tag.code in _GDAL_TAGS]
            tags = [_copied(tag) for tag in found]
        if result.nodata is not None:
            tags.append((_NODATA_TAG, "s", 0, str(result.nodata), False))
        world_file, auxiliary = (
            each.read_bytes() if each.exists() else None
            for each in (path.with_suffix(".tfw"), Path(f"{path}.aux.xml"))
        )
    return Template(tags, world_file, auxiliary)


def _copied(tag: Any) -> tuple[Any, ...]:
    code, dtype, count, value = tag.astuple()[:4]
    if dtype == tifffile.DATATYPE.ASCII:  # tifffile ends the text itself
        return code, dtype, 0, value.rstrip(b"\0"), False
    return code, dtype, count, value, False


def renew_tiff_side_cars(path: Path, result: Finished) -> None:
    """Remove an older file's mask, overviews, statistics and world file.

    GDAL would take them for the new file's. It needs an .aux.xml for a CRS that tags cannot hold.
    """
    for each in {path, Path(os.path.realpath(path))}:
        stale = [*_in_either_case(each.name, *_SIDE_CARS, "w"), *_own_world_files(each)]
        _renew(each, dict.fromkeys(stale))
    if result.placement.georeference:
        _renew(path, {f"{path.name}.aux.xml": template_of(result).auxiliary})


def renew_png_side_cars(path: Path, result: Finished) -> None:
    """Georeference a PNG like its input. If that has none, a world file of the user's stays."""
    _renew(path, dict.fromkeys(_in_either_case(path.name, *_SIDE_CARS)))
    if result.placement.georeference:
        template = template_of(result, profile="baseline", tfw="yes")
        files = {
            f"{path.stem}.pgw": template.world_file,
            f"{path.name}.aux.xml": template.auxiliary,
        }
        _renew(path, {name: content for name, content in files.items() if content})


def _in_either_case(start: str, *endings: str) -> list[str]:
    return [start + case(ending) for ending in endings for case in (str.lower, str.upper)]


def _own_world_files(path: Path) -> list[str]:
    """A TIFF's .tfw, unless it may be another's, as scene.tfw is that of scene.tiff too."""
    names = _in_either_case(path.stem, ".tfw")
    if not any(os.path.isfile(path.with_name(name)) for name in names):
        return []
    tiffs = {*_in_either_case(path.stem, *TIFF_SUFFIXES)} & {*os.listdir(path.parent)}
    return [] if tiffs - {path.name} else names


def _renew(path: Path, files: Mapping[str, bytes | None]) -> None:
    """Write the named files beside `path`, and remove those that have no content."""
    for name, content in files.items():
        side_car = path.with_name(name)
        if content is not None:
            with replacing(side_car) as draft:
                draft.write_bytes(content)
        elif os.path.isfile(side_car):
            side_car.unlink(missing_ok=True)

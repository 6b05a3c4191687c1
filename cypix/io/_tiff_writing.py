"""Writing TIFF files: a tiled GeoTIFF for a picture, and a page for each plane of a stack."""

import math
from itertools import chain
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
import tifffile

from cypix._core.threads import run
from cypix._core.tiles import Grid
from cypix._core.types import Array
from cypix.io._finished import Finished
from cypix.io._geotiff import template_of

TILE_SIDE = 256  # what GIS programs expect

_TASK_COLUMNS = 16 * TILE_SIDE  # a few megabytes for each thread
_CLASSIC_TIFF_BYTES = 2**32 - 2**27  # leaves room for tags, and for data that does not shrink
_IMAGEJ_TYPES = ("uint8", "uint16", "int16", "float32")


def write_tiff(file: BinaryIO, result: Finished, workers: int) -> None:
    """Write `result` with its georeferencing."""
    is_stack = len(result.size) == 3
    one_page = result._replace(bands=1, notes=result.notes._replace(band_names=()))
    template = template_of(one_page if is_stack else result)
    notes = ("DocumentName", "s", 0, result.notes.to_text(), True)
    options = _stack(result, workers) if is_stack else _picture(result, workers)
    if result.palette is not None:
        options["colormap"] = result.palette.T.astype(np.uint16) * 257
    tifffile.imwrite(
        file,
        dtype=result.dtype,
        bigtiff=result.nbytes > _CLASSIC_TIFF_BYTES,
        software=result.notes.software,
        extratags=[*template.tags, notes],
        **options,
    )


def _picture(result: Finished, workers: int) -> dict[str, Any]:
    """The arguments of `tifffile.imwrite` for bands of tiles, which are compressed on threads."""
    rows, columns = result.size
    is_float = result.dtype.kind == "f"
    # On floats, Deflate takes several times as long as Zstandard, and longer than measuring them.
    encode = imagecodecs.zstd_encode if is_float else imagecodecs.deflate_encode
    options: dict[str, Any] = {
        "shape": (result.bands, rows, columns) if result.bands > 1 else (rows, columns),
        "planarconfig": "separate" if result.bands > 1 else None,
        "photometric": "minisblack" if result.palette is None else "palette",
        "compression": "zstd" if is_float else "zlib",
        "metadata": None,
    }
    if not is_float and not result.placement.georeference and min(result.size) <= TILE_SIDE:
        # Small label images stay in one strip, since ImageJ cannot open tiles without a plug-in.
        strips = (encode(result.read(band, ...).tobytes(), 1) for band in range(result.bands))
        return options | {"data": strips, "rowsperstrip": rows}

    def encode_tiles(task: tuple[int, int, int]) -> list[bytes]:
        band, top, left = task
        piece = result.read(band, np.s_[top : top + TILE_SIDE, left : left + _TASK_COLUMNS])
        tiles = (piece[:, at : at + TILE_SIDE] for at in range(0, piece.shape[1], TILE_SIDE))
        return [bytes(encode(_padded(tile), 1)) for tile in tiles]

    tasks = Grid(range(result.bands), range(0, rows, TILE_SIDE), range(0, columns, _TASK_COLUMNS))
    tiles = chain.from_iterable(run(encode_tiles, tasks, workers))
    return options | {"data": tiles, "tile": (TILE_SIDE, TILE_SIDE)}


def _padded(tile: Array) -> bytes:
    if tile.shape == (TILE_SIDE, TILE_SIDE):
        return tile.tobytes()
    whole = np.zeros((TILE_SIDE, TILE_SIDE), tile.dtype)
    whole[: tile.shape[0], : tile.shape[1]] = tile
    return whole.tobytes()


def _stack(result: Finished, workers: int) -> dict[str, Any]:
    """The arguments for an ImageJ hyperstack, or for an OME-TIFF where ImageJ has no such type."""
    planes, rows, columns = result.size
    stack, spacing, unit = result.placement.stack, result.placement.spacing, result.placement.unit
    times = stack.get("T", 1) if math.prod(stack.values()) == planes else 1
    if list(stack)[:1] == ["Z"]:  # planes in that order would be scrambled by a time axis
        times = 1
    for_imagej = result.dtype.name in _IMAGEJ_TYPES and result.nbytes <= _CLASSIC_TIFF_BYTES
    names = list(result.notes.band_names)
    metadata: dict[str, Any] = {"axes": "TZCYX"}
    if for_imagej:
        metadata |= {"Labels": names * planes} if names else {}
        metadata |= {"unit": unit} if unit else {}
        metadata |= {"spacing": spacing[0]} if len(spacing) == 3 else {}
    else:
        metadata |= {"Channel": {"Name": names}} if names else {}
        for axis, distance in zip("XYZ", spacing[::-1], strict=False):
            metadata[f"PhysicalSize{axis}"] = distance
            metadata[f"PhysicalSize{axis}Unit"] = unit.replace("um", "µm") or "pixel"
    pages = Grid(range(planes), range(result.bands))
    return {
        "data": (np.ascontiguousarray(result.read(band, plane)) for plane, band in pages),
        "shape": (times, planes // times, result.bands, rows, columns),
        "imagej" if for_imagej else "ome": True,
        "photometric": "minisblack" if result.palette is None else "palette",
        "metadata": metadata,
        "resolution": (1 / spacing[-1], 1 / spacing[-2]) if spacing else None,
        "resolutionunit": "none",
        "compression": "zlib",  # ImageJ cannot read Zstandard
        "compressionargs": {"level": 1},
        "maxworkers": workers,
    }

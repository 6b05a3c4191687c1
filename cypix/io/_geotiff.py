"""Writing a GeoTIFF window by window."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from rasterio.errors import RasterioError
from rasterio.windows import Window

from cypix._core.atomic import replacing
from cypix._core.types import Array
from cypix.io._errors import FileError
from cypix.io._gdal import LOCK, is_complete, open_dataset
from cypix.io._raster import Raster

_UNWRITTEN = "it could not be written in full: is the disk full?"


@contextmanager
def writing_geotiff(
    path: Path,
    like: Raster,
    names: Sequence[str],
    dtype: np.dtype[Any],
    nodata: float,
    *,
    palette: Array | None = None,
    tags: Mapping[str, Any] | None = None,
    compress: str | None = None,
) -> Iterator[Sequence[Any]]:
    """The bands of a file that lies where `like` does, and is written as they are assigned to."""
    with replacing(path) as draft:
        dataset = open_dataset(
            draft,
            "w",
            height=like.size[0],
            width=like.size[1],
            count=len(names),
            dtype=dtype,
            nodata=nodata,
            tiled=min(like.size) > 256,
            interleave="band",
            compress=compress,
            bigtiff="if_safer",
            **like.georeference,
        )
        try:
            with LOCK:
                dataset.descriptions = names
                dataset.update_tags(**(tags or {}))
                if palette is not None:
                    dataset.write_colormap(1, dict(enumerate(map(tuple, palette.tolist()))))
            yield [_TiffBand(path, dataset, i + 1, dtype) for i in range(len(names))]
            with LOCK:
                dataset.close()
            _check_written(draft, path)
            _replace_companions(draft, path)
        except BaseException:
            _abandon(dataset, draft)
            raise


class _TiffBand:
    def __init__(self, path: Path, dataset: Any, number: int, dtype: np.dtype[Any]):
        self.path = path
        self.dataset = dataset
        self.number = number
        self.dtype = dtype

    def __setitem__(self, box: tuple[slice, slice], values: Array) -> None:
        try:
            with LOCK:
                self.dataset.write(values[None], [self.number], window=Window.from_slices(*box))
        except RasterioError as error:
            raise FileError(self.path, _UNWRITTEN) from error


def _check_written(draft: Path, path: Path) -> None:
    """rasterio says nothing if the last blocks fail to reach the disk."""
    try:
        with draft.open("rb") as file, tifffile.TiffFile(file) as tiff:
            complete = is_complete(tiff) and all(tiff.pages[0].databytecounts)
    except tifffile.TiffFileError:
        complete = False
    if not complete:
        raise FileError(path, _UNWRITTEN)


def _replace_companions(draft: Path, path: Path) -> None:
    """An older file's mask, overviews or statistics would be taken for the new one's.

    GDAL writes one itself for a CRS that a TIFF cannot hold.
    """
    for suffix in (".aux.xml", ".msk", ".ovr"):
        if os.path.exists(f"{draft}{suffix}"):
            os.replace(f"{draft}{suffix}", f"{path}{suffix}")
        elif os.path.exists(f"{path}{suffix}"):
            os.remove(f"{path}{suffix}")


def _abandon(dataset: Any, draft: Path) -> None:
    with LOCK:
        dataset.close()
    Path(f"{draft}.aux.xml").unlink(missing_ok=True)

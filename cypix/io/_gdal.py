"""Calling GDAL: on local files only, one thread at a time, and with few files open."""

import os
import struct
import threading
import warnings
import weakref
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import rasterio
import tifffile
from rasterio.errors import NotGeoreferencedWarning
from rasterio.io import DatasetReader, MemoryFile

from cypix.io._errors import FileError, Refusal
from cypix.io._sources import TIFF_SIGNATURES, Source

# One lock for all files: they share a cache, so reading one can flush the blocks of another.
LOCK = threading.RLock()

TIFF_SUFFIXES = (".tif", ".tiff", ".gtif", ".gtiff", ".geotiff", ".btf", ".tf8")

DRIVERS = {
    "tiff": "GTiff",
    "jp2": "JP2OpenJPEG",
    "envi": "ENVI",
    "vrt": "VRT",
    "png": "PNG",
    "jpeg": "JPEG",
    "bmp": "BMP",
    "gif": "GIF",
}

_MAX_OPEN = 24  # each dataset takes a file descriptor or two, of as few as 128
_SETTINGS = {
    # Listing a folder for each of its files would take quadratic time.
    "GDAL_DISABLE_READDIR_ON_OPEN": "TRUE",
    "GDAL_MAX_DATASET_POOL_SIZE": _MAX_OPEN,  # for the sources of VRT files
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that shortcut does not notice a file that is cut short
}

_recently_used: OrderedDict["weakref.ref[Dataset]", None] = OrderedDict()


class _Reader(DatasetReader):  # type: ignore[misc]
    """rasterio looks up the mask flags of every band each time that it reads one of them."""

    @cached_property
    def mask_flag_enums(self) -> Any:
        return super().mask_flag_enums


class Dataset:
    """A rasterio dataset that is closed when others need its descriptor, and reopened on demand.

    Args:
        source: The file or bytes.
        driver: GDAL's name for the format. No other driver is tried.
        page_offset: Where the wanted page of a TIFF starts, if it is not the first.
        parts: Datasets in memory that this one refers to, and so must keep alive.
    """

    def __init__(
        self, source: Source, driver: str, page_offset: int = 0, parts: tuple["Dataset", ...] = ()
    ):
        self.source = source
        self.driver = driver
        self.parts = parts
        self._reader: DatasetReader | None = None
        if source.file:
            name = _gdal_name(source.file)
        else:
            memory = MemoryFile(source.data)
            weakref.finalize(self, memory.close)
            name = memory.name
        self.name = f"GTIFF_DIR:off:{page_offset}:{name}" if page_offset else name

    @contextmanager
    def opened(self) -> Iterator[DatasetReader]:
        """The open dataset, for this thread alone."""
        with LOCK, rasterio.Env(**_SETTINGS):
            if self._reader is None:
                self.source.check_unchanged()
                _close_all_but(_MAX_OPEN - 1)
                self._reader = _open(self.name, "r", self.driver, self.source.file)
            _recently_used[key := weakref.ref(self)] = None
            _recently_used.move_to_end(key)
            yield self._reader

    def close(self) -> None:
        """Give back the file descriptor."""
        with LOCK:
            _recently_used.pop(weakref.ref(self), None)
            if self._reader is not None:
                self._reader.close()
                self._reader = None


def _close_all_but(count: int) -> None:
    while len(_recently_used) > count:
        if dataset := _recently_used.popitem(last=False)[0]():
            dataset.close()


def _before_fork() -> None:
    """Processes that inherit an open file share its position, and would read each other's tiles."""
    LOCK.acquire()
    _close_all_but(0)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=LOCK.release, after_in_child=LOCK.release
    )


def open_dataset(path: Path, mode: str = "r", **profile: Any) -> Any:
    """A rasterio dataset for a local TIFF, which the caller uses under `LOCK` and closes."""
    with LOCK, rasterio.Env(**_SETTINGS):
        return _open(_gdal_name(path), mode, "GTiff", path, **profile)


def _gdal_name(path: Path) -> str:
    # An absolute name is no URL and no driver's prefix, and "/./vsi" is no virtual path.
    name = os.fspath(path.absolute())
    if name.encode(errors="ignore").decode() != name:
        raise FileError(path, "its name and folders must be valid Unicode: rename it")
    return "/." + name if name.startswith("/vsi") else name


def _open(name: str, mode: str, driver: str, path: Path | None, **profile: Any) -> Any:
    if mode == "r" and path:
        _check_side_cars(path)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NotGeoreferencedWarning)
        if mode != "r":
            return rasterio.open(name, mode, driver=driver, **profile)
        dataset = _Reader(name, driver=driver)
    if dataset.tags(ns="OVERVIEWS"):
        dataset.close()
        raise Refusal("it links to overviews elsewhere: save it again without them")
    return dataset


def _check_side_cars(path: Path) -> None:
    """GDAL opens masks and overviews in any format, and some formats point at other machines."""
    for suffix in (".msk", ".MSK", ".ovr", ".OVR"):
        side_car = path.with_name(path.name + suffix)
        if os.path.isfile(side_car):
            with side_car.open("rb") as file:
                if file.read(4) not in TIFF_SIGNATURES:
                    raise FileError(path, f"{side_car.name} beside it is no TIFF: remove that")
            open_dataset(side_car).close()


def is_complete(tiff: tifffile.TiffFile) -> bool:
    """Whether every page and block lies within the file. Readers pass over some that do not."""
    file, layout = tiff.filehandle, tiff.tiff
    for page in tiff.pages:
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        if not page.dataoffsets or max(ends) > file.size:
            return False
    if not tiff.pages:
        return False
    file.seek(tiff.pages.next_page_offset)
    link = file.read(layout.offsetsize).ljust(layout.offsetsize, b"\0")
    return struct.unpack(layout.offsetformat, link) == (0,)

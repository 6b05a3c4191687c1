"""Writing labels, probabilities and maps, from memory or tile by tile."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from PIL import Image

from cypix._core.checks import check_int
from cypix._core.threads import check_workers
from cypix._core.types import Array, ImageLike
from cypix.io._finished import Finished
from cypix.io._notes import LABELS, OTHER, Notes
from cypix.io._outputs import suffix_of
from cypix.io._placement import Placement, placement_of, thinned_size
from cypix.io._raster import Raster
from cypix.io._reading import open_image
from cypix.io._results import as_picture, bands_of
from cypix.io._spool import ImageWriter, spooling
from cypix.io._storing import (
    narrowest,
    palette_of,
    storing,
    unused_value,
    write_picture,
)

Like: TypeAlias = Raster | str | os.PathLike[str] | None
BandNames: TypeAlias = Sequence[str] | Mapping[int, str] | None


def write_image(
    path: str | os.PathLike[str],
    result: ImageLike | Mapping[str, ImageLike] | Image.Image,
    *,
    like: Like = None,
    step: int = 1,
    band_names: BandNames = None,
    class_names: Mapping[int, str] | None = None,
    class_colours: Mapping[int, int] | None = None,
    tags: Mapping[str, object] | None = None,
    workers: int = 1,
) -> None:
    """Write labels, probabilities or maps to a file, whole or not at all.

    Invalid pixels, which are masked or NaN, become nodata: NaN in floats, and in integers the
    greatest value of the type that the result does not use. For a result that does not fit in
    memory, use `create_image`.

    Args:
        path: The file, whose extension chooses the format: .tif, .png (labels and pictures), .npy
            (bands first), .nii, .nii.gz or .nrrd.
        result: An array of (rows, columns), with frames or planes before them and bands after, if
            it has any; a dict of maps, each of which becomes a named band; or a picture from
            `overlay`. Bands may come first if `like` is georeferenced. Without `like`, a 3-D array
            of floats has bands, and one of integers planes.
        like: The input that the result was made from, open or as a path. The file gets its CRS,
            transform, control points and RPCs, or its spacing and orientation.
        step: The `step` with which maps were made. The file's pixels are that many times as wide.
        band_names: A name for each band, such as a model's `class_names_` for probabilities.
        class_names: The name of each label, which `read_labels` gives back.
        class_colours: The colour of each label as 0xRRGGBB, for a palette if labels fit in a byte.
        tags: Further metadata for a TIFF.
        workers: The number of threads that compress a TIFF, or -1 for every CPU.

    Raises:
        ValueError: If the format cannot hold the result, or its size is not that of `like`.
        OSError: If the file is write-protected or the disk is full.

    Example:
        >>> import pathlib, tempfile
        >>> from cypix.io import read_image
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "labels.png")
        ...     write_image(path, np.ma.masked_equal([[1, 2, 9]], 9))
        ...     read_image(path).tolist()
        [[1, 2, None]]
    """
    path, source, step = Path(path), _opened(like), check_int("step", step, 1)
    if (picture := as_picture(result, path)) is not None:
        write_picture(path, picture)
        return
    bands, own_names = bands_of(result, path, source, step)
    band_names = _listed(band_names) or own_names
    class_names = class_names or getattr(result, "class_names", None)
    class_colours = class_colours or getattr(result, "class_colours", None)
    placement = placement_of(source, step)
    grid = getattr(result, "rio", None)  # that of xarray, if rioxarray has been imported
    if source is None and grid is not None and grid.crs:
        placement = Placement({"crs": grid.crs, "transform": grid.transform()})
    if len(sizes := {band.shape for band in bands}) != 1:
        raise ValueError(f"the maps must have one shape, not {sorted(sizes)}")
    if len(band_names) not in (0, len(bands)):
        raise ValueError(f"there are {len(band_names)} band_names for {len(bands)} bands")
    dtype, nodata = _storage(bands, path)
    are_classes = dtype.kind != "f" and 0 in (class_names or {})  # else 0 may be the background

    def read(band: int, key: Any) -> Array:
        return np.ma.filled(bands[band][key].astype(dtype, copy=False), nodata)

    finished = Finished(
        read,
        size=_checked_size(bands[0].shape, source, step),
        bands=len(bands),
        dtype=dtype,
        nodata=nodata,
        palette=palette_of(class_colours or {}, dtype) if len(bands) == 1 else None,
        notes=_notes(LABELS if are_classes else OTHER, nodata, class_names, band_names),
        tags=tags or {},
        placement=placement,
    )
    with storing(path, finished, check_workers(workers)):
        pass  # the pixels are there already


@contextmanager
def create_image(
    path: str | os.PathLike[str],
    like: Like = None,
    *,
    classes: Array | Sequence[int] | None = None,
    band_names: BandNames = None,
    shape: Sequence[int] | None = None,
    step: int = 1,
    class_names: Mapping[int, str] | None = None,
    class_colours: Mapping[int, int] | None = None,
    tags: Mapping[str, object] | None = None,
    workers: int = 1,
) -> Iterator[ImageWriter]:
    """Write a file tile by tile, in a `with` block that gives an `out=` for other functions.

    The file appears when the block ends, unless it ends in an error. Until then a large result
    waits uncompressed in a temporary file in the same folder, so that a TIFF or .npy of any size
    needs little memory.

    Args:
        path: The file, whose extension chooses the format: .tif, .png (labels only), .npy (bands
            first), .nii, .nii.gz or .nrrd.
        like: The input, open or as a path. The file gets its size, and its georeferencing or its
            spacing and orientation.
        classes: For a label image, the labels that can occur, such as a model's `classes_`.
            Invalid pixels get the greatest value that is none of them. Without `classes` the file
            holds float32, with NaN as nodata.
        band_names: For probabilities or maps, a distinct name for each band.
        shape: (rows, columns) or (frames, rows, columns), if `like` is missing or is one frame.
        step: The `step` with which maps are made. The file's pixels are that many times as wide.
        class_names: The name of each label, which `read_labels` gives back.
        class_colours: The colour of each label as 0xRRGGBB, for a palette if labels fit in a byte.
        tags: Further metadata for a TIFF.
        workers: The number of threads that compress a TIFF, or -1 for every CPU.

    Yields:
        An `ImageWriter` of that shape, with a last axis of bands if they were named.

    Raises:
        ValueError: If the format cannot hold such a result.
        OSError: If the file is write-protected or the disk is full.

    Example:
        >>> import pathlib, tempfile, skimage.data, cypix
        >>> from cypix.io import read_image
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path, names = pathlib.Path(folder, "maps.npy"), ["contrast", "entropy"]
        ...     with create_image(path, shape=(512, 512), band_names=names) as out:
        ...         _ = cypix.glcm_map(skimage.data.brick(), 7, names, out=out.maps)
        ...     np.load(path).shape
        (2, 512, 512)
    """
    path, source, step = Path(path), _opened(like), check_int("step", step, 1)
    workers, names = check_workers(workers), [str(name) for name in _listed(band_names)]
    if shape is None:
        if source is None:
            raise TypeError("give like= or shape=, so that the size of the image is known")
        shape = thinned_size(source, step)
    if len(set(names)) < len(names):
        raise ValueError(f"band_names must be distinct, not {names}")
    nodata: float = np.nan
    given = dtype = np.dtype(np.float32)
    if classes is not None:
        numbers, given = _whole_numbers(np.asarray(classes)), np.asarray(classes).dtype
        dtype = narrowest(numbers, spare=1)
        nodata = unused_value(numbers, dtype) or 0
    finished = Finished(
        lambda band, key: spool()[band][key],
        size=_checked_size(shape, source, step),
        bands=max(len(names), 1),
        dtype=dtype,
        nodata=nodata,
        palette=palette_of(class_colours or {}, dtype) if len(names) < 2 else None,
        notes=_notes(OTHER if classes is None else LABELS, nodata, class_names, names),
        tags=tags or {},
        placement=placement_of(source, step),
    )
    with ExitStack() as spooled, storing(path, finished, workers):
        spool = spooled.enter_context(
            spooling(path, (finished.bands, *finished.size), dtype, nodata)
        )
        yield ImageWriter(
            lambda: np.moveaxis(spool(), 0, -1) if names else spool()[0], given, nodata, names
        )


def _opened(like: Like) -> Raster | None:
    if like is None or isinstance(like, Raster):
        return like
    if not isinstance(like, str | os.PathLike):
        raise TypeError(
            f"like must be a path or what open_image gives, not {type(like).__name__}: an array "
            f"does not say where it lies"
        )
    return open_image(like)


def _listed(names: BandNames) -> list[str]:
    return [] if names is None else list(names.values() if isinstance(names, Mapping) else names)


def _checked_size(shape: Sequence[int], like: Raster | None, step: int) -> tuple[int, ...]:
    size = tuple(check_int("a side of the image", side, 1) for side in shape)
    if len(size) not in (2, 3):
        raise ValueError(f"an image has 2 axes, or 3 with frames or planes, not the shape {size}")
    if like is not None and (wanted := thinned_size(like, step)) != size[-len(wanted) :]:
        raise ValueError(
            f"the result has the shape {size}, but {like.path} has {wanted}: give like= the input "
            f"that it was made from, and step= if it has one"
        )
    return size


def _whole_numbers(classes: Array) -> set[int]:
    if classes.dtype.kind not in "biuf" or (np.mod(classes, 1.0) != 0).any():
        raise ValueError("the model's classes are not whole numbers, so no image can hold them")
    return set(map(int, classes.tolist()))


def _storage(bands: Sequence[Array], path: Path) -> tuple[np.dtype[Any], float | None]:
    """The result's own type where that will do, and its nodata value."""
    dtype = np.result_type(*{band.dtype for band in bands})
    if dtype.kind == "f":
        return np.dtype(np.float32 if dtype.itemsize <= 4 else np.float64), np.nan
    numbers = {int(n) for band in bands for n in _distinct(np.ma.compressed(band)).tolist()}
    spare = any(map(np.ma.is_masked, bands))
    is_full = len(numbers) + spare > 256**dtype.itemsize
    if is_full or dtype.kind == "b" or dtype.itemsize > 4 or suffix_of(path) == ".png":
        dtype = narrowest(numbers, spare)
    return dtype.newbyteorder("="), unused_value(numbers, dtype)


def _distinct(values: Array) -> Array:
    """Labels come in long runs, so only the start of each is looked up."""
    return np.union1d(values[:1], values[1:][values[1:] != values[:-1]])


def _notes(
    software: str,
    nodata: float | None,
    class_names: Mapping[int, str] | None,
    band_names: BandNames,
) -> Notes:
    names = {int(number): str(name) for number, name in (class_names or {}).items()}
    bands = [str(name) for name in _listed(band_names)] or ["class"] * (software == LABELS)
    return Notes(software, nodata if isinstance(nodata, int) else None, names, bands)

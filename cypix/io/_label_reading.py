"""Opening label files of every kind on the grids of their images."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from cypix._core.types import Array, Box
from cypix.io._errors import FileError
from cypix.io._folders import find_images
from cypix.io._gdal import TIFF_SUFFIXES
from cypix.io._label_classes import Classes, Unlabeled, number_alike
from cypix.io._label_image import LabelFile, LabelImage, attributes_of, converted, described, whole
from cypix.io._label_rasters import raster_file
from cypix.io._pages import masked
from cypix.io._pairing import label_files
from cypix.io._raster import Raster
from cypix.io._reading import open_image
from cypix.io._shapes import VECTOR_SUFFIXES
from cypix.io._storing import narrowest, unused_value

Name: TypeAlias = str | os.PathLike[str]
Like: TypeAlias = Raster | Name | Sequence[Raster | Name] | None

_DENSE_TABLE_LENGTH = (
    2**20
)  # a look-up is many times faster than a search, while its table is small


def read_labels(
    path: Name | Sequence[Name],
    *,
    like: Like = None,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: Unlabeled = ...,
    workers: int = 1,
) -> Any:
    """Read labels for `PixelClassifier.fit` or `measure`, from a label image or from shapes.

    A label image holds numbers, palette indices or painted colours. A georeferenced one may cover
    any part of the image's grid. Polygons, lines and points are reprojected to the image. A polygon
    labels the pixels whose centres it holds, and where shapes overlap the smallest counts.

    Args:
        path: A label image or volume; a GeoPackage, GeoJSON or Shapefile; a list of files; or a
            folder of masks, which are paired with the images of `like` by name.
        like: The image that the labels belong to, open or as a path; or a list or folder of them.
            Shapes need it. Labels on another grid are refused.
        field: The field of the shapes that holds their labels, unless they have only one. Text is
            numbered from 1 in sorted order, and whole numbers stay as they are.
        layer: The layer of a GeoPackage that has several.
        unlabeled: Further labels to mask: a number, a name, a colour such as "white", or a list of
            these. None says that every value is a class.
        workers: The number of threads, or -1 for every CPU.

    Returns:
        `Labels`: a masked array of integers in the image's size, with `class_names` and
        `class_colours`. Pixels that are transparent, nodata or outside the labels are masked. For
        several files or images it is a list, in which a class has the same number throughout.

    Raises:
        ValueError: If a file is damaged, lies off the image's grid, or has soft edges that blend
            its labels. The message names it.

    Example:
        >>> import pathlib, tempfile
        >>> from cypix.io import write_image
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     path = pathlib.Path(folder, "labels.png")
        ...     write_image(path, np.uint8([[0, 1, 2]]), class_names={1: "land", 2: "sea"})
        ...     labels = read_labels(path, unlabeled=0)
        >>> labels.tolist(), labels.class_names
        ([[None, 1, 2]], {1: 'land', 2: 'sea'})
    """
    images, classes, is_list = _open(path, like, field, layer, unlabeled, workers)
    kept = classes.pixels.keys() - classes.blanks(unlabeled)
    blank = (unused_value(kept, images[0].dtype) or 0) if 0 in kept else 0
    found = [described(whole(image, blank, workers), attributes_of(image)) for image in images]
    return found if is_list else found[0]


def open_labels(
    path: Name | Sequence[Name],
    *,
    like: Like = None,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: Unlabeled = ...,
    workers: int = 1,
) -> Any:
    """Open labels as `read_labels` does, to be read piece by piece: for scenes of any size.

    Args:
        path: A label image or volume; a GeoPackage, GeoJSON or Shapefile; a list of files; or a
            folder of masks, which are paired with the images of `like` by name.
        like: The image that the labels belong to, open or as a path; or a list or folder of them.
        field: The field of the shapes that holds their labels, unless they have only one.
        layer: The layer of a GeoPackage that has several.
        unlabeled: Further labels to mask: a number, a name, a colour such as "white", or a list of
            these. None says that every value is a class.
        workers: The number of threads that look for a label image's values, or -1 for every CPU.

    Returns:
        A `LabelImage`, which models take in place of an array, or a list of them.

    Raises:
        ValueError: If a file is damaged, lies off the image's grid, or has soft edges.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     np.save(path := pathlib.Path(folder, "labels.npy"), np.eye(500, dtype=int))
        ...     open_labels(path, unlabeled=0)[:2, :2].tolist()
        [[1, None], [None, 1]]
    """
    images, _, is_list = _open(path, like, field, layer, unlabeled, workers)
    return images if is_list else images[0]


def label_file(
    path: Path,
    volume: bool | None,
    *,
    field: str | None,
    layer: str | None,
    workers: int,
    in_order: bool = False,
) -> LabelFile:
    """Open one file of either kind. Without a `field`, `in_order` numbers shapes from 1."""
    if path.suffix.lower() in VECTOR_SUFFIXES:
        from cypix.io._label_vectors import vector_file  # shapely is slow to import

        return vector_file(path, field, layer, in_order=in_order)
    if field is not None:
        raise FileError(path, "--field (field=) is for shapes in a .gpkg, .geojson or .shp file")
    return raster_file(path, volume, workers)


def on_images(
    files: Mapping[Path, LabelFile], pairs: Sequence[tuple[Path, Raster | None]]
) -> tuple[list[LabelImage], Classes]:
    """The labels of each pair of a file and an image, with their classes numbered alike."""
    tables, classes = number_alike(files)
    dtype = narrowest({0, *classes.pixels})
    placed = [files[path].placed(image) for path, image in pairs]
    met = {path for (path, _), each in zip(pairs, placed, strict=True) if each}
    images = []
    for (path, image), labels in zip(pairs, placed, strict=True):
        if image and path not in met:
            raise FileError(image.path, f"{path} lies elsewhere on the map: check its CRS")
        labels = labels or LabelImage(_nothing, image.size if image else (), dtype)
        is_renumbered = any(value != number for value, number in tables[path].items())
        convert = looking_up(tables[path]) if is_renumbered else np.asarray
        images.append(converted(labels, convert, dtype))
        images[-1].blanks_masked = files[path].blanks_masked
    return images, classes


def without(labels: LabelImage, classes: Classes, unlabeled: Unlabeled) -> LabelImage:
    """`labels` with the `unlabeled` classes masked, and the names and colours of the rest."""
    blanks = classes.blanks(unlabeled)
    mask = (lambda values: masked(values, np.isin(values, blanks))) if blanks else np.asarray
    rest = converted(labels, mask, labels.dtype)
    rest.class_names = {n: name for n, name in classes.names.items() if n not in blanks}
    rest.class_colours = {n: colour for n, colour in classes.colours.items() if n not in blanks}
    rest.blanks_masked = labels.blanks_masked or classes.is_settled_by(unlabeled)
    return rest


def looking_up(table: Mapping[int, int]) -> Callable[[Array], Array]:
    """A function that replaces the keys of `table` by its values, and other values by any."""
    keys, numbers = np.array(sorted(table.items())).T
    if keys[0] >= 0 and keys[-1] < _DENSE_TABLE_LENGTH:
        dense = np.zeros(keys[-1] + 1, narrowest({0, *table.values()}))
        dense[keys] = numbers
        return lambda values: dense.take(values.astype(np.intp, copy=False), mode="clip")
    return lambda values: numbers[np.searchsorted(keys, values).clip(max=len(keys) - 1)]


def _nothing(box: Box) -> Array:
    return np.ma.MaskedArray(np.zeros([side.stop - side.start for side in box], np.uint8), True)


def _open(
    path: Name | Sequence[Name],
    like: Like,
    field: str | None,
    layer: str | None,
    unlabeled: Unlabeled,
    workers: int,
) -> tuple[list[LabelImage], Classes, bool]:
    names = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    is_list = not isinstance(path, str | os.PathLike)
    if like is None:
        is_list = is_list or names[0].is_dir()
        names = [each for name in names for each in _files_in(name)]
        pairs: list[tuple[Path, Raster | None]] = [(name, None) for name in names]
    else:
        rasters, are_several = _images(like)
        if isinstance(like, str | os.PathLike) and not are_several and _is_stack(names[0]):
            rasters = [open_image(like, volume=True)]
        if len(rasters) == 1 and is_list:
            rasters *= len(names)
        is_list = is_list or are_several
        names = label_files(names, [raster.path for raster in rasters])
        pairs = list(zip(names, rasters, strict=True))
    if not pairs:
        raise ValueError("there are no label files: give at least one")
    volumes = {name: image.volume if image else None for name, image in pairs}
    opened = partial(label_file, field=field, layer=layer, workers=workers)
    images, classes = on_images({name: opened(name, v) for name, v in volumes.items()}, pairs)
    return [without(image, classes, unlabeled) for image in images], classes, is_list


def _is_stack(path: Path) -> bool:
    return path.suffix.lower() in TIFF_SUFFIXES and bool(open_image(path).stack)


def _files_in(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    if found := find_images(path):
        return found
    raise FileError(path, "the folder holds no images")


def _images(like: Raster | Name | Sequence[Raster | Name]) -> tuple[list[Raster], bool]:
    """The images that `like` names, and whether it is a list or a folder."""
    if isinstance(like, Raster):
        return [like], False
    if isinstance(like, str | os.PathLike):
        return [open_image(each) for each in _files_in(Path(like))], Path(like).is_dir()
    if not isinstance(like, list | tuple):
        raise TypeError(
            f"like must be a path or what open_image gives, not {type(like).__name__}: an array "
            f"does not say where it lies"
        )
    return [raster for each in like for raster in _images(each)[0]], True

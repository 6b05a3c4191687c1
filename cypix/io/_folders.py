"""Finding the images in a folder."""

import os
from collections.abc import Callable
from pathlib import Path

from cypix.io._errors import FileError, blaming
from cypix.io._gdal import TIFF_SUFFIXES
from cypix.io._sources import ENVI_SUFFIXES, envi_header

IMAGE_SUFFIXES = (
    *(".png", ".jpg", ".jpeg", ".jpe", ".jfif", ".bmp", ".gif", ".npy"),
    *(".jp2", ".j2k", ".vrt", ".nii", ".nii.gz", ".nrrd", ".nhdr"),
    *TIFF_SUFFIXES,
)

_SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN", "__pycache__")


def _is_hidden(path: Path) -> bool:
    """Whether a file or folder is one that a file manager would not show."""
    return path.name.startswith(".") or path.name in _SYSTEM_FOLDERS


def is_image(path: Path) -> bool:
    """Whether a file has an image's suffix, or is ENVI data with a header beside it."""
    if path.name.lower().endswith(IMAGE_SUFFIXES):
        return True
    try:
        header = envi_header(path)
    except OSError:  # opening the image will report its unreadable header
        return path.suffix.lower() in ENVI_SUFFIXES
    return header is not None and (header.stem == path.name or path.suffix.lower() in ENVI_SUFFIXES)


def image_stem(path: Path) -> str:
    """A file's name without its suffix, which may be ".nii.gz"."""
    return Path(path.stem).stem if path.name.lower().endswith(".nii.gz") else path.stem


def sub_folders(folder: Path) -> set[str]:
    """The names of the folders in `folder` that a file manager would show."""
    with blaming(folder):
        return {path.name for path in folder.iterdir() if path.is_dir() and not _is_hidden(path)}


def find_images(folder: Path, on_error: Callable[[FileError], object] | None = None) -> list[Path]:
    """The images at any depth under `folder`, by name.

    A folder that cannot be read is an error, unless `on_error` is given to report it.
    """

    def within(folder: Path, above: tuple[str, ...]) -> list[Path]:
        if (real := os.path.realpath(folder)) in above:  # a link back up
            return []
        try:
            with blaming(folder):
                paths = sorted(path for path in folder.iterdir() if not _is_hidden(path))
                are_folders = [path.is_dir() for path in paths]
        except FileError as error:
            if on_error is None:
                raise
            on_error(error)
            return []
        found = []
        for path, is_folder in zip(paths, are_folders, strict=True):
            if is_folder:
                found += within(path, (*above, real))
            elif is_image(path):
                found.append(path)
        return found

    return within(folder, ())

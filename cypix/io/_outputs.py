"""The names that each kind of output may have, checked before the work starts."""

from pathlib import Path
from typing import Literal, TypeAlias

from cypix._core.atomic import check_model_name, check_replaceable
from cypix.io._errors import FileError
from cypix.io._gdal import TIFF_SUFFIXES

Kind: TypeAlias = Literal["labels", "maps", "table", "picture", "model"]

VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd")
MAP_SUFFIXES = (*TIFF_SUFFIXES, ".npy", *VOLUME_SUFFIXES)
IMAGE_OUTPUT_SUFFIXES = (".png", *MAP_SUFFIXES)

# What each kind may end in, and how a message puts that.
_SUFFIXES = {
    "labels": (IMAGE_OUTPUT_SUFFIXES, ".png or .tif or .npy, or for a volume .nii.gz or .nrrd"),
    "maps": (MAP_SUFFIXES, ".tif or .npy, or for a volume .nii.gz or .nrrd"),
    "table": ((".csv", ".tsv", ".txt", ""), ".csv or .tsv"),
    "picture": ((".png", ".jpg", ".jpeg"), ".png or .jpg"),
}


def suffix_of(path: Path) -> str:
    """The extension in lower case, counting .nii.gz as one."""
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def check_output(path: Path, kind: Kind) -> None:
    """Refuse a file that may not be written, or whose extension promises another format."""
    check_replaceable(path)
    if kind == "model":
        check_model_name(path)
        return
    suffixes, wording = _SUFFIXES[kind]
    if suffix_of(path) not in suffixes:
        raise FileError(path, f"this output needs a name that ends in {wording}")

"""Writing a file so that readers see the old one or the new one, never a part."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_WRITE_BITS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH

# A model may have any name, except one that tells other programs to expect their own format.
_OTHER_FORMATS = """
    .png .jpg .jpeg .jpe .jfif .bmp .gif .webp .jp2 .svg .tif .tiff .gtif .gtiff .geotiff .btf .tf8
    .nii .nrrd .dcm .vrt .hdr .shp .gpkg .geojson .csv .tsv .txt .xls .xlsx .ods .parquet .feather
    .json .xml .yaml .yml .toml .html .md .pdf .doc .docx .py .ipynb .zip .gz .bz2 .xz .tar .npy
    .npz .mat .h5 .hdf5 .nc .zarr .pkl .pickle .joblib .skops .onnx .pt .pth .keras .safetensors
"""


def check_model_name(path: str | os.PathLike[str]) -> None:
    """Refuse to save a model under the extension of another format."""
    if (suffix := Path(path).suffix).lower() in _OTHER_FORMATS.split():
        raise ValueError(f"{path}: a model is no {suffix} file: give a name such as model.cypix")


def check_replaceable(path: str | os.PathLike[str]) -> None:
    """Raise an OSError that names `path` unless a file may be written there."""
    target, name = Path(os.path.realpath(path)), os.fspath(path)
    if target.is_dir():
        raise OSError(errno.EISDIR, "it is a folder: give the name of a file", name)
    if not target.parent.is_dir():
        raise OSError(errno.ENOENT, "its folder does not exist: create it first", name)
    if target.exists() and not target.is_file():
        raise OSError(errno.EINVAL, "it is not a regular file", name)
    # A rename ignores the old file's permissions, and root has access to everything.
    if target.exists() and not (target.stat().st_mode & _WRITE_BITS and os.access(target, os.W_OK)):
        raise OSError(errno.EACCES, "it is write-protected: choose another name", name)
    if not os.access(target.parent, os.W_OK):
        raise OSError(errno.EACCES, "its folder is read-only", name)


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Raise an OSError, such as a full disk, as one about `path` and not about a temporary file."""
    try:
        yield
    except OSError as error:
        cause = f"it could not be written: {error.strerror or error}"
        raise OSError(error.errno or errno.EIO, cause, os.fspath(path)) from error


@contextmanager
def drafting(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield an empty draft that takes the place of `path` if the block ends without an error.

    The draft of an existing file is its owner's alone until it gets that file's permissions.
    """
    check_replaceable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".cypix-{os.urandom(8).hex()}{target.suffix}")
    try:
        with naming(path):
            draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with naming(path):
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
            if target.exists():
                _copy_permissions(target.stat(), draft)
            draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """`drafting`, for a block that only writes the draft, so that its errors are about `path`."""
    with drafting(path) as draft, naming(path):
        yield draft


def _copy_permissions(old: os.stat_result, draft: Path) -> None:
    if hasattr(os, "chown"):
        for owner in ((-1, old.st_gid), (old.st_uid, -1)):
            with suppress(OSError):  # only root may give a file away
                os.chown(draft, *owner)
    # The old group's rights do not pass to another group.
    same_group = draft.stat().st_gid == old.st_gid
    draft.chmod(old.st_mode if same_group else old.st_mode & ~stat.S_IRWXG)

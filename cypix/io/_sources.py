"""Where an image's bytes are, in a local file or in memory, and which format they hold."""

import io
import mmap
import os
from pathlib import Path
from typing import BinaryIO, TypeAlias

from cypix.io._errors import FileError, blaming

FileLike: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | BinaryIO

TIFF_SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# ENVI's data files have no signature, so they are known by these suffixes and by their header.
ENVI_SUFFIXES = ("", ".img", ".dat", ".bsq", ".bil", ".bip", ".raw", ".bin", ".envi", ".hyspex")

_SIGNATURES = {
    "tiff": TIFF_SIGNATURES,
    "png": (b"\x89PNG",),
    "jpeg": (b"\xff\xd8\xff",),
    "bmp": (b"BM",),
    "gif": (b"GIF8",),
    "jp2": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
    "npy": (b"\x93NUMPY",),
    "nrrd": (b"NRRD",),
    "nifti": (b"\x1f\x8b",),  # the only format here that is kept in gzip
}
_HEAD_BYTES = 1024


class Source:
    """A file, which is opened only for as long as it is read, or its bytes.

    Attributes:
        path: The name as it was given, for messages.
        file: The absolute name, or None for bytes.
        data: The bytes, or None for a file.
        size: The length in bytes.
    """

    def __init__(self, given: FileLike):
        self.file: Path | None = None
        self.data: bytes | None = None
        if isinstance(given, str | os.PathLike):
            self.path = _envi_data(Path(given))
            self.file = self.path.absolute()
            with blaming(self.path):
                status = self.file.stat()
            self.size, self._modified = status.st_size, status.st_mtime_ns
        else:
            name = getattr(given, "name", None)
            self.path = Path(name if isinstance(name, str) else "<bytes>")
            with blaming(self.path):
                self.data = _bytes_of(given)
            self.size = len(self.data)

    def check_unchanged(self) -> None:
        """Refuse a file that is no longer the one whose layout was read."""
        if self.file:
            status = self.file.stat()
            if (status.st_size, status.st_mtime_ns) != (self.size, self._modified):
                raise FileError(self.path, "it has changed since it was opened: open it again")

    def open(self) -> BinaryIO:
        """A new file object, for the caller to close."""
        self.check_unchanged()
        return self.file.open("rb") if self.file else io.BytesIO(self.data or b"")

    def mapped(self) -> bytes | mmap.mmap:
        """All the bytes. A memory map counts as used memory while it lives, so do not keep it."""
        if self.data is not None:
            return self.data
        with self.open() as file:
            return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)

    def format(self) -> str:
        """The name of the format, which is told by the content."""
        with blaming(self.path), self.open() as file:
            head = file.read(_HEAD_BYTES)
        # Raw pixels may look like a short signature by chance.
        may_be_raw = self.path.suffix.lower() in ENVI_SUFFIXES and head[:4] not in TIFF_SIGNATURES
        if may_be_raw and self._has_envi_header():
            return "envi"
        for name, signatures in _SIGNATURES.items():
            if head.startswith(signatures):
                return name
        if head[344:348] == b"n+1\0" or head[4:8] == b"n+2\0":
            return "nifti"
        if b"<VRTDataset" in head:
            return "vrt"
        if self._has_envi_header():
            return "envi"
        raise FileError(
            self.path,
            "it is not a PNG, JPEG, BMP, GIF, TIFF, JPEG 2000, ENVI, VRT, NIfTI, NRRD or .npy file",
        )

    def _has_envi_header(self) -> bool:
        with blaming(self.path):
            return bool(self.file and envi_header(self.file))


def envi_header(path: Path) -> Path | None:
    """The ENVI header that lies beside a data file, if there is one."""
    for name in (f"{path.name}.hdr", f"{path.name}.HDR", f"{path.stem}.hdr", f"{path.stem}.HDR"):
        if os.path.isfile(header := path.parent / name):
            with header.open("rb") as file:
                return header if file.read(4) == b"ENVI" else None
    return None


def _envi_data(path: Path) -> Path:
    """`path`, or the data file that it describes if it is an ENVI header."""
    if path.suffix.lower() != ".hdr" or not os.path.isfile(path):
        return path
    for suffix in (*ENVI_SUFFIXES, *map(str.upper, ENVI_SUFFIXES)):
        if os.path.isfile(data := path.with_suffix(suffix)):
            return data
    raise FileError(path, "it is a header, and no ENVI data file lies beside it")


def _bytes_of(given: bytes | bytearray | memoryview | BinaryIO) -> bytes:
    if isinstance(given, bytes | bytearray | memoryview):
        return bytes(given)
    if isinstance(given, io.TextIOBase) or not hasattr(given, "read"):
        raise TypeError(
            f"give a path, bytes or a file opened in binary mode, not {type(given).__name__}"
        )
    if hasattr(given, "seekable") and given.seekable():
        given.seek(0)
    return given.read()

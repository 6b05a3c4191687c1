"""The sensor's values in a FLIR radiometric JPEG, whose picture is only a rendering of them.

The camera spreads a record file over the JPEG's APP1 segments. The layout followed here is the
one in ExifTool's table of FLIR tags.
"""

import struct
from collections.abc import Iterable

import imagecodecs
import numpy as np

from cypix._core.types import Array

_SEGMENT_HEADER = 8  # "FLIR", a version, and the numbers of this segment and of the last
_ENTRY_BYTES = 32
_IMAGE_HEADER = 32
_RAW_DATA = 1  # the type of the record that holds the sensor's values


def sensor_values(segments: Iterable[tuple[str, bytes]]) -> Array | None:
    """The raw 16-bit counts in a JPEG's application segments, or None if it has none."""
    parts = [data for marker, data in segments if marker == "APP1" and data.startswith(b"FLIR\0")]
    records = b"".join(part[_SEGMENT_HEADER:] for part in parts)
    if not records.startswith((b"FFF\0", b"AFF\0")):
        return None
    # The version, which is 100 or a little more, shows the byte order.
    order = ">" if records[20:22] == b"\0\0" else "<"
    directory, count = struct.unpack_from(f"{order}II", records, 24)
    for entry in range(directory, directory + count * _ENTRY_BYTES, _ENTRY_BYTES):
        kind, offset, length = struct.unpack_from(f"{order}H10xII", records, entry)
        if kind == _RAW_DATA:
            return _raw_image(records[offset : offset + length])
    return None


def _raw_image(record: bytes) -> Array:
    order = "<" if record.startswith(b"\2\0") else ">"
    columns, rows = struct.unpack_from(f"{order}HH", record, 2)
    data = record[_IMAGE_HEADER:]
    if not data.startswith(b"\x89PNG"):
        return np.frombuffer(data, f"{order}u2", rows * columns).reshape(rows, columns)
    if struct.unpack_from(">II", data, 16) != (columns, rows):
        raise ValueError("its thermal image is not of the size that it states")
    # Most cameras put the low byte first, against the PNG standard, and a few do not. With the
    # bytes the wrong way round, neighbouring pixels differ far more.
    values = imagecodecs.png_decode(data)
    return min(values, values.byteswap(), key=lambda each: np.abs(np.diff(each.astype(int))).sum())

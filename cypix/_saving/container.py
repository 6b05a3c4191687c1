"""Model files: JSON and raw arrays under a checksum. docs/model-files.md has the format."""

import hashlib
import io
import json
import math
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np

from cypix._saving.record import Record
from cypix._saving.version1 import upgraded

VERSION = 2
MAX_FILE_BYTES = 2**31
MAX_JSON_BYTES = 2**24

_MAGIC = b"\x89CYPIX\r\n"
_HEADER = struct.Struct("<8sIIQ")  # magic, version, bytes of JSON, bytes of arrays
_DIGEST_BYTES = 32
_READ_BYTES = 2**22
_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,5}")
_LIMITS = "the limits are 2 GiB, of which 16 MiB of settings"

_DAMAGE = (ArithmeticError, AttributeError, LookupError, RuntimeError, TypeError, ValueError)


def serialized(model: object) -> list[bytes | bytearray]:
    """The consecutive parts of a model's file."""
    arrays = bytearray()
    text = json.dumps(_encoded(model, arrays), allow_nan=False).encode()
    parts: list[bytes | bytearray] = [_HEADER.pack(_MAGIC, VERSION, len(text), len(arrays))]
    parts += [text, arrays]
    if len(text) > MAX_JSON_BYTES or sum(map(len, parts)) + _DIGEST_BYTES > MAX_FILE_BYTES:
        raise ValueError(f"the model is too large for a model file: {_LIMITS}")
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return [*parts, digest.digest()]


def read(file: IO[bytes], name: str) -> Any:
    """A file's tree of current records and plain values. Errors call the file `name`."""
    if isinstance(file, io.TextIOBase):
        raise TypeError(f"{name} is open for text: open it with mode 'rb'")
    header = bytes(_next_bytes(file, _HEADER.size))
    version, text_bytes, array_bytes = _checked_header(header, name)
    expected = text_bytes + array_bytes + _DIGEST_BYTES
    rest = memoryview(_next_bytes(file, expected + 1))
    if len(rest) != expected:
        fault = "truncated" if len(rest) < expected else "oversized"
        raise ValueError(
            f"{name} is {fault}, or was altered: it should have {len(header) + expected:,} bytes"
        )
    body, digest = rest[:-_DIGEST_BYTES], hashlib.sha256(header)
    digest.update(body)
    if digest.digest() != rest[-_DIGEST_BYTES:]:
        raise ValueError(f"{name} was altered or damaged: its checksum does not match")
    with refusing_damage(name):
        return _Decoder(body[text_bytes:], version).decoded(json.loads(bytes(body[:text_bytes])))


@contextmanager
def refusing_damage(name: str) -> Iterator[None]:
    """Turn whatever an altered file with a right checksum may raise into one ValueError."""
    try:
        yield
    except _DAMAGE as error:
        raise ValueError(f"{name} was altered, or is from a newer cypix: {error}") from error


def _next_bytes(file: IO[bytes], count: int) -> bytearray:
    """Up to `count` bytes. A stream may give fewer at a time, and a header may promise too many."""
    content = bytearray()
    while len(content) < count and (piece := file.read(min(count - len(content), _READ_BYTES))):
        content += piece
    return content


def _checked_header(header: bytes, name: str) -> tuple[int, int, int]:
    """The version, and the lengths of the JSON and of the arrays."""
    if not _MAGIC.startswith(header[: len(_MAGIC)]):
        raise ValueError(f"{name} is not a cypix model file, or was altered")
    if len(header) < _HEADER.size:
        raise ValueError(f"{name} is truncated: it has only {len(header)} bytes")
    _, version, text_bytes, array_bytes = _HEADER.unpack(header)
    if version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, newer than the {VERSION} that this cypix "
            f"reads: upgrade cypix"
        )
    file_bytes = _HEADER.size + text_bytes + array_bytes + _DIGEST_BYTES
    if file_bytes > MAX_FILE_BYTES or text_bytes > MAX_JSON_BYTES:
        raise ValueError(f"{name} is oversized, or was altered: {_LIMITS}")
    return version, text_bytes, array_bytes


def _encoded(value: Any, arrays: bytearray) -> Any:
    """`value` as JSON, with its arrays' bytes appended to `arrays`."""
    kind = type(value)
    if value is None or kind in (bool, int, str) or (kind is float and math.isfinite(value)):
        return value
    if kind is float:
        return {"float": repr(value)}
    if kind is list:
        return [_encoded(item, arrays) for item in value]
    if kind in (tuple, range):
        return {"tuple": _encoded(list(value), arrays)}
    if kind is dict:
        return {"dict": _encoded([list(item) for item in value.items()], arrays)}
    if isinstance(value, np.generic):
        return {"scalar": _encoded(np.asarray(value), arrays)}
    if kind is np.ndarray and value.dtype == object:
        return {"objects": _encoded(value.ravel().tolist(), arrays), "shape": value.shape}
    if kind is np.ndarray and _DTYPE.fullmatch(dtype := value.dtype.newbyteorder("<").str):
        start = len(arrays)
        arrays += value.astype(dtype, copy=False).tobytes()
        return {"array": dtype, "shape": value.shape, "start": start}
    if record := hasattr(kind, "_record") and value._record():
        return {
            "kind": record.kind,
            "settings": {name: _encoded(item, arrays) for name, item in record.settings.items()},
            "fields": {name: _encoded(item, arrays) for name, item in record.fields.items()},
        }
    raise ValueError(
        f"this model cannot be saved as a cypix file, because it holds a {kind.__name__}, which "
        f"is not cypix's own: use pickle or joblib instead"
    )


class _Decoder:
    """The reverse of `_encoded`. Arrays follow each other, so the file's size bounds memory."""

    def __init__(self, arrays: memoryview, version: int):
        self.arrays, self.version = arrays, version
        self.position = 0

    def decoded(self, node: Any) -> Any:
        match node:
            case None | bool() | int() | float() | str():
                return node
            case list():
                return [self.decoded(item) for item in node]
            case {"float": str(text)}:
                return float(text)
            case {"tuple": list(items)}:
                return tuple(self.decoded(items))
            case {"dict": list(items)}:
                return dict(self.decoded(items))
            case {"scalar": array}:
                return self.decoded(array)[()]
            case {"objects": list(items), "shape": list(shape)}:
                return np.fromiter(self.decoded(items), object).reshape(shape)
            case {"array": str(dtype), "shape": list(shape), "start": self.position}:
                return self.array(dtype, shape)
            case {"kind": str(kind), "settings": dict(settings), "fields": dict(fields)}:
                return Record(kind, self.by_name(settings), self.by_name(fields))
            case {"class": str(name), "settings": dict(settings), "learned": dict(learned)} if (
                self.version == 1
            ):
                return upgraded(name, self.by_name(settings), self.by_name(learned))
        raise ValueError(f"it holds an unknown kind of value, {str(node)[:80]}")

    def array(self, dtype: str, shape: list[int]) -> Any:
        if not _DTYPE.fullmatch(dtype) or any(type(side) is not int or side < 0 for side in shape):
            raise ValueError(f"it holds an array of type {dtype[:20]!r} and shape {shape[:8]}")
        array = np.frombuffer(self.arrays, dtype, math.prod(shape), self.position).reshape(shape)
        self.position += array.nbytes
        return array.astype(array.dtype.newbyteorder("="))

    def by_name(self, nodes: dict[str, Any]) -> dict[str, Any]:
        return {name: self.decoded(node) for name, node in nodes.items()}

"""Model files: JSON and raw arrays under a checksum. docs/model-files.md has the format."""

import hashlib
import json
import math
import os
import re
import struct
from typing import Any

import numpy as np

from cypix import features
from cypix._core.atomic import replacing
from cypix._core.estimator import Estimator
from cypix.classifiers._index import NeighborIndex
from cypix.classifiers._kernel import KernelDiscriminant
from cypix.classifiers._space import Space
from cypix.classifiers.extended import ExtendedNeighbors
from cypix.classifiers.linear import LinearDiscriminant
from cypix.classifiers.neighbors import KNeighbors
from cypix.features._bank import Bank
from cypix.models.image.classifier import TextureClassifier
from cypix.models.pixel.classifier import PixelClassifier

VERSION = 1
MAX_FILE_BYTES = 2**31
MAX_JSON_BYTES = 2**24

_MAGIC = b"\x89CYPIX\r\n"
_HEADER = struct.Struct("<8sIIQ")  # magic, version, bytes of JSON, bytes of arrays
_DIGEST_BYTES = 32
_DTYPE = re.compile(r"\|[biu]1|<[iuf][248]|(<U|\|S)[1-9]\d{0,5}")
_LEARNED = re.compile(r"_?[a-zA-Z]\w*_")
_LIMITS = "the limits are 2 GiB, of which 16 MiB of settings"

# The only classes that a file may hold. Their names are part of the format.
_CLASSES: dict[str, type[Estimator]] = {
    cls.__name__: cls
    for cls in (
        *(PixelClassifier, TextureClassifier, Bank),
        *(LinearDiscriminant, KNeighbors, ExtendedNeighbors),
        *(KernelDiscriminant, NeighborIndex, Space),
        *(features.Neighbors, features.BoxMeans, features.LocalDifferences),
        *(features.GrayLevels, features.Derivatives, features.GLCM, features.RDM),
        *(features.LBP, features.CLBP, features.LTP, features.MRELBP),
    )
}


def save(model: Estimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to one file, atomically."""
    model._check_fitted()
    arrays = bytearray()
    text = json.dumps(_encoded(model, arrays), allow_nan=False).encode()
    parts: list[bytes | bytearray] = [
        _HEADER.pack(_MAGIC, VERSION, len(text), len(arrays)),
        text,
        arrays,
    ]
    if len(text) > MAX_JSON_BYTES or sum(map(len, parts)) + _DIGEST_BYTES > MAX_FILE_BYTES:
        raise ValueError(f"the model is too large for a model file: {_LIMITS}")
    digest = hashlib.sha256()
    with replacing(path) as draft, draft.open("wb") as file:
        for part in parts:
            digest.update(part)
            file.write(part)
        file.write(digest.digest())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that its `save` wrote. Nothing in the file is run as code.

    Raises:
        ValueError: The file is not a model, or is truncated, altered, oversized, or from a newer
            cypix.
    """
    with open(os.fspath(path), "rb") as file:
        header = file.read(_HEADER.size)
        text_bytes, array_bytes = _checked_sizes(header, os.fstat(file.fileno()).st_size, path)
        body = memoryview(file.read(text_bytes + array_bytes))
        digest = hashlib.sha256(header)
        digest.update(body)
        if digest.digest() != file.read(_DIGEST_BYTES):
            raise ValueError(f"{path} was altered or damaged: its checksum does not match")
    try:
        model = _Decoder(body[text_bytes:]).decoded(json.loads(bytes(body[:text_bytes])))
        model._check_fitted()
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RuntimeError,
        TypeError,
        ValueError,
    ) as error:
        raise ValueError(f"{path} was altered, or is from a newer cypix: {error}") from error
    return model


def _checked_sizes(header: bytes, file_bytes: int, path: object) -> tuple[int, int]:
    if not _MAGIC.startswith(header[: len(_MAGIC)]):
        raise ValueError(f"{path} is not a cypix model file, or was altered")
    if len(header) < _HEADER.size:
        raise ValueError(f"{path} is truncated: it has only {file_bytes} bytes")
    _, version, text_bytes, array_bytes = _HEADER.unpack(header)
    if version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, newer than the {VERSION} that this cypix "
            f"reads: upgrade cypix"
        )
    expected = _HEADER.size + text_bytes + array_bytes + _DIGEST_BYTES
    if max(file_bytes, expected) > MAX_FILE_BYTES or text_bytes > MAX_JSON_BYTES:
        raise ValueError(f"{path} is oversized, or was altered: {_LIMITS}")
    if file_bytes != expected:
        fault = "truncated" if file_bytes < expected else "oversized"
        raise ValueError(f"{path} is {fault}, or was altered: {file_bytes} bytes, not {expected}")
    return text_bytes, array_bytes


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
    if _CLASSES.get(kind.__name__) is kind:
        learned = {k: v for k, v in vars(value).items() if _LEARNED.fullmatch(k)}
        return {
            "class": kind.__name__,
            "settings": {k: _encoded(v, arrays) for k, v in value.get_params(deep=False).items()},
            "learned": {k: _encoded(v, arrays) for k, v in learned.items()},
        }
    raise ValueError(
        f"this model cannot be saved as a cypix file, because it holds a {kind.__name__}, which "
        f"is not cypix's own: use pickle or joblib instead"
    )


class _Decoder:
    """The reverse of `_encoded`. Arrays follow each other, so the file's size bounds memory."""

    def __init__(self, arrays: memoryview):
        self.arrays = arrays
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
            case {"class": str(name), "settings": dict(settings), "learned": dict(learned)}:
                return self.estimator(name, settings, learned)
        raise ValueError(f"it holds an unknown kind of value, {str(node)[:80]}")

    def array(self, dtype: str, shape: list[int]) -> Any:
        if not _DTYPE.fullmatch(dtype) or any(type(side) is not int or side < 0 for side in shape):
            raise ValueError(f"it holds an array of type {dtype[:20]!r} and shape {shape[:8]}")
        array = np.frombuffer(self.arrays, dtype, math.prod(shape), self.position).reshape(shape)
        self.position += array.nbytes
        return array.astype(array.dtype.newbyteorder("="))

    def estimator(self, name: str, settings: dict[str, Any], learned: dict[str, Any]) -> Estimator:
        if name not in _CLASSES:
            raise ValueError(f"it holds an unknown class, {name[:80]!r}")
        model = _CLASSES[name](**{key: self.decoded(node) for key, node in settings.items()})
        for key, node in learned.items():
            if not _LEARNED.fullmatch(key):
                raise ValueError(f"it holds an unknown attribute, {key[:80]!r}")
            vars(model)[key] = self.decoded(node)
        if model.__sklearn_is_fitted__():
            model._check_state()
        return model

"""Turning a model file's records back into models."""

import io
import os
from typing import IO, Any, cast

from cypix._saving.container import read, refusing_damage
from cypix._saving.record import Record
from cypix._saving.saved import Saved
from cypix.classifiers._feature_space import FeatureSpace
from cypix.classifiers._kernel_ridge import KernelRidgeClassifier
from cypix.classifiers.extended import ExtendedNeighbors
from cypix.classifiers.linear import LinearDiscriminant
from cypix.classifiers.neighbors import KNeighbors
from cypix.features._bank import Bank
from cypix.features._catalog import FAMILIES
from cypix.models.image.classifier import TextureClassifier
from cypix.models.image.gallery import Gallery
from cypix.models.image.shapes import LocalShapes
from cypix.models.pixel.classifier import PixelClassifier
from cypix.models.pixel.network import NeuralNetwork

# The only classes that a file may hold.
_SAVED: tuple[type[Saved], ...] = (
    *(PixelClassifier, TextureClassifier, Bank, *FAMILIES),
    *(KernelRidgeClassifier, FeatureSpace, Gallery, LocalShapes),
    *(LinearDiscriminant, KNeighbors, ExtendedNeighbors, NeuralNetwork),
)
CLASSES = {cls._kind: cls for cls in _SAVED}


def load(path: str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]) -> Any:
    """Read a model that its `save` wrote, in this or any earlier version of cypix.

    Nothing in the file is run as code.

    Args:
        path: The file's name; or its content, as bytes; or a file object that is open for reading
            bytes, which is read from where it stands to its end, and left open.

    Returns:
        The fitted model, classifier or feature.

    Raises:
        ValueError: The file is not a model, or is truncated, altered, oversized, or from a newer
            cypix.

    Example:
        >>> cypix.KNeighbors(k=1).fit([[0], [9]], ["cold", "hot"]).save("model.cypix")
        >>> load("model.cypix").predict([[7]]).tolist()
        ['hot']
    """
    if isinstance(path, bytes | bytearray | memoryview):
        return _loaded(io.BytesIO(path), "the data")
    if hasattr(path, "read"):
        return _loaded(cast(IO[bytes], path), "the file")
    with open(os.fspath(path), "rb") as file:
        return _loaded(file, str(path))


def _loaded(file: IO[bytes], name: str) -> Any:
    tree = read(file, name)
    with refusing_damage(name):
        model = _built(tree)
        model._check_fitted()
    return model


def _built(value: Any) -> Any:
    """`value` with an object in place of each record."""
    if isinstance(value, Record):
        if value.kind not in CLASSES:
            raise ValueError(f"it holds an unknown class, {value.kind[:80]!r}")
        model = CLASSES[value.kind](**_built(value.settings))
        if value.fields:
            model._restore(_built(value.fields))
        return model
    if isinstance(value, dict):
        return {key: _built(item) for key, item in value.items()}
    return type(value)(map(_built, value)) if isinstance(value, list | tuple) else value

"""Turning a model file's records back into models."""

import os
from typing import Any

from cypix._saving.container import DAMAGE, read
from cypix._saving.record import Record
from cypix._saving.saved import Saved
from cypix.classifiers._index import NeighborIndex
from cypix.classifiers._kernel import KernelDiscriminant
from cypix.classifiers._space import Space
from cypix.classifiers.extended import ExtendedNeighbors
from cypix.classifiers.linear import LinearDiscriminant
from cypix.classifiers.neighbors import KNeighbors
from cypix.features._bank import Bank
from cypix.features._catalog import FAMILIES
from cypix.models.image.classifier import TextureClassifier
from cypix.models.pixel.classifier import PixelClassifier

# The only classes that a file may hold.
_SAVED: tuple[type[Saved], ...] = (
    *(PixelClassifier, TextureClassifier, Bank, *FAMILIES),
    *(LinearDiscriminant, KNeighbors, ExtendedNeighbors),
    *(KernelDiscriminant, NeighborIndex, Space),
)
CLASSES = {cls._kind: cls for cls in _SAVED}


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that its `save` wrote. Nothing in the file is run as code.

    Raises:
        ValueError: The file is not a model, or is truncated, altered, oversized, or from a newer
            cypix.
    """
    tree = read(path)
    try:
        model = _built(tree)
        model._check_fitted()
    except DAMAGE as error:
        raise ValueError(f"{path} was altered, or is from a newer cypix: {error}") from error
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

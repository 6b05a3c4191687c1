"""Checks of what a fitted estimator holds, which may have come from an altered file."""

import sys
from typing import Any

import numpy as np

from cypix._core.types import Array


def expect(owner: object, name: str, holds: object) -> None:
    """Raise ValueError, naming the attribute, unless `holds`."""
    if not holds:
        raise ValueError(f"this {type(owner).__name__} is damaged: its {name} is inconsistent")


def stored_array(
    owner: object,
    name: str,
    dtypes: str,
    shape: tuple[int | None, ...],
    low: float = -sys.float_info.max,
    high: float = sys.float_info.max,
) -> Array:
    """An attribute that must be a plain array of values from `low` to `high`, and not empty.

    `dtypes` names those it may have. A length of None in `shape` may be any.
    """
    array: Any = getattr(owner, name, None)
    expect(
        owner,
        name,
        isinstance(array, np.ndarray)
        and any(array.dtype == dtype for dtype in dtypes.split())
        and array.flags.c_contiguous
        and array.flags.aligned
        and array.ndim == len(shape)
        and all(wanted in (None, got) for wanted, got in zip(shape, array.shape, strict=True))
        and array.size > 0
        and low <= array.min().item() <= array.max().item() <= high,
    )
    return array


def stored_number(owner: object, name: str, kind: type, low: float, high: float) -> Any:
    """An attribute that must be a `kind` from `low` to `high`."""
    number: Any = getattr(owner, name, None)
    expect(owner, name, isinstance(number, kind) and low <= number <= high)  # type: ignore[operator]
    return number

"""Checks of plain arguments, and the limits past which they are refused."""

import math
import operator
import sys
from collections.abc import Collection, Sequence
from numbers import Real
from typing import Any, TypeVar

import numpy as np

MAX_BINS = 65_536
MAX_WINDOW = 2_047
MAX_DISTANCE = 4_095

T = TypeVar("T")


def check_int(name: str, value: Any, low: int, high: float = math.inf) -> int:
    """`value` as an int from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, int | np.integer):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not low <= (number := operator.index(value)) <= high:
        span = f"at least {low}" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be {span}, not {number}")
    return number


def check_real(name: str, value: Any, low: float = -1.8e308, high: float = 1.8e308) -> float:
    """`value` as a finite float from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    number: Any = value.item() if isinstance(value, np.generic) else value
    if not abs(number) <= sys.float_info.max:
        raise ValueError(f"{name} must be finite, not {value}")
    if not low <= number <= high:
        raise ValueError(f"{name} must be from {low} to {high}, not {value}")
    return float(number)


def check_flag(name: str, value: Any) -> bool:
    """`value` as a bool. A string such as "no" would be true, so only booleans pass."""
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[T]) -> T:
    """`value`, which must be one of the strings (or None) in `choices`."""
    if not isinstance(value, str | None) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value  # type: ignore[return-value]


def check_sequence(name: str, value: Any, of: str) -> Sequence[Any]:
    """`value` as a sequence that is not empty. `of` says what it should hold."""
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple | range):
        raise TypeError(f"{name} must be a sequence of {of}, not {value!r}")
    if not items:
        raise ValueError(f"{name} is empty: give one or more {of}")
    return items


def check_size(name: str, value: object, high: float = math.inf, axes: int = 2) -> tuple[int, ...]:
    """One positive integer, or one for each of `axes`, as a side for each axis."""
    sides = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(sides, list | tuple):
        return (check_int(name, sides, 1, high),) * axes
    if len(sides) != axes:
        form = "(rows, columns)" if axes == 2 else "(planes, rows, columns)"
        raise ValueError(f"{name} must be one integer or {form}, not {value!r}")
    return tuple(check_int(name, side, 1, high) for side in sides)


def check_window(value: object, name: str = "window", axes: int = 2) -> tuple[int, ...]:
    """A window with a centre pixel, as a side for each axis."""
    sides = check_size(name, value, MAX_WINDOW, axes)
    if not all(side % 2 for side in sides):
        raise ValueError(f"{name} must be odd, so that it has a centre pixel, not {value!r}")
    return sides

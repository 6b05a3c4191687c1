"""Arguments that the measures of pixel pairs share: offsets and feature names."""

import itertools
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from cypix._core.checks import MAX_DISTANCE, check_choice, check_int, check_sequence
from cypix._core.survey import Purpose
from cypix._core.types import Array
from cypix_ext.core import combine as kernels

MAX_OFFSETS = 4_096
COMBINE = ("mean", "merge", None)

Offset = tuple[int, ...]

# 0, 45, 90 and 135 degrees. A volume adds the nine steps into the plane before.
_IN_PLANE = ((0, 1), (-1, 1), (-1, 0), (-1, -1))
DIRECTIONS: dict[int, tuple[Offset, ...]] = {
    2: _IN_PLANE,
    3: (
        *((0, *step) for step in _IN_PLANE),
        *((-1, *step) for step in itertools.product((-1, 0, 1), repeat=2)),
    ),
}


def directions(purpose: Purpose) -> tuple[Offset, ...]:
    """One step to each neighbour or its opposite: 4 within planes, and otherwise 13."""
    return DIRECTIONS[purpose.axes][: len(_IN_PLANE) if purpose.in_plane else None]


def check_offsets(offsets: object, distances: object, purpose: Purpose) -> tuple[Offset, ...]:
    """`offsets`, or else every direction at each of `distances`, by default at 1."""
    steps, axes = directions(purpose), purpose.axes
    if offsets is None and distances is None:
        return steps
    if offsets is not None and distances is not None:
        raise ValueError("give distances or offsets, not both")
    form = "(row, column)" if axes == 2 else "(plane, row, column)"
    if offsets is None:
        distances = check_sequence("distances", distances, "integers")
        _check_count(len(distances[: MAX_OFFSETS + 1]) * len(steps))
        lengths = [check_int("a distance", each, 1, MAX_DISTANCE) for each in distances]
        return tuple(tuple(n * d for d in step) for n in lengths for step in steps)
    offsets = check_sequence("offsets", offsets, form)
    _check_count(len(offsets[: MAX_OFFSETS + 1]))
    checked = []
    for offset in offsets:
        if len(check_sequence(f"each of offsets, a {form},", offset, "integers")) != axes:
            raise ValueError(f"each of offsets must be {form}, not {offset!r}")
        checked.append(
            tuple(check_int("an offset", d, -MAX_DISTANCE, MAX_DISTANCE) for d in offset)
        )
        if not any(checked[-1]):
            raise ValueError(f"the offset {checked[-1]} pairs a pixel with itself: give another")
        if purpose.in_plane == "pooled" and checked[-1][0]:
            raise ValueError(f"the offset {checked[-1]} leaves its plane: leave in_plane out")
    return tuple(checked)


def _check_count(offsets: int) -> None:
    if offsets > MAX_OFFSETS:
        raise ValueError(f"a call takes at most {MAX_OFFSETS} offsets: give fewer")


def check_features(features: object, usual: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """The names that `features` asks for: None, "all", one name or several."""
    if features is None:
        return tuple(usual)
    if isinstance(features, str):
        features = known if features == "all" else [features]
    names = check_sequence("features", features, "names")
    for name in names:
        if type(name) is not str or name not in known:
            check_choice("a feature", name, known)
    return tuple(dict.fromkeys(names))


def pair_columns(prefix: str, names: Sequence[str], offsets: Sequence[Offset] | None) -> list[str]:
    """A column for each name, or for each name and offset if those are kept apart."""
    ends = [""] if offsets is None else ["".join(f"_{d}" for d in offset) for offset in offsets]
    return [f"{prefix}_{name}{end}" for name in names for end in ends]


@lru_cache(maxsize=8)  # which spares a call on a small patch some of its time
def kernel_offsets(offsets: tuple[Offset, ...], combine: str | None) -> Array:
    """(plane, row, column) by matrix, and by offset that is counted into that matrix."""
    deep = np.array([(0, *offset)[-3:] for offset in offsets], np.intp)
    return deep[None] if combine == "merge" else deep[:, None]


def halo_of(offsets: Sequence[Offset], shape: Sequence[int]) -> tuple[int, ...]:
    """How far the offsets reach along each axis. One that is longer than `shape` has no pairs."""
    fitting = [o for o in offsets if all(abs(d) < n for d, n in zip(o, shape, strict=True))]
    return tuple(max((abs(o[axis]) for o in fitting), default=0) for axis in range(len(shape)))


def combined(values: Array, combine: str | None) -> Array:
    """Values by (row, matrix, column), or unless `combine` is None their mean over the matrices.

    A matrix without pairs has NaN, and is left out of the mean.
    """
    return values if combine is None else as_columns(values, combine)


def as_columns(values: Array, combine: str | None) -> Array:
    """Values by (row, matrix, feature) as rows, in the order of `pair_columns`."""
    count, matrices, features = values.shape
    rows = np.empty((count, features if combine else features * matrices))
    kernels.write_rows(values, rows)
    return rows

"""Arguments that the measures of pixel pairs share: offsets, feature names and `out=`."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

from cypix._core.checks import MAX_DISTANCE, check_choice, check_int, check_sequence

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


def check_offsets(offsets: Any, distances: Any, axes: int) -> tuple[Offset, ...]:
    """`offsets`, or else every direction at each of `distances`, by default at 1."""
    if offsets is None and distances is None:
        return DIRECTIONS[axes]
    if offsets is not None and distances is not None:
        raise ValueError("give distances or offsets, not both")
    form = "(row, column)" if axes == 2 else "(plane, row, column)"
    if offsets is None:
        distances = check_sequence("distances", distances, "integers")
        _check_count(len(distances[: MAX_OFFSETS + 1]) * len(DIRECTIONS[axes]))
        lengths = [check_int("a distance", each, 1, MAX_DISTANCE) for each in distances]
        return tuple(tuple(n * d for d in step) for n in lengths for step in DIRECTIONS[axes])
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
    return tuple(checked)


def _check_count(offsets: int) -> None:
    if offsets > MAX_OFFSETS:
        raise ValueError(f"a call takes at most {MAX_OFFSETS} offsets: give fewer")


def check_features(features: Any, usual: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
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


def check_out(out: Any, names: Sequence[str]) -> list[Any] | None:
    """A map's `out=`, a dict by feature name, as a list in the order of `names`."""
    if out is None:
        return None
    if not isinstance(out, Mapping) or set(out) != set(names):
        raise ValueError(f"out must be a dict with an array for each of {', '.join(names)}")
    return [out[name] for name in names]

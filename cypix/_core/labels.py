"""The one check of labels: which values a label image has, and which of them are classes."""

from collections import Counter
from collections.abc import Collection, Iterable
from numbers import Real
from types import EllipsisType
from typing import Any

import numpy as np

from cypix._core.types import Array

MAX_CLASSES = 1_024

# A label, several labels, None if every value is a class, or `...` if the caller did not say.
Unlabeled = float | Iterable[float] | EllipsisType | None

# Annotation tools fill blank pixels with the greatest value of an 8, 16 or 32-bit image.
_FILL_VALUES = (2**8 - 1, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1)


def check_whole(values: Array) -> None:
    """Refuse labels that are not whole numbers."""
    if values.dtype.kind == "f" and not (np.isfinite(values) & (values == np.floor(values))).all():
        raise ValueError("labels must be whole numbers, but has fractions or infinities")


def check_class_count(count: int) -> None:
    """Refuse more classes than a model can learn, which are most likely numbered objects."""
    if count > MAX_CLASSES:
        raise ValueError(
            f"the labels have over {MAX_CLASSES} classes: give all objects of a class one label"
        )


def count_labels(values: Array) -> Counter[float]:
    """How often each label occurs. Labels come in long runs, so only the runs are sorted."""
    values = values.ravel()
    if values.size == 0:
        return Counter()
    starts = np.flatnonzero(np.concatenate([[True], values[1:] != values[:-1]]))
    found, numbers = np.unique(values[starts], return_inverse=True)
    check_whole(found)
    counts = np.bincount(numbers, np.diff(starts, append=values.size))
    return Counter(dict(zip(found.tolist(), map(int, counts), strict=True)))


def likely_blanks(values: Collection[float]) -> list[int]:
    """Those of a label image's distinct values that may mean "not labelled", likeliest first.

    They are negative values, fill values such as 255 that stand far above the other labels, and 0.
    Two values are always two classes, since nothing could be learned from one.
    """
    if len(values) < 3:
        return []
    greatest = max((value for value in values if value not in _FILL_VALUES), default=0)
    fills = [value for value in values if value in _FILL_VALUES and greatest < value // 2]
    negative = [value for value in values if value < 0]
    return [int(value) for value in (*sorted(negative), *sorted(fills), *[0] * (0 in values))]


def blank_values(unlabeled: Unlabeled) -> list[float]:
    """The labels that `unlabeled` lists."""
    if unlabeled is None or unlabeled is ...:
        return []
    several = isinstance(unlabeled, Iterable) and not isinstance(unlabeled, str | bytes)
    given: Any = np.ravel(unlabeled) if isinstance(unlabeled, np.ndarray) else unlabeled
    listed: list[Any] = list(given) if several else [given]
    if not all(isinstance(value, Real | np.bool_) for value in listed):
        raise TypeError(f"unlabeled must be a label, a list of labels or None, not {unlabeled!r}")
    return [value.item() if isinstance(value, np.generic) else value for value in listed]


def class_values(found: Collection[float], unlabeled: Unlabeled) -> list[float]:
    """Which of the labels that were found are classes, in ascending order.

    If the caller did not say what is unlabelled, a likely blank raises an error that asks.
    """
    if unlabeled is ... and (blanks := likely_blanks(found)):
        options = [f"unlabeled={blank}" for blank in blanks[:3]]
        options += [f"unlabeled={blanks}"] * (len(blanks) > 1)
        raise ValueError(
            f"the labels have {', '.join(map(str, blanks))} and other values: give "
            f'{" or ".join(options)} if that means "not labelled", or unlabeled=None if every '
            f"value is a class"
        )
    classes = sorted(set(found) - set(blank_values(unlabeled)))
    check_class_count(len(classes))
    return classes

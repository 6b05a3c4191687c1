"""Checks of tables and their labels. Some messages hold phrases that scikit-learn looks for."""

import sys
import warnings
from typing import Any

import numpy as np

from cypix._core.types import Array

# Sums of squares of values up to this stay finite.
MAX_VALUE = 1e140

BATCH_CELLS = 2**20


def batches(rows: int, cells: float, budget: float | None = None) -> list[slice]:
    """Slices of `rows` rows that cost `cells` each, within `budget` a slice if one row allows."""
    step = max(int((budget or BATCH_CELLS) // cells), 1)
    return [slice(start, min(start + step, rows)) for start in range(0, rows, step)]


def check_table(X: Any) -> Array:
    """`X` as a 2-D array of finite real numbers. An array keeps its dtype and is not copied."""
    if hasattr(X, "toarray"):
        raise TypeError("X is sparse: pass X.toarray()")
    table = _unmasked("X", X)
    if table.dtype.kind == "c":
        raise ValueError("Complex data not supported: X must hold real numbers")
    if table.dtype.kind == "O":
        try:
            table = table.astype(np.float64)
        except OverflowError:
            raise ValueError(f"X has values beyond {MAX_VALUE:g}: rescale it") from None
    if table.dtype.kind not in "biuf":
        raise TypeError(f"X must hold real numbers, not {table.dtype}")
    if table.ndim != 2:
        raise ValueError(
            f"X must be (rows, columns), not of shape {table.shape}. Reshape your data: "
            "X.reshape(-1, 1) is one column, and X.reshape(1, -1) one row"
        )
    if table.size == 0:
        missing = "feature(s)" if len(table) else "sample(s)"
        raise ValueError(
            f"X has 0 {missing} (shape={table.shape}) while a minimum of 1 is required."
        )
    for rows in batches(*table.shape) if table.dtype.kind == "f" else ():
        with np.errstate(invalid="ignore"):
            low, high = float(table[rows].min()), float(table[rows].max())
        if not -MAX_VALUE <= low <= high <= MAX_VALUE:
            raise ValueError(
                f"X has NaN, infinity or values beyond {MAX_VALUE:g}: drop or mend those rows"
            )
    return table


def check_labels(y: Any, rows: int | None = None, name: str = "y") -> Array:
    """`y` as a 1-D array of booleans, whole numbers or strings; one for each of `rows`."""
    if y is None:
        raise ValueError("a classifier requires y to be passed, but the target y is None")
    labels = _unmasked(name, y)
    if labels.ndim == 2 and labels.shape[1] == 1:
        loaded = sys.modules.get("sklearn.exceptions")
        warnings.warn(
            "A column-vector y was passed when a 1d array was expected: pass y.ravel()",
            getattr(loaded, "DataConversionWarning", UserWarning),
            stacklevel=3,
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise ValueError(f"{name} must be a 1-D array of labels, not of shape {labels.shape}")
    if rows is not None and len(labels) != rows:
        raise ValueError(f"{name} has {len(labels)} labels for {rows} rows: give one a row")
    if labels.dtype.kind in "OT":
        items = labels.tolist()
        if all(isinstance(item, str) for item in items) or all(
            isinstance(item, int | float | np.number | np.bool_) for item in items
        ):
            labels = np.array(items)
    if labels.dtype.kind not in "biufUS":
        raise ValueError(f"Unknown label type: {name} must be all whole numbers or all strings")
    if labels.dtype.kind == "f":
        if not np.isfinite(labels).all():
            raise ValueError(f"{name} has NaN or infinity: drop the rows without a label")
        if (labels != np.floor(labels)).any():
            raise ValueError(f"Unknown label type: {name} is continuous, but must name classes")
    return labels


def check_examples(X: Any, y: Any) -> tuple[Array, Array, Array]:
    """A training set as (table, its sorted classes, each row's index among them)."""
    table = check_table(X)
    classes, indices = np.unique(check_labels(y, len(table)), return_inverse=True)
    check_several(len(classes))
    return table, classes, indices.astype(np.int64, copy=False)


def check_several(classes: int) -> None:
    """Refuse to tell one class from nothing."""
    if classes < 2:
        raise ValueError("the training rows hold only one class: give examples of two or more")


def _unmasked(name: str, value: Any) -> Array:
    if hasattr(value, "filled") and np.ma.is_masked(value):
        raise ValueError(f"{name} has masked cells: drop or fill those rows")
    return np.asarray(value)

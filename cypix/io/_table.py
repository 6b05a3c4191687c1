"""CSV files that a spreadsheet opens as they were meant."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from cypix._core.atomic import replacing
from cypix._core.types import Array
from cypix.io._outputs import check_output, suffix_of

Table: TypeAlias = Mapping[str, Array | Sequence[Any]] | Sequence[Mapping[str, Any]]

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would run as a formula, or rewrite as a number, date, time or truth value.
_NOT_TEXT = re.compile(
    rf"""\s*( [=+@\t\r-].* | true | false | \#(n/a|\w+[!?])
    | [$€£(.]?\d[\d\s.,:/-]*(e[-+]?\d+|[ap]m|[%)])?
    | {_MONTH}[\s./-]?\d[\d\s,/-]* | \d+[\s./-]?{_MONTH}[\d\s./-]* )\s*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_SHOWN_AS_TYPED = re.compile(r"0|[1-9]\d{0,10}")


def write_table(path: str | os.PathLike[str], table: Table) -> None:
    """Write a table as UTF-8 text, whole or not at all.

    Numbers keep every digit, and NaN is an empty cell. Text that a spreadsheet would run as a
    formula or rewrite, such as `=a.png`, `007` or `3-4`, gets an apostrophe in front. That holds
    for the names of columns too.

    Args:
        path: A .csv or .txt file, or a .tsv file for cells separated by tabs.
        table: Columns of one length by name, as `cypix.measure` gives them; a pandas DataFrame,
            whose index is left out; or a list of rows, each a dict.

    Raises:
        ValueError: If the extension is another format's, or the columns differ in length.
        OSError: If the file is write-protected or the disk is full.

    Example:
        >>> import pathlib, tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     write_table(path := pathlib.Path(folder, "a.csv"), {"plot": ["007"], "area": [2.5]})
        ...     path.read_text().split()
        ['plot,area', "'007,2.5"]
    """
    path = Path(path)
    check_output(path, "table")
    columns = _columns(table)
    if len(lengths := {len(column) for column in columns.values()}) > 1:
        raise ValueError(f"the columns must have one length, not {sorted(lengths)}")
    lines = io.StringIO()
    writer = csv.writer(lines, "excel-tab" if suffix_of(path) == ".tsv" else "excel")
    writer.writerow(map(_cell, columns))
    writer.writerows(zip(*map(_cells, columns.values()), strict=True))
    text = lines.getvalue()
    # Excel needs a byte order mark to read UTF-8. Some other programs trip on one.
    encoded = text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
    with replacing(path) as draft:
        draft.write_bytes(encoded)


def _columns(table: Table) -> dict[str, Array | Sequence[Any]]:
    if not isinstance(table, Sequence):
        return dict(table.items())
    widest: Mapping[str, Any] = max(table, key=len, default={})
    names = dict.fromkeys(name for row in (widest, *table) for name in row)
    return {name: [row.get(name) for row in table] for name in names}


def _cells(column: Array | Sequence[Any]) -> Iterable[Any]:
    values = column.tolist() if isinstance(column, np.ndarray) else column
    types = set(map(type, values))
    if types <= {int, float}:
        return [value if value == value else "" for value in values]
    return map(cache(_cell) if types == {str} else _cell, values)  # text often repeats


def _cell(value: Any) -> Any:
    if isinstance(value, int | float | np.number):
        return value if value == value else ""
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if not isinstance(value, str):
        return value
    at_risk = _NOT_TEXT.fullmatch(value) and not _SHOWN_AS_TYPED.fullmatch(value)
    return "'" + value if at_risk else value

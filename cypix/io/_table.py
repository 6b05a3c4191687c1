"""CSV files that a spreadsheet opens as they were meant."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from cypix._core.atomic import replacing

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
# What a spreadsheet would run as a formula, or rewrite as a number, date, time or truth value.
_NOT_TEXT = re.compile(
    rf"""\s*( [=+@\t\r-].* | true | false | \#(n/a|\w+[!?])
    | [$€£(.]?\d[\d\s.,:/-]*(e[-+]?\d+|[ap]m|[%)])?
    | {_MONTH}[\s./-]?\d[\d\s,/-]* | \d+[\s./-]?{_MONTH}[\d\s./-]* )\s*""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)
_SHOWN_AS_TYPED = re.compile(r"0|[1-9]\d{0,10}")


def write_table(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    """Write UTF-8 rows. Numbers keep every digit, and NaN is an empty cell."""
    table = io.StringIO()
    widest = max(rows, key=len)
    writer = csv.DictWriter(table, list(widest))
    writer.writeheader()
    writer.writerows({name: _cell(value) for name, value in row.items()} for row in rows)
    text = table.getvalue()
    # Excel needs a byte order mark to read UTF-8. Some other programs trip on one.
    encoded = text.encode("ascii" if text.isascii() else "utf-8-sig", "backslashreplace")
    with replacing(path) as draft:
        draft.write_bytes(encoded)


def _cell(value: Any) -> Any:
    if not isinstance(value, str):
        return value if value == value else ""
    at_risk = _NOT_TEXT.fullmatch(value) and not _SHOWN_AS_TYPED.fullmatch(value)
    return "'" + value if at_risk else value

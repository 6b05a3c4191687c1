"""Tables as dicts of columns."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeAlias

from cypix.io import write_table

Table: TypeAlias = dict[str, list[Any]]


def joined(tables: Sequence[Table], output: Path | None) -> Table:
    """One table after another, with None where one lacks a column. It is saved as `output`."""
    widest = max(tables, key=len, default={})
    whole: Table = {name: [] for table in (widest, *tables) for name in table}
    for table in tables:
        blank = [None] * len(table["file"])
        for name, column in whole.items():
            column += table.get(name, blank)
    if output and tables:
        write_table(output, whole)
    return whole

"""A saved object as plain data."""

from typing import Any, NamedTuple


class Record(NamedTuple):
    """What a file holds of one object. Its values may be records too.

    Attributes:
        kind: The name of its class in the file format, which never changes.
        settings: Its constructor's arguments.
        fields: What it has learned; empty if it is not fitted.
    """

    kind: str
    settings: dict[str, Any]
    fields: dict[str, Any]

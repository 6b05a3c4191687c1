"""Options that several commands take."""

from collections.abc import Callable
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias

import click

from cypix._core.threads import MAX_WORKERS

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)  # a bad file is reported when it is read


def items(text: str) -> list[str]:
    """The parts of "a,b" or "a, b"."""
    return text.replace(",", " ").split()


def integers(text: str) -> list[int]:
    """The numbers of "1,2,4"."""
    if not items(text) or not all(item.isdecimal() and int(item) for item in items(text)):
        raise ValueError(f"give whole numbers from 1 up, such as 1,2,3, not {text!r}")
    return [int(item) for item in items(text)]


def number(text: str) -> float:
    """An int if it is written as one, which keeps 64-bit values exact."""
    return int(text) if text.removeprefix("-").isdecimal() else float(text)


def _bands(text: str) -> str | list[int]:
    word = text.lower().replace("gray", "grey")
    if word.isalpha() and word not in ("all", "grey"):
        raise ValueError(f"give all, grey, or numbers such as 1,2,3, not {text!r}")
    return word if word.isalpha() else integers(text)


def bands(default: str) -> Decorator:
    """`--bands`."""
    return click.option(
        "--bands",
        type=_bands,
        default=default,
        show_default=True,
        metavar="CHOICE",
        help="'all'; 'grey', which takes colour as one band of brightness; or numbers, as in 1,3.",
    )


def output(description: str) -> Decorator:
    """`-o`."""
    return click.option("-o", "--output", type=PATH, required=True, help=description)


def unlabeled(description: str) -> Decorator:
    """`--unlabeled`."""
    return click.option(
        "--unlabeled", metavar="LABEL", help=f"A number, a colour or 'none'. {description}"
    )


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(decorators), command)


preview = click.option(
    "--preview", type=PATH, help="Also save a .png or .jpg that shows the classes, with a legend."
)

workers = click.option(
    "--workers",
    type=click.IntRange(1, MAX_WORKERS),
    metavar="N",
    expose_value=False,
    callback=lambda context, _, count: setattr(context.obj, "workers", count or -1),
    help="The number of threads.  [default: every CPU]",
)

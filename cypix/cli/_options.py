"""Options that several commands take. Each is named as the argument of the job that it goes to."""

import math
import os
from collections.abc import Callable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any, TypeAlias

import click

from cypix._core.binning import check_limits
from cypix._core.checks import MAX_BINS, MAX_DISTANCE, check_window
from cypix._core.threads import MAX_WORKERS
from cypix.features._catalog import BARE, FAMILIES, GROUPS
from cypix.io._bands import parse_bands
from cypix.workflows._selection import USUAL

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

PATH = click.Path(path_type=Path, readable=False)  # a bad file is reported when it is read


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, so that a job's own defaults hold for the others."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def image(text: str) -> Path | list[Path]:
    """A file or folder, or the files of an image's bands if commas join names that exist."""
    names = text.split(",")
    is_list = len(names) > 1 and not os.path.lexists(text) and any(map(os.path.isfile, names))
    return list(map(Path, names)) if is_list else Path(text)


def _items(text: str) -> list[str]:
    """The parts of "a,b" or "a, b"."""
    return text.replace(",", " ").split() or [text]


def _integers(text: str) -> list[int]:
    if not all(item.isdecimal() and int(item) for item in _items(text)):
        raise ValueError(f"give whole numbers from 1 up, such as 1,2,3, not {text!r}")
    return [int(item) for item in _items(text)]


def _number(text: str) -> float:
    """An int if it is written as one, which keeps 64-bit values exact."""
    return int(text) if text.removeprefix("-").isdecimal() else float(text)


def _numbers(text: str) -> list[float]:
    return [_number(item) for item in _items(text)]


def _bins(text: str) -> int | list[float]:
    numbers = _numbers(text.strip("[]"))
    if len(numbers) > 1:
        return numbers
    if not isinstance(numbers[0], int) or not 1 <= numbers[0] <= MAX_BINS:
        raise ValueError(f"give a whole number from 1 to {MAX_BINS}, or edges such as 0,10,50")
    return numbers[0]


def _share(text: str) -> float:
    if math.isnan(share := float(text)) or not 0 <= share <= 1:
        raise ValueError(f"give a probability from 0 to 1, not {text}")
    return share


def windows(text: str) -> list[int | tuple[int, ...]]:
    """The windows of "5,11", "5x9" or "3x5x5"."""
    listed = [_integers(item.replace("x", ",")) for item in _items(text.lower())]
    sizes = [sides[0] if len(sides) == 1 else tuple(sides) for sides in listed]
    for size, sides in zip(sizes, listed, strict=True):
        check_window(size, axes=3 if len(sides) == 3 else 2)
    return sizes


def _limits(_: object, __: object, pairs: Sequence[Sequence[float]]) -> Sequence[float] | None:
    if len(pairs) > 1:
        raise click.BadParameter(
            "give it once, for all bands; for limits of its own, measure a band alone with --bands"
        )
    try:
        return check_limits(pairs[0]) if pairs else None
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def together(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, add: add(inner), reversed(decorators), command)


def flag(name: str, description: str) -> Decorator:
    """An option without a value, which counts as not given unless it is."""
    return click.option(name, is_flag=True, default=None, help=description)


def output(description: str, *, required: bool = True) -> Decorator:
    """`-o`."""
    return click.option("-o", "--output", type=PATH, required=required, help=description)


def preview(description: str) -> Decorator:
    """`--preview`."""
    return click.option("--preview", type=PATH, help=f"Also save a .png or .jpg {description}.")


def reading(default_bands: str) -> Decorator:
    """How the images are read, and by how many threads they are worked on."""
    return together(
        click.option(
            "--bands",
            type=parse_bands,
            metavar="CHOICE",
            help="'all'; 'grey', which takes colour as one band of brightness; or numbers, ranges "
            f"and names, as in 1-3,7,nir.  [default: {default_bands}]",
        ),
        click.option(
            "--axes",
            metavar="LETTERS",
            help="The axes of a file that does not state them, such as YXC, CYX or ZYX.",
        ),
        click.option(
            "--nodata",
            type=_numbers,
            metavar="VALUE",
            help="A value that means 'no data', besides the file's own. Commas join several.",
        ),
        click.option(
            "--mask",
            type=PATH,
            multiple=True,
            help="An image that is 0 where pixels are to be left out. Give one for all images, "
            "one for each, or a folder of them.",
        ),
        click.option(
            "--workers",
            type=click.IntRange(1, MAX_WORKERS),
            metavar="N",
            callback=lambda _, __, count: count or -1,
            help="The number of threads.  [default: every CPU]",
        ),
    )


def labels(description: str, unlabeled: str) -> Decorator:
    """`--labels`, and how they are read."""
    return together(
        click.option(
            "--labels",
            type=PATH,
            multiple=True,
            help=f"{description}: a label image, or polygons. Give one for all images, one for "
            "each, or a folder of files that are named like the images.",
        ),
        click.option("--field", metavar="NAME", help="The polygons' attribute that labels them."),
        click.option("--layer", metavar="NAME", help="Their layer, if the file has several."),
        click.option(
            "--unlabeled",
            metavar="LABEL",
            multiple=True,
            callback=lambda _, __, texts: ",".join(texts) or None,
            help=f"A number, a colour or 'none'; commas join several. {unlabeled}",
        ),
    )


images = click.argument("images", type=image, nargs=-1, required=True, metavar="IMAGE...")

volume = flag("--volume", "Take the slices of a stack as one volume, as NIfTI and NRRD always are.")

min_confidence = click.option(
    "--min-confidence",
    type=_share,
    metavar="P",
    help="Give no class where the likeliest is less probable than this, from 0 to 1.",
)

measures = together(
    click.option(
        "--features",
        type=lambda text: _items(text.lower()),
        metavar="NAMES",
        help=f"Values of co-occurrence and run difference "
        f"({', '.join(name for family in BARE for name in family.names)}), families "
        f"({', '.join(family._kind for family in FAMILIES)}), a family's value with its prefix, "
        f"or groups ({', '.join(GROUPS)}). 'all' is all of co-occurrence.  [default: {USUAL}]",
    ),
    click.option(
        "--bins",
        type=_bins,
        metavar="N",
        help="The number of grey levels, or their edges, as in 0,10,50.  [default: 32]",
    ),
    click.option(
        "--bin-width",
        type=_number,
        metavar="W",
        help="The width of a grey level, in place of --bins.",
    ),
    click.option(
        "--binning",
        type=click.Choice(["equal", "quantile"]),
        help="Levels of equal width, or with equal numbers of pixels.  [default: equal]",
    ),
    click.option(
        "--limits",
        type=_number,
        nargs=2,
        multiple=True,  # so that a second pair is refused, and does not replace the first
        metavar="LOW HIGH",
        callback=_limits,
        help="The values that the levels span.  [default: 0 255 for 8 bits, else the data's "
        "range without outliers]",
    ),
    click.option(
        "--distances",
        type=_integers,
        metavar="N,N",
        help="Pixels between the two of a co-occurring pair. Results are averaged over these and "
        "all directions.  [default: 1]",
    ),
    click.option(
        "--max-distance",
        type=click.IntRange(1, MAX_DISTANCE),
        metavar="N",
        help="The longest run for run difference.  [default: by the size of what is measured]",
    ),
    volume,
    click.option(
        "--in-plane",
        type=click.Choice(["separate", "pooled"]),
        help="In a volume, take neighbours within slices only, and measure each slice on its own "
        "(the IBSI's 2D) or count all together (its 2.5D).",
    ),
    reading("grey"),
)

"""The classes of some label files, numbered alike in all of them."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from types import EllipsisType
from typing import NamedTuple, TypeAlias, TypeVar

import numpy as np
from PIL import ImageColor

from cypix._core.labels import blank_values
from cypix.io._errors import FileError
from cypix.io._label_image import LabelFile
from cypix.io._label_rasters import rgb_number

# Numbers, names and colours; several in a list or with commas; None or "none"; `...` if not given.
Unlabeled: TypeAlias = int | str | Iterable[int | str] | EllipsisType | None

Key = TypeVar("Key")

_BLACK = 0x000000
_GREY = 0x010101  # a grey level times this is its colour
_DEEP_WHITE = 65535


class Classes(NamedTuple):
    """The classes of some label files.

    Attributes:
        pixels: How many valid pixels each class has, by ascending number; 0 until they are counted.
        names: Each class's name, if the files have names. Painted colours are named "#rrggbb".
        colours: Each class's colour as 0xRRGGBB, if the files have palettes or are painted.
        painted: Whether classes are told apart by colour, and so were numbered here.
    """

    pixels: dict[int, int]
    names: dict[int, str]
    colours: dict[int, int]
    painted: bool

    def name(self, number: int) -> str:
        """What to call a class in a message: its name, or its number and colour."""
        if number in self.names and not self.painted:
            return self.names[number]
        return f"{number} (#{self.colours[number]:06x})" if self.colours else str(number)

    def find(self, label: float | str) -> int | None:
        """The class that a number, a name, or a colour such as "white" means, if it is here."""
        if not isinstance(label, str):
            return int(label) if label in self.pixels else None
        if label in self.names.values():
            return next(number for number, name in self.names.items() if name == label)
        if re.fullmatch(r"[-+]?\d+", label):
            return self.find(int(label))
        try:
            colour = rgb_number(np.array(ImageColor.getrgb(label), np.uint8))
        except (ValueError, OverflowError):
            raise ValueError(
                f"{label!r} is no label: give a number, a class's name, a colour such as white or "
                f"'#ff0000', or none"
            ) from None
        colours = self.colours or {n: (255 if n == _DEEP_WHITE else n) * _GREY for n in self.pixels}
        return next((number for number, each in colours.items() if each == colour), None)

    def blanks(self, unlabeled: Unlabeled) -> list[int]:
        """The classes here that `unlabeled` lists."""
        return [number for number in map(self.find, listed(unlabeled)) if number is not None]

    def is_settled_by(self, unlabeled: Unlabeled) -> bool:
        """Whether `unlabeled` says what is blank. It does not if it is 0 for strokes on white."""
        if unlabeled is ...:
            return False
        return not (self.colours and listed(unlabeled)) or bool(self.blanks(unlabeled))


def listed(unlabeled: Unlabeled) -> list[float | str]:
    """The labels that `unlabeled` lists, one by one."""
    if isinstance(unlabeled, str):
        parts = re.split(r",(?![^(]*\))", unlabeled)  # the commas of "rgb(1, 2, 3)" stay
        return [part.strip() for part in parts if part.strip().lower() != "none"]
    if isinstance(unlabeled, Iterable):
        return [label for each in unlabeled for label in listed(each)]
    return list(blank_values(unlabeled))


def number_alike(files: Mapping[Path, LabelFile]) -> tuple[dict[Path, dict[int, int]], Classes]:
    """For each file, the class of each of its values; and the classes of all of them.

    Numbers and palette indices are classes as they stand. Names in a field count from 1 in sorted
    order, and so do names that files number differently. If a file is painted in colour, or
    palettes disagree, the colours are the classes: black is 0, and the rest count from 1.
    """
    kinds = {file.keyed_by for file in files.values()}
    names = {pair for file in files.values() for pair in file.names.items()}
    colours = {pair for file in files.values() for pair in file.colours.items()}
    names_agree = len(dict(names)) == len(names) == len({name for _, name in names})
    painted = False
    if "name" in kinds or not names_agree:
        names = set(enumerate(sorted({name for _, name in names}), 1))
        keys = {path: _names_of(path, file) for path, file in files.items()}
        tables, colours = _tables(keys, {name: number for number, name in names}), set()
    elif "colour" in kinds or not _palettes_agree(list(files.values()), colours):
        shades = {path: _colours_of(path, file) for path, file in files.items()}
        order = sorted({_BLACK, *(colour for each in shades.values() for colour in each.values())})
        colours, painted = set(enumerate(order)), True
        names = {(number, f"#{colour:06x}") for number, colour in colours}
        tables = _tables(shades, {colour: number for number, colour in colours})
    else:
        tables = {path: {value: value for value in file.values} for path, file in files.items()}
    pixels = dict.fromkeys(sorted({n for table in tables.values() for n in table.values()}), 0)
    found_colours = {number: colour for number, colour in sorted(colours) if number in pixels}
    return tables, Classes(
        pixels,
        names={number: name for number, name in sorted(names) if number in pixels},
        colours=found_colours if len(found_colours) == len(pixels) else {},
        painted=painted,
    )


def _tables(
    keys: Mapping[Path, Mapping[int, Key]], numbers: Mapping[Key, int]
) -> dict[Path, dict[int, int]]:
    return {
        path: {value: numbers[key] for value, key in each.items()} for path, each in keys.items()
    }


def _palettes_agree(files: list[LabelFile], pairs: set[tuple[int, int]]) -> bool:
    """One palette may repeat a colour. Two files that number a colour differently disagree."""
    uses = (Counter(file.colours.values()) for file in files)
    repeated = {colour for counts in uses for colour, count in counts.items() if count > 1}
    single = [colour for _, colour in pairs if colour not in repeated]
    return len(dict(pairs)) == len(pairs) and len(set(single)) == len(single)


def _names_of(path: Path, file: LabelFile) -> dict[int, str]:
    if not file.names.keys() >= set(file.values):
        raise FileError(path, "it holds numbers, but other labels are names: use one kind")
    return {value: file.names[value] for value in file.values}


def _colours_of(path: Path, file: LabelFile) -> Mapping[int, int]:
    if not file.colours and not all(0 <= number <= 255 for number in file.values):
        raise FileError(path, "it holds numbers, but other labels are colours: use one kind")
    return file.colours or {number: number * _GREY for number in file.values}

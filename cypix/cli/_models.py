"""Models as the commands use them, whether they were trained here or in Python."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cypix
from cypix.cli._job import counted
from cypix.features._bank import ANY_TYPE
from cypix.io import Raster, open_image
from cypix.io._errors import FileError, reason
from cypix.io._preview import Entry, distinct_colours
from cypix.io._raster import Bands


class Kind(NamedTuple):
    """What all the images of one model must have in common."""

    bands: int
    type: str

    @classmethod
    def of(cls, raster: Raster) -> "Kind":
        """The kind of an open file. The width of a float says nothing of its scale."""
        return cls(len(raster.names), "float" if raster.dtype.kind == "f" else raster.dtype.name)

    def __str__(self) -> str:
        return f"{counted(self.bands, 'band')} of {self.type}"

    def check(self, raster: Raster, source: str) -> None:
        """Refuse a file of another kind than `source`, which is of this one."""
        if (kind := Kind.of(raster)) != self:
            grey = (kind.bands, self.bands) == (1, 3)
            raise FileError(
                raster.path,
                f"it has {kind}, but {source} had {self}: "
                + ("train with --bands grey to take both" if grey else "use images of one kind"),
            )


class Model:
    """A model file, with the choice of bands and the colours that `cypix train` noted in it."""

    def __init__(self, path: Path):
        try:
            self.fitted: Any = cypix.load(path)
        except OSError as error:
            raise FileError(path, reason(error)) from error
        self.labels_pixels = isinstance(self.fitted, cypix.PixelClassifier)
        if not self.labels_pixels and not isinstance(self.fitted, cypix.TextureClassifier):
            raise FileError(path, f"it holds a {type(self.fitted).__name__}, which takes no images")
        bank, notes = self.fitted.bank_, self.fitted.metadata_
        self.kind = Kind(len(bank.learned), bank.pixel_type)
        bank.channel_axis = None if self.kind.bands == 1 else 2  # where a raster has its bands
        self.bands = notes.get("bands", "grey" if self.kind.bands == 1 else "all")
        self.colours: list[int] | None = notes.get("colours")

    def open(self, path: Path) -> Raster:
        """An image with the bands that the model was trained on."""
        raster = open_image(path, self.bands)
        own_type = Kind.of(raster).type if self.kind.type == ANY_TYPE else self.kind.type
        self.kind._replace(type=own_type).check(raster, "the training images")
        return raster


def common_bands(bands: Bands, in_colour: Sequence[bool]) -> Bands:
    """Colour is kept only if every file has it. A model without it takes colour files in grey."""
    return "grey" if bands == "all" and not all(in_colour) else bands


def legend(classes: Any, colours: list[int] | None) -> dict[Any, Entry]:
    """Each class's name, and its own colour if all differ, or else one that stands out."""
    if not colours or len(set(colours)) < len(classes):
        colours = distinct_colours(len(classes))
    return {
        key: Entry(str(key), colour) for key, colour in zip(classes.tolist(), colours, strict=True)
    }

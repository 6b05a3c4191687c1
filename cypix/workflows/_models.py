"""Models as jobs use them: reading each file in the way that the training files were read."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, TypeVar

import numpy as np

import cypix
from cypix._core.types import Array
from cypix.io import Raster
from cypix.io._bands import Bands, parse_bands
from cypix.io._contents import UNSTATED_AXES
from cypix.io._errors import FileError, reason
from cypix.io._matching import Layout
from cypix.io._preview import Entry
from cypix.models._model import ImageModel
from cypix.workflows._inputs import Inputs, matched_to
from cypix.workflows._previews import legend
from cypix.workflows._sources import FileName, Reading, Source, counted

Model = TypeVar("Model", bound=ImageModel)
ModelOrFile: TypeAlias = ImageModel | FileName


def load_model(model: ModelOrFile) -> ImageModel:
    """Load a model of pixels or of whole images, and refuse a file that holds anything else.

    Args:
        model: A model file. A model itself is given back as it is.

    Returns:
        A fitted `PixelClassifier` or `TextureClassifier`.

    Example:
        >>> model = cypix.PixelClassifier(cypix.features.Neighbors(1))
        >>> model.fit([[9, 8, 1, 2]], [[1, 1, 2, 2]]).save("model.cypix")
        >>> load_model("model.cypix").classes_.tolist()
        [1, 2]
    """
    if isinstance(model, ImageModel):
        return model
    try:
        loaded = cypix.load(model)
    except OSError as error:
        raise FileError(Path(model), reason(error)) from error
    if not isinstance(loaded, ImageModel):
        raise FileError(Path(model), f"it holds a {type(loaded).__name__}, which takes no images")
    return loaded


def load_as(kind: type[Model], model: ModelOrFile, otherwise: str) -> Model:
    """A model of one kind, which takes its bands where a raster has them."""
    loaded = load_model(model)
    if not isinstance(loaded, kind):
        raise ValueError(f"the model is a {type(loaded).__name__}: {otherwise}")
    return loaded.with_channel_axis(None if loaded.n_bands_ == 1 else -1)


def model_files(model: ModelOrFile) -> list[Path]:
    """The file that a model is loaded from, if there is one."""
    return [Path(model)] if isinstance(model, str | os.PathLike) else []


def model_legend(model: ImageModel) -> dict[Any, Entry]:
    """The name and colour of each class."""
    return legend(model.classes_.tolist(), model.class_names_, model.class_colors_)


def class_headings(classes: Array, names: Mapping[Any, str]) -> list[str]:
    """A distinct name for each class: its own where those all differ, and else its label."""
    headings = [names.get(key, str(key)) for key in classes.tolist()]
    return headings if len(set(headings)) == len(headings) else list(map(str, classes.tolist()))


def input_record(first: Raster, bands: Bands, reading: Reading) -> dict[str, Any]:
    """What a model keeps in `input_` of the files that it was trained on."""
    nodata = reading.get("nodata")
    return {
        "bands": parse_bands(bands),
        "nodata": None if nodata is None else np.ravel(nodata).tolist(),
        "stacked": bool(first.stack),
        **first.layout.to_dict(),
    }


class Frames(NamedTuple):
    """A file, and the parts of it that a model is applied to: itself, or else each frame."""

    whole: Raster
    parts: Sequence[Raster]
    is_split: bool

    @property
    def has_planes(self) -> bool:
        """Whether its labels have three axes."""
        return self.is_split or self.whole.volume


def open_for(model: ImageModel, inputs: Inputs, source: Source) -> Frames:
    """An image with the bands, scale and offset that the model was trained on."""
    record, volume = model.input_, bool(getattr(model, "volume", False))
    bands = inputs.reading.get("bands") or record.get("bands")
    nodata = inputs.reading.get("nodata", record.get("nodata"))
    whole = inputs.open(source, bands="all", nodata=nodata, volume=volume)
    bands = bands or ("grey" if model.n_bands_ == 1 else "all")
    is_split = bool(whole.stack) and not _takes_pages_as_bands(model, whole, bands)
    parts = whole.frames() if is_split else [whole]
    layout = Layout.from_dict(record) if "scalings" in record else None
    if layout and inputs.reading.get("bands"):
        layout = layout.unnamed()
    if layout and all(layout.names) and any(parts[0].layout.names) and bands != "grey":
        bands = "all"  # the names choose, wherever this file has those bands
    parts = [part.with_bands(bands) for part in parts]
    parts = [matched_to(layout, part, strict=True) if layout else part for part in parts]
    found = Kind.of(parts[0])
    Kind(model.n_bands_, model.pixel_type_ or found.type).check(parts[0], "the training images")
    return Frames(whole, parts, is_split)


def _takes_pages_as_bands(model: ImageModel, stack: Raster, bands: Bands) -> bool:
    """Frames or slices are bands only to a model whose training files may have been stacks too."""
    if model.input_.get("stacked"):
        return True
    if "stacked" in model.input_ and not set(stack.stack) <= set(UNSTATED_AXES):
        return False
    return len(stack.with_bands(bands).names) == model.n_bands_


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

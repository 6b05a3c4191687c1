"""The work that the widgets do in the background, as generators of what there is to show."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import cypix
from cypix import PixelClassifier
from cypix.features import Feature
from cypix.napari._background import Progress
from cypix.napari._source import Box, Source

_LARGE_PIXELS = 2**20  # a smaller image is segmented so soon that a preview would only delay it
_MARGINS = (8, 64, 64)  # planes, rows and columns around a preview, for its features to see
_CONTRAST_PERCENTILES = (1, 99)
_CONTRAST_PIXELS = 100_000


class Request(NamedTuple):
    """What to segment, the part of it that is on the screen, and what to show besides classes."""

    source: Source
    visible: Box
    probabilities: bool
    uncertainty: bool


class Fitted(NamedTuple):
    """A model that was fitted in full on the latest strokes."""

    model: PixelClassifier


class Patch(NamedTuple):
    """A box of one result: "segmentation", "uncertainty", or the "probability" of a `label`."""

    kind: str
    box: Box
    values: NDArray[Any]
    label: int | None = None


class Finished(NamedTuple):
    """The whole image has been segmented."""


class Map(NamedTuple):
    """A texture map, and the range of values to display."""

    name: str
    values: NDArray[np.float32]
    limits: tuple[float, float]


def train(
    request: Request, strokes: NDArray[Any], last: PixelClassifier | None, progress: Progress
) -> Iterator[Fitted | Patch | Finished]:
    """Answer quickly with the `last` model's choices, and then fit in full.

    The full fit gives the held-out scores. It also makes the outcome depend on the strokes alone,
    and not on the order in which they were painted.
    """
    painted = strokes[strokes != 0]
    if not painted.size:
        raise ValueError("nothing is painted yet: paint strokes on at least two classes")
    if painted.min() == painted.max():
        raise ValueError(f"only class {painted[0]} is painted: paint another with a second label")
    source = request.source
    image = source.read()
    settings: dict[str, Any] = {
        "channel_axis": source.channel_axis,
        "volume": source.volume,
        "spacing": source.spacing,
    }
    options: dict[str, Any] = {"unlabeled": 0, "workers": -1, "progress": progress}
    if last is not None:
        quick = copy.copy(last).set_params(**settings)
        quick.fit(image, strokes, warm_start=True, **options)
        yield from _predict(request, quick, _boxes(request)[0], progress)
    model = PixelClassifier(**settings).fit(image, strokes, **options)
    yield Fitted(model)
    yield from apply(request, model, progress)


def apply(
    request: Request, model: PixelClassifier, progress: Progress
) -> Iterator[Patch | Finished]:
    """Segment with a fitted model: the visible part of a large image, and then all of it."""
    if model.volume != request.source.volume:
        trained, given = ("volumes", "flat") if model.volume else ("flat images", "a volume")
        raise ValueError(f"the model is for {trained}, but the image is {given}")
    if request.source.channel_axis is None and model.n_bands_ > 1:
        raise ValueError(f"the model is for {model.n_bands_} channels, but the image has one")
    model = model.with_channel_axis(request.source.channel_axis)
    for box in _boxes(request):
        yield from _predict(request, model, box, progress)
    yield Finished()


def measure(
    source: Source, features: Sequence[Feature], in_plane: str | None, progress: Progress
) -> Iterator[list[Map]]:
    """All the maps of some features."""
    maps = cypix.measure_map(
        source.read(),
        features,
        channel_axis=source.channel_axis,
        volume=source.volume,
        in_plane=in_plane,
        workers=-1,
        progress=progress,
    )
    yield [Map(name, values, _contrast_limits(values)) for name, values in maps.items()]


def _boxes(request: Request) -> list[Box]:
    """The boxes to segment in turn, of which the last is the whole image."""
    shape = request.source.shape
    whole = tuple(slice(0, side) for side in shape)
    previewed = math.prod(side.stop - side.start for side in _with_margin(request.visible, shape))
    is_worthwhile = math.prod(shape) > max(_LARGE_PIXELS, 1.5 * previewed)
    return [request.visible, whole] if is_worthwhile else [whole]


def _with_margin(box: Box, shape: tuple[int, ...]) -> Box:
    """A larger box. It starts at a round number, so that its pyramid lines up with the image's."""
    return tuple(
        slice(max(side.start // margin - 1, 0) * margin, min(side.stop + margin, length))
        for side, margin, length in zip(box, _MARGINS[-len(box) :], shape, strict=True)
    )


def _predict(
    request: Request, model: PixelClassifier, box: Box, progress: Progress
) -> Iterator[Patch]:
    outer = _with_margin(box, request.source.shape)
    inner = tuple(
        slice(side.start - around.start, side.stop - around.start)
        for side, around in zip(box, outer, strict=True)
    )
    image = request.source.read(outer)
    classes = np.ma.filled(model.predict(image, workers=-1, progress=progress)[inner], 0)
    is_integer = classes.dtype.kind in "iu"
    yield Patch("segmentation", box, classes if is_integer else classes.astype(np.int64))
    if not (request.probabilities or request.uncertainty):
        return
    shares = model.predict_proba(image, workers=-1, progress=progress)[inner]
    if request.probabilities:
        for index, label in enumerate(model.classes_.tolist()):
            yield Patch("probability", box, shares[..., index], int(label))
    if request.uncertainty:
        ranked = np.sort(shares, axis=-1)
        yield Patch("uncertainty", box, 1 - (ranked[..., -1] - ranked[..., -2]))


def _contrast_limits(values: NDArray[np.float32]) -> tuple[float, float]:
    sample = values.ravel()[:: values.size // _CONTRAST_PIXELS | 1]
    sample = sample[np.isfinite(sample)]
    low, high = np.percentile(sample, _CONTRAST_PERCENTILES).tolist() if sample.size else (0, 1)
    return low, high if high > low else low + max(abs(low), 1)

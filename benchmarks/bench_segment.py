"""The default `PixelClassifier` from strokes, beside scikit-image's features and a forest."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, best_time
from segmenting import Forest, field, mosaics

import cypix


def compared(
    kind: str, image: np.ndarray, strokes: np.ndarray, *, headline: bool = False
) -> Iterator[Row]:
    channel_axis = -1 if image.ndim == 3 else None
    fit = partial(cypix.PixelClassifier(channel_axis=channel_axis).fit, image, strokes, unlabeled=0)
    grow = partial(Forest, [image], [strokes], channel_axis)
    times = [best_time(partial(model.predict, image)) / strokes.size for model in (fit(), grow())]
    job = "Default PixelClassifier"
    yield Row(f"{job}.predict, {kind}", Forest.name, *times, target=10, headline=headline)
    first, peer = best_time(fit) / 1e6, best_time(grow) / 1e6
    yield Row(f"{job}.fit, {kind}", Forest.name, first, peer, "ms")
    warm = best_time(partial(fit, warm_start=True)) / 1e6
    yield Row(f"{job}.fit with warm_start, {kind}", Forest.name, warm, peer, "ms", target=1)


def rows() -> Iterator[Row]:
    (image, *_), scribbles, _ = mosaics()
    yield from compared("five grey textures", image, scribbles, headline=True)
    for kind, name in ("grey micrograph", "superalloy"), ("colour micrograph", "histology"):
        task = field(name, "strokes")
        yield from compared(kind, task.images[0], task.labels[0], headline=name == "histology")

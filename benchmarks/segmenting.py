"""What the segmentation benchmarks share: the data sets, and scikit-image's recipe."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from harness import data_folder
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

FIELDS = ("aerial", "histology", "hyperspectral", "nuclei", "retina", "superalloy", "thermal")


class Task(NamedTuple):
    """Images to train on and to test on, with their labels, in which 0 is unlabelled."""

    images: Sequence[np.ndarray]
    labels: Sequence[np.ndarray]
    tests: Sequence[np.ndarray]
    truths: Sequence[np.ndarray]
    channel_axis: int | None = None


def _read(folder: Path, pattern: str = "*.png") -> list[np.ndarray]:
    paths = sorted(folder.glob(pattern))
    return [
        np.load(path) if path.suffix == ".npy" else np.asarray(Image.open(path)) for path in paths
    ]


def field(name: str, kind: str) -> Task:
    """One of `FIELDS`, with the training labels of a `kind`: "strokes" or "truth"."""
    train, test = (data_folder() / "fields" / name / part for part in ("train", "test"))
    images, labels = _read(train, "*_image.*"), _read(train, f"*_{kind}.png")
    channel_axis = -1 if images[0].ndim == 3 else None
    if test.exists():
        return Task(
            images, labels, _read(test, "*_image.*"), _read(test, "*_truth.png"), channel_axis
        )
    return Task(
        images, labels, images, [_read(train, "*_truth.png")[0] * (labels[0] == 0)], channel_axis
    )


def mosaics() -> tuple[list[np.ndarray], np.ndarray, np.ndarray]:
    """The mosaics, and the scribbles and truth that they share."""
    scribbles, truth = _read(data_folder() / "mosaics")
    return _read(data_folder() / "mosaics" / "images"), scribbles, truth


def membranes() -> Task:
    """Five micrographs to train on, and five from deeper in the stack."""
    folder = data_folder() / "membranes"
    images, labels = (
        _read(folder / "images"),
        [np.uint8(1) + (m > 0) for m in _read(folder / "labels")],
    )
    return Task(images[:5], labels[:5], images[5:], labels[5:])


def volume() -> Task:
    """One stack, with labels on sections 2, 5 and 8, and the truth of sections 12 to 19."""
    with np.load(data_folder() / "volume_em" / "stack.npz") as arrays:
        stack, truth = arrays["image"], arrays["truth"]
    sections = np.arange(len(stack))[:, None, None]
    return Task(
        [stack], [truth * np.isin(sections, (2, 5, 8))], [stack], [truth * (sections >= 12)]
    )


def features(image: np.ndarray, channel_axis: int | None = None) -> np.ndarray:
    """scikit-image's features. A spectrum gets only smoothings, or its table would be huge."""
    rich = channel_axis is None or image.shape[channel_axis] <= 4
    return multiscale_basic_features(
        image, edges=rich, texture=rich, channel_axis=channel_axis, workers=1
    )


class Forest:
    """`multiscale_basic_features` and a random forest, as in scikit-image's gallery."""

    name = "scikit-image features + forest"

    def __init__(
        self,
        images: Sequence[np.ndarray],
        labels: Sequence[np.ndarray],
        channel_axis: int | None = None,
    ):
        self.channel_axis = channel_axis
        rows = [features(i, channel_axis)[k > 0] for i, k in zip(images, labels, strict=True)]
        self.forest = RandomForestClassifier(50, max_depth=10, max_samples=0.05, random_state=0)
        self.forest.fit(np.concatenate(rows), np.concatenate([k[k > 0] for k in labels]))

    def predict(self, image: np.ndarray) -> np.ndarray:
        cube = features(image, self.channel_axis)
        return self.forest.predict(cube.reshape(-1, cube.shape[-1])).reshape(cube.shape[:-1])

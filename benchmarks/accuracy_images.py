"""Error of the default `TextureClassifier` on whole images, beside scikit-image's LBP and 1-NN."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from harness import Row, data_folder
from PIL import Image
from scipy import ndimage
from skimage.feature import local_binary_pattern

import cypix

Images = list[np.ndarray]


class Task(NamedTuple):
    """Labelled images, and for each split a mask of those that train. The others test."""

    images: Images
    labels: np.ndarray
    splits: list[np.ndarray]


def three_scale_lbp(image: np.ndarray) -> np.ndarray:
    """scikit-image's rotation-invariant histograms at (8, 1), (16, 2) and (24, 3)."""
    parts = []
    for radius in (1, 2, 3):
        codes = local_binary_pattern(image, 8 * radius, radius, "uniform").astype(np.intp)
        parts.append(np.bincount(codes.ravel(), minlength=8 * radius + 2) / codes.size)
    return np.concatenate(parts)


def read(name: str) -> tuple[Images, np.ndarray, list[str]]:
    paths = sorted((data_folder() / name).glob("*/*.png"))
    images = [np.asarray(Image.open(path).convert("L")) for path in paths]
    return images, np.array([path.parent.name for path in paths]), [path.stem for path in paths]


def random_splits(name: str, per_class: int) -> Task:
    """Five splits, in each of which `per_class` random images of every class train."""
    images, labels, _ = read(name)
    splits = []
    for rng in map(np.random.default_rng, range(5)):
        members = (np.flatnonzero(labels == label) for label in np.unique(labels))
        picks = [rng.choice(each, per_class, replace=False) for each in members]
        splits.append(np.isin(np.arange(len(labels)), picks))
    return Task(images, labels, splits)


def brodatz_rotated() -> Task:
    """The 128 x 128 tiles of the unturned pictures train."""
    tiles, labels, training = [], [], []
    for picture, label, stem in zip(*read("brodatz_rotated"), strict=True):
        for y, x in np.ndindex(len(picture) // 128, picture.shape[1] // 128):
            tiles.append(picture[128 * y : 128 * y + 128, 128 * x : 128 * x + 128])
            labels.append(label)
            training.append(stem.endswith(".000"))
    return Task(tiles, np.array(labels), [np.array(training)])


def noisy(image: np.ndarray) -> np.ndarray:
    return image + np.random.default_rng(0).normal(0, 10, image.shape)


def vignetted(image: np.ndarray) -> np.ndarray:
    y, x = (np.linspace(-1, 1, size) for size in image.shape)
    return image * (1 - 0.3 * (y[:, None] ** 2 + x**2))


FAULTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "noise of sigma 10": noisy,
    "blur of sigma 1.3": lambda image: ndimage.gaussian_filter(image, 1.3),
    "corners 60% darker": vignetted,
    "0.6 times the size": lambda image: ndimage.zoom(ndimage.gaussian_filter(image, 0.6), 0.6),
}


def chosen(images: Images, which: np.ndarray) -> Images:
    return [images[i] for i in np.flatnonzero(which)]


def fitted(task: Task, training: np.ndarray) -> cypix.TextureClassifier:
    model = cypix.TextureClassifier()
    return model.fit(chosen(task.images, training), task.labels[training], workers=-1)


def baseline(training: np.ndarray, labels: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """The label of each query's nearest training histogram."""
    return labels[cypix.histogram_distance(queries[:, None], training, "chi_square").argmin(axis=1)]


def row(job: str, ours: list[np.ndarray], peers: list[np.ndarray], note: str = "") -> Row:
    """A row from whether each test image was predicted wrongly."""
    errors = 100 * float(np.mean(ours)), 100 * float(np.mean(peers))
    against = "scikit-image three-scale LBP + 1-NN"
    return Row(f"TextureClassifier on {job}", against, *errors, "% error", note=note)


def compared(job: str, task: Task, table: np.ndarray, note: str = "") -> Row:
    ours, peers = [], []
    for training in task.splits:
        truth, queries = task.labels[~training], chosen(task.images, ~training)
        ours.append(fitted(task, training).predict(queries, workers=-1) != truth)
        peers.append(baseline(table[training], task.labels[training], table[~training]) != truth)
    return row(job, ours, peers, note)


def histograms(images: Images) -> np.ndarray:
    return np.array([three_scale_lbp(image) for image in images])


def with_faults(task: Task, table: np.ndarray) -> Iterator[Row]:
    """A quarter of the clean images train, and an eighth are tested with each fault."""
    places = np.arange(len(task.labels))
    training, testing = places % 4 == 0, places % 8 == 2
    model, truth = fitted(task, training), task.labels[testing]
    for name, fault in FAULTS.items():
        spoiled = map(fault, chosen(task.images, testing))
        queries = [np.rint(image).clip(0, 255).astype(np.uint8) for image in spoiled]
        peer = baseline(table[training], task.labels[training], histograms(queries))
        yield row(f"kth_tips, {name}", [model.predict(queries) != truth], [peer != truth])


def rows() -> Iterator[Row]:
    for name, task, target in (
        ("uiuc", random_splits("uiuc", 7), 5),
        ("brodatz_rotated", brodatz_rotated(), 0.5),
    ):
        found = compared(name, task, histograms(task.images), f"target: at most {target}% error")
        yield replace(found, headline=name == "uiuc")
    task = random_splits("kth_tips", 40)
    table = histograms(task.images)
    yield compared("kth_tips", task, table, "target: at most 1.5% error")
    # Each material's images go round the lamps: from the front, from above and from the side.
    lamps = [np.arange(len(table)) % 3 == lamp for lamp in range(3)]
    note = "trained under one lamp, and tested under the two others"
    yield compared("kth_tips, changed lighting", task._replace(splits=lamps), table, note)
    yield from with_faults(task, table)

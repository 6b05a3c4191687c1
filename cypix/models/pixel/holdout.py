"""Cross-validation on labelled pixels, holding out whole images, strokes or polygons.

Nearby pixels share their windows and their lighting, so a model that has seen one of them seems to
know the others. A pixel is therefore tested only by a model that saw no pixel of its class within
the features' reach.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.models.evaluation import NEVER_HELD_OUT, Report, assign_folds
from cypix.models.pixel.sample import Sample

FOLDS = 3

_LEAST_KEPT = 0.1  # of a class; a fit on less of it says little about the model
_FEWEST_TO_CUT = 30  # pixels; the parts of a smaller stroke say nothing


class Fold(NamedTuple):
    """Which pixels of a sample to train on, and which to predict.

    Attributes:
        trained, predicted: Booleans for each pixel.
        tested: Those of `predicted` that are a fair test. The others lie near the training pixels,
            or leave too few of them. They help to compare settings, but are never reported.
    """

    trained: Array
    predicted: Array
    tested: Array


def make_folds(sample: Sample, reach: Sequence[int], *, cut_strokes: bool = False) -> list[Fold]:
    """The folds of a sample, for features that look `reach` pixels along each axis.

    With `cut_strokes`, a class that cannot be tested fairly is still held out in parts.
    """
    trained = np.ones((FOLDS, len(sample.classes)), bool)
    predicted, tested = np.zeros_like(trained), np.zeros_like(trained)
    images = _pictures(sample.places, reach)
    by_image = assign_folds(np.zeros(images.max() + 1), np.bincount(images), FOLDS)[images]
    for members in sample.members():
        positions, folds = sample.places[members, 1:], by_image[members]
        in_one_fold = folds.min() == folds.max()
        if in_one_fold:
            folds = _by_stroke(sample.where(members))
        for fold in np.unique(folds[folds != NEVER_HELD_OUT]):
            held, kept = folds == fold, folds != fold
            if in_one_fold:
                kept &= ~_near(sample.places[members], held, reach)
            is_fair = kept.mean() >= _LEAST_KEPT
            if is_fair or (cut_strokes and kept.any()):
                trained[fold, members], predicted[fold, members] = kept, held
                tested[fold, members] = held & is_fair
        if cut_strokes and not predicted[:, members].any() and len(members) >= _FEWEST_TO_CUT:
            along = np.lexsort((positions[:, positions.std(axis=0).argmax()], images[members]))
            for fold, part in enumerate(np.array_split(members[along], FOLDS)):
                trained[fold, part], predicted[fold, part] = False, True
    return [Fold(*each) for each in zip(trained, predicted, tested, strict=True) if each[1].any()]


def _pictures(places: Array, reach: Sequence[int]) -> Array:
    """Each pixel's image. Planes of a volume that lie beyond `reach` count as other images."""
    if len(reach) < 3:
        return places[:, 0]
    planes, numbers = np.unique(places[:, :2], axis=0, return_inverse=True)
    is_apart = (np.diff(planes, axis=0) > (0, reach[0])).any(axis=1)
    return np.concatenate([[0], np.cumsum(is_apart)])[numbers.ravel()]


def _by_stroke(sample: Sample) -> Array:
    """A fold for each pixel of one class. Strokes that lie together share one, to lose fewer."""
    _, first, strokes, sizes = np.unique(
        sample.strokes, return_index=True, return_inverse=True, return_counts=True
    )
    along = sample.places[:, 1 + sample.places[:, 1:].std(axis=0).argmax()]
    order = np.lexsort((np.bincount(strokes, along) / sizes, sample.places[first, 0]))
    groups = np.empty_like(order)
    groups[order] = np.arange(len(order)) * min(FOLDS, len(order)) // len(order)
    group_sizes = np.bincount(groups, sizes)
    return assign_folds(np.zeros(len(group_sizes)), group_sizes, FOLDS)[groups[strokes]]


def _near(places: Array, held: Array, reach: Sequence[int]) -> Array:
    """Which `places` are within `reach` of one that is `held`, in the same image."""
    from scipy.spatial import KDTree

    scaled = places / (0.1, *(side + 0.5 for side in reach))
    tree, near = KDTree(scaled[held], balanced_tree=False), held.copy()
    near[~held] = np.isfinite(tree.query(scaled[~held], p=np.inf, distance_upper_bound=1)[0])
    return near


def report(
    classes: Array, counts: Array, sample: Sample, folds: Sequence[Fold], found: Sequence[Array]
) -> Report:
    """The report on the fairly tested pixels, given the classes that were `found` in each fold.

    A sample holds fewer of a large class's pixels than of a small one's. Each class's row is
    scaled to its `counts` of labelled pixels, so that precision and accuracy are those of all.
    """
    confusion = np.zeros((len(classes), len(classes)))
    for fold, answers in zip(folds, found, strict=True):
        np.add.at(confusion, (sample.classes[fold.tested], answers[fold.tested[fold.predicted]]), 1)
    confusion *= (counts / np.bincount(sample.classes))[:, None]
    return Report(classes, np.rint(confusion).astype(np.int64), classes, held_out=True)

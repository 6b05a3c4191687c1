"""Error of the default `PixelClassifier` and `cluster`, beside scikit-image's features.

The defaults were developed on these sets. A row's figure is an error, so for intersection over
union it is 100 less the mean IoU, which its note gives.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from harness import Row
from scipy.optimize import linear_sum_assignment
from segmenting import FIELDS, Forest, Task, features, field, membranes, mosaics, volume
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.preprocessing import scale

import cypix
from cypix.models.evaluation import Report

PEER = "scikit-image features + 100-tree forest"
TRAINED, TESTED = 12_000, 90_000  # random pixels on which the forest is trained and tested
MOSAICS_OF_PEERS = slice(None, None, 4)  # they are slow

# The least mean IoU that the project aims for, from strokes and from dense labels.
MEANS = {"strokes": 71, "truth": 75}
FLOORS = {
    "strokes": dict(zip(FIELDS, (39.1, 70.7, 68.8, 69.1, 70.5, 64.8, 62.0), strict=True)),
    "truth": {
        **{"aerial": 53.8, "histology": 73.0, "nuclei": 68.9},
        **{"retina": 76.6, "superalloy": 76.0, "thermal": 63.2},
    },
}


def sampled(
    cubes: Iterator[np.ndarray], labels: Sequence[np.ndarray], count: int
) -> list[np.ndarray]:
    """The features and labels of about `count` random labelled pixels."""
    rng, share = np.random.default_rng(0), count / sum(map(np.count_nonzero, labels))
    parts = []
    for cube, each in zip(cubes, labels, strict=True):
        chosen = (each > 0) & (rng.random(each.shape) < share)
        parts.append((cube[chosen], each[chosen]))
    return [np.concatenate(column) for column in zip(*parts, strict=True)]


def our_report(task: Task, **settings: object) -> Report:
    model = cypix.PixelClassifier(channel_axis=task.channel_axis, **settings)
    return model.fit(task.images, task.labels, unlabeled=0).evaluate(task.tests, task.truths)


def forest_report(task: Task) -> Report:
    """On a sample of the test pixels."""
    trained, tested = (
        sampled((features(image, task.channel_axis) for image in images), labels, count)
        for images, labels, count in ((*task[:2], TRAINED), (*task[2:4], TESTED))
    )
    forest = RandomForestClassifier(random_state=0).fit(*trained)
    return Report.compare(tested[1], forest.predict(tested[0]), forest.classes_)


def reports(task: Task) -> list[Report]:
    return [our_report(task), forest_report(task)]


def volume_reports() -> list[Report]:
    """The forest works section by section, since its 3-D features take gigabytes."""
    task = volume()
    (stack,), (labels,), _, (truth,) = task[:4]
    trained, tested = labels.any(axis=(1, 2)), truth.any(axis=(1, 2))
    sections = Task(stack[trained], labels[trained], stack[tested], truth[tested])
    return [our_report(task, volume=True, spacing=(47, 4.6, 4.6)), forest_report(sections)]


def overlap_row(job: str, overlaps: Sequence[float], least: float) -> Row:
    ours, peer = 100 * np.asarray(overlaps)
    note = f"mean IoU {ours:.1f} against {peer:.1f}; target: at least {least}"
    return Row(f"PixelClassifier, {job}", PEER, 100 - ours, 100 - peer, "% of IoU lost", note=note)


def error_row(job: str, against: str, errors: Sequence[float], most: float | None = None) -> Row:
    note = f"target: at most {most}% error" if most else ""
    return Row(job, against, 100 * errors[0], 100 * errors[1], "% error", note=note)


def unmatched(found: np.ndarray, truth: np.ndarray) -> float:
    """The share of pixels that are wrong under the best matching of labels."""
    counts = np.zeros((found.max() + 1, truth.max() + 1))
    np.add.at(counts, (found, truth), 1)
    return 1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / truth.size


def k_means(image: np.ndarray) -> np.ndarray:
    table = scale(features(image).reshape(image.size, -1).astype(float))
    return KMeans(5, n_init=4, random_state=0).fit(table[::13]).predict(table).reshape(image.shape)


def mosaic_rows() -> Iterator[Row]:
    images, scribbles, truth = mosaics()
    some = images[MOSAICS_OF_PEERS]
    ours = [(i, cypix.PixelClassifier().fit(i, scribbles, unlabeled=0)) for i in images]
    peers = [(i, Forest([i], [scribbles])) for i in some]
    against = f"{Forest.name}, on {len(some)} of the {len(images)}"
    for gain, job, most in (
        (1.0, "PixelClassifier, mosaics from scribbles", 3.2),
        (0.7, "The same models, on the mosaics at 0.7 of their brightness", None),
    ):
        errors = [
            np.mean(
                [(m.predict(np.uint8(gain * i + 0.5)) != truth)[scribbles == 0] for i, m in each]
            )
            for each in (ours, peers)
        ]
        yield error_row(job, against, errors, most)
    errors = [
        np.mean([unmatched(cypix.cluster(image, 5), truth) for image in images]),
        np.mean([unmatched(k_means(image), truth) for image in some]),
    ]
    yield error_row("cluster on mosaics", against.replace("forest", "k-means"), errors, 20)


def rows() -> Iterator[Row]:
    for kind, title in ("strokes", "strokes"), ("truth", "dense labels"):
        overlaps = []
        for name, floor in FLOORS[kind].items():
            overlaps.append([report.mean_iou for report in reports(field(name, kind))])
            yield overlap_row(f"{name} from {title}", overlaps[-1], floor)
        job = f"mean of {len(overlaps)} fields from {title}"
        yield overlap_row(job, np.mean(overlaps, axis=0).tolist(), MEANS[kind])
    found = volume_reports()
    yield overlap_row("a volume from three sections", [report.mean_iou for report in found], 56)
    errors = [1 - report.accuracy for report in reports(membranes())]
    yield error_row("PixelClassifier, membranes", PEER, errors, 9.8)
    yield from mosaic_rows()

"""Local binary patterns and `TextureClassifier.transform`, against scikit-image."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from accuracy_images import three_scale_lbp
from harness import Row, in_turns, other_inputs, photographs, two_workers
from skimage.feature import local_binary_pattern

import cypix
import cypix_ext

MOST_OVER_8_BIT = 2.2  # the time of other inputs, as a multiple of an 8-bit image's
MOST_OVER_COPYING = 6  # the time of the 3x3 operator, as a multiple of copying the image


def circular_rows(points: int, radius: int) -> Iterator[Row]:
    image = photographs(1024)
    ours = partial(cypix.circular_lbp, points=points, radius=radius, mapping="riu2")
    peer = partial(local_binary_pattern, image, points, radius, "uniform")
    job = f"Circular LBP riu2, ({points}, {radius})"
    times = in_turns(partial(ours, image), peer, per=image.size)
    target = 90 if cypix_ext.INSTRUCTION_SET == "avx512" else 65
    yield Row(job, "scikit-image local_binary_pattern", *times, target=target, headline=points == 8)

    others = other_inputs(image)
    for name in ("16-bit", "float32", "masked"):
        other, mask = others[name]
        times = in_turns(partial(ours, other, mask=mask), partial(ours, image), per=image.size)
        yield Row(f"{job}, {name}", "8-bit", *times, target=1 / MOST_OVER_8_BIT)
    times = in_turns(partial(ours, image / 255), partial(ours, image), per=image.size)
    note = "its products round, so each sample is weighted from differences to keep ties"
    yield Row(f"{job}, float64", "8-bit", *times, note=note)


def cells_row() -> Row:
    image, side = photographs(1024), 32
    rows, columns = np.indices(image.shape)
    in_disc = np.hypot(rows % side - side / 2, columns % side - side / 2) < side / 2 - 2
    cells = (rows // side * (len(image) // side) + columns // side + 1) * in_disc

    def peer() -> np.ndarray:
        codes = local_binary_pattern(image, 8, 1, "uniform").astype(np.intp)
        return np.bincount((cells * 10 + codes).ravel())

    ours = partial(cypix.lbp_histogram, image, labels=cells, mapping="riu2")
    job, against = "LBP histograms of 1,024 cells", "scikit-image and numpy.bincount"
    return Row(job, against, *in_turns(ours, peer, per=image.size), headline=True)


def transform_row() -> Row:
    image = photographs(800)
    patches = [patch for row in np.vsplit(image, 4) for patch in np.hsplit(row, 4)]
    model = cypix.TextureClassifier().fit(patches, [0, 0, 1, 1] * 2 + [2, 2, 3, 3] * 2)
    calls = partial(model.transform, patches), lambda: [three_scale_lbp(each) for each in patches]
    job, against = "TextureClassifier.transform, 200x200", "three-scale scikit-image LBP"
    return Row(job, against, *in_turns(*calls, per=image.size), target=5)


def rows() -> Iterator[Row]:
    yield from circular_rows(8, 1)
    yield from circular_rows(24, 3)
    yield cells_row()
    image = photographs(2048)
    sliding = partial(cypix.lbp_map, window=15, mapping="riu2")
    yield two_workers("LBP map, 15x15, 10 bins, 2048x2048", sliding, image)
    times = in_turns(partial(cypix.lbp, image), image.copy, per=image.size)
    yield Row("3x3 LBP, 2048x2048", "copying the image", *times, target=1 / MOST_OVER_COPYING)
    yield transform_row()

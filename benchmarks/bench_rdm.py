"""The run difference method, against one `numpy.bincount` for each distance."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, best_time, other_inputs, photographs, two_workers

import cypix

BINS = 32
NUMPY = "NumPy bincount per distance"


def numpy_features(levels: np.ndarray) -> np.ndarray:
    """The five features, averaged over four directions, from int16 levels."""
    r = np.arange(1, min(levels.shape) // 2 + 1)
    g = np.arange(BINS)
    features = []
    for pair in (
        lambda d: (levels[:, :-d], levels[:, d:]),
        lambda d: (levels[d:, :-d], levels[:-d, d:]),
        lambda d: (levels[d:], levels[:-d]),
        lambda d: (levels[d:, d:], levels[:-d, :-d]),
    ):
        counts = np.array([np.bincount(abs(a - b).ravel(), None, BINS) for a, b in map(pair, r)])
        p = counts / counts.sum()
        dgd, dod, dad = p.sum(axis=0), p @ g, r @ p
        features.append([dgd[1:] @ np.log(2 / g[1:]), dgd @ g**3, dgd @ dgd, dod @ dod, dad @ g**2])
    return np.mean(features, axis=0)


def a_pixel(call, image: np.ndarray, *args, **options) -> float:
    return best_time(partial(call, image, *args, **options), 0.3) / image.size


def rows() -> Iterator[Row]:
    image = photographs(256)
    levels = cypix.quantize(image, BINS).astype(np.int16)
    np.testing.assert_allclose(list(cypix.rdm_features(image).values()), numpy_features(levels))
    job = "Run-difference features, 256x256"
    ours, peer = a_pixel(cypix.rdm_features, image), a_pixel(numpy_features, levels)
    yield Row(job, NUMPY, ours, peer, target=10, headline=True)
    yield Row("Run-difference matrices, 256x256", NUMPY, a_pixel(cypix.rdm, image), peer)
    for name, (other, mask) in other_inputs(image).items():
        ours = a_pixel(cypix.rdm_features, other, mask=mask)
        yield Row(f"{job}, {name}", NUMPY, ours, peer, note="NumPy is given the 8-bit levels")

    labels = np.arange(1, 65).reshape(8, 8).repeat(32, axis=0).repeat(32, axis=1)
    patches = levels.reshape(8, 32, 8, 32).swapaxes(1, 2).reshape(-1, 32, 32)
    yield Row(
        "Run-difference features of 32x32 regions",
        f"{NUMPY}, in a loop",
        a_pixel(cypix.rdm_features, image, labels=labels),
        a_pixel(lambda patches: [numpy_features(patch) for patch in patches], patches),
    )

    image = photographs(512)
    for side in 7, 31:
        job, peer = f"Run-difference map, {side}x{side}", f"{NUMPY}, for each window"
        one_window = best_time(partial(numpy_features, levels[:side, :side]))
        yield Row(job, peer, a_pixel(cypix.rdm_map, image, side), one_window)
    seven = partial(cypix.rdm_map, window=7)
    yield two_workers("Run-difference map, 7x7, 1024x1024", seven, photographs(1024))

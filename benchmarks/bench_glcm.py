"""Co-occurrence features of images, regions and patches beside scikit-image."""

from collections.abc import Iterator
from functools import partial

import numpy as np
from harness import Row, in_turns, other_inputs, photographs
from skimage.feature import graycomatrix, graycoprops

import cypix

# The four features that both libraries have, by their names here and there.
SHARED = {
    "contrast": "contrast",
    "idm": "homogeneity",
    "energy": "ASM",
    "correlation": "correlation",
}
PEER = "graycomatrix + graycoprops"
NOTE = "scikit-image is given quantised input"

ours = partial(cypix.glcm_features, features=list(SHARED))


def theirs(levels: np.ndarray, bins: int) -> list[float]:
    p = graycomatrix(levels, [1], np.arange(4) * np.pi / 4, bins, symmetric=True, normed=True)
    return [graycoprops(p, name).mean() for name in SHARED.values()]


def patches(image: np.ndarray) -> list[np.ndarray]:
    return [patch for strip in np.vsplit(image, 32) for patch in np.hsplit(strip, 32)]


def whole_images() -> Iterator[Row]:
    image = photographs(2048)
    for bins, target in (32, 5), (16, 5), (256, None):
        calls = partial(ours, image, bins=bins), partial(theirs, cypix.quantize(image, bins), bins)
        np.testing.assert_allclose(list(calls[0]().values()), calls[1]())
        job, times = f"GLCM features, 2048x2048, {bins} bins", in_turns(*calls, per=image.size)
        yield Row(job, PEER, *times, target=target, note=NOTE, headline=bins == 32)
    for name, (other, mask) in other_inputs(image).items():
        # scikit-image takes no mask, so the invalid pixels become one more level.
        levels = np.ma.filled(cypix.quantize(other, mask=mask), 32)
        calls = partial(ours, other, mask=mask), partial(theirs, levels, 32 + (mask is not None))
        times = in_turns(*calls, per=image.size)
        yield Row(f"GLCM features, 2048x2048, 32 bins, {name}", PEER, *times, note=NOTE)


def regions(bins: int) -> Iterator[Row]:
    image = photographs(1024)
    labels = np.arange(1, 1025, dtype=np.int32).reshape(32, 32).repeat(32, 0).repeat(32, 1)
    # Loops over an even sample are short, so their best time is as undisturbed as the one call's.
    raw, quantised = patches(image)[::9], patches(cypix.quantize(image, bins))[::9]
    together, apart, peer = in_turns(
        partial(ours, image, labels=labels, bins=bins),
        lambda: [ours(patch, bins=bins) for patch in raw],
        lambda: [theirs(patch, bins) for patch in quantised],
        per=1000,
    )
    together, apart, peer = together / 1024, apart / len(raw), peer / len(raw)
    job, unit = f"GLCM features, {bins} bins", "µs/region"
    yield Row(f"{job}, 1,024 regions of 32x32", PEER, together, peer, unit, 40, NOTE, bins == 32)
    yield Row(f"{job}, a call for each 32x32 patch", PEER, apart, peer, unit, 8, NOTE)


def rows() -> Iterator[Row]:
    yield from whole_images()
    yield from regions(32)
    yield from regions(16)

"""Superslice at one resolution: smoothing, the noise, and the best components."""

import numpy as np

from cypix._core.types import Array, Progress
from cypix_ext.objects import candidates, component_tree, smoothing

WEIGHT = 16  # the sum of the weights of smoothing

_NOISE_BLOCK = 32
_STEPS_A_BLOCK = 256  # the fewest that a full block's median is taken from
_NO_STEP = np.iinfo(np.int32).max


def smoothed(levels: Array, valid: Array) -> Array:
    """int32 levels with specks of one or two pixels clipped, summed over 3 x 3 to `WEIGHT`."""
    for _ in range(0 if valid.all() else 2):
        # Two pixels deep, an invalid pixel takes the mean of the valid ones around it.
        weights = smoothing.binomial_sums(valid.astype(np.int32))
        means = smoothing.binomial_sums(levels * valid) // np.maximum(weights, 1)
        levels, valid = np.where(valid, levels, means), weights > 0
    return smoothing.binomial_sums(smoothing.clip_specks(_framed(levels, 1)))


def best_components(
    smooth: Array, valid: Array, noise: Array, nested: bool, progress: Progress = None
) -> Array:
    """int32 labels of the objects in a smoothed image, in raster order."""
    margin = candidates.MARGIN_PIXELS
    levels = _padded(smooth)
    nodes = np.full(np.add(smooth.shape, 2 * margin), candidates.FRAME, np.int32)
    inner = nodes[margin:-margin, margin:-margin]
    inner[...] = candidates.INVALID
    # An edge is over twice the noise, so some threshold cuts it if they lie the noise apart.
    spacing, flags = max(int(noise.min()), 1), _framed(valid, margin).view(np.uint8).ravel()
    ranks = component_tree.threshold_ranks(levels, flags, _usual_level(smooth, valid), spacing)
    width = smooth.shape[1] + 2 * margin
    tree = component_tree.flood(ranks, width, nodes.ravel(), progress or (lambda _: None))
    noise = _padded(noise)
    candidates.label_best(levels, ranks, noise, width, nodes.ravel(), tree, nested)
    return np.ascontiguousarray(inner)


def _framed(image: Array, margin: int) -> Array:
    """An image in a margin of zeros. `numpy.pad` would take much of a small image's time."""
    framed = np.zeros([side + 2 * margin for side in image.shape], image.dtype)
    framed[margin:-margin, margin:-margin] = image
    return framed


def _padded(image: Array) -> Array:
    """An image as the kernels take it: flat, in a margin that repeats its edge."""
    padded = _framed(image, margin := candidates.MARGIN_PIXELS)
    padded[:margin], padded[-margin:] = padded[margin], padded[-margin - 1]
    padded[:, :margin], padded[:, -margin:] = padded[:, margin, None], padded[:, -margin - 1, None]
    return padded.ravel()


def _usual_level(levels: Array, valid: Array) -> int:
    """The median of the distinct levels in a sample, to which a large fill adds only one."""
    step = np.s_[:: len(levels) // 64 + 1, :: levels.shape[1] // 64 + 1]
    distinct = np.unique(levels[step][valid[step]])
    return int(distinct[len(distinct) // 2]) if distinct.size else 0


def local_noise(levels: Array, valid: Array, least: int) -> Array:
    """The standard deviation of the steps between neighbours near each pixel, objects aside.

    For a block it is 1.5 times the median step. A pixel takes the greatest of 3 x 3 blocks.
    """
    across = _median_steps(levels, valid)
    medians = _framed(np.maximum(across, _median_steps(levels.T, valid.T).T), 1)
    rows = np.maximum(np.maximum(medians[:-2], medians[1:-1]), medians[2:])
    nearby = np.maximum(np.maximum(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
    noise = np.maximum(nearby * 3 // 2, least)
    for axis in (1, 0):
        size, count = levels.shape[axis], noise.shape[axis]
        sides = np.full(count, size // count)
        sides[-1] += size % count
        noise = noise.repeat(sides, axis)
    return noise


def _median_steps(levels: Array, valid: Array) -> Array:
    """For each block, the median difference between valid neighbours in some of its rows."""
    counts = [max(size // _NOISE_BLOCK, 1) for size in levels.shape]
    height, width = (size // count for size, count in zip(levels.shape, counts, strict=True))
    if width == 1:
        return np.zeros(counts, np.int32)

    every = -(-height * width // (2 * _STEPS_A_BLOCK))

    def blocks(image: Array) -> Array:
        whole = image[: counts[0] * height, : counts[1] * width]
        return whole.reshape(counts[0], height, counts[1], width).swapaxes(1, 2)[:, :, ::every]

    steps = np.diff(np.ascontiguousarray(blocks(levels)))
    np.abs(steps, out=steps)
    known = np.full((*counts, 1), steps[0, 0].size)
    if not valid.all():
        both = blocks(valid)[..., 1:] & blocks(valid)[..., :-1]
        steps[~both], known = _NO_STEP, both.sum(axis=(2, 3))[..., None]
    steps = steps.reshape(*counts, -1)
    steps.sort()
    return np.where(known > 0, np.take_along_axis(steps, known // 2, 2), 0)[..., 0]

"""Superslice at one resolution: smoothing, the noise, and the best components."""

import numpy as np

from cypix._core.types import Array, Progress
from cypix_ext.objects import candidates, component_tree, noise, smoothing

WEIGHT_BITS = 4  # the weights of smoothing sum to 16

_MARGIN = candidates.MARGIN_PIXELS


class Scale:
    """The image at one resolution, ready for its thresholds.

    Fetching fresh memory would take a third of the time, so each array is made once, in the frame
    that the kernels need. The attributes are views of the pixels inside those frames.

    Attributes:
        smooth: int32 levels with specks of one or two pixels clipped, in weighted sums over 3 x 3.
        valid: Which pixels are valid.
        noise: The int32 noise near each pixel, which is at least `least_noise`.
    """

    def __init__(self, levels: Array, valid: Array, least_noise: int):
        self._smooth = smoothing.binomial_sums(
            smoothing.clip_specks(_filled(levels, valid)), _MARGIN
        )
        self._valid = np.zeros(self._smooth.shape, bool)
        self._noise = np.zeros(self._smooth.shape, np.int32)
        self.smooth, self.valid, self.noise = map(_inside, (self._smooth, self._valid, self._noise))
        self.valid[...], self.least_noise = valid, least_noise
        noise.local_noise(self.smooth, self.valid, least_noise, self.noise)

    def best_components(self, nested: bool, progress: Progress = None) -> tuple[Array, int]:
        """int32 labels of the objects, in raster order, and their number."""
        levels, width = self._smooth.ravel(), self._smooth.shape[1]
        # An edge is over twice the noise, so some threshold cuts it if they lie the noise apart.
        spacing = max(int(self.noise.min()), 1)
        ranks = component_tree.threshold_ranks(
            levels, self._valid.ravel(), self._usual_level(), spacing
        )
        nodes = np.full(levels.size, candidates.FRAME, np.int32)
        _inside(nodes.reshape(-1, width))[...] = candidates.INVALID
        tree = component_tree.flood(ranks, width, nodes, progress or (lambda _: None))
        count = candidates.label_best(
            levels, ranks, self._noise.ravel(), width, nodes, tree, nested
        )
        return nodes[: self.smooth.size].reshape(self.smooth.shape), count

    def _usual_level(self) -> int:
        """The median of the distinct levels in a sample, to which a large fill adds only one."""
        step = tuple(slice(None, None, side // 64 + 1) for side in self.smooth.shape)
        found = distinct(self.smooth[step][self.valid[step]])
        return int(found[len(found) // 2]) if found.size else 0


def distinct(values: Array) -> Array:
    """`numpy.unique`, which by hashing would take a third of a small image's time."""
    ordered = np.sort(values)
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def _filled(levels: Array, valid: Array) -> Array:
    """Two pixels deep, an invalid pixel takes the mean of the valid ones around it."""
    for _ in range(0 if valid.all() else 2):
        weights = smoothing.binomial_sums(valid.astype(np.int32))
        means = smoothing.binomial_sums(levels * valid) // np.maximum(weights, 1)
        levels, valid = np.where(valid, levels, means), weights > 0
    return levels


def _inside(framed: Array) -> Array:
    return framed[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]

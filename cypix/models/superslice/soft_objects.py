"""Objects whose edges are too gradual to see at full resolution, found in reduced copies."""

import numpy as np

from cypix._core.types import Array, Box
from cypix.models.superslice.one_scale import WEIGHT, best_components, local_noise, smoothed

_REDUCTION = 4  # from one copy to the next
_SMALLEST_SIDE = 12  # a smaller copy has too little background to judge an object against
_OWN_SHARE = 0.75  # of an object's brightness that must lie outside the objects in it


def with_soft_objects(
    labels: Array, smooth: Array, valid: Array, noise: Array, least_noise: int, nested: bool
) -> Array:
    """`labels`, and the objects of each reduced copy that are not those same objects again."""
    levels, known, factor = smooth // WEIGHT, valid, 1
    count = found = int(labels.max())
    while min(levels.shape) >= _REDUCTION * _SMALLEST_SIDE:
        factor *= _REDUCTION
        numbers = _block_sums(known)
        levels, known = _block_sums(levels * known) // np.maximum(numbers, 1), numbers > 0
        reduced = smoothed(levels, known)
        # A noisy patch may be too small to fill a block here, so it hands its noise down.
        inherited = noise[::_REDUCTION, ::_REDUCTION] // 2
        noise = np.maximum(local_noise(reduced, known, least_noise), inherited)
        coarse = best_components(reduced, known, noise, nested)
        for number, box in enumerate(_boxes(coarse), 1):
            fine = tuple(slice(side.start * factor, side.stop * factor) for side in box)
            inside = coarse[box] == number
            centres = labels[fine][factor // 2 :: factor, factor // 2 :: factor]
            if not nested and centres[inside[: centres.shape[0], : centres.shape[1]]].any():
                continue
            outline, threshold = _outline(reduced[box], inside, labels[fine].shape, factor)
            count += _add(
                labels, fine, outline & valid[fine], smooth[fine] - threshold, count, nested
            )
    return labels if count == found else _in_raster_order(labels, count)


def _boxes(labels: Array) -> list[Box]:
    """Each object's bounding box, with a margin of one pixel."""
    from scipy import ndimage

    boxes = ndimage.find_objects(labels)
    return [tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in box) for box in boxes]


def _block_sums(values: Array) -> Array:
    """Sums over the blocks that make a reduced copy; those at the far edges may be smaller."""
    for _ in range(2):
        sums = values[::_REDUCTION].astype(np.int32)
        for first in range(1, _REDUCTION):
            rows = values[first::_REDUCTION]
            sums[: len(rows)] += rows
        values = sums.T
    return np.ascontiguousarray(values)


def _outline(
    reduced: Array, inside: Array, shape: tuple[int, ...], factor: int
) -> tuple[Array, int]:
    """A reduced copy's object at full resolution, interpolated bilinearly, and its threshold."""
    threshold = int(reduced[inside].min())
    above = (reduced - threshold).astype(np.int64)
    above = np.where(inside, above + 1, np.minimum(above, -1))
    for axis, size in enumerate(shape):
        below, part = np.divmod(2 * np.arange(size) + 1 - factor, 2 * factor)
        one, other = (above.take(below + i, axis, mode="clip") for i in (0, 1))
        above = one + (other - one) * np.expand_dims(part, 1 - axis) // (2 * factor)
    return above >= 0, threshold


def _add(labels: Array, box: Box, outline: Array, excess: Array, count: int, nested: bool) -> bool:
    """Label the free part of an outline, unless the objects in it account for its brightness."""
    from scipy import ndimage

    free = outline & (labels[box] == 0)
    if (free != outline).any():
        excess = np.maximum(excess, 0)
        if not nested or excess[free].sum(dtype=np.int64) < _OWN_SHARE * excess[outline].sum(
            dtype=np.int64
        ):
            return False
    parts, number = ndimage.label(free)
    if number:
        labels[box][parts == np.bincount(parts[free]).argmax()] = count + 1
    return bool(number)


def _in_raster_order(labels: Array, count: int) -> Array:
    flat = labels.ravel()
    starts = np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]])
    found, firsts = np.unique(starts[starts > 0], return_index=True)
    numbers = np.zeros(count + 1, np.int32)
    numbers[found[np.argsort(firsts)]] = np.arange(1, len(found) + 1)
    return numbers.take(labels)

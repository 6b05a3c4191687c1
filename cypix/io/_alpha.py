"""Telling real alpha from a band of data.

GDAL and tifffile call the fourth of four bands alpha unless told otherwise, even near infrared.
"""

import math

import numpy as np

from cypix._core.tiles import Cost, plan
from cypix.io._pages import Page

_SAMPLE = 1 << 18  # pixels enough to tell a picture from a mask
_FEW_OPACITIES = 16
_BYTES_A_PIXEL = 16


def with_real_alpha(page: Page, *, is_georeferenced: bool) -> Page:
    """The page, in which a channel is alpha only if its values are those of transparency."""
    channels = [
        channel._replace(role="")
        if channel.role == "alpha" and not _is_alpha(page, index, is_georeferenced)
        else channel
        for index, channel in enumerate(page.channels)
    ]
    return page._replace(channels=channels)


def _is_alpha(page: Page, channel: int, is_georeferenced: bool) -> bool:
    """On a map, alpha is mostly opaque where it is not clear. In a drawing it has few values."""
    # Deep files often keep the 255 of the bytes that they were made from.
    opaque = (255, 1 if page.dtype.kind in "fb" else np.iinfo(page.dtype).max)
    step = math.prod(page.size) // _SAMPLE + 1
    shown = solid = 0
    samples = []
    tiles = plan(tuple(slice(0, side) for side in page.size), Cost((0, 0), _BYTES_A_PIXEL))
    for box in tiles:
        values = np.asarray(page.read(box, channel))
        values = values[values != 0]
        shown += values.size
        solid += int(np.count_nonzero((values == opaque[0]) | (values == opaque[1])))
        samples.append(values[::step].copy())
    if 2 * solid > shown:
        return True
    if is_georeferenced:
        # All zeros are a blank tile's alpha, but beside a picture they are an empty band.
        pieces = (np.asarray(page.read(box, 0)) for box in tiles)
        return not shown and all(piece.min() == piece.max() for piece in pieces)
    counts = np.unique(np.concatenate(samples), return_counts=True)[1]
    return len(counts) <= _FEW_OPACITIES or 2 * counts.max() >= counts.sum()

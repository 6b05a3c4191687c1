"""Sample data, made from photographs that scikit-image ships. napari depends on scikit-image."""

from typing import Any

import numpy as np
import skimage.data
from numpy.typing import NDArray

_BRUSH_RADIUS = 5
_STROKES = (  # a class, and the (row, column) at which a stroke starts and ends
    (1, (40, 50), (110, 190)),
    (1, (50, 320), (120, 460)),
    (2, (270, 40), (360, 110)),
    (2, (460, 50), (430, 170)),
    (3, (290, 330), (330, 450)),
    (3, (410, 320), (470, 430)),
)


def scene() -> tuple[NDArray[np.uint8], NDArray[np.uint8], NDArray[np.uint8]]:
    """A 512 x 512 picture of brick, grass and gravel; its true classes; two strokes on each."""
    rows, columns = np.indices((512, 512))
    truth = np.where(columns < 245 + 30 * np.sin(rows / 45), 2, 3).astype(np.uint8)
    truth[rows < 190 + 30 * np.cos(columns / 55)] = 1
    photographs = [skimage.data.brick(), skimage.data.grass(), skimage.data.gravel()]
    strokes = np.zeros_like(truth)
    for label, start, end in _STROKES:
        for row, column in np.linspace(start, end, 50):
            strokes[(rows - row) ** 2 + (columns - column) ** 2 <= _BRUSH_RADIUS**2] = label
    return np.choose(truth - 1, photographs), truth, strokes


def textures() -> list[tuple[NDArray[np.uint8], dict[str, Any], str]]:
    """The picture and the strokes of `scene`, as napari's layer data."""
    image, _, strokes = scene()
    return [
        (image, {"name": "textures"}, "image"),
        (strokes, {"name": "strokes", "opacity": 1.0}, "labels"),
    ]

"""Reading NumPy files, through a memory map."""

from functools import partial
from pathlib import Path

import numpy as np

from cypix._core.types import Array
from cypix.io._errors import FileError
from cypix.io._pages import Page, array_page


def npy_pages(path: Path) -> list[Page]:
    """An array of (rows, columns), with bands before or after, and with pages before those."""
    mapped = partial(np.load, path, mmap_mode="r", allow_pickle=False)
    shape, dtype = mapped().shape, mapped().dtype
    if len(shape) not in (2, 3, 4) or 0 in shape or dtype.kind not in "biuf":
        raise FileError(
            path, f"it holds {dtype} of shape {shape}, but an image is real numbers on 2 to 4 axes"
        )
    bands_first = len(shape) > 2 and shape[-3] < shape[-1]

    def page(*number: int) -> Array:
        return np.moveaxis(mapped()[number], 0, -1) if bands_first else mapped()[number]

    channels = [""] * shape[-3] if bands_first else None
    return [array_page(partial(page, *number), channels) for number in np.ndindex(shape[:-3])]

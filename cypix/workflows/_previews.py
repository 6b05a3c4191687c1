"""A sheet of pictures that shows what a job found in its images."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cypix._core.types import Array, Box
from cypix.io import Raster, open_image, overlay
from cypix.io._label_image import LabelImage
from cypix.io._preview import MAX_PANELS, Entry, Panel, distinct_colours, panel_side, write_preview
from cypix.workflows._batch import Batch
from cypix.workflows._sources import Source


def legend(
    classes: Sequence[Any], names: Mapping[Any, str], colours: Mapping[Any, int]
) -> dict[Any, Entry]:
    """Each class's name, and its own colour if all differ, or else one that stands out."""
    own = [colours[key] for key in classes if key in colours]
    shown = own if len(set(own)) == len(classes) else distinct_colours(len(classes))
    return {
        key: Entry(names.get(key, str(key)), colour)
        for key, colour in zip(classes, shown, strict=True)
    }


def shown_of(sources: Sequence[Source]) -> list[Source]:
    """As many images as fit on a sheet, spread over the batch."""
    count = min(len(sources), MAX_PANELS)
    return [sources[i * len(sources) // count] for i in range(count)]


def save_sheet(
    path: Path,
    sources: Sequence[Source],
    panel: Callable[[Source, int], Panel],
    entries: Mapping[Any, Entry],
    batch: Batch,
) -> None:
    """Save `panel(source, side)` of the images that are shown, with a legend."""
    shown = shown_of(sources)
    if panels := batch.each(shown, lambda source, _: panel(source, panel_side(len(shown)))):
        write_preview(path, list(panels.values()), list(entries.values()))


def tinted(
    image: Raster, labels: Path, entries: Mapping[Any, Entry], side: int, *, has_planes: bool
) -> Panel:
    """An image under the label file that was written for it."""
    # The classes are known, so the file need not be surveyed as `open_labels` would.
    stored = open_image(labels, volume=has_planes).stored()

    def read(box: Box) -> Array:
        values = stored[box]
        return np.ma.masked_where(~np.isin(values, list(entries)), values)

    picture = overlay(
        image,
        LabelImage(read, stored.size, stored.dtype),
        class_names={key: entry.name for key, entry in entries.items()},
        class_colours={key: entry.colour for key, entry in entries.items()},
        legend=False,
        side=side,
    )
    return Panel(picture, [image.path.name])

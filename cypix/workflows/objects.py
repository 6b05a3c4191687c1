"""Listing the hot or dark objects in image files."""

from collections.abc import Iterator
from pathlib import Path
from typing import Unpack

import numpy as np

import cypix
from cypix._core.checks import check_choice
from cypix._core.threads import stage
from cypix._core.types import Array, Progress
from cypix.io import Raster, overlay
from cypix.io._errors import FileError
from cypix.io._preview import Panel, panel_side, write_preview
from cypix.workflows._batch import Batch, OnError, Share
from cypix.workflows._inputs import Inputs
from cypix.workflows._objects_table import describe_objects
from cypix.workflows._paths import check_optional
from cypix.workflows._previews import shown_of
from cypix.workflows._sources import FileName, Images, Reading, Source, counted
from cypix.workflows._tables import Table, joined


def find_objects(
    images: Images,
    output: FileName | None = None,
    *,
    polarity: str = "bright",
    nested: bool = False,
    preview: FileName | None = None,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> Table:
    """List the objects that `cypix.superslice` finds in image files: `cypix objects`.

    Each band, frame or slice is searched on its own, and is held in memory meanwhile. Files are
    converted to the scale and offset of the first.

    Args:
        images: A file or folder, or a list of them. A list within it has one file for each band.
        output: A .csv or .tsv to save the table in.
        polarity: "bright" for hot or bright objects, or "dark".
        nested: Whether an object that stands out inside another gets a row of its own.
        preview: A .png or .jpg in which to outline and number the objects. Of each image it shows
            the band that has most.
        workers: The number of files to search at once; -1 is one for every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            done. By default the first error is raised.
        **reading: `bands` ("grey" by default), `axes`, `nodata` and `mask`, as for
            `measure_files`.

    Returns:
        A dict of lists with a row for each object, ready for `pandas.DataFrame`: `"file"`,
        `"band"`, the columns of `describe_objects`, and `"x"` and `"y"`. Those are the centroid in
        the file's CRS, or None if it is not georeferenced.

    Example:
        >>> heat = np.full((20, 20), 21, np.float32)
        >>> heat[4:10, 8:14] = 35
        >>> cypix.io.write_image("heat.tif", heat)
        >>> print(*find_objects("heat.tif", "objects.csv")["peak"])
        35.0
    """
    check_choice("polarity", polarity, ("bright", "dark"))
    batch = Batch(workers, progress, on_error)
    path, picture = (Path(name) if name else None for name in (output, preview))
    inputs = Inputs(
        batch.find(images), {"bands": "grey", "volume": False, **reading}, [path, picture]
    )
    check_optional(path, "table")
    check_optional(picture, "picture")
    shown = shown_of(inputs.sources) if picture else []
    side = panel_side(len(shown) or 1)
    panels: dict[Source, Panel] = {}

    def search(source: Source, share: Share) -> Table:
        raster, tables, most = inputs.open_like_first(source), [], -1
        for band, (name, pixels) in enumerate(_bands(raster)):
            part = stage(share.progress, band / len(raster.names), (band + 1) / len(raster.names))
            labels = cypix.superslice(pixels, polarity=polarity, nested=nested, progress=part)
            found = describe_objects(pixels, labels, polarity=polarity)
            count = len(found["label"])
            table = {"file": [str(source)] * count, "band": [name] * count}
            table |= {heading: column.tolist() for heading, column in found.items()}
            tables.append(table | _on_the_map(raster, found["row"], found["column"]))
            if source in shown and count > most:
                outlined = overlay(pixels, labels, outlines=True, numbered=True, side=side)
                title = source.path.name + ("" if raster.channel_axis is None else f", {name}")
                panels[source], most = Panel(outlined, [title, counted(count, "object")]), count
        return joined(tables, None)

    tables = batch.each(inputs.sources, search)
    table = joined(list(tables.values()), path)
    if picture and (drawn := [panels[source] for source in shown if source in tables]):
        write_preview(picture, drawn, [])
    return table


def _bands(raster: Raster) -> Iterator[tuple[str, Array]]:
    if raster.volume:
        raise FileError(raster.path, "objects are found in planes: do not read it as a volume")
    for band, name in enumerate(raster.names):
        yield name, raster[:, :] if raster.channel_axis is None else raster[:, :, band]


def _on_the_map(raster: Raster, rows: Array, columns: Array) -> Table:
    place = raster.georeference
    transform = place.get("transform") or place.get("gcps") or place.get("rpcs")
    if not transform or not rows.size:
        return {"x": [None] * rows.size, "y": [None] * rows.size}
    from rasterio.transform import xy

    east, north = xy(transform, rows, columns)
    return {"x": np.ravel(east).tolist(), "y": np.ravel(north).tolist()}

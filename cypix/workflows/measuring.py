"""Tables of the texture of image files, or of their regions."""

import json
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from types import EllipsisType
from typing import Any, Unpack

from cypix._core.preparation import prepare_all
from cypix._core.types import Array, Progress
from cypix.io._label_uses import open_regions
from cypix.workflows._batch import Batch, OnError, Share
from cypix.workflows._comparable import Alike, Comparable, Opened
from cypix.workflows._inputs import Inputs
from cypix.workflows._paths import check_optional
from cypix.workflows._selection import USUAL, GreyLevels, Selection
from cypix.workflows._sources import FileName, FileNames, Images, Reading, Source, as_paths
from cypix.workflows._tables import Table, joined


def measure_files(
    images: Images,
    output: FileName | None = None,
    features: str | Sequence[str] = USUAL,
    *,
    labels: FileNames | None = None,
    field: str | None = None,
    layer: str | None = None,
    unlabeled: int | str | Sequence[int | str] | EllipsisType | None = ...,
    wide: bool = False,
    bins: int | Sequence[float] | None = None,
    bin_width: float | None = None,
    binning: str = "equal",
    limits: tuple[float, float] | str | None = None,
    distances: Sequence[int] | None = None,
    max_distance: int | None = None,
    in_plane: str | None = None,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> Table:
    """Tabulate the texture of image files, or of their regions: `cypix features`.

    The rows can be compared. Files are converted to the scale and offset of the first, each channel
    has one set of grey levels over all files and frames, and run difference has one longest run.

    Args:
        images: A file or folder, or a list of them. A list within it has one file for each band.
        output: A .csv or .tsv to save the table in.
        features: Names of values or families, as `cypix.features.named` takes them.
        labels: The regions, as a label image or polygons: one file for all images, a list with one
            for each, or a folder of files that are named like the images.
        field: The attribute of the polygons that says which region each belongs to.
        layer: The polygons' layer, if their file has several.
        unlabeled: The labels that are no region, or None. By default that is 0, unless cypix made
            the labels or they are colours on transparency.
        wide: Give a row for each region and columns for each band, such as "DAPI_contrast",
            in place of a row for each band of each region.
        bins: The number of grey levels, 32 by default, or their edges.
        bin_width: The width of a grey level, in place of `bins`.
        binning: "equal" for levels of equal width, or "quantile" for equally full ones.
        limits: The (low, high) that the levels span, or "region" for each row's own range. By
            default 0 and 255 for bytes, and else the range of the measured pixels, less outliers.
        distances: The distances of co-occurring pairs; 1 by default.
        max_distance: The longest run of run difference. By default it follows the rows' sizes.
        in_plane: For volumes, "separate" or "pooled", as for `cypix.measure`.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            done. By default the first error is raised.
        **reading: `bands` ("grey" by default), `axes`, `nodata` and `volume`, as for
            `cypix.io.open_image`; and `mask`, whose files are 0 where a pixel is invalid, and are
            paired with the images as `labels` are.

    Returns:
        A dict of lists, ready for `pandas.DataFrame`: `"file"`, `"band"`, with `labels` the
        `"label"`, a column for each value, the pixels' `"type"`, and the `"bins"`, `"low"` and
        `"high"` of the grey levels. A wide table has `"count"`, of valid pixels, and no `"band"`.

    Example:
        >>> import pathlib, skimage.data
        >>> photo = pathlib.Path(skimage.data.__file__).with_name("astronaut.png")
        >>> table = measure_files(photo, features="contrast", bands="all")
        >>> table["band"], list(table)
        (['red', 'green', 'blue'], ['file', 'band', 'contrast', 'type', 'bins', 'low', 'high'])
    """
    settings = {"bins": bins, "bin_width": bin_width, "limits": limits, "distances": distances}
    selection = Selection.checked(
        features, binning, in_plane, settings | {"max_distance": max_distance}
    )
    batch, path = Batch(workers, progress, on_error), Path(output) if output else None
    inputs = Inputs(batch.find(images), {"bands": "grey", **reading}, [path])
    inputs.paired(labels)
    check_optional(path, "table")
    regions_of = open_regions(
        as_paths(labels),
        [source.path for source in inputs.sources],
        field=field,
        layer=layer,
        unlabeled=unlabeled,
        workers=workers,
    )
    headings = cache(partial(selection.headings, per_pixel=False))

    def tabulate(source: Source, opened: Opened, alike: Alike, share: Share) -> Table:
        values = _values(opened, selection, alike, share)
        named = {heading: values[name] for name, heading in headings(opened.raster.volume).items()}
        return (partial(_wide, share.workers) if wide else _long)(source, opened, named, alike)

    shares_distance = max_distance is None and selection.takes("max_distance")
    job = Comparable(inputs, selection, tabulate, regions_of, shares_distance=shares_distance)
    if inputs.first:  # bad settings are then one error, and not one for each file
        headings(inputs.first.volume)
    return joined(list(job.run(batch).values()), path)


def _values(opened: Opened, selection: Selection, alike: Alike, share: Share) -> dict[str, Array]:
    """Each column of the features, as (regions, bands)."""
    surveys = opened.rows.surveys(share.workers, selection.in_plane)
    measures = prepare_all(alike.features, surveys)
    values = opened.rows.tabulate(measures, *share).values
    columns = measures[0].columns
    return dict(
        zip(columns, values.reshape(-1, len(surveys), len(columns)).transpose(2, 0, 1), strict=True)
    )


def _long(source: Source, opened: Opened, values: dict[str, Array], alike: Alike) -> Table:
    """A row for each band of each region."""
    raster, (regions, bands) = opened.raster, next(iter(values.values())).shape
    table: Table = {"file": [str(source)] * (regions * bands), "band": raster.names * regions}
    table |= {
        name: [key for key in keys for _ in range(bands)] for name, keys in _keys(opened).items()
    }
    table |= {name: column.ravel().tolist() for name, column in values.items()}
    table["type"] = [raster.dtype.name] * (regions * bands)
    cells = [_level_cells(each) for each in alike.levels]
    return table | {name: [each[name] for each in cells] * regions for name in cells[0]}


def _wide(
    workers: int, source: Source, opened: Opened, values: dict[str, Array], alike: Alike
) -> Table:
    """A row for each region."""
    raster, counts = opened.raster, opened.rows.counts(workers).tolist()
    prefixes = [""] if raster.channel_axis is None else [f"{name}_" for name in raster.names]
    table: Table = {"file": [str(source)] * len(counts), **_keys(opened), "count": counts}
    for band, prefix in enumerate(prefixes):
        table |= {prefix + name: column[:, band].tolist() for name, column in values.items()}
    table["type"] = [raster.dtype.name] * len(counts)
    for prefix, levels in zip(prefixes, alike.levels, strict=True):
        table |= {
            prefix + name: [cell] * len(counts) for name, cell in _level_cells(levels).items()
        }
    return table


def _keys(opened: Opened) -> Table:
    """The columns that name the regions."""
    keys = opened.regions.keys if opened.regions else [{}]
    return {name: [key[name] for key in keys] for name in keys[0]}


def _level_cells(levels: GreyLevels) -> dict[str, Any]:
    cells: dict[str, Any] = {"bins": levels.bins, "low": levels.low, "high": levels.high}
    if levels.bin_width:
        cells["bin_width"] = levels.bin_width
    if levels.edges:
        cells["edges"] = json.dumps(levels.edges)
    return cells

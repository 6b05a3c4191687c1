"""`cypix features`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import cypix
from cypix._core.types import Limits
from cypix.cli import _options as options
from cypix.cli._job import Job, Share, complain, counted, say
from cypix.cli._labels import Regions, open_regions
from cypix.cli._measures import Measures, limits_of, measure_options
from cypix.cli._paths import check_apart, check_writable, image_paths
from cypix.features.glcm.definitions import NAMES as GLCM_FEATURES
from cypix.io import Raster, open_image
from cypix.io._errors import blaming
from cypix.io._raster import Bands
from cypix.io._table import write_table


@click.command()
@click.argument("images", type=options.PATH, nargs=-1, required=True, metavar="IMAGE...")
@options.output("The table to write, as CSV.")
@click.option(
    "--labels",
    type=options.PATH,
    multiple=True,
    help="Measure each region of this label image. Give one for all images, or one for each.",
)
@options.unlabeled("The label that is no region.  [default: 0, unless cypix made the labels]")
@measure_options(GLCM_FEATURES)
@click.pass_obj
def features(
    job: Job,
    /,
    images: Sequence[Path],
    output: Path,
    labels: Sequence[Path],
    unlabeled: str | None,
    limits: Limits | None,
    bands: Bands,
    **settings: Any,
) -> None:
    """Tabulate the texture of images, or of their regions.

    An IMAGE may be a folder. The table has a row for each file, band and region. Files of more
    than 8 bits share one pair of limits, so that their rows can be compared.

    \b
        cypix features photos/ -o table.csv
        cypix features cells.tif --labels regions.png --features all -o cells.csv
    """
    if unlabeled and not labels:
        raise click.UsageError("--unlabeled needs --labels")
    measures, paths = Measures(**settings), image_paths(job, images)
    check_apart([output], [*paths, *labels])
    check_writable(output)
    regions = open_regions(labels, paths, unlabeled, job.workers)
    ranges: dict[Path, list[Limits | None]] = {}

    def first_pass(path: Path, share: Share) -> list[dict[str, Any]]:
        """Measure a file now if its limits do not depend on the others."""
        raster = open_image(path, bands)
        if limits or raster.dtype.char in "B?":
            return _rows(raster, regions(raster), measures, limits_of(raster, limits, 1), share)
        regions(raster)  # a file that will fail must not widen the limits
        ranges[path] = _ranges(raster, share.workers)
        return []

    def second_pass(path: Path, share: Share) -> list[dict[str, Any]]:
        raster = open_image(path, bands)
        return _rows(raster, regions(raster), measures, shared[: len(raster.names)], share)

    tables = job.each("Measuring", paths, first_pass)
    shared = _widest(list(ranges.values()))
    deep = job.each("Measuring under shared limits", [p for p in paths if p in ranges], second_pass)
    tables = {path: rows for path, rows in (tables | deep).items() if rows}
    if rows := [row for table in tables.values() for row in table]:
        with blaming(output):
            write_table(output, rows)
        say(f"Wrote {output}: {counted(len(rows), 'row')} from {counted(len(tables), 'file')}.")
    if len({row["type"] for row in rows}) > 1:
        complain("note: the files differ in type, so check the limits before comparing rows")


def _ranges(raster: Raster, workers: int) -> list[Limits | None]:
    """Each band's least and greatest value, or None if it has no finite valid one."""
    return [
        pair if pair != (0, 0) or raster.count_valid(band) else None
        for band, pair in enumerate(limits_of(raster, None, workers))
    ]


def _widest(ranges: Sequence[Sequence[Limits | None]]) -> list[Limits]:
    """The limits of each band that cover it in all files."""
    ends = [
        [end for pairs in ranges if band < len(pairs) for end in pairs[band] or ()]
        for band in range(max(map(len, ranges), default=0))
    ]
    return [(min(each, default=0), max(each, default=0)) for each in ends]


def _rows(
    raster: Raster,
    regions: Regions | None,
    measures: Measures,
    limits: Sequence[Limits],
    share: Share,
) -> list[dict[str, Any]]:
    keys = regions.keys if regions else [{}]
    values: dict[str, Any] = {}
    for function, arguments in measures.calls(
        cypix.glcm_features, cypix.rdm_features, share.progress
    ):
        values |= function(
            raster,
            limits=limits,
            labels=regions and regions.numbers,
            channel_axis=raster.channel_axis,
            workers=share.workers,
            **arguments,
        )
    columns = {n: np.reshape(values[n], (len(keys), len(limits))).tolist() for n in measures.names}
    return [
        {"file": str(raster.path), "band": band, **key}
        | {name: column[i][j] for name, column in columns.items()}
        | {"type": raster.dtype.name, "bins": measures.bins, "low": low, "high": high}
        for i, key in enumerate(keys)
        for j, (band, (low, high)) in enumerate(zip(raster.names, limits, strict=True))
    ]

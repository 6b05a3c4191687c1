"""`cypix map`."""

from pathlib import Path
from typing import Any

import click

import cypix
from cypix._core.checks import check_window
from cypix._core.types import Limits
from cypix.cli import _options as options
from cypix.cli._job import Job, say
from cypix.cli._measures import Measures, limits_of, measure_options
from cypix.cli._paths import check_apart, check_writable
from cypix.features.glcm.definitions import NAMES as GLCM_FEATURES
from cypix.io import open_image
from cypix.io._raster import Bands
from cypix.io._writing import MAP_SUFFIXES, writing_maps

_MAPPED = tuple(name for name in GLCM_FEATURES if name != "mcc")


def _window(text: str) -> tuple[int, int]:
    sides = options.integers(text.replace("x", ","))
    return check_window(sides[0] if len(sides) == 1 else sides)


@click.command("map")
@click.argument("image", type=options.PATH)
@options.output("The .tif to write, with a band for each feature.")
@click.option(
    "--window",
    type=_window,
    default="7",
    metavar="N",
    show_default=True,
    help="The odd side of the window around each pixel, or rows and columns, as in 5x9.",
)
@measure_options(_MAPPED)
@click.pass_obj
def map_(
    job: Job,
    /,
    image: Path,
    output: Path,
    window: tuple[int, int],
    limits: Limits | None,
    bands: Bands,
    **settings: Any,
) -> None:
    """Map the texture around each pixel.

    A GeoTIFF of any size is read and written tile by tile, and the map keeps its place and mask.

    \b
        cypix map scene.tif --window 7 --bins 16 --features contrast,entropy -o maps.tif
    """
    measures = Measures(**settings)
    reach = max(measures.distances) if set(measures.names) & set(GLCM_FEATURES) else 1
    if reach >= max(window):
        raise click.UsageError(f"no pair {reach} apart fits in the window: give a wider --window")
    check_apart([output], [image])
    check_writable(output, MAP_SUFFIXES)
    raster = open_image(image, bands)
    with job.bar("Mapping") as progress:
        settled = limits_of(raster, limits, job.workers)
        tags = {"window": "{}x{}".format(*window), "bins": measures.bins, "limits": settled}
        with writing_maps(output, raster, measures.names, tags) as targets:
            for function, arguments in measures.calls(cypix.glcm_map, cypix.rdm_map, progress):
                function(
                    raster,
                    window,
                    limits=settled,
                    channel_axis=raster.channel_axis,
                    workers=job.workers,
                    out={name: targets[name] for name in arguments["features"]},
                    **arguments,
                )
    of_bands = f" for each of {len(settled)} bands" if len(settled) > 1 else ""
    say(f"Wrote {output}: {', '.join(measures.names)}{of_bands}.")

"""The commands that need no model: `features`, `map` and `objects`."""

from pathlib import Path
from typing import Any

import click

from cypix import workflows
from cypix.cli import _options as options
from cypix.cli._console import Console, complain, say, say_written
from cypix.workflows._sources import counted


@click.command()
@options.images
@options.output("The table to write, as CSV.")
@options.labels(
    "The regions to measure", "What is no region.  [default: 0, unless cypix made the labels]"
)
@options.flag("--wide", "Give each region one row, with columns for each band.")
@options.measures
@click.pass_obj
def features(console: Console, /, output: Path, **arguments: Any) -> None:
    """Tabulate the texture of images, or of their regions.

    An IMAGE may be a folder. The table has a row for each file, region and band. The files share
    their grey levels, so that the rows can be compared.

    \b
        cypix features photos/ -o table.csv
        cypix features cells.ome.tif --labels cells.png --wide -o cells.csv
        cypix features scan.nii.gz --labels lesions.nii.gz --features radiomics --bin-width 25 \\
            -o lesions.csv
    """
    arguments = options.given(arguments)
    if "labels" not in arguments and (idle := arguments.keys() & {"unlabeled", "field", "layer"}):
        raise click.UsageError(f"--{min(idle)} needs --labels")
    with console.batch("Measuring") as batch:
        table = workflows.measure_files(output=output, **arguments, **batch)
    if table:
        files = counted(len(set(table["file"])), "file")
        say(f"Wrote {output}: {counted(len(table['file']), 'row')} from {files}.")
    if len(set(table.get("type", ()))) > 1:
        complain("note: the files differ in type, so check the limits before comparing rows")


@click.command("map")
@options.images
@options.output("The .tif to write, with a band for each map, or a folder for several images.")
@click.option(
    "--window",
    "windows",
    type=options.windows,
    multiple=True,
    callback=lambda _, __, lists: [size for sizes in lists for size in sizes] or None,
    metavar="N",
    help="The odd side of the window around each pixel, or rows and columns, as in 5x9. Commas "
    "join several windows, as in 5,11.  [default: 7; wider for binary patterns]",
)
@click.option(
    "--step",
    type=click.IntRange(1),
    metavar="N",
    help="Measure only every Nth pixel along each axis, for a smaller and faster map.",
)
@options.measures
@click.pass_obj
def map_(console: Console, /, **arguments: Any) -> None:
    """Map the texture around each pixel.

    An IMAGE may be a folder. A GeoTIFF of any size is read and written tile by tile, and the map
    keeps its place and mask. Prints the grey levels that it used, which all the images share.

    \b
        cypix map scene.tif --window 7 --bins 16 --features contrast,entropy -o maps.tif
        cypix map scenes/ --window 5,11 --step 2 -o maps/
    """
    with console.batch("Mapping") as batch:
        files = list(workflows.map_files(**options.given(arguments), **batch).values())
    levels = dict.fromkeys(pair for file in files for pair in file.levels.items() if any(pair[1]))
    say(*(f"Grey levels of {channel}: {each}." for channel, each in levels))
    say(*(f"Wrote {file.path}: {_some(file.band_names)}." for file in files))


@click.command()
@options.images
@options.output("The table to write, as CSV.")
@click.option(
    "--polarity",
    type=click.Choice(["bright", "dark"]),
    help="Whether objects are hotter or brighter than their surroundings.  [default: bright]",
)
@options.flag("--nested", "Also list an object that stands out inside another.")
@options.preview("with the objects outlined")
@options.reading("grey")
@click.pass_obj
def objects(console: Console, /, output: Path, **arguments: Any) -> None:
    """List the hot, bright or dark objects in images.

    An IMAGE may be a folder. Each object gets a threshold of its own, and a row with its position,
    area, box, peak, mean and contrast with the background.

    \b
        cypix objects thermal.jpg -o objects.csv --preview objects.png
    """
    with console.batch("Searching") as batch:
        table = workflows.find_objects(output=output, **options.given(arguments), **batch)
    if table:
        say(f"Wrote {output}: {counted(len(table['file']), 'object')}.")
        say_written(arguments["preview"])


def _some(names: list[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")

"""The commands that label pixels or images: `train`, `predict`, `evaluate`, `info`, `cluster`."""

from pathlib import Path
from typing import Any

import click

import cypix
from cypix import workflows
from cypix.cli import _options as options
from cypix.cli._console import Console, say, say_written
from cypix.models._model import ImageModel
from cypix.workflows._sources import counted

_PIXEL_OPTIONS = ("field", "layer", "unlabeled", "brightness", "smoothing", "volume")

_model = click.argument("model", type=options.PATH)
_examples = options.together(
    click.argument("folder", type=options.PATH, required=False),
    click.option(
        "--image",
        "images",
        type=options.image,
        multiple=True,
        metavar="PATH",
        help="An image whose pixels are labelled, or a folder of them. It may repeat.",
    ),
    options.labels("Their strokes or full labels", "What is not labelled, as transparency is."),
)


@click.command()
@_examples
@options.output("The model to write.")
@click.option(
    "--brightness",
    type=click.Choice(["auto", "absolute", "relative"]),
    help="Whether a pixel's value means something by itself, as a temperature does, or only "
    "beside its surroundings.  [default: auto]",
)
@click.option(
    "--smoothing",
    type=click.IntRange(1),
    metavar="N",
    help="The odd side of the window over which classes are smoothed; 1 is none.  [default: "
    "chosen from the data]",
)
@options.volume
@options.reading("all")
@click.pass_obj
def train(console: Console, /, output: Path, **arguments: Any) -> None:
    """Learn to label pixels, or whole images.

    For pixels, give --image and --labels. For whole images, give a FOLDER with a sub-folder for
    each class. Prints each class's accuracy on held-out examples.

    \b
        cypix train --image photo.png --labels strokes.png --unlabeled 0 -o model.cypix
        cypix train --image scene.tif --labels training.shp --field class -o model.cypix
        cypix train surfaces/ -o model.cypix
    """
    arguments = _one_kind(arguments)
    model: ImageModel
    if "folder" in arguments:
        with console.batch("Training") as batch:
            model = workflows.train_folder(output=output, **arguments, **batch)
    else:
        with console.progress("Training") as progress:
            model = workflows.train_pixels(output=output, **arguments, progress=progress)
    say(*str(model.held_out_).splitlines(), "")
    if numbered := [f"{label} ({name})" for label, name in model.class_names_.items()]:
        say(f"Label images will number the classes {', '.join(numbered)}.")
    say_written(output)


@click.command()
@_model
@options.images
@options.output("For pixels, a .png or .tif, or a folder for several. For whole images, a CSV.")
@click.option(
    "--probabilities",
    type=options.PATH,
    help="Also save the probability of each class: a .tif or a folder, or for whole images a CSV.",
)
@options.min_confidence
@options.preview("that shows the classes, with a legend")
@options.volume
@options.reading("those of training")
@click.pass_obj
def predict(console: Console, /, model: Path, output: Path, **arguments: Any) -> None:
    """Apply a trained model to images.

    An IMAGE may be a folder. A model of pixels writes a label image for each, and a 2-D one labels
    each frame of a stack. A model of whole images writes a table of their classes.

    \b
        cypix predict model.cypix photo.png -o labels.png --preview overlay.png
        cypix predict model.cypix scenes/ -o labels/ --probabilities probabilities/
        cypix predict surfaces.cypix new/ -o classes.csv
    """
    given = options.given(arguments)
    if isinstance(workflows.load_model(model), cypix.PixelClassifier):
        with console.batch("Labelling") as batch:
            what, done = (
                "labels",
                len(workflows.segment_files(model, output=output, **given, **batch)),
            )
    else:
        with console.batch("Classifying") as batch:
            table = workflows.classify_files(model, output=output, **given, **batch)
        what, done = "classes", len(set(table.get("file", ())))
    if done:
        say(f"Wrote {output}: {what} for {counted(done, 'image')}.")
        say_written(arguments["probabilities"], arguments["preview"])


@click.command()
@_model
@_examples
@options.output("Also save the report, as CSV.", required=False)
@options.volume
@options.reading("those of training")
@click.pass_obj
def evaluate(console: Console, /, **arguments: Any) -> None:
    """Test a model on labelled images.

    For a model of pixels, give --image and --labels. For one of whole images, give a FOLDER with a
    sub-folder for each class. Prints each class's precision, recall and IoU, the accuracy, kappa,
    and the confusion matrix. Use examples that the model was not trained on.

    \b
        cypix evaluate model.cypix --image scene.tif --labels test.shp --field class -o report.csv
        cypix evaluate surfaces.cypix test/
    """
    arguments = _one_kind(arguments)
    if "folder" in arguments:
        with console.batch("Testing") as batch:
            report = workflows.evaluate_folder(**arguments, **batch)
    else:
        with console.progress("Testing") as progress:
            report = workflows.evaluate_pixels(**arguments, progress=progress)
    say(*str(report).splitlines())
    say_written(arguments.get("output"))


@click.command()
@_model
def info(model: Path) -> None:
    """Describe a model.

    Prints its classes, the input that it expects, what it chose, and its held-out scores.
    """
    say(*workflows.load_model(model).summary().splitlines())


@click.command()
@click.argument("image", type=options.image)
@click.option(
    "-k",
    "--clusters",
    type=click.IntRange(2, 255),
    default=3,
    metavar="N",
    show_default=True,
    help="The number of textures.",
)
@options.output("The label image to write: a .png or .tif.")
@options.preview("that shows the clusters, with a legend")
@options.volume
@options.reading("all")
@click.pass_obj
def cluster(console: Console, /, clusters: int, output: Path, **arguments: Any) -> None:
    """Split an image into textures, with no training.

    The labels count from 0, and have a palette so that a viewer shows them.

    \b
        cypix cluster photo.png -k 3 -o labels.png --preview overlay.png
    """
    with console.progress("Clustering") as progress:
        given = options.given(arguments)
        workflows.cluster_file(output=output, n_clusters=clusters, **given, progress=progress)
    say(f"Wrote {output}: labels 0 to {clusters - 1}.")
    say_written(arguments["preview"])


def _one_kind(arguments: dict[str, Any]) -> dict[str, Any]:
    """The options that were given, if all are for a folder of classes or all for pixels."""
    given = options.given(arguments)
    if ("folder" in given) == ("images" in given or "labels" in given):
        raise click.UsageError("give either a FOLDER of classes, or --image and --labels")
    if ("images" in given) != ("labels" in given):
        raise click.UsageError("give one --labels for each --image")
    if "folder" in given and (idle := [name for name in _PIXEL_OPTIONS if name in given]):
        raise click.UsageError(f"--{idle[0]} is for pixels: it does not go with a FOLDER")
    return given

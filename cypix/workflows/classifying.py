"""Giving whole image files their class."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import cypix
from cypix._core.checks import check_real
from cypix._core.types import Progress
from cypix.io._preview import Entry, Panel, framed
from cypix.workflows._batch import Batch, OnError, Share
from cypix.workflows._inputs import Inputs
from cypix.workflows._models import (
    ModelOrFile,
    class_headings,
    load_as,
    model_files,
    model_legend,
    open_for,
)
from cypix.workflows._paths import check_optional
from cypix.workflows._previews import save_sheet
from cypix.workflows._sources import FileName, Images, Reading, Source
from cypix.workflows._tables import Table, joined

if TYPE_CHECKING:
    from cypix.models.image.classifier import Assessment

_DIGITS = 4  # of confidence and novelty, which are estimates
_UNSURE = Entry("unsure", 0x999999)


def classify_files(
    model: ModelOrFile,
    images: Images,
    output: FileName | None = None,
    *,
    probabilities: FileName | None = None,
    min_confidence: float = 0,
    preview: FileName | None = None,
    workers: int = 1,
    progress: Progress = None,
    on_error: OnError = None,
    **reading: Unpack[Reading],
) -> Table:
    """Give each image file its class, with a model of whole images: `cypix predict`.

    Each file is read with the bands, scale and offset of the training files. Each frame of a stack
    gets a row of its own.

    Args:
        model: A fitted `TextureClassifier`, or its file.
        images: A file or folder, or a list of them. A list within it has one file for each band.
        output: A .csv or .tsv to save the table in.
        probabilities: Another such file, for a table with the probability of each class.
        min_confidence: An image whose likeliest class is less probable than this gets None.
        preview: A .png or .jpg in which to show the images, framed in the colour of their class.
        workers: The number of threads; -1 is every usable CPU.
        progress: A function to call with the share of the work that is done, from 0 to 1.
        on_error: A function to call with the error of each file that fails, while the rest are
            done. By default the first error is raised.
        **reading: `axes`, `nodata` and `mask`, as for `measure_files`. `bands` replaces the
            model's own choice.

    Returns:
        A dict of lists, ready for `pandas.DataFrame`: `"file"`, for stacks the `"frame"` from 1,
        `"class"`, `"confidence"` from 0 to 1, and `"novelty"`. A novelty above 1 says that the
        image is less like the training images than 99% of them are.

    Example:
        >>> from skimage.data import brick, grass
        >>> model = cypix.TextureClassifier(cypix.features.LBP(), cypix.KNeighbors(1))
        >>> model = model.fit([brick()[:99], grass()[:99]], ["brick", "grass"])
        >>> cypix.io.write_image("unknown.png", grass()[-99:])
        >>> print(*classify_files(model, "unknown.png", "classes.csv")["class"])
        grass
    """
    fitted = load_as(cypix.TextureClassifier, model, "it labels pixels, with segment_files")
    least = check_real("min_confidence", min_confidence, 0, 1)
    if (least or probabilities) and not hasattr(fitted.classifier_, "predict_proba"):
        raise ValueError(f"the model's {type(fitted.classifier_).__name__} gives no probabilities")
    batch = Batch(workers, progress, on_error)
    path, shares, picture = (Path(n) if n else None for n in (output, probabilities, preview))
    inputs = Inputs(batch.find(images), reading, [path, shares, picture])
    inputs.spare(model_files(model))
    for name in (path, shares):
        check_optional(name, "table")
    check_optional(picture, "picture")
    found = assess_files(fitted, inputs, batch)
    tables = {source: _rows(source, each, least) for source, each in found.items()}
    table = joined(list(tables.values()), path)
    if shares:
        names = [f"probability {n}" for n in class_headings(fitted.classes_, fitted.class_names_)]
        parts = [
            _keys(source, each) | dict(zip(names, each.probabilities.T.tolist(), strict=True))
            for source, each in found.items()
        ]
        joined(parts, shares)
    if picture:
        entries = model_legend(fitted) | ({None: _UNSURE} if least else {})

        def panel(source: Source, side: int) -> Panel:
            entry, confidence = entries[tables[source]["class"][0]], found[source].confidence[0]
            verdict = entry.name + ("" if math.isnan(confidence) else f", {confidence:.0%}")
            image = open_for(fitted, inputs, source).parts[0]
            return Panel(framed(image, entry, side), [source.path.name, verdict])

        save_sheet(picture, list(found), panel, entries, batch.part(1, 1))
    return table


def assess_files(
    model: "cypix.TextureClassifier", inputs: Inputs, batch: Batch
) -> "dict[Source, Assessment]":
    """What the model makes of each image that can be read, or of each of its frames."""

    def assess(source: Source, share: Share) -> "Assessment":
        return model.assess(list(open_for(model, inputs, source).parts), **share._asdict())

    return batch.each(inputs.sources, assess)


def _keys(source: Source, found: "Assessment") -> Table:
    count = len(found.labels)
    frames: Table = {"frame": list(range(1, count + 1))} if count > 1 else {}
    return {"file": [str(source)] * count, **frames}


def _rows(source: Source, found: "Assessment", min_confidence: float) -> Table:
    pairs = zip(found.labels.tolist(), found.confidence.tolist(), strict=True)
    return _keys(source, found) | {
        "class": [None if confidence < min_confidence else key for key, confidence in pairs],
        "confidence": found.confidence.round(_DIGITS).tolist(),
        "novelty": found.novelty.round(_DIGITS).tolist(),
    }

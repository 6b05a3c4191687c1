"""What the two models of images share: names, the record of their input, and their summary."""

import html
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import numpy as np

from cypix._core.estimator import clone
from cypix._core.layouts import in_layout
from cypix._core.snapshots import on_snapshot, with_state
from cypix._core.types import Array, ChannelAxis, ImageLike
from cypix._saving.checks import expect
from cypix._saving.saved import Saved
from cypix.features._bank import ANY_TYPE, Bank
from cypix.models.evaluation import Report, printable

_MOST_LISTED = 30  # classes or bands; a summary gives the number of the others
_INPUT_HEADINGS = {
    "bands": "Bands",
    "names": "Band names",
    "scalings": "Scale, offset",
    "nodata": "Nodata",
}
_UNSTATED = (None, "", [1, 0], (1, 0))  # a name or a scaling that says nothing
_REPORT_FIELDS = ("confusion", "unit", "failure")  # its classes are the model's


class ImageModel(Saved):
    """A model that is fitted on images: `PixelClassifier` or `TextureClassifier`.

    Attributes:
        classes_: The sorted labels.
        class_names_: A dict with the name of each class that has one, for reports and legends.
        class_colors_: A dict with the colour, as 0xRRGGBB, of each class that has one.
        input_: What the training files stated, so that other files can be read alike: the choice
            of `"bands"`, their `"names"`, their `"scalings"` as (scale, offset), and `"nodata"`. It
            is empty for a model that was fitted on plain arrays.
        metadata_: A dict for plain values of your own. It is saved, and cypix never reads it.
    """

    channel_axis: ChannelAxis
    classes_: Array
    class_names_: dict[Any, str]
    class_colors_: dict[Any, int]
    input_: dict[str, Any]
    metadata_: dict[str, Any]
    bank_: Bank
    _held_out_: Report | None

    # A subclass adds its own fields to these.
    _saved: ClassVar[tuple[str, ...]] = (
        *("classes", "class_names", "class_colors", "input", "metadata"),
    )

    @property
    @on_snapshot
    def held_out_(self) -> Report | None:
        """The report of cross-validation in `fit`; None for a model from a version-1 file."""
        report = self._held_out_
        return report and report.with_names(self.class_names_)

    @property
    def n_bands_(self) -> int:
        """The number of bands that each image must have."""
        return len(self.bank_.learned)

    @property
    def pixel_type_(self) -> str | None:
        """The name of the dtype that images must have, "float" for any float, or None for any."""
        pixel_type = self.bank_.pixel_type
        return None if pixel_type == ANY_TYPE else pixel_type

    @on_snapshot
    def with_channel_axis(self, channel_axis: ChannelAxis) -> Self:
        """The same fitted model, for images that have their bands on another axis.

        Args:
            channel_axis: The axis of colours or bands. None is for images that have no such axis,
                and needs a model of one band.
        """
        self._check_fitted()
        if channel_axis is None and self.n_bands_ > 1:
            raise ValueError(f"channel_axis cannot be None: training had {self.n_bands_} channels")
        bank = with_state(self.bank_, {**vars(self.bank_), "channel_axis": channel_axis})
        return with_state(self, {**vars(self), "channel_axis": channel_axis, "bank_": bank})

    @on_snapshot
    def summary(self) -> str:
        """The model's classes, the input that it expects, what it chose and its held-out scores.

        This is the text that `cypix info` prints. A notebook shows the same for a fitted model.
        """
        self._check_fitted()
        facts = self._facts()
        width = max(map(len, facts))
        lines = [f"{heading:{width}}  {printable(text)}" for heading, text in facts.items()]
        return "\n".join([type(self).__name__, *lines, "", self._scores()])

    @on_snapshot
    def _repr_html_(self) -> str:
        if not self.__sklearn_is_fitted__():
            return f"<pre>{html.escape(repr(self))}</pre>"
        cell = ' style="text-align: left"'
        rows = "".join(
            f"<tr><th{cell}>{html.escape(heading)}</th><td{cell}>{html.escape(text)}</td></tr>"
            for heading, text in self._facts().items()
        )
        title, scores = html.escape(type(self).__name__), html.escape(self._scores())
        return f"<b>{title}</b><table>{rows}</table><pre>{scores}</pre>"

    def _choices(self) -> dict[str, str]:
        """What `fit` was given or chose, as text under headings such as "Features"."""
        raise NotImplementedError

    def _as_trained(self, images: ImageLike) -> ImageLike:
        """The images in the training images' order of bands and scale, if they state theirs."""
        return in_layout(images, self.input_, self.channel_axis, strict=True)

    def _forget_notes(self, held_out: Report | None, layout: dict[str, Any]) -> None:
        """For `fit`: nothing that was noted about an earlier fit holds for the new one."""
        self.class_names_, self.class_colors_, self.input_, self.metadata_ = {}, {}, layout, {}
        self._held_out_ = held_out

    def _facts(self) -> dict[str, str]:
        classes = [
            f"{label} ({self.class_names_[label]})" if label in self.class_names_ else label
            for label in self.classes_.tolist()
        ]
        bands, axis = self.n_bands_, self.bank_.channel_axis
        facts = {
            "Classes": _listed(classes),
            "Input": f"{'volumes' if self.bank_.volume else 'images'} with "
            f"{bands} band{'s' * (bands > 1)} of {self.pixel_type_ or 'any type'}"
            + ("" if axis is None else f", channel_axis={axis}"),
        }
        for key, heading in _INPUT_HEADINGS.items():
            value = self.input_.get(key)
            if isinstance(value, list | tuple):
                value = _listed(value) if any(item not in _UNSTATED for item in value) else None
            # "grey" leaves bands that are no colour as they are.
            if value and not (value == "grey" and bands > 1):
                facts[heading] = str(value)
        return facts | self._choices()

    def _scores(self) -> str:
        return str(self.held_out_ or "This model has no held-out scores: use evaluate.")

    def _fields(self) -> dict[str, Any]:
        report = self._held_out_
        held_out = report and {name: getattr(report, name) for name in _REPORT_FIELDS}
        return super()._fields() | {"held_out": held_out}

    def _restore(self, fields: Mapping[str, Any]) -> None:
        others = dict(fields)
        held_out = others.pop("held_out")
        super()._restore(others)
        notes = (self.class_names_, self.class_colors_, self.input_, self.metadata_)
        expect(self, "notes", all(type(note) is dict for note in notes))
        expect(self, "class_names_", all(type(name) is str for name in self.class_names_.values()))
        colours = self.class_colors_.values()
        expect(self, "class_colors_", all(0 <= colour <= 0xFFFFFF for colour in colours))
        self._held_out_ = None
        if held_out is not None:
            report = Report(self.classes_, model_classes=self.classes_, held_out=True, **held_out)
            counts, shape = report.confusion, (len(self.classes_),) * 2
            expect(self, "held_out_", counts.dtype == np.int64 and counts.shape == shape)
            expect(self, "held_out_", counts.min() >= 0 and type(report.unit) is str)
            self._held_out_ = report


def check_classifier(classifier: Any) -> Any:
    """An unfitted copy of a model's `classifier` setting, which may be None."""
    if classifier is not None and (
        isinstance(classifier, type)
        or not (hasattr(classifier, "fit") and hasattr(classifier, "predict"))
    ):
        raise TypeError(
            f"classifier must be an object with fit and predict, such as KNeighbors(), "
            f"not {classifier!r}"
        )
    return clone(classifier)


def _listed(items: list[Any] | tuple[Any, ...]) -> str:
    shown, others = ", ".join(map(str, items[:_MOST_LISTED])), len(items) - _MOST_LISTED
    return f"{shown} and {others} more" if others > 0 else shown

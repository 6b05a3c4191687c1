"""The widget in which a segmentation follows the strokes that are painted."""

import os
from functools import partial
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Labels, Layer
from numpy.typing import NDArray
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHBoxLayout,
    QPlainTextEdit,
    QPushButton,
    QWidget,
)

import cypix
from cypix import PixelClassifier
from cypix.napari import _jobs
from cypix.napari._panel import LayerBox, Panel
from cypix.napari._results import Key, Results
from cypix.napari._source import Source

_MODEL_FILES = "cypix models (*.cypix);;All files (*)"
_SCORES_WIDTH = 390  # pixels, for the report's table and its line of totals
_UNREAD: NDArray[Any] = np.zeros(0)  # unlike any strokes
_LAYER_EVENTS = ("data", "scale", "translate", "rotate", "shear", "affine")
# Undo and redo only redraw the layer. So does each step through a stack, where a pause is awaited.
_REDRAW_MILLISECONDS = 150


class SegmentationWidget(Panel):
    """Fit a `PixelClassifier` to the strokes on a labels layer, whenever they change.

    Args:
        napari_viewer: The viewer whose layers it reads and adds to.

    Attributes:
        model: The model of the latest strokes, or the one that was loaded. It is None meanwhile.
    """

    def __init__(self, napari_viewer: Viewer):
        super().__init__(napari_viewer)
        self.model: PixelClassifier | None = None
        self._is_loaded = False
        self._last_fit: PixelClassifier | None = None  # on this image, for a warm start
        self._painted = _UNREAD  # the strokes as they were last read
        self._request: _jobs.Request | None = None
        self._chosen_images: tuple[Any, ...] = ()
        self._watched: list[Any] = []
        self._results = Results(napari_viewer)
        self._background.yielded.connect(self._show)
        self._is_outdated = False
        self._pending = QTimer(self, singleShot=True)
        self._pending.timeout.connect(self._update)

        self.strokes = LayerBox()
        self.new_strokes = QPushButton("New", toolTip="Add an empty labels layer on the image.")
        self.probabilities, self.uncertainty = QCheckBox("probabilities"), QCheckBox("uncertainty")
        self.save, self.load = QPushButton("Save…"), QPushButton("Load…")
        self.scores = QPlainTextEdit(readOnly=True, placeholderText="Held-out scores")
        self.scores.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.scores.setMinimumWidth(_SCORES_WIDTH)
        self.scores.setStyleSheet("font-family: Menlo, Consolas, 'DejaVu Sans Mono', monospace")
        self.strokes.currentIndexChanged.connect(self._inputs_changed)
        self.new_strokes.clicked.connect(self._add_strokes)
        self.probabilities.toggled.connect(self._redo)
        self.uncertainty.toggled.connect(self._redo)
        self.save.clicked.connect(self._ask_to_save)
        self.load.clicked.connect(self._ask_to_load)
        self._form.addRow("Strokes", _row(self.strokes, self.new_strokes))
        self._form.addRow("Show", _row(self.probabilities, self.uncertainty, stretch=0))
        self._form.addRow("Model", _row(self.save, self.load, stretch=0))
        self._finish()
        self._form.addRow(self.scores)
        self._set_model(None)

    @property
    def is_busy(self) -> bool:
        """Whether there are results still to come."""
        return super().is_busy or self._pending.isActive()

    def save_model(self, path: str | os.PathLike[str]) -> None:
        """Write the model, for `cypix predict` or `cypix.load`. The widget says how it went."""
        try:
            if self.model is None:
                raise ValueError("there is no model to save yet")
            self.model.save(path)
        except (OSError, ValueError) as error:
            self._say(f"not saved: {error}")
        else:
            self._say(f"saved {path}")

    def load_model(self, path: str | os.PathLike[str]) -> None:
        """Segment with a saved model until the next stroke. The widget says how it went."""
        try:
            model = cypix.load(path)
            if not isinstance(model, PixelClassifier):
                raise ValueError(f"{path} holds a {type(model).__name__}, not a PixelClassifier")
        except (OSError, ValueError) as error:
            self._say(f"not loaded: {error}")
        else:
            self._set_model(model, is_loaded=True)
            self._redo()

    def _ask_to_save(self) -> None:
        if path := QFileDialog.getSaveFileName(self, "Save model", "model.cypix", _MODEL_FILES)[0]:
            self.save_model(path)

    def _ask_to_load(self) -> None:
        if path := QFileDialog.getOpenFileName(self, "Load model", "", _MODEL_FILES)[0]:
            self.load_model(path)

    def _add_strokes(self) -> None:
        try:
            source = self._source()
        except ValueError as error:
            self._fail(error)
            return
        empty = np.zeros(source.shown_shape, np.uint8)
        layer = self._viewer.add_labels(empty, name="strokes", opacity=1.0, **source.placement)
        layer.mode = "paint"
        self.strokes.choose(layer)

    def _offer(self, layers: list[Layer]) -> None:
        inputs = [layer for layer in layers if layer.unique_id not in self._results.made]
        super()._offer(inputs)
        self.strokes.offer([layer for layer in inputs[::-1] if isinstance(layer, Labels)])

    def _inputs_changed(self, _: object = None) -> None:
        images, strokes = self._images(), self.strokes.layer
        chosen = (*images, self.channel_axis.currentData())
        watched = [
            (getattr(layer.events, n), self._changed) for layer in images for n in _LAYER_EVENTS
        ]
        if strokes is not None:
            watched += [(getattr(strokes.events, name), self._changed) for name in _LAYER_EVENTS]
            watched += [
                (strokes.events.paint, self._stroked),
                (strokes.events.set_data, self._redrawn),
            ]
        if (chosen, watched) == (self._chosen_images, self._watched):
            return
        for emitter, callback in self._watched:
            emitter.disconnect(callback)
        for emitter, callback in watched:
            emitter.connect(callback)
        if chosen != self._chosen_images:
            self._last_fit = None
        if chosen[:1] != self._chosen_images[:1]:
            self._results.release()
        self._chosen_images, self._watched = chosen, watched
        self._changed()

    def _changed(self, _: object = None) -> None:
        """The inputs changed. The model stays if it was loaded, or no strokes can replace it."""
        if self.strokes.layer is not None and not self._is_loaded:
            self._set_model(None)
        self._redo()

    def _stroked(self, _: object = None) -> None:
        self._set_model(None)
        self._redo()

    def _redrawn(self, _: object = None) -> None:
        if not self._is_outdated:
            self._pending.start(_REDRAW_MILLISECONDS)

    def _redo(self, _: object = None) -> None:
        """Drop the job now, and start another once napari has finished its own change."""
        self._background.cancel()
        self._is_outdated = True
        self._pending.start(0)

    def _update(self) -> None:
        if self._is_closed:
            return
        is_outdated, self._is_outdated = self._is_outdated, False
        try:
            source = self._source()
            if not (is_outdated or self._is_loaded):
                if np.array_equal(self._read_strokes(source), self._painted):
                    return
                self._set_model(None)
            if is_outdated or self.model is None:
                self._start(source)
        except ValueError as error:
            self._background.cancel()
            self._fail(error)

    def _read_strokes(self, source: Source) -> NDArray[Any]:
        if self.strokes.layer is None:
            raise ValueError("press New and paint on each class, or load a model")
        return source.strokes(self.strokes.layer)

    def _start(self, source: Source) -> None:
        wanted = self.probabilities.isChecked(), self.uncertainty.isChecked()
        request = self._request = _jobs.Request(source, source.visible(self._viewer), *wanted)
        if self.model is None:
            self._painted = _UNREAD
            self._painted = self._read_strokes(source)
            self._background.start(partial(_jobs.train, request, self._painted, self._last_fit))
            self._say("learning from the strokes…")
        else:
            self._background.start(partial(_jobs.apply, request, self.model))
            self._say("segmenting…")

    def _show(self, result: _jobs.Fitted | _jobs.Patch | _jobs.Finished) -> None:
        assert self._request is not None
        if isinstance(result, _jobs.Patch):
            self._results.show(result, self._request.source, self.strokes.layer)
        elif isinstance(result, _jobs.Fitted):
            self._last_fit = result.model
            self._set_model(result.model)
            self._say("segmenting…")
        else:
            self._results.keep_only(self._wanted())
            self._say("segmented with the loaded model" if self._is_loaded else "up to date")

    def _wanted(self) -> list[Key]:
        wanted: list[Key] = [("segmentation", None)]
        if self.uncertainty.isChecked():
            wanted.append(("uncertainty", None))
        if self.probabilities.isChecked() and self.model is not None:
            wanted += [("probability", int(label)) for label in self.model.classes_]
        return wanted

    def _set_model(self, model: PixelClassifier | None, *, is_loaded: bool = False) -> None:
        self.model, self._is_loaded = model, is_loaded
        self.save.setEnabled(model is not None)
        self.scores.setEnabled(model is not None)  # the last scores stay in view, greyed
        if model is not None:
            self.scores.setPlainText(str(model.held_out_ or ""))

    def _fail(self, error: BaseException) -> None:
        super()._fail(error)
        if self.model is None and self.strokes.layer is not None:
            self.scores.clear()
            self._results.keep_only(())  # they are of strokes that are no longer there


def _row(first: QWidget, second: QWidget, stretch: int = 1) -> QHBoxLayout:
    row = QHBoxLayout()
    row.addWidget(first, stretch=stretch)
    row.addWidget(second)
    return row

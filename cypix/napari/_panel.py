"""What the two widgets share: the choice of an image, a background job, and a message."""

from collections.abc import Sequence
from typing import Any

from napari import Viewer
from napari.layers import Image, Layer
from qtpy.QtCore import QEvent, QSignalBlocker, Qt
from qtpy.QtWidgets import QComboBox, QFormLayout, QLabel, QListWidget, QProgressBar, QWidget

from cypix.napari._background import Background
from cypix.napari._source import Source, layer_shape

_LIST_HEIGHT = 64  # pixels, for about three names


class LayerBox(QComboBox):
    """A choice of one layer, which stays as it is while others come and go."""

    def __init__(self) -> None:
        super().__init__()
        self._layers: list[Layer] = []
        self.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)

    @property
    def layer(self) -> Layer | None:
        """The chosen layer."""
        return self._layers[self.currentIndex()] if self.currentIndex() >= 0 else None

    def choose(self, layer: Layer) -> None:
        """Choose one of the layers on offer."""
        self.setCurrentIndex(self._layers.index(layer))

    def offer(self, layers: Sequence[Layer]) -> None:
        """List these layers, silently. If none is chosen, the first new one is."""
        candidates = [self.layer, *(layer for layer in layers if layer not in self._layers)]
        self._layers = list(layers)
        with QSignalBlocker(self):
            self.clear()
            self.addItems([layer.name for layer in layers])
            self.setCurrentIndex(next((layers.index(c) for c in candidates if c in layers), -1))


class Panel(QWidget):
    """A form that starts with the image. Subclasses add their rows, and then call `_finish`."""

    def __init__(self, viewer: Viewer):
        super().__init__()
        self._viewer = viewer
        self._is_closed = False
        self._others: list[Image] = []
        self._axes_of: tuple[Any, ...] = ()
        self.image = LayerBox()
        self.channel_axis = QComboBox(toolTip="Without one, a stack is a volume.")
        self.more_channels = QListWidget(maximumHeight=_LIST_HEIGHT)
        self.more_channels.setToolTip("Other layers to take as channels of the image.")
        self.progress = QProgressBar(textVisible=False, maximumHeight=6)
        self.message = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self._background = Background(self)
        self._background.progressed.connect(self._show_progress)
        self._background.failed.connect(self._fail)
        self._form = QFormLayout(self)
        self._form.addRow("Image", self.image)
        self._form.addRow("Channel axis", self.channel_axis)
        self._form.addRow("More channels", self.more_channels)

    @property
    def is_busy(self) -> bool:
        """Whether there are results still to come."""
        return self._background.is_busy

    def changeEvent(self, event: QEvent) -> None:
        """Stop working once napari has taken the widget out of its dock."""
        if event.type() == QEvent.Type.ParentChange:
            self._is_closed = self.parent() is None
            if self._is_closed:
                self._background.cancel()
        super().changeEvent(event)

    def _finish(self) -> None:
        self._form.addRow(self.progress)
        self._form.addRow(self.message)
        events = self._viewer.layers.events
        for changed in (events.inserted, events.removed, events.renamed):
            changed.connect(self._refresh)
        self.image.currentIndexChanged.connect(self._refresh)
        self.channel_axis.currentIndexChanged.connect(self._refresh)
        self.more_channels.itemChanged.connect(self._inputs_changed)
        self._refresh()

    def _refresh(self, _: object = None) -> None:
        """Bring the choices up to date with the viewer's layers."""
        if not self._is_closed:
            self._offer(list(self._viewer.layers))
            self._inputs_changed()

    def _offer(self, layers: list[Layer]) -> None:
        images, ticked = [layer for layer in layers if isinstance(layer, Image)], self._ticked()
        self.image.offer(images)
        image = self.image.layer
        shape = layer_shape(image) if image else ()
        if self._axes_of != (image, shape):
            self._axes_of = image, shape
            with QSignalBlocker(self.channel_axis):
                self.channel_axis.clear()
                self.channel_axis.addItem("none", None)
                for axis, length in enumerate(shape if len(shape) > 2 else ()):
                    self.channel_axis.addItem(f"{axis} ({length} channels)", axis)
        self._others = [other for other in images if other != image and layer_shape(other) == shape]
        with QSignalBlocker(self.more_channels):
            self.more_channels.clear()
            self.more_channels.addItems([other.name for other in self._others])
            for row, other in enumerate(self._others):
                state = Qt.CheckState.Checked if other in ticked else Qt.CheckState.Unchecked
                self.more_channels.item(row).setCheckState(state)
        self._show_row(self.channel_axis, len(shape) > 2)
        self._show_row(self.more_channels, bool(self._others))

    def _inputs_changed(self, _: object = None) -> None:
        """Called whenever the chosen layers may have changed."""
        raise NotImplementedError

    def _ticked(self) -> list[Image]:
        states = [self.more_channels.item(row).checkState() for row in range(len(self._others))]
        pairs = zip(self._others, states, strict=True)
        return [other for other, state in pairs if state == Qt.CheckState.Checked]

    def _images(self) -> list[Image]:
        return [self.image.layer, *self._ticked()] if self.image.layer else []

    def _source(self) -> Source:
        if not self._images():
            raise ValueError("open an image, and choose it above")
        return Source(self._images(), self.channel_axis.currentData())

    def _show_row(self, field: QWidget, is_shown: bool) -> None:
        field.setVisible(is_shown)
        self._form.labelForField(field).setVisible(is_shown)

    def _show_progress(self, share: float) -> None:
        self.progress.setValue(round(100 * share))

    def _fail(self, error: BaseException) -> None:
        self._say(str(error) or type(error).__name__)

    def _say(self, text: str) -> None:
        self.message.setText(text[0].upper() + text[1:] + "." * (text[-1] not in ".…"))

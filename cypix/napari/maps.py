"""The widget that adds texture maps as layers."""

from functools import partial

from napari import Viewer
from qtpy.QtWidgets import QCheckBox, QComboBox, QPushButton, QSpinBox

import cypix.features
from cypix.napari import _jobs
from cypix.napari._panel import Panel
from cypix.napari._source import Source, layer_shape

_SUGGESTIONS = (
    *("contrast", "homogeneity", "correlation", "entropy"),
    *("glcm", "rdm", "lbp", "firstorder", "glrlm", "glszm", "gldm", "ngtdm"),
)


class MapsWidget(Panel):
    """Measure the window around each pixel, as `cypix.measure_map` does, and show the maps.

    Args:
        napari_viewer: The viewer whose layers it reads and adds to.
    """

    def __init__(self, napari_viewer: Viewer):
        super().__init__(napari_viewer)
        self._measured: Source | None = None
        self.features = QComboBox(editable=True)
        self.features.addItems(_SUGGESTIONS)
        self.features.setToolTip("Names of features or of families, with commas between them.")
        self.window_side = QSpinBox(minimum=3, maximum=255, singleStep=2, value=7)
        self.bins = QSpinBox(minimum=2, maximum=256, value=16)
        self.in_plane = QCheckBox("each on its own")
        self.add = QPushButton("Add maps")
        self.add.clicked.connect(self._measure)
        self._background.yielded.connect(self._show)
        self._form.addRow("Features", self.features)
        self._form.addRow("Window", self.window_side)
        self._form.addRow("Grey levels", self.bins)
        self._form.addRow("Planes", self.in_plane)
        self._form.addRow(self.add)
        self._finish()

    def _inputs_changed(self, _: object = None) -> None:
        axes = len(layer_shape(self.image.layer)) if self.image.layer else 0
        self._show_row(self.in_plane, axes - (self.channel_axis.currentData() is not None) > 2)
        if self._measured and self._measured.layer not in self._viewer.layers:
            self._background.cancel()
            self._measured = None
            self._say("the image was removed")

    def _measure(self) -> None:
        self._background.cancel()
        try:
            source = self._source()
            features = cypix.features.named(
                self.features.currentText(), window=self.window_side.value(), bins=self.bins.value()
            )
        except (TypeError, ValueError) as error:
            self._fail(error)
            return
        in_plane = "separate" if source.volume and self.in_plane.isChecked() else None
        self._measured = source
        self._background.start(partial(_jobs.measure, source, features, in_plane))
        self._say("measuring…")

    def _show(self, maps: list[_jobs.Map]) -> None:
        source, self._measured = self._measured, None
        assert source is not None  # or the job would have been cancelled
        for number, (name, values, limits) in enumerate(maps):
            self._viewer.add_image(
                source.shown(values),
                name=f"{source.layer.name} {name}",
                rgb=False,
                colormap="viridis",
                contrast_limits=limits,
                visible=number == 0,
                **source.placement,
            )
        self._say("added a map" if len(maps) == 1 else f"added {len(maps)} maps; one is shown")

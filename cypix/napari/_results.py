"""The layers in which a segmentation is shown."""

from collections.abc import Container
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils.colormaps import Colormap, label_colormap
from numpy.typing import NDArray

from cypix.napari._jobs import Patch
from cypix.napari._source import Source, placement

Key = tuple[str, int | None]  # a patch's kind and label


class Results:
    """The layers that a widget made. It knows them by identity, and so writes to no other.

    Attributes:
        made: The `unique_id` of each, so that none is offered as an input.
    """

    def __init__(self, viewer: Viewer):
        self._viewer = viewer
        self._shown: dict[Key, tuple[Layer, NDArray[Any]]] = {}
        self.made: set[Any] = set()

    def show(self, patch: Patch, source: Source, strokes: Labels | None) -> None:
        """Put a patch in its layer, which is made if need be, under the strokes."""
        key = patch.kind, patch.label
        layer, array = self._shown.get(key, (None, patch.values))
        if patch.values.shape == source.shape:
            array = patch.values
        else:
            if layer is None or (array.shape, array.dtype) != (source.shape, patch.values.dtype):
                array = np.zeros(source.shape, patch.values.dtype)
            array[patch.box] = patch.values
        if layer is None or layer not in self._viewer.layers:
            layer = self._add(key, source.shown(array), source, strokes)
        else:
            layer.data = source.shown(array)
            for name, value in placement(layer).items():
                if not np.array_equal(value, source.placement[name]):  # each change redraws
                    setattr(layer, name, source.placement[name])
        if patch.kind == "segmentation":
            layer.editable = False
            if strokes is not None and layer.colormap != (colours := _colours(strokes)):
                layer.colormap = colours
        self._shown[key] = layer, array

    def keep_only(self, wanted: Container[Key]) -> None:
        """Remove the layers of all other results."""
        for key in [key for key in self._shown if key not in wanted]:
            layer, _ = self._shown.pop(key)
            if layer in self._viewer.layers:
                self._viewer.layers.remove(layer)

    def release(self) -> None:
        """Leave the layers as they are. Later results get new ones."""
        self._shown.clear()

    def _add(self, key: Key, data: NDArray[Any], source: Source, strokes: Labels | None) -> Layer:
        kind, label = key
        title = kind if label is None else f"{kind} of {label}"
        options = {"name": f"{source.layer.name} {title}", **source.placement}
        if kind == "segmentation":
            layer = Labels(data, opacity=0.4, **options)
            layer.events.paint.connect(self._leave_painted)
        else:
            colormap = "magma"
            if label is not None:
                colour = [*_colours(strokes).map(label)[:3]] if label else [1, 1, 1]
                colormap = Colormap([[*colour, 0], [*colour, 1]], name=f"class {label}")
            layer = Image(
                data, rgb=False, colormap=colormap, contrast_limits=(0, 1), opacity=0.7, **options
            )
        self.made.add(layer.unique_id)
        layers = self._viewer.layers
        selected = list(layers.selection)
        is_on_top = strokes in layers and layers.index(strokes) > layers.index(source.layer)
        layers.insert(layers.index(strokes) if is_on_top else len(layers), layer)
        layers.selection = selected  # or the brush would leave the strokes
        return layer

    def _leave_painted(self, event: Any) -> None:
        """A segmentation that someone unlocked and painted on is theirs."""
        self._shown = {key: pair for key, pair in self._shown.items() if pair[0] != event.source}
        self.made.discard(event.source.unique_id)


def _colours(strokes: Labels | None) -> Any:
    """The colours of the strokes, for all labels even if the strokes show only one."""
    if strokes is None:
        return label_colormap(49)  # napari's default
    colours = strokes.colormap
    return colours.__class__(**colours.model_dump() | {"use_selection": False, "selection": 0})

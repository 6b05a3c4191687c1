"""The two widgets, opened from the plug-in's menu entries and driven as a user drives them."""

import os
import threading
from importlib.resources import files

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cypix

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")  # napari's own


def halves(*shape):
    """An image that is smooth on the left and rough on the right, its classes, and strokes."""
    truth = np.broadcast_to(1 + (np.arange(shape[-1]) >= shape[-1] // 2), shape).astype(np.uint8)
    image = np.random.default_rng(0).normal(128, np.where(truth == 1, 4, 30)).clip(0, 255)
    strokes = np.zeros_like(truth)
    for rows in (slice(6, 9), slice(-9, -6)):
        strokes[..., rows, 4:20], strokes[..., rows, -20:-4] = 1, 2
    return image.astype(np.uint8), truth, strokes


IMAGE, TRUTH, STROKES = halves(64, 80)


def fitted(image, strokes, **settings):
    return cypix.PixelClassifier(**settings).fit(image, strokes, unlabeled=0)


def result(viewer, kind="segmentation"):
    (layer,) = [layer for layer in viewer.layers if layer.name.endswith(kind)]
    return layer


@pytest.fixture
def strokes(viewer, widget, wait):
    """The strokes layer of an image that has been segmented."""
    viewer.add_image(IMAGE, name="image")
    layer = viewer.add_labels(STROKES.copy(), name="strokes")
    wait(widget)
    return layer


@pytest.fixture
def held_fit(monkeypatch):
    """Makes the next fit last until it is cancelled, and tells when it starts and stops."""
    started, stopped, fit = threading.Event(), threading.Event(), cypix.PixelClassifier.fit

    def held(self, *arguments, progress=None, **options):
        if not started.is_set():
            assert threading.current_thread() is not threading.main_thread()
            started.set()
            try:
                for _ in range(20_000):
                    progress(0.5)
                    stopped.wait(0.005)
            except Exception:
                stopped.set()
                raise
        return fit(self, *arguments, progress=progress, **options)

    monkeypatch.setattr(cypix.PixelClassifier, "fit", held)
    return started.is_set, stopped.is_set


def test_the_manifest_is_shipped():
    assert "cypix.napari.segmentation:" in (files("cypix.napari") / "napari.yaml").read_text()


def test_the_manifest_is_valid(napari):
    import npe2

    npe2.PluginManifest.from_file(files("cypix.napari") / "napari.yaml").validate_imports()


def test_the_sample_is_segmented(viewer, widget, wait):
    """Set CYPIX_SCREENSHOT=docs/napari.png to renew the manual's picture."""
    from cypix.napari.samples import scene

    viewer.open_sample("cypix", "textures")
    wait(widget)
    assert np.mean(result(viewer).data == scene()[1]) > 0.85
    assert widget.scores.toPlainText() == str(widget.model.held_out_)
    assert widget.model.held_out_.support.all()
    if path := os.environ.get("CYPIX_SCREENSHOT"):
        from PIL import Image
        from qtpy.QtTest import QTest

        viewer.layers["strokes"].mode = "paint"
        viewer.show()
        viewer.window.resize(1240, 700)
        QTest.qWait(500)
        viewer.reset_view()
        shot = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False)).convert("RGB")
        shot.quantize(256, Image.Quantize.FASTOCTREE).save(path, optimize=True)


def test_painting_with_the_mouse(viewer, widget, wait):
    from qtpy.QtCore import QPoint, Qt
    from qtpy.QtTest import QTest
    from qtpy.QtWidgets import QOpenGLWidget

    viewer.show()
    viewer.add_image(IMAGE, name="image")
    widget.new_strokes.click()
    layer, canvas = viewer.layers["strokes"], widget.window().findChild(QOpenGLWidget)
    layer.brush_size = 4
    wait(widget)
    viewer.reset_view()
    assert "Nothing is painted" in widget.message.text()

    def drag(label, column, midway=lambda: None):
        layer.selected_label = label
        points = [
            canvas.rect().center() + QPoint(round(x), round(y))
            for y, x in viewer.scene.camera.zoom * np.array([(row, column) for row in (-20, 0, 20)])
        ]
        QTest.mousePress(canvas, Qt.MouseButton.LeftButton, pos=points[0])
        for point in points[1:]:
            QTest.qWait(30)
            QTest.mouseMove(canvas, point)
            if point is points[1]:
                midway()
        QTest.mouseRelease(canvas, Qt.MouseButton.LeftButton, pos=points[-1])
        wait(widget)

    drag(1, -25)
    assert "Only class 1" in widget.message.text()
    drag(2, 25)
    assert np.mean(result(viewer).data == TRUTH) > 0.85

    def add_a_layer():
        widget.uncertainty.click()
        wait(widget)

    drag(3, 5, midway=add_a_layer)  # which must neither take the brush nor end the stroke
    assert (layer.data[14:50] == 3).any(axis=1).all()
    assert result(viewer, "uncertainty").data.shape == IMAGE.shape
    assert_array_equal(np.unique(result(viewer).data), [1, 2, 3])
    assert_array_equal(result(viewer).data, fitted(IMAGE, layer.data).predict(IMAGE))


def test_undo_redo_and_erasing_are_followed(viewer, widget, strokes, wait):
    before = result(viewer).data.copy()
    strokes.paint((32, 60), 3)
    strokes.undo()
    strokes.redo()
    wait(widget)
    assert 3 in result(viewer).data
    strokes.undo()
    wait(widget)
    assert_array_equal(result(viewer).data, before)
    assert_array_equal(strokes.data, STROKES)
    model = widget.model
    strokes.refresh()
    wait(widget)
    assert widget.model is model
    strokes.data = np.zeros_like(STROKES)
    wait(widget)
    assert [layer.name for layer in viewer.layers] == ["image", "strokes"]
    assert not widget.save.isEnabled()


def test_probabilities_and_uncertainty(viewer, widget, strokes, wait):
    model = widget.model
    colours = strokes.colormap.map(np.arange(3))
    strokes.show_selected_label = True
    widget.probabilities.click()
    widget.uncertainty.click()
    wait(widget)
    assert_array_equal(result(viewer).colormap.map(np.arange(3)), colours)
    assert strokes.colormap.use_selection
    shares = model.predict_proba(IMAGE)
    assert widget.model is model
    assert_array_equal(result(viewer, "probability of 2").data, shares[..., 1])
    assert_allclose(result(viewer, "uncertainty").data, 2 * shares.min(axis=-1), atol=1e-5)
    assert viewer.layers.selection.active is viewer.layers[-1] is strokes
    widget.probabilities.click()
    widget.uncertainty.click()
    wait(widget)
    assert len(viewer.layers) == 3


@pytest.mark.parametrize("form", ["rgb", "rgba", "layers", "first axis", "last axis"])
def test_channels(viewer, widget, wait, form):
    from qtpy.QtCore import Qt

    image, strokes = np.dstack([IMAGE[::-1] // 8, IMAGE, 255 - IMAGE]), STROKES.copy()
    if form == "rgb":
        viewer.add_image(image, rgb=True)
    elif form == "rgba":
        alpha = np.full_like(IMAGE, 255)
        alpha[30:34] = 0
        viewer.add_image(np.dstack([image, alpha]), rgb=True)
        image = np.ma.array(image, mask=np.dstack([alpha == 0] * 3))
    elif form == "layers":
        viewer.add_image(image, channel_axis=-1)
        for row in range(2):
            widget.more_channels.item(row).setCheckState(Qt.CheckState.Checked)
    else:
        axis = 0 if form == "first axis" else 2
        viewer.add_image(np.moveaxis(image, -1, axis), rgb=False)
        widget.channel_axis.setCurrentIndex(1 + axis)
        strokes = np.stack([STROKES * (label == STROKES) for label in (0, 1, 2)], axis)
    viewer.add_labels(strokes)
    wait(widget)
    expected = np.ma.filled(fitted(image, STROKES, channel_axis=-1).predict(image), 0)
    found = result(viewer).data
    assert_array_equal(found[..., 1] if form == "last axis" else found, expected)


def test_a_volume_keeps_its_place_and_spacing(viewer, widget, wait):
    image, _, strokes = halves(6, 40, 48)
    layer = viewer.add_image(image, scale=(3, 0.5, 0.5), translate=(9, -20, 7), rotate=30)
    widget.new_strokes.click()
    viewer.layers["strokes"].data = strokes
    viewer.dims.set_current_step(0, 1)
    view = viewer.dims.point, viewer.scene.camera.center, viewer.scene.camera.zoom
    wait(widget)
    assert (viewer.dims.point, viewer.scene.camera.center, viewer.scene.camera.zoom) == view
    expected = fitted(image, strokes, volume=True, spacing=(3, 0.5, 0.5)).predict(image)
    assert_array_equal(result(viewer).data, expected)
    for moved in (layer, viewer.layers["strokes"]):
        assert_allclose(result(viewer).data_to_world((5, 6, 7)), moved.data_to_world((5, 6, 7)))
    layer.translate = viewer.layers["strokes"].translate = (0, 1, 2)
    wait(widget)
    assert_allclose(result(viewer).translate, (0, 1, 2))


@pytest.mark.parametrize("pyramid", [False, True])
def test_the_visible_part_comes_first(viewer, widget, wait, monkeypatch, pyramid):
    import dask.array

    from cypix.napari import _jobs

    monkeypatch.setattr(_jobs, "_LARGE_PIXELS", 10_000)
    image, _, strokes = halves(400, 640)
    lazy = dask.array.from_array(image, 256)
    viewer.add_image([lazy, lazy[::2, ::2]] if pyramid else image, translate=(100, 0))
    viewer.scene.camera.center, viewer.scene.camera.zoom = (400, 320), 8
    shown = []

    def record(event):
        if event.value.name.endswith("segmentation"):
            shown.append(event.value.data.copy())

    viewer.layers.events.inserted.connect(record)
    viewer.add_labels(strokes, translate=(100, 0))
    wait(widget)
    viewer.layers.events.inserted.disconnect(record)
    first, last = shown[0], result(viewer).data
    assert first[280:320, 305:335].all()
    assert np.mean(first > 0) < 0.2
    assert np.mean((first == last)[first > 0]) > 0.99
    assert_array_equal(last, widget.model.predict(image))


def test_the_visible_part_of_a_volume_is_its_plane(viewer):
    from cypix.napari._source import Source

    layer = viewer.add_image(np.zeros((2, 30, 50, 60), np.uint8), scale=(1, 4, 1, 1))
    viewer.dims.set_current_step(1, 7)
    source = Source([layer], channel_axis=0)
    assert source.visible(viewer) == np.s_[7:8, 0:50, 0:60]
    viewer.dims.order = (0, 3, 1, 2)
    viewer.dims.set_current_step(3, 11)
    viewer.reset_view()
    assert source.visible(viewer) == np.s_[0:30, 0:50, 11:12]
    viewer.dims.order = (0, 1, 2, 3)


def test_a_new_stroke_cancels_the_fit(viewer, widget, strokes, wait, held_fit):
    started, stopped = held_fit
    strokes.paint((32, 10), 3)
    wait(started)
    assert not widget.save.isEnabled()
    strokes.paint((32, 70), 4)
    painted = strokes.data.copy()
    wait(widget)
    assert stopped()
    assert_array_equal(widget.model.classes_, [1, 2, 3, 4])
    assert_array_equal(strokes.data, painted)


@pytest.mark.parametrize("removed", ["image", "strokes", "widget"])
def test_removal_stops_the_fit(viewer, widget, strokes, wait, held_fit, removed):
    started, stopped = held_fit
    strokes.paint((32, 10), 3)
    wait(started)
    if removed == "widget":
        viewer.window.remove_dock_widget(widget)
        strokes.paint((32, 70), 4)
    else:
        viewer.layers.remove(removed)
    wait(stopped)
    wait(widget)
    assert widget.model is None
    assert strokes.data[32, 10] == 3


def test_closing_the_viewer_stops_the_fit(napari, viewer, wait, held_fit):
    started, stopped = held_fit
    other = napari.Viewer(show=False)
    other.add_image(IMAGE)
    other.add_labels(STROKES.copy())
    other.window.add_plugin_dock_widget("cypix", "Paint and segment")
    wait(started)
    other.close()
    wait(stopped)


def test_only_its_own_layers_are_written(viewer, widget, strokes, wait):
    viewer.layers.remove(result(viewer))
    namesake = viewer.add_labels(STROKES.copy(), name="image segmentation")
    strokes.paint((32, 10), 1)
    wait(widget)
    assert_array_equal(namesake.data, STROKES)
    corrected = result(viewer, "segmentation [1]")
    assert not corrected.editable
    corrected.editable = True
    corrected.paint((32, 40), 7)
    strokes.paint((32, 70), 2)
    wait(widget)
    assert corrected.data[32, 40] == 7
    assert len(viewer.layers) == 5


@pytest.mark.parametrize(
    ("image", "labels", "scale", "words"),
    [
        (IMAGE, STROKES[:30], 1, "“<b>x</b>” has shape (30, 80), but “image” needs (64, 80)."),
        (IMAGE, STROKES, 2, "“<b>x</b>” does not lie on “image”"),
        (np.zeros((2, 2, 8, 8)), STROKES, 1, "choose its channel axis"),
        (np.full(IMAGE.shape, np.nan), STROKES, 1, "no class"),
    ],
)
@pytest.mark.filterwarnings("ignore:All-NaN")  # napari's, on drawing that image
def test_bad_input_gets_a_plain_message(viewer, widget, wait, image, labels, scale, words):
    from qtpy.QtCore import Qt

    viewer.add_image(image, name="image", contrast_limits=(0, 255))
    viewer.add_labels(labels.copy(), name="<b>x</b>", scale=(scale, scale))
    wait(widget)
    assert words in widget.message.text()
    assert widget.message.textFormat() == Qt.TextFormat.PlainText
    assert len(viewer.layers) == 2


def test_a_saved_model_serves_the_command_line(viewer, widget, strokes, tmp_path, monkeypatch):
    import tifffile
    from qtpy.QtWidgets import QFileDialog

    from cypix.cli import main

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: ("model.cypix", ""))
    widget.save.click()
    tifffile.imwrite("image.tif", IMAGE)
    assert main(["predict", "model.cypix", "image.tif", "-o", "out.tif"]) == 0
    assert_array_equal(tifffile.imread("out.tif"), result(viewer).data)
    widget.save_model(tmp_path / "image.tif" / "model.cypix")
    assert "Not saved" in widget.message.text()


def test_a_loaded_model_holds_until_the_next_stroke(viewer, widget, strokes, wait, tmp_path):
    model = fitted(IMAGE, STROKES * 5.0)
    model.save(tmp_path / "model.cypix")
    widget.load_model(tmp_path / "model.cypix")
    wait(widget)
    assert_array_equal(result(viewer).data, model.predict(IMAGE))
    assert_array_equal(strokes.data, STROKES)

    (tmp_path / "text").write_text("not a model")
    cypix.KNeighbors(k=1).fit([[0], [1]], [0, 1]).save(tmp_path / "other")
    for name in ("text", "other", "missing"):
        widget.load_model(tmp_path / name)
        assert "Not loaded" in widget.message.text()

    widget.image.choose(viewer.add_image(IMAGE[:, :50], name="second"))
    wait(widget)
    assert_array_equal(viewer.layers["second segmentation"].data, model.predict(IMAGE[:, :50]))
    widget.image.choose(viewer.add_image(np.stack([IMAGE] * 5)))
    wait(widget)
    assert "the image is a volume" in widget.message.text()
    widget.image.choose(viewer.layers["image"])
    strokes.paint((32, 10), 1)
    wait(widget)
    assert_array_equal(widget.model.classes_, [1, 2])


def test_maps(viewer, maps, wait):
    maps.add.click()
    assert "Open an image" in maps.message.text()
    viewer.add_image(IMAGE, name="image", scale=(2, 3), translate=(5, 6))
    maps.features.setCurrentText("contrast, entropy")
    maps.window_side.setValue(5)
    maps.bins.setValue(8)
    maps.add.click()
    wait(maps)
    expected = cypix.glcm_map(IMAGE, 5, ["contrast", "entropy"], bins=8)
    for name, values in expected.items():
        assert_array_equal(result(viewer, name).data, values)
        assert_allclose(result(viewer, name).data_to_world((1, 1)), (7, 9))
    maps.features.setCurrentText("roughness")
    maps.add.click()
    assert "There is no feature 'roughness'" in maps.message.text()


def test_every_suggested_map_can_be_made(maps):
    for index in range(maps.features.count()):
        features = cypix.features.named(maps.features.itemText(index), window=7, bins=16)
        assert cypix.measure_map(IMAGE[:12, :12], features)


@pytest.mark.parametrize("in_plane", [None, "separate"])
def test_maps_of_a_volume_with_channels(viewer, maps, wait, in_plane):
    image = halves(4, 2, 20, 24)[0]
    viewer.add_image(image)
    maps.channel_axis.setCurrentIndex(2)
    maps.in_plane.setChecked(bool(in_plane))
    maps.add.click()
    wait(maps)
    features = cypix.features.named("contrast", window=7, bins=16)
    expected = cypix.measure_map(image, features, channel_axis=1, volume=True, in_plane=in_plane)
    for name, values in expected.items():
        assert_array_equal(result(viewer, name).data[:, 0], values)

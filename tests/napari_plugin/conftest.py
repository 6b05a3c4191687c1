"""Real napari on a real or virtual screen: xvfb-run python scripts/run.py napari"""

import os
import sys
import time
from importlib.resources import files
from importlib.util import find_spec

import pytest


@pytest.fixture(scope="session")
def napari():
    """The module, with the plug-in registered even if cypix is a checkout and not installed."""
    give_up = pytest.fail if os.environ.get("CYPIX_REQUIRE_NAPARI") else pytest.skip
    if find_spec("napari") is None:
        give_up("needs napari: run python scripts/run.py napari")
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        give_up("needs a screen: run xvfb-run python scripts/run.py napari")
    os.environ["NAPARI_CONFIG"] = ""  # neither read nor write the user's settings
    import napari
    import npe2

    plugins = npe2.PluginManager.instance()
    plugins.discover()
    if "cypix" not in plugins:
        plugins.register(npe2.PluginManifest.from_file(files("cypix.napari") / "napari.yaml"))
    return napari


@pytest.fixture(scope="session")
def shared_viewer(napari):
    viewer = napari.Viewer(show=False)  # drawing without a graphics card is slow
    yield viewer
    viewer.close()


@pytest.fixture
def viewer(shared_viewer, monkeypatch):
    """An empty viewer. The test fails if anything raises in Qt's event loop."""
    from qtpy.QtWidgets import QApplication

    errors = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, traceback: errors.append(error))
    yield shared_viewer
    for window in QApplication.topLevelWidgets():
        window.hide()
    for widget in list(shared_viewer.window.dock_widgets.values()):
        shared_viewer.window.remove_dock_widget(widget)
    shared_viewer.layers.clear()
    if errors:
        raise errors[0]


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("cypix", "Paint and segment")[1]


@pytest.fixture
def maps(viewer):
    return viewer.window.add_plugin_dock_widget("cypix", "Texture maps")[1]


@pytest.fixture
def wait(napari):
    """A function that runs the event loop until a condition holds, or a widget is idle."""
    from qtpy.QtWidgets import QApplication

    def wait(until):
        deadline = time.monotonic() + 120
        while not (until() if callable(until) else not until.is_busy):
            assert time.monotonic() < deadline
            QApplication.processEvents()
            time.sleep(0.005)

    return wait

"""The time from a stroke in napari to its segmentation on the screen.

The viewer runs in a process of its own, which is this file, under xvfb-run if there is no screen.
"""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator

import numpy as np
from harness import Row, photographs

SIDE, LARGE_SIDE = 1024, 4096
STROKES = 12
LIMIT = 1000  # milliseconds


def stroke_times(side: int, strokes: int) -> list[list[float]]:
    """For each stroke, the milliseconds until its first result is drawn, and until its last."""
    import napari
    from qtpy.QtWidgets import QApplication, QOpenGLWidget

    from cypix.napari.segmentation import SegmentationWidget

    viewer = napari.Viewer()
    widget = SegmentationWidget(viewer)
    viewer.window.add_dock_widget(widget)
    canvas = widget.window().findChild(QOpenGLWidget)
    viewer.add_image(photographs(side), name="image")
    widget.new_strokes.click()
    layer, rng = viewer.layers["strokes"], np.random.default_rng(0)
    viewer.scene.camera.center = (SIDE / 2, SIDE / 2)
    viewer.scene.camera.zoom = min(viewer.canvas.size) / SIDE

    def paint(number: int) -> None:
        """A stroke of about 100 x 10 pixels, on each of the four photographs in turn."""
        start = SIDE // 2 * np.array(divmod(number % 4, 2)) + rng.uniform(30, 400, 2)
        with layer.block_history():
            for step in range(0, 70, 3):
                layer.paint(start + step, number % 4 + 1)

    def wait(until) -> float:
        while not until():
            QApplication.processEvents()
            time.sleep(0.001)
        canvas.repaint()
        return time.perf_counter()

    for number in range(4):
        paint(number)
    wait(lambda: not widget.is_busy)
    results, times = [], []
    viewer.layers["image segmentation"].events.data.connect(lambda event: results.append(event))
    for number in range(strokes):
        results.clear()
        paint(number)
        start = time.perf_counter()
        ends = wait(lambda: results or not widget.is_busy), wait(lambda: not widget.is_busy)
        assert results, widget.message.text()
        times.append([1000 * (end - start) for end in ends])
    viewer.close()
    return times


def rows() -> Iterator[Row]:
    has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ)
    command = [*([] if has_screen else ["xvfb-run", "--auto-servernum"]), sys.executable, __file__]
    printed = subprocess.check_output(command, env=os.environ | {"NAPARI_CONFIG": ""}, text=True)
    jobs = f"{SIDE}x{SIDE} grey", f"the visible {SIDE}x{SIDE} of {LARGE_SIDE}x{LARGE_SIDE}"
    # xvfb-run mixes Qt's warnings into the output.
    measured = json.loads(next(line for line in printed.splitlines() if line.startswith("[[[")))
    for job, times, target in zip(jobs, measured, (1, None), strict=True):
        first, last = np.median(times, axis=0)
        note = f"median of {len(times)}, on all CPUs; the full fit's result after {last:,.0f} ms"
        yield Row(
            f"napari, stroke to result, {job}", "one second", first, LIMIT, "ms", target, note
        )


if __name__ == "__main__":
    print(json.dumps([stroke_times(SIDE, STROKES), stroke_times(LARGE_SIDE, 3)]))

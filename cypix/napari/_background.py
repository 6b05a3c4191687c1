"""One job at a time, off the interface thread.

A job is a generator, which is given a `progress` function that raises once the job is cancelled.
The interface thread polls for what it yields. So the job's thread never touches a widget, which may
be gone by then, and nothing from a cancelled job is ever shown.
"""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from queue import SimpleQueue
from typing import Any

from qtpy.QtCore import QCoreApplication, QObject, QTimer, Signal

Progress = Callable[[float], None]
Job = Callable[[Progress], Iterator[Any]]

_POLL_MILLISECONDS = 10
_QUIET_SECONDS = 1.0  # before this, a progress bar would only flicker, and drawing it takes time


@dataclass
class _Run:
    """What the two threads share of one job."""

    results: SimpleQueue[Any] = field(default_factory=SimpleQueue)
    share: float = 0.0
    is_cancelled: bool = False
    start: float = field(default_factory=time.monotonic)

    def perform(self, job: Job) -> None:
        self.progress(0.0)
        for result in job(self.progress):
            self.results.put(result)
            self.progress(0.0)

    def progress(self, share: float) -> None:
        if self.is_cancelled:
            raise CancelledError
        self.share = share


class Background(QObject):
    """Runs jobs for a widget, and signals on the interface thread how the latest one is doing."""

    yielded = Signal(object)
    failed = Signal(object)
    progressed = Signal(float)

    def __init__(self, parent: QObject):
        super().__init__(parent)
        self._thread = ThreadPoolExecutor(1, "cypix-napari")
        self._run = _Run()
        self._future: Future[None] | None = None
        self._timer = QTimer(self, interval=_POLL_MILLISECONDS)
        self._timer.timeout.connect(self._poll)
        QCoreApplication.instance().aboutToQuit.connect(self.cancel)

    @property
    def is_busy(self) -> bool:
        """Whether a job has results still to come."""
        return self._future is not None

    def start(self, job: Job) -> None:
        """Cancel the last job, and run this one as soon as that has stopped."""
        self.cancel()
        run = self._run = _Run()
        self._future = self._thread.submit(run.perform, job)
        self._timer.start()

    def cancel(self) -> None:
        """Stop the job, without waiting for it."""
        self._run.is_cancelled, self._future = True, None
        self._timer.stop()
        self.progressed.emit(0.0)

    def _poll(self) -> None:
        run, future = self._run, self._future
        if future is None:
            return
        is_done = future.done()  # asked first, so that no result can arrive after the loop
        if time.monotonic() - run.start > _QUIET_SECONDS:
            self.progressed.emit(run.share)
        while not (run.is_cancelled or run.results.empty()):
            self.yielded.emit(run.results.get())
        if is_done and not run.is_cancelled:
            self.cancel()
            if error := future.exception():
                self.failed.emit(error)

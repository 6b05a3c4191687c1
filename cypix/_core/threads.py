"""Running tasks on threads, and reporting progress."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol, TypeVar

from cypix._core.checks import check_int
from cypix._core.types import Progress

MAX_WORKERS = 1_024

Task = TypeVar("Task")
Result = TypeVar("Result")
Item_co = TypeVar("Item_co", covariant=True)

_worker = threading.local()  # in a pool's thread, `abandoned` is set once nobody waits for it


class Counted(Iterable[Item_co], Protocol):
    """Tasks whose number is known."""

    def __len__(self) -> int: ...


def check_workers(workers: Any) -> int:
    """The number of threads that `workers` asks for."""
    if type(workers) is int and workers == 1:
        return 1
    count = check_int("workers", workers, -1, MAX_WORKERS)
    if count == 0:
        raise ValueError("workers must be a number of threads, or -1 for every CPU, not 0")
    if count > 0:
        return count
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run(
    function: Callable[[Task], Result],
    tasks: Counted[Task],
    workers: int = 1,
    progress: Progress = None,
) -> Iterator[Result]:
    """Yield `function(task)` for each task, in order.

    Ctrl-C, or an exception from `progress`, takes effect between tasks, so keep each short.
    """
    threads = min(check_workers(workers), len(tasks))
    _check_progress(progress)
    results = _on_threads(function, tasks, threads) if threads > 1 else map(function, tasks)
    try:
        for done, result in enumerate(results, 1):
            checkpoint()
            if progress:
                progress(done / len(tasks))
            yield result
    finally:
        if threads > 1:
            results.close()  # type: ignore[attr-defined]


def _on_threads(
    function: Callable[[Task], Result], tasks: Iterable[Task], threads: int
) -> Iterator[Result]:
    from concurrent.futures import Future, ThreadPoolExecutor

    abandoned = threading.Event()
    started: list[threading.Thread] = []

    def enlist() -> None:
        _worker.abandoned = abandoned
        started.append(threading.current_thread())

    # A pool for each call: one that outlived it would hang after a fork.
    pool = ThreadPoolExecutor(threads, "cypix", enlist)
    pending: deque[Future[Result]] = deque()
    try:
        for task in tasks:
            pending.append(pool.submit(function, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)
        for thread in started:  # the pool loses a thread that it was starting when Ctrl-C came
            thread.join()


def checkpoint() -> None:
    """Between the steps of a long task: stop if the call that it belongs to was interrupted."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise InterruptedError("the call that this task belongs to has ended")


def stage(progress: Progress, start: float, stop: float) -> Progress:
    """A callback for the part of a job that takes it from `start` to `stop`."""
    _check_progress(progress)
    if progress is None:
        return None
    return lambda done: progress(min(start + (stop - start) * done, stop) if done < 1 else stop)


def stages(progress: Progress, count: int) -> Iterator[Progress]:
    """A callback for each of `count` equal parts of a job."""
    return (stage(progress, i / count, (i + 1) / count) for i in range(count))


def _check_progress(progress: Any) -> None:
    if progress is not None and not callable(progress):
        raise TypeError(f"progress must be a function of the share done, not {progress!r}")

"""A job on many files: their threads, their progress, and those that fail."""

import math
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, TypeAlias, TypeVar

from cypix._core.threads import check_workers, run, stage
from cypix._core.types import Progress
from cypix.io._errors import FileError, blaming, reason
from cypix.io._folders import find_images
from cypix.workflows._sources import Images, Source, as_sources

Result = TypeVar("Result")

OnError: TypeAlias = Callable[[ValueError], object] | None


class Share(NamedTuple):
    """What one image of a batch may use, as `workers=` and `progress=`."""

    workers: int
    progress: Progress


@dataclass(frozen=True)
class Batch:
    """The arguments `workers`, `progress` and `on_error` of a job."""

    workers: int = 1
    progress: Progress = None
    on_error: OnError = None

    def part(self, start: float, stop: float) -> "Batch":
        """The step that takes the job's progress from `start` to `stop`."""
        return replace(self, progress=stage(self.progress, start, stop))

    def leave_out(self, error: ValueError) -> None:
        """Report a file that cannot be used, or raise its error if nobody takes reports."""
        if self.on_error is None:
            raise error
        self.on_error(error)

    def find(self, images: Images, *, repeats: bool = False) -> list[Source]:
        """The images that are named or lie in the folders named; once each, unless `repeats`."""
        sources = []
        for source in as_sources(images):
            is_folder = len(source.files) == 1 and source.path.is_dir()
            sources += self._in_folder(source.path) if is_folder else [source]
        return sources if repeats else list(dict.fromkeys(sources))

    def each(
        self, sources: Sequence[Source], work: Callable[[Source, Share], Result]
    ) -> dict[Source, Result]:
        """The result of `work` for each image, in order. One that fails is left out."""
        cpus = check_workers(self.workers)
        threads = max(min(cpus, len(sources)), 1)
        shares, total, lock = dict.fromkeys(sources, 0.0), 0.0, threading.Lock()

        def advance(source: Source, done: float) -> None:
            nonlocal total
            with lock:
                total += done - shares[source]
                shares[source] = done
                if self.progress:
                    self.progress(min(total / len(sources), 1))

        def attempt(source: Source) -> Result | FileError:
            share = Share(math.ceil(cpus / threads), lambda done: advance(source, done))
            try:
                with blaming(source.path), _blaming_outputs():
                    result = work(source, share)
            except FileError as error:
                if self.on_error is None:
                    raise
                advance(source, 1)
                return FileError(*error.args)  # without the traceback, which holds the image
            advance(source, 1)
            return result

        results = {}
        for source, result in zip(sources, run(attempt, sources, threads), strict=True):
            if isinstance(result, FileError):
                self.leave_out(result)
            else:
                results[source] = result
        return results

    def _in_folder(self, folder: Path) -> list[Source]:
        errors: list[ValueError] = []
        paths = find_images(folder, errors.append)
        if not paths and not errors:
            errors.append(FileError(folder, "the folder holds no images"))
        for error in errors:
            self.leave_out(error)
        return [Source((path,)) for path in paths]


@contextmanager
def _blaming_outputs() -> Iterator[None]:
    """A write that fails, as on a full disk, is about the output and not about the image."""
    try:
        yield
    except OSError as error:
        if not isinstance(error.filename, str | Path):
            raise
        raise FileError(Path(error.filename), reason(error)) from error

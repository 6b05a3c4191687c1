"""The group of commands, the process's settings while one runs, and how it ends."""

import logging
import signal
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

import click
import rasterio
from PIL import Image

import cypix
from cypix.cli._console import Console, complain
from cypix.cli._measuring import features, map_, objects
from cypix.cli._modelling import cluster, evaluate, info, predict, train
from cypix.io._errors import reason
from cypix.io._label_uses import LabelOptionError
from cypix.workflows._errors import JobWarning, SettingsError

_GDAL_CACHE_BYTES = 160_000_000  # its default is a share of all memory
_MAX_PICTURE_PIXELS = 1_000_000_000

_FAILED, _WRONG_USAGE, _INTERRUPTED = 1, 2, 130


@click.group(
    commands=[features, map_, objects, train, predict, evaluate, info, cluster],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(cypix.__version__, message="cypix %(version)s")
def commands() -> None:
    """Measure texture, and classify pixels and images.

    Reads PNG, JPEG, BMP, GIF, TIFF, GeoTIFF, JPEG 2000, ENVI, VRT, NIfTI, NRRD and .npy at full
    depth. Transparent pixels and nodata are left out. An image may be one file for each band,
    joined by commas: red.tif,nir.tif.
    """


def run(arguments: Sequence[str] | None) -> int:
    """Run a command. Whatever goes wrong becomes one line and a status."""
    console = Console()
    try:
        with _settings(), _stopping(console):
            commands.main(arguments, "cypix", standalone_mode=False, obj=console)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return _WRONG_USAGE
    except click.UsageError as error:
        hint = f" (see {error.ctx.command_path} --help)" if error.ctx else ""
        complain(error.format_message().removesuffix(".") + hint)
        return _WRONG_USAGE
    except (click.Abort, KeyboardInterrupt):
        complain("interrupted")
        return _INTERRUPTED
    except Exception as error:
        name = getattr(error, "filename", None)
        complain(f"{name}: {reason(error)}" if name else reason(error))
        return _WRONG_USAGE if isinstance(error, SettingsError | LabelOptionError) else _FAILED
    return _FAILED if console.failures else 0


@contextmanager
def _settings() -> Iterator[None]:
    """Bound GDAL's memory, allow large pictures, and show a job's warnings but no decoder's."""
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings(action="ignore"))
        warnings.simplefilter("always", JobWarning)
        warnings.showwarning = lambda message, *_, **__: complain(f"note: {message}")
        stack.enter_context(rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES))
        stack.callback(logging.disable, logging.root.manager.disable)
        logging.disable()
        stack.callback(setattr, Image, "MAX_IMAGE_PIXELS", Image.MAX_IMAGE_PIXELS)
        Image.MAX_IMAGE_PIXELS = _MAX_PICTURE_PIXELS // 2  # it refuses at twice this
        yield


class _Stopped(KeyboardInterrupt):
    """Python overrules the exit status once a plain one has passed through an `exec`."""


@contextmanager
def _stopping(console: Console) -> Iterator[None]:
    """Have Ctrl-C, a kill or a closed terminal stop every thread, so that drafts are removed."""

    def stop(*_: object) -> None:
        if not console.stopped:  # a second signal must not cut the clean-up short
            console.stopped = True
            raise _Stopped

    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            # Windows has no hang-up, and nohup ignores it so that the command goes on.
            if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
                numbers.append(signal.SIGHUP)
            for number in numbers:
                stack.callback(signal.signal, number, signal.signal(number, stop))
        yield

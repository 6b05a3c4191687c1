"""What `cypix features` and `cypix map` share: which features, and their grey levels."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import click

from cypix._core.binning import check_limits
from cypix._core.checks import MAX_BINS, MAX_DISTANCE
from cypix._core.image import as_image
from cypix._core.preparation import surveys
from cypix._core.survey import Purpose
from cypix._core.threads import stage
from cypix._core.types import Limits, Progress
from cypix.cli import _options as options
from cypix.features.glcm.definitions import NAMES as GLCM_FEATURES
from cypix.features.glcm.definitions import USUAL
from cypix.features.rdm.definitions import FEATURES as RDM_FEATURES
from cypix.io import Raster

_USUAL = ",".join(USUAL)


class Measures(NamedTuple):
    """The features that were asked for, and their settings."""

    names: list[str]
    bins: int
    distances: list[int]
    max_distance: int | None

    def calls(
        self, glcm: Callable[..., Any], rdm: Callable[..., Any], progress: Progress
    ) -> Iterator[tuple[Callable[..., Any], dict[str, Any]]]:
        """Each of the two functions that has features to give, with its arguments."""
        families = [
            (function, {"features": names, "bins": self.bins, **settings})
            for function, known, settings in (
                (glcm, GLCM_FEATURES, {"distances": self.distances}),
                (rdm, RDM_FEATURES, {"max_distance": self.max_distance}),
            )
            if (names := [name for name in self.names if name in known])
        ]
        for i, (function, arguments) in enumerate(families):
            part = stage(progress, i / len(families), (i + 1) / len(families))
            yield function, {**arguments, "progress": part}


def _checked_limits(_: object, __: object, pair: Limits | None) -> Limits | None:
    try:
        return pair and check_limits(pair)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


def measure_options(glcm_names: Sequence[str]) -> options.Decorator:
    """The options that make up `Measures`, with `--limits`, `--bands` and `--workers`."""

    def names(text: str) -> list[str]:
        chosen = [
            name
            for item in options.items(text.lower())
            for name in (glcm_names if item == "all" else [item])
        ]
        known = [*glcm_names, *RDM_FEATURES]
        if unknown := [name for name in chosen or [text] if name not in known]:
            raise ValueError(f"{unknown[0]!r} is not one of {', '.join(known)}")
        return list(dict.fromkeys(chosen))

    return options.together(
        click.option(
            "--features",
            "names",
            type=names,
            default=_USUAL,
            metavar="NAMES",
            help=f"Of co-occurrence: all, or some of {', '.join(glcm_names)}. Of run difference: "
            f"{', '.join(RDM_FEATURES)}.  [default: {_USUAL}]",
        ),
        click.option(
            "--bins",
            type=click.IntRange(1, MAX_BINS),
            default=32,
            metavar="N",
            show_default=True,
            help="The number of grey levels.",
        ),
        click.option(
            "--limits",
            type=options.number,
            nargs=2,
            metavar="LOW HIGH",
            callback=_checked_limits,
            help="The values that the levels span.  [default: 0 255 for 8 bits, else the data's]",
        ),
        click.option(
            "--distances",
            type=options.integers,
            default="1",
            metavar="N,N",
            show_default=True,
            help="Pixels between the two of a co-occurring pair. Results are averaged over these "
            "and four directions.",
        ),
        click.option(
            "--max-distance",
            type=click.IntRange(1, MAX_DISTANCE),
            metavar="N",
            help="The longest run for run difference.  [default: half the shorter side]",
        ),
        options.bands("grey"),
        options.workers,
    )


def limits_of(raster: Raster, given: Limits | None, workers: int) -> list[Limits]:
    """The limits of each band: those given, or else its own."""
    bands = surveys([as_image(raster, None, raster.channel_axis)], Purpose(), workers)
    return [given or band.default_limits() for band in bands]

"""From features to measures, and the names of their columns."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np

from cypix._core.checks import check_sequence
from cypix._core.image import Image
from cypix._core.measure import Joined, Measure
from cypix._core.regions import Regions
from cypix._core.survey import Purpose, Survey
from cypix._core.types import Array

# The whole-image quantities that a feature has learned for one band, by name.
Learned: TypeAlias = dict[str, Any]


class FeatureLike(Protocol):
    """What the drivers and the models ask of a `cypix.features.Feature`."""

    ignores_gain: bool

    def get_params(self, deep: bool = True) -> dict[str, Any]: ...

    def _learn(self, survey: Survey) -> Learned: ...

    def _measure(self, learned: Learned, purpose: Purpose, channel: tuple[int, int]) -> Measure: ...


Features: TypeAlias = FeatureLike | Sequence[FeatureLike]


def as_features(features: object) -> list[FeatureLike]:
    """One feature, or a sequence of features and of lists of them, as one list."""
    given = features if isinstance(features, list | tuple) else [features]
    listed: list[Any] = [
        f for each in given for f in (each if isinstance(each, list | tuple) else [each])
    ]
    if not listed or not all(hasattr(type(feature), "_measure") for feature in listed):
        raise TypeError(
            f"features must be an instance of cypix.features.Feature, such as GLCM(), or a list "
            f"of them, not {features!r}"
        )
    return listed


def surveys(
    images: Sequence[Image],
    purpose: Purpose,
    workers: int,
    regions: Sequence[Regions] | None = None,
    places: Array | None = None,
) -> list[Survey]:
    """A survey of each band of the images."""
    if (count := len(images[0].bands)) == len(images) == 1:
        return [Survey(images[0].bands, purpose, (0, 1), regions, places, workers)]
    return [
        Survey([image.bands[i] for image in images], purpose, (i, count), regions, places, workers)
        for i in range(count)
    ]


def prepare(feature: FeatureLike, survey: Survey) -> Measure:
    """A feature's measure for one band."""
    return feature._measure(feature._learn(survey), survey.purpose, survey.channel)


def prepare_all(features: Sequence[FeatureLike], bands: Sequence[Survey]) -> list[Joined]:
    """The features' measures, side by side, for each band."""
    return [Joined([prepare(feature, survey) for feature in features]) for survey in bands]


def band_prefixes(image: Image, channel_names: Sequence[str] | None) -> list[str]:
    """What the names of each band's columns start with."""
    count = len(image.bands)
    if channel_names is None and image.labelling:
        channel_names = image.labelling.channel_names()
    if channel_names is None:
        return [""] if image.channel_axis is None else [f"channel{i}_" for i in range(count)]
    names = [str(name) for name in check_sequence("channel_names", channel_names, "names")]
    if len(names) != count or len(set(names)) != count:
        raise ValueError(f"channel_names must be {count} different names, not {names}")
    return [f"{name}_" for name in names]


def column_names(
    features: Sequence[FeatureLike], measures: Joined, prefixes: Sequence[str]
) -> list[str]:
    """A distinct name for each column of each band.

    Features that share a name get the settings in which they differ added to all their names.
    Any that are still alike are numbered.
    """
    columns = [measure.columns for measure in measures.measures]
    names = []
    for feature, own in zip(features, columns, strict=True):
        rivals = [
            other
            for other, theirs in zip(features, columns, strict=True)
            if other is not feature and not set(own).isdisjoint(theirs)
        ]
        suffix = _differences(feature, rivals) if rivals else ""
        names += [name + suffix for name in own]
    names = [prefix + name for prefix in prefixes for name in names]
    if len(set(names)) == len(names):
        return names
    seen = Counter[str]()
    distinct = []
    for name in names:
        seen[name] += 1
        distinct.append(name if seen[name] == 1 else f"{name}#{seen[name]}")
    return distinct


def _differences(feature: FeatureLike, rivals: Sequence[FeatureLike]) -> str:
    """The settings that tell a feature from its rivals, as in "_window7_bins16"."""
    theirs = [rival.get_params(deep=False) for rival in rivals]
    return "".join(
        f"_{name}{_as_text(value)}"
        for name, value in feature.get_params(deep=False).items()
        if name != "features"  # these are in the names already
        and any(_as_text(other.get(name, value)) != _as_text(value) for other in theirs)
    )


def _as_text(setting: object) -> str:
    plain = setting.tolist() if isinstance(setting, np.ndarray | np.generic) else setting
    if isinstance(plain, list | tuple | range):
        return "x".join(map(_as_text, plain))
    return f"{plain:g}" if isinstance(plain, float) else re.sub(r"[^\w.-]", "", str(plain))

"""The run difference features, and the checked settings that images, regions and windows share."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.checks import check_choice, check_int
from cypix._core.pairs import COMBINE, Offset, check_features, check_offsets, pair_columns
from cypix._core.survey import Purpose
from cypix._core.types import Array
from cypix_ext.rdm import regions as kernels

FEATURES = kernels.FEATURE_NAMES
MAX_DISTANCE = 65_535


class Settings(NamedTuple):
    """What to measure, whatever the pixels and their levels.

    Attributes:
        names: The wanted features.
        steps: The directions. A pair is a whole number of steps apart.
        distance: The greatest number of steps; None is half the shorter side of each image.
        combine: What becomes of the directions.
    """

    names: tuple[str, ...]
    steps: tuple[Offset, ...]
    distance: int | None
    combine: str | None

    @classmethod
    def checked(
        cls,
        features: object,
        offsets: object,
        max_distance: object,
        combine: object,
        purpose: Purpose,
    ) -> "Settings":
        """Settings from a public call's arguments."""
        return cls(
            check_names(features),
            check_offsets(offsets, None, purpose),
            None
            if max_distance is None
            else check_int("max_distance", max_distance, 1, MAX_DISTANCE),
            check_choice("combine", combine, COMBINE),
        )

    @property
    def columns(self) -> list[str]:
        """The names of the values."""
        return pair_columns("rdm", self.names, None if self.combine else self.steps)


def check_names(features: object) -> tuple[str, ...]:
    """The features that an argument `features` asks for."""
    return check_features(features, FEATURES, FEATURES)


def shared_distance(shapes: Sequence[Sequence[int]] | Array) -> int:
    """Half the median shorter side of some images, boxes or windows, rounded down; at least 1."""
    sides = np.sort(np.min(shapes, axis=1)).tolist() or [0]
    twice_median = int(sides[len(sides) // 2] + sides[(len(sides) - 1) // 2])
    return min(max(twice_median // 4, 1), MAX_DISTANCE)


@lru_cache(maxsize=4)
def lde_weights(bins: int) -> Array:
    """What each difference adds to `lde`. Do not write to it."""
    weights = np.empty(bins)
    kernels.lde_weights(weights)
    return weights

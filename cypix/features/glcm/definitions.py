"""The co-occurrence features, and the checked settings that every support shares."""

from collections.abc import Sequence
from typing import NamedTuple

from cypix._core.checks import check_choice, check_flag
from cypix._core.pairs import COMBINE, Offset, check_features, check_offsets, pair_columns
from cypix._core.survey import Purpose

# NAMES are in the order of the enum in cypix_ext/glcm/formulas.pxd.
NAMES = (
    *("contrast", "homogeneity", "energy", "correlation", "idm", "entropy", "max_probability"),
    *("mean", "variance", "dissimilarity", "difference_variance", "difference_entropy"),
    *("sum_average", "sum_variance", "sum_entropy", "cluster_shade", "cluster_prominence"),
    *("autocorrelation", "inverse_variance", "homogeneity_norm", "idm_norm", "imc1", "imc2", "mcc"),
)
USUAL = ("contrast", "homogeneity", "energy", "correlation", "entropy")
# These depend on the number of levels, or on the number that the lowest stands for.
NEED_SCALE = frozenset({"mean", "sum_average", "autocorrelation", "homogeneity_norm", "idm_norm"})


class Settings(NamedTuple):
    """What to measure, whatever the pixels and their levels."""

    names: tuple[str, ...]
    offsets: tuple[Offset, ...]
    symmetric: bool
    combine: str | None

    @classmethod
    def checked(
        cls,
        names: tuple[str, ...],
        distances: object,
        offsets: object,
        symmetric: object,
        combine: object,
        purpose: Purpose,
    ) -> "Settings":
        """Settings from a public call's arguments."""
        return cls(
            names,
            check_offsets(offsets, distances, purpose),
            check_flag("symmetric", symmetric),
            check_choice("combine", combine, COMBINE),
        )

    @property
    def columns(self) -> list[str]:
        """The names of the values."""
        return pair_columns("glcm", self.names, None if self.combine else self.offsets)

    @property
    def groups(self) -> Sequence[Sequence[Offset]]:
        """The offsets that are counted into each matrix."""
        return [self.offsets] if self.combine == "merge" else [[each] for each in self.offsets]


def check_names(features: object) -> tuple[str, ...]:
    """The features to measure on images, regions or matrices."""
    return check_features(features, USUAL, NAMES)


def check_map_names(features: object) -> tuple[str, ...]:
    """The features to measure on windows."""
    if isinstance(features, str) and features == "all":
        return NAMES[:-1]
    if "mcc" in (names := check_names(features)):
        raise ValueError("mcc has no map, as it needs each window's whole matrix: leave it out")
    return names

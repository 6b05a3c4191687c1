"""The base of features that count pairs of grey levels."""

from collections.abc import Sequence
from typing import Any

from cypix._core.checks import MAX_BINS, check_int
from cypix._core.image import Band
from cypix._core.levels import Levels, Limits, check_limits, settle_limits
from cypix._core.pairs import Offset
from cypix.features._feature import Feature


class Quantized(Feature):
    """A feature whose grey levels are settled once. A subclass stores the first three below."""

    bins: int | None
    limits: Any
    combine: str | None
    limits_: Limits

    def settle(self, bands: Sequence[Band], *, per_pixel: bool, workers: int) -> None:
        integers = self.bins is None
        self.limits_ = settle_limits(bands, self.limits, integers=integers, workers=workers)
        self._levels()  # refuses a range that is too wide for bins=None

    def _levels(self) -> Levels:
        return Levels.between(check_limits(self.limits_), self.bins)

    def _columns(self, stem: str, names: Sequence[str], offsets: Sequence[Offset]) -> list[str]:
        """A column for each name, or for each name and offset if those are kept apart."""
        if self.bins is not None:
            check_int("bins", self.bins, 1, MAX_BINS)
        if self.limits is not None:
            check_limits(self.limits)
        ends = [""] if self.combine else [f"_{row}_{column}" for row, column in offsets]
        return [f"{stem}_{name}{end}" for name in names for end in ends]

from cypix._core.types import Array

FAMILIES: dict[str, tuple[int, int]]

def fill_logs(logs: Array) -> None: ...

class Counter:
    def __init__(
        self, family: str, bins: int, directions: int, merged: bool, logs: Array
    ) -> None: ...
    def of_windows(
        self, canvas: Array, corners: Array, window: tuple[int, ...], features: Array
    ) -> None: ...
    def add_slab(self, slab: Array, is_volume: bool) -> None: ...
    def finish(self, features: Array) -> None: ...
    def of_regions(
        self,
        levels: Array,
        valid: Array | None,
        runs: Array,
        first_run: Array,
        regions: Array,
        features: Array,
    ) -> None: ...

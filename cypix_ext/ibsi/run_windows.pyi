from cypix._core.types import Array

def measure_runs(canvas: Array, steps: Array, lengths: Array) -> None: ...
def of_windows(
    corners: Array,
    features: Array,
    *,
    canvas: Array,
    face: Array,
    lengths: Array,
    room: Array,
    across: Array,
    table: Array,
    slot_of: Array,
    lists: Array,
    by_length: Array,
    logs: Array,
    merged: bool,
) -> None: ...

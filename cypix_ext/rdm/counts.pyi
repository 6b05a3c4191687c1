from cypix._core.types import Array

def count(
    image: Array,
    owners: Array,
    supports: Array,
    cores: Array,
    steps: Array,
    bins: int,
    matrix: bool,
    levels: Array,
    flags: Array,
    joint_cells: Array,
    counts: Array,
    weights: Array | None,
    features: Array | None,
) -> None: ...
def lde_weights(weights: Array) -> None: ...
def features(vectors: Array, weights: Array, out: Array) -> None: ...

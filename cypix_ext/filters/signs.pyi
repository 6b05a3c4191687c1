from cypix._core.types import Array

def positive_scores(
    image: Array,
    valid: Array | None,
    offsets: Array,
    weights: Array,
    bias: float,
    middle: float,
    rough: Array,
    rough_bias: float,
    doubt: float,
    scratch: Array,
    signs: Array,
) -> None: ...

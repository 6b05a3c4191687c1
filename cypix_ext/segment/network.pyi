from cypix._core.types import Array

BLOCK: int

def multiply(left: Array, right: Array, out: Array) -> None: ...
def compress(values: Array, scaling: Array, out: Array) -> None: ...
def forward(
    values: Array,
    scaling: Array,
    first: Array,
    rescaling: Array,
    second: Array,
    precisions: Array,
    narrow: Array,
    wide: Array,
    scores: Array,
    distances: Array,
) -> None: ...
def softmax(scores: Array) -> None: ...
def doubt(distances: Array, familiar: float, least: float, shares: Array) -> None: ...
def adam_step(gradients: Array, rate: float, decay: float, state: Array) -> None: ...

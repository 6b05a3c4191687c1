from cypix._core.types import Array, Box
from cypix.features.glcm.stencils import Pass

MOST_POINTS: int

def count_tile(levels: Array, core: Box, plan: Pass, out: Array) -> None: ...

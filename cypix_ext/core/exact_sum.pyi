from cypix._core.types import Array

SUM_BYTES: int

def sum_groups(values: Array, sizes: Array, sums: Array) -> None: ...

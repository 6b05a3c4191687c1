from collections.abc import Sequence
from enum import IntEnum

from cypix._core.measure import Planes
from cypix_ext.window.scan import Scan

class Form(IntEnum):
    MEAN = ...
    SQUARED_MEAN = ...
    SQUARED_SHARES = ...

def fill(
    scan: Scan, terms: Sequence[tuple[int, Form, float]], features: int, planes: Planes
) -> None: ...

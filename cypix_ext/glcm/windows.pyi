from cypix._core.measure import Planes
from cypix_ext.window.scan import Scan

SUM_NAMES: tuple[str, ...]

def fill(scan: Scan, plan: object, planes: Planes) -> None: ...

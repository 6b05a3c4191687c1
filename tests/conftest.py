import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from cypix._core import tiles

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data sets, which is not part of the project."""
    if not os.environ.get("CYPIX_DATA"):
        pytest.skip("needs real data: set CYPIX_DATA to its folder")
    return Path(os.environ["CYPIX_DATA"])


@pytest.fixture(scope="session")
def photo():
    """A 96 x 128 photograph of gravel, as uint8."""
    return pytest.importorskip("skimage.data").gravel()[:96, :128]


@pytest.fixture
def tile_bytes(monkeypatch):
    """A function that sets the memory of a tile, and so its size."""
    return lambda size: monkeypatch.setattr(tiles, "TILE_BYTES", size)

"""The radiomics families against the IBSI's consensus values and pyradiomics's."""

import csv
import re
from pathlib import Path

import numpy as np
import pytest

import cypix
from cypix.features import GLDM, GLRLM, GLSZM, NGTDM, FirstOrder, radiomics

IBSI_FAMILIES = {"stat": FirstOrder, "rlm": GLRLM, "szm": GLSZM, "ngt": NGTDM, "ngl": GLDM}
IN_PLANE = {"2D": "separate", "2_5D": "pooled", "3D": None}


def _read(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_the_ibsi_phantom(data):
    phantom, mask = (np.load(data / "ibsi" / f"{name}.npy") for name in ("phantom", "mask"))
    groups = {}
    for row in _read(data / "ibsi" / "other_reference.csv"):
        family = row["tag"].split("_")[0].replace("ih", "stat")
        way = re.search("(2D|2_5D|3D)(_comb)?", row["tag"])
        groups.setdefault((family, *(way.groups() if way else ("3D", None))), []).append(row)
    assert sum(map(len, groups.values())) == 230
    for (family, way, merged), listed in groups.items():
        feature = IBSI_FAMILIES[family](bins=None, **({"combine": "merge"} if merged else {}))
        table = cypix.measure(phantom, feature, mask=mask, volume=True, in_plane=IN_PLANE[way])
        # A family's columns are in the order of the IBSI's table.
        for row, column in zip(listed, feature.columns(), strict=True):
            rounded = float(f"{table[column][0]:.3g}")
            assert abs(rounded - float(row["value"])) <= float(row["tolerance"]), row["tag"]


def _documented_columns():
    """The column that the migration page gives for each of pyradiomics's (class, name)."""
    page = (Path(__file__).parents[2] / "docs" / "migrating.md").read_text(encoding="utf-8")
    pairs = re.findall(r"^\| `(\w+)` \| `(firstorder|gl\w+?m|ngtdm)_(\w+)`", page, re.MULTILINE)
    return {(family, theirs): f"{family}_{ours}" for theirs, family, ours in pairs}


def test_pyradiomics_on_its_brain_scan(data):
    scan = np.load(data / "radiomics" / "brain1.npz")
    image, options = scan["image"], {"labels": scan["mask"], "volume": True}
    table = cypix.measure(image, radiomics(bin_width=25), **options)
    # That run added 2,000 to the values for its energies, and had voxels of this volume.
    table |= cypix.measure(
        image + 2000, FirstOrder(features=["energy", "root_mean_squared"]), **options
    )
    adjusted = {"Kurtosis": lambda x: x + 3, "TotalEnergy": lambda x: x * 0.78125**2 * 6.5}
    columns, listed = _documented_columns(), _read(data / "radiomics" / "brain1.csv")
    assert len(listed) == 93
    for row in listed:
        ours = adjusted.get(row["feature"], float)(table[columns[row["family"], row["feature"]]][0])
        assert ours == pytest.approx(float(row["value"]), rel=1e-9), row

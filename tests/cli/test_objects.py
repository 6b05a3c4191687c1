from pathlib import Path

import numpy as np
import pytest
from commands import assert_row, succeed, table
from rasters import write_geotiff

from cypix.workflows import describe_objects


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(("polarity", "sign"), [("bright", 1), ("dark", -1)])
def test_objects_in_pixels_and_on_the_map(polarity, sign):
    heat = np.full((60, 80), 20, np.float32)
    heat[10:20, 30:50], heat[40:46, 5:12] = 35, 60
    heat[14:16, 38:42] = 36
    write_geotiff("heat.tif", sign * heat)
    np.save("plain.npy", sign * heat)
    succeed(f"objects heat.tif plain.npy --polarity {polarity} -o t.csv --preview view.png")
    first, second, plain, _ = table("t.csv")
    assert_row(first, {"label": 1, "row": 14.5, "column": 39.5, "area": 200})
    assert_row(first, {"top": 10, "left": 30, "bottom": 20, "right": 50})
    assert_row(first, {"peak": sign * 36, "mean": sign * 35.04, "contrast": sign * 15.04})
    assert_row(second, {"x": 101985 + 30 * 8.5, "y": 2826915 - 30 * 43})
    assert (plain["x"], plain["row"]) == ("", "14.5")
    assert Path("view.png").exists()


def test_no_objects_give_a_table_without_rows():
    np.save("flat.npy", np.zeros((30, 30)))
    assert "0 objects" in succeed("objects flat.npy -o t.csv --preview view.png")
    assert Path("t.csv").read_text().startswith("file,band,label,row,column,area")


def test_a_hot_cell_in_a_warm_module():
    heat = np.random.default_rng(0).normal(20, 0.1, (100, 120))
    heat[20:80, 20:100] += 10
    heat[24:36, 24:36] += 15
    np.save("heat.npy", heat)
    succeed("objects heat.npy --nested -o t.csv")
    assert [round(float(row["contrast"])) for row in table("t.csv")] == [10, 15]


def test_invalid_pixels_and_neighbours_are_no_background():
    heat, labels = np.full((20, 30), 5.0), np.zeros((20, 30), np.int64)
    heat[5:10, 5:10], labels[5:10, 5:10] = 9, 7
    heat[:, 11:], labels[:, 11:] = 100, 2**40
    heat[:4], heat[5, 5] = np.nan, np.inf
    found = describe_objects(heat, labels)
    assert found["label"].tolist() == [7, 2**40]
    assert (found["area"].tolist(), found["contrast"].tolist()) == ([24, 16 * 19], [4, 95])
    with pytest.raises(ValueError, match="shape"):
        describe_objects(heat, labels[1:])

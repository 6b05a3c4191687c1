"""Models that a release saved open whole, and give the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest
from released import QUESTIONS, answers, bands

import cypix

VERSION_1 = Path(__file__).with_name("version-1")
ANSWERS = json.loads((VERSION_1 / "answers.json").read_text())
VERSION_2 = VERSION_1.with_name("version-2")
ANSWERS_2 = json.loads((VERSION_2 / "answers.json").read_text())


def test_every_file_has_a_question_and_an_answer():
    assert {path.stem for path in VERSION_1.glob("*.cypix")} == set(QUESTIONS) == set(ANSWERS)


@pytest.mark.parametrize("saved_again", [False, True])
@pytest.mark.parametrize("name", QUESTIONS)
def test_files_of_version_1_keep_their_answers(name, saved_again, tmp_path):
    model = cypix.load(VERSION_1 / f"{name}.cypix")
    if saved_again:
        model.save(tmp_path / "again.cypix")
        model = cypix.load(tmp_path / "again.cypix")
    assert_answers(model, QUESTIONS[name], ANSWERS[name])


@pytest.mark.parametrize("path", sorted(VERSION_2.glob("*.cypix")), ids=lambda path: path.stem)
def test_files_of_version_2_keep_their_answers(path):
    assert_answers(cypix.load(path), QUESTIONS[path.stem], ANSWERS_2[path.stem])


def assert_answers(model, asked, kept):
    found = answers(model, asked)
    for method, expected in kept.items():
        if found[method].dtype.kind == "f":
            np.testing.assert_allclose(found[method], expected, rtol=1e-6, atol=1e-4)
        else:
            assert found[method].tolist() == expected


def test_the_command_keeps_the_bands_that_it_trained_on(tmp_path, monkeypatch):
    tifffile = pytest.importorskip("tifffile")
    pytest.importorskip("rasterio")
    from commands import succeed

    monkeypatch.chdir(tmp_path)
    tifffile.imwrite("four.tif", bands(5, 4, 12), photometric="minisblack", planarconfig="contig")
    succeed(["predict", VERSION_1 / "command-bands.cypix", "four.tif", "-o", "labels.tif"])
    assert tifffile.imread("labels.tif").tolist() == ANSWERS["command-bands"]["predict"]

"""`save` and `load`."""

import io
import json
import os
import pickle
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from model_files import fitted_models, nodes, opened, queries, sealed
from released import pattern

import cypix
from cypix._saving import version1
from cypix.features import Neighbors
from cypix.models import loading

VERSION_1 = Path(__file__).with_name("version-1")


@pytest.fixture(scope="module")
def models():
    return fitted_models()


@pytest.fixture
def path(tmp_path, models):
    models["pixel-features"][0].save(tmp_path / "model.cypix")
    return tmp_path / "model.cypix"


def answers(model, asked):
    return [getattr(model, m)(asked) for m in ("predict", "predict_proba") if hasattr(model, m)]


@pytest.mark.parametrize("name", queries())
def test_a_model_comes_back_whole(models, name, tmp_path):
    model, asked = models[name]
    model.save(tmp_path / "первый.cypix")
    loaded = cypix.load(str(tmp_path / "первый.cypix"))
    for copy in loaded, pickle.loads(pickle.dumps(model)):
        assert repr(copy) == repr(model)
        for found, expected in zip(answers(copy, asked), answers(model, asked), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "первый.cypix").read_bytes()


def test_files_of_version_1_hold_every_class():
    trees = [opened(path.read_bytes())[0] for path in VERSION_1.glob("*.cypix")]
    classes = {node[key] for node, key in nodes(trees) if key == "class"}
    assert classes == {*version1._KINDS, "NeighborIndex"}
    assert set(version1._KINDS.values()) <= set(loading.CLASSES)


def test_the_page_describes_every_kind_and_field(models):
    page = (Path(__file__).parents[2] / "docs" / "model-files.md").read_text(encoding="utf-8")
    names = set(loading.CLASSES)
    for model, _ in models.values():
        model.save(file := io.BytesIO())
        records = [node for node, key in nodes([opened(file.getvalue())[0]]) if key == "fields"]
        names.update(*(record["fields"] for record in records))
    assert not {name for name in names if f"`{name}`" not in page}


@pytest.mark.parametrize("name", ["command-bands", "command-colours", "command-folder"])
def test_the_commands_notes_migrate_and_stay_in_the_metadata(name):
    model = cypix.load(VERSION_1 / f"{name}.cypix")
    assert model.input_ == {"bands": model.metadata_["bands"]}
    assert list(model.class_colors_.values()) == model.metadata_.get("colours", [])
    assert "no held-out scores" in model.summary()


def test_a_texture_model_of_version_1_knows_what_is_novel():
    asked = [pattern(0), np.eye(24)]
    familiar, strange = cypix.load(VERSION_1 / "texture-default.cypix").novelty(asked)
    assert familiar < 1 < strange


def test_a_new_process_loads_without_pickle_or_scipy(path):
    code = (
        "import sys, pickle, cypix; pickle.loads = pickle.load = pickle.Unpickler = None; "
        "print(cypix.load(sys.argv[1]).predict(__import__('numpy').eye(5, dtype='u1')).shape, "
        "'scipy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code, path]).strip() == b"(5, 5) False"


def test_metadata_and_running_sums_are_kept(path, models):
    model = cypix.load(path)
    model.metadata_ = {"names": {1: "Grün", 2: None}, "gain": (1.5, float("inf"))}
    model.save(path)
    assert cypix.load(path).metadata_ == model.metadata_
    rule, table = models["linear"]
    rule.save(path)
    copies = cypix.load(path), pickle.loads(pickle.dumps(rule))
    np.testing.assert_array_equal(*(c.partial_fit(table[:2], ["ash", "elm"]).coef_ for c in copies))


class Trickle(io.RawIOBase):
    """A stream that cannot seek, and gives a few bytes at a time, as a socket may."""

    def __init__(self, content):
        self.source = io.BytesIO(content)

    def read(self, size):
        return self.source.read(min(size, 7))


def test_bytes_and_file_objects_hold_the_same_as_files(path, models):
    model, asked = models["pixel-features"]
    model.save(file := io.BytesIO())
    content = file.getvalue()
    assert content == path.read_bytes()
    with path.open("rb") as opened_file:
        for source in content, memoryview(content), opened_file, Trickle(content):
            np.testing.assert_array_equal(cypix.load(source).predict(asked), model.predict(asked))
        assert not opened_file.closed
    with path.open() as text, pytest.raises(TypeError, match="mode 'rb'"):
        cypix.load(text)


def test_a_model_is_not_saved_under_the_name_of_another_format(models, tmp_path):
    with pytest.raises(ValueError, match=r"no \.csv file"):
        models["linear"][0].save(tmp_path / "table.csv")


@pytest.mark.parametrize("metric", ["euclidean", "hellinger"])
def test_neighbours_are_saved_as_their_training_rows(metric):
    rows = np.random.default_rng(0).random((40, 3))[np.arange(90) % 40]
    model = cypix.KNeighbors(3, metric).fit(rows, np.arange(90) % 4)
    np.testing.assert_allclose(model._fields()["rows"], rows, rtol=1e-15)
    model.save(file := io.BytesIO())
    found = cypix.load(file.getvalue()).kneighbors(rows[::-1] / 2)
    np.testing.assert_array_equal(found, model.kneighbors(rows[::-1] / 2))


def test_every_cut_and_changed_byte_is_refused(path, models):
    models["linear"][0].save(path)
    content = path.read_bytes()
    for at in range(len(content)):
        with pytest.raises(ValueError, match="truncated"):
            cypix.load(content[:at])
        with pytest.raises(ValueError, match=r"altered|newer"):
            cypix.load(content[:at] + bytes([content[at] ^ 1]) + content[at + 1 :])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda content: content + b"\0", "oversized"),
        (lambda content: content[:16] + struct.pack("<Q", 2**60) + content[24:], "oversized"),
        (lambda content: sealed(*opened(content), version=3), "version 3, newer.*upgrade cypix"),
        (lambda content: pickle.dumps(content), "not a cypix model"),
        (lambda _: sealed({"class": "Popen", "settings": {}, "learned": {}}, b""), "unknown class"),
        (lambda _: sealed({"array": "|O", "shape": [1], "start": 0}, bytes(8)), "array of type"),
        (lambda _: sealed({"array": "<f8", "shape": [2**40], "start": 0}, b""), "altered"),
        (lambda _: sealed([], b""), "altered"),
    ],
)
def test_bad_files_say_what_is_wrong(path, change, message):
    path.write_bytes(change(path.read_bytes()))
    with pytest.raises(ValueError, match=message):
        cypix.load(path)


class Threshold:
    def fit(self, X, y):
        self.classes_, self.middle_ = np.unique(y), X.mean()
        return self

    def predict(self, X):
        return self.classes_[(X[:, 0] > self.middle_).astype(int)]


class Mine(Neighbors):
    pass


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (cypix.PixelClassifier(Mine(1)), "holds a Mine.*pickle"),
        (cypix.PixelClassifier(Neighbors(1), Threshold()), "a Threshold"),
    ],
)
def test_foreign_parts_are_refused_but_pickle(path, model, message):
    before = path.read_bytes()
    with pytest.raises(ValueError, match="not fitted"):
        model.save(path)
    with pytest.raises(ValueError, match=message):
        model.fit([[1, 2, 8, 9]], [[1, 1, 2, 2]]).save(path)
    assert path.read_bytes() == before
    assert pickle.loads(pickle.dumps(model)).predict([[0, 9]]).tolist() == [[1, 2]]


def test_a_failed_write_leaves_the_old_file(path, models, monkeypatch):
    def full(_):
        raise OSError("no space left")

    before = path.read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="no space left"):
        models["linear"][0].save(path)
    assert list(path.parent.iterdir()) == [path]
    assert path.read_bytes() == before


@pytest.mark.parametrize("name", ["Derivatives", "GLCM", "RDM", "LTP", "CLBP"])
def test_a_fitted_feature_is_saved_too(path, name, photo):
    feature = getattr(cypix.features, name)().fit([photo])
    feature.save(path)
    np.testing.assert_array_equal(cypix.load(path).transform(photo.T), feature.transform(photo.T))


@pytest.mark.parametrize("lost", ["limits", "edges", "mean", "threshold", "coef", "classes"])
def test_a_file_that_lacks_something_learned_is_refused(path, lost):
    tree, arrays = opened(path.read_bytes())
    learned = json.dumps(tree["fields"])
    assert f'"{lost}"' in learned
    pattern = f'["{lost}",' if f'["{lost}",' in learned else f'"{lost}":'
    tree["fields"] = json.loads(learned.replace(pattern, pattern.replace(lost, "other")))
    path.write_bytes(sealed(tree, arrays, version=2))
    with pytest.raises(ValueError, match="altered"):
        cypix.load(path)


def test_arrays_that_are_unpickled_unaligned_are_mended():
    model, buffers = cypix.LinearDiscriminant().fit(np.eye(4), [0, 0, 1, 1]), []
    message = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b" " + bytes(buffer.raw()))[1:] for buffer in buffers]
    copy = pickle.loads(message, buffers=shifted)
    assert shifted
    assert copy.coef_.flags.aligned
    np.testing.assert_array_equal(copy.coef_, model.coef_)

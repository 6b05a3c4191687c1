"""What every classifier on tables does alike."""

import pickle
import sys
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import cypix
from cypix import ExtendedNeighbors, KNeighbors, LinearDiscriminant
from cypix._core.estimator import clone
from cypix._saving.container import refusing_damage

MODELS = [
    LinearDiscriminant(),
    LinearDiscriminant("least_squares"),
    KNeighbors(),
    KNeighbors(metric="chi_square"),
    ExtendedNeighbors(),
]
X = np.random.default_rng(0).integers(0, 100, (100, 3)).astype(np.float64)
Y = X.argmax(axis=1)


@pytest.fixture(params=MODELS, ids=repr)
def model(request):
    return clone(request.param)


@pytest.mark.filterwarnings("ignore:.*does not inherit from", "ignore:Skipping check")
def test_passes_scikit_learns_checks(model):
    pytest.importorskip("sklearn.utils.estimator_checks").check_estimator(model)


def unaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "disguise",
    [
        unaligned,
        np.asfortranarray,
        np.ma.asarray,
        np.ndarray.tolist,
        lambda array: array[::-1, ::-1].copy()[::-1, ::-1],
        *(lambda array, t=t: array.astype(t) for t in (">f8", ">u2", "i1", "u8", "f2", "g", "O")),
    ],
)
def test_any_layout_or_dtype_acts_as_a_plain_copy(model, disguise):
    expected, table = model.fit(X, Y).predict(X), disguise(X.copy())
    assert_array_equal(model.fit(table, Y).predict(table), expected)
    assert_array_equal(np.asarray(table, float), X)


def test_the_model_keeps_no_view_of_its_input(model):
    table, labels = X.copy(), Y.copy()
    expected = model.fit(table, labels).predict(X)
    table[:], labels[:] = 0, 0
    assert_array_equal(model.predict(X), expected)


@pytest.mark.parametrize(
    "names", [["z", "b", "é"], [2**63, 0, 5], [-1.0, 9, 3], [True, False, True]]
)
def test_labels_keep_their_values_and_dtype(model, names):
    labels = np.array(names, np.uint64 if 2**63 in names else None)[Y]
    assert model.fit(X, labels).predict(X).dtype == labels.dtype
    assert model.score(X, labels) > 0.8


@pytest.mark.parametrize(
    ("table", "labels", "message"),
    [
        (X[:, 0], Y, "Reshape"),
        (X[:0], Y[:0], "0 sample"),
        (X + np.nan, Y, "NaN"),
        (X * 1e200, Y, "beyond"),
        (X.astype(str), Y, "real numbers"),
        (np.ma.masked_less(X, 5), Y, "masked"),
        (X, Y[1:], "99 labels for 100 rows"),
        (X, 0 * Y, "only one class"),
        (X, Y / 2, "continuous"),
        (X, np.array([1, "a"] * 50, object), "all strings"),
        (X, np.c_[Y, Y], "1-D"),
    ],
)
def test_bad_input_says_what_to_change(model, table, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        model.fit(table, labels)


def test_predict_needs_a_fit_of_the_same_columns(model):
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(X)
    with pytest.raises(ValueError, match="expecting 3 features"):
        model.fit(X, Y).predict(X[:, :2])


def test_a_data_frame_must_keep_its_column_order(model, tmp_path):
    frame = pytest.importorskip("pandas").DataFrame(X, columns=["r", "g", "b"])
    model.fit(frame, Y).save(tmp_path / "model")
    assert_array_equal(model.predict(frame), model.predict(X))
    with pytest.raises(ValueError, match="'b' where fit had 'r'"):
        cypix.load(tmp_path / "model").predict(frame[["b", "g", "r"]])
    assert not hasattr(model.fit(X, Y), "feature_names_in_")


def test_survives_a_file_and_a_pickle(model, tmp_path):
    model.fit(X, np.array(["a", "b", "c"], object)[Y]).save(tmp_path / "model")
    for restored in cypix.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert_array_equal(restored.predict(X), model.predict(X))


def alterations(value):
    """(a changed value, whether it must be refused)."""
    yield from ((other, True) for other in ("text", [], -5, np.nan))
    if isinstance(value, np.ndarray):
        for other in value[:-1], value[None], value.astype(complex), value[..., :0]:
            yield other, True
        for fill in 0, 1, -1, 2**62, *([np.nan, 1e38] if value.dtype.kind == "f" else []):
            yield np.full_like(value, fill), np.isnan(fill)
        yield value[::-1].copy(), False


def test_altered_fields_are_refused_or_harmless(model):
    fields = model.fit(X, Y)._fields()
    for name, value in fields.items():
        for other, must_refuse in alterations(value):
            damaged = clone(model)
            try:
                with refusing_damage("it"):
                    damaged._restore(fields | {name: other})
            except ValueError:
                continue
            assert not must_refuse, (name, other)
            assert np.isin(damaged.predict(X), damaged.classes_).all()


def test_a_refit_is_seen_whole_or_not_at_all(model):
    sets = [(X, Y), (X[:50] + 30, np.arange(50) % 4 + 5)]
    answers = [model.fit(*each).predict(X).tolist() for each in sets]
    refits = threading.Thread(target=lambda: [model.fit(*each) for each in sets * 20])
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    refits.start()
    try:
        while refits.is_alive():
            assert model.predict(X).tolist() in answers
    finally:
        sys.setswitchinterval(interval)
        refits.join()


def test_a_failed_refit_changes_nothing(model):
    expected = model.fit(X, Y).predict(X)
    with pytest.raises(ValueError, match="one class"):
        model.fit(X[:, :2], 0 * Y)
    assert_array_equal(model.predict(X), expected)

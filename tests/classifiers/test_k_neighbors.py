import itertools
from concurrent.futures import ThreadPoolExecutor

import neighbor_twins as twins
import numpy as np
import pytest
from hypothesis import given
from neighbor_twins import METRICS, problems
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import cKDTree

from cypix import KNeighbors, edit_neighbors
from cypix.classifiers import _index


def assert_equals_twin(X, y, queries, k, metric):
    model, classes = KNeighbors(k, metric).fit(X, y), np.unique(y)
    model._check_state()
    results = model.predict(queries), model.predict_proba(queries), *model.kneighbors(queries)
    for query, label, shares, distances, rows in zip(queries, *results, strict=True):
        sums = twins.sums_of_terms(query, X, metric)
        votes = twins.votes(sums, y, k, classes)
        assert label == classes[votes.index(max(votes))]
        assert shares.tolist() == [float(vote / k) for vote in votes]
        assert_array_equal(rows, np.argsort(sums, kind="stable")[:k])
        roots = {"euclidean": np.sqrt(sums), "hellinger": np.sqrt(sums / 2)}
        assert_array_equal(distances, roots.get(metric, sums)[rows])


@pytest.mark.parametrize("metric", METRICS)
@given(problem=problems())
def test_equals_brute_force(metric, problem):
    assert_equals_twin(*problem, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_every_small_size(metric):
    rng = np.random.default_rng(0)
    for rows in range(2, 70):
        X = rng.integers(0, 9, (rows + 2, 1 + rows % 35))
        assert_equals_twin(X[2:], np.arange(rows) % 2, X[:2], rows if rows % 3 else 1, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_wide_histograms(metric):
    rng = np.random.default_rng(0)
    X = rng.multinomial(200, rng.dirichlet(np.full(1000, 0.1)), 103) / 200
    assert_equals_twin(X[3:], np.arange(100) % 7, X[:3], 5, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_queries_far_from_every_row(metric):
    X = np.random.default_rng(0).random((200, 3))
    queries = X[:28] * np.logspace(-135, 135, 28)[:, None]
    assert_equals_twin(
        X, np.arange(200) % 3, np.r_[queries, X[:9] * np.logspace(4, 20, 9)[:, None]], 3, metric
    )


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("k", [3, 197])
def test_a_few_rows_far_from_all_others(metric, k):
    X = np.random.default_rng(0).random((200, 3))
    X[:7, 0] = 1e11, 1e13, 2e13, 1e20, 3e20, 1e30, 1e130
    assert_equals_twin(X, np.arange(200) % 3, np.r_[X[:12], X[:12] * 0.7], k, metric)


@pytest.mark.parametrize("metric", METRICS)
def test_a_huge_value_leaves_other_queries_few_candidates(metric, monkeypatch):
    X = np.random.default_rng(0).random((2_000, 4))
    X[0, 1] = 1e20
    decided, decide = [], _index.kernels.decide

    def counting(*arguments):
        decided.append(arguments[5].clip(0).sum())
        decide(*arguments)

    monkeypatch.setattr(_index.kernels, "decide", counting)
    KNeighbors(5, metric).fit(X, np.arange(2_000) % 2).predict(X[1:101])
    assert sum(decided) < 100 * 10


@pytest.mark.parametrize(("metric", "p"), [("euclidean", 2), ("manhattan", 1)])
@pytest.mark.parametrize("side", [1, 3, 5])
def test_distances_equal_scipys_on_a_photograph(photo, side, metric, p):
    X = sliding_window_view(photo, (side, side)).reshape(-1, side * side).astype(np.float32)
    train, queries = X[::2], X[1::10]
    model = KNeighbors(5, metric).fit(train, np.arange(len(train)) % 3)
    assert_allclose(model.kneighbors(queries)[0], cKDTree(train).query(queries, 5, p=p)[0], 1e-15)


def test_a_tie_goes_to_the_lowest_class_in_either_row_order():
    assert KNeighbors(1).fit([[1, 0], [0, 1]], [7, 4]).predict([[0, 0]]) == [4]
    assert KNeighbors(1).fit([[0, 1], [1, 0]], [4, 7]).predict([[0, 0]]) == [4]


@pytest.mark.parametrize("metric", METRICS)
def test_rows_that_are_permutations_of_each_other_all_tie(metric):
    X = np.array(list(itertools.permutations([0.1, 0.7, 1.3, 2.9, 17.0, 0.003])))
    model = KNeighbors(1, metric).fit(X, np.arange(720) < 180)
    assert model.predict_proba(np.full((1, 6), 0.4)).tolist() == [[0.75, 0.25]]


def test_features_near_a_million_that_differ_by_a_hundredth():
    X = np.r_[1e6 + 0.01 * np.arange(500), -1e6 - 0.01 * np.arange(500)][:, None] * np.ones(20)
    _, rows = KNeighbors(1).fit(X, np.arange(1000) % 2).kneighbors(X + 0.004)
    assert_array_equal(rows[:, 0], np.arange(1000))


def test_equal_rows_are_searched_once():
    X = np.arange(100_000)[:, None] % 4
    model = KNeighbors().fit(X, np.arange(100_000) % 5 == 0)
    assert len(model.index_.points_) == 8
    assert model.predict_proba([[1.5]]).tolist() == [[0.8, 0.2]]


def test_workers_threads_and_batches_change_nothing():
    rng = np.random.default_rng(0)
    X, queries = rng.integers(0, 2, (3000, 12)), rng.integers(0, 3, (25_000, 12)) / 2
    model, done = KNeighbors().fit(X, rng.integers(0, 3, 3000)), []
    whole = model.predict_proba(queries, workers=2, progress=done.append)
    assert len(done) > 2
    assert done == sorted(done)
    assert done[-1] == 1
    with ThreadPoolExecutor(3) as pool:
        parts = list(pool.map(model.predict_proba, np.array_split(queries, 7)))
    assert_array_equal(np.concatenate(parts), whole)


def test_many_classes():
    X = np.arange(3000.0)[:, None]
    assert_array_equal(KNeighbors(1).fit(X, np.arange(3000)).predict(X + 0.5), np.arange(3000))


def test_settings_changed_after_fit():
    model = KNeighbors(1).fit([[-1], [1], [2]], [0, 1, 1])
    assert model.set_params(k=3, metric="chi_square").predict([[-1]]) == [1]
    with pytest.raises(ValueError, match="only 3 training rows"):
        model.set_params(k=4).predict([[0]])
    with pytest.raises(ValueError, match="k must be"):
        model.set_params(k=0).predict([[0]])


@pytest.mark.parametrize("metric", ["hellinger", "chi_square"])
def test_histogram_metrics_refuse_negative_values(metric):
    with pytest.raises(ValueError, match="Negative values"):
        KNeighbors(1, metric).fit([[-1], [1]], [0, 1])
    with pytest.raises(ValueError, match="Negative values"):
        KNeighbors(1, metric).fit([[0], [1]], [0, 1]).predict([[-1]])


@pytest.mark.parametrize("metric", ["euclidean", "chi_square"])
@given(problem=problems(80))
def test_editing_equals_brute_force(metric, problem):
    X, y, _, k = problem
    classes = np.unique(y)
    votes = [twins.votes(*twins.others(X, y, row, metric), k, classes) for row in range(len(y))]
    kept = classes[[each.index(max(each)) for each in votes]] == y
    edited = edit_neighbors(X, y, k, metric=metric)
    assert_array_equal(edited[0], X[kept], strict=True)
    assert_array_equal(edited[1], y[kept], strict=True)


def test_editing_needs_k_other_rows():
    with pytest.raises(ValueError, match="only 2 other rows"):
        edit_neighbors([[0], [1], [2]], [0, 1, 1])

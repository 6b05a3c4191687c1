"""Held-out scores, `evaluate`, and the check of an image's scale."""

import numpy as np
import pytest

from cypix import KNeighbors, LinearDiscriminant, PixelClassifier
from cypix.features import LBP, BoxMeans, Feature, Neighbors


class Position(Feature):
    """The pixel's value, which the tests make its column, with a reach of 10."""

    def columns(self):
        return ["column"]

    def halo(self):
        return 10, 10

    def describe_pixels(self, tile):
        return tile.pixels[tile.core][None]


class Named(np.ndarray):
    """Labels as a file of polygons gives them."""

    blanks_masked = True


def named(labels, names):
    array = np.array(labels).view(Named)
    array.class_names = names
    return array


def test_whole_strokes_are_held_out_and_kept_apart_by_the_reach():
    folds = []

    class Spy(LinearDiscriminant):
        def fit(self, X, y):
            self.seen = X[y == 1, 0]
            return super().fit(X, y)

        def predict(self, X):
            folds.append((self.seen, X[:, 0]))
            return super().predict(X)

    image, labels = np.indices((20, 200))[1], np.zeros((20, 200), int)
    labels[2:5, 0:30] = labels[2:5, 36:70] = labels[2:5, 100:130] = 1
    labels[15:18, 150:] = 2
    report = PixelClassifier(Position(), Spy()).fit(image, labels, unlabeled=0).held_out_
    assert report.support.tolist() == [(labels == 1).sum(), 0]
    assert report.untested.tolist() == [2]
    assert sorted((tested.min(), tested.max()) for _, tested in folds) == [
        (0, 29),
        (36, 69),
        (100, 129),
    ]
    assert min(np.abs(seen[:, None] - tested).min() for seen, tested in folds) == 11


def test_images_that_differ_by_chance_get_no_flattering_score():
    rng, truth = np.random.default_rng(0), np.indices((20, 20))[1] // 10
    pictures = [rng.normal(0, 0.01, truth.shape) + rng.normal(size=2)[truth] for _ in range(30)]
    model = PixelClassifier(Neighbors(1), KNeighbors()).fit(pictures, [truth] * 30)
    assert model.score(pictures, [truth] * 30) > 0.85
    assert model.held_out_.accuracy < 0.7


def test_a_failed_held_out_fit_is_reported():
    class Greedy(LinearDiscriminant):
        def fit(self, X, y):
            if len(X) < 8:
                raise ValueError("too few rows")
            return super().fit(X, y)

    model = PixelClassifier(Neighbors(1), Greedy())
    model.fit([np.array([[1, 2, 8, 9]])] * 2, [np.array([[1, 1, 2, 2]])] * 2)
    assert "too few rows" in str(model.held_out_)


def test_unseen_classes_are_errors_and_blanks_are_not():
    image = np.array([[1, 1, 9, 9]])
    model = PixelClassifier(Neighbors(1)).fit(image, [[1, 0, 2, 255]], unlabeled=[0, 255])
    assert model.score(image, [[1, 0, 2, 255]]) == 1
    report = model.evaluate(image, [[1, 1, 2, 7]])
    assert (report.accuracy, report.unknown.tolist()) == (0.75, [7])
    with pytest.raises(ValueError, match="give unlabeled=-1"):
        model.score(image, [[1, -1, 2, 2]])
    assert model.score(image, [[1, -1, 2, 2]], unlabeled=None) == 0.75
    assert model.evaluate(image, [[1, 1, 2, 2]], mask=[[1, 0, 1, 1]]).support.tolist() == [1, 2]


def test_classes_are_matched_by_name():
    pictures = [np.array([[1, 5]]), np.array([[5, 9]])]
    labels = [named([[1, 2]], {1: "crop", 2: "sand"}), named([[1, 2]], {1: "sand", 2: "snow"})]
    model = PixelClassifier(Neighbors(1)).fit(pictures, labels)
    assert model.class_names_ == {1: "crop", 2: "sand", 3: "snow"}
    report = model.evaluate([[9, 1]], named([[2, 1]], {1: "lake", 2: "snow"}))
    assert (report.accuracy, report.names[-1], report.recall[2]) == (0.5, "lake", 1)


def test_another_scale_is_refused_if_the_features_depend_on_gain():
    truth = np.indices((40, 40))[1] // 20
    image = np.random.default_rng(0).random(truth.shape) + truth
    model = PixelClassifier(BoxMeans()).fit(image, truth)
    with pytest.raises(ValueError, match="over 30 times the training images' range"):
        model.predict(image * 255)
    with pytest.raises(ValueError, match="over 30 times"):
        model.score(image * 255, truth)
    model.predict(np.where(image == image.max(), 1e9, image))
    PixelClassifier(LBP(window=5)).fit(image, truth).predict(image * 255)
    lazy = model.predict(pytest.importorskip("dask.array").from_array(image * 255, 20))
    with pytest.raises(ValueError, match="over 30 times"):
        lazy.compute(scheduler="synchronous")


def test_a_feature_of_ones_own_and_a_box_filter_work_in_volumes():
    class Mean(Feature):
        def __init__(self, window=(3, 1, 1)):
            self.window = window

        def columns(self):
            return ["mean"]

        def describe_image(self, band):
            return [band.read().values.mean()]

    truth = np.indices((6, 5, 8))[0] // 3
    stack = np.random.default_rng(0).normal(truth, 0.5)
    plain, smoothed = (
        PixelClassifier(Mean(), volume=True, smoothing=side).fit(stack, truth).predict_proba(stack)
        for side in (1, 3)
    )
    np.testing.assert_allclose(smoothed[2, 2, 0], plain[1:4, 1:4, :2].mean((0, 1, 2)), atol=1e-6)


def test_a_polygon_that_is_nearly_all_of_its_class_is_never_held_out():
    labels = np.zeros((60, 90), np.uint8)
    labels[:40, :40], labels[55:58, :3] = 1, 1
    labels[:15, 50:], labels[22:37, 50:], labels[44:59, 50:] = 2, 2, 2
    image = np.random.default_rng(0).normal(np.where(labels == 1, 0.0, 4.0))
    model = PixelClassifier(Neighbors(1), LinearDiscriminant())
    report = model.fit(image, labels, unlabeled=0).held_out_
    assert report.confusion[0].sum() < 20
    assert report.accuracy > 0.9

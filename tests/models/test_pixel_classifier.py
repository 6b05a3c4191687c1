"""`PixelClassifier` on given features, against a classifier fitted to the whole feature table."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scenes import stripes
from scipy.ndimage import uniform_filter
from strategies import generators, images, masks

from cypix import KNeighbors, LinearDiscriminant, PixelClassifier, features
from cypix.features import BoxMeans, Neighbors

FEATURES = {
    "neighbors": Neighbors(3),
    "sorted": Neighbors(3, sort=True),
    "means": [BoxMeans(), features.LocalDifferences()],
    "glcm": features.GLCM(window=5, bins=8),
    "rdm": features.RDM(window=5, bins=8),
    "lbp": features.LBP(window=7),
    "ltp": features.LTP(window=7),
    "clbp": features.CLBP(window=9),
    "mrelbp": features.MRELBP(window=25),
    "scales": [features.Derivatives(3), features.Derivatives(9), features.GrayLevels((5, 3))],
}


@pytest.fixture(scope="module")
def scene():
    return stripes(40)


def table_of(model, image, mask=None):
    """The features that the model sees, with its training means for undefined ones."""
    cube = model.bank_.cube(model.bank_.accepted(image, mask)[0])
    return np.where(np.isnan(cube), model.means_, cube).reshape(-1, cube.shape[2])


@pytest.mark.parametrize("labelled", [1, 0.5, 0.05])
@pytest.mark.parametrize("feature", [Neighbors(1), Neighbors(5), Neighbors(7, cross=True)])
@pytest.mark.parametrize("offset", [0, 60_000])
def test_least_squares_weights_equal_the_pseudo_inverse(photo, feature, labelled, offset):
    rng = np.random.default_rng(0)
    image, mask = photo.astype(np.uint16) + offset, rng.random(photo.shape) < 0.99
    labels = (1 + (uniform_filter(photo, 7) > 125)) * (rng.random(photo.shape) < labelled)
    model = PixelClassifier(feature, LinearDiscriminant("least_squares"))
    rule = model.fit(image, labels, unlabeled=0, mask=mask).classifier_
    rows = feature.map(photo, mask=mask)[mask & (labels > 0)]
    weights = np.linalg.pinv(np.c_[rows, np.ones(len(rows))]) @ (
        2 * labels[mask & (labels > 0)] - 3
    )
    np.testing.assert_allclose(rule.coef_[0], weights[:-1], rtol=1e-6, atol=1e-11)
    np.testing.assert_allclose(rule.intercept_ + offset * rule.coef_.sum(), weights[-1], rtol=1e-6)


def test_dense_labels_of_several_classes_and_images_fit_as_their_table(scene, tile_bytes):
    pictures, truths = [scene[0], scene[0][5:, 20:].T], [scene[1], scene[1][5:, 20:].T]
    table = np.concatenate([Neighbors(5).map(each).reshape(-1, 25) for each in pictures])
    expected = LinearDiscriminant().fit(table, np.concatenate([t.ravel() for t in truths]))
    tile_bytes(50_000)
    found = PixelClassifier(Neighbors(5)).fit(pictures, truths, workers=2).classifier_
    np.testing.assert_allclose(found.coef_, expected.coef_, rtol=1e-7, atol=1e-12)
    np.testing.assert_allclose(found.intercept_, expected.intercept_, rtol=1e-7)


@pytest.mark.parametrize("classes", [2, 3, 7])
@pytest.mark.parametrize("name", FEATURES)
def test_folded_weights_predict_as_the_table_does(scene, name, classes, tile_bytes):
    image = scene[0]
    labels = 1 + np.indices(image.shape)[1] * classes // image.shape[1]
    mask = np.random.default_rng(0).random(image.shape) < 0.995
    mask[10:20, 30:42] = np.eye(10, 12)
    model = PixelClassifier(FEATURES[name]).fit(image, labels)
    for each in None, mask:
        kept = np.ones(image.shape, bool) if each is None else each
        table = table_of(model, image, each)[kept.ravel()]
        tile_bytes(16_000_000)
        shares, found = model.predict_proba(image, mask=each), model.predict(image, mask=each)
        expected = model.classifier_.predict_proba(table)
        np.testing.assert_allclose(shares[kept], expected, atol=1e-6)
        clear = np.diff(np.sort(expected))[:, -1] > 1e-6
        np.testing.assert_array_equal(found[kept][clear], model.classifier_.predict(table)[clear])
        tile_bytes(200_000)
        np.testing.assert_array_equal(model.predict_proba(image, mask=each, workers=2), shares)


@given(st.data(), images(max_side=40), st.sampled_from([1, 3, 5, 11]), st.booleans(), generators)
def test_one_scan_has_the_signs_of_exact_scores(data, image, side, cross, rng):
    mask = data.draw(masks(image.shape))
    dtype = data.draw(st.sampled_from(["?", "i1", "u2", "f4", "i8"]))
    classes = np.array([0, 1] if dtype == "?" else [3, 100] if dtype == "u2" else [-7, 5], dtype)
    model = PixelClassifier(Neighbors(side, cross=cross))
    model.fit(np.array([[0, 1, 1, 0]], image.dtype), classes[None, [0, 1, 1, 0]])
    rule, table = model.classifier_, table_of(model, image, mask)
    rule.coef_ = rng.normal(size=rule.coef_.shape) * 10.0 ** rng.integers(-20, 20)
    # One pixel lies on the threshold, to the last bit, and others lie near it.
    rule.intercept_ = np.zeros(1)
    rule.intercept_ = -rng.choice(rule.decision_function(table), 1)
    model.spans_ = None  # the weights are no longer those of the training image's scale
    found, kept = model.predict(image, mask=mask), np.s_[:] if mask is None else mask.ravel()
    assert found.dtype == dtype
    np.testing.assert_array_equal(np.asarray(found).ravel()[kept], rule.predict(table)[kept])


@pytest.mark.parametrize(
    "name", ["cypix.KNeighbors", "sklearn.tree.DecisionTreeClassifier", "sklearn.svm.LinearSVC"]
)
def test_other_classifiers_plug_in(scene, name):
    module, kind = name.rsplit(".", 1)
    classifier = getattr(pytest.importorskip(module), kind)()
    image, _, strokes = scene
    model = PixelClassifier(BoxMeans(), classifier).fit(image / 255, strokes, unlabeled=0)
    expected = model.classifier_.predict(table_of(model, image / 255)).reshape(image.shape)
    np.testing.assert_array_equal(model.predict(image / 255), expected)
    np.testing.assert_allclose(model.predict_proba(image / 255).sum(axis=2), 1, rtol=1e-6)
    assert not hasattr(classifier, "classes_")


class Recorder(KNeighbors):
    def fit(self, X, y):
        self.seen_ = X, y
        return super().fit(X, y)


def test_the_sample_is_bounded_for_each_class_and_the_same_in_any_tiles(scene, tile_bytes):
    image, labels = scene[0], scene[1].copy()
    labels[0, :5] = 9
    model = PixelClassifier(Neighbors(3), Recorder(), max_samples=50)
    table, classes = model.fit(image, labels).classifier_.seen_
    assert np.unique(classes, return_counts=True)[1].tolist() == [50, 50, 50, 5]
    tile_bytes(20_000)
    np.testing.assert_array_equal(model.fit(image, labels, workers=2).classifier_.seen_[0], table)


def test_smoothing_averages_the_valid_pixels_probabilities(scene):
    image, truth, _ = scene
    mask = np.random.default_rng(0).random(image.shape) < 0.9
    raw, smooth = (PixelClassifier(BoxMeans(), smoothing=side).fit(image, truth) for side in (1, 5))
    sums = uniform_filter(
        np.nan_to_num(raw.predict_proba(image, mask=mask)), (5, 5, 1), mode="constant"
    )
    found = smooth.predict_proba(image, mask=mask)
    np.testing.assert_allclose(
        found[mask], sums[mask] / sums[mask].sum(1, keepdims=True), atol=1e-6
    )
    np.testing.assert_array_equal(smooth.predict(image, mask=mask)[mask], 1 + found[mask].argmax(1))


@pytest.mark.parametrize("name", FEATURES)
def test_cropping_changes_no_prediction_away_from_the_cut(scene, name):
    image, truth = scene[0] / 7, scene[1]
    model = PixelClassifier(FEATURES[name]).fit(image, truth)
    whole, part = model.predict_proba(image), model.predict_proba(image[:, 30:100])
    np.testing.assert_array_equal(part[:, 25:-25], whole[:, 55:75])


def test_invalid_pixels_are_left_out_and_marked(scene):
    image, truth, _ = scene
    mask = np.random.default_rng(0).random(image.shape) < 0.9
    model = PixelClassifier(Neighbors(3)).fit(image / 1, truth, mask=mask)
    other = PixelClassifier(Neighbors(3)).fit(
        np.where(mask, image, np.nan), np.where(mask, truth, 7)
    )
    np.testing.assert_allclose(other.classifier_.coef_, model.classifier_.coef_)
    for form in (
        np.where(mask, image, np.nan),
        np.ma.MaskedArray(np.where(mask, image, 1e30), ~mask),
    ):
        np.testing.assert_array_equal(model.predict(form).mask, ~mask)
        np.testing.assert_array_equal(model.predict(form), model.predict(image / 1, mask=mask))
        np.testing.assert_array_equal(np.isnan(model.predict_proba(form)).all(axis=2), ~mask)


def test_colour_tells_apart_what_grey_cannot():
    image = np.random.default_rng(0).integers(0, 40, (20, 20, 3), np.uint8)
    labels = np.indices((20, 20))[1] < 10
    image[labels, 0] += 100
    image[~labels, 2] += 100
    model = PixelClassifier(Neighbors(1), channel_axis=-1).fit(image, labels)
    np.testing.assert_array_equal(model.predict(image), labels)
    assert model.get_feature_names_out()[2] == "channel2_neighbor_+0+0"


@pytest.mark.parametrize(
    ("labels", "options", "classes"),
    [
        ([False, True, True, False], {}, [False, True]),
        ([0, 255, 255, 0], {}, [0, 255]),
        ([0, 1, 2, 2], {"unlabeled": 0}, [1, 2]),
        ([0, 1, 2, 2], {"unlabeled": None}, [0, 1, 2]),
        ([-1, 0, 2, 2], {"unlabeled": -1}, [0, 2]),
        ([np.nan, 1, 2, 2], {}, [1, 2]),
    ],
)
def test_which_labels_are_classes(labels, options, classes):
    model = PixelClassifier(Neighbors(1)).fit([[1, 5, 9, 8]], [labels], **options)
    assert model.classes_.tolist() == classes
    assert model.predict([[1]]).dtype == np.asarray(labels).dtype


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ([[0, 1, 2]], "give unlabeled=0"),
        ([[4, 4, 4]], "only one class, 4"),
        ([[1, 2]], r"labels has shape \(1, 2\)"),
        ([[1, 1.5, 2]], "whole numbers"),
        ([["a", "b", "b"]], "labels must hold booleans, integers or floats"),
        ([np.ones((1, 3))] * 2, "2 label images for 1 images"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises((TypeError, ValueError), match=message):
        PixelClassifier(Neighbors(1)).fit([[1, 5, 9]], labels)


def test_bad_settings_and_images(scene):
    image, truth, _ = scene
    with pytest.raises(ValueError, match="not fitted yet: call fit"):
        PixelClassifier().predict(image)
    with pytest.raises(TypeError, match="features must be an instance"):
        PixelClassifier("lbp").fit(image, truth)
    with pytest.raises(TypeError, match="classifier must be an object"):
        PixelClassifier(classifier=KNeighbors).fit(image, truth)
    with pytest.raises(ValueError, match="over 1024 classes"):
        PixelClassifier().fit(image, 1 + np.arange(image.size).reshape(image.shape))
    model = PixelClassifier(Neighbors(3)).fit(image, truth)
    with pytest.raises(ValueError, match="float pixels, but training had uint8"):
        model.predict(image / 255)
    with pytest.raises(ValueError, match="training had no channels"):
        model.predict(np.dstack([image] * 3))
    model = PixelClassifier(Neighbors(3), channel_axis=2).fit(np.dstack([image] * 3), truth)
    with pytest.raises(ValueError, match="4 channels, but training had 3"):
        model.predict(np.dstack([image] * 4))


def test_a_failed_fit_leaves_the_model_as_it_was(scene):
    image, truth, _ = scene
    model = PixelClassifier(Neighbors(3)).fit(image, truth)
    before = model.predict(image)
    with pytest.raises(ValueError, match="only one class"):
        model.fit(image, truth * 0 + 1)
    np.testing.assert_array_equal(model.predict(image), before)


def test_grid_search_finds_the_wider_window():
    rng = np.random.default_rng(0)
    truths = [np.indices((30, 20 + i))[0] > 14 for i in range(4)]
    pictures = [truth + rng.normal(size=truth.shape) for truth in truths]
    grid_search = pytest.importorskip("sklearn.model_selection").GridSearchCV
    search = grid_search(PixelClassifier(Neighbors()), {"features__size": [1, 5]}, cv=2)
    assert search.fit(pictures, truths).best_params_ == {"features__size": 5}
    assert [each.shape for each in search.predict(pictures)] == [t.shape for t in truths]

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import cypix
from cypix import TextureClassifier
from cypix.classifiers import _kernel_ridge
from cypix.classifiers._feature_space import FeatureSpace
from cypix.features import CLBP, GLCM, LBP, LTP, MRELBP, RDM, Neighbors

NAMES = ["brick", "grass", "gravel"]


@pytest.fixture(scope="module")
def pictures():
    return [getattr(pytest.importorskip("skimage.data"), name)() for name in NAMES]


def patches(pictures, top, count=4, side=80):
    """`count` patches of each picture, and their labels."""
    images = [p[top : top + side, 100 * i :][:, :side] for p in pictures for i in range(count)]
    return images, np.repeat(NAMES[: len(pictures)], count)


@pytest.fixture(scope="module")
def training(pictures):
    return patches(pictures, 0)


@pytest.fixture(scope="module")
def unseen(pictures):
    return patches(pictures, 300, 3)


@pytest.fixture(scope="module")
def model(training):
    return TextureClassifier().fit(*training)


def test_labels_unseen_patches(model, unseen):
    images, labels = unseen
    assert_array_equal(model.predict(images), labels)
    assert_array_equal(model.predict(np.stack(images)), labels)
    assert model.predict(images[4]).tolist() == ["grass"]
    probabilities = model.predict_proba(images)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], labels)


@pytest.mark.parametrize("angle", [20, 45, 120])
def test_rotation(model, pictures, angle):
    turned = [ndimage.rotate(p[250:450, :200], angle, reshape=False) for p in pictures]
    assert model.predict([image[50:150, 50:150] for image in turned]).tolist() == NAMES


def test_quarter_turns_exact_gains_and_pixel_types_change_no_feature(model, unseen):
    image = unseen[0][0]
    forms = [np.rot90(image), image.T, image.astype(np.uint16) * 200 + 900, image / 256 - 0.5]
    assert_array_equal(model.transform(forms), model.transform([image] * 4))


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image / np.float32(255),
        lambda image: (0.5 * image + 40).astype(np.uint8),
        lambda image: np.clip(1.3 * image - 10, 0, 255).astype(np.uint8),
        lambda image: (image * np.linspace(0.6, 1, image.shape[1])).astype(np.uint8),
    ],
    ids=["floats", "dim", "bright", "uneven"],
)
def test_changed_light(model, unseen, change):
    assert model.score([*map(change, unseen[0])], unseen[1]) == 1


def test_training_images_may_mix_pixel_types(model, training):
    images, labels = training
    mixed = [[image, image * np.uint16(257), image / 256][i % 3] for i, image in enumerate(images)]
    other = TextureClassifier().fit(mixed, labels)
    assert_allclose(other.predict_proba(images), model.predict_proba(images))


@pytest.mark.parametrize("features", [LTP(), GLCM(), [LBP(), RDM()]], ids=repr)
def test_features_that_depend_on_the_scale_refuse_another_type(training, features):
    images, labels = training
    with pytest.raises(ValueError, match="float pixels, but training had uint8"):
        TextureClassifier(features).fit(images, labels).predict(images[0] / 255)
    with pytest.raises(ValueError, match="mix float and uint8"):
        TextureClassifier(features).fit([images[0] / 255, *images[1:]], labels)


def test_pixels_are_compared_with_frozen_means_and_so_refuse_another_type(photo):
    model = cypix.PixelClassifier(CLBP()).fit(photo[:20, :20], np.tri(20, dtype=bool))
    with pytest.raises(ValueError, match="float pixels, but training had uint8"):
        model.predict(photo / 255)


def test_any_sizes(model, pictures):
    for rows, columns in ((48, 300), (200, 64), (212, 512)):
        assert model.predict([p[300:][:rows, :columns] for p in pictures]).tolist() == NAMES
    tiny = [pictures[0][:rows, :columns] for rows, columns in ((1, 1), (1, 50), (3, 2), (9, 9))]
    assert_allclose(model.predict_proba([*tiny, np.zeros((30, 30))]).sum(axis=1), 1)


def test_small_images_get_small_rings(pictures):
    model = TextureClassifier().fit(*patches(pictures, 0, 5, side=10))
    assert repr(model.features_) == "[CLBP()]"


def test_one_image_a_class(pictures, unseen):
    assert TextureClassifier().fit(*patches(pictures, 0, 1, side=128)).score(*unseen) == 1


def test_more_images_than_exemplars_all_count(training, unseen, monkeypatch):
    monkeypatch.setattr(_kernel_ridge, "MAX_EXEMPLARS", 6)
    model = TextureClassifier().fit(*training)
    assert model.score(*unseen) == 1
    assert model.held_out_.support.tolist() == [4, 4, 4]


def test_a_mask_hides_what_it_covers(model, unseen):
    brick, grass = unseen[0][0], unseen[0][3]
    both, left = np.hstack([brick, grass]), np.tile(np.arange(160) < 80, (80, 1))
    expected = model.transform([brick, grass])
    assert_array_equal(model.transform([both, both], mask=[left, ~left]), expected)
    hidden = [np.where(left, both, np.nan), np.ma.masked_array(both, left)]
    assert_array_equal(model.transform(hidden), expected)


def test_training_sees_nothing_under_a_mask(training):
    (images, labels), mask = training, np.tri(80, k=30, dtype=bool)
    one, other = (
        TextureClassifier().fit([np.where(mask, i, blank) for i in images], labels, mask=mask)
        for blank in (0, 255)
    )
    assert_array_equal(one.predict_proba(images), other.predict_proba(images))


def test_a_mask_too_narrow_for_the_wide_rings_leaves_the_others(model, unseen):
    narrow = np.tile(np.arange(80) % 16 > 0, (80, 1))
    assert model.score(*unseen, mask=narrow) == 1


@pytest.mark.parametrize("axis", [0, -1])
def test_colour_tells_equal_textures_apart(pictures, axis):
    def tinted(top):
        greys = patches(pictures[2:], top, 3, side=40)[0]
        tints = ([1, 0.5, 0.25], [0.25, 0.5, 1])
        return [np.stack([grey * t for t in tint], axis) for tint in tints for grey in greys]

    labels = [7, 7, 7, -1, -1, -1]
    model = TextureClassifier(channel_axis=axis).fit(tinted(0), labels)
    assert model.predict([3 * image + 20 for image in tinted(200)]).tolist() == labels
    assert model.get_feature_names_out()[[0, -1]].tolist() == [
        "channel0_clbp_8_1_s0_m0_c0",
        "channel2_spread",
    ]
    with pytest.raises(ValueError, match="training had 3 channels"):
        model.predict(pictures[0])


def test_transform_is_the_named_table_of_the_features(model, training):
    images, labels = training
    table, features = model.transform(images), model.features_
    assert model.get_feature_names_out().tolist() == [c for f in features for c in f.columns()]
    assert_array_equal(TextureClassifier().fit_transform(images, labels, workers=2), table)


def test_given_features_are_used_as_they_are(training, unseen):
    features = [GLCM(bins=16), LBP(), MRELBP((2,))]
    model = TextureClassifier(features).fit(*training)
    expected = np.hstack([f.fit(training[0]).transform(unseen[0]) for f in features])
    assert_array_equal(model.transform(unseen[0]), expected)
    assert model.score(*unseen) == 1


def with_hot_pixels(image):
    frame = image.astype(np.uint16)
    frame[10::9, 20], frame[30, 40:42] = 65_535, 40_000
    return frame


def in_a_spotlight(image):
    y, x = np.indices(image.shape) / len(image)
    return image * (1 - 1.3 * ((y - 0.5) ** 2 + (x - 0.4) ** 2))


@pytest.mark.parametrize(
    "spoil",
    [
        with_hot_pixels,
        in_a_spotlight,
        lambda image: image + np.random.default_rng(0).normal(0, 8, image.shape),
        lambda image: ndimage.gaussian_filter(image, 1),
        lambda image: ndimage.zoom(image, 0.75),
        lambda image: ndimage.zoom(image, 1.35),
        lambda image: np.where(np.random.default_rng(0).random(image.shape) < 0.1, np.nan, image),
    ],
    ids=["hot pixels", "spotlight", "noise", "blur", "smaller", "larger", "dropouts"],
)
def test_bears_what_cameras_do(model, unseen, spoil):
    assert model.score([*map(spoil, unseen[0])], unseen[1]) == 1


@pytest.mark.parametrize(
    ("cue", "change"),
    [
        ("brightness", lambda image: image + 25.0),
        ("contrast", lambda image: (image - image.mean()) * 0.6 + image.mean()),
        ("direction", np.transpose),
    ],
)
def test_a_cue_is_added_where_nothing_else_differs(pictures, cue, change, tmp_path):
    def examples(top):
        images = [image.astype(float) for image in patches(pictures[:1], top, 5, 64)[0]]
        others = patches(pictures[1:2], top, 5, 64)[0]
        return [*images[:3], *map(change, images[2:]), *np.float64(others[:3])], labels

    labels = np.repeat(["plain", "changed", "other"], 3)
    TextureClassifier().fit(*examples(0)).save(tmp_path / "model.cypix")
    model = cypix.load(tmp_path / "model.cypix")
    assert model.cues_ == [cue]
    assert cue in model.summary()
    assert model.score(*examples(100)) == 1


def test_blank_images_differ_in_brightness():
    blanks = [np.full((20, 20), value, np.uint8) for value in (20, 20, 20, 90, 90, 90)]
    model = TextureClassifier().fit(blanks, [0, 0, 0, 1, 1, 1])
    assert model.predict([blanks[0] + 5, blanks[3] - 5]).tolist() == [0, 1]


def test_classes_that_differ_only_in_isolated_specks():
    def surfaces(seed):
        noise, draws = np.random.default_rng(seed).random((2, 8, 48, 48))
        return list(noise + 3 * (draws < np.reshape([0, 0.003] * 4, (8, 1, 1))))

    model = TextureClassifier(brightness="relative").fit(surfaces(0), [0, 1] * 4)
    assert (model.cues_, model.score(surfaces(1), [0, 1] * 4)) == (["specks"], 1)


def test_classes_that_differ_only_in_scale():
    def grains(seed):
        noise = np.random.default_rng(seed).random((10, 64, 64))
        return [ndimage.gaussian_filter(n, 1.4 if i % 2 else 1) for i, n in enumerate(noise)]

    assert TextureClassifier().fit(grains(0), [0, 1] * 5).score(grains(1), [0, 1] * 5) == 1


def test_brightness_is_what_the_user_says(model, training, unseen):
    assert (model.cues_, model.pixel_type_) == ([], None)
    absolute = TextureClassifier(brightness="absolute").fit(*training)
    assert absolute.cues_ == ["brightness", "contrast"]
    darker = [image // 4 for image in unseen[0]]
    assert absolute.novelty(darker).min() > 1
    assert absolute.predict_proba(darker).max() < 0.8
    with pytest.raises(ValueError, match="float pixels, but training had uint8"):
        absolute.predict(unseen[0][0] / 255)
    twice = [image + shift for shift in (0.0, 99.0) for image in training[0][:4]]
    assert not TextureClassifier(brightness="relative").fit(twice, [0] * 4 + [1] * 4).cues_


def test_images_of_no_known_class_are_novel_and_get_no_confidence(model, unseen):
    camera = pytest.importorskip("skimage.data").camera()
    junk = [camera[100:180, 200:280], np.random.default_rng(0).random((80, 80)), np.eye(80)]
    known, unknown = model.assess(unseen[0]), model.assess(junk)
    assert np.median(known.novelty) < 1 < unknown.novelty.min()
    assert unknown.confidence.max() < 0.7 < np.median(known.confidence)
    assert_array_equal(unknown.novelty, model.novelty(junk))
    assert_array_equal(unknown.probabilities, model.predict_proba(junk))


def test_evaluate_counts_an_unknown_class_as_errors(model, unseen):
    report = model.evaluate(unseen[0], ["moss", *unseen[1][1:]])
    assert (report.accuracy, report.unknown.tolist()) == (8 / 9, ["moss"])
    assert report.confusion[3].tolist() == [1, 0, 0, 0]


@pytest.mark.parametrize("classifier", [None, cypix.KNeighbors(1)], ids=repr)
def test_held_out_scores_are_honest(classifier):
    """Labels that mean nothing are guessed, though every image is there twice."""
    noise = list(np.random.default_rng(0).random((31, 16, 16)))
    labels = [0, 1, 2] * 10 + [3]
    report = TextureClassifier(classifier=classifier).fit(noise * 2, labels * 2).held_out_
    assert report.support.tolist() == [20, 20, 20, 0]
    assert report.untested.tolist() == [3]
    assert report.accuracy < 0.6


def test_a_failed_held_out_fit_is_reported(training):
    model = TextureClassifier(LBP(), cypix.KNeighbors(12)).fit(*training)
    assert "held-out images failed: k is 12" in model.summary()


def test_a_summary_shows_names_as_text(model, tmp_path):
    named = model.with_channel_axis(0)
    named.class_names_, named.input_ = {"brick": "<b>\x1b"}, {"names": ["<i>"]}
    named.save(tmp_path / "model.cypix")
    named = cypix.load(tmp_path / "model.cypix")
    assert named.held_out_.names == ["<b>\x1b", "grass", "gravel"]
    assert "\x1b" not in named.summary()
    assert "Held-out accuracy 100.0%" in named.summary()
    assert "&lt;i&gt;" in named._repr_html_()
    assert named._repr_html_().count("<b>") == 1
    assert not model.class_names_


@pytest.mark.parametrize("shape", [(80, 80, 50), (64, 64, 200), (100, 90, 60), (64, 64, 3)])
def test_an_image_of_many_bands_is_not_taken_for_a_stack(model, shape):
    with pytest.raises(ValueError, match="channels"):
        model.predict(np.zeros(shape))


def test_a_large_image_is_described_piece_by_piece(model, pictures):
    piece = pictures[1][:300, :400]
    assert_allclose(model.transform(np.tile(piece, (2, 2))), model.transform(piece), atol=1e-12)


def test_most_similar(model, training, unseen):
    indices, distances = model.most_similar(training[0], k=100)
    assert_array_equal(indices[:, 0], np.arange(12))
    assert_array_equal(np.sort(indices), np.tile(np.arange(12), (12, 1)))
    assert not distances[:, 0].any()
    assert (np.diff(distances) > 0).all()
    indices, _ = model.most_similar(unseen[0], k=1)
    assert_array_equal(training[1][indices[:, 0]], unseen[1])


def test_progress_rises_to_one(model, training):
    for call in (TextureClassifier().fit, lambda images, _, **more: model.predict(images, **more)):
        shares = []
        call(*training, progress=shares.append)
        assert len(shares) >= 12
        assert shares == sorted(shares)
        assert shares[-1] == 1


def test_clone_and_grid_search(training, unseen):
    selection = pytest.importorskip("sklearn.model_selection")
    images = [image[: 60 + i] for i, image in enumerate(training[0])]
    model = TextureClassifier(LBP(), cypix.KNeighbors(1))
    grid = {"features__points": [1, 8], "classifier__k": [1, 6]}
    search = selection.GridSearchCV(model, grid, cv=2, error_score="raise").fit(images, training[1])
    assert search.best_params_ == {"features__points": 8, "classifier__k": 1}
    assert search.score(*unseen) == 1
    assert not hasattr(model, "classes_")


@pytest.mark.parametrize("step", [CLBP(), TextureClassifier()], ids=repr)
def test_as_a_pipeline_step(training, unseen, step):
    pipeline = pytest.importorskip("sklearn.pipeline").make_pipeline(step, cypix.KNeighbors(1))
    assert pipeline.fit(*training).score(*unseen) == 1
    assert pipeline[:-1].get_feature_names_out()[0] == "clbp_8_1_s0_m0_c0"


def test_a_scikit_learn_classifier_plugs_in(training, unseen, tmp_path):
    given = pytest.importorskip("sklearn.svm").LinearSVC(random_state=0)
    model = TextureClassifier(classifier=given).fit(*training)
    assert not hasattr(given, "coef_")
    assert pickle.loads(pickle.dumps(model)).score(*unseen) == 1
    with pytest.raises(TypeError, match="no probabilities"):
        model.predict_proba(unseen[0])
    with pytest.raises((TypeError, ValueError), match="LinearSVC"):
        model.save(tmp_path / "model.cypix")


@pytest.mark.parametrize(
    "settings", [(), ([GLCM(), LTP()],), (None, cypix.KNeighbors(1))], ids=repr
)
def test_files_and_pickles_give_the_same_bits(training, unseen, settings, tmp_path):
    model, images = TextureClassifier(*settings).fit(*training), unseen[0][::3]
    model.save(tmp_path / "model.cypix")
    for copy in (cypix.load(tmp_path / "model.cypix"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict_proba(images), model.predict_proba(images))
        assert_array_equal(copy.most_similar(images), model.most_similar(images))
        assert copy.predict(images).tolist() == NAMES


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda two: TextureClassifier().predict(two), ValueError, "not fitted"),
        (lambda two: TextureClassifier().fit([], []), ValueError, "empty"),
        (lambda two: TextureClassifier().fit(two, [1, 1]), ValueError, "class"),
        (lambda two: TextureClassifier().fit(two, [1, 2, 3]), ValueError, "2"),
        (lambda two: TextureClassifier().fit(["a.png"] * 2, [1, 2]), TypeError, "must hold"),
        (lambda two: TextureClassifier().fit([np.dstack(two)] * 2, [1, 2]), ValueError, "channel"),
        (lambda two: TextureClassifier().fit(two, [1, 2], mask=0 * two[0]), ValueError, "image 0"),
        (lambda two: TextureClassifier(LBP(8, 50)).fit(two, [1, 2]), ValueError, "too few valid"),
        (lambda two: TextureClassifier(Neighbors()).fit(two, [1, 2]), TypeError, "whole images"),
        (lambda two: TextureClassifier(brightness=1).fit(two, [1, 2]), ValueError, "brightness"),
        (lambda two: TextureClassifier("lbp").fit(two, [1, 2]), TypeError, "features"),
        (lambda two: TextureClassifier(None, "svm").fit(two, [1, 2]), TypeError, "classifier"),
    ],
)
def test_errors_name_their_cause(training, call, error, message):
    with pytest.raises(error, match=message):
        call(training[0][:2])


def test_real_textures_at_unseen_angles(data):
    read = pytest.importorskip("PIL.Image").open
    paths = sorted((data / "brodatz_rotated").glob("*/*.png"))
    pictures = [(np.asarray(read(path).convert("L")), path) for path in paths]
    upright = [(p, path.parent.name) for p, path in pictures if path.stem.endswith(".000")]
    turned = [(p, path.parent.name) for p, path in pictures if not path.stem.endswith(".000")]
    tiles = [(p[i : i + 128, i : i + 128], name) for p, name in upright for i in range(0, 512, 128)]
    model = TextureClassifier().fit(*zip(*tiles, strict=True))
    assert model.score([p[128:256, 256:384] for p, _ in turned], [n for _, n in turned]) >= 0.98


def test_real_materials(data):
    read = pytest.importorskip("PIL.Image").open
    paths = np.random.default_rng(0).permutation(sorted(data.glob("kth_tips/*/*.png")))
    images = [np.asarray(read(path).convert("L")) for path in paths]
    names = [path.parent.name for path in paths]
    model = TextureClassifier().fit(images[:400], names[:400])
    assert model.score(images[400:], names[400:]) >= 0.97  # one split; the target is for five


def test_a_few_queries_have_the_distances_of_many():
    points = np.random.default_rng(0).integers(-32_767, 32_768, (20, 101), np.int16)
    space = FeatureSpace([("vector", 101, 1.0)]).fit(points)
    many = space.squared_distances(points, points)
    np.testing.assert_array_equal(space.squared_distances(points[:2], points), many[:2])

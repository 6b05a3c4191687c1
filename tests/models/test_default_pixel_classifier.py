"""What `PixelClassifier()` makes of different kinds of problem, with no settings."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scenes import stripes
from scipy.ndimage import gaussian_filter

import cypix
from cypix import PixelClassifier
from cypix._core import tiles
from cypix.models.pixel import rules


@pytest.fixture(scope="module")
def trained():
    image, truth, strokes = stripes(160)
    return PixelClassifier().fit(image, strokes, unlabeled=0), image, truth


def test_strokes_segment_textures_here_and_elsewhere(trained):
    model, image, truth = trained
    assert model.score(image, truth) > 0.95
    assert model.score(*stripes(160, corner=300)[:2]) > 0.9


@pytest.mark.parametrize("gain", [0.65, 1.4])
def test_a_change_of_lighting_is_borne(gain):
    def plate(seed):
        rng = np.random.default_rng(seed)
        brushed = gaussian_filter(rng.normal(0, 30, (192, 192)), (0.6, 3))
        pitted = np.hypot(*np.indices(brushed.shape) % 96 - 48) < 20
        pits = gaussian_filter(rng.normal(0, 25, brushed.shape), 1)
        return rng.normal(120, 3, brushed.shape) + brushed + pitted * pits, pitted

    image, truth = plate(1)
    found = PixelClassifier().fit(*plate(0)).predict(gain * image)
    assert (found & truth).sum() / (found | truth).sum() > 0.7


def test_classes_that_differ_in_contrast_alone_stay_apart():
    rng, truth = np.random.default_rng(0), np.indices((200, 200))[1] >= 100
    first, second = rng.normal(0, 1, (2, 200, 200)) * np.where(truth, 1.25, 1)
    assert PixelClassifier().fit(first, truth).score(second, truth) > 0.95


def test_probabilities_are_usable_as_confidence(trained):
    model, *_ = trained
    image, truth, _ = stripes(160, corner=300)
    confidence, right = model.predict_proba(image).max(axis=2), model.predict(image) == truth
    assert abs(confidence.mean() - right.mean()) < 0.06
    assert right[confidence > 0.9].mean() > 0.98
    assert right[confidence < 0.6].mean() < 0.8


def test_what_was_chosen_can_be_read_and_given_back(trained):
    model, image, truth = trained
    again = PixelClassifier(model.features_, model.classifier_, smoothing=model.smoothing_)
    again.fit(image, stripes(160)[2], unlabeled=0)
    assert set(model.get_feature_names_out()) <= set(again.get_feature_names_out())
    assert again.score(image, truth) > 0.85
    assert "times as bright" in model.summary()


def test_a_given_classifier_and_smoothing_are_kept():
    image, truth, strokes = stripes(96)
    forest = pytest.importorskip("sklearn.ensemble").RandomForestClassifier
    model = PixelClassifier(None, forest(10, random_state=0), smoothing=9)
    model.fit(image, strokes, unlabeled=0)
    assert (type(model.classifier_), model.smoothing_) == (forest, 9)
    assert model.score(image, truth) > 0.8


def test_a_rare_thin_class_survives():
    rng = np.random.default_rng(0)
    cracks = np.zeros((2, 200, 200), bool)
    cracks[0, 60, 20:180] = cracks[0, 90:150, 70] = cracks[1, 30:170, 111] = True
    pictures = rng.normal(100, 10, cracks.shape) - 30 * cracks
    found = PixelClassifier().fit(pictures[0], cracks[0]).predict(pictures[1])
    assert found[cracks[1]].mean() > 0.6
    assert found[~cracks[1]].mean() < 0.005


@pytest.mark.parametrize("bands", [1, 3, 8, 20])
def test_regions_that_differ_in_brightness_alone(bands):
    truth = 1 + np.indices((48, 60))[1] // 20
    image = np.random.default_rng(0).normal(1000, 5, (48, 60, bands))
    image[:, :, -1] += 20 * truth
    strokes = truth * np.isin(np.indices(truth.shape)[1] % 20, (9, 10, 11))
    model = PixelClassifier(channel_axis=-1).fit(image.astype(np.uint16), strokes, unlabeled=0)
    assert model.score(image.astype(np.uint16), truth) > 0.93


def test_one_pixel_of_each_class_is_enough():
    model = PixelClassifier().fit([[0, 0, 0, 9, 9, 9]], [[1, 0, 0, 0, 0, 2]], unlabeled=0)
    assert model.predict([[0, 0, 0, 9, 9, 9]])[0, [0, -1]].tolist() == [1, 2]


def discs(seed, shape=(120, 120), height=60.0):
    """Blurred discs or balls on noise, and their labels, 1 and 2."""
    inside = np.linalg.norm(np.indices(shape) % 30 - 15, axis=0) < 9
    noise = np.random.default_rng(seed).normal(100, 20, shape)
    return noise + gaussian_filter(inside * height, 1), inside + np.uint8(1)


@pytest.fixture(scope="module")
def dense():
    pictures, labels = zip(*map(discs, range(3)), strict=True)
    return PixelClassifier().fit(list(pictures), list(labels)), pictures, labels


def test_the_order_of_the_images_changes_no_bit(dense):
    model, pictures, labels = dense
    other = PixelClassifier().fit(list(pictures[::-1]), list(labels[::-1]), workers=2)
    assert_array_equal(other.predict_proba(pictures[0]), model.predict_proba(pictures[0]))
    assert_array_equal(other.held_out_.confusion, model.held_out_.confusion)


@pytest.mark.parametrize("kind", ["trained", "dense"])
def test_tiles_crops_and_files_change_no_bit(kind, request, monkeypatch, tmp_path):
    model, picture, _ = request.getfixturevalue(kind)
    picture = np.tile(picture[0], 3) if kind == "dense" else picture
    mask = np.random.default_rng(0).random(picture.shape) < 0.98
    whole = model.predict_proba(picture, mask=mask)
    assert_array_equal(np.isnan(whole[:, :, 0]), ~mask)
    assert_array_equal(
        model.classes_[whole.argmax(2)][mask], model.predict(picture, mask=mask)[mask]
    )
    part = model.predict_proba(picture[:, 7:], mask=mask[:, 7:])
    assert_array_equal(part[:, 94:], whole[:, 101:])
    model.save(tmp_path / "model.cypix")
    monkeypatch.setattr(tiles, "TILE_BYTES", 600_000)
    monkeypatch.setattr(rules, "TILE_BYTES", 1_500_000)
    again = cypix.load(tmp_path / "model.cypix")
    assert_array_equal(again.predict_proba(np.where(mask, picture, 0), mask=mask, workers=2), whole)


def test_the_classifier_gives_the_same_answers_on_a_table():
    image, _, strokes = stripes(96)
    model = PixelClassifier(smoothing=1).fit(image, strokes, unlabeled=0)
    assert model.classifier_.coef_.any()
    places = np.argwhere(np.ones((1, *image.shape)))[::97]
    table = model.bank_.rows_at(model.bank_.accepted(image, None), places)
    expected = model.predict_proba(image)[places[:, 1], places[:, 2]]
    np.testing.assert_allclose(model.classifier_.predict_proba(table), expected, atol=1e-3)


def test_confidence_falls_on_unfamiliar_input(dense, trained):
    model, pictures, _ = dense
    assert model.predict_proba(pictures[0]).max(axis=2).mean() > 0.95
    assert model.predict_proba(pictures[0] * 8).max(axis=2).mean() < 0.85
    model, image, _ = trained
    assert model.predict_proba(image).max(axis=2).mean() > 0.9
    assert model.predict_proba(image // 10).max(axis=2).mean() < 0.7


def test_relative_brightness_ignores_an_offset():
    image, truth = discs(0)
    model = PixelClassifier(brightness="relative").fit(image, truth)
    assert model.score(discs(1)[0] + np.linspace(500, 600, 120), truth) > 0.95


def test_absolute_brightness_learns_no_other_lighting():
    truth = np.indices((60, 90))[1] // 30
    image = np.random.default_rng(0).normal(300, 1, truth.shape) + 3 * truth
    model = PixelClassifier(brightness="absolute").fit(image, truth, unlabeled=None)
    assert model.relighting_ == 0
    assert (model.predict(image[:, :30] + 6) == 2).mean() > 0.95


def test_a_thin_river_is_found_from_a_lake():
    truth = 1 + (np.indices((90, 120))[1] >= 60)
    truth[60:, 30:90] = truth[20:22] = 3
    labels = np.zeros_like(truth)
    labels[35:50, 5:20], labels[35:50, 100:115], labels[70:85, 50:65] = 1, 2, 3
    rng = np.random.default_rng(0)
    scene = rng.normal(2000, 400, (4, 8))[truth] + rng.normal(0, 30, (*truth.shape, 8))
    found = PixelClassifier(channel_axis=-1).fit(scene, labels, unlabeled=0).predict(scene)
    assert (found[20:22] == 3).mean() > 0.95


def test_water_keeps_its_shore_when_other_classes_differ_only_in_texture():
    truth = 1 + np.indices((100, 240))[1] // 80
    labels = truth * (abs(np.indices(truth.shape)[1] % 80 - 40) < 6)
    spectra = np.array([[0, 0], [400, 300], [700, 3200], [700, 3200]])
    roughness = np.array([0, 30, 30, 250])[truth][..., None]
    scene = spectra[truth] + roughness * np.random.default_rng(0).normal(size=(*truth.shape, 2))
    found = PixelClassifier(channel_axis=-1).fit(scene, labels, unlabeled=0).predict(scene)
    assert ((found == 1) == (truth == 1)).mean() > 0.999
    assert (found == truth).mean() > 0.85


def test_a_warm_start_keeps_the_choices_and_learns_the_new_strokes():
    image, truth, strokes = stripes(96)
    few = strokes * (np.arange(strokes.shape[1]) % 2 == 0)
    model = PixelClassifier().fit(image, few, unlabeled=0, warm_start=True)
    chosen = model.bank_, model.smoothing_, model.relighting_
    model.fit(image, strokes, unlabeled=0, warm_start=True)
    assert (model.bank_, model.smoothing_, model.relighting_) == chosen
    assert model.score(image, truth) > 0.85
    assert model.held_out_.untested.tolist() == [1, 2, 3]
    model.fit(image / 255, strokes, unlabeled=0, warm_start=True)
    assert model.pixel_type_ == "float"


def test_a_volume_is_learned_from_two_planes_and_beats_its_planes(monkeypatch):
    stack, truth = discs(0, (30, 60, 60), height=12)
    labels = truth * np.isin(np.arange(30), (11, 16))[:, None, None]
    model = PixelClassifier(volume=True, spacing=(1, 1, 1)).fit(stack, labels, unlabeled=0)
    by_planes = PixelClassifier().fit(list(stack[[11, 16]]), list(truth[[11, 16]]))
    other = discs(1, (30, 60, 60), height=12)[0]
    planes = by_planes.evaluate(list(other), list(truth)).mean_iou
    assert model.evaluate(other, truth).mean_iou > planes + 0.03
    other[3, 4, 5] = np.nan
    whole = model.predict_proba(other[:12, :40, :40])
    assert np.argwhere(np.isnan(whole[..., 0])).tolist() == [[3, 4, 5]]
    monkeypatch.setattr(tiles, "TILE_BYTES", 400_000)
    assert_array_equal(model.predict_proba(other[:12, :40, :40]), whole)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"brightness": "dim"}, "brightness must be one of"),
        ({"brightness": "absolute", "features": cypix.features.LBP()}, "for the default features"),
        ({"spacing": (2, 1, 1)}, "give volume=True"),
        ({"spacing": (1, 1), "volume": True}, "three sizes"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        PixelClassifier(**settings).fit([[0, 9]], [[1, 2]])


@pytest.mark.parametrize("gap", [1, 4])
def test_the_gap_between_planes_is_judged_from_the_volume(gap):
    rng = np.random.default_rng(0)
    stack = gaussian_filter(rng.normal(0, 50, (6 * gap, 48, 48)), 5)[::gap]
    labels = stack > np.median(stack)
    valid = rng.random(stack.shape) > 0.1
    model = PixelClassifier(volume=True).fit(np.where(valid, stack, -1e6), labels, mask=valid)
    assert model.plane_gap_ == gap
    assert f"{gap} times as far apart" in model.summary()
    assert model.fit(stack.swapaxes(0, 1), labels.swapaxes(0, 1), warm_start=True).plane_gap_ == gap


def test_planes_that_lie_apart_are_held_out_like_images():
    stack, truth = (each[9:18] for each in discs(0, (30, 60, 60), height=12))
    labels = truth * np.isin(np.arange(9), (2, 4, 6))[:, None, None]
    model = PixelClassifier(volume=True, spacing=(10, 1, 1)).fit(stack, labels, unlabeled=0)
    assert not len(model.held_out_.untested)
    assert model.held_out_.accuracy == pytest.approx(model.score(stack, truth), abs=0.1)


def test_flat_classes_beside_textures():
    image, truth, strokes = stripes(160)
    flat = np.kron([[0, 1]], np.ones((len(image), 120), int))
    classes = truth.max() + 1 + flat
    y, x = np.indices(flat.shape)
    painted = classes * ((y % 70 // 3 == 3) & (x % 120 // 20 == 3))
    image, truth = np.hstack([image, 255 * flat]), np.hstack([truth, classes])
    model = PixelClassifier().fit(image, np.hstack([strokes, painted]), unlabeled=0)
    assert model.evaluate(image, truth).mean_iou > 0.8


def test_a_warm_start_with_a_new_class_chooses_again():
    image, _, strokes = stripes(160)
    model = PixelClassifier().fit(image, strokes * (strokes < strokes.max()), unlabeled=0)
    warm = model.fit(image, strokes, unlabeled=0, warm_start=True).predict_proba(image)
    assert_array_equal(warm, model.fit(image, strokes, unlabeled=0).predict_proba(image))


def test_rods_and_flakes_are_told_apart_across_planes():
    def scene(seed):
        rng, truth = np.random.default_rng(seed), np.ones((16, 60, 60), np.uint8)
        for y, x in np.ndindex(6, 6):
            spot = np.s_[10 * y + 3 : 10 * y + 7, 10 * x + 3 : 10 * x + 7]
            if rng.random() < 0.3:
                truth[:, *spot] = 2
            else:
                truth[rng.integers(4) :: 4, *spot] = 3
        return rng.normal(truth > 1, 0.2), truth

    model = PixelClassifier(volume=True, spacing=(1, 1, 1)).fit(*scene(0))
    assert model.evaluate(*scene(1)).iou.min() > 0.9


def test_real_mosaics(data):
    read = pytest.importorskip("PIL.Image").open
    folder = data / "mosaics"
    strokes, truth = (np.asarray(read(folder / f"{n}.png")) for n in ("scribbles", "truth"))
    errors = []
    for path in sorted(folder.glob("images/*.png"))[::7]:
        image = np.asarray(read(path))
        model = PixelClassifier().fit(image, strokes, unlabeled=0)
        errors.append(1 - model.score(image, truth, mask=strokes == 0))
    assert np.mean(errors) < 0.04


def test_real_membranes(data):
    read = pytest.importorskip("PIL.Image").open
    pictures, labels = (
        [np.asarray(read(path)) for path in sorted(data.glob(f"membranes/{kind}/*.png"))]
        for kind in ("images", "labels")
    )
    model = PixelClassifier().fit(pictures[:5], labels[:5])
    assert 1 - model.score(pictures[5:], labels[5:]) < 0.098


def test_real_textures_under_other_viewpoints(data):
    read = pytest.importorskip("PIL.Image").open
    surfaces = [sorted((data / "uiuc" / name).iterdir()) for name in ("02", "09", "15", "21")]
    truth = np.kron(np.uint8([[1, 2], [3, 4]]), np.ones((128, 128), np.uint8))
    strokes = truth * np.isin(np.arange(256) % 128, (63, 64))[:, None]
    strokes[:, abs(np.arange(256) % 128 - 64) > 40] = 0
    scenes = [np.choose(truth - 1, [read(paths[i]) for paths in surfaces]) for i in range(8)]
    model = PixelClassifier().fit(scenes[:4], [strokes] * 4, unlabeled=0)
    assert model.evaluate(scenes[4:], [truth] * 4).mean_iou > 0.5

"""The default pixel features, and the kernels of the default rule, against plain NumPy twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cypix
from cypix._core.image import Band
from cypix.features import Multiscale, TextureEnergy
from cypix.features.filters.graph import Program
from cypix.features.filters.multiscale import MultiscaleMeasure
from cypix.features.filters.pyramid import Pyramid
from cypix.features.filters.stream import run
from cypix.models.pixel.descent import product
from cypix.models.pixel.network import NeuralNetwork
from cypix.models.pixel.smoothing import Smoothing

MARGIN = 32  # the farthest tap


def neighbor(image, down, across):
    padded = np.pad(image, [(0, 0)] * (image.ndim - 2) + [(MARGIN, MARGIN)] * 2, "symmetric")
    moved = np.roll(padded, (-down, -across), (-2, -1))[..., MARGIN:-MARGIN, MARGIN:-MARGIN]
    return np.where(np.isnan(moved + image), image, moved)


def blurred(image, scales, join=lambda a, b, c: (a + 2 * b + c) / 4):
    for step in 2 ** np.array(scales, int):
        image = join(neighbor(image, -step, 0), image, neighbor(image, step, 0))
        image = join(neighbor(image, 0, -step), image, neighbor(image, 0, step))
    return image


def eroded(image, scale):
    return blurred(image, range(1, scale), lambda *taps: np.min(taps, 0))


def dilated(image, scale):
    return -eroded(-image, scale)


def responses(image, scale):
    level, found = blurred(image, range(scale)), {}
    for angle, direction in {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}.items():
        after, before = (neighbor(level, *(s * 2**scale * np.array(direction))) for s in (1, -1))
        found[f"slope{angle}"], found[angle] = abs(after - before), after + before - 2 * level
        found[f"absolute_curvature{angle}"] = abs(found[angle])
    mean = (found[0] + found[90]) / 2
    radius = np.hypot((found[0] - found[90]) / 2, (found[45] - found[135]) / 4)
    return found | {
        "gradient": np.hypot(found["slope0"], found["slope90"]),
        "greater_curvature": mean + radius,
        "lesser_curvature": mean - radius,
        "laplacian": mean,
        "absolute_laplacian": abs(mean),
        "valley": np.maximum(mean + radius, 0),
        "ridge": np.maximum(radius - mean, 0),
    }


def line_contrasts(image, scale):
    level, means = blurred(image, range(scale)), []
    for angle in np.radians(np.arange(0, 180, 22.5)):
        offsets = np.outer([-3, -1.5, 1.5, 3], [np.sin(angle), np.cos(angle)]) * 2**scale
        means.append(np.mean([neighbor(level, *map(round, offset)) for offset in offsets], 0))
    return means - blurred(image, range(scale + 2))


def root(values):
    return np.sign(values) * np.sqrt(abs(values))


def multiscale(image, name, scale, scales):
    level, first = blurred(image, range(scale)), blurred(image, [0])
    low, high = eroded(first, scale), dilated(first, scale)

    def energy(response, pooling):
        return blurred(root(responses(image, scale)[response]), pooling)

    return {
        "level": lambda: level,
        "detail": lambda: level - blurred(level, [scale]),
        "above_mean": lambda: first - level,
        "above_darkest": lambda: first - low,
        "below_brightest": lambda: high - first,
        "place_in_range": lambda: (first - low) / (high - low + 1e-30),
        "above_opening": lambda: first - dilated(low, scale),
        "below_closing": lambda: eroded(high, scale) - first,
        "darkest_line": lambda: line_contrasts(image, scale).min(0),
        "brightest_line": lambda: line_contrasts(image, scale).max(0),
        "gradient_energy": lambda: energy("gradient", range(scale + 1, min(scales, 4))),
        "wide_gradient_energy": lambda: energy("gradient", range(scale + 1, scales)),
        "valley_energy": lambda: energy("valley", [scale, scale + 1]),
        "ridge_energy": lambda: energy("ridge", [scale, scale + 1]),
    }.get(name, lambda: responses(image, scale)[name])()


@pytest.fixture(params=[((21, 37), 1), ((21, 37), 0.9), ((3, 2), 1), ((70, 131), 0.999)], ids=str)
def picture(request):
    (shape, valid_share), rng = request.param, np.random.default_rng(0)
    return np.where(rng.random(shape) < valid_share, rng.integers(0, 256, shape), np.nan)


def check(found, expected):
    assert_allclose(found, expected, atol=2e-3)


def test_texture_energy(picture):
    by_scale = [responses(picture, scale) for scale in range(4)]
    for column, found in cypix.measure_map(picture, TextureEnergy(15)).items():
        name, rest = column.split("_scale")
        check(found, blurred(root(by_scale[int(rest[0])][name]), range(3)))


@pytest.mark.parametrize("scales", [3, 6])
def test_multiscale(picture, scales):
    for column, found in cypix.measure_map(picture, Multiscale(scales)).items():
        check(found, multiscale(picture, column[:-7], int(column[-1]), scales))


@pytest.mark.parametrize("scales", range(2, 8))
def test_multiscale_looks_as_far_as_it_says(scales):
    spot = np.pad([[1e9]], [(0, 0), (2**scales + 9, 2**scales + 9)])
    changed = np.any([*cypix.measure_map(spot, Multiscale(scales)).values()], axis=(0, 1))
    assert np.ptp(np.flatnonzero(changed)) == 2 * (2**scales - 1)


def test_strips_bands_and_crops_change_no_bit():
    image = np.random.default_rng(0).random((170, 1_700), np.float32)
    image[80:83, 560:575] = np.nan
    for feature in Multiscale(), TextureEnergy():
        whole, part = feature.map(image), feature.map(image[5:, 451:700])
        assert_array_equal(whole[68:, 514:637], part[63:, 63:-63])


def test_weighted_texture_energies_are_pooled_once(picture):
    labels = np.arange(picture.size).reshape(picture.shape) % 3
    model = cypix.PixelClassifier(TextureEnergy(7)).fit(picture, labels, unlabeled=None)
    valid = ~np.isnan(picture)
    expected = model.classifier_.predict_proba(np.asarray(TextureEnergy(7).map(picture))[valid])
    assert_allclose(np.asarray(model.predict_proba(picture))[valid], expected, atol=1e-3)


@pytest.mark.parametrize(("spacing", "depth"), [(None, 2), ((2, 1, 1), 1)])
def test_planes_are_compared_at_a_depth_that_suits_the_spacing(spacing, depth):
    stack = np.random.default_rng(0).random((7, 12, 15))
    found = cypix.measure_map(stack, Multiscale(3, spacing=spacing), volume=True)
    before, after = stack[3 - depth : 3].mean(0), stack[4 : 4 + depth].mean(0)
    check(found["depth_curvature_scale1"][3], blurred((before + after) / 2 - stack[3], [0]))
    check(found["depth_slope_scale1"][3], abs(blurred((after - before) / 2, [0])))
    adjacent = responses((before + after) / 2, 1)["lesser_curvature"]
    check(found["adjacent_lesser_curvature_scale1"][3], adjacent)


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 7, 130), (4, 8, 300)])
def test_product(shape):
    rng = np.random.default_rng(0)
    left, right = rng.random(shape[1::-1], np.float32).T, rng.random(shape[1:], np.float32)
    assert_allclose(product(left, right), left @ right, rtol=1e-5)


def test_the_network_in_fixed_point_is_near_its_formula():
    table = np.random.default_rng(0).normal(size=(300, 5))
    labels = (table[:, 0] * table[:, 1] > 0) + 2 * (table[:, 2] > 1)
    model = NeuralNetwork(noise=0.1).fit(table, labels)
    assert model.score(table, labels) > 0.9
    centre, knee, mean, gain = model.scaling_.T

    def logarithm(values):
        fraction, exponent = np.frexp(values)
        return 1024 * (exponent + 2 * fraction)

    sizes = logarithm(knee + abs(table - centre)) - logarithm(knee)
    inputs = (np.sign(table - centre) * sizes - mean) * gain
    first = inputs @ model.hidden_[:, :-1].T + model.hidden_[:, -1]
    shares = np.exp(np.maximum(first[:, :-4], 0) @ model.output_.T + model.intercept_)
    distances = inputs**2 @ model.precisions_ + first[:, -4:].min(axis=1)
    kept = np.clip((model.familiar_ / distances) ** 2, 0.3, 1)[:, None]
    expected = kept * shares / shares.sum(axis=1, keepdims=True) + (1 - kept) / 4
    assert_allclose(model.predict_proba(table), expected, atol=0.01)


@pytest.mark.parametrize("guides", [1, 2, 3])
def test_edge_aware_smoothing(picture, guides):
    rng, valid = np.random.default_rng(1), ~np.isnan(picture)
    bands = picture / 50 + rng.random((guides, *picture.shape))
    shares = rng.random((3, *picture.shape), np.float32)
    guide, expected = blurred(bands, [0]) / 0.5, shares * valid
    for step, axis in ((step, axis) for step in (1, 2, 4) for axis in (-2, -1)):
        own, sums, total = np.arange(picture.shape[axis]), 2 * expected, 2
        for moved in own - step, own + step:
            at = np.where(np.isin(moved, own), moved, own)
            weights = np.nan_to_num(1 / (1 + ((guide.take(at, axis) - guide) ** 2).sum(0)))
            sums, total = sums + weights * expected.take(at, axis), total + weights
        expected = sums / total
    tiles = [Band(band).read() for band in bands]
    found = Smoothing(15, True).apply(shares, tiles, tiles[0].core)
    assert_allclose(found[:, valid], expected[:, valid], atol=1e-5)


def test_a_layer_may_be_several_results():
    pyramid, tile = Pyramid(), Band(np.random.default_rng(0).random((9, 40))).read()
    level, (gradient, greater, _) = pyramid.level(1), pyramid.shapes(pyramid.pixels(), 0)
    out = np.empty((5, 9, 40), np.float32)
    run(Program(pyramid, [level, gradient, level, greater, gradient]), tile, out)
    found = responses(tile.pixels, 0)
    level, gradient = blurred(tile.pixels, [0]), found["gradient"]
    check(out, [level, gradient, level, found["greater_curvature"], gradient])


@pytest.mark.parametrize("scales", range(2, 7))
def test_the_lesser_components_of_colours(picture, scales):
    measure = MultiscaleMeasure(scales, "colour", True, None)
    for column, found in zip(measure.layout, measure.describe(Band(picture).read()), strict=True):
        check(found, multiscale(picture, column.name, column.scale, scales))

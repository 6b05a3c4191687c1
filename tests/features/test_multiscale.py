"""The default pixel features, and the kernels of the default rule, against plain NumPy twins."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import cypix
from cypix._core.image import Band
from cypix.features import Multiscale, TextureEnergy
from cypix.models.pixel.network import NeuralNetwork, product
from cypix.models.pixel.smoothing import Smoothing

MARGIN = 40


def neighbor(image, down, across):
    moved = np.roll(image, (-down, -across), (-2, -1))
    return np.where(np.isnan(moved + image), image, moved)


def blurred(image, scales, join=lambda a, b, c: (a + 2 * b + c) / 4):
    for step in 2 ** np.array(scales, int):
        image = join(neighbor(image, -step, 0), image, neighbor(image, step, 0))
        image = join(neighbor(image, 0, -step), image, neighbor(image, 0, step))
    return image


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


def root(values):
    return np.sign(values) * np.sqrt(abs(values))


@pytest.fixture(params=[1, 0.9])
def picture(request):
    rng = np.random.default_rng(0)
    return np.where(rng.random((21, 37)) < request.param, rng.integers(0, 256, (21, 37)), np.nan)


def check(found, expected):
    assert_allclose(found, expected[..., MARGIN:-MARGIN, MARGIN:-MARGIN], atol=2e-3)


def test_texture_energy(picture):
    image = np.pad(picture, MARGIN, "symmetric")
    by_scale = [responses(image, scale) for scale in range(4)]
    for column, found in cypix.measure_map(picture, TextureEnergy(15)).items():
        name, rest = column.split("_scale")
        check(found, blurred(root(by_scale[int(rest[0])][name]), range(3)))


def test_multiscale(picture):
    image = np.pad(picture, MARGIN, "symmetric")
    first = blurred(image, [0])
    by_scale = [responses(image, scale) for scale in range(6)]
    for column, found in cypix.measure_map(picture, Multiscale(5)).items():
        name, scale = column[:-7], int(column[-1])
        level, expected = blurred(image, range(scale)), by_scale[scale]
        low = blurred(first, range(1, scale), lambda *taps: np.min(taps, 0))
        high = blurred(first, range(1, scale), lambda *taps: np.max(taps, 0))
        expected |= {"level": level, "above_mean": first - level}
        expected |= {"above_darkest": first - low, "below_brightest": high - first}
        expected["place_in_range"] = (first - low) / (high - low + 1e-30)
        for kind, end in ("gradient", 4), ("valley", scale + 2), ("ridge", scale + 2):
            if name == f"{kind}_energy":
                expected[name] = blurred(root(expected[kind]), range(scale, min(end, 4)))
        check(found, expected[name])


@pytest.mark.parametrize(("spacing", "depth"), [(None, 2), ((10, 1, 1), 1)])
def test_planes_are_compared_at_a_depth_that_suits_the_spacing(spacing, depth):
    stack = np.random.default_rng(0).random((7, 12, 15))
    found = cypix.measure_map(stack, Multiscale(3, spacing=spacing), volume=True)
    levels = blurred(np.pad(stack, ((0, 0), *[(MARGIN, MARGIN)] * 2), "symmetric"), [0])
    before, after = levels[3 - depth : 3].mean(0), levels[4 : 4 + depth].mean(0)
    check(found["depth_curvature_scale1"][3], (before + after) / 2 - levels[3])
    check(found["depth_slope_scale1"][3], abs(after - before))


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
    centre, gain, mean, weight = model.scaling_.T
    fraction, exponent = np.frexp(1 + abs(table - centre) * gain)
    inputs = (np.sign(table - centre) * (exponent + 2 * fraction - 2) - mean) * weight
    first = inputs @ model.hidden_[:, :-1].T + model.hidden_[:, -1]
    shares = np.exp(np.maximum(first[:, :-4], 0) @ model.output_.T + model.intercept_)
    distances = inputs**2 @ model.precisions_ + first[:, -4:].min(axis=1)
    kept = np.clip((model.familiar_ / distances) ** 2, 0.3, 1)[:, None]
    expected = kept * shares / shares.sum(axis=1, keepdims=True) + (1 - kept) / 4
    assert_allclose(model.predict_proba(table), expected, atol=0.01)


def test_edge_aware_smoothing(picture):
    tile = Band(picture / 50).read()
    shares = np.random.default_rng(1).random((3, *picture.shape), np.float32)
    guide = blurred(np.pad(picture / 50, 1, "symmetric"), [0])[1:-1, 1:-1] / 0.5
    guide, expected = (
        np.pad(guide, 8, constant_values=np.nan),
        np.pad(shares, ((0, 0), (8, 8), (8, 8))),
    )
    for step, axis in ((step, axis) for step in (1, 2, 4) for axis in (-2, -1)):
        weights = [
            np.nan_to_num(1 / (1 + (np.roll(guide, s, axis) - guide) ** 2)) for s in (step, -step)
        ]
        sums = weights[0] * np.roll(expected, step, axis) + weights[1] * np.roll(
            expected, -step, axis
        )
        expected = (2 * expected + sums) / (2 + sum(weights))
    found, valid = Smoothing(15, True).apply(shares, [tile], tile.core), ~np.isnan(picture)
    assert_allclose(found[:, valid], expected[:, 8:-8, 8:-8][:, valid], atol=1e-5)

"""The kernels behind the default features of `TextureClassifier`, against plain NumPy."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from cypix._core.image import Band
from cypix.models.image import lighting, shapes
from cypix.models.image.lighting import USUAL_RANGE, Levels

SHAPES = [(1, 1), (2, 7), (9, 3), (31, 300)]


def random_levels(shape):
    return np.random.default_rng(0).integers(-12_288, 12_289, shape, np.int16)


@pytest.mark.parametrize("shape", SHAPES)
def test_box_sums_and_smoothing(shape):
    image = random_levels(shape)
    sums = ndimage.correlate(image.astype(int), np.ones((9, 9), int), mode="constant")
    assert_array_equal(lighting._box_sums(image, 4), sums)
    expected = image.astype(int)
    for _ in range(2):
        sums = ndimage.correlate(expected, np.outer([1, 2, 1], [1, 2, 1]), mode="nearest")
        expected = (sums + 8) // 16
    shapes.smooth(image, 2)
    assert_array_equal(image, expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_halving(shape):
    image = random_levels(shape)
    taps = [[1, 8, 14, 8, 1] if size % 2 else [0, 4, 12, 12, 4] for size in shape]
    sums = ndimage.correlate(image.astype(int), np.outer(*taps), mode="nearest")
    assert_array_equal(shapes._halved(image), (sums[::2, ::2] + 512) // 1024)


@pytest.mark.parametrize("shape", SHAPES)
def test_repair_clips_to_the_second_most_extreme_neighbour(shape):
    image = random_levels(shape)
    windows = sliding_window_view(np.pad(image, 1, "reflect"), (3, 3)).reshape(*shape, 9)
    low, high = np.moveaxis(np.sort(np.delete(windows, 4, axis=2))[..., [1, -2]], 2, 0)
    is_far = (image - high > USUAL_RANGE // 2) | (low - image > USUAL_RANGE // 2)
    found = lighting.repaired(Levels(image, None, 0, 1)).values
    assert_array_equal(found, np.where(is_far, image.clip(low, high), image))


def test_repair_keeps_a_scratch():
    scratch = (np.eye(20) * 9_000).astype(np.int16)
    found = lighting.repaired(Levels(scratch, None, 0, 1)).values
    assert_array_equal(found[1:-1], scratch[1:-1])


def test_a_gradient_of_light_leaves_no_trace_even_at_the_edges():
    texture = random_levels((90, 120)) // 16
    ramp = (np.indices(texture.shape) * np.reshape([40, -50], (2, 1, 1))).sum(0).astype(np.int16)
    plain, lit = (lighting.evenly_lit(Levels(v, None, 0, 1)) for v in (texture, texture + ramp))
    assert np.abs(lit.array.astype(int) - plain.array).max() <= 1


@pytest.mark.parametrize("scale", [1e-300, 1, 1e305])
def test_levels_do_not_depend_on_the_scale_or_on_far_values(scale):
    image = random_levels((20, 20)) / 128
    expected = Levels.of(Band(image).read()).values
    image.flat[image.argmax()] = 1_700
    found = Levels.of(Band(image * scale).read()).values
    assert np.count_nonzero(np.abs(found - expected) > 1) == 1


def test_responses_and_shapes_follow_their_definitions():
    shapes.smooth(image := random_levels((40, 150)), 1)
    counted = np.pad(np.random.default_rng(1).random((38, 148)) < 0.8, 1).astype(np.uint8)
    codes, moments, tensor = np.empty(image.shape, "i4"), np.zeros((11, 3), "i8"), np.zeros(3, "i8")
    strength = shapes.kernels.respond(image, counted, 1.5, codes, moments, tensor)

    def filtered(kernel):
        return 8 * ndimage.correlate(image.astype(float), np.array(kernel))[counted > 0]

    dx, dy = filtered([[-0.5, 0, 0.5]]), filtered([[-0.5], [0], [0.5]])
    xx, yy = filtered([[1, -2, 1]]), filtered([[1], [-2], [1]])
    xy = filtered(np.outer([-0.5, 0, 0.5], [-0.5, 0, 0.5]))
    low, high = np.linalg.eigvalsh(np.moveaxis([[xx, xy], [xy, yy]], 2, 0)).T
    mean, radius, gradient = (high + low) / 2, (high - low) / 2, np.hypot(dx, dy)
    along = (dx * dx * xx + 2 * dx * dy * xy + dy * dy * yy) / np.maximum(gradient**2, 1)
    across = xx + yy - along
    responses = [gradient, radius, mean, -mean, high, -low, low, -high, abs(along), across, -across]
    positive = np.maximum(responses, 0)
    expected = np.stack([64 * np.sqrt(positive), positive, positive**2], axis=1).sum(axis=2)
    assert_allclose(moments, expected, rtol=1e-3)
    scores = [gradient / 1.5, mean, -mean, high / 2**0.5, -low / 2**0.5, radius]
    assert_array_equal(codes[counted > 0] % 8, np.argmax(scores, axis=0))
    assert_allclose(strength, np.max(scores, axis=0).sum(), rtol=1e-3)
    assert tensor.tolist() == [dx @ dx, dy @ dy, dx @ dy]

    rows, edges = np.stack([codes, np.roll(codes, 1)]).reshape(2, -1), [[4e3, 9e3], [5e3, 8e3]]
    counted[:, 1], counts = 0, np.zeros(18 * 18, "i8")
    shapes.kernels.count_pairs(rows, np.int32(edges), counted.ravel(), counts)
    fine, coarse = (
        (row % 8 + 6 * np.searchsorted(edge, row // 8))[counted.ravel() > 0]
        for row, edge in zip(rows, edges, strict=True)
    )
    assert_array_equal(counts, np.bincount(18 * fine + coarse, minlength=18 * 18))


@pytest.mark.parametrize("shape", [(40, 52), (41, 46), (37, 37)])
def test_local_shapes_ignore_flips_and_quarter_turns(shape):
    image = random_levels(shape)
    table = shapes.LocalShapes(3).fit_transform([image, image[::-1], image.T, np.rot90(image)])
    assert np.isfinite(table).all()
    assert (table == table[0]).all()

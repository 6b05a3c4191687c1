import glcm_twin as twin
import numpy as np
import pytest
from glcm_twin import assert_close, assert_identical
from hypothesis import given
from hypothesis import strategies as st
from strategies import LAYOUTS, generators, images, masks, noise

import cypix
from cypix.features.glcm import measures as _glcm_measures

H = np.array([[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]])
RIGHT = {"bins": None, "offsets": [(0, 1)]}
BINS = [1, 2, 5, 16, 64, 65, 256, 300, 1025, 65_536]


def pair_settings(axes=2):
    offset = st.tuples(*[st.integers(-3, 3)] * axes).filter(any)
    return st.fixed_dictionaries(
        {
            "offsets": st.lists(offset, min_size=1, max_size=5),
            "symmetric": st.booleans(),
            "combine": st.sampled_from(["mean", "merge", None]),
        }
    )


@pytest.fixture(params=["one call", "tiled"], scope="module")
def path(request):
    """Sends small inputs down the path of large ones too."""
    with pytest.MonkeyPatch.context() as patch:
        if request.param == "tiled":
            patch.setattr(_glcm_measures, "_SMALL_IMAGE", 0)
            patch.setattr(_glcm_measures, "_SMALL_REGION", 0)
        yield


@pytest.mark.parametrize("axes", [2, 3])
@given(draw=st.data(), bins=st.sampled_from(BINS))
def test_features_equal_the_twin(path, axes, draw, bins):
    image = draw.draw(images(max_side=10 if axes == 2 else 4, ndim=axes))
    mask, settings = draw.draw(masks(image.shape)), draw.draw(pair_settings(axes))
    if image.dtype.itemsize == 8:
        bins = min(bins, 1025)
    common = {"bins": bins, "mask": mask, "volume": axes == 3}
    assert_close(
        cypix.glcm_features(image, "all", **common, **settings),
        twin.features(cypix.quantize(image, **common), bins, mask, **settings),
    )


@given(image=images(), bins=st.sampled_from(BINS[:-2]), settings=pair_settings(), draw=st.data())
def test_matrices_equal_the_twin_and_give_the_same_features(path, image, bins, settings, draw):
    mask, combine = draw.draw(masks(image.shape)), settings.pop("combine")
    levels = np.asarray(cypix.quantize(image, bins, mask=mask))
    matrices = cypix.glcm(image, bins=bins, mask=mask, **settings)
    assert (matrices.shape, matrices.dtype) == ((len(settings["offsets"]), bins, bins), np.int64)
    valid = np.ones(image.shape, bool) if mask is None else mask
    for matrix, offset in zip(matrices, settings["offsets"], strict=True):
        found = {(i, j): matrix[i, j] for i, j in np.argwhere(matrix)}
        assert found == twin.count(levels, valid, offset, settings["symmetric"])
    assert_close(
        cypix.glcm_matrix_features(matrices, "all", combine=combine),
        twin.features(levels, bins, mask, **settings, combine=combine),
    )


@pytest.mark.parametrize("axes", [2, 3])
@given(rng=generators, bins=st.sampled_from([3, 16, 300]), draw=st.data())
def test_a_region_equals_the_image_masked_to_it(path, axes, rng, bins, draw):
    shape = tuple(rng.integers(1, 24 if axes == 2 else 7, axes))
    image, mask = noise(rng, shape), draw.draw(masks(shape))
    labels = rng.choice([0, -4, 7, 2**40], shape).repeat(3, -1)[..., : shape[-1]]
    settings = draw.draw(pair_settings(axes)) | {"bins": bins, "volume": axes == 3}
    table = cypix.glcm_features(image, "all", labels=labels, mask=mask, **settings)
    assert table["label"].tolist() == sorted(set(labels.ravel()) - {0})
    counting = {name: value for name, value in settings.items() if name != "combine"}
    matrices = cypix.glcm(image, labels=labels, mask=mask, **counting)
    for row, label in enumerate(table["label"]):
        inside = (labels == label) & (True if mask is None else mask)
        expected = cypix.glcm_features(image, "all", mask=inside, **settings)
        assert_close({name: table[name][..., row] for name in expected}, expected)
        np.testing.assert_array_equal(matrices[row], cypix.glcm(image, mask=inside, **counting))


@pytest.mark.parametrize("bins", [32, 255, 256, 257])
@pytest.mark.parametrize("symmetric", [True, False])
def test_regions_that_nearly_fill_their_boxes(bins, symmetric):
    rng = np.random.default_rng(bins)
    levels = rng.integers(0, bins, (3, 19, 90))
    labels = np.broadcast_to(np.arange(90) // 45 + 1, levels.shape) * (
        rng.random(levels.shape) < 0.97
    )
    valid = rng.random(levels.shape) < 0.95
    offsets = [(0, 0, 1), (-1, -1, -1), (1, -1, 2), (-2, 1, 0), (3, 0, 0)]
    settings = {"bins": bins, "limits": (0, bins), "offsets": offsets, "symmetric": symmetric}
    matrices = cypix.glcm(levels, labels=labels, mask=valid, volume=True, **settings)
    for matrix, offset in zip(matrices[1], offsets, strict=True):
        found = {(i, j): matrix[i, j] for i, j in np.argwhere(matrix)}
        assert found == twin.count(levels, valid & (labels == 2), offset, symmetric)


@pytest.mark.parametrize(("span", "widest_step"), [(1, 0), (4, 1), (15, 2), (15, 14), (16, 15)])
@pytest.mark.parametrize("shape", [(9, 17), (31, 31), (70, 91)])
def test_smooth_regions_give_the_matrices_of_the_twin(span, widest_step, shape):
    rng = np.random.default_rng(span)
    slope = np.arange(shape[1]) * (span - widest_step) // shape[1]
    levels, valid = 7 + slope + rng.integers(0, widest_step + 1, shape), rng.random(shape) < 0.98
    offsets = [(0, 1), (-1, -1), (2, -3), (0, 100)]
    matrices = cypix.glcm(levels, limits=(0, 32), offsets=offsets, mask=valid)
    for matrix, offset in zip(matrices, offsets, strict=True):
        found = {(i, j): matrix[i, j] for i, j in np.argwhere(matrix)}
        assert found == twin.count(levels, valid, offset, symmetric=True)


def test_every_small_width(path):
    rng = np.random.default_rng(0)
    for width in [*range(1, 70), 2049, 4100]:
        image = rng.integers(0, 4, (2, width))
        codes = (4 * image[1, :-1] + image[0, 1:]).ravel()
        matrix = cypix.glcm(image, bins=4, limits=(0, 4), symmetric=False)[1]
        np.testing.assert_array_equal(matrix.ravel(), np.bincount(codes, minlength=16))


@pytest.mark.parametrize("bins", [3, 16, 32, 256, 2000])
@pytest.mark.parametrize("combine", ["merge", None])
def test_tiles_and_workers_change_no_bits(bins, combine, tile_bytes):
    rng = np.random.default_rng(1)
    image, mask = noise(rng, (600, 600), "u2", 40), rng.random((600, 600)) < 0.9
    settings = {"bins": bins, "mask": mask, "distances": [2], "combine": combine}
    whole = cypix.glcm_features(image, "all", **settings)
    tile_bytes(200_000)
    assert_identical(cypix.glcm_features(image, "all", workers=2, **settings), whole)


@pytest.mark.parametrize("bins", [3, 32, 50])
@pytest.mark.parametrize("shape", [(771, 701), (3, 421, 430)])
def test_large_images_give_the_matrices_of_a_bincount(bins, shape, tile_bytes):
    rng = np.random.default_rng(bins)
    levels, valid = rng.integers(0, bins, shape, np.uint8), rng.random(shape) < 0.95
    valid[..., :40, :] = False
    offsets = [(0,) * (len(shape) - 2) + step for step in twin.DIRECTIONS]
    settings = {"bins": bins, "limits": (0, bins), "offsets": offsets, "symmetric": False}
    padded = np.pad(np.where(valid, levels, bins).astype(int), 1, constant_values=bins)
    axes = tuple(range(len(shape)))
    codes = [padded * (bins + 1) + np.roll(padded, np.negative(step), axes) for step in offsets]
    expected = np.reshape(
        [np.bincount(each.ravel(), minlength=(bins + 1) ** 2) for each in codes],
        (4, bins + 1, bins + 1),
    )
    for room in 16_000_000, 1_500_000:  # one tile, and then several that still suit three points
        tile_bytes(room)
        found = cypix.glcm(levels, mask=valid, volume=len(shape) == 3, **settings)
        np.testing.assert_array_equal(found, expected[:, :bins, :bins])


def test_more_offsets_than_one_scan_takes(path):
    image = noise(np.random.default_rng(2), (9, 9))
    offsets = [(y, x) for y in range(-4, 5) for x in range(-4, 6) if y or x] + [(4095, -4095)]
    for combine in ("merge", None):
        assert_close(
            cypix.glcm_features(image, "all", bins=4, offsets=offsets, combine=combine),
            twin.features(cypix.quantize(image, 4), 4, offsets=offsets, combine=combine),
        )


def test_one_feature_alone_is_as_among_all(photo):
    together = cypix.glcm_features(photo, "all")
    assert list(together) == twin.NAMES
    assert {name: cypix.glcm_features(photo, name)[name] for name in together} == together
    usual = ["contrast", "homogeneity", "energy", "correlation", "entropy"]
    assert list(cypix.glcm_features(photo)) == usual


def test_mcc_of_many_levels_equals_a_dense_decomposition(photo):
    ramp = np.arange(400).reshape(1, -1).repeat(2, 0)
    for image in (photo, ramp):
        for symmetric in (True, False):
            p = cypix.glcm(image, symmetric=symmetric, **RIGHT)[0]
            p = p[p.any(1)][:, p.any(0)]
            expected = np.linalg.svd(p / np.sqrt(np.outer(p.sum(1), p.sum(0))))[1][1]
            found = cypix.glcm_features(image, "mcc", symmetric=symmetric, **RIGHT)["mcc"]
            assert found == pytest.approx(expected, abs=1e-9)


def test_bands_and_batches(photo):
    bands = np.stack([photo, photo[::-1] * 3.0 - 7], -1)
    both = cypix.glcm_features(bands, channel_axis=-1, combine=None)
    for k in range(2):
        alone = cypix.glcm_features(bands[..., k], combine=None)
        assert_identical({name: values[:, k] for name, values in both.items()}, alone)
    batch = [photo[:9] * 1.0, photo * 2.0]
    limits = (min(map(np.min, batch)), max(map(np.max, batch)))
    rows = cypix.glcm_features(batch, workers=2)["contrast"].tolist()
    assert rows == [cypix.glcm_features(each, limits=limits)["contrast"] for each in batch]
    assert cypix.glcm(np.stack([H, 2 * H]), bins=None, channel_axis=0).shape == (2, 4, 7, 7)


def test_progress_rises_to_one(path, photo):
    for labels in (None, photo // 64, np.zeros_like(photo)):
        seen = []
        cypix.glcm_features(photo, labels=labels, progress=seen.append)
        assert seen == sorted(seen)
        assert seen[-1] == 1


def test_a_users_matrix_may_have_any_scale():
    counts = cypix.glcm(H, symmetric=False, **RIGHT)[0]
    expected = cypix.glcm_features(H, "all", symmetric=False, **RIGHT)
    for scaled in (counts, counts / 12, counts * 1e-310, counts * 5e307, counts.astype("f2")):
        assert_close(cypix.glcm_matrix_features(scaled, "all"), expected)
    assert np.isnan(cypix.glcm_matrix_features(np.zeros((3, 3)))["energy"])
    stack = np.broadcast_to(counts, (2, 3, 5, 4, 4))
    assert cypix.glcm_matrix_features(stack)["energy"].shape == (2, 3)
    assert cypix.glcm_matrix_features(stack, combine=None)["energy"].shape == (5, 2, 3)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([1, 2], "square"),
        (np.ones((4, 4, 1, 2)), "axes of levels"),
        (np.ones((0, 0)), "square"),
        ([[1, -1], [0, 1]], "not negative"),
        ([[1, np.nan], [0, 1]], "finite"),
        ([[1, np.inf], [0, 1]], "finite"),
    ],
)
def test_bad_matrices_are_refused(matrix, message):
    with pytest.raises(ValueError, match=message):
        cypix.glcm_matrix_features(matrix)


def test_the_matrices_of_no_regions_give_no_rows():
    blank = np.zeros((4, 4), int)
    assert cypix.glcm_matrix_features(cypix.glcm(blank, labels=blank))["energy"].shape == (0,)


@pytest.mark.parametrize("feature", [cypix.features.GLCM, cypix.features.RDM])
def test_a_feature_object_refuses_levels_that_it_could_never_use(feature):
    with pytest.raises(ValueError, match="give a number of bins"):
        feature(bins=None).fit([np.array([[0, 10**6]])])
    with pytest.raises(ValueError, match="low <= high"):
        feature(limits=(3, 1)).columns()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": "asm"}, "one of"),
        ({"combine": "sum"}, "combine"),
        ({"offsets": [(0, 0)]}, "itself"),
        ({"offsets": [(0, 1)], "distances": [1]}, "not both"),
        ({"bins": 0}, "bins"),
        ({"workers": 0}, "workers"),
        ({"labels": np.ones((2, 2))}, "shape"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        cypix.glcm_features(H, **settings)


# Inputs that trip other libraries.


def test_diagonals_point_up_and_keep_their_length():
    one, two = cypix.glcm(H, bins=None, distances=[1, 2], symmetric=False)[[1, 5]]
    assert one.tolist() == [[2, 1, 0, 0], [0, 1, 0, 0], [0, 2, 2, 0], [0, 0, 1, 0]]
    assert two.tolist() == [[0, 1, 0, 0], [0, 0, 0, 0], [0, 3, 0, 0], [0, 0, 0, 0]]


@pytest.mark.parametrize("shift", [100, -100, 2**40])
def test_a_shift_moves_only_the_means(path, shift):
    shifted = cypix.glcm_features(H + shift, "all", **RIGHT)
    assert shifted["difference_variance"] == pytest.approx(0.409722, abs=1e-6)
    assert_close(shifted, twin.features(H + shift, 4, offsets=[(0, 1)]))


def test_a_masked_arrays_mask_counts(path):
    assert cypix.glcm(np.ma.masked_equal(H, 0), symmetric=False, **RIGHT).sum() == 7


def test_black_counts_and_no_pair_crosses_a_border(path):
    matrices = cypix.glcm([[0, 0, 1, 1]], labels=[[1, 1, 2, 2]], symmetric=False, **RIGHT)
    assert matrices[:, 0].tolist() == [[[1, 0], [0, 0]], [[0, 0], [0, 1]]]


def test_thin_regions_use_the_directions_that_have_pairs(path):
    labels = np.zeros((4, 4), int)
    labels[:, 1], labels[0, 3] = 1, 2
    contrast = cypix.glcm_features(H, bins=None, labels=labels)["contrast"]
    np.testing.assert_allclose(contrast, [4 / 3, np.nan])


def test_without_pairs_everything_is_nan(path):
    for image in (np.full((3, 3), np.nan), [[5]]):
        for bins in (32, None):
            assert np.isnan(list(cypix.glcm_features(image, "all", bins=bins).values())).all()


def test_flat_and_nearly_flat_images(path):
    image = np.full((40, 40), 65_535, np.uint16)
    settings = {"bins": None, "limits": (0, 65_535)}
    flat = cypix.glcm_features(image, "all", **settings)
    assert [flat[name] for name in ("correlation", "mcc", "imc1", "imc2")] == [1, 1, 0, 0]
    image[20, 20] -= 1
    assert_close(cypix.glcm_features(image, "all", **settings), twin.features(image, 65_536))


def test_sixteen_bits_need_no_dense_matrix(path):
    import tracemalloc

    image = np.array([[0, 37_530]], np.uint16)
    tracemalloc.start()
    try:
        found = cypix.glcm_features(image, "all", bins=None)
        assert tracemalloc.get_traced_memory()[1] < 10_000_000
    finally:
        tracemalloc.stop()
    assert_close(found, twin.features(image, 37_531))
    with pytest.raises(ValueError, match="glcm_features"):
        cypix.glcm(image, bins=None)


@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_each_types_extremes(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    assert cypix.glcm_features(np.array([[low, high]], dtype), bins=8)["contrast"] == 49
    for rows in ([[low, low + 3], [low + 4, low + 2]], [[high, high - 3], [high - 4, high - 2]]):
        image = np.array(rows, dtype)
        assert_close(cypix.glcm_features(image, "all", bins=None), twin.features(image, 5))


@pytest.mark.parametrize(
    "row", [np.uint16([1000, 1050, 1100]), [0.2, 0.55, 0.8], [255, 255.5, 256], np.int8([-1, 1, 3])]
)
def test_a_narrow_range_is_spread_over_the_bins_in_order(row):
    matrix = cypix.glcm(np.array([row]), bins=8, offsets=[(0, 1)], symmetric=False)[0]
    assert np.argwhere(matrix).tolist() == [[0, 4], [4, 7]]


@pytest.mark.parametrize("limits", [(0, 255), (0, 256), (0, 254), (1, 255), (0, 512)])
def test_bytes_get_the_levels_of_other_types(limits):
    ramp = np.arange(256)[None]
    for bins in (1, 2, 3, 16, 85, 128, 129, 255, 256, 512):
        settings = {"bins": bins, "limits": limits, "offsets": [(0, 1)]}
        as_bytes = cypix.glcm(ramp.astype(np.uint8), **settings)
        np.testing.assert_array_equal(as_bytes, cypix.glcm(ramp, **settings))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_does_not_matter(path, layout, photo):
    plain = photo[:20, :33].astype(np.int16)
    image = LAYOUTS[layout](plain)
    assert_identical(cypix.glcm_features(image), cypix.glcm_features(plain))
    assert_identical(cypix.glcm_map(image, 5), cypix.glcm_map(plain, 5))
    np.testing.assert_array_equal(image, plain)


def test_three_axes_need_saying_what_they_are():
    with pytest.raises(ValueError, match=r"channel_axis.*volume"):
        cypix.glcm_features(np.zeros((4, 4, 3), np.uint8))


def test_more_than_two_to_the_32_pairs_in_one_cell():
    row = np.zeros(4096, np.uint8)
    row[-1] = 255
    image = np.broadcast_to(row, (8200, 4096))
    found = cypix.glcm_features(image, bins=2, offsets=[(0, 1)] * 130, combine="merge")
    assert 130 * 8200 * 4094 > 2**32
    assert found["contrast"] == pytest.approx(1 / 4095, rel=1e-12)

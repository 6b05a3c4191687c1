import glcm_twin as twin
import numpy as np
import pytest
from glcm_twin import assert_close, assert_identical
from hypothesis import given
from hypothesis import strategies as st
from strategies import images, masks, noise, windows

import cypix
from cypix.features import GLCM

MAPPED = twin.NAMES[:-1]
FLOAT32 = 3e-7  # the terms of entropies and of homogeneity are rounded too
OFFSETS = st.lists(st.tuples(*[st.integers(-3, 3)] * 2).filter(any), min_size=1, max_size=4)
SETTINGS = st.fixed_dictionaries(
    {
        "bins": st.sampled_from([1, 2, 5, 16, 200, 513, 65_536]),
        "offsets": st.none() | OFFSETS,
        "symmetric": st.booleans(),
        "combine": st.sampled_from(["mean", "merge", None]),
    }
)


def assert_windows_cut_out(image, window, names="all", mask=None, at=None, **settings):
    """Compare the pixels `at`, by default all, with the features of their windows."""
    maps = cypix.glcm_map(image, window, names, mask=mask, **settings)
    valid = np.ones(image.shape, bool) if mask is None else mask
    halo = np.broadcast_to(window, image.ndim) // 2
    points = list(np.ndindex(image.shape)) if at is None else at
    expected = []
    for point in points:
        box = tuple(slice(max(c - h, 0), c + h + 1) for c, h in zip(point, halo, strict=True))
        inside = valid[box] & valid[point]
        expected.append(cypix.glcm_features(image[box], MAPPED, mask=inside, **settings))
    assert all(each.dtype == np.float32 for each in maps.values())
    assert_close(
        {name: each[..., *np.transpose(points)].T for name, each in maps.items()},
        {name: np.array([each[name] for each in expected]) for name in MAPPED},
        FLOAT32,
    )


@given(images(["u1", "i2", "f4"], 9), windows(), SETTINGS, st.data())
def test_each_pixel_is_its_window_cut_out(image, window, settings, draw):
    mask = draw.draw(masks(image.shape))
    names = draw.draw(st.just("all") | st.lists(st.sampled_from(MAPPED), min_size=1, max_size=5))
    assert_windows_cut_out(
        image, window, names, mask, limits=(image.min(), image.max()), **settings
    )


@pytest.mark.parametrize("window", [3, 15, (15, 17), (7, 33), (3, 85), (1, 255), (51, 5), 41])
@pytest.mark.parametrize("symmetric", [True, False])
def test_windows_up_to_and_past_what_a_byte_counts(window, symmetric, photo):
    image = np.tile(photo, 3)[:60, :300].copy()
    image[:, 200:270] = 90
    mask = np.ones(image.shape, bool)
    mask[::7, :150:5] = False
    at = [(y, x) for y in (0, 29, 59) for x in (0, 1, 99, 195, 235, 255, 256, 257, 299)]
    names = [name for name in MAPPED if name != "max_probability"]
    assert_windows_cut_out(image, window, names, mask, at, symmetric=symmetric, combine=None)


@pytest.mark.parametrize(
    ("window", "settings"),
    [
        (3, {"combine": None}),
        (5, {}),
        ((3, 5, 7), {"combine": "merge", "symmetric": False}),
        ((7, 1, 3), {"offsets": [(2, 0, -1), (0, 0, 1), (0, 1, 0)], "bins": 1000}),
    ],
)
def test_each_voxel_is_its_window_cut_out(window, settings, photo):
    volume = photo[:54, :40].reshape(6, 9, 40)
    mask = np.random.default_rng(0).random(volume.shape) < 0.9
    at = [(z, y, x) for z in (0, 3, 5) for y in (0, 4, 8) for x in (0, 17, 39)]
    assert_windows_cut_out(volume, window, "all", mask, at, volume=True, **settings)


def test_a_volume_whose_planes_fill_several_strips(photo):
    volume = np.tile(photo[:60, :50], (3, 2)).reshape(20, 9, 100)
    at = [(z, y, x) for z in range(20) for y, x in ((0, z), (0, 99 - z), (8, 5 * z))]
    at += [(z, 0, x) for z in (5, 10, 15) for x in range(100)]
    assert_windows_cut_out(volume, 3, None, at=at, volume=True, offsets=[(0, 0, 1), (1, 1, 0)])


def test_a_volume_with_steps_tiles_workers_out_and_dask(photo, tile_bytes):
    volume = photo[:60, :40].reshape(6, 10, 40)
    settings = {"mask": volume % 11 > 0, "volume": True}
    whole = cypix.glcm_map(volume, (3, 5, 5), **settings)
    expected = {name: each[::2, ::3] for name, each in whole.items()}
    out = {name: np.zeros_like(each) for name, each in expected.items()}
    tile_bytes(2_000)
    cypix.glcm_map(volume, (3, 5, 5), step=(2, 3, 1), workers=2, out=out, **settings)
    assert_identical(out, expected)
    chunks = pytest.importorskip("dask.array").from_array(volume, (4, 5, 25))
    lazy = cypix.glcm_map(chunks, (3, 5, 5), ["entropy"], **settings)
    np.testing.assert_array_equal(lazy["entropy"].compute(), whole["entropy"])


@pytest.mark.parametrize("seed", range(40))
def test_means_of_one_term_have_the_same_bits_by_the_shortcut(seed, photo, tile_bytes):
    rng = np.random.default_rng(seed)
    shape = rng.choice([1, 2, 9, 60]), rng.choice([1, 2, 17, 100, 600])
    image = (np.tile(photo, 10) if seed % 2 else noise(rng, (60, 600)))[: shape[0], : shape[1]]
    window = rng.choice([3, 5, 7, 17, 31, 45], 2).tolist()
    settings = {
        "bins": int(rng.choice([2, 32, 32, 256])),
        "offsets": [None, None, [(2, -1)], [(0, 2), (1, 1), (-1, 1)]][seed % 4],
    }
    for name in ("contrast", "dissimilarity", "homogeneity", "mean", "sum_average"):
        scanned = cypix.glcm_map(image, window, name, step=(2, 1), **settings)
        alone = cypix.glcm_map(image, window, name, workers=1 + seed % 2, **settings)
        np.testing.assert_array_equal(alone[name][::2], scanned[name], name)
        tile_bytes(50_000)


def test_every_small_width(photo):
    for width in range(1, 70):
        at = [(1, 0), (1, width // 2), (1, width - 1)]
        for names in (None, "all"):
            assert_windows_cut_out(photo[:3, :width], (3, 11), names, at=at)


@pytest.mark.parametrize("symmetric", [True, False])
def test_one_feature_alone_is_as_among_all(symmetric, photo):
    image = photo[:20, :30]
    together = cypix.glcm_map(image, 5, "all", symmetric=symmetric)
    assert list(together) == MAPPED
    alone = {name: cypix.glcm_map(image, 5, name, symmetric=symmetric)[name] for name in MAPPED}
    assert_identical(alone, together)


@pytest.mark.parametrize("window", [3, 31, 2047])
@pytest.mark.parametrize("symmetric", [True, False])
def test_sixteen_bits_neither_overflow_nor_cancel(window, symmetric):
    image = np.full((70, 140), 65_535, np.uint16)
    image[10, 10] -= 1
    image[:, 100:] = np.random.default_rng(0).choice([0, 1, 65_535], (70, 40), p=[0.1, 0.1, 0.8])
    at = [(10, 10), (9, 11), (50, 50), (35, 99), (35, 120), (69, 139)]
    settings = {"bins": None, "limits": (0, 65_535), "symmetric": symmetric}
    moments = [name for name in MAPPED if not any(s in name for s in ("ent", "imc", "max", "ene"))]
    assert_windows_cut_out(image, window, "all" if window < 99 else moments, at=at, **settings)


def test_the_largest_window_when_it_is_full():
    image = np.full((2047, 2047), 65_535, np.uint16)
    image[1023, 1023] -= 1
    names = ["correlation", "cluster_prominence", "cluster_shade", "energy", "entropy", "idm"]
    settings = {"bins": None, "limits": (0, 65_535), "offsets": [(0, 1)]}
    for corner in (65_535, 0):
        image[:900, :900] = corner
        maps = cypix.glcm_map(image, 2047, names, step=1023, **settings)
        expected = cypix.glcm_features(image, MAPPED, **settings)
        assert_close({name: maps[name][1, 1] for name in names}, expected, FLOAT32)


def test_without_bins_means_are_in_the_images_values():
    image = np.array([[-1, 2], [3, 1]], np.int8)
    maps = cypix.glcm_map(image, 3, "all", bins=None)
    assert_close({name: maps[name][0, 0] for name in maps}, twin.features(image, 5), FLOAT32)


@given(images(["u1"], 24), windows(), SETTINGS, st.tuples(*[st.integers(1, 11)] * 2), st.data())
def test_a_step_samples_the_full_map(image, window, settings, step, draw):
    settings |= {"mask": draw.draw(masks(image.shape)), "bins": min(settings["bins"], 513)}
    full = cypix.glcm_map(image, window, "all", **settings)
    coarse = {name: each[..., :: step[0], :: step[1]] for name, each in full.items()}
    assert_identical(cypix.glcm_map(image, window, "all", step=step, **settings), coarse)


@pytest.mark.parametrize(("window", "bins", "step"), [(7, 16, 1), (21, 16, 3), (5, 600, (1, 2))])
def test_tiles_and_workers_change_no_bits(window, bins, step, photo, tile_bytes):
    mask = np.random.default_rng(0).random(photo.shape) < 0.9
    settings = {"bins": bins, "mask": mask, "step": step}
    whole = cypix.glcm_map(photo, window, "all", **settings)
    tile_bytes(200_000)
    assert_identical(cypix.glcm_map(photo, window, "all", workers=2, **settings), whole)


def test_bands_and_out(photo):
    bands = np.stack([photo, photo[::-1] * 0.5], -1)
    out = {name: np.zeros((4, *bands.shape), np.float32) for name in ("energy", "mean")}
    maps = cypix.glcm_map(bands, 5, list(out), combine=None, channel_axis=-1, out=out)
    assert all(maps[name] is out[name] for name in out)
    alone = cypix.glcm_map(bands[..., 1], 5, list(out), combine=None)
    assert_identical({name: each[..., 1] for name, each in out.items()}, alone)


def test_an_invalid_value_reaches_no_valid_pixel(photo):
    mask = noise(np.random.default_rng(0), photo.shape, "?")
    maps = cypix.glcm_map(np.where(mask, photo, np.nan), 5, "all")
    assert_identical(cypix.glcm_map(np.where(mask, photo, 1e30), 5, "all", mask=mask), maps)
    assert np.isnan(maps["energy"][~mask]).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 4}, "odd"),
        ({"window": 2049}, "2047"),
        ({"window": 3, "features": "mcc"}, "no map"),
        ({"window": 3, "step": 0}, "step"),
        ({"window": 3, "out": {}}, "dict"),
        ({"window": 2047, "distances": [1, 2], "combine": "merge"}, "fewer offsets"),
        ({"window": 2047, "distances": range(1, 6)}, "fewer offsets"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        cypix.glcm_map(np.zeros((1024, 1024), np.uint8), **settings)


@pytest.mark.parametrize("combine", ["mean", None])
def test_the_feature_object_gives_the_functions_values(combine, photo, tile_bytes):
    image, feature = photo * 0.5, GLCM((5, 9), "all", bins=8, combine=combine)
    maps = cypix.glcm_map(image, (5, 9), "all", bins=8, combine=combine)
    tile_bytes(2_000_000)
    planes = np.reshape(list(maps.values()), (-1, *image.shape))
    np.testing.assert_array_equal(np.moveaxis(feature.map(image), -1, 0), planes)
    limits = (image.min(), image.max())
    values = cypix.glcm_features(image / 2, "all", bins=8, combine=combine, limits=limits)
    table = feature.fit([image]).transform([image / 2])
    np.testing.assert_array_equal(table[0], np.ravel(list(values.values())))
    assert feature.get_feature_names_out()[-1] == ("glcm_mcc" if combine else "glcm_mcc_-1_-1")


def test_flat_and_empty_windows():
    image = np.full((20, 20), 255, np.uint8)
    image[3, 3] = 254
    maps = cypix.glcm_map(image, 5, "all", bins=256)
    assert [maps[name][15, 15] for name in ("correlation", "energy", "imc2")] == [1, 1, 0]
    assert (abs(maps["correlation"]) <= 1).all()
    assert np.isfinite(maps["imc2"]).all()
    for pairless, window in ((np.full((3, 3), np.nan), 3), (image, 1)):
        assert np.isnan(list(cypix.glcm_map(pairless, window, "all").values())).all()

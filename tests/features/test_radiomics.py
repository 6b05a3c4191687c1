"""The radiomics families against their twins, and each support against the others."""

import numpy as np
import pytest
import radiomics_twins as twins
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import LAYOUTS, generators, images, masks

import cypix
from cypix.features import GLDM, GLRLM, GLSZM, NGTDM, FirstOrder, named, radiomics
from cypix.features.ibsi import box_sums, counts, fast_windows, slabs, statistics

FAMILIES = (FirstOrder, GLRLM, GLSZM, GLDM, NGTDM)


def families(window=3, **levels):
    return [
        *(each(window, **levels) for each in FAMILIES),
        GLRLM(window, combine="merge", **levels),
    ]


def rows(table):
    """A table's measured columns as one array of (rows, columns)."""
    return np.transpose([table[name] for name in table if name not in ("image", "label", "count")])


def naive(values, levels, in_plane=None):
    """The twins of `families`."""
    if not levels.any():
        return np.full(90, np.nan)
    if in_plane == "separate":
        planes = [naive(*pair) for pair in zip(values, levels, strict=True) if pair[1].any()]
        return np.r_[twins.first_order(values, levels), np.mean(planes, axis=0)[20:]]
    offsets = twins.steps(levels.ndim, in_plane)
    counted = [
        twin(levels, offsets) for twin in (twins.glrlm, twins.glszm, twins.gldm, twins.ngtdm)
    ]
    merged = twins.glrlm(levels, offsets, merge=True)
    return np.concatenate([twins.first_order(values, levels), *counted, merged])


@st.composite
def scenes(draw, max_side=6):
    """Whole numbers with gaps between them, where they are valid, and the options of a call."""
    axes, rng = draw(st.sampled_from([2, 3])), draw(generators)
    shape = tuple(rng.integers(1, max_side + 1 if axes == 3 else 2 * max_side, axes))
    values = rng.choice(rng.integers(-20, 20, rng.choice([1, 2, 3, 30])), shape)
    values = np.sort(values, rng.integers(axes)) if rng.random() < 0.3 else values
    image = LAYOUTS[rng.choice(list(LAYOUTS))](values.astype(rng.choice(["i1", "i2", "i8", "f4"])))
    in_plane = [None, None, "pooled", "separate"][rng.integers(4)] if axes == 3 else None
    valid = rng.random(shape) < rng.choice([1, 1, 0.9, 0.6, 0.2])
    return image, valid, {"volume": axes == 3, "in_plane": in_plane}


@given(scenes())
def test_images_match_the_twins(scene):
    image, valid, options = scene
    table = cypix.measure(image, families(bins=None, limits=(-20, 20)), mask=valid, **options)
    expected = naive(image, (image + 21) * valid, options["in_plane"])
    np.testing.assert_allclose(rows(table)[0], expected, rtol=1e-11, atol=1e-11)


@settings(max_examples=40)
@given(scenes(), generators)
def test_scattered_regions_on_their_own_levels_match_the_twins(scene, rng):
    image, valid, options = scene
    labels = rng.choice([0, 3, 3, 3, 8], image.shape)
    table = cypix.measure(image, families(bin_width=3), labels=labels, mask=valid, **options)
    assert table["label"].tolist() == sorted(set(labels.flat) - {0})
    for label, row in zip(table["label"], rows(table), strict=True):
        inside = valid & (labels == label)
        levels = (image // 3 - image[inside].min(initial=99) // 3 + 1) * inside
        expected = naive(image, levels, options["in_plane"])
        np.testing.assert_allclose(row, expected, rtol=1e-11, atol=1e-11)


@given(st.data())
def test_first_order_takes_any_type(data):
    image = data.draw(images(["?", "u1", "i1", "u2", "i2", "i4", "f2", "f4", "f8"], max_side=50))
    mask = data.draw(masks(image.shape))
    valid = np.ones(image.shape, int) if mask is None else mask.astype(int)
    expected = twins.first_order(image, valid)[:18] if valid.any() else np.full(18, np.nan)
    for labels in (None, np.ones(image.shape, int)):
        table = cypix.measure(image, FirstOrder(), mask=mask, labels=labels)
        np.testing.assert_allclose(rows(table)[0, :18], expected, rtol=1e-9, atol=1e-9)


@settings(max_examples=40)
@given(scenes(), generators)
def test_windows_match_regions(scene, rng):
    image, valid, options = scene
    window = 2 * rng.integers(0, 4, image.ndim) + 1
    step = rng.choice([1, 1, 1, 2, 3], image.ndim)
    given_window = window.tolist()
    if options["in_plane"] == "separate":
        window[0], given_window = 1, given_window[1:]
    features = families(given_window, bins=None, limits=(-20, 20))
    maps = cypix.measure_map(image, features, mask=valid, step=step.tolist(), **options)
    cube = np.stack(list(maps.values()), -1)

    centres = np.argwhere(np.ones(cube.shape[:-1])) * step
    labels = np.zeros((len(centres), *image.shape), int)
    for one, centre in zip(labels, centres, strict=True):
        one[*map(slice, np.maximum(centre - window // 2, 0), centre + window // 2 + 1)] = 1
    some = rng.permutation(len(centres))[:12]
    batch = [image] * len(some)
    table = cypix.measure(
        batch, features, labels=list(labels[some]), mask=[valid] * len(some), **options
    )
    expected = np.where(valid[*centres[some].T, None], rows(table), np.nan)
    np.testing.assert_allclose(cube.reshape(len(centres), -1)[some], expected, rtol=1e-6, atol=1e-6)


@pytest.mark.parametrize("shape", [(30, 70), (5, 9, 30)])
@pytest.mark.parametrize("bins", [3, 32, 5000])
def test_fast_windows_match_windows_counted_alone(photo, monkeypatch, shape, bins):
    image = photo[: np.prod(shape[:-1]), : shape[-1]].reshape(shape)
    options = {"mask": image > 60, "volume": len(shape) == 3}
    features = [each(5, bins=bins) for each in (GLRLM, GLSZM, GLDM)]
    fast = [each.map(image, **options) for each in features]
    monkeypatch.setattr(fast_windows, "MOST_ENTRIES", 0)
    for feature, values in zip(features, fast, strict=True):
        np.testing.assert_allclose(values, feature.map(image, **options), rtol=1e-11)


@given(st.data())
def test_moments_from_sums_match_those_from_sorted_values(data):
    image = data.draw(
        images(["?", "u1", "i1", "u2", "i2", "i4", "f4", "f8"], ndim=data.draw(st.integers(2, 3)))
    )
    options = {"mask": data.draw(masks(image.shape)), "volume": image.ndim == 3}
    options["step"] = data.draw(st.integers(1, 3))
    alone = cypix.measure_map(image, FirstOrder(5, box_sums.MOMENTS), **options)
    with_median = cypix.measure_map(image, FirstOrder(5, [*box_sums.MOMENTS, "median"]), **options)
    for name, values in alone.items():
        np.testing.assert_allclose(values, with_median[name], rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("bins", [4, 4000])
def test_long_runs_and_large_zones_match_the_twins(bins):
    rng = np.random.default_rng(0)
    lengths = rng.integers(1, 45, 400)
    image = np.repeat(rng.integers(0, 4, 400), lengths)[:6000].reshape(20, 300)
    image[1::2] = 3
    features = [each(bins=None, limits=(0, bins - 1)) for each in (GLRLM, GLSZM)]
    expected = [*twins.glrlm(image + 1, twins.steps(2)), *twins.glszm(image + 1, twins.steps(2))]
    np.testing.assert_allclose(rows(cypix.measure(image, features))[0], expected, rtol=1e-11)


@pytest.mark.parametrize(
    ("shape", "in_plane"), [((96, 128), None), ((12, 8, 128), None), ((12, 8, 128), "pooled")]
)
def test_slabs_and_large_regions_change_no_bits(photo, monkeypatch, shape, in_plane):
    image, features = photo.reshape(shape).astype(np.float32), families(bins=4)
    options = {"mask": image > 40, "volume": len(shape) == 3, "in_plane": in_plane}
    labels = np.ones(shape, int)
    expected = rows(cypix.measure(image, features, labels=labels, **options))
    monkeypatch.setattr(slabs, "SLAB_PIXELS", 1)
    monkeypatch.setattr(counts, "SLAB_PIXELS", 1)
    monkeypatch.setattr(counts, "LARGE_REGION", 1)
    monkeypatch.setattr(statistics, "LARGE_REGION", 1)
    monkeypatch.setattr(statistics, "LONGEST_SORT", 1000)
    for read in (1, 5000):
        monkeypatch.setattr(slabs, "READ_PIXELS", read)
        for each in (None, labels):
            table = cypix.measure(image, features, labels=each, workers=2, **options)
            np.testing.assert_array_equal(rows(table), expected)


@pytest.mark.parametrize("shape", [(24, 32), (6, 8, 16)])
def test_tiles_steps_and_chunks_change_no_bits(photo, tile_bytes, monkeypatch, shape):
    monkeypatch.setattr(counts, "SLAB_PIXELS", 1)
    da = pytest.importorskip("dask.array")
    image, features = photo[:24, :32].reshape(shape), families(5, bins=8)
    options = {"mask": image > 50, "volume": len(shape) == 3}
    maps, table = (
        cypix.measure_map(image, features, **options),
        cypix.measure(image, features, **options),
    )
    stepped = cypix.measure_map(image, features, step=3, **options)
    lazy = da.from_array(image, chunks=(4, 16, 16)[-len(shape) :])
    (chunked,) = da.compute(cypix.measure_map(lazy, features, **options))
    np.testing.assert_array_equal(rows(cypix.measure(lazy, features, **options)), rows(table))
    tile_bytes(100_000)
    tiled = cypix.measure_map(image, features, workers=2, **options)
    for name, values in maps.items():
        np.testing.assert_array_equal(tiled[name], values)
        np.testing.assert_array_equal(chunked[name], values)
        np.testing.assert_array_equal(stepped[name], values[(slice(None, None, 3),) * len(shape)])


def test_one_pixel_flat_and_empty_regions():
    image = np.array([[7.1, 0.1, 0.1, 0.1, np.nan]])
    table = cypix.measure(image, radiomics(bin_width=1), labels=[[1, 2, 2, 2, 3]])
    stated = {
        "firstorder_mean": [7.1, 0.1],
        "firstorder_variance": [0, 0],
        "firstorder_skewness": [0, 0],
        "firstorder_kurtosis": [0, 0],
        "firstorder_entropy": [0, 0],
        "firstorder_uniformity": [1, 1],
        "glrlm_long_run_emphasis": [1, 3],
        "glszm_large_area_emphasis": [1, 9],
        "gldm_gray_level_variance": [0, 0],
        "ngtdm_coarseness": [1e6, 1e6],
        "ngtdm_busyness": [0, 0],
    }
    assert {name: table[name][:2].tolist() for name in stated} == stated
    assert np.isnan(rows(table)[2]).all()
    assert all(np.isfinite(table[name][:2]).all() for name in table if not name.startswith("glcm"))


@pytest.mark.parametrize("scale", [2.0**-900, 2.0**900])
def test_the_shape_of_a_distribution_is_free_of_its_scale(photo, scale):
    feature = FirstOrder(features=["skewness", "entropy", "kurtosis", "coefficient_of_variation"])
    scaled, plain = cypix.measure(photo * scale, feature), cypix.measure(photo * 1.0, feature)
    assert list(scaled)[1:3] == ["firstorder_skewness", "firstorder_entropy"]
    np.testing.assert_array_equal(rows(scaled), rows(plain))


def test_every_level_beside_a_huge_zone():
    """A table of levels by sizes would have four billion entries."""
    image = np.zeros((2, 2**16), np.uint16)
    image[0] = np.arange(2**16)
    table = cypix.measure(image, [GLRLM(bins=None), GLSZM(bins=None)])
    assert table["glrlm_long_run_emphasis"] > 2**16 / 8
    assert table["glszm_large_area_emphasis"] == pytest.approx(
        ((2**16 + 1) ** 2 + 2**16 - 1) / 2**16
    )


def test_names_reach_every_family():
    assert [each.get_params() for each in named("radiomics", bin_width=25)] == [
        each.get_params() for each in radiomics(bin_width=25)
    ]
    assert named("glrlm_run_entropy")[0].columns() == ["glrlm_run_entropy"]
    assert [len(each.columns()) for each in radiomics()] == [20, 24, 16, 16, 17, 5]


@pytest.mark.parametrize(
    ("feature", "message"),
    [
        (GLRLM(features="zone_entropy"), "run_entropy"),
        (GLRLM(combine=None), "combine must be one of"),
        (NGTDM(window=4), "must be odd"),
        (FirstOrder(bins=8, bin_width=2), "not both"),
    ],
)
def test_bad_settings_are_named(feature, message):
    with pytest.raises(ValueError, match=message):
        cypix.measure_map(np.zeros((3, 3)), feature)


def _two_textures(rng):
    """Noise beside the same noise in short runs."""
    noise = rng.integers(0, 256, (32, 48), np.uint8)
    return np.hstack([noise[:, :32], np.repeat(noise[:, 32:40], 4, axis=1)])


def test_both_models_take_the_table_and_are_saved(tmp_path):
    rng = np.random.default_rng(0)
    scene, other = _two_textures(rng), _two_textures(rng)
    truth = np.repeat([1, 2], 32) * np.ones((32, 1), int)
    pixels = cypix.PixelClassifier(radiomics(5, bins=8)).fit(scene, truth)
    patches = [patch for _ in range(6) for patch in np.hsplit(_two_textures(rng), 2)]
    pictures = cypix.TextureClassifier(radiomics(bin_width=32)).fit(patches, [1, 2] * 6)
    for model, new, expected in [(pixels, other, truth), (pictures, np.hsplit(other, 2), [1, 2])]:
        model.save(tmp_path / "model.cypix")
        loaded = cypix.load(tmp_path / "model.cypix")
        assert np.mean(model.predict(new) == expected) > 0.9
        np.testing.assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))

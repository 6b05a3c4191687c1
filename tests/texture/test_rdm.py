import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import generators, images, masks, noise, windows

import cypix
from cypix._core import tiles as _tiles
from cypix._core.pairs import DIRECTIONS
from cypix.features import RDM
from cypix.features.rdm import measures as _rdm_measures

NAMES = ("lde", "sharpness", "smg", "smo", "ldel")
COMBINE = st.sampled_from(["mean", "merge", None])
BINS = st.sampled_from([1, 2, 5, 16, 33, 256, 300])
DISTANCES = st.none() | st.integers(1, 20)


def steps(axes=2):
    step = st.tuples(*[st.integers(-3, 3)] * axes).filter(any)
    return st.just(DIRECTIONS[axes]) | st.lists(step, min_size=1, max_size=3)


def naive_rdm(levels, valid, bins, distance, offsets=DIRECTIONS[2]):
    counts = np.zeros((len(offsets), distance, bins), np.int64)
    levels, first = np.asarray(levels).astype(int), np.argwhere(valid)
    for k, step in enumerate(offsets):
        for r in range(1, min(distance, max(levels.shape)) + 1):
            second = first + r * np.array(step)
            inside = ((second >= 0) & (second < levels.shape)).all(axis=1)
            a, b = tuple(first[inside].T), tuple(second[inside].T)
            counts[k, r - 1] = np.bincount(abs(levels[a] - levels[b])[valid[b]], minlength=bins)
    return counts


def naive_vectors(counts):
    r, g = np.ogrid[1 : len(counts) + 1, : counts.shape[1]]
    p = counts / (counts.sum() or np.nan)
    return {"dgd": p.sum(0), "dod": (g * p).sum(1), "dad": (r * p).sum(0)}


def naive_features(counts):
    dgd, dod, dad = naive_vectors(counts).values()
    g = np.arange(len(dgd), dtype=float)
    lde = dgd[1:] @ np.log(2 / g[1:]) + 0 * dgd[0]
    return dict(zip(NAMES, [lde, dgd @ g**3, dgd @ dgd, dod @ dod, dad @ g**2], strict=True))


def naive(of_matrix, counts, combine="mean"):
    if combine == "merge" or (combine and not counts.any()):
        return of_matrix(counts.sum(0))
    each = [of_matrix(matrix) for matrix in counts if matrix.any() or not combine]
    stacked = {name: np.array([values[name] for values in each]) for name in each[0]}
    return {name: values.mean(0) if combine else values for name, values in stacked.items()}


def assert_close(found, expected, rtol=1e-12, atol=1e-12):
    for name, values in expected.items():
        assert np.shape(found[name]) == np.shape(values), name
        np.testing.assert_allclose(found[name], values, rtol, atol, err_msg=name)


def assert_same(found, expected):
    assert list(found) == list(expected)
    assert_close(found, expected, 0, 0)


def test_the_worked_example():
    options = {"bins": None, "max_distance": 2, "offsets": [(0, 1)]}
    vectors = {"dgd": [0.2, 0.2, 0.4, 0.2], "dod": [0.6, 1], "dad": [0.2, 0.2, 0.6, 0.4]}
    assert_close(cypix.rdm_vectors([[0, 1, 3, 3]], **options), vectors)
    features = dict(zip(NAMES, [0.057536, 8.8, 0.28, 1.36, 6.2], strict=True))
    assert_close(cypix.rdm_features([[0, 1, 3, 3]], **options), features, atol=1e-6)
    assert_close(cypix.rdm_features([[100, 101, 103, 103]], **options), features, atol=1e-6)


@pytest.mark.parametrize("axes", [2, 3])
@given(st.data(), BINS, DISTANCES, COMBINE)
def test_images_and_volumes_equal_the_definition(axes, draw, bins, distance, combine):
    image = draw.draw(images(max_side=24 if axes == 2 else 6, ndim=axes))
    mask, offsets = draw.draw(masks(image.shape)), draw.draw(steps(axes))
    levels = cypix.quantize(image, bins, mask=mask, volume=axes == 3)
    reach = distance or max(min(image.shape) // 2, 1)
    counts = naive_rdm(levels, ~np.ma.getmaskarray(levels), bins, reach, offsets)
    options = {"bins": bins, "max_distance": distance, "offsets": offsets, "mask": mask}
    options["volume"] = axes == 3
    np.testing.assert_array_equal(cypix.rdm(image, **options), counts, strict=True)
    for function, twin in (cypix.rdm_vectors, naive_vectors), (cypix.rdm_features, naive_features):
        assert_close(function(image, combine=combine, **options), naive(twin, counts, combine))


@pytest.mark.parametrize("bins", [3, 8, 33, 256])
def test_long_distances_equal_the_matrix_at_every_width(bins):
    rng = np.random.default_rng(bins)
    for width in [*range(1, 70), 300]:
        image, mask = noise(rng, (3, width)), rng.random((3, width)) < 0.9
        if width == 300:  # enough pixels for 256 levels to slide
            image, mask = np.tile(image, (30, 1)), np.tile(mask, (30, 1))
        options = {"bins": bins, "max_distance": max(width * 3 // 4, 1), "mask": mask}
        expected = naive(naive_vectors, cypix.rdm(image, **options), None)
        assert_close(cypix.rdm_vectors(image, combine=None, **options), expected)


@pytest.mark.parametrize("width", [6_000, 65_535])
def test_sums_pass_32_bits(width):
    image = (np.arange(width) % 2 * 255).astype(np.uint8)[None]
    r = np.arange(1, width)
    counts = np.stack([(width - r) * (1 - r % 2), (width - r) * (r % 2)], axis=1)
    found = cypix.rdm_features(image, bins=2, max_distance=width - 1)
    assert_close(found, naive_features(counts))


@pytest.mark.parametrize("axes", [2, 3])
@given(st.data(), generators, BINS, DISTANCES, COMBINE, st.sampled_from([2, 4, 30]))
def test_a_region_equals_its_box_cut_out(axes, draw, rng, bins, distance, combine, count):
    image = noise(rng, draw.draw(st.tuples(*[st.integers(1, 20 if axes == 2 else 6)] * axes)))
    labels = rng.integers(-1, count, image.shape) * 10**12
    valid = rng.random(image.shape) < 0.9
    options = {"bins": bins, "max_distance": distance, "offsets": draw.draw(steps(axes))}
    options["volume"] = axes == 3
    table = cypix.rdm_features(image, labels=labels, mask=valid, combine=combine, **options)
    vectors = cypix.rdm_vectors(image, labels=labels, mask=valid, combine="merge", **options)
    matrices = cypix.rdm(image, labels=labels, mask=valid, **options)
    assert table["label"].tolist() == vectors["label"].tolist() == sorted({*labels.flat} - {0})
    options["max_distance"] = matrices.shape[2]
    for i, label in enumerate(table["label"][:4]):
        box = tuple(slice(at.min(), at.max() + 1) for at in np.nonzero(labels == label))
        options["mask"] = (valid & (labels == label))[box]
        expected = cypix.rdm_features(image[box], combine=combine, **options)
        assert_same({name: table[name][..., i] for name in NAMES}, expected)
        np.testing.assert_array_equal(matrices[i], cypix.rdm(image[box], **options))
        row = {name: vectors[name][i] for name in ("dgd", "dod", "dad")}
        assert_close(row, naive_vectors(matrices[i].sum(0)))


@pytest.mark.parametrize("combine", ["mean", "merge", None])
def test_small_regions_of_many_levels_leave_each_other_nothing(combine):
    image = noise(np.random.default_rng(0), (6, 9), "u2")
    image[0, :2] = 0, 65_535
    labels = np.arange(1, 7).reshape(2, 3).repeat(3, 0).repeat(3, 1)
    table = cypix.rdm_features(image, bins=None, max_distance=2, labels=labels, combine=combine)
    for i in range(6):
        expected = naive(naive_features, naive_rdm(image, labels == i + 1, 65_536, 2), combine)
        assert_close({name: table[name][..., i] for name in NAMES}, expected)


def test_scattered_regions_equal_the_definition(photo):
    labels = np.random.default_rng(0).integers(1, 60, photo.shape)
    matrices = cypix.rdm(photo, bins=8, max_distance=3, labels=labels)
    levels = cypix.quantize(photo, 8)
    np.testing.assert_array_equal(matrices[7], naive_rdm(levels, labels == 8, 8, 3))


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("combine", ["merge", None])
def test_slices_and_workers_change_no_bit(photo, monkeypatch, tile_bytes, workers, combine):
    labels = np.ones(photo.shape, int)
    labels[40:60, 50:], labels[:3, :3], labels[90:, 100:] = 2, 3, 4

    def measure(**options):
        return [
            cypix.rdm_features(photo, combine=combine, mask=photo > 60, **options),
            cypix.rdm_features(photo, combine=combine, labels=labels, **options),
            {"counts": cypix.rdm(photo, labels=labels, offsets=[(2, -3)], **options)},
        ]

    expected = measure()
    tile_bytes(2_000)
    monkeypatch.setattr(_rdm_measures, "TILE_NANOSECONDS", 100_000)
    monkeypatch.setattr(_rdm_measures, "SHARED_NANOSECONDS", 0)
    for pair in zip(measure(workers=workers), expected, strict=True):
        assert_same(*pair)


@pytest.mark.parametrize("labels", [None, np.ones((96, 128), int)])
def test_long_work_reports_progress_in_slices(photo, monkeypatch, labels):
    for module in _tiles, _rdm_measures:
        monkeypatch.setattr(module, "TILE_NANOSECONDS", 20_000)
    monkeypatch.setattr(_rdm_measures, "SHARED_NANOSECONDS", 0)
    shares = []
    cypix.rdm_features(photo, labels=labels, progress=shares.append)
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert np.diff(shares).max() < 0.1


def test_batches_and_bands(photo):
    colour = np.dstack([photo, photo // 4]).astype(np.uint16)
    batch = [colour, colour[:20, :30]]
    options = {"bins": None, "channel_axis": -1}
    table, matrices = cypix.rdm_features(batch, **options), cypix.rdm(batch, **options)
    assert matrices.shape == (2, 2, 4, 29, np.ptp(photo) + 1)
    expected = cypix.rdm_features(colour[:20, :30, 1], bins=None, max_distance=29)
    assert_same({name: table[name][1, 1] for name in NAMES}, expected)
    assert_close(naive(naive_features, matrices[1, 1]), expected)
    vectors = cypix.rdm_vectors(batch, **options)
    assert_close({k: v[1, 1] for k, v in vectors.items()}, naive(naive_vectors, matrices[1, 1]))


def test_all_rows_of_a_call_share_one_distance():
    # One texture in regions of three sizes: stripes, whose smo grows with the distance.
    image = np.tile(np.uint8([0, 0, 255, 255]), (40, 30))
    labels = np.zeros(image.shape, int)
    labels[:8, :40], labels[10:23, 40:80], labels[:, 80:] = 1, 2, 3
    patches = [image[:8], image[:13], image]
    for pixels, options in (image, {"labels": labels}), (patches, {}):
        for function in cypix.rdm_features, cypix.rdm_vectors:
            assert_same(function(pixels, **options), function(pixels, max_distance=6, **options))
        assert cypix.rdm(pixels, **options).shape == (3, 4, 6, 32)
        table = cypix.measure(pixels, RDM(features="smo", offsets=[(0, 1)]), **options)
        assert np.ptp(table["rdm_smo"]) < 0.01 * table["rdm_smo"].min()
    frames = cypix.rdm([image] * 2, labels=[labels == 1, labels == 3])
    assert frames.shape[2] == (8 + 40) // 4


def test_a_fitted_feature_keeps_its_distance(photo):
    feature = RDM().fit([photo[:10], photo[:14], photo])
    assert feature.distance_ == 7
    expected = list(cypix.rdm_features(photo, max_distance=7).values())
    np.testing.assert_array_equal(feature.transform([photo])[0], expected)


def test_no_pairs_is_nan_and_no_regions_is_empty():
    for image in np.full((4, 4), np.nan), [[3]]:
        assert np.isnan(list(cypix.rdm_features(image).values())).all()
        assert np.isnan(cypix.rdm_map(image, 3)["smg"]).all()
    blank = np.zeros((4, 4), int)
    assert cypix.rdm_features(blank, labels=blank)["smo"].shape == (0,)
    assert cypix.rdm(blank, labels=blank).shape == (0, 4, 1, 32)


def test_sixteen_bit_values_as_levels_need_little_memory():
    image = noise(np.random.default_rng(0), (64, 64), "u2")
    tracemalloc.start()
    try:
        found = cypix.rdm_features(np.array([[0, 37530]], np.uint16), bins=None)
        cypix.rdm_features(image, bins=None)
        peak = tracemalloc.get_traced_memory()[1]
        cypix.rdm_map(image, 7, bins=None)
        peak_of_map = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert found["sharpness"] == 37530**3
    assert peak < 20e6
    assert peak_of_map < 64e6  # the window engine's budget for counters, and the tables of terms


@given(images(max_side=9), windows(11), st.data(), BINS | st.just(65_536), DISTANCES, COMBINE)
def test_a_maps_pixel_equals_its_window_cut_out(image, window, draw, bins, distance, combine):
    mask, offsets = draw.draw(masks(image.shape)), draw.draw(steps())
    names = draw.draw(st.none() | st.sampled_from(NAMES))
    options = {"offsets": offsets, "combine": combine}
    maps = cypix.rdm_map(
        image, window, names, bins=bins, max_distance=distance, mask=mask, **options
    )
    assert all(values.dtype == np.float32 for values in maps.values())
    levels = cypix.quantize(image, bins, mask=mask)
    options["max_distance"] = distance or max(min(window) // 2, 1)
    for y, x in list(np.ndindex(image.shape))[:: 1 if bins < 1000 else 7]:
        box = tuple(
            slice(max(at - n // 2, 0), at + n // 2 + 1)
            for at, n in zip((y, x), window, strict=True)
        )
        expected = cypix.rdm_features(levels[box], names, bins=None, **options)
        if mask is not None and not mask[y, x]:
            expected = {name: np.nan * value for name, value in expected.items()}
        assert_close({name: maps[name][..., y, x] for name in maps}, expected, 1e-7, 1e-10)


@pytest.mark.parametrize(
    ("window", "options"),
    [
        (5, {}),
        ((3, 5, 7), {"bins": 300, "max_distance": 4, "combine": "merge"}),
        ((9, 1, 3), {"bins": 8, "offsets": [(2, 0, -1), (0, 1, 0)], "combine": None}),
    ],
)
def test_a_voxel_equals_its_window_cut_out(window, options):
    rng = np.random.default_rng(0)
    volume, valid = noise(rng, (6, 8, 9)), rng.random((6, 8, 9)) < 0.9
    maps = cypix.rdm_map(volume, window, mask=valid, volume=True, **options)
    assert np.isnan(maps["smg"][..., ~valid]).all()
    halo = np.broadcast_to(window, 3) // 2
    options = {"max_distance": max(halo.min(), 1), **options}
    for at in np.argwhere(valid)[::13]:
        box = tuple(map(slice, np.maximum(at - halo, 0), at + halo + 1))
        expected = cypix.rdm_features(volume[box], mask=valid[box], volume=True, **options)
        assert_close({name: maps[name][..., *at] for name in maps}, expected, 1e-7, 1e-10)


def test_steps_tiles_workers_and_chunks_change_no_bit_of_a_volumes_map(tile_bytes):
    volume = np.ma.masked_less(noise(np.random.default_rng(0), (9, 14, 21)), 20)
    full = cypix.rdm_map(volume, (3, 5, 5), volume=True)
    expected = {name: values[::2, :, ::3] for name, values in full.items()}
    out = {name: np.empty_like(values) for name, values in expected.items()}
    tile_bytes(4_000)
    cypix.rdm_map(volume, (3, 5, 5), volume=True, step=(2, 1, 3), workers=2, out=out)
    assert_same(out, expected)
    lazy = pytest.importorskip("dask.array").from_array(volume, (5, 14, 11))
    assert_same(cypix.rdm_map(lazy, (3, 5, 5), "lde", volume=True), {"lde": full["lde"]})


@pytest.mark.parametrize(("bins", "distance"), [(4, 5), (65_536, 1)])
def test_a_large_window_does_not_overflow(bins, distance):
    image = noise(np.random.default_rng(0), (400, 400), "u2") // 32_768 * 65_535
    options = {"bins": bins, "max_distance": distance, "combine": "merge"}
    maps = cypix.rdm_map(image, 1_023, step=400, **options)
    found = {name: values[0, 0] for name, values in maps.items()}
    assert_close(found, cypix.rdm_features(image, **options), 1e-7)


@pytest.mark.parametrize("bins", [8, 4_096])
@pytest.mark.parametrize("step", [1, 2, (3, 11), 10**30])
def test_steps_tiles_and_workers_change_no_bit_of_a_map(photo, tile_bytes, bins, step):
    image = np.ma.masked_less(photo[:30, :45], 60)
    rows, columns = step if isinstance(step, tuple) else (step, step)
    full = cypix.rdm_map(image, (5, 7), bins=bins)
    expected = {name: values[::rows, ::columns] for name, values in full.items()}
    assert_same(cypix.rdm_map(image, (5, 7), bins=bins, step=step), expected)
    tile_bytes(20_000)
    out = {name: np.empty_like(values) for name, values in expected.items()}
    maps = cypix.rdm_map(image, (5, 7), bins=bins, step=step, workers=2, out=out)
    assert all(maps[name] is out[name] for name in NAMES)
    assert_same(maps, expected)


def test_maps_of_bands_and_of_dask_arrays(photo):
    colour = np.dstack([photo, photo.T[:96, :64].repeat(2, 1)])[:40, :50] / 7
    maps = cypix.rdm_map(colour, 5, channel_axis=2, combine=None)
    band = cypix.rdm_map(colour[..., 1], 5, combine=None)
    assert_same({name: values[..., 1] for name, values in maps.items()}, band)
    lazy = pytest.importorskip("dask.array").from_array(colour[..., 1], 23)
    assert_same(cypix.rdm_map(lazy, 5, "smg", combine=None), {"smg": band["smg"]})
    assert_same(cypix.rdm_features(lazy), cypix.rdm_features(colour[..., 1]))


@pytest.mark.parametrize("combine", ["mean", "merge", None])
def test_the_feature_object_equals_the_functions(photo, combine):
    image, names = photo[:30, :40] / 3, ["smo", "lde"]
    feature = RDM(5, names, bins=8, combine=combine)
    maps = np.array(list(cypix.rdm_map(image, 5, names, bins=8, combine=combine).values()))
    cube = feature.map(image).astype(np.float32)
    np.testing.assert_array_equal(np.moveaxis(cube, -1, 0), maps.reshape(-1, 30, 40))
    limits = image.min(), image.max()
    expected = cypix.rdm_features(image / 2, names, bins=8, limits=limits, combine=combine)
    row = feature.fit([image]).transform([image / 2])[0]
    np.testing.assert_array_equal(row, np.ravel(list(expected.values())))
    assert feature.columns()[-1] == ("rdm_lde" if combine else "rdm_lde_-1_-1")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: cypix.rdm(a, max_distance=0), "max_distance must be from 1"),
        (lambda a: cypix.rdm_features(a, max_distance=10**6), "max_distance must be from 1"),
        (lambda a: cypix.rdm(a, bins=65_536, max_distance=4_000), "give fewer bins"),
        (lambda a: cypix.rdm_features(a, "contrast"), "'sharpness'"),
        (lambda a: cypix.rdm_vectors(a, combine="sum"), "combine must be"),
        (lambda a: cypix.rdm(a, offsets=[(0, 0)]), "with itself"),
        (lambda a: cypix.rdm(np.dstack([a] * 3)), "channel_axis.*volume"),
        (lambda a: cypix.rdm_map(a, 4), "odd"),
        (lambda a: cypix.rdm_map(a, 3, step=0), "step"),
        (lambda a: cypix.rdm_map(a, 3, out={}), "out must be a dict"),
        (lambda a: cypix.rdm_map(np.tile(a, (256, 256)), 2_047, combine="merge"), "leave smg out"),
        (lambda a: RDM(bins=0).columns(), "bins"),
    ],
)
def test_bad_arguments_say_what_to_change(call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros((8, 8), np.uint8))

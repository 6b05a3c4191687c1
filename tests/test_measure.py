"""`measure` and `measure_map`, with cypix's features and with one that the manual defines."""

import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cypix
from cypix._core import large_regions
from cypix.features import CLBP, GLCM, LBP, RDM, BoxMeans, Derivatives, FirstOrder, named


@pytest.fixture(scope="module")
def spread():
    """The class that the manual's first example defines."""
    page = Path(__file__).parents[1] / "docs" / "your-own-feature.md"
    names = {"__name__": "manual"}
    exec(re.search(r"```python\n(.*?)```", page.read_text("utf-8"), re.S)[1], names)
    return names["Spread"]


def iqr(values):
    return np.ptp(np.percentile(values, [25, 75]))


def test_a_wide_table_has_a_row_a_cell_and_columns_a_channel(photo):
    image, cells = np.stack([photo, photo[::-1] // 2]), np.indices(photo.shape)[1] // 40 * 3
    mask = np.ones(image.shape, bool)
    mask[1, :6, 40:50] = False
    options = {"labels": cells, "mask": mask, "channel_axis": 0}
    table = cypix.measure(image, [GLCM(), LBP()], channel_names=["DAPI", "GFP"], **options)
    assert list(table)[:3] == ["label", "count", "DAPI_glcm_contrast"]
    assert {column.shape for column in table.values()} == {(3,)}
    assert table["label"].tolist() == [3, 6, 9]
    assert table["count"].tolist() == [96 * 40 - 60, 96 * 40, 96 * 8]
    assert_array_equal(
        table["GFP_glcm_energy"], cypix.glcm_features(image, **options)["energy"][:, 1]
    )
    histograms = cypix.lbp_histogram(image, mapping="riu2", **options)
    assert_array_equal(table["DAPI_lbp_8_1_riu2_4"], histograms["lbp_4"][:, 0])


def test_a_batch_has_a_row_an_image_or_region(photo):
    images = [photo, np.ma.masked_less(photo[:50], 100)]
    table = cypix.measure(images, RDM())
    assert table["image"].tolist() == [0, 1]
    assert table["count"].tolist() == [photo.size, images[1].count()]
    assert_array_equal(table["rdm_smg"], cypix.rdm_features(images)["smg"])
    table = cypix.measure(images, RDM(), labels=[photo // 128, 0 * photo[:50]])
    assert (table["image"].tolist(), table["label"].tolist()) == ([0], [1])


def test_features_that_would_share_a_name_get_their_differing_settings(photo):
    features = [GLCM(3, "contrast"), GLCM((3, 5), ["contrast", "mean"], bins=8), GLCM(9, "energy")]
    maps = cypix.measure_map(photo[:20], features)
    assert list(maps) == [
        "glcm_contrast_window3_bins32",
        "glcm_contrast_window3x5_bins8",
        "glcm_mean_window3x5_bins8",
        "glcm_energy",
    ]
    assert_array_equal(
        maps["glcm_mean_window3x5_bins8"],
        cypix.glcm_map(photo[:20], (3, 5), "mean", bins=8)["mean"],
    )


@pytest.mark.parametrize(
    "feature", [GLCM(5, combine=None), RDM(5), LBP(), CLBP(4), Derivatives(5), BoxMeans()], ids=repr
)
def test_maps_of_bands_with_a_step_equal_the_features_own(photo, feature, tile_bytes):
    image, mask = np.dstack([photo, photo[::-1]])[:30, :40], photo[:30, :40] > 60
    expected = feature.map(image, mask=mask, channel_axis=2)[::2, ::3]
    tile_bytes(100_000)
    maps = cypix.measure_map(image, feature, step=(2, 3), mask=mask, channel_axis=2, workers=2)
    assert {values.dtype.name for values in maps.values()} == {"float32"}
    assert_allclose(np.dstack(list(maps.values())), expected, rtol=1e-5, atol=1e-6)


def test_maps_go_to_the_callers_arrays(photo):
    out = {f"channel{i}_glcm_mean": np.zeros(photo.shape, np.float32) for i in range(2)}
    maps = cypix.measure_map(np.stack([photo, ~photo]), GLCM(3, "mean"), channel_axis=0, out=out)
    assert all(maps[name] is out[name] for name in out)
    assert_allclose(sum(out.values()), 31, rtol=1e-6)


def test_a_feature_of_pictures_says_so_or_goes_plane_by_plane(photo):
    volume = photo.reshape(4, 24, 128)[:, :, :30]
    with pytest.raises(ValueError, match='only a 2-D definition: give in_plane="separate"'):
        cypix.measure_map(volume, LBP(), volume=True)
    features, options = [LBP(window=5), GLCM(5)], {"volume": True, "in_plane": "separate"}
    for name, values in cypix.measure_map(volume, features, step=(2, 1, 1), **options).items():
        assert_array_equal(values[1], cypix.measure_map(volume[2], features)[name])
    labels = np.zeros(volume.shape, np.uint8)
    labels[1:3], labels[3, :9] = 1, 2
    by_plane = cypix.measure(list(volume), features)
    for table in (
        cypix.measure(volume, features, labels=labels, **options),
        cypix.measure(volume, features, mask=labels == 1, **options),
    ):
        for name in list(by_plane)[2:]:
            assert_allclose(table[name][0], by_plane[name][1:3].mean())


def test_pooled_planes_keep_the_neighbours_within_each(photo):
    volume, offsets = photo.reshape(4, 24, 128), [(0, 0, 1), (0, -1, 1), (0, -1, 0), (0, -1, -1)]
    table = cypix.measure(volume, GLCM(), volume=True, in_plane="pooled")
    assert (
        table["glcm_entropy"]
        == cypix.glcm_features(volume, offsets=offsets, volume=True)["entropy"]
    )


def test_a_definition_on_a_set_of_pixels_measures_regions(spread, photo):
    labels, mask = photo // 90, np.indices(photo.shape).sum(axis=0) % 5 > 0
    table = cypix.measure(photo, spread(), labels=labels, mask=mask & (labels != 2), workers=2)
    assert_array_equal(table["spread_iqr"], [iqr(photo[mask & (labels == 1)]), np.nan])


@pytest.mark.parametrize("shape", [(9, 12), (4, 5, 6)])
def test_it_measures_windows_of_pictures_and_volumes_also_on_dask(spread, photo, shape):
    image = np.ma.masked_less(photo.ravel()[: np.prod(shape)].reshape(shape), 90)
    volume, expected = len(shape) == 3, np.full(shape, np.nan)
    for at in np.argwhere(~image.mask):
        expected[*at] = iqr(image[tuple(slice(max(i - 1, 0), i + 2) for i in at)].compressed())
    assert_array_equal(cypix.measure_map(image, spread(3), volume=volume)["spread_iqr"], expected)
    assert cypix.measure(image, spread(), volume=volume)["spread_iqr"] == iqr(image.compressed())
    lazy = pytest.importorskip("dask.array").from_array(image, 3, asarray=False)
    maps = cypix.measure_map(lazy, spread(3), volume=volume, step=2)
    assert_array_equal(maps["spread_iqr"].compute(), expected[(np.s_[::2],) * len(shape)])


def test_it_serves_both_models(spread):
    image = np.random.default_rng(0).normal(size=(16, 30)) * np.repeat([1, 9], 15)
    halves = np.indices(image.shape)[1] // 15
    assert cypix.PixelClassifier(spread()).fit(image, halves).score(image, halves) > 0.9
    pieces = [image[y : y + 4, x : x + 15] for y in range(0, 16, 4) for x in (0, 15)]
    model = cypix.TextureClassifier(spread(), cypix.KNeighbors(1)).fit(pieces[:4], [0, 1] * 2)
    assert model.predict(pieces[4:]).tolist() == [0, 1] * 2


def test_names_stand_for_features():
    found = named("entropy, lbp,rdm_smg,rdm,contrast", window=9, bins=8)
    assert [type(feature) for feature in found] == [GLCM, LBP, RDM]
    assert found[0].columns() == ["glcm_entropy", "glcm_contrast"]
    assert (found[1].window, found[2].bins, len(found[2].columns())) == (9, 8, 5)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda a: cypix.measure(a, GLCM), "instance of cypix.features.Feature"),
        (lambda a: cypix.measure(a, BoxMeans()), "describes pixels"),
        (lambda a: cypix.measure(a, GLCM(), in_plane="pooled"), "for volumes"),
        (
            lambda a: cypix.measure(a[None], GLCM(), channel_axis=0, channel_names=["a", "b"]),
            "1 different",
        ),
        (lambda a: cypix.measure_map(a[None], GLCM((3, 3)), volume=True), "planes, rows, columns"),
        (lambda a: cypix.measure_map(a, GLCM(), out={}), "an array for each of glcm_contrast"),
        (lambda a: named("sharpnes"), "no feature 'sharpnes'"),
        (lambda a: named("lbp", windows=3), "setting 'windows'"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call(np.eye(4))


@pytest.mark.parametrize("shape", [(96, 128), (6, 32, 64)])
def test_regions_of_a_large_image_are_read_in_parts(photo, shape, monkeypatch, tile_bytes):
    class File:
        def __init__(self, values):
            self.values, self.shape, self.dtype = values, values.shape, values.dtype

        def __getitem__(self, box):
            read.append(self.values[box].size)
            return self.values[box]

    image = np.ma.masked_less(np.stack([photo, photo[::-1]]).reshape(2, *shape) * 1.5, 70)
    y, x = np.indices(shape)[-2:]
    labels = np.where(x < y, 500, (y // 7 * 31 + x // 5) % 499 * (x % 20 < 15)).astype("i2")
    features = [GLCM(), RDM(max_distance=2), GLCM(features="mean", bin_width=9), FirstOrder()]
    options = {"channel_axis": 0, "volume": len(shape) == 3}
    expected, read = cypix.measure(image, features, labels=labels, **options), []
    monkeypatch.setattr(large_regions, "PART_PIXELS", 700)
    tile_bytes(20_000)
    found = cypix.measure(File(image), features, labels=File(labels), **options)
    for name, column in expected.items():
        assert_allclose(found[name], column, rtol=1e-9, atol=1e-12)
    read.clear()
    cypix.measure(
        File(image), GLCM(offsets=[(0, 0, 1)[-len(shape) :]]), labels=File(labels), **options
    )
    assert np.median(read) < labels.size / 4


@pytest.mark.parametrize("empty", [np.full((3, 4), np.nan), np.ma.masked_all((3, 4))])
def test_a_feature_of_your_own_is_not_asked_about_an_image_without_pixels(spread, empty):
    table = cypix.measure([empty, np.arange(5.0)[None]], spread())
    assert_array_equal(table["spread_iqr"], [np.nan, 2])


class LogContrast(cypix.features.Feature):
    def columns(self):
        return ["log_contrast"]

    def settle(self, bands, **options):
        self.glcm_ = GLCM(features="contrast")
        self.glcm_.settle(bands, **options)

    def describe_image(self, band):
        return np.log1p(self.glcm_.describe_image(band))


def test_a_feature_of_your_own_may_call_a_built_in_one(photo):
    image, labels = photo / 7, np.indices(photo.shape)[1] // 40
    table = cypix.measure(image, [LogContrast(), GLCM()], labels=labels)
    assert_allclose(table["log_contrast"], np.log1p(table["glcm_contrast"]))
    band = cypix.features.Band(image)
    with pytest.raises(ValueError, match="call its settle"):
        GLCM().describe_image(band)
    assert_allclose(BoxMeans().describe_pixels(band.read())[0], image)  # it learns nothing


def test_an_override_that_the_kernels_would_ignore_is_refused():
    with pytest.raises(TypeError, match="overrides describe_image"):

        class Doubled(GLCM):
            def describe_image(self, band):
                return 2 * super().describe_image(band)


@pytest.mark.parametrize("driver", [cypix.measure, cypix.measure_map])
def test_the_number_of_pooled_planes_does_not_shorten_the_run_differences(photo, driver):
    volume, options = photo[:24, :10].reshape(3, 8, 10), {"volume": True, "in_plane": "pooled"}
    found = driver(volume, RDM((3, 9, 9)), **options)
    expected = driver(volume, RDM((3, 9, 9), max_distance=4), **options)
    assert_array_equal(found["rdm_smo"], expected["rdm_smo"])

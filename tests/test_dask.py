"""Dask arrays give NumPy's bits, however they are chunked and wherever they are computed."""

import os
import pickle
from functools import partial

import dask
import dask.array as da
import distributed
import numpy as np
import pytest
import skimage.data
from hypothesis import given, settings
from rasters import assert_same
from strategies import generators, noise

import cypix
from cypix import features
from cypix._core.chunks import _PickledJob

MOSAIC = np.hstack([getattr(skimage.data, n)()[:70, :40] for n in ("brick", "grass", "gravel")])
DEEP = MOSAIC.astype(np.uint16) * 200 + 3000
TRUTH = np.tile(np.repeat(np.uint8([1, 2, 5]), 40), (70, 1))

MAPS = {
    "quantize": partial(cypix.quantize, bins=300),
    "glcm_map": partial(cypix.glcm_map, window=(5, 9), bins=8),
    "glcm_map, stepped": partial(
        cypix.glcm_map, window=5, features="entropy", distances=(1, 2), combine=None, step=(2, 3)
    ),
    "rdm_map": partial(cypix.rdm_map, window=7, bins=8),
    "rdm_map, stepped": partial(cypix.rdm_map, window=3, features="smg", combine=None, step=4),
    "lbp": cypix.lbp,
    "circular_lbp": partial(cypix.circular_lbp, points=12, radius=2.5),
    "lbp_contrast": cypix.lbp_contrast,
    "lbp_variance": partial(cypix.lbp_variance, radius=2),
    "lbp_map": partial(cypix.lbp_map, window=7, mapping="riu2", step=(3, 1)),
    **{
        type(feature).__name__: feature.map
        for feature in [
            features.Neighbors(5),
            features.BoxMeans(),
            features.LocalDifferences(),
            features.GLCM(5),
            features.RDM(5),
            features.LBP(window=5),
            features.CLBP(window=5),
            features.LTP(window=5),
            features.MRELBP((2,), window=11),
            features.GrayLevels(3, scales=2),
            features.Derivatives(3, scales=2),
        ]
    },
}


@pytest.fixture(autouse=True)
def _one_thread():
    with dask.config.set(scheduler="synchronous"):
        yield


def chunked(array, rng):
    """`array` cut at up to three random places an axis, which may coincide."""
    cuts = (np.sort(rng.integers(0, n + 1, rng.integers(4))) for n in array.shape)
    sizes = [np.diff([0, *at, n]).tolist() for at, n in zip(cuts, array.shape, strict=True)]
    return da.from_array(array, tuple(map(tuple, sizes)), asarray=False)


def assert_lazily_same(found, expected):
    if not isinstance(expected, dict):
        found, expected = {"": found}, {"": expected}
    assert list(found) == list(expected)
    for lazy, values, wanted in zip(
        found.values(), dask.compute(*found.values()), expected.values(), strict=True
    ):
        assert isinstance(lazy, da.Array)
        assert (lazy.shape, lazy.dtype, type(values)) == (wanted.shape, wanted.dtype, type(wanted))
        assert_same(values, wanted)


def counting(array, chunks):
    """`array` in chunks, and a list that grows by one whenever a chunk is computed."""
    reads = []
    lazy = da.from_array(array, chunks)
    return lazy.map_blocks(lambda chunk: reads.append(1) or chunk, meta=array[:0, :0]), reads


@pytest.mark.parametrize("name", MAPS)
@settings(max_examples=4)
@given(rng=generators)
def test_any_chunks_give_numpys_bits(name, rng):
    shape, axis = rng.integers(1, 40, 2).tolist(), rng.choice([None, None, 0, 1, -1])
    plane = tuple(shape)
    if axis is not None:
        shape.insert(axis % 3, 2)
    image = noise(rng, shape, rng.choice(["u1", "i2", "i8", "f4", "f8"]))
    image = image.astype(image.dtype.newbyteorder(rng.choice(["<", ">"])))
    gaps = rng.random(shape) < rng.choice([0.003, 0.2])
    if image.dtype.kind == "f":
        image[gaps] = np.nan
    elif rng.random() < 0.4:
        image = np.ma.MaskedArray(image, gaps)
    mask = rng.random(plane if rng.random() < 0.5 else shape) < 0.9 if rng.random() < 0.4 else None
    lazy_mask = chunked(mask, rng) if mask is not None and rng.random() < 0.5 else mask
    assert_lazily_same(
        MAPS[name](chunked(image, rng), mask=lazy_mask, channel_axis=axis),
        MAPS[name](image, mask=mask, channel_axis=axis),
    )


def test_a_volume_with_one_planes_mask():
    rng = np.random.default_rng(0)
    volume, mask = noise(rng, (5, 9, 8), "i2"), np.ma.masked_equal(rng.integers(0, 5, (9, 8)), 1)
    assert_lazily_same(
        cypix.quantize(chunked(volume, rng), mask=mask, volume=True),
        cypix.quantize(volume, mask=mask, volume=True),
    )


@pytest.mark.parametrize("chunks", [(2, 50), (32, 39), ((60, 1, 9), (7, 113))])
def test_results_are_chunked_as_the_image_and_can_be_sliced(chunks):
    image = da.from_array(MOSAIC, chunks)
    lazy, expected = (cypix.glcm_map(each, 15, "contrast")["contrast"] for each in (image, MOSAIC))
    assert lazy.chunks == image.chunks
    assert_lazily_same(lazy[30:65:2, 41], expected[30:65:2, 41])


def test_stepped_results_have_the_even_chunks_that_zarr_needs():
    lazy = cypix.lbp_map(da.from_array(MOSAIC, (20, 50)), 5, mapping="riu2", step=3)
    assert lazy.chunks == ((7, 7, 7, 3), (17, 17, 6), (10,))


def test_limits_take_one_pass_and_nothing_else_is_computed_early():
    image, reads = counting(DEEP, (35, 40))
    model = cypix.PixelClassifier(features.GLCM()).fit(DEEP, TRUTH)
    for function in (partial(cypix.glcm_map, window=7, limits=(0, 9)), cypix.lbp, model.predict):
        function(image)
    assert not reads
    maps = cypix.glcm_map(image, 7)
    assert len(reads) == image.npartitions
    dask.compute(maps)
    assert len(reads) == 2 * image.npartitions


@pytest.mark.parametrize(
    "measure",
    [
        partial(cypix.lbp_histogram, grid=(3, 2), radius=2),
        cypix.glcm,
        cypix.glcm_features,
        cypix.rdm_features,
        partial(cypix.glcm_features, labels=TRUTH),
        features.CLBP().fit_transform,
    ],
)
def test_tables_are_computed_at_once(measure):
    np.testing.assert_equal(measure(da.from_array(DEEP, (30, 50))), measure(DEEP))


@pytest.mark.parametrize(
    "model",
    [
        cypix.PixelClassifier(),
        cypix.PixelClassifier(features.Neighbors(5)),
        cypix.PixelClassifier([features.GLCM(), features.CLBP(window=7)], smoothing=5),
        cypix.PixelClassifier(features.BoxMeans(), cypix.KNeighbors(), max_samples=50),
        cypix.PixelClassifier(features.Neighbors(3), channel_axis=0),
    ],
    ids=["default", "neighbors", "texture", "nearest", "bands"],
)
def test_models_learn_and_predict_alike(model):
    rng = np.random.default_rng(0)
    labels = TRUTH == 2 if isinstance(model.features, features.Neighbors) else TRUTH
    image = np.float32(DEEP if model.channel_axis is None else [DEEP, DEEP[::-1]])
    image[..., 10:14, 30:50] = np.nan
    mask = rng.random(TRUTH.shape) < 0.98
    lazy = chunked(image, rng)
    learned = model.fit(lazy, chunked(labels, rng), mask=mask).predict_proba(image)
    model.fit(image, labels, mask=mask)
    np.testing.assert_allclose(learned, model.predict_proba(image), atol=1e-5)
    assert_lazily_same(model.predict(lazy), model.predict(image))
    assert_lazily_same(model.predict_proba(lazy, mask=mask), model.predict_proba(image, mask=mask))


def test_a_lazy_prediction_outlasts_a_refit():
    model = cypix.PixelClassifier(features.Neighbors(3)).fit(MOSAIC, TRUTH)
    lazy, expected = model.predict(da.from_array(MOSAIC, 50)), model.predict(MOSAIC)
    model.fit(MOSAIC, TRUTH[:, ::-1])
    assert_lazily_same(lazy, expected)


def test_cluster_is_lazy_too():
    assert_lazily_same(cypix.cluster(da.from_array(MOSAIC, 64), 3), cypix.cluster(MOSAIC, 3))


def test_errors_say_what_to_change():
    image = da.from_array(MOSAIC, 50)
    with pytest.raises(ValueError, match="store the lazy result"):
        cypix.lbp(image, out=np.empty_like(MOSAIC))
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        cypix.lbp(image[image[:, 0] > 100])


def test_a_job_travels_whole_to_the_scheduler_and_on_to_a_worker():
    job, apart = _PickledJob(np.sum, np.arange(5)), []
    for _ in range(2):
        job = pickle.loads(pickle.dumps(job, 5, buffer_callback=apart.append), buffers=apart)
    assert not apart
    assert job() == 10


@pytest.fixture
def _two_workers(_one_thread):
    with (
        # When a worker dies, the scheduler may leave tasks in its queue until another joins.
        dask.config.set({"distributed.scheduler.worker-saturation": "inf"}),
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves HTTP regardless
        ) as cluster,
        distributed.Client(cluster) as client,
        dask.config.set(scheduler=client),
    ):
        yield


def stored(array, path):
    """`array` as read from Zarr, with its last chunks narrower than a halo."""
    da.from_array(array, (32, 39)).to_zarr(path)
    return da.from_zarr(path)


class Fatal(features.Feature):
    """Ends the process of a worker that reaches the middle chunk while the file `fuse` exists."""

    def __init__(self, fuse=None):
        self.fuse = fuse

    def columns(self):
        return features.Neighbors(9).columns()

    def halo(self):
        return 4, 4

    def describe_pixels(self, tile):
        if tile.corner == (32, 39) and self.fuse.exists():
            self.fuse.unlink()
            os._exit(1)
        return features.Neighbors(9).describe_pixels(tile)


@pytest.mark.usefixtures("_two_workers")
def test_a_cluster_maps_zarr_and_fits_though_a_worker_dies(tmp_path):
    image, labels = stored(DEEP, tmp_path / "image"), stored(TRUTH, tmp_path / "labels")
    for function in MAPS.values():
        assert_lazily_same(function(image[:40, :30]), function(DEEP[:40, :30]))

    model = cypix.PixelClassifier([Fatal(fuse := tmp_path / "fuse"), features.GLCM()])
    weights = model.fit(DEEP, TRUTH).classifier_.coef_
    fuse.touch()
    np.testing.assert_allclose(model.fit(image, labels).classifier_.coef_, weights, rtol=1e-6)
    assert not fuse.exists()
    assert_lazily_same(model.predict(image), model.predict(DEEP))


@pytest.mark.usefixtures("_two_workers")
def test_a_cluster_predicts_into_zarr_though_a_worker_dies(tmp_path):
    fuse = tmp_path / "fuse"
    model = cypix.PixelClassifier(Fatal(fuse), cypix.KNeighbors(), max_samples=50).fit(DEEP, TRUTH)
    expected, lazy = model.predict(DEEP), model.predict(stored(DEEP, tmp_path / "image"))
    fuse.touch()
    lazy.to_zarr(tmp_path / "result")
    assert not fuse.exists()
    assert_lazily_same(da.from_zarr(tmp_path / "result"), expected)

"""Features as steps of a scikit-learn pipeline."""

import numpy as np
import pytest

import cypix
from cypix.features import GLCM

sklearn = pytest.importorskip("sklearn")
pipeline = pytest.importorskip("sklearn.pipeline")


def test_tables_may_be_data_frames(photo):
    pandas = pytest.importorskip("pandas")
    images = pandas.Series([photo, photo.T], index=["a", "b"])
    steps = sklearn.clone(pipeline.make_pipeline(GLCM()).set_output(transform="pandas"))
    table = steps.fit_transform(images)
    assert (table.index.tolist(), table.columns.tolist()) == (["a", "b"], GLCM().columns())
    np.testing.assert_array_equal(table, GLCM().fit_transform(images))
    with sklearn.config_context(transform_output="pandas"):
        assert isinstance(GLCM().fit_transform([photo]), pandas.DataFrame)


def test_masks_and_the_channel_axis_are_routed(photo):
    images = [np.dstack([piece, piece]) for piece in np.split(photo, 4)]
    masks = [image[..., 0] > 99 for image in images]
    with sklearn.config_context(enable_metadata_routing=True):
        feature = GLCM().set_fit_request(mask=True, channel_axis=True)
        steps = pipeline.make_pipeline(
            feature.set_transform_request(mask=True), cypix.KNeighbors(1)
        )
        steps = sklearn.clone(steps).fit(images, range(4), mask=masks, channel_axis=-1)
        assert steps.predict(images, mask=masks).tolist() == [0, 1, 2, 3]
        found = steps[:1].transform(images, mask=masks)
    np.testing.assert_array_equal(found, GLCM().fit_transform(images, mask=masks, channel_axis=-1))

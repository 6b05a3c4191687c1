"""The one scheduler of regions."""

import numpy as np
import pytest

from cypix._core.regions import find_regions, schedule
from cypix._core.tiles import TILE_NANOSECONDS


def test_ordinary_work_on_one_thread_is_one_call():
    groups = []
    schedule(np.full(1000, 5_000), groups.append)
    assert [group.tolist() for group in groups] == [list(range(1000))]


@pytest.mark.parametrize("workers", [1, 3])
def test_each_region_is_measured_once_in_short_tasks(workers):
    times = np.random.default_rng(0).random(500) * TILE_NANOSECONDS / 20
    is_large = np.arange(500) % 100 == 7
    times[is_large] = 3 * TILE_NANOSECONDS
    groups, large, shares = [], [], []

    def alone(region, progress):
        large.append(region)
        progress(0.5)
        progress(1.0)

    schedule(
        times, groups.append, alone, is_large=is_large, workers=workers, progress=shares.append
    )
    assert large == np.flatnonzero(is_large).tolist()
    assert sorted(np.concatenate(groups)) == np.flatnonzero(~is_large).tolist()
    assert max(times[group].sum() for group in groups) < 1.1 * TILE_NANOSECONDS
    assert shares == sorted(shares)
    assert shares[-1] == 1
    assert np.diff(shares).max() < 0.1


def test_no_regions_still_finish_the_progress():
    groups, shares = [], []
    schedule(np.empty(0), groups.append, progress=shares.append)
    assert (groups, shares) == ([], [1.0])


def test_an_interruption_stops_the_groups():
    groups = []

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        schedule(np.full(50, TILE_NANOSECONDS), groups.append, progress=interrupt)
    assert len(groups) == 1


@pytest.mark.parametrize("dtype", ["u1", ">i2", "i8", "f2", "f8"])
def test_more_runs_than_are_listed_at_once(dtype):
    labels = np.random.default_rng(0).integers(0, 5, (400, 300)).astype(dtype)
    if labels.dtype.kind == "f":
        labels[0, :3] = -0.0, np.nan, -7
    regions = find_regions(labels, labels.shape)
    assert len(regions.runs) > 2**16
    assert regions.labels.tolist() == sorted({*np.nan_to_num(labels).flat} - {0})
    painted = np.append(regions.labels, 0)[regions.numbers()]
    np.testing.assert_array_equal(painted, np.nan_to_num(labels))


def test_bounding_boxes():
    regions = find_regions([[0, 4, 0, 0], [4, 0, 0, 2], [0, 0, 4, 0]], (3, 4))
    assert regions.boxes().tolist() == [[0, 1, 3, 1, 2, 4], [0, 0, 0, 1, 3, 3]]
    assert regions.extents().tolist() == [[1, 1, 1], [1, 3, 3]]

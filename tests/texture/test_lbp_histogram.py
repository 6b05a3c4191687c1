import tracemalloc

import naive_lbp as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from strategies import images, masks, noise

import cypix
from cypix import histogram_distance, lbp_histogram, lbp_map

SETTINGS = [
    {},
    {"points": 4},
    {"points": 6, "radius": 1.1, "mapping": "ri"},
    {"points": 8, "radius": 2, "mapping": "riu2"},
    {"points": 24, "radius": 1.5, "mapping": "u2"},
]
settings = st.sampled_from(SETTINGS)


def naive_histogram(image, valid, options):
    if not options:
        return naive.shares(cypix.lbp(image)[naive.whole_rings(valid, naive.SQUARE, 1)], 256)
    points, radius, mapping = options["points"], options.get("radius", 1), options.get("mapping")
    whole = naive.whole_rings(valid, naive.circle(points, radius), int(np.ceil(radius)))
    codes = cypix.circular_lbp(image, **options)[whole]
    if mapping == "ri":
        known = np.unique(naive.mapped(np.arange(2**points), points, "ri"))
        return naive.shares(known.searchsorted(codes), len(known))
    return naive.shares(codes, {None: 16, "riu2": 10, "u2": 555}[mapping])


@given(images(max_side=16), settings, st.data())
def test_counts_the_pixels_with_whole_rings(image, options, draw):
    mask = draw.draw(masks(image.shape))
    expected = naive_histogram(image, np.ones(image.shape, bool) if mask is None else mask, options)
    assert_array_equal(lbp_histogram(image, mask=mask, **options), expected)


@given(images(max_side=24), settings, st.integers(1, 4), st.integers(1, 4), st.data())
def test_cells_and_regions_equal_the_cells_cut_out(image, options, rows, columns, draw):
    mask = draw.draw(masks(image.shape))
    masked = np.ma.masked_array(image, False if mask is None else ~mask)
    cells = lbp_histogram(image, grid=(rows, columns), mask=mask, **options)
    cells, labels = cells.reshape(rows, columns, -1), np.zeros(image.shape, int)
    height, width = image.shape
    for y, x in np.ndindex(rows, columns):
        box = np.s_[
            y * height // rows : (y + 1) * height // rows,
            x * width // columns : (x + 1) * width // columns,
        ]
        labels[box] = 1 + y * columns + x
        expected = lbp_histogram(masked[box], **options) if labels[box].size else np.nan
        assert_array_equal(cells[y, x], expected)
    table = lbp_histogram(image, labels=labels, mask=mask, **options)
    assert_array_equal(table.pop("label"), present := np.unique(labels))
    assert_array_equal(
        np.transpose([*table.values()]), cells.reshape(rows * columns, -1)[present - 1]
    )


@given(images(max_side=9), settings, st.sampled_from([(5, 5), (5, 9), (7, 5), (31, 31)]), st.data())
def test_a_maps_pixel_equals_its_window_cut_out(image, options, window, draw):
    mask = draw.draw(masks(image.shape))
    masked = np.ma.masked_array(image, np.zeros(image.shape, bool) if mask is None else ~mask)
    shares = lbp_map(image, window, mask=mask, **options)
    assert shares.dtype == np.float32
    for at in np.ndindex(image.shape):
        expected = lbp_histogram(naive.cut(masked, *at, window), **options)
        assert_allclose(shares[at], np.nan if masked.mask[at] else expected, 1e-7)


def test_regions_of_any_shape_equal_their_masks(photo):
    rows, columns = np.indices(photo.shape)
    labels = np.array([0, -7, 10**12, 3])[(np.hypot(rows, columns) // 9 % 4).astype(int)]
    labels[50, 50] = 99
    table = lbp_histogram(photo, labels=labels, mapping="riu2", radius=2)
    assert table.pop("label").tolist() == [-7, 3, 99, 10**12]
    assert list(table) == [f"lbp_{code}" for code in range(10)]
    for i, label in enumerate([-7, 3, 99, 10**12]):
        expected = lbp_histogram(photo, mask=labels == label, mapping="riu2", radius=2)
        assert_array_equal([column[i] for column in table.values()], expected)


@pytest.mark.parametrize("options", SETTINGS[::3])
def test_tiles_workers_and_steps_change_nothing(options, tile_bytes):
    rng = np.random.default_rng(0)
    image, mask = noise(rng, (31, 45), "u2"), rng.random((31, 45)) < 0.98
    labels = np.indices(image.shape).sum(0) // 20

    def results(**more):
        more.update(options, mask=mask)
        return (
            lbp_map(image, (9, 7), **more),
            lbp_histogram(image, grid=(2, 3), **more),
            [*lbp_histogram(image, labels=labels, **more).values()],
        )

    expected = results()
    for size in (10**7, 6000, 800):
        tile_bytes(size)
        for result, wanted in zip(results(workers=2), expected, strict=True):
            assert_array_equal(result, wanted)
        coarse = lbp_map(image, (9, 7), step=(2, 11), mask=mask, **options)
        assert_array_equal(coarse, expected[0][::2, ::11])


def test_batches_and_bands(photo):
    one, other = (lbp_histogram(image, grid=2) for image in (photo, ~photo))
    colour = np.stack([photo, ~photo], -1)
    assert_array_equal(lbp_histogram([photo, ~photo], grid=2), [one, other])
    assert_array_equal(lbp_histogram([colour], grid=2, channel_axis=-1), [[one, other]])
    maps = lbp_map(colour, 5, mapping="riu2", channel_axis=-1)
    assert_array_equal(maps[:, :, 1], lbp_map(~photo, 5, mapping="riu2"))


def test_counts_pass_16_bits_in_the_largest_window():
    flat = np.zeros((300, 300), np.uint8)
    assert lbp_histogram(flat, normalize=False)[255] == 298 * 298
    flat[100, 100] = 1
    assert lbp_map(flat, 2047, step=299)[1, 1, 0] == np.float32(1 / 298**2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda image: lbp_histogram(image, points=17), "at most 16 points"),
        (lambda image: lbp_histogram(image, points=32, mapping="ri"), "at most 16 points"),
        (lambda image: lbp_histogram(image, grid=10**6), "fewer cells"),
        (lambda image: lbp_histogram(image, grid=2, labels=image), "not both"),
        (lambda image: lbp_map(image, 5, radius=3), "at least 7"),
        (lambda image: lbp_map(image, 5, points=16), "at most 4096 bins"),
        (lambda image: lbp_map(image, 4), "odd"),
    ],
)
def test_refusals_say_what_to_change(photo, call, message):
    with pytest.raises(ValueError, match=message):
        call(photo)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("euclidean", (0.36**2 + 0.75**2) ** 0.5),
        ("manhattan", 1.11),
        ("hellinger", ((0.6**2 + 0.5**2) / 2) ** 0.5),
        ("chi_square", 0.36 + 0.75**2 / 1.25),
        ("intersection", 0.75),
    ],
)
def test_distances(metric, expected):
    a, b = [0.36, 0.25, 0], [0, 1, 0]
    assert histogram_distance(a, b, metric) == pytest.approx(expected)
    assert histogram_distance(b, a, metric) == pytest.approx(expected)
    assert histogram_distance(a, a, metric) == 0
    assert np.isnan(histogram_distance(a, [np.nan] * 3, metric))
    counts = np.array([[36, 25, 0], [0, 100, 0]], np.uint8)  # unsigned differences must not wrap
    assert histogram_distance(*counts, metric) == histogram_distance(*counts.astype(float), metric)


def test_distances_broadcast_in_bounded_memory():
    table = np.random.default_rng(0).random((200, 256))
    tracemalloc.start()
    pairs = histogram_distance(table[:, None], table, "manhattan")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert_allclose(pairs, [abs(table - row).sum(1) for row in table])


def test_distances_refuse_what_is_no_pair_of_histograms():
    with pytest.raises(ValueError, match="same number of bins"):
        histogram_distance([1, 2], [1])
    with pytest.raises(ValueError, match=r"\(2, 3\) and \(4, 3\).*all pairs"):
        histogram_distance(np.ones((2, 3)), np.ones((4, 3)))
    with pytest.raises(ValueError, match="negative"):
        histogram_distance([1, -2], [1, 2], "hellinger")


@pytest.mark.parametrize("bins", [1, 7, 8, 59, 256, 1001])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_distances_of_any_length_are_the_sums_of_their_terms(bins, dtype):
    rng = np.random.default_rng(bins)
    a, b = rng.random((3, 1, bins)).astype(dtype), rng.random((4, bins))
    for metric, terms in ("manhattan", abs(a - b)), ("chi_square", (a - b) ** 2 / (a + b)):
        np.testing.assert_allclose(histogram_distance(a, b, metric), terms.sum(axis=-1), 1e-13)

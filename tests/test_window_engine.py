"""The window engine against sums over each window cut out, with every method of counting."""

import numpy as np
import pytest

from cypix._core import window_layout
from cypix._core.image import Tile
from cypix._core.windows import BoxSum, Count, Matrix, Reciprocal, WindowPlan

KEYS = {
    "difference": lambda i, j: abs(i - j),
    "sum": lambda i, j: i + j,
    "first": lambda i, j: i,
    "second": lambda i, j: j,
    "either": lambda i, j: np.concatenate([i, j]),
    "cell": lambda i, j: i << 16 | j,
    "symmetric_cell": lambda i, j: np.minimum(i, j) << 16 | np.maximum(i, j),
}


@pytest.fixture(autouse=True)
def narrow_strips(monkeypatch):
    """The widest tiles here then need two strips with every method and instruction set."""
    monkeypatch.setattr(window_layout, "_LIGHT_STRIP", 256)


def pairs_of(levels, offsets):
    """Both levels of every pair in which neither is -1."""
    ends = [[np.zeros(0, int)], [np.zeros(0, int)]]
    for offset in offsets:
        for sign, found in zip((-1, 1), ends, strict=True):
            sides = zip(offset, levels.shape, strict=True)
            box = tuple(slice(max(sign * d, 0), max(n + min(sign * d, 0), 0)) for d, n in sides)
            found.append(levels[box].ravel())
    i, j = map(np.concatenate, ends)
    return i[(i | j) >= 0], j[(i | j) >= 0]


def naive(request, levels, offsets):
    if isinstance(request, BoxSum):
        keys = KEYS[request.key](*pairs_of(levels, request.offsets or offsets))
        if isinstance(request.term, Reciprocal):
            return np.floor(request.term.scale / (1 + keys).astype("f4") + 0.5).sum(dtype=float)
        return (keys**request.term if isinstance(request.term, int) else request.term[keys]).sum()
    cells, n = np.unique(KEYS[request.key](*pairs_of(levels, offsets)), return_counts=True)
    symmetric = request.key == "symmetric_cell"
    weights = 1 + symmetric * (cells >> 16 == cells & 0xFFFF)
    if request.statistic == "squares":
        return (weights * n**2).sum()
    if request.statistic == "peak":
        return (weights * n).max(initial=0)
    return (n * (np.log2(n.sum() / n) + symmetric * (weights == 1))).sum()


def assert_as_cut_out(rng, plan, levels, valid, core):
    tile = Tile(levels, valid, core, (0,) * levels.ndim)
    sums = plan.sums(tile, levels)
    marked = np.where(True if valid is None else valid, levels.astype(int), -1)
    last = np.array(tile.shape) - 1
    for point in [0 * last, last, *rng.integers(0, last + 1, (4, len(last)))]:
        centre = [side.start + side.step * at for side, at in zip(core, point, strict=True)]
        sides = zip(centre, plan.window, strict=True)
        window = marked[tuple(slice(max(c - s // 2, 0), c + s // 2 + 1) for c, s in sides)]
        for matrix, (pairs, *found) in zip(plan.matrices, sums[:, :, *point], strict=True):
            assert pairs == len(pairs_of(window, matrix.offsets)[0])
            for k, request in enumerate(matrix.sums):
                expected = naive(request, window, matrix.offsets)
                statistic = getattr(request, "statistic", "")
                if statistic == "entropy_residual":
                    assert found[k - 1] + found[k] == pytest.approx(expected, 1e-13, 1e-11)
                elif statistic == "entropy":
                    assert found[k] == pytest.approx(expected, 4e-7, 1e-12), request
                else:
                    assert found[k] == expected, request
    return sums


def random_tile(rng, bins, axes):
    shape = (*rng.integers(1, 6, axes - 2), rng.integers(1, 30), rng.choice([1, 9, 70, 300]))
    used = rng.choice([0, bins - 1, *rng.integers(0, bins, 30)], rng.choice([1, 3, 30]))
    levels = rng.choice(used, shape).astype(np.uint8 if bins <= 256 else np.uint16)
    valid = rng.random(shape) < rng.choice([0.3, 0.98]) if rng.random() < 0.5 else None
    steps = rng.choice([1, 2, 3, 8], axes) if rng.random() < 0.4 else [1] * axes
    core = tuple(
        slice(int(rng.integers(0, n // 3 + 1)), n, int(step))
        for n, step in zip(shape, steps, strict=True)
    )
    return levels, valid, core


def random_settings(rng):
    axes = int(rng.choice([2, 2, 3]))
    sides = [1, 3, 5] if axes == 3 else [1, 3, 5, 7, 7, 9, 11, 19, 33, 75]
    window = rng.choice(sides, axes).tolist()
    offsets = [tuple(each) for each in rng.integers(-2, 3, (3, axes)).tolist()]
    return int(rng.choice([1, 2, 16, 32, 256, 300, 65_536])), window, offsets


@pytest.mark.parametrize("seed", range(60))
def test_box_sums(seed):
    rng = np.random.default_rng(seed)
    bins, window, offsets = random_settings(rng)
    sums = [
        *(BoxSum(key, power) for key in ("difference", "sum", "second") for power in (1, 2)),
        *(BoxSum("first", power) for power in (3, 4) if bins < 1000),
        BoxSum("difference", Reciprocal(2.0**21)),
        BoxSum("sum", rng.integers(-(2**36), 2**36, 2 * bins), offsets[1:]),
        *(BoxSum("sum", rng.integers(-(2**36), 2**36, 2 * bins)) for _ in range(seed % 5)),
    ]
    plan = WindowPlan(window, bins, [Matrix(offsets, sums), Matrix(offsets[:1], sums)])
    assert_as_cut_out(rng, plan, *random_tile(rng, bins, len(window)))


@pytest.mark.parametrize("seed", range(30))
def test_tallies_give_squares_and_box_sums(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    (_, window, offsets), bins = random_settings(rng), int(rng.choice([1, 5, 32]))
    offsets += [tuple(r * d for d in offset) for r in (2, 3, 4) for offset in offsets]
    table = rng.integers(-(2**36), 2**36, bins)
    sums = [Count("difference", "squares"), BoxSum("difference", table), BoxSum("difference", 3)]
    sums.append(Count("either", "squares"))
    methods = window_layout._methods
    monkeypatch.setattr(
        window_layout, "_methods", lambda *a: [(n != "tallies", n, m) for _, n, m in methods(*a)]
    )
    plan = WindowPlan(window, bins, [Matrix(offsets, sums), Matrix(offsets[:1], sums)])
    assert_as_cut_out(rng, plan, *random_tile(rng, bins, len(window)))


@pytest.mark.parametrize("seed", range(80))
def test_every_method_of_counting_gives_the_same_bits(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    bins, window, offsets = random_settings(rng)
    statistics = ["squares", "entropy", "entropy_residual", "peak"][: rng.integers(1, 5)]
    keys = rng.choice(list(KEYS), 3, replace=False).tolist()
    sums = [Count(key, statistic) for key in keys for statistic in statistics]
    matrices = [Matrix(offsets, sums), Matrix(offsets[:1], sums)]
    tile = random_tile(rng, bins, len(window))
    methods, results = window_layout._methods, []
    for wanted in ("walk", "marks", "lanes", "matches", "columns"):

        def preferring(*arguments, wanted=wanted):
            return [(name != wanted, name, most) for _, name, most in methods(*arguments)]

        monkeypatch.setattr(window_layout, "_methods", preferring)
        plan = WindowPlan(window, bins, matrices)
        if results:
            found = plan.sums(Tile(*tile, (0,) * len(window)), tile[0])
            np.testing.assert_array_equal(found, results[0], wanted)
        else:
            results.append(assert_as_cut_out(rng, plan, *tile))


@pytest.mark.parametrize(
    ("method", "window"),
    [
        ("matches", (1, 127)),
        ("matches", (127, 1)),
        ("columns", (15, 17)),
        ("columns", (1, 255)),
        ("lanes", (81, 201)),
    ],
)
def test_methods_in_their_fullest_windows(method, window, monkeypatch):
    # One cell holds every pair, and then whole rows move to the last cell or are scattered.
    rng = np.random.default_rng(0)
    levels = np.zeros((window[0] + 40, 600), np.uint8)
    levels[-30:-20], levels[-20:] = 254, rng.integers(0, 255, (20, 600))
    methods = window_layout._methods
    sums = [Count("first", name) for name in ("squares", "entropy", "entropy_residual", "peak")]
    tile = Tile(levels, None, (slice(0, len(levels), 1), slice(0, 600, 1)), (0, 0))

    def sums_by(name):
        monkeypatch.setattr(
            window_layout, "_methods", lambda *a: [m for m in methods(*a) if m[1] == name]
        )
        return WindowPlan(window, 255, [Matrix([(0, 0)], sums)]).sums(tile, levels)

    found = sums_by(method)
    assert found[0, -1].max() == window[0] * window[1]
    np.testing.assert_array_equal(found, sums_by("marks"))


@pytest.mark.parametrize("key", ["cell", "symmetric_cell"])
@pytest.mark.parametrize("step", [1, 2, 6])
def test_the_walk_outlasts_its_numbers(key, step, monkeypatch):
    # Nearly every pair of this noise has a cell of its own, so the hash table fills many times.
    rng = np.random.default_rng(step)
    levels = rng.integers(0, 65_536, (90, 40), np.uint16)
    levels[40:60, :20] = rng.choice([0, 65_535], (20, 20))
    methods = window_layout._methods
    monkeypatch.setattr(window_layout, "_methods", lambda *a: methods(*a)[:1])
    sums = [Count(key, name) for name in ("squares", "entropy", "entropy_residual", "peak")]
    plan = WindowPlan((7, 9), 65_536, [Matrix([(0, 1), (-2, 1)], sums)])
    for _ in range(4):  # other windows each time
        assert_as_cut_out(rng, plan, levels, None, (slice(0, 90, step), slice(0, 40, step)))

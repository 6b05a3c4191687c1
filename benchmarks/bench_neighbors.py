"""Exact nearest neighbours, against SciPy's k-d tree, faiss's flat index and scikit-learn."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

import numpy as np
from harness import Row, best_time, other_inputs, photographs
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import cKDTree

import cypix

K = 5
UNIT = "ns/query"


def neighborhoods(image: np.ndarray, side: int, count: int) -> np.ndarray:
    """The grey levels around `count` different pixels, as float32 rows."""
    windows = sliding_window_view(image, (side, side))
    places = np.random.default_rng(0).choice(np.prod(windows.shape[:2]), count, replace=False)
    return windows[np.unravel_index(places, windows.shape[:2])].reshape(count, -1).astype("f4")


def histograms(image: np.ndarray, count: int) -> np.ndarray:
    """1,000-bin histograms of 32x32 patches: three-scale riu2 LBP, jointly."""
    a, b, c = (cypix.circular_lbp(image, 8, r, mapping="riu2").astype(int) for r in (1, 2, 3))
    patches = neighborhoods(100 * a + 10 * b + c, 32, count).astype(int)
    return np.array([np.bincount(patch, minlength=1000) for patch in patches], "f4") / 1024


def our_time(train: np.ndarray, queries: np.ndarray, metric: str = "euclidean") -> float:
    model = cypix.KNeighbors(K, metric).fit(train, np.arange(len(train)) % 3)
    return best_time(partial(model.predict, queries), 0.2) / len(queries)


def peer_searches(train: np.ndarray) -> Iterator[tuple[str, Callable]]:
    if train.shape[1] < 100:
        yield "cKDTree", cKDTree(train).query
    if find_spec("faiss"):
        import faiss

        faiss.omp_set_num_threads(1)
        flat = faiss.IndexFlatL2(train.shape[1])
        flat.add(train)
        yield "faiss flat", flat.search


def against_peers(job: str, table: np.ndarray, size: int, target=None) -> Iterator[Row]:
    """The first `size` rows are searched for the others. We also vote; the peers only search."""
    train, queries = table[:size], table[size:]
    times = {
        name: best_time(partial(search, queries, K), 0.2) / len(queries)
        for name, search in peer_searches(train)
    }
    if times:
        fastest = min(times, key=times.get)
        note = "the faster of " + " and ".join(times) if len(times) > 1 else ""
        row = Row(job, fastest, our_time(train, queries), times[fastest], UNIT, target, note)
        yield replace(row, headline=bool(target) and table.shape[1] == 25)


def rows() -> Iterator[Row]:
    image = photographs(1024)
    for side in (3, 5):
        job = f"5-NN in 10,000 rows of {side * side} grey levels"
        yield from against_peers(job, neighborhoods(image, side, 14_000), 10_000, target=1)
    job = "5-NN in 100,000 rows of 25 grey levels"
    yield from against_peers(job, neighborhoods(image, 5, 101_000), 100_000)

    inputs = other_inputs(image)
    tables = {name: neighborhoods(inputs[name][0], 5, 12_000) for name in ("16-bit", "noise")}
    tables["one value of 1e20"] = neighborhoods(image, 5, 12_000)
    tables["one value of 1e20"][0, 0] = 1e20
    for name, table in tables.items():
        yield from against_peers(f"5-NN in 10,000 rows of 25, {name}", table, 10_000)

    table = histograms(image, 10_500)
    yield from against_peers("5-NN in 10,000 histograms of 1,000 bins", table, 10_000)
    if find_spec("sklearn"):
        from sklearn.metrics.pairwise import additive_chi2_kernel, manhattan_distances

        train, queries = table[:2000], table[10_000:10_100]
        for metric, peer in (
            ("manhattan", manhattan_distances),
            ("chi_square", additive_chi2_kernel),
        ):
            yield Row(
                f"5-NN in 2,000 histograms of 1,000 bins, {metric}",
                f"scikit-learn's {peer.__name__}",
                our_time(train, queries, metric),
                best_time(partial(peer, queries, train), 0.2) / len(queries),
                UNIT,
            )

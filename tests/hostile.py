"""Seeded hostile calls of every public name. Each must end in a result or a clean error.

python tests/hostile.py [COUNT [FIRST]]
"""

import contextlib
import faulthandler
import functools
import inspect
import pickle
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
from model_files import fitted_models, nodes, opened, sealed
from strategies import DTYPES, LAYOUTS, noise

import cypix

CLEAN = (ValueError, TypeError, MemoryError)
JUNK = [
    *(
        None,
        True,
        0,
        -1,
        1,
        2,
        3,
        256,
        2**31,
        2**63,
        -(2**70),
        10**400,
        np.uint8(255),
        np.int8(-128),
    ),
    *(0.5, -0.0, 1e-320, 1e308, np.nan, np.inf, 1j, "", "all", b"3", ..., object(), int),
    *([], (), {}, [[]], [None], (0, 0), (1, 2, 3), (5, -5), [(0, 0)], [2**40], (np.nan, 1)),
    *(
        [[1, 2], [3]],
        range(2),
        np.array(3),
        np.empty((0, 3)),
        np.array([["a"]]),
        np.ones((2, 2), "D"),
    ),
]
EXTREMES = [np.nan, np.inf, -np.inf, 1e308, -1e308, 1e150, 3e38, 5e-324, 0]
FEATURES = [
    name
    for name in cypix.features.__all__
    if name[0].isupper() and name not in ("Band", "Tile", "Feature")
]
CLASSIFIERS = ["LinearDiscriminant", "KNeighbors", "ExtendedNeighbors"]
SETTINGS = {
    "bins": [2, 3, 8, 32, 256, 257, 65_536, None, (0, 1, 1, 9.5), (-1e308, 0, 1e308)],
    "bin_width": [1, 25, 0.3, 1e-320, 1e308],
    "in_plane": [None, None, "separate", "pooled"],
    "brightness": ["auto", "absolute", "relative"],
    "spacing": [None, (10, 1, 1), (1e-300, 1, 1e300)],
    "channel_names": [None, ["a", "b"]],
    "limits": ["region", (0, 255), (-5.5, 3), (7, 7), (-1e308, 1e308), (0, 2**64), (0, 1e-320)],
    "distances": [(1,), (1, 2, 5), (4095,)],
    "offsets": [[(0, 1)], [(-3, 2), (1, 1)], [(0, 0, 1)], [(4095, -4095)]],
    "combine": ["mean", "merge", None],
    "window": [1, 3, 5, 9, (3, 11), (1, 2047), (3, 1, 5), 41, 2047],
    "step": [1, 2, (3, 1), 10**6],
    "max_distance": [1, 4, 4095],
    "points": [1, 4, 8, 13, 32],
    "radius": [1, 1.5, 3, 1e-9, 1023],
    "radii": [(2,), (2, 4), (16,)],
    "threshold": [0, 3, 1e300],
    "mapping": [None, "ri", "u2", "riu2"],
    "grid": [(2, 3), (1, 40)],
    "polarity": ["bright", "dark"],
    "metric": ["euclidean", "manhattan", "hellinger", "chi_square"],
    "method": ["fisher", "least_squares", "equal", "quantile"],
    "shrinkage": [0, 0.5, 1],
    "priors": ["equal", (1, 0), (1, 2, 3)],
    "k": [1, 2, 5, 4096],
    "n_clusters": [1, 2, 5, 255],
    "size": [1, 3, 5, 9],
    "sizes": [(1,), (3, 21)],
    "scales": [1, 2, 7],
    "oriented": [0, 7],
    "smoothing": [1, 3, 2047],
    "max_samples": [1, 7],
    "workers": [1, 2, -1],
    "unlabeled": [0, None, -1],
    "progress": [float],
    "out": [np.zeros((4, 4), np.uint8), {"contrast": np.zeros((4, 4), np.float32)}],
    **dict.fromkeys(
        ["symmetric", "normalize", "cross", "sort", "nested", "warm_start"], (True, False)
    ),
}


class Draws(random.Random):
    """The arguments of one call: mostly right and extreme, so that they reach the kernels."""

    def __init__(self, seed):
        super().__init__(seed)
        self.rng = np.random.default_rng(seed)
        self.form = self.choice(["plane"] * 6 + ["channel_axis", "volume"])
        self.plane = tuple(self.choice([1, 2, 3, 4, 7, 12, 33]) for _ in range(2))
        self.dtype = self.choice([*DTYPES, "u1", "u1", "g"])
        self.rows, self.columns = self.choice([1, 2, 6, 30]), self.choice([1, 2, 9])

    def array(self, shape, dtype=None):
        array = noise(self.rng, shape, dtype or self.dtype, self.choice([None, None, 1, 3]))
        while array.dtype.kind == "f" and self.random() < 0.35:
            with np.errstate(over="ignore"):
                array[self.rng.random(shape) < self.choice([0.05, 0.5, 1])] = self.choice(EXTREMES)
        array = self.choice(list(LAYOUTS.values()))(array)
        return (
            np.ma.masked_where(self.rng.random(shape) < 0.3, array)
            if self.random() < 0.06
            else array
        )

    def image(self):
        return self.array(self.plane if self.form == "plane" else (2, *self.plane))

    def classes(self, shape):
        if self.random() < 0.1:
            return self.array(shape)
        return self.rng.integers(self.choice([0, 1, 1]), self.choice([2, 3, 4]), shape)

    def made(self, names, module=cypix):
        return self.call(getattr(module, self.choice(names)))

    def value(self, name, owner):
        if self.random() < 0.03:
            return self.choice([*JUNK, self.array((3, 2))])
        match name:
            case "image":
                return [self.image(), self.image()] if self.random() < 0.05 else self.image()
            case "images":
                return [self.image() for _ in range(4)]
            case "mask":
                return self.choice([self.array(self.plane, "?"), self.array(self.plane)])
            case "labels" if owner == "PixelClassifier":
                return [self.classes(self.plane) for _ in range(4)]
            case "labels":
                return self.classes(self.plane)
            case "X" | "a" | "b":
                return self.array((self.rows, self.columns))
            case "y" | "classes":
                return self.classes(4 if owner == "TextureClassifier" else self.rows)
            case "matrix":
                return self.array((*self.choice([(), (2,)]), self.columns, self.columns))
            case "channel_axis" | "volume":
                return {"channel_axis": 0, "volume": True}[name]
            case "classifier":
                return self.made(CLASSIFIERS)
            case "features" if owner.lower().startswith(("glcm", "rdm")):
                return self.choice(["all", "all", "contrast", ["entropy", "mcc"], ["lde", "smg"]])
            case "features" if owner in FEATURES:
                return self.choice([None, "all"])
            case "features":
                return [self.made(FEATURES, cypix.features) for _ in range(self.choice([1, 1, 2]))]
        return self.choice(SETTINGS.get(name, JUNK))

    def call(self, function):
        owner = (
            type(function.__self__).__name__ if inspect.ismethod(function) else function.__name__
        )
        arguments = {}
        for name, parameter in inspect.signature(function).parameters.items():
            odds = {"out": 0.03, "channel_axis": 0.01, "volume": 0.01, "features": 0.7}.get(
                name, 0.3
            )
            if parameter.default is parameter.empty or name == self.form or self.random() < odds:
                arguments[name] = self.value(name, owner)
        return function(**arguments)

    def use(self, model):
        """Call one of a fitted model's methods."""
        names = [
            "predict",
            "predict_proba",
            "transform",
            "score",
            "most_similar",
            "partial_fit",
            "kneighbors",
            "evaluate",
            "novelty",
        ]
        return self.call(self.choice([getattr(model, n) for n in names if hasattr(model, n)]))


def _function(draws):
    draws.made(
        [n for n in cypix.__all__ if n.islower() and n not in ("load", "features", "cluster")]
    )


def _cluster(draws):
    draws.call(cypix.cluster)


def _feature(draws):
    feature = draws.made(FEATURES, cypix.features)
    draws.call(draws.choice([feature.map, feature.fit_transform]))


def _model(draws):
    model = draws.made([*CLASSIFIERS, "PixelClassifier", "TextureClassifier"])
    draws.call(model.fit)
    draws.use(pickle.loads(pickle.dumps(model)))


@functools.cache
def _files():
    with tempfile.TemporaryDirectory() as folder:
        path, files = Path(folder, "model.cypix"), []
        for model, queries in fitted_models().values():
            model.save(path)
            files.append((path.read_bytes(), queries))
    return files


def _load(draws):
    """A file with a changed value or byte, under a right checksum; or a damaged one."""
    content, queries = draws.choice(_files())
    tree, arrays = opened(content)
    if draws.random() < 0.75:
        places = list(nodes(tree))
        (parent, key), (other, other_key) = draws.choice(places), draws.choice(places)
        junk = [j for j in JUNK if type(j) in (int, float, str, bool, list, dict, type(None))]
        if draws.random() < 0.15:
            del parent[key]
        else:
            parent[key] = draws.choice(
                [draws.choice(junk), pickle.loads(pickle.dumps(other[other_key]))]
            )
    elif arrays:
        arrays[draws.randrange(len(arrays))] = draws.choice([0, 127, 128, 255])
    content = sealed(tree, arrays)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.cypix")
        path.write_bytes(content if draws.random() < 0.95 else content[: draws.randrange(200)])
        model = cypix.load(path)
    model.predict(queries)


KINDS = [_function] * 22 + [_feature] * 5 + [_model] * 5 + [_load] * 7 + [_cluster]


def outcome(seed):
    """Make call number `seed`, and say how it ended. Anything unclean is raised."""
    draws = Draws(seed)
    with (
        warnings.catch_warnings(action="error", category=RuntimeWarning),
        contextlib.suppress(*CLEAN),
    ):
        draws.choice(KINDS)(draws)
        return "result"
    return "clean error"


def main(count=100_000, first=0):
    outcomes = Counter()
    for seed in range(first, first + count):
        faulthandler.dump_traceback_later(120, exit=True)  # a hang
        try:
            outcomes[outcome(seed)] += 1
        except Exception:
            outcomes["unclean"] += 1
            print(f"call {seed}: {traceback.format_exc(-2)}")
    print(dict(outcomes))
    return outcomes["unclean"] > 0


if __name__ == "__main__":
    faulthandler.enable()
    sys.exit(main(*map(int, sys.argv[1:])))

"""Which exact sums over a window each co-occurrence feature is made of."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix._core.windows import BoxSum, Count, Reciprocal
from cypix_ext.glcm import windows as kernels

_EXACT_BITS = 53  # of a whole number in a double
_FRACTION_BITS = 25  # kept of even the least fraction in a table: more than float32 has
_RECIPROCAL_BITS = 20  # the same for homogeneity, whose terms are mostly far above the least

# Sums of powers are named by their key and power: "d2" is the sum of |i - j|^2.
_KEYS = {"d": "difference", "s": "sum", "i": "first", "j": "second"}

# Features that are the mean of a fraction: its two parts, from d = |i - j| and the number of bins.
_FRACTIONS: dict[str, Callable[[Array, int], tuple[Array | int, Array]]] = {
    "homogeneity": lambda d, bins: (1, 1 + d),
    "idm": lambda d, bins: (1, 1 + d**2),
    "inverse_variance": lambda d, bins: (d.clip(0, 1), d.clip(1) ** 2),
    "homogeneity_norm": lambda d, bins: (bins, bins + d),
    "idm_norm": lambda d, bins: (bins**2, bins**2 + d**2),
}


class Source(NamedTuple):
    """Where the kernel finds a sum among a window's rows.

    A sum too large for a double is cut into `limbs` rows, the least significant first, each of
    `limb_bits` bits. `unit` is what 1 in the sum stands for.
    """

    name: str
    row: int
    limbs: int
    limb_bits: int
    unit: float


def _needs(feature: str, symmetric: bool) -> str:
    spreads = "s1 s2 d2" if symmetric else "s1 s2 i1 i2 j1 j2"
    margins = "either_entropy" if symmetric else "first_entropy second_entropy"
    entropies = " ".join(f"{name} {name}_residual" for name in f"cell_entropy {margins}".split())
    return {
        "contrast": "d2",
        "energy": "cell_squares",
        "correlation": spreads,
        "entropy": "cell_entropy",
        "max_probability": "cell_peak",
        "mean": "s1" if symmetric else "i1",
        "variance": spreads if symmetric else "i1 i2",
        "dissimilarity": "d1",
        "difference_variance": "d1 d2",
        "sum_average": "s1",
        "sum_variance": "s1 s2",
        "cluster_shade": "s1 s2 s3",
        "cluster_prominence": "s1 s2 s3 s4",
        "autocorrelation": spreads,
        "imc1": entropies,
        "imc2": entropies,
    }.get(feature, feature)


def plan_sums(
    features: Sequence[str], symmetric: bool, bins: int, pairs: int, edge: int
) -> tuple[list[BoxSum | Count], list[Source]]:
    """The sums behind `features`, for windows of up to `pairs` pairs.

    `edge` is the windows' `longest_edge`.
    """
    needed = {name for feature in features for name in _needs(feature, symmetric).split()}
    limb_bits = _EXACT_BITS - pairs.bit_length()
    sums: list[BoxSum | Count] = []
    sources = []
    for name in sorted(needed, key=kernels.SUM_NAMES.index):
        parts: Sequence[BoxSum | Count]
        unit = 1.0
        if name in _FRACTIONS:
            parts, unit = _fraction(name, bins, edge, limb_bits)
        elif name[1].isdigit():
            parts = _power(_KEYS[name[0]], int(name[1]), bins, limb_bits)
        else:
            key, statistic = name.split("_", 1)
            parts = [Count("symmetric_cell" if symmetric and key == "cell" else key, statistic)]
        sources.append(Source(name, 1 + len(sums), len(parts), limb_bits, unit))
        sums += parts
    return sums, sources


def _power(key: str, power: int, bins: int, limb_bits: int) -> list[BoxSum]:
    values = 2 * bins - 1 if key == "sum" else bins
    if (values - 1) ** power < 2**limb_bits:
        return [BoxSum(key, power)]
    return _limbs(key, np.arange(values, dtype=object) ** power, limb_bits)


def _fraction(name: str, bins: int, edge: int, limb_bits: int) -> tuple[list[BoxSum], float]:
    """A fraction's terms in fixed point, and their unit."""
    bits = min(30 - edge.bit_length(), limb_bits - 1)
    if name == "homogeneity" and bins * 2**_RECIPROCAL_BITS <= 2**bits:
        return [BoxSum("difference", Reciprocal(2.0**bits))], 2.0**-bits
    top, bottom = _FRACTIONS[name](np.arange(bins, dtype=object), bins)
    bits = _FRACTION_BITS + int(bottom[-1] // max(np.max(top), 1) - 1).bit_length()
    rounded = (top * 2 ** (bits + 1) + bottom) // (2 * bottom)
    return _limbs("difference", rounded, limb_bits), 2.0**-bits


def _limbs(key: str, terms: Array, limb_bits: int) -> list[BoxSum]:
    """Cut terms, which are Python integers, into tables whose sums a double holds exactly."""
    return [
        BoxSum(key, (terms // 2**low % 2**limb_bits).astype(np.float64))
        for low in range(0, max(terms.max().bit_length(), 1), limb_bits)
    ]

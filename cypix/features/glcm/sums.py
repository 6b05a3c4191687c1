"""Which integer sums the features of a window need, and how they pack into 64-bit words."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cypix._core.types import Array
from cypix.features.glcm.definitions import FRACTIONS, KEYS

_POWERS = {"d": "difference", "s": "sum", "i": "first", "j": "second"}

# What running counts give, and what they count.
COUNTED = {
    "squares": "cell",
    "peak": "cell",
    **{f"{key}_logs": key for key in ("cell", "difference", "sum", "first", "second")},
}

# In the order of the enum in cypix_ext/glcm/sums.pxd. "d2" is the sum of |i - j|^2, and so on.
SUMS = (
    *("pairs", "off_diagonal", "d1", "d2", "s1", "s2", "s3", "s4", "i1", "i2", "j1", "j2"),
    *FRACTIONS,
    *COUNTED,
)

FIELD_BITS = 52  # a double holds a field exactly
FRACTION_BITS = 25  # kept of even the least fraction: more than float32 has
_MOST_BINS_BY_CELL = 32  # up to here, one look-up by the cell serves the terms of every key


class Packing(NamedTuple):
    """The words of a window that are box sums, and what else it needs.

    Attributes:
        keys: The key by which the terms of each two words are looked up.
        terms: By (two words, number of a pair, which of the two).
        fields: Rows of (sum, word, shift, bits, exponent), as the kernel reads them.
        wide: A bit for each sum of powers that can pass 2^53.
        small: Whether even the number of pairs times a sum of squares stays below that.
        counted: The sums that come from running counts instead.
        log_scale: What 1 is in the fixed point of n log n.
    """

    keys: Array
    terms: Array
    fields: list[tuple[int, int, int, int, int]]
    wide: int
    small: bool
    counted: list[str]
    log_scale: float


def _needs(name: str, symmetric: bool) -> str:
    spreads = "s1 s2 d2" if symmetric else "s1 s2 i1 i2 j1 j2"
    entropy = "cell_logs off_diagonal" if symmetric else "cell_logs"
    entropies = f"{entropy} first_logs" if symmetric else f"{entropy} first_logs second_logs"
    return {
        "contrast": "d2",
        "energy": "squares",
        "correlation": spreads,
        "entropy": entropy,
        "max_probability": "peak",
        "mean": "s1" if symmetric else "i1",
        "variance": spreads if symmetric else "i1 i2",
        "dissimilarity": "d1",
        "difference_variance": "d1 d2",
        "difference_entropy": "difference_logs",
        "sum_average": "s1",
        "sum_variance": "s1 s2",
        "sum_entropy": "sum_logs",
        "cluster_shade": "s1 s2 s3",
        "cluster_prominence": "s1 s2 s3 s4",
        "autocorrelation": spreads,
        "imc1": entropies,
        "imc2": entropies,
    }.get(name, name)


def _terms(name: str, bins: int) -> tuple[str, Array, int]:
    """A sum's key, its term for each value of the key as Python integers, and their exponent."""
    d = np.arange(bins, dtype=object)
    if name == "pairs":
        return "difference", d**0, 0
    if name == "off_diagonal":
        return "difference", d.clip(0, 1), 0
    if name in FRACTIONS:
        top, bottom = FRACTIONS[name](d, bins)
        bits = FRACTION_BITS + int(bottom[-1] // max(np.max(top), 1) - 1).bit_length()
        return "difference", (top * 2 ** (bits + 1) + bottom) // (2 * bottom), -bits
    key = _POWERS[name[0]]
    return key, np.arange(2 * bins - 1 if key == "sum" else bins, dtype=object) ** int(name[1]), 0


def _by_cell(key: str, terms: Array, bins: int, symmetric: bool) -> Array:
    """The terms of a key for each cell, in the order of cypix_ext/glcm/pairs.pxd."""
    if symmetric:
        i, j = np.hstack([np.diag_indices(bins), np.tril_indices(bins, -1)])
    else:
        i, j = np.divmod(np.arange(bins**2), bins)
    return terms[{"difference": abs(i - j), "sum": i + j, "first": i, "second": j}[key]]


@dataclass
class _Word:
    key: str
    terms: Array
    bits: int = 0


@lru_cache(maxsize=8)
def pack(names: tuple[str, ...], symmetric: bool, bins: int, pairs: int) -> Packing:
    """Lay out the sums behind `names`, for windows of up to `pairs` pairs."""
    needed = {"pairs", *(each for name in names for each in _needs(name, symmetric).split())}
    words: list[_Word] = []
    fields = []
    wide, limb = 0, FIELD_BITS - pairs.bit_length()
    for name in sorted(needed - set(COUNTED), key=SUMS.index):
        key, terms, exponent = _terms(name, bins)
        if name not in FRACTIONS and pairs * terms.max() >= 2**53:
            wide |= 1 << SUMS.index(name)
        # A term too wide for a field is cut into limbs.
        for low in range(0, max(terms.max().bit_length(), 1), limb):
            part = (terms // 2**low % 2**limb).astype(np.uint64)
            bits = max(pairs * int(part.max()), 1).bit_length()
            by = "cell" if bins <= _MOST_BINS_BY_CELL else key
            if by == "cell":
                part = _by_cell(key, part, bins, symmetric)
            if not any(word.key == by and word.bits + bits <= 64 for word in words):
                size = 1 + (len(part) if by == "cell" else 2 * bins)
                words += [_Word(by, np.zeros(size, np.uint64)) for _ in range(2)]
            k, word = next(
                (k, w) for k, w in enumerate(words) if w.key == by and w.bits + bits <= 64
            )
            word.terms[1 : 1 + len(part)] |= part << np.uint64(word.bits)
            fields.append((SUMS.index(name), k, word.bits, bits, exponent + low))
            word.bits += bits
    tables = np.reshape([word.terms for word in words], (len(words) // 2, 2, -1))
    most = 2 * pairs  # a symmetric matrix's margin counts both ends
    return Packing(
        np.array([KEYS.index(word.key) for word in words[::2]], np.intp),
        np.ascontiguousarray(tables.transpose(0, 2, 1)),
        fields,
        wide,
        (2 * bins * pairs) ** 2 < 2**53,
        [name for name in COUNTED if name in needed],
        math.ldexp(1, FIELD_BITS - (most * most.bit_length()).bit_length()),
    )

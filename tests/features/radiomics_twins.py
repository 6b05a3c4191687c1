"""The radiomics families, pixel by pixel as they are defined.

`levels` count from 1, and are 0 outside the set. Features are in the order of the IBSI's tables.
"""

import itertools
from collections import Counter

import numpy as np


def steps(axes, in_plane=False):
    """The offsets of all the neighbours."""
    every = itertools.product((-1, 0, 1), repeat=axes)
    return [step for step in every if any(step) and not (in_plane and step[0])]


def _pixels(levels):
    return {at: int(level) for at, level in np.ndenumerate(levels) if level}


def _moved(at, step, times=1):
    return tuple(a + times * d for a, d in zip(at, step, strict=True))


def _neighbours(pixels, at, offsets):
    return [other for step in offsets if (other := _moved(at, step)) in pixels]


def _shares(items):
    return np.array(list(Counter(items).values())) / len(items)


def item_features(items, pixels):
    i, j = np.array(items, float).T
    n, by_level, by_size, cells = len(items), _shares(i), _shares(j), _shares(items)
    terms = [j**-2, j**2, i**-2, i**2, (i * j) ** -2, (i / j) ** 2, (j / i) ** 2, (i * j) ** 2]
    return [
        *np.mean(terms, axis=1),
        *(n * by_level @ by_level, by_level @ by_level, n * by_size @ by_size, by_size @ by_size),
        *(n / pixels, i.var(), j.var(), -cells @ np.log2(cells), cells @ cells),
    ]


def glrlm(levels, offsets, merge=False):
    pixels, by_direction = _pixels(levels), []
    for step in offsets[: len(offsets) // 2]:
        by_direction.append([])
        for at, level in pixels.items():
            if pixels.get(_moved(at, step, -1)) != level:
                length = 1
                while pixels.get(_moved(at, step, length)) == level:
                    length += 1
                by_direction[-1].append((level, length))
    if merge:
        runs = list(itertools.chain(*by_direction))
        return item_features(runs, len(pixels) * len(by_direction))[:16]
    return np.mean([item_features(runs, len(pixels))[:16] for runs in by_direction], axis=0)


def glszm(levels, offsets):
    left, zones = _pixels(levels), []
    while left:
        at, level = left.popitem()
        zone = [at]
        for member in zone:
            for other in _neighbours(left, member, offsets):
                if left[other] == level:
                    zone.append(other)
                    del left[other]
        zones.append((level, len(zone)))
    return item_features(zones, np.count_nonzero(levels))[:16]


def gldm(levels, offsets):
    pixels = _pixels(levels)
    items = [
        (level, 1 + sum(pixels[other] == level for other in _neighbours(pixels, at, offsets)))
        for at, level in pixels.items()
    ]
    return item_features(items, len(pixels))


def _ratio(above, below):
    return above / below if below else 0


def ngtdm(levels, offsets):
    pixels, counts, differences = _pixels(levels), Counter(), Counter()
    for at, level in pixels.items():
        if around := [pixels[other] for other in _neighbours(pixels, at, offsets)]:
            counts[level] += 1
            differences[level] += abs(level - sum(around) / len(around))
    if not counts:
        return [1e6, 0, 0, 0, 0]
    i, count = np.array(list(counts.items())).T
    n, g, s = count.sum(), len(i), np.array(list(differences.values()))
    p, apart = count / n, np.abs(np.subtract.outer(i, i))
    return [
        1 / (p @ s) if s.any() else 1e6,
        _ratio(p @ apart**2 @ p, g * (g - 1)) * s.sum() / n,
        _ratio(p @ s, np.abs(np.subtract.outer(i * count, i * count)).sum() / n),
        (apart * np.add.outer(p * s, p * s) / np.add.outer(p, p)).sum() / n,
        _ratio((np.add.outer(p, p) * apart**2).sum(), s.sum()),
    ]


def first_order(values, levels):
    x, shares = values[levels > 0].astype(float), _shares(levels[levels > 0])
    p10, p25, median, p75, p90 = np.percentile(x, [10, 25, 50, 75, 90])
    mean = x.mean() if np.ptp(x) else x[0]
    d, inner = x - mean, x[(p10 <= x) & (x <= p90)]
    variance = np.mean(d**2)
    return [
        *(mean, variance, _ratio(np.mean(d**3), variance**1.5)),
        np.mean(d**4) / variance**2 - 3 if variance else 0,
        *(median, x.min(), p10, p90, x.max(), p75 - p25, np.ptp(x), np.abs(d).mean()),
        np.abs(inner - inner.mean()).mean() if inner.size else 0,
        *(np.abs(x - median).mean(), _ratio(variance**0.5, mean), _ratio(p75 - p25, p75 + p25)),
        *(x @ x, np.mean(x**2) ** 0.5, -shares @ np.log2(shares), shares @ shares),
    ]

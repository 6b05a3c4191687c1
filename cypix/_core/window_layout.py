"""The sums that the window engine offers, and the fastest way to take them for a given window.

Every way gives the same whole numbers, so these choices never change a result.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cypix._core.pairs import Offset
from cypix._core.types import Array
from cypix_ext.window import scan as kernels

_STRIP = 256  # windows across a strip, so that its sums stay in the cache
# These methods keep little, and waste a vector at the end of each row, so their strips are wider.
_LIGHT_METHODS, _LIGHT_STRIP = ("matches", "columns"), 16 * kernels.BYTES_AT_ONCE
_LEAST_STRIP = 32
_SUM_BYTES = 16_000_000  # with thousands of offsets, strips narrow to stay within this
_COUNTER_BYTES = 48_000_000  # and with many cells, within this
_LANES = 16  # counters in a vector
_CACHE_BYTES = 1_000_000  # counters beyond this are often fetched from afar
_MOST_BUNDLED_KEYS = 1024  # each offset has its own copy of a bundle of tables
_MOST_NARROW_BINS = 256  # up to here, a pair's number can have 16 bits


class Reciprocal(NamedTuple):
    """The term `scale / (1 + key)`, in float32 and then rounded to a whole number.

    `scale` times `longest_edge(window)` must be under 2^31.
    """

    scale: float


class BoxSum(NamedTuple):
    """The sum of a term over the pairs in a window, which must stay under 2^53.

    Attributes:
        key: What is read from a pair of levels (i, j): "difference" for |i - j|, "sum", "first"
            or "second".
        term: A power of the key from 1 to 4, a `Reciprocal`, or a table of whole numbers by key.
        offsets: The offsets whose pairs are summed, if not all those of the matrix.
    """

    key: str
    term: int | Reciprocal | Array
    offsets: Sequence[Offset] | None = None


class Count(NamedTuple):
    """A statistic of the histogram of the pairs in a window.

    Attributes:
        key: What is counted: a key of `BoxSum`; "either", for both levels of each pair; "cell",
            for (i, j); or "symmetric_cell", for (i, j) and (j, i) together.
        statistic: With n items in a cell and N in all, "squares" is the sum of n^2 and "peak" the
            greatest n; a symmetric matrix's diagonal counts twice in both. "entropy" is N times
            the entropy in bits, as precise as float32. Adding "entropy_residual" to it gives 22
            more bits.
    """

    key: str
    statistic: str


class Matrix(NamedTuple):
    """The pairs at some offsets, and what to sum over them. A pixel is a pair at offset zero."""

    offsets: Sequence[Offset]
    sums: Sequence[BoxSum | Count]


class Term(NamedTuple):
    """A box sum as the kernel takes it. Only a bundle of tables has several `rows` of sums.

    `table` is by key, from -1 on, and then by row.
    """

    rows: tuple[int, ...]
    kind: int
    lane_bytes: int
    scale: float = 0
    table: Array | None = None


class SumGroup(NamedTuple):
    """The box sums of one offset and key."""

    offset: Offset
    key: int
    terms: list[Term]


class Counter(NamedTuple):
    """A histogram. `rows` has the row of each statistic, or 0; a pair gives it `ends` items.

    `terms` are the box sums that are read from it, as (row, place, digit of each key's term).
    """

    method: int
    key: int
    offsets: Sequence[Offset]
    cells: int
    pairs: int
    ends: int
    rows: Sequence[int]
    terms: Sequence[tuple[int, int, list[int]]] = ()


class Layout(NamedTuple):
    """What `kernels.Scan` is to do, always in three dimensions."""

    window: tuple[int, ...]
    step: tuple[int, ...]
    bins: int
    wide: bool
    sums: int
    strip: int
    matrices: list[tuple[tuple[SumGroup, ...], tuple[Counter, ...]]]
    nanoseconds: float


def in_3d(sides: Sequence[int], first: int) -> tuple[int, ...]:
    """A picture is a volume one plane deep."""
    return (first, *sides) if len(sides) == 2 else tuple(sides)


def box_of(window: Sequence[int], offset: Offset) -> tuple[int, ...]:
    """How many of a window's pairs at one offset lie along each axis."""
    return tuple(max(side - abs(along), 0) for side, along in zip(window, offset, strict=True))


def longest_edge(window: Sequence[int]) -> int:
    """The most pixels in one row or column of a window, through all its planes."""
    return math.prod(window) // min(window[-2:])


def lay_out(
    matrices: Sequence[Matrix], bins: int, window: tuple[int, ...], step: tuple[int, ...]
) -> Layout:
    """Choose the lanes of each box sum, the method of each histogram and the strips' width."""
    sums = 1 + len(matrices[0].sums)
    groups = [_sum_groups(matrix, bins, window) for matrix in matrices]
    counters = [_counters(matrix, bins, window) for matrix in matrices]
    terms = sum(len(group.terms) for each in groups for group in each)

    # A strip is wide enough to repay the columns that it shares with the next.
    widening = max(-(-window[2] // 48), min(step[2], 4))
    columns = max(_STRIP * widening, _LIGHT_STRIP)
    columns = min(columns, _SUM_BYTES // (8 * (terms + sums * len(matrices))))
    room = _COUNTER_BYTES / max(sum(map(len, counters)), 1)
    nanoseconds = 0.4 * terms * window[0] * min(step[1], window[1]) * step[2] + sums * len(matrices)
    for each in counters:
        for k, counter in enumerate(each):
            time, method, most_columns = min(_methods(counter, window, step, room))
            each[k] = counter._replace(method=kernels.METHODS[method])
            nanoseconds, columns = nanoseconds + time, min(columns, most_columns)
            if method not in _LIGHT_METHODS:
                columns = min(columns, _STRIP * widening)
    for k, matrix in enumerate(matrices):
        counters[k] = [_with_terms(counter, matrix, step) for counter in counters[k]]
        groups[k] = _without(groups[k], {row for c in counters[k] for row, *_ in c.terms})
        if step[1] == step[2] == 1:
            groups[k] = [_bundled(group, window) for group in groups[k]]
    cells = max((counter.cells for each in counters for counter in each), default=0)
    return Layout(
        window,
        step,
        bins,
        bins > _MOST_NARROW_BINS or cells > 2**16,
        sums,
        -(-max(columns // _LEAST_STRIP, 1) * _LEAST_STRIP // step[2]),
        [(tuple(a), tuple(b)) for a, b in zip(groups, counters, strict=True)],
        nanoseconds,
    )


def _fitting(offsets: Sequence[Offset], window: Sequence[int]) -> list[Offset]:
    deep = (in_3d(offset, 0) for offset in offsets)
    return [offset for offset in deep if all(box_of(window, offset))]


def _mirrored(offset: Offset) -> Offset:
    return tuple(-along for along in offset)


def _sum_groups(matrix: Matrix, bins: int, window: Sequence[int]) -> list[SumGroup]:
    boxed = [(row, each) for row, each in enumerate(matrix.sums, 1) if isinstance(each, BoxSum)]
    pairs = BoxSum(boxed[0][1].key if boxed else "first", 0)
    terms = defaultdict(list)
    for row, (key, asked, offsets) in [(0, pairs), *boxed]:
        term = _term(row, asked, 2 * bins - 1 if key == "sum" else bins, longest_edge(window))
        for offset in _fitting(matrix.offsets if offsets is None else offsets, window):
            read = (_mirrored(offset), "first") if key == "second" else (offset, key)
            terms[read].append(term)
    return [SumGroup(offset, kernels.KEYS[key], each) for (offset, key), each in terms.items()]


def _term(row: int, term: int | Reciprocal | Array, keys: int, edge: int) -> Term:
    """Arithmetic in the narrowest lanes that hold the sum of `edge` terms, or else a table."""
    if isinstance(term, Reciprocal):
        return Term((row,), kernels.RECIPROCAL, 4, term.scale)
    if isinstance(term, int):
        if (most := edge * (keys - 1) ** term) < (2**31 if term else 2**15):
            return Term((row,), term, 2 if most < 2**15 and term <= 2 else 4)
        term = np.arange(keys, dtype=np.int64) ** term
    return Term((row,), kernels.TABLE, 8, 0, np.concatenate([[0.0], term], dtype=float)[:, None])


def _bundled(group: SumGroup, window: Sequence[int]) -> SumGroup:
    """Join a group's tables in fours, as far as they go."""
    if box_of(window, group.offset)[1] < 2:  # the sum of two rows of terms must be exact too
        return group
    size = kernels.TABLES_A_BUNDLE
    tables = [t for t in group.terms if t.table is not None and len(t.table) <= _MOST_BUNDLED_KEYS]
    bundles = []
    for start in range(0, len(tables) - size + 1, size):
        rows, _, _, _, columns = zip(*tables[start : start + size], strict=True)
        bundles.append(Term(sum(rows, ()), kernels.TABLE, 8 * size, 0, np.hstack(columns)))
    joined = {row for bundle in bundles for row in bundle.rows}
    return group._replace(terms=[t for t in group.terms if t.rows[0] not in joined] + bundles)


def _counters(matrix: Matrix, bins: int, window: Sequence[int]) -> list[Counter]:
    rows: dict[str, list[int]] = defaultdict(lambda: [0] * len(kernels.STATISTICS))
    for row, each in enumerate(matrix.sums, 1):
        if isinstance(each, Count):
            rows[each.key][kernels.STATISTICS.index(each.statistic)] = row
    values = {"sum": 2 * bins - 1, "cell": bins**2, "symmetric_cell": bins * (bins + 1) // 2}
    offsets = _fitting(matrix.offsets, window)
    mirrored = [_mirrored(offset) for offset in offsets]
    ends = {"either": offsets + mirrored, "second": mirrored}  # as the first levels of these
    pairs = sum(math.prod(box_of(window, offset)) for offset in offsets)
    counters = []
    for key, wanted in rows.items() if pairs else ():
        cells, items = 1 + values.get(key, bins), 2 if key == "either" else 1
        read = kernels.KEYS["first" if key in ends else key], ends.get(key, offsets)
        counters.append(Counter(0, *read, cells, items * pairs, items, wanted))
    return counters


def _with_terms(counter: Counter, matrix: Matrix, step: Sequence[int]) -> Counter:
    """Let a whole histogram of differences give those sums that would cost more as box sums."""
    if counter.method != kernels.METHODS["tallies"] or counter.key != kernels.KEYS["difference"]:
        return counter
    terms, keys = [], np.arange(counter.cells - 1, dtype=np.int64)
    for row, each in enumerate(matrix.sums, 1):
        if not isinstance(each, BoxSum) or each.key != "difference" or each.offsets is not None:
            continue
        if isinstance(each.term, Reciprocal):
            continue
        is_power = isinstance(each.term, int)
        digits = _digits(np.asarray(keys**each.term if is_power else each.term, np.int64))
        # Nanoseconds a window, for each digit and for each row of pairs that slides.
        if 1.5 * len(digits) < (0.6 if is_power else 1.6) * len(counter.offsets) * step[1]:
            terms += [(row, 2 ** (15 * k), digit) for k, digit in enumerate(digits)]
    return counter._replace(terms=terms)


def _digits(table: Array) -> list[list[int]]:
    """Whole numbers in digits of 15 bits, from the least. The last has the sign."""
    if np.abs(table).max() < 2**15:
        return [table.tolist()]
    return [(table & 2**15 - 1).tolist(), *_digits(table >> 15)]


def _without(groups: Sequence[SumGroup], rows: set[int]) -> list[SumGroup]:
    return [
        each._replace(terms=[t for t in each.terms if t.rows[0] not in rows]) for each in groups
    ]


def _methods(
    counter: Counter, window: Sequence[int], step: Sequence[int], room: float
) -> list[tuple[float, str, int]]:
    """Each method that can do the job in `room` bytes, as (time, name, most columns a strip).

    The times are in nanoseconds a window. Their constants were fitted to timings with AVX2.
    """
    boxes = [box_of(window, offset) for offset in counter.offsets]
    squares, entropy, residual, peak = map(bool, counter.rows)
    cells, pairs, logs = counter.cells, counter.pairs, entropy + residual
    layers = sum(depth for depth, _, _ in boxes)
    entering = sum(depth * width for depth, _, width in boxes)
    area = min(step[1], window[1]) * step[2]  # of the image, for each window
    unlimited = 2**31

    crossing = sum(2 * depth * height * min(step[2], width) for depth, height, width in boxes)
    hashing = cells > kernels.MOST_LISTED_CELLS
    time = crossing * (1.5 + residual / 2 + 1.5 * peak) + 20 * len(boxes)
    column_bytes = (40 if hashing else 4) * sum(depth * height for depth, height, _ in boxes)
    columns = int(room / 4 / column_bytes) - window[2]  # the walk gains little from wide strips
    methods = [(time + layers * area * (20 if hashing else 1), "walk", columns)]

    if (columns := int(room / (4 * cells)) * step[2]) >= _LEAST_STRIP:
        marking = 1 if step[2] >= window[2] and step[1] >= window[1] else 3
        reading = 0.08 + 0.12 * (squares + peak) + 0.45 * logs
        methods.append((marking * layers * area + reading * cells + 5, "marks", columns))

    counter_bytes = 1 if pairs <= kernels.MOST_BYTE_PAIRS and not peak else 2
    columns = int(room / (counter_bytes * cells)) - 2 * _LANES
    if pairs <= kernels.MOST_LANE_PAIRS and columns >= _LEAST_STRIP:
        far = counter_bytes * cells * min(columns, _STRIP) > _CACHE_BYTES
        if counter_bytes == 1:
            vectors = sum(depth * -(-width // _LANES) for depth, _, width in boxes)
            time = (9 if far else 5) * vectors + 0.4 * entering * logs
        else:
            time = (0.5 if far else 0.15) * (entering + layers * _LANES)
            time += 0.6 * entering * (residual + (entropy or squares))
        methods.append((time * area + peak * 0.08 * pairs * step[2], "lanes", columns))

    # A count must fit 15 bits, and each layer changes a difference of 7 bits by at most 2.
    fits = cells <= 1 + kernels.MOST_TALLIED_CELLS and pairs < 2**15 and layers < 2**6
    plain = counter.key != kernels.KEYS["symmetric_cell"]
    if fits and plain and not (logs or peak) and step[2] == 1:
        methods.append(((1.3 * layers + 1.5) * area + 2, "tallies", unlimited))

    if len({box[1:] for box in boxes}) > 1:  # the other methods need boxes of one shape
        return methods
    _, height, width = boxes[0]
    if plain and cells <= kernels.MOST_COLUMN_CELLS and pairs <= kernels.MOST_COLUMN_PAIRS:
        moving = 10 + 0.3 * layers * cells
        reading = 30 + pairs / 3 + cells * (0.2 * width + squares + logs)
        time = (moving * area + reading * step[2]) / kernels.BYTES_AT_ONCE
        methods.append((time, "columns", unlimited))

    if pairs <= kernels.MOST_MATCHED_PAIRS and cells <= 2**32:
        number_bytes = 1 if cells <= 2**8 else 2 if cells <= 2**16 else 4
        unrolled = layers == 1 and height <= (7 if peak else 9)
        comparing = layers * pairs * (number_bytes + (0 if unrolled else 0.5))
        time = comparing + peak * 1.5 * pairs + entering * (3 + logs * (3 + pairs / 20))
        methods.append(((time / kernels.BYTES_AT_ONCE + 0.5) * area, "matches", unlimited))
    return methods

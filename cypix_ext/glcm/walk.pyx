# Running counts of the cells in windows of any size. See pairs.pxd for the terms.
#
# A window snakes down and up the columns, exchanging one edge of pairs at each move. Four walk
# side by side, because one alone would keep waiting for the counter that it has just written.

from libc.stdint cimport int32_t, uint32_t, uint64_t

from cypix_ext.glcm.formulas cimport Key
from cypix_ext.glcm.pairs cimport number_pairs


def pair_cells(
    const int32_t[:, :] first not None, const int32_t[:, :] second not None, Key key, int32_t bins,
    bint symmetric, uint32_t[:, ::1] cells not None,
):
    """Number the pairs of levels by `key`."""
    cdef Py_ssize_t y, width = first.shape[1]
    with nogil:
        for y in range(first.shape[0]):
            number_pairs(&first[y, 0], &second[y, 0], width, key, bins, symmetric, &cells[y, 0])


def hashed_pair_cells(
    const int32_t[:, :] first not None, const int32_t[:, :] second not None, uint32_t used,
    bint symmetric, uint32_t[:, ::1] slots not None, uint32_t[:, :] cells not None,
):
    """Number the cells of a large matrix: the diagonal, then others from `used` on as they occur.

    `slots` is a hash table of (levels, cell) that never fills. Returns the new `used`.
    """
    cdef Py_ssize_t y, x, slot, size = slots.shape[0]
    cdef int32_t i, j
    cdef uint32_t levels
    with nogil:
        for y in range(first.shape[0]):
            for x in range(first.shape[1]):
                i, j = first[y, x], second[y, x]
                if (i | j) < 0 or i == j:
                    cells[y, x] = 1 + i if i == j else 0
                    continue
                if symmetric:
                    i, j = min(i, j), max(i, j)
                levels = <uint32_t>i << 16 | <uint32_t>j
                slot = <Py_ssize_t>((levels * 0x9E3779B97F4A7C15ULL >> 32) * <uint64_t>size >> 32)
                while slots[slot, 0] != levels and slots[slot, 0] != 0:
                    slot = slot + 1 if slot + 1 < size else 0
                if slots[slot, 0] == 0:
                    slots[slot, 0], slots[slot, 1] = levels, used
                    used += 1
                cells[y, x] = slots[slot, 1]
    return used


cdef enum:
    WALKERS = 4

WINDOWS_AT_ONCE = WALKERS


cdef struct Walk:
    Py_ssize_t start[WALKERS]  # each walker's first column
    uint32_t* counts  # by cell and walker. Cell 0 is counted too, and taken off at the end.
    uint32_t diagonal
    const uint64_t* n_log_n  # or NULL
    uint32_t* heights  # or NULL: how many cells have each entry in the matrix, by walker
    uint64_t logs[WALKERS]
    uint64_t squares[WALKERS]
    uint64_t peak[WALKERS]  # no entry is higher


cdef inline void count_line(
    Walk* walk, const uint32_t* cells, Py_ssize_t length, Py_ssize_t stride, bint enters,
    bint logs, bint peaks,
) noexcept nogil:
    cdef uint64_t log_change[WALKERS]
    cdef uint64_t square_change[WALKERS]
    cdef Py_ssize_t start[WALKERS]
    cdef Py_ssize_t at, w
    cdef uint64_t cell, n, weight, diagonal = walk.diagonal  # n: the count without this pair
    cdef uint32_t* counts = walk.counts
    cdef const uint64_t* n_log_n = walk.n_log_n
    for w in range(WALKERS):
        log_change[w], square_change[w], start[w] = 0, 0, walk.start[w]
    for at in range(length):
        for w in range(WALKERS):
            cell = cells[start[w] + at * stride]
            n = counts[cell * WALKERS + w] - (not enters)
            counts[cell * WALKERS + w] = <uint32_t>(n + enters)
            weight = 1 + (cell <= diagonal)
            square_change[w] += weight * (2 * n + 1)
            if logs:
                log_change[w] += n_log_n[n + 1] - n_log_n[n]
            if peaks and cell:
                walk.heights[weight * (n + (not enters)) * WALKERS + w] -= 1
                walk.heights[weight * (n + enters) * WALKERS + w] += 1
                if enters:
                    walk.peak[w] = max(walk.peak[w], weight * (n + 1))
    for w in range(WALKERS):
        walk.logs[w] += log_change[w] if enters else -log_change[w]
        walk.squares[w] += square_change[w] if enters else -square_change[w]


cdef void count_lines(
    Walk* walk, const uint32_t* cells, Py_ssize_t lines, Py_ssize_t gap, Py_ssize_t length,
    Py_ssize_t stride, bint enters,
) noexcept nogil:
    # The constant arguments give the usual cases loops of their own.
    cdef Py_ssize_t line
    cdef bint logs = walk.n_log_n != NULL, peaks = walk.heights != NULL
    for line in range(lines):
        if peaks or not logs:
            count_line(walk, cells + line * gap, length, stride, enters, logs, peaks)
        elif enters:
            count_line(walk, cells + line * gap, length, stride, True, True, False)
        else:
            count_line(walk, cells + line * gap, length, stride, False, True, False)


cdef inline void move(
    Walk* walk, const uint32_t* corner, Py_ssize_t distance, Py_ssize_t lines, Py_ssize_t gap,
    Py_ssize_t length, Py_ssize_t stride,
) noexcept nogil:
    # Move a box of `lines` lines, `gap` apart, by `distance` lines forwards or backwards.
    cdef Py_ssize_t changed = min(max(distance, -distance), lines)
    cdef Py_ssize_t leaving = 0 if distance > 0 else lines - changed
    cdef Py_ssize_t entering = distance + (lines - changed if distance > 0 else 0)
    count_lines(walk, corner + leaving * gap, changed, gap, length, stride, False)
    count_lines(walk, corner + entering * gap, changed, gap, length, stride, True)


def count_by_walking(
    const uint32_t[:, :, ::1] cells not None, const Py_ssize_t[:, ::1] boxes not None,
    Py_ssize_t step_y, Py_ssize_t step_x, uint32_t diagonal, uint64_t[::1] n_log_n not None,
    uint32_t[:, ::1] counts not None, uint32_t[:, ::1] heights not None,
    uint64_t[:, ::1] logs, uint64_t[:, ::1] squares, uint64_t[:, ::1] peaks,
):
    """The sums of n log n and n^2 over the cells of each window, and its highest entry.

    A window's pairs are those of `boxes[k]` in `cells[k]`, for every k. Two outputs may be None.
    `counts` and `heights` start as zeros.
    """
    cdef uint64_t[:, ::1] some = logs if logs is not None else peaks if squares is None else squares
    cdef Py_ssize_t rows = some.shape[0], share = (some.shape[1] + WALKERS - 1) // WALKERS
    cdef Py_ssize_t pitch = cells.shape[2], y = 0, x, k, w, visit, down, height, width, column
    cdef Py_ssize_t first[WALKERS]
    cdef const uint32_t* corner
    cdef bint wants_squares = squares is not None
    cdef uint64_t invalid
    cdef Walk walk
    walk.counts, walk.diagonal = &counts[0, 0], diagonal
    walk.n_log_n = NULL if logs is None else &n_log_n[0]
    walk.heights = NULL if peaks is None else &heights[0, 0]
    for w in range(WALKERS):
        first[w] = min(w * share, some.shape[1] - share)
        walk.start[w] = first[w] * step_x
        walk.logs[w] = walk.squares[w] = walk.peak[w] = 0
    with nogil:
        for x in range(share):
            down = -1 if x % 2 else 1
            for visit in range(rows):
                for k in range(boxes.shape[0]):
                    height, width = boxes[k, 0], boxes[k, 1]
                    corner = &cells[k, y * step_y, x * step_x]
                    if visit:
                        move(&walk, corner, down * step_y, height, pitch, width, 1)
                    elif x:
                        move(&walk, corner - step_x, step_x, width, 1, height, pitch)
                    else:
                        count_lines(&walk, corner, height, pitch, width, 1, True)
                if visit:
                    y += down
                for w in range(WALKERS):
                    column, invalid = first[w] + x, walk.counts[w]
                    if walk.n_log_n:
                        logs[y, column] = walk.logs[w] - walk.n_log_n[invalid]
                    if wants_squares:
                        squares[y, column] = walk.squares[w] - 2 * invalid * invalid
                    if walk.heights:
                        while walk.peak[w] and not walk.heights[walk.peak[w] * WALKERS + w]:
                            walk.peak[w] -= 1
                        peaks[y, column] = walk.peak[w]

# Run difference sums of sliding windows.
# Also built for AVX2.
#
# A pair is filed at the top left of the rectangle that it spans. The pairs at one offset inside
# a window then fill a rectangle too: the window, less the offset's rows and columns.
# `rows` and `columns` hold the (start, stop) of each window, clipped to the tile, in order.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport abs
from libc.string cimport memset

from cypix_ext.common cimport level_t

ctypedef fused count_t:
    uint16_t
    uint32_t

# What a pair of difference g adds to its windows. The cube is split so that no sum overflows.
cdef enum:
    ONE, G, SQUARE, LOGARITHM, CUBE_LOW, CUBE_HIGH, TERMS

# The planes of a tile's sums: the features of raw counts, in their order, and then two more.
cdef enum:
    LDE, SHARPNESS, SMG, SMO, LDEL, PAIRS, DOD


cdef inline void subtract_rows(
    const level_t* first, const level_t* second, const uint8_t* first_valid,
    const uint8_t* second_valid, Py_ssize_t n, int32_t no_pair, int32_t* out,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef int32_t g
    for x in range(n):
        g = abs(first[x] - second[x])
        out[x] = g if first_valid[x] & second_valid[x] else no_pair


cdef inline void add_row(
    const int32_t* differences, Py_ssize_t n, const int64_t* terms, int64_t sign, int64_t* sums
) noexcept nogil:
    cdef Py_ssize_t x, t
    cdef int64_t added[TERMS]
    for x in range(n):
        for t in range(TERMS):
            added[t] = sums[x * TERMS + t] + sign * terms[differences[x] * TERMS + t]
        for t in range(TERMS):
            sums[x * TERMS + t] = added[t]


cdef inline void move_squares(double* values, Py_ssize_t n, double* sums) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        sums[x] += values[x] * values[x]
        values[x] = 0


def add_sums(
    const level_t[:, ::1] levels not None, const uint8_t[:, ::1] valid not None,
    Py_ssize_t height, Py_ssize_t across, double r, bint last,
    const Py_ssize_t[:, ::1] rows not None, const Py_ssize_t[:, ::1] columns not None,
    const int64_t[:, ::1] terms not None, int32_t[:, ::1] differences not None,
    int64_t[:, ::1] by_column not None, double[:, :, ::1] sums not None,
):
    """Add to each window's sums the pairs at the offset (height >= 0, across), `r` steps long.

    `last` says that no more are that long. `differences` gets each pair's, or the last index of
    `terms` if it is invalid. `by_column` is scratch.
    """
    cdef Py_ssize_t i, j, t, top = 0, bottom = 0, left, right, n = differences.shape[1]
    cdef Py_ssize_t upper = max(-across, 0), lower = max(across, 0), width = upper + lower
    cdef int64_t total[TERMS]
    with nogil:
        for i in range(differences.shape[0]):
            subtract_rows(
                &levels[i, upper], &levels[i + height, lower], &valid[i, upper],
                &valid[i + height, lower], n, <int32_t>terms.shape[0] - 1, &differences[i, 0],
            )
        by_column[:, :] = 0
        for i in range(rows.shape[0]):
            if rows[i, 1] - height <= rows[i, 0]:
                continue
            while top < min(rows[i, 0], bottom):
                add_row(&differences[top, 0], n, &terms[0, 0], -1, &by_column[0, 0])
                top += 1
            top, bottom = rows[i, 0], max(bottom, rows[i, 0])
            while bottom < rows[i, 1] - height:
                add_row(&differences[bottom, 0], n, &terms[0, 0], 1, &by_column[0, 0])
                bottom += 1
            left = right = 0
            for t in range(TERMS):
                total[t] = 0
            for j in range(columns.shape[0]):
                if columns[j, 1] - width <= columns[j, 0]:
                    continue
                while left < min(columns[j, 0], right):
                    for t in range(TERMS):
                        total[t] -= by_column[left, t]
                    left += 1
                left, right = columns[j, 0], max(right, columns[j, 0])
                while right < columns[j, 1] - width:
                    for t in range(TERMS):
                        total[t] += by_column[right, t]
                    right += 1
                sums[PAIRS, i, j] += total[ONE]
                sums[LDE, i, j] += total[LOGARITHM]
                sums[SHARPNESS, i, j] += total[CUBE_LOW] + 16777216.0 * total[CUBE_HIGH]
                sums[LDEL, i, j] += r * total[SQUARE]
                sums[DOD, i, j] += total[G]
        if last:
            move_squares(&sums[DOD, 0, 0], sums.shape[1] * sums.shape[2], &sums[SMO, 0, 0])


cdef inline void add_ratios(
    const double* sums, const double* pairs, Py_ssize_t n, double unit, bint squared, double* totals
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double divisor
    for x in range(n):
        divisor = max(pairs[x], 1.0)  # without pairs the sum is 0, and adds nothing
        totals[x] += sums[x] * unit / (divisor * (divisor if squared else 1.0))


def add_features(
    double[:, :, ::1] sums not None, const Py_ssize_t[::1] features not None,
    double logarithm_unit, double[:, :, ::1] totals not None,
):
    """Add one matrix's `features` to `totals`, and 1 to its last plane where there are pairs.

    `sums` is left as zeros.
    """
    cdef Py_ssize_t i, k, n = sums.shape[1] * sums.shape[2]
    cdef double* pairs = &sums[PAIRS, 0, 0]
    cdef double* matrices = &totals[features.shape[0], 0, 0]
    with nogil:
        for i in range(features.shape[0]):
            k = features[i]
            add_ratios(
                &sums[k, 0, 0], pairs, n, logarithm_unit if k == LDE else 1, k == SMG or k == SMO,
                &totals[i, 0, 0],
            )
        for i in range(n):
            matrices[i] += 1.0 if pairs[i] > 0 else 0.0
        memset(&sums[0, 0, 0], 0, sums.shape[0] * n * sizeof(double))


def mark_corners(
    const int32_t[:, ::1] differences not None, Py_ssize_t height, Py_ssize_t width,
    const Py_ssize_t[:, ::1] row_windows not None, const Py_ssize_t[:, ::1] column_windows not None,
    count_t[:, :, ::1] corners not None,
):
    """Count each pair in the rectangle of windows that hold it, by marking its four corners.

    `row_windows` and `column_windows` hold the (start, stop) of the windows over each pixel.
    """
    cdef Py_ssize_t y, x, g, left, right, bins = corners.shape[2]
    cdef count_t* top
    cdef count_t* bottom
    with nogil:
        for y in range(differences.shape[0]):
            if row_windows[y + height, 0] >= row_windows[y, 1]:
                continue
            top = &corners[row_windows[y + height, 0], 0, 0]
            bottom = &corners[row_windows[y, 1], 0, 0]
            for x in range(differences.shape[1]):
                g = differences[y, x]
                left, right = column_windows[x + width, 0], column_windows[x, 1]
                if g < bins and left < right:
                    top[left * bins + g] += 1
                    top[right * bins + g] -= 1
                    bottom[left * bins + g] -= 1
                    bottom[right * bins + g] += 1


cdef inline uint64_t add_and_square(
    const count_t* marks, count_t* above, count_t* counts, Py_ssize_t bins
) noexcept nogil:
    cdef Py_ssize_t g
    cdef uint64_t squares = 0
    cdef count_t column, count
    for g in range(bins):
        column = above[g] + marks[g]
        count = counts[g] + column
        above[g], counts[g] = column, count
        squares += <uint64_t>count * count
    return squares


def square_corners(
    count_t[:, :, ::1] corners not None, count_t[:, ::1] scratch not None,
    double[:, ::1] squares not None,
):
    """Sum the marks down and across into each window's counts, and sum their squares."""
    cdef Py_ssize_t i, j, g, bins = corners.shape[2], last = squares.shape[1]
    with nogil:
        for i in range(squares.shape[0]):
            for g in range(bins):
                scratch[last, g] = 0
            for j in range(last):
                squares[i, j] = add_and_square(
                    &corners[i, j, 0], &scratch[j, 0], &scratch[last, 0], bins
                )


cdef inline uint64_t count_column(
    const level_t[:, ::1] levels, const uint8_t[:, ::1] valid, const Py_ssize_t[:, ::1] offsets,
    Py_ssize_t top, Py_ssize_t bottom, Py_ssize_t x, Py_ssize_t room, int64_t sign,
    int64_t* counts,
) noexcept nogil:
    # Add (1) or drop (-1) the pairs between column x and the `room` columns to its left (1) or
    # right (-1), and return the change in the sum of squared counts.
    cdef Py_ssize_t k, y, down, right, upper
    cdef int64_t g, change = 0
    for k in range(offsets.shape[0]):
        down, right = offsets[k, 0], offsets[k, 1]
        if max(right, -right) > room:
            continue
        upper = x - right if sign * right > 0 else x
        for y in range(top, bottom - down):
            if valid[y, upper] & valid[y + down, upper + right]:
                g = abs(levels[y, upper] - levels[y + down, upper + right])
                change += 2 * sign * counts[g] + 1
                counts[g] += sign
    return <uint64_t>change


def square_running_counts(
    const level_t[:, ::1] levels not None, const uint8_t[:, ::1] valid not None,
    const Py_ssize_t[:, ::1] offsets not None, Py_ssize_t top, Py_ssize_t bottom,
    const Py_ssize_t[:, ::1] columns not None, int64_t[::1] counts not None,
    double[::1] squares not None,
):
    """The sums of squared counts along one row of windows, at a cost free of the levels' number.

    `counts` starts and ends as zeros.
    """
    cdef Py_ssize_t j, left = 0, right = 0, start, stop, n = columns.shape[0]
    cdef uint64_t total = 0
    with nogil:
        for j in range(n + 1):
            start = columns[j, 0] if j < n else right  # at the end, drop every column
            stop = columns[j, 1] if j < n else right
            while left < min(start, right):
                total += count_column(
                    levels, valid, offsets, top, bottom, left, right - left - 1, -1, &counts[0]
                )
                left += 1
            left, right = start, max(right, start)
            while right < stop:
                total += count_column(
                    levels, valid, offsets, top, bottom, right, right - left, 1, &counts[0]
                )
                right += 1
            if j < n:
                squares[j] = total

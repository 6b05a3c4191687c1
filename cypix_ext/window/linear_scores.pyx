# Linear scores of whole tiles, without a feature cube.
# Also built for AVX2.
#
# Arrays are (rows, columns, lanes), with a lane for each class, so that one vector instruction
# serves several classes. Window sums are of whole numbers below 2^53, which float64 adds exactly:
# they cannot depend on where a tile starts.

from libc.stdint cimport uint8_t
from libc.string cimport memset

from cypix_ext.common cimport level_t, real_t


cdef inline void add_row(
    const double* values, double sign, Py_ssize_t n, double* sums,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += sign * values[i]


cdef inline void slide_row(
    const double* columns, Py_ssize_t side, Py_ssize_t lanes, Py_ssize_t n, double* sums,
) noexcept nogil:
    # Lanes are independent chains of additions, so they advance side by side.
    cdef Py_ssize_t i
    cdef const double* entering = columns + side * lanes
    memset(sums, 0, lanes * sizeof(double))
    for i in range(side):
        add_row(columns + i * lanes, 1, lanes, sums)
    for i in range((n - 1) * lanes):
        sums[i + lanes] = entering[i] - columns[i]
    for i in range((n - 1) * lanes):
        sums[i + lanes] += sums[i]


def window_sums(
    const double[:, :, ::1] values not None, Py_ssize_t top, Py_ssize_t left,
    Py_ssize_t half_rows, Py_ssize_t half_columns, double[:, ::1] columns not None,
    double[:, :, ::1] sums not None,
):
    """Sums of the windows centred from (top, left) on, clipped to `values`.

    `columns` is zeros, `half_columns` wider than `values` on each side.
    """
    cdef Py_ssize_t y, lanes = values.shape[2], n = values.shape[1] * lanes
    cdef double* inside = &columns[half_columns, 0]
    with nogil:
        for y in range(max(top - half_rows, 0), min(top + half_rows, values.shape[0])):
            add_row(&values[y, 0, 0], 1, n, inside)
        for y in range(top, top + sums.shape[0]):
            if y + half_rows < values.shape[0]:
                add_row(&values[y + half_rows, 0, 0], 1, n, inside)
            slide_row(
                &columns[left, 0], 2 * half_columns + 1, lanes, sums.shape[1], &sums[y - top, 0, 0]
            )
            if y >= half_rows:
                add_row(&values[y - half_rows, 0, 0], -1, n, inside)


cdef inline void pack_row(
    const level_t* codes, level_t bins, Py_ssize_t n, level_t* packed,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        packed[x] = packed[x] * bins + codes[x]


cdef inline void add_entries(
    const level_t* codes, Py_ssize_t n, const double* table, Py_ssize_t lanes, double* sums,
) noexcept nogil:
    cdef Py_ssize_t x, block
    cdef const double* entry
    cdef double* at
    cdef double a, b, c, d
    if lanes == 1:
        for x in range(n):
            sums[x] += table[codes[x]]
        return
    # Four loads before four stores become one vector add.
    for block in range(lanes // 4):
        for x in range(n):
            entry, at = table + codes[x] * lanes + 4 * block, sums + x * lanes + 4 * block
            a, b, c, d = at[0] + entry[0], at[1] + entry[1], at[2] + entry[2], at[3] + entry[3]
            at[0], at[1], at[2], at[3] = a, b, c, d


def add_window_means(
    const level_t[:, :, :] codes not None, const uint8_t[:, :] counted, Py_ssize_t bins,
    const double[:, :, ::1] tables not None, Py_ssize_t digits,
    const double[:, ::1] factors not None, const double[::1] otherwise not None,
    Py_ssize_t top, Py_ssize_t left, Py_ssize_t half_rows, Py_ssize_t half_columns,
    level_t[::1] packed not None, double[:, :, ::1] recent not None,
    double[:, ::1] columns not None, double[:, ::1] sums not None, double[:, :, :] scores not None,
):
    """scores += factors * the window's sum of table entries, or `otherwise` if the factor is 0.

    Each table serves `digits` planes of `codes`, read as one number in base `bins`. Lanes are 1
    or a multiple of 4. Windows and `columns` are as in `window_sums`. `recent` holds the entries
    of a window's rows, and `packed` and `sums` one row each.
    """
    cdef Py_ssize_t width = codes.shape[2], lanes = tables.shape[2], n = width * lanes
    cdef Py_ssize_t y, x, k, row, i, plane
    cdef double* inside = &columns[half_columns, 0]
    cdef double* entries
    cdef const double* totals
    cdef double factor
    cdef bint masked = counted is not None
    with nogil:
        for row in range(max(top - half_rows, 0), top + scores.shape[0] + half_rows):
            if row < codes.shape[1]:
                entries = &recent[row % recent.shape[0], 0, 0]
                memset(entries, 0, n * sizeof(double))
                for i in range(tables.shape[0]):
                    packed[:] = 0
                    for plane in range(i * digits, min((i + 1) * digits, codes.shape[0])):
                        pack_row(&codes[plane, row, 0], <level_t>bins, width, &packed[0])
                    add_entries(&packed[0], width, &tables[i, 0, 0], lanes, entries)
                for x in range(width if masked else 0):
                    if not counted[row, x]:
                        memset(entries + x * lanes, 0, lanes * sizeof(double))
                add_row(entries, 1, n, inside)
            y = row - half_rows - top
            if y < 0:
                continue
            slide_row(&columns[left, 0], 2 * half_columns + 1, lanes, sums.shape[0], &sums[0, 0])
            for x in range(scores.shape[1]):
                factor, totals = factors[y, x], &sums[x, 0]
                if factor == 0:
                    factor, totals = 1, &otherwise[0]
                for k in range(scores.shape[2]):
                    scores[y, x, k] += factor * totals[k]
            if row >= 2 * half_rows:
                add_row(&recent[(row - 2 * half_rows) % recent.shape[0], 0, 0], -1, n, inside)


cdef inline void add_product_row(
    const real_t* values, double otherwise, double weight, Py_ssize_t n, double* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double value
    for x in range(n):
        value = values[x]
        sums[x] += weight * (value if value == value else otherwise)


def add_products(
    const real_t[:, :, ::1] planes not None, const double[::1] otherwise not None,
    const double[:, ::1] weights not None, double[::1] sums not None,
    double[:, :, :] scores not None,
):
    """scores[y, x, k] += weights[k] . planes[:, y, x], with `otherwise` in place of NaN."""
    cdef Py_ssize_t y, x, k, i, n = scores.shape[1]
    with nogil:
        for y in range(scores.shape[0]):
            for k in range(scores.shape[2]):
                sums[:] = 0
                for i in range(planes.shape[0]):
                    add_product_row(&planes[i, y, 0], otherwise[i], weights[k, i], n, &sums[0])
                for x in range(n):
                    scores[y, x, k] += sums[x]

# Sums of products of neighbouring grey levels, for fitting a linear rule.
# Also built for AVX2.

from libc.stdint cimport uint16_t

cdef enum:
    LANES = 24  # lags whose sums stay in registers together

LAGS_AT_ONCE = LANES


cdef inline void sum_along(
    const double* values, const double* partners, Py_ssize_t step,
    const Py_ssize_t* stops, Py_ssize_t count, double* running, Py_ssize_t pitch,
) noexcept nogil:
    """Write the sums of `LANES` lags' products before each of `stops` to its row of `running`."""
    cdef double sums[LANES]
    cdef double value
    cdef Py_ssize_t lag, stop, at = 0
    for lag in range(LANES):
        sums[lag] = 0
    for stop in range(count):
        # Given a counted loop, GCC would merge its turns in pairs and keep `sums` in memory.
        while at < stops[stop] * step:
            value = values[at]
            for lag in range(LANES):
                sums[lag] += value * partners[at + lag]
            at += step
        for lag in range(LANES):
            running[stops[stop] * pitch + lag] = sums[lag]


cdef inline void add_difference(
    const double* end, const double* start, Py_ssize_t n, double* sums,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += end[i] - start[i]


cdef inline void find_runs(
    const uint16_t* line, Py_ssize_t width, Py_ssize_t* bounds,
) noexcept nogil:
    """Write 0, then the end of each run."""
    cdef Py_ssize_t x, run = 1
    bounds[0] = 0
    for x in range(1, width):
        bounds[run] = x
        run += line[x] != line[x - 1]
    bounds[run] = width


cdef inline void want_sums(
    const uint16_t* line, Py_ssize_t width, const Py_ssize_t* bounds, Py_ssize_t side,
    Py_ssize_t until, Py_ssize_t* wanted_until,
) noexcept nogil:
    """Ask for running sums where labelled pixels start or end, in the rows before `until`."""
    cdef Py_ssize_t j, x = -1
    cdef bint labelled = False
    while x < width:
        x, bounds = bounds[0], bounds + 1
        if labelled != (x < width and line[x] != 0):
            labelled = not labelled
            for j in range(side):
                wanted_until[x + j] = until


cdef inline Py_ssize_t list_stops(
    const Py_ssize_t* wanted_until, Py_ssize_t columns, Py_ssize_t row, Py_ssize_t* stops,
) noexcept nogil:
    cdef Py_ssize_t x, count = 0
    for x in range(columns + 1):
        if wanted_until[x] > row:
            stops[count] = x
            count += 1
    return count


cdef inline void spread(
    const double* values, Py_ssize_t n, Py_ssize_t step, double* out,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x * step] = values[x]


cdef inline void accumulate(
    const double* values, Py_ssize_t step, Py_ssize_t n, double* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double total = 0
    for x in range(n):
        total += values[x * step]
        sums[x + 1] = total


def add_sums(
    const double[:, :] image not None, const uint16_t[:, :] classes not None,
    double[::1] strip not None, double[:, ::1] running not None, double[::1] levels not None,
    Py_ssize_t[:, ::1] places not None,
    double[:, :, ::1] products not None, double[:, :, ::1] sums not None,
):
    """Sum over the windows of the pixels whose class is not 0.

    products[i, j] gains neighbour (i, j) times the pixel at each lag from it: columns from
    1 - side to side - 1, and in each, rows from 0 to side - 1. sums[k, i, j] gains neighbour
    (i, j) in class k + 1.

    Many pairs of neighbours share a lag. So each lag's products are summed once along a row, and
    a run of labelled pixels takes the difference of two `running` sums, or of two sums of `levels`.
    `strip` holds `side` rows, column by column, and slides by one number for each row. The rows
    of `places` are the bounds of the runs in `side` rows, then `wanted_until` and `stops`. All this
    scratch starts as zeros. The rows of `image` and `classes` must be contiguous.
    """
    cdef Py_ssize_t side = sums.shape[1], lags = products.shape[2], width = classes.shape[1]
    cdef Py_ssize_t row, i, j, x, start, first, count, block, columns = image.shape[1]
    cdef Py_ssize_t* wanted_until = &places[side, 0]
    cdef Py_ssize_t* stops = &places[side + 1, 0]
    cdef Py_ssize_t* bounds
    cdef const uint16_t* line
    cdef double* partners
    cdef double* values
    with nogil:
        for row in range(1 - side, image.shape[0]):
            partners = &strip[row + side]
            values = partners + (side - 1) * side
            strip[row + side * side - 1] = 0  # what slid out of the first column
            if row + side <= image.shape[0]:
                spread(&image[row + side - 1, 0], columns, side, values + side - 1)
            if row < 0:
                continue
            if row < classes.shape[0]:
                line, bounds = &classes[row, 0], &places[row % side, 0]
                find_runs(line, width, bounds)
                want_sums(line, width, bounds, side, row + side, wanted_until)
            accumulate(values, side, columns, &levels[0])
            count = list_stops(wanted_until, columns, row, stops)
            for block in range(running.shape[1] // LANES):
                sum_along(
                    values, partners + block * LANES, side, stops, count,
                    &running[0, block * LANES], running.shape[1],
                )
            for i in range(max(row - classes.shape[0] + 1, 0), min(side, row + 1)):
                line, bounds, x, first = &classes[row - i, 0], &places[(row - i) % side, 0], 0, 0
                while x < width:
                    start, x, bounds = x, bounds[1], bounds + 1
                    if line[start] == 0:
                        first = x
                        continue
                    add_difference(&levels[x], &levels[start], side, &sums[line[start] - 1, i, 0])
                    if x == width or line[x] == 0:
                        for j in range(side):
                            add_difference(
                                &running[x + j, 0], &running[first + j, 0], lags, &products[i, j, 0]
                            )

# Sums of products of neighbouring grey levels, for fitting a linear rule.
# Also built for AVX2.

from libc.stdint cimport uint16_t


cdef inline void extend(
    const double* before, double value, const double* partners, Py_ssize_t n, double* after,
) noexcept nogil:
    cdef Py_ssize_t lag
    for lag in range(n):
        after[lag] = before[lag] + value * partners[lag]
    after[n] = before[n] + value


cdef inline void add_difference(
    const double* end, const double* start, Py_ssize_t n, double* sums,
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        sums[i] += end[i] - start[i]


def add_sums(
    const double[:, :] image not None, const uint16_t[:, :] classes not None,
    double[:, ::1] strip not None, double[:, ::1] running not None,
    double[:, :, ::1] products not None, double[:, :, ::1] sums not None,
):
    """Sum over the windows of the pixels whose class is not 0.

    products[i, j] gains neighbour (i, j) times the pixel at each lag from it: columns from
    1 - side to side - 1, and in each, rows from 0 to side - 1. sums[k, i, j] gains neighbour
    (i, j) in class k + 1.

    Many pairs of neighbours share a lag. So each lag's products are summed once along a row, and
    a run of labelled pixels takes the difference of two `running` sums. `strip` starts as zeros.
    """
    cdef Py_ssize_t side = sums.shape[1], lags = products.shape[2], width = classes.shape[1]
    cdef Py_ssize_t row, i, j, x, start, first
    cdef const uint16_t* line
    cdef double value
    with nogil:
        for row in range(image.shape[0]):
            for i in range(min(side, image.shape[0] - row)):
                for x in range(image.shape[1]):
                    strip[x + side - 1, i] = image[row + i, x]
            for x in range(image.shape[1]):
                value = strip[x + side - 1, 0]
                extend(&running[x, 0], value, &strip[x, 0], lags, &running[x + 1, 0])
            for i in range(max(row - classes.shape[0] + 1, 0), min(side, row + 1)):
                line, x, first = &classes[row - i, 0], 0, 0
                while x < width:
                    start = x
                    while x < width and line[x] == line[start]:
                        x += 1
                    if line[start] == 0:
                        first = x
                        continue
                    for j in range(side):
                        value = running[x + j, lags] - running[start + j, lags]
                        sums[line[start] - 1, i, j] += value
                    if x == width or line[x] == 0:
                        for j in range(side):
                            add_difference(
                                &running[x + j, 0], &running[first + j, 0], lags, &products[i, j, 0]
                            )

# A median filter: a network of minima and maxima, each applied to a run of pixels at once.
# Also built for AVX2.
# Also built for AVX-512.

from cypix_ext.lbp.pixels cimport pixel_t

cdef enum:
    VECTOR = 64  # cells in the widest vector
    SPARE = 2 * VECTOR  # cells at the end of each wire, for shifted reads of whole vectors

SPARE_CELLS = SPARE


cdef inline void least(
    const pixel_t* a, const pixel_t* b, Py_ssize_t n, pixel_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = a[x] if a[x] < b[x] else b[x]


cdef inline void greatest(
    const pixel_t* a, const pixel_t* b, Py_ssize_t n, pixel_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = a[x] if a[x] > b[x] else b[x]


cdef inline void copy(const pixel_t* values, Py_ssize_t n, pixel_t* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = values[x]


def medians(
    const pixel_t[::1] pixels not None, Py_ssize_t row_length, Py_ssize_t side,
    const Py_ssize_t[:, ::1] steps not None, pixel_t[:, ::1] wires not None,
    pixel_t[::1] result not None,
):
    """The median of the square that starts at each pixel, with rows laid end to end.

    Runs are then long however narrow the image is. The square's rows go on the first wires. A
    step is (is_max, output wire, and twice an input wire and its shift); the last gives the
    median. Steps run on whole vectors, past the pixels.
    """
    cdef Py_ssize_t run = wires.shape[1] - SPARE - side + 1, part, n, width, i
    cdef const pixel_t* a
    cdef const pixel_t* b
    with nogil:
        for part in range((result.shape[0] - 1) // run + 1):
            n = min(run, result.shape[0] - part * run)
            width = (n + side - 1 + VECTOR - 1) // VECTOR * VECTOR
            for i in range(side):
                copy(&pixels[i * row_length + part * run], n + side - 1, &wires[i, 0])
            for i in range(steps.shape[0]):
                a, b = &wires[steps[i, 2], steps[i, 3]], &wires[steps[i, 4], steps[i, 5]]
                if steps[i, 0]:
                    greatest(a, b, width, &wires[steps[i, 1], 0])
                else:
                    least(a, b, width, &wires[steps[i, 1], 0])
            copy(&wires[steps[steps.shape[0] - 1, 1], 0], n, &result[part * run])

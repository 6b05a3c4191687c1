# A median filter: a network of minima and maxima, each applied to a run of pixels at once.
# Also built for AVX2.
# Also built for AVX-512.

from cypix_ext.lbp.pixels cimport pixel_t

cdef enum:
    VECTOR = 64  # cells in the widest vector
    SPARE = 2 * VECTOR  # cells at the end of each wire, for shifted reads of whole vectors

cdef struct Step:  # a comparison of two wires, each read from some cells on
    Py_ssize_t lesser, greater  # the wires of its results, or -1
    Py_ssize_t a, a_shift, b, b_shift

SPARE_CELLS = SPARE


cdef inline void compare(
    const pixel_t* a, const pixel_t* b, Py_ssize_t n, pixel_t* lesser, pixel_t* greater
) noexcept nogil:
    # Either result may be NULL, if nothing reads it.
    cdef Py_ssize_t x
    cdef pixel_t one, other
    if greater == NULL:
        for x in range(n):
            lesser[x] = a[x] if a[x] < b[x] else b[x]
    elif lesser == NULL:
        for x in range(n):
            greater[x] = a[x] if a[x] > b[x] else b[x]
    else:
        for x in range(n):
            one, other = a[x], b[x]
            lesser[x], greater[x] = one if one < other else other, one if one > other else other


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

    Runs are then long however narrow the image is. The square's rows go on the first wires, and
    the median ends on the next. Each row of `steps` is a `Step`, which runs on whole vectors.
    """
    cdef Py_ssize_t run = wires.shape[1] - SPARE - side + 1, part, n, width, i
    cdef const Step* step
    with nogil:
        for part in range((result.shape[0] - 1) // run + 1):
            n = min(run, result.shape[0] - part * run)
            width = (n + side - 1 + VECTOR - 1) // VECTOR * VECTOR
            for i in range(side):
                copy(&pixels[i * row_length + part * run], n + side - 1, &wires[i, 0])
            for i in range(steps.shape[0]):
                step = <const Step*>&steps[i, 0]
                compare(
                    &wires[step.a, step.a_shift], &wires[step.b, step.b_shift], width,
                    &wires[step.lesser, 0] if step.lesser >= 0 else NULL,
                    &wires[step.greater, 0] if step.greater >= 0 else NULL,
                )
            copy(&wires[side, 0], n, &result[part * run])

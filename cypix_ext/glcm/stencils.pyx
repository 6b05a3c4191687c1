# The matrices of a large image with few levels.
# Also built for AVX2.
#
# Counting is bound by its increments. So one increment counts the levels at all the points of a
# small stencil, and the matrices of the offsets between those points are margins of the result.

from libc.stdint cimport int64_t, uint16_t, uint32_t

from cypix_ext.common cimport level_t


cdef enum:
    POINTS = 4
    LAST = POINTS - 1
    QUEUE = 1024
    STREAMS = 8  # far apart in the queue, so that equal neighbours do not wait for one counter


cdef inline void count_queue(
    const uint32_t* queue, Py_ssize_t length, uint32_t* counts
) noexcept nogil:
    cdef Py_ssize_t k, stream, part = length // STREAMS
    for k in range(part):
        for stream in range(STREAMS):
            counts[queue[stream * part + k]] += 1
    for k in range(STREAMS * part, length):
        counts[queue[k]] += 1


def count_stencil(
    const level_t[:, :, ::1] levels not None, const Py_ssize_t[:, ::1] core not None,
    const Py_ssize_t[:, ::1] points not None, level_t absent,
    uint32_t[:, :, :, ::1] counts not None,
):
    """Count the levels at four `points` from each pixel of `core`, a (start, stop) an axis.

    A point outside the image has the level `absent`. Axes of `counts` with one place are unused.
    """
    cdef level_t outside[QUEUE]
    cdef uint32_t queue[QUEUE]
    cdef const level_t* at[POINTS]
    # The first two points are used only with few levels, so 16 bits hold their part of a cell.
    cdef uint16_t scale_0 = absent + 1 if counts.shape[0] > 1 else 0, scale_1 = counts.shape[1] > 1
    cdef uint16_t square = <uint16_t>(counts.shape[2] * counts.shape[3]), far
    cdef Py_ssize_t z, y, x, k, left, length, plane, row, column, queued = 0
    for x in range(QUEUE):
        outside[x] = absent
    with nogil:
        for z in range(core[0, 0], core[0, 1]):
            for y in range(core[1, 0], core[1, 1]):
                left = core[2, 0]
                while left < core[2, 1]:
                    # The longest stretch along which no point crosses the image's edge.
                    length = min(core[2, 1] - left, QUEUE - queued)
                    for k in range(POINTS):
                        plane, row, column = z + points[k, 0], y + points[k, 1], left + points[k, 2]
                        at[k] = outside
                        if column < 0:
                            length = min(length, -column)
                        elif (
                            0 <= plane < levels.shape[0] and 0 <= row < levels.shape[1]
                            and column < levels.shape[2]
                        ):
                            at[k] = &levels[plane, row, column]
                            length = min(length, levels.shape[2] - column)
                    for x in range(length):
                        far = at[0][x] * scale_0 + at[1][x] * scale_1
                        queue[queued + x] = far * square + (at[2][x] * absent + at[2][x] + at[3][x])
                    left += length
                    queued += length
                    if queued == QUEUE:
                        count_queue(queue, queued, &counts[0, 0, 0, 0])
                        queued = 0
        count_queue(queue, queued, &counts[0, 0, 0, 0])


def add_margins(
    const uint32_t[:, :, :, ::1] counts not None, const Py_ssize_t[:, ::1] ends not None,
    int64_t[:, :, ::1] matrices not None,
):
    """For each (matrix, first point, second point) of `ends`, add that margin of `counts`."""
    cdef Py_ssize_t a, b, c, d, k, side = counts.shape[3]
    cdef Py_ssize_t level[POINTS]
    cdef const uint32_t* row
    cdef int64_t* matrix
    cdef int64_t total
    with nogil:
        for a in range(counts.shape[0]):
            for b in range(counts.shape[1]):
                for c in range(counts.shape[2]):
                    row = &counts[a, b, c, 0]
                    total = 0
                    for d in range(side):
                        total += row[d]
                    level[0], level[1], level[2] = a, b, c
                    for k in range(ends.shape[0] if total else 0):
                        matrix = &matrices[ends[k, 0], 0, 0]
                        if ends[k, 1] == LAST:
                            for d in range(side):
                                matrix[d * side + level[ends[k, 2]]] += row[d]
                        elif ends[k, 2] == LAST:
                            for d in range(side):
                                matrix[level[ends[k, 1]] * side + d] += row[d]
                        else:
                            matrix[level[ends[k, 1]] * side + level[ends[k, 2]]] += total

# The matrices of a large image with few levels.
# Also built for AVX2.
#
# Counting is bound by its increments. So one increment counts the levels at all the points of a
# small stencil, and the matrices of the offsets between those points are margins of the result.

from libc.stdint cimport int64_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.common cimport level_t
from cypix_ext.core.scratch cimport reserve

cpdef enum:
    MOST_POINTS = 4

cdef enum:
    QUEUE = 1024  # pixels
    STREAMS = 8  # far apart in the queues, so that equal neighbours do not wait for one counter
    TOGETHER = 2  # stencils that share those streams in one pass, for the same reason
    COPIES = 4  # of a small table, likewise
    SMALL_TABLE = 8192  # cells


cdef struct Stencil:
    Py_ssize_t size
    Py_ssize_t points[MOST_POINTS][3]  # (plane, row, column)
    Py_ssize_t cells, copies
    uint32_t* counts  # by copy, and then by the level at each point
    uint32_t queue[QUEUE]


cdef inline void number_pixels(
    const level_t** at, Py_ssize_t size, Py_ssize_t length, uint16_t side, uint32_t* cells
) noexcept nogil:
    # More than two points are used only with few levels, so 16 bits hold the number of two.
    cdef const level_t* a = at[0]
    cdef const level_t* b = at[1]
    cdef const level_t* c = at[size - 2]
    cdef const level_t* d = at[size - 1]
    cdef uint16_t square = side * side
    cdef Py_ssize_t x
    if size == 2:
        for x in range(length):
            cells[x] = <uint32_t>a[x] * side + b[x]
    elif size == 3:
        for x in range(length):
            cells[x] = <uint32_t><uint16_t>(a[x] * side + b[x]) * side + d[x]
    else:
        for x in range(length):
            cells[x] = (
                <uint32_t><uint16_t>(a[x] * side + b[x]) * square + <uint16_t>(c[x] * side + d[x])
            )


cdef inline void queue_row(
    Stencil* stencil, const level_t* levels, const Py_ssize_t* shape, const Py_ssize_t* start,
    Py_ssize_t length, const level_t* outside, uint32_t* cells,
) noexcept nogil:
    # Number `length` pixels from `start`, in stretches along which no point crosses an edge.
    cdef const level_t* at[MOST_POINTS]
    cdef Py_ssize_t k, plane, row, column, stretch, done = 0
    while done < length:
        stretch = length - done
        for k in range(stencil.size):
            plane, row = start[0] + stencil.points[k][0], start[1] + stencil.points[k][1]
            column = start[2] + done + stencil.points[k][2]
            at[k] = outside
            if plane < shape[0] and row < shape[1] and column < shape[2]:
                at[k] = levels + (plane * shape[1] + row) * shape[2] + column
                stretch = min(stretch, shape[2] - column)
        number_pixels(at, stencil.size, stretch, outside[0] + 1, cells + done)
        done += stretch


cdef inline void count_queues(Stencil* stencils, int count, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t k, stream, streams = STREAMS // count, part = length // streams
    cdef uint32_t* counts[STREAMS]
    cdef int s
    for s in range(count):
        for stream in range(streams):
            counts[s * streams + stream] = (
                stencils[s].counts + (stream & (stencils[s].copies - 1)) * stencils[s].cells
            )
    for k in range(part):
        for stream in range(streams):
            for s in range(count):
                counts[s * streams + stream][stencils[s].queue[stream * part + k]] += 1
    for k in range(streams * part, length):
        for s in range(count):
            stencils[s].counts[stencils[s].queue[k]] += 1


cdef void count_core(
    Stencil* stencils, int count, const level_t* levels, const Py_ssize_t* shape,
    const Py_ssize_t* core, level_t absent,
) noexcept nogil:
    cdef level_t outside[QUEUE]
    cdef Py_ssize_t start[3]
    cdef Py_ssize_t z, y, x, length, queued = 0
    cdef int s
    for x in range(QUEUE):
        outside[x] = absent
    for z in range(core[0], core[1]):
        for y in range(core[2], core[3]):
            start[0], start[1], start[2] = z, y, core[4]
            while start[2] < core[5]:
                length = min(core[5] - start[2], QUEUE - queued)
                for s in range(count):
                    queue_row(
                        stencils + s, levels, shape, start, length, outside,
                        stencils[s].queue + queued,
                    )
                start[2] += length
                queued += length
                if queued == QUEUE:
                    if count == 1:  # constants let the compiler unroll
                        count_queues(stencils, 1, QUEUE)
                    else:
                        count_queues(stencils, TOGETHER, QUEUE)
                    queued = 0
    count_queues(stencils, count, queued)


cdef void add_margin(
    const Stencil* stencil, Py_ssize_t side, Py_ssize_t first, Py_ssize_t second, int64_t* matrix
) noexcept nogil:
    # Sum the counts over all points but two, where `first` comes before `second`.
    cdef Py_ssize_t k, _outer, i, _middle, j
    cdef Py_ssize_t before = stencil.copies, between = 1, after = 1
    cdef const uint32_t* counts = stencil.counts
    cdef uint32_t total
    for k in range(stencil.size):
        before *= side if k < first else 1
        between *= side if first < k < second else 1
        after *= side if k > second else 1
    for _outer in range(before):
        for i in range(side):
            for _middle in range(between):
                if after == 1:
                    for j in range(side):
                        matrix[i * side + j] += counts[j]
                else:
                    for j in range(side):
                        total = 0
                        for k in range(after):
                            total += counts[j * after + k]
                        matrix[i * side + j] += total
                counts += side * after


def count_tile(
    const level_t[:, :, ::1] levels not None, const Py_ssize_t[:, ::1] core not None,
    stencils, int64_t[:, :, ::1] out not None,
):
    """Add to the matrices `out` the pairs whose stencils start in `core`, a (start, stop) an axis.

    Each of `stencils` is its points, none negative, and its pairs as (matrix, earlier point, later
    point). The last level of `out` stands for invalid pixels, and for those outside the image.
    """
    cdef Stencil some[TOGETHER]
    cdef Py_ssize_t k, start, matrix, first, second, side = out.shape[1]
    cdef int s, count
    cdef list owner
    for start in range(0, len(stencils), TOGETHER):
        owner, count = [], min(len(stencils) - start, <int>TOGETHER)
        for s in range(count):
            points = stencils[start + s][0]
            some[s].size, some[s].cells = len(points), 1
            for k in range(some[s].size):
                some[s].points[k][0], some[s].points[k][1], some[s].points[k][2] = points[k]
                some[s].cells *= side
            some[s].copies = COPIES if some[s].cells <= SMALL_TABLE else 1
            some[s].counts = <uint32_t*>reserve(owner, 4 * some[s].copies * some[s].cells)
        with nogil:
            for s in range(count):
                memset(some[s].counts, 0, 4 * some[s].copies * some[s].cells)
            count_core(
                some, count, &levels[0, 0, 0], &levels.shape[0], &core[0, 0], <level_t>(side - 1)
            )
        for s in range(count):
            for matrix, first, second in stencils[start + s][1]:
                with nogil:
                    add_margin(some + s, side, first, second, &out[matrix, 0, 0])

# The matrices of a large image with few levels.
# Also built for AVX2.
#
# Counting is bound by its increments. So one increment counts the levels at all the points of a
# small stencil, and the matrices of the offsets between those points are margins of the result.
# cypix.features.glcm.stencils chooses the stencils.

from libc.stdint cimport int64_t, uint16_t, uint32_t

from cypix_ext.common cimport level_t
from cypix_ext.core.regions cimport Box
from cypix_ext.core.scratch cimport reserve_zeros

ctypedef fused cell_t:
    uint16_t
    uint32_t


cpdef enum:
    MOST_POINTS = 4


# Equal neighbours would wait for one counter. So the increments take turns between the stencils of
# a pass, between streams far apart in their queues, and between copies of a small table.
cdef enum:
    MOST_STENCILS = 3
    QUEUE = 1024  # places of a stencil
    STREAMS = 4  # twice as many for a lone stencil
    COPIES = 4
    SMALL_TABLE = 8192  # cells


cdef struct Point:
    Py_ssize_t offset[3]  # from the stencil's place
    Box readable  # the pixels that it may read; elsewhere its level is `absent`


cdef struct Stencil:
    Py_ssize_t size
    Point points[MOST_POINTS]
    Py_ssize_t cells, copies
    uint32_t* counts  # by copy, and then by the level at each point


cdef struct Pass:
    Py_ssize_t count
    Stencil stencils[MOST_STENCILS]
    Box places
    Py_ssize_t row_step
    uint16_t absent


cdef inline void number_places(
    const level_t** at, Py_ssize_t size, Py_ssize_t length, uint16_t side, cell_t* cells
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
    const Stencil* stencil, const level_t* levels, const Py_ssize_t* shape, const Py_ssize_t* start,
    Py_ssize_t length, const level_t* outside, cell_t* cells,
) noexcept nogil:
    # Number `length` places from `start`, in stretches along which no point crosses an edge.
    cdef const level_t* at[MOST_POINTS]
    cdef const Point* point
    cdef const Box* box
    cdef Py_ssize_t k, plane, row, column, stretch, done = 0
    while done < length:
        stretch = length - done
        for k in range(stencil.size):
            point = &stencil.points[k]
            box = &point.readable
            at[k] = outside
            plane, row = start[0] + point.offset[0], start[1] + point.offset[1]
            column = start[2] + done + point.offset[2]
            if column < box.start[2]:
                stretch = min(stretch, box.start[2] - column)
            elif (
                box.start[0] <= plane < box.stop[0] and box.start[1] <= row < box.stop[1]
                and column < box.stop[2]
            ):
                at[k] = levels + (plane * shape[1] + row) * shape[2] + column
                stretch = min(stretch, box.stop[2] - column)
        number_places(at, stencil.size, stretch, outside[0] + 1, cells + done)
        done += stretch


cdef inline void count_queues(
    const Stencil* stencils, int count, const cell_t* queues, Py_ssize_t length
) noexcept nogil:
    cdef Py_ssize_t k, stream, streams = STREAMS if count > 1 else 2 * STREAMS
    cdef Py_ssize_t part = length // streams
    cdef uint32_t* counts[MOST_STENCILS * STREAMS]
    cdef int s
    for s in range(count):
        for stream in range(streams):
            counts[s * streams + stream] = stencils[s].counts
            if count < MOST_STENCILS:  # or there would be too few registers
                counts[s * streams + stream] += stream % stencils[s].copies * stencils[s].cells
    for k in range(part):
        for stream in range(streams):
            for s in range(count):
                counts[s * streams + stream][queues[s * QUEUE + stream * part + k]] += 1
    for k in range(streams * part, length):
        for s in range(count):
            stencils[s].counts[queues[s * QUEUE + k]] += 1


cdef void count_pass(
    const Pass* task, const level_t* levels, const Py_ssize_t* shape, cell_t* queues
) noexcept nogil:
    cdef level_t outside[QUEUE]
    cdef Py_ssize_t at[3]
    cdef Py_ssize_t s, x, length, queued = 0
    for x in range(QUEUE):
        outside[x] = <level_t>task.absent
    at[0], at[1], at[2] = task.places.start[0], task.places.start[1], task.places.start[2]
    while at[0] < task.places.stop[0]:
        length = min(task.places.stop[2] - at[2], QUEUE - queued)
        for s in range(task.count):
            queue_row(
                &task.stencils[s], levels, shape, at, length, outside, queues + s * QUEUE + queued
            )
        at[2], queued = at[2] + length, queued + length
        if at[2] == task.places.stop[2]:
            at[1], at[2] = at[1] + task.row_step, task.places.start[2]
            if at[1] >= task.places.stop[1]:
                at[0], at[1] = at[0] + 1, task.places.start[1]
        if queued == QUEUE:
            if task.count == 1:  # constants let the compiler unroll
                count_queues(task.stencils, 1, queues, QUEUE)
            elif task.count == 2:
                count_queues(task.stencils, 2, queues, QUEUE)
            else:
                count_queues(task.stencils, MOST_STENCILS, queues, QUEUE)
            queued = 0
    count_queues(task.stencils, <int>task.count, queues, queued)


cdef void add_counts(const Stencil* stencil, Stencil* alike) noexcept nogil:
    cdef const uint32_t* counts = stencil.counts
    cdef uint32_t* sums = alike.counts
    cdef Py_ssize_t k
    for k in range(stencil.copies * stencil.cells):
        sums[k] += counts[k]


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


cdef int read_stencil(
    Stencil* stencil, given, const Box* core, const Py_ssize_t* shape, Py_ssize_t side
) except -1:
    cdef Point* point
    cdef Py_ssize_t k, axis, shift
    stencil.size, stencil.cells = len(given.points), 1
    for k in range(stencil.size):
        point, anchor = &stencil.points[k], given.anchors[k]
        for axis in range(3):
            point.offset[axis] = given.points[k][axis]
            point.readable.start[axis], point.readable.stop[axis] = 0, shape[axis]
            if anchor is not None:
                shift = point.offset[axis] - anchor[axis]
                point.readable.start[axis] = core.start[axis] + shift
                point.readable.stop[axis] = min(core.stop[axis] + shift, shape[axis])
        stencil.cells *= side
    stencil.copies = COPIES if stencil.cells <= SMALL_TABLE else 1
    return 0


def count_tile(
    const level_t[:, :, ::1] levels not None, core, plan, int64_t[:, :, ::1] out not None
):
    """Add to the matrices `out` the pairs that one `Pass` finds from `core`, three slices.

    The last level of `out` stands for invalid pixels, and for those outside the image.
    """
    cdef Pass task
    cdef Stencil* stencil
    cdef Py_ssize_t s, axis, matrix, first, second, side = out.shape[1], most_cells = 0
    cdef list owner = []
    cdef void* queues = reserve_zeros(owner, MOST_STENCILS * QUEUE * sizeof(uint32_t))
    task.count, task.row_step, task.absent = len(plan.stencils), plan.row_step, side - 1
    for axis in range(3):
        task.places.start[axis], task.places.stop[axis] = core[axis].start, core[axis].stop
    for s in range(task.count):
        stencil = &task.stencils[s]
        read_stencil(stencil, plan.stencils[s], &task.places, &levels.shape[0], side)
        stencil.counts = <uint32_t*>reserve_zeros(owner, 4 * stencil.copies * stencil.cells)
        most_cells = max(most_cells, stencil.cells)
    task.places.start[2] -= task.row_step - 1  # a pair that is anchored a row down is a column on
    with nogil:
        if most_cells <= 1 << 16:
            count_pass(&task, &levels[0, 0, 0], &levels.shape[0], <uint16_t*>queues)
        else:
            count_pass(&task, &levels[0, 0, 0], &levels.shape[0], <uint32_t*>queues)
    for s in range(task.count):
        if s + 1 < task.count and plan.stencils[s].pairs == plan.stencils[s + 1].pairs:
            add_counts(&task.stencils[s], &task.stencils[s + 1])  # its margins then serve both
            continue
        for matrix, first, second in plan.stencils[s].pairs:
            with nogil:
                add_margin(&task.stencils[s], side, first, second, &out[matrix, 0, 0])

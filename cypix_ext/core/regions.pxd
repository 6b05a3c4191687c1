# How kernels see labelled regions: as runs of pixels, in raster order.


# A row of `Regions.runs`.
cdef struct Run:
    Py_ssize_t plane, row, first, end


# From `start` up to `stop`, by (plane, row, column).
cdef struct Box:
    Py_ssize_t start[3]
    Py_ssize_t stop[3]


cdef inline Py_ssize_t area_of(const Run* runs, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t r, area = 0
    for r in range(count):
        area += runs[r].end - runs[r].first
    return area


cdef inline Box bounding_box(const Run* runs, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t r, top = runs.row, bottom = runs.row, left = runs.first, right = runs.end
    cdef Box box
    for r in range(1, count):
        top, bottom = min(top, runs[r].row), max(bottom, runs[r].row)
        left, right = min(left, runs[r].first), max(right, runs[r].end)
    box.start[0], box.start[1], box.start[2] = runs.plane, top, left
    box.stop[0], box.stop[1], box.stop[2] = runs[count - 1].plane + 1, bottom + 1, right
    return box

# Labelled regions as runs of pixels: rows of (plane, row, first column, end column).

from libc.stdint cimport int32_t


def list_runs(
    const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] order not None, Py_ssize_t pixels,
    Py_ssize_t rows, Py_ssize_t columns, Py_ssize_t[:, ::1] runs not None,
):
    """The runs in `order`, of those that follow each other from `starts` in a flattened image."""
    cdef Py_ssize_t i, start, end, line
    with nogil:
        for i in range(order.shape[0]):
            start = starts[order[i]]
            end = starts[order[i] + 1] if order[i] + 1 < starts.shape[0] else pixels
            line = start // columns
            runs[i, 0] = line // rows if line >= rows else 0
            runs[i, 1] = line - runs[i, 0] * rows
            runs[i, 2], runs[i, 3] = start - line * columns, end - line * columns


def paint(
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    int32_t[:, :, ::1] numbers not None,
):
    """Write each region's number over its runs."""
    cdef Py_ssize_t region, i, x
    cdef int32_t* row
    with nogil:
        for region in range(first_run.shape[0] - 1):
            for i in range(first_run[region], first_run[region + 1]):
                row = &numbers[runs[i, 0], runs[i, 1], 0]
                for x in range(runs[i, 2], runs[i, 3]):
                    row[x] = <int32_t>region

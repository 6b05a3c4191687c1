# Labelled regions as runs of pixels: rows of (plane, row, first column, end column).
# Also built for AVX2.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memchr, memcmp

from cypix_ext.core.regions cimport Run
from cypix_ext.core.scratch cimport reserve
from cypix_ext.core.values cimport bits_t


cdef inline void mark_ends(const bits_t* labels, Py_ssize_t columns, uint8_t* ends) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(columns - 1):
        ends[x] = labels[x] != labels[x + 1]
    ends[columns - 1] = 1


def list_runs(
    const bits_t[:, :, ::1] labels not None, Py_ssize_t line, Py_ssize_t[:, ::1] runs not None,
    bits_t[::1] values not None,
):
    """List the runs that are not 0, and their labels, from one line of the image on.

    It stops when another line might not fit, and returns the number of runs and the next line.
    """
    cdef Py_ssize_t plane, row, first, end, i, count = 0
    cdef Py_ssize_t above, start = -1  # the first runs of the last line and of this one
    cdef Py_ssize_t rows = labels.shape[1], columns = labels.shape[2]
    cdef const bits_t* own
    cdef Run* listed = <Run*>&runs[0, 0]
    cdef list owner = []
    cdef uint8_t* ends = <uint8_t*>reserve(owner, columns)
    with nogil:
        while line < labels.shape[0] * rows and count + columns <= runs.shape[0]:
            plane, row, first = line // rows, line % rows, 0
            own = &labels[plane, row, 0]
            above, start = start, count
            if above >= 0 and not memcmp(own, own - columns, columns * sizeof(bits_t)):
                for i in range(above, start):  # as in the blocks of a grid
                    listed[count] = Run(plane, row, listed[i].first, listed[i].end)
                    values[count], count = values[i], count + 1
                first = columns
            else:
                mark_ends(own, columns, ends)
            while first < columns:
                end = <const uint8_t*>memchr(ends + first, 1, columns - first) - ends + 1
                listed[count], values[count] = Run(plane, row, first, end), own[first]
                count += own[first] != 0
                first = end
            line += 1
    return count, line


def group_runs(
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] keys not None,
    Py_ssize_t[::1] starts not None, Py_ssize_t[:, ::1] out not None,
):
    """Copy the runs to `out` in order of their keys. `starts` has each key's next place."""
    cdef Py_ssize_t i
    with nogil:
        for i in range(runs.shape[0]):
            (<Run*>&out[starts[keys[i]], 0])[0] = (<const Run*>&runs[i, 0])[0]
            starts[keys[i]] += 1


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

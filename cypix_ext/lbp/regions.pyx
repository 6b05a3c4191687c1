# Labelled regions of a picture, as the `runs` and `first_run` of cypix/_core/regions.py.

from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memcpy

from cypix_ext.common cimport level_t
from cypix_ext.core.scratch cimport reserve


cdef struct Run:
    Py_ssize_t plane, row, start, stop


cdef inline Py_ssize_t intersect(
    const Run* centres, Py_ssize_t count, const Run* run, const Run* end, Py_ssize_t first,
    Py_ssize_t last, Run* out,
) noexcept nogil:
    # Those centres for which the columns from `first` to `last` away all lie in one of the runs.
    cdef Py_ssize_t start, stop, i = 0, found = 0
    while i < count and run < end:
        start = max(centres[i].start, run.start - first)
        stop = min(centres[i].stop, run.stop - last)
        if start < stop:
            out[found] = Run(0, centres[i].row, start, stop)
            found += 1
        if centres[i].stop < run.stop - last:
            i += 1
        else:
            run += 1
    return found


def erode(
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    Py_ssize_t height, Py_ssize_t width, const Py_ssize_t[:, ::1] segments not None,
    Py_ssize_t[:, ::1] eroded not None, Py_ssize_t[::1] first_eroded not None,
):
    """The runs of the pixels whose whole footprint lies in their own region.

    The footprint is `segments` of (row, first column, last column). The last of `first_eroded` is
    the number of runs found; if `eroded` has no room for that many, call again with more.
    """
    cdef list owner = []
    cdef Run* centres = <Run*>reserve(owner, width * sizeof(Run))
    cdef Run* spare = <Run*>reserve(owner, width * sizeof(Run))
    cdef const Run** rows = <const Run**>reserve(owner, (height + 1) * sizeof(Run*))
    cdef const Run* first = <const Run*>&runs[0, 0] if runs.shape[0] else NULL
    cdef const Run* run
    cdef const Run* end
    cdef Py_ssize_t region, i, row, other, count, row_count, found = 0
    with nogil:
        for region in range(first_run.shape[0] - 1):
            run, end, row_count = first + first_run[region], first + first_run[region + 1], 0
            while run < end:  # list where each of the region's rows starts
                if not row_count or run.row != rows[row_count - 1].row:
                    rows[row_count], row_count = run, row_count + 1
                run += 1
            rows[row_count], first_eroded[region] = end, found
            for row in range(row_count):
                count = rows[row + 1] - rows[row]
                memcpy(centres, rows[row], count * sizeof(Run))
                for i in range(segments.shape[0]):
                    other = find_row(rows, row_count, row, segments[i, 0])
                    count = 0 if other < 0 else intersect(
                        centres, count, rows[other], rows[other + 1], segments[i, 1],
                        segments[i, 2], spare,
                    )
                    centres, spare = spare, centres
                    if not count:
                        break
                if count and found + count <= eroded.shape[0]:
                    memcpy(&eroded[found, 0], centres, count * sizeof(Run))
                found += count
        first_eroded[first_run.shape[0] - 1] = found


cdef inline Py_ssize_t find_row(
    const Run** rows, Py_ssize_t count, Py_ssize_t row, Py_ssize_t down
) noexcept nogil:
    # The place in `rows` of the row `down` below another, or -1. Missing rows bring it nearer.
    cdef Py_ssize_t wanted = rows[row].row + down, other = min(max(row + down, 0), count - 1)
    while other > row and rows[other].row > wanted:
        other -= 1
    while other < row and rows[other].row < wanted:
        other += 1
    return other if rows[other].row == wanted else -1


def gather(
    const uint8_t[:, :] pixels not None, Py_ssize_t itemsize,
    const Py_ssize_t[:, ::1] runs not None, uint8_t[::1] out not None,
):
    """Copy the pixels of the runs end to end. Both arrays are given as bytes."""
    cdef Py_ssize_t i, size, done = 0
    with nogil:
        for i in range(runs.shape[0]):
            size = (runs[i, 3] - runs[i, 2]) * itemsize
            memcpy(&out[done], &pixels[runs[i, 1], runs[i, 2] * itemsize], size)
            done += size


def count(
    const level_t[::1] codes not None, const Py_ssize_t[::1] areas not None,
    int64_t[:, ::1] counts not None,
):
    """Add codes to each region's row of `counts`. They are gathered, region after region."""
    cdef Py_ssize_t region, i, start = 0
    cdef int64_t* histogram
    with nogil:
        for region in range(areas.shape[0]):
            histogram = &counts[region, 0]
            for i in range(start, start + areas[region]):
                histogram[codes[i]] += 1
            start += areas[region]

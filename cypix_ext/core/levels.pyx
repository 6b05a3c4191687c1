# Grey values to levels, for a whole tile or for each region on a scale of its own.
# Also built for AVX2.

from libc.math cimport INFINITY, floor
from libc.stdint cimport int32_t, uint8_t

from cypix_ext.common cimport level_t
from cypix_ext.core.values cimport value_t

# A scale is a row of these six numbers. The level of x is
#     clip(floor(factor * (x * shrink - start) / span) - first, 0, top).
cdef enum:
    SHRINK, START, FACTOR, SPAN, FIRST, TOP


cdef inline void quantize_row(
    const value_t* values, Py_ssize_t n, const double* scale, level_t* levels
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double shrink = scale[<int>SHRINK], start = scale[<int>START]
    cdef double factor = scale[<int>FACTOR], span = scale[<int>SPAN]
    cdef double first = scale[<int>FIRST], top = scale[<int>TOP], level
    for x in range(n):
        level = factor * (values[x] * shrink - start) / span
        if first != 0:  # otherwise the cast rounds down, which is faster without AVX2
            level = floor(level) - first
        level = level if level > 0 else 0  # NaN too
        level = level if level < top else top
        levels[x] = <level_t><int32_t>level


def quantize(
    const value_t[:, :, :] values not None, tuple scale not None, level_t[:, :, ::1] levels not None
):
    """Write the level of each value. Columns are adjacent in memory."""
    cdef Py_ssize_t z, y
    cdef double[6] numbers = scale
    with nogil:
        for z in range(values.shape[0]):
            for y in range(values.shape[1]):
                quantize_row(&values[z, y, 0], values.shape[2], numbers, &levels[z, y, 0])


def quantize_regions(
    const value_t[:, :, :] values not None, const Py_ssize_t[:, ::1] runs not None,
    const Py_ssize_t[::1] first_run not None, const double[:, ::1] scales not None,
    level_t[:, :, ::1] levels not None,
):
    """Write the levels of each region's runs, on the scale in that region's row of `scales`."""
    cdef Py_ssize_t region, i, z, y, x
    with nogil:
        for region in range(first_run.shape[0] - 1):
            for i in range(first_run[region], first_run[region + 1]):
                z, y, x = runs[i, 0], runs[i, 1], runs[i, 2]
                quantize_row(&values[z, y, x], runs[i, 3] - x, &scales[region, 0], &levels[z, y, x])


def region_ranges(
    const value_t[:, :, :] values not None, const uint8_t[:, :, ::1] valid,
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    double[:, ::1] ranges not None,
):
    """Write each region's least and greatest valid value; 0 and 0 if it has none."""
    cdef Py_ssize_t region, i, x
    cdef const value_t* row
    cdef const uint8_t* flags
    cdef value_t least, greatest
    cdef double low, high
    with nogil:
        for region in range(first_run.shape[0] - 1):
            low, high = INFINITY, -INFINITY
            for i in range(first_run[region], first_run[region + 1]):
                row = &values[runs[i, 0], runs[i, 1], 0]
                if valid is None:
                    least = greatest = row[runs[i, 2]]
                    for x in range(runs[i, 2], runs[i, 3]):
                        least, greatest = min(least, row[x]), max(greatest, row[x])
                    low, high = min(low, <double>least), max(high, <double>greatest)
                else:
                    flags = &valid[runs[i, 0], runs[i, 1], 0]
                    for x in range(runs[i, 2], runs[i, 3]):
                        if flags[x]:
                            low, high = min(low, <double>row[x]), max(high, <double>row[x])
            ranges[region, 0] = low if low <= high else 0
            ranges[region, 1] = high if low <= high else 0


def count_edges(
    const value_t[:, :, :] values not None, const double[::1] edges not None,
    level_t[:, :, ::1] levels not None,
):
    """Write how many `edges` each value reaches. They ascend, and number a power of two less 1."""
    cdef Py_ssize_t z, y, x, stride, below
    cdef const double* ascending = &edges[0]
    cdef const value_t* row
    cdef level_t* found
    with nogil:
        for z in range(values.shape[0]):
            for y in range(values.shape[1]):
                row, found = &values[z, y, 0], &levels[z, y, 0]
                for x in range(values.shape[2]):
                    found[x] = 0
                # One step of a binary search for the whole row, so that the steps overlap.
                stride = (edges.shape[0] + 1) // 2
                while stride:
                    for x in range(values.shape[2]):
                        below = found[x]
                        below += stride * (row[x] >= ascending[below + stride - 1])
                        found[x] = <level_t>below
                    stride //= 2

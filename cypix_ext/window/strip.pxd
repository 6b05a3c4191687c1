# The strip of windows that a scan is moving down, and the pairs of pixels under it.
#
# Levels are padded so that every window is whole, and are -1 where a pixel is invalid or absent.
# A pair is filed at the first corner of the box that its two pixels span. The pairs of one offset
# within a window then fill a box too: the window, less the offset along each axis.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t, uint32_t

from cypix_ext.core.scratch cimport reserve_zeros
from cypix_ext.window.hints cimport Specialised

ctypedef fused padded_t:
    int16_t
    int32_t

ctypedef fused number_t:
    uint16_t
    uint32_t

cdef enum:
    # Loops run over whole vectors, to have no scalar tail. So levels and rows of scratch have
    # this many spare items at their end, whose values never reach a result.
    SLACK = 128
    CACHE_LINE = 64
    LARGE_SCRATCH = 1 << 22  # from here on NumPy asks for huge pages, which are quicker to touch
    WORK_BETWEEN_CHECKPOINTS = 1 << 23  # pairs; some tens of milliseconds


# What is read from a pair of levels (i, j).
cdef enum Key:
    DIFFERENCE, SUM, FIRST, CELL, SYMMETRIC_CELL


# The pairs of one offset within a window.
cdef struct Box:
    Py_ssize_t first, second  # from where a pair is filed to its two pixels, in padded levels
    Py_ssize_t depth, height, width


cdef struct Strip:
    const char* levels  # the corner of the strip's first window
    bint wide  # levels are int32 and numbers uint32, and otherwise both have 16 bits
    Py_ssize_t plane_stride, row_stride  # in levels
    Py_ssize_t depth, height, width  # of a window
    Py_ssize_t step_y, step_x
    Py_ssize_t windows, most_windows  # across this strip, and across any
    Py_ssize_t alike_start, alike_stop  # these rows are all valid in the same places
    bint rows_apart  # rows of windows overlap so little that each is best summed from nothing
    bint afresh  # the row that is due is to be summed from nothing
    bint last_row
    int32_t bins
    Py_ssize_t work
    void* spare  # see `borrow`
    size_t spare_bytes
    void* checkpoint  # a Python function, which raises to stop the scan
    void* owner  # a Python list, which keeps the scratch alive


cdef inline void* allocate(Strip* strip, size_t count, size_t size) except NULL:
    # Zeroed scratch on a cache line, with slack.
    cdef uint8_t[::1] large
    size *= count + SLACK
    if size < LARGE_SCRATCH:
        return reserve_zeros(<list>strip.owner, size)
    import numpy
    large = numpy.zeros(size + CACHE_LINE, "u1")
    (<list>strip.owner).append(large)
    return &large[CACHE_LINE] - <size_t>&large[0] % CACHE_LINE


cdef inline void* borrow(Strip* strip, size_t size) except NULL:
    # Scratch that keeps nothing from one row of one histogram to the next. All share it, so that
    # it stays in the cache.
    if size > strip.spare_bytes:
        strip.spare, strip.spare_bytes = allocate(strip, size, 1), size
    return strip.spare


cdef inline int spend(Strip* strip, Py_ssize_t pairs) except -1 nogil:
    # Keep count of the work done, so that even one large window can be interrupted.
    strip.work += pairs
    if strip.work > WORK_BETWEEN_CHECKPOINTS:
        strip.work = 0
        with gil:
            (<object>strip.checkpoint)()
    return 0


cdef inline Box box_of(const Strip* strip, tuple offset):
    cdef Py_ssize_t[3] strides = [strip.plane_stride, strip.row_stride, 1]
    cdef Py_ssize_t[3] sides = [strip.depth, strip.height, strip.width]
    cdef Py_ssize_t axis, along, first = 0, second = 0
    for axis in range(3):
        along = offset[axis]
        first += max(-along, 0) * strides[axis]
        second += max(along, 0) * strides[axis]
        sides[axis] -= max(along, -along)
    return Box(first, second, sides[0], sides[1], sides[2])


cdef inline Py_ssize_t whole_vectors(Py_ssize_t items, Py_ssize_t lanes) noexcept nogil:
    return (items + lanes - 1) & -lanes


cdef inline Py_ssize_t columns_under(const Strip* strip, Py_ssize_t width) noexcept nogil:
    # How many columns of pairs the strip's boxes of this width cover.
    return (strip.windows - 1) * strip.step_x + width


cdef inline Py_ssize_t most_columns(const Strip* strip) noexcept nogil:
    return (strip.most_windows - 1) * strip.step_x + strip.width


cdef inline padded_t key_of(padded_t i, padded_t j, Key key) noexcept nogil:
    # The difference, sum or first of two levels, or -1 if either is invalid.
    cdef padded_t value = i, invalid = <padded_t>(i | j) >> (8 * sizeof(padded_t) - 1)
    if key == DIFFERENCE:
        value = max(i, j) - min(i, j)
    elif key == SUM:
        value = i + j
    return value | invalid


cdef inline number_t number_of(
    padded_t i, padded_t j, Key key, number_t bins
) noexcept nogil:
    # The pair's place in a histogram: from 1, or 0 if it is invalid. Symmetric cells list the
    # diagonal, and then one triangle.
    cdef number_t low = min(i, j), high = max(i, j), number
    cdef number_t valid = ~(<padded_t>(i | j) >> (8 * sizeof(padded_t) - 1))
    if key == CELL:
        number = <number_t>i * bins + <number_t>j
    elif key == SYMMETRIC_CELL:
        number = bins + (<number_t>(<uint32_t>high * <number_t>(high - 1)) >> 1)
        number = low + (number if low != high else <number_t>0)
    else:
        return key_of(i, j, key) + 1
    return (number + 1) & valid


cdef inline Specialised number_by(
    const padded_t* first, const padded_t* second, Py_ssize_t count, Key key, number_t bins,
    number_t* numbers,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(whole_vectors(count, 32)):
        numbers[x] = number_of(first[x], second[x], key, bins)


cdef inline void number_pairs(
    const padded_t* row, const Box* box, Py_ssize_t count, Key key, number_t bins,
    number_t* numbers,
) noexcept nogil:
    if key == DIFFERENCE:
        number_by(row + box.first, row + box.second, count, DIFFERENCE, bins, numbers)
    elif key == SUM:
        number_by(row + box.first, row + box.second, count, SUM, bins, numbers)
    elif key == FIRST:
        number_by(row + box.first, row + box.second, count, FIRST, bins, numbers)
    elif key == CELL:
        number_by(row + box.first, row + box.second, count, CELL, bins, numbers)
    else:
        number_by(row + box.first, row + box.second, count, SYMMETRIC_CELL, bins, numbers)


cdef inline void number_row(
    const Strip* strip, const Box* box, Key key, Py_ssize_t z, Py_ssize_t y, number_t* numbers
) noexcept nogil:
    # Number a row of the pairs under the strip.
    cdef Py_ssize_t count = columns_under(strip, box.width)
    cdef Py_ssize_t at = z * strip.plane_stride + y * strip.row_stride
    cdef number_t bins = <number_t>strip.bins
    if number_t is uint32_t:
        number_pairs(<const int32_t*>strip.levels + at, box, count, key, bins, numbers)
    else:
        number_pairs(<const int16_t*>strip.levels + at, box, count, key, bins, numbers)

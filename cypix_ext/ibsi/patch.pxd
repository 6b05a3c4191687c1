# A set of pixels on its canvas, and the levels that occur in it.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr

cdef enum:
    CHUNK = 256  # pixels that pass through a loop's buffers at once
    MOST_DIRECTIONS = 13

# The positions from `start` up to `end`. They may take in zeros, so that loops are long.
cdef struct Span:
    Py_ssize_t start, end

cdef struct Patch:
    int32_t* canvas
    Span* spans  # ascending, none longer than CHUNK; they cover the set
    Py_ssize_t span_count
    # How far the neighbour lies in each direction, and then 0. The first is 1, and each three that
    # follow lead to the left, middle and right pixel of one row. Loops stop at the 0: if they
    # counted the directions, gcc would fuse their passes ("unroll and jam") and not vectorise them.
    Py_ssize_t[MOST_DIRECTIONS + 1] steps
    Py_ssize_t directions
    # In a slab of a larger image, the positions in a layer (a plane, or a row of a picture), else
    # 0. The slab's canvas holds the image's layers before and after the spans as well.
    Py_ssize_t layer

# The levels that occur in a set.
cdef struct LevelList:
    uint8_t* occurs  # by level
    int32_t least, greatest
    int32_t* levels  # ascending, once `list_levels` has been called
    Py_ssize_t count
    int64_t pixels


cdef inline void set_steps(Patch* patch, Py_ssize_t row, Py_ssize_t plane) noexcept nogil:
    # `row` and `plane` are the strides of the canvas. `directions` must be set.
    cdef Py_ssize_t k
    patch.steps[0] = 1
    for k in range(3):
        patch.steps[1 + k] = row + k - 1
    for k in range(9):
        patch.steps[4 + k] = plane + (k // 3 - 1) * row + k % 3 - 1
    patch.steps[patch.directions] = 0


cdef inline void cover(Patch* patch, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    # Extend the spans over more positions. A gap of a few zeros costs less than another span.
    cdef Span* last
    if patch.span_count:
        last = &patch.spans[patch.span_count - 1]
        if start <= min(last.end + 8, last.start + CHUNK):
            start = last.end = min(end, last.start + CHUNK)
    while start < end:
        patch.spans[patch.span_count] = Span(start, min(end, start + CHUNK))
        patch.span_count += 1
        start += CHUNK


cdef inline void note_levels(const Patch* patch, LevelList* found) noexcept nogil:
    cdef Py_ssize_t span, x, n
    cdef const int32_t* levels
    cdef uint8_t* occurs = found.occurs
    cdef int32_t pixels, greatest = found.greatest
    cdef uint32_t under_least = <uint32_t>(found.least - 1)  # zero wraps, and so is never the least
    for span in range(patch.span_count):
        levels = patch.canvas + patch.spans[span].start
        n, pixels = patch.spans[span].end - patch.spans[span].start, 0
        for x in range(n):
            pixels += levels[x] != 0
            greatest = max(greatest, levels[x])
            under_least = min(under_least, <uint32_t>(levels[x] - 1))
        for x in range(n):
            occurs[levels[x]] = 1
        found.pixels += pixels
    found.least, found.greatest = <int32_t>(under_least + 1), greatest


cdef inline void list_levels(LevelList* found) noexcept nogil:
    # List the levels that were noted, and forget them.
    cdef uint8_t* occurs = found.occurs
    cdef uint8_t* later
    cdef int32_t* levels = found.levels
    cdef Py_ssize_t count = 0, level = found.least, greatest = found.greatest
    cdef bint is_sparse = greatest - level > 4 * found.pixels
    while level <= greatest:
        if is_sparse:
            later = <uint8_t*>memchr(occurs + level, 1, greatest - level + 1)
            level = later - occurs
        levels[count] = <int32_t>level
        count += occurs[level]
        occurs[level] = 0
        level += 1
    found.count, found.least, found.greatest = count, 0, 0

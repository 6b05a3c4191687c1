# A rolling buffer of the rows that a ring reaches, converted for sampling and mirrored at the
# image's edge. It is opened on a `Source` of cypix/features/lbp/sources.py.

from libc.math cimport NAN
from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t
from libc.string cimport memchr

from cypix_ext.core.scratch cimport reserve_zeros

# 8-bit images are int32, with samples in fixed point. All others are double.
ctypedef fused sample_t:
    int32_t
    double

ctypedef fused stored_t:
    uint8_t
    uint16_t
    int16_t
    float
    double

cdef enum:
    BLOCK = 16  # loops run on whole blocks of pixels, so that they have no scalar tail
    PADDING = 4 * BLOCK  # the zeros on each side of a row, into which such loops read

cdef struct Rows:
    const uint8_t* pixels
    const uint8_t* low_halves  # of 64-bit integers, laid out like `pixels`, or NULL
    const uint8_t* valid  # contiguous, or NULL
    char kind  # NumPy's character for the type of `pixels`
    bint marks_invalid  # as -1 or NaN; otherwise invalid pixels become 0
    Py_ssize_t height, width, pixel_stride  # of the tile; the stride is in bytes
    Py_ssize_t top, left, columns  # of its core
    Py_ssize_t reach
    char* buffer  # the core's first column in the first of 2 * reach + 1 slots
    Py_ssize_t slot_bytes
    Py_ssize_t low_half  # how many samples on in a slot the low halves are, or 0
    Py_ssize_t loaded  # the number of rows converted so far, from row -reach of the core
    Py_ssize_t middle  # the slot of the current row


cdef inline int open_rows(Rows* rows, list owner, source, Py_ssize_t reach) except -1:
    # The pointers last as long as `source` and `owner` do.
    cdef const uint8_t[:, :] pixels = source.pixels.view("u1")
    cdef const uint8_t[:, :] other
    rows.pixels, rows.pixel_stride = &pixels[0, 0], pixels.strides[0]
    rows.kind = ord(source.pixels.dtype.char)
    rows.height, rows.width = source.pixels.shape
    rows.top, rows.left = source.core[0].start, source.core[1].start
    rows.columns = source.core[1].stop - rows.left
    rows.reach, rows.loaded, rows.marks_invalid = reach, 0, source.marks_invalid
    rows.valid = rows.low_halves = NULL
    rows.low_half = 0
    if source.valid is not None:
        other = source.valid.view("u1")
        rows.valid = &other[0, 0]
    cdef Py_ssize_t margin = whole_blocks(reach) + PADDING
    cdef Py_ssize_t samples = whole_blocks(rows.columns) + 2 * margin
    cdef Py_ssize_t size = sizeof(int32_t) if is_fixed_point(rows) else sizeof(double)
    if source.low_halves is not None:
        other = source.low_halves.view("u1")
        rows.low_halves, rows.low_half = &other[0, 0], samples
    rows.slot_bytes = (samples + rows.low_half) * size
    rows.buffer = <char*>reserve_zeros(owner, (2 * reach + 1) * rows.slot_bytes) + margin * size
    return 0


cdef inline Py_ssize_t whole_blocks(Py_ssize_t n) noexcept nogil:
    return (n + BLOCK - 1) & -BLOCK


cdef inline bint is_fixed_point(const Rows* rows) noexcept nogil:
    return rows.kind == b"B"


cdef inline const void* row_at(const Rows* rows, Py_ssize_t down) noexcept nogil:
    # The row that is `down` below the current one, from the core's first column.
    cdef Py_ssize_t slot = rows.middle + down, slots = 2 * rows.reach + 1
    slot += slots if slot < 0 else -slots if slot >= slots else 0
    return rows.buffer + slot * rows.slot_bytes


cdef inline Py_ssize_t mirrored(Py_ssize_t index, Py_ssize_t size) noexcept nogil:
    # As `numpy.pad(..., "symmetric")` does it.
    if index < 0:
        index = -1 - index
    if index >= 2 * size:
        index %= 2 * size
    return index if index < size else 2 * size - 1 - index


cdef inline void convert(
    const Rows* rows, const stored_t* pixels, const uint8_t* valid, sample_t* out
) noexcept nogil:
    # One row of the tile. All three pointers are indexed by the tile's columns.
    cdef Py_ssize_t first = rows.left - rows.reach, last = rows.left + rows.columns + rows.reach
    cdef Py_ssize_t x, start = max(first, 0), stop = min(last, rows.width)
    cdef sample_t value, blank = 0
    if rows.marks_invalid:
        if sample_t is double:
            blank = NAN
        else:
            blank = -1
    if valid == NULL:
        for x in range(start, stop):
            out[x] = <sample_t>pixels[x]
    else:
        for x in range(start, stop):
            value = <sample_t>pixels[x]
            out[x] = value if valid[x] else blank
    for x in range(first, start):
        out[x] = out[mirrored(x, rows.width)]
    for x in range(stop, last):
        out[x] = out[mirrored(x, rows.width)]


cdef inline void move_to(Rows* rows, Py_ssize_t y) noexcept nogil:
    # Make row y of the core the current one. Rows are visited from the top down.
    cdef Py_ssize_t row, slots = 2 * rows.reach + 1
    cdef const uint8_t* pixels
    cdef const uint8_t* valid
    cdef char* slot
    cdef double* out
    while rows.loaded < y + slots:
        row = mirrored(rows.top - rows.reach + rows.loaded, rows.height)
        pixels = rows.pixels + row * rows.pixel_stride
        valid = rows.valid + row * rows.width if rows.valid else NULL
        slot = rows.buffer + rows.loaded % slots * rows.slot_bytes
        out = <double*>slot - rows.left
        if is_fixed_point(rows):
            convert(rows, pixels, valid, <int32_t*>slot - rows.left)
        elif rows.kind == b"H":
            convert(rows, <const uint16_t*>pixels, valid, out)
        elif rows.kind == b"h":
            convert(rows, <const int16_t*>pixels, valid, out)
        elif rows.kind == b"f":
            convert(rows, <const float*>pixels, valid, out)
        else:
            convert(rows, <const double*>pixels, valid, out)
        if rows.low_half:
            pixels = rows.low_halves + row * rows.pixel_stride
            convert(rows, <const double*>pixels, valid, out + rows.low_half)
        rows.loaded += 1
    rows.middle = (y + rows.reach) % slots


cdef inline bint reaches_invalid(
    const Rows* rows, Py_ssize_t y, Py_ssize_t left, Py_ssize_t n
) noexcept nogil:
    # Whether an invalid pixel lies within reach of n pixels from (y, left) of the core.
    cdef Py_ssize_t row, middle = rows.top + y, start = max(rows.left + left - rows.reach, 0)
    cdef Py_ssize_t stop = min(rows.left + left + n + rows.reach, rows.width)
    for row in range(max(middle - rows.reach, 0), min(middle + rows.reach + 1, rows.height)):
        if memchr(rows.valid + row * rows.width + start, 0, stop - start):
            return True
    return False

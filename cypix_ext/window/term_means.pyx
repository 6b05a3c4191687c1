# The mean of one term over each window and up to four offsets, in a plane without invalid pixels.
# Also built for AVX2.
# Also built for AVX-512.
#
# This is what `write_means` gives for a `BoxSum`, in a third of the time. Offsets whose boxes have
# the same shape have equally many pairs in every window, so their terms are added before the box
# filter; and since nothing is padded, levels and terms keep their narrow types.

from libc.stdint cimport int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve_zeros
from cypix_ext.window.across cimport sum_across
from cypix_ext.window.boxes cimport LINEAR, RECIPROCAL, SQUARE, Term, reciprocal
from cypix_ext.window.hints cimport Specialised, prefetch
from cypix_ext.window.means cimport mean_scale
from cypix_ext.window.strip cimport DIFFERENCE, SLACK, SUM, Key, whole_vectors

ctypedef fused lane_t:
    uint16_t
    uint32_t

cdef enum:
    SHAPES = 3
    OFFSETS = 2  # of one shape
    GREATEST_BYTE = 254  # the greatest sum of two equal terms that a byte holds
    STRIP = 1024
    WIDEST = 64
    PITCH = STRIP + 32
    EDGE = 16  # windows at the image's sides have weights of their own, in runs of this many

MOST_SHAPES, MOST_WIDTH = SHAPES, WIDEST


# The offsets (down, across) and (down, -across), or one of them.
cdef struct Shape:
    Py_ssize_t down, across, width, count
    Py_ssize_t first[OFFSETS]  # from where a pair is filed to its two pixels
    Py_ssize_t second[OFFSETS]
    void* ring  # the sums across of each row of pairs within the windows, and of one more


cdef struct Filter:
    const uint8_t* levels
    Py_ssize_t rows, columns
    Py_ssize_t half_height, half_width
    Key key
    Term term
    float scale
    double unit
    int64_t greatest_term
    bint byte_terms  # the terms of a shape's offsets add up to at most GREATEST_BYTE
    bint signed_sums  # sums across are under 2^15
    Shape shapes[SHAPES]
    Py_ssize_t left, windows  # the strip
    Py_ssize_t inner_start, inner_stop  # its windows that the image's sides do not clip


cdef struct Rows:
    uint32_t terms[STRIP + WIDEST + SLACK]
    uint32_t zeros[PITCH]
    int32_t narrow_totals[SHAPES][PITCH]  # for 16-bit lanes
    double wide_totals[SHAPES][PITCH]
    double weights[SHAPES][PITCH]  # of each shape's total in a window's mean
    # Where they are small enough, the inner windows' means as a fraction of whole numbers.
    float multiples[SHAPES]
    float denominator  # or 0


cdef inline int32_t term_of(uint8_t i, uint8_t j, Key key, Term term, float scale) noexcept nogil:
    cdef uint16_t k = <uint8_t>(max(i, j) - min(i, j)) if key == DIFFERENCE else i + j
    return k if term == LINEAR else <uint16_t>(k * k) if term == SQUARE else reciprocal(k, scale)


cdef inline Specialised terms_by(
    const uint8_t* row, const Shape* shape, Py_ssize_t count, Key key, Term term, float scale,
    uint8_t greatest_byte, lane_t* terms,
) noexcept nogil:
    # `greatest_byte` is 0 unless the terms fit in bytes. It changes none of them, but taking the
    # minimum makes gcc add them before it widens them.
    cdef const uint8_t* a = row + shape.first[0]
    cdef const uint8_t* b = row + shape.second[0]
    cdef const uint8_t* c = row + shape.first[1]
    cdef const uint8_t* d = row + shape.second[1]
    cdef Py_ssize_t x
    cdef int32_t term_sum
    if shape.count == 1:
        for x in range(count):
            term_sum = term_of(a[x], b[x], key, term, scale)
            terms[x] = <uint8_t>term_sum if greatest_byte else term_sum
    else:
        for x in range(count):
            term_sum = term_of(a[x], b[x], key, term, scale) + term_of(c[x], d[x], key, term, scale)
            terms[x] = min(<uint8_t>term_sum, greatest_byte) if greatest_byte else term_sum


cdef void find_terms(
    const Filter* f, const uint8_t* row, const Shape* shape, Py_ssize_t count, lane_t* terms
) noexcept nogil:
    if f.key == SUM and f.byte_terms:
        terms_by(row, shape, count, SUM, LINEAR, 0, GREATEST_BYTE, terms)
    elif f.key == SUM:
        terms_by(row, shape, count, SUM, LINEAR, 0, 0, terms)
    elif f.byte_terms:
        terms_by(row, shape, count, DIFFERENCE, LINEAR, 0, GREATEST_BYTE, terms)
    elif f.term == LINEAR:
        terms_by(row, shape, count, DIFFERENCE, LINEAR, 0, 0, terms)
    elif f.term == SQUARE:
        terms_by(row, shape, count, DIFFERENCE, SQUARE, 0, 0, terms)
    elif lane_t is uint32_t:
        terms_by(row, shape, count, DIFFERENCE, RECIPROCAL, f.scale, 0, terms)


cdef void sum_row(
    const Filter* f, const Shape* shape, Py_ssize_t y, Rows* rows, lane_t* sums
) noexcept nogil:
    # Sum a row of pairs across each window of the strip.
    cdef lane_t* terms = <lane_t*>rows.terms
    cdef Py_ssize_t left = f.left - f.half_width, span = f.windows + shape.width - 1
    cdef Py_ssize_t start = max(-left, 0), stop = min(span, f.columns - shape.across - left)
    cdef Py_ssize_t whole = whole_vectors(stop - start, 32)
    if not 0 <= y < f.rows - shape.down or start >= stop:
        memset(sums, 0, f.windows * sizeof(lane_t))
        return
    if left + start + whole + shape.across > (f.rows - shape.down - y) * f.columns:
        whole = stop - start  # whole vectors would run past the last pixel
    find_terms(f, f.levels + y * f.columns + left + start, shape, whole, terms + start)
    memset(terms, 0, start * sizeof(lane_t))
    memset(terms + stop, 0, (span - stop) * sizeof(lane_t))
    sum_across(terms, shape.width, f.windows, sums)


cdef inline Py_ssize_t clipped(Py_ssize_t centre, Py_ssize_t half, Py_ssize_t size) noexcept nogil:
    return min(centre + half + 1, size) - max(centre - half, 0)


cdef void find_fraction(
    const Filter* f, const Py_ssize_t* pairs, Py_ssize_t matrices, Rows* rows
) noexcept nogil:
    # Whole numbers under 2^24 are exact in float32, and its division rounds as doubles would.
    cdef int64_t k, divisor, rest, common = 1
    for k in range(SHAPES):
        divisor, rest = common, max(pairs[k], 1)
        while rest:
            divisor, rest = rest, divisor % rest
        common *= max(pairs[k], 1) // divisor
    for k in range(SHAPES):
        rows.multiples[k] = common // max(pairs[k], 1)
    common *= matrices
    rows.denominator = common / f.unit if common * f.greatest_term < 1 << 24 else 0


cdef void weigh(
    const Filter* f, Py_ssize_t height, Py_ssize_t start, Py_ssize_t stop, Rows* rows
) noexcept nogil:
    # The weights of some of the strip's windows, which hold `height` rows of the image.
    cdef Py_ssize_t x, k, width, matrices
    cdef Py_ssize_t pairs[SHAPES]
    cdef double scale
    for x in range(start, stop):
        width, matrices = clipped(f.left + x, f.half_width, f.columns), 0
        for k in range(SHAPES):
            pairs[k] = max(height - f.shapes[k].down, 0) * max(width - f.shapes[k].across, 0)
            matrices += f.shapes[k].count if pairs[k] else 0
        scale = mean_scale(matrices) * f.unit
        for k in range(SHAPES):
            rows.weights[k][x] = scale / max(pairs[k], 1)
        if x == f.inner_start:
            find_fraction(f, pairs, matrices, rows)


cdef inline Specialised slide_down(
    Rows* rows, const lane_t** entering, const lane_t** leaving, Py_ssize_t start, Py_ssize_t stop,
    bint inner, float* out,
) noexcept nogil:
    # Move the totals down a row, and write the means.
    cdef Py_ssize_t x, k
    cdef const lane_t* enters[SHAPES]
    cdef const lane_t* leaves[SHAPES]
    cdef double weights[SHAPES]
    cdef double total, mean
    for k in range(SHAPES):
        enters[k], leaves[k], weights[k] = entering[k], leaving[k], rows.weights[k][start]
    for x in range(start, stop):
        for k in range(SHAPES):
            if lane_t is uint16_t:
                rows.narrow_totals[k][x] += enters[k][x] - leaves[k][x]
                total = rows.narrow_totals[k][x]
            else:
                rows.wide_totals[k][x] += <int32_t>(enters[k][x] - leaves[k][x])
                total = rows.wide_totals[k][x]
            total *= weights[k] if inner else rows.weights[k][x]
            mean = mean + total if k else total
        out[x] = <float>mean


cdef inline void slide_and_divide(
    Rows* rows, const uint16_t** entering, const uint16_t** leaving, Py_ssize_t start,
    Py_ssize_t stop, float* out,
) noexcept nogil:
    # As `slide_down` for inner windows, in half as many vectors.
    cdef Py_ssize_t x, k
    cdef const uint16_t* enters[SHAPES]
    cdef const uint16_t* leaves[SHAPES]
    cdef float multiples[SHAPES]
    cdef float total, numerator, denominator = rows.denominator
    cdef int32_t* totals = rows.narrow_totals[0] + start
    for k in range(SHAPES):
        enters[k], leaves[k] = entering[k] + start, leaving[k] + start
        multiples[k] = rows.multiples[k]
    out += start
    for x in range(stop - start):
        for k in range(SHAPES):
            totals[k * PITCH + x] += <int16_t>(enters[k][x] - leaves[k][x])
            total = <float>totals[k * PITCH + x] * multiples[k]
            numerator = numerator + total if k else total
        out[x] = numerator / denominator


cdef void filter_strip(
    Filter* f, Rows* rows, Py_ssize_t top, float[:, :] out, Py_ssize_t column, lane_t* zeros
) noexcept nogil:
    cdef Py_ssize_t y, x, k, slots, slot, height, weighed = 0, first = top - 2 * f.half_height
    cdef Py_ssize_t start = f.inner_start, stop = f.inner_stop
    cdef const lane_t* entering[SHAPES]
    cdef const lane_t* leaving[SHAPES]
    cdef const Shape* shape
    cdef lane_t* sums
    cdef float* means
    memset(rows.narrow_totals, 0, sizeof(rows.narrow_totals))
    memset(rows.wide_totals, 0, sizeof(rows.wide_totals))
    # Rows above `top` only fill the totals. What they write is replaced by the first real row.
    for y in range(first, top + out.shape[0]):
        means = &out[max(y - top, 0), column]
        for k in range(SHAPES):
            shape = &f.shapes[k]
            slots, slot = 2 * f.half_height + 2 - shape.down, y - first - shape.down
            entering[k] = leaving[k] = zeros
            for x in range(k, (f.windows + 15) // 16, 3):
                prefetch(means + 16 * x)
            if shape.count and slot >= 0:
                entering[k] = sums = <lane_t*>shape.ring + slot % slots * PITCH
                sum_row(f, shape, y + f.half_height - shape.down, rows, sums)
                if slot + 1 >= slots:
                    leaving[k] = <lane_t*>shape.ring + (slot + 1) % slots * PITCH
        height = clipped(max(y, top), f.half_height, f.rows)
        if height != weighed:
            weighed = height
            weigh(f, height, 0, min(start + 1, f.windows), rows)
            weigh(f, height, stop, f.windows, rows)
        slide_down(rows, entering, leaving, 0, start, False, means)
        slide_down(rows, entering, leaving, stop, f.windows, False, means)
        if lane_t is uint16_t:
            if rows.denominator and f.signed_sums:
                slide_and_divide(rows, entering, leaving, start, stop, means)
                continue
        slide_down(rows, entering, leaving, start, stop, True, means)


def fill(
    const uint8_t[:, ::1] levels not None, plan, Py_ssize_t top, Py_ssize_t left,
    float[:, :] out not None,
):
    """Fill `out` with the means of the windows from the pixel (top, left) on.

    `plan` is a `TermMeans` of cypix/_core/term_means.py.
    """
    cdef Filter f
    cdef Shape* shape
    cdef Py_ssize_t k, n, strip, down, across, start, lane_bytes = plan.lane_bytes
    cdef Py_ssize_t height = plan.window[0], width = plan.window[1]
    cdef Py_ssize_t ring_bytes = (height + 1) * PITCH * lane_bytes
    cdef list owner = []
    cdef Rows* rows = <Rows*>reserve_zeros(owner, sizeof(Rows) + SHAPES * ring_bytes)
    memset(&f, 0, sizeof(f))
    f.levels, f.rows, f.columns = &levels[0, 0], levels.shape[0], levels.shape[1]
    f.half_height, f.half_width = height // 2, width // 2
    f.key, f.term = SUM if plan.key == "sum" else DIFFERENCE, plan.term
    f.scale, f.unit, f.greatest_term = plan.scale, plan.unit, plan.greatest_term
    f.byte_terms = f.term == LINEAR and OFFSETS * f.greatest_term <= GREATEST_BYTE
    f.signed_sums = OFFSETS * width * f.greatest_term < 1 << 15
    for k, offsets in enumerate(plan.shapes):
        shape = &f.shapes[k]
        shape.count, shape.ring = len(offsets), <char*>(rows + 1) + k * ring_bytes
        for n, (down, across) in enumerate(offsets):
            shape.first[n] = max(-down, 0) * f.columns + max(-across, 0)
            shape.second[n] = max(down, 0) * f.columns + max(across, 0)
            shape.down, shape.across = max(down, -down), max(across, -across)
        shape.width = width - shape.across
    with nogil:
        for strip in range((out.shape[1] + STRIP - 1) // STRIP):
            f.left, f.windows = left + strip * STRIP, min(out.shape[1] - strip * STRIP, STRIP)
            start = whole_vectors(max(f.half_width - f.left, 0), EDGE)
            f.inner_start = min(start, f.windows)
            f.inner_stop = min(f.windows, f.columns - f.half_width - f.left & -EDGE)
            f.inner_stop = max(f.inner_stop, f.inner_start)
            if lane_bytes == 2:
                filter_strip(&f, rows, top, out, strip * STRIP, <uint16_t*>rows.zeros)
            else:
                filter_strip(&f, rows, top, out, strip * STRIP, rows.zeros)

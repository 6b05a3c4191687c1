# Sampling a ring of points around each of a run of pixels. See cypix/features/lbp/ring.py.
#
# Points are sampled four at a time, as a quad, so that the centre and what is kept of the samples
# are loaded and stored once for four points. A sample less the centre is passed on as `above -
# below`, because its sign is then one comparison.

from libc.math cimport fabs, ldexp
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memchr, memcpy

from cypix_ext.lbp.rows cimport (
    BLOCK, Rows, is_fixed_point, move_to, open_rows, reaches_invalid, row_at, sample_t,
    whole_blocks,
)
from cypix_ext.window.hints cimport Specialised

cdef enum:
    RUN_BYTES = 2048  # of samples at a time, so that a run's rows stay in the nearest cache
    RUN = RUN_BYTES // 4 + 16  # room for a run; a power of two would collide in that cache
    MOST_POINTS = 32
    WEIGHT_BITS = 20
    BLEND_REACH = 32  # points further to the side share too few columns with their mirror images

# Four points that lie on pixels, or the mirror images of one that lies between them, in the order
# upper right, upper left, lower right, lower left. It is a row of `Ring.quads` in Python.
cdef struct Quad:
    int32_t[4] points  # their numbers, or -1 where the ring has no such point
    int32_t[4] rows, columns  # of the pixel that each is interpolated outwards from
    int32_t[4] weights  # of that pixel, the next one sideways, the next up or down, and the far one

cdef struct Ring:
    Rows rows
    const Rows* centres  # `rows` itself, unless the centres come from another image
    const Quad* quads
    Py_ssize_t quad_count, points
    bint by_differences  # whether weighted pixels would round, so that differences are weighted
    double gain  # undoes the shrinking of huge floats

cdef struct Run:
    Py_ssize_t y, left, n  # n pixels of the core, from (y, left)
    bint has_gaps  # whether their rings may reach invalid pixels

# What is kept of the samples, worked out in the loop that makes them. A pattern is summed from its
# bits' values in the samples' own type, which keeps the vector lanes of one width.
cdef union Lanes:
    int32_t[RUN] whole
    double[RUN] real

cdef struct Signs:
    Lanes signs  # sample >= centre

cdef struct Ternary:
    Lanes upper, lower  # sample - centre >= threshold, and centre - sample >= threshold
    Lanes threshold

cdef struct Completed:
    Lanes signs, strong  # sample >= centre, and abs(sample - centre) >= threshold
    Lanes threshold

cdef struct Magnitudes:
    double[RUN] sums  # of abs(sample - centre)

cdef struct Samples:
    Lanes[4] of_point  # sample - centre, for one quad

ctypedef fused kept_t:
    Signs
    Ternary
    Completed
    Magnitudes
    Samples


cdef inline int open_ring(Ring* ring, list owner, source, geometry) except -1:
    # The pointers last as long as the arguments do.
    cdef const int32_t[:, :, ::1] quads = geometry.quads
    open_rows(&ring.rows, owner, source, geometry.reach)
    ring.centres, ring.points = &ring.rows, geometry.points
    ring.quads, ring.quad_count = <const Quad*>&quads[0, 0, 0], quads.shape[0]
    ring.by_differences, ring.gain = source.by_differences, source.gain
    return 0


cdef inline Py_ssize_t longest_run(const Rows* rows, Py_ssize_t left) noexcept nogil:
    cdef Py_ssize_t size = sizeof(int32_t) if is_fixed_point(rows) else sizeof(double)
    return min(RUN_BYTES // size, rows.columns - left)


cdef inline bint next_run(Ring* ring, Py_ssize_t height, Run* run) noexcept nogil:
    # Move a run, which starts as zeros, on through the core. False if there is no more.
    cdef Rows* rows = &ring.rows
    run.left += run.n
    while run.y < height:
        run.n = longest_run(rows, run.left)
        if run.n and rows.marks_invalid:
            trim_to_valid(ring, run)
        if run.n:
            move_to(rows, run.y)
            return True
        run.y, run.left = run.y + 1, 0
    return False


cdef inline void trim_to_valid(const Ring* ring, Run* run) noexcept nogil:
    # Skip the blocks of invalid pixels at both ends of a run, whose results nobody reads.
    cdef const Rows* rows = &ring.rows
    cdef const uint8_t* valid = rows.valid + (rows.top + run.y) * rows.width + rows.left
    cdef const uint8_t* first = <const uint8_t*>memchr(valid + run.left, 1, rows.columns - run.left)
    if first == NULL:
        run.n = 0
        return
    run.left = (first - valid) & -BLOCK
    run.n = longest_run(rows, run.left)
    while run.n > BLOCK and not memchr(valid + run.left + run.n - BLOCK, 1, BLOCK):
        run.n -= BLOCK
    # Around a wide ring, looking for invalid pixels would take longer than allowing for them.
    run.has_gaps = rows.reach > ring.points or reaches_invalid(rows, run.y, run.left, run.n)


cdef inline sample_t* lanes(Lanes* both, const sample_t* _type) noexcept nogil:
    if sample_t is double:
        return &both.real[0]
    else:
        return &both.whole[0]


cdef inline sample_t scaled(sample_t pixel) noexcept nogil:
    # A pixel with a weight of 1.
    if sample_t is double:
        return pixel
    else:
        return pixel * (1 << WEIGHT_BITS)


cdef inline sample_t magnitude(sample_t value) noexcept nogil:
    if sample_t is double:
        return fabs(value)
    else:
        return value if value >= 0 else -value


cdef inline sample_t tap(sample_t pixel, sample_t centre, bint has_gaps) noexcept nogil:
    # An invalid pixel takes the centre's value.
    if sample_t is double:
        return centre if has_gaps and pixel != pixel else pixel
    else:
        return centre if has_gaps and pixel < 0 else pixel


cdef inline sample_t if_invalid(sample_t pixel, sample_t weight) noexcept nogil:
    if sample_t is double:
        return weight if pixel != pixel else 0
    else:
        return weight & (pixel >> 31)


cdef inline sample_t bit_if(sample_t above, sample_t below, sample_t bit) noexcept nogil:
    if sample_t is double:
        return bit if above >= below else 0
    else:
        return bit & ~((above - below) >> 31)  # gcc would select with a slower byte blend


cdef inline sample_t bits_where(
    const sample_t* above, const sample_t* below, const sample_t* bits
) noexcept nogil:
    # The sum of the bits of those of four points for which `above >= below`.
    return (bit_if(above[0], below[0], bits[0]) + bit_if(above[1], below[1], bits[1])) + (
        bit_if(above[2], below[2], bits[2]) + bit_if(above[3], below[3], bits[3])
    )


cdef inline Specialised keep(
    const sample_t* above, const sample_t* below, const sample_t* bits, Py_ssize_t x, kept_t* kept
) noexcept nogil:
    # Take in the four samples of pixel x.
    cdef Py_ssize_t i
    cdef sample_t[4] values, least, negated
    if kept_t is Signs or kept_t is Completed:
        lanes(&kept.signs, bits)[x] += bits_where(above, below, bits)
    if kept_t is Completed:
        for i in range(4):
            values[i], least[i] = magnitude(above[i] - below[i]), lanes(&kept.threshold, bits)[x]
        lanes(&kept.strong, bits)[x] += bits_where(&values[0], &least[0], bits)
    elif kept_t is Ternary:
        for i in range(4):
            values[i], least[i] = above[i] - below[i], lanes(&kept.threshold, bits)[x]
            negated[i] = -least[i]
        lanes(&kept.upper, bits)[x] += bits_where(&values[0], &least[0], bits)
        lanes(&kept.lower, bits)[x] += bits_where(&negated[0], &values[0], bits)
    elif kept_t is Magnitudes:
        for i in range(4):
            values[i] = magnitude(above[i] - below[i])
            values[i] = values[i] if bits[i] != 0 else 0  # the ring may lack the point
        kept.sums[x] += (values[0] + values[1]) + (values[2] + values[3])
    elif kept_t is Samples:
        for i in range(4):
            lanes(&kept.of_point[i], bits)[x] = above[i] - below[i]


cdef inline Specialised on_pixels(
    const sample_t* centres, const sample_t** near, const sample_t* bits, Py_ssize_t n,
    bint has_gaps, kept_t* kept,
) noexcept nogil:
    cdef Py_ssize_t x, i
    cdef sample_t[4] above, below
    for x in range(n):
        for i in range(4):
            above[i], below[i] = tap(near[i][x], centres[x], has_gaps), centres[x]
            if kept_t is not Signs:  # which no scale changes
                above[i], below[i] = scaled(above[i]), scaled(below[i])
        keep(&above[0], &below[0], bits, x, kept)


cdef inline Specialised between_pixels(
    const sample_t* centres, const sample_t** near, const sample_t** far, const sample_t* weights,
    const sample_t* bits, Py_ssize_t n, bint has_gaps, bint by_differences, kept_t* kept,
) noexcept nogil:
    # `near` and `far` are the two rows of each point.
    cdef Py_ssize_t x, i, outwards
    cdef sample_t centre, a, b, c, d
    cdef sample_t[4] above, below
    for x in range(n):
        centre = centres[x]
        for i in range(4):
            outwards = x - 1 if i & 1 else x + 1
            a, b = tap(near[i][x], centre, has_gaps), tap(near[i][outwards], centre, has_gaps)
            c, d = tap(far[i][x], centre, has_gaps), tap(far[i][outwards], centre, has_gaps)
            if by_differences:  # equal pixels then tie exactly, although the products round
                above[i] = weights[1] * (b - a) + weights[2] * (c - a) + weights[3] * (d - a)
                below[i] = centre - a
            else:  # in the very order of `from_blends`, so that a mask elsewhere changes no bit
                above[i] = (weights[0] * a + weights[2] * c) + (weights[1] * b + weights[3] * d)
                below[i] = scaled(centre)
        keep(&above[0], &below[0], bits, x, kept)


cdef inline Specialised from_blends(
    const sample_t* centres, const sample_t** near, const sample_t** far, const sample_t* weights,
    const sample_t* bits, Py_ssize_t n, bint has_gaps, kept_t* kept,
) noexcept nogil:
    # A point and its mirror image to the left share their two rows. These are blended with the
    # weights of an inner column and of an outer one, and each point adds up two blends, which
    # halves the multiplications.
    #
    # Only fixed point may have gaps. The weights of invalid pixels, which hold -1, are blended
    # likewise, and go to the centre's value instead.
    cdef Py_ssize_t x, i, side, at, column = (near[0] - near[1]) // 2
    cdef Py_ssize_t margin = (column + BLOCK // 2) & -(BLOCK // 2)  # which keeps the loads aligned
    cdef sample_t[2][RUN + 2 * BLEND_REACH] inner, outer, inner_gaps, outer_gaps
    cdef sample_t a, c, gaps
    cdef sample_t[4] above, below
    for x in range(n + 2 * margin):
        for i in range(2):
            a, c = near[2 * i][x - column - margin], far[2 * i][x - column - margin]
            inner[i][x] = weights[0] * a + weights[2] * c
            outer[i][x] = weights[1] * a + weights[3] * c
            if has_gaps:
                inner_gaps[i][x] = if_invalid(a, weights[0]) + if_invalid(c, weights[2])
                outer_gaps[i][x] = if_invalid(a, weights[1]) + if_invalid(c, weights[3])
    for x in range(n):
        for i in range(4):
            side = -1 if i & 1 else 1
            at = x + margin + side * column
            above[i], below[i] = inner[i >> 1][at] + outer[i >> 1][at + side], scaled(centres[x])
            if has_gaps:
                gaps = inner_gaps[i >> 1][at] + outer_gaps[i >> 1][at + side]
                above[i] += gaps * (centres[x] + 1)
        keep(&above[0], &below[0], bits, x, kept)


cdef inline void find_bits(const Quad* quad, sample_t* bits) noexcept nogil:
    # Bit 31 is negative, so that a pattern summed in doubles still converts to int32.
    cdef Py_ssize_t i
    for i in range(4):
        bits[i] = <int32_t>(1U << quad.points[i]) if quad.points[i] >= 0 else 0


cdef inline Specialised sample_quad(
    const sample_t* centres, const Ring* ring, const Quad* quad, const Run* run, Py_ssize_t half,
    kept_t* kept,
) noexcept nogil:
    # `half` is 0, or the offset of the low halves.
    cdef Py_ssize_t i, start, n = whole_blocks(run.n)
    cdef Py_ssize_t outwards = 1 if quad.weights[2] or quad.weights[3] else 0
    cdef (const sample_t*)[4] near, far
    cdef sample_t[4] weights, bits
    # Only code images have gaps: histograms leave out the rings that reach an invalid pixel.
    cdef bint has_gaps = run.has_gaps if kept_t is Signs or kept_t is Samples else False
    cdef bint by_differences = ring.by_differences if sample_t is double else False
    find_bits(quad, &bits[0])
    for i in range(4):
        start = half + run.left + quad.columns[i]
        near[i] = <const sample_t*>row_at(&ring.rows, quad.rows[i]) + start
        far[i] = <const sample_t*>row_at(&ring.rows, quad.rows[i] + (i & 2) * outwards - outwards)
        far[i] += start
        if sample_t is double:
            weights[i] = quad.weights[i] * ldexp(1, -WEIGHT_BITS)
        else:
            weights[i] = quad.weights[i]
    if quad.weights[0] == 1 << WEIGHT_BITS:  # each case gets a loop of its own
        if has_gaps:
            on_pixels(centres, near, &bits[0], n, True, kept)
        else:
            on_pixels(centres, near, &bits[0], n, False, kept)
    elif by_differences and has_gaps:
        between_pixels(centres, near, far, &weights[0], &bits[0], n, True, True, kept)
    elif by_differences:
        between_pixels(centres, near, far, &weights[0], &bits[0], n, False, True, kept)
    elif (has_gaps and sizeof(sample_t) == 8) or quad.columns[0] >= BLEND_REACH:
        between_pixels(centres, near, far, &weights[0], &bits[0], n, True, False, kept)
    elif has_gaps:
        from_blends(centres, near, far, &weights[0], &bits[0], n, True, kept)
    else:
        from_blends(centres, near, far, &weights[0], &bits[0], n, False, kept)


cdef inline void quad_samples(
    const sample_t* centres, const Ring* ring, const Quad* quad, const Run* run,
    sample_t** out,
) noexcept nogil:
    # Write each point's sample less the centre to `out[i]`, unless that is NULL.
    cdef Py_ssize_t i, x, half, n = whole_blocks(run.n)
    cdef Samples kept
    cdef const sample_t* values
    for half in range(2 if ring.rows.low_half else 1):
        sample_quad(
            centres + half * ring.centres.low_half, ring, quad, run, half * ring.rows.low_half,
            &kept,
        )
        for i in range(4):
            values = lanes(&kept.of_point[i], centres)
            if out[i] == NULL:
                continue
            if half:
                for x in range(n):
                    out[i][x] += values[x]
            elif ring.gain != 1:
                for x in range(n):
                    out[i][x] = values[x] * <sample_t>ring.gain
            else:
                memcpy(out[i], values, n * sizeof(sample_t))


cdef inline void ring_samples(
    const sample_t* centres, const Ring* ring, const Run* run, sample_t* samples
) noexcept nogil:
    # Write each point's sample less the centre, from `samples[point * RUN]` on.
    cdef Py_ssize_t quad, i, point
    cdef (sample_t*)[4] out
    for quad in range(ring.quad_count):
        for i in range(4):
            point = ring.quads[quad].points[i]
            out[i] = samples + point * RUN if point >= 0 else NULL
        quad_samples(centres, ring, &ring.quads[quad], run, out)


cdef inline Specialised sweep(
    const sample_t* centres, const Ring* ring, const Run* run, kept_t* kept
) noexcept nogil:
    # Add all the ring's points to `kept`.
    cdef Py_ssize_t quad, i, x
    cdef sample_t[4][RUN] samples
    cdef sample_t[4] above, below, bits
    cdef (sample_t*)[4] out
    for quad in range(ring.quad_count):
        if sizeof(sample_t) == 4 or not (ring.rows.low_half or ring.gain != 1):
            sample_quad(centres, ring, &ring.quads[quad], run, 0, kept)
            continue
        # Huge numbers take two steps to sample.
        for i in range(4):
            out[i], below[i] = &samples[i][0], 0
        quad_samples(centres, ring, &ring.quads[quad], run, out)
        find_bits(&ring.quads[quad], &bits[0])
        for x in range(whole_blocks(run.n)):
            for i in range(4):
                above[i] = samples[i][x]
            keep(&above[0], &below[0], &bits[0], x, kept)

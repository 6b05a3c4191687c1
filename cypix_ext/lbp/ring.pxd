# Sampling a ring of points around each of a run of pixels. See cypix/features/lbp/ring.py.

from libc.math cimport fabs
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcmp

# 8-bit images are int32, with samples in fixed point. All others are double.
ctypedef fused sample_t:
    int32_t
    double

cdef enum:
    RUN = 512  # pixels at a time, so that their samples and codes stay in the nearest cache
    SPAN = 64  # the most columns between two points that are sampled together
    MAX_POINTS = 32
    WEIGHT_BITS = 20

cdef struct Signs:  # a bit a point: whether its sample is at least the centre
    uint32_t[RUN] signs

cdef struct Completed:  # and another: whether the two differ by at least `least`
    uint32_t[RUN] signs
    uint32_t[RUN] strong

cdef union Sizes:  # the sum of the absolute differences
    int32_t[RUN] whole
    double[RUN] real

# What is kept of the samples, worked out in the loop that makes them. A number type keeps the
# samples themselves, with those of a point starting at point * `stride`.
ctypedef fused kept_t:
    int32_t
    double
    Signs
    Completed
    Sizes

cdef struct Ring:
    Py_ssize_t points
    const Py_ssize_t* taps  # four offsets a point: the nearest pixel, its two sides, the far one
    const int32_t* weights  # three a point, for all but the nearest
    bint gaps  # whether some pixels are invalid: negative integers, or NaN
    Py_ssize_t low_half  # how far on the low halves of 64-bit integers are, or 0
    double gain  # undoes the shrinking of huge floats
    int32_t[MAX_POINTS] order  # of sampling: on an even ring, mirror images are side by side


cdef inline sample_t or_centre(sample_t pixel, sample_t centre) noexcept nogil:
    if sample_t is double:
        return pixel if pixel == pixel else centre
    else:
        return pixel if pixel >= 0 else centre


cdef inline sample_t bilinear(
    sample_t centre, sample_t near, sample_t beside, sample_t above, sample_t far,
    sample_t beside_weight, sample_t above_weight, sample_t far_weight, sample_t gain,
) noexcept nogil:
    # Only differences are weighted, so equal pixels tie exactly and an offset changes nothing.
    cdef sample_t slope = (
        beside_weight * (beside - near) + above_weight * (above - near) + far_weight * (far - near)
    )
    if sample_t is double:
        return (near - centre + slope) * gain
    else:
        return (near - centre) * (1 << WEIGHT_BITS) + slope


cdef inline sample_t size(sample_t value) noexcept nogil:
    if sample_t is double:
        return fabs(value)
    else:
        return value if value >= 0 else -value


cdef inline void keep(
    sample_t value, Py_ssize_t point, Py_ssize_t x, sample_t least, Py_ssize_t stride, kept_t* kept
) noexcept nogil:
    cdef uint32_t bit = 1U << point
    if kept_t is Signs:
        kept.signs[x] |= bit if value >= 0 else 0U
    elif kept_t is Completed:
        kept.signs[x] |= bit if value >= 0 else 0U
        kept.strong[x] |= bit if size(value) >= least else 0U
    elif kept_t is Sizes and sample_t is double:
        kept.real[x] += size(value)
    elif kept_t is Sizes:
        kept.whole[x] += size(value)
    else:
        kept[point * stride + x] = <kept_t>value


cdef inline void interpolate(
    const Ring* ring, Py_ssize_t point, const sample_t* centre, Py_ssize_t n, sample_t least,
    Py_ssize_t stride, kept_t* kept,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef const sample_t* near = centre + ring.taps[4 * point]
    cdef const sample_t* beside = centre + ring.taps[4 * point + 1]
    cdef const sample_t* above = centre + ring.taps[4 * point + 2]
    cdef const sample_t* far = centre + ring.taps[4 * point + 3]
    cdef sample_t c, value, gain = <sample_t>ring.gain, unit = 1
    if sample_t is double:
        unit = 1.0 / (1 << WEIGHT_BITS)
    cdef sample_t w1 = ring.weights[3 * point] * unit
    cdef sample_t w2 = ring.weights[3 * point + 1] * unit
    cdef sample_t w3 = ring.weights[3 * point + 2] * unit
    if ring.gaps:
        for x in range(n):
            c = centre[x]
            value = bilinear(
                c, or_centre(near[x], c), or_centre(beside[x], c), or_centre(above[x], c),
                or_centre(far[x], c), w1, w2, w3, gain,
            )
            keep(value, point, x, least, stride, kept)
    elif w1 == 0 and w2 == 0 and w3 == 0:
        for x in range(n):
            c = near[x]
            value = bilinear(centre[x], c, c, c, c, w1, w2, w3, gain)
            keep(value, point, x, least, stride, kept)
    else:
        for x in range(n):
            value = bilinear(centre[x], near[x], beside[x], above[x], far[x], w1, w2, w3, gain)
            keep(value, point, x, least, stride, kept)


cdef inline void sample(
    const Ring* ring, Py_ssize_t point, const sample_t* centre, Py_ssize_t n, sample_t* samples
) noexcept nogil:
    # One point's value less the centre's, for n pixels.
    cdef Py_ssize_t x
    cdef sample_t[RUN] rest
    interpolate(ring, point, centre, n, <sample_t>0, 0, samples)
    if ring.low_half:
        interpolate(ring, point, centre + ring.low_half, n, <sample_t>0, 0, &rest[0])
        for x in range(n):
            samples[x] += rest[x]


cdef inline bint can_pair(const Ring* ring, Py_ssize_t one, Py_ssize_t other) noexcept nogil:
    # Whether two points lie between pixels, weigh their rows alike, and are close.
    cdef const Py_ssize_t* a = &ring.taps[4 * one]
    cdef const Py_ssize_t* b = &ring.taps[4 * other]
    return (
        a[0] != a[3] and a[2] - a[0] == b[2] - b[0]
        and max(a[0], a[1], b[0], b[1]) - min(a[0], a[1], b[0], b[1]) <= SPAN
        and not memcmp(&ring.weights[3 * one], &ring.weights[3 * other], 3 * sizeof(int32_t))
    )


cdef inline void interpolate_pair(
    const Ring* ring, Py_ssize_t one, Py_ssize_t other, const int32_t* centre, Py_ssize_t n,
    int32_t least, Py_ssize_t stride, kept_t* kept,
) noexcept nogil:
    # Integers sum alike in any order. So the two rows are blended with the weights of a near
    # column and of a far one, and each point adds up two blends: half the multiplications.
    cdef const Py_ssize_t* a = &ring.taps[4 * one]
    cdef const Py_ssize_t* b = &ring.taps[4 * other]
    cdef Py_ssize_t x, first = min(a[0], a[1], b[0], b[1]), last = max(a[0], a[1], b[0], b[1])
    cdef Py_ssize_t a_near = a[0] - first, a_far = a[1] - first
    cdef Py_ssize_t b_near = b[0] - first, b_far = b[1] - first
    cdef const int32_t* row = centre + first
    cdef const int32_t* far_row = row + (a[2] - a[0])
    cdef int32_t above_weight = ring.weights[3 * one + 1], far_weight = ring.weights[3 * one + 2]
    cdef int32_t across = ring.weights[3 * one] + far_weight, moved, rise, c, value, mirrored
    cdef int32_t[RUN + SPAN] near, far
    for x in range(n + last - first):
        moved, rise = across * row[x], far_row[x] - row[x]
        near[x] = row[x] * (1 << WEIGHT_BITS) - moved + above_weight * rise
        far[x] = moved + far_weight * rise
    for x in range(n):
        c = centre[x] * (1 << WEIGHT_BITS)
        value = near[x + a_near] + far[x + a_far] - c
        mirrored = near[x + b_near] + far[x + b_far] - c
        keep(value, one, x, least, stride, kept)
        keep(mirrored, other, x, least, stride, kept)


cdef inline void sweep(
    const Ring* ring, Py_ssize_t turn, Py_ssize_t stop, const sample_t* centre, Py_ssize_t n,
    sample_t least, Py_ssize_t stride, kept_t* kept,
) noexcept nogil:
    # Keep the points `ring.order[turn:stop]`, for n pixels.
    cdef Py_ssize_t x, point
    cdef sample_t[RUN] samples
    while turn < stop:
        point, turn = ring.order[turn], turn + 1
        if sample_t is int32_t:
            if turn < stop and not ring.gaps and can_pair(ring, point, ring.order[turn]):
                interpolate_pair(ring, point, ring.order[turn], centre, n, least, stride, kept)
                turn += 1
                continue
        elif ring.low_half:
            sample(ring, point, centre, n, &samples[0])
            for x in range(n):
                keep(samples[x], point, x, least, stride, kept)
            continue
        interpolate(ring, point, centre, n, least, stride, kept)

# Local binary patterns on a ring, and the ring's other statistics.
# Also built for AVX2.
#
# `centres` is a view into a larger array, which holds every pixel that `taps` reach from it.

from libc.math cimport INFINITY, NAN, ceil
from libc.stdint cimport int32_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.lbp.ring cimport RUN, Completed, Ring, Signs, Sizes, sample, sample_t, sweep

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:  # as MAPPINGS in cypix/features/lbp/ring.py
    UNMAPPED, RI, U2, RIU2

cdef enum:
    MEDIAN_POINTS = 8
    MEDIAN_RUN = 256
    SUMMED_POINTS = 8  # the sizes of no more fit in 32 bits


cdef Ring as_ring(tuple description) except *:
    # The pointers last as long as `description` does.
    cdef const Py_ssize_t[:, ::1] taps = description[0]
    cdef const int32_t[:, ::1] weights = description[1]
    cdef Ring ring
    cdef int32_t points = <int32_t>taps.shape[0], point, mirror, paired = 0, alone = points
    ring.points, ring.taps, ring.weights = points, &taps[0, 0], &weights[0, 0]
    ring.gaps, ring.low_half, ring.gain = description[2:]
    for point in range(points):
        mirror = (points + points // 2 - point) % points
        if mirror > point:
            ring.order[paired], ring.order[paired + 1] = point, mirror
            paired += 2
        elif mirror == point:
            alone -= 1
            ring.order[alone] = point
    return ring


cdef inline uint32_t count_ones(uint32_t bits) noexcept nogil:
    # Shifts and adds, which vectorise where a popcount instruction does not.
    bits -= (bits >> 1) & 0x55555555U
    bits = (bits & 0x33333333U) + ((bits >> 2) & 0x33333333U)
    bits = (bits + (bits >> 4)) & 0x0F0F0F0FU
    bits += bits >> 8
    return (bits + (bits >> 16)) & 63U


cdef inline uint32_t rotated(uint32_t bits, uint32_t points) noexcept nogil:
    return ((bits << 1) | (bits >> (points - 1U))) & (0xFFFFFFFFU >> (32U - points))


cdef inline uint32_t riu2(uint32_t bits, uint32_t points) noexcept nogil:
    # A pattern is uniform if at most one run of ones starts in it.
    cdef uint32_t starts = bits & ~rotated(bits, points), ones = count_ones(bits)
    return points + 1U if starts & (starts - 1U) else ones


cdef inline uint32_t u2(uint32_t bits, uint32_t points) noexcept nogil:
    cdef uint32_t starts = bits & ~rotated(bits, points), ones = count_ones(bits)
    cdef uint32_t start = count_ones(starts - 1U)
    cdef uint32_t turn = points - start if starts > 1U else 0U
    cdef uint32_t code = 1U + (ones - 1U) * points + turn if ones else 0U
    return points * (points - 1U) + 2U if starts & (starts - 1U) else code


cdef inline void apply_mapping(
    int mapping, uint32_t points, uint32_t* bits, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t x, _turn
    cdef uint32_t[RUN] turned
    if mapping == RIU2:
        for x in range(n):
            bits[x] = riu2(bits[x], points)
    elif mapping == U2:
        for x in range(n):
            bits[x] = u2(bits[x], points)
    elif mapping == RI:
        for x in range(n):
            turned[x] = bits[x]
        for _turn in range(1, points):
            for x in range(n):
                turned[x] = rotated(turned[x], points)
                bits[x] = min(bits[x], turned[x])


cdef inline sample_t bound(double value, sample_t* _kind) noexcept nogil:
    # The least sample that is at least `value`. Infinity becomes one that no sample can reach.
    if sample_t is double:
        return value if value < INFINITY else NAN
    else:
        return <int32_t>ceil(min(value, 2.0**30))


def patterns(
    const sample_t[:, :] centres not None, tuple description not None, double at_least,
    double at_most, int mapping, code_t[:, :] codes not None,
):
    """A bit is set where sample - centre is `at_least` (not below 0) or `at_most` (not above)."""
    cdef Ring ring = as_ring(description)
    cdef Py_ssize_t y, x, run, left, n, point
    cdef sample_t[RUN] samples
    cdef sample_t high = bound(at_least, &samples[0]), low = -bound(-at_most, &samples[0])
    cdef Signs kept
    cdef uint32_t bit
    cdef code_t* out
    cdef bint signs_suffice = at_least == 0 and at_most <= -INFINITY
    with nogil:
        for y in range(codes.shape[0]):
            for run in range((codes.shape[1] - 1) // RUN + 1):
                left = run * RUN
                n = min(<Py_ssize_t>RUN, codes.shape[1] - left)
                for x in range(n):
                    kept.signs[x] = 0
                if signs_suffice:
                    sweep(&ring, 0, ring.points, &centres[y, left], n, high, 0, &kept)
                for point in range(0 if signs_suffice else ring.points):
                    sample(&ring, point, &centres[y, left], n, &samples[0])
                    bit = 1U << point
                    for x in range(n):
                        kept.signs[x] |= bit if (samples[x] >= high) | (samples[x] <= low) else 0U
                apply_mapping(mapping, <uint32_t>ring.points, kept.signs, n)
                out = &codes[y, left]
                for x in range(n):
                    out[x] = <code_t>kept.signs[x]


def completed_patterns(
    const sample_t[:, :] centres not None, tuple description not None, double magnitude,
    uint16_t[:, :] codes not None,
):
    """CLBP's (P + 2) riu2(sample >= centre) + riu2(abs(sample - centre) >= magnitude)."""
    cdef Ring ring = as_ring(description)
    cdef Py_ssize_t y, x, run, left, n
    cdef sample_t least = bound(magnitude, <sample_t*>NULL)
    cdef Completed kept
    cdef uint32_t points = <uint32_t>ring.points
    cdef uint16_t* out
    with nogil:
        for y in range(codes.shape[0]):
            for run in range((codes.shape[1] - 1) // RUN + 1):
                left = run * RUN
                n = min(<Py_ssize_t>RUN, codes.shape[1] - left)
                for x in range(n):
                    kept.signs[x] = kept.strong[x] = 0
                sweep(&ring, 0, ring.points, &centres[y, left], n, least, 0, &kept)
                out = &codes[y, left]
                for x in range(n):
                    out[x] = <uint16_t>(
                        (points + 2U) * riu2(kept.signs[x], points) + riu2(kept.strong[x], points)
                    )


def extended_patterns(
    const sample_t[:, :] centres not None, tuple outer_description not None,
    tuple inner_description not None, uint8_t[:, :] codes not None,
):
    """MRELBP's 10 riu2(sample >= ring mean) + riu2(sample >= inner sample), on 8 points."""
    cdef Ring outer = as_ring(outer_description), inner = as_ring(inner_description)
    cdef Py_ssize_t y, x, run, left, n, point
    cdef sample_t[MEDIAN_POINTS][MEDIAN_RUN] s, inside
    cdef sample_t total, zero = 0
    cdef uint32_t around, radial
    cdef uint32_t[MEDIAN_RUN] joint
    cdef uint8_t* out
    with nogil:
        for y in range(codes.shape[0]):
            for run in range((codes.shape[1] - 1) // MEDIAN_RUN + 1):
                left = run * MEDIAN_RUN
                n = min(<Py_ssize_t>MEDIAN_RUN, codes.shape[1] - left)
                sweep(&outer, 0, MEDIAN_POINTS, &centres[y, left], n, zero, MEDIAN_RUN, &s[0][0])
                sweep(
                    &inner, 0, MEDIAN_POINTS, &centres[y, left], n, zero, MEDIAN_RUN, &inside[0][0]
                )
                for x in range(n):
                    # In pairs: equal floats then sum exactly, and alike after a quarter turn.
                    total = ((s[0][x] + s[4][x]) + (s[2][x] + s[6][x])) + (
                        (s[1][x] + s[5][x]) + (s[3][x] + s[7][x])
                    )
                    around = radial = 0
                    for point in range(MEDIAN_POINTS):
                        around |= 1U << point if s[point][x] * 8 >= total else 0U
                        radial |= 1U << point if s[point][x] >= inside[point][x] else 0U
                    joint[x] = 10U * riu2(around, 8) + riu2(radial, 8)
                out = &codes[y, left]  # in a loop of its own: bytes would leave a long scalar tail
                for x in range(n):
                    out[x] = <uint8_t>joint[x]


def magnitudes(
    const sample_t[:, :] centres not None, tuple description not None, double unit,
    double[:, :] sums not None,
):
    """Add abs(sample - centre) over the ring to `sums`. Samples are multiples of `unit`."""
    cdef Ring ring = as_ring(description)
    cdef Py_ssize_t y, x, run, left, n, part, first
    cdef Sizes kept
    cdef double* out
    with nogil:
        for y in range(sums.shape[0]):
            for run in range((sums.shape[1] - 1) // RUN + 1):
                left = run * RUN
                n = min(<Py_ssize_t>RUN, sums.shape[1] - left)
                out = &sums[y, left]
                for part in range((ring.points - 1) // SUMMED_POINTS + 1):
                    first = part * SUMMED_POINTS
                    memset(&kept, 0, n * sizeof(sample_t))
                    sweep(
                        &ring, first, min(first + SUMMED_POINTS, ring.points), &centres[y, left], n,
                        <sample_t>0, 0, &kept,
                    )
                    for x in range(n):
                        out[x] += (kept.real[x] if sample_t is double else kept.whole[x]) * unit


def variances(
    const sample_t[:, :] centres not None, tuple description not None, double unit,
    float[:, :] result not None,
):
    """The variance of the ring, whose samples are multiples of `unit`."""
    cdef Ring ring = as_ring(description)
    cdef Py_ssize_t y, x, run, left, n, point
    cdef sample_t[RUN] first, samples
    cdef double[RUN] total, squares
    cdef double step, share = 1.0 / ring.points
    cdef float* out
    with nogil:
        for y in range(result.shape[0]):
            for run in range((result.shape[1] - 1) // RUN + 1):
                left = run * RUN
                n = min(<Py_ssize_t>RUN, result.shape[1] - left)
                # Moments about one of the samples, so that little cancels.
                sample(&ring, 0, &centres[y, left], n, &first[0])
                for x in range(n):
                    total[x] = squares[x] = 0
                for point in range(1, ring.points):
                    sample(&ring, point, &centres[y, left], n, &samples[0])
                    for x in range(n):
                        step = samples[x] - first[x]
                        total[x] += step
                        squares[x] += step * step
                out = &result[y, left]
                for x in range(n):
                    step = (squares[x] - total[x] * total[x] * share) * share * unit * unit
                    out[x] = <float>(step if step == step else INFINITY)  # NaN from overflow


def contrasts(
    const sample_t[:, :] centres not None, tuple description not None, double unit,
    float[:, :] result not None,
):
    """The mean of the samples that are at least the centre, less that of the others."""
    cdef Ring ring = as_ring(description)
    cdef Py_ssize_t y, x, run, left, n, point
    cdef sample_t[RUN] samples, bright, dark, ones
    cdef sample_t value, zeros
    cdef double gap
    cdef float* out
    with nogil:
        for y in range(result.shape[0]):
            for run in range((result.shape[1] - 1) // RUN + 1):
                left = run * RUN
                n = min(<Py_ssize_t>RUN, result.shape[1] - left)
                for x in range(n):
                    bright[x] = dark[x] = ones[x] = 0
                for point in range(ring.points):
                    sample(&ring, point, &centres[y, left], n, &samples[0])
                    for x in range(n):
                        value = samples[x]
                        bright[x] += value if value >= 0 else 0
                        dark[x] += 0 if value >= 0 else value
                        ones[x] += 1 if value >= 0 else 0
                out = &result[y, left]
                for x in range(n):
                    zeros = <sample_t>ring.points - ones[x]
                    gap = bright[x] / <double>max(ones[x], 1) - dark[x] / <double>max(zeros, 1)
                    out[x] = <float>(gap * unit if (ones[x] > 0) & (zeros > 0) else 0)

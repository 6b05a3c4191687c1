# One pass of edge-avoiding "a trous" smoothing (Dammertz, Sewtz, Hanika and Lensch 2010).
# Also built for AVX2.
#
# A line is an axis and all later ones, flattened, so one loop serves each axis of a volume.

cdef enum:
    CHUNK = 512


cdef inline void similarities(
    const float[:, :, ::1] guides, Py_ssize_t line, Py_ssize_t start, Py_ssize_t offset,
    Py_ssize_t n, float* out,
) noexcept nogil:
    # 1 / (1 + d^2), for the distance d from each pixel to the one at `offset`; 0 if either is NaN,
    # or past the end of the line.
    cdef Py_ssize_t first = max(-offset - start, 0), i, x
    cdef Py_ssize_t end = min(guides.shape[2] - offset - start, n)
    cdef const float* guide
    cdef float gap, one = 1, zero = 0
    for x in range(n):
        out[x] = 0
    for i in range(guides.shape[0]):
        guide = &guides[i, line, start]
        for x in range(first, end):
            gap = guide[x + offset] - guide[x]
            out[x] += gap * gap
    for x in range(first, end):
        gap = one / (one + out[x])
        out[x] = gap if gap == gap else zero


def smooth_along(
    const float[:, :, ::1] shares not None, const float[:, :, ::1] guides not None,
    Py_ssize_t offset, float[:, :, ::1] out not None,
):
    """Filter each line of (classes, lines, pixels) by (1 2 1), with taps `offset` apart.

    A neighbour counts for less the more it differs from the centre in `guides`, of shape (guides,
    lines, pixels), where NaN marks an invalid pixel. `shares` must be finite even there.
    """
    cdef float before[CHUNK]
    cdef float after[CHUNK]
    cdef float factors[CHUNK]
    cdef float sums[CHUNK]
    cdef Py_ssize_t length = shares.shape[2], line, chunk, start, n, k, x
    cdef const float* centres
    cdef float* target
    cdef float one = 1, two = 2
    with nogil:
        for line in range(shares.shape[1]):
            for chunk in range((length + CHUNK - 1) // CHUNK):
                start = chunk * CHUNK
                n = min(length - start, <Py_ssize_t>CHUNK)
                similarities(guides, line, start, -offset, n, before)
                similarities(guides, line, start, offset, n, after)
                for x in range(n):
                    factors[x] = one / (two + (before[x] + after[x]))
                for k in range(shares.shape[0]):
                    centres, target = &shares[k, line, start], &out[k, line, start]
                    for x in range(n):
                        sums[x] = two * centres[x]
                    for x in range(max(offset - start, 0), n):
                        sums[x] += before[x] * centres[x - offset]
                    for x in range(min(length - offset - start, n)):
                        sums[x] += after[x] * centres[x + offset]
                    for x in range(n):
                        target[x] = sums[x] * factors[x]

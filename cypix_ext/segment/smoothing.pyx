# One pass of edge-avoiding "a trous" smoothing (Dammertz, Sewtz, Hanika and Lensch 2010).
# Also built for AVX2.
# Also built for AVX-512.
#
# A line is an axis and all later ones, flattened, so one loop serves each axis of a volume.

cdef enum:
    CHUNK = 512

# A neighbour whose squared gap is this, or NaN, has no weight. As a variable, it compiles to a min.
cdef float FAR = 1e9


cdef inline void add_squared_gaps(
    const float* guide, Py_ssize_t offset, Py_ssize_t n, float* sums,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef float gap
    for x in range(n):
        gap = guide[x + offset] - guide[x]
        sums[x] += gap * gap


cdef inline void weigh(float* before, float* after, Py_ssize_t n, float* own) noexcept nogil:
    # From b and a, each 1 + a squared gap, to the shares of 1 / b, 1 / a and 2, with one division.
    cdef Py_ssize_t x
    cdef float b, a, factor, far = FAR, zero = 0, one = 1, two = 2
    for x in range(n):
        b = before[x] if before[x] < far else far  # also for NaN
        a = after[x] if after[x] < far else far
        factor = one / (two * (a * b) + (a + b))
        own[x] = two * (a * b) * factor
        before[x] = a * factor if b < far else zero
        after[x] = b * factor if a < far else zero


def smooth_along(
    const float[:, :, ::1] shares not None, const float[:, :, ::1] guides not None,
    Py_ssize_t offset, float[:, :, ::1] out not None,
):
    """Filter each line of (classes, lines, pixels) by (1 2 1), with taps `offset` apart.

    A neighbour counts for 1 / (1 + d^2), at a distance d from the centre in `guides`, of shape
    (guides, lines, pixels), where NaN marks an invalid pixel. `shares` must be finite there.
    """
    cdef float before[CHUNK]
    cdef float after[CHUNK]
    cdef float own[CHUNK]
    cdef Py_ssize_t length = shares.shape[2], line, start, end, n, k, x
    cdef const float* centres
    cdef const float* lower
    cdef const float* upper
    cdef float* target
    cdef bint has_lower, has_upper
    with nogil:
        for line in range(shares.shape[1]):
            start = 0
            while start < length:
                # A chunk ends where its pixels gain or lose a neighbour.
                has_lower, has_upper = start >= offset, start < length - offset
                end = min(length if has_lower else offset, length - offset if has_upper else length)
                n = min(end - start, <Py_ssize_t>CHUNK)
                for x in range(n):
                    before[x] = 1 if has_lower else FAR
                    after[x] = 1 if has_upper else FAR
                for k in range(guides.shape[0]):
                    if has_lower:
                        add_squared_gaps(&guides[k, line, start], -offset, n, before)
                    if has_upper:
                        add_squared_gaps(&guides[k, line, start], offset, n, after)
                weigh(before, after, n, own)
                for k in range(shares.shape[0]):
                    centres, target = &shares[k, line, start], &out[k, line, start]
                    # A missing neighbour has no weight, so the centre can stand in for it.
                    lower = centres - offset if has_lower else centres
                    upper = centres + offset if has_upper else centres
                    for x in range(n):
                        target[x] = own[x] * centres[x] + (
                            before[x] * lower[x] + after[x] * upper[x]
                        )
                start += n

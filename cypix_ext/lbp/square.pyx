# The 3x3 local binary pattern, on the pixels as they are.
# Also built for AVX2.
# Also built for AVX-512.

from libc.stdint cimport int32_t, uint8_t

from cypix_ext.lbp.pixels cimport pixel_t

cdef enum:
    VECTOR = 64  # pixels in the widest vector


cdef inline uint8_t push(uint8_t code, uint8_t neighbour, uint8_t centre) noexcept nogil:
    # Shift right and set the top bit by averaging with 0 or 255, which is one vector instruction.
    cdef uint8_t ones = 255 if neighbour >= centre else 0
    return <uint8_t>((code + ones + 1) >> 1)


cdef inline uint8_t pattern(
    const pixel_t* above, const pixel_t* row, const pixel_t* below, Py_ssize_t left, Py_ssize_t x,
    Py_ssize_t right,
) noexcept nogil:
    cdef pixel_t centre = row[x], total = 0
    cdef pixel_t[8] ring
    cdef uint8_t code = 0
    cdef int bit
    ring[0], ring[1], ring[2], ring[3] = row[left], below[left], below[x], below[right]
    ring[4], ring[5], ring[6], ring[7] = row[right], above[right], above[x], above[left]
    if pixel_t is uint8_t:
        for bit in range(8):
            code = push(code, ring[bit], centre)
        return code
    else:  # summed in vector lanes as wide as the pixels, and narrowed once
        for bit in range(8):
            total += <pixel_t>(1 << bit) if ring[bit] >= centre else 0
        return <uint8_t><int32_t>total


cdef inline void pattern_run(
    const pixel_t* above, const pixel_t* row, const pixel_t* below, Py_ssize_t start, Py_ssize_t n,
    uint8_t* codes,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(start, start + n):
        codes[x] = pattern(above, row, below, x - 1, x, x + 1)


cdef inline void pattern_row(
    const pixel_t* above, const pixel_t* row, const pixel_t* below, Py_ssize_t before,
    Py_ssize_t n, Py_ssize_t after, uint8_t* codes,
) noexcept nogil:
    # Aligned vectors, and one at each side that overlaps them. Only the two ends can need
    # mirroring, to `before` and `after`: they are done apart, which spares a padded copy.
    cdef Py_ssize_t x = VECTOR - <Py_ssize_t>(<size_t>row // sizeof(pixel_t) % VECTOR)
    if n > 2 * VECTOR:
        pattern_run(above, row, below, 1, VECTOR, codes)
        pattern_run(above, row, below, x, (n - 1 - x) // VECTOR * VECTOR, codes)
        pattern_run(above, row, below, n - 1 - VECTOR, VECTOR, codes)
    elif n >= 2 + VECTOR // 2:  # a narrow row, as two runs of whole vectors that overlap
        pattern_run(above, row, below, 1, (n - 2) // (VECTOR // 2) * (VECTOR // 2), codes)
        pattern_run(above, row, below, n - 1 - VECTOR // 2, VECTOR // 2, codes)
    else:
        pattern_run(above, row, below, 1, n - 2, codes)
    codes[0] = pattern(above, row, below, before, 0, min(1, after))
    codes[n - 1] = pattern(above, row, below, max(n - 2, before), n - 1, after)


def patterns(
    const pixel_t[:, :] pixels not None, Py_ssize_t top, Py_ssize_t left,
    uint8_t[:, :] codes not None,
):
    """Fill `codes` for the pixels from (top, left) on."""
    cdef Py_ssize_t y, bottom = pixels.shape[0] - 1, n = codes.shape[1]
    cdef Py_ssize_t before = max(-left, -1), after = min(n, pixels.shape[1] - 1 - left)
    with nogil:
        for y in range(top, top + codes.shape[0]):
            pattern_row(
                &pixels[max(y - 1, 0), left], &pixels[y, left], &pixels[min(y + 1, bottom), left],
                before, n, after, &codes[y - top, 0],
            )

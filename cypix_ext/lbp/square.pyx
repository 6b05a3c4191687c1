# The 3x3 local binary pattern, on the pixels as they are.
# Also built for AVX2.

from libc.stdint cimport uint8_t

from cypix_ext.lbp.pixels cimport pixel_t

cdef enum:
    VECTOR = 32


cdef inline uint8_t push(uint8_t code, pixel_t neighbour, pixel_t centre) noexcept nogil:
    # Shift right and set the top bit by averaging with 0 or 255, which is one vector instruction.
    cdef uint8_t ones = 255 if neighbour >= centre else 0
    return <uint8_t>((code + ones + 1) >> 1)


cdef inline uint8_t pattern(
    const pixel_t* above, const pixel_t* row, const pixel_t* below, Py_ssize_t left, Py_ssize_t x,
    Py_ssize_t right,
) noexcept nogil:
    cdef pixel_t c = row[x]
    cdef uint8_t code = 128 if row[left] >= c else 0
    code = push(push(push(code, below[left], c), below[x], c), below[right], c)
    code = push(code, row[right], c)
    return push(push(push(code, above[right], c), above[x], c), above[left], c)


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

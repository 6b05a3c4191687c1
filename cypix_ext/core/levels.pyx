# Grey values to levels.
# Also built for AVX2.

from libc.stdint cimport int16_t, int32_t, uint8_t, uint16_t

from cypix_ext.common cimport level_t

ctypedef fused value_t:
    uint8_t
    uint16_t
    int16_t
    float
    double


cdef inline void quantize_row(
    const value_t* values, Py_ssize_t n, double shrink, double low, double span, double bins,
    level_t* levels,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef double level, top = bins - 1
    for x in range(n):
        level = bins * (values[x] * shrink - low) / span
        level = level if level > 0 else 0  # NaN too
        level = level if level < top else top
        levels[x] = <level_t><int32_t>level


def quantize(
    const value_t[:, :] values not None, double shrink, double low, double span, double bins,
    level_t[:, :] levels not None,
):
    cdef Py_ssize_t y
    with nogil:
        for y in range(values.shape[0]):
            quantize_row(&values[y, 0], values.shape[1], shrink, low, span, bins, &levels[y, 0])

# What reading a tile takes: a look for floats that are not finite, and gathering one colour.
# Also built for AVX2.
#
# Pixels arrive by (plane, row, column), as unsigned integers of their own size.

from libc.stdint cimport uint32_t, uint64_t

from cypix_ext.core.values cimport bits_t
from cypix_ext.window.hints cimport Specialised

ctypedef fused float_bits_t:
    uint32_t
    uint64_t


def are_finite(const float_bits_t[:, :, :] pixels not None):
    """Whether no float is NaN or infinite. Columns are adjacent in memory."""
    cdef Py_ssize_t z, y, x, n = pixels.shape[2]
    cdef const float_bits_t* row
    cdef float_bits_t carries = 0, one = 1, top_bit = one << (8 * sizeof(one) - 1)
    cdef float_bits_t exponent_unit = one << (23 if float_bits_t is uint32_t else 52)
    with nogil:
        for z in range(pixels.shape[0]):
            for y in range(pixels.shape[1]):
                row = &pixels[z, y, 0]
                for x in range(n):  # only the greatest exponent carries into the sign
                    carries |= (row[x] & ~top_bit) + exponent_unit
    return carries < top_bit


cdef inline Specialised gather_row(
    const bits_t* row, Py_ssize_t n, Py_ssize_t step, bits_t* out
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = row[step * x]


def gather(const bits_t[:, :, :] pixels not None, bits_t[:, :, ::1] out not None):
    """Copy aligned pixels whose columns lie apart. Those of colour are copied by vectors."""
    cdef Py_ssize_t z, y, n = pixels.shape[2]
    cdef Py_ssize_t step = pixels.strides[2] // <Py_ssize_t>sizeof(bits_t)
    with nogil:
        for z in range(pixels.shape[0]):
            for y in range(pixels.shape[1]):
                if step == 3:
                    gather_row(&pixels[z, y, 0], n, 3, &out[z, y, 0])
                elif step == 4:
                    gather_row(&pixels[z, y, 0], n, 4, &out[z, y, 0])
                else:
                    gather_row(&pixels[z, y, 0], n, step, &out[z, y, 0])

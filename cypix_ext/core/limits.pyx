# What the default limits of the grey levels look at: the extremes, a sample, and flat blocks.
# Also built for AVX2.
#
# Values are only copied and compared, so they arrive as unsigned integers of their own size.

from libc.stdint cimport uint8_t

from cypix_ext.core.values cimport bits_t

cdef enum:
    SIDE = 7

BLOCK_SIDE = SIDE


cdef inline bits_t ordered(bits_t bits, bits_t sign, bits_t magnitude) noexcept nogil:
    # An unsigned number in the order of the value. Negative floats run backwards.
    cdef bits_t is_negative = bits >> (8 * sizeof(bits_t) - 1)
    return bits ^ sign ^ (magnitude & <bits_t>(0 - is_negative))


def extremes(
    const bits_t[:, :, :] values not None, const uint8_t[:, :, :] valid, str kind not None,
    bits_t[::1] ends not None,
):
    """Copy the least and greatest valid value to `ends`, and return whether there are any.

    `kind` is NumPy's letter for the values' own type. Columns are adjacent in memory.
    """
    cdef bits_t ones = ~(<bits_t>0), least = ones, greatest = 0, key, hidden
    cdef bits_t sign = 0 if kind == "u" else ones ^ (ones >> 1)
    cdef bits_t magnitude = ones >> 1 if kind == "f" else 0
    cdef Py_ssize_t z, y, x, n = values.shape[2]
    cdef const bits_t* row
    cdef const uint8_t* flags
    with nogil:
        for z in range(values.shape[0]):
            for y in range(values.shape[1]):
                row = &values[z, y, 0]
                if valid is None:
                    for x in range(n):
                        key = ordered(row[x], sign, magnitude)
                        least, greatest = min(least, key), max(greatest, key)
                    continue
                flags = &valid[z, y, 0]
                for x in range(n):
                    key, hidden = ordered(row[x], sign, magnitude), <bits_t>flags[x] - 1
                    least = min(least, <bits_t>(key | hidden))
                    greatest = max(greatest, <bits_t>(key & ~hidden))
    ends[0] = ordered(<bits_t>(least ^ sign), <bits_t>0, magnitude)
    ends[1] = ordered(<bits_t>(greatest ^ sign), <bits_t>0, magnitude)
    return least <= greatest


def sample(
    const bits_t[:, :, :] values not None, const uint8_t[:, :, :] valid, Py_ssize_t first,
    Py_ssize_t plane_size, Py_ssize_t row_size, Py_ssize_t stride, bits_t[::1] chosen not None,
):
    """Copy each valid value whose place in the flattened image is a multiple of `stride`.

    `values` is a box of the image that starts at place `first`. Returns how many were copied.
    """
    cdef Py_ssize_t z, y, x, count = 0
    with nogil:
        for z in range(values.shape[0]):
            for y in range(values.shape[1]):
                x = (stride - (first + z * plane_size + y * row_size) % stride) % stride
                while x < values.shape[2]:
                    if valid is None or valid[z, y, x]:
                        chosen[count] = values[z, y, x]
                        count += 1
                    x += stride
    return count


cdef bint in_flat_block(
    const bits_t[:, :, :] values, const uint8_t[:, :, :] valid, Py_ssize_t z, Py_ssize_t y,
    Py_ssize_t x,
) noexcept nogil:
    # Whether some block that holds (y, x) has that pixel's value throughout.
    cdef Py_ssize_t left = max(x - SIDE + 1, 0), right = min(x + SIDE, values.shape[2])
    cdef Py_ssize_t row, column, width
    cdef Py_ssize_t[2 * SIDE] heights  # of the flat strips that end in each column
    for column in range(2 * SIDE):
        heights[column] = 0
    for row in range(max(y - SIDE + 1, 0), min(y + SIDE, values.shape[1])):
        width = 0
        for column in range(left, right):
            if values[z, row, column] == values[z, y, x] and (
                valid is None or valid[z, row, column]
            ):
                width += 1
            else:
                width = 0
            heights[column - left] = heights[column - left] + 1 if width >= SIDE else 0
            if heights[column - left] >= SIDE:
                return True
    return False


cdef inline bint is_flat_quarter(
    const bits_t* value, Py_ssize_t down, Py_ssize_t across
) noexcept nogil:
    # Whether the 4 x 4 pixels with `value` at one corner are all equal.
    cdef const bits_t* row
    cdef Py_ssize_t i
    for i in range(4):
        row = value + i * down
        if (
            (row[0] ^ value[0]) | (row[across] ^ value[0])
            | (row[2 * across] ^ value[0]) | (row[3 * across] ^ value[0])
        ):
            return False
    return True


cdef inline bint has_flat_quarter(
    const bits_t* value, Py_ssize_t down, bint fits_below, bint fits_right
) noexcept nogil:
    # Each pixel of a flat block has one. There is always room above and left of a lattice point.
    return (
        is_flat_quarter(value, -down, -1)
        or (fits_right and is_flat_quarter(value, -down, 1))
        or (fits_below and is_flat_quarter(value, down, -1))
        or (fits_below and fits_right and is_flat_quarter(value, down, 1))
    )


def flat_values(
    const bits_t[:, :, :] values not None, const uint8_t[:, :, :] valid, bits_t[::1] found not None
):
    """Copy the values that fill a whole block of a plane, some repeatedly. Returns how many.

    Every block holds one point of a lattice, so only those points are examined.
    """
    cdef Py_ssize_t z, i, j, y, x, count = 0
    cdef Py_ssize_t down = values.strides[1] // <Py_ssize_t>sizeof(bits_t)
    cdef Py_ssize_t rows = values.shape[1], columns = values.shape[2]
    cdef const bits_t* value
    with nogil:
        for z in range(values.shape[0]):
            for i in range(rows // SIDE):
                for j in range(columns // SIDE):
                    y, x = SIDE * i + SIDE - 1, SIDE * j + SIDE - 1
                    value = &values[z, y, x]
                    if (
                        has_flat_quarter(value, down, y + 3 < rows, x + 3 < columns)
                        and not (count and found[count - 1] == value[0])
                        and (valid is None or valid[z, y, x])
                        and in_flat_block(values, valid, z, y, x)
                    ):
                        found[count] = value[0]
                        count += 1
    return count

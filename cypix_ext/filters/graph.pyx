# A graph of small filters, run a row at a time so that its intermediate images stay in the cache.
# Also built for AVX2.
# Also built for AVX-512.
#
# A step applies one of `operations.pxd` to shifted rows of earlier layers, and makes new layers. It
# runs as many rows ahead of the results as later steps look, and its layers keep their recent rows
# in a ring. Each layer is mirrored at the image's edge. NaN marks an invalid pixel: it stays NaN,
# and as a neighbour it takes the centre's value.

from libc.stdint cimport uint8_t, uint32_t

from cypix_ext.filters cimport operations
from cypix_ext.filters.operations cimport Result, Tap


cpdef enum Operation:
    PIXELS  # of the plane that lies `planes_away`; it has no taps
    SUM
    MINIMUM
    MAXIMUM
    SHAPES
    DIRECTED
    ROOTS
    PLACE
    LINES


cdef enum:
    TAPS = 64
    LINE = 16  # floats in a cache line

MOST_TAPS, LINE_FLOATS = TAPS, LINE

# The rows of the tables that `run` takes.
cdef struct Step:
    Py_ssize_t operation, planes_away, first_tap, taps, first_layer, layers
    Py_ssize_t down, across  # how far beyond the results it is needed

cdef struct Shift:
    Py_ssize_t layer, down, across

cdef struct Layer:
    Py_ssize_t first_row, rows  # of its ring
    Py_ssize_t mirrored  # how far its taps look across
    Py_ssize_t result  # the result that it is written to, in place of a ring; or -1


cdef inline Py_ssize_t ring_row(const Layer* layer, uint32_t y) noexcept nogil:
    return layer.first_row + (y % <uint32_t>layer.rows if layer.rows > 1 else 0)


cdef inline Py_ssize_t mirror(Py_ssize_t index, Py_ssize_t size) noexcept nogil:
    while index < 0 or index >= size:
        index = -1 - index if index < 0 else 2 * size - 1 - index
    return index


cdef inline void reverse(Tap values, Py_ssize_t n, Result out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = values[n - 1 - x]


cdef inline void mirror_row(
    float* row, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t width,
) noexcept nogil:
    # Fill the columns from `start` to `stop` that lie outside the image, given its column 0.
    cdef Py_ssize_t x
    if -start <= width and stop <= 2 * width:
        reverse(row, -start, row + start)
        reverse(row + 2 * width - stop, stop - width, row + width)
        return
    for x in range(start, 0):
        row[x] = row[mirror(x, width)]
    for x in range(width, stop):
        row[x] = row[mirror(x, width)]


cdef inline void apply(
    const Step* step, const Tap* taps, const float* weights, Py_ssize_t n, float** out,
) noexcept nogil:
    if step.operation == SUM:
        operations.weighted_sum(taps, weights, step.taps, n, out[0])
    elif step.operation == MINIMUM:
        operations.least(taps, n, out[0])
    elif step.operation == MAXIMUM:
        operations.greatest(taps, n, out[0])
    elif step.operation == SHAPES:
        operations.shapes(taps, n, out[0], out[1], out[2])
    elif step.operation == DIRECTED:
        operations.directed(taps, n, out[0], out[1])
    elif step.operation == ROOTS:
        operations.roots(taps[0], n, out[0], out[1])
    elif step.operation == PLACE:
        operations.place_in_range(taps, n, out[0], out[1], out[2])
    elif step.operation == LINES:
        operations.lines(taps, step.taps, n, out[0], out[1])
    elif step.operation == PIXELS:
        operations.fill_invalid(taps[0], taps[1], n, out[0])


def run(
    const Py_ssize_t[:, ::1] step_table not None, const Py_ssize_t[:, ::1] shift_table not None,
    const float[::1] weights not None, const Py_ssize_t[:, ::1] layer_table not None,
    const float[:, :, :] image not None, const uint8_t[::1] has_invalid not None,
    tuple corner not None, Py_ssize_t done, Py_ssize_t margin,
    float[:, ::1] rings not None, float[:, :, :] out not None,
):
    """Write the next rows of results to `out`, of shape (results, rows, columns).

    The results start at `corner` in the volume `image`, and earlier calls with the same `rings`
    have made `done` rows of them. No step is needed more than `margin` beyond them. `rings` is that
    much wider on either side, and its first `MOST_TAPS` rows are scratch. `has_invalid` says which
    rows of the corner's plane hold a NaN. The columns of `image` and `out` are adjacent.
    """
    cdef const Step* steps = <const Step*>&step_table[0, 0]
    cdef const Shift* shifts = <const Shift*>&shift_table[0, 0]
    cdef const Layer* layers = <const Layer*>&layer_table[0, 0]
    cdef Py_ssize_t plane = corner[0], top = corner[1], left = corner[2]
    cdef Py_ssize_t height = image.shape[1], width = image.shape[2], right = left + out.shape[2]
    cdef Py_ssize_t now, i, k, y, row, start, stop, at
    cdef const Step* step
    cdef const Shift* shift
    cdef const Layer* layer
    cdef Tap taps[TAPS]
    cdef float* made[3]
    with nogil:
        for now in range(top + done if done else top - 2 * margin, top + done + out.shape[1]):
            for i in range(step_table.shape[0]):
                step = steps + i
                y = now + step.down
                if y < max(top - step.down, 0) or y >= height:
                    continue
                start, stop = max(left - step.across, 0), min(right + step.across, width)
                at = start - left + margin
                if step.operation != PIXELS and (step.down or step.across):
                    # Whole cache lines are quicker. What lands beyond the range is never used.
                    start, at = start - at % LINE, at - at % LINE
                    stop += -(stop - start) & (LINE - 1)
                if step.operation == PIXELS:
                    taps[0] = &image[plane, y, start]
                    taps[1] = &image[mirror(plane + step.planes_away, image.shape[0]), y, start]
                for k in range(step.taps):
                    shift = shifts + step.first_tap + k
                    layer, row = layers + shift.layer, mirror(y + shift.down, height)
                    taps[k] = &rings[ring_row(layer, row), at + shift.across]
                    if (has_invalid[row] or has_invalid[y]) and (shift.down or shift.across):
                        operations.fill_invalid(taps[0], taps[k], stop - start, &rings[k, at])
                        taps[k] = &rings[k, at]
                for k in range(step.layers):
                    layer = layers + step.first_layer + k
                    if layer.result < 0:
                        made[k] = &rings[ring_row(layer, y), at]
                    else:
                        made[k] = &out[layer.result, y - top - done, 0]
                apply(step, taps, &weights[0] + step.first_tap, stop - start, made)
                for k in range(step.layers):
                    layer = layers + step.first_layer + k
                    if layer.mirrored:
                        mirror_row(
                            made[k] - start, max(left - step.across, -layer.mirrored),
                            min(right + step.across, width + layer.mirrored), width,
                        )

# The zone and dependence features of small windows, a batch at a time.
# Also built for AVX2.
#
# The windows of a batch are interleaved, so that a vector holds one pixel of each. Zones are found
# by spreading labels, which is more work than union-find but has no branch that depends on a pixel.

from libc.stdint cimport int32_t, uint8_t, uint16_t
from libc.string cimport memchr, memcpy, memset

from cypix_ext.ibsi.formulas cimport (
    ITEM_FEATURES, SUMS, LogTable, SixteenLanes, add_cell, add_size, close_level, item_features,
)
from cypix_ext.ibsi.patch cimport Patch, set_steps

cdef enum:
    BATCH = 32
    LANES = 16  # windows whose matrices are described together

WINDOWS_A_BATCH, MATRICES_AT_ONCE = BATCH, LANES

# One position of the canvas, in each window.
cdef struct Pixel:
    uint16_t[BATCH] of

cdef struct Batch:
    Patch patch  # only its steps and directions
    const Py_ssize_t* places  # of the window's pixels on the canvas, ascending
    Py_ssize_t pixels
    # These three are like the canvas, with zeros in its border.
    Pixel* levels
    Pixel* labels
    Pixel* sizes  # of the item that a pixel stands for, or 0

# These hold zeros between batches.
cdef struct Matrices:
    Py_ssize_t level_count, size_count  # both take in 0
    uint16_t* counts  # by level, size and lane
    uint8_t* is_counted  # by level and size, and then by size alone
    int32_t* by_size  # and lane


cdef inline void gather(
    Batch* batch, const uint16_t* source, const Py_ssize_t* offsets, const Py_ssize_t* corners,
    Py_ssize_t count,
) noexcept nogil:
    # Spare places in the batch repeat the last window.
    cdef Py_ssize_t k, i
    cdef bint are_adjacent = count == BATCH
    cdef const uint16_t* window
    for k in range(count):
        are_adjacent &= corners[k] == corners[0] + k
    if are_adjacent:
        for i in range(batch.pixels):
            memcpy(&batch.levels[batch.places[i]], source + corners[0] + offsets[i], sizeof(Pixel))
        return
    for k in range(BATCH):
        window = source + corners[min(k, count - 1)]
        for i in range(batch.pixels):
            batch.levels[batch.places[i]].of[k] = window[offsets[i]]


cdef inline void find_dependences(Batch* batch) noexcept nogil:
    cdef Py_ssize_t i, k
    cdef const Py_ssize_t* step
    cdef const Pixel* here
    cdef const Pixel* before
    cdef const Pixel* after
    cdef Pixel sizes
    for i in range(batch.pixels):
        here = batch.levels + batch.places[i]
        for k in range(BATCH):
            sizes.of[k] = 1
        step = batch.patch.steps
        while step[0]:
            before, after, step = here - step[0], here + step[0], step + 1
            for k in range(BATCH):
                sizes.of[k] += (before.of[k] == here.of[k]) + (after.of[k] == here.of[k])
        for k in range(BATCH):
            sizes.of[k] &= -<uint16_t>(here.of[k] != 0)
        batch.sizes[batch.places[i]] = sizes


cdef inline bint spread_labels(Batch* batch, bint forward) noexcept nogil:
    # One sweep, in which each pixel takes the greatest label of the neighbours of its level that
    # came before. Returns whether any label changed.
    cdef Py_ssize_t i, at, other, k, way = -1 if forward else 1
    cdef const Py_ssize_t* step
    cdef const Pixel* levels = batch.levels
    cdef Pixel* labels = batch.labels
    cdef Pixel best, changes
    cdef uint16_t offered
    memset(&changes, 0, sizeof(Pixel))
    for i in range(batch.pixels):
        at = batch.places[i if forward else batch.pixels - 1 - i]
        best = labels[at]
        step = batch.patch.steps
        while step[0]:
            other, step = at + way * step[0], step + 1
            for k in range(BATCH):
                offered = labels[other].of[k] & -<uint16_t>(levels[other].of[k] == levels[at].of[k])
                best.of[k] = max(best.of[k], offered)
        for k in range(BATCH):
            changes.of[k] |= best.of[k] ^ labels[at].of[k]
        labels[at] = best
    offered = 0
    for k in range(BATCH):
        offered |= changes.of[k]
    return offered != 0


cdef inline void find_zones(Batch* batch) noexcept nogil:
    # A zone's label is the place of its last pixel, which gets the size.
    cdef Py_ssize_t i, k, at
    cdef bint forward = True
    cdef Pixel* sizes = batch.sizes
    cdef const Pixel* labels
    for i in range(batch.pixels):
        at = batch.places[i]
        memset(&sizes[at], 0, sizeof(Pixel))
        for k in range(BATCH):
            batch.labels[at].of[k] = <uint16_t>at & -<uint16_t>(batch.levels[at].of[k] != 0)
    spread_labels(batch, False)
    while spread_labels(batch, forward):
        forward = not forward
    for i in range(batch.pixels):
        labels = &batch.labels[batch.places[i]]
        for k in range(BATCH):
            sizes[labels.of[k]].of[k] += 1


cdef inline void count_items(const Batch* batch, Py_ssize_t first, Matrices* m) noexcept nogil:
    # The items of LANES windows from `first`.
    cdef Py_ssize_t i, k, cell, size_count = m.size_count
    cdef uint16_t* counts = m.counts
    cdef uint8_t* is_counted = m.is_counted
    cdef const uint16_t* levels
    cdef const uint16_t* sizes
    for i in range(batch.pixels):
        levels = &batch.levels[batch.places[i]].of[first]
        sizes = &batch.sizes[batch.places[i]].of[first]
        for k in range(LANES):
            cell = levels[k] * size_count + sizes[k]
            counts[cell * LANES + k] += 1
            is_counted[cell] = 1


cdef inline Py_ssize_t take_next(uint8_t* flags, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    # Clear the first flag from `start` and return its place, or else return `end`.
    cdef uint8_t* flag = <uint8_t*>memchr(flags + start, 1, end - start)
    if flag == NULL:
        return end
    flag[0] = 0
    return flag - flags


cdef inline void describe(
    Matrices* m, bint are_zones, LogTable logs, SixteenLanes* features
) noexcept nogil:
    cdef SixteenLanes[SUMS] sums
    cdef SixteenLanes pixels
    cdef int32_t[LANES] counts
    cdef Py_ssize_t k, size, level = 0, cells = m.level_count * m.size_count
    cdef uint8_t* has_size = m.is_counted + cells
    cdef Py_ssize_t cell = take_next(m.is_counted, 0, cells)
    memset(sums, 0, sizeof(sums))
    memset(&pixels, 0, sizeof(pixels))
    while cell < cells:
        level, size = cell // m.size_count, cell % m.size_count
        if size:
            for k in range(LANES):
                counts[k] = m.counts[cell * LANES + k]
                m.by_size[size * LANES + k] += counts[k]
            add_cell(&sums[0], <double>size, &counts[0], logs)
            has_size[size] = 1
        memset(m.counts + cell * LANES, 0, LANES * sizeof(uint16_t))
        cell = take_next(m.is_counted, cell, cells)
        if level and cell >= (level + 1) * m.size_count:
            close_level(&sums[0], <double>level, 0)
    size = take_next(has_size, 0, m.size_count)
    while size < m.size_count:
        add_size(&sums[0], <double>size, m.by_size + size * LANES)
        for k in range(LANES):
            pixels.lane[k] += m.by_size[size * LANES + k] * <double>(size if are_zones else 1)
            m.by_size[size * LANES + k] = 0
        size = take_next(has_size, size, m.size_count)
    item_features(&sums[0], &pixels, logs, features)


def of_windows(
    const Py_ssize_t[::1] corners not None, double[:, ::1] features not None, *, bint are_zones,
    const uint16_t[::1] levels not None, const Py_ssize_t[::1] offsets not None,
    const Py_ssize_t[::1] places not None, strides, Py_ssize_t directions,
    uint16_t[:, :, ::1] canvases not None, uint16_t[:, :, ::1] counts not None,
    uint8_t[:, ::1] is_counted not None, int32_t[:, ::1] by_size not None,
    const double[::1] logs not None,
):
    """Fill a row of `features` for each window, given the flat position of its first pixel.

    A window's pixels lie at `offsets` from there in `levels`, and go to `places` (all under 65,536)
    on a canvas with the `strides` (plane, row). `canvases` are the three of `Batch`, and the other
    arrays those of `Matrices`. All start as zeros. No window may be empty.
    """
    cdef Batch batch
    cdef Matrices matrices = Matrices(
        counts.shape[0], counts.shape[1], &counts[0, 0, 0], &is_counted[0, 0], &by_size[0, 0]
    )
    cdef LogTable log_table = LogTable(&logs[0], logs.shape[0])
    cdef SixteenLanes[ITEM_FEATURES] described
    cdef Py_ssize_t start, first, count, k, feature
    batch.patch.directions, batch.places, batch.pixels = directions, &places[0], places.shape[0]
    set_steps(&batch.patch, strides[1], strides[0])
    batch.levels = <Pixel*>&canvases[0, 0, 0]
    batch.labels = <Pixel*>&canvases[1, 0, 0]
    batch.sizes = <Pixel*>&canvases[2, 0, 0]
    with nogil:
        for start from 0 <= start < corners.shape[0] by BATCH:
            count = min(corners.shape[0] - start, <Py_ssize_t>BATCH)
            gather(&batch, &levels[0], &offsets[0], &corners[start], count)
            if are_zones:
                find_zones(&batch)
            else:
                find_dependences(&batch)
            for first from 0 <= first < count by LANES:
                count_items(&batch, first, &matrices)
                describe(&matrices, are_zones, log_table, described)
                for k in range(min(count - first, <Py_ssize_t>LANES)):
                    for feature in range(ITEM_FEATURES):
                        features[start + first + k, feature] = described[feature].lane[k]

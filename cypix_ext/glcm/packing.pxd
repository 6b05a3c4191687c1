# Copying one small region out of its image, so that it costs its area whatever its shape.
#
# Its runs are packed end to end. A region that nearly fills its bounding box is instead laid out as
# that box, with invalid pixels between its rows, and is then one long run.

from libc.stdint cimport int64_t, uint8_t, uint16_t
from libc.string cimport memcpy, memset

from cypix_ext.common cimport level_t
from cypix_ext.core.regions cimport Box, Run, area_of, bounding_box
from cypix_ext.core.scratch cimport reserve


cdef enum:
    # Runs are short, so a scalar tail would cost more than the rest. They are copied and numbered
    # in whole blocks, and the next run overwrites the excess.
    BLOCK = 32
    INVALID = 0xFFFF
    SPARE_SHARE = 3  # a box may be larger than its region by one part in so many
    SMOOTH_SPAN = 15  # the most levels for which two, or their absence, fit in a byte
    SMOOTH_BLOCK = 64  # such bytes are read in blocks of the widest vector


# The arrays of a `RegionGroup`, which must outlive this.
cdef struct Group:
    const void* levels
    bint wide  # whether they have 16 bits
    const uint8_t* valid  # NULL if every pixel is
    Py_ssize_t shape[3]
    const Run* runs
    const Py_ssize_t* first_run
    const Py_ssize_t* chosen
    Py_ssize_t count


cdef struct PackedRun:
    int64_t line  # plane * 2^32 + row
    Py_ssize_t first, end
    Py_ssize_t shift  # from a column to its place among the packed pixels


cdef struct Packed:
    uint16_t* pixels  # levels counted from `lowest`, or INVALID
    uint8_t* valid  # of the same pixels, since with 16 bits INVALID is also a level
    uint8_t* small_levels  # of a smooth box: its pixels in bytes, with SMOOTH_SPAN if invalid
    Py_ssize_t size, room
    Py_ssize_t lowest, span
    PackedRun* runs
    Py_ssize_t run_count
    Py_ssize_t reach[3]  # of the offsets that will be counted
    bint is_box, is_smooth_box
    Py_ssize_t sides[3]  # of the bounding box
    Py_ssize_t row_length, plane_length  # with the gaps


# An offset, as it moves packed runs.
cdef struct Move:
    int64_t lines
    Py_ssize_t columns


cdef inline int read_group(Group* group, arrays) except -1:
    cdef const uint8_t[:, :, ::1] small
    cdef const uint16_t[:, :, ::1] wide
    cdef const Py_ssize_t[:, ::1] runs = arrays.runs
    cdef const Py_ssize_t[::1] first_run = arrays.first_run, chosen = arrays.chosen
    group.shape[0], group.shape[1], group.shape[2] = arrays.levels.shape
    group.wide, group.valid = arrays.levels.itemsize == 2, NULL
    if group.wide:
        wide = arrays.levels
        group.levels = &wide[0, 0, 0]
    else:
        small = arrays.levels
        group.levels = &small[0, 0, 0]
    if arrays.valid is not None:
        small = arrays.valid
        group.valid = &small[0, 0, 0]
    group.runs, group.first_run = <const Run*>&runs[0, 0], &first_run[0]
    group.chosen, group.count = &chosen[0], chosen.shape[0]
    return 0


cdef inline int prepare_packing(
    Packed* packed, list owner, const Group* group, const Py_ssize_t[:, :, ::1] offsets
) except -1:
    # Make room for the largest of the group's regions.
    cdef const Py_ssize_t* first_run
    cdef Py_ssize_t k, i, axis, along, count, area = 0, most_runs = 0
    for k in range(group.count):
        first_run = group.first_run + group.chosen[k]
        count = first_run[1] - first_run[0]
        area = max(area, area_of(group.runs + first_run[0], count))
        most_runs = max(most_runs, count)
    for axis in range(3):
        packed.reach[axis] = 0
        for k in range(offsets.shape[0]):
            for i in range(offsets.shape[1]):
                along = offsets[k, i, axis]
                packed.reach[axis] = max(packed.reach[axis], along, -along)
    packed.room = area + area // SPARE_SHARE
    packed.pixels = <uint16_t*>reserve(owner, 4 * (packed.room + SMOOTH_BLOCK))
    packed.valid = <uint8_t*>(packed.pixels + packed.room + BLOCK)
    packed.small_levels = packed.valid + packed.room + BLOCK
    packed.runs = <PackedRun*>reserve(owner, most_runs * sizeof(PackedRun))
    return 0


cdef inline void copy_block(
    const level_t* levels, const uint8_t* valid, Py_ssize_t start, Py_ssize_t length,
    uint16_t* pixels, uint8_t* flags,
) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(length):
        pixels[x] = levels[start + x]
    if valid:
        memcpy(flags, valid + start, length)
    else:
        memset(flags, 1, length)


cdef inline void count_from_lowest(Packed* packed) noexcept nogil:
    cdef uint16_t* pixels = packed.pixels
    cdef const uint8_t* valid = packed.valid
    cdef uint16_t hidden, lowest = INVALID, highest = 0
    cdef Py_ssize_t x, size = (packed.size + BLOCK - 1) & -BLOCK
    for x in range(size):
        hidden = -<uint16_t>(valid[x] == 0)
        lowest = min(lowest, <uint16_t>(pixels[x] | hidden))
        highest = max(highest, <uint16_t>(pixels[x] & ~hidden))
    lowest = min(lowest, highest)
    for x in range(size):
        pixels[x] = (pixels[x] - lowest) | -<uint16_t>(valid[x] == 0)
    packed.lowest, packed.span = lowest, highest - lowest + 1


cdef inline void narrow(const uint16_t* pixels, Py_ssize_t size, uint8_t* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range((size + BLOCK - 1) & -BLOCK):
        out[x] = <uint8_t>(pixels[x] & SMOOTH_SPAN)
    memset(out + size, SMOOTH_SPAN, SMOOTH_BLOCK)


cdef inline void choose_layout(Packed* packed, const Box* box, Py_ssize_t area) noexcept nogil:
    cdef Py_ssize_t axis, rows
    for axis in range(3):
        packed.sides[axis] = box.stop[axis] - box.start[axis]
    rows = packed.sides[1] + (packed.reach[1] if packed.sides[0] > 1 else 0)
    packed.row_length = packed.sides[2] + packed.reach[2]
    packed.is_box = <double>packed.sides[0] * rows * packed.row_length <= area + area // SPARE_SHARE
    packed.plane_length = rows * packed.row_length if packed.is_box else 0
    packed.size = packed.sides[0] * packed.plane_length if packed.is_box else area


cdef inline void copy_runs(
    Packed* packed, const level_t* levels, const uint8_t* valid, const Py_ssize_t* shape,
    const Run* runs, Py_ssize_t run_count,
) noexcept nogil:
    cdef Box box = bounding_box(runs, run_count)
    cdef Run run
    cdef Py_ssize_t r, start, stop, length, at = 0, image_size = shape[0] * shape[1] * shape[2]
    cdef uint16_t* pixels = packed.pixels
    cdef uint8_t* flags = packed.valid
    # A short loop that only touches each run lets their cache misses overlap.
    for r in range(run_count):
        start = (runs[r].plane * shape[1] + runs[r].row) * shape[2]
        pixels[r] = levels[start + runs[r].end - 1]
    choose_layout(packed, &box, area_of(runs, run_count))
    memset(flags, 0, packed.size + BLOCK)
    for r in range(run_count):
        run = runs[r]
        if packed.is_box:
            at = (
                (run.plane - box.start[0]) * packed.plane_length
                + (run.row - box.start[1]) * packed.row_length + run.first - box.start[2]
            )
        else:
            packed.runs[r] = PackedRun(
                (<int64_t>run.plane << 32) + run.row, run.first, run.end, at - run.first
            )
        start = (run.plane * shape[1] + run.row) * shape[2] + run.first
        stop = start + run.end - run.first
        while start < stop:
            length = min(stop - start, <Py_ssize_t>BLOCK)
            if start + BLOCK <= image_size:
                copy_block(levels, valid, start, BLOCK, pixels + at, flags + at)
            else:
                copy_block(levels, valid, start, length, pixels + at, flags + at)
            start, at = start + length, at + length
        memset(flags + at, 0, BLOCK)
    packed.run_count = run_count
    if packed.is_box:
        packed.runs[0], packed.run_count = PackedRun(0, 0, packed.size, 0), 1


cdef inline void pack_region(Packed* packed, const Group* group, Py_ssize_t k) noexcept nogil:
    # Take in the group's k-th region.
    cdef const Py_ssize_t* first_run = group.first_run + group.chosen[k]
    cdef const Run* runs = group.runs + first_run[0]
    cdef Py_ssize_t count = first_run[1] - first_run[0]
    if group.wide:
        copy_runs(packed, <uint16_t*>group.levels, group.valid, group.shape, runs, count)
    else:
        copy_runs(packed, <uint8_t*>group.levels, group.valid, group.shape, runs, count)
    count_from_lowest(packed)
    packed.is_smooth_box = packed.is_box and packed.span <= SMOOTH_SPAN
    if packed.is_smooth_box:
        narrow(packed.pixels, packed.size, packed.small_levels)


cdef inline Move move_of(const Packed* packed, const Py_ssize_t* offset) noexcept nogil:
    cdef Py_ssize_t axis
    if not packed.is_box:
        return Move(offset[0] * (<int64_t>1 << 32) + offset[1], offset[2])
    for axis in range(3):
        if max(offset[axis], -offset[axis]) >= packed.sides[axis]:
            return Move(1, 0)  # off the one line that there is
    return Move(0, offset[0] * packed.plane_length + offset[1] * packed.row_length + offset[2])

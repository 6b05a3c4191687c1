# Walking the lines of a region.
#
# Every pair lies on a line along its step. Each line is copied out once, and then any direction,
# mask or region is the same problem in one dimension.

from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from cypix_ext.common cimport level_t
from cypix_ext.core.regions cimport Box


cdef enum:
    PADDING = 32  # invalid pixels after a line, so that vector loops need no tail


# The pixels to measure: those within `box` that are valid and have the region's number.
cdef struct Region:
    const Py_ssize_t* shape  # of the image
    const uint8_t* valid  # NULL if every pixel is
    const int32_t* numbers  # each pixel's region, or NULL if there is only one
    int32_t number
    Box box
    Py_ssize_t distance  # the greatest number of steps between the pixels of a pair


# The pixels of a line from `start` to `stop`. A pair counts if it begins before `core_stop`.
cdef struct Line:
    uint8_t* valid  # 255 or 0
    uint8_t* begins  # 255 where valid and before `core_stop`
    Py_ssize_t start, core_stop, stop, distance


cdef inline Py_ssize_t longest_side(const Box* box) noexcept nogil:
    return max(box.stop[0] - box.start[0], box.stop[1] - box.start[1], box.stop[2] - box.start[2])


cdef inline double volume(const Box* box) noexcept nogil:
    cdef double planes = box.stop[0] - box.start[0]
    return planes * (box.stop[1] - box.start[1]) * (box.stop[2] - box.start[2])


cdef inline Py_ssize_t steps_within(
    const Box* box, const Py_ssize_t* at, const Py_ssize_t* step, Py_ssize_t most
) noexcept nogil:
    # How many of at, at + step, at + 2 step and so on lie in the box, up to `most`.
    cdef Py_ssize_t axis
    for axis in range(3):
        if step[axis] > 0:
            most = min(most, (box.stop[axis] - 1 - at[axis]) // step[axis] + 1)
        elif step[axis] < 0:
            most = min(most, (box.start[axis] - at[axis]) // step[axis] + 1)
    return most


cdef inline bint next_start(const Box* core, const Py_ssize_t* step, Py_ssize_t* at) noexcept nogil:
    # Move to the next pixel of the core that is not one step on from another.
    while True:
        at[2] += 1
        if (
            core.start[0] <= at[0] - step[0] < core.stop[0]
            and core.start[1] <= at[1] - step[1] < core.stop[1]
            and core.start[2] <= at[2] - step[2] < core.stop[2]
        ):
            at[2] = core.stop[2] + step[2]
        if at[2] < core.stop[2]:
            return True
        at[1], at[2] = at[1] + 1, core.start[2] - 1
        if at[1] == core.stop[1]:
            at[0], at[1] = at[0] + 1, core.start[1]
            if at[0] == core.stop[0]:
                return False


cdef inline bint read_line(
    const level_t* image, const Region* region, const Box* core, const Py_ssize_t* at,
    const Py_ssize_t* step, level_t* levels, Line* result,
) noexcept nogil:
    # Copy out the line from `at`, less its invalid ends. False if no pair begins in the core.
    cdef Line line = result[0]
    cdef Py_ssize_t x, first = (at[0] * region.shape[1] + at[1]) * region.shape[2] + at[2]
    cdef Py_ssize_t stride = (step[0] * region.shape[1] + step[1]) * region.shape[2] + step[2]
    cdef const uint8_t* valid = region.valid
    cdef const int32_t* numbers = region.numbers
    cdef int32_t number = region.number
    line.core_stop = steps_within(core, at, step, longest_side(core))
    line.stop = steps_within(&region.box, at, step, line.core_stop + region.distance)
    for x in range(line.stop):
        levels[x] = image[first + x * stride]
        line.valid[x] = 255 * (
            (not valid or valid[first + x * stride] != 0)
            & (not numbers or numbers[first + x * stride] == number)
        )
    line.start = 0
    while line.start < line.core_stop and not line.valid[line.start]:
        line.start += 1
    if line.start == line.core_stop:
        return False
    while not line.valid[line.stop - 1]:
        line.stop -= 1
    line.core_stop = min(line.core_stop, line.stop)
    line.distance = min(region.distance, line.stop - line.start - 1)
    for x in range(line.core_stop):
        line.begins[x] = line.valid[x]
    memset(line.begins + line.core_stop, 0, PADDING)
    memset(line.valid + line.stop, 0, PADDING)
    result[0] = line
    return line.distance > 0

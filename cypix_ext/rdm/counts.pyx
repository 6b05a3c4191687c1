# Run difference counts of images, regions and volumes, and their features.
# Also built for AVX2.
#
# Every pair lies on a line along its step. Each line is copied out once, and then any direction,
# mask or region is the same problem in one dimension.

from libc.math cimport NAN
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t
from libc.stdlib cimport abs
from libc.string cimport memset

from cypix_ext.common cimport level_t, portable_log2

ctypedef fused owner_t:
    int8_t
    int32_t

# The columns of a support. Its box is (plane, row, column) of the start, and then of the stop.
cdef enum:
    OWNER, DISTANCE, SLIDES, FIRST_CORE, END_CORE, BOX

cdef enum:
    PADDING = 32  # invalid pixels after a line, so that vector loops need no tail
    BLOCK = 32  # levels whose running sums fit in vector registers
    GROUP = 64  # differences that share one flag of `Vectors.met`
    MOST_GROUPS = 1024  # of 16-bit differences

# The pixels of a line from `start` to `stop`. A pair counts if it begins before `core_stop`.
cdef struct Line:
    uint8_t* valid  # 255 or 0
    uint8_t* begins  # valid, and before core_stop
    Py_ssize_t start, core_stop, stop, distance

# The three vectors before they are divided by the number of pairs. With 16-bit levels, `met` flags
# the differences that occur, so that a small support need not visit them all.
cdef struct Vectors:
    int64_t* dgd
    int64_t* dad
    int64_t* dod
    uint8_t* met

# Pairs of levels that are not yet in the vectors, for `pixels` first pixels. The cells are
# [block of second levels][first level, or none][count or sum of distances][level in the block].
cdef struct Joint:
    uint32_t* cells
    Py_ssize_t bins, pixels, capacity


cdef inline void count_matrix(
    const level_t* levels, Line line, Py_ssize_t bins, int64_t* matrix
) noexcept nogil:
    cdef Py_ssize_t r, x
    for r in range(1, line.distance + 1):
        for x in range(line.start, min(line.core_stop, line.stop - r)):
            matrix[abs(levels[x] - levels[x + r])] += line.valid[x] & line.valid[x + r] & 1
        matrix += bins


cdef inline void count_vectors(const level_t* levels, Line line, Vectors sums) noexcept nogil:
    cdef Py_ssize_t r, x
    cdef int64_t g, pair, total
    for r in range(1, line.distance + 1):
        total = 0
        for x in range(line.start, min(line.core_stop, line.stop - r)):
            pair = line.valid[x] & line.valid[x + r] & 1
            g = abs(levels[x] - levels[x + r])
            sums.dgd[g] += pair
            sums.dad[g] += pair * r
            total += pair * g
            if level_t is not uint8_t:
                sums.met[<size_t>g // GROUP] = 1
        sums.dod[r - 1] += total


cdef inline void sum_differences(const uint8_t* levels, Line line, int64_t* dod) noexcept nogil:
    # Written as a sum of absolute differences of bytes, which is one instruction a vector.
    cdef Py_ssize_t r, x, padded
    cdef uint8_t pair, first, second
    cdef int total
    for r in range(1, line.distance + 1):
        padded = (min(line.core_stop, line.stop - r) - line.start + PADDING - 1) & -PADDING
        total = 0
        for x in range(line.start, line.start + padded):
            pair = line.begins[x] & line.valid[x + r]
            first = levels[x] & pair
            second = levels[x + r] & pair
            total += abs(first - second)
        dod[r - 1] += total


cdef void flush(Joint* joint, Vectors sums) noexcept nogil:
    cdef Py_ssize_t i, j, cell
    for i in range(joint.bins):
        for j in range(joint.bins):
            cell = 2 * BLOCK * (j // BLOCK * (joint.bins + 1) + i) + j % BLOCK
            sums.dgd[abs(<int>(i - j))] += joint.cells[cell]
            sums.dad[abs(<int>(i - j))] += joint.cells[cell + BLOCK]
            joint.cells[cell] = joint.cells[cell + BLOCK] = 0
    joint.pixels = 0


cdef inline void slide_block(
    const uint8_t* levels, Line line, Py_ssize_t start, Py_ssize_t stop, int32_t lowest,
    int32_t no_level, uint32_t* cells,
) noexcept nogil:
    # Walk backwards, keeping for BLOCK levels the number of pixels within reach ahead and the sum
    # of their distances. A pixel then costs the same whatever the distance.
    cdef uint32_t ahead[BLOCK]
    cdef uint32_t distances[BLOCK]
    cdef int32_t j, entering, leaving
    cdef uint32_t gone, reach = <uint32_t>line.distance
    cdef uint32_t* row
    cdef Py_ssize_t x
    for j in range(BLOCK):
        ahead[j] = distances[j] = 0
    for x in range(stop, min(stop + line.distance, line.stop)):
        j = levels[x] - lowest
        if line.valid[x] and 0 <= j < BLOCK:
            ahead[j] += 1
            distances[j] += <uint32_t>(x - stop + 1)
    for x in range(stop - 1, start - 1, -1):
        entering = levels[x] if line.valid[x] else no_level
        leaving = no_level
        if x + line.distance < line.stop and line.valid[x + line.distance]:
            leaving = levels[x + line.distance]
        row = cells + 2 * BLOCK * entering
        entering -= lowest
        leaving -= lowest
        for j in range(BLOCK):
            row[j] += ahead[j]
            row[BLOCK + j] += distances[j]
            gone = -<uint32_t>(j == leaving)
            ahead[j] += <uint32_t>(j == entering) + gone
            distances[j] += ahead[j] - (reach & gone)


cdef inline void slide(
    const uint8_t* levels, Line line, Joint* joint, Vectors sums
) noexcept nogil:
    # A line's DGD and DAD, by way of the joint counts, which are flushed before they can overflow.
    cdef Py_ssize_t x, block, stop, start = line.start
    cdef uint8_t least = 255, most = 0
    for x in range(line.start, line.stop):
        least, most = min(least, levels[x]), max(most, levels[x])
    while start < line.core_stop:
        stop = start + min(line.core_stop - start, joint.capacity - joint.pixels)
        for block in range(least // BLOCK, most // BLOCK + 1):
            slide_block(
                levels, line, start, stop, <int32_t>block * BLOCK, <int32_t>joint.bins,
                joint.cells + 2 * BLOCK * block * (joint.bins + 1),
            )
        joint.pixels += stop - start
        if joint.pixels == joint.capacity:
            flush(joint, sums)
        start = stop


cdef inline Py_ssize_t steps_within(
    const Py_ssize_t* box, const Py_ssize_t* at, const Py_ssize_t* step, Py_ssize_t most
) noexcept nogil:
    # How many of at, at + step, at + 2 step and so on lie in the box, up to `most`.
    cdef Py_ssize_t axis
    for axis in range(3):
        if step[axis] > 0:
            most = min(most, (box[3 + axis] - 1 - at[axis]) // step[axis] + 1)
        elif step[axis] < 0:
            most = min(most, (box[axis] - at[axis]) // step[axis] + 1)
    return most


cdef inline bint next_start(
    const Py_ssize_t* core, const Py_ssize_t* step, Py_ssize_t* at
) noexcept nogil:
    # Move to the next pixel of the core that is not one step on from another.
    while True:
        at[2] += 1
        if (
            core[0] <= at[0] - step[0] < core[3]
            and core[1] <= at[1] - step[1] < core[4]
            and core[2] <= at[2] - step[2] < core[5]
        ):
            at[2] = core[5] + step[2]
        if at[2] < core[5]:
            return True
        at[1], at[2] = at[1] + 1, core[2] - 1
        if at[1] == core[4]:
            at[0], at[1] = at[0] + 1, core[1]
            if at[0] == core[3]:
                return False


cdef inline Py_ssize_t dot(const Py_ssize_t* a, const Py_ssize_t* b) noexcept nogil:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


cdef inline bint read_line(
    const level_t[:, :, ::1] image, const owner_t[:, :, :] owners, const Py_ssize_t* support,
    const Py_ssize_t* core, const Py_ssize_t* at, const Py_ssize_t* step, level_t* levels,
    Line* result,
) noexcept nogil:
    # Copy out the line from `at`, less its invalid ends. False if no pair begins in the core.
    cdef Line line = result[0]
    cdef const char* level = <const char*>&image[at[0], at[1], at[2]]
    cdef const char* owner = <const char*>&owners[at[0], at[1], at[2]]
    cdef Py_ssize_t level_stride = dot(step, image.strides)
    cdef Py_ssize_t owner_stride = dot(step, owners.strides)
    cdef Py_ssize_t x, wanted = support[OWNER]
    line.core_stop = steps_within(core, at, step, core[3] + core[4] + core[5])
    line.stop = steps_within(support + BOX, at, step, line.core_stop + support[DISTANCE])
    for x in range(line.stop):
        levels[x] = (<const level_t*>(level + x * level_stride))[0]
        line.valid[x] = 255 * ((<const owner_t*>(owner + x * owner_stride))[0] == wanted)
    line.start = 0
    while line.start < line.core_stop and not line.valid[line.start]:
        line.start += 1
    if line.start == line.core_stop:
        return False
    while not line.valid[line.stop - 1]:
        line.stop -= 1
    line.core_stop = min(line.core_stop, line.stop)
    line.distance = min(support[DISTANCE], line.stop - line.start - 1)
    for x in range(line.core_stop):
        line.begins[x] = line.valid[x]
    memset(line.begins + line.core_stop, 0, PADDING)
    memset(line.valid + line.stop, 0, PADDING)
    result[0] = line
    return line.distance > 0


cdef void take_features(
    Vectors sums, const double[::1] weights, Py_ssize_t distance, double* out
) noexcept nogil:
    # lde, sharpness, smg, smo and ldel, or NaN without pairs. The vectors are left as zeros.
    cdef Py_ssize_t j, group, bins = weights.shape[0]
    cdef double pairs = 0, lde = 0, sharpness = 0, smg = 0, smo = 0, ldel = 0, g, dgd, dod
    for group in range((bins - 1) // GROUP + 1):
        if sums.met and not sums.met[group]:
            continue
        for j in range(group * GROUP, min((group + 1) * GROUP, bins)):
            g, dgd = j, sums.dgd[j]
            pairs += dgd
            lde += dgd * weights[j]
            sharpness += dgd * (g * g * g)
            smg += dgd * dgd
            ldel += sums.dad[j] * (g * g)
            sums.dgd[j] = sums.dad[j] = 0
    if sums.met:
        memset(sums.met, 0, (bins - 1) // GROUP + 1)
    for j in range(distance):
        dod = sums.dod[j]
        smo += dod * dod
        sums.dod[j] = 0
    pairs = pairs if pairs > 0 else NAN
    out[0] = lde / pairs
    out[1] = sharpness / pairs
    out[2] = smg / (pairs * pairs)
    out[3] = smo / (pairs * pairs)
    out[4] = ldel / pairs


def count(
    const level_t[:, :, ::1] image not None, const owner_t[:, :, :] owners not None,
    const Py_ssize_t[:, ::1] supports not None, const Py_ssize_t[:, ::1] cores not None,
    const Py_ssize_t[:, ::1] steps not None, Py_ssize_t bins, bint matrix,
    level_t[::1] levels not None, uint8_t[:, ::1] flags not None,
    uint32_t[::1] joint_cells not None, int64_t[:, :, ::1] counts not None,
    const double[::1] weights, double[:, :, ::1] features,
):
    """Add the pairs that begin in each support's cores to `counts[support, step]`.

    That is a flat (distance, difference) matrix, or else DGD, DAD and DOD end to end. Steps are
    pooled if `counts` has room for one only. `levels` and `flags` hold a padded line.

    Given `weights`, fill `features[support, step]` instead, with one row of `counts` as scratch.
    """
    cdef Py_ssize_t i, k, c, reach
    cdef Py_ssize_t at[3]
    cdef const Py_ssize_t* support
    cdef const Py_ssize_t* core
    cdef uint8_t met[MOST_GROUPS]
    cdef Vectors sums = Vectors(NULL, NULL, NULL, NULL)
    cdef bint describes = weights is not None
    cdef Py_ssize_t outputs = features.shape[1] if describes else counts.shape[1]
    cdef Line line = Line(&flags[0, 0], &flags[1, 0], 0, 0, 0, 0)
    cdef Joint joint = Joint(&joint_cells[0], bins, 0, 0)
    with nogil:
        if level_t is not uint8_t:
            sums.met = <uint8_t*>memset(met, 0, sizeof(met))
        for i in range(supports.shape[0]):
            support = &supports[i, 0]
            reach = support[DISTANCE]
            joint.capacity = 0xFFFFFFFFLL // (<int64_t>reach * (reach + 1) // 2)
            for k in range(steps.shape[0]):
                sums.dgd = &counts[0, 0, 0] if describes else &counts[i, k % outputs, 0]
                if not matrix:
                    sums.dad, sums.dod = sums.dgd + bins, sums.dgd + 2 * bins
                for c in range(support[FIRST_CORE], support[END_CORE]):
                    core = &cores[c, 0]
                    at[0], at[1], at[2] = core[0], core[1], core[2] - 1
                    while next_start(core, &steps[k, 0], at):
                        if not read_line(
                            image, owners, support, core, at, &steps[k, 0], &levels[0], &line
                        ):
                            continue
                        if matrix:
                            count_matrix(&levels[0], line, bins, sums.dgd)
                        elif level_t is uint8_t and support[SLIDES]:
                            slide(<uint8_t*>&levels[0], line, &joint, sums)
                            sum_differences(<uint8_t*>&levels[0], line, sums.dod)
                        else:
                            count_vectors(&levels[0], line, sums)
                if joint.pixels:
                    flush(&joint, sums)
                if describes and (outputs > 1 or k == steps.shape[0] - 1):
                    take_features(sums, weights, reach, &features[i, k % outputs, 0])


def lde_weights(double[::1] weights not None):
    """ln(2 / g) for each difference g, and 0 for g = 0."""
    cdef Py_ssize_t g
    with nogil:
        weights[0] = 0
        for g in range(1, weights.shape[0]):
            weights[g] = (1 - portable_log2(g)) * 0.6931471805599453


def features(
    int64_t[:, ::1] vectors not None, const double[::1] weights not None,
    double[:, ::1] out not None,
):
    """The five features of each row of DGD, DAD and DOD, which is left as zeros."""
    cdef Py_ssize_t i, bins = weights.shape[0]
    cdef int64_t* dgd
    with nogil:
        for i in range(vectors.shape[0]):
            dgd = &vectors[i, 0]
            take_features(
                Vectors(dgd, dgd + bins, dgd + 2 * bins, NULL), weights,
                vectors.shape[1] - 2 * bins, &out[i, 0],
            )

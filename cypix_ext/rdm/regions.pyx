# Run differences of regions and of slices of a large image, and their features.
# Also built for AVX2.
#
# Arguments that the functions share:
#
# levels, valid   By (plane, row, column). `valid` is None if every pixel is.
# runs, first_run As in `Regions`.
# chosen          The numbers of the regions to measure. Each has a row of the result.
# numbers         Each pixel's region, or None if the image is one region.
# steps           (plane, row, column) by matrix, and by step that is pooled into that matrix.
# distance, bins  The greatest number of steps in a pair, and the number of levels.
# as_matrix       Whether a row of counts is a flat (distance, difference) matrix. Otherwise it is
#                 DGD, DAD and DOD end to end, before they are divided by the number of pairs.

from libc.math cimport NAN
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from cypix_ext.common cimport level_t, portable_log2
from cypix_ext.core.regions cimport Box, Run, area_of, bounding_box
from cypix_ext.core.scratch cimport reserve, reserve_zeros
from cypix_ext.rdm.counting cimport (
    BLOCK,
    GROUP,
    Counts,
    Joint,
    count_pairs,
    flush,
    slide,
    sum_differences,
)
from cypix_ext.rdm.lines cimport PADDING, Line, Region, longest_side, next_start, read_line, volume

FEATURE_NAMES = ("lde", "sharpness", "smg", "smo", "ldel")  # as `take_features` writes them


cdef enum:
    LONGEST_SLIDE = 65535  # a longer line could overflow the sliding method's 32-bit sums


# Rough nanoseconds to read a pixel, to start a line, to count a pair and to slide a block.
cpdef enum:
    PIXEL_TIME = 2
    LINE_TIME = 40
    PAIR_TIME = 2
    BLOCK_TIME = 5


# How a region is best counted. The choice changes no result.
cdef struct Plan:
    Box box
    Py_ssize_t distance
    bint slides
    bint by_run  # a scattered region is read run by run, so that it does not cost its bounding box
    double nanoseconds  # a step


cdef struct Counter:
    Region region
    bint slides
    Line line
    void* line_levels
    Joint joint
    Counts counts


cdef Plan plan_box(Box box, Py_ssize_t distance, Py_ssize_t bins, bint as_matrix) noexcept nogil:
    cdef Py_ssize_t longest = longest_side(&box)
    distance = min(distance, max(longest - 1, 1))
    cdef double reach = <double>distance / <double>LONGEST_SLIDE
    cdef double flushes = 1 / volume(&box) + reach * reach, direct = PAIR_TIME * distance
    cdef double sliding = (
        BLOCK_TIME * ((bins + BLOCK - 1) // BLOCK) + distance / 16.0 + 2 * flushes * bins * bins
    )
    cdef Plan plan
    plan.box, plan.distance, plan.by_run = box, distance, False
    plan.slides = sliding < direct and bins <= 256 and longest <= LONGEST_SLIDE and not as_matrix
    plan.nanoseconds = volume(&box) * (PIXEL_TIME + (sliding if plan.slides else direct))
    return plan


cdef Plan plan_region(
    const Run* runs, Py_ssize_t count, Py_ssize_t distance, Py_ssize_t bins, bint as_matrix
) noexcept nogil:
    cdef Plan plan = plan_box(bounding_box(runs, count), distance, bins, as_matrix)
    cdef double area = area_of(runs, count)
    cdef double by_run = area * (LINE_TIME + <double>plan.distance * (PIXEL_TIME + PAIR_TIME))
    if by_run < plan.nanoseconds:
        plan.slides, plan.by_run, plan.nanoseconds = False, True, by_run
    return plan


cdef inline Box whole_box(const Py_ssize_t* shape) noexcept nogil:
    cdef Box box
    for axis in range(3):
        box.start[axis], box.stop[axis] = 0, shape[axis]
    return box


cdef int prepare_counter(
    Counter* counter, list owner, const Py_ssize_t* shape, const uint8_t[:, :, ::1] valid,
    Py_ssize_t longest_line, Py_ssize_t bins,
) except -1:
    cdef Py_ssize_t room = longest_line + PADDING, joint = bins if bins <= 256 else 0
    counter.region.shape, counter.region.numbers = shape, NULL
    counter.region.valid = NULL if valid is None else <uint8_t*>&valid[0, 0, 0]
    counter.line.valid = <uint8_t*>reserve_zeros(owner, 2 * room)
    counter.line.begins = counter.line.valid + room
    counter.line_levels = reserve_zeros(owner, 2 * room)
    counter.joint = Joint(NULL, bins, 0, 0)
    counter.joint.cells = <uint32_t*>reserve(owner, joint_bytes(joint))
    counter.joint.pixels = -1  # not yet cleared, as many calls never slide
    counter.counts.met = <uint8_t*>reserve_zeros(owner, bins // GROUP + 1)
    counter.counts.bins = bins
    return 0


cdef inline size_t joint_bytes(Py_ssize_t bins) noexcept nogil:
    return 2 * (bins + 1) * (bins + BLOCK) * sizeof(uint32_t)


cdef inline void follow_plan(Counter* counter, const Plan* plan) noexcept nogil:
    counter.region.box, counter.region.distance = plan.box, plan.distance
    counter.slides = plan.slides
    counter.joint.capacity = 0xFFFFFFFFLL // (<int64_t>plan.distance * (plan.distance + 1) // 2)
    if plan.slides and counter.joint.pixels < 0:
        memset(counter.joint.cells, 0, joint_bytes(counter.joint.bins))
        counter.joint.pixels = 0


cdef inline void aim(Counts* counts, int64_t* row, bint as_matrix) noexcept nogil:
    counts.matrix = row if as_matrix else NULL
    if not as_matrix:
        counts.dgd, counts.dad, counts.dod = row, row + counts.bins, row + 2 * counts.bins


cdef void count_core(
    Counter* counter, const level_t* image, Box core, const Py_ssize_t* step
) noexcept nogil:
    # Add the region's pairs along one step that begin in `core`.
    cdef level_t* levels = <level_t*>counter.line_levels
    cdef Line line = counter.line
    cdef Py_ssize_t at[3]
    at[0], at[1], at[2] = core.start[0], core.start[1], core.start[2] - 1
    while next_start(&core, step, at):
        if not read_line(image, &counter.region, &core, at, step, levels, &line):
            continue
        if level_t is uint8_t and counter.slides:
            slide(<uint8_t*>levels, line, &counter.joint, counter.counts)
            sum_differences(<uint8_t*>levels, line, counter.counts.dod)
        else:
            count_pairs(levels, line, counter.counts)
    if counter.joint.pixels > 0:
        flush(&counter.joint, counter.counts)


cdef void take_features(
    Counts counts, bint all_met, const double* weights, Py_ssize_t distance, double* out
) noexcept nogil:
    # lde, sharpness, smg, smo and ldel, or NaN without pairs. The vectors are left as zeros.
    cdef Py_ssize_t j, group
    cdef double pairs = 0, lde = 0, sharpness = 0, smg = 0, smo = 0, ldel = 0, g, dgd, dod
    for group in range((counts.bins - 1) // GROUP + 1):
        if not all_met:
            if not counts.met[group]:
                continue
            counts.met[group] = 0
        for j in range(group * GROUP, min((group + 1) * GROUP, counts.bins)):
            g, dgd = j, counts.dgd[j]
            pairs += dgd
            lde += dgd * weights[j]
            sharpness += dgd * (g * g * g)
            smg += dgd * dgd
            ldel += counts.dad[j] * (g * g)
            counts.dgd[j] = counts.dad[j] = 0
    for j in range(distance):
        dod = counts.dod[j]
        smo += dod * dod
        counts.dod[j] = 0
    pairs = pairs if pairs > 0 else NAN
    out[0] = lde / pairs
    out[1] = sharpness / pairs
    out[2] = smg / (pairs * pairs)
    out[3] = smo / (pairs * pairs)
    out[4] = ldel / pairs


def estimate_times(
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    *, Py_ssize_t distance, Py_ssize_t bins, bint as_matrix, double[::1] out not None,
):
    """Fill `out` with the rough nanoseconds of one step of each region."""
    cdef Py_ssize_t k
    with nogil:
        for k in range(out.shape[0]):
            out[k] = plan_region(
                <const Run*>&runs[first_run[k], 0], first_run[k + 1] - first_run[k], distance, bins,
                as_matrix,
            ).nanoseconds


def pixel_time(shape, *, Py_ssize_t distance, Py_ssize_t bins, bint as_matrix):
    """The rough nanoseconds of one step for each pixel of an image of `shape`, with three axes."""
    cdef Py_ssize_t sides[3]
    sides[0], sides[1], sides[2] = shape
    cdef Box box = whole_box(sides)
    return plan_box(box, distance, bins, as_matrix).nanoseconds / volume(&box)


def measure_regions(
    const level_t[:, :, ::1] levels not None, const uint8_t[:, :, ::1] valid,
    const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
    const Py_ssize_t[::1] chosen not None,
    *, const int32_t[:, :, ::1] numbers, const Py_ssize_t[:, :, ::1] steps not None,
    Py_ssize_t distance, Py_ssize_t bins, bint as_matrix, int64_t[:, :, ::1] counts=None,
    const double[::1] weights=None, double[:, :, ::1] features=None,
):
    """Add to `counts`, by (region, matrix, cell), or else fill `features` likewise.

    Features need the `weights` of `lde_weights`.
    """
    cdef Counter counter
    cdef Box core, image = whole_box(&levels.shape[0])
    cdef Plan plan
    cdef const Run* own
    cdef Py_ssize_t row, count, k, s, r
    cdef bint describes = counts is None
    cdef list owner = []
    prepare_counter(&counter, owner, &levels.shape[0], valid, longest_side(&image), bins)
    if numbers is not None:
        counter.region.numbers = <int32_t*>&numbers[0, 0, 0]
    if describes:
        aim(&counter.counts, <int64_t*>reserve_zeros(owner, 8 * (2 * bins + distance)), False)
    with nogil:
        for row in range(chosen.shape[0]):
            counter.region.number = <int32_t>chosen[row]
            own = <const Run*>&runs[first_run[chosen[row]], 0]
            count = first_run[chosen[row] + 1] - first_run[chosen[row]]
            plan = plan_region(own, count, distance, bins, as_matrix)
            follow_plan(&counter, &plan)
            for k in range(steps.shape[0]):
                if not describes:
                    aim(&counter.counts, &counts[row, k, 0], as_matrix)
                for s in range(steps.shape[1]):
                    for r in range(count if plan.by_run else 1):
                        core = bounding_box(own + r, 1) if plan.by_run else plan.box
                        count_core(&counter, &levels[0, 0, 0], core, &steps[k, s, 0])
                if describes:
                    take_features(
                        counter.counts, level_t is uint8_t, &weights[0], plan.distance,
                        &features[row, k, 0],
                    )


def count_slice(
    const level_t[:, :, ::1] levels not None, const uint8_t[:, :, ::1] valid, core,
    *, const Py_ssize_t[::1] step not None, Py_ssize_t distance, Py_ssize_t bins, bint as_matrix,
    int64_t[::1] out not None,
):
    """Add to a row of counts the image's pairs along `step` that begin in `core`, three slices."""
    cdef Counter counter
    cdef Box box
    cdef Plan plan = plan_box(whole_box(&levels.shape[0]), distance, bins, as_matrix)
    cdef list owner = []
    for axis in range(3):
        box.start[axis], box.stop[axis] = core[axis].start, core[axis].stop
    prepare_counter(&counter, owner, &levels.shape[0], valid, longest_side(&box) + distance, bins)
    with nogil:
        follow_plan(&counter, &plan)
        aim(&counter.counts, &out[0], as_matrix)
        count_core(&counter, &levels[0, 0, 0], box, &step[0])


def describe_vectors(
    int64_t[::1] vectors not None, const double[::1] weights not None, double[::1] out not None
):
    """Fill `out` with the five features of DGD, DAD and DOD, which are left as zeros."""
    cdef Counts counts
    counts.bins = weights.shape[0]
    with nogil:
        aim(&counts, &vectors[0], False)
        take_features(counts, True, &weights[0], vectors.shape[0] - 2 * counts.bins, &out[0])


def lde_weights(double[::1] weights not None):
    """Fill `weights` with ln(2 / g) for each difference g, and 0 for g = 0."""
    cdef Py_ssize_t g
    with nogil:
        weights[0] = 0
        for g in range(1, weights.shape[0]):
            weights[g] = (1 - portable_log2(g)) * 0.6931471805599453

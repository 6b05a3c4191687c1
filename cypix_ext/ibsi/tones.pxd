# The neighbourhood grey tone difference matrix (NGTDM) of a patch, and its features.

from libc.math cimport fabs
from libc.stdint cimport int32_t

from cypix_ext.ibsi.patch cimport CHUNK, LevelList, Patch

cdef enum:
    COUNT_SHIFT = 24  # the levels of 27 pixels add up to less than 2 to this power
    TONE_FEATURES = 5
    TONE_SCRATCH = 5  # doubles for each level

# One level's row of the matrix.
cdef struct Tone:
    double pixels  # that have a neighbour
    double differences  # their sum of |level - the neighbours' mean|


cdef inline int32_t with_count(int32_t level) noexcept nogil:
    # A level, and a 1 above it unless it is 0: one sum then both adds neighbours and counts them.
    return level + (min(level, 1) << COUNT_SHIFT)


cdef inline void count_tones(const Patch* patch, Tone* tones) noexcept nogil:
    # Pixels are added in raster order, so the sums do not depend on how an image is cut in slabs.
    cdef int32_t[CHUNK + 2] columns  # sums over the 3 or 9 rows
    cdef Tone[CHUNK] added
    cdef const int32_t* levels
    cdef const int32_t* before
    cdef const int32_t* after
    cdef Py_ssize_t span, n, x, k
    cdef int32_t both, neighbours, total
    for span in range(patch.span_count):
        levels = patch.canvas + patch.spans[span].start
        n = patch.spans[span].end - patch.spans[span].start
        for x in range(n + 2):
            columns[x] = with_count(levels[x - 1])
        k = 1
        while patch.steps[k]:
            before, after, k = levels - patch.steps[k + 2], levels + patch.steps[k], k + 3
            for x in range(n + 2):
                columns[x] += with_count(before[x]) + with_count(after[x])
        for x in range(n):
            both = columns[x] + columns[x + 1] + columns[x + 2] - with_count(levels[x])
            neighbours, total = both >> COUNT_SHIFT, both & ((1 << COUNT_SHIFT) - 1)
            added[x].pixels = min(neighbours, 1)
            added[x].differences = (
                fabs(levels[x] * neighbours - total) / <int32_t>max(neighbours, 1)
            )
        for x in range(n):
            tones[levels[x]].pixels += added[x].pixels
            tones[levels[x]].differences += added[x].differences


cdef inline double ratio(double above, double below) noexcept nogil:
    return above / below if below else 0


cdef inline void describe_tones(
    Tone* tones, const LevelList* found, double* scratch, double* features
) noexcept nogil:
    # Coarseness, contrast, busyness, complexity and strength. The matrix is left empty.
    cdef double* levels = scratch
    cdef double* counts = levels + found.count
    cdef double* weighted = counts + found.count  # pixels times differences
    # Sums over each level's pairs with the later ones: unlike a single sum, they vectorise.
    cdef double* complexities = weighted + found.count
    cdef double* gaps = complexities + found.count
    cdef Py_ssize_t i, k, g = 0
    cdef double n = 0, differences = 0, level, count, weight
    cdef Tone* tone
    for k in range(found.count):
        tone = &tones[found.levels[k]]
        levels[g], counts[g] = found.levels[k], tone.pixels
        weighted[g], complexities[g], gaps[g] = tone.pixels * tone.differences, 0, 0
        g += tone.pixels > 0
        n += tone.pixels
        differences += tone.differences
        tone[0] = Tone(0, 0)

    for i in range(g):
        level, count, weight = levels[i], counts[i], weighted[i]
        for k in range(i):
            complexities[k] += (
                fabs(level - levels[k]) * (weight + weighted[k]) / (count + counts[k])
            )
        for k in range(i):
            gaps[k] += fabs(level * count - levels[k] * counts[k])

    # The sums over pairs of (i - k)^2 follow from moments, over the levels and over the pixels.
    cdef double all_weighted = 0, complexity = 0, gap = 0, shift
    cdef double shifts = 0, squares = 0, pixel_shifts = 0, pixel_squares = 0
    for k in range(g):
        all_weighted += weighted[k]
        complexity += complexities[k]
        gap += gaps[k]
        shift = levels[k] - levels[0]
        shifts += shift
        squares += shift * shift
        pixel_shifts += counts[k] * shift
        pixel_squares += counts[k] * shift * shift
    features[0] = n / all_weighted if all_weighted else 1e6
    features[1] = ratio(
        2 * (n * pixel_squares - pixel_shifts * pixel_shifts) * differences, n * n * n * g * (g - 1)
    )
    features[2] = ratio(all_weighted, 2 * gap)
    features[3] = ratio(2 * complexity, n)
    features[4] = ratio(
        2 * (g * pixel_squares - 2 * shifts * pixel_shifts + n * squares), n * differences
    )

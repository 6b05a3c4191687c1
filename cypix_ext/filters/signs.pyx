# The sign of one linear score of each pixel's neighbours: a two-class prediction in one scan.
# Also built for AVX2.
#
# Scores are estimated in a narrow type, which fills more vector lanes. Only an estimate too near
# zero to be trusted is worked out again in float64, so the signs are those of `taps.add_scores`.

from libc.math cimport NAN
from libc.stdint cimport INT16_MIN, int16_t, uint8_t, uint16_t
from libc.string cimport memchr

ctypedef fused pixel_t:
    uint8_t
    uint16_t
    float
    double

# For 8-bit pixels, fixed point: a level is 255 * (pixel - 128), and a product keeps its top half.
ctypedef fused estimate_t:
    int16_t
    float

cdef enum:
    GROUP = 5  # taps a pass: enough to keep the sum in a register, few enough for the pointers
    DOUBTFUL = 2  # in place of a sign


cdef inline bint is_valid(estimate_t level) noexcept nogil:
    if estimate_t is float:
        return level == level
    else:
        return level != INT16_MIN


cdef inline void load_row(
    const pixel_t* pixels, const uint8_t* valid, double middle, Py_ssize_t n, estimate_t* levels,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef estimate_t invalid
    if estimate_t is float:
        invalid = NAN
    else:
        invalid = INT16_MIN
    for x in range(n):
        if estimate_t is int16_t:
            levels[x] = <int16_t>(255 * (pixels[x] - 128))
        elif pixel_t is uint16_t:
            levels[x] = <float>pixels[x] - <float>middle
        else:
            levels[x] = <float>(pixels[x] - middle)
    if valid:
        for x in range(n):
            levels[x] = levels[x] if valid[x] else invalid


cdef inline estimate_t term(
    estimate_t weight, estimate_t level, estimate_t centre, bint masked,
) noexcept nogil:
    if masked:
        level = level if is_valid(level) else centre
    if estimate_t is float:
        return weight * level
    else:
        return <int16_t>((weight * level) >> 16)


cdef inline void add_group(
    estimate_t** rows, estimate_t* weights, estimate_t* centres, bint masked, Py_ssize_t n,
    estimate_t* before, estimate_t* after,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef estimate_t* a = rows[0]
    cdef estimate_t* b = rows[1]
    cdef estimate_t* c = rows[2]
    cdef estimate_t* d = rows[3]
    cdef estimate_t* e = rows[4]
    cdef estimate_t wa = weights[0], wb = weights[1], wc = weights[2], wd = weights[3]
    cdef estimate_t we = weights[4], centre
    for x in range(n):
        centre = centres[x] if masked else 0
        after[x] = (
            (before[x] + term(wa, a[x], centre, masked))
            + (term(wb, b[x], centre, masked) + term(wc, c[x], centre, masked))
            + (term(wd, d[x], centre, masked) + term(we, e[x], centre, masked))
        )


cdef inline void signs_row(
    estimate_t* sums, estimate_t* centres, estimate_t doubt, Py_ssize_t n, uint8_t* signs,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef estimate_t least = -doubt
    cdef bint unsure
    for x in range(n):
        unsure = (sums[x] <= doubt) & (sums[x] >= least) & is_valid(centres[x])
        signs[x] = DOUBTFUL if unsure else <uint8_t>(sums[x] > 0)


def positive_scores(
    const pixel_t[:, :] image not None, const uint8_t[:, ::1] valid,
    const Py_ssize_t[:, ::1] offsets not None, const double[::1] weights not None, double bias,
    double middle, estimate_t[::1] rough not None, double rough_bias, double doubt,
    estimate_t[:, ::1] scratch not None, uint8_t[:, :] signs not None,
):
    """signs = whether `bias` plus the weighted neighbours is positive.

    `rough` are the weights of levels about `middle`, padded with zeros to whole groups, and their
    score errs by at most `doubt`. `scratch` has a row for each row of a window, and two more.
    """
    cdef Py_ssize_t n = signs.shape[1], side = image.shape[1] - n + 1, half = side // 2
    cdef Py_ssize_t y, x, tap, group, first, i, row, column, count = offsets.shape[0]
    cdef estimate_t* rows[GROUP]
    cdef estimate_t* start = &scratch[side, 0]
    cdef estimate_t* sums = &scratch[side + 1, 0]
    cdef estimate_t* centres
    cdef estimate_t* before
    cdef const uint8_t* valid_row = NULL
    cdef uint8_t* line
    cdef uint8_t* found
    cdef bint masked = valid is not None
    cdef double score
    with nogil:
        for x in range(n):
            start[x] = <estimate_t>rough_bias
        for y in range(1 - side, signs.shape[0]):
            row = y + side - 1
            if masked:
                valid_row = &valid[row, 0]
            load_row(&image[row, 0], valid_row, middle, image.shape[1], &scratch[row % side, 0])
            if y < 0:
                continue
            centres = &scratch[(y + half) % side, half]
            for group in range(rough.shape[0] // GROUP):
                first = group * GROUP
                for i in range(GROUP):
                    tap = min(first + i, count - 1)
                    rows[i] = &scratch[(y + half + offsets[tap, 0]) % side, half + offsets[tap, 1]]
                before = sums if first else start
                if masked:  # a constant gives each case a loop of its own
                    add_group(rows, &rough[first], centres, True, n, before, sums)
                else:
                    add_group(rows, &rough[first], centres, False, n, before, sums)
            line = &signs[y, 0]
            signs_row(sums, centres, <estimate_t>doubt, n, line)
            found = <uint8_t*>memchr(line, DOUBTFUL, n)
            while found:
                x, score = found - line, 0
                for tap in range(count):
                    row, column = y + half + offsets[tap, 0], x + half + offsets[tap, 1]
                    if masked and not valid[row, column]:
                        row, column = y + half, x + half
                    score += weights[tap] * image[row, column]
                line[x] = bias + score > 0
                found = <uint8_t*>memchr(found, DOUBTFUL, n - x)

# Local binary patterns on a ring, and the ring's other statistics.
# Also built for AVX2.
# Also built for AVX-512.
#
# Each function takes a `Source` and a `Ring` of cypix/features/lbp/, and fills arrays of the shape
# of the source's core. If the source marks invalid pixels, their results may be left unwritten.
# Thresholds are float64 arrays of that shape too.

from libc.math cimport INFINITY, fabs, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t, uint32_t
from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve
from cypix_ext.lbp.mappings cimport RI, RIU2, U2, UNMAPPED, Mapping, apply_mapping, riu2, word_t
from cypix_ext.lbp.ring cimport (
    MOST_POINTS, RUN, WEIGHT_BITS, Completed, Magnitudes, Ring, Run, Signs, Ternary, lanes,
    next_run, open_ring, ring_samples, sweep,
)
from cypix_ext.lbp.rows cimport (
    Rows, is_fixed_point, move_to, open_rows, row_at, sample_t, whole_blocks,
)

ctypedef fused code_t:
    uint8_t
    uint16_t
    uint32_t

cdef enum:
    EXTENDED_POINTS = 8

cdef enum Operator:
    PATTERNS, TERNARY, COMPLETED, EXTENDED, MAGNITUDES, VARIANCES, CONTRASTS

cdef struct Plane:  # an array over the core, whose columns are adjacent
    char* start
    Py_ssize_t stride, itemsize

cdef struct Job:
    Operator operation
    Ring ring
    Py_ssize_t height
    Plane out
    Mapping mapping
    Plane lower, thresholds  # of ternary and completed patterns
    Ring inner  # of extended patterns, as are `centres`
    Rows centres
    void* samples  # room for RUN samples of each point

MAX_POINTS = MOST_POINTS
MEDIAN_POINTS = EXTENDED_POINTS
UNIT_WEIGHT = 1 << WEIGHT_BITS
MAPPINGS = {None: UNMAPPED, "ri": RI, "u2": U2, "riu2": RIU2}


def patterns(source, ring, mapping, codes):
    """The codes of `sample >= centre`, in any unsigned type that holds them."""
    cdef Job job
    job.mapping = MAPPINGS[mapping]
    fill(&job, PATTERNS, source, ring, codes)


def ternary_patterns(source, ring, mapping, thresholds, upper, lower):
    """The codes of `sample - centre >= threshold`, and those of `centre - sample >= threshold`."""
    cdef Job job
    job.mapping, job.thresholds, job.lower = MAPPINGS[mapping], plane(thresholds), plane(lower)
    fill(&job, TERNARY, source, ring, upper)


def completed_patterns(source, ring, thresholds, codes):
    """CLBP's (P + 2) riu2(sample >= centre) + riu2(abs(sample - centre) >= threshold), uint16."""
    cdef Job job
    job.thresholds = plane(thresholds)
    fill(&job, COMPLETED, source, ring, codes)


def extended_patterns(centres, source, ring, inner_source, inner_ring, codes):
    """MRELBP's 10 riu2(sample >= ring mean) + riu2(sample >= inner sample), on 8 points, uint8."""
    cdef Job job
    cdef list owner = []
    open_rows(&job.centres, owner, centres, 0)
    open_ring(&job.inner, owner, inner_source, inner_ring)
    fill(&job, EXTENDED, source, ring, codes)


def magnitudes(source, ring, sums):
    """The sum of abs(sample - centre) over the ring, as float64."""
    cdef Job job
    fill(&job, MAGNITUDES, source, ring, sums)


def variances(source, ring, result):
    """The variance of the ring, as float32."""
    cdef Job job
    fill(&job, VARIANCES, source, ring, result)


def contrasts(source, ring, result):
    """The mean of the samples that are at least the centre, less that of the others, as float32."""
    cdef Job job
    fill(&job, CONTRASTS, source, ring, result)


def reaches(const double[:, :] pixels not None, double size):
    """Whether any pixel's absolute value is at least `size`."""
    cdef Py_ssize_t y, x
    cdef const double* row
    cdef int64_t found = 0
    with nogil:
        for y in range(pixels.shape[0]):
            row = &pixels[y, 0]
            for x in range(pixels.shape[1]):
                found += fabs(row[x]) >= size
    return found > 0


def are_whole(const double[:, :] pixels not None):
    """Whether all pixels but NaN are whole numbers of 32 bits."""
    cdef Py_ssize_t y, x
    cdef const double* row
    cdef double rounder = 3 * 2.0**51  # a sum with this has no fraction
    cdef int64_t others = 0
    with nogil:
        for y in range(pixels.shape[0]):
            row = &pixels[y, 0]
            for x in range(pixels.shape[1]):
                others += (fabs(row[x] + rounder - rounder - row[x]) > 0) | (fabs(row[x]) > 2.0**31)
            if others:
                break
    return not others


cdef Plane plane(array) except *:
    cdef const uint8_t[:, :] cells = array.view("u1")
    return Plane(<char*>&cells[0, 0], cells.strides[0], array.itemsize)


cdef inline void* place(const Plane* plane, const Run* run) noexcept nogil:
    return plane.start + run.y * plane.stride + run.left * plane.itemsize


cdef int fill(Job* job, Operator operation, source, ring, out) except -1:
    cdef list owner = []
    cdef Run run = Run(0, 0, 0, False)
    cdef const void* centres
    open_ring(&job.ring, owner, source, ring)
    job.operation, job.out, job.height = operation, plane(out), len(out)
    job.samples = reserve(owner, MOST_POINTS * RUN * sizeof(double))
    if operation == EXTENDED:
        job.ring.centres = job.inner.centres = &job.centres
    with nogil:
        while next_run(&job.ring, job.height, &run):
            if operation == EXTENDED:
                move_to(&job.centres, run.y)
                move_to(&job.inner.rows, run.y)
            centres = row_at(job.ring.centres, 0)
            if is_fixed_point(&job.ring.rows):
                fill_run(<const int32_t*>centres + run.left, job, &run)
            else:
                fill_run(<const double*>centres + run.left, job, &run)
    return 0


cdef void fill_run(const sample_t* centres, const Job* job, const Run* run) noexcept nogil:
    if job.operation == PATTERNS:
        pattern_run(centres, job, run)
    elif job.operation == TERNARY:
        ternary_run(centres, job, run)
    elif job.operation == COMPLETED:
        completed_run(centres, job, run)
    elif job.operation == MAGNITUDES:
        magnitude_run(centres, job, run)
    else:
        ring_samples(centres, &job.ring, run, <sample_t*>job.samples)
        if job.operation == EXTENDED:
            extended_run(centres, job, run)
        elif job.operation == VARIANCES:
            variance_run(<const sample_t*>job.samples, job, run)
        else:
            contrast_run(<const sample_t*>job.samples, job, run)


cdef inline double unit(const sample_t* _type) noexcept nogil:
    # The grey value that 1 in a sample stands for.
    return 1 if sample_t is double else ldexp(1, -WEIGHT_BITS)


cdef inline void load_thresholds(const Job* job, const Run* run, sample_t* out) noexcept nogil:
    # The least sample that reaches each threshold. No fixed-point sample reaches 2^30.
    cdef Py_ssize_t x
    cdef double scaled
    cdef const double* thresholds = <const double*>place(&job.thresholds, run)
    for x in range(run.n):
        if sample_t is double:
            out[x] = thresholds[x]
        else:
            scaled = min(thresholds[x] / unit(out), 2.0**30)
            out[x] = <int32_t>scaled + (<int32_t>scaled < scaled)  # SSE2 has no vector `ceil`
    for x in range(run.n, whole_blocks(run.n)):
        out[x] = 0


cdef inline void narrow(const code_t* values, Py_ssize_t n, word_t* out) noexcept nogil:
    cdef Py_ssize_t x
    for x in range(n):
        out[x] = <word_t>values[x]


cdef inline void map_words(
    const sample_t* patterns, Mapping mapping, word_t points, Py_ssize_t n, void* out,
    Py_ssize_t itemsize,
) noexcept nogil:
    cdef Py_ssize_t x
    cdef word_t[RUN] words, spare
    for x in range(whole_blocks(n)):
        words[x] = <word_t><int32_t>patterns[x]
    apply_mapping(mapping, points, &words[0], &spare[0], whole_blocks(n))
    if itemsize == 1:
        narrow(&words[0], n, <uint8_t*>out)
    elif itemsize == 2:
        narrow(&words[0], n, <uint16_t*>out)
    else:
        narrow(&words[0], n, <uint32_t*>out)


cdef inline void write_codes(
    const sample_t* patterns, Mapping mapping, Py_ssize_t points, Py_ssize_t n, void* out,
    Py_ssize_t itemsize,
) noexcept nogil:
    if points <= 8:
        map_words(patterns, mapping, <uint8_t>points, n, out, itemsize)
    elif points <= 16:
        map_words(patterns, mapping, <uint16_t>points, n, out, itemsize)
    else:
        map_words(patterns, mapping, <uint32_t>points, n, out, itemsize)


cdef void pattern_run(const sample_t* centres, const Job* job, const Run* run) noexcept nogil:
    cdef Signs kept
    cdef sample_t* signs = lanes(&kept.signs, centres)
    memset(signs, 0, whole_blocks(run.n) * sizeof(sample_t))
    sweep(centres, &job.ring, run, &kept)
    write_codes(signs, job.mapping, job.ring.points, run.n, place(&job.out, run), job.out.itemsize)


cdef void ternary_run(const sample_t* centres, const Job* job, const Run* run) noexcept nogil:
    cdef Ternary kept
    cdef sample_t* upper = lanes(&kept.upper, centres)
    cdef sample_t* lower = lanes(&kept.lower, centres)
    cdef Py_ssize_t points = job.ring.points, itemsize = job.out.itemsize
    memset(upper, 0, whole_blocks(run.n) * sizeof(sample_t))
    memset(lower, 0, whole_blocks(run.n) * sizeof(sample_t))
    load_thresholds(job, run, lanes(&kept.threshold, centres))
    sweep(centres, &job.ring, run, &kept)
    write_codes(upper, job.mapping, points, run.n, place(&job.out, run), itemsize)
    write_codes(lower, job.mapping, points, run.n, place(&job.lower, run), itemsize)


cdef void completed_run(const sample_t* centres, const Job* job, const Run* run) noexcept nogil:
    cdef Completed kept
    cdef sample_t* signs = lanes(&kept.signs, centres)
    cdef sample_t* strong = lanes(&kept.strong, centres)
    cdef uint8_t[RUN] sign_codes, strong_codes
    cdef uint16_t* out = <uint16_t*>place(&job.out, run)
    cdef Py_ssize_t x, n = run.n, points = job.ring.points
    memset(signs, 0, whole_blocks(n) * sizeof(sample_t))
    memset(strong, 0, whole_blocks(n) * sizeof(sample_t))
    load_thresholds(job, run, lanes(&kept.threshold, centres))
    sweep(centres, &job.ring, run, &kept)
    write_codes(signs, RIU2, points, whole_blocks(n), sign_codes, 1)
    write_codes(strong, RIU2, points, whole_blocks(n), strong_codes, 1)
    for x in range(n):
        out[x] = <uint16_t>(points + 2) * sign_codes[x] + strong_codes[x]


cdef void magnitude_run(const sample_t* centres, const Job* job, const Run* run) noexcept nogil:
    cdef Magnitudes kept
    cdef double* out = <double*>place(&job.out, run)
    cdef Py_ssize_t x
    memset(kept.sums, 0, whole_blocks(run.n) * sizeof(double))
    sweep(centres, &job.ring, run, &kept)
    for x in range(run.n):
        out[x] = kept.sums[x] * unit(centres)


cdef void extended_run(const sample_t* centres, const Job* job, const Run* run) noexcept nogil:
    cdef sample_t[RUN]* s = <sample_t[RUN]*>job.samples
    cdef sample_t[RUN]* inner = s + EXTENDED_POINTS
    cdef sample_t total, around, radial, bit
    cdef int32_t[RUN] arounds, radials
    cdef uint8_t points = EXTENDED_POINTS, top_bit = 1 << (EXTENDED_POINTS - 1)
    cdef uint8_t* out = <uint8_t*>place(&job.out, run)
    cdef Py_ssize_t x, point, n = run.n
    ring_samples(centres, &job.inner, run, &inner[0][0])
    for x in range(whole_blocks(n)):
        # In pairs: equal floats then sum exactly, and alike after a quarter turn.
        total = ((s[0][x] + s[4][x]) + (s[2][x] + s[6][x])) + (
            (s[1][x] + s[5][x]) + (s[3][x] + s[7][x])
        )
        around = radial = 0
        for point in range(EXTENDED_POINTS):
            bit = 1 << point
            around += bit if s[point][x] * EXTENDED_POINTS >= total else 0
            radial += bit if s[point][x] >= inner[point][x] else 0
        arounds[x], radials[x] = <int32_t>around, <int32_t>radial
    for x in range(n):
        out[x] = (points + 2) * riu2(<uint8_t>arounds[x], points, top_bit) + riu2(
            <uint8_t>radials[x], points, top_bit
        )


cdef void variance_run(const sample_t* samples, const Job* job, const Run* run) noexcept nogil:
    cdef double[RUN] total, squares
    cdef double step, share = 1.0 / job.ring.points, scale = unit(samples)
    cdef float* out = <float*>place(&job.out, run)
    cdef Py_ssize_t x, point, n = run.n
    for x in range(n):
        total[x] = squares[x] = 0
    for point in range(1, job.ring.points):
        for x in range(n):  # moments about the first sample, so that little cancels
            step = samples[point * RUN + x] - samples[x]
            total[x] += step
            squares[x] += step * step
    for x in range(n):
        step = (squares[x] - total[x] * total[x] * share) * share * scale * scale
        out[x] = <float>(step if step == step else INFINITY)  # NaN comes from overflow


cdef void contrast_run(const sample_t* samples, const Job* job, const Run* run) noexcept nogil:
    cdef sample_t[RUN] bright, dark, ones
    cdef sample_t value, zeros
    cdef double gap
    cdef float* out = <float*>place(&job.out, run)
    cdef Py_ssize_t x, point, n = run.n
    for x in range(n):
        bright[x] = dark[x] = ones[x] = 0
    for point in range(job.ring.points):
        for x in range(n):
            value = samples[point * RUN + x]
            bright[x] += value if value >= 0 else 0
            dark[x] += 0 if value >= 0 else value
            ones[x] += 1 if value >= 0 else 0
    for x in range(n):
        zeros = <sample_t>job.ring.points - ones[x]
        gap = bright[x] / <double>max(ones[x], 1) - dark[x] / <double>max(zeros, 1)
        out[x] = <float>(gap * unit(samples) if (ones[x] > 0) & (zeros > 0) else 0)

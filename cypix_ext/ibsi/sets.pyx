# The features of grey levels in regions, in windows, and in large images read slab by slab.
# Also built for AVX2.

cimport cython
from libc.math cimport NAN
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.stdlib cimport calloc, free, realloc
from libc.string cimport memset

from cypix_ext.common cimport level_t, portable_log2
from cypix_ext.core.regions cimport Run
from cypix_ext.ibsi.formulas cimport ITEM_FEATURES, LogTable, OneLane, n_log_n
from cypix_ext.ibsi.items cimport count_dependences, count_runs
from cypix_ext.ibsi.patch cimport (
    CHUNK, MOST_DIRECTIONS, LevelList, Patch, Span, cover, list_levels, note_levels, set_steps,
)
from cypix_ext.ibsi.tally cimport WIDEST_TABLE, Tally, describe_tally
from cypix_ext.ibsi.tones cimport TONE_FEATURES, TONE_SCRATCH, Tone, count_tones, describe_tones
from cypix_ext.ibsi.zones cimport Part, Parts, count_zones


cdef enum Family:
    RUNS
    ZONES
    DEPENDENCES
    TONES
    HISTOGRAM  # its features are the entropy and the uniformity

FAMILIES = {
    "glrlm": (RUNS, ITEM_FEATURES),
    "glszm": (ZONES, ITEM_FEATURES),
    "gldm": (DEPENDENCES, ITEM_FEATURES),
    "ngtdm": (TONES, TONE_FEATURES),
    "histogram": (HISTOGRAM, 2),
}


def fill_logs(double[::1] logs not None):
    """Write n log2 n for each n from 0."""
    cdef Py_ssize_t n
    for n in range(logs.shape[0]):
        logs[n] = n * portable_log2(<double>n) if n else 0


cdef void* zeros(size_t count, size_t size) except NULL nogil:
    cdef void* memory = calloc(max(count, <size_t>1), size)
    if memory == NULL:
        with gil:
            raise MemoryError()
    return memory


@cython.final
@cython.auto_pickle(False)
cdef class Counter:
    """One family's counts, and the memory to find them. Use it on one thread, for one task.

    `directions` is 4 for neighbours within a plane, or 13. `merged` pools the runs of all
    directions in one matrix. `logs` comes from `fill_logs`, and may have any length but 0.
    """

    cdef Py_ssize_t features
    cdef Family family
    cdef const double[::1] log_values
    cdef LogTable logs
    cdef Patch patch
    cdef Py_ssize_t canvas_size, span_capacity
    cdef LevelList found
    cdef int64_t* histogram
    cdef Parts parts
    cdef Py_ssize_t part_capacity
    cdef Tally[MOST_DIRECTIONS] tallies
    cdef Py_ssize_t tally_count
    cdef Tone* tones
    cdef double* tone_scratch
    cdef int32_t* marks  # like the canvas: the lengths of runs, or the labels of zones
    cdef int32_t* carried  # the marks that one slab hands to the next

    def __cinit__(
        self, family, Py_ssize_t bins, Py_ssize_t directions, bint merged,
        const double[::1] logs not None,
    ):
        cdef Py_ssize_t k
        self.family, self.features = FAMILIES[family]
        self.log_values, self.logs = logs, LogTable(&logs[0], logs.shape[0])
        self.patch.directions = directions
        self.found.occurs = <uint8_t*>zeros(bins + 1, sizeof(uint8_t))
        self.found.levels = <int32_t*>zeros(bins + 1, sizeof(int32_t))
        if self.family == TONES:
            self.tones = <Tone*>zeros(bins + 1, sizeof(Tone))
            self.tone_scratch = <double*>zeros(bins * TONE_SCRATCH, sizeof(double))
        elif self.family == HISTOGRAM:
            self.histogram = <int64_t*>zeros(bins + 1, sizeof(int64_t))
        else:
            self.tally_count = directions if self.family == RUNS and not merged else 1
        for k in range(self.tally_count):
            # Among thousands of levels, few runs or zones are long enough to pay for a wide table.
            self.tallies[k].width = (
                WIDEST_TABLE if bins <= 2048 or self.family == DEPENDENCES else 4
            )
            self.tallies[k].table = <int64_t*>zeros(
                (bins + 1) * self.tallies[k].width, sizeof(int64_t)
            )

    def __dealloc__(self):
        cdef Py_ssize_t k
        for k in range(self.tally_count):
            free(self.tallies[k].table)
            free(self.tallies[k].listed)
        free(self.found.occurs)
        free(self.found.levels)
        free(self.histogram)
        free(self.parts.parts)
        free(self.patch.canvas)
        free(self.patch.spans)
        free(self.tones)
        free(self.tone_scratch)
        free(self.marks)
        free(self.carried)

    cdef Py_ssize_t lay_out(
        self, Py_ssize_t planes, Py_ssize_t row, Py_ssize_t plane, Py_ssize_t pieces
    ) except -1 nogil:
        # Make room for a box with these strides, which include a border, and for `pieces` calls
        # of `cover`. Returns the position of the box's first pixel.
        set_steps(&self.patch, row, plane)
        cdef Py_ssize_t margin = self.patch.steps[self.patch.directions - 1]
        cdef Py_ssize_t size = planes * plane + 2 * margin, spans = pieces + size // CHUNK + 1
        if size > self.canvas_size:
            free(self.patch.canvas)
            free(self.marks)
            self.patch.canvas, self.marks, self.canvas_size = NULL, NULL, 0
            self.patch.canvas = <int32_t*>zeros(size, sizeof(int32_t))
            if self.family == RUNS or self.family == ZONES:
                self.marks = <int32_t*>zeros(size, sizeof(int32_t))
            self.canvas_size = size
        if spans > self.span_capacity:
            free(self.patch.spans)
            self.patch.spans, self.span_capacity = NULL, 0
            self.patch.spans = <Span*>zeros(spans, sizeof(Span))
            self.span_capacity = spans
        self.patch.span_count = 0
        return margin

    cdef int reserve_parts(self, Py_ssize_t count) except -1 nogil:
        cdef void* grown
        if count > self.part_capacity:
            grown = realloc(self.parts.parts, count * sizeof(Part)) if count < INT32_MAX else NULL
            if grown == NULL:
                with gil:
                    raise MemoryError()
            self.parts.parts, self.part_capacity = <Part*>grown, count
        return 0

    cdef int count(self) except -1 nogil:
        cdef Py_ssize_t k, at
        cdef Patch* patch = &self.patch
        cdef int64_t earlier_pixels = self.found.pixels
        note_levels(patch, &self.found)
        if self.family == RUNS:
            for k in range(patch.directions):
                count_runs(
                    patch, patch.steps[k], self.marks,
                    self.carried + k * patch.layer if patch.layer else NULL,
                    &self.tallies[k % self.tally_count],
                )
        elif self.family == ZONES:
            self.reserve_parts(self.parts.count + self.found.pixels - earlier_pixels + 1)
            count_zones(patch, self.marks, self.carried, &self.parts, &self.tallies[0])
        elif self.family == DEPENDENCES:
            count_dependences(patch, &self.tallies[0])
        elif self.family == TONES:
            count_tones(patch, self.tones)
        else:
            for k in range(patch.span_count):
                for at in range(patch.spans[k].start, patch.spans[k].end):
                    self.histogram[patch.canvas[at]] += 1
        return 0

    cdef void describe(self, double* features) noexcept nogil:
        # The features of what was counted, or NaN if nothing was. The counts are left empty.
        cdef Py_ssize_t k
        list_levels(&self.found)
        if not self.found.pixels:
            for k in range(self.features):
                features[k] = NAN
        elif self.family == HISTOGRAM:
            self.describe_histogram(self.found.pixels, features)
        elif self.family == TONES:
            describe_tones(self.tones, &self.found, self.tone_scratch, features)
        else:
            self.describe_items(self.found.pixels, features)
        self.found.pixels = 0

    cdef void describe_histogram(self, int64_t pixels, double* features) noexcept nogil:
        cdef Py_ssize_t k
        cdef int64_t count
        cdef double squares = 0, logs = 0
        for k in range(self.found.count):
            count = self.histogram[self.found.levels[k]]
            self.histogram[self.found.levels[k]] = 0
            squares += <double>count * count
            logs += n_log_n(self.logs, count)
        features[0] = (n_log_n(self.logs, pixels) - logs) / pixels
        features[1] = squares / (<double>pixels * pixels)

    cdef void describe_items(self, int64_t pixels, double* features) noexcept nogil:
        # The mean of each feature over the tallies.
        cdef OneLane[ITEM_FEATURES] each
        cdef Py_ssize_t k, feature
        if self.family == RUNS:
            pixels *= self.patch.directions // self.tally_count
        memset(features, 0, ITEM_FEATURES * sizeof(double))
        for k in range(self.tally_count):
            describe_tally(&self.tallies[k], &self.found, <double>pixels, self.logs, each)
            for feature in range(ITEM_FEATURES):
                features[feature] += each[feature].lane[0]
        for feature in range(ITEM_FEATURES):
            features[feature] /= self.tally_count

    def of_windows(
        self, const int32_t[:, :, ::1] canvas not None, const Py_ssize_t[::1] corners not None,
        window, double[:, ::1] features not None,
    ):
        """Fill a row of `features` for each window, given the flat position of its first pixel."""
        cdef Py_ssize_t planes, rows, columns, k, z, y, x
        planes, rows, columns = window
        cdef Py_ssize_t row = columns + 1, plane = (rows + 1) * row
        cdef Py_ssize_t origin = self.lay_out(planes, row, plane, planes)
        cdef const int32_t* source
        cdef int32_t* target
        with nogil:
            for z in range(planes):
                cover(&self.patch, origin + z * plane, origin + z * plane + rows * row - 1)
            for k in range(corners.shape[0]):
                for z in range(planes):
                    source = &canvas[z, 0, 0] + corners[k]
                    target = self.patch.canvas + origin + z * plane
                    for y in range(rows):
                        for x in range(columns):
                            target[y * row + x] = source[y * canvas.shape[2] + x]
                self.count()
                self.describe(&features[k, 0])

    def add_slab(self, const int32_t[:, :, ::1] slab not None, bint is_volume):
        """Count the inner layers of a piece of canvas. Its first and last are their neighbours.

        The layers are planes or, in a picture, the rows of its one plane. Each row and each
        plane ends in zeros. Slabs come in order, and the last inner layer of all is zeros.
        """
        cdef Py_ssize_t row = slab.shape[2], plane = slab.shape[1] * row, at
        cdef Py_ssize_t layer = plane if is_volume else row, size = slab.shape[0] * plane
        cdef Py_ssize_t origin = self.lay_out(slab.shape[0], row, plane, 1)
        cdef const int32_t* source = &slab[0, 0, 0]
        if self.marks != NULL and self.carried == NULL:
            self.carried = <int32_t*>zeros(
                layer * (self.patch.directions if self.family == RUNS else 1), sizeof(int32_t)
            )
        with nogil:
            for at in range(size):
                self.patch.canvas[origin + at] = source[at]
            self.patch.layer = layer
            cover(&self.patch, origin + layer, origin + size - layer)
            self.count()

    def finish(self, double[::1] features not None):
        """Write the features of all the slabs."""
        with nogil:
            self.describe(&features[0])

    cdef int paint(
        self, const level_t* levels, const uint8_t* valid, const Py_ssize_t* shape,
        const Run* runs, Py_ssize_t run_count,
    ) except -1 nogil:
        # Paint a region on a canvas for its bounding box. Only its own pixels are touched.
        cdef Run run = runs[0]
        cdef Py_ssize_t k, x, start, source, n
        cdef Py_ssize_t top = run.row, bottom = run.row, left = run.first, right = run.end
        for k in range(run_count):
            top, bottom = min(top, runs[k].row), max(bottom, runs[k].row + 1)
            left, right = min(left, runs[k].first), max(right, runs[k].end)
        cdef Py_ssize_t row = right - left + 1, plane = (bottom - top + 1) * row
        cdef Py_ssize_t planes = runs[run_count - 1].plane - run.plane + 1
        cdef Py_ssize_t origin = self.lay_out(planes, row, plane, run_count)
        cdef int32_t* target
        origin -= run.plane * plane + top * row + left
        for k in range(run_count):
            run = runs[k]
            source = (run.plane * shape[1] + run.row) * shape[2] + run.first
            start, n = origin + run.plane * plane + run.row * row + run.first, run.end - run.first
            target = self.patch.canvas + start
            for x in range(n):
                target[x] = levels[source + x] + 1
            if valid != NULL:
                for x in range(n):
                    target[x] &= -<int32_t>(valid[source + x] != 0)
            cover(&self.patch, start, start + n)
        return 0

    cdef void erase(self) noexcept nogil:
        cdef Py_ssize_t k
        cdef Span span
        for k in range(self.patch.span_count):
            span = self.patch.spans[k]
            memset(self.patch.canvas + span.start, 0, (span.end - span.start) * sizeof(int32_t))

    def of_regions(
        self, const level_t[:, :, ::1] levels not None, const uint8_t[:, :, ::1] valid,
        const Py_ssize_t[:, ::1] runs not None, const Py_ssize_t[::1] first_run not None,
        const Py_ssize_t[::1] regions not None, double[:, ::1] features not None,
    ):
        """Fill a row of `features` for each of `regions`. `levels` count from 0."""
        cdef const uint8_t* flags = NULL if valid is None else <uint8_t*>&valid[0, 0, 0]
        cdef Py_ssize_t k, region
        with nogil:
            for k in range(regions.shape[0]):
                region = regions[k]
                self.paint(
                    &levels[0, 0, 0], flags, &levels.shape[0], <Run*>&runs[first_run[region], 0],
                    first_run[region + 1] - first_run[region],
                )
                self.count()
                self.describe(&features[k, 0])
                self.erase()

# Co-occurrence features of every window, in one pass down each strip of an image.
# Also built for AVX2.
#
# A window's integer sums are fields of a few 64-bit words. Each row of words is turned into
# features at once, while it is still in the cache.

cimport cython
from libc.math cimport NAN, ldexp
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from cypix_ext.common cimport portable_log2
from cypix_ext.glcm.formulas cimport CELL, FEATURES, KEYS, Key
from cypix_ext.glcm.lanes cimport PITCH, STRIP, Tally, exchange_rows
from cypix_ext.glcm.pairs cimport number_pairs
from cypix_ext.glcm.sums cimport PAIRS, STRETCH, SUMS, Stretch, add_feature, unpack

WINDOWS_IN_LANES, COUNTERS_A_CELL, WINDOWS_AT_ONCE = STRIP, PITCH, STRETCH


def n_log_n(Py_ssize_t start, double scale, uint64_t[::1] table not None):
    """Fill `table` with n log2 n in fixed point, from n = `start` on."""
    cdef Py_ssize_t n
    with nogil:
        for n in range(start, start + table.shape[0]):
            table[n - start] = <uint64_t>(n * portable_log2(max(n, 1)) * scale + 0.5)


# Box sums are taken two words at a time, which is one vector instruction on any CPU.
cdef struct Two:
    uint64_t a, b


cdef inline void slide_columns(
    const Two* terms, const uint32_t* entering, const uint32_t* leaving, Py_ssize_t span,
    Two* columns, Two* before,
) noexcept nogil:
    # Move the sums of a box's columns down a row. `before` gets the sum of those left of each.
    cdef Py_ssize_t x
    cdef const Two* enters
    cdef const Two* leaves
    cdef uint64_t a, b, all_a = 0, all_b = 0
    before[0] = Two(0, 0)
    for x in range(span):
        enters, leaves = terms + entering[x], terms + leaving[x]
        a, b = columns[x].a + enters.a - leaves.a, columns[x].b + enters.b - leaves.b
        all_a += a
        all_b += b
        columns[x].a, columns[x].b, before[x + 1].a, before[x + 1].b = a, b, all_a, all_b


cdef inline void add_boxes(
    const Two* before, Py_ssize_t width, Py_ssize_t step, Py_ssize_t count, bint first,
    uint64_t* a, uint64_t* b,
) noexcept nogil:
    cdef Py_ssize_t x
    if first and step == 1:
        for x in range(count):
            a[x], b[x] = before[x + width].a - before[x].a, before[x + width].b - before[x].b
    else:
        for x in range(count):
            a[x] = (0 if first else a[x]) + before[x * step + width].a - before[x * step].a
            b[x] = (0 if first else b[x]) + before[x * step + width].b - before[x * step].b


@cython.final
cdef class Scan:
    """The scan of one tile. Set every public attribute, then `run` it."""

    cdef public const int32_t[:, ::1] levels  # padded
    cdef public int32_t bins
    cdef public bint symmetric
    cdef public double origin
    cdef public Py_ssize_t height, width, step_y, step_x
    cdef public const Py_ssize_t[:, :, ::1] offsets  # (row, column), by matrix and offset
    cdef public const Py_ssize_t[::1] features

    # The first words are box sums: two for each `terms[k]`, by the pairs' numbers under `keys[k]`.
    cdef public const uint64_t[:, :, ::1] terms
    cdef public const Py_ssize_t[::1] keys
    # Others are counted here: rows of (key, first cell of `counters`, word of logs, of squares),
    # with -1 for a word that is not wanted.
    cdef public const Py_ssize_t[:, ::1] tallies
    cdef public const uint64_t[:, ::1] changes
    # The last are given, by (matrix, word, row, column).
    cdef public const uint64_t[:, :, :, ::1] given

    # Rows of (sum, word, shift, bits, exponent): those bits of the word, times 2^exponent, are
    # part of that sum. A sum's fields are adjacent.
    cdef public const Py_ssize_t[:, ::1] fields
    cdef public uint64_t wide
    cdef public bint small
    cdef public const uint64_t[::1] n_log_n
    cdef public double log_unit

    # Scratch for one strip, whose windows are along the last axis of `words`, in whole stretches.
    cdef public uint64_t[:, :, ::1] words  # by matrix
    cdef public uint64_t[:, :, :, ::1] columns  # by matrix, offset and two words
    cdef public uint64_t[:, ::1] before
    cdef public uint32_t[:, ::1] numbers  # of the entering and the leaving row
    cdef public uint8_t[:, :, ::1] counters  # by matrix and cell

    cdef Py_ssize_t left, windows
    cdef Stretch room[2]
    cdef Stretch* stretch  # within `room`, at the start of a cache line
    cdef double units[4 * <int>SUMS]
    cdef char* maps[<int>FEATURES]
    cdef Py_ssize_t strides[<int>FEATURES][2]

    def run(self, list maps not None, checkpoint):
        """Fill a map for each feature, by (matrix, row, column).

        If the first axis has one place, that gets the mean of the matrices that have pairs.
        `checkpoint` is called now and then for large windows, whose halo makes any tile slow.
        """
        cdef float[:, :, :] each = maps[0]
        cdef Py_ssize_t layers = each.shape[0], rows = each.shape[1], columns = each.shape[2]
        cdef Py_ssize_t k, top, matrix, strip = self.words.shape[2], matrices = self.words.shape[0]
        for k, each in enumerate(maps):
            self.maps[k] = <char*>&each[0, 0, 0]
            self.strides[k][0], self.strides[k][1] = each.strides[0], each.strides[1]
        for k in range(self.fields.shape[0]):
            self.units[k] = ldexp(1, <int>self.fields[k, 4])
        self.stretch = <Stretch*>(<char*>self.room + 64 - <size_t>self.room % 64)
        self.stretch.symmetric, self.stretch.origin = self.symmetric, self.origin
        self.stretch.n_log_n, self.stretch.log_unit = &self.n_log_n[0], self.log_unit
        self.stretch.wide, self.stretch.small = self.wide, self.small
        with nogil:
            for k in range((columns + strip - 1) // strip):
                self.left, self.windows = k * strip, min(columns - k * strip, strip)
                memset(&self.words[0, 0, 0], 0, matrices * self.words.strides[0])
                memset(&self.columns[0, 0, 0, 0], 0, matrices * self.columns.strides[0])
                memset(&self.counters[0, 0, 0], 0, matrices * self.counters.strides[0])
                for top in range(1 - self.height, (rows - 1) * self.step_y + 1):
                    if max(self.height, self.width) > 128 and top % 64 == 0:
                        with gil:
                            checkpoint()
                    for matrix in range(matrices):
                        self.move_down(matrix, top)
                    if top >= 0 and top % self.step_y == 0:
                        for matrix in range(layers):
                            self.write(matrix, matrices // layers, top // self.step_y)

    cdef void number_row(
        self, Py_ssize_t y, Py_ssize_t down, Py_ssize_t across, Py_ssize_t span, Key key,
        uint32_t* numbers,
    ) noexcept nogil:
        cdef Py_ssize_t x = self.left * self.step_x
        if y < 0:
            memset(numbers, 0, span * sizeof(uint32_t))
            return
        number_pairs(
            &self.levels[y + max(-down, 0), x + max(-across, 0)],
            &self.levels[y + max(down, 0), x + max(across, 0)],
            span, key, self.bins, self.symmetric, numbers,
        )

    cdef void move_down(self, Py_ssize_t matrix, Py_ssize_t top) noexcept nogil:
        # Bring one matrix's words to the windows whose first row is `top`.
        cdef Py_ssize_t offset, down, across, height, width, span, key, k
        cdef uint32_t* entering = &self.numbers[0, 0]
        cdef uint32_t* leaving = &self.numbers[1, 0]
        cdef bint first = True
        for offset in range(self.offsets.shape[1]):
            down, across = self.offsets[matrix, offset, 0], self.offsets[matrix, offset, 1]
            height, width = self.height - max(down, -down), self.width - max(across, -across)
            if height < 1 or width < 1 or top + height < 1:
                continue
            span = (self.windows - 1) * self.step_x + width
            for key in range(<Py_ssize_t>KEYS):
                if not self.uses(key):
                    continue
                self.number_row(top + height - 1, down, across, span, <Key>key, entering)
                self.number_row(top - 1, down, across, span, <Key>key, leaving)
                for k in range(self.keys.shape[0]):
                    if self.keys[k] == key:
                        self.sum_boxes(matrix, offset, k, width, first)
                for k in range(self.tallies.shape[0]):
                    if self.tallies[k, 0] == key:
                        self.count(matrix, &self.tallies[k, 0], width)
            first = False

    cdef bint uses(self, Py_ssize_t key) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.keys.shape[0]):
            if self.keys[k] == key:
                return True
        for k in range(self.tallies.shape[0]):
            if self.tallies[k, 0] == key:
                return True
        return False

    cdef void sum_boxes(
        self, Py_ssize_t matrix, Py_ssize_t offset, Py_ssize_t two, Py_ssize_t width, bint first
    ) noexcept nogil:
        cdef Two* before = <Two*>&self.before[0, 0]
        slide_columns(
            <const Two*>&self.terms[two, 0, 0], &self.numbers[0, 0], &self.numbers[1, 0],
            (self.windows - 1) * self.step_x + width,
            <Two*>&self.columns[matrix, offset, two, 0], before,
        )
        add_boxes(
            before, width, self.step_x, self.windows, first, &self.words[matrix, 2 * two, 0],
            &self.words[matrix, 2 * two + 1, 0],
        )

    cdef void count(
        self, Py_ssize_t matrix, const Py_ssize_t* row, Py_ssize_t width
    ) noexcept nogil:
        cdef Tally tally
        tally.windows, tally.counters = self.windows, &self.counters[matrix, row[1], 0]
        tally.diagonal = self.bins if self.symmetric and row[0] == CELL else 0
        tally.changes, tally.most = &self.changes[0, 0], <uint8_t>self.changes.shape[1]
        tally.logs = &self.words[matrix, row[2], 0] if row[2] >= 0 else NULL
        tally.squares = &self.words[matrix, row[3], 0] if row[3] >= 0 else NULL
        exchange_rows(&tally, &self.numbers[0, 0], &self.numbers[1, 0], width)

    cdef void write(self, Py_ssize_t layer, Py_ssize_t matrices, Py_ssize_t y) noexcept nogil:
        # One row of one layer of the maps: the mean of its `matrices` that have pairs.
        cdef Stretch* s = self.stretch
        cdef double totals[<int>FEATURES][STRETCH]
        cdef double found[STRETCH]
        cdef double* pairs = s.sums[<int>PAIRS]
        cdef Py_ssize_t part, start, matrix, k, x, features = self.features.shape[0]
        cdef float* row
        for matrix in range(layer * matrices, (layer + 1) * matrices):
            for k in range(self.given.shape[1]):
                memcpy(
                    &self.words[matrix, self.words.shape[1] - self.given.shape[1] + k, 0],
                    &self.given[matrix, k, y, self.left], self.windows * sizeof(uint64_t),
                )
        for part in range((self.windows + STRETCH - 1) // STRETCH):
            start = part * STRETCH
            memset(totals, 0, features * sizeof(found))
            memset(found, 0, sizeof(found))
            for matrix in range(layer * matrices, (layer + 1) * matrices):
                for k in range(self.fields.shape[0]):
                    unpack(
                        s, &self.words[matrix, self.fields[k, 1], start], &self.fields[k, 0],
                        self.units[k], k == 0 or self.fields[k, 0] != self.fields[k - 1, 0],
                    )
                for x in range(STRETCH):
                    s.present[x] = 1.0 if pairs[x] > 0 else 0.0
                    s.share[x] = s.present[x] / (pairs[x] if pairs[x] > 1 else 1)
                    found[x] += s.present[x]
                for k in range(features):
                    add_feature(s, self.features[k], totals[k])
            for x in range(STRETCH):
                found[x] = 1 / found[x] if found[x] > 0 else NAN
            for k in range(features):
                row = <float*>(self.maps[k] + layer * self.strides[k][0] + y * self.strides[k][1])
                for x in range(min(self.windows - start, <Py_ssize_t>STRETCH)):
                    row[self.left + start + x] = <float>(totals[k][x] * found[x])

# What a family's kernel sees of the engine: it turns rows of exact sums into features, and
# `write_means` averages them over the matrices and writes the maps.

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport NAN
from libc.string cimport memset

from cypix_ext.core.scratch cimport reserve_zeros
from cypix_ext.window.hints cimport Specialised, prefetch
from cypix_ext.window.strip cimport whole_vectors

cdef enum:
    STRETCH = 256  # the most windows in a `Row`
    RUN = 32  # its sums and totals have room for whole runs of this many windows
    # Rows of results are fetched this many planes before they are written. If the image's size is a
    # power of two, they all fall in the same sets of the cache, which could not hold more.
    PLANES_AHEAD = 5


# The sums of one matrix for `count` neighbouring windows.
cdef struct Row:
    Py_ssize_t count
    const double** sums  # the number of pairs, and then the plan's sums in their order
    const double* share  # 1 / pairs, or 0 without pairs
    const double* present  # 1, or 0 without pairs


# A scan's progress through a tile, one row of a strip at a time. To keep rows long, the rows of a
# volume's planes lie end to end where they can, `span` windows apart; `width` of those are results.
cdef struct Cursor:
    Py_ssize_t matrices, most_windows, span, width
    Py_ssize_t plane, row, column, windows  # the results that are due
    bint recounted  # a matrix's number of pairs may differ from that of the row before
    void* scan
    int (*advance)(Cursor*) except -1 nogil  # go to the next row, or return 0 at the end
    int (*update)(Cursor*, Py_ssize_t matrix) except -1 nogil  # needed once a matrix and row
    const Row* (*read)(Cursor*, Py_ssize_t matrix, Py_ssize_t start) noexcept nogil


# The windows from `start` on in a row of a strip, as results that lie side by side in one plane.
cdef struct Segment:
    Py_ssize_t start, count, plane, column


cdef inline bint next_segment(const Cursor* cursor, Segment* segment) noexcept nogil:
    # Move a segment, at first all zeros, on to the next. Returns whether there is one.
    segment.start += segment.count
    segment.column = (cursor.column + segment.start) % cursor.span
    if segment.column >= cursor.width:
        segment.start, segment.column = segment.start + cursor.span - segment.column, 0
    segment.plane = cursor.plane + (cursor.column + segment.start) // cursor.span
    segment.count = min(cursor.windows - segment.start, cursor.width - segment.column)
    return segment.count > 0


ctypedef void (*AddFeatures)(const Row* row, void* settings, double** totals) noexcept nogil


cdef struct Plane:
    char* data
    Py_ssize_t plane_stride, row_stride


cdef struct Means:
    Py_ssize_t features, layers, pitch
    Plane* planes  # by feature and layer
    double** stretch  # the totals of each feature, from a row's first window on
    double* totals
    double* scales  # `mean_scale` of each window


cdef inline double mean_scale(double matrices) noexcept nogil:
    # 1 / matrices, raised by a little more than the rounding errors of a mean. A mean that lies
    # exactly between two float32 values then always rounds up, however its sums were grouped.
    return (1 + 2.0**-50) / matrices if matrices > 0 else NAN


cdef inline void find_scales(
    Cursor* cursor, Py_ssize_t first, Py_ssize_t stop, double* scales
) noexcept nogil:
    cdef Py_ssize_t matrix, x
    cdef const double* present
    memset(scales, 0, cursor.windows * sizeof(double))
    for matrix in range(first, stop):
        present = cursor.read(cursor, matrix, 0).present
        for x in range(cursor.windows):
            scales[x] += present[x]
    for x in range(cursor.windows):
        scales[x] = mean_scale(scales[x])


cdef inline float* results_of(
    const Plane* plane, Py_ssize_t row, const Segment* segment
) noexcept nogil:
    return segment.column + <float*>(
        plane.data + segment.plane * plane.plane_stride + row * plane.row_stride
    )


cdef inline Specialised prefetch_results(
    const Means* means, Py_ssize_t feature, Py_ssize_t layer, Py_ssize_t row, const Segment* segment
) noexcept nogil:
    cdef Py_ssize_t x
    cdef const float* out
    if feature < means.features:
        out = results_of(&means.planes[feature * means.layers + layer], row, segment)
        for x in range(0, segment.count, 16):
            prefetch(out + x)


cdef inline int write_layer(
    Cursor* cursor, Means* means, Py_ssize_t layer, AddFeatures add_features, void* settings
) except -1 nogil:
    cdef Py_ssize_t each = cursor.matrices // means.layers, windows = cursor.windows
    cdef Py_ssize_t matrix, start, k, x, fetched = 0
    cdef const double* scales
    cdef double* totals
    cdef float* out
    cdef Segment segment = Segment(0, 0, 0, 0)
    next_segment(cursor, &segment)
    for matrix in range(each):
        while fetched * each < (matrix + 1) * PLANES_AHEAD:
            prefetch_results(means, fetched, layer, cursor.row, &segment)
            fetched += 1
        cursor.update(cursor, layer * each + matrix)
        start = 0
        while start < windows:
            for k in range(means.features):
                means.stretch[k] = means.totals + k * means.pitch + start
            add_features(cursor.read(cursor, layer * each + matrix, start), settings, means.stretch)
            start += STRETCH
    if cursor.recounted or means.layers > 1:
        find_scales(cursor, layer * each, (layer + 1) * each, means.scales)
    while segment.count > 0:
        scales = means.scales + segment.start
        for k in range(means.features):
            prefetch_results(means, k + PLANES_AHEAD, layer, cursor.row, &segment)
            out = results_of(&means.planes[k * means.layers + layer], cursor.row, &segment)
            totals = means.totals + k * means.pitch + segment.start
            for x in range(segment.count):
                out[x], totals[x] = <float>(totals[x] * scales[x]), 0
        next_segment(cursor, &segment)
    return 0


cdef inline int write_means(
    scan, AddFeatures add_features, void* settings, Py_ssize_t features, planes
) except -1:
    # Run a scan and fill `planes`, float32 arrays over the tile's core. A feature has either one,
    # for its mean over the matrices that have pairs, or one for each matrix, side by side.
    #
    # `add_features` adds each feature of a `Row` to its `totals`, and 0 for a window without pairs.
    cdef Cursor* cursor = <Cursor*>PyCapsule_GetPointer(scan.cursor(), NULL)
    cdef Py_ssize_t k, layer, count = len(planes)
    cdef Py_ssize_t pitch = whole_vectors(cursor.most_windows, RUN) + 8
    cdef float[:, :, :] array
    cdef list owner = []
    cdef Means means
    means.features, means.layers, means.pitch = features, count // features, pitch
    means.totals = <double*>reserve_zeros(owner, (features + 1) * pitch * sizeof(double))
    means.scales = means.totals + features * pitch
    means.planes = <Plane*>reserve_zeros(owner, count * sizeof(Plane))
    means.stretch = <double**>reserve_zeros(owner, features * sizeof(double*))
    for k, plane in enumerate(planes):
        array = plane if plane.ndim == 3 else plane[None]
        means.planes[k] = Plane(<char*>&array[0, 0, 0], array.strides[0], array.strides[1])
    with nogil:
        while cursor.advance(cursor):
            if cursor.row == 0:  # writing a result clears its total, but not those between results
                memset(means.totals, 0, features * pitch * sizeof(double))
            for layer in range(means.layers):
                write_layer(cursor, &means, layer, add_features, settings)
    return 0

# The matrices and features of many small regions, and the features of given matrices.
# Also built for AVX2.
#
# Arguments that the functions share:
#
# regions   A `RegionGroup` of at least one region. Each has a row of `out`.
# offsets   (plane, row, column) by matrix, and by offset that is pooled into that matrix.
# request   A `Request` of cypix.features.glcm.measures: the wanted features, and the levels.

from libc.stdint cimport int64_t, uint16_t

from cypix_ext.common cimport portable_log2
from cypix_ext.core.rows cimport write_row
from cypix_ext.core.scratch cimport reserve
from cypix_ext.glcm.cells cimport Matrix, reserve_cells
from cypix_ext.glcm.counting cimport Counter, count_matrix, prepare_counter
from cypix_ext.glcm.describe cimport TABLED_COUNTS, Describer, describe, prepare_describer
from cypix_ext.glcm.packing cimport Group, pack_region, prepare_packing, read_group

ctypedef fused weight_t:
    int64_t
    double

cdef double[TABLED_COUNTS] LOGARITHMS  # constant once the module is imported


cdef void tabulate_logarithms() noexcept:
    cdef int count
    for count in range(1, TABLED_COUNTS):
        LOGARITHMS[count] = portable_log2(count)


tabulate_logarithms()


def count_regions(
    regions, const Py_ssize_t[:, :, ::1] offsets not None, bint symmetric,
    int64_t[:, :, :, ::1] out not None,
):
    """Add each region's pairs to `out`, by (region, matrix, level, level)."""
    cdef Group group
    cdef Counter counter
    cdef Matrix* matrix = &counter.matrix
    cdef Py_ssize_t row, k, c, i, j
    cdef list owner = []
    read_group(&group, regions)
    prepare_packing(&counter.region, owner, &group, offsets)
    prepare_counter(&counter, owner, offsets.shape[1], out.shape[2], symmetric)
    with nogil:
        for row in range(group.count):
            pack_region(&counter.region, &group, row)
            for k in range(offsets.shape[0]):
                count_matrix(&counter, &offsets[k, 0, 0], offsets.shape[1])
                for c in range(matrix.cells):
                    i, j = matrix.lowest + matrix.first[c], matrix.lowest + matrix.second[c]
                    out[row, k, i, j] += <int64_t>matrix.weight[c]
                    if symmetric:
                        out[row, k, j, i] += <int64_t>matrix.weight[c]


def describe_regions(
    regions, const Py_ssize_t[:, :, ::1] offsets not None, request, double[:, ::1] out not None
):
    """Fill a row of `out` with each region's features, as `write_row` describes."""
    cdef Group group
    cdef Counter counter
    cdef Describer describer
    cdef Py_ssize_t row, k, matrices = offsets.shape[0], features = len(request.features)
    cdef list owner = []
    cdef double* values = <double*>reserve(owner, matrices * features * sizeof(double))
    read_group(&group, regions)
    prepare_packing(&counter.region, owner, &group, offsets)
    prepare_counter(&counter, owner, offsets.shape[1], request.bins, request.symmetric)
    prepare_describer(&describer, owner, request, LOGARITHMS)
    with nogil:
        for row in range(group.count):
            pack_region(&counter.region, &group, row)
            for k in range(matrices):
                count_matrix(&counter, &offsets[k, 0, 0], offsets.shape[1])
                describe(&describer, &counter.matrix, values + k * features)
            write_row(values, matrices, features, &out[row, 0], out.shape[1])


def describe_cells(
    const uint16_t[::1] first not None, const uint16_t[::1] second not None,
    const int64_t[::1] counts not None, *, request, double[::1] out not None,
):
    """Fill `out` with the features of one matrix, from the levels and counts of its cells."""
    cdef Describer describer
    cdef Matrix matrix
    cdef Py_ssize_t c
    cdef list owner = []
    reserve_cells(&matrix, owner, counts.shape[0])
    prepare_describer(&describer, owner, request, LOGARITHMS)
    matrix.symmetric, matrix.lowest, matrix.span = request.symmetric, 0, request.bins
    with nogil:
        matrix.cells = counts.shape[0]
        for c in range(matrix.cells):
            matrix.first[c], matrix.second[c], matrix.weight[c] = first[c], second[c], counts[c]
        describe(&describer, &matrix, &out[0])


def describe_matrices(
    const weight_t[:, :, :] matrices not None, *, request, double[:, ::1] out not None
):
    """Fill a row of `out` with the features of each dense matrix.

    If the request is symmetric, they are the features of the matrix plus its transpose.
    """
    cdef Describer describer
    cdef Matrix matrix
    cdef Py_ssize_t k, i, j, cells, most_cells = 0
    cdef weight_t weight
    cdef const double* logarithms = NULL
    cdef list owner = []
    matrix.symmetric, matrix.lowest, matrix.span = request.symmetric, 0, matrices.shape[1]
    if weight_t is int64_t:
        logarithms = LOGARITHMS
    with nogil:
        for k in range(matrices.shape[0]):
            cells = 0
            for i in range(matrix.span):
                for j in range(matrix.span):
                    cells += matrices[k, i, j] > 0
            most_cells = max(most_cells, cells)
    reserve_cells(&matrix, owner, most_cells)
    prepare_describer(&describer, owner, request, logarithms)
    with nogil:
        for k in range(matrices.shape[0]):
            cells = 0
            for i in range(matrix.span):
                for j in range(i if matrix.symmetric else 0, matrix.span):
                    weight = matrices[k, i, j]
                    if matrix.symmetric and j > i:
                        weight += matrices[k, j, i]
                    matrix.first[cells], matrix.second[cells] = <uint16_t>i, <uint16_t>j
                    matrix.weight[cells] = weight
                    cells += weight > 0
            matrix.cells = cells
            describe(&describer, &matrix, &out[k, 0])

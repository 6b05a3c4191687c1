# From the values of a region's matrices to its row of a table.

from libc.math cimport NAN


cdef inline void write_row(
    const double* values, Py_ssize_t matrices, Py_ssize_t features, double* row, Py_ssize_t columns
) noexcept nogil:
    # `values` is by matrix and feature, and is NaN for a matrix without pairs. With a column a
    # feature, the row gets the mean of the other matrices; otherwise each feature of each in turn.
    cdef Py_ssize_t matrix, k, present = 0
    if columns > features:
        for matrix in range(matrices):
            for k in range(features):
                row[k * matrices + matrix] = values[matrix * features + k]
        return
    for k in range(features):
        row[k] = 0
    for matrix in range(matrices):
        if values[matrix * features] == values[matrix * features]:
            present += 1
            for k in range(features):
                row[k] += values[matrix * features + k]
    for k in range(features):
        row[k] = row[k] / present if present else NAN

# combine="mean": the mean over the matrices that have pairs.

from libc.math cimport NAN


def mean_of_matrices(const double[:, :, ::1] values not None, double[:, ::1] out not None):
    """Average `values`, by (row, matrix, column), over matrices. One without pairs is all NaN."""
    cdef Py_ssize_t row, matrix, column, present
    with nogil:
        for row in range(values.shape[0]):
            present = 0
            for column in range(values.shape[2]):
                out[row, column] = 0
            for matrix in range(values.shape[1]):
                if values[row, matrix, 0] == values[row, matrix, 0]:
                    present += 1
                    for column in range(values.shape[2]):
                        out[row, column] += values[row, matrix, column]
            for column in range(values.shape[2]):
                out[row, column] = out[row, column] / present if present else NAN

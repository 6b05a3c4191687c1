# What `combine=` does with the values of several matrices.

from cypix_ext.core.rows cimport write_row


def write_rows(const double[:, :, ::1] values not None, double[:, ::1] out not None):
    """Fill the rows of `out` from values by (row, matrix, feature), as `write_row` describes."""
    cdef Py_ssize_t row
    with nogil:
        for row in range(values.shape[0]):
            write_row(
                &values[row, 0, 0], values.shape[1], values.shape[2], &out[row, 0], out.shape[1]
            )

"""Matrix files, with a row for each basket: Matrix Market, NumPy's .npy and SciPy's .npz."""

import io
import zipfile
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import sparse
from scipy.io import mminfo, mmread

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.decompression import DECOMPRESSION_ERRORS, FileContent
from repro.io.formats.table import CODE_DTYPE, Cells, Row, Table
from repro.io.options import ReadOptions
from repro.io.size_limits import SizeLimitError, check_npy_size, check_npz_size
from repro.numerics.arrays import Array

# A sparse file can declare any shape in a few bytes, but each row and column needs memory once
# it is read: indices for a row; a label and the sampled cells for a column.
_BYTES_PER_ROW, _BYTES_PER_COLUMN = 32, 2000
_BYTES_PER_ENTRY = 16
_PARSE_ERRORS = (*DECOMPRESSION_ERRORS, ValueError, KeyError, TypeError, OverflowError)


class MatrixTable(Table):
    """A sparse matrix below a header that numbers its columns from 0."""

    first_row_number = 0
    has_header = True
    keeps_blank_rows = True

    def __init__(self, matrix: sparse.csc_array) -> None:
        self.matrix = matrix
        row_count, column_count = matrix.shape
        self.row_lengths = np.full(row_count + 1, column_count, CODE_DTYPE)

    def get_raw_rows(self, rows: Array) -> list[Row]:
        header: list[Row] = [list(range(self.width))] if 0 in rows else []
        return header + self.matrix[rows[rows > 0] - 1].toarray().tolist()

    def get_raw_cells(self, columns: Sequence[int], rows: Array) -> Cells:
        chunks = []
        for column in columns:
            values = np.concatenate([[column], self.matrix[:, [column]].toarray().ravel()])
            chunks.append(_encode_cells(rows, values[rows]))
        return Cells.from_chunks(chunks)

    def get_nonzero_cells(self, column: int, rows: Array) -> Cells:
        if 0 in rows[:1]:
            return self.get_cells([column], rows)
        entry_slice = slice(*self.matrix.indptr[column : column + 2])
        cells = _encode_cells(self.matrix.indices[entry_slice] + 1, self.matrix.data[entry_slice])
        if len(rows) < self.matrix.shape[0]:
            cells = cells.apply_mask(np.isin(cells.rows, rows))
        return self.normalize_cells(cells)


def _encode_cells(rows: Array, values: Array) -> Cells:
    distinct_values, codes = np.unique(values, return_inverse=True)
    return Cells(rows.astype(CODE_DTYPE), codes.astype(CODE_DTYPE), distinct_values.tolist())


def read_matrix(content: FileContent, options: ReadOptions) -> Table:
    description, load_matrix = _FORMAT_BY_SUFFIX[content.suffix]
    try:
        matrix = load_matrix(content)
    except SizeLimitError:
        raise
    except _PARSE_ERRORS as error:
        raise ReadingError(
            f"expected {description}, got truncated or invalid data ({error})"
        ) from None
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise ReadingError(
            "expected a matrix of real numbers with shape (baskets, items), got dtype "
            f"{matrix.dtype} and shape {matrix.shape}"
        )
    row_count, column_count = map(int, matrix.shape)
    content.size_limit.check_size(row_count * _BYTES_PER_ROW + column_count * _BYTES_PER_COLUMN)
    if sparse.issparse(matrix):
        csc_matrix = sparse.csc_array(matrix, dtype=np.promote_types(matrix.dtype, np.int8))
    else:
        # SciPy's sparse arrays support neither float16 nor a non-native byte order.
        indices = np.nonzero(matrix)
        values = matrix[indices].astype(float if matrix.dtype.kind == "f" else np.int64)
        csc_matrix = sparse.csc_array((values, indices), shape=matrix.shape)
    csc_matrix.sum_duplicates()
    _check_values(csc_matrix.data, options)
    return MatrixTable(csc_matrix)


def _check_values(values: Array, options: ReadOptions) -> None:
    """Require a layout for values other than 0 and 1, which could be counts or item codes."""
    if np.isnan(values).any():
        raise ReadingError("expected a number in every cell of the matrix, got NaN")
    non_binary_values = values[(values != 0) & (values != 1)]
    if len(non_binary_values) and options.layout is None and options.item_column is None:
        raise ReadingError(
            f"expected only 0 and 1 in the matrix, got {non_binary_values[0]}",
            Suggestion("if the cells are counts of items", layout="matrix"),
        )


def _load_matrix_market(content: FileContent) -> Any:
    _, _, entry_count, *_ = mminfo(io.BytesIO(content.data))
    content.size_limit.check_size(entry_count * _BYTES_PER_ENTRY)
    return mmread(io.BytesIO(content.data), spmatrix=False)


def _load_npy(content: FileContent) -> Array:
    check_npy_size(io.BytesIO(content.data), len(content.data), content.size_limit)
    return np.lib.format.read_array(io.BytesIO(content.data), allow_pickle=False)


def _load_npz(content: FileContent) -> Any:
    with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
        check_npz_size(archive, content.size_limit)
        if "format.npy" not in archive.namelist():
            raise ValueError(f"expected the member format.npy, got {archive.namelist()[:5]}")
    matrix = sparse.load_npz(io.BytesIO(content.data))  # never loads a pickle
    if matrix.format in ("csr", "csc", "bsr"):
        matrix.check_format(full_check=True)  # SciPy's conversions do not check the indices
    return matrix


_FORMAT_BY_SUFFIX: dict[str, tuple[str, Callable[[FileContent], Any]]] = {
    ".mtx": ("a Matrix Market file", _load_matrix_market),
    ".npy": ("an array from numpy.save", _load_npy),
    ".npz": ("a matrix from scipy.sparse.save_npz", _load_npz),
}

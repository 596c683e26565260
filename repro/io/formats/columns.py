"""Column-major tables."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from repro.io.formats.table import CODE_DTYPE, Cells, DictionaryEncoder, Row, RowTable, Table
from repro.numerics.arrays import Array

# For fewer cells, encoding them directly is faster than unifying the column's dictionaries.
_MIN_CELLS_TO_UNIFY = 1000


class ColumnTable(Table):
    """Columns of equal length below a few ``head_rows``, such as a header or titles."""

    def __init__(self, head_rows: Sequence[Row], columns: Sequence[Any]) -> None:
        self.head = RowTable(head_rows)
        self.columns = columns
        column_length = len(columns[0]) if columns else 0
        data_row_lengths = np.full(column_length, len(columns), CODE_DTYPE)
        self.row_lengths = np.concatenate([self.head.row_lengths, data_row_lengths])

    @abstractmethod
    def get_column_values(self, column: int, indices: Array) -> list[Any]:
        """Return the values of ``column`` at ``indices``, which do not count the head rows."""

    @abstractmethod
    def factorize_column(self, column: int, indices: Array) -> tuple[Array, list[Any]]:
        """Return a code for each of ``indices`` (−1 for a blank), and the value of each code."""

    def get_raw_rows(self, rows: Array) -> list[Row]:
        head_rows, indices = self._split_rows(rows)
        columns = [self.get_column_values(column, indices) for column in range(len(self.columns))]
        return self.head.get_raw_rows(head_rows) + [list(row) for row in zip(*columns, strict=True)]

    def get_raw_cells(self, columns: Sequence[int], rows: Array) -> Cells:
        head_rows, indices = self._split_rows(rows)
        chunks = [self.head.get_raw_cells(columns, head_rows)]
        # Reuse the object ``rows`` if possible: callers test its identity to skip work.
        data_rows = rows[len(head_rows) :] if len(head_rows) else rows
        if len(indices):
            for column in columns:
                codes, values = self.factorize_column(column, indices)
                cells = Cells(data_rows, codes, values).apply_mask(codes >= 0)
                chunks.append(cells.drop_unused_values())
        return Cells.from_chunks(chunks)

    def _split_rows(self, rows: Array) -> tuple[Array, Array]:
        """Return those of ``rows`` in ``head``, and the indices of the others in the columns."""
        head_count = np.count_nonzero(rows[: self.head.height] < self.head.height)
        return rows[:head_count], rows[head_count:] - self.head.height


class ArrowDictionaryTable(ColumnTable):
    """A table whose columns are chunked Arrow string arrays, with one dictionary per chunk."""

    def get_column_values(self, column: int, indices: Array) -> list[Any]:
        values = []
        chunk_offset = 0
        for chunk in self.columns[column].chunks:
            start, stop = np.searchsorted(indices, [chunk_offset, chunk_offset + len(chunk)])
            codes = np.from_dlpack(chunk.indices)[indices[start:stop] - chunk_offset]
            values += [chunk.dictionary[code].as_py() for code in codes.tolist()]
            chunk_offset += len(chunk)
        return values

    def factorize_column(self, column: int, indices: Array) -> tuple[Array, list[Any]]:
        if len(indices) < _MIN_CELLS_TO_UNIFY:
            encoder = DictionaryEncoder()
            codes = encoder.encode_values(self.get_column_values(column, indices))
            return codes, encoder.values
        array = self.columns[column].combine_chunks()  # unifies the dictionaries
        return np.from_dlpack(array.indices).take(indices), array.dictionary.to_pylist()

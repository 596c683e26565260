"""Tables backed by pandas, polars and Arrow frames."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from repro.data.labels import to_object_array
from repro.io.formats.arrow_columns import convert_arrow_column, convert_arrow_table
from repro.io.formats.columns import ColumnTable
from repro.io.formats.table import CODE_DTYPE, Cells, Table, as_cell
from repro.numerics.arrays import Array


class FrameTable(ColumnTable):
    """A table whose columns are pandas arrays."""

    def get_column_values(self, column: int, indices: Array) -> list[Any]:
        return _to_cell_list(_take_values(self.columns[column], indices))

    def factorize_column(self, column: int, indices: Array) -> tuple[Array, list[Any]]:
        return _factorize_values(_take_values(self.columns[column], indices))

    def get_nonzero_cells(self, column: int, rows: Array) -> Cells:
        values = self.columns[column]
        is_sparse = isinstance(values, pd.arrays.SparseArray) and 0 not in rows[:1]
        if not is_sparse or (pd.notna(values.fill_value) and values.fill_value):
            return self.get_cells([column], rows)
        codes, distinct_values = _factorize_values(values.sp_values)
        cells = Cells(values.sp_index.indices + 1, codes, distinct_values).apply_mask(codes >= 0)
        if len(rows) < len(values):
            cells = cells.apply_mask(np.isin(cells.rows, rows))
        return self.normalize_cells(cells)


def _take_values(values: Any, indices: Array) -> Any:
    """Return ``values`` at the ascending ``indices``, as a slice if they are contiguous."""
    if len(indices) and indices[-1] - indices[0] + 1 == len(indices):
        return values[indices[0] : indices[-1] + 1]
    return values.take(indices)


def _to_list(values: Any) -> list[Any]:
    """Convert through NumPy, because a pandas array's ``tolist`` loops in Python."""
    if isinstance(values, pd.Categorical):  # with a null, NumPy would convert integers to floats
        return to_object_array([*_to_list(values.categories), None])[values.codes].tolist()
    return np.asarray(values, dtype=object).tolist()


def _to_cell_list(values: Any) -> list[Any]:
    null_mask = pd.isna(values).tolist()
    return [
        None if is_null else as_cell(value)
        for value, is_null in zip(_to_list(values), null_mask, strict=True)
    ]


def _factorize_values(values: Any) -> tuple[Array, list[Any]]:
    if values.dtype.kind == "O" and pd.api.types.infer_dtype(values) != "string":
        values = np.fromiter(_to_cell_list(values), object, len(values))  # lists are unhashable
    codes, distinct_values = pd.factorize(values)
    return codes.astype(CODE_DTYPE), _to_list(distinct_values)


def read_frame_table(frame: Any, encoding: str = "utf-8") -> Table:
    """Return ``frame`` as a table, with its index last so that the columns keep their numbers.

    ``encoding`` decodes Arrow's binary columns.
    """
    if isinstance(frame, pd.Series):
        frame = frame.to_frame("items" if frame.name is None else frame.name)
    elif not isinstance(frame, pd.DataFrame):
        frame = frame.collect() if hasattr(frame, "collect") else frame  # a polars LazyFrame
        arrow_table = frame.to_arrow() if hasattr(frame, "to_arrow") else pa.table(frame)
        frame = convert_arrow_table(arrow_table)
    names = list(frame.columns)
    columns = [column.array for _, column in frame.items()]
    data_column_count = len(columns)
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        for level, name in enumerate(frame.index.names):
            if name is None or name not in names:
                names.append(name)
                columns.append(frame.index.get_level_values(level).array)
    for index, column in enumerate(columns):
        if isinstance(column.dtype, pd.ArrowDtype):
            columns[index] = convert_arrow_column(pa.array(column), encoding)
    table = FrameTable([names], columns)
    table.first_row_number = 0
    table.index_columns = tuple(range(data_column_count, len(columns)))
    table.has_header = True
    table.keeps_blank_rows = True
    return table

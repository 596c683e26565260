"""Converting Arrow data to pandas without changing a label.

Arrow's default conversion turns integer columns with nulls into floats, which merges codes above
2⁵³, and does not support view types inside lists.
"""

from collections.abc import Callable
from typing import Any

import pandas as pd
import pyarrow as pa

from repro.data.labels import to_object_array

_STRING_TYPES = pa.string(), pa.large_string()
_VIEW_REPLACEMENTS = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


def convert_arrow_table(table: pa.Table) -> pd.DataFrame:
    """Restore any pandas index, and leave the columns for ``convert_arrow_column`` in Arrow."""

    def get_dtype(arrow_type: pa.DataType) -> pd.ArrowDtype | None:
        has_numpy_dtype = (
            pa.types.is_floating(arrow_type)
            or pa.types.is_boolean(arrow_type)
            or pa.types.is_temporal(arrow_type)
            or isinstance(arrow_type, pa.ExtensionType)  # such as pandas' periods
        )
        return None if has_numpy_dtype else pd.ArrowDtype(arrow_type)

    return table.to_pandas(types_mapper=get_dtype, split_blocks=True)


def convert_arrow_column(column: pa.Array | pa.ChunkedArray, encoding: str) -> Any:
    """Return an array that pandas can slice and factorize exactly. Binary values become text."""
    if pa.types.is_dictionary(column.type):
        value_type = _VIEW_REPLACEMENTS.get(column.type.value_type, column.type.value_type)
        column = column.cast(pa.dictionary(pa.int64(), value_type))
        chunks = column.chunks if isinstance(column, pa.ChunkedArray) else [column]
        # A Categorical stores each text once, but cannot have a null category.
        if value_type in _STRING_TYPES and not any(chunk.dictionary.null_count for chunk in chunks):
            return column.to_pandas().array
        column = column.cast(value_type)
    column = column.cast(_VIEW_REPLACEMENTS.get(column.type, column.type))
    if _contains_binary(column.type):
        return to_object_array(_decode_binary(column.to_pylist(), encoding))
    if pa.types.is_nested(column.type) or pa.types.is_null(column.type):
        return to_object_array(column.to_pylist())
    return pd.arrays.ArrowExtensionArray(column)


def _contains_binary(arrow_type: pa.DataType) -> bool:
    if hasattr(arrow_type, "value_type"):  # a list or a dictionary
        return _contains_binary(arrow_type.value_type)
    is_variable_size = arrow_type in (pa.binary(), pa.large_binary(), pa.binary_view())
    return is_variable_size or bool(pa.types.is_fixed_size_binary(arrow_type))


def _decode_binary(values: list[Any], encoding: str) -> list[Any]:
    """Decode a column as text. A column that is not text, such as UUIDs, becomes hexadecimal."""
    try:
        return _map_bytes(values, lambda value: value.decode(encoding))
    except UnicodeError:
        return _map_bytes(values, bytes.hex)


def _map_bytes(value: Any, convert_bytes: Callable[[bytes], str]) -> Any:
    if isinstance(value, list):
        return [_map_bytes(element, convert_bytes) for element in value]
    return None if value is None else convert_bytes(value)

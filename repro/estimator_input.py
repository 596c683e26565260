"""Validation of the matrices and frames that ``DPPMixture`` accepts."""

from typing import Any

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_non_negative
lazy import pyarrow as pa

from repro.data.baskets import Baskets
from repro.data.conversion import convert_indicator_matrix, is_frame
from repro.data.formatting import format_values
from repro.data.indicators import is_sparse
from repro.data.labels import Labels
from repro.data.unknown_items import filter_unknown_items


def is_matrix_input(X: Any) -> bool:
    """Return whether the estimator treats ``X`` as an indicator matrix.

    Frames and numeric arrays always are, although ``Baskets`` may read them as lists of labels.
    """
    if is_frame(X) or is_sparse(X):
        return True
    if hasattr(X, "to_frame") or not hasattr(X, "__array__"):  # a Series has a basket in each row
        return False
    array = np.asarray(X)
    if array.dtype == object:
        return array.ndim == 2 and not any(isinstance(value, str) for value in array.flat)
    return np.issubdtype(array.dtype, np.number) or array.dtype == bool


def get_column_names(frame: Any) -> list[Any]:
    # An Arrow table's `columns` are its data.
    return list(frame.column_names if isinstance(frame, pa.Table) else frame.columns)


def check_binary(matrix: Any) -> Any:
    check_non_negative(matrix, "DPPMixture")
    values = matrix.data if is_sparse(matrix) else matrix
    invalid_values = values[(values != 0) & (values != 1)]
    if len(invalid_values):
        raise ValueError(
            f"X must contain only 0 and 1, got {invalid_values[0]}; for counts, pass X > 0, "
            "and for a table of labels, repro.read_baskets(X)"
        )
    return matrix.astype(bool)


def check_column_order(frame: Any, labels: Labels) -> None:
    """Raise unless the columns of ``frame`` equal ``labels``.

    scikit-learn compares only string names, but item codes are often integers.
    """
    columns = Labels(get_column_names(frame)).items
    if columns != labels.items:
        raise ValueError(
            "X must have the columns seen in fit, in the same order: "
            f"got {format_values(columns)}, expected {format_values(labels.items)}"
        )


def match_columns_to_items(frame: Any, labels: Labels) -> Baskets:
    """Convert ``frame`` by column name, since a fit to lists of labels defines no column order."""
    columns = Labels(get_column_names(frame))
    if missing_items := [item for item in labels.items if item not in columns]:
        raise ValueError(
            "X must have a column for each item seen in fit, "
            f"but lacks {format_values(missing_items)}"
        )
    matrix = check_binary(check_array(frame, accept_sparse="csr"))
    baskets = convert_indicator_matrix(matrix, columns)
    return filter_unknown_items(baskets, labels, drop_unknown=True).baskets

"""Detecting and encoding indicator rows, in which column i is 1 if the basket contains item i.

An indicator row that is mistaken for a list of labels would become the basket {0, 1}.
"""

from collections.abc import Collection, Sequence
from itertools import chain
from typing import Any

import numpy as np
lazy from scipy import sparse

from repro.data.errors import ReadingError, Suggestion
from repro.data.formatting import format_values
from repro.numerics.subsets import Sets

# A list of labels contains the label 0 about once, so rows with this fraction of zeros are counts.
_MIN_ZERO_FRACTION = 0.3


def is_sparse(data: Any) -> bool:
    return hasattr(data, "tocsr")


def stack_sparse_rows(rows: Sequence[Any]) -> Any:
    """Return sparse indicator ``rows``, each of shape (n,) or (1, n), as one matrix."""
    for row in rows:
        if not is_sparse(row) or row.shape[:-1] not in ((), (1,)):
            shape_text = f" of shape {row.shape}" if hasattr(row, "shape") else ""
            raise ValueError(
                "each sparse basket must have shape (n,) or (1, n), and cannot be mixed with "
                f"lists of labels, got a {type(row).__name__}{shape_text}"
            )
    if len(lengths := {row.shape[-1] for row in rows}) > 1:
        raise ValueError(f"sparse baskets must have equal lengths, got lengths {sorted(lengths)}")
    return sparse.vstack([row.reshape(1, -1) for row in rows])


def check_column_count(matrix: Any, item_count: int) -> None:
    if matrix.shape[-1] != item_count:
        raise ValueError(
            f"an indicator matrix must have one column for each of the {item_count} items, "
            f"got {matrix.shape[-1]} columns"
        )


def is_indicator_array(data: Any, labels: Any) -> bool:
    """Return whether ``data`` has indicator rows, and not rows of labels like [[0, 2], [1, 2]].

    Raise ``ValueError`` if both interpretations are valid for ``labels``.
    """
    if getattr(data, "ndim", None) != 2 or (array := np.asarray(data)).dtype.kind not in "biuf":
        return False
    column_count = array.shape[1]
    if array.dtype == bool:
        return True
    if not array.size or not ((array == 0) | (array == 1)).all():
        return False
    if column_count > 2 or (column_count == 2 and np.any(array[:, 0] == array[:, 1])):
        return True  # As a list of labels, some row would contain a duplicate.
    if labels is not None:
        if len(labels) != column_count:
            return False
        if not all(value in labels.items for value in np.unique(array).tolist()):
            return True
    raise ValueError(
        f"the values 0 and 1 in an array X of shape {array.shape} could be indicators or the "
        "labels 0 and 1; for indicators, pass X.astype(bool) or use repro.read_baskets, and for "
        "labels, pass X.tolist()"
    )


def check_not_indicator_lists(rows: Sequence[Collection[Any]], item_count: int | None) -> None:
    """Raise if ``rows``, which have a duplicate or unknown label, resemble indicators or counts."""
    lengths = set(map(len, rows))
    has_value_per_item = lengths == {item_count}
    if len(lengths) != 1 or not (has_value_per_item or item_count is None or len(rows) > 1):
        return
    values = list(chain.from_iterable(rows))
    if not values or not all(isinstance(value, int | float | np.number) for value in values):
        return
    repeating_row_count = sum(len(set(row)) < len(row) for row in rows)
    is_indicator_matrix = set(values) <= {0, 1} and (repeating_row_count > 0 or has_value_per_item)
    is_count_matrix = (
        (has_value_per_item or item_count is None)
        and repeating_row_count > 1
        and values.count(0) >= _MIN_ZERO_FRACTION * len(values)
    )
    if is_indicator_matrix or is_count_matrix:
        raise create_indicator_error(rows)


def create_indicator_error(rows: Sequence[Collection[Any]]) -> ValueError:
    """Return the error for indicator ``rows`` that were passed as lists of labels."""
    return ValueError(
        "a subset must be a list of item labels, got what appear to be indicators or counts, "
        f"such as [{format_values(list(rows[0]))}]; pass several rows as numpy.array(rows) > 0, "
        "and one row as the list of the labels of its nonzero entries"
    )


def encode_indicator_matrix(matrix: Any, allow_counts: bool) -> Sets:
    """Return the rows of a dense or sparse baskets × items ``matrix`` as sets of column indices.

    With ``allow_counts``, any positive entry is equivalent to 1.
    """
    if matrix.ndim == 1 and is_sparse(matrix):  # One row of a sparse array.
        matrix = matrix.reshape(1, -1)
    if matrix.ndim != 2:
        raise ValueError(
            f"an indicator matrix must have shape (baskets, items), got shape {matrix.shape}"
        )
    rows = sparse.csr_array(matrix if is_sparse(matrix) else np.asarray(matrix), copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    if len(invalid_values := rows.data[~(rows.data > 0)]):
        raise ValueError(
            f"an indicator matrix must contain only 0 and 1, or counts, got {invalid_values[0]}"
        )
    if not allow_counts and len(invalid_values := rows.data[rows.data != 1]):
        raise ReadingError(
            f"an indicator matrix must contain only 0 and 1, got {invalid_values[0]}",
            Suggestion("to repro.read_baskets if these are counts of items", layout="matrix"),
        )
    return Sets.from_sizes(rows.indices, np.diff(rows.indptr))

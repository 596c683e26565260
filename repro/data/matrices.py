"""Converting sparse matrices and sequences of vectors to dense arrays."""

from typing import Any

import numpy as np
lazy from scipy import sparse

from repro.data.indicators import is_sparse
from repro.data.labels import is_collection
from repro.numerics.arrays import Array
from repro.resource_limits import get_array_memory_limit


def convert_matrix(values: Any, name: str) -> Array:
    """Return ``values`` as an array. It may also be a sparse matrix or a column of vectors."""
    if is_sparse(values):
        return _densify_matrix(values, name)
    if isinstance(values, list | tuple) and len(values) and is_collection(values[0]):
        return _stack_vectors(values, name)
    array = np.asarray(values)
    is_column = array.dtype == object and array.ndim > 0 and array.size == len(array) > 0
    if is_column and any(map(is_collection, array.flat)):
        return _stack_vectors(array.ravel(), name)
    return array


def convert_factor(values: Any, name: str) -> Array:
    """Return a factor B as an array. A sparse B loses its zero columns, which preserves BBᵀ."""
    if is_sparse(values) and values.ndim == 2:
        rows = sparse.csr_array(values)
        values = rows[:, np.unique(rows.indices)]
    return convert_matrix(values, name)


def _densify_matrix(matrix: Any, name: str) -> Array:
    byte_count = 8 * np.prod(matrix.shape, dtype=float)
    if byte_count > (memory_limit := get_array_memory_limit()):
        raise ValueError(
            f"{name} needs {byte_count / 1e9:,.1f} GB as a dense array of shape {matrix.shape}, "
            f"which exceeds the limit of {memory_limit / 1e9:.1f} GB; reduce its dimensions"
        )
    return matrix.toarray()


def _stack_vectors(vectors: Any, name: str) -> Array:
    rows = [np.ravel(row.toarray()) if is_sparse(row) else np.asarray(row) for row in vectors]
    for index, row in enumerate(rows):
        if row.shape != rows[0].shape:
            raise ValueError(
                f"the rows of {name} must be vectors of equal length, got shape {rows[0].shape} "
                f"in row 0 and {row.shape} in row {index}"
            )
    return np.array(rows)

"""Removing the rank that rounding to single or half precision adds to a factor."""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.double_double import ZERO_TOLERANCE
from repro.numerics.low_rank_linalg import compute_squared_norms

# The rounding error, in epsilons, of a row computed by scaling or by a matrix product.
_ROUNDING_EPSILONS = 4
# Half precision is so coarse that a few of its epsilons would remove real differences.
_MAX_TOLERANCE = 1e-3
# An eigenvalue of the Gram matrix is accurate to this fraction of the largest one.
_GRAM_ACCURACY = 1e-12


def truncate_rank(factor: Array, epsilon: float) -> Array | None:
    """Return a factor of BBᵀ without the directions that are only rounding to ``epsilon``.

    Return None if there are none. Rounding is relative to each entry, so rows and columns are
    normalized first, and a small row or column keeps its rank.
    """
    unit_rows, row_norms = _normalize_rows(factor)
    unit_columns, column_norms = _normalize_rows(unit_rows.T)
    scaled_factor, rescaled_row_norms = _normalize_rows(unit_columns.T)
    tolerance = min(_ROUNDING_EPSILONS * epsilon, _MAX_TOLERANCE)
    if _has_full_rank(scaled_factor, tolerance):
        return None
    left_vectors, singular_values, right_vectors = np.linalg.svd(scaled_factor, full_matrices=False)
    coordinates = left_vectors * singular_values
    # Entry j is the largest squared distance of a row from the span of the first j directions.
    residuals = np.cumsum(coordinates[:, ::-1] ** 2, axis=1).max(axis=0)[::-1]
    rank = np.count_nonzero(residuals > tolerance**2)
    if np.all(residuals[rank:] <= ZERO_TOLERANCE**2):  # exact dependence needs no truncation
        return None
    basis = right_vectors[:rank].T
    triangular_factor = np.linalg.qr(basis * column_norms[:, None], mode="r")
    row_scales = row_norms * rescaled_row_norms
    return row_scales[:, None] * (scaled_factor @ basis @ np.transpose(triangular_factor))


def _normalize_rows(matrix: Array) -> tuple[Array, Array]:
    norms = np.sqrt(compute_squared_norms(matrix))
    return matrix / np.where(norms > 0, norms, 1.0)[:, None], norms


def _has_full_rank(unit_rows: Array, tolerance: float) -> bool:
    """Test a sufficient condition for full rank, which costs much less than the SVD."""
    row_count, column_count = unit_rows.shape
    gram = unit_rows.T @ unit_rows if row_count > column_count else unit_rows @ unit_rows.T
    eigenvalues = np.linalg.eigvalsh(gram)
    return bool(eigenvalues[0] > row_count * tolerance**2 + _GRAM_ACCURACY * eigenvalues[-1])

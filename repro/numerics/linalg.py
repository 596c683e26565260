"""Linear algebra on square matrices: in float64 if well conditioned, otherwise in double-double."""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.double_double import compute_double_double_minors, decompose_square
from repro.numerics.simd.dense_minors import compute_dense_minors
from repro.numerics.subsets import Sets

# Up to this condition number, float64 arithmetic gives eleven correct digits.
MAX_CONDITION_NUMBER = 1e5
MIN_RELATIVE_PIVOT = 1 / MAX_CONDITION_NUMBER
# The stricter limit for a result that is the input of further operations.
MAX_CHAINED_CONDITION = 1e3
# A float64 decomposition gives seven digits of the eigenvalues within this factor of the largest.
MAX_EIGENVALUE_RATIO = 1e9
# The limit for a pessimistic upper bound on the condition number.
_MAX_CONDITION_BOUND = 1e7
# Above this set size, one LAPACK call per set is faster than the SIMD code.
MAX_SIMD_SIZE = 96
_ZERO_LOG_COEFFICIENT = np.zeros(1)


def equilibrate_matrix(matrix: Array) -> Array:
    """Return D⁻¹ · ``matrix`` · D⁻¹, with a largest magnitude near 1 in each row-column pair.

    The diagonal matrix D comes from Ruiz's (2001) iterative scaling.
    """
    magnitudes = np.maximum(np.abs(matrix), np.abs(matrix.T))
    scale = np.ones(len(matrix))
    for _ in range(8):  # each iteration halves the range of the exponents
        row_maxima = (magnitudes / scale).max(axis=1, initial=0.0) / scale
        scale *= np.sqrt(np.where(row_maxima > 0, row_maxima, 1.0))
    return matrix / scale / scale[:, None]


def invert_if_well_conditioned(matrix: Array, max_condition_number: float) -> Array | None:
    """Return the inverse of ``matrix``, or None if it is singular or ill conditioned.

    ``max_condition_number`` applies in the max norm, after scaling ``matrix`` to a unit diagonal.
    """
    if not np.all(np.diag(matrix) > 0):
        return None
    scale = np.sqrt(np.diag(matrix))
    scaled_matrix = matrix / scale / scale[:, None]
    try:
        inverse = np.linalg.inv(scaled_matrix)
    except np.linalg.LinAlgError:
        return None
    condition_number = np.abs(scaled_matrix).max(initial=0.0) * np.abs(inverse).max(initial=0.0)
    if not condition_number <= max_condition_number:
        return None
    return inverse / scale / scale[:, None]


def compute_rank(matrix: Array, min_error_scales: Array | float = 0.0) -> int:
    """Return the rank of ``matrix``, with the zero tolerance that gives a set probability 0.

    ``min_error_scales`` are lower bounds on the error scales of the diagonal.
    """
    singular_values = np.linalg.svd(equilibrate_matrix(matrix), compute_uv=False)
    is_diagonal_accurate = np.all(np.diag(matrix) >= MIN_RELATIVE_PIVOT * min_error_scales)
    if singular_values.min(initial=1.0) * MAX_EIGENVALUE_RATIO > 1 and is_diagonal_accurate:
        return len(matrix)
    return len(decompose_square(matrix, np.ones(len(matrix)), False, min_error_scales).pivots)


def compute_float64_minors(matrix: Array, sets: Sets, is_symmetric: bool) -> tuple[Array, Array]:
    """Return the log principal minor of each of ``sets``, and the rows that are ill conditioned."""
    order = sets.argsort_by_size()
    simd_count = np.count_nonzero(sets.sizes <= MAX_SIMD_SIZE)
    log_minors, relative_pivots, _, _ = compute_dense_minors(
        matrix[None], _ZERO_LOG_COEFFICIENT, sets, order[:simd_count], is_symmetric
    )
    for row in order[simd_count:]:
        submatrix = matrix[np.ix_(sets[row], sets[row])]
        if invert_if_well_conditioned(submatrix, MAX_CONDITION_NUMBER) is not None:
            log_minors[row] = np.linalg.slogdet(submatrix)[1]
            relative_pivots[row] = 1.0
    is_accurate = (relative_pivots > MIN_RELATIVE_PIVOT) & np.isfinite(log_minors)
    return log_minors, np.flatnonzero(~is_accurate)


def compute_log_minors(matrix: Array, sets: Sets, is_symmetric: bool) -> Array:
    """Return the log principal minor of each of ``sets``, in double-double where necessary.

    The symmetric part of ``matrix`` must be positive semidefinite.
    """
    log_minors, inaccurate_rows = compute_float64_minors(matrix, sets, is_symmetric)
    if len(inaccurate_rows):
        inaccurate_sets = sets.take(inaccurate_rows)
        log_minors[inaccurate_rows] = compute_double_double_minors(matrix, inaccurate_sets)
    return log_minors


def compute_float64_schur(
    matrix: Array, pivot_indices: Array, kept_indices: Array
) -> tuple[float, Array] | None:
    """Return log det of the block ``pivot_indices``, and its Schur complement on ``kept_indices``.

    Return None if float64 would lose more than a factor ``MAX_CHAINED_CONDITION`` of precision.
    """
    pivot_block = matrix[np.ix_(pivot_indices, pivot_indices)]
    kept_block = matrix[np.ix_(kept_indices, kept_indices)]
    if not len(pivot_indices):
        return 0.0, kept_block
    inverse = invert_if_well_conditioned(pivot_block, MAX_CHAINED_CONDITION)
    if inverse is None:
        return None
    pivot_columns = matrix[np.ix_(kept_indices, pivot_indices)]
    pivot_rows = matrix[np.ix_(pivot_indices, kept_indices)]
    schur_complement = kept_block - pivot_columns @ inverse @ pivot_rows
    input_diagonal = np.diag(kept_block)
    schur_diagonal = np.diag(schur_complement)
    has_cancellation = np.any(schur_diagonal * MAX_CHAINED_CONDITION < input_diagonal)
    if has_cancellation or np.any(schur_diagonal > MAX_CHAINED_CONDITION * input_diagonal):
        return None
    scale = np.sqrt(np.diag(pivot_block))
    scaled_log_det = np.linalg.slogdet(pivot_block / scale / scale[:, None])[1]
    return scaled_log_det + 2 * np.log(scale).sum(), schur_complement


def compute_schur_diagonals(matrix: Array, members: Array) -> tuple[Array, Array]:
    """Return the diagonal of the Schur complement of each set, and a mask of inaccurate entries.

    Each row of ``members`` contains the items of one set. Both results are sets × items.
    """
    diagonal = np.diag(matrix)
    has_positive_diagonal = np.all(diagonal[members] > 0, axis=1)
    scale = np.where(diagonal > 0, diagonal, 1.0)[members, None] ** -0.5
    rows = matrix[members] * scale
    columns = matrix.T[members] * scale
    blocks = matrix[members[:, :, None], members[:, None, :]] * scale * scale.mT
    try:
        inverses = np.linalg.inv(blocks)
    except np.linalg.LinAlgError:
        shape = len(members), len(matrix)
        return np.zeros(shape), np.ones(shape, bool)
    schur_diagonals = diagonal - np.einsum("smi,smi->si", columns, inverses @ rows)
    # The error bound uses max norms, because zero entries of an inverse have rounding errors too.
    block_norms = np.abs(blocks).max(axis=(1, 2), initial=0.0)[:, None]
    inverse_norms = np.abs(inverses).max(axis=(1, 2), initial=0.0)[:, None]
    condition_numbers = block_norms * inverse_norms
    update_bounds = condition_numbers * np.abs(columns).sum(axis=1) * np.abs(rows).sum(axis=1)
    is_accurate = (
        (schur_diagonals * _MAX_CONDITION_BOUND >= diagonal + update_bounds)
        & (condition_numbers < MAX_CONDITION_NUMBER)
        & has_positive_diagonal[:, None]
    )
    return schur_diagonals, ~is_accurate


def compute_pivoted_cholesky(
    matrix: Array, priorities: Array, max_rank: int | None = None
) -> Array:
    """Return B with BBᵀ = ``matrix``, truncated to the rank or to ``max_rank`` columns.

    Each pivot maximizes the product of the diagonal entry and its value in ``priorities``.
    """
    decomposition = decompose_square(matrix, priorities, True, max_rank=max_rank)
    return decomposition.lower_factor * np.sqrt(decomposition.pivots)

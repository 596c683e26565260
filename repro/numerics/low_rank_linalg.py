"""Linear algebra on an n×r factor B whose rows may differ by many orders of magnitude."""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
lazy from scipy.linalg.lapack import dgejsv

from repro.numerics.arrays import EPSILON, Array, log_product
from repro.numerics.double_double import ZERO_TOLERANCE, decompose_rows
from repro.numerics.linalg import (
    MAX_CHAINED_CONDITION,
    MAX_CONDITION_NUMBER,
    MAX_EIGENVALUE_RATIO,
    compute_pivoted_cholesky,
)

# The Gram matrix is faster for a tall factor but squares its condition number, so this limits it.
_MAX_CONDITION_FOR_GRAM = 1e2
# Sums of squares of larger entries may overflow.
_MAX_ENTRY_FOR_GRAM = 1e140


class RowElimination(NamedTuple):
    log_det: float
    """log det(diag(noise) + BBᵀ) over the eliminated rows."""
    transform: Array
    """H, such that the elimination maps any other row b to bH."""
    transformed_rows: Array
    relative_pivot: float = 1.0


def compute_squared_norms(rows: Array) -> Array:
    return np.einsum("ij,ij->i", rows, rows)


def _compute_triangular_factor(matrix: Array) -> Array:
    """Return the upper triangular R of the QR decomposition of ``matrix``."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def compute_weighted_svd(factor: Array, weights: Array) -> tuple[Array, Array]:
    """Return the left singular vectors and nonzero singular values of diag(weights) · ``factor``.

    Small singular values have high relative accuracy too.
    """
    weighted_factor = factor * weights[:, None]
    n, r = weighted_factor.shape
    if not weighted_factor.any():
        return np.zeros((n, 0)), np.zeros(0)
    if n > 4 * r:
        eigenvalues, eigenvectors = np.linalg.eigh(weighted_factor.T @ weighted_factor)
        if eigenvalues[0] * _MAX_CONDITION_FOR_GRAM**2 > eigenvalues[-1]:
            singular_values = np.sqrt(eigenvalues)
            return weighted_factor @ (eigenvectors / singular_values), singular_values
    left_vectors, singular_values, _ = np.linalg.svd(weighted_factor, full_matrices=False)
    rank = np.count_nonzero(singular_values * MAX_EIGENVALUE_RATIO > singular_values[0])
    if rank == len(singular_values) or _is_rounding_error(
        weighted_factor, max(singular_values[rank], EPSILON * singular_values[0])
    ):
        return left_vectors[:, :rank], singular_values[:rank]
    return _compute_jacobi_svd(factor, weights)


def compute_accurate_spectrum(matrix: Array) -> tuple[Array, Array]:
    """Return the eigenvectors and the nonzero √eigenvalues of a semidefinite ``matrix``."""
    unit_weights = np.ones(len(matrix))
    return compute_weighted_svd(compute_pivoted_cholesky(matrix, unit_weights), unit_weights)


def _is_rounding_error(factor: Array, singular_value: float) -> bool:
    """Return whether ``singular_value`` is negligible for every row and column of ``factor``."""
    squared_norms = np.concatenate([compute_squared_norms(factor), compute_squared_norms(factor.T)])
    min_norm = np.sqrt(squared_norms[squared_norms > 0].min())
    return bool(singular_value < min(ZERO_TOLERANCE * min_norm, ZERO_TOLERANCE**0.5))


def _compute_jacobi_svd(factor: Array, weights: Array) -> tuple[Array, Array]:
    """Return the result of ``compute_weighted_svd`` by the method of Demmel et al. (1999).

    Pivoted LU gives graded columns, for which the Jacobi SVD has high relative accuracy.
    """
    graded_factor = _compute_graded_factor(factor, weights) * weights[:, None]
    # joba=2 pivots rows and columns, jobv=3 skips the right vectors, jobr=0 keeps tiny values.
    scaled_values, left_vectors, _, workspace, _, _ = dgejsv(
        graded_factor, joba=2, jobv=3, jobr=0, jobp=0
    )
    return left_vectors, scaled_values * (workspace[0] / workspace[1])


def reduce_factor_width(factor: Array) -> Array:
    """Return a factor of BBᵀ, for B = ``factor``, with no more columns than rows."""
    R = _compute_triangular_factor(factor.T)
    if np.all(np.diag(R) ** 2 * MAX_CHAINED_CONDITION**2 > compute_squared_norms(factor)):
        return np.ascontiguousarray(R.T)
    return _compute_graded_factor(factor, np.ones(len(factor)))


def _compute_graded_factor(factor: Array, weights: Array) -> Array:
    """Return a factor of BBᵀ with independent columns, of decreasing norm under row ``weights``."""
    decomposition = decompose_rows(factor, weights)
    return decomposition.lower_factor @ _compute_triangular_factor(decomposition.upper_factor.T).T


def compute_low_rank_log_det(noise: Array, rows: Array) -> float:
    """Return log det(diag(noise) + BBᵀ) for B = ``rows``, or −∞ if that matrix is singular."""
    if len(rows) < rows.shape[1]:
        rows = _compute_graded_factor(rows, _compute_row_weights(noise))
    return eliminate_rows(noise, rows).log_det


def eliminate_rows(noise: Array, rows: Array, other_rows: Array | None = None) -> RowElimination:
    """Eliminate the items with diagonal ``noise`` and factor ``rows`` from L = diag + BBᵀ.

    The transformed ``other_rows`` are the factor of the Schur complement. This is Bayesian linear
    regression with noise variances ``noise``, and HHᵀ is its posterior covariance. A row with zero
    noise is a linear constraint, and removes one column from H.
    """
    other_rows = rows[:0] if other_rows is None else other_rows
    elimination = _eliminate_in_float64(noise, rows, other_rows)
    if elimination is not None:
        return elimination
    elimination = _eliminate_in_double_double(noise, rows, other_rows[:0])
    transform = elimination.transform
    transformed_rows = other_rows @ transform
    is_zero = np.abs(transformed_rows) <= ZERO_TOLERANCE * (np.abs(other_rows) @ np.abs(transform))
    transformed_rows[is_zero] = 0.0
    # Double-double is a hundred times slower, so only the rows with cancellation use it.
    is_inaccurate = _detect_cancellation(
        other_rows, transformed_rows, compute_squared_norms(transform)
    )
    if is_inaccurate.any():
        accurate_elimination = _eliminate_in_double_double(noise, rows, other_rows[is_inaccurate])
        transformed_rows[is_inaccurate] = accurate_elimination.transformed_rows
    return elimination._replace(transformed_rows=transformed_rows)


def _compute_row_weights(noise: Array) -> Array:
    """Return 1 / √noise, which is ∞ where ``noise`` is 0."""
    with np.errstate(divide="ignore"):
        return noise**-0.5


def _detect_cancellation(rows: Array, transformed_rows: Array, squared_gains: Array) -> Array:
    """Return a mask of the ``transformed_rows`` whose norms show severe cancellation.

    ``squared_gains`` are the squared norms of the rows of the transform H.
    """
    expected_squared_norms = np.einsum("ij,ij,j->i", rows, rows, squared_gains)
    squared_norms = compute_squared_norms(transformed_rows)
    return squared_norms * MAX_CHAINED_CONDITION**2 < expected_squared_norms


def _eliminate_in_float64(noise: Array, rows: Array, other_rows: Array) -> RowElimination | None:
    """Eliminate ``rows`` with LAPACK.

    Return None if they are nearly dependent, or if one of ``other_rows`` is nearly in their span.
    """
    r = rows.shape[1]
    is_constraint = noise == 0
    log_det = np.log(noise[~is_constraint]).sum()
    transform = np.eye(r)
    weighted_rows = rows[~is_constraint] / np.sqrt(noise[~is_constraint])[:, None]
    if is_constraint.any():
        # The null space comes from rotations, which are inaccurate for small columns or large rows.
        squared_column_norms = compute_squared_norms(rows.T) + compute_squared_norms(other_rows.T)
        min_squared_norm = squared_column_norms.min(initial=np.inf)
        max_squared_norm = squared_column_norms.max(initial=0.0)
        has_small_column = min_squared_norm * MAX_CHAINED_CONDITION**2 < max_squared_norm
        has_large_row = np.abs(weighted_rows).max(initial=0.0) > MAX_CHAINED_CONDITION
        null_space = _compute_null_space(rows[is_constraint])
        if null_space is None or has_small_column or has_large_row:
            return None
        constraint_log_det, transform = null_space
        log_det = log_det + constraint_log_det
        weighted_rows = weighted_rows @ transform
    if len(weighted_rows) and transform.shape[1]:
        inverse = _invert_precision_factor(weighted_rows)
        if inverse is None:
            return None
        log_det = log_det - 2 * np.log(np.abs(np.diag(inverse))).sum()
        transform = transform @ inverse
    transformed_rows = other_rows @ transform
    squared_gains = compute_squared_norms(transform)
    if is_constraint.any():
        squared_gains = np.full(r, squared_gains.max(initial=0.0))
    if _detect_cancellation(other_rows, transformed_rows, squared_gains).any():
        return None
    return RowElimination(float(log_det), transform, transformed_rows)


def _compute_null_space(rows: Array) -> tuple[float, Array] | None:
    """Return log det BBᵀ and a basis of the null space of B = ``rows``.

    Return None if ``rows`` are nearly dependent.
    """
    squared_norms = compute_squared_norms(rows)
    if len(rows) > rows.shape[1] or not squared_norms.all():
        return None
    _, singular_values, right_vectors = np.linalg.svd(rows / np.sqrt(squared_norms)[:, None])
    if singular_values[-1] * MAX_CHAINED_CONDITION < 1:
        return None
    log_det = np.log(squared_norms).sum() + 2 * np.log(singular_values).sum()
    return log_det, right_vectors[len(rows) :].T


def _invert_precision_factor(weighted_rows: Array) -> Array | None:
    """Return R⁻¹ for the upper triangular R with RᵀR = I + WᵀW, where W is ``weighted_rows``.

    Return None if R is ill conditioned.
    """
    identity = np.eye(weighted_rows.shape[1])
    if not max(weighted_rows.max(), -weighted_rows.min()) < _MAX_ENTRY_FOR_GRAM:
        return None
    precision = weighted_rows.T @ weighted_rows + identity
    scale = np.sqrt(np.diag(precision))[:, None]
    with suppress(np.linalg.LinAlgError):
        inverse = np.triu(np.linalg.inv(np.linalg.cholesky(precision, upper=True)))
        if np.abs(scale * inverse).max() < _MAX_CONDITION_FOR_GRAM:
            return inverse
    with suppress(np.linalg.LinAlgError):
        R = _compute_triangular_factor(np.vstack([weighted_rows, identity]))
        inverse = np.triu(np.linalg.inv(R))
        if np.abs(scale * inverse).max() < MAX_CONDITION_NUMBER:
            return inverse
    return None


def _eliminate_in_double_double(noise: Array, rows: Array, other_rows: Array) -> RowElimination:
    """Eliminate ``rows`` in the basis of those with the largest weighted norms.

    The precision matrix is well conditioned in that basis.
    """
    r = rows.shape[1]
    row_weights = _compute_row_weights(noise)
    # The prior is r observations with unit noise. Rows of small weighted norm can be merged into it
    # without loss of accuracy.
    is_small = compute_squared_norms(rows) < MAX_CHAINED_CONDITION * noise
    small_rows = rows[is_small] * row_weights[is_small, None]
    prior_rows = _compute_triangular_factor(np.vstack([np.eye(r), small_rows]))
    observations = np.vstack([rows[~is_small], prior_rows])
    weights = np.concatenate([row_weights[~is_small], np.ones(r), np.zeros(r + len(other_rows))])
    # The rows of the identity matrix are transformed into H.
    decomposition = decompose_rows(np.vstack([observations, np.eye(r), other_rows]), weights)
    constraint_count = np.count_nonzero(weights[decomposition.pivot_rows] == np.inf)
    if constraint_count < np.count_nonzero(noise == 0):
        return RowElimination(-np.inf, np.zeros((r, 0)), np.zeros((len(other_rows), 0)))
    pivot_weights = weights[decomposition.pivot_rows[constraint_count:]]
    coordinates = decomposition.lower_factor[:, constraint_count:] / pivot_weights
    noisy_indices = np.flatnonzero(weights[: len(observations)] < np.inf)
    R = _compute_triangular_factor(coordinates[noisy_indices] * weights[noisy_indices, None])
    diagonal = np.concatenate([decomposition.pivots, pivot_weights, np.diag(R)])
    log_det = np.log(noise[noise > 0]).sum() + 2 * np.log(np.abs(diagonal)).sum()
    # R⁻¹ is triangular, so it adds small columns to large ones and never large to small.
    transformed_rows = coordinates[len(observations) :] @ np.triu(np.linalg.inv(R))
    return RowElimination(
        float(log_det), transformed_rows[:r], transformed_rows[r:], decomposition.relative_pivot
    )


def compute_complex_log_dets(
    diagonals: Array, row_weights: Array, left: Array, right: Array, base: Array
) -> Array:
    """Return log[det ``base`` · det(diag(a) + diag(w)·``left``·``base``⁻¹·``right``ᵀ)].

    a and w are the rows of ``diagonals`` and ``row_weights``, which may be complex.
    """
    log_dets = np.full(len(diagonals), -np.inf, complex)
    for row, (diagonal, weights) in enumerate(zip(diagonals, row_weights, strict=True)):
        # Pivots that are too small to divide by form a border of the dual matrix.
        small_indices = np.flatnonzero(np.abs(diagonal) < 1e-3)
        order = np.argsort(np.abs(diagonal[small_indices]))
        border_indices = small_indices[order[: len(base)]]
        pivots = diagonal.copy()
        pivots[border_indices] = 1.0
        if not pivots.all():
            continue
        ratios = weights / pivots
        ratios[border_indices] = 0.0
        dual_matrix = base + right.T @ (ratios.real[:, None] * left)
        dual_matrix = dual_matrix + 1j * (right.T @ (ratios.imag[:, None] * left))
        if len(border_indices):
            border_rows = weights[border_indices, None] * left[border_indices]
            border_columns = -right[border_indices].T
            border_block = np.diag(diagonal[border_indices])
            dual_matrix = np.block([[dual_matrix, border_columns], [border_rows, border_block]])
        with np.errstate(divide="ignore", invalid="ignore"):  # a determinant may be 0
            phase, log_magnitude = np.linalg.slogdet(dual_matrix)
        log_dets[row] = log_magnitude + 1j * np.angle(phase) + log_product(pivots)
    return log_dets

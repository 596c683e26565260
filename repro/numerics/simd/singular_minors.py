"""The first two derivatives of a determinant, exact for a singular matrix too.

Gaussian elimination with complete pivoting gives X·M·Z = diag(d), with bounded X and Z and the
smallest pivots last. The adjugate is then Z·diag(∏_{k≠i} d_k)·X, which needs no inverse (Stewart,
1998, "On the adjugate matrix"). With W = X·V·Z and c_ij = ∏_{k≠i,j} d_k, its derivative along V is
Z·Φ·X, where Φ_ij = −c_ij·W_ij and Φ_ii = Σ_{j≠i} c_ij·W_jj.

Every result is divided by a scale, the absolute product of all but the last two pivots, so that it
does not underflow.
"""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline, jit_subroutine
from repro.numerics.simd.factorization import compute_triple_product
from repro.numerics.simd.submatrices import (
    OrderedSets,
    count_batch_slots,
    find_next_batch,
    gather_members,
    gather_submatrices,
    get_max_set_size,
    scatter_batch,
)
from repro.numerics.simd.vector import LANES, allocate_aligned, load, splat, store

# The m×m matrices that a batch stores: X, Zᵀ, Z, Xᵀ and c.
_MATRICES_PER_BATCH = 5


class PivotedFactors(NamedTuple):
    """Buffers for X·M·Z = diag(``pivots``). Only their leading m rows and columns are used."""

    remainder: Array
    """The part of M that is still to be eliminated."""
    row_transform: Array
    """X."""
    column_transform: Array
    """Zᵀ."""
    pivots: Array


@jit_subroutine
def allocate_factors(max_size: int) -> PivotedFactors:
    matrices = np.empty((3, max_size, max_size))
    return PivotedFactors(matrices[0], matrices[1], matrices[2], np.empty(max_size))


@jit_inline
def _swap_rows(matrix: Array, first: int, second: int, m: int) -> None:
    for j in range(m):
        matrix[first, j], matrix[second, j] = matrix[second, j], matrix[first, j]


@jit_inline
def _find_pivot(remainder: Array, k: int, m: int) -> tuple[int, int]:
    pivot_row, pivot_column, max_modulus = k, k, 0.0
    for i in range(k, m):
        for j in range(k, m):
            if abs(remainder[i, j]) > max_modulus:
                pivot_row, pivot_column, max_modulus = i, j, abs(remainder[i, j])
    return pivot_row, pivot_column


@jit_inline
def factorize_with_pivoting(
    matrix: Array, members: Array, lane: int, m: int, factors: PivotedFactors
) -> tuple[float, float]:
    """Factorize the submatrix of one ``lane``; return the log-scale and the sign of the results."""
    remainder, X, Zt, pivots = factors
    for i in range(m):
        for j in range(m):
            remainder[i, j] = matrix[members[i, lane], members[j, lane]]
            X[i, j] = Zt[i, j] = 1.0 if i == j else 0.0
    log_scale, sign = 0.0, 1.0
    for k in range(m):
        row, column = _find_pivot(remainder, k, m)
        _swap_rows(remainder, k, row, m)
        _swap_rows(X, k, row, m)
        _swap_rows(remainder.T, k, column, m)
        _swap_rows(Zt, k, column, m)
        pivots[k] = pivot = remainder[k, k]
        if (row != k) != (column != k):
            sign = -sign
        if k < m - 2:
            log_scale += np.log(abs(pivot))
            sign = -sign if pivot < 0 else sign
        if pivot == 0:
            continue
        for i in range(k + 1, m):
            row_multiplier = remainder[i, k] / pivot
            column_multiplier = remainder[k, i] / pivot
            for j in range(k + 1, m):
                remainder[i, j] -= row_multiplier * remainder[k, j]
            for j in range(m):
                X[i, j] -= row_multiplier * X[k, j]
                Zt[i, j] -= column_multiplier * Zt[k, j]
    return log_scale, sign


@jit_inline
def _divide_pivots(pivots: Array, later: int, earlier: int) -> float:
    """Return d[``later``] / d[``earlier``], where equal indices cancel even if the pivot is 0."""
    if later == earlier:
        return 1.0
    return 0.0 if pivots[earlier] == 0 else pivots[later] / pivots[earlier]


@jit_inline
def store_adjugate(factors: PivotedFactors, m: int, sign: float, out: Array, lane: int) -> float:
    """Write the scaled adjugate to one ``lane`` of ``out``, and return the scaled determinant."""
    adjugate, X, Zt, pivots = factors
    leading_factor = sign * (pivots[m - 2] if m > 1 else 1.0)
    adjugate[:m, :m] = 0.0
    for k in range(m):
        cofactor = leading_factor * _divide_pivots(pivots, m - 1, k)
        for i in range(m):
            coefficient = cofactor * Zt[k, i]
            for j in range(m):
                adjugate[i, j] += coefficient * X[k, j]
    for i in range(m):
        for j in range(m):
            out[(i * m + j) * LANES + lane] = adjugate[i, j]
    return leading_factor * pivots[m - 1]


@jit_entry_point
def factorize_singular_blocks(matrix: Array, sets: OrderedSets, signs: Array) -> Array:
    """Return the factors that ``add_singular_hessian_product`` needs, for each batch in turn."""
    max_size = get_max_set_size(sets)
    buffer = allocate_aligned(1, _MATRICES_PER_BATCH * count_batch_slots(sets))[0]
    factors = allocate_factors(max_size)
    _, X, Zt, pivots = factors
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = offset = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        end_offset = offset + _MATRICES_PER_BATCH * m * m * LANES
        batch = buffer[offset:end_offset].reshape(_MATRICES_PER_BATCH, m, m, LANES)
        for lane in range(lane_count):
            _, sign = factorize_with_pivoting(matrix, members, lane, m, factors)
            sign *= signs[sets.order[batch_start + lane]]
            for i in range(m):
                for j in range(m):
                    batch[0, i, j, lane] = batch[3, j, i, lane] = X[i, j]
                    batch[1, i, j, lane] = batch[2, j, i, lane] = Zt[i, j]
                for j in range(i):
                    cofactor = _divide_pivots(pivots, m - 2, j) * _divide_pivots(pivots, m - 1, i)
                    batch[4, i, j, lane] = batch[4, j, i, lane] = sign * cofactor
        batch_start += lane_count
        offset = end_offset
    return buffer


@jit_entry_point
def add_singular_hessian_product(
    buffer: Array,
    sets: OrderedSets,
    is_symmetric: bool,
    direction: Array,
    weights: Array,
    out: Array,
) -> None:
    """Add the weighted derivatives of the transposed adjugates along ``direction`` to ``out``."""
    ordered_weights = weights[sets.order]
    max_size = get_max_set_size(sets)
    scratch = allocate_aligned(4, max_size**2 + 1)
    block, workspace, rotated_direction, trace = scratch[0], scratch[1], scratch[2], scratch[3]
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = offset = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        matrix_length = m * m * LANES
        forward_factors = buffer[offset:]
        backward_factors = buffer[offset + 2 * matrix_length :]
        cofactors = buffer[offset + 4 * matrix_length :]

        gather_submatrices(direction, members, m, False, block)
        compute_triple_product(
            forward_factors, block, m, False, workspace, rotated_direction, trace
        )
        for i in range(m):
            diagonal_entry = splat(0.0)
            for j in range(m):
                cofactor = load(cofactors, i * m + j)
                store(block, i * m + j, splat(0.0) - cofactor * load(rotated_direction, i * m + j))
                diagonal_entry = diagonal_entry + cofactor * load(rotated_direction, j * m + j)
            store(block, i * m + i, diagonal_entry)
        result = rotated_direction
        compute_triple_product(backward_factors, block, m, False, workspace, result, trace)
        batch_weights = ordered_weights[batch_start : batch_start + lane_count]
        scatter_batch(out, members, m, is_symmetric, result, batch_weights)
        batch_start += lane_count
        offset += _MATRICES_PER_BATCH * matrix_length

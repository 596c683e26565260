"""Gaussian elimination in double-double arithmetic, with detection of exact zeros.

Each entry is the unevaluated sum of two doubles (Dekker, 1971), which gives about 32 digits, so a
result is as accurate as the input. Each entry also has an *error scale*: the largest magnitude that
it was computed from. Rounding errors in the input are relative to that scale, so an entry that
cancels to a tiny fraction of it is set to exactly 0.

A ``dd_matrix`` is a 3×n×r array of the high parts, the low parts and the error scales.
"""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numba.core import types
from numba.extending import intrinsic

from repro.numerics import jit
from repro.numerics.arrays import EPSILON, Array
from repro.numerics.batches import MAX_CALL_OPERATIONS, split_batches
from repro.numerics.subsets import Sets

# An entry below this fraction of its error scale is 0: chained operations accumulate that error.
ZERO_TOLERANCE = 1e-13
# An entry of L above this affects probabilities, so it is set to 0 only within the rounding error.
_ABSOLUTE_TOLERANCE = 1e-12
# A pivot above this makes no event rare, so conditioning does not amplify its rounding error.
_SMALL_PIVOT = 1e-6
# Principal pivoting reduces every entry to about this bound, so that M + I is well conditioned.
_ENTRY_BOUND = 16.0
# Up to this product of the entry count and the pivot count, elimination takes a few milliseconds.
MAX_DOUBLE_DOUBLE_WORK = 1e6

# The error terms below are zero in exact arithmetic, so ``fastmath`` would eliminate them.
_jit_strict_subroutine = partial(jit.jit_subroutine, fastmath=False)
_jit_strict_entry_point = partial(jit.jit_entry_point, fastmath=False)
_HIGH_PART, _LOW_PART, _ERROR_SCALE = range(3)


class PivotTransform(NamedTuple):
    matrix: Array
    """M, with det M_T = det L_{T Δ S} / det L_S for the pivoted items S and any set T."""
    is_pivoted: Array
    """The mask of S."""
    log_det: float
    """log det L_S, or −∞ if no set of positive probability contains all the required items."""
    relative_pivot: float
    """The smallest ratio of a pivot below ``_SMALL_PIVOT`` to its error scale."""


class LUDecomposition(NamedTuple):
    """The factorization ``lower_factor @ upper_factor``, whose inner dimension is the rank."""

    lower_factor: Array
    upper_factor: Array
    pivot_rows: Array
    pivots: Array
    relative_pivot: float


def compute_principal_pivot_transform(
    matrix: Array,
    is_required: Array,
    is_optional: Array,
    diagonal_shifts: Array | None = None,
    min_error_scales: Array | float = 0.0,
) -> PivotTransform:
    """Return the principal pivot transform (Tucker, 1960) of ``matrix``.

    The symmetric part of ``matrix`` must be positive semidefinite. The transform pivots on all
    items in the mask ``is_required``, and on those in ``is_optional`` that keep the result bounded.
    ``diagonal_shifts`` are first added to the diagonal, without rounding. ``min_error_scales`` are
    lower bounds on the error scales of diagonal entries that were computed as differences.
    """
    diagonal_shifts = np.zeros(len(matrix)) if diagonal_shifts is None else diagonal_shifts
    dd_matrix = _to_double_double(matrix, min_error_scales)
    return PivotTransform(
        *_shift_and_transform(dd_matrix, is_required, is_optional, diagonal_shifts)
    )


def compute_double_double_minors(
    matrix: Array, sets: Sets, min_error_scales: Array | float = 0.0
) -> Array:
    """Return the log principal minor of each of ``sets``, and −∞ for a singular submatrix."""
    dd_matrix = _to_double_double(matrix, min_error_scales)
    operations_per_set = 10.0 * sets.sizes.max(initial=0) ** 3.0
    log_minors = np.empty(len(sets))
    for batch in split_batches(len(sets), operations_per_set, MAX_CALL_OPERATIONS):
        offsets = sets.offsets[batch.start : batch.stop + 1]
        log_minors[batch] = _compute_batch_minors(dd_matrix, sets.indices, offsets)
    return log_minors


def decompose_square(
    matrix: Array,
    priorities: Array,
    is_symmetric: bool,
    min_error_scales: Array | float = 0.0,
    max_rank: int | None = None,
) -> LUDecomposition:
    """Return the LU decomposition of ``matrix``, with complete pivoting weighted by ``priorities``.

    If ``is_symmetric``, only positive diagonal entries are pivots.
    """
    dd_matrix = _to_double_double(matrix, min_error_scales)
    max_rank = len(matrix) if max_rank is None else max_rank
    return LUDecomposition(
        *_factorize_lu(dd_matrix, priorities, is_symmetric, _ABSOLUTE_TOLERANCE, max_rank)
    )


def decompose_rows(rows: Array, priorities: Array) -> LUDecomposition:
    """Return the LU decomposition of ``rows``, which are rows of a factor of L.

    Each pivot maximizes the product of the entry's magnitude and its row's value in ``priorities``.
    Rows of infinite priority come first, and rows of priority 0 are never pivot rows.
    """
    dd_matrix = np.zeros((3, *rows.shape))
    dd_matrix[_HIGH_PART] = rows
    dd_matrix[_ERROR_SCALE] = np.abs(rows)
    return LUDecomposition(
        *_factorize_lu(dd_matrix, priorities, False, _ABSOLUTE_TOLERANCE**0.5, min(rows.shape))
    )


def _to_double_double(matrix: Array, min_error_scales: Array | float) -> Array:
    """Return the ``dd_matrix`` of a square ``matrix``. ``min_error_scales`` is for its diagonal."""
    diagonal = np.abs(np.diag(matrix))
    error_scales = np.maximum(np.abs(matrix), np.outer(np.sqrt(diagonal), np.sqrt(diagonal)))
    np.fill_diagonal(error_scales, np.maximum(diagonal, min_error_scales))
    is_zero = np.abs(matrix) <= np.minimum(ZERO_TOLERANCE * error_scales, _ABSOLUTE_TOLERANCE)
    high_parts = np.where(is_zero, 0.0, matrix)
    return np.ascontiguousarray(np.stack([high_parts, np.zeros_like(high_parts), error_scales]))


@intrinsic
def _emit_fma(_: Any, a: Any, b: Any, c: Any) -> Any:
    """Return a·b + c with a single rounding (fused multiply-add)."""
    signature = types.float64(types.float64, types.float64, types.float64)
    return signature, lambda context, builder, _, args: builder.fma(*args)


_fma: Any = _emit_fma


@_jit_strict_subroutine
def _add_product(
    c: float, c_low: float, a: float, a_low: float, b: float, b_low: float
) -> tuple[float, float]:
    """Return (c + c_low) + (a + a_low)(b + b_low), by Dekker's TwoProduct and Knuth's TwoSum."""
    product = a * b
    error = _fma(a, b, -product) + (a * b_low + a_low * b)
    total = c + product
    rounded_addend = total - c
    error += (c - (total - rounded_addend)) + (product - rounded_addend) + c_low
    high_part = total + error
    return high_part, error - (high_part - total)


@_jit_strict_subroutine
def _apply_pivot(
    dd_matrix: Array, p: int, q: int, rounding_error: float, absolute_tolerance: float
) -> None:
    """Do one Gauss–Jordan step: solve row ``p`` for variable ``q``, and substitute into the others.

    An updated entry is set to 0 if it is within ``rounding_error`` times its error scale, or within
    both ``ZERO_TOLERANCE`` times that scale and ``absolute_tolerance``.
    """
    high_parts = dd_matrix[_HIGH_PART]
    low_parts = dd_matrix[_LOW_PART]
    scales = dd_matrix[_ERROR_SCALE]
    pivot, pivot_low, pivot_scale = high_parts[p, q], low_parts[p, q], scales[p, q]
    inverse = 1 / pivot
    inverse_low = _add_product(1.0, 0.0, -pivot, -pivot_low, inverse, 0.0)[0] * inverse
    high_parts[p, q], low_parts[p, q], scales[p, q] = -1.0, 0.0, 0.0
    for j in range(high_parts.shape[1]):
        high_parts[p, j], low_parts[p, j] = _add_product(
            0.0, 0.0, high_parts[p, j], low_parts[p, j], -inverse, -inverse_low
        )
        scales[p, j] = max(scales[p, j], abs(high_parts[p, j]) * pivot_scale) * abs(inverse)
    pivot_row = high_parts[p].copy()
    pivot_row_low = low_parts[p].copy()
    pivot_row_scale = scales[p].copy()
    for i in range(len(high_parts)):
        factor, factor_low, factor_scale = high_parts[i, q], low_parts[i, q], scales[i, q]
        if i == p or factor == 0:
            continue
        high_parts[i, q] = low_parts[i, q] = scales[i, q] = 0.0
        row, row_low, row_scale = high_parts[i], low_parts[i], scales[i]
        for j in range(len(row)):
            entry, entry_low = _add_product(
                row[j], row_low[j], factor, factor_low, pivot_row[j], pivot_row_low[j]
            )
            scale = max(
                row_scale[j], abs(factor) * pivot_row_scale[j], factor_scale * abs(pivot_row[j])
            )
            threshold = max(rounding_error * scale, min(ZERO_TOLERANCE * scale, absolute_tolerance))
            mask = 1.0 if abs(entry) > threshold else 0.0
            row[j], row_low[j], row_scale[j] = mask * entry, mask * entry_low, mask * scale


@_jit_strict_subroutine
def _estimate_rounding_error(pivot_count: int) -> float:
    """Return the error of an entry after ``pivot_count`` pivots, relative to its error scale."""
    return 2 * EPSILON * (2 + pivot_count)


@_jit_strict_subroutine
def _compute_relative_pivot(dd_matrix: Array, p: int, q: int) -> float:
    """Return the ratio of entry (p, q) to its error scale, or 1 if it is not a small pivot."""
    pivot = abs(dd_matrix[_HIGH_PART, p, q])
    return pivot / dd_matrix[_ERROR_SCALE, p, q] if pivot < _SMALL_PIVOT else 1.0


@_jit_strict_subroutine
def _find_largest_pivot(
    matrix: Array, row_mask: Array, column_mask: Array
) -> tuple[int, int, float]:
    """Return the row, column and magnitude of the largest pivot (Bunch and Parlett, 1971).

    A pivot is a diagonal entry (i, i), or a 2×2 block (i, j) with off-diagonal entries of opposite
    signs. The row and the column are −1 if the masks contain no pivot.
    """
    pivot_row = pivot_column = -1
    magnitude = 0.0
    for i in range(len(matrix)):
        if not row_mask[i]:
            continue
        if column_mask[i] and matrix[i, i] > magnitude:
            pivot_row, pivot_column, magnitude = i, i, matrix[i, i]
        for j in range(len(matrix)):
            if column_mask[j] and abs(matrix[i, j]) > magnitude:
                skew_product = -matrix[i, j] * matrix[j, i]
                if skew_product > magnitude**2:
                    pivot_row, pivot_column, magnitude = i, j, np.sqrt(skew_product)
    return pivot_row, pivot_column, magnitude


@_jit_strict_subroutine
def _select_next_pivot(matrix: Array, is_pending: Array, is_optional: Array) -> tuple[int, int]:
    """Return the next pivot, or (−1, −1). Large optional pivots precede required ones."""
    i, j, magnitude = _find_largest_pivot(matrix, is_optional, is_optional)
    if magnitude > _ENTRY_BOUND:
        return i, j
    i, j, magnitude = _find_largest_pivot(matrix, is_pending, is_pending)
    pending_item, optional_item, pair_magnitude = _find_largest_pivot(
        matrix, is_pending, is_optional
    )
    # A small pivot would make the optional item's entries large, so the two form a 2×2 pivot.
    if pair_magnitude**2 > _ENTRY_BOUND * magnitude:
        return pending_item, optional_item
    return i, j


@_jit_strict_subroutine
def _transform_in_place(
    dd_matrix: Array, is_required: Array, is_optional: Array
) -> tuple[Array, float, float]:
    """Apply the principal pivot transform. Return the last three fields of ``PivotTransform``."""
    matrix = dd_matrix[_HIGH_PART]
    n = len(is_required)
    is_pending = is_required.copy()
    is_pivoted = np.zeros(n, np.bool_)
    log_det = 0.0
    relative_pivot = 1.0
    for step in range(100 * n + 1):  # optional pivots increase det L_S, so the loop ends earlier
        i, j = _select_next_pivot(matrix, is_pending, is_optional)
        if i < 0:
            break
        for p, q in (i, j), (j, i):
            log_det += np.log(abs(matrix[p, q]))
            relative_pivot = min(relative_pivot, _compute_relative_pivot(dd_matrix, p, q))
            _apply_pivot(dd_matrix, p, q, _estimate_rounding_error(step), _ABSOLUTE_TOLERANCE)
            is_pending[p] = False
            is_pivoted[p] = not is_pivoted[p]
            if i == j:
                break
        # The off-diagonal steps of a 2×2 pivot swap its two items, so swap them back.
        for part_index in range(3):
            values = dd_matrix[part_index]
            for k in range(n):
                values[i, k], values[j, k] = values[j, k], values[i, k]
            for k in range(n):
                values[k, i], values[k, j] = values[k, j], values[k, i]
    return is_pivoted, -np.inf if is_pending.any() else log_det, relative_pivot


@_jit_strict_entry_point
def _shift_and_transform(
    dd_matrix: Array, is_required: Array, is_optional: Array, diagonal_shifts: Array
) -> tuple[Array, Array, float, float]:
    """Add ``diagonal_shifts`` to ``dd_matrix``, and return the fields of its ``PivotTransform``."""
    for i, diagonal_shift in enumerate(diagonal_shifts):
        shifted_entry = _add_product(
            dd_matrix[_HIGH_PART, i, i], 0.0, diagonal_shift, 0.0, 1.0, 0.0
        )
        dd_matrix[_HIGH_PART, i, i], dd_matrix[_LOW_PART, i, i] = shifted_entry
        dd_matrix[_ERROR_SCALE, i, i] += diagonal_shift
    is_pivoted, log_det, relative_pivot = _transform_in_place(dd_matrix, is_required, is_optional)
    return dd_matrix[_HIGH_PART].copy(), is_pivoted, log_det, relative_pivot


@_jit_strict_entry_point
def _compute_batch_minors(dd_matrix: Array, indices: Array, offsets: Array) -> Array:
    log_minors = np.empty(len(offsets) - 1)
    for row in range(len(log_minors)):
        members = indices[offsets[row] : offsets[row + 1]]
        m = len(members)
        submatrix = np.empty((3, m, m))
        for part_index in range(3):
            for i in range(m):
                for j in range(m):
                    submatrix[part_index, i, j] = dd_matrix[part_index, members[i], members[j]]
        is_required = np.ones(m, np.bool_)
        is_optional = np.zeros(m, np.bool_)
        log_minors[row] = _transform_in_place(submatrix, is_required, is_optional)[1]
    return log_minors


@_jit_strict_subroutine
def _find_largest_entry(matrix: Array, priorities: Array, is_symmetric: bool) -> tuple[int, int]:
    """Return the next LU pivot by the rule of ``decompose_rows``, or (−1, −1) if there is none."""
    p = q = -1
    max_score = 0.0
    has_required_pivot = False
    for i in range(len(matrix)):
        is_required = priorities[i] == np.inf
        if has_required_pivot and not is_required:
            continue
        weight = 1.0 if is_required else priorities[i]
        for j in range(i, i + 1) if is_symmetric else range(matrix.shape[1]):
            score = weight * (matrix[i, j] if is_symmetric else abs(matrix[i, j]))
            if score > max_score or (is_required and not has_required_pivot and score > 0):
                p, q = i, j
                max_score = score
                has_required_pivot = is_required
    return p, q


@_jit_strict_entry_point
def _factorize_lu(
    dd_matrix: Array,
    priorities: Array,
    is_symmetric: bool,
    absolute_tolerance: float,
    max_rank: int,
) -> tuple[Array, Array, Array, Array, float]:
    """Return the fields of an ``LUDecomposition``. ``dd_matrix`` is overwritten."""
    matrix = dd_matrix[_HIGH_PART]
    n, r = matrix.shape
    lower_factor = np.zeros((n, max_rank))
    upper_factor = np.zeros((max_rank, r))
    pivot_rows = np.zeros(max_rank, np.int64)
    pivots = np.zeros(max_rank)
    rank = 0
    relative_pivot = 1.0
    while rank < max_rank:
        p, q = _find_largest_entry(matrix, priorities, is_symmetric)
        if p < 0:
            break
        pivot_rows[rank], pivots[rank] = p, matrix[p, q]
        for j in range(r):
            upper_factor[rank, j] = matrix[p, j]
        for i in range(n):
            lower_factor[i, rank] = matrix[i, q] / matrix[p, q]
        relative_pivot = min(relative_pivot, _compute_relative_pivot(dd_matrix, p, q))
        _apply_pivot(dd_matrix, p, q, _estimate_rounding_error(rank), absolute_tolerance)
        dd_matrix[:, p, :] = 0.0
        dd_matrix[:, :, q] = 0.0
        rank += 1
    return (
        lower_factor[:, :rank],
        upper_factor[:rank],
        pivot_rows[:rank],
        pivots[:rank],
        relative_pivot,
    )

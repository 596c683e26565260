"""Principal minors of diagonal plus low-rank matrices, summed over components, with gradient.

A set A of m ≤ r items uses the m×m primal matrix diag ± W_A W_Aᵀ. A larger set uses the r×r dual
matrix I ± W_AᵀW_A, which has the same determinant if the diagonal is 1 (Sylvester's identity).

With a skew part, the matrix is I + W·C·Wᵀ for the orthogonal C of ``numerics.skew_factors``, and
its dual is Cᵀ + W_AᵀW_A.
"""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline
from repro.numerics.simd.factorization import factorize_ldu, invert_ldu
from repro.numerics.simd.mixture_sums import (
    MIN_RESPONSIBILITY,
    MixtureMinors,
    SetSums,
    as_read_only,
    get_weights_or_empty,
    sum_components,
)
from repro.numerics.simd.scaled_float import ScaledFloat
from repro.numerics.simd.skew_minors import (
    add_row_gradients,
    allocate_skew_buffers,
    complete_skew_dual_matrix,
    compute_skew_row_gradients,
    fill_skew_primal_matrices,
    gather_rows,
)
from repro.numerics.simd.submatrices import OrderedSets, find_next_batch, get_max_set_size
from repro.numerics.simd.vector import LANES, allocate_aligned, load, splat, splat_entry, store
from repro.numerics.skew_factors import create_core
from repro.numerics.subsets import Sets


class AlignedFactors(NamedTuple):
    """t×n×r factors whose rows are aligned, and zero-padded to a multiple of ``LANES``."""

    values: Array
    rank: int
    skew_rank: int
    """The number of last columns that form the skew part."""

    @classmethod
    def from_array(cls, factors: Array, skew_rank: int = 0) -> AlignedFactors:
        t, n, r = factors.shape
        width = -(-r // LANES) * LANES
        values = allocate_aligned(t * n, width // LANES).reshape(t, n, width)
        values[:, :, :r] = factors
        return cls(values, r, skew_rank)


def compute_low_rank_minors(
    factors: AlignedFactors,
    signed_diagonal: Array,
    log_coefficients: Array,
    sets: Sets,
    order: Array,
    weights: Array | None = None,
) -> MixtureMinors:
    """Return log Σ_c exp(log_coefficients[A, c]) · det M_c[A] for each set A.

    M_c is diag(|signed_diagonal|) ± W_c W_cᵀ for the ``factors`` W_c, with the sign of
    ``signed_diagonal``. Its entries must be ±1 in any set of more than r items.
    ``log_coefficients`` and the result's ``responsibility_sums`` are sets × t. ``order`` and
    ``weights`` are as in ``compute_dense_minors``.
    """
    t, n, width = factors.values.shape
    gradient_count = 0 if weights is None else t
    gradient_rows = allocate_aligned(gradient_count * n, width // LANES)
    padded_gradient = gradient_rows.reshape(gradient_count, n, width)
    responsibility_sums = np.zeros((len(sets), gradient_count))
    sums = SetSums.allocate_zeros(len(sets))
    _sum_low_rank_minors(
        factors._replace(values=as_read_only(factors.values)),
        create_core(factors.rank, factors.skew_rank),
        signed_diagonal,
        ScaledFloat.from_logs(log_coefficients),
        OrderedSets(sets.indices, sets.offsets, order),
        get_weights_or_empty(weights),
        sums,
        padded_gradient,
        responsibility_sums,
    )
    gradient = padded_gradient[:, :, : factors.rank]
    return MixtureMinors(sums.to_logs(), sums.relative_pivots, gradient, responsibility_sums)


@jit_inline
def _fill_primal_matrix(
    block: Array, lane: int, factor: Array, r: int, signed_diagonal: Array, items: Array
) -> None:
    """Write diag(|signed_diagonal|) ± W_A W_Aᵀ for A = ``items`` to one ``lane`` of ``block``."""
    m = len(items)
    sign = -1.0 if signed_diagonal[0] < 0 else 1.0
    for i in range(m):
        for j in range(i + 1):
            dot_product = 0.0
            for k in range(r):
                dot_product += factor[items[i], k] * factor[items[j], k]
            block[np.uint64((i * m + j) * LANES + lane)] = sign * dot_product
        block[(i * m + i) * LANES + lane] += abs(signed_diagonal[items[i]])


@jit_inline
def _fill_dual_matrix(
    block: Array,
    lane: int,
    factor: Array,
    r: int,
    signed_diagonal: Array,
    items: Array,
    gram: Array,
) -> None:
    """Write I ± W_AᵀW_A for A = ``items`` to one ``lane`` of ``block``. ``gram`` is overwritten."""
    width = factor.shape[1]
    sign = -1.0 if signed_diagonal[0] < 0 else 1.0
    chunk_count = width // LANES
    for chunk in range(chunk_count):
        for k in range(chunk * LANES, r, 4):  # unrolled, to keep four sums in registers
            sum_0 = sum_1 = sum_2 = sum_3 = splat(0.0)
            for item in items:
                entries = load(factor, item * chunk_count + chunk)
                offset = item * width + k
                sum_0 = sum_0 + splat_entry(factor, offset) * entries
                sum_1 = sum_1 + splat_entry(factor, offset + 1) * entries
                sum_2 = sum_2 + splat_entry(factor, offset + 2) * entries
                sum_3 = sum_3 + splat_entry(factor, offset + 3) * entries
            store(gram, k * chunk_count + chunk, sum_0)
            store(gram, (k + 1) * chunk_count + chunk, sum_1)
            store(gram, (k + 2) * chunk_count + chunk, sum_2)
            store(gram, (k + 3) * chunk_count + chunk, sum_3)
    for i in range(r):
        for j in range(i + 1):
            block[np.uint64((i * r + j) * LANES + lane)] = sign * gram[np.uint64(i * width + j)]
        block[(i * r + i) * LANES + lane] += 1.0


@jit_inline
def _add_primal_gradient(
    gradient: Array, weight: float, inverse: Array, lane: int, factor: Array, items: Array
) -> None:
    """Add 2 · ``weight`` · ``inverse`` · W_A to the rows A = ``items`` of ``gradient``."""
    m = len(items)
    chunk_count = factor.shape[1] // LANES
    multiplier = splat(2 * weight)
    for chunk in range(chunk_count):
        for i in range(m):
            total = splat(0.0)
            slot = items[i] * chunk_count + chunk
            for k in range(m):
                entry = splat_entry(inverse, (i * m + k) * LANES + lane)
                total = total + entry * load(factor, items[k] * chunk_count + chunk)
            store(gradient, slot, load(gradient, slot) + multiplier * total)


@jit_inline
def _add_dual_gradient(
    gradient: Array,
    weight: float,
    inverse: Array,
    lane: int,
    factor: Array,
    r: int,
    items: Array,
    inverse_rows: Array,
) -> None:
    """Add 2 · ``weight`` · W_A · ``inverse`` to the rows A = ``items`` of ``gradient``.

    ``inverse_rows`` is overwritten with one ``lane`` of ``weight``·(``inverse`` + ``inverse``ᵀ).
    """
    width = factor.shape[1]
    chunk_count = width // LANES
    for i in range(r):
        for k in range(r):
            entry = inverse[np.uint64((i * r + k) * LANES + lane)]
            transposed_entry = inverse[np.uint64((k * r + i) * LANES + lane)]
            inverse_rows[np.uint64(i * width + k)] = weight * (entry + transposed_entry)
    # Four items at a time keep their sums in registers. The last item is repeated as padding, and
    # its copies store equal values.
    last_index = len(items) - 1
    for i in range(0, len(items), 4):
        slot_0 = items[i] * chunk_count
        slot_1 = items[min(i + 1, last_index)] * chunk_count
        slot_2 = items[min(i + 2, last_index)] * chunk_count
        slot_3 = items[min(i + 3, last_index)] * chunk_count
        for chunk in range(chunk_count):
            sum_0, sum_1 = load(gradient, slot_0 + chunk), load(gradient, slot_1 + chunk)
            sum_2, sum_3 = load(gradient, slot_2 + chunk), load(gradient, slot_3 + chunk)
            for k in range(r):
                entries = load(inverse_rows, k * chunk_count + chunk)
                sum_0 = sum_0 + splat_entry(factor, slot_0 * LANES + k) * entries
                sum_1 = sum_1 + splat_entry(factor, slot_1 * LANES + k) * entries
                sum_2 = sum_2 + splat_entry(factor, slot_2 * LANES + k) * entries
                sum_3 = sum_3 + splat_entry(factor, slot_3 * LANES + k) * entries
            store(gradient, slot_0 + chunk, sum_0)
            store(gradient, slot_1 + chunk, sum_1)
            store(gradient, slot_2 + chunk, sum_2)
            store(gradient, slot_3 + chunk, sum_3)


@jit_entry_point
def _sum_low_rank_minors(
    factors: AlignedFactors,
    core: Array,
    signed_diagonal: Array,
    coefficients: ScaledFloat,
    sets: OrderedSets,
    weights: Array,
    sums: SetSums,
    gradient: Array,
    responsibility_sums: Array,
) -> None:
    """Fill ``sums``, and also ``gradient`` and ``responsibility_sums`` unless they are empty.

    All sets of r or more items have r×r matrices, so one batch can contain any of them.
    """
    t, _, width = factors.values.shape
    r = factors.rank
    max_size = min(get_max_set_size(sets), r)
    has_gradient = len(gradient) > 0
    block = allocate_aligned(1, max_size**2)[0]
    workspace = allocate_aligned(1, max_size**2)[0]
    is_symmetric = factors.skew_rank == 0
    inverses = allocate_aligned(len(gradient), max_size**2 if is_symmetric else 2 * max_size**2)
    # Three rows of padding, because the Gram matrix is computed four rows at a time.
    dual_buffers = allocate_aligned(2, (max_size + 3) * width // LANES)
    gram, inverse_rows = dual_buffers[0], dual_buffers[1]
    skew_buffers = allocate_skew_buffers(t, max_size, r, factors.skew_rank)
    scaled_minors = allocate_aligned(t, 2)
    lane_sums = np.empty((3, LANES))
    batch_start = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, r)
        rows = sets.order[batch_start : batch_start + lane_count]
        relative_pivot = splat(1.0)
        batch_start += lane_count
        is_skew_primal = not is_symmetric and m < r

        for c in range(t):
            factor = factors.values[c]
            store(scaled_minors, 2 * c, splat(1.0))
            store(scaled_minors, 2 * c + 1, splat(0.0))
            for lane in range(lane_count):
                row = rows[lane]
                scaled_minors[c, lane] = coefficients.mantissas[row, c]
                scaled_minors[c, LANES + lane] = coefficients.exponents[row, c]
                items = sets.indices[sets.offsets[row] : sets.offsets[row + 1]]
                if is_skew_primal:
                    gather_rows(skew_buffers, lane, factor, items)
                elif is_symmetric and len(items) <= r:
                    _fill_primal_matrix(block, lane, factor, r, signed_diagonal, items)
                else:
                    _fill_dual_matrix(block, lane, factor, r, signed_diagonal, items, gram)
                    if not is_symmetric:
                        complete_skew_dual_matrix(block, lane, core)
            if is_skew_primal:
                fill_skew_primal_matrices(block, m, skew_buffers, c)
            relative_pivot = factorize_ldu(
                block, m, is_symmetric, workspace, scaled_minors[c], relative_pivot
            )
            if has_gradient:
                invert_ldu(block, m, is_symmetric, workspace, inverses[c])
        sum_components(scaled_minors, relative_pivot, rows, lane_sums, sums)
        if not has_gradient:
            continue

        for c in range(t):
            grad_factor, inverse, factor = gradient[c], inverses[c], factors.values[c]
            if is_skew_primal:
                compute_skew_row_gradients(inverse, m, skew_buffers, c)
            for lane in range(lane_count):
                row = rows[lane]
                responsibility = scaled_minors[c, lane] / lane_sums[0, lane]
                weight = weights[row] * responsibility
                responsibility_sums[row, c] = weight
                if not responsibility > MIN_RESPONSIBILITY:
                    continue
                items = sets.indices[sets.offsets[row] : sets.offsets[row + 1]]
                if is_skew_primal:
                    add_row_gradients(grad_factor, weight, skew_buffers, lane, items)
                elif is_symmetric and len(items) <= r:
                    _add_primal_gradient(grad_factor, weight, inverse, lane, factor, items)
                else:
                    _add_dual_gradient(
                        grad_factor, weight, inverse, lane, factor, r, items, inverse_rows
                    )

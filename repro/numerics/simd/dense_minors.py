"""Principal minors of dense matrices, summed over a mixture's components, with their gradient.

The submatrices of up to eight sets of equal size are factorized together, one in each lane.
Inference calls this with one component.
"""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point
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
from repro.numerics.simd.submatrices import (
    OrderedSets,
    copy_upper_to_lower,
    find_next_batch,
    gather_members,
    gather_submatrices,
    get_max_set_size,
    scatter_submatrix,
)
from repro.numerics.simd.vector import LANES, allocate_aligned, splat, store
from repro.numerics.subsets import Sets


def compute_dense_minors(
    matrices: Array,
    log_coefficients: Array,
    sets: Sets,
    order: Array,
    is_symmetric: bool,
    weights: Array | None = None,
) -> MixtureMinors:
    """Return log Σ_c exp(log_coefficients[c]) · det matrices[c][A] for each set A.

    ``matrices`` is t×n×n. ``order`` lists the rows of ``sets`` to evaluate, by increasing size.
    With ``weights``, one per set, the result includes the gradient of the weighted sum.
    """
    t, n, _ = matrices.shape
    gradient_count = 0 if weights is None else t
    gradient = np.zeros((gradient_count, n, n))
    responsibility_sums = np.zeros(gradient_count)
    sums = SetSums.allocate_zeros(len(sets))
    _sum_dense_minors(
        as_read_only(matrices),
        ScaledFloat.from_logs(log_coefficients),
        OrderedSets(sets.indices, sets.offsets, order),
        is_symmetric,
        get_weights_or_empty(weights),
        sums,
        gradient,
        responsibility_sums,
    )
    return MixtureMinors(sums.to_logs(), sums.relative_pivots, gradient, responsibility_sums)


@jit_entry_point
def _sum_dense_minors(
    matrices: Array,
    coefficients: ScaledFloat,
    sets: OrderedSets,
    is_symmetric: bool,
    weights: Array,
    sums: SetSums,
    gradient: Array,
    responsibility_sums: Array,
) -> None:
    """Fill ``sums``, and also ``gradient`` and ``responsibility_sums`` unless they are empty."""
    t = len(matrices)
    max_size = get_max_set_size(sets)
    has_gradient = len(gradient) > 0
    block = allocate_aligned(1, max_size**2)[0]
    workspace = allocate_aligned(1, max_size**2)[0]
    inverses = allocate_aligned(len(gradient), max_size**2 if is_symmetric else 2 * max_size**2)
    scaled_minors = allocate_aligned(t, 2)
    lane_sums = np.empty((3, LANES))
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        rows = sets.order[batch_start : batch_start + lane_count]
        relative_pivot = splat(1.0)
        batch_start += lane_count

        for c in range(t):
            store(scaled_minors, 2 * c, splat(coefficients.mantissas[c]))
            store(scaled_minors, 2 * c + 1, splat(coefficients.exponents[c]))
            gather_submatrices(matrices[c], members, m, is_symmetric, block)
            relative_pivot = factorize_ldu(
                block, m, is_symmetric, workspace, scaled_minors[c], relative_pivot
            )
            if has_gradient:
                invert_ldu(block, m, is_symmetric, workspace, inverses[c])
        sum_components(scaled_minors, relative_pivot, rows, lane_sums, sums)
        if not has_gradient:
            continue

        for c in range(t):
            grad_matrix, inverse = gradient[c], inverses[c]
            for lane in range(lane_count):
                responsibility = scaled_minors[c, lane] / lane_sums[0, lane]
                weight = weights[rows[lane]] * responsibility
                responsibility_sums[c] += weight
                if responsibility > MIN_RESPONSIBILITY:
                    scatter_submatrix(grad_matrix, members, m, is_symmetric, inverse, lane, weight)
    if is_symmetric:
        copy_upper_to_lower(gradient)

"""The Hessian-vector product of ``dense_minors``: the directional derivative of its gradient.

Component c has responsibility r for a set A, and adds r·M⁻ᵀ to the gradient, where M = M_c[A].
Along a direction (V, v) in the matrix and its log-coefficient, the logarithm of the component's
summand has the derivative s = v + tr(M⁻¹V). The derivative of r is then r·(s − Σ_c r·s), and that
of M⁻¹ is −M⁻¹VM⁻¹.
"""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point
from repro.numerics.simd.factorization import compute_triple_product, factorize_ldu, invert_ldu
from repro.numerics.simd.mixture_sums import MIN_RESPONSIBILITY
from repro.numerics.simd.scaled_float import ScaledFloat, sum_scaled_floats
from repro.numerics.simd.submatrices import (
    OrderedSets,
    copy_upper_to_lower,
    find_next_batch,
    gather_members,
    gather_submatrices,
    get_max_set_size,
    scatter_submatrix,
)
from repro.numerics.simd.vector import LANES, allocate_aligned, load, splat, store
from repro.numerics.subsets import Sets


def compute_dense_hessian_product(
    matrices: Array,
    log_coefficients: Array,
    matrix_directions: Array,
    log_coefficient_directions: Array,
    sets: Sets,
    is_symmetric: bool,
    weights: Array,
) -> tuple[Array, Array, Array]:
    """Return the gradient's derivative, the responsibility sums, and their derivatives.

    ``sets`` must be sorted by increasing size.
    """
    return _accumulate_hessian_product(
        np.ascontiguousarray(matrices),
        ScaledFloat.from_logs(log_coefficients),
        np.ascontiguousarray(matrix_directions),
        log_coefficient_directions,
        OrderedSets(sets.indices, sets.offsets, np.arange(len(sets))),
        is_symmetric,
        weights,
    )


@jit_entry_point
def _accumulate_hessian_product(
    matrices: Array,
    coefficients: ScaledFloat,
    matrix_directions: Array,
    log_coefficient_directions: Array,
    sets: OrderedSets,
    is_symmetric: bool,
    weights: Array,
) -> tuple[Array, Array, Array]:
    """Process batches of sets of equal size, with one set in each lane."""
    t = len(matrices)
    max_size = get_max_set_size(sets)
    gradient_derivative = np.zeros(matrices.shape)
    responsibility_sums = np.zeros(t)
    responsibility_derivatives = np.zeros(t)
    block = allocate_aligned(1, max_size**2)[0]
    workspace = allocate_aligned(1, max_size**2)[0]
    inverses = allocate_aligned(t, 2 * max_size**2)
    triple_products = allocate_aligned(t, max_size**2)
    scaled_minors = allocate_aligned(t, 2)
    lane_sums = allocate_aligned(1, 2)[0]
    responsibilities = allocate_aligned(t, 1)
    log_derivatives = allocate_aligned(t, 1)  # s
    centered_derivatives = allocate_aligned(t, 1)  # s − Σ_c r·s
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        for c in range(t):
            store(scaled_minors, 2 * c, splat(coefficients.mantissas[c]))
            store(scaled_minors, 2 * c + 1, splat(coefficients.exponents[c]))
            gather_submatrices(matrices[c], members, m, is_symmetric, block)
            factorize_ldu(block, m, is_symmetric, workspace, scaled_minors[c], splat(1.0))
            invert_ldu(block, m, is_symmetric, workspace, inverses[c])
            gather_submatrices(matrix_directions[c], members, m, is_symmetric, block)
            compute_triple_product(
                inverses[c],
                block,
                m,
                is_symmetric,
                workspace,
                triple_products[c],
                log_derivatives[c],
            )
        sum_scaled_floats(scaled_minors, lane_sums)

        for lane in range(lane_count):
            mean_derivative = 0.0
            for c in range(t):
                responsibilities[c, lane] = scaled_minors[c, lane] / lane_sums[lane]
                # A singular submatrix has responsibility 0, and its trace is NaN.
                has_responsibility = responsibilities[c, lane] > MIN_RESPONSIBILITY
                trace = log_derivatives[c, lane] if has_responsibility else 0.0
                log_derivatives[c, lane] = log_coefficient_directions[c] + trace
                mean_derivative += responsibilities[c, lane] * log_derivatives[c, lane]
            for c in range(t):
                centered_derivatives[c, lane] = log_derivatives[c, lane] - mean_derivative

        for c in range(t):
            inverse, triple_product = inverses[c], triple_products[c]
            centered_derivative = load(centered_derivatives, c)
            for i in range(m):
                for slot in range(i * m, i * m + (i + 1 if is_symmetric else m)):
                    entry = centered_derivative * load(inverse, slot) - load(triple_product, slot)
                    store(block, slot, entry)
            for lane in range(lane_count):
                weight = weights[batch_start + lane] * responsibilities[c, lane]
                responsibility_sums[c] += weight
                responsibility_derivatives[c] += weight * centered_derivatives[c, lane]
                if responsibilities[c, lane] > MIN_RESPONSIBILITY:
                    scatter_submatrix(
                        gradient_derivative[c], members, m, is_symmetric, block, lane, weight
                    )
        batch_start += lane_count
    if is_symmetric:
        copy_upper_to_lower(gradient_derivative)
    return gradient_derivative, responsibility_sums, responsibility_derivatives

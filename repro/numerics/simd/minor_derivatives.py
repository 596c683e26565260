"""Signed principal minors of one matrix, with stored adjugates for repeated derivatives.

A well-conditioned block is inverted in SIMD lanes. Any other goes to ``singular_minors``.
"""

from typing import Any

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline
from repro.numerics.simd.factorization import compute_triple_product, factorize_ldu, invert_ldu
from repro.numerics.simd.scaled_float import LOG_2, multiply_by_pivot
from repro.numerics.simd.singular_minors import (
    add_singular_hessian_product,
    allocate_factors,
    factorize_singular_blocks,
    factorize_with_pivoting,
    store_adjugate,
)
from repro.numerics.simd.submatrices import (
    OrderedSets,
    count_batch_slots,
    find_next_batch,
    gather_members,
    gather_submatrices,
    get_max_set_size,
    scatter_batch,
)
from repro.numerics.simd.vector import LANES, allocate_aligned, dot, fmax, load, splat, store

# For a matrix with entries of order 1, these keep 12 digits of a determinant and 10 of its Hessian.
_MAX_PIVOT_UPDATE = 1e3
_MAX_INVERSE_NORM = 1e6
# A block's second derivative is at most about its weight, so below this it is lost in rounding.
_MIN_WEIGHT = 1e-15


class SignedMinors:
    """``signs[A] · det matrix[A]`` for each set A, as ``values · exp(log_scales)``.

    The signed minors must be nonnegative. All derivatives are those of ``values``, with
    ``log_scales`` held constant. The items of a set may be in any order.
    """

    def __init__(self, matrix: Array, sets: OrderedSets, signs: Array, is_symmetric: bool) -> None:
        self._matrix, self._sets, self._signs = matrix, sets, signs
        self._is_symmetric = is_symmetric
        self._adjugates, self.log_scales, self.values, self._is_singular = _compute_adjugates(
            matrix, sets, signs, is_symmetric
        )
        self._singular_factors: tuple[Array, OrderedSets, Array] | None = None

    def compute_gradient(self, weights: Array) -> Array:
        """Return the gradient of ``weights @ values`` with respect to the matrix."""
        gradient = np.zeros(self._matrix.shape)
        _add_gradient(self._adjugates, self._sets, self._is_symmetric, weights, gradient)
        return self._complete_matrix(gradient)

    def compute_derivatives(self, direction: Array) -> Array:
        """Return the derivative of ``values`` along ``direction``."""
        return _compute_derivatives(self._adjugates, self._sets, self._is_symmetric, direction)

    def compute_hessian_product(
        self, direction: Array, derivatives: Array, weights: Array, weight_derivatives: Array
    ) -> Array:
        """Differentiate ``compute_gradient(weights)`` along ``direction``.

        ``derivatives`` is ``compute_derivatives(direction)``.
        """
        product = np.zeros(self._matrix.shape)
        regular_weights = np.where(self._is_singular, 0.0, weights)
        _add_regular_hessian_product(
            self._adjugates,
            self._sets,
            self._is_symmetric,
            direction,
            weight_derivatives + regular_weights * derivatives,
            regular_weights,
            product,
        )
        singular_sets, factors = self._get_singular_factors(weights)
        add_singular_hessian_product(
            factors, singular_sets, self._is_symmetric, direction, weights, product
        )
        return self._complete_matrix(product)

    def _get_singular_factors(self, weights: Array) -> tuple[OrderedSets, Array]:
        """Factorize the singular blocks that matter, once for each array of ``weights``."""
        if self._singular_factors is None or self._singular_factors[0] is not weights:
            is_needed = self._is_singular & (np.abs(weights) > _MIN_WEIGHT)
            sets = self._sets._replace(order=self._sets.order[is_needed[self._sets.order]])
            factors = factorize_singular_blocks(self._matrix, sets, self._signs)
            self._singular_factors = weights, sets, factors
        return self._singular_factors[1:]

    def _complete_matrix(self, matrix: Array) -> Array:
        """For symmetric blocks, each pair of items has been added to only one of its entries."""
        if not self._is_symmetric:
            return matrix
        completed_matrix = matrix + matrix.T
        completed_matrix.flat[:: len(matrix) + 1] = matrix.diagonal()
        return completed_matrix


@jit_inline
def _store_diagnostics(block: Array, workspace: Array, inverse: Array, m: int, out: Array) -> None:
    """Write 1/|det| as a scaled float, then the squared norms of the updates and the inverse."""
    mantissa, exponent, squared_updates = splat(1.0), splat(0.0), splat(0.0)
    for i in range(m):
        reciprocal = load(block, i * m + i)
        modulus = fmax(reciprocal, splat(0.0) - reciprocal)
        mantissa, exponent = multiply_by_pivot(mantissa, exponent, modulus)
        for j in range(i):
            update = load(block, i * m + j) * load(workspace, i * m + j)
            squared_updates = squared_updates + update * update
    store(out, 0, mantissa)
    store(out, 1, exponent)
    store(out, 2, squared_updates)
    store(out, 3, dot(inverse, 0, inverse, 0, m * m))


@jit_inline
def _copy_transpose(adjugate: Array, m: int) -> None:
    for i in range(m):
        for j in range(m):
            store(adjugate, m * m + j * m + i, load(adjugate, i * m + j))


@jit_entry_point
def _compute_adjugates(
    matrix: Array, sets: OrderedSets, signs: Array, is_symmetric: bool
) -> tuple[Array, Array, Array, Array]:
    """Return the scaled adjugates of all batches, the log-scales, the values and the singular sets.

    Unless ``is_symmetric``, each batch's adjugates are followed by their transposes.
    """
    max_size, copy_count = get_max_set_size(sets), 1 if is_symmetric else 2
    adjugates = allocate_aligned(1, copy_count * count_batch_slots(sets))[0]
    log_scales, values = np.empty(len(signs)), np.ones(len(signs))
    is_singular = np.zeros(len(signs), np.bool_)
    scratch = allocate_aligned(2, max_size**2)
    block, workspace, diagnostics = scratch[0], scratch[1], np.ones((4, LANES))
    factors = allocate_factors(max_size)
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = offset = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        adjugate = adjugates[offset:]
        gather_submatrices(matrix, members, m, is_symmetric, block)
        factorize_ldu(block, m, is_symmetric, workspace, diagnostics, splat(1.0))
        invert_ldu(block, m, is_symmetric, workspace, adjugate)
        _store_diagnostics(block, workspace, adjugate, m, diagnostics)
        for lane in range(lane_count):
            row = sets.order[batch_start + lane]
            mantissa, exponent, squared_updates, squared_norm = diagnostics[:, lane]
            if squared_updates < _MAX_PIVOT_UPDATE**2 and squared_norm < _MAX_INVERSE_NORM**2:
                log_scales[row] = -np.log(mantissa) - LOG_2 * exponent
                continue
            is_singular[row] = True
            log_scales[row], sign = factorize_with_pivoting(matrix, members, lane, m, factors)
            values[row] = store_adjugate(factors, m, sign * signs[row], adjugate, lane)
        if not is_symmetric:
            _copy_transpose(adjugate, m)
        batch_start += lane_count
        offset += copy_count * m * m * LANES
    return adjugates, log_scales, values, is_singular


@jit_entry_point
def _add_gradient(
    adjugates: Array, sets: OrderedSets, is_symmetric: bool, weights: Array, out: Array
) -> None:
    ordered_weights = weights[sets.order]
    max_size, copy_count = get_max_set_size(sets), 1 if is_symmetric else 2
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = offset = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        batch_weights = ordered_weights[batch_start : batch_start + lane_count]
        scatter_batch(out, members, m, is_symmetric, adjugates[offset:], batch_weights)
        batch_start += lane_count
        offset += copy_count * m * m * LANES


@jit_inline
def _compute_trace(adjugate: Array, block: Array, m: int, is_symmetric: bool) -> Any:
    """Return tr(``adjugate`` · ``block``). A symmetric ``block`` has only its lower triangle."""
    if not is_symmetric:
        return dot(adjugate, m * m, block, 0, m * m)
    trace = splat(0.0)
    for i in range(m):
        off_diagonal_sum = dot(adjugate, i * m, block, i * m, i)
        diagonal_product = load(adjugate, i * m + i) * load(block, i * m + i)
        trace = trace + splat(2.0) * off_diagonal_sum + diagonal_product
    return trace


@jit_entry_point
def _compute_derivatives(
    adjugates: Array, sets: OrderedSets, is_symmetric: bool, direction: Array
) -> Array:
    max_size, copy_count = get_max_set_size(sets), 1 if is_symmetric else 2
    derivatives, traces = np.empty(len(sets.order)), np.empty(LANES)
    block = allocate_aligned(1, max_size**2)[0]
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = offset = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        gather_submatrices(direction, members, m, is_symmetric, block)
        store(traces, 0, _compute_trace(adjugates[offset:], block, m, is_symmetric))
        for lane in range(lane_count):
            derivatives[sets.order[batch_start + lane]] = traces[lane]
        batch_start += lane_count
        offset += copy_count * m * m * LANES
    return derivatives


@jit_entry_point
def _add_regular_hessian_product(
    adjugates: Array,
    sets: OrderedSets,
    is_symmetric: bool,
    direction: Array,
    adjugate_weights: Array,
    product_weights: Array,
    out: Array,
) -> None:
    """Add α·G − β·GVG, transposed, for each set's scaled adjugate G and its two weights α and β."""
    max_size, copy_count = get_max_set_size(sets), 1 if is_symmetric else 2
    scratch = allocate_aligned(4, max_size**2 + 1)
    block, workspace, product, trace = scratch[0], scratch[1], scratch[2], scratch[3]
    lane_weights, unit_weights = np.zeros((2, LANES)), np.ones(LANES)
    members = np.zeros((max_size, LANES), np.uint32)
    batch_start = offset = 0
    while batch_start < len(sets.order):
        m, lane_count = find_next_batch(sets, batch_start, max_size)
        gather_members(sets, batch_start, m, lane_count, members)
        adjugate = adjugates[offset:]
        gather_submatrices(direction, members, m, is_symmetric, block)
        compute_triple_product(adjugate, block, m, is_symmetric, workspace, product, trace)
        for lane in range(lane_count):
            row = sets.order[batch_start + lane]
            lane_weights[0, lane] = adjugate_weights[row]
            lane_weights[1, lane] = product_weights[row]
        alpha, beta = load(lane_weights, 0), load(lane_weights, 1)
        for i in range(m):
            for slot in range(i * m, i * m + (i + 1 if is_symmetric else m)):
                store(block, slot, alpha * load(adjugate, slot) - beta * load(product, slot))
        scatter_batch(out, members, m, is_symmetric, block, unit_weights[:lane_count])
        batch_start += lane_count
        offset += copy_count * m * m * LANES

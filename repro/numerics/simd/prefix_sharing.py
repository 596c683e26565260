"""The sums of ``dense_minors`` for symmetric mixtures, reusing the factorization of set prefixes.

Items are renumbered by decreasing frequency and the sets are sorted lexicographically, so that
consecutive sets have long common prefixes. A stack stores the factorization M = L D Lᵀ of the
current prefix: pushing an item appends a row, and popping the item removes that row.

With u_j as row j of L⁻¹, M⁻¹ = Σ_j u_j u_jᵀ / d_j. A row therefore adds its term to the gradient
only once, when it is popped, with the total weight of the sets that used it.

Each lane contains one component, and a *block* is eight components. An entry of eight matrices is
then one vector, so no gather is needed. That is faster only if enough lanes are in use; see
``is_prefix_sharing_faster``.
"""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline
from repro.numerics.simd.mixture_sums import MIN_RESPONSIBILITY
from repro.numerics.simd.scaled_float import ScaledFloat, multiply_by_pivot, store_scaled_float
from repro.numerics.simd.submatrices import OrderedSets
from repro.numerics.simd.vector import (
    LANES,
    allocate_aligned,
    dot,
    exp2,
    fmax,
    fmin,
    load,
    splat,
    store,
)
from repro.numerics.subsets import Sets


def is_prefix_sharing_faster(component_count: int, n: int) -> bool:
    """Return whether this module is expected to be faster than ``dense_minors`` for ``n`` items.

    One block takes about as long as three or four components in ``dense_minors``. Its memory access
    is random, so eight matrices and their gradients must fit in the CPU cache, which takes 5 MB for
    200 items. benchmarks/objective.py times both algorithms.
    """
    return component_count >= 4 and n <= 200


class PrefixOrder(NamedTuple):
    """Sets in lexicographic order, with their items renumbered by decreasing frequency."""

    sets: OrderedSets
    items: Array
    """The original index of each renumbered item."""
    max_size: int

    @classmethod
    def from_sets(cls, sets: Sets, n: int) -> PrefixOrder:
        items = np.argsort(-np.bincount(sets.indices, minlength=n), kind="stable")
        sets = sets.map_indices(np.argsort(items))
        # A set's sort key has its items as digits in base n + 1. Digits beyond double precision are
        # lost, which only shortens some common prefixes.
        digit_positions = np.arange(len(sets.indices)) - sets.offsets[sets.rows]
        digit_values = (sets.indices + 1.0) * (n + 1.0) ** -digit_positions
        sort_keys = np.bincount(sets.rows, digit_values, len(sets))
        order = np.argsort(sort_keys, kind="stable")
        max_size = int(sets.sizes.max(initial=0))
        return cls(OrderedSets(sets.indices, sets.offsets, order), items, max_size)


class _PrefixStack(NamedTuple):
    """The items of the current prefix, and the factorization of its submatrices."""

    items: Array
    lower_factors: Array
    """Blocks × entries of L, with 1 / d_j on the diagonal."""
    scaled_minors: Array
    """Prefix lengths × blocks: the coefficient times that prefix's minor, as a scaled float."""
    weights: Array
    """Blocks × prefix lengths: the total weight of the processed sets that have that prefix."""
    workspace: Array
    summands: Array
    """Each component's summand for the current set, scaled to a common exponent."""


class _Accumulators(NamedTuple):
    """The results, with one component in each lane."""

    gradient: Array
    responsibility_sums: Array


def compute_prefix_shared_minors(
    matrices: Array, log_coefficients: Array, prefix_order: PrefixOrder, weights: Array
) -> tuple[Array, Array, Array]:
    """Return ``log_sums``, ``gradient`` and ``responsibility_sums``, as in ``MixtureMinors``."""
    t, n, _ = matrices.shape
    coefficients = ScaledFloat.from_logs(log_coefficients)
    sums = ScaledFloat(*np.empty((2, len(weights))))
    gradient = np.empty((t, n, n))
    responsibility_sums = np.empty(t)
    _sum_prefix_shared_minors(
        matrices, coefficients, prefix_order, weights, sums, gradient, responsibility_sums
    )
    return sums.to_logs(), gradient, responsibility_sums


@jit_inline
def _push_row(matrices: Array, n: int, stack: _PrefixStack, block: int, j: int) -> None:
    """Append the row of ``stack.items[j]`` to the factorization of one ``block``."""
    matrix = matrices[block]
    lower_factor = stack.lower_factors[block]
    column = stack.workspace
    width = len(stack.items)
    row_start = stack.items[j] * n
    pivot = load(matrix, row_start + stack.items[j])
    for k in range(j):
        entry = load(matrix, row_start + stack.items[k]) - dot(
            lower_factor, k * width, column, 0, k
        )
        multiplier = entry * load(lower_factor, k * width + k)
        store(column, k, entry)
        store(lower_factor, j * width + k, multiplier)
        pivot = pivot - entry * multiplier
    prefix_minors, extended_minors = stack.scaled_minors[j], stack.scaled_minors[j + 1]
    mantissa, exponent = multiply_by_pivot(
        load(prefix_minors, 2 * block), load(prefix_minors, 2 * block + 1), pivot
    )
    store_scaled_float(extended_minors, block, mantissa, exponent)
    # For a singular prefix, whose sets have weight 0, storing 0 as 1 / d_j keeps all values finite.
    is_positive = fmin(fmax(pivot, splat(0.0)) * splat(1e300), splat(1.0))
    store(lower_factor, j * width + j, is_positive / fmax(pivot, splat(1e-300)))
    store(stack.weights[block], j + 1, splat(0.0))


@jit_inline
def _pop_row(gradient: Array, n: int, stack: _PrefixStack, block: int, j: int) -> None:
    """Add the term of row ``j`` to the lower triangle of ``gradient``, for one ``block``.

    The row's weight is added to that of the prefix before it.
    """
    lower_factor = stack.lower_factors[block]
    weights = stack.weights[block]
    width = len(stack.items)
    weight = load(weights, j + 1)
    u = stack.workspace
    store(weights, j, load(weights, j) + weight)
    weight = weight * load(lower_factor, j * width + j)
    store(u, j, splat(1.0))
    for i in range(j - 1, -1, -1):  # solve Lᵀu = e_j by back substitution
        entry = splat(0.0)
        for k in range(j, i, -1):
            entry = entry - load(lower_factor, k * width + i) * load(u, k)
        store(u, i, entry)
    for i in range(j + 1):
        weighted_entry = weight * load(u, i)
        row_start = stack.items[i] * n
        for k in range(i + 1):
            slot = row_start + stack.items[k]
            store(gradient, slot, load(gradient, slot) + weighted_entry * load(u, k))


@jit_inline
def _accumulate_set(
    stack: _PrefixStack, m: int, weight: float, responsibility_sums: Array
) -> tuple[float, float]:
    """Distribute the ``weight`` of the set ``stack.items[:m]`` by the components' responsibilities.

    Return the mantissa and the exponent of the set's sum over the components.
    """
    scaled_minors = stack.scaled_minors[m]
    summands = stack.summands
    block_count = len(stack.lower_factors)
    max_exponent = -np.inf
    mantissa_sum = 0.0
    for block in range(block_count):
        for lane in range(LANES):
            max_exponent = max(max_exponent, scaled_minors[(2 * block + 1) * LANES + lane])
    for block in range(block_count):
        exponent = load(scaled_minors, 2 * block + 1)
        relative_exponent = fmax(exponent - splat(max_exponent), splat(-1023.0))
        store(summands, block, load(scaled_minors, 2 * block) * exp2(relative_exponent))
    for c in range(len(summands)):
        mantissa_sum += summands[c]
    for block in range(block_count):
        responsibilities = load(summands, block) * splat(1 / mantissa_sum)
        weights = stack.weights[block]
        updated_sums = load(responsibility_sums, block) + splat(weight) * responsibilities
        store(responsibility_sums, block, updated_sums)
        responsibilities = fmax(responsibilities - splat(MIN_RESPONSIBILITY), splat(0.0))
        store(weights, m, load(weights, m) + splat(weight) * responsibilities)
    return mantissa_sum, max_exponent


@jit_inline
def _traverse_sets(
    matrices: Array,
    n: int,
    stack: _PrefixStack,
    sets: OrderedSets,
    weights: Array,
    sums: ScaledFloat,
    accumulators: _Accumulators,
) -> None:
    """Fill ``sums`` and ``accumulators`` from all ``sets``. ``matrices`` has one row per block."""
    depth = 0
    for row in sets.order:
        start = sets.offsets[row]
        m = sets.offsets[row + 1] - sets.offsets[row]
        prefix_length = 0
        while (
            prefix_length < min(m, depth)
            and stack.items[prefix_length] == sets.indices[start + prefix_length]
        ):
            prefix_length += 1
        _unwind_stack(accumulators.gradient, n, stack, depth, prefix_length)
        for j in range(prefix_length, m):
            stack.items[j] = sets.indices[start + j]
            for block in range(len(matrices)):
                _push_row(matrices, n, stack, block, j)
        sums.mantissas[row], sums.exponents[row] = _accumulate_set(
            stack, m, weights[row], accumulators.responsibility_sums
        )
        depth = m
    _unwind_stack(accumulators.gradient, n, stack, depth, 0)


@jit_inline
def _unwind_stack(
    gradient: Array, n: int, stack: _PrefixStack, depth: int, target_depth: int
) -> None:
    """Pop the rows of every block from ``depth`` down to ``target_depth``."""
    for j in range(depth - 1, target_depth - 1, -1):
        for block in range(len(gradient)):
            _pop_row(gradient[block], n, stack, block, j)


@jit_entry_point
def _sum_prefix_shared_minors(
    matrices: Array,
    coefficients: ScaledFloat,
    prefix_order: PrefixOrder,
    weights: Array,
    sums: ScaledFloat,
    gradient: Array,
    responsibility_sums: Array,
) -> None:
    """Pack the components into lanes, traverse the sets, and unpack the results."""
    t, n, _ = matrices.shape
    items = prefix_order.items
    max_size = prefix_order.max_size
    block_count = -(-t // LANES)
    stack = _PrefixStack(
        items=np.zeros(max_size, np.int64),
        lower_factors=allocate_aligned(block_count, max_size * max_size),
        scaled_minors=allocate_aligned(max_size + 1, 2 * block_count),
        weights=allocate_aligned(block_count, max_size + 1),
        workspace=allocate_aligned(1, max_size)[0],
        summands=allocate_aligned(1, block_count)[0],
    )
    packed_matrices = allocate_aligned(block_count, n * n)
    for block in range(block_count):  # unused lanes keep this coefficient of 0
        store_scaled_float(stack.scaled_minors[0], block, splat(0.0), splat(0.0))
    for c in range(t):
        block, lane = divmod(c, LANES)
        stack.scaled_minors[0, 2 * block * LANES + lane] = coefficients.mantissas[c]
        stack.scaled_minors[0, (2 * block + 1) * LANES + lane] = coefficients.exponents[c]
        for i in range(n):
            for j in range(i + 1):
                packed_matrices[block, (i * n + j) * LANES + lane] = matrices[c, items[i], items[j]]

    accumulators = _Accumulators(
        allocate_aligned(block_count, n * n), allocate_aligned(1, block_count)[0]
    )
    _traverse_sets(packed_matrices, n, stack, prefix_order.sets, weights, sums, accumulators)

    for c in range(t):
        block, lane = divmod(c, LANES)
        responsibility_sums[c] = accumulators.responsibility_sums[c]
        for i in range(n):
            for j in range(i + 1):
                entry = accumulators.gradient[block, (i * n + j) * LANES + lane]
                gradient[c, items[i], items[j]] = gradient[c, items[j], items[i]] = entry

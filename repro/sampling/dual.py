"""Sampling from a low-rank marginal kernel K = U·M·Uᵀ, which need not be symmetric.

Deciding one item updates the r×r matrix M in O(r²) (Han, Gartrell, Gillenwater, Dohmatob and
Karbasi, 2022). Most items are absent, so long runs of them are skipped: no item of a range is
present with probability det(I − M·G), where G is the range's Gram matrix. A binary search over
stored prefix sums of G finds the block with the next present item. After an O(n·r²) setup, a
sample of k items takes O(k·r³·log n).
"""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.batches import MAX_CALL_OPERATIONS, split_batches
from repro.numerics.cost_units import VECTOR_SECONDS
from repro.numerics.jit import jit_entry_point, jit_inline, jit_subroutine
from repro.numerics.subsets import INDEX_DTYPE, Sets

_MIN_BLOCK_SIZE = 16


class DualSampler:
    def __init__(self, factor: Array, core: Array) -> None:
        """``factor`` is U and ``core`` is M."""
        n, r = factor.shape
        self._factor, self._core = np.array(factor, order="C", copy=None), np.array(core, order="C")
        # The prefix sums then take half the memory of U.
        self._block_size = block_size = max(2 * r, _MIN_BLOCK_SIZE)
        self._prefix_grams = np.zeros((-(-n // block_size) + 1, r, r))
        for index, start in enumerate(range(0, n, block_size)):
            rows = self._factor[start : start + block_size]
            np.add(self._prefix_grams[index], rows.T @ rows, out=self._prefix_grams[index + 1])

    @property
    def seconds_per_sample(self) -> float:
        r = len(self._core)
        mean_size = np.sum(self._core * self._prefix_grams[-1])
        search_operations = (r**3 + 2000) * np.log2(len(self._prefix_grams))
        return VECTOR_SECONDS * (1 + mean_size) * (search_operations + 3 * self._block_size * r**2)

    def sample(self, count: int, rng: np.random.Generator) -> Sets:
        samples = []
        operations = self.seconds_per_sample / VECTOR_SECONDS
        for batch in split_batches(count, operations, MAX_CALL_OPERATIONS):
            items, sizes = _sample_sets(
                self._factor,
                self._core,
                self._prefix_grams,
                self._block_size,
                batch.stop - batch.start,
                rng,
            )
            samples.append(Sets.from_sizes(items, sizes))
        return Sets.concatenate(samples)


@jit_entry_point
def _sample_sets(
    factor: Array,
    initial_core: Array,
    prefix_grams: Array,
    block_size: int,
    count: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return the items of all samples, and the size of each.

    The next present item is the first at which the probability that all items since the last one
    are absent falls below a uniform number. ``threshold`` is their ratio.
    """
    n, r = factor.shape
    items, sizes = np.empty(count * r, INDEX_DTYPE), np.zeros(count, np.int64)
    column, row = np.empty(r), np.empty(r)
    item_count = 0
    for sample_index in range(count):
        core, threshold, block = initial_core.copy(), rng.random(), 0
        while block < len(prefix_grams) - 1 and sizes[sample_index] < r:
            block, threshold = _skip_absent_blocks(core, prefix_grams, block, threshold)
            for item in range(block * block_size, min((block + 1) * block_size, n)):
                probability = _multiply_core(core, factor[item], column, row)
                pivot = probability - 1
                if threshold >= 1 - probability and sizes[sample_index] < r:
                    items[item_count] = item
                    item_count += 1
                    sizes[sample_index] += 1
                    threshold, pivot = rng.random(), probability
                else:
                    threshold /= 1 - probability
                for i in range(r):
                    multiplier = column[i] / pivot
                    for j in range(r):
                        core[i, j] -= multiplier * row[j]
            block += 1
    return items[:item_count], sizes


@jit_inline
def _multiply_core(core: Array, u: Array, column: Array, row: Array) -> float:
    """Write M·u to ``column`` and uᵀ·M to ``row``, and return uᵀ·M·u."""
    quadratic_form = 0.0
    for j in range(len(u)):
        row[j] = 0.0
    for i in range(len(u)):
        total = 0.0
        for j in range(len(u)):
            total += core[i, j] * u[j]
            row[j] += u[i] * core[i, j]
        column[i] = total
        quadratic_form += u[i] * total
    return quadratic_form


@jit_subroutine
def _skip_absent_blocks(
    core: Array, prefix_grams: Array, first_block: int, threshold: float
) -> tuple[int, float]:
    """Return the next block with a present item and its threshold, and condition ``core`` on it."""
    identity = np.eye(len(core))
    low, high = first_block, len(prefix_grams)
    absence_matrix, absence_prob = identity, 1.0
    while high - low > 1:
        middle = (low + high) // 2
        matrix = identity - core @ (prefix_grams[middle] - prefix_grams[first_block])
        probability = np.linalg.det(matrix)
        if probability > threshold:
            low, absence_matrix, absence_prob = middle, matrix, probability
        else:
            high = middle
    if low > first_block:
        core[:] = np.linalg.solve(absence_matrix, core)
    return low, threshold / absence_prob

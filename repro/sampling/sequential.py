"""Sequential sampling from a marginal kernel K, which need not be symmetric (Poulson, 2020).

A sample is an LU factorization of K − I_absent. Each pivot is the conditional probability of its
item given the earlier decisions, minus 1 if the item is excluded. That costs O(n³) per sample.

Most samples differ in few items from the *reference sample*, which takes the more probable decision
for each item in turn. If L·D·U is the reference's factorization, a sample that differs in m items
has the matrix L·(D + a matrix of rank m)·U, whose pivots cost O(n·m²).
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.batches import MAX_CALL_OPERATIONS, split_batches
from repro.numerics.cost_units import BERNOULLI_SECONDS, SHORT_LOOP_SECONDS, VECTOR_SECONDS
from repro.numerics.jit import jit_entry_point
from repro.numerics.subsets import Sets

# The rounding error of a probability grows with the entries of L⁻¹ times those of U⁻¹. Above this
# limit, which only a pathological kernel exceeds, each sample is factorized separately.
_MAX_GROWTH_FACTOR = 1e4


class _ReferenceFactorization(NamedTuple):
    """The reference sample and its factorization L·D·U."""

    is_included: Array
    pivots: Array
    lower_inverse: Array
    """L⁻¹."""
    upper_inverse: Array
    """U⁻ᵀ."""


class SequentialSampler:
    """Samples the DPP with the marginal kernel ``marginal_matrix``, one item at a time."""

    def __init__(self, marginal_matrix: Array) -> None:
        self._marginal_matrix = np.array(marginal_matrix, order="C")

    @cached_property
    def _reference(self) -> _ReferenceFactorization | None:
        """The reference factorization, or None if it exceeds ``_MAX_GROWTH_FACTOR``.

        Each item gets its more probable decision, so every pivot has a magnitude of at least ½.
        """
        n = len(self._marginal_matrix)
        is_included, pivots, lower_factor, upper_factor = _sample_by_factorization(
            self._marginal_matrix, np.full(n, 0.5)
        )
        identity = np.eye(n)
        lower_inverse = np.linalg.solve(lower_factor + identity, identity)
        upper_inverse = np.linalg.solve(upper_factor / pivots + identity, identity)
        lower_norm = np.abs(lower_inverse).max(initial=0.0)
        upper_norm = np.abs(upper_inverse).max(initial=0.0)
        if lower_norm * upper_norm <= _MAX_GROWTH_FACTOR:
            return _ReferenceFactorization(is_included, pivots, lower_inverse, upper_inverse)
        return None

    @cached_property
    def seconds_per_sample(self) -> float:
        """The estimated time of one sample."""
        n = len(self._marginal_matrix)
        if self._reference is None:
            return SHORT_LOOP_SECONDS * n**2 / 2 + VECTOR_SECONDS * n**3 / 3
        marginal_probs = np.diag(self._marginal_matrix).clip(0.0, 1.0)
        m = float(np.minimum(marginal_probs, 1 - marginal_probs).sum())
        # On average m/2 earlier items differ. Each takes two row loops, with 3·m/2 products in all.
        return n * (3 * BERNOULLI_SECONDS + SHORT_LOOP_SECONDS * m + VECTOR_SECONDS * m**2)

    def sample(self, count: int, rng: np.random.Generator) -> Sets:
        """Return ``count`` independent samples."""
        n = len(self._marginal_matrix)
        operations_per_sample = self.seconds_per_sample / VECTOR_SECONDS + 100 * n
        samples = []
        for batch in split_batches(count, operations_per_sample, MAX_CALL_OPERATIONS):
            uniforms = rng.random((batch.stop - batch.start, n))
            if self._reference is not None:
                mask = _sample_by_low_rank_update(self._reference, uniforms)
            else:
                rows = [_sample_by_factorization(self._marginal_matrix, row)[0] for row in uniforms]
                mask = np.array(rows, bool).reshape(uniforms.shape)
            samples.append(Sets.from_mask(mask))
        return Sets.concatenate(samples)


@jit_entry_point
def _sample_by_factorization(
    marginal_matrix: Array, uniforms: Array
) -> tuple[Array, Array, Array, Array]:
    """Include each item i for which ``uniforms[i]`` is below its conditional probability.

    Return the inclusion mask, the pivots, and the strictly lower triangles of L and of (D·U)ᵀ.
    """
    n = len(marginal_matrix)
    is_included = np.zeros(n, np.bool_)
    pivots = np.empty(n)
    lower_factor = np.zeros((n, n))
    upper_factor = np.zeros((n, n))
    for i in range(n):
        probability = marginal_matrix[i, i]
        for k in range(i):
            probability -= lower_factor[i, k] * upper_factor[i, k]
        is_included[i] = uniforms[i] < probability
        pivots[i] = probability if is_included[i] else probability - 1.0
        for j in range(i + 1, n):
            lower_entry, upper_entry = marginal_matrix[j, i], marginal_matrix[i, j]
            for k in range(i):
                lower_entry -= lower_factor[j, k] * upper_factor[i, k]
                upper_entry -= lower_factor[i, k] * upper_factor[j, k]
            lower_factor[j, i], upper_factor[j, i] = lower_entry / pivots[i], upper_entry
    return is_included, pivots, lower_factor, upper_factor


@jit_entry_point
def _sample_by_low_rank_update(reference: _ReferenceFactorization, uniforms: Array) -> Array:
    """Return the inclusion mask of ``_sample_by_factorization`` for each row of ``uniforms``.

    The matrix that remains to be factorized is D + P·C·Qᵀ, where C is m×m. P and Q are the columns
    of L⁻¹ and U⁻ᵀ for the m items that differ from ``reference``, and p and q are their rows i.
    """
    sample_count, n = uniforms.shape
    is_included = np.zeros((sample_count, n), np.bool_)
    flipped_items = np.empty(n, np.uint64)
    C = np.empty((n, n))
    column_update = np.empty(n)  # C·q
    row_update = np.empty(n)  # pᵀ·C
    q = np.empty(n)
    for sample_index in range(sample_count):
        m = 0
        for i in range(n):
            for j in range(m):
                q[j] = reference.upper_inverse[i, flipped_items[j]]
                row_update[j] = 0.0
            pivot = reference.pivots[i]
            for j in range(m):
                p = reference.lower_inverse[i, flipped_items[j]]
                dot_product = 0.0
                for k in range(m):
                    dot_product += C[j, k] * q[k]
                    row_update[k] += p * C[j, k]
                column_update[j] = dot_product
                pivot += p * dot_product

            probability = pivot if reference.is_included[i] else pivot + 1.0
            is_included[sample_index, i] = uniforms[sample_index, i] < probability
            if is_included[sample_index, i] != reference.is_included[i]:
                sign = 1.0 if is_included[sample_index, i] else -1.0
                for j in range(m):
                    C[j, m] = C[m, j] = 0.0
                C[m, m] = column_update[m] = row_update[m] = sign
                flipped_items[m] = i
                pivot += sign
                m += 1

            for j in range(m):
                multiplier = column_update[j] / pivot
                for k in range(m):
                    C[j, k] -= multiplier * row_update[k]
    return is_included

"""The spectral sampler for symmetric DPPs (Hough, Krishnapur, Peres and Virág, 2006).

One Bernoulli variable per eigenvector selects a subspace. Its projection DPP is then sampled by
rejection, with proposals proportional to the leverage scores (Barthelmé, Tremblay and Amblard,
2023). A proposal is a uniformly random selected eigenvector, then an item from its alias table.
"""

from functools import cached_property

import numpy as np
lazy from scipy.special import expit

from repro.numerics.arrays import Array
from repro.numerics.batches import MAX_CALL_OPERATIONS, split_batches
from repro.numerics.cost_units import (
    BERNOULLI_SECONDS,
    ENTRY_SECONDS,
    MEMORY_SECONDS,
    SCALAR_SECONDS,
)
from repro.numerics.jit import jit_entry_point
from repro.numerics.subsets import Sets
from repro.sampling.bernoulli import IndependentBernoulli

# A proposal takes three random numbers and an alias table lookup, which is usually a cache miss.
_PROPOSAL_SECONDS = 3 * ENTRY_SECONDS
# An array of this many doubles, 16 MB, fits in the last-level cache.
_MAX_CACHED_ENTRIES = 2_000_000
# The time to load and use one entry of such an array.
_CACHED_ENTRY_SECONDS = 2 * SCALAR_SECONDS
# A proposal is accepted with probability at least 1/k, so valid input exceeds this limit with
# probability below exp(−1000).
_MAX_PROPOSALS_PER_ITEM = 1_000
_LIMIT_MESSAGE = (
    f"sampling exceeded the limit of {_MAX_PROPOSALS_PER_ITEM:,}·k² proposals for a set of k "
    "items: the kernel's eigenvectors are not linearly independent in double precision"
)


class SpectralSampler:
    """Samples the L-ensemble with orthonormal ``eigenvectors`` and log-eigenvalues ``logits``."""

    def __init__(self, eigenvectors: Array, logits: Array) -> None:
        has_nonzero_eigenvalue = logits > -np.inf
        self.eigenvectors = np.ascontiguousarray(eigenvectors[:, has_nonzero_eigenvalue])
        self.bernoulli = IndependentBernoulli(logits[has_nonzero_eigenvalue])

    @cached_property
    def _alias_tables(self) -> tuple[Array, Array]:
        return _build_alias_tables(self.eigenvectors)

    def estimate_sample_seconds(self, k: int | None) -> float:
        """Return the time of one sample, of ``k`` items unless that is None.

        A sample of k items takes about k log k proposals, each projected in k² operations.
        """
        size = float(expit(self.bernoulli.logits).sum()) if k is None else k
        is_cached = self.eigenvectors.size < _MAX_CACHED_ENTRIES
        load_seconds = _CACHED_ENTRY_SECONDS if is_cached else MEMORY_SECONDS
        proposal_count = size * (1 + np.log1p(size))
        seconds_per_proposal = _PROPOSAL_SECONDS + size * load_seconds
        projection_seconds = proposal_count * seconds_per_proposal + size**3 * SCALAR_SECONDS
        return BERNOULLI_SECONDS * len(self.bernoulli.logits) + projection_seconds

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        """Return ``count`` samples of the DPP, or of the k-DPP unless ``k`` is None."""
        column_sets = self.bernoulli.sample(count, rng, k)
        items = np.empty_like(column_sets.indices)
        mean_size = len(column_sets.indices) / max(count, 1)
        for batch in split_batches(count, mean_size**3 + 100 * mean_size, MAX_CALL_OPERATIONS):
            offsets = column_sets.offsets[batch.start : batch.stop + 1]
            _sample_projection_dpps(
                self.eigenvectors, *self._alias_tables, column_sets.indices, offsets, items, rng
            )
        return Sets(items, column_sets.offsets)


@jit_entry_point
def _build_alias_tables(eigenvectors: Array) -> tuple[Array, Array]:
    """Return the thresholds and aliases of the alias method (Walker, 1977), for each column c.

    They give item i with probability ``eigenvectors[i, c]``² in constant time.
    """
    n, r = eigenvectors.shape
    thresholds = np.empty((r, n))
    aliases = np.empty((r, n), np.uint32)
    worklist = np.empty(n, np.uint32)  # the items with a scaled probability below 1 come first
    for c in range(r):
        scaled_probs = thresholds[c]
        scaled_probs[:] = eigenvectors[:, c] ** 2
        scaled_probs *= n / scaled_probs.sum()
        aliases[c] = np.argmax(scaled_probs)
        underfull_count = 0
        overfull_start = n
        for i in range(n):
            if scaled_probs[i] < 1:
                worklist[underfull_count] = i
                underfull_count += 1
            else:
                overfull_start -= 1
                worklist[overfull_start] = i
        for position in range(n):
            if position >= overfull_start or overfull_start == n:
                break
            alias = worklist[overfull_start]
            aliases[c, worklist[position]] = alias
            scaled_probs[alias] -= 1 - scaled_probs[worklist[position]]
            if scaled_probs[alias] < 1:
                overfull_start += 1
    return thresholds, aliases


@jit_entry_point
def _sample_projection_dpps(
    eigenvectors: Array,
    thresholds: Array,
    aliases: Array,
    column_indices: Array,
    offsets: Array,
    items: Array,
    rng: np.random.Generator,
) -> None:
    """Fill ``items`` with one projection DPP sample for each set in ``column_indices``.

    An item is proposed in proportion to its row's squared norm. It is accepted with the fraction of
    that squared norm that is orthogonal to the rows already accepted. A sample of k items costs
    O(k³), independently of n.
    """
    n = len(eigenvectors)
    max_size = np.max(offsets[1:] - offsets[:-1]) if len(offsets) > 1 else 0
    basis = np.empty((max_size, max_size))
    row = np.empty(max_size)
    residual = np.empty(max_size)
    reflection_update = np.empty(max_size)
    for sample_index in range(len(offsets) - 1):
        start = offsets[sample_index]
        k = offsets[sample_index + 1] - offsets[sample_index]
        columns = column_indices[start : start + k]
        sample = items[start : start + k]
        basis[:k, :k] = 0.0
        for i in range(k):
            basis[i, i] = 1.0
        # ``basis[:remaining_count]`` spans the orthogonal complement of the accepted rows.
        remaining_count = k
        remaining_proposals = _MAX_PROPOSALS_PER_ITEM * k * k
        while remaining_count > 0:
            if remaining_proposals == 0:
                raise ValueError(_LIMIT_MESSAGE)
            remaining_proposals -= 1
            column = columns[int(rng.random() * k)]
            item = np.uint32(rng.random() * n)
            if rng.random() >= thresholds[column, item]:
                item = aliases[column, item]
            squared_norm = squared_residual = 0.0
            for j in range(k):
                row[j] = eigenvectors[item, columns[j]]
                squared_norm += row[j] * row[j]
            for i in range(remaining_count):
                coordinate = 0.0
                for j in range(k):
                    coordinate += basis[i, j] * row[j]
                residual[i] = coordinate
                squared_residual += coordinate * coordinate
            if squared_residual <= (rng.random() + 1e-24) * squared_norm:
                continue
            insertion_index = k - remaining_count
            while insertion_index > 0 and sample[insertion_index - 1] > item:
                sample[insertion_index] = sample[insertion_index - 1]
                insertion_index -= 1
            sample[insertion_index] = item
            # A Householder reflection maps the residual to the last basis row, which is removed.
            remaining_count -= 1
            signed_norm = np.copysign(np.sqrt(squared_residual), residual[remaining_count])
            residual[remaining_count] += signed_norm
            reflection_update[:k] = 0.0
            for i in range(remaining_count + 1):
                weight = residual[i] / (signed_norm * residual[remaining_count])
                for j in range(k):
                    reflection_update[j] += weight * basis[i, j]
            for i in range(remaining_count):
                weight = residual[i]
                for j in range(k):
                    basis[i, j] -= weight * reflection_update[j]

"""A batch composed of the batches of several kernel representations."""

from collections.abc import Iterable, Sequence
from itertools import chain

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.kernels.batch import KernelBatch
from repro.numerics.arrays import Array, log_sum_arrays
from repro.numerics.subsets import Sets


class CompositeBatch(KernelBatch):
    """Sums the results of its batches, or merges their lists in the original kernel order."""

    def __init__(self, batches: Sequence[KernelBatch], kernel_indices: Array) -> None:
        """``kernel_indices`` has the original index of each kernel of ``batches``, concatenated."""
        self._batches = batches
        self._order = np.argsort(kernel_indices).tolist()
        log_weights = np.concatenate([batch.log_weights for batch in batches])
        kernels = self._merge_lists(batch.kernels for batch in batches)
        super().__init__(kernels, log_weights[self._order])

    def _merge_lists[Entry](self, lists: Iterable[Sequence[Entry]]) -> list[Entry]:
        entries = list(chain.from_iterable(lists))
        return [entries[index] for index in self._order]

    def log_probs(self, sets: Sets) -> Array:
        return log_sum_arrays(batch.log_probs(sets) for batch in self._batches)

    def log_inclusion_probs(self, sets: Sets) -> Array:
        return log_sum_arrays(batch.log_inclusion_probs(sets) for batch in self._batches)

    def compute_extension_log_probs(self, sets: Sets) -> Array:
        # The empty-basket component would only add a sets × items array of −∞.
        non_empty_batches = [
            batch
            for batch in self._batches
            if not all(kernel.is_always_empty for kernel in batch.kernels)
        ]
        batches = non_empty_batches or self._batches
        return log_sum_arrays(batch.compute_extension_log_probs(sets) for batch in batches)

    @property
    def marginals(self) -> Array:
        return np.sum([batch.marginals for batch in self._batches], axis=0)

    def pair_probs(self) -> Array:
        return np.sum([batch.pair_probs() for batch in self._batches], axis=0)

    def generating_function(self, x: Array) -> Array:
        return np.sum([batch.generating_function(x) for batch in self._batches], axis=0)

    def compute_size_pmf(self) -> Array:
        return np.sum([batch.compute_size_pmf() for batch in self._batches], axis=0)

    def component_log_probs(self, sets: Sets) -> list[Array]:
        return self._merge_lists(batch.component_log_probs(sets) for batch in self._batches)

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> list[Elimination]:
        return self._merge_lists(
            batch.eliminate(include, exclude, ignore) for batch in self._batches
        )

    def thin(self, gamma: float) -> list[Kernel]:
        return self._merge_lists(batch.thin(gamma) for batch in self._batches)

"""The interface of batches of weighted kernels, with defaults that loop over the kernels."""

from collections.abc import Hashable, Iterable, Sequence

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.numerics.arrays import Array, log, log_sum_arrays
from repro.numerics.responsibilities import Responsibilities
from repro.numerics.subsets import Sets, complement_indices

# Fewer kernels are evaluated in a loop, which avoids copying their arrays.
MIN_BATCH_SIZE = 8


class _MatrixProductAccumulator:
    """A sum of thin matrix products, which buffers their factors to multiply them in one call."""

    def __init__(self, row_count: int, column_count: int) -> None:
        self._sum = np.zeros((row_count, column_count))
        self._left_factors: list[Array] = []
        self._right_factors: list[Array] = []

    def add_product(self, rows: Array, left_factor: Array, right_factor: Array) -> None:
        """Add ``left_factor @ right_factor`` to the ``rows`` of the sum."""
        self._left_factors.append(np.zeros((len(self._sum), left_factor.shape[1])))
        self._left_factors[-1][rows] = left_factor
        self._right_factors.append(right_factor)
        if sum(map(len, self._right_factors)) >= len(self._sum):
            self._flush_buffers()

    def compute_sum(self) -> Array:
        self._flush_buffers()
        return self._sum

    def _flush_buffers(self) -> None:
        if self._right_factors:
            self._sum += np.hstack(self._left_factors) @ np.vstack(self._right_factors)
            self._left_factors = []
            self._right_factors = []


class KernelBatch:
    """Weighted kernels on the same items, with the method names of ``Kernel``.

    A method returns the weighted sum over the kernels, or a list with one result per kernel. The
    weights need not sum to 1. A subclass overrides the methods that it can vectorize.
    """

    def __init__(self, kernels: Sequence[Kernel], log_weights: Array) -> None:
        self.kernels = kernels
        self.log_weights = log_weights
        self.n = kernels[0].n

    @staticmethod
    def get_key(kernel: Kernel) -> Hashable:
        """Return the key of ``kernel``. Kernels of one class with equal keys can share a batch."""
        return None

    @staticmethod
    def select_supported(kernels: Sequence[Kernel]) -> Array:
        """Return a mask of the ``kernels``, all with equal keys, that this class supports."""
        return np.zeros(len(kernels), bool)

    def _sum_values(self, values: Iterable[Array]) -> Array:
        weights = np.exp(self.log_weights)
        terms = (weight * value for weight, value in zip(weights, values, strict=True))
        return np.asarray(sum(terms))

    def _sum_log_values(self, log_values: Iterable[Array]) -> Array:
        pairs = zip(self.log_weights, log_values, strict=True)
        return log_sum_arrays(log_weight + log_value for log_weight, log_value in pairs)

    def log_probs(self, sets: Sets) -> Array:
        return self._sum_log_values(kernel.log_probs(sets) for kernel in self.kernels)

    def log_inclusion_probs(self, sets: Sets) -> Array:
        return self._sum_log_values(
            kernel.log_inclusion_probs(sets, True) for kernel in self.kernels
        )

    @property
    def marginals(self) -> Array:
        return self._sum_values(kernel.marginals for kernel in self.kernels)

    def pair_probs(self) -> Array:
        return self._sum_values(kernel.pair_probs() for kernel in self.kernels)

    def generating_function(self, x: Array) -> Array:
        """Return E[∏_{i∈Y} x_i] as a complex number."""
        y = np.ones((1, self.n))
        return self._sum_values(
            np.exp(kernel.log_generating_function(x[None], y)[0]) for kernel in self.kernels
        )

    def compute_size_pmf(self) -> Array:
        return self._sum_values(kernel.compute_size_pmf() for kernel in self.kernels)

    def compute_extension_log_probs(self, sets: Sets) -> Array:
        """Return log P(Y = A ∪ {i}) as sets × items. Entries for i in A are undefined."""
        kernel_log_probs = np.array([kernel.log_probs(sets) for kernel in self.kernels])
        responsibilities = Responsibilities.from_log_probs(kernel_log_probs, self.log_weights)
        accumulator = _MatrixProductAccumulator(len(sets), self.n)
        fallback_rows: dict[int, Array] = {}
        for c, kernel in enumerate(self.kernels):
            support_rows = np.flatnonzero(kernel_log_probs[c] + self.log_weights[c] > -np.inf)
            if len(support_rows):
                odds = kernel.compute_addition_odds(sets.take(support_rows))
                if odds is None:
                    fallback_rows[c] = np.arange(len(sets))
                    continue
                set_factor, item_factor = odds
                joint_probs = responsibilities.scaled_joint[c, support_rows, None]
                accumulator.add_product(support_rows, set_factor * joint_probs, item_factor)
            # Under a symmetric L, every superset of a zero-probability set has probability 0.
            if not kernel.satisfies_hadamard_inequality:
                fallback_rows[c] = complement_indices(len(sets), support_rows)

        scaled_probs = np.maximum(accumulator.compute_sum(), 0.0)
        log_probs = log(scaled_probs) + responsibilities.log_scales[:, None]
        for c, rows in fallback_rows.items():
            extension_log_probs = sets.take(rows).evaluate_one_item_extensions(
                self.n, self.kernels[c].log_probs
            )
            log_terms = self.log_weights[c] + extension_log_probs
            log_probs[rows] = np.logaddexp(log_probs[rows], log_terms)
        return log_probs

    def component_log_probs(self, sets: Sets) -> list[Array]:
        """Return one array of components × sets per kernel."""
        return [kernel.component_log_probs(sets) for kernel in self.kernels]

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> list[Elimination]:
        return [kernel.eliminate(include, exclude, ignore) for kernel in self.kernels]

    def thin(self, gamma: float) -> list[Kernel]:
        return [kernel.thin(gamma, False) for kernel in self.kernels]

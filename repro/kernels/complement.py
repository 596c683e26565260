"""The complement of a DPP, represented by the original kernel."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repro.kernels.base import Elimination, Kernel
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets, complement_indices


@dataclass(frozen=True, eq=False)
class ComplementKernel(Kernel):
    """The items absent from a sample of ``inner``. Storing I − K would lose precision."""

    inner: Kernel

    @property
    def symmetric(self) -> bool:  # type: ignore[override]
        return self.inner.symmetric

    @property
    def n(self) -> int:
        return self.inner.n

    def log_probs(self, sets: Sets) -> Array:
        complements = (batch.complement(self.n) for batch in sets.iter_batches(self.n))
        return np.concatenate([self.inner.log_probs(batch) for batch in complements])

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        return self.inner.log_inclusion_probs(sets, not present)

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        return self.inner.compute_marginal_matrix(not present)

    def log_generating_function(self, x: Array, y: Array) -> Array:
        return self.inner.log_generating_function(y, x)

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        inner_result = self.inner.eliminate(exclude, include, ignore)
        return inner_result._replace(kernel=inner_result.kernel.complement())

    def thin(self, gamma: float, present: bool) -> Kernel:
        return self.inner.thin(gamma, not present).complement()

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        log_normalizer, tilted_kernel = self.inner.tilt(-scores)
        return log_normalizer + scores.sum(), tilted_kernel.complement()

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        return self.inner.sample(count, rng, None if k is None else self.n - k).complement(self.n)

    @property
    def size_logits(self) -> Array | None:
        logits = self.inner.size_logits
        if logits is None:
            return None
        return np.concatenate([-logits, np.full(self.n - len(logits), np.inf)])

    def log_size_prob(self, k: int) -> float | None:
        return self.inner.log_size_prob(self.n - k) if k <= self.n else -np.inf

    @cached_property
    def size_range(self) -> tuple[int, int]:
        min_size, max_size = self.inner.size_range
        return self.n - max_size, self.n - min_size

    def check_precision(self) -> None:
        self.inner.check_precision()

    def compute_addition_odds(self, sets: Sets) -> tuple[Array, Array] | None:
        odds = np.zeros((len(sets), self.n))
        for row, members in enumerate(sets):
            absent_indices = complement_indices(self.n, members)
            removal_odds = self.inner.compute_removal_odds(absent_indices)
            if removal_odds is None:
                return None
            odds[row, absent_indices] = removal_odds
        return np.eye(len(sets)), odds

    def complement(self) -> Kernel:
        return self.inner

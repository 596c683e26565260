"""Diagonal kernels, whose items are independent Bernoulli variables, and their batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np
lazy from scipy.special import expit, log_expit

from repro.kernels.base import Elimination, Kernel
from repro.kernels.batch import MIN_BATCH_SIZE, KernelBatch
from repro.numerics.arrays import Array, log, log_product
from repro.numerics.responsibilities import Responsibilities
from repro.numerics.subsets import Sets, complement_indices
from repro.sampling.bernoulli import IndependentBernoulli, compute_poisson_binomial_pmf

# The odds of a logit of larger magnitude overflow or underflow.
MAX_LOGIT = 700.0


def thin_logits(logits: Array, gamma: float) -> Array:
    """Return the ``logits`` after each probability is multiplied by ``gamma``."""
    present_log_probs = np.log(gamma) + log_expit(logits)
    absent_log_probs = np.logaddexp(log(1 - gamma), np.log(gamma) + log_expit(-logits))
    return present_log_probs - absent_log_probs


@dataclass(frozen=True, eq=False)
class IndependentKernel(Kernel):
    """Independent items with the given ``logits``: +∞ if always present, −∞ if never present."""

    logits: Array

    @classmethod
    def from_probabilities(cls, probabilities: Array) -> IndependentKernel:
        return cls(log(probabilities) - log(1 - probabilities))

    @classmethod
    def create_always_empty(cls, n: int) -> IndependentKernel:
        return cls(np.full(n, -np.inf))

    @property
    def representation_name(self) -> str:
        return "diagonal"

    def check_fields(self) -> None:
        if self.logits.ndim != 1:
            raise ValueError(f"'logits' must have 1 dimension, got shape {self.logits.shape}")
        if nan_count := np.count_nonzero(np.isnan(self.logits)):
            raise ValueError(f"'logits' must be finite or ±inf, got {nan_count} NaN entries")

    @property
    def is_always_empty(self) -> bool:
        return bool(np.all(self.logits == -np.inf))

    @property
    def n(self) -> int:
        return len(self.logits)

    @cached_property
    def _bernoulli(self) -> IndependentBernoulli:
        return IndependentBernoulli(self.logits)

    def log_probs(self, sets: Sets) -> Array:
        # Start from the log-probability of the mode, and subtract |logit| for each differing item.
        logits = self.logits
        is_always_present = logits == np.inf
        has_positive_logit = (logits > 0) & ~is_always_present
        mode_log_prob = log_expit(np.abs(logits)).sum()
        log_probs = sets.sum_values(np.where(logits > 0, 0.0, logits)) + mode_log_prob
        if has_positive_logit.any():
            positive_logits = np.where(has_positive_logit, logits, 0.0)
            log_probs -= np.maximum(positive_logits.sum() - sets.sum_values(positive_logits), 0.0)
        if is_always_present.any():
            is_in_support = sets.sum_values(is_always_present) == is_always_present.sum()
            return np.where(is_in_support, log_probs, -np.inf)
        return log_probs

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        return sets.sum_values(log_expit(self.logits if present else -self.logits))

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        return np.diag(expit(self.logits if present else -self.logits))

    def pair_probs(self) -> Array:
        return np.outer(self.marginals, self.marginals)

    def log_generating_function(self, x: Array, y: Array) -> Array:
        return log_product(x * expit(self.logits) + y * expit(-self.logits))

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        event_logits = np.concatenate([self.logits[include], -self.logits[exclude]])
        kept_logits = self.logits[complement_indices(self.n, include, exclude, ignore)]
        return Elimination(log_expit(event_logits).sum(), IndependentKernel(kept_logits))

    def thin(self, gamma: float, present: bool) -> IndependentKernel:
        sign = -1.0 if present else 1.0
        return IndependentKernel(sign * thin_logits(sign * self.logits, gamma))

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        log_normalizers = np.logaddexp(log_expit(self.logits) + scores, log_expit(-self.logits))
        return log_normalizers.sum(), IndependentKernel(self.logits + scores)

    def rearrange(self, order: Array, signs: Array, is_transposed: bool) -> Kernel:
        return IndependentKernel(self.logits[order])

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        return self._bernoulli.sample(count, rng, k)

    @property
    def satisfies_hadamard_inequality(self) -> bool:
        return bool(np.all(np.abs(self.logits[self.logits > -np.inf]) < MAX_LOGIT))

    @property
    def size_logits(self) -> Array:
        return self.logits

    def log_size_prob(self, k: int) -> float | None:
        return self._bernoulli.log_count_prob(k)

    def compute_likelihood_matrix(self) -> Array:
        if self.size_range[0]:
            return super().compute_likelihood_matrix()
        return np.diag(np.exp(self.logits))

    def compute_addition_odds(self, sets: Sets) -> tuple[Array, Array]:
        return np.ones((len(sets), 1)), np.exp(np.minimum(self.logits, MAX_LOGIT))[None]

    def complement(self) -> IndependentKernel:
        return IndependentKernel(-self.logits)


def _stack_logits(kernels: Sequence[Kernel]) -> Array:
    return np.array([cast(IndependentKernel, kernel).logits for kernel in kernels])


class IndependentBatch(KernelBatch):
    """Diagonal kernels as one array of logits, with shape kernels × items."""

    def __init__(self, kernels: Sequence[Kernel], log_weights: Array) -> None:
        super().__init__(kernels, log_weights)
        self._logits = _stack_logits(kernels)
        self._is_finite = np.isfinite(self._logits)
        self._has_infinite_logits = not self._is_finite.all()

    @staticmethod
    def select_supported(kernels: Sequence[Kernel]) -> Array:
        if len(kernels) < MIN_BATCH_SIZE:
            return KernelBatch.select_supported(kernels)
        magnitudes = np.abs(_stack_logits(kernels))
        return np.all((magnitudes < MAX_LOGIT) | (magnitudes == np.inf), axis=1)

    @cached_property
    def _kernel_marginals(self) -> Array:
        return expit(self._logits)

    @cached_property
    def _odds(self) -> Array:
        return np.exp(self._logits)

    @cached_property
    def _finite_logits(self) -> Array:
        """The logits as items × kernels, with 0 for an item that is always or never present."""
        return np.where(self._is_finite, self._logits, 0.0).T.copy()

    @cached_property
    def _baseline_log_probs(self) -> Array:
        """Each kernel's log-probability that all items with finite logits are absent."""
        return np.sum(log_expit(-self._logits), axis=1, where=self._is_finite)

    def _compute_kernel_log_probs(self, sets: Sets) -> Array:
        """Return log P(Y = A) as kernels × sets."""
        indicators = sets.to_sparse(self.n)
        log_probs = indicators @ self._finite_logits + self._baseline_log_probs
        if self._has_infinite_logits:
            is_always_present = np.isposinf(self._logits.T)
            is_never_present = np.isneginf(self._logits.T)
            violation_changes = indicators @ (1.0 * is_never_present - is_always_present)
            violation_counts = is_always_present.sum(axis=0) + violation_changes
            log_probs[violation_counts > 0] = -np.inf
        return log_probs.T

    def _mix_log_probs(self, kernel_log_probs: Array) -> Array:
        return Responsibilities.from_log_probs(kernel_log_probs, self.log_weights).log_probs()

    def log_probs(self, sets: Sets) -> Array:
        tables = map(self._compute_kernel_log_probs, sets.iter_batches(len(self.kernels)))
        return np.concatenate([self._mix_log_probs(table) for table in tables])

    def log_inclusion_probs(self, sets: Sets) -> Array:
        log_marginals = log_expit(self._logits).T.copy()
        set_batches = sets.iter_batches(len(self.kernels))
        tables = (batch.to_sparse(self.n) @ log_marginals for batch in set_batches)
        return np.concatenate([self._mix_log_probs(table.T) for table in tables])

    def compute_extension_log_probs(self, sets: Sets) -> Array:
        if self._has_infinite_logits:  # a set of probability 0 may have an extension in the support
            return sets.evaluate_one_item_extensions(self.n, self.log_probs)
        kernel_log_probs = self._compute_kernel_log_probs(sets)
        responsibilities = Responsibilities.from_log_probs(kernel_log_probs, self.log_weights)
        scaled_probs = responsibilities.scaled_joint.T @ self._odds
        return log(scaled_probs) + responsibilities.log_scales[:, None]

    @property
    def marginals(self) -> Array:
        return np.exp(self.log_weights) @ self._kernel_marginals

    def pair_probs(self) -> Array:
        return (self._kernel_marginals.T * np.exp(self.log_weights)) @ self._kernel_marginals

    def generating_function(self, x: Array) -> Array:
        log_values = log_product(x * self._kernel_marginals + expit(-self._logits))
        return np.exp(log_values + self.log_weights).sum()

    def compute_size_pmf(self) -> Array:
        return np.exp(self.log_weights) @ compute_poisson_binomial_pmf(self._logits)

    def component_log_probs(self, sets: Sets) -> list[Array]:
        return list(self._compute_kernel_log_probs(sets)[:, None])

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> list[Elimination]:
        event_logits = np.hstack([self._logits[:, include], -self._logits[:, exclude]])
        log_probs = log_expit(event_logits).sum(axis=1)
        kept_indices = complement_indices(self.n, include, exclude, ignore)
        kernels = map(IndependentKernel, self._logits.take(kept_indices, axis=1))
        return list(map(Elimination, log_probs, kernels, strict=True))

    def thin(self, gamma: float) -> list[Kernel]:
        return list(map(IndependentKernel, thin_logits(self._logits, gamma)))

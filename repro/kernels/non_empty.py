"""Distributions conditioned on a non-empty sample, those derived from them, and their batch.

Such a distribution is the inner distribution minus its mass on ∅, renormalized. Every operation is
linear in the distribution, so it is applied to the two terms separately. Complement and thinning
map the point mass on ∅ to other independent items, so the subtracted term is any diagonal DPP.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import cast

import numpy as np

from repro.kernels.base import MAX_PROPOSALS_PER_SAMPLE, Elimination, Kernel
from repro.kernels.batch import KernelBatch
from repro.kernels.block import BlockKernel
from repro.kernels.chain_rule import sample_by_chain_rule
from repro.kernels.independent import IndependentKernel
from repro.numerics.arrays import Array, log, log_sum_exp
from repro.numerics.subsets import EMPTY_INDICES, Sets, complement_indices
lazy from repro.kernels.batching import create_batch  # imports this module

# Two logarithms with a smaller relative difference are equal up to rounding error.
_RELATIVE_TOLERANCE = 1e-12
_EMPTY_SET = Sets.repeat(EMPTY_INDICES)


def log_diff_exp(log_minuend: Array, log_subtrahend: Array) -> Array:
    """Return log(exp(``log_minuend``) − exp(``log_subtrahend``)), or −∞ within rounding error."""
    with np.errstate(invalid="ignore"):  # −∞ − (−∞) is NaN
        log_ratio = log_minuend - log_subtrahend
        is_positive = log_ratio > _RELATIVE_TOLERANCE * (1 + np.abs(log_minuend))
    log_fraction = log(-np.expm1(-np.where(is_positive, log_ratio, 1.0)))
    return np.where(is_positive, log_minuend + log_fraction, -np.inf)


@dataclass(frozen=True, eq=False)
class NonEmptyKernel(Kernel):
    """P = (``inner`` − r · ``removed``) / (1 − r)."""

    inner: Kernel
    removed_kernel: IndependentKernel
    log_masses: Array
    """The logarithm of each inner component's contribution to r."""

    symmetric = False
    is_dpp = False

    @classmethod
    def from_kernel(cls, inner: Kernel) -> NonEmptyKernel:
        """Return ``inner`` conditioned on Y ≠ ∅."""
        log_masses = inner.component_log_weights + inner.component_log_probs(_EMPTY_SET)[:, 0]
        return cls(inner, IndependentKernel.create_always_empty(inner.n), log_masses)

    @property
    def representation_name(self) -> str:
        return self.inner.representation_name

    @property
    def has_shared_parameters(self) -> bool:
        return self.inner.has_shared_parameters

    def check_fields(self) -> None:
        expected_shape = self.inner.component_log_weights.shape
        if self.log_masses.shape != expected_shape:
            raise ValueError(
                f"'log_masses' must have shape {expected_shape}, one entry per component of "
                f"'inner', got {self.log_masses.shape}"
            )
        if not isinstance(self.removed_kernel, IndependentKernel):
            raise ValueError(
                f"'removed' must be an IndependentKernel, got {type(self.removed_kernel).__name__}"
            )
        if self.removed_kernel.n != self.n:
            raise ValueError(f"'removed' must have {self.n} items, got {self.removed_kernel.n}")
        if not self.log_removed_mass < 0:
            raise ValueError(
                f"the log-sum-exp of 'log_masses' must be negative, got {self.log_removed_mass:.3g}"
            )

    @property
    def n(self) -> int:
        return self.inner.n

    @cached_property
    def log_removed_mass(self) -> float:
        """log r."""
        return float(np.logaddexp.reduce(self.log_masses))

    @cached_property
    def log_normalizer(self) -> float:
        """log(1 − r)."""
        return float(np.log(-np.expm1(self.log_removed_mass)))

    def _subtract_log_terms(self, inner_log_values: Array, removed_log_values: Array) -> Array:
        """Return ``_subtract_terms`` with its arguments and its result as logarithms."""
        log_subtrahend = self.log_removed_mass + removed_log_values
        return log_diff_exp(inner_log_values, log_subtrahend) - self.log_normalizer

    def _subtract_terms(self, inner_values: Array, removed_values: Array) -> Array:
        """Return (``inner_values`` − r · ``removed_values``) / (1 − r)."""
        difference = inner_values - np.exp(self.log_removed_mass) * removed_values
        return difference / np.exp(self.log_normalizer)

    @cached_property
    def _component_log_normalizers(self) -> Array:
        """The logarithm of each inner component's contribution to 1 − r."""
        return log_diff_exp(self.inner.component_log_weights, self.log_masses)

    @property
    def component_log_weights(self) -> Array:
        return self._component_log_normalizers - log_sum_exp(self._component_log_normalizers)

    def rearrange(self, order: Array, signs: Array, is_transposed: bool) -> Kernel:
        removed_kernel = IndependentKernel(self.removed_kernel.logits[order])
        inner = self.inner.rearrange(order, signs, is_transposed)
        return NonEmptyKernel(inner, removed_kernel, self.log_masses)

    def get_component(self, c: int) -> Kernel:
        if self._component_log_normalizers[c] == -np.inf:  # with weight 0, any kernel is valid
            return self.inner.get_component(c)
        log_mass = self.log_masses[c] - self.inner.component_log_weights[c]
        return NonEmptyKernel(
            self.inner.get_component(c), self.removed_kernel, np.array([log_mass])
        )

    def component_log_probs(self, sets: Sets) -> Array:
        inner_log_weights = self.inner.component_log_weights[:, None]
        inner_log_probs = self.inner.component_log_probs(sets) + inner_log_weights
        removed_log_probs = self.log_masses[:, None] + self.removed_kernel.log_probs(sets)
        log_differences = log_diff_exp(inner_log_probs, removed_log_probs)
        log_normalizers = self._component_log_normalizers[:, None]
        return log_differences - np.where(log_normalizers > -np.inf, log_normalizers, np.inf)

    def log_probs(self, sets: Sets) -> Array:
        return self._subtract_log_terms(
            self.inner.log_probs(sets), self.removed_kernel.log_probs(sets)
        )

    def log_inclusion_probs(self, sets: Sets, present: bool) -> Array:
        return self._subtract_log_terms(
            self.inner.log_inclusion_probs(sets, present),
            self.removed_kernel.log_inclusion_probs(sets, present),
        )

    @cached_property
    def marginals(self) -> Array:
        return self._subtract_terms(self.inner.marginals, self.removed_kernel.marginals).clip(
            0.0, 1.0
        )

    def pair_probs(self) -> Array:
        return self._subtract_terms(self.inner.pair_probs(), self.removed_kernel.pair_probs())

    def log_generating_function(self, x: Array, y: Array) -> Array:
        inner_log_values = self.inner.log_generating_function(x, y)
        removed_log_values = self.removed_kernel.log_generating_function(x, y)
        log_scales = np.maximum(inner_log_values.real, removed_log_values.real)
        log_scales[log_scales == -np.inf] = 0.0
        scaled_values = self._subtract_terms(
            np.exp(inner_log_values - log_scales), np.exp(removed_log_values - log_scales)
        )
        return log(scaled_values) + log_scales

    def combine_results(
        self, inner_result: Elimination, removed_result: Elimination
    ) -> Elimination:
        """Combine the results of conditioning or tilting ``inner`` and ``removed`` separately."""
        if inner_result.log_prob == -np.inf:
            return inner_result
        log_prob = float(
            self._subtract_log_terms(
                np.array(inner_result.log_prob), np.array(removed_result.log_prob)
            )
        )
        if removed_result.log_prob == -np.inf or log_prob == -np.inf or inner_result.kernel.n == 0:
            return inner_result._replace(log_prob=log_prob)
        assert isinstance(removed_result.kernel, IndependentKernel)
        log_masses = self.log_masses + removed_result.log_prob - inner_result.log_prob
        kernel = NonEmptyKernel(inner_result.kernel, removed_result.kernel, log_masses)
        return Elimination(log_prob, kernel, inner_result.relative_pivot)

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> Elimination:
        return self.combine_results(
            self.inner.eliminate(include, exclude, ignore),
            self.removed_kernel.eliminate(include, exclude, ignore),
        )

    def tilt(self, scores: Array) -> tuple[float, Kernel]:
        result = self.combine_results(
            Elimination(*self.inner.tilt(scores)), Elimination(*self.removed_kernel.tilt(scores))
        )
        return result.log_prob, result.kernel

    def thin(self, gamma: float, present: bool) -> Kernel:
        removed_kernel = self.removed_kernel.thin(gamma, present)
        return NonEmptyKernel(self.inner.thin(gamma, present), removed_kernel, self.log_masses)

    def complement(self) -> NonEmptyKernel:
        return NonEmptyKernel(
            self.inner.complement(), self.removed_kernel.complement(), self.log_masses
        )

    def check_precision(self) -> None:
        self.inner.check_precision()

    @cached_property
    def direct_size_pmf(self) -> Array | None:
        inner_pmf = self.inner.direct_size_pmf
        removed_pmf = self.removed_kernel.direct_size_pmf
        if inner_pmf is None or removed_pmf is None:
            return None
        return np.exp(self._subtract_log_terms(log(inner_pmf), log(removed_pmf)))

    @property
    def is_empty_set_removed(self) -> bool:
        """Whether ``removed`` is the point mass on ∅."""
        return self.removed_kernel.is_always_empty

    @property
    def _is_full_set_removed(self) -> bool:
        """Whether ``removed`` is the point mass on the set of all items."""
        return self.removed_kernel.size_range[0] == self.n

    @cached_property
    def _empty_log_prob(self) -> float:
        """log P(Y = ∅), which can be finite after marginalization or thinning."""
        return float(self.log_probs(_EMPTY_SET)[0])

    @cached_property
    def size_range(self) -> tuple[int, int]:
        min_size, max_size = self.inner.size_range
        if min_size == 0 and self._empty_log_prob == -np.inf:
            min_size = 1
        if self._is_full_set_removed:
            full_set = Sets.repeat(np.arange(self.n))
            if self.log_probs(full_set)[0] == -np.inf:
                max_size = min(max_size, self.n - 1)
        return min_size, max_size

    def log_size_prob(self, k: int) -> float | None:
        if k == 0:
            return self._empty_log_prob
        if self.removed_kernel.size_range[0] <= k <= self.removed_kernel.size_range[1]:
            return None
        log_prob = self.inner.log_size_prob(k)
        return None if log_prob is None else log_prob - self.log_normalizer

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        if k == 0 or self.n == 0:
            return Sets.repeat(EMPTY_INDICES, count)
        if k is not None:
            return self.inner.sample(count, rng, k)
        if self._is_full_set_removed:
            return self.complement().sample(count, rng).complement(self.n)
        if self.needs_chain_rule:
            return sample_by_chain_rule(self, count, rng)
        if self.is_empty_set_removed:
            return self._sample_in_two_stages(count, rng)
        return self._sample_with_inner_proposals(count, rng)

    def _sample_in_two_stages(self, count: int, rng: np.random.Generator) -> Sets:
        """Draw which of ``count`` samples are non-empty, then those from ``inner`` given Y ≠ ∅."""
        is_non_empty = rng.random(count) >= np.exp(self._empty_log_prob)
        if not is_non_empty.any():
            return Sets.repeat(EMPTY_INDICES, count)
        non_empty_count = int(is_non_empty.sum())
        samples = self.inner.sample_non_empty(non_empty_count, rng)
        if len(samples) < non_empty_count:
            conditional_kernel = NonEmptyKernel.from_kernel(self.inner)
            samples = conditional_kernel._complete_samples(samples, non_empty_count, rng)
        sizes = np.zeros(count, np.int64)
        sizes[is_non_empty] = samples.sizes
        return Sets.from_sizes(samples.indices, sizes)

    def _sample_with_inner_proposals(self, count: int, rng: np.random.Generator) -> Sets:
        """Draw ``count`` samples by rejection, with ``inner`` as the proposal distribution."""

        def compute_log_acceptance(sets: Sets) -> Array:
            return self.log_probs(sets) + self.log_normalizer - self.inner.log_probs(sets)

        samples = self.inner.sample_by_rejection(count, compute_log_acceptance, rng)
        return samples if len(samples) == count else self._complete_samples(samples, count, rng)

    def _complete_samples(self, samples: Sets, count: int, rng: np.random.Generator) -> Sets:
        """Extend ``samples`` to ``count`` by the chain rule, after rejection reached its limit."""
        return Sets.concatenate([samples, sample_by_chain_rule(self, count - len(samples), rng)])

    @property
    def needs_chain_rule(self) -> bool:
        """Whether rejection from ``inner``, whose acceptance rate is 1 − r, is too slow."""
        if self.is_empty_set_removed or self._is_full_set_removed:
            return False
        return bool(np.exp(self.log_normalizer) * MAX_PROPOSALS_PER_SAMPLE < 1)

    def compute_marginal_matrix(self, present: bool = True) -> Array:
        raise ValueError(
            "a kernel matrix requires a DPP, got a component that is conditioned on a non-empty "
            "basket (separate_empty=True); read the kernels from model.unconditioned(), or fit "
            "with separate_empty=False"
        )

    @property
    def dpp_count(self) -> int:
        return self.n * self.inner.dpp_count + 1

    def iter_dpps(self) -> Iterator[tuple[float, Kernel]]:
        """Partition the samples by their first item. A DPP conditioned on that item is a DPP."""
        if self._is_full_set_removed and not self.is_empty_set_removed:
            for log_weight, dpp in self.complement().iter_dpps():
                yield log_weight, dpp.complement()
            return
        if not self.is_empty_set_removed:
            raise ValueError(
                "expand() does not support a model with separate_empty=True after both "
                "complement() and scale(); call expand() first, and then complement() and scale()"
            )
        yield self._empty_log_prob, self.removed_kernel
        for log_weight, dpp in self.inner.iter_dpps():
            for first_item in range(self.n):
                log_prob, conditional_kernel = _condition_on_first_item(dpp, first_item)
                yield log_weight + log_prob - self.log_normalizer, conditional_kernel


def _condition_on_first_item(dpp: Kernel, first_item: int) -> tuple[float, Kernel]:
    """Return log P(min Y = ``first_item``), and ``dpp`` conditioned on that, on all n items."""
    log_prob, suffix_kernel, _ = dpp.eliminate(
        np.array([first_item]), np.arange(first_item), EMPTY_INDICES
    )
    prefix_kernel = IndependentKernel(np.append(np.full(first_item, -np.inf), np.inf))
    if isinstance(suffix_kernel, IndependentKernel):
        logits = np.concatenate([prefix_kernel.logits, suffix_kernel.logits])
        return log_prob, IndependentKernel(logits)
    suffix_indices = complement_indices(dpp.n, np.arange(first_item + 1))
    if not len(suffix_indices):
        return log_prob, prefix_kernel
    return log_prob, BlockKernel(suffix_indices, suffix_kernel, prefix_kernel)


class NonEmptyBatch(KernelBatch):
    """The batch of the inner kernels, minus one multiple of their common ``removed`` kernel."""

    def __init__(self, kernels: Sequence[Kernel], log_weights: Array) -> None:
        super().__init__(kernels, log_weights)
        self._kernels = cast(Sequence[NonEmptyKernel], kernels)
        inner_log_weights = log_weights - [kernel.log_normalizer for kernel in self._kernels]
        log_removed_masses = [kernel.log_removed_mass for kernel in self._kernels]
        removed_log_weight = log_sum_exp(inner_log_weights + log_removed_masses)
        inner_kernels = [kernel.inner for kernel in self._kernels]
        self._inner_batch = create_batch(inner_kernels, inner_log_weights)
        self._removed_batch = KernelBatch(
            [self._kernels[0].removed_kernel], np.array([removed_log_weight])
        )

    @staticmethod
    def get_key(kernel: Kernel) -> Hashable:
        return cast(NonEmptyKernel, kernel).removed_kernel.logits.tobytes()

    @staticmethod
    def select_supported(kernels: Sequence[Kernel]) -> Array:
        return np.ones(len(kernels), bool)

    def log_probs(self, sets: Sets) -> Array:
        return log_diff_exp(self._inner_batch.log_probs(sets), self._removed_batch.log_probs(sets))

    def log_inclusion_probs(self, sets: Sets) -> Array:
        return log_diff_exp(
            self._inner_batch.log_inclusion_probs(sets),
            self._removed_batch.log_inclusion_probs(sets),
        )

    def compute_extension_log_probs(self, sets: Sets) -> Array:
        inner_log_probs = self._inner_batch.compute_extension_log_probs(sets)
        if self._kernels[0].is_empty_set_removed:
            return inner_log_probs
        return log_diff_exp(inner_log_probs, self._removed_batch.compute_extension_log_probs(sets))

    @property
    def marginals(self) -> Array:
        return (self._inner_batch.marginals - self._removed_batch.marginals).clip(0.0)

    def pair_probs(self) -> Array:
        return self._inner_batch.pair_probs() - self._removed_batch.pair_probs()

    def generating_function(self, x: Array) -> Array:
        return self._inner_batch.generating_function(x) - self._removed_batch.generating_function(x)

    def compute_size_pmf(self) -> Array:
        inner_pmf = self._inner_batch.compute_size_pmf()
        removed_pmf = self._removed_batch.compute_size_pmf()
        return np.exp(log_diff_exp(log(inner_pmf), log(removed_pmf)))

    def eliminate(self, include: Array, exclude: Array, ignore: Array) -> list[Elimination]:
        (removed_result,) = self._removed_batch.eliminate(include, exclude, ignore)
        inner_results = self._inner_batch.eliminate(include, exclude, ignore)
        return [
            kernel.combine_results(inner_result, removed_result)
            for kernel, inner_result in zip(self._kernels, inner_results, strict=True)
        ]

    def thin(self, gamma: float) -> list[Kernel]:
        removed_kernel = self._kernels[0].removed_kernel.thin(gamma, False)
        inner_kernels = self._inner_batch.thin(gamma)
        return [
            NonEmptyKernel(inner_kernel, removed_kernel, kernel.log_masses)
            for kernel, inner_kernel in zip(self._kernels, inner_kernels, strict=True)
        ]

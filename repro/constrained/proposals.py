"""Four proposal distributions for rejection sampling. Any mixture of them gives exact samples.

A proposal draws a set A with probability Q(A), and returns an acceptance probability a(A) ≤ 1
such that the model's probability of a feasible A is exp(log_mass) · Q(A) · a(A). A smaller
``log_mass`` gives a higher acceptance rate.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np
lazy from scipy.special import expit, log_expit

from repro.constrained.branching import Branch
from repro.constrained.enumeration import compute_log_probs, decode_bitmasks, find_feasible_bitmasks
from repro.constrained.linear_constraints import LinearConstraints
from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_log_prob_seconds, estimate_sample_seconds
from repro.numerics.arrays import Array, log, log_sum_exp
from repro.numerics.cost_units import BERNOULLI_SECONDS, SET_SECONDS
from repro.numerics.subsets import EMPTY_INDICES, Sets
from repro.sampling.bernoulli import IndependentBernoulli
from repro.sampling.stratified import StratifiedBernoulli

# Estimating the sampling time of thousands of components would take longer than a small batch.
_MAX_ESTIMATED_COMPONENTS = 8


class ProposedSets(NamedTuple):
    sets: Sets
    log_acceptance_probs: Array | None = None
    """log a(A) for each set, or None if a(A) is always 1."""


class Proposal(Protocol):
    log_mass: float

    @property
    def seconds_per_draw(self) -> float:
        """The estimated time to draw one set."""

    @property
    def sampler_count(self) -> int:
        """The number of samplers that a large batch calls."""

    def draw_sets(self, count: int, rng: np.random.Generator) -> ProposedSets: ...


class UnconstrainedProposal:
    """The mixture itself. A component that has a k-DPP sampler is conditioned on the size ``k``."""

    def __init__(self, kernels: Sequence[Kernel], log_weights: Array, k: int | None) -> None:
        self._kernels = kernels
        self._sizes = [k] * len(kernels)
        if k is not None:
            log_size_probs = [kernel.log_size_prob(k) for kernel in kernels]
            self._sizes = [None if log_prob is None else k for log_prob in log_size_probs]
            log_weights = log_weights + [log_prob or 0.0 for log_prob in log_size_probs]
        self._log_weights = log_weights
        self.sampler_count = len(kernels)
        self.log_mass = float(log_weights[0] if len(kernels) == 1 else log_sum_exp(log_weights))
        self.is_rejection_free = k is None or None not in self._sizes
        """Whether ``k`` is None or every drawn set has size ``k``."""

    @cached_property
    def _weights(self) -> Array:
        return np.exp(self._log_weights - self.log_mass)

    @cached_property
    def seconds_per_draw(self) -> float:
        """The weighted mean of the sampling time, over the components with the largest weights."""
        components = np.argsort(-self._weights)[:_MAX_ESTIMATED_COMPONENTS].tolist()
        seconds = [estimate_sample_seconds(self._kernels[c], self._sizes[c]) for c in components]
        return float(np.average(seconds, weights=self._weights[components]))

    def draw_sets(self, count: int, rng: np.random.Generator) -> ProposedSets:
        if len(self._kernels) == 1:
            return ProposedSets(self._kernels[0].sample(count, rng, self._sizes[0]))
        draw_counts = rng.multinomial(count, self._weights)
        component_samples = [
            self._kernels[c].sample(int(draw_counts[c]), rng, self._sizes[c])
            for c in np.flatnonzero(draw_counts).tolist()
        ]
        sets = Sets.concatenate(component_samples)
        if len(component_samples) > 1:
            sets = sets.take(rng.permutation(count))
        return ProposedSets(sets)


class EnumerationProposal:
    """The exact conditional distribution of a small model, from a table of all feasible sets."""

    sampler_count = 1
    seconds_per_draw = SET_SECONDS

    def __init__(
        self, kernels: Sequence[Kernel], log_weights: Array, system: LinearConstraints
    ) -> None:
        self._sets = decode_bitmasks(find_feasible_bitmasks(system), kernels[0].n)
        self._log_probs = compute_log_probs(kernels, log_weights, self._sets)
        self.log_mass = float(log_sum_exp(self._log_probs))

    def draw_sets(self, count: int, rng: np.random.Generator) -> ProposedSets:
        rows = rng.choice(len(self._sets), count, p=np.exp(self._log_probs - self.log_mass))
        return ProposedSets(self._sets.take(rows))


class TiltedProposal:
    """The tilted distribution of ``branch``. The acceptance probability cancels the tilt."""

    sampler_count = 1

    def __init__(self, branch: Branch) -> None:
        self._branch = branch
        self._base_proposal = UnconstrainedProposal(
            [branch.tilted_kernel], np.array([branch.log_bound]), branch.system.fixed_size
        )
        self._scores = branch.theta @ branch.system.costs
        self.log_mass = self._base_proposal.log_mass

    @property
    def seconds_per_draw(self) -> float:
        return self._base_proposal.seconds_per_draw

    def draw_sets(self, count: int, rng: np.random.Generator) -> ProposedSets:
        branch = self._branch
        sets = self._base_proposal.draw_sets(count, rng).sets
        log_acceptance_probs = branch.theta @ branch.system.targets - sets.sum_values(self._scores)
        return ProposedSets(branch.to_component_sets(sets), log_acceptance_probs)


class StratifiedProposal:
    """Independent Bernoulli items with odds L_ii, conditioned on the size and the disjoint quotas.

    The acceptance probability is det L_A / ∏ L_ii, which is at most 1 by Hadamard's inequality.
    Every draw satisfies all disjoint quotas, whereas the acceptance rate of a tilted proposal
    decreases with each quota.
    """

    def __init__(self, kernel: Kernel, log_weight: float, system: LinearConstraints) -> None:
        empty_set = Sets.repeat(EMPTY_INDICES)
        self._kernel = kernel
        self._log_empty_prob = kernel.log_probs(empty_set)[0]
        odds_factors = kernel.compute_addition_odds(empty_set)
        assert odds_factors is not None
        self._logits = log((odds_factors[0] @ odds_factors[1])[0])
        self._sampler = StratifiedBernoulli(self._logits, system.strata, system.fixed_size)
        log_scale = self._log_empty_prob - log_expit(-self._logits).sum()
        self.log_mass = log_weight + log_scale + self._sampler.log_prob
        mean_size = system.fixed_size or expit(self._logits).sum()
        log_prob_seconds = estimate_log_prob_seconds(kernel, mean_size)
        self.seconds_per_draw = BERNOULLI_SECONDS * kernel.n + log_prob_seconds
        self.sampler_count = 1 + len(system.strata)

    @staticmethod
    def is_applicable(kernel: Kernel, system: LinearConstraints) -> bool:
        if not (system.strata and kernel.satisfies_hadamard_inequality):
            return False
        max_count = max(system.fixed_size or 0, *(stratum.max_count for stratum in system.strata))
        return IndependentBernoulli.is_table_within_limit(kernel.n, max_count)

    def draw_sets(self, count: int, rng: np.random.Generator) -> ProposedSets:
        sets = self._sampler.sample(count, rng)
        log_dets = self._kernel.log_probs(sets) - self._log_empty_prob
        return ProposedSets(sets, log_dets - sets.sum_values(self._logits))

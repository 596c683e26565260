"""Mixtures of proposals for a constrained model, and refinements with higher acceptance rates."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from repro.constrained.branching import Branch, compute_max_splits, create_root_branches
from repro.constrained.feasibility import estimate_milp_seconds, is_infeasible
from repro.constrained.linear_constraints import LinearConstraints
from repro.constrained.proposals import (
    EnumerationProposal,
    Proposal,
    StratifiedProposal,
    TiltedProposal,
    UnconstrainedProposal,
)
from repro.constrained.tilting import estimate_optimization_seconds
from repro.constrained.work_budget import BATCH_SECONDS, WorkCounter, estimate_tilt_seconds
from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_log_prob_seconds
from repro.kernels.total_cost import ConstraintError
from repro.numerics.arrays import Array, log_sum_exp
from repro.numerics.cost_units import ENTRY_SECONDS, SET_SECONDS
from repro.numerics.subsets import Sets

# A branch whose log_bound is this far below the maximum is drawn with probability under 1e-15.
_NEGLIGIBLE_LOG_RATIO = 36
_SPLITS_PER_REFINEMENT = 4
_MAX_ENUMERATION_PROPOSAL_ITEMS = 12
# Evaluating one row on one set takes two NumPy operations, about half of ENTRY_SECONDS.
_SECONDS_PER_ROW = ENTRY_SECONDS / 2

_get_log_bound = attrgetter("log_bound")


class SampleBatch(NamedTuple):
    accepted_sets: Sets
    """The accepted sets, in random order."""
    row_pass_counts: Array
    """The number of proposed sets that satisfy each row."""


class ProposalMixture:
    """A mixture of ``proposals``, weighted by their masses, with the acceptance test."""

    def __init__(self, proposals: Sequence[Proposal], system: LinearConstraints) -> None:
        self._proposals = [proposal for proposal in proposals if proposal.log_mass > -np.inf]
        if not self._proposals:
            raise ConstraintError(
                "no set with positive probability under the model satisfies the constraints; "
                "relax a constraint"
            )
        log_masses = np.array([proposal.log_mass for proposal in self._proposals])
        self.system = system
        self.log_mass = float(log_sum_exp(log_masses))
        self._weights = np.exp(log_masses - self.log_mass)
        sampler_count = sum(proposal.sampler_count for proposal in self._proposals)
        self.overhead_seconds = BATCH_SECONDS * sampler_count
        """The estimated time of a large batch, excluding its draws."""

    @cached_property
    def seconds_per_draw(self) -> float:
        """The estimated time to draw and test one set."""
        mean_seconds = self._weights @ [proposal.seconds_per_draw for proposal in self._proposals]
        return float(mean_seconds) + SET_SECONDS + _SECONDS_PER_ROW * len(self.system.costs)

    def estimate_batch_seconds(self, count: int) -> float:
        return count * self.seconds_per_draw + min(count * BATCH_SECONDS, self.overhead_seconds)

    def is_faster_than(self, other: ProposalMixture) -> bool:
        """Return whether the expected time per accepted set is less than that of ``other``."""
        log_speedup_per_draw = np.log(other.seconds_per_draw / self.seconds_per_draw)
        return self.log_mass - other.log_mass < log_speedup_per_draw

    def sample_batch(self, count: int, rng: np.random.Generator) -> SampleBatch:
        """Draw ``count`` sets, and return those that are accepted."""
        if len(self._proposals) == 1:
            return self._draw_accepted_sets(self._proposals[0], count, rng)
        draw_counts = rng.multinomial(count, self._weights).tolist()
        batches = [
            self._draw_accepted_sets(proposal, draw_count, rng)
            for proposal, draw_count in zip(self._proposals, draw_counts, strict=True)
            if draw_count
        ]
        accepted_sets = Sets.concatenate([batch.accepted_sets for batch in batches])
        row_pass_counts = np.sum([batch.row_pass_counts for batch in batches], axis=0)
        return SampleBatch(accepted_sets.take(rng.permutation(len(accepted_sets))), row_pass_counts)

    def _draw_accepted_sets(
        self, proposal: Proposal, count: int, rng: np.random.Generator
    ) -> SampleBatch:
        sets, log_acceptance_probs = proposal.draw_sets(count, rng)
        is_accepted, row_pass_counts = self.system.evaluate_constraints(sets)
        if log_acceptance_probs is not None:
            is_accepted &= -rng.standard_exponential(count) <= log_acceptance_probs
        return SampleBatch(sets.take(is_accepted.nonzero()[0]), row_pass_counts)


class ProposalRefinement(NamedTuple):
    setup_seconds: float
    """The typical time to build the proposal."""
    build_proposal: Callable[[WorkCounter], ProposalMixture | None]
    """Builds the proposal, or raises ``ConstraintError`` if the constraints are infeasible."""
    is_required: bool = True
    """Whether the sampler must try this refinement before it raises an error."""


class SamplingRequest:
    """A mixture and its constraints. It stores no sampler state, so a seed is reproducible."""

    def __init__(
        self, kernels: Sequence[Kernel], log_weights: Array, system: LinearConstraints
    ) -> None:
        nonzero_components = np.flatnonzero(log_weights > -np.inf).tolist()
        self.kernels = [kernels[c] for c in nonzero_components]
        self.log_weights = log_weights[nonzero_components]
        self.system = system

    @cached_property
    def initial_proposal(self) -> ProposalMixture:
        """The initial proposal, which is the unconstrained model."""
        proposal = UnconstrainedProposal(self.kernels, self.log_weights, self.system.fixed_size)
        return ProposalMixture([proposal], self.system)

    def iter_refinements(self) -> Iterator[ProposalRefinement]:
        """Yield the refinements in the order to try them, and estimate each setup time lazily."""
        kernels, system = self.kernels, self.system
        branches: list[Branch] = []

        def tilt_components(work_counter: WorkCounter) -> ProposalMixture | None:
            branches[:] = create_root_branches(kernels, self.log_weights, system, work_counter)
            return self._build_tilted_proposal(branches, work_counter)

        def split_branches(work_counter: WorkCounter) -> ProposalMixture | None:
            for _ in range(_SPLITS_PER_REFINEMENT):
                constrained_branches = [branch for branch in branches if len(branch.system.costs)]
                if constrained_branches:
                    _split_largest_branch(branches, constrained_branches, work_counter)
            return self._build_tilted_proposal(branches, work_counter)

        n = kernels[0].n
        if n <= _MAX_ENUMERATION_PROPOSAL_ITEMS:
            seconds_per_set = sum(estimate_log_prob_seconds(kernel, n / 2) for kernel in kernels)
            setup_seconds = 2**n * seconds_per_set + BATCH_SECONDS * len(kernels)
            yield ProposalRefinement(setup_seconds, self._build_enumeration_proposal)
        yield ProposalRefinement(estimate_milp_seconds(system), self._check_feasibility)
        if all(StratifiedProposal.is_applicable(kernel, system) for kernel in kernels):
            yield ProposalRefinement(
                sum(map(estimate_tilt_seconds, kernels)), self._build_stratified_proposal
            )
        setup_seconds = sum(estimate_optimization_seconds(kernel, system) for kernel in kernels)
        yield ProposalRefinement(setup_seconds, tilt_components)
        for _ in range(compute_max_splits(branches) // _SPLITS_PER_REFINEMENT):
            largest_branch = max(branches, key=_get_log_bound)
            seconds_per_child = estimate_optimization_seconds(largest_branch.kernel, system)
            seconds_per_split = estimate_milp_seconds(system) + 2 * seconds_per_child
            yield ProposalRefinement(
                _SPLITS_PER_REFINEMENT * seconds_per_split, split_branches, is_required=False
            )

    def _build_enumeration_proposal(self, work_counter: WorkCounter) -> ProposalMixture:
        proposal = EnumerationProposal(self.kernels, self.log_weights, self.system)
        return ProposalMixture([proposal], self.system)

    def _check_feasibility(self, work_counter: WorkCounter) -> None:
        if is_infeasible(self.system, work_counter):
            raise ConstraintError(
                f"no set of the model's {self.kernels[0].n:,} items satisfies the constraints; "
                "relax a constraint"
            )

    def _build_stratified_proposal(self, work_counter: WorkCounter) -> ProposalMixture:
        work_counter.add_work(sum(map(estimate_tilt_seconds, self.kernels)))
        proposals = [
            StratifiedProposal(kernel, log_weight, self.system)
            for kernel, log_weight in zip(self.kernels, self.log_weights, strict=True)
        ]
        return ProposalMixture(proposals, self.system)

    def _build_tilted_proposal(
        self, branches: list[Branch], work_counter: WorkCounter
    ) -> ProposalMixture | None:
        """Split the unreliable ``branches`` in place, and return the mixture of the reliable ones.

        Return None if the limit on splits is reached first.
        """
        remaining_splits = compute_max_splits(branches)
        while unreliable_branches := _find_unreliable_branches(branches):
            if remaining_splits == 0:
                return None
            remaining_splits -= 1
            _split_largest_branch(branches, unreliable_branches, work_counter)
        proposals = [TiltedProposal(branch) for branch in branches if branch.is_reliable]
        return ProposalMixture(proposals, self.system)


def _find_unreliable_branches(branches: Sequence[Branch]) -> list[Branch]:
    """Return the unreliable ``branches`` whose ``log_bound`` is not negligible."""
    threshold = max(map(_get_log_bound, branches), default=0.0) - _NEGLIGIBLE_LOG_RATIO
    return [
        branch for branch in branches if not branch.is_reliable and branch.log_bound > threshold
    ]


def _split_largest_branch(
    branches: list[Branch], candidates: Sequence[Branch], work_counter: WorkCounter
) -> None:
    """In ``branches``, replace the candidate with the largest ``log_bound`` by its children."""
    largest_branch = max(candidates, key=_get_log_bound)
    branches += largest_branch.split_on_item(work_counter)
    branches.remove(largest_branch)

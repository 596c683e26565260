"""Exact sampling under constraints, by rejection sampling (von Neumann, 1951).

The initial proposal distribution is the unconstrained model. The sampler switches to another
proposal when the estimated remaining sampling time exceeds twice that proposal's setup time,
which bounds the overhead relative to rejection from the unconstrained model.
"""

from contextlib import suppress

import numpy as np

from repro.constrained.proposal_mixture import ProposalMixture, ProposalRefinement, SamplingRequest
from repro.constrained.work_budget import (
    BATCH_SECONDS,
    WorkCounter,
    WorkLimitError,
    format_duration,
)
from repro.kernels.total_cost import ConstraintError
from repro.numerics.subsets import Sets

# Every refinement takes longer than this, so none is considered if less work remains.
_MIN_REFINEMENT_SECONDS = 5e-3
# This bounds the memory of a batch, and the work that is done beyond ``effort``.
_MAX_BATCH_SECONDS = 0.1


def sample_constrained(
    request: SamplingRequest, count: int, effort: float, rng: np.random.Generator
) -> Sets:
    """Draw ``count`` feasible sets, with at most ``effort`` estimated seconds of work for each."""
    sampler = _RejectionSampler(request, count, effort)
    batches = []
    while True:
        batches.append(sampler.sample_batch(rng))
        if sampler.remaining_count == 0:
            return Sets.concatenate(batches)
        sampler.refine_proposal_if_slow()
        if sampler.total_seconds > sampler.limit_seconds:
            raise ConstraintError(sampler.format_limit_error())


class _RejectionSampler:
    """The state of one call of ``sample_constrained``. All times are estimated, not measured."""

    def __init__(self, request: SamplingRequest, count: int, effort: float) -> None:
        self.remaining_count = count
        self.total_seconds = 0.0
        self._effort = effort
        self._proposal = request.initial_proposal
        self._accepted_count = 0
        self._equivalent_draw_count = 0.0
        """The number of draws from the current proposal that is equivalent to all draws so far."""
        self._draw_count = 0
        """The number of draws from the current proposal."""
        self._row_pass_counts = np.zeros(len(request.system.costs), np.int64)
        """The number of draws from the current proposal that satisfy each row."""
        self._refinements = request.iter_refinements()
        self._next_refinement: ProposalRefinement | None = None
        self._refinement_seconds = 0.0
        self._over_budget_setup_seconds = 0.0
        """The largest setup time of a required refinement that exceeded its work limit."""

    @property
    def limit_seconds(self) -> float:
        return self._effort * (self._accepted_count + 1)

    def _estimate_remaining_draws(self) -> float:
        """Return an underestimate, so that a few early rejections do not trigger a refinement."""
        return self.remaining_count * self._equivalent_draw_count / (self._accepted_count + 2)

    def sample_batch(self, rng: np.random.Generator) -> Sets:
        """Draw one batch, and return at most ``remaining_count`` accepted sets."""
        batch_size = self._compute_batch_size()
        accepted_sets, row_pass_counts = self._proposal.sample_batch(batch_size, rng)
        self._accepted_count += len(accepted_sets)
        self._equivalent_draw_count += batch_size
        self._draw_count += batch_size
        self._row_pass_counts += row_pass_counts
        self.total_seconds += self._proposal.estimate_batch_seconds(batch_size)
        accepted_sets = accepted_sets.take_first(self.remaining_count)
        self.remaining_count -= len(accepted_sets)
        return accepted_sets

    def _compute_batch_size(self) -> int:
        """Return the number of draws that is expected to complete the request, within a limit.

        Until a set is accepted, the estimate is half of the draws so far for each remaining set.
        """
        seconds_per_draw = self._proposal.seconds_per_draw
        overhead_seconds = self._proposal.overhead_seconds
        target_size = max(self._estimate_remaining_draws(), self.remaining_count)
        if target_size * BATCH_SECONDS >= overhead_seconds:
            # Extra draws take less time than the overhead of another batch.
            target_size += min(overhead_seconds / seconds_per_draw / 2, 2 * target_size + 32)
        max_seconds = max(_MAX_BATCH_SECONDS, 10 * overhead_seconds)
        return 1 + int(min(target_size, max_seconds / seconds_per_draw))

    def refine_proposal_if_slow(self) -> None:
        """Apply refinements while they are expected to save time, or to avoid the work limit."""
        while True:
            remaining_seconds = self._estimate_remaining_draws() * self._proposal.seconds_per_draw
            if (
                remaining_seconds < _MIN_REFINEMENT_SECONDS
                and self.total_seconds < self._effort / 8
            ):
                return
            self._next_refinement = self._next_refinement or next(self._refinements, None)
            refinement = self._next_refinement
            if refinement is None:
                return
            setup_seconds = refinement.setup_seconds
            is_cost_effective = remaining_seconds > 2 * (setup_seconds + self._refinement_seconds)
            is_near_limit = (
                self._accepted_count == 0 and 2 * self.total_seconds + setup_seconds > self._effort
            )
            if not (is_cost_effective or (is_near_limit and refinement.is_required)):
                return
            self._next_refinement = None
            if self._accepted_count:
                self._apply_refinement(refinement, remaining_seconds)
            else:
                self._apply_refinement(refinement, self.limit_seconds - self.total_seconds)

    def _apply_refinement(self, refinement: ProposalRefinement, limit_seconds: float) -> None:
        """Build the refined proposal within ``limit_seconds``, and switch to it if it is faster."""
        work_counter = WorkCounter(limit_seconds)
        setup_seconds = refinement.setup_seconds
        proposal = None
        if setup_seconds < 2 * limit_seconds:  # the actual work may be less than the estimate
            with suppress(WorkLimitError):
                proposal = refinement.build_proposal(work_counter)
        if proposal is None and refinement.is_required and setup_seconds > limit_seconds / 2:
            self._over_budget_setup_seconds = max(self._over_budget_setup_seconds, setup_seconds)
        self.total_seconds += work_counter.total_seconds
        self._refinement_seconds += work_counter.total_seconds
        if proposal is not None and proposal.is_faster_than(self._proposal):
            self._set_proposal(proposal)

    def _set_proposal(self, proposal: ProposalMixture) -> None:
        self._equivalent_draw_count *= np.exp(proposal.log_mass - self._proposal.log_mass)
        self._proposal = proposal
        self._draw_count = 0
        self._row_pass_counts[:] = 0

    def format_limit_error(self) -> str:
        """Return the error message for exceeding ``effort``, with the estimated time per sample."""
        # The rows are assumed independent. A row that no draw satisfied counts as satisfied once.
        pass_rates = self._row_pass_counts.clip(1) / max(self._draw_count, 1)
        draws_per_sample = max(
            np.exp(-np.log(pass_rates).sum().clip(-600)),
            self._equivalent_draw_count / (self._accepted_count + 1),
        )
        seconds_per_sample = max(draws_per_sample * self._proposal.seconds_per_draw, self._effort)
        remedy = "relax a constraint, replace exactly= with a range, or increase effort="
        if setup_seconds := self._over_budget_setup_seconds:
            suggested_effort = np.ceil(3 * setup_seconds)
            remedy = (
                f"tilting the model takes about {format_duration(setup_seconds)} and may raise "
                f"the acceptance rate, so try effort={suggested_effort:g}; or relax a constraint, "
                "or restrict the model to fewer items"
            )
        return (
            "the constraints are infeasible or their probability is too low: one sample would "
            f"take an estimated {format_duration(seconds_per_sample)} or more "
            f"({draws_per_sample:.0e} draws), which exceeds effort={self._effort:g} seconds; "
            f"{remedy}"
        )

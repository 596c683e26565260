"""Branch and bound (Land and Doig, 1960) on the items of a mixture's tilted components."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from repro.constrained.feasibility import is_infeasible_for_kernel
from repro.constrained.linear_constraints import LinearConstraints
from repro.constrained.tilting import MAX_TILT_STEPS, TiltOptimizer
from repro.constrained.work_budget import WorkCounter, estimate_tilt_seconds
from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_determinant_operations
from repro.numerics.arrays import Array
from repro.numerics.subsets import EMPTY_INDICES, Sets, complement_indices

# If the tilt has not converged after this many steps, the constraints may be infeasible.
_STEPS_BEFORE_FEASIBILITY_CHECK = 4
# Scores below this magnitude, in nats, cannot amplify rounding errors to significant probability.
_MAX_SAFE_SCORE = 5
_TEST_SAMPLE_COUNT = 16


@dataclass(frozen=True, eq=False)
class Branch:
    """A component, conditioned to contain ``included_items`` and otherwise only ``free_items``."""

    component: Kernel
    component_log_weight: float
    included_items: Array
    free_items: Array
    log_weight: float
    """``component_log_weight`` plus the log-probability of the condition."""
    kernel: Kernel
    """The conditional distribution of ``free_items``."""
    system: LinearConstraints
    """The constraints on ``free_items``."""
    theta: Array
    tilted_kernel: Kernel
    log_bound: float
    """log_weight + F(theta), where ``tilting`` defines F."""
    is_reliable: bool = True
    """False if the tilt may have amplified rounding errors to significant probability."""

    @classmethod
    def from_kernel(cls, kernel: Kernel, log_weight: float, system: LinearConstraints) -> Branch:
        """Return the untilted branch in which every item of ``kernel`` is free."""
        return cls(
            component=kernel,
            component_log_weight=log_weight,
            included_items=EMPTY_INDICES,
            free_items=np.arange(kernel.n),
            log_weight=log_weight,
            kernel=kernel,
            system=system,
            theta=np.zeros(len(system.costs)),
            tilted_kernel=kernel,
            log_bound=log_weight,
        )

    def to_component_sets(self, sets: Sets) -> Sets:
        """Map ``sets`` of free items to the component's indices, and add ``included_items``."""
        if len(self.free_items) < self.component.n:
            sets = sets.map_indices(self.free_items)
        if len(self.included_items):
            sets = sets.union(Sets.repeat(self.included_items, len(sets)))
        return sets

    def fix_items(self, include: Array, exclude: Array, work_counter: WorkCounter) -> list[Branch]:
        """Return the tilted child branch in a list, which is empty if the child is infeasible.

        ``include`` and ``exclude`` are indices into ``free_items``. Items whose cost exceeds a
        row's remaining upper bound are excluded too.
        """
        _, upper_bounds = self.system.fix_items(include, EMPTY_INDICES).bounds
        candidates = complement_indices(self.kernel.n, include, exclude)
        is_over_budget = np.any(self.system.costs[:, candidates] > upper_bounds[:, None], axis=0)
        kept_indices = candidates[~is_over_budget]
        system = self.system.fix_items(include, kept_indices).simplify_rows()
        if system is None:
            return []
        included_items = np.concatenate([self.included_items, self.free_items[include]])
        free_items = self.free_items[kept_indices]
        log_prob = 0.0
        kernel = self.component
        if len(free_items) < kernel.n:
            # Conditioning the parent's kernel instead would accumulate rounding errors.
            work_counter.add_work(estimate_tilt_seconds(kernel))
            excluded_items = complement_indices(kernel.n, included_items, free_items)
            log_prob, kernel, _ = kernel.eliminate(included_items, excluded_items, EMPTY_INDICES)
        if log_prob == -np.inf:
            return []
        child = replace(
            Branch.from_kernel(kernel, self.component_log_weight + log_prob, system),
            component=self.component,
            component_log_weight=self.component_log_weight,
            included_items=included_items,
            free_items=free_items,
        )
        return child._optimize_tilt(work_counter)

    def split_on_item(self, work_counter: WorkCounter) -> list[Branch]:
        """Return the feasible child branches that include and that exclude one item.

        The item is the one with a nonzero cost whose tilted marginal probability is closest to 0
        or 1, since such items cause the gaps between the reachable totals.
        """
        if is_infeasible_for_kernel(self.system, self.kernel, work_counter):
            return []
        marginals = self.tilted_kernel.marginals
        has_zero_cost = ~self.system.costs.any(axis=0)
        uncertainty = np.minimum(marginals, 1 - marginals) + has_zero_cost
        item = np.array([np.argmin(uncertainty)])
        including_branches = self.fix_items(item, EMPTY_INDICES, work_counter)
        excluding_branches = self.fix_items(EMPTY_INDICES, item, work_counter)
        return including_branches + excluding_branches

    def _optimize_tilt(self, work_counter: WorkCounter) -> list[Branch]:
        """Return this branch with its optimal tilt in a list, or [] if it is infeasible."""
        if not len(self.system.costs):
            return [self]
        optimizer = TiltOptimizer(self.kernel, self.system, work_counter)
        max_rows_per_item = int(np.count_nonzero(self.system.cost_classes.costs, axis=0).max())
        max_steps = MAX_TILT_STEPS // max(1, max_rows_per_item // 2)
        for step in range(1, 1 + max_steps):
            optimizer.take_step()
            if optimizer.has_converged or optimizer.has_stalled:
                break
            if step == _STEPS_BEFORE_FEASIBILITY_CHECK and is_infeasible_for_kernel(
                self.system, self.kernel, work_counter
            ):
                return []
        theta = optimizer.theta
        if not theta.any():
            return [replace(self, is_reliable=optimizer.has_converged)]
        # The tilted kernel and its sampler each take about the time of one tilt.
        work_counter.add_work(2 * estimate_tilt_seconds(self.kernel))
        scores = theta @ self.system.costs
        log_normalizer, tilted_kernel = self.kernel.tilt(scores)
        log_bound = self.log_weight + log_normalizer - theta @ self.system.targets
        branch = replace(self, theta=theta, tilted_kernel=tilted_kernel, log_bound=log_bound)
        is_reliable = np.abs(scores).max() < _MAX_SAFE_SCORE or (
            optimizer.has_converged and branch._has_samples_in_support()
        )
        return [replace(branch, is_reliable=is_reliable)]

    def _has_samples_in_support(self) -> bool:
        """Return whether test samples of ``tilted_kernel`` are possible under ``component``.

        A tilt toward an impossible event converges where rounding errors raise the kernel's rank.
        """
        samples = self.tilted_kernel.sample(_TEST_SAMPLE_COUNT, np.random.default_rng(0))
        return bool(np.isfinite(self.component.log_probs(self.to_component_sets(samples))).all())


def create_root_branches(
    kernels: Sequence[Kernel],
    log_weights: Array,
    system: LinearConstraints,
    work_counter: WorkCounter,
) -> list[Branch]:
    """Return the tilted root branch of each feasible component with a positive weight."""
    branches = []
    for kernel, log_weight in zip(kernels, log_weights, strict=True):
        if log_weight > -np.inf:
            root = Branch.from_kernel(kernel, log_weight, system)
            branches += root.fix_items(EMPTY_INDICES, EMPTY_INDICES, work_counter)
    return branches


def compute_max_splits(branches: Sequence[Branch]) -> int:
    """Return the limit on splits: enough to search a small model exhaustively, and at least 4."""
    if not branches:
        return 0
    operation_count = max(estimate_determinant_operations(branch.kernel) for branch in branches)
    return int(np.clip(1e8 / (operation_count + 1), 4, 256 * min(len(branches), 8)))

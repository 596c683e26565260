"""The probability that a sample satisfies linear constraints, by enumeration or by FFT.

The FFT extracts coefficients of the probability generating function (Celis, Deshpande, Kathuria,
Straszak and Vishnoi, 2017). Exponential tilting preserves its relative accuracy for rare events.
"""

import math
from collections.abc import Sequence

import numpy as np

from repro.constrained.branching import Branch, compute_max_splits, create_root_branches
from repro.constrained.enumeration import compute_log_probs, decode_bitmasks, find_feasible_bitmasks
from repro.constrained.feasibility import is_infeasible
from repro.constrained.linear_constraints import LinearConstraints
from repro.constrained.work_budget import WorkCounter, WorkLimitError, format_duration
from repro.kernels.base import Kernel
from repro.kernels.cost_estimates import estimate_log_prob_seconds
from repro.kernels.total_cost import (
    ConstraintError,
    check_fft_work,
    compute_wrapped_pmf,
    count_fft_points,
    find_total_cost_range,
)
from repro.numerics.arrays import Array, log_sum_exp
from repro.numerics.subsets import Sets

MAX_ENUMERATED_ITEMS = 20
MAX_TILTED_COMPONENTS = 2_000
MAX_TILTING_SECONDS = 120.0
# The FFT's absolute error is near 1e-16, so smaller probabilities have under ten correct digits.
_MIN_RESOLVED_PROB = 1e-6
_FFT_ERROR_BOUND = 1e-13
_RELATIVE_TOLERANCE = 1e-11


def compute_constraint_log_prob(
    kernels: Sequence[Kernel], log_weights: Array, system: LinearConstraints
) -> float:
    """Return the log-probability that a sample of the mixture satisfies ``system``."""
    if (feasible_sets := _enumerate_sets_if_faster(kernels, system)) is not None:
        if not len(feasible_sets):
            return -np.inf
        return min(float(log_sum_exp(compute_log_probs(kernels, log_weights, feasible_sets))), 0.0)
    if len(kernels) > MAX_TILTED_COMPONENTS:
        raise ConstraintError(
            f"constraint_log_prob tilts every component, so the model must have at most "
            f"{MAX_TILTED_COMPONENTS:,} components, got {len(kernels):,}"
        )
    work_counter = WorkCounter(MAX_TILTING_SECONDS)
    try:
        if is_infeasible(system, work_counter):
            return -np.inf
        root_branches = create_root_branches(kernels, log_weights, system, work_counter)
        return _sum_branch_probs(root_branches, work_counter)
    except WorkLimitError:
        raise ConstraintError(
            f"tilting the model of {kernels[0].n:,} items exceeds the work limit of about "
            f"{format_duration(MAX_TILTING_SECONDS)}; use fewer constraints, or restrict the model"
        ) from None


def _enumerate_sets_if_faster(kernels: Sequence[Kernel], system: LinearConstraints) -> Sets | None:
    """Return the feasible sets, if there are no more of them than points in the FFT's grid."""
    item_count = kernels[0].n
    if item_count > MAX_ENUMERATED_ITEMS:
        return None
    bitmasks = find_feasible_bitmasks(system)
    grid_point_count = math.prod((system.costs.sum(axis=1) + 1).tolist())
    seconds_per_set = sum(estimate_log_prob_seconds(kernel, item_count / 2) for kernel in kernels)
    if len(bitmasks) > grid_point_count or len(bitmasks) * seconds_per_set > MAX_TILTING_SECONDS:
        return None
    return decode_bitmasks(bitmasks, item_count)


def _sum_branch_probs(new_branches: list[Branch], work_counter: WorkCounter) -> float:
    """Return the logarithm of the total probability of the feasible sets in ``new_branches``.

    The unresolved branch with the largest upper bound is split until all such bounds together
    are negligible.
    """
    max_splits = compute_max_splits(new_branches)
    split_count = 0
    log_total = -np.inf
    unresolved_branches: list[tuple[float, Branch]] = []
    while True:
        for branch in new_branches:
            acceptance_prob = _compute_acceptance_prob(branch) if branch.is_reliable else 1.0
            if branch.is_reliable and acceptance_prob >= _MIN_RESOLVED_PROB:
                log_total = np.logaddexp(log_total, branch.log_bound + np.log(acceptance_prob))
            else:
                max_acceptance_prob = max(acceptance_prob, 0.0) + _FFT_ERROR_BOUND
                unresolved_branches.append((branch.log_bound + np.log(max_acceptance_prob), branch))
        unresolved_branches.sort(key=lambda entry: entry[0])
        log_bounds = [log_bound for log_bound, _ in unresolved_branches]
        log_error_bound = log_sum_exp(np.array([-np.inf, *log_bounds]))
        if not unresolved_branches or log_error_bound < log_total + np.log(_RELATIVE_TOLERANCE):
            return min(float(log_total), 0.0)
        if split_count == max_splits:
            exponent = np.logaddexp(log_error_bound, log_total) / np.log(10) + 1
            raise ConstraintError(
                f"the probability of the constraints is 0 or below 1e{exponent:.0f}, and "
                f"resolving it exceeds the limit of {max_splits:,} branching steps"
            )
        split_count += 1
        _, largest_branch = unresolved_branches.pop()
        new_branches = largest_branch.split_on_item(work_counter)


def _compute_acceptance_prob(branch: Branch) -> float:
    """Return E_θ[feasible · exp(θ·slack)], the ratio of the event's probability to exp(F)."""
    system = branch.system
    if not len(system.costs):
        return 1.0
    grid_shape: list[int] = []
    feasible_ranges = []
    for costs, lower_bound, upper_bound in zip(system.costs, *system.bounds, strict=True):
        # Finding a range is expensive, so check the limit first, with 2 points per remaining row.
        min_remaining_shape = (2,) * (len(system.costs) - len(grid_shape))
        check_fft_work(branch.tilted_kernel, count_fft_points((*grid_shape, *min_remaining_shape)))
        min_total, max_total = find_total_cost_range(branch.tilted_kernel, costs)
        min_feasible_total = max(min_total, int(lower_bound))
        max_feasible_total = min(max_total, int(upper_bound))
        if min_feasible_total > max_feasible_total:
            return 0.0
        # With this length, no other total from min_total to max_total aliases a feasible total.
        grid_shape.append(max(max_total - min_feasible_total, max_feasible_total - min_total) + 1)
        feasible_ranges.append((min_feasible_total, max_feasible_total + 1))
    pmf = compute_wrapped_pmf(branch.tilted_kernel, system.costs, tuple(grid_shape))
    for (start, stop), target, theta in zip(
        feasible_ranges, system.targets, branch.theta, strict=True
    ):
        totals = np.arange(start, stop)
        pmf = np.tensordot(np.exp(theta * (target - totals)), pmf[totals % len(pmf)], 1)
    return float(pmf)

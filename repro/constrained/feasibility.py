"""Integer linear programs that find a feasible set, or prove that there is none."""

from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import Bounds, LinearConstraint, milp

from repro.constrained.linear_constraints import LinearConstraints
from repro.constrained.work_budget import WorkCounter, estimate_tilt_seconds
from repro.kernels.base import Kernel
from repro.numerics.arrays import Array
from repro.numerics.cost_units import ENTRY_SECONDS
from repro.numerics.subsets import EMPTY_INDICES, Sets, complement_indices

# HiGHS works to a tolerance, so larger costs would cause wrong results and printed warnings.
_MAX_SOLVER_COST = 1_000
# With more cost classes, an integer program is slow, and gaps between reachable totals are rare.
_MAX_INTEGER_VARIABLES = 2_000
# The time of HiGHS on a small problem, and per additional variable, from benchmarks/costs.py.
_SOLVER_STARTUP_SECONDS = 3e-3
_SECONDS_PER_VARIABLE = 5e-5
_INFEASIBLE_STATUS = 2  # of scipy.optimize.milp


class _MilpRow(NamedTuple):
    """lower_bound ≤ coefficients · counts ≤ upper_bound, with one item count per cost class."""

    coefficients: Array
    lower_bound: float
    upper_bound: float


class MilpResult(NamedTuple):
    item_counts: Array | None
    """The number of items of each cost class in a feasible set, within the solver's tolerance."""
    is_infeasible: bool
    """False also if the solver stopped at its node limit."""


def estimate_milp_seconds(system: LinearConstraints) -> float:
    variable_count = min(system.cost_classes.costs.shape[1], _MAX_INTEGER_VARIABLES)
    solver_seconds = _SOLVER_STARTUP_SECONDS + _SECONDS_PER_VARIABLE * variable_count
    return solver_seconds + ENTRY_SECONDS * system.costs.size


def is_infeasible(system: LinearConstraints, work_counter: WorkCounter) -> bool:
    """Return whether the solver proves that no set satisfies ``system``."""
    simplified_system = system.simplify_rows()
    if simplified_system is None:
        return True
    if not len(simplified_system.costs):
        return False
    work_counter.add_work(estimate_milp_seconds(simplified_system))
    class_sizes = np.bincount(simplified_system.cost_classes.class_indices)
    return _is_relaxation_infeasible(simplified_system, np.zeros_like(class_sizes), class_sizes, [])


def is_infeasible_for_kernel(
    system: LinearConstraints, kernel: Kernel, work_counter: WorkCounter
) -> bool:
    """Return whether the solver proves ``system`` infeasible under ``kernel``'s rank bounds."""
    if not len(system.costs):
        return False
    class_indices, class_costs = system.cost_classes
    row_supports = class_costs > 0
    masks = [*row_supports, *~row_supports, np.ones(row_supports.shape[1], bool)]
    distinct_masks = {mask.tobytes(): mask for mask in masks if mask.any()}.values()
    elimination_seconds = 3 * len(distinct_masks) * estimate_tilt_seconds(kernel)
    work_counter.add_work(estimate_milp_seconds(system) + elimination_seconds)
    rank_rows = [
        _MilpRow(mask, *_compute_size_range(kernel, mask[class_indices])) for mask in distinct_masks
    ]
    singletons = Sets.singletons(kernel.n)
    is_certain = kernel.log_inclusion_probs(singletons, False) == -np.inf
    is_possible = kernel.log_inclusion_probs(singletons, True) > -np.inf
    min_counts = np.bincount(class_indices, is_certain)
    max_counts = np.bincount(class_indices, is_possible)
    return _is_relaxation_infeasible(system, min_counts, max_counts, rank_rows)


def _compute_size_range(kernel: Kernel, item_mask: Array) -> tuple[int, int]:
    """Return the minimum and the maximum number of items of ``item_mask`` in a sample."""
    if item_mask.all():
        return kernel.size_range
    ignored_items = complement_indices(kernel.n, item_mask)
    return kernel.eliminate(EMPTY_INDICES, EMPTY_INDICES, ignored_items).kernel.size_range


def solve_item_counts(system: LinearConstraints) -> MilpResult:
    """Solve the integer program for the item counts of a set that satisfies ``system``."""
    class_sizes = np.bincount(system.cost_classes.class_indices)
    rows = [
        _MilpRow(costs, lower_bound, upper_bound if has_upper_bound else np.inf)
        for costs, lower_bound, upper_bound, has_upper_bound in zip(
            system.cost_classes.costs, *system.bounds, system.has_upper_bound, strict=True
        )
    ]
    result = _solve_milp(rows, np.zeros_like(class_sizes), class_sizes, is_integer=True)
    item_counts = None if result.x is None else np.rint(result.x).astype(np.int64)
    return MilpResult(item_counts, result.status == _INFEASIBLE_STATUS)


def _is_relaxation_infeasible(
    system: LinearConstraints, min_counts: Array, max_counts: Array, extra_rows: list[_MilpRow]
) -> bool:
    """Return whether a relaxation of ``system``, together with ``extra_rows``, is infeasible.

    ``min_counts`` and ``max_counts`` bound the number of items of each cost class.
    """
    rows = list(extra_rows)
    class_costs = system.cost_classes.costs
    for row, (costs, target) in enumerate(zip(class_costs, system.targets, strict=True)):
        # Large costs are scaled down, and rounded so that every feasible set stays feasible.
        divisor = 1 + costs.max() // (_MAX_SOLVER_COST + 1)
        if system.has_upper_bound[row]:
            rows.append(_MilpRow(costs // divisor, 0, target // divisor))
        if system.has_lower_bound[row]:
            rows.append(_MilpRow(-(-costs // divisor), -(-target // divisor), np.inf))
    is_integer = len(min_counts) <= _MAX_INTEGER_VARIABLES
    result = _solve_milp(rows, min_counts, max_counts, is_integer)
    return bool(result.status == _INFEASIBLE_STATUS)


def _solve_milp(
    rows: list[_MilpRow], min_counts: Array, max_counts: Array, is_integer: bool
) -> Any:
    coefficients, lower_bounds, upper_bounds = map(np.array, zip(*rows, strict=True))
    return milp(
        np.zeros(len(min_counts)),
        integrality=is_integer,
        bounds=Bounds(min_counts, max_counts),
        constraints=LinearConstraint(coefficients, lower_bounds, upper_bounds),
        options={"node_limit": 200, "presolve": len(min_counts) <= _MAX_INTEGER_VARIABLES},
    )

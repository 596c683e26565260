"""A feasibility lookahead, which ensures that a partial set can be completed to a feasible set."""

import math

import numpy as np

from repro.constrained.exact_search import search_feasible_set
from repro.constrained.feasibility import solve_item_counts
from repro.constrained.linear_constraints import LinearConstraints
from repro.kernels.total_cost import ConstraintError
from repro.numerics.arrays import Array
from repro.numerics.subsets import EMPTY_INDICES

# Up to this many candidate sets, the exact search is about as fast as starting the solver.
_MAX_SETS_WITHOUT_SOLVER = 50_000


class Lookahead:
    """Maintains a completion: further items with which the partial set satisfies ``system``.

    Most items can replace one item of the current completion. For the others, an integer program
    or an exact search finds a new completion. One row of ``system`` must fix the size.
    """

    def __init__(self, system: LinearConstraints, is_possible: Array) -> None:
        self.is_candidate = is_possible.copy()
        """Whether each item is neither selected nor known to have no feasible completion."""
        self._system = system
        self._remaining_count = system.fixed_size or 0
        self._item_groups, self._dominance_order = _group_comparable_items(system)
        completion = self._find_completion(system, self._remaining_count)
        if completion is None:
            raise ConstraintError(
                f"no set of k={self._remaining_count} items satisfies the constraints; "
                "relax a constraint"
            )
        self._completion = completion

    def try_add_item(self, item: int) -> bool:
        """Add ``item`` if a feasible completion remains, and return whether it was added.

        ``is_candidate[item]`` becomes False in both cases.
        """
        self.is_candidate[item] = False
        residual_system = self._system.fix_items(np.array([item]), slice(None))
        completion = self._shrink_completion(item, residual_system)
        if completion is None:
            completion = self._find_completion(residual_system, self._remaining_count - 1)
        if completion is None:
            self._exclude_dominated_items(item)
            return False
        self._system = residual_system
        self._completion = completion
        self._remaining_count -= 1
        if self._remaining_count == 1:  # the last item must satisfy the residual system alone
            self.is_candidate &= residual_system.is_satisfied_by(residual_system.costs)
        return True

    def _shrink_completion(self, item: int, residual_system: LinearConstraints) -> Array | None:
        """Return the current completion without one item that ``item`` can replace, or None."""
        if item in self._completion:
            return self._completion[self._completion != item]
        costs = residual_system.costs[:, self._completion]
        is_removable = residual_system.is_satisfied_by(costs.sum(axis=1, keepdims=True) - costs)
        return np.delete(self._completion, np.argmax(is_removable)) if is_removable.any() else None

    def _find_completion(self, system: LinearConstraints, size: int) -> Array | None:
        """Return ``size`` candidate items that satisfy ``system``, or None if there are none."""
        if np.any(system.targets[system.has_upper_bound] < 0):
            return None
        candidates = self._dominance_order[self.is_candidate[self._dominance_order]]
        # The first ``size`` candidates of each group dominate its other candidates.
        candidates = candidates[_compute_ranks_in_groups(self._item_groups[candidates]) < size]
        solution = _find_feasible_set(system.fix_items(EMPTY_INDICES, candidates), size)
        return None if solution is None else candidates[solution]

    def _exclude_dominated_items(self, item: int) -> None:
        """Exclude the items that the infeasible ``item`` could replace in any feasible set."""
        system = self._system
        is_dominated = np.ones(len(self.is_candidate), bool)
        for row, costs in enumerate(system.costs):
            if system.has_upper_bound[row]:
                is_dominated &= costs >= costs[item]
            if system.has_lower_bound[row]:
                is_dominated &= costs <= costs[item]
        self.is_candidate &= ~is_dominated


def _find_feasible_set(system: LinearConstraints, size: int) -> Array | None:
    """Return a feasible set, or None if there is none. An undecided search raises an error."""
    if math.comb(system.costs.shape[1], size) > _MAX_SETS_WITHOUT_SOLVER:
        result = solve_item_counts(system)
        if result.is_infeasible:
            return None
        if result.item_counts is not None:
            class_indices = system.cost_classes.class_indices
            ranks = _compute_ranks_in_groups(class_indices)
            items = np.flatnonzero(ranks < result.item_counts[class_indices])
            # The solver works to a tolerance, so its solution is checked in integers.
            if system.is_satisfied_by(system.costs[:, items].sum(axis=1, keepdims=True))[0]:
                return items
    return search_feasible_set(system, size)


def _group_comparable_items(system: LinearConstraints) -> tuple[Array, Array]:
    """Return the group of each item, and the items in order of dominance within a group.

    The items of a group have equal costs, except in the inequality with the largest cost.
    """
    inequality_rows = np.flatnonzero(~system.is_equality)
    if not len(inequality_rows):
        return system.cost_classes.class_indices, np.arange(system.costs.shape[1])
    sort_row = inequality_rows[np.argmax(system.costs[inequality_rows].max(axis=1))]
    grouping_system = system.select_rows(np.delete(np.arange(len(system.costs)), sort_row))
    signed_costs = -system.senses[sort_row] * system.costs[sort_row]
    return grouping_system.cost_classes.class_indices, np.argsort(signed_costs, kind="stable")


def _compute_ranks_in_groups(groups: Array) -> Array:
    """Return, for each entry of ``groups``, the number of earlier entries with the same value."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks

"""Finding a feasible set of fixed size by dynamic programming, in integer arithmetic."""

import numpy as np

from repro.constrained.linear_constraints import LinearConstraints
from repro.kernels.total_cost import ConstraintError
from repro.numerics.arrays import Array

MAX_STATE_VISITS = 20_000_000


def search_feasible_set(system: LinearConstraints, size: int) -> Array | None:
    """Return the items of a set that satisfies ``system``, or None if there is no such set.

    This is the dynamic program for multidimensional subset sum (Bellman, 1957). A state is the
    vector of totals of a subset of the items processed so far. One row of ``system`` must fix
    the number of items to ``size``.
    """
    if size == 1:
        solutions = np.flatnonzero(system.is_satisfied_by(system.costs))
        return solutions[:1] if len(solutions) else None
    row_count, item_count = system.costs.shape
    if size > item_count:
        return None
    min_totals, max_totals = _compute_completable_totals(system, size)
    lower_bounds, upper_bounds = system.bounds
    # Totals beyond a lower bound are equivalent, unless the row has an upper bound.
    saturation_totals = np.where(system.has_upper_bound, upper_bounds, lower_bounds.clip(0))
    saturation_totals = saturation_totals[:, None]
    totals = np.zeros((row_count, 1), np.int64)
    sizes = np.zeros(1, np.int64)
    history: list[tuple[Array, int]] = []
    visit_count = 0
    for item in range(item_count + 1):
        if len(solutions := np.flatnonzero(system.is_satisfied_by(totals))):
            return _trace_items(history, int(solutions[0]))
        if item == item_count or not len(sizes):
            break
        visit_count += totals.size
        if visit_count > MAX_STATE_VISITS:
            raise ConstraintError(
                f"the search for a feasible set of {size} more items exceeds the search limit of "
                f"{MAX_STATE_VISITS:,} partial totals, although one may exist; replace exactly= "
                "with at_least= and at_most=, or state the costs in a coarser unit"
            )
        parent_count = len(sizes)
        totals = np.hstack([totals, totals + system.costs[:, [item]]])
        sizes = np.concatenate([sizes, sizes + 1])
        missing_counts = (size - sizes).clip(0)
        is_in_range = min_totals[:, missing_counts] <= totals
        is_in_range &= totals <= max_totals[:, missing_counts]
        kept_states = np.flatnonzero(is_in_range.all(axis=0) & (missing_counts < item_count - item))
        totals = np.minimum(totals[:, kept_states], saturation_totals)
        distinct_columns = _find_distinct_columns(totals)
        kept_states = kept_states[distinct_columns]
        totals = totals[:, distinct_columns]
        sizes = sizes[kept_states]
        history.append((kept_states, parent_count))
    return None


def _compute_completable_totals(system: LinearConstraints, size: int) -> tuple[Array, Array]:
    """Return bounds on each row's total with 0..``size`` items missing, as rows × counts."""
    costs = np.sort(system.costs, axis=1)
    smallest_sums = np.cumulative_sum(costs[:, :size], axis=1, include_initial=True)
    largest_sums = np.cumulative_sum(costs[:, ::-1][:, :size], axis=1, include_initial=True)
    lower_bounds, upper_bounds = system.bounds
    return lower_bounds[:, None] - largest_sums, upper_bounds[:, None] - smallest_sums


def _find_distinct_columns(matrix: Array) -> Array:
    """Return an index for each distinct column; several times faster than ``np.unique``."""
    order = np.lexsort(matrix)
    is_first = np.ones(len(order), bool)
    is_first[1:] = np.diff(matrix[:, order], axis=1).any(axis=0)
    return order[is_first]


def _trace_items(history: list[tuple[Array, int]], state: int) -> Array:
    """Return the items of ``state``. A parent index of at least ``parent_count`` adds an item."""
    items = []
    for item in reversed(range(len(history))):
        parents, parent_count = history[item]
        is_included, state = divmod(int(parents[state]), parent_count)
        if is_included:
            items.append(item)
    return np.array(items, np.int64)

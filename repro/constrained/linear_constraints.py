"""Systems of linear equalities and inequalities on a set's total nonnegative integer costs."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point
from repro.numerics.subsets import Sets
from repro.sampling.stratified import Stratum

AT_MOST, EXACTLY, AT_LEAST = -1, 0, 1


class ConstraintCheck(NamedTuple):
    is_feasible: Array
    """Whether each set satisfies every row."""
    row_pass_counts: Array
    """The number of sets that satisfy each row."""


class CostClasses(NamedTuple):
    """The equivalence classes of items that have the same cost in every row."""

    class_indices: Array
    """The class of each item."""
    costs: Array
    """The costs, as rows × classes."""


@dataclass(frozen=True, eq=False)
class LinearConstraints:
    """Each row compares a set's total of ``costs`` (rows × items) with its entry of ``targets``."""

    costs: Array
    targets: Array
    senses: Array
    """AT_MOST, EXACTLY or AT_LEAST for each row."""

    @property
    def is_equality(self) -> Array:
        return self.senses == EXACTLY

    @property
    def has_lower_bound(self) -> Array:
        return self.senses != AT_MOST

    @property
    def has_upper_bound(self) -> Array:
        return self.senses != AT_LEAST

    @cached_property
    def bounds(self) -> tuple[Array, Array]:
        """The minimum and the maximum total that each row accepts."""
        lower_bounds = np.where(self.has_lower_bound, self.targets, 0)
        upper_bounds = np.where(self.has_upper_bound, self.targets, np.iinfo(np.int64).max)
        return lower_bounds, upper_bounds

    def is_satisfied_by(self, totals: Array) -> Array:
        """Return whether each column of ``totals`` satisfies every row."""
        lower_bounds, upper_bounds = self.bounds
        return np.all((lower_bounds[:, None] <= totals) & (totals <= upper_bounds[:, None]), axis=0)

    def evaluate_constraints(self, sets: Sets) -> ConstraintCheck:
        """Evaluate every row on each of ``sets``."""
        return ConstraintCheck(
            *_evaluate_constraints(sets.indices, sets.offsets, *self._csc_costs, *self.bounds)
        )

    @cached_property
    def _csc_costs(self) -> tuple[Array, Array, Array]:
        """``costs`` in compressed sparse column format."""
        return _compress_columns(np.ascontiguousarray(self.costs))

    @cached_property
    def cost_classes(self) -> CostClasses:
        columns = np.ascontiguousarray(self.costs.T)
        keys = columns.view(f"V{columns.itemsize * len(self.costs)}").ravel()
        _, first_items, class_indices = np.unique(keys, return_index=True, return_inverse=True)
        return CostClasses(class_indices, self.costs[:, first_items])

    @cached_property
    def strata(self) -> list[Stratum]:
        """Pairwise disjoint quotas, selected greedily: equalities first, and then by item count."""
        n = self.costs.shape[1]
        row_sums = self.costs.sum(axis=1)
        quota_rows = np.flatnonzero((self.costs.max(axis=1, initial=0) == 1) & (row_sums < n))
        strata = []
        is_assigned = np.zeros(n, bool)
        lower_bounds, upper_bounds = self.bounds
        max_size = n if self._explicit_size is None else self._explicit_size
        for row in sorted(quota_rows, key=lambda row: (not self.is_equality[row], row_sums[row])):
            items = np.flatnonzero(self.costs[row])
            max_count = (
                upper_bounds[row] if self.has_upper_bound[row] else min(len(items), max_size)
            )
            if not is_assigned[items].any():
                strata.append(Stratum(items, int(lower_bounds[row]), int(max_count)))
                is_assigned[items] = True
        return strata

    @cached_property
    def _explicit_size(self) -> int | None:
        """The target of the first equality row whose costs are all 1, if there is one."""
        for row in np.flatnonzero(self.is_equality):
            if np.all(self.costs[row] == 1):
                return int(self.targets[row])
        return None

    @cached_property
    def fixed_size(self) -> int | None:
        """The size of every feasible set, if one row or a partition into exact quotas fixes it."""
        if self._explicit_size is not None:
            return self._explicit_size
        exact_strata = [
            stratum for stratum in self.strata if stratum.min_count == stratum.max_count
        ]
        is_partition = sum(len(stratum.items) for stratum in exact_strata) == self.costs.shape[1]
        return sum(stratum.max_count for stratum in exact_strata) if is_partition else None

    def select_rows(self, rows: Array) -> LinearConstraints:
        return LinearConstraints(self.costs[rows], self.targets[rows], self.senses[rows])

    def fix_items(self, included_items: Array, free_items: Array | slice) -> LinearConstraints:
        """Return the constraints on ``free_items``, given ``included_items`` and no other item."""
        targets = self.targets - self.costs[:, included_items].sum(axis=1)
        return LinearConstraints(self.costs[:, free_items], targets, self.senses)

    def simplify_rows(self) -> LinearConstraints | None:
        """Return an equivalent system with coprime costs in each row and no redundant equalities.

        Inequalities that every set satisfies are dropped. Return None if a row is infeasible
        because its target is out of range or is not a multiple of its costs' common divisor.
        """
        divisors = np.gcd.reduce(self.costs, axis=1).clip(1)
        costs = self.costs // divisors[:, None]
        targets, remainders = divmod(self.targets, divisors)
        targets += (self.senses == AT_LEAST) & (remainders > 0)  # a lower bound rounds up
        row_sums = costs.sum(axis=1)
        is_too_high = self.has_lower_bound & (targets > row_sums)
        is_too_low = self.has_upper_bound & (targets < 0)
        if np.any(is_too_high | is_too_low | (self.is_equality & (remainders > 0))):
            return None
        equality_rows = np.flatnonzero(self.is_equality & (row_sums > 0))
        augmented_matrix = np.column_stack([costs[equality_rows], targets[equality_rows]])
        independent_rows = equality_rows[_find_independent_rows(augmented_matrix)]
        is_restrictive = np.where(self.has_lower_bound, targets > 0, targets < row_sums)
        inequality_rows = np.flatnonzero(~self.is_equality & is_restrictive)
        kept_rows = np.concatenate([independent_rows, inequality_rows])
        return LinearConstraints(costs, targets, self.senses).select_rows(kept_rows)


def _find_independent_rows(matrix: Array) -> list[int]:
    """Return the indices of the rows of ``matrix`` that are linearly independent of earlier rows.

    This is fraction-free Gaussian elimination (Bareiss, 1968) on the Gram matrix, in which every
    division is exact.
    """
    if len(matrix) < 2:
        return list(range(len(matrix)))
    # Rounding could drop a row whose costs differ from another's by one part in a billion.
    exact_matrix = matrix.astype(object if matrix[:, :-1].max() > 1_000 else float)
    gram_matrix = np.vectorize(int, otypes=[object])(exact_matrix @ exact_matrix.T)
    independent_rows = []
    previous_pivot = 1
    for row in range(len(gram_matrix)):
        pivot = gram_matrix[row, row]
        if pivot:
            independent_rows.append(row)
            outer_product = np.outer(gram_matrix[:, row], gram_matrix[row])
            gram_matrix = (gram_matrix * pivot - outer_product) // previous_pivot
            previous_pivot = pivot
    return independent_rows


@jit_entry_point
def _compress_columns(costs: Array) -> tuple[Array, Array, Array]:
    """Return the column offsets, row indices and values of the nonzero entries of ``costs``."""
    column_offsets = np.zeros(costs.shape[1] + 1, np.int64)
    row_indices = np.empty(np.count_nonzero(costs), np.int64)
    nonzero_costs = np.empty(len(row_indices), np.int64)
    entry_count = 0
    for item in range(costs.shape[1]):
        for row in range(len(costs)):
            if costs[row, item]:
                row_indices[entry_count] = row
                nonzero_costs[entry_count] = costs[row, item]
                entry_count += 1
        column_offsets[item + 1] = entry_count
    return column_offsets, row_indices, nonzero_costs


@jit_entry_point
def _evaluate_constraints(
    item_indices: Array,
    set_offsets: Array,
    column_offsets: Array,
    row_indices: Array,
    nonzero_costs: Array,
    lower_bounds: Array,
    upper_bounds: Array,
) -> tuple[Array, Array]:
    """Return the fields of a ``ConstraintCheck``, for costs from ``_compress_columns``."""
    is_feasible = np.ones(len(set_offsets) - 1, np.bool_)
    row_pass_counts = np.zeros(len(lower_bounds), np.int64)
    totals = np.zeros(len(lower_bounds), np.int64)
    for set_index in range(len(is_feasible)):
        for offset in range(set_offsets[set_index], set_offsets[set_index + 1]):
            item = item_indices[offset]
            for entry in range(column_offsets[item], column_offsets[item + 1]):
                totals[row_indices[entry]] += nonzero_costs[entry]
        for row in range(len(lower_bounds)):
            is_satisfied = lower_bounds[row] <= totals[row] <= upper_bounds[row]
            row_pass_counts[row] += is_satisfied
            is_feasible[set_index] &= is_satisfied
            totals[row] = 0
    return is_feasible, row_pass_counts

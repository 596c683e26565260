"""Lazy greedy MAP inference (Minoux, 1978) for L = diag(d) + BBᵀ.

The gain of item i is det L_{A+i} / det L_A. Each selected item projects one direction out of the
rows of B, so gains never increase and a stale gain is an upper bound. An item is updated only while
its bound could still be the maximum, so that few rows of B are read.
"""

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline

TIE_TOLERANCE = 1e-11
"""Gains with a smaller relative difference are tied, and the lowest index is selected."""
# Gains are computed by subtraction, which loses too many digits below this fraction of the largest
# initial gain among the allowed items.
_MIN_RELATIVE_GAIN = 1e-6


class LazyGains:
    """Upper bounds on the gains of all items, for up to ``selection_size`` greedy steps."""

    def __init__(self, initial_gains: Array, factor: Array, selection_size: int) -> None:
        """``initial_gains`` is the diagonal of L, and ``factor`` is B."""
        self.is_possible = initial_gains > 0
        self._initial_gains = initial_gains
        self._factor = factor
        self._upper_bounds = initial_gains.copy()
        self._directions = np.empty((selection_size, factor.shape[1]))
        self._selected_count = 0
        self._update_counts = np.zeros(len(initial_gains), np.int64)

    def find_best_item(self, is_allowed: Array) -> int | None:
        """Return the allowed item of maximum gain, or None if rounding could change the result."""
        item, max_initial_gain = _find_best_item(
            self._factor,
            self._directions[: self._selected_count],
            self._upper_bounds,
            self._update_counts,
            is_allowed,
            self._initial_gains,
        )
        if item >= 0 and self._upper_bounds[item] > _MIN_RELATIVE_GAIN * max_initial_gain:
            return item
        return None

    def add_item(self, item: int) -> None:
        """Select ``item``, which must be the result of the last call to ``find_best_item``."""
        row = self._factor[item]
        directions = self._directions[: self._selected_count]
        residual = row - (directions @ row) @ directions
        self._directions[self._selected_count] = residual / np.sqrt(self._upper_bounds[item])
        self._selected_count += 1


@jit_inline
def _update_upper_bound(
    threshold: float,
    item: int,
    factor: Array,
    directions: Array,
    upper_bounds: Array,
    update_counts: Array,
) -> None:
    """Apply pending ``directions`` to ``item`` until its bound is exact or below ``threshold``."""
    while update_counts[item] < len(directions) and upper_bounds[item] >= threshold:
        projection = 0.0
        direction_index = update_counts[item]
        for column in range(factor.shape[1]):
            projection += factor[item, column] * directions[direction_index, column]
        upper_bounds[item] -= projection * projection
        update_counts[item] += 1


@jit_entry_point
def _find_best_item(
    factor: Array,
    directions: Array,
    upper_bounds: Array,
    update_counts: Array,
    is_allowed: Array,
    initial_gains: Array,
) -> tuple[int, float]:
    """Return the allowed item of maximum gain, or −1, and the maximum allowed initial gain."""
    candidate = -1
    max_upper_bound = -np.inf
    max_initial_gain = 0.0
    for item in range(len(upper_bounds)):
        if is_allowed[item]:
            max_initial_gain = max(max_initial_gain, initial_gains[item])
            if upper_bounds[item] > max_upper_bound:
                candidate = item
                max_upper_bound = upper_bounds[item]
    if candidate < 0:
        return -1, max_initial_gain

    # The exact gain of the candidate is a lower bound on the maximum, which prunes most items.
    _update_upper_bound(-np.inf, candidate, factor, directions, upper_bounds, update_counts)
    threshold = upper_bounds[candidate] * (1 - TIE_TOLERANCE)
    for item in range(len(upper_bounds)):
        if is_allowed[item] and upper_bounds[item] >= threshold:
            _update_upper_bound(threshold, item, factor, directions, upper_bounds, update_counts)
            threshold = max(threshold, upper_bounds[item] * (1 - TIE_TOLERANCE))
    for item in range(len(upper_bounds)):
        if is_allowed[item] and upper_bounds[item] >= threshold:
            return item, max_initial_gain
    return -1, max_initial_gain

"""Enumerating the feasible sets of a model with few items."""

from collections.abc import Sequence

import numpy as np

from repro.constrained.linear_constraints import LinearConstraints
from repro.kernels.base import Kernel
from repro.numerics.arrays import Array, log_sum_arrays
from repro.numerics.subsets import Sets


def find_feasible_bitmasks(system: LinearConstraints) -> Array:
    """Return, in increasing order, the bitmask of every set that satisfies ``system``."""
    is_feasible = np.ones(2 ** system.costs.shape[1], bool)
    for costs, lower_bound, upper_bound in zip(system.costs, *system.bounds, strict=True):
        totals = np.zeros(1, np.int64)
        for cost in costs:
            totals = np.concatenate([totals, totals + cost])
        is_feasible &= (lower_bound <= totals) & (totals <= upper_bound)
    return np.flatnonzero(is_feasible)


def decode_bitmasks(bitmasks: Array, item_count: int) -> Sets:
    mask = np.empty((len(bitmasks), item_count), bool)
    for item in range(item_count):
        mask[:, item] = (bitmasks >> item) & 1
    return Sets.from_mask(mask)


def compute_log_probs(kernels: Sequence[Kernel], log_weights: Array, sets: Sets) -> Array:
    """Return the mixture's log-probability of each set."""
    components = zip(kernels, log_weights, strict=True)
    return log_sum_arrays(log_weight + kernel.log_probs(sets) for kernel, log_weight in components)

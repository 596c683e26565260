"""Partition functions of a grouped kernel, by variable elimination within each group.

``evidence`` gives each item two weights (u, v), for its latent indicator being 0 and 1. The
partition function of group g in component c is then

    Z_gc = Σ_m state_weights_gm · ∏_i (u_i + v_i · odds_ic · state_odds_im).

The larger of u and v is always 1. Where u is 0, ``odds`` is omitted from the product, and the
caller adds its logarithm. So if no item has two nonzero weights, Z_gc is the same for every
component, and ``odds`` may be a single column of ones.
"""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline

# A product of this many factors cannot overflow or underflow float64.
RESCALING_INTERVAL = 8


class GroupArrays(NamedTuple):
    """The groups of a ``GroupedKernel``, in the layout of the compiled functions."""

    offsets: Array
    """Group g has the items ``offsets[g]:offsets[g + 1]``."""
    group_indices: Array
    """The group of each item."""
    state_counts: Array
    """The number of states of each group."""
    state_weights: Array
    """Groups × states, padded with zeros to a multiple of LANES states."""
    state_odds: Array
    """Items × states, padded to the same width."""


@jit_inline
def _normalize_columns(
    state_terms: Array, state_count: int, log_scales: Array, is_l1_norm: bool
) -> None:
    """Divide each column of ``state_terms`` by its sum, or by its L1 norm if ``is_l1_norm``.

    The divisor's logarithm is added to ``log_scales``. The last row of ``state_terms`` is scratch.
    """
    column_sums = state_terms[-1]
    for c in range(len(column_sums)):
        column_sums[c] = 0.0
    for m in range(state_count):
        for c in range(len(column_sums)):
            column_sums[c] += abs(state_terms[m, c]) if is_l1_norm else state_terms[m, c]
    for c in range(len(column_sums)):
        log_scales[c] += np.log(column_sums[c])
        column_sums[c] = 1.0 / column_sums[c] if column_sums[c] != 0 else 0.0
    for m in range(state_count):
        for c in range(len(column_sums)):
            state_terms[m, c] *= column_sums[c]


@jit_inline
def _evaluate_group(
    groups: GroupArrays,
    g: int,
    evidence: Array,
    odds: Array,
    state_probs: Array,
    log_partitions: Array,
) -> None:
    """Add log Z_gc to ``log_partitions``, and write the posterior of g to ``state_probs``."""
    state_count = groups.state_counts[g]
    component_count = state_probs.shape[1]
    factor_count = 0
    for m in range(state_count):
        for c in range(component_count):
            state_probs[m, c] = groups.state_weights[g, m]
    for i in range(groups.offsets[g], groups.offsets[g + 1]):
        absent_weight, present_weight = evidence[i, 0], evidence[i, 1]
        if present_weight == 0:
            continue
        if factor_count == RESCALING_INTERVAL:
            _normalize_columns(state_probs, state_count, log_partitions, True)
            factor_count = 0
        factor_count += 1
        for m in range(state_count):
            factor = present_weight * groups.state_odds[i, m]
            if absent_weight == 0:
                for c in range(component_count):
                    state_probs[m, c] *= factor
            else:
                for c in range(component_count):
                    state_probs[m, c] *= absent_weight + factor * odds[i, c]
    _normalize_columns(state_probs, state_count, log_partitions, False)


@jit_inline
def _copy_rows(source: Array, items: Array, destination: Array) -> None:
    for i in items:
        destination[i, 0], destination[i, 1] = source[i, 0], source[i, 1]


@jit_inline
def _find_group_end(groups: GroupArrays, indices: Array, start: int, end: int) -> int:
    """Return the first offset after ``start`` whose item is in another group, or else ``end``."""
    g = groups.group_indices[indices[start]]
    stop = start
    while stop < end and groups.group_indices[indices[stop]] == g:
        stop += 1
    return stop


@jit_entry_point
def compute_log_partitions(groups: GroupArrays, evidence: Array, odds: Array) -> Array:
    """Return log ∏_g Z_gc for each component c."""
    state_probs = np.empty((groups.state_weights.shape[1] + 1, odds.shape[1]))
    log_partitions = np.zeros(odds.shape[1])
    for g in range(len(groups.state_counts)):
        _evaluate_group(groups, g, evidence, odds, state_probs, log_partitions)
    return log_partitions


@jit_entry_point
def compute_log_partition_changes(
    groups: GroupArrays, baseline: Array, target: Array, odds: Array, indices: Array, offsets: Array
) -> Array:
    """Return the change in log ∏_g Z_gc, as sets × components.

    The evidence on the items of each set changes from ``baseline`` to ``target``. ``indices`` and
    ``offsets`` are the sets in CSR format.
    """
    changes = np.zeros((len(offsets) - 1, odds.shape[1]), target.dtype)
    state_probs = np.empty((groups.state_weights.shape[1] + 1, odds.shape[1]), target.dtype)
    baseline_log_partitions = np.empty(odds.shape[1], target.dtype)
    evidence = baseline.astype(target.dtype)
    for row in range(len(changes)):
        baseline_log_partitions[:] = 0.0
        start = offsets[row]
        while start < offsets[row + 1]:
            stop = _find_group_end(groups, indices, start, offsets[row + 1])
            g = groups.group_indices[indices[start]]
            _evaluate_group(groups, g, evidence, odds, state_probs, baseline_log_partitions)
            _copy_rows(target, indices[start:stop], evidence)
            _evaluate_group(groups, g, evidence, odds, state_probs, changes[row])
            _copy_rows(baseline, indices[start:stop], evidence)
            start = stop
        changes[row] -= baseline_log_partitions
    return changes


@jit_inline
def _compute_item_ratio(
    groups: GroupArrays,
    i: int,
    baseline: Array,
    target: Array,
    odds: Array,
    state_probs: Array,
    ratios: Array,
) -> None:
    """Write to ``ratios`` the factor on Z_gc when only item ``i`` gets the ``target`` evidence."""
    baseline_u, baseline_v = baseline[i, 0], baseline[i, 1]
    target_u, target_v = target[i, 0], target[i, 1]
    for c in range(len(ratios)):
        ratios[c] = 0.0
    for m in range(groups.state_counts[groups.group_indices[i]]):
        state_odds = groups.state_odds[i, m]
        for c in range(len(ratios)):
            item_odds = state_odds * odds[i, c]
            target_factor = target_u + target_v * item_odds
            baseline_factor = baseline_u + baseline_v * item_odds
            ratios[c] += state_probs[m, c] * target_factor / baseline_factor


@jit_entry_point
def compute_item_ratios(groups: GroupArrays, baseline: Array, target: Array, odds: Array) -> Array:
    """Return ``_compute_item_ratio`` as items × components. It includes ``odds`` even if u = 0."""
    state_probs = np.empty((groups.state_weights.shape[1] + 1, odds.shape[1]))
    log_partitions = np.zeros(odds.shape[1])
    ratios = np.empty(odds.shape)
    for g in range(len(groups.state_counts)):
        _evaluate_group(groups, g, baseline, odds, state_probs, log_partitions)
        for i in range(groups.offsets[g], groups.offsets[g + 1]):
            _compute_item_ratio(groups, i, baseline, target, odds, state_probs, ratios[i])
    return ratios


@jit_entry_point
def update_mean_ratios(
    groups: GroupArrays,
    baseline: Array,
    target: Array,
    odds: Array,
    indices: Array,
    offsets: Array,
    posteriors: Array,
    mean_ratios: Array,
) -> None:
    """Update each row of ``mean_ratios`` in place, for ``target`` evidence on the items of its set.

    On input, ``mean_ratios`` is ``posteriors @ compute_item_ratios(...).T``. Only the groups that
    intersect a set change.
    """
    state_probs = np.empty((groups.state_weights.shape[1] + 1, odds.shape[1]))
    log_partitions = np.zeros(odds.shape[1])
    ratios = np.empty(odds.shape[1])
    evidence = baseline.copy()
    for row in range(len(mean_ratios)):
        start = offsets[row]
        while start < offsets[row + 1]:
            stop = _find_group_end(groups, indices, start, offsets[row + 1])
            g = groups.group_indices[indices[start]]
            _copy_rows(target, indices[start:stop], evidence)
            _evaluate_group(groups, g, evidence, odds, state_probs, log_partitions)
            for i in range(groups.offsets[g], groups.offsets[g + 1]):
                _compute_item_ratio(groups, i, evidence, target, odds, state_probs, ratios)
                mean_ratio = 0.0
                for c in range(len(ratios)):
                    mean_ratio += ratios[c] * posteriors[row, c]
                mean_ratios[row, i] = mean_ratio
            _copy_rows(baseline, indices[start:stop], evidence)
            start = stop

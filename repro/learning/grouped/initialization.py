"""Initializing the states of each group near its most frequent patterns.

A pattern is the intersection of a basket with a group.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import logit

from repro.learning.grouped.parameters import FLOAT_DTYPE, Parameters
from repro.learning.grouped.partition import MAX_GROUP_SIZE, Partition
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets

# An item's initial probability interpolates between its frequency (0) and its indicator (1).
_INTERPOLATION_WEIGHT = 0.5
_PERTURBATION_SCALE = 0.1


class _PatternCounts(NamedTuple):
    groups: Array
    masks: Array
    """Bit b is set if the pattern contains item b of its group."""
    counts: Array


def initialize_states(
    ungrouped_parameters: Parameters,
    partition: Partition,
    sets: Sets,
    frequencies: Array,
    rng: np.random.Generator,
) -> Parameters:
    """Return ``ungrouped_parameters`` extended with states for the groups of ``partition``.

    The items of ``sets`` are indices into ``partition.order``.
    """
    bit_indices = np.arange(len(partition.order)) - partition.starts[partition.group_indices]
    groups, masks, counts = _sort_patterns(_count_patterns(partition, sets, bit_indices), rng)
    ranks = np.arange(len(groups)) - np.searchsorted(groups, groups)
    is_selected = ranks < partition.state_counts[groups]
    state_indices = groups[is_selected], ranks[is_selected]
    state_masks = np.zeros(partition.is_used.shape, np.int64)
    state_masks[state_indices] = masks[is_selected]
    smoothed_counts = np.full(partition.is_used.shape, 0.5)
    smoothed_counts[state_indices] += counts[is_selected]

    indicators = (state_masks[partition.group_indices] >> bit_indices[:, None]) & 1
    baseline_probs = frequencies[partition.order, None]
    initial_probs = baseline_probs + _INTERPOLATION_WEIGHT * (indicators - baseline_probs)
    offsets = logit(initial_probs) - logit(baseline_probs)
    offsets += rng.normal(0, _PERTURBATION_SCALE, offsets.shape)
    offsets *= partition.state_counts[partition.group_indices, None] > 1
    offsets += ungrouped_parameters.offsets[partition.order]
    offsets *= partition.is_used[partition.group_indices]
    return ungrouped_parameters._replace(
        loadings=ungrouped_parameters.loadings[partition.order],
        offsets=offsets.astype(FLOAT_DTYPE),
        state_logits=np.log(smoothed_counts / len(sets)).astype(FLOAT_DTYPE),
    )


def _count_patterns(partition: Partition, sets: Sets, bit_indices: Array) -> _PatternCounts:
    """Count the distinct patterns of each group in ``sets``, including the empty pattern."""
    bit_values = partition.build_membership_matrix().multiply(2.0**bit_indices)
    basket_masks = (sets.to_sparse(len(bit_indices)) @ bit_values.T).tocoo()
    keys = (basket_masks.col.astype(np.int64) << MAX_GROUP_SIZE) + basket_masks.data.astype(
        np.int64
    )
    keys, counts = np.unique(keys, return_counts=True)
    groups, masks = np.divmod(keys, 1 << MAX_GROUP_SIZE)
    all_groups = np.arange(len(partition.state_counts))
    empty_counts = len(sets) - np.bincount(basket_masks.col, minlength=len(all_groups))
    return _PatternCounts(
        np.append(groups, all_groups),
        np.append(masks, np.zeros_like(all_groups)),
        np.append(counts, empty_counts),
    )


def _sort_patterns(patterns: _PatternCounts, rng: np.random.Generator) -> _PatternCounts:
    """Sort ``patterns`` by group, and then by decreasing count.

    Gumbel noise on the log-counts breaks ties, and makes the networks of one fit differ.
    """
    scores = np.log(patterns.counts + 0.1) + rng.gumbel(0, 0.5, len(patterns.counts))
    order = np.lexsort((-scores, patterns.groups))
    return _PatternCounts(*(column[order] for column in patterns))

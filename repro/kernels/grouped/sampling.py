"""Ancestral sampling and size distributions for the components of a grouped kernel.

A sample draws a state for each group, and then a Bernoulli variable for each item.
``channel_weights`` has shape items × 2 × 2: the weight of each output (absent, present) given the
latent indicator. ``odds`` has one row per component.
"""

from typing import NamedTuple

import numpy as np

from repro.kernels.grouped.partition_function import RESCALING_INTERVAL, GroupArrays
from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline, jit_subroutine
from repro.numerics.simd.vector import LANES, load, splat, store
from repro.sampling.bernoulli import compute_count_table

# Values of ``k`` that do not fix the size.
ANY_SIZE, NON_EMPTY = -1, -2
MIN_PROBABILITY = 1e-300
# A proposal is accepted with probability about 1/n or more, unless probabilities have underflowed.
_MAX_PROPOSALS = 1_000_000
_PROPOSAL_LIMIT_MESSAGE = (
    f"sampling a non-empty set from a grouped component exceeded the limit of {_MAX_PROPOSALS:,} "
    "proposals"
)


class _ComponentProbs(NamedTuple):
    """The categorical and Bernoulli parameters of one component."""

    state_probs: Array
    """Groups × states."""
    presence_probs: Array
    """P(item is present | state), as items × states."""
    absence_probs: Array


class _GroupCountPmfs(NamedTuple):
    """The distribution of the number of present items in one group."""

    joint_pmf: Array
    """P(count, state), as counts × states."""
    marginal_pmf: Array
    """P(count)."""


@jit_subroutine
def _allocate_component_probs(groups: GroupArrays) -> _ComponentProbs:
    shape = groups.state_odds.shape
    return _ComponentProbs(np.zeros(groups.state_weights.shape), np.zeros(shape), np.zeros(shape))


@jit_subroutine
def _allocate_count_pmfs(groups: GroupArrays) -> _GroupCountPmfs:
    length = (groups.offsets[1:] - groups.offsets[:-1]).max() + 1
    return _GroupCountPmfs(np.zeros((length, groups.state_weights.shape[1])), np.zeros(length))


@jit_inline
def _count_vectors(state_count: int) -> int:
    return (state_count + LANES - 1) // LANES


@jit_inline
def _normalize_weights(weights: Array) -> None:
    weight_sum = 0.0
    for weight in weights:
        weight_sum += weight
    for m in range(len(weights)):
        weights[m] /= weight_sum


@jit_inline
def _compute_component_probs(
    groups: GroupArrays, channel_weights: Array, odds: Array, probs: _ComponentProbs
) -> None:
    """Write to ``probs`` the parameters for one row of ``odds``. Each SIMD lane is one state."""
    vectors_per_row = _count_vectors(groups.state_weights.shape[1])
    for g in range(len(groups.state_counts)):
        for index in range(g * vectors_per_row, (g + 1) * vectors_per_row):
            store(probs.state_probs, index, load(groups.state_weights, index))
        start, stop = groups.offsets[g], groups.offsets[g + 1]
        for i in range(start, stop):
            for vector in range(_count_vectors(groups.state_counts[g])):
                item_offset = i * vectors_per_row + vector
                group_offset = g * vectors_per_row + vector
                item_odds = splat(odds[i]) * load(groups.state_odds, item_offset)
                absent_weights = (
                    splat(channel_weights[i, 0, 0]) + splat(channel_weights[i, 0, 1]) * item_odds
                )
                present_weights = (
                    splat(channel_weights[i, 1, 0]) + splat(channel_weights[i, 1, 1]) * item_odds
                )
                normalizers = absent_weights + present_weights
                reciprocals = splat(1.0) / normalizers
                store(probs.presence_probs, item_offset, present_weights * reciprocals)
                store(probs.absence_probs, item_offset, absent_weights * reciprocals)
                state_weights = load(probs.state_probs, group_offset) * normalizers
                store(probs.state_probs, group_offset, state_weights)
            if (stop - 1 - i) % RESCALING_INTERVAL == 0:
                _normalize_weights(probs.state_probs[g])


@jit_inline
def _compute_count_pmfs(
    groups: GroupArrays, probs: _ComponentProbs, g: int, count_limit: int, pmfs: _GroupCountPmfs
) -> int:
    """Write to ``pmfs`` the distribution of group ``g``'s count: Poisson binomial in each state.

    Return the maximum count that was computed, which is at most ``count_limit``.
    """
    start, stop = groups.offsets[g], groups.offsets[g + 1]
    max_count = min(stop - start, count_limit)
    vectors_per_row = _count_vectors(groups.state_weights.shape[1])
    for vector in range(_count_vectors(groups.state_counts[g])):
        store(pmfs.joint_pmf, vector, load(probs.state_probs, g * vectors_per_row + vector))
        for j in range(1, max_count + 1):
            store(pmfs.joint_pmf, j * vectors_per_row + vector, splat(0.0))
        for i in range(start, stop):
            presence_probs = load(probs.presence_probs, i * vectors_per_row + vector)
            absence_probs = load(probs.absence_probs, i * vectors_per_row + vector)
            previous_entry = splat(0.0)
            for j in range(min(i - start + 1, max_count) + 1):
                entry = load(pmfs.joint_pmf, j * vectors_per_row + vector)
                new_entry = entry * absence_probs + previous_entry * presence_probs
                store(pmfs.joint_pmf, j * vectors_per_row + vector, new_entry)
                previous_entry = entry
    for j in range(max_count + 1):
        count_prob = 0.0
        for m in range(groups.state_counts[g]):
            count_prob += pmfs.joint_pmf[j, m]
        pmfs.marginal_pmf[j] = count_prob
    return max_count


@jit_inline
def _convolve_pmfs(
    pmf: Array, other_pmf: Array, start: int, stop: int, threshold: float, result: Array
) -> tuple[int, int]:
    """Write the convolution to ``result``, which must contain zeros, truncated to its length.

    ``other_pmf`` is 0 outside ``start:stop``. Return the corresponding range of ``result``, whose
    tails below ``threshold`` are set to 0.
    """
    for count in range(min(len(pmf), len(result))):
        source = other_pmf[start : min(stop, len(result) - count)]
        destination = result[start + count :]
        for j in range(len(source)):
            destination[j] += pmf[count] * source[j]
    stop = min(stop + len(pmf) - 1, len(result))
    while start < stop and result[stop - 1] < threshold:
        stop -= 1
        result[stop] = 0.0
    while start < stop and result[start] < threshold:
        result[start] = 0.0
        start += 1
    return start, stop


@jit_entry_point
def compute_size_pmfs(
    groups: GroupArrays, channel_weights: Array, odds: Array, max_size: int, threshold: float
) -> Array:
    """Return P(|Y| = k | component), as components × sizes 0..``max_size``.

    Tails below ``threshold`` are truncated after each group.
    """
    size_pmfs = np.zeros((len(odds), max_size + 1))
    probs = _allocate_component_probs(groups)
    count_pmfs = _allocate_count_pmfs(groups)
    for c in range(len(odds)):
        _compute_component_probs(groups, channel_weights, odds[c], probs)
        prefix_pmf = size_pmfs[c]
        prefix_pmf[0] = 1.0
        next_pmf = np.zeros(max_size + 1)
        start, stop = 0, 1
        for g in range(len(groups.state_counts)):
            max_count = _compute_count_pmfs(groups, probs, g, max_size, count_pmfs)
            group_pmf = count_pmfs.marginal_pmf[: max_count + 1]
            support = _convolve_pmfs(group_pmf, prefix_pmf, start, stop, threshold, next_pmf)
            prefix_pmf[start:stop] = 0.0
            start, stop = support
            prefix_pmf, next_pmf = next_pmf, prefix_pmf
        size_pmfs[c] = prefix_pmf
    return size_pmfs


@jit_inline
def _sample_index(weights: Array, uniform_variate: float) -> int:
    """Return an index in proportion to ``weights`` by inverse transform; never one of weight 0."""
    weight_sum = 0.0
    for weight in weights:
        weight_sum += weight
    remainder = uniform_variate * weight_sum
    selected_index = 0
    for index in range(len(weights)):
        if weights[index] > 0:
            selected_index = index
            remainder -= weights[index]
            if remainder < 0:
                break
    return selected_index


@jit_subroutine
def _sample_set(
    groups: GroupArrays,
    probs: _ComponentProbs,
    forced_item: int,
    forced_state: int,
    rng: np.random.Generator,
    output: Array,
) -> int:
    """Write one sample to ``output``, and return its size.

    Unless ``forced_item`` is −1, that item is present, and its group is in ``forced_state``.
    """
    size = 0
    for g in range(len(groups.state_counts)):
        start, stop = groups.offsets[g], groups.offsets[g + 1]
        is_forced = start <= forced_item < stop
        m = forced_state if is_forced else _sample_index(probs.state_probs[g], rng.random())
        for i in range(start, stop):
            if i == forced_item or rng.random() < probs.presence_probs[i, m]:
                output[size] = i
                size += 1
    return size


@jit_subroutine
def _compute_size_biased_weights(groups: GroupArrays, probs: _ComponentProbs) -> Array:
    """Return P(item is present, state), flattened, or an empty array if the mean size is ≥ 1."""
    mean_size = 0.0
    for i, g in enumerate(groups.group_indices):
        for m in range(groups.state_counts[g]):
            mean_size += probs.presence_probs[i, m] * probs.state_probs[g, m]
        if mean_size >= 1:
            return np.empty(0)
    return (probs.presence_probs * probs.state_probs[groups.group_indices]).ravel()


@jit_subroutine
def _sample_non_empty_set(
    groups: GroupArrays,
    probs: _ComponentProbs,
    size_biased_weights: Array,
    rng: np.random.Generator,
    output: Array,
) -> int:
    """Write one non-empty sample to ``output`` by rejection, and return its size.

    Unless ``size_biased_weights`` is empty, a proposal first draws one item and its state from it.
    That weights each set by its size, which accepting with probability 1 / size corrects (Karp,
    Luby and Madras, 1989).
    """
    is_size_biased = len(size_biased_weights) > 0
    for _ in range(_MAX_PROPOSALS):
        forced_item, forced_state = -1, 0
        if is_size_biased:
            flat_index = _sample_index(size_biased_weights, rng.random())
            forced_item, forced_state = divmod(flat_index, probs.presence_probs.shape[1])
        size = _sample_set(groups, probs, forced_item, forced_state, rng, output)
        if size and (not is_size_biased or rng.random() * size < 1):
            return size
    raise ValueError(_PROPOSAL_LIMIT_MESSAGE)


@jit_subroutine
def _compute_suffix_pmfs(
    groups: GroupArrays, probs: _ComponentProbs, k: int
) -> tuple[Array, Array]:
    """Return for each group g the pmfs, up to ``k``, of the count in g and in all groups ≥ g."""
    count_pmfs = _allocate_count_pmfs(groups)
    group_count = len(groups.state_counts)
    group_pmfs = np.zeros((group_count, len(count_pmfs.marginal_pmf)))
    suffix_pmfs = np.zeros((group_count + 1, k + 1))
    suffix_pmfs[group_count, 0] = 1.0
    start, stop = 0, 1
    for g in range(group_count - 1, -1, -1):
        max_count = _compute_count_pmfs(groups, probs, g, k, count_pmfs)
        group_pmfs[g, : max_count + 1] = count_pmfs.marginal_pmf[: max_count + 1]
        group_pmf = group_pmfs[g, : max_count + 1]
        start, stop = _convolve_pmfs(
            group_pmf, suffix_pmfs[g + 1], start, stop, MIN_PROBABILITY, suffix_pmfs[g]
        )
    return group_pmfs, suffix_pmfs


@jit_subroutine
def _sample_fixed_size_set(
    groups: GroupArrays,
    probs: _ComponentProbs,
    group_pmfs: Array,
    suffix_pmfs: Array,
    rng: np.random.Generator,
    output: Array,
) -> int:
    """Write to ``output`` one sample of the size k of ``suffix_pmfs``, and return its size.

    Each group draws its count given the remaining size, then its state given that count, and then
    its items by conditional Bernoulli sampling (Chen, Dempster and Liu, 1994).
    """
    k = suffix_pmfs.shape[1] - 1
    size = 0
    count_pmfs = _allocate_count_pmfs(groups)
    count_weights = np.empty(group_pmfs.shape[1])
    for g in range(len(groups.state_counts)):
        start, stop = groups.offsets[g], groups.offsets[g + 1]
        max_count = min(stop - start, k - size)
        for count in range(max_count + 1):
            count_weights[count] = group_pmfs[g, count] * suffix_pmfs[g + 1, k - size - count]
        count = _sample_index(count_weights[: max_count + 1], rng.random())
        if count == 0:
            continue
        _compute_count_pmfs(groups, probs, g, count, count_pmfs)
        m = _sample_index(count_pmfs.joint_pmf[count, : groups.state_counts[g]], rng.random())
        present_log_probs = np.log(probs.presence_probs[start:stop, m])
        absent_log_probs = np.log(probs.absence_probs[start:stop, m])
        _, conditional_probs = compute_count_table(present_log_probs, absent_log_probs, count)
        for i in range(start, stop):
            if count and rng.random() < conditional_probs[i - start, count]:
                output[size] = i
                size += 1
                count -= 1
    return size


@jit_entry_point
def sample_components(
    groups: GroupArrays,
    channel_weights: Array,
    odds: Array,
    sample_counts: Array,
    k: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return the concatenated items and the sizes of ``sample_counts[c]`` samples of each c.

    ``k`` is the size of the samples, ANY_SIZE or NON_EMPTY.
    """
    n = odds.shape[1]
    items = np.empty(n + 16 * sample_counts.sum(), np.uint32)
    sizes = np.empty(sample_counts.sum(), np.int64)
    offset = row = 0
    group_pmfs = suffix_pmfs = np.empty((0, 0))
    size_biased_weights = np.empty(0)
    probs = _allocate_component_probs(groups)
    for c in range(len(odds)):
        _compute_component_probs(groups, channel_weights, odds[c], probs)
        if k >= 0:
            group_pmfs, suffix_pmfs = _compute_suffix_pmfs(groups, probs, k)
        elif k == NON_EMPTY:
            size_biased_weights = _compute_size_biased_weights(groups, probs)
        for _ in range(sample_counts[c]):
            if offset + n > len(items):
                items = np.concatenate((items, items))
            output = items[offset:]
            if k == ANY_SIZE:
                size = _sample_set(groups, probs, -1, 0, rng, output)
            elif k == NON_EMPTY:
                size = _sample_non_empty_set(groups, probs, size_biased_weights, rng, output)
            else:
                size = _sample_fixed_size_set(groups, probs, group_pmfs, suffix_pmfs, rng, output)
            sizes[row] = size
            offset += size
            row += 1
    return items[:offset], sizes

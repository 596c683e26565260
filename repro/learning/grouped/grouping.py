"""Finding groups of items whose dependence a mixture without groups does not explain.

Item pairs are scored by a G-test of their co-occurrence count, and then merged by agglomerative
clustering with average linkage.
"""

import heapq
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from repro.learning.grouped.partition import MAX_GROUP_SIZE, Partition
from repro.numerics.arrays import Array
from repro.numerics.jit import jit_entry_point, jit_inline
from repro.numerics.subsets import Sets

# A pair's score is the log-likelihood ratio, in nats, of its observed contingency table to the
# table that the mixture predicts.
_MIN_EDGE_SCORE = 5.0
# A group's states cannot represent more entropy than this, so frequent items form smaller groups.
_MAX_GROUP_ENTROPY_BITS = 6.5
_MAX_EDGES_PER_ITEM = 12
_MIN_COOCCURRENCE_COUNT = 3
# Negative dependence is detectable only between frequent items.
_FREQUENT_ITEM_COUNT = 300
# Counting pairs is quadratic in the basket size. This number of pairs takes about a second.
_MAX_COUNTED_PAIRS = 5e8


class DependenceEdge(NamedTuple):
    first_item: int
    second_item: int
    score: float


@dataclass
class _ItemCluster:
    items: list[int]
    entropy_bits: float
    """The sum of the entropies of ``items``."""
    neighbor_scores: dict[int, float] = field(default_factory=dict)
    """The sum of the edge scores to each adjacent cluster, by cluster id."""

    def can_merge(self, other: _ItemCluster) -> bool:
        return (
            len(self.items) + len(other.items) <= MAX_GROUP_SIZE
            and self.entropy_bits + other.entropy_bits <= _MAX_GROUP_ENTROPY_BITS
        )


def find_partition(sets: Sets, frequencies: Array, item_probs: Array, weights: Array) -> Partition:
    """Group the items of ``sets``.

    ``item_probs``, of shape (items, components), and ``weights`` define the mixture without groups.
    """
    cumulative_pair_counts = np.cumsum(sets.sizes.astype(float) ** 2)
    basket_count = max(1, int(np.searchsorted(cumulative_pair_counts, _MAX_COUNTED_PAIRS)))
    entropy_bits = (entr(frequencies) + entr(1 - frequencies)) / np.log(2)
    edges = _find_edges(sets.take_first(basket_count), item_probs, weights)
    return Partition.from_groups(_cluster_items(edges, entropy_bits), len(frequencies))


def _find_edges(sets: Sets, item_probs: Array, weights: Array) -> list[DependenceEdge]:
    """Return each item's highest-scoring edges, among those above ``_MIN_EDGE_SCORE``."""
    inverted_index = Sets.from_pairs(sets.indices, sets.rows, len(item_probs))
    # After scaling, each item's expected count equals its observed count, and the dot product of
    # two rows of ``count_factors`` is the pair's expected count.
    scales = inverted_index.sizes / (item_probs @ weights)
    count_factors = (item_probs * scales[:, None] * np.sqrt(weights / len(sets))).astype(np.float32)
    frequent_items = np.argsort(-inverted_index.sizes, kind="stable")[:_FREQUENT_ITEM_COUNT]
    neighbors, scores = _find_neighbors(
        sets.indices,
        sets.offsets,
        inverted_index.indices,
        inverted_index.offsets,
        count_factors,
        frequent_items,
    )
    is_significant = scores > _MIN_EDGE_SCORE
    columns = np.nonzero(is_significant)[0], neighbors[is_significant], scores[is_significant]
    return list(map(DependenceEdge, *(column.tolist() for column in columns), strict=True))


def _cluster_items(edges: list[DependenceEdge], entropy_bits: Array) -> list[list[int]]:
    """Return the clusters of two or more items, found by average linkage.

    Each step merges the two clusters with the highest mean score per item pair.
    """
    clusters = {
        item: _ItemCluster([item], float(entropy)) for item, entropy in enumerate(entropy_bits)
    }
    for first_id, second_id, score in edges:
        clusters[first_id].neighbor_scores[second_id] = score
        clusters[second_id].neighbor_scores[first_id] = score
    heap = [(-score, first_id, second_id) for first_id, second_id, score in edges]
    heapq.heapify(heap)
    merged_id = len(entropy_bits)
    while heap:
        _, first_id, second_id = heapq.heappop(heap)
        if first_id not in clusters or second_id not in clusters:  # One was already merged.
            continue
        first_cluster, second_cluster = clusters.pop(first_id), clusters.pop(second_id)
        merged_cluster = clusters[merged_id] = _ItemCluster(
            first_cluster.items + second_cluster.items,
            first_cluster.entropy_bits + second_cluster.entropy_bits,
        )
        first_scores, second_scores = first_cluster.neighbor_scores, second_cluster.neighbor_scores
        for neighbor_id in sorted(first_scores.keys() | second_scores.keys()):
            neighbor = clusters.get(neighbor_id)
            if neighbor is not None and merged_cluster.can_merge(neighbor):
                score = first_scores.get(neighbor_id, 0.0) + second_scores.get(neighbor_id, 0.0)
                merged_cluster.neighbor_scores[neighbor_id] = score
                neighbor.neighbor_scores[merged_id] = score
                pair_count = len(merged_cluster.items) * len(neighbor.items)
                heapq.heappush(heap, (-score / pair_count, neighbor_id, merged_id))
        merged_id += 1
    return [cluster.items for cluster in clusters.values() if len(cluster.items) > 1]


@jit_inline
def _compute_deviance(observed_count: float, expected_count: float) -> float:
    """Return half the Poisson deviance of one cell of a contingency table."""
    # Without the lower bound, one co-occurrence of two rare items would have a high score.
    expected_count = max(expected_count, 0.2)
    return (
        expected_count
        - observed_count
        + (observed_count * np.log(observed_count / expected_count) if observed_count > 0 else 0.0)
    )


@jit_inline
def _score_pair(
    joint_count: int, expected_count: float, first_count: int, second_count: int, basket_count: int
) -> float:
    """Return half the G statistic of a 2×2 contingency table with fixed margins.

    The margins are ``first_count`` and ``second_count`` out of ``basket_count``. ``expected_count``
    is the expectation of ``joint_count``.
    """
    remainder = basket_count - first_count - second_count
    return (
        _compute_deviance(joint_count, expected_count)
        + _compute_deviance(remainder + joint_count, remainder + expected_count)
        + _compute_deviance(first_count - joint_count, first_count - expected_count)
        + _compute_deviance(second_count - joint_count, second_count - expected_count)
    )


@jit_entry_point
def _find_neighbors(
    indices: Array,
    offsets: Array,
    inverted_indices: Array,
    inverted_offsets: Array,
    count_factors: Array,
    frequent_items: Array,
) -> tuple[Array, Array]:
    """Return, for each item, the ``_MAX_EDGES_PER_ITEM`` highest-scoring items and their scores.

    ``inverted_indices`` and ``inverted_offsets`` list the baskets of each item, in CSR format.
    """
    n = len(count_factors)
    basket_count = len(offsets) - 1
    item_counts = inverted_offsets[1:] - inverted_offsets[:-1]
    neighbors = np.zeros((n, _MAX_EDGES_PER_ITEM), np.int64)
    scores = np.zeros((n, _MAX_EDGES_PER_ITEM))
    joint_counts = np.zeros(n, np.int64)
    candidates = np.empty(n, np.int64)
    is_frequent = np.zeros(n, np.bool_)
    for item in frequent_items:
        is_frequent[item] = True
    for i in range(n):
        candidate_count = 0
        for basket in inverted_indices[inverted_offsets[i] : inverted_offsets[i + 1]]:
            for j in indices[offsets[basket] : offsets[basket + 1]]:
                if joint_counts[j] == 0:
                    candidates[candidate_count] = j
                    candidate_count += 1
                joint_counts[j] += 1
        if is_frequent[i]:
            for j in frequent_items:
                if joint_counts[j] == 0:
                    candidates[candidate_count] = j
                    candidate_count += 1
        min_score_index = 0
        for j in candidates[:candidate_count]:
            joint_count = joint_counts[j]
            joint_counts[j] = 0
            if j == i or (
                joint_count < _MIN_COOCCURRENCE_COUNT and not (is_frequent[i] and is_frequent[j])
            ):
                continue
            expected_count = np.float32(0)
            for c in range(count_factors.shape[1]):
                expected_count += count_factors[i, c] * count_factors[j, c]
            score = _score_pair(
                joint_count, float(expected_count), item_counts[i], item_counts[j], basket_count
            )
            if score > scores[i, min_score_index]:
                neighbors[i, min_score_index] = j
                scores[i, min_score_index] = score
                min_score_index = int(np.argmin(scores[i]))
    return neighbors, scores

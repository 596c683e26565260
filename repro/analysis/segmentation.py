"""Clustering of baskets by a mixture of multinomials, and selection of the number of segments."""

from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from repro.analysis.multinomial_mixture import MultinomialMixture, fit_multinomial_mixture, run_em
from repro.numerics.arrays import Array

_MAX_SELECTED_SEGMENTS = 8
_RESTART_COUNT = 5
# Restarts run on a subsample of this size, and only the best one is refined on all baskets.
_MAX_SUBSAMPLE_BASKETS = 20_000
_MAX_SUBSAMPLE_ITEMS = 2_000
_FOLD_COUNT = 3
_RESTARTS_PER_FOLD = 2
# The search stops after this many consecutive segment counts that do not improve the score.
_MAX_STEPS_WITHOUT_IMPROVEMENT = 3
# A smaller count is preferred if its score is within this fraction, or one standard error, of the
# best score.
_RELATIVE_SCORE_TOLERANCE = 0.03


class _Subsample(NamedTuple):
    counts: csr_array
    item_indices: Array


class _CrossValidationScore(NamedTuple):
    """A mean and its standard error, in nats per basket."""

    mean: float = 0.0
    standard_error: float = 0.0


def compute_adjusted_rand_index(first_labels: Array, second_labels: Array) -> float:
    """Return the adjusted Rand index of two clusterings (Hubert and Arabie, 1985).

    It is 1 for equal partitions, and about 0 for independent ones.
    """
    contingency_table = np.zeros((first_labels.max() + 1, second_labels.max() + 1))
    np.add.at(contingency_table, (first_labels, second_labels), 1)

    def count_pairs(cluster_sizes: Array) -> float:
        return float(np.sum(cluster_sizes * (cluster_sizes - 1) / 2))

    joint_pair_count = count_pairs(contingency_table)
    first_pair_count = count_pairs(contingency_table.sum(axis=1))
    second_pair_count = count_pairs(contingency_table.sum(axis=0))
    if first_pair_count == second_pair_count == joint_pair_count:
        return 1.0
    expected_count = first_pair_count * second_pair_count / count_pairs(contingency_table.sum())
    max_count = (first_pair_count + second_pair_count) / 2
    return (joint_pair_count - expected_count) / (max_count - expected_count)


def fit_segments(
    counts: csr_array, segment_count: int, rng: np.random.Generator
) -> MultinomialMixture:
    """Fit a subsample of ``counts`` with random restarts, then refine the best fit on all rows."""
    subsample = _draw_subsample(counts, rng)
    best_mixture = _fit_with_restarts(subsample.counts, segment_count, _RESTART_COUNT, rng)
    log_lifts = np.zeros((counts.shape[1], segment_count))
    log_lifts[subsample.item_indices] = best_mixture.log_lifts
    return run_em(MultinomialMixture(best_mixture.log_weights, log_lifts), counts)


def select_segment_count(counts: csr_array, rng: np.random.Generator) -> int:
    """Return the smallest segment count whose cross-validation score is close to the best."""
    subsample_counts = _draw_subsample(counts, rng).counts
    max_segment_count = min(_MAX_SELECTED_SEGMENTS, subsample_counts.shape[0] // _FOLD_COUNT)
    scores = {1: _CrossValidationScore()}
    for segment_count in range(2, max_segment_count + 1):
        scores[segment_count] = _cross_validate(subsample_counts, segment_count, rng)
        best_count = max(scores, key=scores.__getitem__)
        if best_count > 1 and segment_count - best_count == _MAX_STEPS_WITHOUT_IMPROVEMENT:
            break
    best_score = max(scores.values())
    tolerance = max(_RELATIVE_SCORE_TOLERANCE * best_score.mean, best_score.standard_error)
    threshold = best_score.mean - tolerance
    return min(segment_count for segment_count, score in scores.items() if score.mean >= threshold)


def _cross_validate(
    counts: csr_array, segment_count: int, rng: np.random.Generator
) -> _CrossValidationScore:
    """Return the held-out log-likelihood ratio times the adjusted Rand index between folds."""
    fold_indices = np.arange(counts.shape[0]) % _FOLD_COUNT
    log_ratios = np.empty(len(fold_indices))
    clusterings = []
    for fold_index in range(_FOLD_COUNT):
        is_held_out = fold_indices == fold_index
        mixture = _fit_with_restarts(counts[~is_held_out], segment_count, _RESTARTS_PER_FOLD, rng)
        log_ratios[is_held_out] = mixture.compute_log_likelihood_ratios(counts[is_held_out])
        clusterings.append(mixture.predict_components(counts))
    standard_error = log_ratios.std(ddof=1) / np.sqrt(len(log_ratios))
    # Three standard errors allow for the multiple comparisons across segment counts.
    if log_ratios.mean() <= 3 * standard_error:
        return _CrossValidationScore()
    rand_indices = [compute_adjusted_rand_index(*pair) for pair in combinations(clusterings, 2)]
    stability = float(np.mean(rand_indices))
    return _CrossValidationScore(stability * log_ratios.mean(), stability * standard_error)


def _fit_with_restarts(
    counts: csr_array, segment_count: int, restart_count: int, rng: np.random.Generator
) -> MultinomialMixture:
    """Return the fit with the highest likelihood among ``restart_count`` random initializations."""
    mixtures = [fit_multinomial_mixture(counts, segment_count, rng) for _ in range(restart_count)]
    return max(mixtures, key=lambda mixture: mixture.compute_log_likelihood_ratios(counts).sum())


def _draw_subsample(counts: csr_array, rng: np.random.Generator) -> _Subsample:
    """Return shuffled rows of ``counts``, restricted to the most frequent items."""
    row_indices = rng.permutation(counts.shape[0])[:_MAX_SUBSAMPLE_BASKETS]
    item_indices = np.argsort(-counts.sum(axis=0), kind="stable")[:_MAX_SUBSAMPLE_ITEMS]
    return _Subsample(counts[row_indices][:, item_indices], item_indices)

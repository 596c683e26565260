"""Co-occurrence counts of item pairs, and their binomial test against independence."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.special import bdtr, bdtrc, betaincinv, rel_entr

from repro.data.baskets import Baskets
from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches

# The family-wise error rate of the tests, and the error rate of one confidence interval.
SIGNIFICANCE_LEVEL = 0.05
# A pair is tested only if its observed or its expected count is at least this.
_MIN_COUNT = 5
# Bounds the memory of a batch to about 100 MB, whatever the number of items.
_MAX_PAIRS_PER_BATCH = 1_000_000
# The median lift is taken over this many of the most frequent items.
_MEDIAN_ITEM_COUNT = 200


class PairCounts(NamedTuple):
    """Arrays with one entry per pair. ``first_item`` is at least as frequent as ``second_item``."""

    first_item: Array
    second_item: Array
    joint_count: Array
    second_count: Array
    first_frequency: Array

    @property
    def expected_count(self) -> Array:
        return self.second_count * self.first_frequency

    def take(self, row_indices: Array) -> PairCounts:
        return PairCounts(*(column[row_indices] for column in self))

    def compute_log_likelihood_ratios(self) -> Array:
        """Return the log-likelihood ratio of a free P(first | second) to P(first), in nats."""
        expected_count = self.expected_count
        failure_term = rel_entr(
            self.second_count - self.joint_count, self.second_count - expected_count
        )
        return rel_entr(self.joint_count, expected_count) + failure_term

    def compute_lift_intervals(self) -> tuple[Array, Array]:
        """Return the Clopper–Pearson (1934) interval of P(first | second), divided by P(first)."""
        successes = self.joint_count
        failures = self.second_count - self.joint_count
        tail_prob = SIGNIFICANCE_LEVEL / 2
        lower_bounds = np.where(successes > 0, betaincinv(successes, failures + 1, tail_prob), 0.0)
        upper_bounds = np.where(
            failures > 0, betaincinv(successes + 1, failures, 1 - tail_prob), 1.0
        )
        return lower_bounds / self.first_frequency, upper_bounds / self.first_frequency


class SignificantPairs(NamedTuple):
    complements: PairCounts
    substitutes: PairCounts


def find_significant_pairs(baskets: Baskets) -> Iterator[SignificantPairs]:
    """Yield batches of the pairs that pass two-sided binomial tests with Bonferroni's correction.

    All pairs with the same ``second_item`` are in one batch.
    """
    item_count = np.count_nonzero(baskets.frequencies)
    corrected_level = SIGNIFICANCE_LEVEL / max(item_count * (item_count - 1) / 2, 1)
    # Most files omit their empty baskets, which lowers every lift by the same factor. If that
    # takes the median lift below 1, even independent items pass the test for substitutes.
    small_baskets = _SmallBaskets(baskets) if _compute_median_lift(baskets) < 1 else None
    for counts in _count_pairs(baskets):
        # By Chernoff's bound and its converse, a smaller ratio is never significant.
        min_ratio = np.maximum(-np.log(corrected_level * np.sqrt(2 * counts.second_count)), 0.0)
        counts = counts.take(counts.compute_log_likelihood_ratios() > min_ratio)
        complements = counts.take(counts.joint_count > counts.expected_count)
        complements = complements.take(_compute_upper_tail_probs(complements) < corrected_level / 2)
        substitutes = counts.take(counts.joint_count < counts.expected_count)
        substitutes = substitutes.take(_compute_lower_tail_probs(substitutes) < corrected_level / 2)
        if small_baskets is not None:
            # Among the baskets that contain a third item, the omission has no effect.
            conditional_counts = small_baskets.condition_on_third_item(substitutes)
            substitutes = substitutes.take(
                _compute_lower_tail_probs(conditional_counts) < corrected_level / 2
            )
        yield SignificantPairs(complements, substitutes)


def _compute_median_lift(baskets: Baskets) -> float:
    """Return the median lift of the pairs of frequent items, weighted by their expected counts."""
    items = np.argsort(-baskets.frequencies, kind="stable")[:_MEDIAN_ITEM_COUNT]
    items = items[baskets.frequencies[items] > 0]
    if len(items) < 2:
        return 1.0
    incidence = baskets._sets.to_sparse(len(baskets.items))[:, items]
    upper_triangle = np.triu_indices(len(items), 1)
    observed_counts = (incidence.T @ incidence).toarray()[upper_triangle]
    frequencies = baskets.frequencies[items]
    expected_counts = len(baskets) * np.outer(frequencies, frequencies)[upper_triangle]
    return float(
        np.quantile(
            observed_counts / expected_counts, 0.5, weights=expected_counts, method="inverted_cdf"
        )
    )


def _compute_lower_tail_probs(counts: PairCounts) -> Array:
    return bdtr(counts.joint_count, counts.second_count, counts.first_frequency)


def _compute_upper_tail_probs(counts: PairCounts) -> Array:
    return bdtrc(counts.joint_count - 1, counts.second_count, counts.first_frequency)


class _SmallBaskets:
    """Counts of the baskets with one or two items."""

    def __init__(self, baskets: Baskets) -> None:
        n = len(baskets.items)
        self._nonempty_count = np.count_nonzero(baskets.sizes)
        self._item_counts = np.bincount(baskets._sets.indices, minlength=n)
        singletons = baskets._sets.take(np.flatnonzero(baskets.sizes == 1))
        self._singleton_counts = np.bincount(singletons.indices, minlength=n)
        incidence = baskets._sets.take(np.flatnonzero(baskets.sizes == 2)).to_sparse(n)
        self._doubleton_counts = sparse.csr_array(incidence.T @ incidence, dtype=np.int64)

    def condition_on_third_item(self, counts: PairCounts) -> PairCounts:
        """Return each pair's counts among the baskets that contain an item outside the pair."""
        first_item, second_item = counts.first_item, counts.second_item
        if not len(first_item):
            return counts
        first_only_count = self._singleton_counts[first_item]
        second_only_count = self._singleton_counts[second_item]
        pair_only_count = self._doubleton_counts[first_item, second_item]
        basket_count = self._nonempty_count - first_only_count - second_only_count - pair_only_count
        first_count = self._item_counts[first_item] - first_only_count - pair_only_count
        return counts._replace(
            joint_count=counts.joint_count - pair_only_count,
            second_count=counts.second_count - second_only_count - pair_only_count,
            first_frequency=first_count / np.maximum(basket_count, 1),
        )


def _count_pairs(baskets: Baskets) -> Iterator[PairCounts]:
    """Yield batches of the pairs whose observed or expected count is at least ``_MIN_COUNT``."""
    all_counts = np.bincount(baskets._sets.indices, minlength=len(baskets.items))
    n = int(np.count_nonzero(all_counts >= _MIN_COUNT))
    items = np.argsort(-all_counts, kind="stable")[:n]
    item_counts = all_counts[items]
    frequencies = item_counts / len(baskets)
    incidence = baskets._sets.restrict(items, len(all_counts)).to_sparse(n).astype(np.int32)
    transposed_incidence = incidence.T.tocsr()
    # Items are sorted by frequency, so the columns with a large expected count are a prefix.
    prefix_lengths = np.searchsorted(-item_counts, -_MIN_COUNT / frequencies, side="right")
    prefix_lengths = np.minimum(prefix_lengths, np.arange(n))
    for batch in split_batches(n, n, _MAX_PAIRS_PER_BATCH):
        start = batch.start
        joint_counts = sparse.tril(transposed_incidence[batch] @ incidence, start - 1, "csr")
        is_tested = (joint_counts >= _MIN_COUNT) + _build_prefix_mask(prefix_lengths[batch], n)
        # Adding 1 keeps the tested pairs with a count of 0 in the sparse array.
        incremented_counts = (joint_counts.multiply(is_tested) + is_tested).tocoo()
        first_indices = incremented_counts.col
        second_indices = start + incremented_counts.row
        yield PairCounts(
            first_item=items[first_indices],
            second_item=items[second_indices],
            joint_count=incremented_counts.data.astype(np.int64) - 1,
            second_count=item_counts[second_indices],
            first_frequency=frequencies[first_indices],
        )


def _build_prefix_mask(lengths: Array, column_count: int) -> sparse.csr_array:
    """Return a boolean matrix whose row r is true in its first ``lengths[r]`` columns."""
    offsets = np.concatenate([[0], np.cumsum(lengths)])
    columns = np.arange(offsets[-1]) - np.repeat(offsets[:-1], lengths)
    values = np.ones(len(columns), bool)
    return sparse.csr_array((values, columns, offsets), (len(lengths), column_count))

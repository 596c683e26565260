"""Independent Bernoulli variables, optionally conditioned on the number of successes.

Conditional sampling uses the recursion for elementary symmetric polynomials, as the k-DPP sampler
of Kulesza and Taskar (2011) does to select eigenvectors.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np
lazy from scipy.special import expit, log_expit

from repro.numerics.arrays import Array
from repro.numerics.batches import MAX_CALL_OPERATIONS, split_batches
from repro.numerics.jit import jit_entry_point, jit_subroutine
from repro.numerics.subsets import Sets

MAX_TABLE_CELLS = 20_000_000
# The success count that requests an unconditioned sample.
_ANY_COUNT = -1


class _CountTable(NamedTuple):
    """The result of ``compute_count_table``."""

    log_pmf: Array
    conditional_probs: Array


class IndependentBernoulli:
    """Independent Bernoulli variables with log-odds of success ``logits``, which may be ±∞."""

    def __init__(self, logits: Array) -> None:
        self.logits = logits
        self._cached_table: _CountTable | None = None

    @cached_property
    def _success_probs(self) -> Array:
        return expit(self.logits)

    @staticmethod
    def is_table_within_limit(variable_count: int, max_count: int) -> bool:
        return variable_count * max_count <= MAX_TABLE_CELLS

    def log_count_prob(self, k: int) -> float | None:
        """Return log P(``k`` successes), or None if the table would exceed ``MAX_TABLE_CELLS``."""
        if k > len(self.logits):
            return -np.inf
        if not self.is_table_within_limit(len(self.logits), k):
            return None
        return float(self._get_table(k).log_pmf[k])

    def log_count_pmf(self, max_count: int) -> Array:
        """Return log P(j successes) for j from 0 to ``max_count``."""
        return self._get_table(max_count).log_pmf

    def sample(self, count: int, rng: np.random.Generator, k: int | None = None) -> Sets:
        """Return ``count`` samples of the set of successes, of size ``k`` unless that is None."""
        if k is None:
            return _sample_in_batches(self._success_probs[:, None], np.full(count, _ANY_COUNT), rng)
        return self.sample_with_counts(np.full(count, k), k, rng)

    def sample_with_counts(
        self, success_counts: Array, max_count: int, rng: np.random.Generator
    ) -> Sets:
        """Return one sample for each of ``success_counts``, which are at most ``max_count``."""
        return _sample_in_batches(self._get_table(max_count).conditional_probs, success_counts, rng)

    def _get_table(self, max_count: int) -> _CountTable:
        """Return the table for up to ``max_count`` successes. The most recent one is cached."""
        table = self._cached_table
        if table is None or len(table.log_pmf) != max_count + 1:
            log_success_probs = log_expit(self.logits)
            log_failure_probs = log_expit(-self.logits)
            table = _CountTable(
                *compute_count_table(log_success_probs, log_failure_probs, max_count)
            )
            self._cached_table = table
        return table


def _sample_in_batches(
    conditional_probs: Array, success_counts: Array, rng: np.random.Generator
) -> Sets:
    batches = split_batches(len(success_counts), 4 * len(conditional_probs), MAX_CALL_OPERATIONS)
    samples = [
        Sets(*_sample_successes(conditional_probs, success_counts[batch], rng)) for batch in batches
    ]
    return Sets.concatenate(samples)


def compute_poisson_binomial_pmf(logits: Array) -> Array:
    """Return P(j successes) for j = 0..n, for each row of n ``logits``."""
    # scipy.stats.poisson_binom computes the same values, but was measured to be far slower.
    return _compute_count_pmfs(expit(logits), expit(-logits))


@jit_entry_point
def _compute_count_pmfs(success_probs: Array, failure_probs: Array) -> Array:
    pmfs = np.empty((len(success_probs), success_probs.shape[1] + 1))
    for row in range(len(success_probs)):
        pmfs[row] = _convolve_bernoulli_pmfs(success_probs[row], failure_probs[row])
    return pmfs


@jit_subroutine
def _convolve_bernoulli_pmfs(success_probs: Array, failure_probs: Array) -> Array:
    """Return the pmf of the number of successes, by direct convolution."""
    pmf = np.zeros(len(success_probs) + 1)
    pmf[0] = 1.0
    min_count = max_count = 0
    for i in range(len(success_probs)):
        max_count += 1
        for j in range(max_count, min_count, -1):
            pmf[j] = pmf[j] * failure_probs[i] + pmf[j - 1] * success_probs[i]
        pmf[min_count] *= failure_probs[i]
        # Both tails of the distribution underflow, which keeps the range of counts narrow.
        while pmf[min_count] < 1e-300:
            pmf[min_count] = 0.0
            min_count += 1
        while pmf[max_count] < 1e-300:
            pmf[max_count] = 0.0
            max_count -= 1
    return pmf


@jit_subroutine
def compute_count_table(
    log_success_probs: Array, log_failure_probs: Array, k: int
) -> tuple[Array, Array]:
    """Return log P(j successes), and P(i succeeds | j successes among i, i + 1, …), for j ≤ ``k``.

    This is the recursion for elementary symmetric polynomials (Kulesza and Taskar, 2011), in log
    space to avoid overflow.
    """
    conditional_probs = np.zeros((len(log_success_probs), k + 1))
    log_pmf = np.full(k + 1, -np.inf)
    log_pmf[0] = 0.0
    for i in range(len(log_success_probs) - 1, -1, -1):
        for j in range(min(k, len(log_success_probs) - i), 0, -1):
            log_joint_prob = log_pmf[j - 1] + log_success_probs[i]
            log_pmf[j] = np.logaddexp(log_joint_prob, log_pmf[j] + log_failure_probs[i])
            if log_joint_prob > -np.inf:
                conditional_probs[i, j] = np.exp(log_joint_prob - log_pmf[j])
        log_pmf[0] += log_failure_probs[i]
    return log_pmf, conditional_probs


@jit_entry_point
def _sample_successes(
    conditional_probs: Array, success_counts: Array, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Return the ``indices`` and ``offsets`` of one sample for each of ``success_counts``.

    A count of ``_ANY_COUNT`` uses column 0 of ``conditional_probs`` for every variable.
    """
    n = len(conditional_probs)
    sample_count = len(success_counts)
    indices = np.empty(n + 16 * sample_count, np.uint32)
    offsets = np.zeros(sample_count + 1, np.int64)
    index_count = 0
    for row in range(sample_count):
        if index_count + n > len(indices):
            indices = np.concatenate((indices, indices))
        remaining_count = success_counts[row]
        for i in range(n):
            if remaining_count == 0:
                break
            if rng.random() < conditional_probs[i, max(remaining_count, 0)]:
                indices[index_count] = i
                index_count += 1
                remaining_count -= 1
        offsets[row + 1] = index_count
    return indices[:index_count], offsets

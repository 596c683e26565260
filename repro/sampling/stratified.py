"""Independent Bernoulli variables, conditioned on the number of successes in disjoint strata.

Each stratum's count is drawn by the Gumbel-max trick, and then its items by the conditional sampler
of ``bernoulli``. A fixed total adds a backward dynamic program over the strata.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array, log_sum_exp
from repro.numerics.subsets import Sets
from repro.sampling.bernoulli import IndependentBernoulli


class Stratum(NamedTuple):
    items: Array
    min_count: int
    max_count: int


class StratifiedBernoulli:
    """Independent items with log-odds ``logits``, conditioned on the count bounds of ``strata``.

    Items in no stratum are unconstrained. ``total_count``, unless None, fixes the sample size.
    ``log_prob`` is the log-probability of the conditioning event.
    """

    def __init__(self, logits: Array, strata: Sequence[Stratum], total_count: int | None) -> None:
        stratified_items = np.concatenate([stratum.items for stratum in strata])
        self._unconstrained_items = np.setdiff1d(np.arange(len(logits)), stratified_items)
        if total_count is not None:
            strata = [*strata, Stratum(self._unconstrained_items, 0, total_count)]
            self._unconstrained_items = self._unconstrained_items[:0]
        self._strata = strata
        self._total_count = total_count
        self._unconstrained_sampler = IndependentBernoulli(logits[self._unconstrained_items])
        self._samplers = [IndependentBernoulli(logits[stratum.items]) for stratum in strata]
        self._log_pmfs = []
        for sampler, stratum in zip(self._samplers, strata, strict=True):
            log_pmf = sampler.log_count_pmf(stratum.max_count).copy()
            log_pmf[: stratum.min_count] = -np.inf
            self._log_pmfs.append(log_pmf)
        if total_count is None:
            self.log_prob = float(sum(map(log_sum_exp, self._log_pmfs)))
        else:
            self._suffix_log_pmfs = _compute_suffix_log_pmfs(self._log_pmfs, total_count)
            self.log_prob = float(self._suffix_log_pmfs[0, total_count])

    def sample(self, count: int, rng: np.random.Generator) -> Sets:
        """Return ``count`` independent samples."""
        unconstrained_samples = self._unconstrained_sampler.sample(count, rng)
        rows = [unconstrained_samples.rows]
        items = [self._unconstrained_items[unconstrained_samples.indices]]
        remaining_counts = np.full(count, self._total_count or 0)
        for i, (sampler, stratum) in enumerate(zip(self._samplers, self._strata, strict=True)):
            log_probs = np.tile(self._log_pmfs[i], (count, 1))
            if self._total_count is not None:  # the subsequent strata must complete the total
                suffix_counts = remaining_counts[:, None] - np.arange(stratum.max_count + 1)
                suffix_log_probs = self._suffix_log_pmfs[i + 1, suffix_counts.clip(0)]
                log_probs += np.where(suffix_counts >= 0, suffix_log_probs, -np.inf)
            success_counts = np.argmax(log_probs + rng.gumbel(size=log_probs.shape), axis=1)
            stratum_samples = sampler.sample_with_counts(success_counts, stratum.max_count, rng)
            rows.append(stratum_samples.rows)
            items.append(stratum.items[stratum_samples.indices])
            remaining_counts -= success_counts
        return Sets.from_pairs(np.concatenate(rows), np.concatenate(items), count)


def _compute_suffix_log_pmfs(log_pmfs: Sequence[Array], total_count: int) -> Array:
    """Return at [i, j] the log-probability of j ≤ ``total_count`` items in strata i, i + 1, …."""
    suffix_log_pmfs = np.full((len(log_pmfs) + 1, total_count + 1), -np.inf)
    suffix_log_pmfs[-1, 0] = 0.0
    for i in reversed(range(len(log_pmfs))):
        for count, log_prob in enumerate(log_pmfs[i][: total_count + 1]):
            log_joint_probs = log_prob + suffix_log_pmfs[i + 1, : total_count + 1 - count]
            suffix_log_pmfs[i, count:] = np.logaddexp(suffix_log_pmfs[i, count:], log_joint_probs)
    return suffix_log_pmfs

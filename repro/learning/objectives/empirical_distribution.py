"""The empirical distribution that an objective sums over, and its treatment of the empty basket."""

from typing import NamedTuple

import numpy as np
from scipy.special import xlogy

from repro.data.baskets import Baskets
from repro.numerics.arrays import Array

BITS_PER_NAT = 1 / np.log(2)
MIN_NONEMPTY_PROB = 1e-6
"""The minimum P(Y ≠ ∅) of a component that is conditioned on a nonempty basket."""


def estimate_empty_prob(baskets: Baskets) -> float:
    """Return the Krichevsky–Trofimov estimate of P(∅), which adds ½ to each outcome's count."""
    sets, counts = baskets._distinct_counts
    return (counts[sets.sizes == 0].sum() + 0.5) / (baskets._total_weight + 1)


class LogNormalizers(NamedTuple):
    """The log normalizing constant of each component, as a function of x = log det(L + I)."""

    values: Array
    derivatives: Array | float
    """The derivative of ``values`` with respect to x."""


class EmpiricalDistribution:
    """The distinct baskets ``sets``, in order of increasing size, and their ``empirical_probs``.

    With ``separate_empty``, ``sets`` omits the empty basket. ``modeled_fraction`` is the total
    empirical probability of ``sets``.
    """

    def __init__(self, baskets: Baskets, separate_empty: bool = False) -> None:
        self.n = len(baskets.items)
        self.basket_count = baskets._total_weight
        self.separate_empty = separate_empty
        self.sets, counts = baskets._distinct_counts
        self.empirical_probs = counts / self.basket_count
        self._entropy = -BITS_PER_NAT * self.empirical_probs @ np.log(self.empirical_probs)
        self.modeled_fraction = 1.0
        # The cross-entropy of the indicator of the empty basket, in bits.
        self._empty_cross_entropy = 0.0
        if separate_empty:
            nonempty_indices = np.flatnonzero(self.sets.sizes)
            self.sets = self.sets.take(nonempty_indices)
            self.empirical_probs = self.empirical_probs[nonempty_indices]
            self.modeled_fraction = float(self.empirical_probs.sum())
            empty_prob = estimate_empty_prob(baskets)
            self._empty_cross_entropy = -BITS_PER_NAT * (
                xlogy(1 - self.modeled_fraction, empty_prob)
                + xlogy(self.modeled_fraction, 1 - empty_prob)
            )
        self._set_indices = np.arange(len(self.empirical_probs))
        # The gradient of the KL divergence with respect to the log-probability of each set.
        self.grad_log_probs = -BITS_PER_NAT * self.empirical_probs

    def compute_log_normalizers(self, log_dets: Array) -> LogNormalizers:
        """Return each component's log normalizer, given ``log_dets`` = log det(L + I)."""
        if not self.separate_empty:
            return LogNormalizers(log_dets, 1.0)
        # det(L + I) − 1 excludes the empty set. Rounding error dominates it below the lower bound.
        nonempty_probs = np.where(log_dets > MIN_NONEMPTY_PROB, -np.expm1(-log_dets), np.nan)
        return LogNormalizers(log_dets + np.log(nonempty_probs), 1 / nonempty_probs)

    def compute_kl(self, log_probs: Array) -> float:
        """Return the KL divergence in bits, given the mixture's ``log_probs`` of ``sets``."""
        kl = float(self.grad_log_probs @ log_probs + self._empty_cross_entropy - self._entropy)
        return kl if np.isfinite(kl) else np.inf

    def compute_kl_from_log_likelihood(self, log_likelihood: float) -> float:
        """Return the KL divergence in bits, given the modeled baskets' mean ``log_likelihood``."""
        cross_entropy = -BITS_PER_NAT * self.modeled_fraction * log_likelihood
        return float(cross_entropy + self._empty_cross_entropy - self._entropy)

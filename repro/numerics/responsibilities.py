"""Responsibilities: the posterior probabilities of a mixture's components."""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array, log


class Responsibilities(NamedTuple):
    """λ_c · P_c(A) for each component and set, as ``scaled_joint · exp(log_scales)``."""

    scaled_joint: Array
    """Components × sets. Each column's maximum is 1, unless its set has probability 0."""
    log_scales: Array

    @classmethod
    def from_log_probs(cls, log_probs: Array, log_weights: Array) -> Responsibilities:
        """Combine ``log_probs``, which is components × sets, with the mixture's ``log_weights``."""
        log_joint = log_probs + log_weights[:, None]
        column_maxima = log_joint.max(axis=0, initial=-np.inf)
        log_scales = np.where(column_maxima > -np.inf, column_maxima, 0.0)
        log_joint -= log_scales
        return cls(np.exp(log_joint, out=log_joint), log_scales)

    def log_probs(self) -> Array:
        """Return the mixture's log-probability of each set."""
        return log(self.scaled_joint.sum(axis=0)) + self.log_scales

    def compute_posteriors(self) -> Array:
        """Return P(component | set) as sets × components, with zeros for an impossible set."""
        column_sums = self.scaled_joint.sum(axis=0)
        return (self.scaled_joint / np.where(column_sums > 0, column_sums, 1.0)).T

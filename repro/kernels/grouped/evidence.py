"""Virtual evidence (Pearl, 1988) on the latent indicators of a grouped kernel's items."""

from typing import NamedTuple

import numpy as np

from repro.numerics.arrays import Array, log


class Evidence(NamedTuple):
    """Two likelihood weights per item: for its latent indicator being 0, and being 1."""

    weights: Array
    """Items × 2, with each row divided by its entry of maximum modulus."""
    log_scales: Array
    """The logarithm of each row's divisor."""

    @classmethod
    def from_log_weights(cls, log_weights: Array) -> Evidence:
        """Normalize ``log_weights``, which has shape items × 2 and may be complex."""
        max_columns = np.argmax(log_weights.real, axis=1)
        items = np.arange(len(max_columns))
        log_scales = log_weights[items, max_columns]
        is_nonzero = log_scales.real > -np.inf
        weights = np.exp(log_weights - np.where(is_nonzero, log_scales, 0.0)[:, None])
        weights[items, max_columns] = 1.0
        return cls(weights, log_scales)

    @classmethod
    def from_complex_weights(cls, weights: Array, log_scales: Array) -> Evidence:
        """Normalize ``weights``, whose rows have been divided by exp(``log_scales``)."""
        return cls.from_log_weights(log(weights.astype(complex)) + log_scales[:, None])

    @classmethod
    def from_unobserved_channel(cls, channel: Array) -> Evidence:
        """Marginalize ``channel`` over its outputs, which is the evidence of no observation."""
        return cls.from_log_weights(np.logaddexp.reduce(channel, axis=1))

    @property
    def presence_indicators(self) -> Array:
        """1.0 for the items whose latent indicator must be 1, and 0.0 for the others."""
        return (self.weights[:, 0] == 0).astype(float)

    @property
    def is_deterministic(self) -> bool:
        """Whether the evidence determines the latent indicator of every item."""
        return not np.all(self.weights != 0, axis=1).any()

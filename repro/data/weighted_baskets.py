"""Training baskets that each count as a given number of observations."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from repro.data.baskets import Baskets
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_real_array


class WeightedBaskets(Baskets):
    """The baskets with a positive ``sample_weight``, and their ``weights``.

    Weights with a mean below 1 are scaled to the mean 1. Otherwise probabilities would count as one
    observation in total, which a pseudo-count of 1 would dominate.
    """

    def __init__(self, baskets: Baskets, sample_weight: ArrayLike) -> None:
        weights = check_real_array(sample_weight, "sample_weight", 1)
        if len(weights) != len(baskets):
            raise ValueError(
                f"sample_weight must have one entry for each of the {len(baskets):,} baskets, got "
                f"{len(weights):,}"
            )
        if weights.min() < 0:
            raise ValueError(f"sample_weight must be nonnegative, got {weights.min():g}")
        if not weights.any():
            raise ValueError("sample_weight must have a positive entry, got only zero weights")
        is_observed = weights > 0
        super().__init__(baskets.take(is_observed))
        self.weights = weights[is_observed] / min(weights[is_observed].mean(), 1.0)

    @property
    def frequencies(self) -> Array:
        """The weighted fraction of baskets that contain each item."""
        entry_weights = self.weights[self._sets.rows]
        return np.bincount(self._sets.indices, entry_weights, len(self.items)) / self._total_weight

    @property
    def _total_weight(self) -> float:
        return float(self.weights.sum())

    @cached_property
    def _distinct_counts(self) -> tuple[Sets, Array]:
        return self._sets.count_distinct(self.weights)

"""Sums of conditional item frequencies, in bounded memory.

One basket of m items adds m² entries to the matrix of P(item | j). Only the rows of the most
frequent items j are therefore stored, and the others are computed in batches when needed.
"""

import numpy as np
lazy from scipy import sparse

from repro.data.baskets import Baskets
from repro.models.recommendation import MAX_SCORE_ENTRIES
from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches
from repro.numerics.subsets import Sets

MAX_STORED_ENTRIES = 20_000_000


class ConditionalFrequencies:
    """The items × items matrix whose row j is P(item | j) in the training baskets."""

    def __init__(self, train: Baskets) -> None:
        self._item_count = len(train.items)
        self._incidence = train._sets.to_sparse(self._item_count)
        self._transposed_incidence = self._incidence.T.tocsr()
        self._row_scales = 1 / (train.frequencies * len(train)).clip(1)
        max_row_entries = np.minimum(self._transposed_incidence @ train.sizes, self._item_count)
        frequency_order = np.argsort(-train.frequencies, kind="stable")
        is_stored = np.cumsum(max_row_entries[frequency_order]) <= MAX_STORED_ENTRIES
        self._stored_items = np.sort(frequency_order[is_stored])
        self._stored_rows = self._compute_rows(self._stored_items)

    def sum_rows(self, subsets: Sets) -> Array:
        """Return Σ P(item | j) over the items j of each subset, as subsets × items."""
        incidence = subsets.to_sparse(self._item_count)
        sums = (incidence[:, self._stored_items] @ self._stored_rows).toarray()
        other_items = np.setdiff1d(subsets.indices, self._stored_items)
        for batch in split_batches(len(other_items), self._item_count, MAX_SCORE_ENTRIES):
            items = other_items[batch]
            sums += (incidence[:, items] @ self._compute_rows(items)).toarray()
        return sums

    def _compute_rows(self, items: Array) -> sparse.csr_array:
        rows = (self._transposed_incidence[items] @ self._incidence).astype(float, copy=False)
        rows.data *= np.repeat(self._row_scales[items], np.diff(rows.indptr))
        return rows

"""Tables of the highest-scoring next items for partial baskets."""

from collections.abc import Callable

import numpy as np
lazy import pandas as pd

from repro.data.baskets import Baskets
from repro.data.labels import to_object_array
from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches
from repro.numerics.responsibilities import Responsibilities
from repro.numerics.subsets import Sets

# The maximum number of entries in one batch's score matrix of baskets × items.
MAX_SCORE_ENTRIES = 4_000_000


def normalize_scores(log_scores: Array) -> Array:
    """Return the softmax of each row, or zeros for a row of −∞."""
    equal_log_weights = np.zeros(log_scores.shape[1])
    return Responsibilities.from_log_probs(log_scores.T, equal_log_weights).compute_posteriors()


def build_recommendation_table(
    baskets: Baskets, score_next_items: Callable[[Sets], Array], item_count: int
) -> pd.DataFrame:
    """Return up to ``item_count`` items per basket, omitting those with a log-score of −∞.

    ``score_next_items`` returns unnormalized log-probabilities, as sets × items.
    """
    item_count = min(item_count, len(baskets.items))
    shape = len(baskets), item_count
    item_indices = np.zeros(shape, np.int64)
    scores = np.zeros(shape)
    is_possible = np.zeros(shape, bool)
    for batch in split_batches(len(baskets), len(baskets.items), MAX_SCORE_ENTRIES):
        log_scores = score_next_items(baskets._sets.take(batch))
        for basket_index, basket_scores in enumerate(log_scores, batch.start):
            item_indices[basket_index] = _find_top_indices(basket_scores, item_count)
        scores[batch] = np.take_along_axis(
            normalize_scores(log_scores), item_indices[batch], axis=1
        )
        is_possible[batch] = np.take_along_axis(log_scores, item_indices[batch], axis=1) > -np.inf
    rows, rank_indices = np.nonzero(is_possible)
    columns = {
        "basket": to_object_array(baskets.ids)[rows],
        "rank": rank_indices + 1,
        **baskets._labels.build_columns(item_indices[rows, rank_indices], "item", "name"),
        "score": scores[rows, rank_indices],
    }
    return pd.DataFrame(columns).infer_objects()


def _find_top_indices(scores: Array, count: int) -> Array:
    """Return the indices of the ``count`` highest ``scores``, breaking ties by lowest index."""
    if count == 0:
        return np.empty(0, np.int64)
    candidates = np.flatnonzero(scores >= np.partition(scores, -count)[-count])
    return candidates[np.argsort(-scores[candidates], kind="stable")[:count]]

"""``pairs``: significant complements and substitutes, with observed and model lifts."""

from collections import Counter

import numpy as np
import pandas as pd

from repro.analysis.pair_counts import PairCounts, find_significant_pairs
from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets
from repro.data.unknown_items import filter_unknown_items
from repro.models.process import PointProcess, check_model
from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_integer

# An item's co-occurrence profile has an entry for this many of the most frequent items.
_PROFILE_LENGTH = 200


def pairs(
    model: PointProcess,
    baskets: BasketsLike,
    top: int = 10,
    per_item: int = 2,
    *,
    drop_unknown: bool = False,
) -> pd.DataFrame:
    """List the pairs of items that are significant complements or substitutes in ``baskets``.

    A pair is listed only if its count is significant after Bonferroni correction.
    Independent items give no pair, whether or not the empty baskets are omitted. Complements are
    sorted by likelihood ratio, and substitutes by the similarity of the items that they co-occur
    with.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    top
        The maximum number of pairs of each kind.
    per_item
        The maximum number of rows of one kind that contain the same item.
    drop_unknown
        Whether to drop and count the items that are not in ``model.items``. Otherwise they raise
        an error.

    Returns
    -------
    pandas.DataFrame
        The columns kind, first_item, second_item, seen, expected, lift, low, high and model_lift,
        and the names if there are any. ``expected`` is the count for independent items, and
        ``lift`` is ``seen / expected``, with a 95% interval from ``low`` to ``high``.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> table = repro.pairs(repro.fit(baskets, rng=0).model, baskets, top=1)
    >>> table.loc[0, ["kind", "first_item", "second_item"]].tolist()
    ['complement', 'beer', 'nuts']
    """
    top = check_integer(top, "top", 1)
    per_item = check_integer(per_item, "per_item", 1)
    filtered_input = filter_unknown_items(baskets, check_model(model)._labels, drop_unknown)
    known_baskets = check_baskets(filtered_input.baskets, "count")
    complements = _PairRanking(top, per_item)
    substitutes = _PairRanking(top, per_item)
    for batch in find_significant_pairs(known_baskets):
        complements.add_pairs(batch.complements, batch.complements.compute_log_likelihood_ratios())
        substitutes.add_pairs(
            batch.substitutes, _compute_profile_similarities(known_baskets, batch.substitutes)
        )
    best_complements = complements.select_best_pairs()
    best_substitutes = substitutes.select_best_pairs()
    kinds = ["complement"] * len(best_complements.first_item)
    kinds += ["substitute"] * len(best_substitutes.first_item)
    selected_pairs = _concatenate_counts([best_complements, best_substitutes])
    labels = model._labels.with_names(known_baskets.names)
    lower_bounds, upper_bounds = selected_pairs.compute_lift_intervals()
    table = pd.DataFrame(
        {
            "kind": kinds,
            **labels.build_columns(selected_pairs.first_item, "first_item", "first_name"),
            **labels.build_columns(selected_pairs.second_item, "second_item", "second_name"),
            "seen": selected_pairs.joint_count,
            "expected": selected_pairs.expected_count,
            "lift": selected_pairs.joint_count / selected_pairs.expected_count,
            "low": lower_bounds,
            "high": upper_bounds,
            "model_lift": _compute_model_lifts(model, selected_pairs),
        }
    )
    table.attrs.update(filtered_input.unknown_counts)
    return table


class _PairRanking:
    """Selects the highest-scoring pairs greedily, with a limit on the pairs per item."""

    def __init__(self, max_pairs: int, max_pairs_per_item: int) -> None:
        self._max_pairs = max_pairs
        self._max_pairs_per_item = max_pairs_per_item
        empty_column = np.empty(0, np.int64)
        self._counts = [
            PairCounts(empty_column, empty_column, empty_column, empty_column, np.empty(0))
        ]
        self._scores = [np.empty(0)]

    def add_pairs(self, counts: PairCounts, scores: Array) -> None:
        """Keep each item's best 2·``max_pairs`` pairs, since no more items can be selected."""
        order = np.lexsort((counts.first_item, -scores, counts.second_item))
        second_items = counts.second_item[order]
        ranks = np.arange(len(order)) - np.searchsorted(second_items, second_items)
        kept_rows = order[ranks < 2 * self._max_pairs]
        self._counts.append(counts.take(kept_rows))
        self._scores.append(scores[kept_rows])

    def select_best_pairs(self) -> PairCounts:
        counts = _concatenate_counts(self._counts)
        scores = np.concatenate(self._scores)
        selected_rows: list[int] = []
        row_counts: Counter[int] = Counter()
        for row in np.lexsort((counts.second_item, counts.first_item, -scores)).tolist():
            items = counts.first_item[row], counts.second_item[row]
            if all(row_counts[item] < self._max_pairs_per_item for item in items):
                selected_rows.append(row)
                row_counts.update(items)
            if len(selected_rows) == self._max_pairs:
                break
        return counts.take(np.array(selected_rows, np.int64))


def _concatenate_counts(batches: list[PairCounts]) -> PairCounts:
    return PairCounts(*map(np.concatenate, zip(*batches, strict=True)))


def _compute_profile_similarities(baskets: Baskets, counts: PairCounts) -> Array:
    """Return the cosine similarity of each pair's co-occurrence profiles, over all third items.

    Items from different kinds of basket also co-occur rarely, but only substitutes have similar
    profiles. A profile contains the Pearson residuals of an item's co-occurrence counts.
    """
    similarities = np.zeros(len(counts.first_item))
    if not len(similarities):
        return similarities
    items, rows = np.unique([counts.first_item, counts.second_item], return_inverse=True)
    first_rows, second_rows = rows.reshape(2, -1)
    columns = np.argsort(-baskets.frequencies, kind="stable")[:_PROFILE_LENGTH]
    columns = columns[baskets.frequencies[columns] > 0]
    incidence = baskets._sets.to_sparse(len(baskets.items))
    observed_counts = (incidence[:, items].T @ incidence[:, columns]).toarray()
    is_other_item = items[:, None] != columns
    column_fractions = baskets.frequencies[columns] / baskets.frequencies[columns].sum()
    expected_counts = np.outer(
        (observed_counts * is_other_item).sum(axis=1).clip(1), column_fractions
    )
    profiles = (observed_counts - expected_counts) / np.sqrt(expected_counts)
    for batch in split_batches(len(similarities), len(columns)):
        is_third_item = is_other_item[first_rows[batch]] & is_other_item[second_rows[batch]]
        first_profiles = profiles[first_rows[batch]] * is_third_item
        second_profiles = profiles[second_rows[batch]] * is_third_item
        norms = np.sqrt(
            np.vecdot(first_profiles, first_profiles) * np.vecdot(second_profiles, second_profiles)
        )
        similarities[batch] = np.vecdot(first_profiles, second_profiles) / np.where(
            norms > 0, norms, 1.0
        )
    return similarities


def _compute_model_lifts(model: PointProcess, counts: PairCounts) -> Array:
    """Return each pair's lift, or NaN where an item has probability 0 under ``model``."""
    items = np.column_stack([counts.first_item, counts.second_item]).ravel()
    if not len(items):
        return np.empty(0)
    doubletons = Sets.from_unsorted(items, np.full(len(counts.first_item), 2))
    singletons = Sets.from_sizes(items, np.ones(len(items), np.int64))
    joint_probs = model.inclusion_prob(model._labels.decode(doubletons))
    item_probs = model.inclusion_prob(model._labels.decode(singletons))
    products = item_probs[::2] * item_probs[1::2]
    return joint_probs / np.where(products > 0, products, np.nan)

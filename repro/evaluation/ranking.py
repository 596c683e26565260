"""Ranking metrics: hold out items of each basket, and rank them given the remaining items."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets
from repro.data.labels import Labels
from repro.models.external_model import ScorableModel, adapt_model
from repro.models.recommendation import MAX_SCORE_ENTRIES
from repro.numerics.arrays import Array, Seed
from repro.numerics.batches import split_batches
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_integer

_MAX_EVALUATED_BASKETS = 5_000
_DEFAULT_CUTOFF = 10


class Ranker(NamedTuple):
    """A scoring function for items, which is the input of the ranking metrics.

    Attributes
    ----------
    labels
        The items, such as the ``labels`` of another ranker.
    scores
        A function from partial baskets, as indices into ``labels``, to an array of baskets × items.
    """

    labels: Labels
    scores: Callable[[Sets], Array]


class _HeldOutRanks(NamedTuple):
    """The rank of each held-out item among its negatives, the items outside its basket."""

    negative_counts: Array
    lower_counts: Array
    """The number of negatives with a lower score than the held-out item."""
    tie_counts: Array
    has_context: Array

    def compute_percentile_ranks(self) -> Array:
        return 100 * (self.lower_counts + self.tie_counts / 2) / self.negative_counts

    def compute_hits(self, cutoff: int = _DEFAULT_CUTOFF) -> Array:
        """Return each hit's probability in percent, for the baskets with a context."""
        higher_counts = self.negative_counts - self.lower_counts - self.tie_counts
        hit_probs = ((cutoff - higher_counts) / (self.tie_counts + 1)).clip(0, 1)
        return 100 * hit_probs[self.has_context]


def _compute_mean(values: Array) -> float:
    return float(values.mean()) if len(values) else np.nan


def model_ranker(model: ScorableModel) -> Ranker:
    """Create the ranker that ``model.recommend`` uses.

    A model that has only ``log_prob`` ranks by the probability of the basket with the item added.

    Parameters
    ----------
    model
        A model of this package, or any object with ``items`` and ``log_prob``.

    Returns
    -------
    Ranker
        The ``ranker`` argument of the ranking metrics.
    """
    adapted_model = adapt_model(model)
    return Ranker(adapted_model._labels, adapted_model._score_next_items)


def mean_percentile_rank(baskets: BasketsLike, ranker: Ranker, rng: Seed = 0) -> float:
    """Compute the mean percentile rank (MPR) of one random held-out item per basket.

    The item is ranked among all items outside the remainder of its basket. Baskets of one item are
    ranked with no context. At most 5,000 random baskets are used.

    Parameters
    ----------
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    ranker
        The result of ``model_ranker``, ``popularity_ranker`` or ``cooccurrence_ranker``.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.

    Returns
    -------
    float
        100 for a perfect ranking, 50 for a random one, and NaN if no basket can be ranked.
    """
    return _compute_mean(rank_held_out_items(baskets, ranker, rng).compute_percentile_ranks())


def hit_rate(
    baskets: BasketsLike, ranker: Ranker, top: int = _DEFAULT_CUTOFF, rng: Seed = 0
) -> float:
    """Compute how often a held-out item is among the ``top`` highest-ranked items.

    It holds out the same items as ``mean_percentile_rank``, but counts only baskets of two or more
    items. Ties contribute their expected value under random tie-breaking.

    Parameters
    ----------
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    ranker
        The result of ``model_ranker``, ``popularity_ranker`` or ``cooccurrence_ranker``.
    top
        The rank cutoff.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.

    Returns
    -------
    float
        The hit rate, in percent.
    """
    cutoff = check_integer(top, "top", 1)
    return _compute_mean(rank_held_out_items(baskets, ranker, rng).compute_hits(cutoff))


def ranking_scores(baskets: BasketsLike, ranker: Ranker, rng: Seed = 0) -> dict[str, float]:
    """Compute the mean percentile rank and the hit rate in one pass.

    Parameters
    ----------
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    ranker
        The result of ``model_ranker``, ``popularity_ranker`` or ``cooccurrence_ranker``.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.

    Returns
    -------
    dict
        ``mean_percentile_rank`` and the top-10 ``hit_rate``.
    """
    ranks = rank_held_out_items(baskets, ranker, rng)
    return {
        "mean_percentile_rank": _compute_mean(ranks.compute_percentile_ranks()),
        "hit_rate": _compute_mean(ranks.compute_hits()),
    }


def half_basket_recall(
    baskets: BasketsLike, ranker: Ranker, top: int = _DEFAULT_CUTOFF, rng: Seed = 0
) -> float:
    """Compute the recall at ``top`` with half of each basket, rounded down, held out.

    Parameters
    ----------
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    ranker
        The result of ``model_ranker``, ``popularity_ranker`` or ``cooccurrence_ranker``.
    top
        The rank cutoff.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.

    Returns
    -------
    float
        The mean over baskets of hits / min(``top``, number of held-out items), in percent.
    """
    cutoff = check_integer(top, "top", 1)
    generator = np.random.default_rng(rng)
    sets = _sample_rankable_sets(_check_ranking_inputs(baskets, ranker), 2, generator)
    context_sets, held_out_sets = _split_in_half(sets, generator)
    recalls: list[float] = []
    for batch in split_batches(len(sets), len(ranker.labels), MAX_SCORE_ENTRIES):
        batch_scores = _score_candidates(context_sets.take(batch), ranker)
        for scores, held_out_items in zip(batch_scores, held_out_sets.take(batch), strict=True):
            hit_count = _count_hits(scores, held_out_items, cutoff)
            recalls.append(100 * hit_count / min(len(held_out_items), cutoff))
    return _compute_mean(np.array(recalls))


def _split_in_half(sets: Sets, rng: np.random.Generator) -> tuple[Sets, Sets]:
    """Split each of ``sets`` at random, and return the context sets and the held-out sets."""
    shuffled_items = sets.indices[np.lexsort((rng.random(len(sets.indices)), sets.rows))]
    held_out_sizes = sets.sizes // 2
    is_held_out = np.arange(len(shuffled_items)) < (sets.offsets[:-1] + held_out_sizes)[sets.rows]
    context_sets = Sets.from_unsorted(shuffled_items[~is_held_out], sets.sizes - held_out_sizes)
    return context_sets, Sets.from_unsorted(shuffled_items[is_held_out], held_out_sizes)


def _count_hits(scores: Array, target_items: Array, cutoff: int) -> float:
    """Return the expected number of ``target_items`` within ``cutoff``; ties break at random."""
    candidate_scores = scores[~np.isnan(scores)]
    target_scores = scores[target_items]
    cutoff = min(cutoff, len(candidate_scores))
    if cutoff == 0:
        return 0.0
    threshold = np.partition(candidate_scores, -cutoff)[-cutoff]
    remaining_rank_count = cutoff - np.count_nonzero(candidate_scores > threshold)
    tie_hit_prob = remaining_rank_count / np.count_nonzero(candidate_scores == threshold)
    tie_count = np.count_nonzero(target_scores == threshold)
    return np.count_nonzero(target_scores > threshold) + tie_hit_prob * tie_count


def rank_held_out_items(baskets: BasketsLike, ranker: Ranker, rng: Seed) -> _HeldOutRanks:
    """Hold out one random item of each basket, and rank it given the others."""
    generator = np.random.default_rng(rng)
    sets = _sample_rankable_sets(_check_ranking_inputs(baskets, ranker), 1, generator)
    n = len(ranker.labels)
    held_out_offsets = sets.offsets[:-1] + generator.integers(sets.sizes)
    context_sets = Sets.from_sizes(np.delete(sets.indices, held_out_offsets), sets.sizes - 1)
    held_out_items = sets.indices[held_out_offsets]
    lower_counts = np.zeros(len(sets))
    tie_counts = np.zeros(len(sets))
    for batch in split_batches(len(sets), n, MAX_SCORE_ENTRIES):
        scores = _score_candidates(context_sets.take(batch), ranker)
        held_out_scores = scores[np.arange(len(scores)), held_out_items[batch], None]
        lower_counts[batch] = (scores < held_out_scores).sum(axis=1)
        tie_counts[batch] = (scores == held_out_scores).sum(axis=1) - 1
    return _HeldOutRanks(n - sets.sizes, lower_counts, tie_counts.clip(0), context_sets.sizes > 0)


def _check_ranking_inputs(baskets: BasketsLike, ranker: Ranker) -> Baskets:
    """Validate ``ranker``, and return ``baskets`` encoded with its labels."""
    if not isinstance(ranker, Ranker):
        raise ValueError(
            "ranker must be a Ranker from model_ranker, popularity_ranker or cooccurrence_ranker, "
            f"got {type(ranker).__name__}"
        )
    return check_baskets(baskets, "rank", ranker.labels)


def _sample_rankable_sets(baskets: Baskets, min_size: int, rng: np.random.Generator) -> Sets:
    """Sample baskets that have at least ``min_size`` items and at least one negative."""
    is_rankable = (baskets.sizes >= min_size) & (baskets.sizes < len(baskets.items))
    row_indices = rng.permutation(np.flatnonzero(is_rankable))[:_MAX_EVALUATED_BASKETS]
    return baskets._sets.take(row_indices)


def _score_candidates(context_sets: Sets, ranker: Ranker) -> Array:
    """Return scores as baskets × items, with NaN for the items in ``context_sets``."""
    scores = np.array(ranker.scores(context_sets), dtype=float)
    scores[context_sets.rows, context_sets.indices] = np.nan
    return scores

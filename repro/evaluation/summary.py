"""``score``: the likelihood and ranking metrics in one call."""

from repro.data.conversion import BasketsLike, check_baskets
from repro.data.unknown_items import filter_unknown_items
from repro.evaluation.likelihood import auc, kl_divergence, log_likelihood
from repro.evaluation.ranking import model_ranker, ranking_scores
from repro.models.external_model import ScorableModel, adapt_model
from repro.numerics.arrays import Seed


def score(
    data: BasketsLike, model: ScorableModel, rng: Seed = 0, *, drop_unknown: bool = False
) -> dict[str, float]:
    """Compute the metrics of ``model`` on ``data``; docs/own-data.md defines them.

    Parameters
    ----------
    data
        Held-out baskets.
    model
        A model of this package, or any object with ``items`` and ``log_prob``.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.
    drop_unknown
        Whether to drop and count the items that are not in ``model.items``. Otherwise they raise
        an error.

    Returns
    -------
    dict
        ``log_likelihood``, ``kl``, ``mean_percentile_rank``, ``hit_rate`` and ``auc``. With
        ``drop_unknown``, also ``unknown_items`` and ``unknown_occurrences``.
    """
    filtered_input = filter_unknown_items(data, adapt_model(model)._labels, drop_unknown)
    baskets = check_baskets(filtered_input.baskets, "score")
    return {
        "log_likelihood": log_likelihood(baskets, model),
        "kl": kl_divergence(baskets, model),
        **ranking_scores(baskets, model_ranker(model), rng),
        "auc": auc(baskets, model, rng),
        **(filtered_input.unknown_counts if drop_unknown else {}),
    }

"""Evaluation metrics: KL divergence, log-likelihood and ranking metrics, with baselines.

``model`` is a model of this package, or any object with ``items`` and ``log_prob``.
"""

from repro.evaluation.baselines import (
    cooccurrence_ranker,
    ease_ranker,
    independent_baseline,
    popularity_ranker,
)
from repro.evaluation.likelihood import auc, kl_divergence, log_likelihood
from repro.evaluation.ranking import (
    Ranker,
    half_basket_recall,
    hit_rate,
    mean_percentile_rank,
    model_ranker,
    ranking_scores,
)
from repro.evaluation.summary import score

__all__ = [
    "Ranker",
    "auc",
    "cooccurrence_ranker",
    "ease_ranker",
    "half_basket_recall",
    "hit_rate",
    "independent_baseline",
    "kl_divergence",
    "log_likelihood",
    "mean_percentile_rank",
    "model_ranker",
    "popularity_ranker",
    "ranking_scores",
    "score",
]

"""Metrics that are computed from the log-probabilities of baskets."""

import numbers
from collections.abc import Mapping

import numpy as np

from repro.data.conversion import BasketsLike, check_baskets
from repro.data.weighted_subsets import encode_distribution
from repro.models.external_model import ScorableModel, adapt_model
from repro.numerics.arrays import Seed
from repro.numerics.subsets import Sets


def kl_divergence(data: BasketsLike, model: ScorableModel) -> float:
    """Compute the Kullback–Leibler divergence D(q ‖ model), where q is given by ``data``.

    Parameters
    ----------
    data
        Baskets, whose empirical distribution is q, or a dict from subsets to probabilities.
    model
        A model of this package, or any object with ``items`` and ``log_prob``.

    Returns
    -------
    float
        The divergence in bits. It is infinite if a subset in the support of q has probability 0.

    Examples
    --------
    >>> import repro
    >>> model = repro.DPP.from_marginal([[0.5, 0.5], [0.5, 0.5]], ["tea", "coffee"])
    >>> round(repro.kl_divergence([["tea"]], model), 6)
    1.0
    """
    adapted_model = adapt_model(model)
    if isinstance(data, Mapping) and any(map(_is_fraction, data.values())):
        sets, target_probs = encode_distribution(data, adapted_model._labels)
    else:
        sets, counts = check_baskets(data, "score", adapted_model._labels)._distinct_counts
        target_probs = counts / counts.sum()
    log_ratios = np.log(target_probs) - adapted_model._log_prob_sets(sets)
    return float(target_probs @ log_ratios / np.log(2))


def _is_fraction(value: object) -> bool:
    return isinstance(value, numbers.Real) and not float(value).is_integer()


def log_likelihood(data: BasketsLike, model: ScorableModel) -> float:
    """Compute the mean log-probability of the baskets in ``data``.

    Parameters
    ----------
    data
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    model
        A model of this package, or any object with ``items`` and ``log_prob``.

    Returns
    -------
    float
        The log-likelihood, in nats per basket.
    """
    adapted_model = adapt_model(model)
    sets, counts = check_baskets(data, "score", adapted_model._labels)._distinct_counts
    return float(counts @ adapted_model._log_prob_sets(sets) / counts.sum())


def auc(baskets: BasketsLike, model: ScorableModel, rng: Seed = 0) -> float:
    """Compute how often a basket is more probable than a uniformly random subset of its size.

    Parameters
    ----------
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    model
        A model of this package, or any object with ``items`` and ``log_prob``.
    rng
        A seed, a NumPy ``Generator``, or None for an unseeded generator.

    Returns
    -------
    float
        The paired estimate of the area under the ROC curve, from 0 to 1. A tie counts as 1/2.
    """
    generator = np.random.default_rng(rng)
    adapted_model = adapt_model(model)
    sets = check_baskets(baskets, "score", adapted_model._labels)._sets
    n = len(adapted_model._labels)
    random_subsets = [generator.choice(n, size, replace=False) for size in sets.sizes]
    negative_sets = Sets.from_unsorted(np.concatenate(random_subsets), sets.sizes)
    positive_log_probs = adapted_model._log_prob_sets(sets)
    negative_log_probs = adapted_model._log_prob_sets(negative_sets)
    is_tie = np.isclose(positive_log_probs, negative_log_probs, rtol=1e-12)
    return float(np.mean(np.where(is_tie, 0.5, positive_log_probs > negative_log_probs)))

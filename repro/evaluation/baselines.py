"""Baselines: independent items, popularity, co-occurrence and EASE."""

import numpy as np
lazy from scipy import linalg

from repro.data.conversion import BasketsLike, check_baskets
from repro.evaluation.cooccurrence import ConditionalFrequencies
from repro.evaluation.ranking import Ranker
from repro.kernels.independent import IndependentKernel
from repro.models.dpp import DPP
from repro.models.process import MAX_MATRIX_ITEMS
from repro.numerics.arrays import Array
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_nonnegative


def independent_baseline(train: BasketsLike) -> DPP:
    """Fit a model of independent items, with their smoothed frequencies as probabilities.

    Parameters
    ----------
    train
        The training data: ``Baskets``, or any input that it accepts, such as lists of labels.

    Returns
    -------
    DPP
        A DPP with a diagonal kernel, which ranks items by popularity.
    """
    train = check_baskets(train, "count")
    kernel = IndependentKernel.from_probabilities(train._smoothed_frequencies)
    return DPP._from_kernels([kernel], np.zeros(1), train._labels)


def popularity_ranker(train: BasketsLike) -> Ranker:
    """Rank items by their frequency in ``train``.

    Parameters
    ----------
    train
        The training data: ``Baskets``, or any input that it accepts, such as lists of labels.

    Returns
    -------
    Ranker
        The ``ranker`` argument of the ranking metrics.
    """
    train = check_baskets(train, "count")
    frequencies = train.frequencies
    return Ranker(train._labels, lambda context_sets: np.tile(frequencies, (len(context_sets), 1)))


def cooccurrence_ranker(train: BasketsLike) -> Ranker:
    """Rank an item by Σ P(item | j) over the basket's items j, with popularity breaking ties.

    Parameters
    ----------
    train
        The training data: ``Baskets``, or any input that it accepts, such as lists of labels.

    Returns
    -------
    Ranker
        The ``ranker`` argument of the ranking metrics.
    """
    train = check_baskets(train, "count")
    conditional_frequencies = ConditionalFrequencies(train)

    def compute_scores(context_sets: Sets) -> Array:
        return conditional_frequencies.sum_rows(context_sets) + 1e-9 * train.frequencies

    return Ranker(train._labels, compute_scores)


def ease_ranker(train: BasketsLike, ridge: float = 100.0) -> Ranker:
    """Rank items by EASE (Steck, 2019): a ridge regression of each item on all the others.

    Parameters
    ----------
    train
        The training data: ``Baskets``, or any input that it accepts, with at most 20,000 items.
    ridge
        The positive L2 penalty, which should be chosen on validation data.

    Returns
    -------
    Ranker
        The ``ranker`` argument of the ranking metrics. Popularity breaks ties.
    """
    train = check_baskets(train, "count")
    n = len(train.items)
    check_nonnegative(ridge, "ridge")
    if not ridge or n > MAX_MATRIX_ITEMS:
        raise ValueError(
            f"ease_ranker needs ridge > 0 and at most {MAX_MATRIX_ITEMS:,} items, got "
            f"ridge={ridge!r} and {n:,} items"
        )
    incidence = train._sets.to_sparse(n)
    gram_matrix = (incidence.T @ incidence).toarray()
    gram_matrix[np.diag_indices(n)] += ridge
    coefficients = linalg.inv(gram_matrix, overwrite_a=True, assume_a="pos")
    coefficients /= -coefficients.diagonal().copy()
    coefficients = np.ascontiguousarray(coefficients)
    tie_breakers = 1e-9 * train.frequencies

    def compute_scores(context_sets: Sets) -> Array:
        return context_sets.to_sparse(n) @ coefficients + tie_breakers

    return Ranker(train._labels, compute_scores)

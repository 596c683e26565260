"""Theorems 1 to 3: bounds on the number of components that represent a distribution."""

from collections.abc import Iterable

import numpy as np

from repro.data.labels import Item, Labels
from repro.data.weighted_subsets import SubsetValues, encode_distribution
from repro.kernels.independent import IndependentKernel
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array, log
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_integer
from repro.theory.mixture_builder import build_mixture, check_mixture_size

MAX_HARD_DISTRIBUTION_ITEMS = 5_000


def exact_mixture[SubsetKey: Iterable[Item]](
    q: SubsetValues[SubsetKey], items: Iterable[Item]
) -> Mixture:
    """Represent ``q`` exactly with at most 2ⁿ⁻¹ diagonal components (Theorem 1).

    Each component fixes all items but the last, which it includes with its conditional probability.

    Parameters
    ----------
    q
        A dict from tuples of items to their probabilities.
    items
        The labels of all the items.

    Returns
    -------
    Mixture
        A model whose distribution is exactly ``q``.

    Examples
    --------
    >>> import repro
    >>> q = {(): 0.5, ("a", "b"): 0.5}
    >>> repro.theory.exact_mixture(q, "ab").size_distribution().round(3)
    array([0.5, 0. , 0.5])
    """
    labels = Labels(items)
    n = len(labels)
    sets, probs = _check_distribution(q, labels)
    patterns, pattern_indices = _find_prefix_patterns(sets, n - 1, n)
    has_last_item = sets.sum_values(np.arange(n) == n - 1)
    inclusion_probs = np.bincount(pattern_indices, probs * has_last_item)
    exclusion_probs = np.bincount(pattern_indices, probs * (1 - has_last_item))
    last_item_logits = log(inclusion_probs) - log(exclusion_probs)
    logits = np.column_stack([np.where(patterns, np.inf, -np.inf), last_item_logits])
    log_masses = np.log(inclusion_probs + exclusion_probs)
    return build_mixture(map(IndependentKernel, logits), log_masses, labels)


def hard_distribution(n: int) -> dict[tuple[int, ...], float]:
    """Return a distribution on 0..n−1 that needs ⌊n/2⌋ + 1 symmetric components (Theorem 2).

    Parameters
    ----------
    n
        The number of items.

    Returns
    -------
    dict
        A dict from tuples of items to their probabilities.
    """
    if check_integer(n, "n", 1) > MAX_HARD_DISTRIBUTION_ITEMS:
        raise ValueError(f"n must be at most {MAX_HARD_DISTRIBUTION_ITEMS:,}, got {n:,}")
    all_items = tuple(range(n))
    return {all_items[start:]: 1 / (n // 2 + 1) for start in range(0, n + 1, 2)}


def approximation_bound(n: int, components: int, epsilon: float = 0.0) -> float:
    """Return Theorem 3's bound on the KL divergence, in bits: n − min(⌊log₂ t⌋, n) + ε.

    Parameters
    ----------
    n
        The number of items.
    components
        The number t of components.
    epsilon
        The additional divergence ε, in bits, if every component must be an L-ensemble.

    Returns
    -------
    float
        The bound.
    """
    if not 0 <= epsilon < np.inf:
        raise ValueError(f"epsilon must be a finite number of at least 0, got {epsilon!r}")
    return n - _count_fixed_items(check_integer(n, "n"), components) + epsilon


def approximate_mixture[SubsetKey: Iterable[Item]](
    q: SubsetValues[SubsetKey], items: Iterable[Item], components: int, epsilon: float | None = None
) -> Mixture:
    """Approximate ``q`` within ``approximation_bound`` by a mixture of diagonal DPPs (Theorem 3).

    The first m = min(⌊log₂ t⌋, n) items have their joint distribution under ``q``, and the others
    are independent Bernoulli(½) variables.

    Parameters
    ----------
    q
        A dict from tuples of items to their probabilities.
    items
        The labels of all the items.
    components
        The maximum number t of components.
    epsilon
        If given, every component is an L-ensemble, which adds at most ε bits of divergence. By
        default the components have exact marginal kernels, and need not have an L.

    Returns
    -------
    Mixture
        The approximation.
    """
    labels = Labels(items)
    n = len(labels)
    sets, probs = _check_distribution(q, labels)
    m = _count_fixed_items(n, components)
    inclusion_logit = np.inf
    if epsilon is not None:
        if not 0 < epsilon < np.inf:
            raise ValueError(
                "epsilon must be a finite positive number, or None for exact marginal kernels, "
                f"got {epsilon!r}"
            )
        exponent = np.log(2) * epsilon / max(m, 1)
        inclusion_logit = -exponent - np.log(-np.expm1(-exponent))  # log(1 / (2^(ε/m) − 1))
    patterns, pattern_indices = _find_prefix_patterns(sets, m, n)
    logits = np.pad(np.where(patterns, inclusion_logit, -np.inf), [(0, 0), (0, n - m)])
    log_masses = np.log(np.bincount(pattern_indices, probs))
    return build_mixture(map(IndependentKernel, logits), log_masses, labels)


def _count_fixed_items(n: int, component_count: int) -> int:
    """Return m = min(⌊log₂ t⌋, n), where t is ``component_count``."""
    return min(check_integer(component_count, "components", 1).bit_length() - 1, n)


def _check_distribution[SubsetKey: Iterable[Item]](
    q: SubsetValues[SubsetKey], labels: Labels
) -> tuple[Sets, Array]:
    """Validate ``q``, and return its sets and their probabilities."""
    if not len(labels):
        raise ValueError("items must contain at least one label, got 0 labels")
    return encode_distribution(q, labels)


def _find_prefix_patterns(sets: Sets, m: int, n: int) -> tuple[Array, Array]:
    """Return the distinct masks of ``sets`` on the first ``m`` items, and each set's mask index."""
    index_by_pattern: dict[bytes, int] = {}
    prefixes = sets.restrict(np.arange(m), n)
    pattern_indices = np.array(
        [
            index_by_pattern.setdefault(prefix.tobytes(), len(index_by_pattern))
            for prefix in prefixes
        ]
    )
    check_mixture_size(len(index_by_pattern), n)
    first_rows = np.unique(pattern_indices, return_index=True)[1]
    return prefixes.take(first_rows).to_mask(m), pattern_indices

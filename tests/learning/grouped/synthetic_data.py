"""Synthetic baskets whose items form groups."""

import numpy as np

import repro


def create_bundle_baskets(basket_count, rng, n=60):
    """Return baskets of product bundles of 3 items, each included with probability 0.15.

    Each item's indicator is then flipped with probability 0.01.
    """
    indicators = np.repeat(rng.random((basket_count, n // 3)) < 0.15, 3, axis=1)
    return repro.Baskets(indicators ^ (rng.random((basket_count, n)) < 0.01))


def create_bundle_splits():
    """Return 2,000 training baskets and 500 test baskets."""
    return create_bundle_baskets(2500, np.random.default_rng(0)).split(0.2, rng=0)

"""Synthetic baskets on which a mixture has poor local optima."""

import numpy as np

import repro


def create_clustered_baskets():
    """Return baskets from 5 clusters of 10 items. Merging two costs 1.2 nats per basket."""
    rng = np.random.default_rng(0)
    is_cluster_item = np.arange(50) // 10 == rng.integers(5, size=1500)[:, None]
    matrix = rng.random((1500, 50)) < np.where(is_cluster_item, 0.5, 0.01)
    return repro.Baskets([np.flatnonzero(row).tolist() for row in matrix if row.any()])

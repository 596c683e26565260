"""Synthetic baskets with known segments."""

import numpy as np

import repro

ITEMS_PER_SEGMENT = 8
ITEM_COUNT = 40


def sample_planted_segments(segment_count, basket_count, seed):
    """Return baskets and their true segments. Each segment has a block of frequent items."""
    rng = np.random.default_rng(seed)
    true_segments = rng.integers(segment_count, size=basket_count)
    item_probs = np.full((segment_count, ITEM_COUNT), 0.02)
    for segment in range(segment_count):
        item_probs[segment, ITEMS_PER_SEGMENT * segment : ITEMS_PER_SEGMENT * (segment + 1)] = 0.5
    indicators = rng.random((basket_count, ITEM_COUNT)) < item_probs[true_segments]
    return repro.Baskets(indicators), true_segments

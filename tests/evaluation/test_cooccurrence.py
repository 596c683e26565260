"""The co-occurrence baseline has the scores of the full matrix, in bounded memory."""

import tracemalloc

import numpy as np
import pytest

import repro
from repro.evaluation import cooccurrence, cooccurrence_ranker


@pytest.mark.parametrize("max_stored_entries", [0, 200, 10_000])
def test_cooccurrence_ranker_matches_the_dense_formula(monkeypatch, max_stored_entries):
    monkeypatch.setattr(cooccurrence, "MAX_STORED_ENTRIES", max_stored_entries)
    matrix = np.random.default_rng(0).random((80, 30)) < np.linspace(0, 0.4, 30)
    train, queries = matrix[:60].astype(float), matrix[60:]
    conditional_probs = train.T @ train / train.sum(axis=0).clip(1)[:, None]
    expected = queries @ conditional_probs + 1e-9 * train.mean(axis=0)
    scores = cooccurrence_ranker(matrix[:60]).scores(repro.Baskets(queries)._sets)
    np.testing.assert_allclose(scores, expected, rtol=1e-14)


def test_cooccurrence_ranker_bounds_memory_with_a_basket_of_20000_items():
    train = repro.Baskets([[index, index + 1] for index in range(2000)] + [range(20_000)])
    queries = repro.Baskets([range(17_000, 20_000), [5]], train.items)._sets
    tracemalloc.start()
    try:
        scores = cooccurrence_ranker(train).scores(queries)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak_bytes < 6e8  # the full matrix takes 4.8 GB
    np.testing.assert_allclose([scores[0, 0], scores[1, 6]], [3000, 2 / 3])

"""EASE against its definition."""

import numpy as np
import pytest

import repro
from repro.evaluation import ease_ranker


def test_ease_ranker_scores_are_ridge_regressions_on_the_other_items():
    mask = np.random.default_rng(0).random((40, 5)) < 0.4
    baskets = repro.Baskets(mask)
    scores = ease_ranker(baskets, ridge=3.0).scores(baskets._sets)
    for item in range(5):
        X, is_absent = 1.0 * np.delete(mask, item, axis=1), ~mask[:, item]
        predictions = X @ np.linalg.solve(X.T @ X + 3 * np.eye(4), X.T @ mask[:, item])
        np.testing.assert_allclose(scores[is_absent, item], predictions[is_absent], atol=1e-8)


def test_ease_ranker_rejects_a_zero_ridge():
    with pytest.raises(ValueError, match="needs ridge > 0"):
        ease_ranker([["a"]], ridge=0)

"""The ranking metrics against ``recommend`` and against known values."""

import numpy as np
import pytest

import repro
from repro import evaluation
from tests.models.named_model import create_named_model
from tests.oracles.enumeration import list_subsets


def test_hit_rate_and_half_basket_recall_match_recommend():
    model = create_named_model()
    table = model.recommend([[item] for item in model.items], top=1)
    top_item = dict(zip(model.items, table["item"], strict=True))
    ranker = evaluation.model_ranker(model)
    expected_rates = set()
    for i, j in [pair for pair in list_subsets(model.items) if len(pair) == 2]:
        # Each item of the pair is held out with probability ½.
        expected = 50 * (top_item[i] == j) + 50 * (top_item[j] == i)
        for metric in evaluation.hit_rate, evaluation.half_basket_recall:
            assert metric([[i, j]] * 2000, ranker, top=1) == pytest.approx(expected, abs=4)
        expected_rates.add(expected)
    assert len(expected_rates) > 1


def test_half_basket_recall_averages_ties_and_excludes_observed_items():
    baskets = repro.Baskets([[0, 1, 2, 3]], items=range(12))
    constant_ranker = evaluation.Ranker(baskets._labels, lambda sets: np.zeros((len(sets), 12)))
    assert evaluation.half_basket_recall(baskets, constant_ranker, top=5) == pytest.approx(50)
    assert evaluation.half_basket_recall(baskets, evaluation.popularity_ranker(baskets), 2) == 100

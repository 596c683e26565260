"""``score``, ``kl_divergence`` and the ranking metrics, on examples with closed-form values."""

from collections import Counter

import numpy as np
import pytest

import repro
from repro import DPP, evaluation
from tests.oracles.enumeration import create_example


def test_score_matches_closed_form_for_independent_items():
    model = DPP.from_marginal(np.diag([0.8, 0.5, 0.2]), "abc")
    scores = repro.score([["a"], ["b"], ["b"], ["b"]], model)
    assert scores["log_likelihood"] == pytest.approx((np.log(0.32) + 3 * np.log(0.08)) / 4)
    assert scores["kl"] == pytest.approx(0.25 * np.log2(0.25 / 0.32) + 0.75 * np.log2(0.75 / 0.08))
    assert scores["mean_percentile_rank"] == pytest.approx((100 + 3 * 50) / 4)
    assert repro.score([["a"]] * 3000, model)["auc"] == pytest.approx(2 / 3 + 1 / 6, abs=0.02)


def test_hit_rate_skips_singletons_and_averages_over_ties():
    ranker = evaluation.model_ranker(DPP.from_marginal(np.diag([0.8, 0.7, 0.2, 0.2, 0.2]), "abcde"))
    assert evaluation.hit_rate([["a", "b"], ["e"]], ranker, top=1) == 100
    # Whether c or d is held out, a and b rank first, and the held-out item ties with e for rank 3.
    assert [evaluation.hit_rate([["c", "d"]], ranker, k) for k in (2, 3, 4)] == [0, 50, 100]
    assert np.isnan(evaluation.hit_rate([["a"], []], ranker))
    uniform_model = DPP.from_likelihood(np.eye(41))
    assert repro.score([[0, 1]], uniform_model)["hit_rate"] == 25


def test_score_of_uniform_model_equals_random_baseline():
    scores = repro.score([[0, 1], [2], []], DPP.from_likelihood(np.eye(5)))
    assert (scores["mean_percentile_rank"], scores["auc"]) == (50, 0.5)


def test_cooccurrence_ranker_uses_context_and_popularity_ranker_does_not():
    baskets = repro.Baskets([["a", "b"]] * 30 + [["c", "d"]] * 10)
    assert evaluation.mean_percentile_rank(baskets, evaluation.cooccurrence_ranker(baskets)) == 100
    assert evaluation.mean_percentile_rank(baskets, evaluation.popularity_ranker(baskets)) == 75


def test_log_likelihood_and_kl_divergence_match_items_by_label():
    model = create_example("L", 3, 0)[0]
    subsets = [["item 1"], ["item 1", "item 2"]]
    baskets = repro.Baskets(subsets, items=["unused", "item 1", "item 2"])
    expected = model.log_prob(subsets).mean()
    assert evaluation.log_likelihood(baskets, model) == pytest.approx(expected)
    pmf = {basket: count / 2 for basket, count in Counter(baskets).items()}
    assert repro.kl_divergence(baskets, model) == pytest.approx(repro.kl_divergence(pmf, model))


def test_rankers_match_items_by_label():
    model = DPP.from_marginal(np.diag([0.9, 0.1, 0.1]), "abc")
    train = [["a"], ["a"], ["a", "b"], ["c"]]
    test = repro.Baskets([["a"]] * 3, items="cba")
    rankers = [
        evaluation.model_ranker(model),
        evaluation.model_ranker(evaluation.independent_baseline(train)),
        evaluation.popularity_ranker(train),
        evaluation.cooccurrence_ranker(train),
    ]
    for baskets in test, list(test):
        assert [evaluation.mean_percentile_rank(baskets, ranker) for ranker in rankers] == [100] * 4
    assert repro.score(test, model)["mean_percentile_rank"] == 100

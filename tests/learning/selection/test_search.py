"""The candidates that ``select`` searches and returns."""

import numpy as np
import pytest

import repro
from tests.learning.example_data import create_true_mixture, sample_baskets


@pytest.fixture(scope="module")
def baskets():
    return sample_baskets(create_true_mixture(), 4000)


def test_select_detects_repulsion_and_is_deterministic():
    true_model = repro.DPP.from_factor(np.repeat(np.eye(3), 2, axis=0) * 1.5, 0.02)
    train, test = sample_baskets(true_model, 3000).split(0.5, rng=0)
    selection, repeated_selection = (
        repro.select(train, rng=0, effort=2, folds=1) for _ in range(2)
    )
    assert selection.table == repeated_selection.table
    assert selection.candidates[0].kernel != "diagonal"
    assert repro.kl_divergence(test, selection.model) < repro.kl_divergence(test, true_model) + 0.03


def test_select_returns_best_explicit_candidate(baskets):
    candidates = [repro.Candidate("diagonal", 1), repro.Candidate("symmetric", 2)]
    selection = repro.select(baskets, candidates, rng=0, max_average=np.int64(1))
    assert selection.candidates == (candidates[1],)


def test_select_keeps_fixed_settings(baskets):
    settings = {"kernel": "low-rank", "components": 3, "rank": 2, "penalty": 0.7}
    candidate = repro.select(baskets, rng=0, effort=1, **settings).candidates[0]
    assert {name: getattr(candidate, name) for name in settings} == settings


def test_select_keeps_iteration_limit_for_duplicate_baskets():
    baskets = repro.Baskets([[0, 1, 2], [2, 3, 4], [0, 4, 5]] * 25_000)
    selection = repro.select(baskets, rng=0, kernel="diagonal", components=2, penalty=1)
    assert [candidate.max_iterations for candidate in selection.candidates] == [100]

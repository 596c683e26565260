"""The optima that the protocol "converged" reaches."""

import numpy as np
import pytest

import repro
from tests.learning.example_data import create_true_mixture, sample_baskets
from tests.oracles.enumeration import list_subsets


@pytest.fixture(scope="module")
def true_model():
    return create_true_mixture()


@pytest.fixture(scope="module")
def baskets(true_model):
    return sample_baskets(true_model, 4000)


def test_converged_fit_recovers_true_distribution(true_model, baskets):
    result = repro.fit(baskets, penalty=0, rng=0)
    subsets = list_subsets(true_model.items)
    true_pmf = {subset: np.exp(true_model.log_prob([subset])[0]) for subset in subsets}
    assert repro.kl_divergence(true_pmf, result.model) < 0.01
    assert result.trace[-1] == pytest.approx(repro.kl_divergence(baskets, result.model))
    assert result.trace[-1] < repro.kl_divergence(baskets, true_model)
    assert np.all(np.diff(result.trace) <= 1e-12)
    assert result.stop_reason in ("gradient_norm", "objective_change")
    assert result.model.weights[0] >= result.model.weights[1]


def test_fit_of_one_diagonal_component_returns_item_frequencies(baskets):
    result = repro.fit(baskets, 1, "diagonal", penalty=0)
    np.testing.assert_allclose(result.model.item_probs(), baskets.frequencies, atol=1e-6)
    assert result.stop_reason == "gradient_norm"
    assert result.gradient_norm < 1e-6

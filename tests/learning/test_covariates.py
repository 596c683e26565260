"""``fit_quality``: learning item qualities from features."""

import numpy as np
import pytest

import repro
from repro import DPP
from tests.oracles.enumeration import create_example


@pytest.mark.parametrize("representation", ["L", "factor with diagonal", "nonsymmetric L"])
def test_fit_quality_recovers_theta(representation):
    rng = np.random.default_rng(0)
    theta = np.array([1.0, -0.7, 0.004])
    feature_scales = [1, 1, 100]
    similarity = create_example(representation, 7, 0)[0]
    features = rng.normal(size=(400, 7, 3)) * feature_scales
    qualities = np.exp(features @ theta / 2)
    true_models = [
        DPP.from_likelihood(similarity.likelihood_kernel * np.outer(q, q), similarity.items)
        for q in qualities
    ]
    subsets = [model.sample(1, rng=rng)[0] for model in true_models]
    result = repro.fit_quality(subsets, features, similarity)
    assert np.abs((result.theta - theta) * feature_scales).max() < 0.15
    log_probs = [
        result.model(X, similarity).log_prob([subset])[0]
        for X, subset in zip(features, subsets, strict=True)
    ]
    assert result.log_likelihood == pytest.approx(np.mean(log_probs))
    assert result.gradient_norm < 1e-5


def test_fit_quality_returns_finite_theta_for_separable_data():
    result = repro.fit_quality([[0]] * 5, [[[1.0], [-1.0]]] * 5, DPP.from_likelihood(np.eye(2)))
    assert 3 < result.theta[0] < 20


def test_fit_quality_rejects_subset_with_zero_probability():
    with pytest.raises(ValueError, match=r"subsets\[0\] must have a positive probability"):
        repro.fit_quality([[0, 1]], [np.ones((2, 1))], DPP.from_factor(np.ones((2, 1))))

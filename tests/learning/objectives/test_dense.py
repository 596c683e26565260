"""``DenseObjective`` against the autograd reference implementation."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import repro
from repro.learning.objectives.autograd_objective import AutogradObjective
from repro.learning.objectives.dense import DenseObjective
from tests.learning.example_data import create_random_kernels
from tests.oracles.enumeration import create_random_baskets, seeds


def assert_objective_matches_autograd(baskets, kernels, is_symmetric, rng, separate_empty, atol):
    """Compare the value and the gradient to ``atol``, and the Hessian-vector product to 1e-9."""
    t = len(kernels)
    point = kernels, np.log(rng.dirichlet(np.ones(t)))
    noise = rng.normal(size=kernels.shape)
    steps = noise + noise.mT * is_symmetric, rng.normal(size=t)
    objective = DenseObjective(baskets, is_symmetric, separate_empty)
    reference = AutogradObjective(baskets, separate_empty)
    evaluations = objective.evaluate(*point), reference.evaluate(*point)
    for actual, expected in zip(*evaluations, strict=True):
        np.testing.assert_allclose(actual, expected, atol=atol)
    hessian_products = (f.compute_hessian_product(*point, *steps) for f in (objective, reference))
    for actual, expected in zip(*hessian_products, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-9)


@pytest.mark.parametrize("is_symmetric", [True, False])
@given(st.integers(1, 12), st.integers(1, 9), seeds)
def test_dense_objective_matches_autograd(is_symmetric, n, t, seed):
    rng = np.random.default_rng(seed)
    baskets = create_random_baskets(n, 60, rng)
    kernels = create_random_kernels(n, t, is_symmetric, rng)
    assert_objective_matches_autograd(
        baskets, kernels, is_symmetric, rng, separate_empty=False, atol=1e-10
    )


@pytest.mark.parametrize("is_symmetric", [True, False])
@given(st.integers(2, 8), st.integers(1, 3), seeds)
def test_dense_objective_with_separate_empty_matches_autograd(is_symmetric, n, t, seed):
    rng = np.random.default_rng(seed)
    baskets = create_random_baskets(n, 60, rng)
    kernels = create_random_kernels(n, t, is_symmetric, rng, scale=1 / n)
    assert_objective_matches_autograd(
        baskets, kernels, is_symmetric, rng, separate_empty=True, atol=1e-9
    )


@pytest.mark.parametrize("is_symmetric", [True, False])
@given(st.integers(1, 12), st.integers(1, 9), seeds)
def test_autograd_objective_equals_kl_divergence_of_model(is_symmetric, n, t, seed):
    rng = np.random.default_rng(seed)
    baskets = create_random_baskets(n, 60, rng)
    kernels = create_random_kernels(n, t, is_symmetric, rng)
    weights = rng.dirichlet(np.ones(t))
    model = repro.Mixture([repro.DPP.from_likelihood(L) for L in kernels], weights)
    evaluation = AutogradObjective(baskets).evaluate(kernels, np.log(weights))
    assert evaluation.kl == pytest.approx(repro.kl_divergence(baskets, model))


@pytest.mark.parametrize("t", [2, 5])
def test_weight_gradient_keeps_relative_precision_for_near_zero_weights(t):
    """In the paper's runs, weights recover from far below machine epsilon."""
    baskets = create_random_baskets(4, 50, np.random.default_rng(0))
    kernels = np.arange(1, t + 1)[:, None, None] * np.eye(4)
    log_weights = np.linspace(0.0, -300.0, t)
    actual = DenseObjective(baskets, True).evaluate(kernels, log_weights)
    expected = AutogradObjective(baskets).evaluate(kernels, log_weights)
    np.testing.assert_allclose(actual.grad_log_weights, expected.grad_log_weights, rtol=1e-9)

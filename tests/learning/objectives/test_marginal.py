"""``MarginalObjective`` against cofactor expansions, which are exact for singular matrices too."""

from itertools import permutations

import autograd.numpy as anp
import numpy as np
import pytest
from autograd import make_hvp, value_and_grad
from hypothesis import given
from hypothesis import strategies as st

import repro
from repro.learning.objectives.autograd_objective import AutogradMarginalObjective
from repro.learning.objectives.empirical_distribution import estimate_empty_prob
from repro.learning.objectives.marginal import MarginalObjective
from tests.oracles.enumeration import create_random_baskets, seeds


def compute_leibniz_determinants(matrices):
    """Sum over permutations, so that autograd differentiates a polynomial."""
    n = matrices.shape[-1]
    columns = np.array(list(permutations(range(n))))
    entries = matrices[..., np.arange(n), columns]
    products = np.linalg.det(np.eye(n)[columns]).round()
    for row in range(n):
        products = products * entries[..., row]
    return anp.sum(products, axis=-1)


def compute_polynomial_kl(kernels, log_weights, baskets, separate_empty):
    sets, counts = baskets._distinct_counts
    identity, q = np.eye(len(baskets.items)), counts / len(baskets)
    is_absent = ~sets.to_mask(len(identity))
    determinants = compute_leibniz_determinants(kernels[:, None] - is_absent[:, None] * identity)
    probs = determinants * (-1.0) ** is_absent.sum(axis=1)
    weights = anp.exp(log_weights)
    if not separate_empty:
        return anp.dot(q, anp.log2(q / anp.dot(weights, probs)))
    empty_prob = estimate_empty_prob(baskets)
    weights = weights * (1 - empty_prob) / (1 - compute_leibniz_determinants(identity - kernels))
    mixture_probs = anp.where(sets.sizes == 0, empty_prob, anp.dot(weights, probs))
    return anp.dot(q, anp.log2(q / mixture_probs))


def create_boundary_kernel(n, is_symmetric, offset, rng):
    """Return a K with singular values of I − 2K at 1 − ``offset``, and sometimes a fixed item."""
    U, V = np.linalg.qr(rng.normal(size=(2, n, n)))[0]
    if rng.random() < 0.4:
        U[0], U[:, 0], U[0, 0] = 0, 0, 1
        U[1:, 1:] = np.linalg.qr(rng.normal(size=(n - 1, n - 1)))[0]
    values = np.where(rng.random(n) < 0.7, rng.choice([-1, 1, 1], n), rng.uniform(-1, 1, n))
    values[-1] = rng.uniform(-1, 0.9)
    right_factor = U if is_symmetric or rng.random() < 0.5 else V
    kernel = (np.eye(n) - (1 - offset) * (U * values) @ right_factor.T) / 2
    return (kernel + kernel.T) / 2 if is_symmetric else kernel


def create_steps(kernels, is_symmetric, rng):
    kernel_steps = rng.normal(size=kernels.shape)
    return kernel_steps + is_symmetric * kernel_steps.mT, rng.normal(size=len(kernels))


@pytest.mark.parametrize("offset", [0, 1e-14, 1e-9, 1e-5])
@pytest.mark.parametrize("is_symmetric", [True, False])
@given(st.integers(1, 5), st.booleans(), seeds)
def test_marginal_objective_is_exact_at_eigenvalues_0_and_1(
    is_symmetric, offset, n, separate_empty, seed
):
    rng = np.random.default_rng(seed)
    baskets = repro.Baskets([*create_random_baskets(n, 80, rng), [0]], range(n))
    boundary_kernels = [create_boundary_kernel(n, is_symmetric, offset, rng) for _ in range(3)]
    kernels, log_weights = (
        np.array([np.eye(n) / 2, *boundary_kernels]),
        np.log([0.1, 0.2, 0.3, 0.4]),
    )
    steps = create_steps(kernels, is_symmetric, rng)
    arguments = kernels, log_weights, baskets, separate_empty
    expected_kl, expected_gradients = value_and_grad(compute_polynomial_kl, (0, 1))(*arguments)
    expected_products = make_hvp(compute_polynomial_kl, (0, 1))(*arguments)[0](steps)

    objective = MarginalObjective(baskets, is_symmetric, separate_empty)
    _, kl, *gradients = objective.evaluate(kernels, log_weights)
    products = objective.compute_hessian_product(kernels, log_weights, *steps)
    assert kl == pytest.approx(expected_kl, abs=1e-12)
    for actual, expected in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-11 * (1 + np.abs(expected).max()))
    for actual, expected in zip(products, expected_products, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-9 * (1 + np.abs(expected).max()))


@pytest.mark.parametrize("is_symmetric", [True, False])
@pytest.mark.parametrize("separate_empty", [False, True])
def test_marginal_objective_matches_autograd_for_large_baskets(is_symmetric, separate_empty):
    rng = np.random.default_rng(0)
    baskets = create_random_baskets(14, 150, rng)
    kernels = np.array([create_boundary_kernel(14, is_symmetric, 0.01, rng) for _ in range(2)])
    point, steps = (kernels, np.log([0.6, 0.4])), create_steps(kernels, is_symmetric, rng)
    objective = MarginalObjective(baskets, is_symmetric, separate_empty)
    reference = AutogradMarginalObjective(baskets, separate_empty)
    results = [
        (*o.evaluate(*point), *o.compute_hessian_product(*point, *steps))
        for o in (objective, reference)
    ]
    for actual, expected in zip(*results, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-9 * np.abs(expected).max())


def test_marginal_objective_does_not_underflow_for_basket_of_200_rare_items():
    baskets, kernels = repro.Baskets([range(200)]), 1e-8 * np.eye(200)[None]
    evaluation = MarginalObjective(baskets, True).evaluate(kernels, np.zeros(1))
    assert evaluation.kl == pytest.approx(-200 * np.log2(1e-8))
    np.testing.assert_allclose(
        evaluation.grad_kernels, -1e8 / np.log(2) * np.eye(200)[None], atol=1e-3
    )


def test_marginal_objective_is_infinite_for_impossible_basket():
    objective = MarginalObjective(repro.Baskets([[0], [0, 1]]), True)
    with np.errstate(all="ignore"):
        assert objective.evaluate(np.diag([0.5, 0.0])[None], np.zeros(1)).kl == np.inf

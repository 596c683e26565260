"""Dense kernels with more items than enumeration can check, against NumPy formulas."""

import numpy as np
import pytest

from repro import DPP


def test_log_prob_of_large_baskets_matches_slogdet():
    factor = np.random.default_rng(0).normal(size=(150, 200))
    L = factor @ factor.T
    baskets = [range(size) for size in (1, 60, 96, 97, 150)]
    log_normalizer = np.linalg.slogdet(L + np.eye(150))[1]
    expected_log_probs = [
        np.linalg.slogdet(L[np.ix_(basket, basket)])[1] - log_normalizer for basket in baskets
    ]
    for model in DPP.from_likelihood(L), DPP.from_factor(factor):
        np.testing.assert_allclose(model.log_prob(baskets), expected_log_probs, atol=1e-8)


@pytest.mark.parametrize("representation", ["L", "nonsymmetric L", "K"])
def test_condition_and_scale_on_float64_path_match_marginal_kernel_formulas(representation):
    Y, A = np.random.default_rng(0).normal(size=(2, 150, 150)) / 12
    L = Y @ Y.T + np.eye(150) + (A - A.T) * (representation == "nonsymmetric L")
    K = np.linalg.solve(L + np.eye(150), L)
    model = DPP.from_marginal(K) if representation == "K" else DPP.from_likelihood(L)
    pivot_block = K[:60, :60] - np.diag(np.arange(60) >= 50)
    expected_matrix = K[60:, 60:] - K[60:, :60] @ np.linalg.solve(pivot_block, K[:60, 60:])
    actual_matrix = model.condition(range(50), range(50, 60)).marginal_kernel
    np.testing.assert_allclose(actual_matrix, expected_matrix, atol=1e-12)
    np.testing.assert_allclose(model.scale(0.3).marginal_kernel, 0.3 * K, atol=1e-12)


def test_size_distribution_of_large_ill_conditioned_kernel_matches_eigenvalues():
    eigenvectors = np.linalg.qr(np.random.default_rng(0).normal(size=(450, 450)))[0]
    eigenvalues = np.geomspace(1e-11, 10, 450)
    model = DPP.from_likelihood(eigenvectors * eigenvalues @ eigenvectors.T)
    marginal_eigenvalues = eigenvalues / (1 + eigenvalues)
    mean_size = model.size_distribution() @ np.arange(451)
    assert mean_size == pytest.approx(marginal_eigenvalues.sum(), abs=1e-9)
    full_set_log_prob = np.log(marginal_eigenvalues).sum()
    assert model.constraint_log_prob(450) == pytest.approx(full_set_log_prob, abs=1e-2)

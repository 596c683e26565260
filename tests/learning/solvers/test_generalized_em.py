"""Picard, MM and EM: their updates by enumeration, ascent, and validity."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given

import repro
from tests.oracles.enumeration import create_random_baskets, list_subsets, seeds

PROTOCOLS = "picard", "mm", "em"


def compute_first_update(protocol):
    """Return L, the mean of the baskets' padded inverses, the baskets, and the next L."""
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(4, 6))
    L = factor @ factor.T / 6
    baskets = repro.Baskets(repro.DPP.from_factor(rng.normal(size=(4, 4))).sample(50, rng=rng))
    mean_inverse = np.zeros((4, 4))
    for basket in filter(None, baskets):
        mean_inverse[np.ix_(basket, basket)] += np.linalg.inv(L[np.ix_(basket, basket)]) / 50
    init = repro.DPP.from_likelihood(L)
    model = repro.fit(baskets, protocol=protocol, init=init, max_iterations=1).model
    return L, mean_inverse, baskets, model.component(0).likelihood_kernel


def test_picard_update_matches_its_formula():
    L, mean_inverse, _, X = compute_first_update("picard")
    np.testing.assert_allclose(X, L + L @ (mean_inverse - np.linalg.inv(L + np.eye(4))) @ L)


def test_mm_update_solves_the_riccati_equation():
    L, mean_inverse, _, X = compute_first_update("mm")
    np.testing.assert_allclose(X @ np.linalg.inv(L + np.eye(4)) @ X, L @ mean_inverse @ L)


def test_em_eigenvalues_are_the_posterior_probabilities_of_the_eigenvectors():
    L, _, baskets, X = compute_first_update("em")
    odds, V = np.linalg.eigh(L)
    expected = np.zeros(4)
    for basket in filter(None, baskets):
        hidden_sets = list(map(list, combinations(range(4), len(basket))))
        masses = np.array(
            [odds[J].prod() * np.linalg.det(V[np.ix_(basket, J)]) ** 2 for J in hidden_sets]
        )
        for J, posterior in zip(hidden_sets, masses / masses.sum(), strict=True):
            expected[J] += posterior / len(baskets)
    new_odds = np.linalg.eigvalsh(X)
    np.testing.assert_allclose(new_odds / (1 + new_odds), np.sort(expected))


@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize("protocol", PROTOCOLS)
@given(seed=seeds)
def test_fit_ascends_at_every_iteration_and_keeps_valid_kernels(protocol, components, seed):
    baskets = create_random_baskets(5, 80, np.random.default_rng(seed))
    result = repro.fit(baskets, components, protocol=protocol, max_iterations=25, rng=seed)
    # A step that fails to ascend would end the fit early, with the stop reason "step_size".
    assert result.stop_reason == "max_iterations" and np.all(np.diff(result.trace) < 0)
    assert result.trace[-1] == pytest.approx(repro.kl_divergence(baskets, result.model))
    for dpp in result.model.components:
        assert np.linalg.eigvalsh(dpp.likelihood_kernel)[0] > -1e-12
    assert np.exp(result.model.log_prob(list_subsets(baskets.items))).sum() == pytest.approx(1)


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_fit_converges_to_an_exact_distribution(protocol):
    dpp = repro.DPP.from_marginal([[0.5, 0.3, 0.2], [0.3, 0.5, 0.2], [0.2, 0.2, 0.4]])
    subsets = list_subsets(dpp.items)
    weights = np.exp(dpp.log_prob(subsets))
    result = repro.fit(subsets, 1, protocol=protocol, sample_weight=weights, tolerance=1e-5, rng=0)
    assert result.stop_reason == "gradient_norm" and result.trace[-1] < 1e-7


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("baskets", [[["a"], ["a", "b"]] * 5, [["a"], ["b"]] * 5, [[], []]])
def test_fit_accepts_degenerate_data_with_an_unseen_item(protocol, baskets):
    train = repro.Baskets(baskets, "abc")
    result = repro.fit(train, 2, protocol=protocol, max_iterations=300, rng=0)
    assert repro.kl_divergence(train, result.model) == pytest.approx(result.trace[-1], abs=1e-6)
    # Picard maps an unseen item's L to L / (1 + L), which is about 1 / k after k iterations.
    assert result.trace[-1] < 0.05 and result.model.item_probs()[2] < 0.01


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "nonsymmetric"},
        {"rank": 2},
        {"penalty": 1},
        {"shrinkage": 1},
        {"separate_empty": True},
    ],
)
def test_fit_rejects_settings_outside_the_published_method(settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))}.*protocol='picard'"):
        repro.fit([["a"], ["b"]], protocol="picard", **settings)

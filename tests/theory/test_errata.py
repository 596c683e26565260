"""One test for each row of docs/errata.md: the counterexample and the corrected formula."""

from itertools import combinations

import numpy as np
import pytest
from scipy.optimize import minimize

import repro
from repro import DPP, Mixture, theory
from repro.learning.objectives.autograd_objective import AutogradObjective
from repro.learning.parameterizations.registry import get_parameterization
from tests.oracles.enumeration import (
    assert_distribution,
    create_example,
    enumerate_likelihood,
    list_subsets,
)

SKEW_SYMMETRIC_KERNEL = np.array([[0.0, 1], [-1, 0]])


def compute_pmf(model):
    """Return the probability of every subset, in order of size."""
    return np.exp(model.log_prob(list_subsets(model.items)))


def test_triangle_matches_published_pmf_only_with_subsets_ordered_by_size():
    published_pmf = [0, *[1 / 6] * 6, 0]
    model = theory.triangle()
    assert compute_pmf(model) == pytest.approx(published_pmf)
    assert np.exp(model.log_prob(sorted(list_subsets(model.items)))) != pytest.approx(published_pmf)


def test_from_marginal_rejects_eigenvalue_above_1():
    with pytest.raises(ValueError, match="between 0 and 1"):
        DPP.from_marginal([[2]])


def test_kl_divergence_omits_only_terms_with_zero_data_probability():
    assert repro.kl_divergence({(): 0.5, (0,): 0.5}, DPP.from_marginal([[0]])) == np.inf
    assert repro.kl_divergence({(): 1, (0,): 0}, DPP.from_marginal([[0.5]])) == pytest.approx(1)


def test_log_prob_and_objective_normalize_by_det_of_l_plus_identity():
    # Dividing by det(L_A + I) would give 1 and ½.
    assert compute_pmf(DPP.from_likelihood([[1]])) == pytest.approx([0.5, 0.5])
    objective = AutogradObjective(repro.Baskets([[], [0]]))
    values = [objective.compute_kl(np.full((1, 1, 1), odds), np.zeros(1)) for odds in (1.0, 1e6)]
    assert values[0] == pytest.approx(0) and values[1] > 8


def test_count_parameters_excludes_one_weight():
    assert get_parameterization("symmetric").count_parameters(20, 2) == 421


def test_condition_drops_component_with_singular_kernel():
    L = np.diag([0.0, 1])  # L + diag(0, 1), which the paper inverts, is singular
    mixture = Mixture([DPP.from_likelihood(L), DPP.from_likelihood(3 * np.eye(2))], [0.5, 0.5])
    conditioned_model = mixture.condition([0])
    assert conditioned_model.weights.tolist() == [1]
    assert compute_pmf(conditioned_model) == pytest.approx([1 / 4, 3 / 4])


def test_constraint_log_prob_reweights_components_at_fixed_size():
    mixture = Mixture(
        [DPP.from_likelihood(np.diag(diagonal)) for diagonal in ([1, 0], [0, 9])], [0.5, 0.5]
    )
    assert np.exp(mixture.log_prob([[0]]) - mixture.constraint_log_prob(1)) == pytest.approx(5 / 14)


def test_generating_function_is_normalized():
    dpp = create_example("L", 3, 0)[0]
    x = np.array([0.3, 2, -1])
    K = dpp.marginal_kernel
    assert np.linalg.det(np.eye(3) + dpp.likelihood_kernel) > 1.5
    assert dpp.generating_function(1) == pytest.approx(1)
    assert dpp.generating_function(x) == pytest.approx(
        np.linalg.det(np.eye(3) - K + x[:, None] * K)
    )


def test_hard_distribution_probabilities_sum_to_1():
    assert len(theory.hard_distribution(4)) / (4 // 2) == 1.5
    for n in range(1, 9):
        assert list(theory.hard_distribution(n).values()) == [1 / (n // 2 + 1)] * (n // 2 + 1)


def test_hard_distribution_of_two_items_equals_one_nonsymmetric_dpp():
    assert repro.kl_divergence(
        theory.hard_distribution(2), DPP.from_likelihood(SKEW_SYMMETRIC_KERNEL)
    ) == pytest.approx(0)


def test_approximation_bound_is_nonnegative_and_mixture_has_t_components():
    assert theory.approximation_bound(2, 16) == 0  # n − ⌊log₂ t⌋ would be −2
    uniform_distribution = dict.fromkeys(list_subsets(range(4)), 1 / 16)
    assert len(theory.approximate_mixture(uniform_distribution, range(4), 4).weights) == 4


def test_approximate_mixture_attains_epsilon_with_corrected_lemma_1():
    epsilon = 0.1
    q = {(0,): 1.0}
    uncorrected_model = DPP.from_likelihood([[1 / 2 ** (epsilon - 1)]])
    assert repro.kl_divergence(q, uncorrected_model) > 5 * epsilon
    for t, expected_kl in (2, epsilon), (1, 1):
        model = theory.approximate_mixture(q, [0], t, epsilon)
        assert repro.kl_divergence(q, model) == pytest.approx(expected_kl)


def test_from_likelihood_rejects_p0_matrix_with_indefinite_symmetric_part():
    cyclic_shift = np.roll(np.eye(3), 1, axis=1)
    assert [p for p in enumerate_likelihood(cyclic_shift, range(3)).values() if p] == [0.5, 0.5]
    # This distribution requires S = 0, but a skew-symmetric matrix of odd order is singular.
    upper_triangle = np.triu(np.random.default_rng(0).normal(size=(3, 3)), 1)
    assert DPP.from_likelihood(upper_triangle - upper_triangle.T).log_prob([range(3)])[0] == -np.inf
    with pytest.raises(ValueError, match="symmetric part"):
        DPP.from_likelihood(cyclic_shift)


def test_coverage_accepts_function_that_pseudo_boolean_rejects():
    with pytest.raises(ValueError, match="negative"):
        theory.pseudo_boolean({(0,): 1, (1,): 1, (0, 1): -1}, range(2))
    assert compute_pmf(theory.coverage([[1], [1]], [1])) == pytest.approx([0, 1 / 3, 1 / 3, 1 / 3])


def test_cut_inclusion_prob_divides_by_edge_count():
    edges = [(0, 1), (1, 2), (2, 3), (0, 2), (0, 3)]
    graph = np.zeros((4, 4))
    graph[tuple(zip(*edges, strict=True))] = 1
    subsets = list_subsets(range(4))
    expected = [
        sum(not {u, v} <= set(subset) for u, v in edges) / 2 ** len(subset) / len(edges)
        for subset in subsets
    ]
    assert theory.cut(graph + graph.T).inclusion_prob(subsets) == pytest.approx(expected)


def test_triangle_has_same_pmf_with_two_or_three_components():
    assert compute_pmf(theory.triangle(2)) == pytest.approx(compute_pmf(theory.triangle(3)))


def test_likelihood_kernel_raises_for_cut_component():
    with pytest.raises(ValueError, match="no likelihood kernel"):
        _ = theory.triangle().components[0].likelihood_kernel


def test_condition_accepts_singular_submatrix_of_nonsymmetric_kernel():
    dpp = DPP.from_likelihood(SKEW_SYMMETRIC_KERNEL)
    assert dpp.inclusion_prob([[0]]) == pytest.approx(0.5)
    assert_distribution(dpp.condition([0]), {frozenset([1]): 1.0})


def test_log_prob_of_pair_matches_slide_formula_times_normalizer():
    L = create_example("L", 3, 0)[0].likelihood_kernel
    Z = np.linalg.det(L + np.eye(3))
    first_prob, second_prob, pair_prob = np.exp(DPP.from_likelihood(L).log_prob([[0], [1], [0, 1]]))
    assert pair_prob == pytest.approx(Z * (first_prob * second_prob - (L[0, 1] / Z) ** 2))


def test_from_factor_average_of_subset_regressions_equals_ridge_solution():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(6, 2)), rng.normal(size=6)
    for ridge, sets in (0, list(combinations(range(6), 2))), (0.7, list_subsets(range(6))):
        probs = np.exp(DPP.from_factor(X / np.sqrt(ridge or 1)).log_prob(sets))
        estimates = [np.linalg.pinv(X[list(rows)]) @ y[list(rows)] for rows in sets]
        result = minimize(lambda w, r=ridge: np.sum((X @ w - y) ** 2) + r * w @ w, np.zeros(2))
        assert np.average(estimates, 0, probs) == pytest.approx(result.x, abs=1e-5)

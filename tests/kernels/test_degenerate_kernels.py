"""Inference and sampling on kernels that are singular, or whose samples are almost always empty."""

import numpy as np
import pytest

import repro
from repro import DPP
from tests.oracles.enumeration import (
    add_separate_empty,
    compute_p_value,
    list_subsets,
    map_distribution,
    sum_superset_probs,
)
from tests.oracles.rational import enumerate_model, thin_distribution

SINGLETON_BASKETS = [[item] for item in range(7)] * 30 + [[0]] * 7

pytestmark = pytest.mark.filterwarnings("ignore::repro.ConvergenceWarning")


@pytest.mark.parametrize("seed", [1, 2])
def test_inclusion_prob_of_singular_nonsymmetric_fit_matches_enumeration(seed):
    result = repro.fit(
        SINGLETON_BASKETS, 3, "nonsymmetric", penalty=0, rng=seed, max_iterations=300
    )
    model = result.model
    distribution = enumerate_model(model)
    subsets = list_subsets(model.items)
    expected_probs = [float(sum_superset_probs(distribution, subset)) for subset in subsets]
    np.testing.assert_allclose(model.inclusion_prob(subsets), expected_probs, rtol=0, atol=1e-7)


def test_log_prob_raises_when_float32_rounding_makes_likelihood_indefinite():
    matrix = np.array([[1e11, 1e11 - 2e5], [1e11 + 4e5, 1e11]], np.float32)
    with pytest.raises(ValueError, match="rounding has made it indefinite"):
        DPP.from_likelihood(matrix).log_prob([[0]])


@pytest.mark.parametrize("kernel", ["grouped", "diagonal", "low-rank", "symmetric", "nonsymmetric"])
def test_sample_of_scaled_complement_of_separate_empty_fit_matches_enumeration(kernel):
    baskets = [[item] for item in range(4)] * 30 + [[0]] * 60
    model = repro.fit(baskets, 2, kernel, separate_empty=True, penalty=0, rng=0).model
    subsets = list_subsets(model.items)
    distribution = dict(zip(map(frozenset, subsets), np.exp(model.log_prob(subsets)), strict=True))
    complement, _ = map_distribution(distribution, lambda subset: frozenset(model.items) - subset)
    expected_distribution = {
        subset: float(prob) for subset, prob in thin_distribution(complement, 0.5).items()
    }
    scaled_model = model.complement().scale(0.5)
    assert len(scaled_model.sample(1, rng=0)) == 1
    assert compute_p_value(scaled_model.sample(5_000, rng=0), expected_distribution) > 1e-3


def test_sample_of_small_skew_kernel_conditioned_on_non_empty_matches_enumeration():
    upper_triangle = 1e-4 * np.array([[0, 1, 2], [0, 0, 3], [0, 0, 0]])
    dpp = DPP.from_likelihood(upper_triangle - upper_triangle.T)
    model, expected_distribution = add_separate_empty(dpp, 0.2)
    assert compute_p_value(model.sample(2_000, rng=0), expected_distribution) > 1e-3

"""Unconstrained and fixed-size sampling through ``sample``, against enumeration and DPPy."""

import numpy as np
import pytest
from dppy.finite_dpps import FiniteDPP
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import gammaln
from scipy.stats import chi2_contingency

import repro
from repro import DPP, Mixture, Quota
from tests.oracles.enumeration import (
    ALL_EXAMPLES,
    compute_p_value,
    create_example,
    map_distribution,
    seeds,
)

SAMPLE_COUNT = 6000
SIGNIFICANCE_LEVEL = 1e-5


@pytest.mark.parametrize("example_name", ALL_EXAMPLES)
@given(st.integers(2, 7), seeds)
def test_sample_matches_enumeration_with_and_without_k(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    samples = model.sample(SAMPLE_COUNT, rng=seed)
    assert compute_p_value(samples, distribution) > SIGNIFICANCE_LEVEL
    k = seed % (n + 1)
    k_distribution, size_probability = map_distribution(
        distribution, lambda subset: subset, lambda subset: len(subset) == k
    )
    if size_probability:
        samples = model.sample(SAMPLE_COUNT, k=k, rng=seed)
        assert compute_p_value(samples, k_distribution) > SIGNIFICANCE_LEVEL
    else:
        with pytest.raises(ValueError, match=f"k={k}"):
            model.sample(1, k=k, rng=seed)


def test_sample_with_k_reweights_components_and_chi_square_rejects_prior_weights():
    components = [DPP.from_likelihood(np.diag(diagonal)) for diagonal in ([1.0, 0.0], [0.0, 9.0])]
    mixture = Mixture(components, [0.5, 0.5])
    expected_distribution = {frozenset([0]): 5 / 14, frozenset([1]): 9 / 14}
    biased_samples = mixture.sample_with(
        lambda dpp, rng: dpp.sample(1, k=1, rng=rng)[0], SAMPLE_COUNT, rng=0
    )
    samples = mixture.sample(SAMPLE_COUNT, k=1, rng=0)
    assert compute_p_value(biased_samples, expected_distribution) < SIGNIFICANCE_LEVEL
    assert compute_p_value(samples, expected_distribution) > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("constraints", [(), [Quota([0, 1], exactly=1)]])
def test_mixture_sample_returns_components_in_random_order(constraints):
    components = [DPP.from_marginal(np.diag(diagonal)) for diagonal in ([1.0, 0.0], [0.0, 1.0])]
    items = np.ravel(Mixture(components, [0.5, 0.5]).sample(2000, constraints=constraints, rng=0))
    assert np.mean(items[1:] != items[:-1]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("k", [None, 2])
def test_sample_has_same_distribution_as_dppy(k):
    model, distribution = create_example("L", 4, 1)
    dppy_model = FiniteDPP("likelihood", L=model.likelihood_kernel)
    random_state = np.random.RandomState(0)
    for _ in range(2000):
        if k is None:
            dppy_model.sample_exact(random_state=random_state)
        else:
            dppy_model.sample_exact_k_dpp(k, random_state=random_state)
    dppy_samples = [
        frozenset(model.items[i] for i in sample) for sample in dppy_model.list_of_samples
    ]
    samples = list(map(frozenset, model.sample(2000, k=k, rng=0)))
    counts = np.array(
        [[samples.count(subset), dppy_samples.count(subset)] for subset in distribution]
    ).T
    assert chi2_contingency(counts[:, counts.sum(axis=0) >= 10]).pvalue > 1e-3


@pytest.mark.parametrize(("scale", "k"), [(1e6, 60), (1e-6, 100)])
@pytest.mark.parametrize("perturbation", [0, 1e-14])
def test_sample_with_k_is_uniform_for_identity_kernel_at_extreme_scales(scale, k, perturbation):
    model = DPP.from_likelihood(scale * (np.eye(200) + perturbation))
    samples = np.array(model.sample(300, k=k, rng=0))
    assert samples.shape == (300, k)
    assert np.abs(np.bincount(samples.ravel()) / 300 - k / 200).max() < 0.13
    log_subset_count = gammaln(201) - gammaln(k + 1) - gammaln(201 - k)
    expected_log_prob = log_subset_count + k * np.log(scale) - 200 * np.log1p(scale)
    assert model.constraint_log_prob(k) == pytest.approx(expected_log_prob, abs=1e-8)


def test_low_rank_model_matches_dense_model_when_k_exceeds_factor_rank():
    factor = np.random.default_rng(0).normal(size=(200, 5))
    dense_model = DPP.from_likelihood(factor @ factor.T + 0.1 * np.eye(200))
    low_rank_model = DPP.from_factor(factor, 0.1)
    for model in dense_model, low_rank_model:
        assert {len(sample) for sample in model.sample(20, k=30, rng=0)} == {30}
    expected_log_prob = dense_model.constraint_log_prob(90)
    assert low_rank_model.constraint_log_prob(90) == pytest.approx(expected_log_prob, abs=1e-9)
    np.testing.assert_allclose(
        low_rank_model.size_distribution(), dense_model.size_distribution(), atol=1e-12
    )


def test_sample_with_k_always_includes_item_with_marginal_probability_one():
    samples = DPP.from_marginal(np.diag([1, 0.5, 0.5])).sample(SAMPLE_COUNT, k=2, rng=0)
    expected_distribution = {frozenset([0, 1]): 0.5, frozenset([0, 2]): 0.5}
    assert compute_p_value(samples, expected_distribution) > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("rng", [3, np.random.default_rng(3), None])
@pytest.mark.filterwarnings("ignore::repro.ConvergenceWarning")
def test_sample_and_fit_do_not_modify_global_random_state(rng):
    model, _ = create_example("mixture", 5, 0)
    # The first fit imports JAX if it is installed, and that import uses the global random state.
    repro.fit([[0]], protocol="paper", max_iterations=1)
    initial_state = np.random.get_state()  # noqa: NPY002
    baskets = model.sample(50, rng=rng)
    repro.fit(baskets, protocol="paper", max_iterations=2, rng=rng)
    final_state = np.random.get_state()  # noqa: NPY002
    assert initial_state[2] == final_state[2]
    assert np.array_equal(initial_state[1], final_state[1])
    assert model.sample(9, rng=3) == model.sample(9, rng=np.random.default_rng(3))

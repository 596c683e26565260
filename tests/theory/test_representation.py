"""The constructions of Theorems 1 and 3 against enumeration."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import repro
from repro import theory
from tests.oracles.enumeration import assert_distribution, compute_p_value, seeds
from tests.theory.distributions import create_random_distribution, enumerate_set_function


@settings(max_examples=25)
@given(st.integers(1, 6), seeds)
def test_exact_mixture_represents_any_distribution(n, seed):
    q = create_random_distribution(n, np.random.default_rng(seed))
    model = theory.exact_mixture(q, range(n))
    expected = enumerate_set_function(lambda subset: q[tuple(subset)], n)
    assert len(model.components) <= 2 ** (n - 1)
    assert_distribution(model, expected)
    assert compute_p_value(model.sample(3000, rng=seed), expected) > 1e-5


@settings(max_examples=25)
@given(st.integers(1, 6), st.integers(1, 200), st.sampled_from([None, 1e-6, 0.1, 5.0]), seeds)
def test_approximate_mixture_is_within_approximation_bound(n, t, epsilon, seed):
    q = create_random_distribution(n, np.random.default_rng(seed))
    model = theory.approximate_mixture(q, range(n), t, epsilon)
    m = min(int(np.log2(t)), n)
    expected_bound = n - m + (epsilon or 0)
    assert len(model.components) <= t
    assert theory.approximation_bound(n, t, epsilon or 0) == expected_bound
    assert repro.kl_divergence(q, model) <= expected_bound + 1e-9

    def compute_prefix_prob(subset):
        fixed_items = set(range(m))
        prefix = fixed_items & set(subset)
        return sum(prob for sample, prob in q.items() if fixed_items & set(sample) == prefix)

    if epsilon is None:
        assert_distribution(model, enumerate_set_function(compute_prefix_prob, n))
    else:
        assert all(np.isfinite(dpp.likelihood_kernel).all() for dpp in model.components)


@pytest.mark.parametrize(
    ("create_model", "message"),
    [
        (lambda: theory.exact_mixture({(0,): 0.5}, range(2)), "sum to 1"),
        (lambda: theory.exact_mixture({(5,): 1}, range(2)), "unknown item 5"),
        (lambda: theory.approximate_mixture({(0,): 1}, range(2), 0), "components"),
        (lambda: theory.approximate_mixture({(0,): 1}, range(2), 2, epsilon=0), "epsilon"),
    ],
)
def test_exact_and_approximate_mixture_reject_invalid_arguments(create_model, message):
    with pytest.raises(ValueError, match=message):
        create_model()

"""Singular, skew, graded and fitted kernels match rational arithmetic, or raise ValueError."""

import math

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

import repro
from repro import DPP, Quota
from tests.oracles import rational
from tests.oracles.enumeration import (
    FREE_PARAMETERIZATIONS,
    compute_p_value,
    list_subsets,
    seeds,
    sum_superset_probs,
)

SKEW_MATRIX = np.array(
    [[0, 2, 0, -1, 3], [-2, 0, 3, 0, 2], [0, -3, 0, 6, 1], [1, 0, -6, 0, -1], [-3, -2, -1, 1, 0]]
)
item_counts = st.integers(2, 5)


def compute_log(fraction):
    """Return the logarithm of a nonnegative ``fraction``, without underflow."""
    if not fraction:
        return -math.inf
    return math.log(fraction.numerator) - math.log(fraction.denominator)


def to_floats(distribution):
    return {subset: float(prob) for subset, prob in distribution.items()}


def assert_close(actual, expected, tolerance):
    np.testing.assert_allclose(actual, np.array(expected, float), rtol=0, atol=tolerance)


def assert_queries_match(model, distribution, tolerance, min_event_prob=0):
    """Assert that the probabilities and the samples of ``model`` match ``distribution``.

    Conditional probabilities are checked only for events of at least ``min_event_prob``.
    """
    subsets = list(map(frozenset, list_subsets(model.items)))
    probs = [distribution[subset] for subset in subsets]
    assert_close(np.exp(model.log_prob(subsets)), probs, tolerance)
    inclusion_probs = [sum_superset_probs(distribution, subset) for subset in subsets]
    assert_close(model.inclusion_prob(subsets), inclusion_probs, tolerance)
    marginals = [sum_superset_probs(distribution, [item]) for item in model.items]
    assert_close(model.item_probs(), marginals, tolerance)
    size_pmf = [
        sum(prob for subset, prob in distribution.items() if len(subset) == k)
        for k in range(len(model.items) + 1)
    ]
    assert_close(model.size_distribution(), size_pmf, tolerance)
    for subset, actual_probs in zip(subsets, model.next_item_probs(subsets), strict=True):
        extension_probs = [0 if i in subset else distribution[subset | {i}] for i in model.items]
        event_prob = sum(extension_probs)
        if event_prob >= min_event_prob:
            # A fit's probabilities have a rounding error of about 1e-9, which division amplifies.
            is_fitted = min_event_prob >= 1e-6
            rounding_error = float(min_event_prob / 1000 / event_prob) if is_fitted else 0.0
            expected_probs = [prob / (event_prob or 1) for prob in extension_probs]
            assert_close(actual_probs, expected_probs, tolerance + rounding_error)
    assert compute_p_value(model.sample(2000, rng=0), to_floats(distribution)) > 1e-6


def apply_random_operation(model, distribution, rng, min_event_prob):
    """Apply complement, scale, restrict or condition to both ``model`` and ``distribution``."""
    items = frozenset(model.items)
    operation_index = rng.integers(5)
    assignments = rng.choice(3, len(items), p=[0.25, 0.15, 0.6])
    included_items, excluded_items, remaining_items = (
        {model.items[i] for i in np.flatnonzero(assignments == part)} for part in range(3)
    )
    if operation_index == 0:
        return model.complement(), rational.map_distribution(distribution, items.difference)
    if operation_index == 1:
        gamma = rng.choice([0.25, 0.5, 1 - 2.0**-20])
        return model.scale(gamma), rational.thin_distribution(distribution, gamma)
    if operation_index == 2:
        restriction = rational.map_distribution(distribution, lambda A: A & remaining_items)
        return model.restrict(remaining_items), restriction
    masses = rational.map_distribution(
        distribution,
        lambda A: A - included_items,
        lambda A: included_items <= A and not A & excluded_items,
    )
    event_prob = sum(masses.values())
    if event_prob < min_event_prob:
        return model, distribution
    try:
        conditional_model = model.condition(included_items, excluded_items)
    except ValueError:
        assert event_prob < 1e-9
        return model, distribution
    assert event_prob > 0
    return conditional_model, rational.normalize_masses(masses)


def assert_operations_match(model, distribution, rng, path, tolerance, min_event_prob):
    """Check ``model`` initially and after each of three random operations, saved to ``path``."""
    assert_queries_match(model, distribution, tolerance, min_event_prob)
    for _ in range(3):
        model, distribution = apply_random_operation(model, distribution, rng, min_event_prob)
        repro.save(model, path)
        model = repro.load(path)
        assert_queries_match(model, distribution, tolerance, max(min_event_prob, 1e-9))


def create_supported_example(example_name, n, rng):
    """Return an ill-conditioned example, or reject the test case at a precision limit."""
    try:
        return rational.create_ill_conditioned_example(example_name, n, rng)
    except ValueError as error:
        assert "exceeds the limit" in str(error)
        reject()


@pytest.mark.parametrize("example_name", rational.ILL_CONDITIONED_EXAMPLES)
@given(item_counts, seeds)
def test_ill_conditioned_kernel_matches_oracle_after_operations_and_reload(
    example_name, tmp_path_factory, n, seed
):
    rng = np.random.default_rng(seed)
    path = tmp_path_factory.getbasetemp() / "ill_conditioned.npz"
    model, distribution = create_supported_example(example_name, n, rng)
    assert_operations_match(model, distribution, rng, path, 1e-6, min_event_prob=0)


@pytest.mark.parametrize("kernel", FREE_PARAMETERIZATIONS)
@given(item_counts, seeds)
def test_unpenalized_fit_matches_oracle_after_operations_and_reload(
    kernel, tmp_path_factory, n, seed
):
    rng = np.random.default_rng(seed)
    path = tmp_path_factory.getbasetemp() / "fit.npz"
    model, distribution = rational.create_fitted_example(kernel, n, rng)
    assert_operations_match(model, distribution, rng, path, 1e-6, min_event_prob=1e-6)


@pytest.mark.parametrize("example_name", rational.ILL_CONDITIONED_EXAMPLES)
@given(item_counts, seeds)
def test_probabilities_of_rare_sets_and_sizes_have_small_relative_error(example_name, n, seed):
    model, distribution = create_supported_example(example_name, n, np.random.default_rng(seed))
    log_probs = list(map(compute_log, distribution.values()))
    np.testing.assert_allclose(model.log_prob(distribution), log_probs, atol=1e-8)
    inclusion_probs = [float(sum_superset_probs(distribution, subset)) for subset in distribution]
    np.testing.assert_allclose(model.inclusion_prob(distribution), inclusion_probs, rtol=1e-6)
    k = seed % (n + 1)
    masses = {subset: prob for subset, prob in distribution.items() if len(subset) == k}
    size_log_prob = compute_log(sum(masses.values()))
    assert model.constraint_log_prob(k) == pytest.approx(size_log_prob, abs=1e-6)
    if any(masses.values()):
        k_dpp_distribution = to_floats(rational.normalize_masses(masses))
        assert compute_p_value(model.sample(2000, k=k, rng=0), k_dpp_distribution) > 1e-6
    else:
        with pytest.raises(ValueError, match=f"k={k}"):
            model.sample(1, k=k, rng=0)


@pytest.mark.parametrize("scales", [[1e10] * 4, [1e-12] * 4, [1e10, 1, 1e-12, 1e4]])
@pytest.mark.parametrize("representation", ["L", "nonsymmetric L", "factor"])
def test_log_probabilities_match_oracle_at_extreme_scales(scales, representation):
    rng = np.random.default_rng(0)
    row_scales = np.sqrt(scales)[:, None]
    B = rng.normal(size=(4, 2)) * row_scales
    upper_triangle = np.triu(rng.normal(size=(4, 4))) * row_scales * row_scales.T
    skew_part = (upper_triangle - upper_triangle.T) * (representation == "nonsymmetric L")
    L = B @ B.T + np.diag(scales) + skew_part
    model = DPP.from_factor(B, scales) if representation == "factor" else DPP.from_likelihood(L)
    distribution = rational.enumerate_likelihood(rational.to_fractions(L))

    def assert_event_log_prob(actual, predicate, condition=lambda A: True):
        event_prob = sum(prob for A, prob in distribution.items() if predicate(A))
        condition_prob = sum(prob for A, prob in distribution.items() if condition(A))
        assert_close(actual, compute_log(event_prob / condition_prob), 1e-9)

    log_probs = list(map(compute_log, distribution.values()))
    complement = model.complement()
    assert_close(model.log_prob(distribution), log_probs, 1e-9)
    assert_close(complement.log_prob(distribution), log_probs[::-1], 1e-9)
    assert_event_log_prob(np.log(model.inclusion_prob([[0, 2]])), lambda A: {0, 2} <= A)
    assert_event_log_prob(np.log(complement.inclusion_prob([[0, 2]])), lambda A: not {0, 2} & A)
    assert_event_log_prob(model.restrict([0, 2]).log_prob([[2]]), lambda A: A & {0, 2} == {2})
    assert_event_log_prob(
        model.condition([2], [0]).log_prob([[1]]),
        lambda A: {1, 2} == A,
        condition=lambda A: 2 in A and 0 not in A,
    )
    assert_event_log_prob(model.constraint_log_prob(2), lambda A: len(A) == 2)
    assert_event_log_prob(
        model.constraint_log_prob(constraints=Quota([0, 2], exactly=1)),
        lambda A: len(A & {0, 2}) == 1,
    )


def test_next_item_probs_are_zero_when_subset_size_equals_rank():
    assert not DPP.from_likelihood(SKEW_MATRIX).next_item_probs([[1, 2, 3, 4]]).any()
    for seed in range(50):
        V, B, C = np.random.default_rng(seed).normal(size=(3, 9, 2))
        model = DPP.from_likelihood(V @ V.T + B @ C.T - C @ B.T)
        assert model.log_prob([range(6)])[0] > -np.inf
        assert not model.next_item_probs([range(6)]).any()


@pytest.mark.parametrize("scale", [1e6, 3e7, 1e8, 1e9])
def test_restrict_of_skew_kernel_with_large_entries_matches_oracle(scale):
    L = scale * SKEW_MATRIX
    distribution = rational.enumerate_likelihood(rational.to_fractions(L))
    restriction = rational.map_distribution(distribution, lambda subset: subset - {4})
    model = DPP.from_likelihood(L).restrict(range(4))
    # Exactly one item is absent, in proportion to the squares of the null vector (9, 19, 0, 11, 9).
    assert model.item_probs() == pytest.approx(1 - np.array([81, 361, 0, 121]) / 644)
    assert_queries_match(model, restriction, 1e-7)


@pytest.mark.parametrize("index", range(3))
def test_from_likelihood_with_one_large_quality_matches_oracle(index):
    qualities = np.insert(np.ones(2), index, 1e17)
    L = np.outer(qualities, qualities) * (np.eye(3) + 1) / 2
    model = DPP.from_likelihood(L)
    assert model.size_distribution() @ np.arange(4) == pytest.approx(11 / 6)
    assert_queries_match(model, rational.enumerate_likelihood(rational.to_fractions(L)), 1e-12)


def test_from_factor_with_large_entries_and_diagonal_matches_oracle():
    B = 1e12 * np.array([[1, 0], [0, 1], [1, 1], [1, -2]])
    diagonal = [1, 0, 1, 0]
    model = DPP.from_factor(B, diagonal)
    assert_queries_match(model, rational.enumerate_factor(B, diagonal), 1e-12)


def test_from_marginal_preserves_item_probability_of_1e_minus_14():
    model = DPP.from_marginal([[0.5, 0.1, 0], [0.1, 0.5, 0], [0, 0, 1e-14]])
    assert model.log_prob([range(3)])[0] == pytest.approx(np.log(2.4e-15))
    assert np.log(model.inclusion_prob([range(3)])[0]) == pytest.approx(np.log(2.4e-15))


@pytest.mark.parametrize(
    ("create_model", "message"),
    [
        (lambda: DPP.from_likelihood(1e13 * SKEW_MATRIX), r"limit of 1e\+11"),
        (lambda: DPP.from_likelihood(np.eye(3) + 1e13), r"limit of 1e\+11.*from_factor"),
        (lambda: DPP.from_likelihood(np.eye(3) + 2e15), r"limit of 1e\+11.*from_factor"),
        (lambda: DPP.from_factor([[1e17, 0], [1e17, 1]]), r"limit of 1e\+25"),
        (lambda: DPP.from_factor([[1e200]]), r"limit of 1e\+50"),
        (lambda: DPP.from_likelihood([[1e200, 1], [1, 1]]), r"limit of 1e\+100"),
        (lambda: DPP.from_likelihood([[1e20, 0, 0], [0, 1, 2], [0, 2, 1]]), "semidefinite"),
        (lambda: DPP.from_likelihood([[1e20, 0, 0], [0, 1, 5], [0, 0, 1]]), "semidefinite"),
        (
            lambda: DPP.from_likelihood(np.eye(3) * 1e-12 + 1).condition([0, 1]),
            r"numerically impossible.*1e\+10",
        ),
    ],
)
def test_model_creation_raises_when_double_precision_is_insufficient(create_model, message):
    with pytest.raises(ValueError, match=message):
        create_model()

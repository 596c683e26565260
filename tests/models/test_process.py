"""Every inference method, on every kernel representation, against enumeration."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import repro
from tests.oracles.enumeration import (
    ALL_EXAMPLES,
    assert_distribution,
    compute_p_value,
    create_example,
    list_subsets,
    map_distribution,
    seeds,
)

parametrize_examples = pytest.mark.parametrize("example_name", ALL_EXAMPLES)
item_counts = st.integers(1, 7)


def thin_distribution(distribution, gamma):
    """Return the distribution after keeping each sampled item with probability ``gamma``."""
    thinned_distribution = {}
    for sample, prob in distribution.items():
        for subset in map(frozenset, list_subsets(list(sample))):
            joint_prob = prob * gamma ** len(subset) * (1 - gamma) ** (len(sample) - len(subset))
            thinned_distribution[subset] = thinned_distribution.get(subset, 0) + joint_prob
    return thinned_distribution


def apply_random_operation(model, distribution, rng):
    """Apply complement, scale, restrict or condition to ``model`` and to its ``distribution``."""
    items = frozenset(model.items)
    operation_index = rng.integers(4)
    item_groups = rng.choice(3, len(items), p=[0.2, 0.2, 0.6])
    included_items, excluded_items, free_items = (
        {model.items[index] for index in np.flatnonzero(item_groups == group)} for group in range(3)
    )
    if operation_index == 0:
        return model.complement(), map_distribution(distribution, lambda subset: items - subset)[0]
    if operation_index == 1:
        gamma = rng.choice([0, 1, rng.random(), rng.random()])
        return model.scale(gamma), thin_distribution(distribution, gamma)
    if operation_index == 2:
        marginal_distribution, _ = map_distribution(
            distribution, lambda subset: subset & free_items
        )
        return model.restrict(free_items), marginal_distribution
    conditional_distribution, condition_prob = map_distribution(
        distribution,
        lambda subset: subset - included_items,
        lambda subset: included_items <= subset and not subset & excluded_items,
    )
    if condition_prob == 0:
        with pytest.raises(ValueError, match="impossible"):
            model.condition(included_items, excluded_items)
    if condition_prob > 1e-5:
        return model.condition(included_items, excluded_items), conditional_distribution
    return model, distribution


def assert_next_item_probs(model, distribution):
    subsets = list(distribution)
    for subset, actual in zip(subsets, model.next_item_probs(subsets), strict=True):
        extension_probs = np.array(
            [0 if item in subset else distribution.get(subset | {item}, 0) for item in model.items]
        )
        if extension_probs.sum() > 1e-6:
            np.testing.assert_allclose(actual, extension_probs / extension_probs.sum(), atol=1e-9)


def assert_pair_probs(model, distribution):
    expected = [
        [sum(p for subset, p in distribution.items() if {i, j} <= subset) for i in model.items]
        for j in model.items
    ]
    is_off_diagonal = ~np.eye(len(model.items), dtype=bool)
    if is_off_diagonal.any():
        actual = model.pair_probs()[is_off_diagonal]
        np.testing.assert_allclose(actual, np.array(expected)[is_off_diagonal], atol=1e-9)


@parametrize_examples
@given(item_counts, seeds)
def test_log_prob_and_size_distribution_match_enumeration(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    assert_distribution(model, distribution)
    size_pmf = np.bincount([len(subset) for subset in distribution], list(distribution.values()))
    np.testing.assert_allclose(model.size_distribution(), size_pmf, atol=1e-9)
    assert model.mean_size() == pytest.approx(size_pmf @ np.arange(n + 1), abs=1e-9)
    for k in range(n + 1):
        assert np.exp(model.constraint_log_prob(k)) == pytest.approx(size_pmf[k], abs=1e-9)


@parametrize_examples
@given(item_counts, seeds)
def test_composed_condition_restrict_scale_and_complement_match_enumeration(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    model_class = type(model)
    rng = np.random.default_rng(seed)
    for _ in range(4):
        model, distribution = apply_random_operation(model, distribution, rng)
        assert_distribution(model, distribution)
        assert type(model) is model_class
        empty_prob = distribution.get(frozenset(), 0)
        assert model.size_distribution()[0] == pytest.approx(empty_prob, abs=1e-9)


@parametrize_examples
@given(st.integers(1, 5), seeds)
def test_sample_next_item_probs_and_pair_probs_of_derived_model_match_enumeration(
    example_name, n, seed
):
    model, distribution = create_example(example_name, n, seed)
    rng = np.random.default_rng(seed)
    for _ in range(3):
        model, distribution = apply_random_operation(model, distribution, rng)
    assert compute_p_value(model.sample(2000, rng=seed), distribution) > 1e-6
    singleton_distribution, singleton_prob = map_distribution(
        distribution, lambda subset: subset, lambda subset: len(subset) == 1
    )
    if singleton_prob > 1e-4:
        assert compute_p_value(model.sample(2000, k=1, rng=seed), singleton_distribution) > 1e-6
    assert_next_item_probs(model, distribution)
    assert_pair_probs(model, distribution)


@parametrize_examples
@given(st.integers(1, 5), seeds)
def test_expand_returns_dpp_components_with_same_distribution(example_name, n, seed):
    rng = np.random.default_rng(seed)
    model, distribution = apply_random_operation(*create_example(example_name, n, seed), rng)
    expanded_model = repro.Mixture([model], [1.0]).expand()
    assert all(isinstance(component, repro.DPP) for component in expanded_model.components)
    assert_distribution(expanded_model, distribution)


@parametrize_examples
@given(item_counts, seeds)
def test_generating_function_matches_enumeration(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    rng = np.random.default_rng(seed)
    for x in rng.normal(size=n), np.exp(1j * rng.normal(size=n)), rng.integers(-1, 2, n):
        x_by_item = dict(zip(model.items, x, strict=True))
        expected = sum(
            prob * np.prod([x_by_item[item] for item in subset])
            for subset, prob in distribution.items()
        )
        assert model.generating_function(x) == pytest.approx(expected, abs=1e-9)
        reordered_x = dict(sorted(x_by_item.items()))
        assert model.generating_function(reordered_x) == pytest.approx(expected, abs=1e-9)


def test_generating_function_rejects_series_with_duplicate_index():
    with pytest.raises(ValueError, match="index of x must be unique"):
        repro.DPP.from_likelihood(np.eye(2)).generating_function(pd.Series([1, 2, 3], [0, 1, 1]))


@parametrize_examples
@given(item_counts, seeds)
def test_marginal_kernel_and_likelihood_kernel_reproduce_distribution(example_name, n, seed):
    model, _ = create_example(example_name, n, seed)
    for dpp in repro.Mixture([model], [1.0]).expand().components[:9]:
        subsets = list_subsets(dpp.items)
        expected = dict(zip(map(frozenset, subsets), np.exp(dpp.log_prob(subsets)), strict=True))
        assert_distribution(repro.DPP.from_marginal(dpp.marginal_kernel, dpp.items), expected)
        if expected[frozenset()] > 1e-6:
            l_ensemble = repro.DPP.from_likelihood(dpp.likelihood_kernel, dpp.items)
            assert_distribution(l_ensemble, expected)
        elif expected[frozenset()] == 0:
            with pytest.raises(ValueError, match="no likelihood kernel"):
                _ = dpp.likelihood_kernel


@parametrize_examples
@given(item_counts, seeds)
def test_posterior_matches_bayes_rule(example_name, n, seed):
    first_model, p = create_example(example_name, n, seed)
    second_model, q = create_example("L", n, seed)
    subsets = [subset for subset in p if q[subset] > 1e-6]
    posterior = repro.Mixture([first_model, second_model], [0.3, 0.7]).posterior(subsets)
    expected = [0.7 * q[subset] / (0.3 * p[subset] + 0.7 * q[subset]) for subset in subsets]
    np.testing.assert_allclose(posterior[:, -1], expected, atol=1e-9)
    np.testing.assert_allclose(posterior.sum(axis=1), 1)


@parametrize_examples
@given(st.integers(1, 5), seeds)
def test_next_item_probs_matches_enumeration(example_name, n, seed):
    assert_next_item_probs(*create_example(example_name, n, seed))


@parametrize_examples
@given(item_counts, seeds)
def test_greedy_selects_most_probable_last_item(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    k = len(max(distribution, key=distribution.get))
    selected_items = model.greedy(k)
    assert len(set(selected_items)) == k
    prefix = selected_items[:-1]
    extension_probs = [
        distribution[frozenset((*prefix, i))] for i in model.items if i not in prefix
    ]
    assert distribution[frozenset(selected_items)] > 0
    if k and example_name != "mixture":
        assert distribution[frozenset(selected_items)] == pytest.approx(max(extension_probs))


@parametrize_examples
@given(item_counts, seeds)
def test_save_and_load_preserve_log_probs_and_samples(example_name, tmp_path_factory, n, seed):
    rng = np.random.default_rng(seed)
    model, distribution = apply_random_operation(*create_example(example_name, n, seed), rng)
    path = tmp_path_factory.mktemp("model") / "model.npz"
    repro.save(model, path)
    loaded_model = repro.load(path)
    subsets = list(distribution)
    assert (type(loaded_model), loaded_model.items) == (type(model), model.items)
    np.testing.assert_array_equal(loaded_model.log_prob(subsets), model.log_prob(subsets))
    assert loaded_model.sample(5, rng=0) == model.sample(5, rng=0)

"""Greedy MAP inference, with and without constraints."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from repro import DPP, Budget, Quota
from repro.constrained import exact_search
from tests.oracles.enumeration import (
    create_example,
    create_random_constraints,
    list_subsets,
    seeds,
)


def select_reference_items(L, k, is_extensible=lambda items: True):
    """Run greedy MAP inference on ``L``, with one determinant for each candidate set."""
    selected_items = []
    for _ in range(k):
        extensions = [[*selected_items, i] for i in range(len(L)) if i not in selected_items]
        selected_items = max(
            filter(is_extensible, extensions),
            key=lambda subset: np.linalg.slogdet(L[np.ix_(subset, subset)])[1],
        )
    return tuple(selected_items)


@given(seeds, st.sampled_from([0.0, 0.3]), st.sampled_from([0.1, 1.0, 6.0]))
@settings(max_examples=20)
def test_greedy_with_lazy_gains_matches_reference_implementation(seed, diagonal, log_scale_range):
    rng = np.random.default_rng(seed)
    factor = rng.normal(size=(60, 12)) * np.exp(log_scale_range * rng.random((60, 1)))
    L = factor @ factor.T + diagonal * np.eye(60)
    k = 20 if diagonal else 12
    assert DPP.from_factor(factor, diagonal).greedy(k) == select_reference_items(L, k)


def test_greedy_skips_duplicate_items_and_breaks_ties_by_lowest_index():
    model = DPP.from_embeddings(np.repeat(np.eye(3), 2, axis=0))
    assert model.greedy(3) == (0, 2, 4)
    with pytest.raises(ValueError, match="k=4"):
        model.greedy(4)


@pytest.mark.parametrize("example_name", ["L", "factor with diagonal", "nonsymmetric L", "grouped"])
@given(st.integers(2, 7), seeds)
@settings(max_examples=25)
def test_greedy_selects_most_probable_item_with_feasible_completion(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    rng = np.random.default_rng(seed)
    k, constraints, is_feasible = create_random_constraints(model.items, rng)
    k = 1 + seed % n if k is None else k
    feasible_sets = [
        frozenset(subset)
        for subset in list_subsets(model.items)
        if len(subset) == k and is_feasible(subset)
    ]
    if not feasible_sets:
        with pytest.raises(ValueError, match="constraint"):
            model.greedy(k, constraints)
        return
    selected_items = model.greedy(k, constraints)
    assert frozenset(selected_items) in feasible_sets
    for size in range(k):
        prefix = selected_items[:size]
        extensions = {frozenset([*prefix, item]) for item in model.items if item not in prefix}
        max_prob = max(
            distribution[extension]
            for extension in extensions
            if any(extension <= feasible_set for feasible_set in feasible_sets)
        )
        assert distribution[frozenset(selected_items[: size + 1])] == pytest.approx(max_prob)


def test_greedy_satisfies_quota_and_budget_on_3000_items():
    rng = np.random.default_rng(0)
    model = DPP.from_embeddings(rng.normal(size=(3000, 30)), rng.exponential(size=3000))
    costs = rng.integers(1, 1000, 3000)
    quota_items = range(20)
    constraints = [Quota(quota_items, at_least=3), Budget(costs, at_least=900, at_most=1000)]
    selected_items = set(model.greedy(12, constraints))
    assert len(selected_items) == 12
    assert len(selected_items & set(quota_items)) >= 3
    assert 900 <= costs[list(selected_items)].sum() <= 1000


def create_exact_budget_problem(seed, item_count=24, max_cost=10_000):
    """Return a model, costs, and the total cost of a random set of five items."""
    rng = np.random.default_rng(seed)
    model = DPP.from_embeddings(rng.normal(size=(item_count, 8)), rng.exponential(size=item_count))
    costs = rng.integers(100, max_cost, item_count)
    return model, costs, int(rng.choice(costs, 5, replace=False).sum())


@pytest.mark.parametrize(("item_count", "max_cost"), [(24, 10**4), (30, 10**4), (30, 10**9)])
def test_greedy_under_an_exact_budget_matches_enumeration(item_count, max_cost):
    all_sets = np.array(list(combinations(range(item_count), 5)))
    for seed in range(20 if item_count == 24 else 3):
        model, costs, total_cost = create_exact_budget_problem(seed, item_count, max_cost)
        feasible_sets = list(map(set, all_sets[costs[all_sets].sum(axis=1) == total_cost].tolist()))

        def is_extensible(items, feasible_sets=feasible_sets):
            return any(feasible_set.issuperset(items) for feasible_set in feasible_sets)

        expected = select_reference_items(model.likelihood_kernel, 5, is_extensible)
        assert model.greedy(5, [Budget(costs, exactly=total_cost)]) == expected


def test_greedy_raises_when_exact_search_exceeds_state_limit(monkeypatch):
    monkeypatch.setattr(exact_search, "MAX_STATE_VISITS", 1_000)
    model, costs, total_cost = create_exact_budget_problem(0)
    with pytest.raises(ValueError, match="search limit of 1,000"):
        model.greedy(5, [Budget(costs, exactly=total_cost)])


def create_scaled_copies(rank, dimension, dtype):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(rank, dimension)).astype(dtype)
    return np.vstack([rows, rows * rng.uniform(0.5, 3, (rank, 1)).astype(dtype)])


@pytest.mark.parametrize("create_model", [DPP.from_embeddings, DPP.from_factor])
@pytest.mark.parametrize("dimension", [5, 8, 64])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_greedy_and_sample_reject_k_above_the_rank_of_scaled_copies(create_model, dimension, dtype):
    rows = create_scaled_copies(4, dimension, dtype)
    model = create_model(rows)
    assert {item % 4 for item in model.greedy(4)} == {0, 1, 2, 3}
    with pytest.raises(ValueError, match="the rank is 4"):
        model.greedy(5)
    with pytest.raises(ValueError, match="the rank is 4"):
        model.sample(1, k=5)
    expected = create_model(rows.astype(float)).item_probs()
    np.testing.assert_allclose(model.item_probs(), expected, atol=10 * np.finfo(dtype).eps)


def test_greedy_rejects_k_above_the_rank_of_a_float32_matrix_product():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(200, 4)).astype("f4") @ rng.normal(size=(4, 16)).astype("f4")
    with pytest.raises(ValueError, match="the rank is 4"):
        DPP.from_embeddings(rows).greedy(5)

"""Sampling under quotas and budgets, against enumeration and a dynamic program."""

from contextlib import suppress
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro import DPP, Budget, Quota
from repro.constrained import proposal_mixture
from repro.constrained.work_budget import WorkCounter
from repro.kernels.total_cost import ConstraintError
from repro.models.constraints import build_linear_constraints
from tests.oracles.enumeration import (
    ALL_EXAMPLES,
    compute_p_value,
    create_example,
    create_random_constraints,
    map_distribution,
    seeds,
)

SAMPLE_COUNT = 6000
SIGNIFICANCE_LEVEL = 1e-5


@pytest.mark.parametrize("example_name", ALL_EXAMPLES)
@given(st.integers(2, 7), seeds)
def test_sample_and_constraint_log_prob_match_enumeration(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    rng = np.random.default_rng(seed)
    k, constraints, is_feasible = create_random_constraints(model.items, rng)
    expected_distribution, expected_probability = map_distribution(
        distribution, lambda subset: subset, is_feasible
    )
    probability = np.exp(model.constraint_log_prob(k, constraints))
    assert probability == pytest.approx(expected_probability, rel=1e-8, abs=1e-12)
    if expected_probability:
        samples = model.sample(SAMPLE_COUNT, k, constraints, rng=seed)
        assert compute_p_value(samples, expected_distribution) > SIGNIFICANCE_LEVEL
    else:
        with pytest.raises(ValueError, match=r"Quota|Budget|k=\d"):
            model.sample(1, k, constraints, rng=seed)


def assert_proposal_mixtures_are_exact(model, k, constraints, distribution, is_feasible, seed):
    """Test each proposal mixture separately, since ``sample`` stops at the first efficient one."""
    expected_distribution, feasible_probability = map_distribution(
        distribution, lambda subset: subset, is_feasible
    )
    rng = np.random.default_rng(seed)
    linear_constraints = build_linear_constraints(k, constraints, model._labels)
    request = proposal_mixture.SamplingRequest(
        model._kernels, model._log_weights, linear_constraints
    )
    try:
        refinements = islice(request.iter_refinements(), 6)
        mixtures = [request.initial_proposal]
        mixtures.extend(refinement.build_proposal(WorkCounter()) for refinement in refinements)
    except ConstraintError:
        assert feasible_probability == 0
        return
    for mixture in filter(None, mixtures):
        samples = model._labels.decode(mixture.sample_batch(SAMPLE_COUNT, rng).accepted_sets)
        expected_count = SAMPLE_COUNT * feasible_probability / np.exp(mixture.log_mass)
        assert abs(len(samples) - expected_count) < 5 * np.sqrt(expected_count) + 3
        if len(samples) >= 20:
            assert compute_p_value(samples, expected_distribution) > SIGNIFICANCE_LEVEL


@pytest.mark.parametrize("example_name", ALL_EXAMPLES)
@given(st.integers(2, 7), seeds)
def test_proposal_mixtures_match_enumeration_for_random_constraints(example_name, n, seed):
    model, distribution = create_example(example_name, n, seed)
    rng = np.random.default_rng(seed)
    k, constraints, is_feasible = create_random_constraints(model.items, rng)
    assert_proposal_mixtures_are_exact(model, k, constraints, distribution, is_feasible, seed)


@pytest.mark.parametrize("example_name", ["L", "factor", "factor with some diagonal", "diagonal K"])
@pytest.mark.parametrize("k", [None, 3])
@given(seeds)
def test_proposal_mixtures_match_enumeration_for_quotas_on_disjoint_groups(example_name, k, seed):
    model, distribution = create_example(example_name, 7, seed)
    group_a, group_b, group_c = (set(model.items[start : start + 2]) for start in (0, 2, 4))
    quotas = [
        Quota(group_a, exactly=1),
        Quota(group_b, at_most=1),
        Quota(group_c, at_most=1),
        Quota(group_b | group_c, at_most=1),
    ]

    def is_feasible(subset):
        return (
            len(subset & group_a) == 1
            and len(subset & (group_b | group_c)) <= 1
            and k in (None, len(subset))
        )

    assert_proposal_mixtures_are_exact(model, k, quotas, distribution, is_feasible, seed)


def create_low_rank_model(n, rank):
    return DPP.from_factor(np.random.default_rng(0).normal(size=(n, rank)) / np.sqrt(rank))


def test_sample_does_not_stratify_or_tilt_for_high_probability_constraints(monkeypatch):
    monkeypatch.delattr(proposal_mixture.SamplingRequest, "_build_stratified_proposal")
    monkeypatch.delattr(proposal_mixture, "create_root_branches")
    quotas = [Quota(range(category, 5000, 20), at_most=2) for category in range(20)]
    samples = np.array(create_low_rank_model(5000, 100).sample(20, 20, quotas, rng=0))
    assert max(np.bincount(sample % 20).max() for sample in samples) == 2


@pytest.mark.parametrize("bound_name", ["exactly", "at_most"])
def test_sample_returns_one_item_from_each_of_twenty_categories(bound_name):
    model = create_low_rank_model(500, 384)
    quotas = [Quota(range(category, 500, 20), **{bound_name: 1}) for category in range(20)]
    samples = model.sample(30, 20, quotas, rng=0)
    assert all(sorted(item % 20 for item in sample) == list(range(20)) for sample in samples)
    assert model.sample(30, 20, quotas, rng=0) == samples


def test_sample_matches_closed_form_when_tilting_tall_factor_by_gram_matrices():
    """Rows are equal within a group and orthogonal between groups, which gives a closed form."""
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    odds = np.array([1e-4, 2e-4, 3e-4, 1.0])
    model = DPP.from_factor(np.tile(np.sqrt(odds / 10_000)[:, None] * rotation, (10_000, 1)))
    quota = Quota([i for i in range(40_000) if i % 4 < 3], exactly=2)
    samples = model.sample(1000, constraints=quota, rng=0)
    sampled_groups = [{item % 4 for item in sample} - {3} for sample in samples]
    expected_distribution = {
        frozenset([0, 1]): 2 / 11,
        frozenset([0, 2]): 3 / 11,
        frozenset([1, 2]): 6 / 11,
    }
    assert compute_p_value(sampled_groups, expected_distribution) > SIGNIFICANCE_LEVEL


def test_sample_raises_with_time_estimate_when_rejection_cost_exceeds_effort():
    quotas = [Quota(range(category, 2000, 20), exactly=2) for category in range(20)]
    with pytest.raises(ValueError, match=r"16 more.*estimated \d+ (days|years).*relax"):
        create_low_rank_model(2000, 40).sample(1000, constraints=quotas, rng=0, effort=0.3)


def test_sample_raises_when_tilting_cost_exceeds_effort():
    model = DPP.from_likelihood(np.eye(300) + 0.1)
    budget = Budget(1 + np.arange(300) % 3, at_most=20)
    with pytest.raises(ValueError, match=r"tilting the model.*try effort="):
        model.sample(1, constraints=budget, rng=0, effort=0.005)
    assert len(model.sample(1, constraints=budget, rng=0, effort=1)[0]) <= 20


def test_proposal_mixtures_are_exact_and_print_nothing_for_costs_near_one_billion(capfd):
    for seed in range(12):
        model, distribution = create_example("L", 6, seed)
        rng = np.random.default_rng(seed)
        costs = dict(zip(model.items, 10**9 - rng.integers(1000, size=6), strict=True))
        target_cost = sum(list(costs.values())[:3]) + seed % 2
        budget = Budget(costs, exactly=target_cost)

        def is_feasible(subset, costs=costs, target_cost=target_cost):
            return sum(map(costs.get, subset)) == target_cost

        assert_proposal_mixtures_are_exact(model, 3, [budget], distribution, is_feasible, seed)
        with suppress(ValueError):
            model.constraint_log_prob(constraints=budget)
    assert capfd.readouterr() == ("", "")


def create_paired_kernel(rng, scale, is_symmetric):
    """Return L for 200 items in independent random pairs, and the pairs.

    The package treats L as dense, while ``compute_joint_cost_pmf`` uses its block structure.
    """
    L = np.zeros((200, 200))
    pairs = rng.permutation(200).reshape(100, 2)
    skew_matrix = np.array([[0, 1], [-1, 0]]) * (not is_symmetric)
    for pair in pairs:
        factor = rng.normal(size=(2, 3))
        L[np.ix_(pair, pair)] = scale * (factor @ factor.T + skew_matrix * rng.normal())
    return L, pairs


def compute_joint_cost_pmf(L, pairs, costs, max_totals):
    """Return the joint pmf of the totals of two rows of ``costs``, up to ``max_totals``."""
    pmf = np.zeros([max_total + 1 for max_total in max_totals])
    pmf[0, 0] = 1
    for pair in pairs:
        unnormalized_pmf = np.zeros_like(pmf)
        for subset in [], pair[:1], pair[1:], pair:
            padding = [(total_cost, 0) for total_cost in costs[:, subset].sum(axis=1)]
            shifted_pmf = np.pad(pmf, padding)[: len(pmf), : pmf.shape[1]]
            unnormalized_pmf += np.linalg.det(L[np.ix_(subset, subset)]) * shifted_pmf
        pmf = unnormalized_pmf / np.linalg.det(np.eye(2) + L[np.ix_(pair, pair)])
    return pmf


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_sample_with_rare_quota_on_200_items_matches_dynamic_program(is_symmetric):
    L, pairs = create_paired_kernel(np.random.default_rng(0), 1e-3, is_symmetric)
    group_indicators = np.array([np.arange(200) < 80, np.arange(200) >= 80]).astype(int)
    pmf = compute_joint_cost_pmf(L, pairs, group_indicators, (15, 20))
    expected_log_prob = np.log(pmf[15, 20])
    model = DPP.from_likelihood(L)
    quotas = [Quota(range(80), exactly=15)]
    assert expected_log_prob < np.log(1e-45)
    assert model.constraint_log_prob(35, quotas) == pytest.approx(expected_log_prob, abs=1e-9)
    for sample in model.sample(3, 35, quotas, rng=0):
        assert len(sample) == 35
        assert sum(item < 80 for item in sample) == 15


def test_sample_with_rare_budget_on_200_items_matches_dynamic_program():
    rng = np.random.default_rng(1)
    L, pairs = create_paired_kernel(rng, 0.5, is_symmetric=True)
    costs = rng.integers(1, 6, 200)
    pmf = compute_joint_cost_pmf(L, pairs, np.array([costs, np.ones(200, int)]), (25, 25))
    model = DPP.from_likelihood(L)
    budget = Budget(costs, at_most=25)
    assert pmf.sum() < 1e-45
    log_prob = model.constraint_log_prob(constraints=budget)
    assert log_prob == pytest.approx(np.log(pmf.sum()), abs=1e-9)
    samples = model.sample(3000, constraints=budget, rng=0)
    total_costs = [[costs[list(sample)].sum()] for sample in samples]
    expected_distribution = {
        frozenset([total_cost]): probability
        for total_cost, probability in enumerate(pmf.sum(axis=1) / pmf.sum())
    }
    assert compute_p_value(total_costs, expected_distribution) > SIGNIFICANCE_LEVEL


def test_sample_includes_low_probability_item_that_exact_budget_requires():
    odds = np.r_[1e-40, np.ones(30)]
    model = DPP.from_likelihood(np.diag(odds))
    budget = Budget([1] + [2, 4] * 15, exactly=5)
    expected_log_prob = np.log(1e-40 * (15 * 14 / 2 + 15) / 2**30)
    log_prob = model.constraint_log_prob(constraints=budget)
    assert log_prob == pytest.approx(expected_log_prob, abs=1e-9)
    assert all(0 in sample for sample in model.sample(50, constraints=budget, rng=0))


def test_sample_succeeds_and_constraint_log_prob_exceeds_limit_for_six_quotas():
    factor = np.random.default_rng(0).normal(size=(200, 220)) / 30
    model = DPP.from_likelihood(factor @ factor.T)
    quotas = [Quota(range(category, 200, 6), exactly=3) for category in range(6)]
    sample = np.array(model.sample(1, constraints=quotas, rng=0)[0])
    assert np.bincount(sample % 6).tolist() == [3] * 6
    with pytest.raises(ValueError, match=r"Quota.*exceeds the limit"):
        model.constraint_log_prob(constraints=quotas)


@pytest.mark.parametrize("representation", ["factor", "L", "K"])
def test_sample_raises_for_infeasible_constraints_on_200_items(representation):
    factor = np.random.default_rng(0).normal(size=(200, 40)) / 10
    factor[:20, 3:] = 0
    rotation = np.linalg.qr(np.random.default_rng(1).normal(size=(40, 40)))[0]
    model = DPP.from_factor(factor @ rotation)
    if representation != "factor":
        L, K = model.likelihood_kernel, model.marginal_kernel
        model = DPP.from_likelihood(L) if representation == "L" else DPP.from_marginal(K)
    for constraint in Quota(range(20), exactly=4), Budget([2, 4] * 100, exactly=31):
        assert model.constraint_log_prob(constraints=[constraint]) == -np.inf
        with pytest.raises(ValueError, match=rf"{type(constraint).__name__}.*no set"):
            model.sample(1, constraints=[constraint], rng=0)


def test_sample_raises_when_budget_requires_two_identical_items():
    factor = np.random.default_rng(0).normal(size=(6, 4))
    factor[1] = factor[0]
    low_rank_model = DPP.from_factor(factor)
    budget = Budget([5, 8, 3, 3, 3, 6], exactly=13)
    for model in low_rank_model, DPP.from_marginal(low_rank_model.marginal_kernel):
        assert model.constraint_log_prob(constraints=budget) == -np.inf
        with pytest.raises(ValueError, match="Budget"):
            model.sample(1, constraints=budget, rng=0)

"""Both algorithms of ``constraint_log_prob`` against enumeration and a closed example_name."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from repro import DPP, Budget, Quota
from repro.constrained import probability
from repro.kernels import total_cost
from tests.oracles.enumeration import (
    ALL_EXAMPLES,
    create_example,
    create_random_constraints,
    enumerate_likelihood,
    seeds,
)


@pytest.mark.parametrize("bound_keyword", ["at_most", "at_least", "exactly"])
@pytest.mark.parametrize("max_cost", [5, 100])
def test_constraint_log_prob_enumerates_three_budgets_on_14_items(
    monkeypatch, bound_keyword, max_cost
):
    monkeypatch.setattr(total_cost, "MAX_FFT_POINTS", 0)
    rng = np.random.default_rng(0)
    factor = rng.normal(size=(14, 20)) / 4
    costs = rng.integers(1, max_cost, (3, 14))
    kernel = factor @ factor.T
    targets = costs[:, :7].sum(axis=1)
    comparison = {"at_most": np.less_equal, "at_least": np.greater_equal, "exactly": np.equal}[
        bound_keyword
    ]
    expected = sum(
        prob
        for subset, prob in enumerate_likelihood(kernel, range(14)).items()
        if comparison(costs[:, list(subset)].sum(axis=1), targets).all()
    )
    budgets = [
        Budget(row, **{bound_keyword: target}) for row, target in zip(costs, targets, strict=True)
    ]
    actual = DPP.from_likelihood(kernel).constraint_log_prob(None, budgets)
    assert actual == pytest.approx(np.log(expected))


@pytest.mark.parametrize("example_name", ALL_EXAMPLES)
@given(st.integers(1, 6), seeds)
def test_constraint_log_prob_by_fft_matches_enumeration(example_name, item_count, seed):
    model, distribution = create_example(example_name, item_count, seed)
    k, constraints, is_feasible = create_random_constraints(
        model.items, np.random.default_rng(seed)
    )
    expected = sum(prob for subset, prob in distribution.items() if is_feasible(subset))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(probability, "MAX_ENUMERATED_ITEMS", -1)
        actual = np.exp(model.constraint_log_prob(k, constraints))
    assert actual == pytest.approx(expected, abs=1e-9)


def test_sample_and_constraint_log_prob_are_exact_for_improbable_lower_bound():
    model = DPP.from_marginal(np.diag(np.full(40, 1e-3)))
    quota = Quota(range(20), at_least=19)
    for sample in model.sample(20, None, [quota], rng=0):
        assert len(set(sample) & set(range(20))) >= 19
    expected_prob = 20 * 1e-3**19 * (1 - 1e-3) + 1e-3**20
    assert model.constraint_log_prob(None, [quota]) == pytest.approx(np.log(expected_prob))

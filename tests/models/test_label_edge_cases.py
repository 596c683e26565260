"""Item labels in conditioning, queries and constraints."""

import numpy as np
import pandas as pd
import pytest

from repro import DPP, Baskets, Budget
from tests.oracles.enumeration import create_example


def test_condition_preserves_labels_of_remaining_items():
    assert DPP.from_marginal(np.eye(3)).condition([0]).sample(1) == [(1, 2)]
    assert DPP.from_marginal(np.eye(2), ["tea", "milk"]).condition("tea").items == ("milk",)


def test_log_prob_ignores_duplicate_items():
    model, _ = create_example("L", 3, 0)
    assert model.log_prob([["item 1", "item 1"]]) == model.log_prob([["item 1"]])


def test_budget_aligns_series_of_costs_by_label():
    model = DPP.from_likelihood(np.eye(3), "abc")
    budget = Budget(pd.Series({"c": 5, "a": 1, "b": 2}), exactly=5)
    assert set(model.sample(20, constraints=budget)) == {("c",)}


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_log_prob_and_condition_accept_datetime64_labels(unit):
    dates = np.array(["2026-01-01", "2026-01-02"], f"datetime64[{unit}]")
    model = DPP.from_marginal(np.diag([1, 0]), dates)
    for baskets in [dates[:1]], [[dates[0]]], Baskets([dates[:1]]), model.sample(1):
        assert model.log_prob(baskets) == [0]
    assert model.condition(dates[0]).items == (dates[1],)

"""The commands ``pairs`` and ``segments`` give the same results as the Python functions."""

import json

import pandas as pd
import pytest

import repro
from repro.evaluation import independent_baseline
from tests.analysis.planted_segments import sample_planted_segments


@pytest.fixture
def baskets(tmp_path, monkeypatch):
    """The contents of baskets.csv, a long table with basket ids and item names."""
    monkeypatch.chdir(tmp_path)
    planted_baskets, _ = sample_planted_segments(2, 300, seed=0)
    rows = [
        (f"o{basket_index}", f"c{item}", f"<b>{item}")
        for basket_index, basket in enumerate(planted_baskets)
        for item in basket
    ]
    pd.DataFrame(rows, columns=["order", "sku", "description"]).to_csv("baskets.csv", index=False)
    return repro.read_baskets("baskets.csv")


def test_segments_command_matches_segments_by_basket_id(run_command, baskets):
    expected = repro.segments(baskets, 2)
    assert run_command("segments baskets.csv --count 2 --out segments.csv").out == f"{expected}\n"
    assert "<b>" in str(expected) and "<b>" not in expected._repr_html_()
    assignments = pd.read_csv("segments.csv", index_col="basket")["segment"]
    assert assignments.to_dict() == expected.assignments["segment"].to_dict()
    assert "o0" in assignments
    assert json.loads(run_command("segments baskets.csv --count 2 --json").out)["stability"] > 0.9


def test_pairs_command_matches_pairs_and_includes_item_names(run_command, baskets):
    model = independent_baseline(baskets)
    repro.save(model, "model.npz")
    records = json.loads(run_command("pairs model.npz baskets.csv --json").out)["pairs"]
    assert records == repro.pairs(model, baskets).to_dict("records")
    assert "first_name" in records[0]

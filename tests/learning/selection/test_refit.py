"""Final fits are at least as good as the fits that were scored."""

import json
from pathlib import Path

import pytest

import repro
from repro.evaluation import log_likelihood
from tests.learning.selection.synthetic_data import create_clustered_baskets

SETTINGS = {"kernel": "diagonal", "components": 5, "penalty": 1, "max_average": 1}


@pytest.fixture(scope="module")
def clustered_baskets():
    return create_clustered_baskets()


@pytest.mark.parametrize("seed", range(8))
def test_select_and_refit_score_at_least_as_high_as_validated_fit(clustered_baskets, seed):
    train, test = clustered_baskets.split(0.2, rng=seed)
    selection = repro.select(train, rng=seed, **SETTINGS)
    assert log_likelihood(train, selection.model) >= selection.table[0]["log_likelihood"]
    refitted_model = selection.refit(clustered_baskets)
    assert log_likelihood(clustered_baskets, refitted_model) > log_likelihood(
        clustered_baskets, selection.model
    )
    assert log_likelihood(test, refitted_model) > log_likelihood(test, selection.model)


def test_refit_with_new_items_improves_log_likelihood(clustered_baskets):
    train, _ = clustered_baskets.split(0.2, rng=6)
    selection = repro.select(train, rng=6, **SETTINGS)
    for new_item_count in range(1, 5):
        messages = []
        baskets = [*clustered_baskets, *([f"new {index}"] for index in range(new_item_count))]
        refitted_model = selection.refit(baskets, callback=messages.append)
        assert "new 0" in refitted_model.items
        assert log_likelihood(clustered_baskets, refitted_model) > log_likelihood(
            clustered_baskets, selection.model
        )
        if messages:
            return
    pytest.fail("no random initialization merged clusters, so the warm start was not tested")


@pytest.mark.parametrize("item_count", [50, 30])
def test_refit_does_not_decrease_log_likelihood_of_grouped_model(clustered_baskets, item_count):
    candidate = repro.Candidate("grouped", 8, max_iterations=100)
    selection = repro.select(clustered_baskets, [candidate], rng=0, max_average=1, folds=1)
    baskets = clustered_baskets[:600].top(item_count)
    previous_model = selection.model.restrict(baskets.items)
    refitted_model = selection.refit(baskets)
    assert set(refitted_model.items) == set(baskets.items)
    assert log_likelihood(baskets, refitted_model) >= log_likelihood(baskets, previous_model) - 1e-9


def test_fit_command_saves_model_that_attains_reported_log_likelihood(
    clustered_baskets, run_command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text(
        "\n".join(",".join(f"i{i}" for i in basket) for basket in clustered_baskets)
    )
    baskets = repro.read_baskets("d.csv")
    options = "--kernel diagonal --components 5 --penalty 1 --jobs 1 --json"
    for seed in range(8):
        scores = json.loads(run_command(f"fit d.csv --out m.npz {options} --seed {seed}").out)
        _, held_out_baskets = baskets.split(0.2, rng=seed)
        assert (
            log_likelihood(held_out_baskets, repro.load("m.npz"))
            >= scores["model"]["log_likelihood"]
        )

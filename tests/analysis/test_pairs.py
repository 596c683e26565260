"""``pairs``: the significance tests, omitted empty baskets, and memory."""

import tracemalloc
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from scipy.stats import binomtest

import repro
from repro.analysis import pair_counts
from repro.evaluation import independent_baseline
from tests.conftest import SHARED_DATA, needs_data
from tests.oracles.enumeration import seeds


def find_pairs(baskets, **options):
    return repro.pairs(independent_baseline(baskets), baskets, **options)


def get_pair_kinds(table):
    return {frozenset((row.first_item, row.second_item)): row.kind for row in table.itertuples()}


def compute_p_value(indicators, first_item, second_item, alternative):
    joint_count = int((indicators[:, first_item] & indicators[:, second_item]).sum())
    trial_count = int(indicators[:, second_item].sum())
    if not trial_count:
        return 1.0
    return (
        2
        * binomtest(joint_count, trial_count, indicators[:, first_item].mean(), alternative).pvalue
    )


def compute_median_lift(indicators):
    frequencies = indicators.mean(axis=0)
    pairs = [list(pair) for pair in combinations(np.flatnonzero(frequencies), 2)]
    expected = np.array([frequencies[pair].prod() for pair in pairs])
    lifts = [indicators[:, pair].all(axis=1).mean() for pair in pairs] / expected
    return min(lift for lift in lifts if expected[lifts <= lift].sum() >= expected.sum() / 2)


def sample_mixture_indicators(rng, item_count):
    return rng.random((400, item_count)) < rng.beta(0.7, 1, (3, item_count))[rng.choice(3, 400)]


@pytest.mark.parametrize("is_truncated", [False, True])
@given(seeds)
def test_pairs_lists_exactly_the_significant_pairs(is_truncated, seed):
    rng = np.random.default_rng(seed)
    indicators = sample_mixture_indicators(rng, 7)
    if is_truncated:
        indicators = np.tile(indicators, (10, 1)) & (rng.random((4000, 7)) < 0.4)
        indicators = indicators[indicators.any(axis=1)]
    model = repro.DPP.from_factor(rng.normal(size=(7, 2)), 0.5)
    counts = indicators.sum(axis=0)
    corrected_level = 0.05 / len(list(combinations(np.flatnonzero(counts), 2)))
    expected = {}
    for pair in combinations(np.flatnonzero(counts >= 5).tolist(), 2):
        first_item, second_item = sorted(pair, key=lambda item: -counts[item])
        samples = [indicators]
        if compute_median_lift(indicators) < 1:
            samples.append(indicators[np.delete(indicators, pair, axis=1).any(axis=1)])
        complement_p_value = compute_p_value(indicators, first_item, second_item, "greater")
        substitute_p_value = max(
            compute_p_value(rows, first_item, second_item, "less") for rows in samples
        )
        joint_count = int(indicators[:, pair].all(axis=1).sum())
        frequency = counts[first_item] / len(indicators)
        expected_count = frequency * counts[second_item]
        is_tested = max(joint_count, expected_count) >= 5
        if is_tested and min(complement_p_value, substitute_p_value) < corrected_level:
            interval = (
                np.array(binomtest(joint_count, counts[second_item]).proportion_ci()) / frequency
            )
            lift = model.inclusion_prob([pair])[0] / model.item_probs()[list(pair)].prod()
            expected[first_item, second_item] = joint_count, expected_count, *interval, lift
    table = repro.pairs(model, indicators, top=30, per_item=30)
    assert len(table) == len(expected)
    for row in table.itertuples():
        actual = row.seen, row.expected, row.low, row.high, row.model_lift
        assert actual == pytest.approx(expected[row.first_item, row.second_item])
        assert row.kind == ("complement" if row.lift > 1 else "substitute")


@pytest.mark.parametrize("seed", range(3))
def test_pairs_with_small_top_and_batches_returns_a_prefix_of_the_full_list(seed, monkeypatch):
    baskets = repro.Baskets(sample_mixture_indicators(np.random.default_rng(seed), 30))
    full_table = find_pairs(baskets, top=500, per_item=1)
    monkeypatch.setattr(pair_counts, "_MAX_PAIRS_PER_BATCH", 100)
    expected = full_table.groupby("kind").head(3).to_dict("records")
    assert len(expected) == 6
    assert find_pairs(baskets, top=3, per_item=1).to_dict("records") == expected


@pytest.mark.parametrize("kept_fraction", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("probs", [[0.08] * 12, [0.3] * 2, np.geomspace(0.2, 0.01, 8)], ids=len)
def test_pairs_of_independent_items_is_empty_with_any_fraction_of_empty_baskets(
    probs, kept_fraction
):
    rng = np.random.default_rng(0)
    indicators = rng.random((40_000, len(probs))) < probs
    is_kept = indicators.any(axis=1) | (rng.random(40_000) < kept_fraction)
    assert find_pairs(repro.Baskets(indicators[is_kept])).empty


@pytest.mark.parametrize("has_empty_baskets", [False, True])
def test_pairs_finds_only_the_planted_pairs(has_empty_baskets):
    indicators = np.random.default_rng(1).random((40_000, 12)) < 0.08
    indicators[:, 1] &= ~indicators[:, 0]
    indicators[::2, 3] = indicators[::2, 2]
    baskets = repro.Baskets(indicators[indicators.any(axis=1) | has_empty_baskets])
    expected = {frozenset((0, 1)): "substitute", frozenset((2, 3)): "complement"}
    assert get_pair_kinds(find_pairs(baskets)) == expected


def test_pairs_omits_a_pair_that_occurs_once():
    indicators = np.random.default_rng(0).random((3000, 30)) < 0.2
    assert find_pairs(repro.Baskets([*repro.Baskets(indicators), (100, 101)])).empty


def test_pairs_lists_an_item_at_most_per_item_times():
    baskets = [["bag", item] for item in range(12)] * 50 + [["tea", "jam"]] * 20 + [[]] * 2000
    table = find_pairs(baskets)
    assert (table["first_item"] == "bag").sum() == 2 and "jam" in table.to_numpy()


def make_disjoint_ranges():
    rng = np.random.default_rng(0)
    return [1000 * (row % 2) + rng.choice(1000, 30, replace=False) for row in range(40_000)]


def make_large_baskets():
    return [range(3000)] * 5 + [[3000 + row % 50] for row in range(2000)]


@pytest.mark.parametrize("make_baskets", [make_disjoint_ranges, make_large_baskets])
def test_pairs_allocates_under_400_mb_when_most_pairs_are_significant(make_baskets):
    baskets = repro.Baskets(make_baskets())
    tracemalloc.start()
    try:
        table = find_pairs(baskets)
        peak_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert len(table) >= 10 and peak_bytes < 400e6


@needs_data
def test_pairs_lists_the_two_beers_of_groceries_as_substitutes():
    table = find_pairs(repro.read_baskets(SHARED_DATA / "groceries.csv"))
    row = table.set_index(["first_item", "second_item"]).loc["bottled beer", "canned beer"]
    assert (row["kind"], row["seen"], round(row["expected"])) == ("substitute", 26, 62)

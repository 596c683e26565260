"""``bootstrap_fit`` and ``assess_repulsion``."""

import numpy as np
import pandas as pd
import pytest

import repro
from repro import plots, progress
from repro.analysis.bootstrap import tilt_counts
from repro.analysis.refitting import fit_null_model
from repro.analysis.repulsion import compute_max_t_p_values
from tests.oracles.enumeration import create_example

ITEMS = "coffee", "jam", "nuts", "tea", "toast"
FUNCTIONS = repro.bootstrap_fit, repro.assess_repulsion


def create_truth(coupling):
    """Return a mixture in which only coffee and tea repel, and only in the second component."""
    K = np.diag([0.5, 0.8, 0.7, 0.5, 0.9])
    K[0, 3] = K[3, 0] = coupling
    kernels = np.diag([0.2, 0.1, 0.15, 0.1, 0.2]), K
    return repro.Mixture([repro.DPP.from_marginal(K, ITEMS) for K in kernels], [0.6, 0.4])


@pytest.fixture(scope="module")
def train():
    return repro.Baskets(create_truth(0.4).sample(3000, rng=0), ITEMS)


@pytest.fixture(scope="module")
def model(train):
    return repro.fit(train, 2, rng=0).model


def test_bootstrap_fit_reports_the_model_and_covers_the_truth(train, model):
    intervals = repro.bootstrap_fit(train, model, 99, rng=0, confidence=0.99, jobs=1)
    np.testing.assert_allclose(intervals.weights.estimate, model.weights)
    item_probs = [dpp.item_probs() for dpp in model.components]
    np.testing.assert_allclose(intervals.items.estimate, np.ravel(item_probs))
    assert list(intervals.items["item"]) == [*ITEMS, *ITEMS]
    for c, first_item, second_item, estimate, _, _ in intervals.pairs.itertuples(index=False):
        joint, first, second = model.component(c).inclusion_prob(
            [[first_item, second_item], [first_item], [second_item]]
        )
        assert estimate == pytest.approx(joint / first / second)
    for table in intervals.weights, intervals.items, intervals.pairs:
        assert (table.low >= 0).all() and (table.high <= 1).all()
        assert table.estimate.between(table.low, table.high).all()
    assert intervals.weights.low[0] < 0.6 < intervals.weights.high[0]
    pair = intervals.pairs.set_index(["component", "first_item", "second_item"])
    assert 0.2 < pair.low[1, "coffee", "tea"] < 0.36 < pair.high[1, "coffee", "tea"] < 0.5


def test_bootstrap_fit_of_independent_items_matches_the_normal_interval(train):
    model = repro.fit(train, 1, "diagonal", rng=0).model
    items = repro.bootstrap_fit(train, model, 999, rng=0, jobs=1).items
    half_widths = 1.96 * np.sqrt(train.frequencies * (1 - train.frequencies) / len(train))
    np.testing.assert_allclose((items.high - items.low) / 2, half_widths, rtol=0.1)


def test_tilt_counts_stops_at_max_divergence_or_at_the_full_ratio():
    counts, ratios = np.array([50.0, 30.0, 20.0]), np.array([0.4, 1.0, 2.5])
    np.testing.assert_allclose(tilt_counts(counts, np.log(ratios), 100.0), [20, 30, 50])
    tilted_counts = tilt_counts(counts, np.log(ratios), 2.0)
    assert tilted_counts.sum() == pytest.approx(100)
    assert tilted_counts @ np.log(tilted_counts / counts) == pytest.approx(2.0)
    assert tilted_counts[0] < counts[0]


def test_assess_repulsion_finds_only_the_planted_pair_and_kernel_heatmaps_marks_it(train, model):
    tests = repro.assess_repulsion(train, model, 39, rng=0, jobs=1)
    assert list(tests) == [
        *("component", "first_item", "second_item", "lift", "p_value", "is_significant")
    ]
    assert tests[tests.is_significant].iloc[:, :3].to_numpy().tolist() == [[1, "coffee", "tea"]]
    panels = [ax for ax in plots.kernel_heatmaps(model, significant=tests).axes if ax.get_title()]
    assert len(panels[0].collections) == 1
    labels = [label.get_text().split()[0] for label in panels[0].get_yticklabels()]
    marked_cells = panels[1].collections[1].get_offsets().astype(int)
    assert sorted((labels[x], labels[y]) for x, y in marked_cells) == [
        ("coffee", "tea"),
        ("tea", "coffee"),
    ]
    with pytest.raises(ValueError, match="significant must refer to the items of model"):
        plots.kernel_heatmaps(model.restrict(ITEMS[1:]), significant=tests)


def test_assess_repulsion_does_not_mistake_truncation_for_repulsion():
    baskets = repro.Baskets(repro.DPP.from_marginal(np.eye(5) / 5).sample(4000, rng=0))
    train = baskets[baskets.sizes > 0]
    tests = repro.assess_repulsion(train, repro.fit(train, 1, rng=0).model, 39, rng=0, jobs=1)
    assert (tests.lift < 0.8).all() and not tests.is_significant.any()


def test_fit_null_model_is_truncated_exactly_if_the_data_is(train):
    assert fit_null_model(train[train.sizes > 0], 2, rng=0).log_prob([[]])[0] == -np.inf
    empty_prob = np.exp(fit_null_model(train, 2, rng=0).log_prob([[]])[0])
    assert empty_prob == pytest.approx(np.mean(train.sizes == 0), abs=0.02)


def test_compute_max_t_p_values_rejects_exactly_one_of_20_exchangeable_data_sets():
    statistics = np.random.default_rng(0).exponential(size=(20, 2, 7)) * np.arange(7)
    min_p_values = [
        compute_max_t_p_values(observed, np.delete(statistics, index, axis=0)).min()
        for index, observed in enumerate(statistics)
    ]
    np.testing.assert_allclose(sorted(min_p_values), np.arange(1, 21) / 20)


def get_tables(result):
    return [result] if isinstance(result, pd.DataFrame) else vars(result).values()


@pytest.mark.parametrize("function", FUNCTIONS)
def test_resampling_depends_on_the_seed_and_not_on_jobs(function, train, model):
    def compute_table(rng, jobs):
        return pd.concat(get_tables(function(train, model, 9, rng, jobs=jobs)))

    pd.testing.assert_frame_equal(compute_table(0, 1), compute_table(0, 2), check_exact=True)
    assert not compute_table(0, 1).equals(compute_table(1, 1))


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "nonsymmetric"},
        {"kernel": "low-rank", "rank": 1},
        {"separate_empty": True},
        {"protocol": repro.Riemannian("grassmann", "trust-regions", precondition=True)},
    ],
)
def test_resampling_accepts_each_family_and_any_item_order(function, settings, train):
    nonempty_train = train[train.sizes > 0]
    model = repro.fit(nonempty_train, 2, rng=0, **settings).model
    reordered_train = repro.Baskets(nonempty_train, ITEMS[::-1])
    for table in get_tables(function(reordered_train, model, 3, rng=0, jobs=1)):
        assert set(table.component) == {0, 1} and table.notna().all(axis=None)


@pytest.mark.parametrize("function", FUNCTIONS)
def test_resampling_prints_progress(function, train, model, monkeypatch, capsys):
    monkeypatch.setattr(progress, "_REPORT_INTERVAL_SECONDS", 0.0)
    function(train, model, 3, rng=0, jobs=1)
    assert ": 2 of 3, about" in capsys.readouterr().err


@pytest.mark.parametrize("function", FUNCTIONS)
def test_resampling_rejects_models_that_it_cannot_handle(function, train, model):
    unconverged_model = repro.fit(train, 2, protocol="paper", max_iterations=1, rng=0).model
    for invalid_model, message in [
        (create_example("grouped", 5, 0)[0], "got a grouped model"),
        (unconverged_model, "must be a converged fit of train"),
        (repro.Mixture(model.components, [1, 0]), "component 1 has the weight 0"),
        (repro.DPP.from_factor(np.ones((501, 1))), "at most 500 items"),
        (model.restrict(ITEMS[1:]), "coffee"),
        (repro.fit(train, 1, rng=0), "pass its .model"),
    ]:
        with pytest.raises(ValueError, match=message):
            function(train, invalid_model, jobs=1)


def test_resampling_rejects_invalid_options(train, model):
    with pytest.raises(ValueError, match="resample_count must be an integer of at least 2"):
        repro.bootstrap_fit(train, model, 1)
    with pytest.raises(ValueError, match=r"resample_count=1,000,000,000,000 needs about"):
        repro.bootstrap_fit(train, model, 10**12)
    with pytest.raises(ValueError, match=r"confidence must be a number between 0 and 1.* 95"):
        repro.bootstrap_fit(train, model, confidence=95)
    with pytest.raises(ValueError, match="null_components must be an integer of at least 1"):
        repro.assess_repulsion(train, model, null_components=0)
    with pytest.raises(ValueError, match="got independent items in every component"):
        repro.assess_repulsion(train, repro.fit(train, 2, "diagonal", rng=0).model)

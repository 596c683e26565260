"""Fitting grouped mixtures, and using the fits at sizes that are too large to enumerate."""

import tracemalloc

import numpy as np
import pytest

import repro
from repro.evaluation import log_likelihood
from tests.learning.grouped.synthetic_data import create_bundle_baskets, create_bundle_splits
from tests.oracles.enumeration import assert_distribution, create_example, list_subsets

TRAIN_BASKETS, TEST_BASKETS = create_bundle_splits()


@pytest.fixture(scope="module")
def fit_result():
    return repro.fit(TRAIN_BASKETS, 256, "grouped", rng=0)


def test_fit_approaches_true_likelihood_where_diagonal_mixture_underfits(fit_result):
    item_counts = TEST_BASKETS._sets.to_mask(60).reshape(len(TEST_BASKETS), 20, 3).sum(axis=2)
    probs_if_included = 0.99**item_counts * 0.01 ** (3 - item_counts)
    probs_if_excluded = 0.01**item_counts * 0.99 ** (3 - item_counts)
    true_score = np.log(0.15 * probs_if_included + 0.85 * probs_if_excluded).sum(axis=1).mean()
    assert true_score - 0.4 < log_likelihood(TEST_BASKETS, fit_result.model) < true_score + 0.1
    diagonal_model = repro.fit(TRAIN_BASKETS, 16, "diagonal", rng=0).model
    assert log_likelihood(TEST_BASKETS, diagonal_model) < true_score - 4
    assert fit_result.model.next_item_probs([[6, 7]]).argmax() == 8


def test_fit_learns_mutually_exclusive_items():
    rows = np.random.default_rng(0).integers(3, size=(2000, 10)) + np.arange(0, 30, 3)
    baskets = repro.Baskets(rows.tolist(), range(30))
    model = repro.fit(baskets[:1500], 16, "grouped", rng=0).model
    assert log_likelihood(baskets[1500:], model) > -10 * np.log(3) - 0.5


def test_fit_stops_early_and_records_validation_history(fit_result):
    history, model = fit_result.history, fit_result.model
    assert fit_result.stop_reason == "validation"
    assert fit_result.iterations == history.iteration.max()
    assert history.iteration[0] == 0
    assert history.iteration.is_monotonic_increasing
    assert history.validation_kl.iloc[-1] == history.validation_kl.min()
    assert history.kl.iloc[-1] == pytest.approx(repro.kl_divergence(TRAIN_BASKETS, model), abs=0.2)
    assert len(model.weights) == 256
    assert model.weights.sum() == pytest.approx(1)


def test_fit_depends_on_seed_and_not_on_jobs(tmp_path):
    file_contents = []
    callback_values = []
    for seed, jobs in (0, 1), (0, 2), (1, 1):
        settings = {"max_iterations": 30, "jobs": jobs, "callback": callback_values.append}
        result = repro.fit(TRAIN_BASKETS, 1024, "grouped", rng=seed, **settings)
        repro.save(result.model, tmp_path / "model.npz")
        file_contents.append((tmp_path / "model.npz").read_bytes())
    assert file_contents[0] == file_contents[1] != file_contents[2]
    assert (result.iterations, result.stop_reason) == (30, "max_iterations")
    assert callback_values[-len(result.trace) :] == result.trace.tolist()


@pytest.mark.parametrize("separate_empty", [False, True])
def test_expand_preserves_distribution_of_small_fit(separate_empty):
    baskets = create_bundle_baskets(500, np.random.default_rng(0), n=6)
    model = repro.fit(baskets, 2, "grouped", rng=0, separate_empty=separate_empty).model
    expanded_model = model.expand()
    subsets = list_subsets(model.items)
    probs = sum(
        weight * np.exp(component.log_prob(subsets))
        for weight, component in zip(expanded_model.weights, expanded_model.components, strict=True)
    )
    assert len(expanded_model.components) > 2
    assert probs.sum() == pytest.approx(1, abs=1e-12)
    assert_distribution(model, dict(zip(map(frozenset, subsets), probs, strict=True)))


@pytest.mark.parametrize(
    "rows", [[[0], [1]], [[0, 1, 2]] * 20, [[]] * 20, [[]] * 20 + [[0], [0]], [range(40)] * 300]
)
@pytest.mark.parametrize("separate_empty", [False, True])
def test_fit_returns_normalized_distribution_for_degenerate_baskets(rows, separate_empty):
    baskets = repro.Baskets(rows, range(41))
    model = repro.fit(baskets, 200, "grouped", rng=0, separate_empty=separate_empty).model
    assert np.isfinite(model.log_prob([[], [40], range(41)])).all()
    assert model.size_distribution().sum() == pytest.approx(1)
    assert log_likelihood(baskets, model) > -8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"protocol": "converged"}, "protocol must be None"),
        ({"protocol": "paper"}, "leave protocol out"),
        ({"shrinkage": 1}, "shrinkage must be 0"),
        ({"init": create_example("L", 3, 0)[0]}, "init does not apply"),
        ({"jobs": 0}, "jobs must be"),
        ({"max_iterations": 0}, "max_iterations must be"),
        ({"components": 10**12}, "GB of memory"),
    ],
)
def test_fit_rejects_invalid_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        repro.fit(TRAIN_BASKETS, kernel="grouped", **settings)


def test_fit_rejects_single_basket():
    with pytest.raises(ValueError, match=r"at least 2 baskets.*got 1"):
        repro.fit([["a"]], kernel="grouped")


def test_expand_raises_when_component_count_exceeds_limit(fit_result):
    with pytest.raises(ValueError, match="limit of 100,000"):
        fit_result.model.expand()


def test_marginal_kernel_raises_for_grouped_component(fit_result):
    with pytest.raises(ValueError, match="no single kernel"):
        _ = fit_result.model.components[0].marginal_kernel


def test_fit_rejects_grouped_model_as_init(fit_result):
    with pytest.raises(ValueError, match="init must be a DPP or a mixture of DPPs"):
        repro.fit(TRAIN_BASKETS, init=fit_result.model)


def test_fit_and_inference_use_subquadratic_memory():
    n = 12_000
    even_items = 2 * np.random.default_rng(0).zipf(1.3, (3000, 3)) % n
    baskets = repro.Baskets(np.hstack([even_items, even_items + 1]).tolist(), range(n))
    tracemalloc.start()
    model = repro.fit(baskets, 16, "grouped", rng=0, separate_empty=True, max_iterations=60).model
    size_pmf = model.size_distribution()
    assert size_pmf.sum() == pytest.approx(1)
    assert size_pmf @ np.arange(n + 1) == pytest.approx(model.mean_size())
    # Item 3 always occurs with item 2, and has index 2 after conditioning on it.
    assert model.condition([2]).item_probs()[2] > 0.8
    assert model.complement().scale(0.5).mean_size() == pytest.approx((n - model.mean_size()) / 2)
    assert len(model.greedy(4)) == 4
    for sample in model.sample(5, 5, [repro.Quota(range(0, n, 2), exactly=2)], rng=0):
        assert len(sample) == 5
        assert sum(item % 2 == 0 for item in sample) == 2
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < n * n

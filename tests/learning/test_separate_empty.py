"""``separate_empty``: fits conditioned on a nonempty basket, with a separate estimate of P(∅)."""

import numpy as np
import pytest

import repro
from tests.oracles.enumeration import FREE_PARAMETERIZATIONS

FIT_SETTINGS = [{"kernel": kernel} for kernel in [*FREE_PARAMETERIZATIONS, "grouped"]]
FIT_SETTINGS += [{"protocol": repro.Riemannian()}, {"protocol": "paper"}]


@pytest.fixture(scope="module")
def baskets():
    """A zero-truncated sample of independent items: the empty baskets, a majority, are removed."""
    is_present = np.random.default_rng(0).random((3000, 8)) < 0.08
    return repro.Baskets(is_present[is_present.any(axis=1)])


@pytest.mark.parametrize("settings", FIT_SETTINGS, ids=str)
@pytest.mark.parametrize("empty_count", [0, 500])
@pytest.mark.filterwarnings("ignore::repro.ConvergenceWarning")
def test_fit_gives_empty_basket_its_smoothed_frequency(baskets, settings, empty_count):
    train = repro.Baskets([*baskets, *[()] * empty_count], baskets.items)
    result = repro.fit(train, 1, rng=0, separate_empty=True, max_iterations=200, **settings)
    expected_prob = (empty_count + 0.5) / (len(train) + 1)
    assert np.exp(result.model.log_prob([[]])[0]) == pytest.approx(expected_prob)
    assert result.model.weights[-1] == pytest.approx(expected_prob)
    expected_kl = repro.kl_divergence(train, result.model)
    assert result.history.kl.iloc[-1] == pytest.approx(expected_kl, abs=0.03)


def test_fit_recovers_item_probs_from_zero_truncated_sample(baskets):
    model = repro.fit(baskets, 1, "diagonal", penalty=0, separate_empty=True).model
    np.testing.assert_allclose(model.unconditioned().item_probs(), 0.08, atol=0.015)
    assert () not in model.sample(200, rng=0)
    baseline_model = repro.fit(baskets, 1, "diagonal", penalty=0).model
    assert np.exp(baseline_model.log_prob([[]])[0]) > 0.2
    with pytest.raises(ValueError, match=r"model.unconditioned\(\)"):
        _ = model.components[0].likelihood_kernel


def test_select_adds_one_empty_component_unless_separate_empty_is_false(baskets):
    candidates = [repro.Candidate("diagonal", 3), repro.Candidate("grouped", 4)]
    for candidate in candidates:
        selection = repro.select(baskets, [candidate], rng=0, folds=1)
        for model in selection.model, selection.refit(baskets[:500]):
            assert len(model.weights) == candidate.components * selection.averaged + 1
            assert np.exp(model.log_prob([[]])[0]) == pytest.approx(model.weights[-1])
            assert model.weights[-1] < 1e-3
    model = repro.select(baskets, candidates[:1], rng=0, folds=1, separate_empty=False).model
    assert all(isinstance(component, repro.DPP) for component in model.components)


@pytest.mark.parametrize("nonempty_baskets", [[], [["a"]]])
def test_select_returns_valid_model_for_at_most_one_nonempty_basket(nonempty_baskets):
    baskets = repro.Baskets([[]] * 200 + nonempty_baskets, ["a", "b"])
    model = repro.select(baskets, rng=0, effort=0.5).model
    assert np.exp(model.log_prob([[]])[0]) > 0.98 and np.isfinite(model.log_prob([["b"]]))


def test_fit_accepts_separate_empty_model_as_init(baskets):
    initial_result = repro.fit(baskets, 2, rng=0, separate_empty=True)
    result = repro.fit(baskets, init=initial_result.model, rng=0, separate_empty=True)
    assert result.history.kl[0] == pytest.approx(initial_result.history.kl.iloc[-1], abs=1e-4)

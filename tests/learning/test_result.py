"""The history of a ``FitResult``, and the error for a result that is passed as a model."""

import pytest

import repro
from repro.learning.riemannian.solver import OPTIMIZERS
from tests.learning.example_data import create_true_mixture, sample_baskets


@pytest.fixture(scope="module")
def baskets():
    return sample_baskets(create_true_mixture(), 2000)


@pytest.mark.parametrize(
    "protocol",
    ["converged", "paper", *(repro.Riemannian("bures-wasserstein", name) for name in OPTIMIZERS)],
    ids=str,
)
def test_history_is_consistent_with_result_for_every_solver(baskets, protocol):
    callback_values = []
    penalty = 0 if protocol == "paper" else 5
    settings = {"penalty": penalty, "max_iterations": 9, "callback": callback_values.append}
    result = repro.fit(baskets, protocol=protocol, rng=0, **settings)
    history = result.history
    assert list(history)[:5] == ["iteration", "seconds", "kl", "objective", "gradient_norm"]
    assert (history.iteration.tolist(), result.stop_reason) == (list(range(10)), "max_iterations")
    assert callback_values == history.objective.tolist() == result.trace.tolist()
    assert (history[["seconds", "evaluations"]].diff()[1:] > 0).all(axis=None)
    assert history.kl.iloc[-1] == pytest.approx(repro.kl_divergence(baskets, result.model))
    assert history.gradient_norm.iloc[-1] == pytest.approx(result.gradient_norm)
    assert (history.objective > history.kl).all() == bool(penalty)


@pytest.mark.parametrize(
    "function",
    [
        repro.kl_divergence,
        repro.score,
        lambda baskets, result: repro.report_html(result),
        lambda baskets, result: repro.plots.lift_heatmap(result),
        lambda baskets, result: repro.plots.item_frequencies(result, baskets),
    ],
)
def test_scores_and_plots_reject_fit_result_as_model(function):
    baskets = repro.Baskets([["a"], ["a", "b"]])
    assert (baskets[0], baskets[-1]) == (("a",), ("a", "b"))
    with pytest.raises(ValueError, match=r"FitResult; pass its \.model"):
        function(baskets, repro.fit(baskets, 1, rng=0))

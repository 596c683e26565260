"""``sample_weight``, ``regularizer``, ``tolerance``, ``n_init`` and ``basin_hopping_steps``."""

from itertools import count

import autograd.numpy as anp
import numpy as np
import pytest
from scipy.optimize import approx_fprime

import repro
from repro import progress
from repro.learning.config import FitConfig
from tests.learning.example_data import create_true_mixture, sample_baskets
from tests.oracles.enumeration import FREE_PARAMETERIZATIONS, list_subsets

TRAIN = sample_baskets(create_true_mixture(), 300)
SOLVER_SETTINGS = [
    *({"kernel": kernel} for kernel in FREE_PARAMETERIZATIONS),
    {"protocol": "paper", "backend": "autograd"},
    {"protocol": repro.Riemannian("grassmann", "l-bfgs"), "penalty": 2.0},
]


@pytest.mark.parametrize("settings", SOLVER_SETTINGS, ids=str)
@pytest.mark.parametrize("separate_empty", [False, True])
def test_fit_with_integer_weights_equals_fit_to_repeated_baskets(settings, separate_empty):
    weights = np.random.default_rng(0).integers(0, 4, len(TRAIN))
    repeated_baskets = TRAIN.take(np.repeat(np.arange(len(TRAIN)), weights))
    settings = settings | {"rng": 0, "max_iterations": 8, "separate_empty": separate_empty}
    weighted, repeated = (
        repro.fit(TRAIN, sample_weight=weights, **settings),
        repro.fit(repeated_baskets, **settings),
    )
    np.testing.assert_allclose(weighted.trace, repeated.trace)
    np.testing.assert_allclose(weighted.model.log_prob(TRAIN), repeated.model.log_prob(TRAIN))


def test_fit_with_probabilities_as_weights_recovers_exact_distribution():
    dpp = repro.DPP.from_likelihood([[2, 1, 0.5], [1, 1, 0.3], [0.5, 0.3, 0.6]])
    subsets = list_subsets(dpp.items)
    probs = np.exp(dpp.log_prob(subsets))
    result = repro.fit(subsets, 1, sample_weight=probs, penalty=0, n_init=5, tolerance=1e-8, rng=0)
    np.testing.assert_allclose(np.exp(result.model.log_prob(subsets)), probs, atol=1e-6)


def test_estimator_fit_passes_sample_weight():
    estimator = repro.estimator.DPPMixture(1, kernel="diagonal", penalty=0)
    model = estimator.fit([["a"], ["b"], []], sample_weight=[6, 3, 1]).model_
    np.testing.assert_allclose(model.item_probs(), [0.6, 0.3], atol=1e-5)


def regularize(kernels, weights):
    return 0.01 * anp.sum(weights[:, None, None] * (kernels - np.triu(np.ones((5, 5)))) ** 2)


@pytest.mark.parametrize("kernel", FREE_PARAMETERIZATIONS)
def test_objective_with_regularizer_has_exact_value_and_gradient(kernel):
    problem = FitConfig(2, kernel, penalty=0, regularizer=regularize).create_problem(TRAIN)
    objective = problem.create_objective(np.random.default_rng(0))
    x = np.random.default_rng(1).normal(0, 0.02, objective.size)
    value, kl, gradient = objective.evaluate(x)
    model = objective.build_model(x)
    kernels = np.array([dpp.likelihood_kernel for dpp in model.components])
    assert value - kl == pytest.approx(regularize(kernels, model.weights))
    expected = approx_fprime(x, lambda point: objective.evaluate(point).objective)
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    "protocol", [None, repro.Riemannian("grassmann", "trust-regions")], ids=str
)
def test_fit_with_regularizer_of_weights_alone_equalizes_them(protocol):
    result = repro.fit(
        TRAIN,
        2,
        protocol=protocol,
        penalty=1,
        rng=0,
        regularizer=lambda _, weights: 100 * anp.sum(weights**2),
    )
    np.testing.assert_allclose(result.model.weights, 0.5, atol=0.01)


@pytest.mark.parametrize(
    "protocol",
    [None, repro.Riemannian(optimizer="l-bfgs"), repro.Riemannian(optimizer="trust-regions")],
    ids=str,
)
@pytest.mark.parametrize("tolerance", [1e-2, 1e-7])
def test_fit_stops_at_first_gradient_norm_below_tolerance(protocol, tolerance):
    result = repro.fit(TRAIN, 1, protocol=protocol, penalty=1, tolerance=tolerance, rng=0)
    norms = result.history.gradient_norm
    assert result.stop_reason == "gradient_norm"
    assert norms.iloc[-1] == result.gradient_norm < tolerance <= norms.iloc[:-1].min()


def test_fit_with_n_init_returns_best_of_consecutive_fits():
    rng = np.random.default_rng(3)
    objectives = [repro.fit(TRAIN, 3, rng=rng, max_iterations=30).trace[-1] for _ in range(4)]
    assert len(set(objectives)) == 4
    assert repro.fit(TRAIN, 3, rng=3, max_iterations=30, n_init=4).trace[-1] == min(objectives)


def test_basin_hopping_finds_signs_that_local_fit_misses():
    B = np.random.default_rng(0).normal(size=(8, 8))
    dpp = repro.DPP.from_likelihood(B @ B.T / 8)
    subsets = list_subsets(dpp.items)
    settings = {"sample_weight": np.exp(dpp.log_prob(subsets)), "penalty": 0, "components": 1}
    local_kls = [repro.fit(subsets, rng=seed, **settings).trace[-1] for seed in range(3)]
    hopping_kls = [
        repro.fit(subsets, rng=seed, basin_hopping_steps=40, **settings).trace[-1]
        for seed in range(3)
    ]
    assert max(hopping_kls) < 1e-5 < max(local_kls)


@pytest.mark.parametrize(
    "settings",
    [
        {"kernel": "nonsymmetric", "separate_empty": True},
        {"protocol": repro.Riemannian("grassmann", "l-bfgs")},
    ],
    ids=str,
)
def test_basin_hopping_is_seeded_and_never_worse(settings):
    objectives = [
        repro.fit(
            TRAIN, rng=0, max_iterations=40, basin_hopping_steps=step_count, **settings
        ).trace[-1]
        for step_count in (0, 3, 3)
    ]
    assert objectives[0] >= objectives[1] == objectives[2]


@pytest.mark.parametrize("settings", [{"n_init": 50}, {"basin_hopping_steps": 50}], ids=str)
def test_callback_stops_all_remaining_runs(settings):
    objectives = []

    def record_objective(objective):
        objectives.append(objective)
        if len(objectives) == 13:
            raise StopIteration

    result = repro.fit(TRAIN, rng=0, max_iterations=10, callback=record_objective, **settings)
    assert (result.stop_reason, len(objectives)) == ("callback", 13)
    assert result.trace[-1] == min(objectives[10], objectives[12])


def test_fit_prints_progress_only_if_it_is_long(monkeypatch, capsys):
    repro.fit(TRAIN, 1, rng=0, n_init=3, max_iterations=2)
    assert "Starts" not in capsys.readouterr().err
    monkeypatch.setattr(progress, "perf_counter", count(step=10).__next__)
    repro.fit(TRAIN, 1, rng=0, n_init=3, basin_hopping_steps=2, max_iterations=2)
    stderr = capsys.readouterr().err
    assert "Starts: 2 of 3" in stderr and "Basin hopping steps: 1 of 2" in stderr


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"sample_weight": [1, 2]}, "one entry for each of the 300 baskets, got 2"),
        ({"sample_weight": -np.ones(300)}, "nonnegative"),
        ({"sample_weight": np.zeros(300)}, "positive entry"),
        ({"sample_weight": np.full(300, np.nan)}, "finite"),
        ({"sample_weight": np.ones(300), "kernel": "grouped"}, "sample_weight must be None"),
        ({"regularizer": 3}, "must be a function"),
        ({"regularizer": lambda kernels, weights: weights}, r"one real number.*\(2,\)"),
        (
            {"regularizer": lambda kernels, weights: np.linalg.slogdet(kernels)[1].sum()},
            "autograd.numpy",
        ),
        ({"tolerance": -1}, "tolerance must be"),
        ({"tolerance": 1e-3, "kernel": "grouped"}, "does not apply"),
        ({"n_init": 0}, "n_init must be"),
        ({"n_init": 2, "kernel": "grouped"}, "n_init must be 1"),
        ({"basin_hopping_steps": 2, "kernel": "diagonal"}, "needs kernel='symmetric'"),
    ],
)
def test_fit_rejects_invalid_option(settings, message):
    with pytest.raises(ValueError, match=message):
        repro.fit(TRAIN, **settings)

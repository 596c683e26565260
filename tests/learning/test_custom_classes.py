"""A user's ``Parameterization`` and ``Solver`` in ``fit``, ``compare`` and ``select``."""

from dataclasses import dataclass

import autograd.numpy as anp
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime

import repro
from repro.learning.config import FitConfig
from tests.oracles.enumeration import create_random_baskets

TRAIN = create_random_baskets(4, 150, np.random.default_rng(0))


def create_factor_parameterization(has_skew_part=False):
    """The class is local, so workers cannot import it, like one defined in a notebook."""

    @dataclass
    class ScaledFactor(repro.Parameterization):
        item_scales: np.ndarray

        def initialize_parameters(self, logits, rng):
            noise = rng.normal(0, 0.1, (2, *logits.shape, logits.shape[1]))
            return [np.exp(logits / 2)[:, :, None] * (np.eye(4) + noise[0]), noise[1]]

        def compute_kernels(self, parameters):
            factor = self.item_scales[:, None] * parameters[0]
            skew_part = has_skew_part * (parameters[1] - anp.swapaxes(parameters[1], 1, 2))
            return factor @ anp.swapaxes(factor, 1, 2) + skew_part

    return ScaledFactor(np.ones(4))


def create_gradient_descent():
    class GradientDescent(repro.Solver):
        max_iterations = 15

        def run(self, problem, rng, recorder):
            objective = problem.create_objective(rng)
            x = np.zeros(objective.size)
            while True:
                value, kl, gradient = objective.evaluate(x)
                recorder.record(kl, value, np.linalg.norm(gradient), objective.evaluation_count)
                if recorder.is_stop_requested or recorder.iterations == self.max_iterations:
                    return recorder.create_result(objective.build_model(x), "max_iterations")
                x -= 0.1 * gradient

    return GradientDescent()


class CustomDiagonal(repro.Parameterization):
    def initialize_parameters(self, logits, rng):
        return [logits]

    def compute_kernels(self, parameters):
        return anp.exp(parameters[0])[:, :, None] * anp.eye(4)

    def extract_parameters(self, kernels):
        return [np.log(np.diagonal(kernels, axis1=1, axis2=2))]


@pytest.mark.parametrize("has_skew_part", [False, True])
@pytest.mark.parametrize("separate_empty", [False, True])
def test_custom_objective_gradient_matches_finite_differences(has_skew_part, separate_empty):
    kernel = create_factor_parameterization(has_skew_part)
    config = FitConfig(2, kernel, penalty=3, shrinkage=2, separate_empty=separate_empty)
    objective = config.create_problem(TRAIN).create_objective(np.random.default_rng(0))
    x = np.random.default_rng(1).normal(0, 0.05, objective.size)
    expected = approx_fprime(x, lambda point: objective.evaluate(point).objective)
    _, kl, gradient = objective.evaluate(x)
    np.testing.assert_allclose(gradient, expected, atol=1e-6)
    assert kl == pytest.approx(repro.kl_divergence(TRAIN, objective.build_model(x)))


def test_fit_with_custom_parameterization_reaches_builtin_optimum():
    result = repro.fit(TRAIN, 1, CustomDiagonal(), rng=0)
    assert result.trace[-1] == pytest.approx(repro.fit(TRAIN, 1, "diagonal").trace[-1], abs=1e-6)


def test_fit_starts_custom_parameterization_from_init():
    init = repro.fit(TRAIN, 2, "diagonal", rng=0).model
    result = repro.fit(TRAIN, kernel=CustomDiagonal(), init=init, rng=0)
    assert result.history.kl[0] == pytest.approx(repro.kl_divergence(TRAIN, init))


@pytest.mark.parametrize(
    "kernel", ["diagonal", "low-rank", "nonsymmetric", CustomDiagonal()], ids=str
)
def test_fit_overrides_max_iterations_on_copy_of_custom_solver(kernel):
    solver = create_gradient_descent()
    result = repro.fit(TRAIN, 2, kernel, solver, rng=0, max_iterations=5)
    assert (result.iterations, solver.max_iterations) == (5, 15)
    assert np.all(np.diff(result.trace) < 0)


def test_create_result_reports_callback_stop():
    result = repro.fit(TRAIN, protocol=create_gradient_descent(), callback=lambda _: next(iter(())))
    assert (result.stop_reason, result.iterations) == ("callback", 0)


def test_compare_with_custom_classes_is_independent_of_jobs():
    settings = {"kernel": create_factor_parameterization(), "protocol": create_gradient_descent()}
    serial_result, parallel_result = (
        repro.compare(TRAIN, TRAIN, {"a": settings}, 2, jobs) for jobs in (1, 2)
    )
    pd.testing.assert_frame_equal(serial_result, parallel_result)
    assert set(serial_result.protocol) == {"GradientDescent"}


def test_select_search_with_custom_classes_is_independent_of_jobs():
    settings = {"kernel": create_factor_parameterization(), "protocol": create_gradient_descent()}
    serial_result, parallel_result = (
        repro.select(TRAIN, rng=0, folds=2, effort=0.3, jobs=jobs, **settings) for jobs in (1, 2)
    )
    assert serial_result.table == parallel_result.table
    assert "ScaledFactor" in str(parallel_result) and "GradientDescent" in str(parallel_result)
    assert np.isfinite(parallel_result.refit(TRAIN[:100], jobs=2).log_prob(TRAIN)).all()


def test_select_distinguishes_instances_of_one_parameterization():
    kernel = create_factor_parameterization()
    candidates = [
        repro.Candidate(k, 1, max_iterations=1) for k in (type(kernel)(np.full(4, 9)), kernel)
    ]
    selection = repro.select(TRAIN, candidates, rng=0, folds=1, max_average=1)
    assert len(selection.table) == 2 and selection.candidates[0].kernel is kernel


def test_estimator_counts_parameters_of_custom_parameterization():
    estimator = repro.estimator.DPPMixture(2, kernel=CustomDiagonal(), n_jobs=2).fit(TRAIN)
    log_likelihood = estimator.score_samples(TRAIN).sum()
    assert estimator.aic(TRAIN) == pytest.approx(-2 * log_likelihood + 2 * (2 * 4 + 1))


class SingularParameterization(CustomDiagonal):
    def compute_kernels(self, parameters):
        return anp.exp(parameters[0][:, :1, None]) * anp.ones((4, 4))


class UnbatchedParameterization(CustomDiagonal):
    def compute_kernels(self, parameters):
        return super().compute_kernels(parameters)[0]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": SingularParameterization()}, "must be finite at the initial parameters"),
        ({"kernel": UnbatchedParameterization()}, r"must return shape \(2, 4, 4\), got \(4, 4\)"),
        ({"kernel": CustomDiagonal}, "or a repro.Parameterization instance"),
        ({"kernel": CustomDiagonal(), "rank": 2}, "rank must be None"),
        ({"kernel": "grouped", "protocol": create_gradient_descent()}, "protocol must be None"),
        (
            {
                "kernel": create_factor_parameterization(),
                "init": repro.DPP.from_marginal(np.eye(4)),
            },
            "does not define extract_parameters",
        ),
    ],
)
def test_fit_rejects_invalid_custom_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        repro.fit(TRAIN, rng=0, **settings)

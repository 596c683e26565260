"""The termination of fits: warnings, divergence, callbacks and unsupported optimizers."""

import re
import subprocess
import sys
from dataclasses import dataclass

import numpy as np
import pytest
from pymanopt.optimizers import NelderMead, ParticleSwarm

import repro
from repro.estimator import DPPMixture
from repro.kernels.independent import IndependentKernel
from repro.learning.result import Recorder
from repro.learning.solvers.lbfgs import LBFGS
from repro.study.runs import RunSpec, execute_run

pytestmark = pytest.mark.filterwarnings("error::repro.ConvergenceWarning")

BASKETS = repro.Baskets(np.random.default_rng(0).random((200, 6)) < 0.3)
TWO_CLUSTER_BASKETS = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
SOLVER_SETTINGS = {
    "converged": {},
    "paper": {"protocol": "paper"},
    "conjugate-gradient": {"protocol": repro.Riemannian()},
    "trust-regions": {"protocol": repro.Riemannian(optimizer="trust-regions")},
    "grouped": {"kernel": "grouped"},
}


@pytest.mark.parametrize("solver_name", SOLVER_SETTINGS)
def test_fit_warns_at_max_iterations(solver_name):
    with pytest.warns(repro.ConvergenceWarning, match="increase max_iterations") as records:
        repro.fit(BASKETS, 2, rng=0, max_iterations=2, **SOLVER_SETTINGS[solver_name])
    assert records[0].filename == __file__


def test_fit_warns_at_max_evaluations():
    with pytest.warns(repro.ConvergenceWarning, match="increase max_evaluations"):
        repro.fit(BASKETS, protocol=repro.Riemannian(max_evaluations=3), rng=0)


def test_fit_does_not_warn_after_converging():
    assert (
        repro.fit(TWO_CLUSTER_BASKETS, rng=0, separate_empty=True).stop_reason != "max_iterations"
    )


def test_fit_warns_of_zero_weight_only_if_init_has_none():
    # The second component gives the baskets a negligible probability.
    components = [repro.DPP.from_marginal(p * np.eye(6)) for p in (0.3, 0.99999)]
    options = {"kernel": "diagonal", "penalty": 0, "rng": 0}
    baskets = BASKETS[BASKETS.sizes < 5]
    with pytest.warns(repro.ConvergenceWarning, match="1 of 2 components ended with weight 0"):
        repro.fit(baskets, init=repro.Mixture(components, [0.5, 0.5]), **options)
    result = repro.fit(baskets, init=repro.Mixture(components, [1, 0]), **options)
    assert result.model.weights[1] < 1e-9


def test_experiment_run_does_not_warn_at_max_iterations():
    outcome = execute_run(RunSpec({}, BASKETS, None, {"max_iterations": 2, "rng": 0}))
    assert outcome.row["stop_reason"] == "max_iterations"


SEARCH_SCRIPT = """
import repro
baskets = [[0, 1], [1, 2], [0], [2, 3]] * 10
def fit_model(train, rng):
    return repro.fit(train, rng=rng, max_iterations=1)
for jobs in 1, 2:
    repro.compare(baskets, baskets, {"a": {"max_iterations": 1}, "b": fit_model}, 1, jobs)
    repro.select(baskets, [repro.Candidate("diagonal", 2, max_iterations=1)], 0, jobs=jobs)
"""


def test_select_and_compare_do_not_warn_in_any_process():
    process = subprocess.run([sys.executable, "-c", SEARCH_SCRIPT], capture_output=True, text=True)
    assert process.returncode == 0 and "ConvergenceWarning" not in process.stderr, process.stderr


@pytest.mark.parametrize(
    "fit_function",
    [
        lambda: repro.fit(BASKETS, 2, "grouped", rng=0, penalty=1e23),
        lambda: repro.select(BASKETS, rng=0, kernel="grouped", components=2, penalty=1e23),
        lambda: DPPMixture(2, kernel="grouped", penalty=1e23, random_state=0).fit(BASKETS),
    ],
    ids=["fit", "select", "estimator"],
)
def test_fit_select_and_estimator_raise_when_penalty_overflows(fit_function):
    with pytest.raises(ValueError, match=r"overflowed .* penalty=1e\+23"):
        fit_function()


@pytest.mark.parametrize(("logit", "log_weight"), [(np.nan, 0.0), (0.0, np.nan)])
def test_fit_rejects_nan_from_any_solver(logit, log_weight):
    @dataclass(frozen=True)
    class DivergingSolver(LBFGS):
        def run(self, problem, rng, recorder):
            kernels = [IndependentKernel(np.append(np.zeros(5), logit))]
            model = repro.Mixture._from_kernels(kernels, np.array([log_weight]), BASKETS._labels)
            return repro.FitResult(model, "step_size", 0.0, [])

    with pytest.raises(ValueError, match="overflowed to NaN"):
        repro.fit(BASKETS, 1, protocol=DivergingSolver())


@pytest.mark.parametrize("call_count", [1, 2, 4])
@pytest.mark.parametrize("solver_name", SOLVER_SETTINGS)
def test_fit_stops_when_callback_raises_stop_iteration(solver_name, call_count):
    objectives = []

    def record_objective(objective):
        objectives.append(objective)
        if len(objectives) == call_count:
            raise StopIteration

    result = repro.fit(BASKETS, 2, rng=0, callback=record_objective, **SOLVER_SETTINGS[solver_name])
    assert result.stop_reason == "callback"
    assert len(objectives) == call_count and result.trace.tolist() == objectives
    # A grouped fit records the mean over its batches, and returns averaged parameters.
    expected_kl = pytest.approx(
        result.history.kl.iloc[-1], abs=0.1 if solver_name == "grouped" else 1e-9
    )
    assert repro.kl_divergence(BASKETS, result.model) == expected_kl


def test_recorder_raises_if_a_solver_ignores_the_stop_request():
    recorder = Recorder(lambda objective: next(iter(())))
    recorder.record(1.0, 1.0, 1.0, 1)
    with pytest.raises(RuntimeError, match="is_stop_requested"):
        recorder.record(1.0, 1.0, 1.0, 2)


def test_select_propagates_stop_iteration_from_a_grouped_fit():
    def stop_at_first_round(message):
        if "round" in message:
            raise StopIteration

    with pytest.raises(StopIteration):
        repro.select(
            BASKETS, rng=0, kernel="grouped", components=2, folds=1, callback=stop_at_first_round
        )


@pytest.mark.parametrize("optimizer", [NelderMead(), ParticleSwarm()], ids=str)
def test_fit_rejects_population_optimizer_and_suggests_supported_ones(optimizer):
    with pytest.raises(ValueError, match="needs a population") as error:
        repro.fit(BASKETS, protocol=repro.Riemannian(optimizer=optimizer))
    suggestions = re.findall(r"'([\w-]+)'", str(error.value))
    assert len(suggestions) == 4
    for name in suggestions:
        with pytest.warns(repro.ConvergenceWarning):
            protocol = repro.Riemannian(optimizer=name, max_iterations=3)
            result = repro.fit(BASKETS, protocol=protocol, rng=0)
        assert result.trace[-1] < result.trace[0]

"""Run any Pymanopt optimizer with a history, and with limits that are the same for all optimizers.

An optimizer requests the gradient once at each accepted iterate. Each request adds a row to the
history, so a rejected trust-region step only increases the evaluation count.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from pymanopt import optimizers
from pymanopt.optimizers.line_search import AdaptiveLineSearcher
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

from repro.learning.result import MIN_GRADIENT_NORM, FitResult, Recorder, StopReason
from repro.learning.riemannian.lbfgs import RiemannianLBFGS
from repro.learning.riemannian.problem import ManifoldProblem
from repro.numerics.arrays import Array

_OPTIMIZER_CLASSES = {
    "steepest-descent": optimizers.SteepestDescent,
    "conjugate-gradient": optimizers.ConjugateGradient,
    "l-bfgs": RiemannianLBFGS,
    "trust-regions": optimizers.TrustRegions,
}
# Pymanopt reports its stopping criterion only as a message.
_STOP_REASONS_BY_PHRASE: dict[str, StopReason] = {
    "min grad norm": "gradient_norm",
    "min step_size": "step_size",
    "max iterations": "max_iterations",
    "max cost evals": "max_evaluations",
}
# The default of steepest descent. With its default of 10, conjugate gradient stops near saddles.
_MAX_BACKTRACKING_STEPS = 25
# The trust-region method also counts rejected steps, and must terminate even if it rejects all.
_MAX_ATTEMPTS_PER_ITERATION = 10


class StoppingLimits(NamedTuple):
    max_iterations: float
    max_evaluations: float
    min_gradient_norm: float


def create_optimizer(name: str, max_iterations: float, tolerance: float | None) -> Optimizer:
    """Return the optimizer of this ``name``, by default with Pymanopt's tolerances.

    It has no time limit, which would make results depend on the machine.
    """
    options: dict[str, Any] = {
        "max_time": np.inf,
        "max_iterations": _MAX_ATTEMPTS_PER_ITERATION * max_iterations,
        "max_cost_evaluations": np.inf,
        "min_gradient_norm": MIN_GRADIENT_NORM if tolerance is None else tolerance,
        "verbosity": 0,
    }
    optimizer_class = _OPTIMIZER_CLASSES[name]
    if optimizer_class is optimizers.ConjugateGradient:
        options["line_searcher"] = AdaptiveLineSearcher(max_iterations=_MAX_BACKTRACKING_STEPS)
    return optimizer_class(**options)


class _OptimizerStopError(Exception):
    """Exits the optimizer's loop."""

    def __init__(self, stop_reason: StopReason) -> None:
        self.stop_reason = stop_reason


class _MonitoredProblem:
    """A proxy for the problem that records the history and enforces the limits."""

    def __init__(
        self,
        problem: ManifoldProblem,
        recorder: Recorder,
        limits: StoppingLimits,
    ) -> None:
        self._problem = problem
        self._recorder = recorder
        self._limits = limits
        self.last_point: Sequence[Array] = ()
        """The point of the last row of the history."""
        self.has_unrecorded_step = False
        """Whether the optimizer has evaluated the cost since the last row."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self._problem, name)

    def cost(self, point: Sequence[Array]) -> float:
        self.has_unrecorded_step = True
        return self._problem.cost(point)

    def riemannian_gradient(self, point: Sequence[Array]) -> Any:
        gradient = self.record_point(point)
        if self._recorder.is_stop_requested:
            raise _OptimizerStopError("callback")
        if self._recorder.steps[-1].gradient_norm < self._limits.min_gradient_norm:
            raise _OptimizerStopError("gradient_norm")
        if self._recorder.iterations >= self._limits.max_iterations:
            raise _OptimizerStopError("max_iterations")
        if self._problem.evaluations >= self._limits.max_evaluations:
            raise _OptimizerStopError("max_evaluations")
        return gradient

    def record_point(self, point: Sequence[Array]) -> Any:
        """Add a row for ``point`` to the history, and return its Riemannian gradient."""
        problem = self._problem
        gradient = problem.riemannian_gradient(point)
        gradient_norm = problem.manifold.norm(point, gradient)
        kl, cost = problem._get_kl_and_cost(point)
        self._recorder.record(kl, cost, gradient_norm, problem.evaluations)
        self.last_point = point
        self.has_unrecorded_step = False
        return gradient


def run_optimizer(
    optimizer: Optimizer,
    problem: ManifoldProblem,
    initial_point: Sequence[Array],
    limits: StoppingLimits,
    recorder: Recorder,
) -> FitResult:
    """Run ``optimizer`` until it stops or reaches a limit, and record its history."""
    if isinstance(optimizer, optimizers.NelderMead | optimizers.ParticleSwarm):
        raise ValueError(
            f"optimizer must start from one point, got {optimizer}, which needs a population; use "
            "'conjugate-gradient', 'steepest-descent', 'l-bfgs' or 'trust-regions'"
        )
    if not np.isfinite(initial_cost := problem.cost(initial_point)):
        raise ValueError(
            f"the KL divergence at the initial point must be finite, got {initial_cost}; init "
            "must give every training basket a positive probability"
        )
    monitor = _MonitoredProblem(problem, recorder, limits)
    with np.errstate(all="ignore"):  # at a zero gradient, Pymanopt divides 0 by 0
        try:
            result = optimizer.run(monitor, initial_point=initial_point)
        except _OptimizerStopError as error:
            stop_reason = error.stop_reason
        else:
            stop_reason = _parse_stop_reason(result)
            # Steepest descent stops after a line search, without the gradient at the final point.
            if monitor.has_unrecorded_step or result.point is not monitor.last_point:
                monitor.record_point(result.point)
    return recorder.create_result(problem.model(monitor.last_point), stop_reason)


def _parse_stop_reason(result: OptimizerResult) -> StopReason:
    for phrase, stop_reason in _STOP_REASONS_BY_PHRASE.items():
        if phrase in result.stopping_criterion:
            return stop_reason
    return "optimizer"

"""The protocol "converged": SciPy's L-BFGS-B, restarted with a new preconditioner in each round.

The algorithm is that of Byrd, Lu, Nocedal and Zhu (1995), without bounds. The optimum may lie at
infinity, where the curvature keeps changing. A preconditioner that follows the iterate reduces the
iteration count several times.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from repro.learning.convergence import make_divergence_error
from repro.learning.problem import FitProblem
from repro.learning.result import MIN_GRADIENT_NORM, FitResult, Recorder, StopReason
from repro.learning.solvers.base import Solver
from repro.learning.solvers.preconditioned_objective import FlatEvaluation, PreconditionedObjective
from repro.numerics.arrays import Array

MIN_IMPROVEMENT_PER_ROUND = 1e-5
"""The fit stops if a round reduces the objective by fewer bits than this."""
ITERATIONS_PER_ROUND = 50


@dataclass(frozen=True)
class LBFGS(Solver):
    max_iterations: int = 2000
    tolerance: float | None = None
    """If it is given, it replaces the stopping rule on the objective's change."""

    def run(self, problem: FitProblem, rng: np.random.Generator, recorder: Recorder) -> FitResult:
        objective = problem.create_objective(rng)
        state = _RestartState(objective, recorder, self.tolerance)
        while (stop_reason := state.run_round(self.max_iterations)) is None:
            objective.recenter(state.x)
        if not np.isfinite(recorder.steps[-1].objective):
            raise make_divergence_error(problem)
        model = objective.build_model(state.x)
        return recorder.create_result(model, stop_reason, state.gradient_norm)

    def __str__(self) -> str:
        return "converged"


class _EarlyStopError(Exception):
    """Exits SciPy's loop immediately, even from the evaluation of the initial point."""


class _RestartState:
    """The iterate ``x`` and its ``gradient_norm`` at the end of the last round."""

    def __init__(
        self, objective: PreconditionedObjective, recorder: Recorder, tolerance: float | None
    ) -> None:
        self._objective = objective
        self._recorder = recorder
        self._has_user_tolerance = tolerance is not None
        self._tolerance = MIN_GRADIENT_NORM if tolerance is None else tolerance
        self.x = np.zeros(objective.size)
        self.gradient_norm = np.inf
        self._last_evaluation: FlatEvaluation

    def run_round(self, max_iterations: int) -> StopReason | None:
        """Run L-BFGS-B from the objective's origin, and return the stop reason, if any."""
        recorder = self._recorder
        size = self._objective.size
        first_iteration = recorder.iterations
        options = {
            "maxiter": min(ITERATIONS_PER_ROUND, max_iterations - first_iteration),
            "gtol": self._tolerance / np.sqrt(size),
            "ftol": 0.0 if self._has_user_tolerance else 1e-14,
            "maxcor": 6,
        }
        try:
            result = minimize(
                self._evaluate,
                np.zeros(size),
                method="L-BFGS-B",
                jac=True,
                # An iteration ends on the last evaluated point.
                callback=lambda _: self._record_iteration(),
                options=options,
            )
        except _EarlyStopError:
            self.gradient_norm = recorder.steps[-1].gradient_norm
            return "gradient_norm"  # create_result reports a callback's stop
        self.x = result.x
        self.gradient_norm = float(np.linalg.norm(result.jac))
        if self.gradient_norm < self._tolerance:
            return "gradient_norm"
        if recorder.iterations == first_iteration:
            return "step_size"
        if recorder.iterations >= max_iterations:
            return "max_iterations"
        if self._has_user_tolerance:
            return None
        improvement = recorder.steps[first_iteration].objective - recorder.steps[-1].objective
        return "objective_change" if improvement < MIN_IMPROVEMENT_PER_ROUND else None

    def _evaluate(self, x: Array) -> tuple[float, Array]:
        self.x = x
        self._last_evaluation = evaluation = self._objective.evaluate(x)
        if not self._recorder.steps:
            self._record_iteration()
        if evaluation.objective < np.inf:
            return evaluation.objective, evaluation.gradient
        # The line search cannot interpolate from +∞, and would report convergence.
        return self._recorder.steps[-1].objective + 100.0, evaluation.gradient

    def _record_iteration(self) -> None:
        objective, kl, gradient = self._last_evaluation
        gradient_norm = float(np.linalg.norm(gradient))
        self._recorder.record(kl, objective, gradient_norm, self._objective.evaluation_count)
        # SciPy's own test is on the largest entry of the gradient, and so comes later.
        is_converged = self._has_user_tolerance and gradient_norm < self._tolerance
        if is_converged or self._recorder.is_stop_requested:
            raise _EarlyStopError

"""Riemannian L-BFGS with cautious updates (Huang, Absil and Gallivan, 2018), for Pymanopt."""

import time
from collections import deque
from typing import Any, NamedTuple

import numpy as np
import pymanopt
from pymanopt.optimizers.optimizer import Optimizer, OptimizerResult

from repro.numerics.arrays import EPSILON
from repro.numerics.validation import check_integer

# Points and tangent vectors have whatever type their manifold gives them.
type ManifoldPoint = Any
type TangentVector = Any

_SUFFICIENT_DECREASE = 1e-4
_MAX_BACKTRACKING_STEPS = 40
# A pair is stored only if its curvature ⟨s, y⟩ / ⟨s, s⟩ exceeds this times the gradient norm.
_MIN_RELATIVE_CURVATURE = 1e-4


class _CurvaturePair(NamedTuple):
    step: TangentVector
    gradient_change: TangentVector
    curvature: float
    """Their inner product, in the tangent space where they were computed."""


class _Iterate(NamedTuple):
    point: ManifoldPoint
    cost: float
    gradient: TangentVector


class RiemannianLBFGS(Optimizer):
    """Limited-memory BFGS for any ``pymanopt.Problem``. ``Riemannian`` calls it "l-bfgs".

    It uses the problem's cost, gradient and preconditioner, with an Armijo line search.

    Parameters
    ----------
    memory
        The number of recent steps that approximate the inverse Hessian.
    options
        Those of every Pymanopt optimizer, such as ``max_iterations``, ``min_gradient_norm``,
        ``verbosity`` and ``log_verbosity``.

    Examples
    --------
    >>> import repro
    >>> problem = repro.manifold_problem([["tea"], ["tea", "jam"], ["jam"], []], components=1)
    >>> result = repro.RiemannianLBFGS(verbosity=0).run(problem, initial_point=problem.start(0))
    >>> problem.model(result.point).item_probs().round(2)
    array([0.5, 0.5])
    """

    def __init__(self, memory: int = 10, **options: float) -> None:
        super().__init__(**options)
        self._memory = check_integer(memory, "memory", 1)

    def run(
        self, problem: pymanopt.Problem, *, initial_point: ManifoldPoint = None
    ) -> OptimizerResult:
        """Minimize the cost of a problem.

        Parameters
        ----------
        problem
            Any Pymanopt problem with a gradient.
        initial_point
            By default the manifold's ``random_point()``, as for Pymanopt's optimizers.

        Returns
        -------
        pymanopt.optimizers.optimizer.OptimizerResult
            Its ``gradient_norm`` is that at its ``point``.
        """
        manifold, start_time = problem.manifold, time.time()
        point = manifold.random_point() if initial_point is None else initial_point
        if not np.isfinite(cost := problem.cost(point)):
            raise ValueError(f"the cost at initial_point must be finite, got {cost}")
        iterate = _Iterate(point, cost, problem.riemannian_gradient(point))
        pairs: deque[_CurvaturePair] = deque(maxlen=self._memory)
        iteration, evaluation_count, step_size = 0, 1, np.inf
        self._initialize_log(optimizer_parameters={"memory": self._memory})
        while True:
            gradient_norm = manifold.norm(iterate.point, iterate.gradient)
            self._report_iteration(iteration, iterate, gradient_norm)
            stopping_criterion = self._check_stopping_criterion(
                start_time=start_time,
                iteration=iteration,
                gradient_norm=gradient_norm,
                step_size=step_size,
                cost_evaluations=evaluation_count,
            )
            if stopping_criterion:
                break
            direction = _compute_direction(problem, iterate, pairs)
            step, point, cost, trial_count = _search_line(problem, iterate, direction)
            evaluation_count += trial_count
            if step is None:
                # The stored pairs may be misleading, so the optimizer stops only if it has none.
                step_size = np.inf if pairs else 0.0
                if not pairs and not self._min_step_size > 0:
                    stopping_criterion = "Terminated - min step_size reached in the line search."
                    break
                pairs.clear()
                continue
            step_size = manifold.norm(iterate.point, step)
            next_iterate = _Iterate(point, cost, problem.riemannian_gradient(point))
            _update_pairs(manifold, pairs, iterate, next_iterate, step, gradient_norm)
            iterate, iteration = next_iterate, iteration + 1
        if self._verbosity >= 1:
            print(stopping_criterion)
        return self._return_result(
            start_time=start_time,
            point=iterate.point,
            cost=iterate.cost,
            iterations=iteration,
            stopping_criterion=stopping_criterion,
            cost_evaluations=evaluation_count,
            step_size=step_size,
            gradient_norm=gradient_norm,
        )

    def _report_iteration(self, iteration: int, iterate: _Iterate, gradient_norm: float) -> None:
        self._add_log_entry(
            iteration=iteration, point=iterate.point, cost=iterate.cost, gradient_norm=gradient_norm
        )
        if self._verbosity >= 2:
            print(f"{iteration:6d}  cost {iterate.cost:+.12e}  gradient norm {gradient_norm:.3e}")


def _compute_direction(
    problem: pymanopt.Problem, iterate: _Iterate, pairs: deque[_CurvaturePair]
) -> TangentVector:
    """Return −H·gradient by the two-loop recursion, starting from the scaled preconditioner."""
    manifold, point, direction = problem.manifold, iterate.point, iterate.gradient
    if not pairs:
        direction = problem.preconditioner(point, direction)
        return -1 / max(manifold.norm(point, direction), EPSILON) * direction
    coefficients = []
    for step, gradient_change, curvature in reversed(pairs):
        coefficients.append(manifold.inner_product(point, step, direction) / curvature)
        direction = direction - coefficients[-1] * gradient_change
    _, last_change, last_curvature = pairs[-1]
    scaled_change = problem.preconditioner(point, last_change)
    scale = last_curvature / manifold.inner_product(point, last_change, scaled_change)
    direction = scale * problem.preconditioner(point, direction)
    for (step, gradient_change, curvature), coefficient in zip(
        pairs, reversed(coefficients), strict=True
    ):
        correction = manifold.inner_product(point, gradient_change, direction) / curvature
        direction = direction + (coefficient - correction) * step
    return -direction


class _LineSearchResult(NamedTuple):
    step: TangentVector | None
    """None if no step decreases the cost."""
    point: ManifoldPoint
    cost: float
    trial_count: int


def _search_line(
    problem: pymanopt.Problem, iterate: _Iterate, direction: TangentVector
) -> _LineSearchResult:
    """Halve the step from ``direction`` until it satisfies Armijo's condition."""
    manifold = problem.manifold
    derivative = manifold.inner_product(iterate.point, iterate.gradient, direction)
    # Near a minimum, the true decrease is below the rounding error of the cost.
    rounding_error = 4 * EPSILON * abs(iterate.cost)
    trial_count = 0
    while derivative < 0 and trial_count < _MAX_BACKTRACKING_STEPS:
        step_length = 0.5**trial_count
        step = step_length * direction
        point = manifold.retraction(iterate.point, step)
        cost = problem.cost(point)
        trial_count += 1
        if cost - iterate.cost <= _SUFFICIENT_DECREASE * step_length * derivative + rounding_error:
            return _LineSearchResult(step, point, cost, trial_count)
    return _LineSearchResult(None, iterate.point, iterate.cost, trial_count)


def _update_pairs(
    manifold: Any,
    pairs: deque[_CurvaturePair],
    previous: _Iterate,
    current: _Iterate,
    step: TangentVector,
    gradient_norm: float,
) -> None:
    """Transport ``pairs`` to the current tangent space, and append the pair of ``step``."""

    def transport(vector: TangentVector) -> TangentVector:
        try:
            return manifold.transport(previous.point, current.point, vector)
        except NotImplementedError:  # it is optional in Pymanopt
            return manifold.projection(current.point, vector)

    for index in range(len(pairs)):
        old_step, old_change, old_curvature = pairs[index]
        pairs[index] = _CurvaturePair(transport(old_step), transport(old_change), old_curvature)
    step = transport(step)
    gradient_change = current.gradient - transport(previous.gradient)
    curvature = manifold.inner_product(current.point, step, gradient_change)
    squared_length = manifold.inner_product(current.point, step, step)
    if curvature > _MIN_RELATIVE_CURVATURE * gradient_norm * squared_length:
        pairs.append(_CurvaturePair(step, gradient_change, curvature))
    else:  # Old pairs would keep the steps short in a region of negative curvature.
        pairs.clear()

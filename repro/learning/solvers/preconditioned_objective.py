"""The objective as a function of one flat vector, for any first-order solver."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from repro.learning.parameterizations.objective import ParameterizedObjective, Point
from repro.learning.problem import FitProblem
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array, log_sum_exp

# Added to the weights in total, to bound the step of a component whose weight is near 0.
_WEIGHT_DAMPING = 1e-3


class FlatEvaluation(NamedTuple):
    objective: float
    kl: float
    gradient: Array


class PreconditionedObjective:
    """The objective in flat coordinates x, which ``FitProblem.create_objective`` returns.

    x = 0 is the initial point. There the Hessian of a built-in family is near the identity. Every
    x is a valid mixture, since the weights are a softmax.

    Attributes
    ----------
    size
        The length of x.
    evaluation_count
        The number of calls of ``evaluate`` so far.
    """

    def __init__(
        self, problem: FitProblem, objective: ParameterizedObjective, origin: Point
    ) -> None:
        self._problem = problem
        self._objective = objective
        self._end_offsets = list(accumulate(array.size for array in origin.parameters))
        self.size = self._end_offsets[-1] + len(origin.log_weights)
        self.evaluation_count = 0
        self._set_origin(origin)

    def evaluate(self, x: Array) -> FlatEvaluation:
        """Compute the objective and its gradient.

        Parameters
        ----------
        x
            A vector of length ``size``.

        Returns
        -------
        FlatEvaluation
            The named tuple ``(objective, kl, gradient)``, in bits. ``objective`` includes the
            penalty. Where the arithmetic overflows, it is +∞ and the gradient is 0.
        """
        self.evaluation_count += 1
        with np.errstate(all="ignore"):  # a trial step may overflow
            try:
                evaluation = self._evaluate_unchecked(x)
                if np.isfinite(evaluation.objective + evaluation.gradient.sum()):
                    return evaluation
            except np.linalg.LinAlgError:
                pass
        return FlatEvaluation(np.inf, np.inf, np.zeros_like(x))

    def recenter(self, x: Array) -> None:
        """Make ``x`` the new origin, and recompute the preconditioner there.

        Parameters
        ----------
        x
            A vector of length ``size``. Continue from the zero vector afterwards.
        """
        self._set_origin(self._convert_to_point(x))

    def build_model(self, x: Array) -> Mixture:
        """Convert coordinates to a model.

        Parameters
        ----------
        x
            A vector of length ``size``.

        Returns
        -------
        Mixture
            Its components are in order of decreasing weight.
        """
        point = self._convert_to_point(x)
        return self._problem.build_model(self._objective.build_kernels(point), point.log_weights)

    def _set_origin(self, origin: Point) -> None:
        weights = np.exp(origin.log_weights) + _WEIGHT_DAMPING / len(origin.log_weights)
        self._origin = origin
        self._preconditioner = self._objective.create_preconditioner(origin, weights)
        self._weight_scale = 2 / np.sqrt(weights)

    def _convert_to_point(self, x: Array) -> Point:
        origin = self._origin
        segments = zip(self._end_offsets, origin.parameters, strict=True)
        steps = [
            x[end_offset - array.size : end_offset].reshape(array.shape)
            for end_offset, array in segments
        ]
        parameters = self._preconditioner(steps)
        for array, origin_array in zip(parameters, origin.parameters, strict=True):
            array += origin_array
        log_weights = x[self._end_offsets[-1] :] * self._weight_scale + origin.log_weights
        return Point(parameters, log_weights - log_sum_exp(log_weights))

    def _evaluate_unchecked(self, x: Array) -> FlatEvaluation:
        point = self._convert_to_point(x)
        objective, kl, gradient = self._objective.evaluate(point)
        # The softmax is invariant to a common shift of the log-weights.
        grad_weights = gradient.log_weights - np.exp(point.log_weights) * gradient.log_weights.sum()
        grad_parameters = [array.ravel() for array in self._preconditioner(gradient.parameters)]
        flat_gradient = np.concatenate([*grad_parameters, grad_weights * self._weight_scale])
        return FlatEvaluation(objective, kl, flat_gradient)

"""The objective as a function of the matrices L, for a solver that updates them directly."""

from typing import NamedTuple

import numpy as np

from repro.kernels.constructors import create_likelihood_kernel
from repro.learning.objectives.dense import DenseObjective
from repro.learning.objectives.penalized import MixtureMatrices, PenalizedLikelihoodObjective
from repro.learning.parameterizations.dense import DenseFactorObjective, DenseParameterization
from repro.learning.problem import FitProblem
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array, log


class KernelEvaluation(NamedTuple):
    objective: float
    kl: float
    grad_kernels: Array
    grad_log_weights: Array


class KernelObjective:
    """The compiled objective in L, which ``FitProblem.create_kernel_objective`` returns.

    Attributes
    ----------
    initial_kernels
        L as a t×n×n array, from ``init`` or from the default solver's random initial point.
    initial_weights
        Their t weights.
    evaluation_count
        The number of calls of ``evaluate`` so far.
    """

    def __init__(self, problem: FitProblem, rng: np.random.Generator) -> None:
        parameterization = problem.parameterization
        if not isinstance(parameterization, DenseParameterization):
            raise ValueError(
                "create_kernel_objective needs kernel='symmetric' or 'nonsymmetric', got "
                f"'{parameterization}'"
            )
        self._problem, self._is_symmetric = problem, parameterization.is_symmetric
        factor_objective = DenseFactorObjective(parameterization, problem)
        point = factor_objective.create_initial_point(problem, rng)
        _, self.initial_kernels = factor_objective.compute_matrices(point)
        self.initial_weights = np.exp(point.log_weights)
        self.evaluation_count = 0
        data_objective = DenseObjective(problem.baskets, self._is_symmetric, problem.separate_empty)
        self._objective = PenalizedLikelihoodObjective(problem, data_objective)

    def evaluate(self, kernels: Array, weights: Array) -> KernelEvaluation:
        """Compute the objective and its gradients.

        Parameters
        ----------
        kernels
            L as a t×n×n array. For ``kernel="symmetric"``, each must be symmetric.
        weights
            The t weights, with a sum of 1.

        Returns
        -------
        KernelEvaluation
            The named tuple ``(objective, kl, grad_kernels, grad_log_weights)``, in bits. The
            log-weights are treated as unconstrained, so their gradient is minus each component's
            mean responsibility, over ln 2. ``objective`` is +∞ outside the valid kernels' range.
        """
        self.evaluation_count += 1
        symmetric_parts = kernels if self._is_symmetric else (kernels + kernels.mT) / 2
        with np.errstate(all="ignore"):  # a trial step may overflow
            objective, kl, gradient = self._objective.evaluate(
                MixtureMatrices(symmetric_parts, kernels, log(weights))
            )
            objective = objective if np.isfinite(objective) else np.inf
            return KernelEvaluation(objective, kl, gradient.kernels, gradient.log_weights)

    def build_model(self, kernels: Array, weights: Array) -> Mixture:
        """Convert kernels and weights to a model.

        Parameters
        ----------
        kernels
            L as a t×n×n array.
        weights
            Their t weights.

        Returns
        -------
        Mixture
            Its components are in order of decreasing weight.
        """
        return self._problem.build_model(list(map(create_likelihood_kernel, kernels)), log(weights))

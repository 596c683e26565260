"""The objective of a user's ``Parameterization``: compiled up to L, and autograd from there."""

import numpy as np
from autograd import make_vjp

from repro.kernels.base import Kernel
from repro.kernels.constructors import create_likelihood_kernel
from repro.learning.objectives.dense import DenseObjective
from repro.learning.objectives.low_rank import LowRankObjective
from repro.learning.objectives.penalized import MixtureMatrices, PenalizedLikelihoodObjective
from repro.learning.parameterizations.diagonal_em import run_diagonal_em
from repro.learning.parameterizations.objective import Evaluation, ParameterizedObjective, Point
from repro.learning.problem import FitProblem
from repro.learning.warm_start import WarmStart
from repro.numerics.arrays import Array


class CustomObjective(ParameterizedObjective):
    def __init__(self, problem: FitProblem) -> None:
        self._problem = problem
        self._parameterization = problem.parameterization
        self._objectives = {
            is_symmetric: PenalizedLikelihoodObjective(
                problem, DenseObjective(problem.baskets, is_symmetric, problem.separate_empty)
            )
            for is_symmetric in (False, True)
        }

    def create_random_point(self, components: int, rng: np.random.Generator) -> Point:
        problem = self._problem
        diagonal_objective = LowRankObjective(problem.baskets, problem.separate_empty)
        logits, log_weights = run_diagonal_em(
            diagonal_objective, problem.penalty_term, components, rng
        )
        parameters = self._parameterization.initialize_parameters(logits, rng)
        return self._check_initial_point(parameters, log_weights)

    def create_warm_start_point(self, warm_start: WarmStart, rng: np.random.Generator) -> Point:
        kernels = warm_start.compute_likelihood_matrices()
        parameters = self._parameterization.extract_parameters(kernels)
        return self._check_initial_point(parameters, warm_start.log_weights)

    def evaluate(self, point: Point) -> Evaluation:
        pull_back, kernels = make_vjp(self._parameterization.compute_kernels)(point.parameters)
        kernels = np.ascontiguousarray(kernels, dtype=float)
        # Both versions are exact for a symmetric L, where the symmetric one is twice as fast.
        is_symmetric = np.array_equal(kernels, kernels.mT)
        symmetric_parts = kernels if is_symmetric else (kernels + kernels.mT) / 2
        matrices = MixtureMatrices(symmetric_parts, kernels, point.log_weights)
        objective, kl, gradient = self._objectives[is_symmetric].evaluate(matrices)
        return Evaluation(objective, kl, Point(pull_back(gradient.kernels), gradient.log_weights))

    def build_kernels(self, point: Point) -> list[Kernel]:
        matrices = self._parameterization.compute_kernels(point.parameters)
        return [create_likelihood_kernel(matrix) for matrix in matrices]

    def _check_initial_point(self, parameters: list[Array], log_weights: Array) -> Point:
        name = str(self._parameterization)
        n = self._problem.n
        if not isinstance(parameters, list | tuple):
            raise ValueError(
                f"the parameters of kernel={name} must be a list of arrays, "
                f"got {type(parameters).__name__}"
            )
        point = Point([np.array(array, dtype=float) for array in parameters], log_weights)
        shape = np.shape(self._parameterization.compute_kernels(point.parameters))
        if shape != (expected_shape := (len(log_weights), n, n)):
            raise ValueError(
                f"compute_kernels of kernel={name} must return shape {expected_shape}, got {shape}"
            )
        with np.errstate(all="ignore"):
            objective = self.evaluate(point).objective
        if not np.isfinite(objective):
            raise ValueError(
                f"the objective of kernel={name} must be finite at the initial parameters, got "
                f"{objective}; L + Lᵀ must be positive definite, or with penalty=0 and "
                "shrinkage=0 semidefinite with a positive probability for every basket"
            )
        return point

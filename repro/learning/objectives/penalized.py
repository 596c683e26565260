"""The whole objective for dense kernels: Eq. (1), the penalty and the user's regularizer."""

from typing import NamedTuple

import numpy as np

from repro.learning.objectives.dense import MAX_KERNEL_ENTRY, DenseEvaluation, DenseObjective
from repro.learning.objectives.marginal import MarginalObjective
from repro.learning.problem import FitProblem
from repro.numerics.arrays import Array
from repro.numerics.marginal_pivot import PivotedKernels
lazy from repro.learning.objectives.autograd_objective import AutogradObjective


class MixtureMatrices(NamedTuple):
    """The kernels, their symmetric parts and log λ, or the directional derivatives of these."""

    symmetric_parts: Array
    kernels: Array
    log_weights: Array


class MixtureGradient(NamedTuple):
    """Gradients in the symmetric and skew parts of the kernels, as unconstrained matrices."""

    symmetric_parts: Array
    skew_parts: Array
    log_weights: Array

    @property
    def kernels(self) -> Array:
        """The gradient in the kernels themselves."""
        symmetric_term = self.symmetric_parts + self.symmetric_parts.mT
        return (symmetric_term + self.skew_parts - self.skew_parts.mT) / 2


class MixtureEvaluation(NamedTuple):
    objective: float
    kl: float
    gradient: MixtureGradient


class PenalizedLikelihoodObjective:
    """The objective of ``problem`` as a function of L."""

    def __init__(
        self, problem: FitProblem, data_objective: DenseObjective | AutogradObjective
    ) -> None:
        self._problem, self._data_objective = problem, data_objective

    def evaluate(self, matrices: MixtureMatrices) -> MixtureEvaluation:
        smoothing = self._problem.penalty_term.smoothing
        data_term = self._data_objective.evaluate(matrices.kernels, matrices.log_weights, smoothing)
        return _add_penalties(self._problem, data_term, matrices)

    def compute_hessian_product(
        self, matrices: MixtureMatrices, steps: MixtureMatrices
    ) -> MixtureGradient:
        hvp_kernels, hvp_log_weights = self._data_objective.compute_hessian_product(
            matrices.kernels,
            matrices.log_weights,
            steps.kernels,
            steps.log_weights,
            self._problem.penalty_term.smoothing,
        )
        return _add_penalty_products(self._problem, hvp_kernels, hvp_log_weights, matrices, steps)


class PenalizedMarginalObjective:
    """The objective of ``problem`` as a function of K. Only a penalty or a regularizer needs L.

    K has no separate skew part, so its whole gradient is in ``symmetric_parts``.
    """

    def __init__(
        self,
        problem: FitProblem,
        data_objective: MarginalObjective | AutogradObjective,
        is_symmetric: bool,
    ) -> None:
        self._problem, self._data_objective = problem, data_objective
        self._is_symmetric = is_symmetric
        self._needs_likelihood = problem.is_penalized or problem.regularizer is not None
        # The smoothing term is a multiple of log det(L + I) = −log P(∅).
        self._grad_log_empty_probs = np.full(problem.components, -problem.penalty_term.smoothing)

    def evaluate(self, matrices: MixtureMatrices) -> MixtureEvaluation:
        objective, kl, grad_kernels, grad_log_weights = self._data_objective.evaluate(
            matrices.kernels, matrices.log_weights
        )
        if self._needs_likelihood:
            try:
                transform, _, penalties = self._evaluate_penalties(matrices)
            except np.linalg.LinAlgError:  # K has the eigenvalue 1
                objective = np.inf
            else:
                objective += penalties.objective + self._grad_log_empty_probs @ transform.log_probs
                grad_kernels = grad_kernels + transform.pull_back(
                    penalties.gradient.kernels, self._grad_log_empty_probs
                )
                grad_log_weights = grad_log_weights + penalties.gradient.log_weights
        gradient = MixtureGradient(grad_kernels, grad_kernels, grad_log_weights)
        return MixtureEvaluation(objective, kl, gradient)

    def compute_hessian_product(
        self, matrices: MixtureMatrices, steps: MixtureMatrices
    ) -> MixtureGradient:
        hvp_kernels, hvp_log_weights = self._data_objective.compute_hessian_product(
            matrices.kernels, matrices.log_weights, steps.kernels, steps.log_weights
        )
        if self._needs_likelihood:
            transform, likelihoods, penalties = self._evaluate_penalties(matrices)
            kernel_steps, _ = transform.push_forward(steps.kernels)
            likelihood_steps = self._split_kernels(kernel_steps, steps.log_weights)
            products = _add_penalty_products(
                self._problem,
                np.zeros_like(hvp_kernels),
                hvp_log_weights,
                likelihoods,
                likelihood_steps,
            )
            hvp_kernels += transform.pull_back(products.kernels, np.zeros(len(hvp_kernels)))
            hvp_kernels += transform.bend(
                penalties.gradient.kernels, self._grad_log_empty_probs, kernel_steps
            )
            hvp_log_weights = products.log_weights
        return MixtureGradient(hvp_kernels, hvp_kernels, hvp_log_weights)

    def _evaluate_penalties(
        self, matrices: MixtureMatrices
    ) -> tuple[PivotedKernels, MixtureMatrices, MixtureEvaluation]:
        """Return the map from K to L, its result, and the terms in L other than smoothing."""
        is_pivot = np.zeros(matrices.kernels.shape[:2], bool)
        transform = PivotedKernels(matrices.kernels, is_pivot, self._is_symmetric)
        likelihoods = self._split_kernels(transform.matrices, matrices.log_weights)
        zero_term = DenseEvaluation(
            0.0, 0.0, np.zeros(matrices.kernels.shape), np.zeros(len(is_pivot))
        )
        return transform, likelihoods, _add_penalties(self._problem, zero_term, likelihoods)

    def _split_kernels(self, kernels: Array, log_weights: Array) -> MixtureMatrices:
        symmetric_parts = kernels if self._is_symmetric else (kernels + kernels.mT) / 2
        return MixtureMatrices(symmetric_parts, kernels, log_weights)


def _add_penalties(
    problem: FitProblem, data_term: DenseEvaluation, matrices: MixtureMatrices
) -> MixtureEvaluation:
    symmetric_parts, kernels, log_weights = matrices
    if problem.regularizer is not None:
        value, grad_kernels, grad_log_weights = problem.regularizer.evaluate(kernels, log_weights)
        data_term = data_term._replace(
            objective=data_term.objective + value,
            grad_kernels=data_term.grad_kernels + grad_kernels,
            grad_log_weights=data_term.grad_log_weights + grad_log_weights,
        )
    objective, grad_symmetric, grad_skew = problem.penalty_term.add_to_dense(
        data_term, symmetric_parts, kernels, is_symmetric=symmetric_parts is kernels
    )
    if not np.abs(kernels).max() < MAX_KERNEL_ENTRY:
        objective = np.inf
    gradient = MixtureGradient(grad_symmetric, grad_skew, data_term.grad_log_weights)
    return MixtureEvaluation(objective, data_term.kl, gradient)


def _add_penalty_products(
    problem: FitProblem,
    hvp_kernels: Array,
    hvp_log_weights: Array,
    matrices: MixtureMatrices,
    steps: MixtureMatrices,
) -> MixtureGradient:
    """Add the Hessian-vector products of the terms that ``_add_penalties`` adds."""
    if problem.regularizer is not None:
        kernel_product, weight_product = problem.regularizer.compute_hessian_product(
            matrices.kernels, matrices.log_weights, steps.kernels, steps.log_weights
        )
        hvp_kernels, hvp_log_weights = (
            hvp_kernels + kernel_product,
            hvp_log_weights + weight_product,
        )
    hvp_symmetric, hvp_skew = problem.penalty_term.add_to_dense_hessian_product(
        hvp_kernels,
        matrices.symmetric_parts,
        matrices.kernels,
        steps.symmetric_parts,
        steps.kernels,
    )
    return MixtureGradient(hvp_symmetric, hvp_skew, hvp_log_weights)

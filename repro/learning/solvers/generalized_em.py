"""Generalized EM (Dempster, Laird and Rubin, 1977) around a monotone update for one symmetric DPP.

The E-step weights each basket by a component's responsibility. The M-step sets each weight to its
mean responsibility, and applies one update to each kernel on its weighted baskets. An update that
increases one DPP's likelihood therefore increases the mixture's.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from repro.learning.convergence import make_divergence_error
from repro.learning.problem import FitProblem
from repro.learning.result import MIN_GRADIENT_NORM, FitResult, Recorder, StopReason
from repro.learning.solvers.base import Solver
from repro.learning.solvers.lbfgs import ITERATIONS_PER_ROUND, MIN_IMPROVEMENT_PER_ROUND
from repro.numerics.arrays import Array
lazy from repro.learning.solvers.kernel_objective import KernelEvaluation, KernelObjective

# The compiled gradient omits smaller responsibilities, so such a component is left unchanged.
_MIN_RESPONSIBILITY = 1e-12


class Iterate(NamedTuple):
    kernels: Array
    weights: Array
    evaluation: KernelEvaluation

    @classmethod
    def from_mixture(cls, objective: KernelObjective, kernels: Array, weights: Array) -> Iterate:
        kernels = (kernels + kernels.mT) / 2
        return cls(kernels, weights, objective.evaluate(kernels, weights))

    @property
    def responsibilities(self) -> Array:
        """Each component's mean responsibility, which is its next weight."""
        return self.evaluation.grad_log_weights / self.evaluation.grad_log_weights.sum()

    @property
    def gradients(self) -> Array:
        """Δ: the gradient in L of each component's weighted mean log-likelihood, in nats."""
        is_active = self.responsibilities > _MIN_RESPONSIBILITY
        divisors = np.where(is_active, self.evaluation.grad_log_weights, np.inf)
        return self.evaluation.grad_kernels / divisors[:, None, None]

    @property
    def gradient_norm(self) -> float:
        """The norm in bits, under the affine-invariant metric and in the softmax's logits."""
        products = self.kernels @ self.evaluation.grad_kernels
        grad_logits = (self.responsibilities - self.weights) / np.log(2)
        return float(np.sqrt(abs(np.sum(products * products.mT)) + grad_logits @ grad_logits))


@dataclass(frozen=True)
class GeneralizedEM(Solver):
    max_iterations: int = 2000
    tolerance: float | None = None
    """If it is given, it replaces the stopping rule on the objective's change."""

    name: ClassVar[str]
    default_penalty = 0.0

    @abstractmethod
    def generate_iterates(self, objective: KernelObjective, iterate: Iterate) -> Iterator[Iterate]:
        """Yield the result of each iteration from ``iterate`` on, without end."""

    def check_problem(self, problem: FitProblem) -> None:
        if str(problem.parameterization) != "symmetric":
            raise ValueError(
                f"kernel must be 'symmetric', without a rank, for protocol='{self}', got "
                f"'{problem.parameterization}'"
            )
        for option in "penalty", "shrinkage", "separate_empty", "regularizer":
            if getattr(problem, option):
                raise ValueError(
                    f"{option} does not apply to protocol='{self}', which maximizes the likelihood "
                    "of Eq. (1) alone; omit it, or use protocol='converged'"
                )

    def run(self, problem: FitProblem, rng: np.random.Generator, recorder: Recorder) -> FitResult:
        objective = problem.create_kernel_objective(rng)
        iterate = Iterate.from_mixture(
            objective, objective.initial_kernels, objective.initial_weights
        )
        if not np.isfinite(iterate.evaluation.objective):
            raise make_divergence_error(problem)
        next_iterates = self.generate_iterates(objective, iterate)
        while True:
            kl = iterate.evaluation.kl
            recorder.record(kl, kl, iterate.gradient_norm, objective.evaluation_count)
            if stop_reason := self._find_stop_reason(recorder):
                break
            next_iterate = next(next_iterates)
            if not next_iterate.evaluation.objective <= kl:  # only rounding error can cause this
                stop_reason = "step_size"
                break
            iterate = next_iterate
        model = objective.build_model(iterate.kernels, iterate.weights)
        return recorder.create_result(model, stop_reason)

    def _find_stop_reason(self, recorder: Recorder) -> StopReason | None:
        steps = recorder.steps
        if recorder.is_stop_requested:
            return "callback"
        tolerance = MIN_GRADIENT_NORM if self.tolerance is None else self.tolerance
        if steps[-1].gradient_norm < tolerance:
            return "gradient_norm"
        if self.tolerance is None and recorder.iterations >= ITERATIONS_PER_ROUND:
            improvement = steps[-1 - ITERATIONS_PER_ROUND].objective - steps[-1].objective
            if improvement < MIN_IMPROVEMENT_PER_ROUND:
                return "objective_change"
        return "max_iterations" if recorder.iterations >= self.max_iterations else None

    def __str__(self) -> str:
        return self.name

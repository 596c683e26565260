"""Dense n×n kernels: L = S or L = S + A, with S positive semidefinite and A skew-symmetric."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.constructors import create_likelihood_kernel
from repro.learning.objectives.dense import DenseObjective
from repro.learning.objectives.low_rank import LowRankObjective
from repro.learning.objectives.penalized import MixtureMatrices, PenalizedLikelihoodObjective
from repro.learning.parameterizations.base import PARAMETER_COPIES, Parameterization
from repro.learning.parameterizations.diagonal_em import run_diagonal_em
from repro.learning.parameterizations.objective import (
    Evaluation,
    ParameterizedObjective,
    Point,
    Preconditioner,
    compute_shifted_sqrt,
)
from repro.learning.problem import FitProblem
from repro.learning.warm_start import MIN_INITIAL_VALUE, PERTURBATION_SCALE, WarmStart
from repro.numerics.arrays import Array, get_diagonals


class KernelDecomposition(NamedTuple):
    """The terms S and A of t kernels L = S + A, each as a t×n×n array."""

    symmetric_parts: Array
    skew_parts: Array


@dataclass(frozen=True)
class DenseParameterization(Parameterization):
    rank: int | None = None
    """The rank of S. Only a fixed-rank geometry can enforce it."""

    name: ClassVar[str]
    is_symmetric: ClassVar[bool]
    _accepts_init = True

    def count_parameters(self, item_count: int, components: int) -> int:
        n = item_count
        r = min(self.rank or n, n)
        symmetric_count = n * r - r * (r - 1) // 2  # S = YYᵀ determines Y only up to a rotation
        skew_count = 0 if self.is_symmetric else n * (n - 1) // 2
        return components * (symmetric_count + skew_count) + components - 1

    def __str__(self) -> str:
        return self.name if self.rank is None else f"{self.name} (rank {self.rank})"

    def _check_unconstrained(self) -> None:
        if self.rank is not None:
            raise ValueError(
                f"rank applies to kernel='low-rank', got rank={self.rank}; a {self.name} kernel "
                "has a fixed rank only under protocol=repro.Riemannian('bures-wasserstein')"
            )

    def _create_objective(self, problem: FitProblem) -> DenseFactorObjective:
        return DenseFactorObjective(self, problem)

    def check_warm_start(self, warm_start: WarmStart) -> None:
        if self.is_symmetric and not all(kernel.symmetric for kernel in warm_start.kernels):
            raise ValueError(
                "init must have symmetric kernels for kernel='symmetric', got a nonsymmetric "
                "model; pass kernel='nonsymmetric'"
            )

    def decompose_kernels(self, warm_start: WarmStart) -> KernelDecomposition:
        """Split the kernels of ``warm_start`` into S and A.

        A singular S receives diagonal jitter, since some solvers need a positive definite matrix.
        """
        self.check_warm_start(warm_start)
        kernels = warm_start.compute_likelihood_matrices()
        symmetric_parts = (kernels + kernels.mT) / 2
        # The rounding error of S is relative to the entries of L, including those of A.
        row_scales = np.maximum(np.abs(kernels).max(axis=2), MIN_INITIAL_VALUE)
        sqrt_scales = np.sqrt(row_scales)[:, :, None]
        min_eigenvalues = np.linalg.eigvalsh(symmetric_parts / sqrt_scales / sqrt_scales.mT)[:, :1]
        relative_jitter = np.maximum(MIN_INITIAL_VALUE - min_eigenvalues, 0.0)
        get_diagonals(symmetric_parts)[:] += relative_jitter * row_scales
        return KernelDecomposition(symmetric_parts, (kernels - kernels.mT) / 2)

    def has_saddle_kernel(self, warm_start: WarmStart) -> bool:
        """Return whether ``decompose_and_perturb_kernels`` would add noise to some kernel."""
        if not self.is_symmetric:
            return any(kernel.symmetric for kernel in warm_start.kernels)
        kernels = warm_start.compute_marginal_matrices()
        return any(
            np.count_nonzero(kernel) == np.count_nonzero(kernel.diagonal()) for kernel in kernels
        )

    def decompose_and_perturb_kernels(
        self, warm_start: WarmStart, rng: np.random.Generator
    ) -> KernelDecomposition:
        """Call ``decompose_kernels``, and add noise to a diagonal S and to A = 0.

        Both are saddle points, where the gradient is 0 by symmetry.
        """
        symmetric_parts, skew_parts = self.decompose_kernels(warm_start)
        n = symmetric_parts.shape[1]
        for c, factor in enumerate(np.linalg.cholesky(symmetric_parts)):
            relative_noise = np.triu(rng.normal(0, PERTURBATION_SCALE / np.sqrt(n), (n, n)), 1)
            noise = factor @ relative_noise @ factor.T
            if np.count_nonzero(symmetric_parts[c]) == n:
                symmetric_parts[c] += noise + noise.T
            if not self.is_symmetric and not skew_parts[c].any():
                skew_parts[c] = noise - noise.T
        return KernelDecomposition(symmetric_parts, skew_parts)


class Symmetric(DenseParameterization):
    name = "symmetric"
    is_symmetric = True


class Nonsymmetric(DenseParameterization):
    name = "nonsymmetric"
    is_symmetric = False

    def _count_floats(self, n: int, max_basket_size: int) -> int:
        return super()._count_floats(n, max_basket_size) + PARAMETER_COPIES * n * n

    def _estimate_iteration_nanoseconds(self, n: int, sizes: Array) -> float:
        return 1.7 * super()._estimate_iteration_nanoseconds(n, sizes)  # most steps run twice


class DenseFactorObjective(ParameterizedObjective):
    """The parameters are Y, with S = YYᵀ, and for nonsymmetric kernels also H, with A = H − Hᵀ."""

    def __init__(self, parameterization: DenseParameterization, problem: FitProblem) -> None:
        self._parameterization, self._problem = parameterization, problem
        self._is_symmetric = parameterization.is_symmetric
        data_objective = DenseObjective(problem.baskets, self._is_symmetric, problem.separate_empty)
        self._objective = PenalizedLikelihoodObjective(problem, data_objective)

    def create_random_point(self, components: int, rng: np.random.Generator) -> Point:
        diagonal_objective = LowRankObjective(self._problem.baskets, self._problem.separate_empty)
        logits, log_weights = run_diagonal_em(
            diagonal_objective, self._problem.penalty_term, components, rng
        )
        n = logits.shape[1]
        sqrt_odds = np.exp(logits / 2)[:, :, None]
        # A diagonal L is a saddle point, so the initial point needs noise.
        factor_noise, skew_noise = rng.normal(0, 0.3 / np.sqrt(n), (2, components, n, n))
        factors = sqrt_odds * (np.eye(n) + factor_noise)
        if not self._is_symmetric:
            return Point([factors, sqrt_odds * skew_noise * sqrt_odds.mT], log_weights)
        if not self._problem.separate_empty:
            # Symmetric fits converge to one large eigenvector over all items, which lowers P(∅).
            factors[:, :, :1] += 0.7 * sqrt_odds
        return Point([factors], log_weights)

    def create_warm_start_point(self, warm_start: WarmStart, rng: np.random.Generator) -> Point:
        decomposition = self._parameterization.decompose_and_perturb_kernels(warm_start, rng)
        parameters = [np.linalg.cholesky(decomposition.symmetric_parts)]
        if not self._is_symmetric:
            parameters.append(decomposition.skew_parts / 2)
        return Point(parameters, warm_start.log_weights)

    def compute_matrices(self, point: Point) -> tuple[Array, Array]:
        """Return S and L."""
        factors = point.parameters[0]
        symmetric_parts = factors @ factors.mT
        if self._is_symmetric:
            return symmetric_parts, symmetric_parts
        H = point.parameters[1]
        return symmetric_parts, symmetric_parts + (H - H.mT)

    def evaluate(self, point: Point) -> Evaluation:
        matrices = MixtureMatrices(*self.compute_matrices(point), point.log_weights)
        objective, kl, (grad_symmetric, grad_skew, grad_log_weights) = self._objective.evaluate(
            matrices
        )
        grad_parameters = [(grad_symmetric + grad_symmetric.mT) @ point.parameters[0]]
        if not self._is_symmetric:
            grad_parameters.append(grad_skew - grad_skew.mT)
        return Evaluation(objective, kl, Point(grad_parameters, grad_log_weights))

    def create_preconditioner(self, point: Point, weights: Array) -> Preconditioner:
        # Where Y is large, the objective depends only on its relative change.
        factors = point.parameters[0]
        factor_scaling = (
            compute_shifted_sqrt(factors.mT @ factors) / np.sqrt(weights)[:, None, None]
        )
        if self._is_symmetric:
            return lambda steps: [steps[0] @ factor_scaling]
        symmetric_parts = factors @ factors.mT
        odds = get_diagonals(symmetric_parts)
        # Entry (i, j) of a step is multiplied twice by the scales of both items. With the marginal
        # probabilities p, eighth roots therefore give it the factor (p_i · p_j)^¼ / √weight, which
        # has the same 1 / √weight as a step in Y.
        item_scales = ((odds / (1 + odds) + 1e-6) / weights[:, None])[:, :, None] ** 0.125
        skew_scaling = item_scales * compute_shifted_sqrt(symmetric_parts) * item_scales.mT
        return lambda steps: [steps[0] @ factor_scaling, skew_scaling @ steps[1] @ skew_scaling]

    def build_kernels(self, point: Point) -> list[Kernel]:
        _, kernels = self.compute_matrices(point)
        return [create_likelihood_kernel(matrix) for matrix in kernels]

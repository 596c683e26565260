"""Kernels that need no n×n matrix: L = diag(d) + BBᵀ, the same with a skew part, and diag(d)."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from repro.kernels.base import Kernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from repro.learning.objectives.dense import MAX_KERNEL_ENTRY
from repro.learning.objectives.low_rank import LowRankObjective
from repro.learning.objectives.regularizer import Regularizer
from repro.learning.parameterizations.base import PARAMETER_COPIES, Parameterization
from repro.learning.parameterizations.diagonal_em import run_diagonal_em
from repro.learning.parameterizations.objective import (
    Evaluation,
    ParameterizedObjective,
    Point,
    Preconditioner,
    compute_shifted_sqrt,
)
from repro.learning.penalties import Penalty
from repro.learning.problem import FitProblem
from repro.learning.warm_start import MIN_INITIAL_VALUE, PERTURBATION_SCALE, WarmStart
from repro.numerics.arrays import Array, compute_row_dot_products, get_diagonals
from repro.numerics.simd.vector import LANES
from repro.numerics.skew_factors import create_core

DEFAULT_RANK = 4
# The lower bound on d_i / ‖B_i‖², since the dual representation divides by d_i.
_MIN_DIAGONAL_RATIO = 1e-7


@dataclass(frozen=True)
class DiagonalPlusLowRank(Parameterization):
    rank: int | None = None

    name: ClassVar[str] = "low-rank"
    _accepts_init = True
    _max_single_thread_items = np.inf
    _memory_suggestion = "a lower rank"

    def count_factor_columns(self, n: int) -> int:
        """Return the number of columns of B. More than ``n`` would be redundant."""
        return min(self.rank or DEFAULT_RANK, n)

    def count_skew_columns(self, n: int) -> int:
        """Return how many of those columns form a skew part."""
        return 0

    def count_parameters(self, item_count: int, components: int) -> int:
        return components * self._count_kernel_parameters(item_count) + components - 1

    def _count_kernel_parameters(self, n: int) -> int:
        return n * (self.count_factor_columns(n) + 1)

    def _count_floats(self, n: int, max_basket_size: int) -> int:
        workspace_size = LANES * max_basket_size * self.count_factor_columns(n)
        return PARAMETER_COPIES * self._count_kernel_parameters(n) + workspace_size

    def _estimate_iteration_nanoseconds(self, n: int, sizes: Array) -> float:
        # benchmarks/costs.py compares these with measured times.
        r = self.count_factor_columns(n)
        # Each item of a basket takes two sparse sums, and a gather and a scatter of its row of B.
        item_nanoseconds = (2 + 3.5 * r) * sizes.sum()
        # Each basket takes an exponential, and an r×r factorization if r > 0.
        basket_nanoseconds = (30 if r else 10) * len(sizes)
        # L-BFGS-B makes two passes over 40 copies of the parameters, and the objective a few more.
        optimizer_nanoseconds = 90 * n * (r + 1)
        return item_nanoseconds + basket_nanoseconds + optimizer_nanoseconds

    def _create_objective(self, problem: FitProblem) -> LowRankFactorObjective:
        skew_rank = self.count_skew_columns(problem.n)
        objective = LowRankObjective(problem.baskets, problem.separate_empty, skew_rank)
        rank = self.count_factor_columns(problem.n)
        return LowRankFactorObjective(objective, problem.penalty_term, problem.regularizer, rank)

    def __str__(self) -> str:
        return f"{self.name} (rank {self.rank or DEFAULT_RANK})"


@dataclass(frozen=True)
class Diagonal(DiagonalPlusLowRank):
    """The special case in which B has no columns."""

    name = "diagonal"
    _memory_suggestion = "fewer items"
    _is_diagonal = True

    def __post_init__(self) -> None:
        if self.rank is not None:
            raise ValueError(
                f"rank must be None for kernel='diagonal', got {self.rank}; rank applies to "
                "kernel='low-rank'"
            )

    def count_factor_columns(self, n: int) -> int:
        return 0

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class LowRankNonsymmetric(DiagonalPlusLowRank):
    """L = diag(d) + VVᵀ + B(D − Dᵀ)Bᵀ, after Gartrell and others (2021).

    The factor is [V, B], and D is absorbed into B as in ``numerics.skew_factors``.
    """

    name = "low-rank-nonsymmetric"

    def count_skew_columns(self, n: int) -> int:
        rank = super().count_factor_columns(n)
        return rank + rank % 2  # a skew-symmetric matrix has an even rank

    def count_factor_columns(self, n: int) -> int:
        return super().count_factor_columns(n) + self.count_skew_columns(n)


class _DiagonalTerms(NamedTuple):
    diagonals: Array
    """d = ``free_diagonals`` + ``_MIN_DIAGONAL_RATIO`` · ``squared_norms``."""
    free_diagonals: Array
    squared_norms: Array
    """The squared norm of each row of B."""


class LowRankFactorObjective(ParameterizedObjective):
    """The parameters are the logarithm of the free term of d, as t×n, and B, as t×n×r."""

    def __init__(
        self,
        objective: LowRankObjective,
        penalty: Penalty,
        regularizer: Regularizer | None,
        rank: int,
    ) -> None:
        self._objective = objective
        self._penalty = penalty
        self._regularizer = regularizer
        self._rank = rank
        self._skew_rank = objective.skew_rank
        self._core = create_core(rank, objective.skew_rank)

    def create_random_point(self, components: int, rng: np.random.Generator) -> Point:
        logits, log_weights = run_diagonal_em(self._objective, self._penalty, components, rng)
        relative_factors = rng.normal(0, 0.1, (*logits.shape, self._rank))
        relative_factors[:, :, :1] += 0.3
        # For rare items the shrinkage dominates the data term, so they start closer to diagonal.
        shrinkage_ratios = 10 * components * self._penalty.shrinkage_strength * np.exp(-logits)
        relative_factors /= np.sqrt(1 + shrinkage_ratios)[:, :, None]
        logits = logits - np.log1p(compute_row_dot_products(relative_factors, relative_factors))
        return Point([logits, relative_factors * np.exp(logits / 2)[:, :, None]], log_weights)

    def create_warm_start_point(self, warm_start: WarmStart, rng: np.random.Generator) -> Point:
        logits, factors = [], []
        for kernel in warm_start.kernels:
            diagonal, factor = self._extract_diagonal_and_factor(kernel)
            diagonal = diagonal[warm_start.item_indices]
            factor = factor[warm_start.item_indices]
            is_zero_column = ~factor.any(axis=0)
            free_diagonal = diagonal - _MIN_DIAGONAL_RATIO * np.sum(factor**2, axis=1)
            free_diagonal = free_diagonal.clip(MIN_INITIAL_VALUE, MAX_KERNEL_ENTRY)
            # A column of zeros would be a saddle point. L changes by the square of this noise.
            noise_shape = len(free_diagonal), np.count_nonzero(is_zero_column)
            noise = rng.normal(0, np.sqrt(PERTURBATION_SCALE), noise_shape)
            factor[:, is_zero_column] = noise * np.sqrt(free_diagonal)[:, None]
            logits.append(np.log(free_diagonal) - np.log1p(np.sum(noise**2, axis=1)))
            factors.append(factor)
        return Point([np.array(logits), np.array(factors)], warm_start.log_weights)

    def _extract_diagonal_and_factor(self, kernel: Kernel) -> tuple[Array, Array]:
        """Return d and the zero-padded factor, or raise if ``kernel`` is outside this family."""
        symmetric_rank = self._rank - self._skew_rank
        if isinstance(kernel, IndependentKernel):
            return np.exp(kernel.logits), np.zeros((kernel.n, self._rank))
        if isinstance(kernel, LowRankKernel | LowRankNonsymmetricKernel):
            V, B = kernel.split_factor()
            if V.shape[1] <= symmetric_rank and B.shape[1] <= self._skew_rank:
                factor = np.zeros((kernel.n, self._rank))
                factor[:, : V.shape[1]] = V
                factor[:, symmetric_rank : symmetric_rank + B.shape[1]] = B
                return kernel.diagonal, factor
        raise ValueError(
            "init must have diagonal kernels or low-rank kernels of rank at most "
            f"{symmetric_rank}, got a {kernel.representation_name} kernel; pass a kernel and a "
            "rank that can represent it"
        )

    def _compute_diagonals(self, point: Point) -> _DiagonalTerms:
        logits, factors = point.parameters
        free_diagonals = np.exp(logits.clip(-300, 300))
        squared_norms = compute_row_dot_products(factors, factors)
        diagonals = free_diagonals + _MIN_DIAGONAL_RATIO * squared_norms
        return _DiagonalTerms(diagonals, free_diagonals, squared_norms)

    def evaluate(self, point: Point) -> Evaluation:
        _, factors = point.parameters
        diagonals, free_diagonals, squared_norms = self._compute_diagonals(point)
        logits = np.log(diagonals)
        row_scales = diagonals[:, :, None] ** -0.5
        relative_factors = factors * row_scales
        data_term = self._objective.evaluate(
            logits, relative_factors, point.log_weights, self._penalty.smoothing
        )
        objective, kl, grad_logits, grad_relative_factors, grad_log_weights = (
            self._penalty.add_to_low_rank(
                data_term, logits, relative_factors, squared_norms / diagonals
            )
        )
        # The chain rule from log d and W = B/√d to the unconstrained parameters.
        grad_row_scaling = compute_row_dot_products(grad_relative_factors, relative_factors)
        grad_diagonals = (grad_logits - grad_row_scaling / 2) / diagonals
        grad_factors = grad_relative_factors * row_scales
        if self._regularizer is not None:
            left_factors = factors @ self._core
            kernels = left_factors @ factors.mT
            get_diagonals(kernels)[:] += diagonals
            value, grad_kernels, grad_weights = self._regularizer.evaluate(
                kernels, point.log_weights
            )
            objective += value
            grad_diagonals += get_diagonals(grad_kernels)
            grad_factors += grad_kernels @ factors @ self._core.T + grad_kernels.mT @ left_factors
            grad_log_weights = grad_log_weights + grad_weights
        grad_factors += 2 * _MIN_DIAGONAL_RATIO * grad_diagonals[:, :, None] * factors
        gradient = Point([grad_diagonals * free_diagonals, grad_factors], grad_log_weights)
        return Evaluation(objective, kl, gradient)

    def create_preconditioner(self, point: Point, weights: Array) -> Preconditioner:
        # This approximates the inverse square root of the Fisher information, so that rare items
        # take long steps in log d.
        _, factors = point.parameters
        diagonals, _, squared_norms = self._compute_diagonals(point)
        weights = weights[:, None] + self._penalty.pseudo_count_fraction
        damping = 0.1 / self._objective.basket_count
        logit_curvature = weights * diagonals / (1 + diagonals) ** 2 + damping
        logit_scales = logit_curvature**-0.5
        row_curvature = weights + self._penalty.shrinkage_strength / (diagonals + squared_norms)
        row_scales = 0.5 / np.sqrt(row_curvature)[:, :, None]
        factor_scaling = compute_shifted_sqrt(factors.mT @ factors)
        return lambda steps: [logit_scales * steps[0], row_scales * steps[1] @ factor_scaling]

    def build_kernels(self, point: Point) -> list[Kernel]:
        _, factors = point.parameters
        diagonals = self._compute_diagonals(point).diagonals
        if not self._rank:
            return [IndependentKernel(np.log(diagonal)) for diagonal in diagonals]
        if self._skew_rank:
            return [
                LowRankNonsymmetricKernel(diagonal, factor, self._core)
                for diagonal, factor in zip(diagonals, factors, strict=True)
            ]
        return list(map(LowRankKernel, diagonals, factors, strict=True))

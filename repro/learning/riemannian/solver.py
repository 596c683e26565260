"""The solver that runs a Pymanopt optimizer in a given geometry."""

from dataclasses import KW_ONLY, dataclass
from typing import ClassVar

import numpy as np
lazy from pymanopt.optimizers.optimizer import Optimizer

from repro.learning.parameterizations.dense import DenseParameterization
from repro.learning.problem import FitProblem
from repro.learning.result import FitResult, Recorder
from repro.learning.riemannian.geometries import Geometry, get_geometry
from repro.learning.riemannian.geometries.compact import COMPACT_GEOMETRIES, CompactGeometry
from repro.learning.solvers.base import Solver
from repro.numerics.validation import check_choice, check_integer, check_nonnegative
lazy from repro.learning.riemannian.monitor import StoppingLimits, create_optimizer, run_optimizer
lazy from repro.learning.riemannian.problem import ManifoldProblem

OPTIMIZERS = "steepest-descent", "conjugate-gradient", "l-bfgs", "trust-regions"
# A dataclass evaluates its annotations, which would import Pymanopt. An alias stays unevaluated.
type OptimizerChoice = str | Optimizer
BACKENDS = "numba", "autograd"
# Pymanopt's default.
DEFAULT_MAX_ITERATIONS = 1000
# A trust-region step may take one Hessian-vector product per parameter, so the iteration limit
# alone does not bound the time. Line-search methods reach their iteration limit long before this.
DEFAULT_MAX_EVALUATIONS = 30_000


@dataclass(frozen=True)
class Riemannian(Solver):
    """A protocol for ``fit``: Riemannian optimization on a manifold of kernels × the sphere of √λ.

    A named optimizer stops at 1,000 iterations or 30,000 evaluations, unless a limit is given. An
    optimizer object also applies its own stopping criteria. The default ``penalty`` is 0. Absil,
    Mahony and Sepulchre (2008) describe Pymanopt's three methods.

    Parameters
    ----------
    geometry
        "bures-wasserstein", "affine-invariant", "paper", "corrected", or a ``Geometry``; or the
        compact "grassmann" for symmetric kernels and "stiefel" for nonsymmetric ones.
    optimizer
        "conjugate-gradient", "steepest-descent", "l-bfgs", "trust-regions", or a Pymanopt
        optimizer object.
    precondition
        Whether to divide each component's step by its weight, so that low-weight components
        converge as fast as the others. Steepest descent does not support it.
    max_iterations
        The maximum number of iterations.
    max_evaluations
        The maximum number of passes over the baskets.
    tolerance
        As in ``fit``.
    backend
        As in ``fit``.
    skew_scale
        As in ``fit``.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> protocol = repro.Riemannian("bures-wasserstein", "trust-regions")
    >>> repro.fit(baskets, protocol=protocol, rng=0).model.weights.round(1)
    array([0.6, 0.4])
    """

    geometry: str | Geometry = "bures-wasserstein"
    optimizer: OptimizerChoice = "conjugate-gradient"
    _: KW_ONLY
    precondition: bool = False
    max_iterations: int | None = None
    max_evaluations: int | None = None
    tolerance: float | None = None
    backend: str = "numba"
    skew_scale: float | None = None

    default_penalty = 0.0
    _shrinks_initial_point: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self._check_options()

    def _check_options(self) -> None:
        super()._check_options()
        get_geometry(self.geometry)
        if isinstance(self.optimizer, str | type) or not hasattr(self.optimizer, "run"):
            alternative = "or a Pymanopt optimizer object such as ConjugateGradient()"
            check_choice("optimizer", self.optimizer, OPTIMIZERS, alternative)
        if self.precondition and str(self.optimizer) in ("steepest-descent", "SteepestDescent"):
            raise ValueError(
                f"precondition must be False for optimizer='{self.optimizer}', got "
                f"{self.precondition!r}; Pymanopt's steepest descent has no preconditioner"
            )
        check_choice("backend", self.backend, BACKENDS)
        if self.max_evaluations is not None:
            check_integer(self.max_evaluations, "max_evaluations", 1)
        if self.skew_scale is not None:
            check_nonnegative(self.skew_scale, "skew_scale")

    def check_problem(self, problem: FitProblem) -> None:
        parameterization = problem.parameterization
        if not isinstance(parameterization, DenseParameterization):
            raise ValueError(
                f"kernel must be 'symmetric' or 'nonsymmetric' for protocol='{self}', got "
                f"'{parameterization}'; for that kernel, leave protocol out"
            )
        if self.skew_scale is not None and parameterization.is_symmetric:
            raise ValueError(
                f"skew_scale must be None for kernel='symmetric', got {self.skew_scale}; it "
                "applies to kernel='nonsymmetric'"
            )
        if self.backend == "autograd" and (problem.is_penalized or problem.regularizer is not None):
            raise ValueError(
                "penalty and shrinkage must be 0 and regularizer None for backend='autograd', "
                f"which implements only Eq. (1), got {_format_penalties(problem)}"
            )
        rank = parameterization.rank
        geometry = get_geometry(self.geometry, rank)
        if isinstance(geometry, CompactGeometry) and geometry.kernel_name != parameterization.name:
            raise ValueError(
                f"geometry='{geometry}' needs kernel='{geometry.kernel_name}', got "
                f"kernel='{parameterization.name}', whose compact geometry is "
                f"'{COMPACT_GEOMETRIES[parameterization.name]}'"
            )
        if rank is None or rank >= problem.n:
            return
        if parameterization.is_symmetric and rank < problem.max_basket_size:
            raise ValueError(
                f"rank={rank} is below the largest basket, which has {problem.max_basket_size} "
                "items: a kernel of that rank gives every larger basket probability 0, so the KL "
                f"divergence would be infinite; use rank={problem.max_basket_size} or more, or "
                "kernel='low-rank', which adds a diagonal"
            )
        if problem.is_penalized:
            raise ValueError(
                f"penalty and shrinkage must be 0 for rank={rank} with {problem.n} items, got "
                f"{_format_penalties(problem)}; the penalty of a singular kernel is infinite, so "
                "omit either rank, or penalty and shrinkage"
            )

    def run(self, problem: FitProblem, rng: np.random.Generator, recorder: Recorder) -> FitResult:
        # This triggers the lazy import of Pymanopt, which loads every installed autodiff library.
        pymanopt_problem = ManifoldProblem(problem, self.geometry, self.precondition, self.backend)
        if problem.warm_start is None:
            initial_point = pymanopt_problem.start(
                rng, self.skew_scale, shrink=self._shrinks_initial_point
            )
        else:
            initial_point = pymanopt_problem._create_warm_start_point(problem.warm_start, rng)
        optimizer = self.optimizer
        max_iterations = self.max_iterations or np.inf
        max_evaluations = self.max_evaluations or np.inf
        if isinstance(optimizer, str):
            if not (self.max_iterations or self.max_evaluations):
                max_iterations = DEFAULT_MAX_ITERATIONS
                max_evaluations = DEFAULT_MAX_EVALUATIONS
            iteration_limit = min(max_iterations, max_evaluations)
            optimizer = create_optimizer(optimizer, iteration_limit, self.tolerance)
        limits = StoppingLimits(max_iterations, max_evaluations, self.tolerance or 0.0)
        return run_optimizer(optimizer, pymanopt_problem, initial_point, limits, recorder)

    def __str__(self) -> str:
        prefix = "preconditioned " if self.precondition else ""
        return f"{self.geometry} {prefix}{self.optimizer}"


@dataclass(frozen=True)
class PaperDescent(Riemannian):
    """The paper's method: steepest descent on Eq. (1). The protocol has its geometry's name."""

    optimizer: OptimizerChoice = "steepest-descent"

    _shrinks_initial_point = False

    def check_problem(self, problem: FitProblem) -> None:
        super().check_problem(problem)
        if problem.is_penalized:
            raise ValueError(
                f"penalty and shrinkage must be 0 for protocol='{self}', got "
                f"{_format_penalties(problem)}; the paper's method has no penalty, so use "
                "protocol='converged' or repro.Riemannian(geometry, optimizer)"
            )

    def __str__(self) -> str:
        return str(self.geometry)


def _format_penalties(problem: FitProblem) -> str:
    return f"penalty={problem.penalty} and shrinkage={problem.shrinkage}"

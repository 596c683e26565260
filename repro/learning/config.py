"""The settings of one fit, which every interface validates and runs through ``FitConfig``."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import ArrayLike

from repro.data.conversion import BasketsLike, check_baskets
from repro.data.weighted_baskets import WeightedBaskets
from repro.learning.convergence import check_finite_model
from repro.learning.global_search import run_basin_hopping, run_restarts
from repro.learning.objectives.regularizer import Regularizer, RegularizerFunction
from repro.learning.parameterizations.base import Parameterization
from repro.learning.parameterizations.dense import DenseParameterization
from repro.learning.parameterizations.registry import get_parameterization
from repro.learning.problem import FitProblem
from repro.learning.result import Callback, FitResult, Recorder
from repro.learning.solvers.base import Solver
from repro.learning.solvers.registry import get_solver
from repro.models.dpp import check_dpps
from repro.models.process import PointProcess
from repro.numerics.arrays import Seed
from repro.numerics.validation import check_integer
from repro.resource_limits import limit_blas_threads


@dataclass(frozen=True, eq=False)
class FitConfig:
    """The arguments of ``fit`` other than ``train``, ``rng`` and ``callback``."""

    components: int | None = None
    kernel: str | Parameterization = "symmetric"
    protocol: str | Solver | None = None
    init: PointProcess | None = None
    rank: int | None = None
    penalty: float | None = None
    shrinkage: float = 0.0
    separate_empty: bool = False
    max_iterations: int | None = None
    backend: str = "numba"
    skew_scale: float | None = None
    jobs: int = 1
    tolerance: float | None = None
    n_init: int = 1
    basin_hopping_steps: int = 0
    sample_weight: ArrayLike | None = None
    regularizer: RegularizerFunction | None = None

    @cached_property
    def parameterization(self) -> Parameterization:
        return get_parameterization(self.kernel, self.rank)

    @cached_property
    def solver(self) -> Solver:
        default_solver = self.parameterization.get_default_solver()
        solver = default_solver if self.protocol is None else get_solver(self.protocol)
        return solver._with_options(
            max_iterations=self.max_iterations,
            tolerance=self.tolerance,
            backend=None if self.backend == "numba" else self.backend,
            skew_scale=self.skew_scale,
            jobs=None if self.jobs == 1 else self.jobs,
        )

    @property
    def accepts_init(self) -> bool:
        return self.solver.accepts_init and self.parameterization._accepts_init

    def create_problem(self, train: BasketsLike) -> FitProblem:
        """Validate the settings against ``train`` and resolve their defaults, without fitting."""
        baskets = check_baskets(train, "fit")
        solver = self.solver
        self._check_init()
        self._check_global_search()
        if self.sample_weight is not None:
            baskets = WeightedBaskets(baskets, self.sample_weight)
        problem = FitProblem(
            baskets,
            self.parameterization,
            self._count_components(),
            solver.default_penalty if self.penalty is None else self.penalty,
            self.shrinkage,
            # If every basket is empty, the conditional distribution has no data.
            bool(self.separate_empty and baskets.sizes.any()),
            None if self.regularizer is None else Regularizer(self.regularizer),
        )
        solver.check_problem(problem)
        problem.check_memory()
        if problem.regularizer is not None:
            problem.regularizer.check_result(problem.components, problem.n)
        if self.init is None:
            return problem
        return replace(problem, warm_start=problem.create_warm_start(self.init))

    def solve(self, problem: FitProblem, rng: Seed, callback: Callback | None = None) -> FitResult:
        """Run the solver. It issues no convergence warning, since a search sets its own limits."""
        is_small = problem.n <= self.parameterization._max_single_thread_items
        generator = np.random.default_rng(rng)
        run_solver = partial(self._run_solver, rng=generator, callback=callback)
        with limit_blas_threads(1 if is_small else None):
            result = run_restarts(run_solver, problem, self.n_init)
            return run_basin_hopping(
                run_solver, problem, result, self.basin_hopping_steps, generator
            )

    def _run_solver(
        self, problem: FitProblem, rng: np.random.Generator, callback: Callback | None
    ) -> FitResult:
        result = self.solver.run(problem, rng, Recorder(callback))
        if not isinstance(result, FitResult):
            raise ValueError(
                f"run of the protocol '{self.solver}' must return recorder.create_result(...), "
                f"got {type(result).__name__}"
            )
        check_finite_model(result.model, problem)
        return result

    def _check_global_search(self) -> None:
        if check_integer(self.n_init, "n_init", 1) > 1 and self.solver._is_stochastic:
            raise ValueError(
                f"n_init must be 1 for protocol='{self.solver}', whose training objective is too "
                f"noisy to compare starts, got {self.n_init}"
            )
        is_dense = isinstance(self.parameterization, DenseParameterization)
        step_count = check_integer(self.basin_hopping_steps, "basin_hopping_steps")
        if step_count and not (is_dense and self.accepts_init):
            raise ValueError(
                f"basin_hopping_steps={step_count} needs kernel='symmetric' or 'nonsymmetric' and "
                f"a protocol that accepts init, got kernel='{self.parameterization}' and "
                f"protocol='{self.solver}'; use n_init"
            )

    def _check_init(self) -> None:
        if self.init is None or self.accepts_init:
            return
        if not self.solver.accepts_init:
            raise ValueError(
                f"init does not apply to the protocol '{self.solver}' and must be None, got "
                f"{self.init!r}"
            )
        raise ValueError(
            f"init must be None for kernel={self.parameterization}, which does not define "
            f"extract_parameters, got {self.init!r}"
        )

    def _count_components(self) -> int:
        if self.components is not None:
            return self.components
        if self.init is None:
            return self.parameterization._default_components
        return len(check_dpps(self.init, "init")._kernels)

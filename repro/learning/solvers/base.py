"""The public base class of solvers."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from repro.learning.problem import FitProblem
from repro.learning.result import FitResult, Recorder
from repro.numerics.validation import check_integer, check_nonnegative


class Solver(ABC):
    """An algorithm that minimizes the objective of a fit.

    Pass an instance as ``protocol`` to ``fit``, ``compare``, ``select`` or ``Candidate``. A
    subclass defines ``run``. If it has the attribute ``max_iterations`` or ``tolerance``, that
    argument of ``fit`` overrides it, on a copy. docs/extending.md has an example.

    Attributes
    ----------
    default_penalty
        The ``penalty`` of a fit that specifies none.
    accepts_init
        Whether a fit may start from ``init``.
    """

    default_penalty: ClassVar[float] = 1.0
    accepts_init: ClassVar[bool] = True
    _is_stochastic: ClassVar[bool] = False
    """Whether two seeds always give different models, so that averaging fits always helps."""

    @abstractmethod
    def run(self, problem: FitProblem, rng: np.random.Generator, recorder: Recorder) -> FitResult:
        """Solve a problem. One instance may run several fits at once, so it must keep no state.

        Parameters
        ----------
        problem
            The baskets and the settings. Its ``create_objective(rng)`` gives the function to
            minimize, from ``init`` or from a random initial point. ``create_kernel_objective(rng)``
            gives the same as a function of the matrices L.
        rng
            The source of all randomness.
        recorder
            Call its ``record`` at the initial point and after each iteration, and return as soon
            as its ``is_stop_requested`` is true.

        Returns
        -------
        FitResult
            From ``recorder.create_result``.
        """

    def check_problem(self, problem: FitProblem) -> None:
        """Raise ``ValueError`` for an unsupported problem, before any fit begins.

        By default, every problem for which ``create_objective`` works is supported.

        Parameters
        ----------
        problem
            The baskets and the settings.
        """
        problem.parameterization._check_unconstrained()

    def __str__(self) -> str:
        return type(self).__name__

    def _has_option(self, name: str) -> bool:
        return hasattr(self, name)

    def _with_options(self, **options: Any) -> Self:
        """Return a copy with those ``options`` that are not None."""
        solver = copy.copy(self)
        for name, value in options.items():
            if value is None:
                continue
            if not self._has_option(name):
                raise ValueError(f"{name}={value!r} does not apply to the protocol '{self}'")
            object.__setattr__(solver, name, value)  # a subclass may be a frozen dataclass
        solver._check_options()
        return solver

    def _check_options(self) -> None:  # a subclass extends this with its other options
        if (max_iterations := getattr(self, "max_iterations", None)) is not None:
            check_integer(max_iterations, "max_iterations", 1)
        if (tolerance := getattr(self, "tolerance", None)) is not None:
            check_nonnegative(tolerance, "tolerance")

    def _create_ensemble_solver(self, member_count: int, jobs: int) -> Solver | None:
        """Return a solver that averages ``member_count`` fits in one run, if there is one."""
        return None

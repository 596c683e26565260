"""The penalized objective as a function of a parameterization's unconstrained parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from repro.kernels.base import Kernel
from repro.learning.warm_start import WarmStart
from repro.numerics.arrays import Array
lazy from repro.learning.problem import FitProblem

type Preconditioner = Callable[[list[Array]], list[Array]]


class Point(NamedTuple):
    """A mixture as unconstrained parameters, or a gradient with respect to them."""

    parameters: list[Array]
    log_weights: Array


class Evaluation(NamedTuple):
    objective: float
    """The KL divergence plus the penalty, in bits."""
    kl: float
    gradient: Point


class ParameterizedObjective(ABC):
    """The objective of one ``FitProblem``."""

    @abstractmethod
    def create_random_point(self, components: int, rng: np.random.Generator) -> Point: ...

    @abstractmethod
    def create_warm_start_point(self, warm_start: WarmStart, rng: np.random.Generator) -> Point:
        """Return the point of ``warm_start``, perturbed only if it is a saddle point."""

    def create_initial_point(self, problem: FitProblem, rng: np.random.Generator) -> Point:
        if problem.warm_start is None:
            return self.create_random_point(problem.components, rng)
        return self.create_warm_start_point(problem.warm_start, rng)

    @abstractmethod
    def evaluate(self, point: Point) -> Evaluation: ...

    @abstractmethod
    def build_kernels(self, point: Point) -> list[Kernel]: ...

    def create_preconditioner(self, point: Point, weights: Array) -> Preconditioner:
        """Return a symmetric linear map that approximates the Hessian to the power −½.

        It must return new arrays, which the caller may modify.
        """
        return lambda steps: [step.copy() for step in steps]


def compute_shifted_sqrt(matrices: Array) -> Array:
    """Return (I + M)^½ for each positive semidefinite M in ``matrices``."""
    eigenvalues, eigenvectors = np.linalg.eigh(matrices)
    return (eigenvectors * np.sqrt(1 + eigenvalues.clip(0.0))[:, None, :]) @ eigenvectors.mT

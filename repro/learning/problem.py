"""The problem of one fit: the baskets, the family and number of kernels, and the penalty."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from repro.data.baskets import Baskets
from repro.kernels.base import Kernel
from repro.kernels.independent import IndependentKernel
from repro.kernels.non_empty import NonEmptyKernel
from repro.learning.objectives.empirical_distribution import estimate_empty_prob
from repro.learning.objectives.regularizer import Regularizer
from repro.learning.parameterizations.base import Parameterization
from repro.learning.penalties import Penalty
from repro.learning.warm_start import WarmStart
from repro.models.dpp import Mixture
from repro.models.process import PointProcess
from repro.numerics.arrays import Array, log_sum_exp
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_integer, check_nonnegative
from repro.resource_limits import get_array_memory_limit
lazy from repro.learning.solvers.kernel_objective import KernelObjective
lazy from repro.learning.solvers.preconditioned_objective import PreconditionedObjective

# Any process that has loaded its libraries can allocate this, so the limit is not queried.
_MAX_UNCHECKED_BYTES = 1e7
# A regularizer needs the dense L, its gradient, and some intermediate results of autograd.
_REGULARIZER_MATRIX_COUNT = 6


class MemoryLimitError(ValueError):
    """A fit needs too much memory. A caller with other options can replace ``suggestion``."""

    def __init__(self, requirement: str, suggestion: str) -> None:
        super().__init__(requirement, suggestion)
        self.requirement = requirement
        self.suggestion = suggestion

    def __str__(self) -> str:
        return f"{self.requirement}; {self.suggestion}"


@dataclass(frozen=True, eq=False)
class FitProblem:
    """The input of a ``Solver``: the baskets, and the validated settings of ``fit``.

    Attributes
    ----------
    baskets
        The training baskets.
    parameterization
        The family of kernels.
    components
        The number of components, t.
    penalty
        As in ``fit``.
    shrinkage
        As in ``fit``.
    separate_empty
        As in ``fit``.
    regularizer
        The wrapper of ``fit``'s function, or None.
    warm_start
        The kernels and weights of ``init``, or None.
    """

    baskets: Baskets
    parameterization: Parameterization
    components: int
    penalty: float = 0.0
    shrinkage: float = 0.0
    separate_empty: bool = False
    regularizer: Regularizer | None = None
    warm_start: WarmStart | None = None

    def __post_init__(self) -> None:
        check_integer(self.components, "components", 1)
        check_nonnegative(self.penalty, "penalty")
        check_nonnegative(self.shrinkage, "shrinkage")
        if not self.baskets.items:
            raise ValueError("train must contain at least 1 item, got baskets with 0 items")

    @property
    def n(self) -> int:
        """The number of items."""
        return len(self.baskets.items)

    @property
    def max_basket_size(self) -> int:
        """The number of items in the largest basket."""
        return int(self.baskets.sizes.max())

    @cached_property
    def modeled_sets(self) -> Sets:
        """The baskets that the components model, which excludes ∅ if ``separate_empty``."""
        sets = self.baskets._sets
        return sets.take(np.flatnonzero(sets.sizes)) if self.separate_empty else sets

    @property
    def is_penalized(self) -> bool:
        """Whether ``penalty`` or ``shrinkage`` is positive."""
        return bool(self.penalty or self.shrinkage)

    @cached_property
    def penalty_term(self) -> Penalty:
        """The term that ``penalty`` and ``shrinkage`` add to the objective."""
        return Penalty(self.baskets, self.components, self.penalty, self.shrinkage)

    @property
    def memory_bytes(self) -> float:
        """The estimated peak memory of the fit, in bytes."""
        memory_bytes = self.parameterization.estimate_memory(self.baskets, self.components)
        if self.regularizer is None:
            return memory_bytes
        return memory_bytes + 8.0 * _REGULARIZER_MATRIX_COUNT * self.components * self.n**2

    def check_memory(self) -> None:
        """Raise ``MemoryLimitError`` if ``memory_bytes`` exceeds a third of the job's memory."""
        required_bytes = self.memory_bytes
        if required_bytes <= _MAX_UNCHECKED_BYTES:
            return
        if required_bytes > (limit_bytes := get_array_memory_limit()):
            alternative = " or fewer components" if self.components > 1 else ""
            raise MemoryLimitError(
                f"{self.components} {self.parameterization} component(s) over {self.n:,} items "
                f"need about {required_bytes / 1e9:.1f} GB of memory, which exceeds the limit of "
                f"{limit_bytes / 1e9:.1f} GB (a third of this job's memory)",
                f"use {self.parameterization._memory_suggestion}{alternative}",
            )

    def create_objective(self, rng: np.random.Generator) -> PreconditionedObjective:
        """Choose the initial point, and return the objective in coordinates centered on it.

        Parameters
        ----------
        rng
            The generator for the random initial point, or for perturbing ``init`` at a saddle.

        Returns
        -------
        PreconditionedObjective
            A function of a flat vector, with its gradient.
        """
        objective = self.parameterization._create_objective(self)
        return PreconditionedObjective(self, objective, objective.create_initial_point(self, rng))

    def create_kernel_objective(self, rng: np.random.Generator) -> KernelObjective:
        """Choose the initial point, and return the objective as a function of the matrices L.

        It is for a solver that updates L directly, and needs a dense family of kernels.

        Parameters
        ----------
        rng
            As in ``create_objective``, which gives the same initial mixture.

        Returns
        -------
        KernelObjective
            A function of t×n×n kernels and their weights, with its gradients.
        """
        return KernelObjective(self, rng)

    def create_warm_start(self, model: PointProcess) -> WarmStart:
        """Extract initial kernels and weights from a model.

        Parameters
        ----------
        model
            A mixture of ``components`` DPPs that contains every item of ``baskets``.

        Returns
        -------
        WarmStart
            The kernels and log-weights of its marginal distribution on those items.
        """
        return WarmStart.from_model(model, self.baskets._labels, self.components)

    def build_model(self, kernels: Sequence[Kernel], log_weights: Array) -> Mixture:
        """Combine fitted kernels and weights into a model of the baskets' items.

        Parameters
        ----------
        kernels
            One kernel per component.
        log_weights
            Their log-weights, which need not be normalized.

        Returns
        -------
        Mixture
            Its components are in order of decreasing weight. With ``separate_empty``, they are
            conditioned on a nonempty basket, and a last component generates the empty one.
        """
        order = np.argsort(-log_weights, kind="stable")
        kernels = [kernels[c] for c in order]
        log_weights = log_weights[order] - log_sum_exp(log_weights)
        if self.separate_empty:
            empty_prob = estimate_empty_prob(self.baskets)
            kernels = [
                *map(NonEmptyKernel.from_kernel, kernels),
                IndependentKernel.create_always_empty(self.n),
            ]
            log_weights = np.append(log_weights + np.log1p(-empty_prob), np.log(empty_prob))
        return Mixture._from_kernels(kernels, log_weights, self.baskets._labels)

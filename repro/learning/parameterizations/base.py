"""The public base class of kernel families."""

from typing import ClassVar

import numpy as np

from repro.data.baskets import Baskets
from repro.learning.parameterizations.objective import ParameterizedObjective
from repro.numerics.arrays import Array
from repro.numerics.simd.vector import LANES
lazy from repro.learning.parameterizations.custom import CustomObjective
lazy from repro.learning.problem import FitProblem
lazy from repro.learning.solvers.base import Solver
lazy from repro.learning.solvers.lbfgs import LBFGS

# L-BFGS-B stores about this many copies of the parameters.
PARAMETER_COPIES = 40
# Tables of baskets × components that one evaluation allocates.
_BASKET_TABLE_COUNT = 3
# The cost of an iteration in Python and SciPy, at any problem size.
_OVERHEAD_NANOSECONDS = 2e5
# The iteration count of a converged fit with a few components.
_TYPICAL_ITERATIONS = 300


class Parameterization:
    """A family of kernels, as a function of unconstrained parameters.

    Pass an instance as ``kernel`` to ``fit``, ``compare``, ``select`` or ``Candidate``. A subclass
    defines ``initialize_parameters`` and ``compute_kernels``. The gradient comes from autograd and
    the compiled objective. To accept ``init``, it also defines ``extract_parameters``.

    Examples
    --------
    >>> import autograd.numpy as anp
    >>> import repro
    >>> class Diagonal(repro.Parameterization):
    ...     def initialize_parameters(self, logits, rng):
    ...         return [logits]
    ...
    ...     def compute_kernels(self, parameters):
    ...         (logits,) = parameters
    ...         return anp.exp(logits)[:, :, None] * anp.eye(logits.shape[1])
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> repro.fit(baskets, 2, kernel=Diagonal(), rng=0).model.weights.round(1)
    array([0.6, 0.4])
    """

    _default_components: ClassVar[int] = 2
    _is_diagonal: ClassVar[bool] = False
    """Whether the items of a component are independent, so that shrinkage has no effect."""
    _memory_suggestion: ClassVar[str] = "kernel='low-rank' (--kernel low-rank)"
    """What to use instead when a fit exceeds the memory limit."""
    _max_single_thread_items: ClassVar[float] = 500
    """On smaller matrices BLAS threads are slower, and make the last digits machine-dependent."""
    _fixed_search_components: ClassVar[int | None] = None
    """If set, ``select`` fits this many components and searches no setting."""

    def initialize_parameters(self, logits: Array, rng: np.random.Generator) -> list[Array]:
        """Return the parameters from which a fit starts.

        Parameters
        ----------
        logits
            A t×n array of log-odds, from a mixture of independent items that EM fitted. The
            columns follow the baskets' ``items``. L = diag(exp(logits)) is a good initial kernel.
        rng
            The source of any noise. A diagonal kernel is a saddle point, so most families need it.

        Returns
        -------
        list of numpy.ndarray
            Real arrays of any shapes. Components may share one.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define initialize_parameters(logits, rng)"
        )

    def compute_kernels(self, parameters: list[Array]) -> Array:
        """Map parameters to likelihood kernels, using ``autograd.numpy``.

        Parameters
        ----------
        parameters
            Arrays with the shapes that ``initialize_parameters`` returns.

        Returns
        -------
        numpy.ndarray
            L as a t×n×n array. Each L + Lᵀ must be positive definite, or semidefinite if the fit
            has no penalty.
        """
        raise NotImplementedError(f"{type(self).__name__} must define compute_kernels(parameters)")

    def extract_parameters(self, kernels: Array) -> list[Array]:
        """Invert ``compute_kernels``, at least approximately. Only ``init`` needs it.

        Parameters
        ----------
        kernels
            The L of the initial model, as a t×n×n array.

        Returns
        -------
        list of numpy.ndarray
            Arrays with the shapes that ``initialize_parameters`` returns.
        """
        raise NotImplementedError(
            f"{type(self).__name__} must define extract_parameters(kernels) to accept init"
        )

    def count_parameters(self, item_count: int, components: int) -> int | None:
        """Count the free parameters of a mixture, for AIC, BIC and Table 2.

        Parameters
        ----------
        item_count
            The number of items, n.
        components
            The number of components, t.

        Returns
        -------
        int or None
            By default the entries of all parameter arrays, plus t − 1 weights. None if undefined.
        """
        logits = np.zeros((components, item_count))
        parameters = self.initialize_parameters(logits, np.random.default_rng(0))
        return sum(map(np.size, parameters)) + components - 1

    def estimate_memory(self, baskets: Baskets, components: int) -> float:
        """Estimate the peak memory of a fit, which limits its size and the number of jobs.

        Parameters
        ----------
        baskets
            The training baskets.
        components
            The number of components, t.

        Returns
        -------
        float
            Bytes. The default is that of ``kernel="symmetric"``.
        """
        float_count = self._count_floats(len(baskets.items), int(baskets.sizes.max()))
        return 8.0 * components * (float_count + _BASKET_TABLE_COUNT * len(baskets))

    def estimate_seconds(
        self, baskets: Baskets, components: int, max_iterations: int | None
    ) -> float:
        """Estimate the time of a fit on one core, which ``select`` counts against ``effort``.

        It must not read a clock, so that a seed gives the same selection on every machine.

        Parameters
        ----------
        baskets
            The training baskets.
        components
            The number of components, t.
        max_iterations
            The iteration limit, or None for the solver's default.

        Returns
        -------
        float
            Seconds. The default is that of ``kernel="symmetric"``.
        """
        distinct_sets, _ = baskets._distinct_counts
        sizes = distinct_sets.sizes.astype(float)
        component_nanoseconds = self._estimate_iteration_nanoseconds(len(baskets.items), sizes)
        iteration_nanoseconds = _OVERHEAD_NANOSECONDS + components * component_nanoseconds
        return 1e-9 * iteration_nanoseconds * (max_iterations or _TYPICAL_ITERATIONS)

    def get_default_solver(self) -> Solver:
        """Return the solver that ``fit`` uses when ``protocol`` is None.

        Returns
        -------
        Solver
            By default L-BFGS, which is the protocol "converged".
        """
        return LBFGS()

    def __str__(self) -> str:
        return type(self).__name__

    @property
    def _accepts_init(self) -> bool:
        return type(self).extract_parameters is not Parameterization.extract_parameters

    def _create_objective(self, problem: FitProblem) -> ParameterizedObjective:
        """Return the objective. Built-in families use an analytic gradient and a preconditioner."""
        return CustomObjective(problem)

    def _check_unconstrained(self) -> None:
        """Raise ``ValueError`` if ``_create_objective`` cannot represent this family."""

    def _count_floats(self, n: int, max_basket_size: int) -> int:
        """Return the peak number of floats per component."""
        return PARAMETER_COPIES * n * n + LANES * max_basket_size**2

    def _estimate_iteration_nanoseconds(self, n: int, sizes: Array) -> float:
        """Return the time per component, given the ``sizes`` of the distinct baskets."""
        # benchmarks/costs.py compares these with measured times.
        factorization_nanoseconds = 0.1 * np.sum(sizes**3)  # m³ steps per basket, in eight lanes
        gather_scatter_nanoseconds = np.sum(sizes**2)
        matmul_nanoseconds = 0.4 * n**3  # about six of n×n, in BLAS
        optimizer_nanoseconds = 80 * n**2  # two passes of L-BFGS-B over its parameter copies
        return (
            factorization_nanoseconds
            + gather_scatter_nanoseconds
            + matmul_nanoseconds
            + optimizer_nanoseconds
        )

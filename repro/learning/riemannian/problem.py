"""``manifold_problem``: Eq. (1) for any of Pymanopt's optimizers."""

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np
import pymanopt
from numpy.typing import ArrayLike

from repro.data.conversion import BasketsLike
from repro.kernels.constructors import create_likelihood_kernel, create_marginal_kernel
from repro.learning.config import FitConfig
from repro.learning.objectives.autograd_objective import (
    AutogradMarginalObjective,
    AutogradObjective,
)
from repro.learning.objectives.dense import DenseObjective
from repro.learning.objectives.marginal import MarginalObjective
from repro.learning.objectives.penalized import (
    PenalizedLikelihoodObjective,
    PenalizedMarginalObjective,
)
from repro.learning.objectives.regularizer import RegularizerFunction
from repro.learning.parameterizations.dense import DenseParameterization, KernelDecomposition
from repro.learning.problem import FitProblem
from repro.learning.riemannian.cost import CostFunction, compute_skew_product
from repro.learning.riemannian.geometries import Geometry, get_geometry
from repro.learning.riemannian.geometries.compact import CompactGeometry
from repro.learning.riemannian.product_manifold import MixtureCoordinates, ProductLayout
from repro.learning.riemannian.solver import Riemannian
from repro.learning.warm_start import WarmStart
from repro.models.dpp import Mixture
from repro.models.process import PointProcess
from repro.numerics.arrays import Array, Seed

# Added to each weight. A lower-weight component has too few baskets to justify a longer step.
_WEIGHT_DAMPING = 1e-3
_PAPER_ITEM_COUNT = 20
# At an eigenvalue of exactly 0 or 1 the gradient vanishes, even if the eigenvalue should move.
_WARM_START_MARGIN = 1e-8


def manifold_problem(
    train: BasketsLike,
    components: int = 2,
    kernel: str = "symmetric",
    geometry: str | Geometry = "bures-wasserstein",
    *,
    rank: int | None = None,
    penalty: float = 0.0,
    shrinkage: float = 0.0,
    precondition: bool = False,
    separate_empty: bool = False,
    sample_weight: ArrayLike | None = None,
    regularizer: RegularizerFunction | None = None,
) -> ManifoldProblem:
    """Return the training KL divergence in bits as a Pymanopt problem, with gradient and Hessian.

    Parameters
    ----------
    train
        The training baskets: ``Baskets``, or any input that it accepts, such as lists of labels.
    components
        The number of DPPs.
    kernel
        "symmetric" or "nonsymmetric".
    geometry
        As in ``Riemannian``.
    rank
        A fixed rank for the symmetric part, under "bures-wasserstein".
    penalty
        As in ``fit``.
    shrinkage
        As in ``fit``.
    precondition
        Whether to divide each component's step by its weight, so that low-weight components
        converge as fast as the others. Steepest descent ignores it.
    separate_empty
        As in ``fit``.
    sample_weight
        As in ``fit``.
    regularizer
        As in ``fit``.

    Returns
    -------
    ManifoldProblem
        A ``pymanopt.Problem``, which also has ``start``, ``point`` and ``model``.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    >>> problem = repro.manifold_problem(baskets, components=2)
    >>> point = problem.start(rng=0)
    >>> bool(abs(problem.cost(point) - repro.kl_divergence(baskets, problem.model(point))) < 1e-9)
    True
    """
    protocol = Riemannian(geometry)
    config = FitConfig(
        components,
        kernel,
        protocol,
        rank=rank,
        penalty=penalty,
        shrinkage=shrinkage,
        separate_empty=separate_empty,
        sample_weight=sample_weight,
        regularizer=regularizer,
    )
    return ManifoldProblem(config.create_problem(train), geometry, precondition)


class ManifoldProblem(pymanopt.Problem):
    """The Pymanopt problem that ``manifold_problem`` returns.

    A point is a list: the geometry's point, then B and C if the kernels are nonsymmetric and the
    geometry is not "stiefel", then √λ if there are several components. Pass an ``initial_point``
    to every optimizer.
    """

    def __init__(
        self,
        problem: FitProblem,
        geometry: str | Geometry,
        precondition: bool,
        backend: str = "numba",
    ) -> None:
        self._problem = problem
        self._parameterization = cast(DenseParameterization, problem.parameterization)
        self._geometry = get_geometry(geometry, self._parameterization.rank)
        self._is_compact = isinstance(self._geometry, CompactGeometry)
        has_skew_factors = not (self._parameterization.is_symmetric or self._is_compact)
        self._layout = ProductLayout(
            self._geometry, problem.n, problem.components, has_skew_factors
        )
        self._cost_function = self._create_cost_function(backend)
        manifold = self._layout.manifold

        def wrap_function(function: Callable[..., Any]) -> Any:
            # Pymanopt accepts only function objects with exactly this signature.
            return pymanopt.function.numpy(manifold)(lambda *arrays: function(*arrays))

        super().__init__(
            manifold,
            wrap_function(self._cost_function.compute_cost),
            euclidean_gradient=wrap_function(self._cost_function.compute_gradient),
            euclidean_hessian=wrap_function(self._cost_function.compute_hessian_product),
            preconditioner=self._apply_preconditioner if precondition else None,
        )

    def _create_cost_function(self, backend: str) -> CostFunction:
        problem, is_symmetric = self._problem, self._parameterization.is_symmetric
        baskets, separate_empty = problem.baskets, problem.separate_empty
        data_objective: Any
        compute_value = None
        if backend == "autograd":
            reference_class = AutogradMarginalObjective if self._is_compact else AutogradObjective
            data_objective = reference_class(baskets, separate_empty)
            compute_value = data_objective.compute_kl
        else:
            compiled_class = MarginalObjective if self._is_compact else DenseObjective
            data_objective = compiled_class(baskets, is_symmetric, separate_empty)
        objective: PenalizedLikelihoodObjective | PenalizedMarginalObjective
        if self._is_compact:
            objective = PenalizedMarginalObjective(problem, data_objective, is_symmetric)
        else:
            objective = PenalizedLikelihoodObjective(problem, data_objective)
        return CostFunction(objective, self._geometry, self._layout, compute_value)

    def _apply_preconditioner(self, point: Sequence[Array], vector: Sequence[Array]) -> Any:
        """Divide each kernel's block of ``vector`` by the component's weight at ``point``.

        A kernel's gradient and curvature are proportional to its weight. Without this division, a
        badly initialized component loses its weight before it can improve, and then stalls.
        """
        weights = self._layout.unpack_arrays(point).sqrt_weights ** 2 + _WEIGHT_DAMPING

        def divide_by_weights(array: Array) -> Array:
            return (array.T / weights).T

        geometry_step, skew_steps, sqrt_weight_steps = self._layout.unpack_arrays(vector)
        scaled_vector = MixtureCoordinates(
            divide_by_weights(geometry_step),
            [divide_by_weights(skew_step) for skew_step in skew_steps],
            sqrt_weight_steps,
        )
        # The projection also converts the list to Pymanopt's vector type, which has arithmetic.
        return self.manifold.projection(point, self._layout.pack_arrays(scaled_vector))

    @property
    def evaluations(self) -> int:
        """The number of passes over the baskets so far.

        One pass computes a value with its gradient, or a Hessian-vector product.
        """
        return self._cost_function.evaluation_count

    def start(
        self, rng: Seed = None, skew_scale: float | None = None, *, shrink: bool = True
    ) -> list[Array]:
        """Sample the paper's random initial point. A seed gives the same mixture in every geometry.

        S is Q·diag(1 + uniform)·Qᵀ, and √λ is uniform on the sphere. The entries of B and C have
        the standard deviation ``skew_scale``, which is 1/√n by default.

        A sample from such a kernel contains most of the items. With many items, one component then
        takes all the responsibility in the first iterations, and the other weights collapse to 0.
        With more than the paper's 20 items, ``shrink`` therefore scales L so that its expected
        basket size is close to that of the data.

        Parameters
        ----------
        rng
            A seed, a NumPy ``Generator``, or None for an unseeded generator.
        skew_scale
            The standard deviation of the entries of B and C.
        shrink
            Whether to scale L to the data if there are more than 20 items.

        Returns
        -------
        list of numpy.ndarray
            A point.
        """
        generator = np.random.default_rng(rng)
        n, t = self._problem.n, self._problem.components
        kernel_scale = 1.0
        if shrink and n > _PAPER_ITEM_COUNT:
            mean_frequency = self._problem.baskets._smoothed_frequencies.mean()
            kernel_scale = mean_frequency / (1 - mean_frequency) / 1.5  # E[1 + uniform] = 1.5
        eigenvalues = kernel_scale * (1 + generator.random((t, 1, n)))
        eigenvectors, _ = np.linalg.qr(generator.standard_normal((t, n, n)))
        symmetric_parts = (eigenvectors * eigenvalues) @ eigenvectors.mT
        skew_factors = []
        if not self._parameterization.is_symmetric:
            if skew_scale is None:
                skew_scale = (n / kernel_scale) ** -0.5
            skew_factors = list(generator.normal(0, skew_scale, (2, t, n, n)))
        sqrt_weights = generator.standard_normal(t)
        sqrt_weights /= np.linalg.norm(sqrt_weights)
        symmetric_parts = (symmetric_parts + symmetric_parts.mT) / 2
        return self._convert_likelihoods(symmetric_parts, skew_factors, sqrt_weights)

    def point(self, model: PointProcess) -> list[Array]:
        """Convert a model to a point.

        Parameters
        ----------
        model
            A model with the problem's number of components, such as a stored fit.

        Returns
        -------
        list of numpy.ndarray
            A point.
        """
        return self._convert_warm_start(self._problem.create_warm_start(model))

    def _convert_warm_start(self, warm_start: WarmStart, margin: float = 0.0) -> list[Array]:
        """Return the point of ``warm_start``, with K at least ``margin`` inside its bounds."""
        if not self._is_compact:
            decomposition = self._parameterization.decompose_kernels(warm_start)
            return self._convert_decomposition(decomposition, warm_start.log_weights)
        self._parameterization.check_warm_start(warm_start)
        kernels = warm_start.compute_marginal_matrices()
        kernels = (1 - 2 * margin) * kernels + margin * np.eye(self._problem.n)
        sqrt_weights = np.exp(warm_start.log_weights / 2)
        coordinates = MixtureCoordinates(self._geometry.point(kernels), [], sqrt_weights)
        return self._layout.pack_arrays(coordinates)

    def _create_warm_start_point(
        self, warm_start: WarmStart, rng: np.random.Generator
    ) -> list[Array]:
        if self._is_compact and not self._parameterization.has_saddle_kernel(warm_start):
            return self._convert_warm_start(warm_start, _WARM_START_MARGIN)
        decomposition = self._parameterization.decompose_and_perturb_kernels(warm_start, rng)
        return self._convert_decomposition(decomposition, warm_start.log_weights)

    def _convert_decomposition(
        self, decomposition: KernelDecomposition, log_weights: Array
    ) -> list[Array]:
        skew_factors = []
        if not self._parameterization.is_symmetric:
            # Factor A/2 as BCᵀ with equal norms of B and C, so that both are equally conditioned.
            U, singular_values, Vt = np.linalg.svd(decomposition.skew_parts / 2)
            column_scales = np.sqrt(singular_values)[:, None, :]
            skew_factors = [U * column_scales, Vt.mT * column_scales]
        sqrt_weights = np.exp(log_weights / 2)
        return self._convert_likelihoods(decomposition.symmetric_parts, skew_factors, sqrt_weights)

    def _convert_likelihoods(
        self, symmetric_parts: Array, skew_factors: list[Array], sqrt_weights: Array
    ) -> list[Array]:
        """Return the point of the kernels L = S + BCᵀ − CBᵀ."""
        kernels = symmetric_parts
        if self._is_compact:
            if skew_factors:
                kernels = kernels + compute_skew_product(*skew_factors)
            kernels = np.linalg.solve(kernels + np.eye(self._problem.n), kernels)
            skew_factors = []
        coordinates = MixtureCoordinates(self._geometry.point(kernels), skew_factors, sqrt_weights)
        return self._layout.pack_arrays(coordinates)

    def model(self, point: Sequence[Array]) -> Mixture:
        """Convert a point to a model.

        Parameters
        ----------
        point
            A point, such as an optimizer's ``result.point``.

        Returns
        -------
        Mixture
            Its components are in order of decreasing weight.
        """
        if hasattr(point, "point"):
            raise ValueError(
                f"point must be a list of arrays, got {type(point).__name__}; pass its .point"
            )
        matrices = self._cost_function.compute_matrices(self._layout.unpack_arrays(point))
        create_kernel = create_marginal_kernel if self._is_compact else create_likelihood_kernel
        kernels = [create_kernel(matrix) for matrix in matrices.kernels]
        return self._problem.build_model(kernels, matrices.log_weights)

    def _get_kl_and_cost(self, point: Sequence[Array]) -> tuple[float, float]:
        """Return the KL divergence without and with the penalty. The gradient call caches both."""
        evaluation = self._cost_function.evaluate(*point)
        return evaluation.kl, evaluation.objective

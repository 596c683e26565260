"""``check_optimality``: the first- and second-order conditions of a fit, on a compact manifold."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymanopt
from numpy.typing import ArrayLike

from repro.data.conversion import BasketsLike, check_baskets
from repro.kernels.non_empty import NonEmptyKernel
from repro.learning.config import FitConfig
from repro.learning.objectives.regularizer import RegularizerFunction
from repro.learning.result import MIN_GRADIENT_NORM
from repro.learning.riemannian.geometries.compact import COMPACT_GEOMETRIES
from repro.learning.riemannian.problem import ManifoldProblem
from repro.learning.riemannian.solver import Riemannian
from repro.learning.warm_start import WarmStart
from repro.models.dpp import check_dpps
from repro.models.process import PointProcess
from repro.numerics.arrays import Array
from repro.numerics.lanczos import find_min_eigenvalue
from repro.numerics.validation import check_nonnegative
from repro.resource_limits import get_array_memory_limit

# The curvature of a weight is divided by that weight, so it must not be exactly 0.
_MIN_WEIGHT = 1e-100
# The Hessian has a null space, beside which a negative eigenvalue shows only in a small residual.
_RESIDUAL_TOLERANCE = 1e-8


@dataclass(frozen=True)
class Optimality:
    """What ``check_optimality`` returns.

    Attributes
    ----------
    gradient_norm
        The norm of the Riemannian gradient, in bits.
    min_hessian_eigenvalue
        The smallest eigenvalue of the Riemannian Hessian. At a minimum it is 0, since K does not
        determine the point.
    is_second_order_stationary
        Whether ``gradient_norm`` is below the tolerance, and the eigenvalue above its negative.
    """

    gradient_norm: float
    min_hessian_eigenvalue: float
    is_second_order_stationary: bool


def check_optimality(
    train: BasketsLike,
    model: PointProcess,
    *,
    tolerance: float = MIN_GRADIENT_NORM,
    penalty: float = 0.0,
    shrinkage: float = 0.0,
    sample_weight: ArrayLike | None = None,
    regularizer: RegularizerFunction | None = None,
) -> Optimality:
    """Test whether a model is a second-order stationary point of the training objective.

    The geometry is "grassmann" if all kernels are symmetric, and "stiefel" otherwise. The
    conditions are necessary for a local minimum. They do not show that it is the global one.

    Parameters
    ----------
    train
        The training baskets: ``Baskets``, or any input that it accepts, such as lists of labels.
    model
        A ``DPP`` or a ``Mixture`` of DPPs. A fit with ``separate_empty`` is recognized.
    tolerance
        The bound on the gradient norm, and on the negative of the smallest eigenvalue.
    penalty
        That of the fit. The default is 0, although the default solver's is 1.
    shrinkage
        That of the fit.
    sample_weight
        That of the fit.
    regularizer
        That of the fit.

    Returns
    -------
    Optimality
        It has ``gradient_norm``, ``min_hessian_eigenvalue`` and ``is_second_order_stationary``.

    Examples
    --------
    >>> import repro
    >>> baskets = [["tea"]] * 50 + [["coffee"]] * 40 + [["tea", "coffee"]] * 10
    >>> protocol = repro.Riemannian("grassmann", "trust-regions")
    >>> model = repro.fit(baskets, 1, protocol=protocol, rng=0).model
    >>> repro.check_optimality(baskets, model).is_second_order_stationary
    True
    """
    check_nonnegative(tolerance, "tolerance")
    dpps = check_dpps(model, "model")
    kernel_name = "symmetric" if all(k.symmetric for k in dpps._kernels) else "nonsymmetric"
    geometry = COMPACT_GEOMETRIES[kernel_name]
    config = FitConfig(
        len(dpps._kernels),
        kernel_name,
        Riemannian(geometry),
        penalty=penalty,
        shrinkage=shrinkage,
        separate_empty=any(isinstance(kernel, NonEmptyKernel) for kernel in model._kernels),
        sample_weight=sample_weight,
        regularizer=regularizer,
    )
    fit_problem = config.create_problem(check_baskets(train, "check", model._labels))
    problem = ManifoldProblem(fit_problem, geometry, precondition=False)
    warm_start = WarmStart.from_model(dpps, model._labels, len(dpps._kernels), _MIN_WEIGHT)
    return check_point_optimality(problem, problem._convert_warm_start(warm_start), tolerance)


def check_point_optimality(
    problem: pymanopt.Problem, point: list[Array], tolerance: float = MIN_GRADIENT_NORM
) -> Optimality:
    """Apply the test to a ``problem`` on a product of manifolds with the Euclidean metric."""
    manifold = problem.manifold
    if not np.isfinite(cost := problem.cost(point)):
        raise ValueError(
            f"the objective of model must be finite, got {cost}; it gives a training basket "
            "probability 0, or has an eigenvalue of K at 0 or 1, where the penalty is infinite"
        )
    gradient_norm = float(manifold.norm(point, problem.riemannian_gradient(point)))
    split_indices = np.cumsum([array.size for array in point])

    def unflatten(vector: Array) -> list[Array]:
        segments = np.split(vector, split_indices[:-1])
        return [
            segment.reshape(array.shape) for segment, array in zip(segments, point, strict=True)
        ]

    def flatten(arrays: Any) -> Array:
        return np.concatenate([array.ravel() for array in arrays])

    size = int(split_indices[-1])
    max_steps = int(min(manifold.dim, get_array_memory_limit() / (8 * size)))
    eigenvalue, residual_norm = find_min_eigenvalue(
        lambda vector: flatten(problem.riemannian_hessian(point, unflatten(vector))),
        lambda vector: flatten(manifold.projection(point, unflatten(vector))),
        np.random.default_rng(0).standard_normal(size),
        _RESIDUAL_TOLERANCE,
        max_steps,
    )
    if max_steps < manifold.dim and residual_norm > _RESIDUAL_TOLERANCE:
        raise ValueError(
            f"the Hessian has {manifold.dim:,} dimensions, and its smallest eigenvalue needs more "
            f"than the {max_steps:,} Lanczos vectors that fit in memory; use fewer items"
        )
    return Optimality(
        gradient_norm, eigenvalue, gradient_norm < tolerance and eigenvalue > -tolerance
    )

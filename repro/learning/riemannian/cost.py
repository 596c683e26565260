"""The objective on the product manifold: the chain rule from kernels and log-weights to points.

The prefix ``hvp_`` marks the directional derivative of the corresponding ``grad_`` array.
"""

from collections.abc import Callable

import numpy as np

from repro.learning.objectives.dense import MAX_KERNEL_ENTRY
from repro.learning.objectives.penalized import (
    MixtureEvaluation,
    MixtureMatrices,
    PenalizedLikelihoodObjective,
    PenalizedMarginalObjective,
)
from repro.learning.riemannian.geometries import Geometry
from repro.learning.riemannian.product_manifold import MixtureCoordinates, ProductLayout
from repro.numerics.arrays import Array, log
from repro.numerics.last_call_cache import LastCallCache


class CostFunction:
    """The cost and its Euclidean derivatives.

    The methods take each array of a point as a separate argument, as Pymanopt passes them.
    """

    def __init__(
        self,
        objective: PenalizedLikelihoodObjective | PenalizedMarginalObjective,
        geometry: Geometry,
        layout: ProductLayout,
        compute_value: Callable[[Array, Array], float] | None = None,
    ) -> None:
        """``compute_value`` gives the objective alone, if that is much faster than its gradient."""
        self._objective = objective
        self._compute_value = compute_value
        self._geometry = geometry
        self._layout = layout
        self.evaluation_count = 0
        """The number of passes over the baskets so far."""
        # Optimizers request the cost again at the last point of a line search, and Pymanopt
        # requests the gradient with every Hessian-vector product.
        self.compute_cost = LastCallCache(self._compute_cost)
        self.evaluate = LastCallCache(self._evaluate)

    def compute_matrices(self, point: MixtureCoordinates) -> MixtureMatrices:
        symmetric_parts = kernels = self._geometry.kernels(point.geometry_point)
        if point.skew_factors:
            B, C = point.skew_factors
            kernels = symmetric_parts + compute_skew_product(B, C)
        return MixtureMatrices(symmetric_parts, kernels, 2 * log(np.abs(point.sqrt_weights)))

    @np.errstate(all="ignore")  # a trial step may overflow, and its cost is then +∞
    def _compute_cost(self, *arrays: Array) -> float:
        point = self._layout.unpack_arrays(arrays)
        if not self._geometry.contains(point.geometry_point):
            return np.inf
        if self._compute_value is None:
            # Most trial steps are accepted, and the gradient reuses the value's factorizations.
            cost = self.evaluate(*arrays).objective
        else:
            self.evaluation_count += 1
            _, kernels, log_weights = self.compute_matrices(point)
            is_in_range = np.abs(kernels).max() < MAX_KERNEL_ENTRY
            cost = self._compute_value(kernels, log_weights) if is_in_range else np.inf
        return cost if np.isfinite(cost) else np.inf  # a line search treats NaN as a decrease

    def _evaluate(self, *arrays: Array) -> MixtureEvaluation:
        self.evaluation_count += 1
        return self._objective.evaluate(self.compute_matrices(self._layout.unpack_arrays(arrays)))

    def compute_gradient(self, *arrays: Array) -> list[Array]:
        point = self._layout.unpack_arrays(arrays)
        grad_symmetric, grad_skew, grad_log_weights = self.evaluate(*arrays).gradient
        # Copy the cached array: ``pull_back`` may return it to an optimizer that modifies it.
        grad_geometry = self._geometry.pull_back(point.geometry_point, grad_symmetric.copy())
        grad_skew_factors = _pull_back_skew_gradient(grad_skew, point)
        grad_sqrt_weights = 2 * grad_log_weights / _replace_zeros(point.sqrt_weights)
        gradient = MixtureCoordinates(grad_geometry, grad_skew_factors, grad_sqrt_weights)
        return self._layout.pack_arrays(gradient)

    def compute_hessian_product(self, *arrays: Array) -> list[Array]:
        """Return the Hessian-vector product. ``arrays`` are those of a point, then of a step."""
        self.evaluation_count += 1
        point_length = len(arrays) // 2
        point = self._layout.unpack_arrays(arrays[:point_length])
        step = self._layout.unpack_arrays(arrays[point_length:], default_sqrt_weight=0.0)
        grad_symmetric, grad_skew, grad_log_weights = self.evaluate(*arrays[:point_length]).gradient

        # Differentiate the matrices along the step, and then the gradient with respect to them.
        matrix_steps = self._differentiate_matrices(point, step)
        hvp_symmetric, hvp_skew, hvp_log_weights = self._objective.compute_hessian_product(
            self.compute_matrices(point), matrix_steps
        )

        # Apply the product rule to each block of ``compute_gradient``.
        first_order_term = self._geometry.pull_back(point.geometry_point, hvp_symmetric)
        second_order_term = self._geometry.bend(
            point.geometry_point, grad_symmetric, step.geometry_point
        )
        hvp_geometry = first_order_term + second_order_term
        first_order_terms = _pull_back_skew_gradient(hvp_skew, point)
        second_order_terms = _pull_back_skew_gradient(grad_skew, step)
        hvp_skew_factors = list(map(np.add, first_order_terms, second_order_terms, strict=True))
        numerators = 2 * hvp_log_weights - grad_log_weights * matrix_steps.log_weights
        hvp_sqrt_weights = numerators / _replace_zeros(point.sqrt_weights)
        hessian_product = MixtureCoordinates(hvp_geometry, hvp_skew_factors, hvp_sqrt_weights)
        return self._layout.pack_arrays(hessian_product)

    def _differentiate_matrices(
        self, point: MixtureCoordinates, step: MixtureCoordinates
    ) -> MixtureMatrices:
        """Return the derivative of ``compute_matrices`` at ``point`` along ``step``."""
        symmetric_steps = self._geometry.push_forward(point.geometry_point, step.geometry_point)
        kernel_steps = symmetric_steps
        if point.skew_factors:
            B, C = point.skew_factors
            B_step, C_step = step.skew_factors
            kernel_steps = (
                symmetric_steps + compute_skew_product(B_step, C) + compute_skew_product(B, C_step)
            )
        log_weight_steps = 2 * step.sqrt_weights / _replace_zeros(point.sqrt_weights)
        return MixtureMatrices(symmetric_steps, kernel_steps, log_weight_steps)


def compute_skew_product(B: Array, C: Array) -> Array:
    """Return BCᵀ − CBᵀ."""
    product = B @ C.mT
    return product - product.mT


def _pull_back_skew_gradient(grad_skew: Array, point: MixtureCoordinates) -> list[Array]:
    """Convert a gradient in A = BCᵀ − CBᵀ to the gradients in B and C, if ``point`` has them."""
    if not point.skew_factors:
        return []
    B, C = point.skew_factors
    grad_product = grad_skew - grad_skew.mT
    return [grad_product @ C, -grad_product @ B]


def _replace_zeros(sqrt_weights: Array) -> Array:
    """Return ``sqrt_weights`` with 1 in place of 0, for use as a divisor.

    A component whose weight underflows to 0 has no responsibility, so any divisor is valid.
    """
    return np.where(sqrt_weights == 0, 1.0, sqrt_weights)

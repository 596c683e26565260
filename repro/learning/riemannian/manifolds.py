"""Faster versions of Pymanopt's manifolds, and the positive definite manifold of Pymanopt 0.2.5."""

from collections.abc import Sequence

import numpy as np
from pymanopt.manifolds import (
    Euclidean,
    Grassmann,
    Product,
    Sphere,
    Stiefel,
    SymmetricPositiveDefinite,
)
from scipy.linalg import expm

from repro.numerics.arrays import Array
from repro.numerics.last_call_cache import LastCallCache


class _EuclideanMetricMixin:
    """An inner product by ``vdot``. On small problems Pymanopt's ``tensordot`` is 10× slower."""

    def inner_product(self, point: Array, u: Array, v: Array) -> float:
        return float(np.vdot(u, v))


class FastEuclidean(_EuclideanMetricMixin, Euclidean):
    pass


class FastSphere(_EuclideanMetricMixin, Sphere):
    pass


class _PolarRetractionMixin:
    """The polar retraction, which is of second order, for matrices with orthonormal columns."""

    def retraction(self, point: Array, tangent_vector: Array) -> Array:
        # At a zero gradient, the line search computes the step size 0/0.
        if not np.isfinite(tangent_vector).all():
            return tangent_vector
        U, _, Vt = np.linalg.svd(point + tangent_vector, full_matrices=False)
        return U @ Vt


class FastGrassmann(_EuclideanMetricMixin, _PolarRetractionMixin, Grassmann):
    pass


class FastStiefel(_EuclideanMetricMixin, _PolarRetractionMixin, Stiefel):
    pass


class FastProduct(Product):
    """A product manifold whose inner product avoids the closure that Pymanopt creates per call.

    Optimizers compute many inner products per iteration.
    """

    def inner_product(
        self, point: Sequence[Array], u: Sequence[Array], v: Sequence[Array]
    ) -> float:
        total = np.float64(0.0)  # Pymanopt divides by the result, and a Python 0.0 would raise
        for manifold, *arguments in zip(self.manifolds, point, u, v, strict=True):
            total += manifold.inner_product(*arguments)
        return total


def _compute_whitening_matrix(point: Array) -> Array:
    """Return W with W · ``point`` · Wᵀ = I."""
    return np.linalg.inv(np.linalg.cholesky(point))


class AffineInvariantCone(SymmetricPositiveDefinite):
    """Pymanopt's positive definite manifold, with a cached Cholesky factorization of the point."""

    def __init__(self, n: int, t: int) -> None:
        super().__init__(n, k=t)
        self._get_whitening_matrix = LastCallCache(_compute_whitening_matrix)

    def projection(self, point: Array, vector: Array) -> Array:
        return (vector + vector.mT) / 2

    def inner_product(self, point: Array, u: Array, v: Array) -> float:
        # After whitening, a squared norm is a sum of squares, which rounding cannot make negative.
        W = self._get_whitening_matrix(point)
        whitened_u = W @ u @ W.mT
        whitened_v = whitened_u if u is v else W @ v @ W.mT
        return float(np.vdot(whitened_u, whitened_v))

    def retraction(self, point: Array, tangent_vector: Array) -> Array:
        """Return the second-order retraction X + U + ½UX⁻¹U."""
        whitened_vector = self._get_whitening_matrix(point) @ tangent_vector
        second_order_term = whitened_vector.mT @ whitened_vector / 2
        return self.projection(point, point + tangent_vector + second_order_term)


class ExponentialCone(AffineInvariantCone):
    """The same manifold, with the exponential map X·expm(X⁻¹U) as its retraction."""

    def __init__(self, n: int, t: int) -> None:
        super().__init__(n, t)
        self._get_inverse = LastCallCache(np.linalg.inv)

    def retraction(self, point: Array, tangent_vector: Array) -> Array:
        with np.errstate(all="ignore"):  # a long trial step overflows, and its cost is then +∞
            relative_step = self._get_inverse(point) @ tangent_vector
            # At a zero gradient, the line search computes the step size 0/0.
            if not np.isfinite(relative_step).all():
                return relative_step
            return self.projection(point, point @ expm(relative_step))


class UntransposedCone(ExponentialCone):
    """Pymanopt 0.2.5's manifold, whose inner product is Σ (X⁻¹U)∘(X⁻¹V) and not tr(X⁻¹U X⁻¹V).

    That overestimates gradient norms, so the line search cannot satisfy its sufficient-decrease
    condition, and stalls.
    """

    def inner_product(self, point: Array, u: Array, v: Array) -> float:
        inverse = self._get_inverse(point)
        relative_u = inverse @ u
        relative_v = relative_u if u is v else inverse @ v
        return float(np.vdot(relative_u, relative_v))

"""The product manifold of a mixture, and the layout of its points."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pymanopt.manifolds import Product

from repro.learning.riemannian.geometries import Geometry
from repro.learning.riemannian.manifolds import FastEuclidean, FastProduct, FastSphere
from repro.numerics.arrays import Array


class MixtureCoordinates(NamedTuple):
    """A point, a step or a gradient, for the kernels L = S + BCᵀ − CBᵀ and the weights λ."""

    geometry_point: Array
    """The geometry's coordinates of S."""
    skew_factors: Sequence[Array]
    """B and C, or an empty sequence for symmetric kernels and for compact geometries."""
    sqrt_weights: Array
    """√λ up to sign, which lies on the unit sphere."""


class ProductLayout:
    """The product ``manifold``, and the conversion between its points and ``MixtureCoordinates``.

    Pymanopt represents a point as a list with one array per factor of the product.
    """

    def __init__(self, geometry: Geometry, n: int, t: int, has_skew_factors: bool) -> None:
        kernel_manifold = geometry.manifold(n, t)
        identity_point = geometry.point(np.tile(np.eye(n), (t, 1, 1)))
        kernel_shape = np.shape(geometry.kernels(identity_point))
        if kernel_shape != (t, n, n) or len(identity_point) != t:
            raise ValueError(
                f"geometry '{geometry}' must convert between kernels of shape {(t, n, n)} and a "
                f"point whose first axis has length {t}, got kernels of shape {kernel_shape} and "
                f"a point of shape {np.shape(identity_point)}"
            )
        self._t = t
        self._has_skew_factors = has_skew_factors
        self._point_shape = identity_point.shape
        is_product = isinstance(kernel_manifold, Product)
        factors = list(kernel_manifold.manifolds) if is_product else [kernel_manifold]
        self._geometry_factor_count = len(factors)
        # With k=1, Pymanopt's manifolds omit the component axis.
        factor_point = identity_point[0] if is_product else identity_point
        self._factor_shape = factors[0].zero_vector(factor_point).shape

        if has_skew_factors:
            factors += [FastEuclidean(t, n, n), FastEuclidean(t, n, n)]
        if t > 1:  # Sphere(1) has a zero gradient, for which Pymanopt computes NaN
            factors.append(FastSphere(t))
        self.manifold = FastProduct(factors)

    def unpack_arrays(
        self, arrays: Sequence[Array], default_sqrt_weight: float = 1.0
    ) -> MixtureCoordinates:
        """Convert Pymanopt's list. ``default_sqrt_weight`` is for t = 1, which has no sphere."""
        factor_count = self._geometry_factor_count
        geometry_point = arrays[0] if factor_count == 1 else np.array(arrays[:factor_count])
        geometry_point = geometry_point.reshape(self._point_shape)
        skew_factors = arrays[factor_count : factor_count + 2] if self._has_skew_factors else ()
        sqrt_weights = arrays[-1] if self._t > 1 else np.array([default_sqrt_weight])
        return MixtureCoordinates(geometry_point, skew_factors, sqrt_weights)

    def pack_arrays(self, coordinates: MixtureCoordinates) -> list[Array]:
        """Convert ``coordinates`` to Pymanopt's list."""
        geometry_arrays = coordinates.geometry_point.reshape(-1, *self._factor_shape)
        arrays = [*geometry_arrays, *coordinates.skew_factors]
        return [*arrays, coordinates.sqrt_weights] if self._t > 1 else arrays

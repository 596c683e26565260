"""Compact geometries of marginal kernels K, in which the eigenvalues 0 and 1 are ordinary points.

A point is a 2n×n matrix with orthonormal columns, for each component. K is a function of its upper
half. No geometry of L contains the eigenvalue 1 of K, where the best kernel often lies.
"""

from typing import ClassVar

import numpy as np
lazy from pymanopt.manifolds.manifold import Manifold

from repro.learning.riemannian.geometries.base import Geometry
from repro.numerics.arrays import Array
lazy from repro.learning.riemannian.manifolds import FastGrassmann, FastStiefel


class CompactGeometry(Geometry):
    """A geometry whose ``kernels`` are K and not L."""

    kernel_name: ClassVar[str]
    """The family that it represents."""

    def contains(self, point: Array) -> bool:
        gram_matrices = point.mT @ point
        return bool(np.abs(gram_matrices - np.eye(point.shape[-1])).max() < 1e-8)


class GrassmannGeometry(CompactGeometry):
    """K = YYᵀ for the upper half Y, which gives every symmetric 0 ⪯ K ⪯ I."""

    kernel_name = "symmetric"

    def manifold(self, n: int, t: int) -> Manifold:
        return FastGrassmann(2 * n, n, k=t)

    def kernels(self, point: Array) -> Array:
        Y = _get_upper_half(point)
        return Y @ Y.mT

    def point(self, kernels: Array) -> Array:
        """Return [K^½; (I − K)^½]."""
        eigenvalues, eigenvectors = np.linalg.eigh(kernels)
        eigenvalues = eigenvalues.clip(0.0, 1.0)[:, None, :]
        halves = eigenvectors * np.sqrt(eigenvalues), eigenvectors * np.sqrt(1 - eigenvalues)
        return np.concatenate(halves, axis=1) @ eigenvectors.mT

    def push_forward(self, point: Array, step: Array) -> Array:
        product = _get_upper_half(step) @ _get_upper_half(point).mT
        return product + product.mT

    def pull_back(self, point: Array, gradient: Array) -> Array:
        return _append_zero_half((gradient + gradient.mT) @ _get_upper_half(point))

    def bend(self, point: Array, gradient: Array, step: Array) -> Array:
        return self.pull_back(step, gradient)

    def __str__(self) -> str:
        return "grassmann"


class StiefelGeometry(CompactGeometry):
    """K = (I − C)/2 for the upper half C. Contractions C give the closure of L + Lᵀ ⪰ 0."""

    kernel_name = "nonsymmetric"

    def manifold(self, n: int, t: int) -> Manifold:
        return FastStiefel(2 * n, n, k=t)

    def kernels(self, point: Array) -> Array:
        return (np.eye(point.shape[-1]) - _get_upper_half(point)) / 2

    def point(self, kernels: Array) -> Array:
        """Return [C; (I − CᵀC)^½]."""
        U, singular_values, Vt = np.linalg.svd(np.eye(kernels.shape[-1]) - 2 * kernels)
        singular_values = singular_values.clip(max=1.0)[:, None, :]
        halves = U * singular_values, Vt.mT * np.sqrt(1 - singular_values**2)
        return np.concatenate(halves, axis=1) @ Vt

    def push_forward(self, point: Array, step: Array) -> Array:
        return _get_upper_half(step) / -2

    def pull_back(self, point: Array, gradient: Array) -> Array:
        return _append_zero_half(gradient / -2)

    def bend(self, point: Array, gradient: Array, step: Array) -> Array:
        return np.zeros_like(point)

    def __str__(self) -> str:
        return "stiefel"


COMPACT_GEOMETRIES = {
    geometry.kernel_name: geometry for geometry in (GrassmannGeometry(), StiefelGeometry())
}
"""The compact geometry of each dense family."""


def _get_upper_half(point: Array) -> Array:
    return point[:, : point.shape[-1]]


def _append_zero_half(upper_half: Array) -> Array:
    return np.concatenate([upper_half, np.zeros_like(upper_half)], axis=1)

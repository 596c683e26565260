"""The Bures–Wasserstein geometry, in which singular kernels lie at a finite distance."""

from dataclasses import dataclass

import numpy as np
lazy from pymanopt.manifolds.manifold import Manifold

from repro.learning.riemannian.geometries.base import Geometry
from repro.numerics.arrays import Array
lazy from repro.learning.riemannian.manifolds import FastEuclidean


@dataclass(frozen=True)
class BuresWasserstein(Geometry):
    """L = YYᵀ, with the Euclidean metric on the n×``rank`` factor Y.

    Y and YQ give the same kernel for any orthogonal Q, and the Bures–Wasserstein metric is the
    quotient metric (Bhatia, Jain and Lim, 2019). Gradients are horizontal, that is, orthogonal to
    the orbit of Y, so an optimizer can work on Y directly. Pymanopt's ``PSDFixedRank`` also
    projects every vector onto the horizontal space, by an equation that is singular for a
    rank-deficient Y.
    """

    rank: int | None = None

    def manifold(self, n: int, t: int) -> Manifold:
        return FastEuclidean(t, n, min(self.rank or n, n))

    def kernels(self, point: Array) -> Array:
        return point @ point.mT

    def point(self, kernels: Array) -> Array:
        """Return the factor of the best rank-``rank`` approximation, by eigendecomposition."""
        eigenvalues, eigenvectors = np.linalg.eigh(kernels)
        factor = eigenvectors * np.sqrt(eigenvalues.clip(0.0))[:, None, :]
        return np.ascontiguousarray(factor[:, :, ::-1][:, :, : self.rank])

    def of_rank(self, rank: int) -> Geometry:
        return BuresWasserstein(rank)

    def push_forward(self, point: Array, step: Array) -> Array:
        product = step @ point.mT
        return product + product.mT

    def pull_back(self, point: Array, gradient: Array) -> Array:
        return (gradient + gradient.mT) @ point

    def bend(self, point: Array, gradient: Array, step: Array) -> Array:
        return self.pull_back(step, gradient)

    def __str__(self) -> str:
        return "bures-wasserstein"

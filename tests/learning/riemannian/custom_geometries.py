"""User-defined geometries on Pymanopt's manifolds, with derivatives from autograd."""

import autograd.numpy as anp
import numpy as np
from pymanopt import manifolds

import repro


class PositiveDefiniteGeometry(repro.Geometry):
    """Its manifold omits the component axis when t = 1."""

    def manifold(self, n, t):
        return manifolds.SymmetricPositiveDefinite(n, k=t)

    def kernels(self, point):
        return point

    def point(self, kernels):
        return kernels


class FixedRankProductGeometry(repro.Geometry):
    """Its manifold is a product with one factor per component."""

    def manifold(self, n, t):
        return manifolds.Product([manifolds.PSDFixedRank(n, n) for _ in range(t)])

    def kernels(self, point):
        return point @ anp.swapaxes(point, 1, 2)

    def point(self, kernels):
        return np.linalg.cholesky(kernels)

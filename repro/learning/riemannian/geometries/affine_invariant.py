"""Geometries whose points are the positive definite kernels themselves.

In each of them, singular kernels are at infinite distance.
"""

from collections.abc import Callable

import numpy as np
lazy from pymanopt.manifolds.manifold import Manifold

from repro.learning.riemannian.geometries.base import Geometry
from repro.numerics.arrays import Array
lazy from repro.learning.riemannian.manifolds import (
    AffineInvariantCone,
    ExponentialCone,
    UntransposedCone,
)


class AffineInvariant(Geometry):
    """The affine-invariant metric tr(L⁻¹U L⁻¹V), as in current Pymanopt."""

    def manifold(self, n: int, t: int) -> Manifold:
        return AffineInvariantCone(n, t)

    def kernels(self, point: Array) -> Array:
        return point

    def point(self, kernels: Array) -> Array:
        return kernels

    def contains(self, point: Array) -> bool:
        return _can_factorize(np.linalg.cholesky, point)

    def push_forward(self, point: Array, step: Array) -> Array:
        return step

    def pull_back(self, point: Array, gradient: Array) -> Array:
        return gradient

    def bend(self, point: Array, gradient: Array, step: Array) -> Array:
        return np.zeros_like(point)

    def __str__(self) -> str:
        return "affine-invariant"


class CorrectedGeometry(AffineInvariant):
    """The same metric, with the exponential map as its retraction, as in Pymanopt 0.2.5."""

    def manifold(self, n: int, t: int) -> Manifold:
        return ExponentialCone(n, t)

    def contains(self, point: Array) -> bool:
        return super().contains(point) and _can_factorize(np.linalg.inv, point)

    def __str__(self) -> str:
        return "corrected"


class PaperGeometry(CorrectedGeometry):
    """The geometry of Pymanopt 0.2.5, including its incorrect inner product."""

    def manifold(self, n: int, t: int) -> Manifold:
        return UntransposedCone(n, t)

    def __str__(self) -> str:
        return "paper"


def _can_factorize(factorize: Callable[[Array], object], point: Array) -> bool:
    try:
        factorize(point)
    except np.linalg.LinAlgError:
        return False
    return True

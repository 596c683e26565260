"""The inner products and retractions of the positive definite manifolds."""

import numpy as np
import pytest
from pymanopt.manifolds import SymmetricPositiveDefinite

from repro.learning.riemannian.geometries import GEOMETRIES


@pytest.mark.parametrize("t", [1, 3])
def test_affine_invariant_manifold_matches_pymanopt(t):
    manifold = GEOMETRIES["affine-invariant"].manifold(4, t)
    reference = SymmetricPositiveDefinite(4, k=t)
    factor, u, v = np.random.default_rng(t).normal(size=(3, t, 4, 4)).squeeze()
    point = factor @ factor.mT + np.eye(4)
    u, v = u + u.mT, v + v.mT
    expected = reference.inner_product(point, u, v)
    assert manifold.inner_product(point, u, v) == pytest.approx(expected)
    np.testing.assert_allclose(manifold.retraction(point, u), reference.retraction(point, u))


def test_paper_inner_product_overestimates_norm():
    point = np.diag([1.0, 100.0])
    vector = np.array([[0.0, 1.0], [1.0, 0.0]])
    names = "paper", "corrected", "affine-invariant"
    squared_norms = [GEOMETRIES[name].manifold(2, 1).norm(point, vector) ** 2 for name in names]
    assert squared_norms == pytest.approx([1 + 1e-4, 2e-2, 2e-2])

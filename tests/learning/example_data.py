"""Models and inputs that several test modules of ``repro.learning`` use."""

import numpy as np

import repro
from tests.oracles.enumeration import create_example


def create_true_mixture():
    """Return a mixture of two symmetric DPPs on five items."""
    components = [create_example("L", 5, 1)[0], create_example("L", 5, 2)[0].complement()]
    return repro.Mixture(components, [0.7, 0.3])


def sample_baskets(model, basket_count):
    return repro.Baskets(model.sample(basket_count, rng=0), model.items)


def create_random_kernels(n, t, is_symmetric, rng, scale=1.0):
    """Return t×n×n kernels whose symmetric parts are positive definite."""
    factors, H = scale * rng.normal(size=(2, t, n, n))
    return factors @ factors.mT + 0.1 * np.eye(n) + (H - H.mT) * (not is_symmetric)

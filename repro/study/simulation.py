"""Known mixtures and simulated controls, on which the methods are tested."""

import numpy as np

from repro.analysis.refitting import fit_null_model
from repro.analysis.repulsion import simulate_baskets
from repro.data.baskets import Baskets
from repro.models.dpp import DPP, Mixture
from repro.numerics.arrays import Array

# The mean log-odds of an item in the two components of a separated mixture.
_MEAN_LOGITS = -1.8, -0.3
_CORRELATION_RANK = 4


def simulate_control(baskets: Baskets, components: int, seed: int) -> Baskets:
    """Return baskets like ``baskets``, from a mixture without repulsion, and truncated alike."""
    rng = np.random.default_rng(seed)
    return simulate_baskets(fit_null_model(baskets, components, rng=rng), len(baskets), rng)


def create_wishart_mixture(item_count: int, rng: np.random.Generator) -> Mixture:
    """Return two DPPs with L = BBᵀ for a Gaussian B. Their item probabilities are similar."""
    factors = rng.normal(size=(2, item_count, item_count)) / np.sqrt(item_count)
    return _mix_kernels(factors @ factors.mT, rng)


def create_separated_mixture(correlations: Array, rng: np.random.Generator) -> Mixture:
    """Return two DPPs with different item probabilities, whose L have these ``correlations``."""
    scales = np.exp(rng.normal(_MEAN_LOGITS, 0.8, (correlations.shape[-1], 2)).T / 2)
    return _mix_kernels(scales[:, :, None] * correlations * scales[:, None, :], rng)


def create_correlations(item_count: int, strength: float, rng: np.random.Generator) -> Array:
    """Return two random correlation matrices, which are the identity if ``strength`` is 0."""
    factors = rng.normal(size=(2, item_count, _CORRELATION_RANK))
    factors /= np.linalg.norm(factors, axis=2, keepdims=True)
    return (1 - strength) * np.eye(item_count) + strength * factors @ factors.mT


def _mix_kernels(kernels: Array, rng: np.random.Generator) -> Mixture:
    weight = rng.uniform(0.5, 0.7)
    return Mixture(map(DPP.from_likelihood, kernels), [weight, 1 - weight])

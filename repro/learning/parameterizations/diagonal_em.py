"""Expectation-maximization for diagonal kernels, which initializes the unconstrained solvers.

A mixture of diagonal kernels is a Bernoulli mixture, so the M-step has a closed form (Dempster,
Laird and Rubin, 1977). The pseudo-counts of the penalty make it a MAP estimate.
"""

import numpy as np

from repro.learning.objectives.low_rank import LowRankObjective
from repro.learning.penalties import Penalty
from repro.numerics.arrays import Array

_EM_ITERATIONS = 20


def run_diagonal_em(
    objective: LowRankObjective, penalty: Penalty, t: int, rng: np.random.Generator
) -> tuple[Array, Array]:
    """Run EM from a random initial point, and return the t×n log-odds and the log-weights."""
    p = penalty.frequencies
    odds = (p / (1 - p))[None]
    weights = np.full(t, 1 / t)
    if t > 1:  # the components start with different item frequencies and different basket sizes
        item_noise = rng.normal(0, 0.7, (t, len(p)))
        size_noise = rng.normal(0, 0.5, (t, 1))
        odds = odds * np.exp(item_noise + size_noise)
    basket_count = objective.basket_count
    # A pseudo-count of at least 1 keeps the log-odds finite even without a penalty.
    pseudo_count_fraction = max(penalty.pseudo_count_fraction, 1 / basket_count)
    for _ in range(_EM_ITERATIONS if t > 1 else 0):
        log_coefficients = np.log(weights) - np.log1p(odds).sum(axis=1)
        _, responsibilities = objective.run_e_step(np.log(odds), log_coefficients)
        component_sums, item_sums = objective.sum_over_baskets(responsibilities)
        item_sums += pseudo_count_fraction * penalty.target_probs
        odds = item_sums / (component_sums[:, None] + pseudo_count_fraction - item_sums)
        weight_normalizer = objective.modeled_fraction + t / basket_count
        weights = (component_sums + 1 / basket_count) / weight_normalizer
    return np.log(odds), np.log(weights)

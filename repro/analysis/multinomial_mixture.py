"""A mixture of multinomials, fitted by expectation–maximization (Dempster, Laird and Rubin, 1977).

Each component has one distribution over items, independent of the basket size. A mixture of a few
diagonal DPPs would instead separate the baskets by size.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from repro.numerics.arrays import Array
from repro.numerics.responsibilities import Responsibilities

# Larger baskets are downweighted to this size, so that outliers do not get a component each.
_MAX_EFFECTIVE_BASKET_SIZE = 10.0
# Pseudo-counts per item, which shrink each component toward the overall item distribution.
_PSEUDO_COUNT = 0.5
_MAX_ITERATIONS = 300
# EM stops when the mean log-likelihood changes by less than this, in nats per basket.
_TOLERANCE = 2e-5
# From nearly equal components, the dominant direction of the data grows first, for any seed.
_INITIAL_NOISE_SCALE = 0.05
_MIN_ITERATIONS = 30


class MultinomialMixture(NamedTuple):
    """The parameters of a mixture. Its methods take ``counts`` as baskets × items."""

    log_weights: Array
    log_lifts: Array
    """Items × components: log(P(item | component) / P(item))."""

    def compute_responsibilities(self, counts: csr_array) -> Responsibilities:
        log_ratios = np.ascontiguousarray((counts @ self.log_lifts).T)
        return Responsibilities.from_log_probs(log_ratios, self.log_weights)

    def compute_log_likelihood_ratios(self, counts: csr_array) -> Array:
        """Return each basket's log-likelihood ratio against a single multinomial, in nats."""
        return self.compute_responsibilities(counts).log_probs()

    def compute_posteriors(self, counts: csr_array) -> Array:
        """Return P(component | basket), as components × baskets."""
        return self.compute_responsibilities(counts).compute_posteriors().T

    def predict_components(self, counts: csr_array) -> Array:
        """Return the index of each basket's most probable component."""
        return np.argmax(self.compute_responsibilities(counts).scaled_joint, axis=0)


def downweight_large_baskets(incidence: csr_array) -> csr_array:
    """Scale each row of ``incidence`` to a sum of at most ``_MAX_EFFECTIVE_BASKET_SIZE``."""
    sizes = np.diff(incidence.indptr)
    weights = np.minimum(1.0, _MAX_EFFECTIVE_BASKET_SIZE / sizes.clip(1))
    return csr_array(incidence.multiply(weights[:, None]))


def fit_multinomial_mixture(
    counts: csr_array, component_count: int, rng: np.random.Generator
) -> MultinomialMixture:
    """Run EM from a small random perturbation of the overall item distribution."""
    log_weights = np.full(component_count, -np.log(component_count))
    log_lifts = _INITIAL_NOISE_SCALE * rng.standard_normal((counts.shape[1], component_count))
    return run_em(MultinomialMixture(log_weights, log_lifts), counts, _MIN_ITERATIONS)


def run_em(
    mixture: MultinomialMixture, counts: csr_array, min_iterations: int = 0
) -> MultinomialMixture:
    """Run EM from ``mixture`` until it converges or reaches ``_MAX_ITERATIONS``."""
    item_totals = counts.sum(axis=0) + _PSEUDO_COUNT
    overall_probs = (item_totals / item_totals.sum())[:, None]
    pseudo_counts = _PSEUDO_COUNT * len(overall_probs) * overall_probs
    previous_objective = -np.inf
    for iteration in range(_MAX_ITERATIONS):
        responsibilities = mixture.compute_responsibilities(counts)
        objective = responsibilities.log_probs().mean()
        if iteration >= min_iterations and abs(objective - previous_objective) < _TOLERANCE:
            break
        previous_objective = objective
        posteriors = responsibilities.compute_posteriors().T
        expected_counts = counts.T @ posteriors.T + pseudo_counts
        component_sizes = posteriors.sum(axis=1) + 1.0
        mixture = MultinomialMixture(
            log_weights=np.log(component_sizes / component_sizes.sum()),
            log_lifts=np.log(expected_counts / expected_counts.sum(0) / overall_probs),
        )
    return mixture

"""Brute-force oracles in exact rational arithmetic, and ill-conditioned example models."""

from fractions import Fraction

import numpy as np

import repro
from repro import DPP
from repro.kernels.independent import IndependentKernel
from repro.kernels.low_rank import LowRankKernel
from repro.kernels.low_rank_nonsymmetric import LowRankNonsymmetricKernel
from tests.oracles.enumeration import list_subsets

ILL_CONDITIONED_EXAMPLES = [
    "large skew",
    "large singular nonsymmetric",
    "graded singular nonsymmetric",
    "graded nonsymmetric",
    "graded L",
    "graded singular L",
    "one large direction",
    "nearly identical items",
    "graded factor",
    "large factor",
    "graded K",
]


def to_fractions(values):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(values, float))


def compute_determinant(matrix):
    """Return the determinant of a ``matrix`` of fractions, by Gaussian elimination."""
    rows = [list(row) for row in matrix]
    determinant = Fraction(1)
    while rows:
        pivot_index = next((i for i, row in enumerate(rows) if row[0]), None)
        if pivot_index is None:
            return Fraction(0)
        pivot_row = rows.pop(pivot_index)
        determinant *= pivot_row[0] * (-1) ** pivot_index
        rows = [
            [row[j] - row[0] / pivot_row[0] * pivot_row[j] for j in range(1, len(row))]
            for row in rows
        ]
    return determinant


def normalize_masses(masses):
    total_mass = sum(masses.values())
    return {subset: mass / total_mass for subset, mass in masses.items()}


def enumerate_likelihood(L):
    """Return the distribution P(Y = A) ∝ det L_A, for a matrix ``L`` of fractions.

    Negative minors, which rounding can leave in a fitted L, are clipped to 0.
    """
    minors = {
        frozenset(subset): max(compute_determinant(L[np.ix_(subset, subset)]), 0)
        for subset in list_subsets(range(len(L)))
    }
    return normalize_masses(minors)


def enumerate_factor(B, diagonal):
    """Return the distribution of L = diag(``diagonal``) + BBᵀ, for float arrays."""
    rational_factor = to_fractions(B)
    L = rational_factor @ rational_factor.T + np.diag(to_fractions(diagonal))
    return enumerate_likelihood(L)


def enumerate_marginal(K):
    """Return the distribution P(Y = A) = |det(K − diag(i ∉ A))|, for a float array ``K``."""
    rational_matrix = to_fractions(K)
    masses = {}
    for subset in list_subsets(range(len(K))):
        absence_matrix = np.diag([int(i not in subset) for i in range(len(K))])
        masses[frozenset(subset)] = abs(compute_determinant(rational_matrix - absence_matrix))
    return normalize_masses(masses)


def _enumerate_kernel(kernel):
    if isinstance(kernel, LowRankKernel):
        return enumerate_factor(kernel.factor, kernel.diagonal)
    if isinstance(kernel, LowRankNonsymmetricKernel):
        factor, core = to_fractions(kernel.factor), to_fractions(kernel.core)
        diagonal = np.diag(to_fractions(kernel.diagonal))
        return enumerate_likelihood(diagonal + factor @ core @ factor.T)
    if isinstance(kernel, IndependentKernel):
        return enumerate_likelihood(to_fractions(np.diag(np.exp(kernel.logits))))
    return enumerate_likelihood(to_fractions(kernel.matrix))


def enumerate_model(model):
    """Return the exact distribution that the stored parameters of a fitted ``model`` define."""
    distributions = list(map(_enumerate_kernel, model._kernels))
    components = list(zip(map(Fraction, model.weights), distributions, strict=True))
    masses = {
        subset: sum(weight * distribution[subset] for weight, distribution in components)
        for subset in distributions[0]
    }
    return normalize_masses(masses)


def map_distribution(distribution, transform, predicate=lambda subset: True):
    """Return the unnormalized masses of ``transform(Y)`` over the sets with ``predicate(Y)``."""
    masses = {}
    for subset, prob in distribution.items():
        if predicate(subset):
            image = transform(subset)
            masses[image] = masses.get(image, 0) + prob
    return masses


def thin_distribution(distribution, gamma):
    """Return the distribution after each item of Y is kept with probability ``gamma``."""
    gamma = Fraction(gamma)
    thinned_distribution = dict.fromkeys(distribution, 0)
    for outcome, prob in distribution.items():
        for subset in map(frozenset, list_subsets(list(outcome))):
            removed_count = len(outcome) - len(subset)
            thinning_prob = gamma ** len(subset) * (1 - gamma) ** removed_count
            thinned_distribution[subset] += prob * thinning_prob
    return thinned_distribution


def create_ill_conditioned_example(example_name, n, rng):
    """Return a DPP on ``n`` items, and its exact distribution.

    Singular matrices consist of integers times powers of two, so they are singular in float64 too.
    A graded matrix has rows and columns of very different scales.
    """

    def sample_integers(*shape):
        return rng.integers(-3, 4, shape).astype(float)

    def sample_scales(min_exponent, max_exponent):
        return 2.0 ** (rng.integers(min_exponent, max_exponent, n) * (rng.random(n) < 0.7))

    def scale_matrix(matrix, min_exponent, max_exponent):
        scales = sample_scales(min_exponent, max_exponent)
        return matrix * np.outer(scales, scales)

    low_rank_factor = sample_integers(n, rng.integers(1, n))
    full_rank_factor = rng.normal(size=(n, n + 1))
    outer_product = np.outer(sample_integers(n), sample_integers(n))
    upper_triangle = np.triu(sample_integers(n, n))
    gram_matrix = full_rank_factor @ full_rank_factor.T
    if "factor" in example_name:
        if "graded" in example_name:
            row_scales = sample_scales(-40, 40)
        else:
            row_scales = np.full(n, 2.0 ** rng.integers(40))
        B = low_rank_factor * row_scales[:, None]
        diagonal = sample_scales(-40, 40) * (rng.random(n) < rng.choice([0, 0.5, 1]))
        return DPP.from_factor(B, diagonal), enumerate_factor(B, diagonal)
    if example_name == "graded K":
        K = (gram_matrix + gram_matrix.T) / (2.2 * np.linalg.norm(gram_matrix, 2))
        K = scale_matrix(K, -40, 0)
        return DPP.from_marginal(K), enumerate_marginal(K)
    large_scale = 2.0 ** rng.integers(15, 31)
    rank_one_matrix = np.outer(low_rank_factor[:, 0], low_rank_factor[:, 0])
    low_rank_matrix = low_rank_factor @ low_rank_factor.T
    singular_matrix = rank_one_matrix + outer_product - outer_product.T
    nonsymmetric_matrix = gram_matrix + upper_triangle - upper_triangle.T
    L = {
        "large skew": large_scale * (upper_triangle - upper_triangle.T),
        "large singular nonsymmetric": large_scale * singular_matrix,
        "graded singular nonsymmetric": scale_matrix(singular_matrix, -30, 20),
        "graded nonsymmetric": scale_matrix(nonsymmetric_matrix, -60, 60),
        "graded L": scale_matrix(gram_matrix + gram_matrix.T, -60, 60),
        "graded singular L": scale_matrix(low_rank_matrix, -30, 20),
        "one large direction": large_scale * rank_one_matrix + (gram_matrix + gram_matrix.T),
        "nearly identical items": low_rank_matrix + np.eye(n) / large_scale,
    }[example_name]
    return DPP.from_likelihood(L), enumerate_likelihood(to_fractions(L))


def create_fitted_example(kernel, n, rng):
    """Return a fitted model and its exact distribution.

    Few distinct baskets and ``penalty=0`` put the optimum on the boundary of the parameter space.
    """
    random_baskets = [
        np.flatnonzero(rng.random(n) < 0.4).tolist() for _ in range(rng.integers(1, 7))
    ]
    singletons = [[i] for i in range(rng.integers(n + 1))]
    baskets = repro.Baskets((random_baskets + singletons) * 40, range(n))
    component_count = int(rng.integers(1, 4))
    result = repro.fit(baskets, component_count, kernel, penalty=0, max_iterations=300, rng=rng)
    return result.model, enumerate_model(result.model)

"""Enumerated distributions, against which the constructions are tested."""

from tests.oracles.enumeration import list_subsets, normalize_distribution


def enumerate_set_function(f, n):
    """Return the distribution on subsets of 0..n−1 with P(Y = S) ∝ f(S), where S is a list."""
    values = {frozenset(subset): float(f(list(subset))) for subset in list_subsets(range(n))}
    return normalize_distribution(values)


def create_random_distribution(n, rng):
    """Return a dict from tuples to probabilities, a random fraction of which are 0."""
    masses = rng.random(2**n) * (rng.random(2**n) < rng.random())
    masses[rng.integers(2**n)] += 0.1
    return dict(zip(list_subsets(range(n)), masses / masses.sum(), strict=True))

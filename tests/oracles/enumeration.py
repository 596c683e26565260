"""Brute-force oracles in NumPy, and random example models.

A distribution is a dict from each subset, as a frozenset, to its probability.
"""

from itertools import combinations, product

import numpy as np
from hypothesis import strategies as st
from scipy.stats import chisquare

import repro
from repro.data.labels import Labels
from repro.kernels.grouped.kernel import GroupedKernel
from repro.kernels.grouped.log_odds import LogOdds
from repro.kernels.independent import IndependentKernel
from repro.kernels.non_empty import NonEmptyKernel

seeds = st.integers(0, 2**32 - 1)
SMALL_EXAMPLES = [
    "L",
    "singular L",
    "nonsymmetric L",
    "skew L",
    "K",
    "K with 0 and 1",
    "projection",
    "nonsymmetric K",
    "nonsymmetric K without L",
    "diagonal K",
    "factor",
    "factor with diagonal",
    "factor with some diagonal",
    "factor with diagonal and core",
    "complement",
    "cut edge",
    "mixture",
]
# Mixtures that have a factored representation, or use a subclass of ``KernelBatch``.
BATCHED_EXAMPLES = ["grouped", "non-empty", "non-empty grouped", "stacked", "non-empty stacked"]
ALL_EXAMPLES = SMALL_EXAMPLES + BATCHED_EXAMPLES
FREE_PARAMETERIZATIONS = [
    "diagonal",
    "low-rank",
    "low-rank-nonsymmetric",
    "symmetric",
    "nonsymmetric",
]


def list_subsets(items):
    """Return all subsets of ``items`` as tuples, in order of increasing size."""
    return [subset for size in range(len(items) + 1) for subset in combinations(items, size)]


def enumerate_likelihood(L, items):
    """Return the distribution P(Y = A) ∝ det L_A, on the labels ``items``."""
    minors = {}
    for subset in list_subsets(range(len(L))):
        minors[frozenset(items[i] for i in subset)] = np.linalg.det(L[np.ix_(subset, subset)])
    return normalize_distribution(minors)


def enumerate_marginal(K, items):
    """Return the distribution P(Y = A) = |det(K − diag(i ∉ A))|, on the labels ``items``."""
    masses = {}
    for subset in list_subsets(range(len(K))):
        absence_matrix = np.diag([i not in subset for i in range(len(K))])
        masses[frozenset(items[i] for i in subset)] = abs(np.linalg.det(K - absence_matrix))
    return normalize_distribution(masses)


def normalize_distribution(masses):
    """Divide ``masses`` by their sum, and set probabilities of at most 1e-13 to 0."""
    total_mass = sum(masses.values())
    return {
        subset: mass / total_mass if mass > 1e-13 * total_mass else 0.0
        for subset, mass in masses.items()
    }


def map_distribution(distribution, transform, predicate=lambda subset: True):
    """Return the distribution of ``transform(Y)`` given ``predicate(Y)``, and P(``predicate``)."""
    event_prob = sum(prob for subset, prob in distribution.items() if predicate(subset))
    pushforward = {}
    for subset, prob in distribution.items():
        if predicate(subset) and event_prob:
            image = transform(subset)
            pushforward[image] = pushforward.get(image, 0.0) + prob / event_prob
    return pushforward, event_prob


def create_example(example_name, n, seed):
    """Return a random model on ``n`` string labels, and its distribution."""
    rng = np.random.default_rng(seed)
    items = [f"item {n - i}" for i in range(n)]
    if example_name == "grouped":
        return create_grouped_example(items, rng)
    if example_name.startswith("non-empty"):
        default_name = rng.choice(["L", "nonsymmetric L", "factor with diagonal"])
        inner_name = example_name.removeprefix("non-empty").strip() or default_name
        inner_model, _ = create_example(inner_name, n, seed)
        return add_separate_empty(inner_model, rng.choice([0, 0.2]))
    if example_name == "mixture":
        return _create_mixture_example(rng.choice(SMALL_EXAMPLES[:-1], 3), n, rng)
    if example_name == "stacked":
        component_name = rng.choice(["L", "nonsymmetric L", "diagonal"])
        return _create_mixture_example([component_name] * 9, n, rng)
    if example_name == "complement":
        model, distribution = create_example(rng.choice(SMALL_EXAMPLES[:-3]), n, seed)
        complement, _ = map_distribution(distribution, lambda subset: frozenset(items) - subset)
        return model.complement(), complement
    if example_name == "cut edge" and n > 1:
        return _create_cut_example(items, rng)
    return _create_matrix_example(example_name, items, rng)


def _create_mixture_example(component_names, n, rng):
    examples = [create_example(name, n, rng.integers(2**32)) for name in component_names]
    models, distributions = zip(*examples, strict=True)
    weights = rng.dirichlet(np.ones(len(component_names)))
    mixture_distribution = {
        subset: weights @ [distribution[subset] for distribution in distributions]
        for subset in distributions[0]
    }
    return repro.Mixture(list(models), weights), mixture_distribution


def _create_cut_example(items, rng):
    """Return the cut model of a graph with one random edge, and its distribution."""
    n = len(items)
    i, j = rng.choice(n, 2, replace=False)
    adjacency = np.zeros((n, n))
    adjacency[i, j] = adjacency[j, i] = 1
    cut_values = {
        frozenset(subset): float((items[i] in subset) != (items[j] in subset))
        for subset in list_subsets(items)
    }
    return repro.theory.cut(adjacency, items), normalize_distribution(cut_values)


def _create_matrix_example(example_name, items, rng):
    """Return a DPP from a random factor, L or K, and its distribution."""
    n = len(items)
    full_rank_factor = rng.normal(size=(n, n + 2)) / 2
    low_rank_factor = rng.normal(size=(n, rng.integers(1, n + 1)))
    skew_matrix = np.triu(rng.normal(size=(n, n)), 1)
    skew_matrix -= skew_matrix.T
    if "factor" in example_name:
        diagonal = rng.exponential(size=n) * ("diagonal" in example_name)
        diagonal *= rng.random(n) < (0.5 if "some" in example_name else 1)
        rank = low_rank_factor.shape[1]
        if "core" in example_name:
            core = np.diag(rng.integers(0, 2, rank)) + skew_matrix[:rank, :rank]
            L = np.diag(diagonal) + low_rank_factor @ core @ low_rank_factor.T
            model = repro.DPP.from_factor(low_rank_factor, diagonal, items, core=core)
            return model, enumerate_likelihood(L, items)
        L = np.diag(diagonal) + low_rank_factor @ low_rank_factor.T
        model = repro.DPP.from_factor(low_rank_factor, diagonal, items)
        return model, enumerate_likelihood(L, items)
    likelihood_matrices = {
        "L": full_rank_factor @ full_rank_factor.T,
        "singular L": low_rank_factor @ low_rank_factor.T,
        "nonsymmetric L": low_rank_factor @ low_rank_factor.T + skew_matrix,
        "skew L": skew_matrix,
    }
    if example_name in likelihood_matrices:
        L = likelihood_matrices[example_name]
        return repro.DPP.from_likelihood(L, items), enumerate_likelihood(L, items)
    U, V = (np.linalg.qr(rng.normal(size=(n, n)))[0] for _ in range(2))
    # About half of these eigenvalues are exactly 0 or 1.
    eigenvalues = np.where(rng.random(n) < 0.5, rng.integers(0, 2, n), rng.random(n))
    marginal_matrices = {
        "K": U * rng.random(n) @ U.T,
        "K with 0 and 1": U * eigenvalues @ U.T,
        "projection": U * rng.integers(0, 2, n) @ U.T,
        "nonsymmetric K": (np.eye(n) + U * rng.random(n) @ V) / 2,
        "nonsymmetric K without L": (np.eye(n) + U) / 2,
        "diagonal": np.diag(np.where(np.arange(n) == 0, 0.4, eigenvalues)),
    }
    K = marginal_matrices.get(example_name, np.diag(eigenvalues))
    return repro.DPP.from_marginal(K, items), enumerate_marginal(K, items)


def create_grouped_example(items, rng):
    """Return a random grouped model, and its distribution by the formula of docs/grouped.md."""
    n = len(items)
    component_count = rng.integers(1, 4)
    group_offsets = np.array([0, *(1 + np.flatnonzero(rng.random(n - 1) < 0.4)), n])
    group_count = len(group_offsets) - 1
    group_indices = np.repeat(np.arange(group_count), np.diff(group_offsets))
    state_counts = rng.integers(1, 4, group_count)
    if group_count <= 2:  # cover groups whose states need more than one SIMD vector
        state_counts[0] += rng.choice([0, 8])
    max_state_count = state_counts.max()
    state_log_weights = rng.normal(size=(group_count, max_state_count))
    state_log_weights[np.arange(max_state_count) >= state_counts[:, None]] = -np.inf
    latent_factors = rng.normal(size=(component_count, 2))
    loadings = rng.normal(size=(n, 2)).astype(np.float32)
    weights = rng.dirichlet(np.ones(component_count))
    state_logits = rng.normal(size=(n, max_state_count))
    output_indices = rng.permutation(n)

    distribution = dict.fromkeys(map(frozenset, list_subsets(items)), 0.0)
    for weight, theta in zip(weights, latent_factors @ loadings.T, strict=True):
        masses = dict.fromkeys(list_subsets(range(n)), 0.0)
        for states in map(np.array, product(*map(range, state_counts))):
            logits = theta + state_logits[range(n), states[group_indices]]
            state_log_weight = state_log_weights[range(group_count), states].sum()
            for subset in masses:
                masses[subset] += np.exp(state_log_weight + logits[list(subset)].sum())
        total_mass = sum(masses.values())
        for subset, mass in masses.items():
            labels = frozenset(items[output_indices[i]] for i in subset)
            distribution[labels] += weight * mass / total_mass

    kernel = GroupedKernel(
        np.log(weights),
        LogOdds(latent_factors, loadings),
        state_logits,
        state_log_weights,
        group_offsets,
        output_indices,
        GroupedKernel.create_identity_channel(n),
    )
    return repro.Mixture._from_kernels([kernel], np.zeros(1), Labels(items)), distribution


def add_separate_empty(model, empty_prob):
    """Condition each kernel of ``model`` on Y ≠ ∅, and give ∅ the probability ``empty_prob``.

    Return the new model and its distribution.
    """
    subsets = list_subsets(model.items)
    probs = np.zeros(len(subsets))
    for kernel, log_weight in zip(model._kernels, model._log_weights, strict=True):
        component = model._from_kernels([kernel], np.zeros(1), model._labels)
        non_empty_probs = np.exp(component.log_prob(subsets))[1:]
        probs[1:] += (1 - empty_prob) * np.exp(log_weight) * non_empty_probs / non_empty_probs.sum()
    probs[0] = empty_prob
    kernels = list(map(NonEmptyKernel.from_kernel, model._kernels))
    log_weights = model._log_weights
    if empty_prob:
        kernels.append(IndependentKernel.create_always_empty(len(model.items)))
        log_weights = np.append(log_weights + np.log1p(-empty_prob), np.log(empty_prob))
    distribution = dict(zip(map(frozenset, subsets), probs, strict=True))
    return repro.Mixture._from_kernels(kernels, log_weights, model._labels), distribution


def sum_superset_probs(distribution, subset):
    """Return P(``subset`` ⊆ Y) under ``distribution``."""
    return sum(prob for outcome, prob in distribution.items() if outcome.issuperset(subset))


def assert_distribution(model, distribution, tolerance=1e-9):
    """Assert that ``log_prob`` and ``inclusion_prob`` match ``distribution`` on all subsets."""
    subsets = list_subsets(model.items)
    expected_probs = [distribution.get(frozenset(subset), 0.0) for subset in subsets]
    actual_probs = np.exp(model.log_prob(subsets))
    np.testing.assert_allclose(actual_probs, expected_probs, rtol=0, atol=tolerance)
    expected_inclusion_probs = [sum_superset_probs(distribution, subset) for subset in subsets]
    np.testing.assert_allclose(
        model.inclusion_prob(subsets), expected_inclusion_probs, rtol=0, atol=tolerance
    )


def compute_p_value(samples, distribution):
    """Return the p-value of Pearson's chi-square test, or 0 if a sample is outside the support."""
    counts = dict.fromkeys((subset for subset, prob in distribution.items() if prob > 0), 0)
    for sample in samples:
        if frozenset(sample) not in counts or len(set(sample)) < len(sample):
            return 0.0
        counts[frozenset(sample)] += 1
    observed_counts = np.array(list(counts.values()))
    expected_counts = np.array([distribution[subset] for subset in counts]) * len(samples)
    # Merge the least probable subsets until every bin has an expected count of at least 5.
    order = np.argsort(expected_counts)
    merged_count = max(
        np.sum(expected_counts < 5), np.searchsorted(np.cumsum(expected_counts[order]), 5) + 1
    )
    bin_offsets = [0, *range(merged_count, len(order))]
    if len(bin_offsets) == 1:
        return 1.0
    observed_counts = np.add.reduceat(observed_counts[order], bin_offsets)
    expected_counts = np.add.reduceat(expected_counts[order], bin_offsets)
    return chisquare(observed_counts, expected_counts * len(samples) / expected_counts.sum()).pvalue


def create_random_baskets(n, count, rng):
    """Return ``count`` baskets on ``n`` items, each with a uniform random item probability."""
    mask = rng.random((count, n)) < rng.random((count, 1))
    return repro.Baskets([np.flatnonzero(row) for row in mask], items=range(n))


def create_random_constraints(items, rng):
    """Return a random k or None, a list of constraints, and a predicate that checks them all."""
    k = None
    constraints = []
    cost_ranges = []
    if rng.random() < 0.4:
        k = int(rng.integers(len(items) + 1))
        cost_ranges.append((dict.fromkeys(items, 1), k, k))
    for _ in range(rng.integers(1, 3)):
        is_quota = rng.random() < 0.5
        costs = dict(zip(items, rng.integers(0, 2 if is_quota else 6, len(items)), strict=True))
        lower_bound, upper_bound = sorted(rng.integers(sum(costs.values()) + 1, size=2).tolist())
        bound_arguments, min_total, max_total = [
            ({"exactly": lower_bound}, lower_bound, lower_bound),
            ({"at_most": upper_bound}, 0, upper_bound),
            ({"at_least": upper_bound}, upper_bound, np.inf),
            ({"at_least": lower_bound, "at_most": upper_bound}, lower_bound, upper_bound),
        ][rng.integers(4)]
        if is_quota:
            members = [item for item in items if costs[item]]
            constraints.append(repro.Quota(members, **bound_arguments))
        else:
            constraints.append(repro.Budget(costs, **bound_arguments))
        cost_ranges.append((costs, min_total, max_total))

    def is_feasible(subset):
        return all(
            min_total <= sum(map(costs.get, subset)) <= max_total
            for costs, min_total, max_total in cost_ranges
        )

    return k, constraints, is_feasible

"""``align_components`` against enumeration, and on permuted copies of one model."""

from itertools import product

import numpy as np
import pytest

import repro
from tests.oracles.enumeration import (
    ALL_EXAMPLES,
    add_separate_empty,
    assert_distribution,
    create_example,
    list_subsets,
)


def create_kernels(rng, is_symmetric, t=3, n=6):
    factors, skew_factors = rng.normal(size=(2, t, n, n)) / np.sqrt(n)
    return factors @ factors.mT + (not is_symmetric) * (skew_factors - skew_factors.mT)


def stack_kernels(model):
    return np.array([dpp.marginal_kernel for dpp in model.unconditioned().components])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("is_symmetric", [True, False])
def test_align_components_undoes_permutations_signs_and_transposition(is_symmetric, seed):
    rng = np.random.default_rng(seed)
    kernels, weights = create_kernels(rng, is_symmetric), np.array([0.2, 0.5, 0.3])
    kernels[0, :3, 3:] = kernels[0, 3:, :3] = 0  # each block has its own signs
    reference = repro.Mixture(map(repro.DPP.from_likelihood, kernels), weights)
    item_order, component_order = rng.permutation(6), rng.permutation(3)
    signs = rng.choice([-1, 1], (3, 6, 1))
    kernels = (signs * kernels.mT * signs.mT)[np.ix_(component_order, item_order, item_order)]
    dpps = [repro.DPP.from_likelihood(L, item_order.tolist()) for L in kernels]
    aligned = repro.align_components(repro.Mixture(dpps, weights[component_order]), reference)
    assert aligned.items == reference.items
    np.testing.assert_allclose(aligned.weights, weights)
    np.testing.assert_allclose(stack_kernels(aligned), stack_kernels(reference), atol=1e-12)


@pytest.mark.parametrize("example_name", ALL_EXAMPLES)
def test_align_components_preserves_the_distribution_or_rejects_a_grouped_model(example_name):
    model, distribution = create_example(example_name, 4, 0)
    kernels = create_kernels(np.random.default_rng(1), False, 2, 4)
    dpps = [repro.DPP.from_likelihood(L, model.items) for L in kernels]
    reference = repro.Mixture(dpps, [0.5, 0.5])
    components = repro.Mixture([model], [1]).unconditioned().components
    if all(isinstance(component, repro.DPP) for component in components):
        assert_distribution(repro.align_components(model, reference), distribution)
    else:
        with pytest.raises(ValueError, match="model must be a DPP or a mixture of DPPs"):
            repro.align_components(model, reference)


def test_align_components_puts_unmatched_and_empty_components_last():
    dpps = list(map(repro.DPP.from_likelihood, create_kernels(np.random.default_rng(0), True)))
    model, _ = add_separate_empty(repro.Mixture(dpps, [0.5, 0.3, 0.2]), 0.1)
    aligned = repro.align_components(model, repro.Mixture([dpps[2], dpps[1]], [0.4, 0.6]))
    np.testing.assert_allclose(aligned.weights, model.weights[[2, 1, 0, 3]])
    subsets = list_subsets(model.items)
    np.testing.assert_allclose(aligned.log_prob(subsets), model.log_prob(subsets))


@pytest.mark.parametrize("seed", range(5))
def test_align_components_finds_the_best_signs_of_a_noisy_kernel(seed):
    rng = np.random.default_rng(seed)
    factor, signs = rng.normal(size=(6, 6)), rng.choice([-1, 1], (6, 1))
    reference = repro.DPP.from_factor(factor)
    model = repro.DPP.from_factor(signs * (factor + rng.normal(0, 0.2, (6, 6))))
    distances = [
        np.linalg.norm(np.outer(d, d) * model.marginal_kernel - reference.marginal_kernel)
        for d in product([-1, 1], repeat=6)
    ]
    (kernel,) = stack_kernels(repro.align_components(model, reference))
    assert np.linalg.norm(kernel - reference.marginal_kernel) == pytest.approx(min(distances))


def test_align_components_rejects_different_items_and_too_many_items():
    model = repro.DPP.from_factor(np.ones((5001, 1)))
    with pytest.raises(ValueError, match="same items, but only one of them has 0"):
        repro.align_components(model, model.restrict(model.items[1:]))
    with pytest.raises(ValueError, match="at most 5,000 items, got 5,001"):
        repro.align_components(model, model)

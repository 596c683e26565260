"""The paper's worked examples, and Claim 2."""

import numpy as np
import pytest

import repro
from repro import theory
from tests.oracles.enumeration import list_subsets


def test_section_3_2_returns_published_probabilities():
    probs = np.exp(theory.section_3_2().log_prob(list_subsets([1, 2])))
    assert probs == pytest.approx([1 / 3, 5 / 12, 1 / 12, 1 / 6])


@pytest.mark.parametrize("t", [2, 3])
def test_triangle_is_uniform_on_nonempty_proper_subsets(t):
    model = theory.triangle(t)
    assert len(model.components) == t
    assert np.exp(model.log_prob(list_subsets([1, 2, 3]))) == pytest.approx([0, *[1 / 6] * 6, 0])


@pytest.mark.parametrize("kernel", ["symmetric", "nonsymmetric"])
def test_fit_matches_triangle_with_two_components_but_not_one(kernel):
    support = list_subsets(range(3))[1:-1]

    def compute_min_kl(t):
        return min(
            repro.fit(support, t, kernel, rng=seed, penalty=0).trace[-1] for seed in range(4)
        )

    assert compute_min_kl(1) > 0.05
    assert compute_min_kl(2) < 1e-3

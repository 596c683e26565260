"""Scores of an external model, which provides only ``items`` and ``log_prob``."""

from types import SimpleNamespace

import numpy as np
import pytest

import repro
from tests.oracles.enumeration import create_example, list_subsets


def test_score_of_external_model_equals_score_of_equivalent_mixture():
    components = [create_example("L", 5, 1)[0], create_example("L", 5, 2)[0].complement()]
    mixture = repro.Mixture(components, [0.7, 0.3])
    _, test = repro.Baskets(mixture.sample(400, rng=0), mixture.items).split(rng=0)
    external_model = SimpleNamespace(
        items=list(mixture.items), log_prob=lambda subsets: list(mixture.log_prob(subsets))
    )
    assert repro.score(test, external_model) == pytest.approx(repro.score(test, mixture))
    all_subsets = list_subsets(mixture.items)
    pmf = dict(zip(all_subsets, np.exp(mixture.log_prob(all_subsets)), strict=True))
    assert repro.kl_divergence(pmf, external_model) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("log_prob", "expected_message"),
    [
        (lambda subsets: -1.0, "one number for each subset"),
        (lambda subsets: [0.25] * len(subsets), "log-probabilities of at most 0"),
        (lambda subsets: [np.nan] * len(subsets), "log-probabilities of at most 0"),
    ],
)
def test_kl_divergence_rejects_invalid_log_prob_output(log_prob, expected_message):
    with pytest.raises(ValueError, match=expected_message):
        repro.kl_divergence([["a"], []], SimpleNamespace(items="ab", log_prob=log_prob))

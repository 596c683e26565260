"""``fit`` on degenerate data, and its validation of settings."""

import numpy as np
import pytest

import repro
from tests.oracles.enumeration import FREE_PARAMETERIZATIONS, create_random_baskets, list_subsets


@pytest.mark.parametrize("kernel", FREE_PARAMETERIZATIONS)
def test_fit_gives_unobserved_items_and_pairs_positive_probability(kernel):
    baskets = repro.Baskets([["a"], ["b"], ["a", "c"], ["b", "c"], ["c"]] * 10, items="abcd")
    model = repro.fit(baskets, 3, kernel, rng=0).model
    assert model.log_prob(list_subsets("abcd")).min() > -40


@pytest.mark.parametrize(
    ("kernel", "protocol"),
    [(kernel, "converged") for kernel in FREE_PARAMETERIZATIONS]
    + [
        (kernel, protocol)
        for kernel in ("symmetric", "nonsymmetric")
        for protocol in ("paper", "corrected")
    ],
)
@pytest.mark.parametrize(
    "baskets", [[["a"]] * 3, [["a", "b"]] * 4, [["a"], ["b"], ["c"]], [[], ["a"]]]
)
def test_overparameterized_fit_returns_valid_model(kernel, protocol, baskets):
    """For these baskets the optimum is at infinity, or is reached with a zero gradient."""
    for seed, t in enumerate([1, 2, 6]):
        result = repro.fit(baskets, t, kernel, protocol, seed, penalty=0, max_iterations=150)
        kl = repro.kl_divergence(baskets, result.model)
        assert np.isfinite([kl, result.gradient_norm, *result.trace]).all()
        assert kl == pytest.approx(result.trace[-1], abs=1e-4)
        log_probs = result.model.log_prob(list_subsets(result.model.items))
        assert np.exp(log_probs).sum() == pytest.approx(1, abs=1e-4)
        assert len(result.model.sample(3, rng=0)) == 3
        assert result.stop_reason != "max_iterations" or result.iterations == 150


def test_low_rank_fit_gives_exact_log_prob_for_basket_larger_than_rank():
    baskets = create_random_baskets(40, 300, np.random.default_rng(0))
    dpp = repro.fit(baskets, 1, "low-rank", rank=2, rng=0, max_iterations=20).model.components[0]
    L = dpp.likelihood_kernel
    expected = np.linalg.slogdet(L)[1] - np.linalg.slogdet(L + np.eye(40))[1]
    assert dpp.log_prob([range(40)])[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"components": 0}, "components must be"),
        ({"kernel": "full"}, "kernel must be one of"),
        ({"protocol": "fast"}, "protocol must be one of"),
        ({"penalty": -1}, "penalty must be"),
        ({"rank": 3}, "rank applies"),
        ({"protocol": "paper", "penalty": 1}, "must be 0 for protocol='paper', got penalty=1"),
        ({"backend": "autograd"}, "autograd"),
        ({"kernel": "diagonal", "rank": 3}, "rank applies"),
        ({"kernel": "diagonal", "protocol": "paper"}, "must be 'symmetric' or 'nonsymmetric'"),
        ({"kernel": "nonsymmetric", "skew_scale": 1}, "skew_scale=1 does not apply"),
        ({"protocol": "paper", "skew_scale": 1}, "nonsymmetric"),
        ({"protocol": "paper", "max_iterations": 0}, "max_iterations must be"),
    ],
)
def test_fit_rejects_invalid_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        repro.fit([["a"]], **settings)


def test_fit_raises_when_dense_kernels_exceed_memory_limit():
    with pytest.raises(ValueError, match=r"GB of memory.*low-rank"):
        repro.fit(repro.Baskets([[0]], items=range(100_000)))

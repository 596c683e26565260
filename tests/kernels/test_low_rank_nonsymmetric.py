"""Low-rank nonsymmetric kernels at sizes that the enumerated examples do not reach."""

import tracemalloc

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from hypothesis import given

import repro
from repro.learning.objectives import low_rank
from repro.learning.objectives.autograd_objective import AutogradObjective
from repro.numerics.skew_factors import create_core, split_core
from tests.oracles.enumeration import compute_p_value, list_subsets, seeds


@given(seed=seeds)
def test_split_core_gives_the_canonical_form(seed):
    rng = np.random.default_rng(seed)
    factor, skew_factor = rng.normal(size=(7, 3)), rng.normal(size=(7, 7))
    core = factor @ factor.T + skew_factor - skew_factor.T
    P, Q = split_core(core)
    assert (P.shape[1], Q.shape[1]) == (3, 6)
    np.testing.assert_allclose(
        np.hstack([P, Q]) @ create_core(9, 6) @ np.hstack([P, Q]).T, core, atol=1e-12
    )


@pytest.mark.parametrize("max_dense_items", [0, 100])
@pytest.mark.parametrize(("rank", "skew_rank"), [(1, 2), (4, 4), (8, 8), (11, 12)])
def test_low_rank_objective_with_a_skew_part_matches_autograd(
    rank, skew_rank, max_dense_items, monkeypatch
):
    monkeypatch.setattr(low_rank, "_MAX_DENSE_ITEMS", max_dense_items)
    rng = np.random.default_rng(rank)
    baskets = repro.Baskets(rng.random((60, 30)) < rng.random((60, 1)))
    core = create_core(rank + skew_rank, skew_rank)
    point = rng.normal(size=(2, 30)), rng.normal(0, 0.4, (2, 30, len(core))), np.log([0.3, 0.7])

    def compute_kl(logits, factors, log_weights):
        scales = anp.exp(logits / 2)
        matrices = np.eye(30) + factors @ core @ anp.swapaxes(factors, 1, 2)
        kernels = scales[:, :, None] * matrices * scales[:, None, :]
        return AutogradObjective(baskets).compute_kl(kernels, log_weights)

    expected_kl, expected_gradients = autograd.value_and_grad(compute_kl, (0, 1, 2))(*point)
    _, kl, *gradients = low_rank.LowRankObjective(baskets, skew_rank=skew_rank).evaluate(*point)
    assert kl == pytest.approx(expected_kl)
    for gradient, expected_gradient in zip(gradients, expected_gradients, strict=True):
        np.testing.assert_allclose(gradient, expected_gradient, atol=1e-9)


def test_sample_is_exact_across_many_blocks():
    rng = np.random.default_rng(0)
    n, items = 200, [0, 15, 16, 90, 199]
    factor = rng.normal(size=(n, 4)) / 20
    factor[items] *= 15
    model = repro.DPP.from_factor(factor, 1e-3, core=create_core(4, 2))
    samples = repro.Baskets(model.sample(30_000, rng=0), model.items)
    marginal = model.restrict(items)
    subsets = list_subsets(items)
    distribution = dict(
        zip(map(frozenset, subsets), np.exp(marginal.log_prob(subsets)), strict=True)
    )
    assert compute_p_value(list(samples.restrict(items)), distribution) > 1e-3
    probs = model.item_probs()
    z_scores = (samples.frequencies - probs) / np.sqrt(probs * (1 - probs) / len(samples))
    assert np.abs(z_scores).max() < 4.5


def test_inference_allocates_no_square_matrix():
    n = 20_000
    factor = np.random.default_rng(0).normal(size=(n, 4)) / 100
    tracemalloc.start()
    model = repro.DPP.from_factor(factor, 1e-4, core=create_core(4, 2))
    model = repro.Mixture([model, model.scale(0.5)], [0.5, 0.5])
    samples = model.sample(3, rng=0)
    assert np.isfinite(model.log_prob(samples)).all() and model.inclusion_prob(samples).all()
    assert len(model.recommend(samples, top=2)) == 6 and len(set(model.greedy(6))) == 6
    assert len(model.condition([1], [2]).item_probs()) == n - 2
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < n**2 / 2


def test_fit_learns_attraction_and_survives_saving(tmp_path):
    baskets = [["a", "b"]] * 40 + [["c", "d"]] * 40 + [[]] * 40 + [["a", "b", "c", "d"]] * 40
    model = repro.fit(baskets, 1, "low-rank-nonsymmetric", rank=4, rng=0).model
    assert repro.kl_divergence(baskets, model) < 0.2
    repro.save(model, tmp_path / "model.npz")
    np.testing.assert_array_equal(
        repro.load(tmp_path / "model.npz").log_prob(baskets), model.log_prob(baskets)
    )


@pytest.mark.parametrize(
    ("diagonal", "core", "message"),
    [
        (None, np.eye(2), "with core, diagonal must exceed"),
        (1.0, np.eye(3), "one row for each of the 2 columns"),
        (1.0, [[1, 3], [0, 1]], "symmetric part of core must be positive semidefinite"),
    ],
)
def test_from_factor_rejects_an_invalid_core(diagonal, core, message):
    with pytest.raises(ValueError, match=message):
        repro.DPP.from_factor(np.ones((3, 2)), diagonal, core=core)

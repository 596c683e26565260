"""Warm starts: ``fit(init=...)``."""

import itertools

import numpy as np
import pytest

import repro
from tests.conftest import ROOT
from tests.oracles.enumeration import FREE_PARAMETERIZATIONS

RIEMANNIAN_PROTOCOLS = (
    repro.Riemannian(),
    repro.Riemannian("affine-invariant", "trust-regions"),
    "paper",
)
KERNEL_PROTOCOL_PAIRS = [(kernel, "converged") for kernel in FREE_PARAMETERIZATIONS]
KERNEL_PROTOCOL_PAIRS += itertools.product(("symmetric", "nonsymmetric"), RIEMANNIAN_PROTOCOLS)


@pytest.fixture(scope="module")
def baskets():
    """Two pairs of items are negatively correlated, and one pair is positively correlated."""
    L = np.kron(np.eye(3), [[1, 0.9], [0.9, 1]])
    L[4, 5], L[5, 4] = 2, -2
    return repro.Baskets(repro.DPP.from_likelihood(L, "abcdef").sample(1500, rng=0))


@pytest.mark.parametrize(("kernel", "protocol"), KERNEL_PROTOCOL_PAIRS, ids=str)
def test_fit_resumes_from_saved_model_with_different_item_order(
    baskets, kernel, protocol, tmp_path
):
    reordered_baskets = repro.Baskets(baskets, items="fedcba")
    initial_result = repro.fit(reordered_baskets, 3, kernel, rng=0, max_iterations=2)
    repro.save(initial_result.model, tmp_path / "model.npz")
    init = repro.load(tmp_path / "model.npz")
    result = repro.fit(baskets, kernel=kernel, protocol=protocol, init=init, max_iterations=10)
    assert result.history.kl[0] == pytest.approx(initial_result.history.kl.iloc[-1], abs=1e-9)
    assert result.trace[-1] < result.trace[0]
    assert (result.model.items, len(result.model.weights)) == (baskets.items, 3)


@pytest.mark.parametrize(
    ("initial_kernel", "kernel", "protocol"),
    [
        ("diagonal", "low-rank", "converged"),
        *(("diagonal", "symmetric", protocol) for protocol in ("converged", repro.Riemannian())),
        *(
            ("symmetric", "nonsymmetric", protocol)
            for protocol in ("converged", repro.Riemannian())
        ),
    ],
    ids=str,
)
def test_fit_escapes_saddle_point_of_nested_model(baskets, initial_kernel, kernel, protocol):
    """The optimum of ``initial_kernel`` is a saddle point in the larger family ``kernel``."""
    initial_result = repro.fit(baskets, 1, initial_kernel, rng=0)
    history = repro.fit(baskets, 1, kernel, protocol, 0, init=initial_result.model).history
    assert history.kl[0] == pytest.approx(initial_result.history.kl.iloc[-1], abs=1e-3)
    assert history.kl.iloc[-1] < history.kl[0] - 0.05


@pytest.mark.parametrize("protocol", ["converged", *RIEMANNIAN_PROTOCOLS], ids=str)
def test_fit_accepts_init_with_singular_and_zero_weight_components(baskets, protocol):
    singular_dpp = repro.DPP.from_factor(np.ones((6, 1)), items="abcdef")
    full_rank_dpp = repro.DPP.from_likelihood(np.eye(6) + 0.1, "abcdef")
    model = repro.Mixture([singular_dpp, full_rank_dpp, full_rank_dpp], [0.5, 0.5, 0.0])
    result = repro.fit(baskets, protocol=protocol, init=model, max_iterations=10, rng=0)
    assert result.history.kl[0] == pytest.approx(repro.kl_divergence(baskets, model), abs=1e-6)
    assert repro.kl_divergence(baskets, result.model) < result.history.kl[0]


@pytest.mark.parametrize("kernel", FREE_PARAMETERIZATIONS)
def test_fit_marginalizes_out_extra_items_of_init(baskets, kernel):
    model = repro.fit(baskets, 2, kernel, rng=0).model
    restricted_baskets = baskets.restrict(list("abce"))
    # Marginalization adds the columns of B to the symmetric part.
    rank = 8 if kernel == "low-rank-nonsymmetric" else None
    history = repro.fit(
        restricted_baskets, kernel=kernel, init=model, rank=rank, max_iterations=1, rng=0
    ).history
    expected = repro.kl_divergence(restricted_baskets, model.restrict(restricted_baskets.items))
    assert history.kl[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("model_name", "settings", "message"),
    [
        ("t3-0", {"components": 2}, "to match components=2, got 3"),
        ("nonsymmetric-0", {}, "kernel='nonsymmetric'"),
        ("t2-0", {"kernel": "low-rank"}, "got a symmetric kernel"),
        ("t2-0", {"train": [["22423", "new"]]}, "every item of the baskets, but lacks 1: .*new"),
    ],
)
def test_fit_rejects_incompatible_init(model_name, settings, message):
    model = repro.load(ROOT / "results" / "table2" / "models" / f"{model_name}.npz")
    with pytest.raises(ValueError, match=message):
        repro.fit(**{"train": repro.Baskets(model.sample(50, rng=0)), **settings}, init=model)


def test_fit_rejects_fit_result_as_init(baskets):
    with pytest.raises(ValueError, match=r"pass its \.model"):
        repro.fit(baskets, init=repro.fit(baskets, max_iterations=1))

"""``fit`` with the protocols "paper" and ``Riemannian``."""

import numpy as np
import pytest
from pymanopt import optimizers

import repro
from repro.learning.riemannian.solver import OPTIMIZERS
from tests.learning.example_data import create_true_mixture, sample_baskets
from tests.learning.riemannian.custom_geometries import PositiveDefiniteGeometry


@pytest.mark.parametrize("kernel", ["symmetric", "nonsymmetric"])
@pytest.mark.parametrize("t", [1, 3])
def test_numba_and_autograd_backends_give_same_trace(kernel, t):
    baskets = sample_baskets(create_true_mixture(), 4000)
    settings = {"protocol": "paper", "max_iterations": 8, "rng": 0}
    result = repro.fit(baskets, t, kernel, backend="numba", **settings)
    expected = repro.fit(baskets, t, kernel, backend="autograd", **settings)
    np.testing.assert_allclose(result.trace, expected.trace, rtol=1e-7)
    assert (result.stop_reason, result.iterations) == ("max_iterations", 8)
    assert result.gradient_norm == pytest.approx(expected.gradient_norm, rel=1e-5)
    assert result.trace[-1] == pytest.approx(repro.kl_divergence(baskets, result.model))


def test_fit_enforces_rank_and_manifold_problem_rejects_rank_below_basket_size():
    baskets = repro.Baskets([["a", "b"], ["c"], ["d", "e"], ["a", "c", "e"], ["b"]] * 4)
    with pytest.raises(ValueError, match=r"largest basket, which has 3 items.*probability 0"):
        repro.manifold_problem(baskets, rank=2)
    for kernel, rank in ("symmetric", 3), ("nonsymmetric", 1):
        result = repro.fit(baskets, 2, kernel, repro.Riemannian(), 0, rank=rank, max_iterations=20)
        assert result.trace[-1] == pytest.approx(repro.kl_divergence(baskets, result.model))
        for L in (dpp.likelihood_kernel for dpp in result.model.components):
            assert np.linalg.matrix_rank(L + L.T, tol=1e-9) <= rank


@pytest.mark.parametrize("kernel", ["symmetric", "nonsymmetric"])
def test_trust_regions_and_lbfgs_reach_same_penalized_optimum(baskets, kernel):
    settings = {"penalty": 5, "shrinkage": 20, "rng": 0}
    lbfgs_result = repro.fit(baskets, 1, kernel, **settings)
    protocol = repro.Riemannian("affine-invariant", "trust-regions")
    result = repro.fit(baskets, 1, kernel, protocol, init=lbfgs_result.model, **settings)
    assert result.stop_reason == "gradient_norm"
    assert result.trace[-1] == pytest.approx(lbfgs_result.trace[-1], abs=1e-4)


def test_fit_with_optimizer_object_matches_direct_run_and_uses_its_limits(baskets):
    optimizer = optimizers.ConjugateGradient("PolakRibiere", max_iterations=7, verbosity=0)
    result = repro.fit(baskets, protocol=repro.Riemannian(optimizer=optimizer), rng=3)
    problem = repro.manifold_problem(baskets)
    assert result.trace[-1] == optimizer.run(problem, initial_point=problem.start(3)).cost
    assert result.stop_reason == "max_iterations"
    timeout_protocol = repro.Riemannian(optimizer=optimizers.TrustRegions(max_time=0, verbosity=0))
    assert repro.fit(baskets, protocol=timeout_protocol, rng=0).stop_reason == "optimizer"


def test_fit_avoids_component_collapse_with_many_items():
    diagonals = np.kron(np.eye(2), np.full(80, 0.05)) + 0.002
    components = [repro.DPP.from_likelihood(np.diag(diagonal)) for diagonal in diagonals]
    baskets = sample_baskets(repro.Mixture(components, [0.5, 0.5]), 1000)
    for seed in range(3):
        result = repro.fit(baskets, protocol=repro.Riemannian(), rng=seed, max_iterations=40)
        assert result.model.weights.min() > 0.3


def test_paper_protocol_equals_steepest_descent_in_paper_geometry(baskets):
    protocol = repro.Riemannian("paper", "steepest-descent")
    expected = repro.fit(baskets, protocol=protocol, rng=0, max_iterations=20)
    result = repro.fit(baskets, protocol="paper", rng=0, max_iterations=20)
    np.testing.assert_array_equal(result.trace, expected.trace)


def test_fit_stops_at_max_evaluations(baskets):
    protocol = repro.Riemannian(optimizer="trust-regions", max_evaluations=30)
    result = repro.fit(baskets, protocol=protocol, rng=0)
    assert result.stop_reason == "max_evaluations"
    assert result.history.evaluations.iloc[-2] < 30 <= result.history.evaluations.iloc[-1]


@pytest.mark.parametrize("optimizer", OPTIMIZERS)
@pytest.mark.parametrize("geometry", ["paper", "affine-invariant", "bures-wasserstein"])
@pytest.mark.parametrize("train", [[["a"]] * 3, [["a"], ["b"], ["c"]], [[], ["a"]]])
def test_history_is_finite_for_unbounded_optimum_or_zero_gradient(optimizer, geometry, train):
    for seed, t in enumerate([1, 4]):
        protocol = repro.Riemannian(geometry, optimizer, max_evaluations=200)
        result = repro.fit(train, t, protocol=protocol, rng=seed)
        assert np.isfinite(result.history).all(axis=None)
        assert repro.kl_divergence(train, result.model) == pytest.approx(result.trace[-1], abs=1e-4)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"geometry": "flat"}, "geometry must be one of"),
        ({"geometry": PositiveDefiniteGeometry}, "instance of repro.Geometry"),
        ({"geometry": "paper", "optimizer": "newton"}, "optimizer must be one of"),
        ({"geometry": "paper", "optimizer": optimizers.TrustRegions}, "optimizer object"),
        (
            {"geometry": "paper", "optimizer": "steepest-descent", "precondition": True},
            "precondition must be False",
        ),
    ],
)
def test_riemannian_rejects_invalid_settings(settings, message):
    with pytest.raises(ValueError, match=message):
        repro.Riemannian(**settings)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"kernel": "diagonal"}, "kernel must be 'symmetric' or 'nonsymmetric'"),
        ({"geometry": "paper", "rank": 5}, "no fixed-rank version"),
    ],
)
def test_manifold_problem_rejects_unsupported_settings(baskets, settings, message):
    with pytest.raises(ValueError, match=message):
        repro.manifold_problem(baskets, **settings)


def test_manifold_problem_rejects_penalty_with_singular_kernels(baskets):
    with pytest.raises(ValueError, match="singular"):
        repro.manifold_problem(baskets[baskets.sizes < 3], rank=3, penalty=1)


def test_fit_rejects_population_optimizer_in_paper_geometry(baskets):
    with pytest.raises(ValueError, match="population"):
        repro.fit(baskets, protocol=repro.Riemannian("paper", optimizers.NelderMead()))

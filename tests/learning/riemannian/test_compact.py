"""Fits in the Grassmann and Stiefel geometries, and ``check_optimality``."""

import autograd.numpy as anp
import numpy as np
import pytest
from scipy.linalg import null_space

import repro
from repro.learning.riemannian.solver import OPTIMIZERS
from tests.learning.example_data import create_true_mixture, sample_baskets
from tests.oracles.enumeration import assert_distribution, enumerate_marginal

GEOMETRY_BY_KERNEL = {"symmetric": "grassmann", "nonsymmetric": "stiefel"}
# Without empty baskets, the optimal K has the eigenvalue 1.
TRAIN = repro.Baskets([basket for basket in sample_baskets(create_true_mixture(), 400) if basket])
each_kernel = pytest.mark.parametrize("kernel", GEOMETRY_BY_KERNEL)


def fit_compact(kernel, components=1, optimizer="trust-regions", train=TRAIN, **settings):
    protocol = repro.Riemannian(GEOMETRY_BY_KERNEL[kernel], optimizer)
    return repro.fit(train, components, kernel, protocol, rng=0, **settings)


def regularize(kernels, weights):
    return 0.01 * anp.sum(weights[:, None, None] * kernels**2) + 0.1 * anp.sum(weights**3)


SETTINGS = [
    {},
    {"separate_empty": True},
    {"penalty": 3.0, "shrinkage": 2.0},
    {"regularizer": regularize, "sample_weight": np.arange(len(TRAIN)) % 3},
]


@each_kernel
@pytest.mark.parametrize("components", [1, 3])
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
def test_compact_problem_has_cost_of_bures_wasserstein_and_exact_derivatives(
    kernel, components, settings
):
    compact, reference = (
        repro.manifold_problem(TRAIN, components, kernel, geometry, **settings)
        for geometry in (GEOMETRY_BY_KERNEL[kernel], "bures-wasserstein")
    )
    assert compact.cost(compact.start(1)) == pytest.approx(reference.cost(reference.start(1)))
    assert max(repro.check_derivatives(compact, rng=0)) < 1e-6
    assert max(repro.check_derivatives(reference, rng=0)) < 1e-6


@each_kernel
@pytest.mark.parametrize("settings", SETTINGS, ids=lambda settings: "-".join(settings))
def test_check_optimality_certifies_trust_region_fit(kernel, settings):
    result = fit_compact(kernel, 2, **settings)
    objective_settings = {key: value for key, value in settings.items() if key != "separate_empty"}
    optimality = repro.check_optimality(TRAIN, result.model, **objective_settings)
    assert result.stop_reason == "gradient_norm" and optimality.is_second_order_stationary
    assert optimality.gradient_norm == pytest.approx(result.gradient_norm, abs=1e-7)


@each_kernel
@pytest.mark.parametrize("optimizer", OPTIMIZERS)
def test_fit_is_at_least_as_good_as_default_solver(kernel, optimizer):
    default_result = repro.fit(TRAIN, 1, kernel, rng=0, penalty=0)
    result = fit_compact(kernel, optimizer=optimizer, init=default_result.model, max_iterations=30)
    assert result.trace[0] == pytest.approx(default_result.trace[-1], abs=1e-6)
    assert result.trace[-1] < default_result.trace[-1] + 1e-7


@each_kernel
def test_model_with_unit_eigenvalue_saves_plots_and_serves_as_init(kernel, tmp_path):
    train = repro.Baskets([[0]] * 30 + [[1]] * 20 + [[2]] * 10 + [[0, 2]] * 9 + [[1, 2]] * 4)
    result = fit_compact(kernel, train=train, tolerance=1e-10)
    repro.save(result.model, tmp_path / "model.npz")
    model = repro.load(tmp_path / "model.npz")
    K = model.component(0).marginal_kernel
    assert np.linalg.eigvals(K).real.max() == pytest.approx(1, abs=1e-12)
    assert_distribution(model, enumerate_marginal(K, model.items))
    assert repro.kl_divergence(train, model) == pytest.approx(result.trace[-1], abs=1e-10)
    assert all(model.sample(200, rng=0))
    assert repro.plots.kernel_heatmaps(model).axes[0].get_title().startswith("$K")
    assert "Marginal kernel K" in repro.report_html(model, train)
    for protocol in (
        None,
        "corrected",
        repro.Riemannian(),
        repro.Riemannian(GEOMETRY_BY_KERNEL[kernel]),
    ):
        continued = repro.fit(
            train, 1, kernel, protocol, 0, init=model, penalty=0, max_iterations=3
        )
        assert continued.trace[0] == pytest.approx(result.trace[-1], abs=1e-4)


def test_fit_leaves_diagonal_init():
    init = repro.fit(TRAIN, 1, "diagonal", penalty=0).model
    assert fit_compact("symmetric", init=init).trace[-1] < repro.kl_divergence(TRAIN, init) - 0.01


@each_kernel
def test_fit_with_autograd_backend_gives_same_trace(kernel):
    traces = [
        fit_compact(kernel, 2, "steepest-descent", backend=backend, max_iterations=4).trace
        for backend in ("numba", "autograd")
    ]
    np.testing.assert_allclose(*traces)


@pytest.mark.parametrize(
    ("kernel", "geometry"), [("nonsymmetric", "grassmann"), ("symmetric", "stiefel")]
)
def test_fit_rejects_compact_geometry_of_other_family(kernel, geometry):
    with pytest.raises(
        ValueError, match=f"whose compact geometry is '{GEOMETRY_BY_KERNEL[kernel]}'"
    ):
        repro.fit(TRAIN, 1, kernel, repro.Riemannian(geometry))


def test_check_optimality_rejects_saddle_with_zero_gradient():
    optimality = repro.check_optimality(
        TRAIN, repro.DPP.from_marginal(np.diag(TRAIN.frequencies), TRAIN.items)
    )
    assert optimality.gradient_norm < 1e-12 and optimality.min_hessian_eigenvalue < -0.01
    assert not optimality.is_second_order_stationary


def test_check_optimality_rejects_zero_weight_that_should_grow():
    dpp = fit_compact("symmetric").model.component(0)
    model = repro.Mixture([dpp, fit_compact("symmetric", 2).model.component(1)], [1, 0])
    optimality = repro.check_optimality(TRAIN, model)
    assert optimality.gradient_norm < 1e-6 and optimality.min_hessian_eigenvalue < -1e-3


def test_check_optimality_rejects_paper_run():
    model = repro.fit(TRAIN, 2, protocol="paper", rng=0, max_iterations=100).model
    assert not repro.check_optimality(TRAIN, model).is_second_order_stationary


def test_check_optimality_matches_eigenvalue_of_explicit_hessian():
    model = repro.fit(TRAIN, 2, rng=0, max_iterations=15).model
    problem = repro.manifold_problem(TRAIN, 2, geometry="grassmann")
    point = problem.point(model)
    size = point[0].size + 2

    def build_matrix(operator):
        vectors = ([row[:-2].reshape(point[0].shape), row[-2:]] for row in np.eye(size))
        results = (operator(point, problem.manifold.projection(point, v)) for v in vectors)
        return np.array([np.concatenate([array.ravel() for array in result]) for result in results])

    basis = null_space(build_matrix(problem.manifold.projection) - np.eye(size), rcond=1e-8)
    expected = np.linalg.eigvalsh(basis.T @ build_matrix(problem.riemannian_hessian) @ basis)[0]
    assert repro.check_optimality(TRAIN, model).min_hessian_eigenvalue == pytest.approx(
        expected, abs=1e-8
    )


def test_check_optimality_rejects_grouped_model_and_impossible_basket():
    with pytest.raises(ValueError, match="grouped model"):
        repro.check_optimality(TRAIN, repro.fit(TRAIN, 2, "grouped", max_iterations=1).model)
    with pytest.raises(ValueError, match="probability 0"):
        repro.check_optimality([[0, 1]], repro.DPP.from_marginal(np.diag([0.5, 0.0])))

"""``RiemannianLBFGS`` and ``check_derivatives`` on Pymanopt problems with known answers."""

import autograd.numpy as anp
import numpy as np
import pymanopt
import pytest
from pymanopt import manifolds

import repro

RNG = np.random.default_rng(0)
B = RNG.normal(size=(8, 8))
A = B @ B.T + np.eye(8)
EIGENVALUES, SINGULAR_VALUES = np.linalg.eigvalsh(A), np.linalg.svd(B, compute_uv=False)
Q = np.linalg.qr(RNG.normal(size=(8, 8)))[0]
Q[:, 0] *= np.sign(np.linalg.det(Q))


def create_problem(manifold, function, **options):
    return pymanopt.Problem(manifold, pymanopt.function.autograd(manifold)(function), **options)


def compute_rosenbrock(x):
    return anp.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


# Each has a manifold, a cost, an initial point and the minimum.
EXAMPLES = {
    "eigenvector": (manifolds.Sphere(8), lambda x: x @ A @ x, Q[0], EIGENVALUES[0]),
    "subspace": (
        manifolds.Grassmann(8, 3),
        lambda X: anp.trace(X.T @ A @ X),
        Q[:, :3],
        EIGENVALUES[:3].sum(),
    ),
    "Brockett": (
        manifolds.Stiefel(8, 3),
        lambda X: anp.trace(X.T @ A @ X @ np.diag([3, 2, 1])),
        Q[:, :3],
        EIGENVALUES[:3] @ [3, 2, 1],
    ),
    "rotation": (
        manifolds.SpecialOrthogonalGroup(8),
        lambda X: -anp.trace(A @ X),
        Q,
        -EIGENVALUES.sum(),
    ),
    "covariance": (
        manifolds.SymmetricPositiveDefinite(8),
        lambda X: anp.trace(A @ X) - anp.linalg.slogdet(X)[1],
        np.eye(8),
        8 + np.log(EIGENVALUES).sum(),
    ),
    "singular vectors": (
        manifolds.Product([manifolds.Sphere(8), manifolds.Sphere(8)]),
        lambda u, v: -(u @ B @ v),
        [Q[0], Q[1]],
        -SINGULAR_VALUES[0],
    ),
    "Rosenbrock": (manifolds.Euclidean(2), compute_rosenbrock, np.array([-1.2, 1.0]), 0.0),
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_run_reaches_known_minimum(name):
    manifold, function, initial_point, minimum = EXAMPLES[name]
    problem = create_problem(manifold, function)
    result = repro.RiemannianLBFGS(verbosity=0).run(problem, initial_point=initial_point)
    assert result.cost == pytest.approx(minimum, abs=1e-9) and result.iterations < 150
    final_norm = manifold.norm(result.point, problem.riemannian_gradient(result.point))
    assert result.gradient_norm == final_norm < 1e-6


def test_run_finds_best_low_rank_approximation():
    manifold = manifolds.FixedRankEmbedded(8, 8, 2)
    problem = create_problem(manifold, lambda u, s, vt: anp.sum((u * s @ vt - B) ** 2))
    result = repro.RiemannianLBFGS(verbosity=0).run(
        problem, initial_point=(Q[:, :2], np.array([2.0, 1.0]), Q[:2])
    )
    assert result.cost == pytest.approx(np.sum(SINGULAR_VALUES[2:] ** 2))


def test_run_with_exact_preconditioner_converges_in_three_iterations():
    scales = np.logspace(0, 6, 30)
    problem = create_problem(
        manifolds.Euclidean(30),
        lambda x: anp.sum(scales * x**2),
        preconditioner=lambda x, v: v / scales,
    )
    result = repro.RiemannianLBFGS(verbosity=0).run(problem, initial_point=np.ones(30))
    assert result.gradient_norm < 1e-6 and result.iterations <= 3


def test_run_returns_stationary_initial_point_and_logs_it():
    problem = create_problem(manifolds.Euclidean(2), compute_rosenbrock)
    result = repro.RiemannianLBFGS(verbosity=0, log_verbosity=1).run(
        problem, initial_point=np.ones(2)
    )
    assert result.iterations == 0 and result.log["iterations"]["cost"] == [0.0]


def test_run_stops_when_gradient_is_no_descent_direction():
    manifold = manifolds.Euclidean(2)
    wrong_gradient = pymanopt.function.numpy(manifold)(lambda x: np.array([-1.0, 0.0]))
    problem = create_problem(manifold, lambda x: x[0], euclidean_gradient=wrong_gradient)
    result = repro.RiemannianLBFGS(verbosity=0).run(problem, initial_point=np.zeros(2))
    assert "step_size" in result.stopping_criterion and result.cost == 0


@pytest.mark.parametrize("name", EXAMPLES)
def test_check_derivatives_accepts_autograd_and_preserves_global_state(name):
    problem = create_problem(*EXAMPLES[name][:2])
    global_state = repr(np.random.get_state())  # noqa: NPY002
    errors = repro.check_derivatives(problem, rng=0)
    assert max(errors) < 1e-6 and errors == repro.check_derivatives(problem, rng=0)
    assert repr(np.random.get_state()) == global_state  # noqa: NPY002


def create_quadratic_problem(gradient_matrix, hessian_matrix):
    manifold = manifolds.Euclidean(8)
    wrap_function = pymanopt.function.numpy(manifold)
    hessian = None if hessian_matrix is None else wrap_function(lambda x, v: hessian_matrix @ v)
    return pymanopt.Problem(
        manifold,
        wrap_function(lambda x: x @ A @ x / 2),
        euclidean_gradient=wrap_function(lambda x: gradient_matrix @ x),
        euclidean_hessian=hessian,
    )


def test_check_derivatives_detects_error_of_one_percent():
    gradient_error, hessian_error = repro.check_derivatives(
        create_quadratic_problem(1.01 * A, A), 0
    )
    assert gradient_error > 1e-3 and hessian_error < 1e-6
    gradient_error, hessian_error = repro.check_derivatives(
        create_quadratic_problem(A, 1.01 * A), 0
    )
    assert gradient_error < 1e-6 and hessian_error > 1e-3


def test_check_derivatives_detects_asymmetric_hessian():
    assert repro.check_derivatives(create_quadratic_problem(A, A + B - B.T), 0).hessian_error > 1e-2


def test_check_derivatives_returns_nan_without_hessian():
    errors = repro.check_derivatives(create_quadratic_problem(A, None), 0)
    assert errors.gradient_error < 1e-6 and np.isnan(errors.hessian_error)


def test_check_derivatives_detects_inner_product_of_paper_geometry():
    baskets = [[0], [0, 1], [1, 2], [2], []]
    for geometry, is_correct in ("paper", False), ("corrected", True):
        errors = repro.check_derivatives(repro.manifold_problem(baskets, geometry=geometry), rng=0)
        assert (errors.gradient_error < 1e-6) == is_correct

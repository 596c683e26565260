"""``manifold_problem`` against autograd and finite differences, and under Pymanopt's optimizers."""

import autograd.numpy as anp
import hypothesis
import numpy as np
import pymanopt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pymanopt import optimizers

import repro
from repro.learning.objectives.autograd_objective import AutogradObjective
from repro.learning.riemannian.geometries import GEOMETRIES
from tests.learning.riemannian.custom_geometries import (
    FixedRankProductGeometry,
    PositiveDefiniteGeometry,
)
from tests.oracles.enumeration import create_random_baskets, list_subsets, seeds

OPTIMIZER_CLASSES = (
    optimizers.SteepestDescent,
    optimizers.ConjugateGradient,
    optimizers.TrustRegions,
    repro.RiemannianLBFGS,
)
DENSE_KERNELS = "symmetric", "nonsymmetric"
LIKELIHOOD_GEOMETRIES = [name for name in GEOMETRIES if name not in ("grassmann", "stiefel")]
ALL_GEOMETRIES = [*LIKELIHOOD_GEOMETRIES, PositiveDefiniteGeometry(), FixedRankProductGeometry()]


def create_autograd_problem(manifold, baskets, t, kernel, is_factored):
    objective = AutogradObjective(baskets)
    n = len(baskets.items)

    @pymanopt.function.autograd(manifold)
    def compute_cost(*point):
        kernels = anp.reshape(point[0], (t, n, -1))
        if is_factored:
            kernels = kernels @ anp.swapaxes(kernels, 1, 2)
        if kernel == "nonsymmetric":
            product = point[1] @ anp.swapaxes(point[2], 1, 2)
            kernels = kernels + product - anp.swapaxes(product, 1, 2)
        return objective.compute_kl(kernels, anp.log(point[-1] ** 2) if t > 1 else np.zeros(1))

    if len(manifold.manifolds) > 1:
        return pymanopt.Problem(manifold, compute_cost)
    factor = manifold.manifolds[0]  # the autograd backend does not support a product of one factor
    return pymanopt.Problem(factor, pymanopt.function.autograd(factor)(lambda x: compute_cost(x)))


def sample_tangent_vector(problem, point, rng):
    return problem.manifold.projection(point, [rng.normal(size=array.shape) for array in point])


def flatten_arrays(arrays):
    return np.concatenate([np.ravel(array) for array in arrays])


@pytest.mark.parametrize("kernel", DENSE_KERNELS)
@pytest.mark.parametrize(
    ("geometry", "unused_item_count"),
    [*((name, 0) for name in LIKELIHOOD_GEOMETRIES), ("bures-wasserstein", 2)],
)
@given(st.integers(1, 9), st.integers(1, 3), seeds)
def test_cost_gradient_and_hessian_match_autograd(kernel, geometry, unused_item_count, n, t, seed):
    rng = np.random.default_rng(seed)
    items = range(n + unused_item_count)
    baskets = repro.Baskets(list(create_random_baskets(n, 40, rng)), items=items)
    rank = n if unused_item_count else None
    problem = repro.manifold_problem(baskets, t, kernel, geometry, rank=rank)
    is_factored = geometry == "bures-wasserstein"
    reference = create_autograd_problem(problem.manifold, baskets, t, kernel, is_factored)
    point = problem.start(rng)
    step = sample_tangent_vector(problem, point, rng)
    reference_point, reference_step = (point, step) if len(point) > 1 else (point[0], step[0])
    assert isinstance(problem, pymanopt.Problem)
    assert problem.cost(point) == pytest.approx(reference.cost(reference_point))
    assert problem.cost(point) == pytest.approx(repro.kl_divergence(baskets, problem.model(point)))
    gradients = problem.riemannian_gradient(point), reference.riemannian_gradient(reference_point)
    hessian_products = (
        problem.riemannian_hessian(point, step),
        reference.riemannian_hessian(reference_point, reference_step),
    )
    for actual, expected in gradients, hessian_products:
        np.testing.assert_allclose(
            flatten_arrays(actual), flatten_arrays(expected), rtol=1e-6, atol=1e-8
        )


@pytest.mark.parametrize("kernel", DENSE_KERNELS)
@pytest.mark.parametrize("geometry", ALL_GEOMETRIES[2:], ids=str)
@given(st.integers(2, 6), st.integers(1, 3), seeds)
@hypothesis.example(45, 2, 0)  # LAPACK inverts the larger matrices
def test_penalized_derivatives_match_finite_differences(kernel, geometry, n, t, seed):
    rng = np.random.default_rng(seed)
    baskets = create_random_baskets(n, 30, rng)
    problem = repro.manifold_problem(baskets, t, kernel, geometry, penalty=2, shrinkage=3)
    point = problem.start(rng)
    step = sample_tangent_vector(problem, point, rng)
    forward_point, backward_point = (
        [x + h * dx for x, dx in zip(point, step, strict=True)] for h in (1e-6, -1e-6)
    )

    def compute_gradient(x):
        return flatten_arrays(problem.euclidean_gradient(x))

    assert problem.cost(point) > repro.kl_divergence(baskets, problem.model(point))
    derivative = compute_gradient(point) @ flatten_arrays(step)
    expected_derivative = (problem.cost(forward_point) - problem.cost(backward_point)) / 2e-6
    assert derivative == pytest.approx(expected_derivative, abs=1e-6)
    hessian_product = flatten_arrays(problem.euclidean_hessian(point, step))
    expected_product = (compute_gradient(forward_point) - compute_gradient(backward_point)) / 2e-6
    np.testing.assert_allclose(hessian_product, expected_product, atol=1e-6)


@pytest.mark.parametrize("kernel", DENSE_KERNELS)
@pytest.mark.parametrize("t", [1, 2])
@pytest.mark.parametrize("geometry", ALL_GEOMETRIES, ids=str)
def test_pymanopt_optimizers_reduce_cost_of_manifold_problem(baskets, kernel, t, geometry):
    problem = repro.manifold_problem(baskets, t, kernel, geometry)
    initial_point = problem.start(rng=0)
    default_problem = repro.manifold_problem(baskets, t, kernel)
    expected_cost = default_problem.cost(default_problem.start(rng=0))
    assert problem.cost(initial_point) == pytest.approx(expected_cost)
    for optimizer_class in OPTIMIZER_CLASSES:
        optimizer = optimizer_class(max_iterations=12, verbosity=0)
        result = optimizer.run(problem, initial_point=initial_point)
        model = problem.model(result.point)
        assert result.cost == pytest.approx(repro.kl_divergence(baskets, model))
        assert result.cost < problem.cost(initial_point) / 2
        round_trip_model = problem.model(problem.point(model))
        subsets = list_subsets(model.items)
        np.testing.assert_allclose(
            round_trip_model.log_prob(subsets), model.log_prob(subsets), atol=1e-6
        )


def test_in_place_modification_does_not_corrupt_cached_cost_or_gradient(baskets):
    problem = repro.manifold_problem(baskets, 2, geometry="affine-invariant")
    point = problem.start(rng=0)
    expected_gradient = flatten_arrays(problem.euclidean_gradient(point))
    problem.euclidean_gradient(point)[0] *= 0
    gradient = flatten_arrays(problem.euclidean_gradient(point))
    np.testing.assert_array_equal(gradient, expected_gradient)
    for index, new_value in (0, 2 * point[0]), (1, [0.6, 0.8]):
        problem.cost(point)
        point[index][:] = new_value
        expected_cost = repro.kl_divergence(baskets, problem.model(point))
        assert problem.cost(point) == pytest.approx(expected_cost)


def test_derivatives_are_finite_with_zero_weight_and_singular_components(baskets):
    problem = repro.manifold_problem(baskets, 3)
    point = problem.start(rng=0)
    factors, sqrt_weights = point
    factors[1, :, 2:] = 0.0
    sqrt_weights[:] = [0.6, 0.8, 0.0]
    step = sample_tangent_vector(problem, point, np.random.default_rng(0))
    assert problem.cost(point) == pytest.approx(repro.kl_divergence(baskets, problem.model(point)))
    assert np.isfinite(flatten_arrays(problem.riemannian_hessian(point, step))).all()
    assert problem.cost([factors * np.nan, sqrt_weights]) == np.inf


@pytest.mark.parametrize("kernel", DENSE_KERNELS)
def test_preconditioner_makes_kernel_step_independent_of_weight(baskets, kernel):
    problem = repro.manifold_problem(baskets, 2, kernel, precondition=True)
    *kernel_arrays, _ = problem.start(rng=0)
    # Both components have the same kernel, and their weights have the ratio 9.
    point = [*(array[[0, 0]] for array in kernel_arrays), np.sqrt([0.9, 0.1])]
    gradient = problem.riemannian_gradient(point)
    steps = problem.preconditioner(point, gradient)
    for grad_array, step in zip(gradient[:-1], steps, strict=False):
        np.testing.assert_allclose(grad_array[0], 9 * grad_array[1])
        np.testing.assert_allclose(step[0], step[1], rtol=0.01)

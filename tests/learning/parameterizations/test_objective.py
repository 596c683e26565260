"""The value and the gradient of each built-in ``ParameterizedObjective``."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import repro
from repro.learning.parameterizations.objective import Point
from repro.learning.parameterizations.registry import get_parameterization
from repro.learning.problem import FitProblem
from tests.oracles.enumeration import FREE_PARAMETERIZATIONS, create_random_baskets, seeds


def assert_value_and_gradient(kernel, rank, penalty, shrinkage, n, t, seed, separate_empty=False):
    """Compare the value with ``kl_divergence``, and the gradient with central differences."""
    rng = np.random.default_rng(seed)
    baskets = create_random_baskets(n, 60, rng)
    parameterization = get_parameterization(kernel, rank)
    problem = FitProblem(baskets, parameterization, t, penalty, shrinkage, separate_empty)
    objective = parameterization._create_objective(problem)
    point = objective.create_random_point(t, rng)
    value, kl, gradient = objective.evaluate(point)
    model = problem.build_model(objective.build_kernels(point), point.log_weights)
    assert kl == pytest.approx(repro.kl_divergence(baskets, model), abs=1e-9)
    assert value > kl - 1e-12 if penalty else value == kl

    def evaluate_after_step(array_index, step):
        arrays = [*point.parameters, point.log_weights]
        arrays[array_index] = arrays[array_index] + step
        return objective.evaluate(Point(arrays[:-1], arrays[-1])).objective

    for index, grad_array in enumerate([*gradient.parameters, gradient.log_weights]):
        step = 1e-6 * rng.normal(size=grad_array.shape)
        difference = (evaluate_after_step(index, step) - evaluate_after_step(index, -step)) / 2
        assert difference == pytest.approx(np.sum(grad_array * step), rel=1e-4, abs=1e-12)


@pytest.mark.parametrize("kernel", FREE_PARAMETERIZATIONS)
@pytest.mark.parametrize(("penalty", "shrinkage"), [(0, 0), (2, 0), (0.5, 3)])
@pytest.mark.parametrize("separate_empty", [False, True])
@given(st.integers(1, 12), st.integers(1, 3), seeds)
def test_evaluate_matches_kl_divergence_and_finite_differences(
    kernel, penalty, shrinkage, separate_empty, n, t, seed
):
    rank = 3 if kernel == "low-rank" else None
    assert_value_and_gradient(kernel, rank, penalty, shrinkage, n, t, seed, separate_empty)


@pytest.mark.parametrize("rank", [1, 4, 5, 7, 8, 9, 12, 16, 17])
def test_low_rank_gradient_matches_finite_differences_at_every_simd_width(rank):
    assert_value_and_gradient("low-rank", rank, 0.5, 3, n=24, t=2, seed=rank)

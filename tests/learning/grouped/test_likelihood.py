"""The compiled likelihood and gradient of a grouped mixture."""

import numpy as np
import pytest
from autograd import value_and_grad
from hypothesis import given
from hypothesis import strategies as st

from repro.kernels.non_empty import NonEmptyKernel
from repro.learning.grouped.autograd_objective import compute_mean_log_likelihood
from repro.learning.grouped.likelihood import GroupedLikelihood
from repro.learning.grouped.parameters import LATENT_DIMENSION, Parameters
from repro.learning.grouped.partition import Partition
from tests.oracles.enumeration import create_random_baskets, seeds


@pytest.mark.parametrize("is_non_empty", [False, True])
@given(st.integers(1, 12), st.integers(1, 5), seeds)
def test_value_and_gradient_match_autograd_and_kernel_log_probs(is_non_empty, n, t, seed):
    rng = np.random.default_rng(seed)
    groups = np.split(rng.permutation(n), np.flatnonzero(rng.random(n) < 0.3))
    partition = Partition.from_groups([group.tolist() for group in groups if len(group) > 1], n)
    group_count, state_count = partition.is_used.shape
    initial_parameters = Parameters.create_random(3, n, group_count, rng)._replace(
        offsets=np.zeros((n, state_count)), state_logits=np.zeros((group_count, state_count))
    )
    float64_parameters = tuple(
        array + 0.1 * rng.normal(size=array.shape) for array in initial_parameters
    )
    parameters = Parameters(*(array.astype(np.float32) for array in float64_parameters))
    points = rng.normal(size=(t, LATENT_DIMENSION)).astype(np.float32)
    frequencies = rng.uniform(0.1, 0.9, n)
    baskets = create_random_baskets(n, 50, rng)
    baskets = baskets[baskets.sizes >= is_non_empty]
    sets = baskets._sets.map_indices(partition.inverse_order)

    likelihood = GroupedLikelihood(partition, frequencies, is_non_empty)
    gradient = parameters.create_zeros()
    actual_value = likelihood.compute_value_and_gradient(parameters, points, sets, gradient)
    expected_value, expected_gradient = value_and_grad(compute_mean_log_likelihood)(
        float64_parameters, points, 1.0 * sets.to_mask(n), partition, frequencies, is_non_empty
    )
    assert actual_value == pytest.approx(expected_value, abs=1e-4)
    for actual_array, expected_array in zip(gradient, expected_gradient, strict=True):
        np.testing.assert_allclose(-actual_array, expected_array, atol=1e-4)
    kernel = likelihood.build_kernel(parameters, points)
    kernel = NonEmptyKernel.from_kernel(kernel) if is_non_empty else kernel
    assert kernel.log_probs(baskets._sets).mean() == pytest.approx(expected_value, abs=1e-4)

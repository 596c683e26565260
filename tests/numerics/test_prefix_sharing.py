"""``compute_prefix_shared_minors`` against one NumPy determinant per set and component."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import logsumexp

from repro.numerics.simd.prefix_sharing import PrefixOrder, compute_prefix_shared_minors
from repro.numerics.subsets import Sets
from tests.oracles.enumeration import seeds


def assert_minors_match_numpy(matrices, log_coefficients, sets, rng):
    weights = rng.normal(size=len(sets))
    prefix_order = PrefixOrder.from_sets(sets, matrices.shape[1])
    log_sums, gradient, responsibility_sums = compute_prefix_shared_minors(
        matrices, log_coefficients, prefix_order, weights
    )
    # Subtracting each set's expected contribution must leave zeros.
    for row, members in enumerate(sets):
        block = np.ix_(members, members)
        log_minors = [np.linalg.slogdet(matrix[block])[1] for matrix in matrices]
        log_summands = log_coefficients + log_minors
        expected_log_sum = logsumexp(log_summands)
        assert log_sums[row] == pytest.approx(expected_log_sum, rel=1e-10, abs=1e-10)
        for c, responsibility in enumerate(np.exp(log_summands - expected_log_sum)):
            weight = weights[row] * responsibility
            responsibility_sums[c] -= weight
            if responsibility:
                gradient[c][block] -= weight * np.linalg.inv(matrices[c][block])
    np.testing.assert_allclose(responsibility_sums, 0, atol=1e-9)
    np.testing.assert_allclose(gradient * np.abs(matrices).max(), 0, atol=1e-7)


def create_positive_definite_matrices(t, n, rng):
    factors = rng.normal(size=(t, n, n))
    return factors @ factors.mT + np.eye(n)


@given(st.integers(1, 8), st.integers(1, 18), seeds)
def test_prefix_shared_minors_match_numpy_with_duplicate_and_empty_sets(n, t, seed):
    rng = np.random.default_rng(seed)
    sets = Sets.from_mask(rng.random((30, n)) < rng.random(n))
    matrices = create_positive_definite_matrices(t, n, rng)
    assert_minors_match_numpy(matrices, rng.normal(size=t), sets, rng)


@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_prefix_shared_minors_match_numpy_when_determinants_overflow_or_underflow(scale):
    rng = np.random.default_rng(0)
    sets = Sets.from_mask(rng.random((12, 200)) < 0.9)
    matrices = scale * create_positive_definite_matrices(5, 200, rng)
    assert_minors_match_numpy(matrices, np.zeros(5), sets, rng)


def test_prefix_shared_minors_match_numpy_with_singular_and_zero_weight_components():
    rng = np.random.default_rng(0)
    matrices = create_positive_definite_matrices(5, 6, rng)
    matrices[0], matrices[1] = 0.0, 1.0
    matrices[2, 3], matrices[2, :, 3] = 0.0, 0.0
    log_coefficients = np.array([0, 0, 0, -np.inf, 0])
    sets = Sets.from_mask(rng.random((60, 6)) < 0.6)
    assert_minors_match_numpy(matrices, log_coefficients, sets, rng)


def test_prefix_shared_minors_return_negative_infinity_when_all_submatrices_are_singular():
    sets = Sets.from_mask(np.tri(3, dtype=bool))
    log_sums, _, _ = compute_prefix_shared_minors(
        np.ones((4, 3, 3)), np.zeros(4), PrefixOrder.from_sets(sets, 3), np.ones(3)
    )
    np.testing.assert_allclose(log_sums, [np.log(4), -np.inf, -np.inf])

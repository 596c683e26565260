"""``log_det_and_gradient`` on small and large matrices."""

import numpy as np
import pytest

from repro.numerics.simd.log_det import log_det_and_gradient


@pytest.mark.parametrize("n", [7, 60])
@pytest.mark.parametrize("is_symmetric", [True, False])
def test_log_det_and_gradient_matches_numpy(n, is_symmetric):
    Y, A = np.random.default_rng(0).normal(size=(2, 3, n, n))
    matrices = Y @ Y.mT + np.eye(n) + (A - A.mT) * (not is_symmetric)
    log_dets, gradient = log_det_and_gradient(matrices, is_symmetric)
    np.testing.assert_allclose(log_dets, np.linalg.slogdet(matrices)[1])
    np.testing.assert_allclose(gradient, np.linalg.inv(matrices).mT, atol=1e-12)

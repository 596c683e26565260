"""The adjusted Rand index."""

import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import adjusted_rand_score

from repro.analysis.segmentation import compute_adjusted_rand_index
from tests.oracles.enumeration import seeds


@given(seeds)
def test_compute_adjusted_rand_index_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    clusterings = [rng.integers(rng.integers(1, 4), size=12) for _ in range(2)]
    expected = adjusted_rand_score(*clusterings)
    assert compute_adjusted_rand_index(*clusterings) == pytest.approx(expected)

"""The two algorithms of ``SequentialSampler`` against each other."""

import numpy as np
import pytest
from hypothesis import given

from repro import DPP
from repro.sampling.sequential import SequentialSampler
from tests.oracles.enumeration import seeds


@pytest.mark.parametrize("scale", [0.02, 1.0, 30.0])
@given(seeds)
def test_sample_by_low_rank_update_equals_sample_by_factorization(scale, seed):
    rng = np.random.default_rng(seed)
    B, C = rng.normal(size=(2, 40, 40)) * scale
    K = DPP.from_likelihood(B @ B.T + scale * (C - C.T)).marginal_kernel
    updating_sampler = SequentialSampler(K)
    factorizing_sampler = SequentialSampler(K)
    factorizing_sampler._reference = None
    assert updating_sampler._reference is not None
    samples = updating_sampler.sample(30, np.random.default_rng(seed))
    expected_samples = factorizing_sampler.sample(30, np.random.default_rng(seed))
    assert np.array_equal(samples.to_mask(40), expected_samples.to_mask(40))

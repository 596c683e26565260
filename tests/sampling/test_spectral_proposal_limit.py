"""The limit on the number of proposals in ``SpectralSampler``."""

import numpy as np
import pytest

from repro.sampling.spectral import SpectralSampler


def test_sample_raises_at_proposal_limit_for_linearly_dependent_eigenvectors():
    sampler = SpectralSampler(np.full((4, 2), 0.5), np.full(2, np.inf))
    with pytest.raises(ValueError, match="exceeded the limit"):
        sampler.sample(1, np.random.default_rng(0))

"""Extending a model with new items, for use as ``init``."""

import numpy as np
import pytest

import repro
from repro.learning.warm_start import add_missing_items
from tests.learning.selection.synthetic_data import create_clustered_baskets


@pytest.mark.parametrize("kernel", ["diagonal", "low-rank", "symmetric", "nonsymmetric"])
def test_add_missing_items_preserves_the_marginal_distribution(kernel):
    baskets = create_clustered_baskets().restrict([0, 1, 2, 10, 11])
    original_baskets = baskets.restrict([0, 2, 10, 11])
    model = repro.fit(original_baskets, 2, kernel, rng=0).model
    extended_model = add_missing_items(model, baskets)
    np.testing.assert_allclose(
        extended_model.restrict(original_baskets.items).log_prob(original_baskets),
        model.log_prob(original_baskets),
    )
    result = repro.fit(baskets, kernel=kernel, init=extended_model, rng=0)
    assert result.trace[-1] < result.trace[0]

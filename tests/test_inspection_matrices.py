"""The matrices of ``repro.inspection``: pairwise lifts, sign normalization and item order."""

import numpy as np
import pytest

import repro
from repro import inspection
from tests.oracles.enumeration import create_example


def test_compute_pair_lifts_matches_inclusion_probs():
    components = [create_example("nonsymmetric L", 4, 0)[0], create_example("factor", 4, 1)[0]]
    model = repro.Mixture(components, [0.4, 0.6])
    first_item, second_item = model.items[0], model.items[2]
    subsets = [[first_item, second_item], [first_item], [second_item]]
    joint_prob, first_prob, second_prob = model.inclusion_prob(subsets)
    expected = joint_prob / first_prob / second_prob
    assert inspection.compute_pair_lifts(model)[0, 2] == pytest.approx(expected)


def test_normalize_signs_is_invariant_to_sign_flips():
    L = create_example("L", 6, 0)[0].likelihood_kernel
    signs = np.array([1, -1, -1, 1, -1, 1])
    np.testing.assert_allclose(
        inspection.normalize_signs(L * np.outer(signs, signs)), inspection.normalize_signs(L)
    )


def test_compute_cluster_order_makes_clusters_contiguous():
    cluster_ids = np.array([0, 1, 0, 1, 0, 1])
    order = inspection.compute_cluster_order(1.0 * (cluster_ids == cluster_ids[:, None]))
    assert np.count_nonzero(np.diff(cluster_ids[order])) == 1

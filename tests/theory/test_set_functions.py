"""The processes of pseudo-Boolean, coverage and cut functions against enumeration."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from repro import theory
from tests.oracles.enumeration import assert_distribution, seeds
from tests.theory.distributions import create_random_distribution, enumerate_set_function


@settings(max_examples=25)
@given(st.integers(1, 6), seeds)
def test_pseudo_boolean_matches_enumeration(n, seed):
    distribution = create_random_distribution(n, np.random.default_rng(seed))
    coefficients = {term: 7 * prob for term, prob in distribution.items()}
    expected = enumerate_set_function(
        lambda subset: sum(a for term, a in coefficients.items() if set(term) <= set(subset)), n
    )
    assert_distribution(theory.pseudo_boolean(coefficients, range(n)), expected)


@settings(max_examples=25)
@given(st.integers(1, 6), st.booleans(), seeds)
def test_coverage_matches_enumeration(n, is_binary, seed):
    rng = np.random.default_rng(seed)
    p = (rng.random((n, 4)) < 0.6) * (1 if is_binary else rng.random((n, 4)))
    p[0, 0] = 1
    weights = rng.random(4)
    model = theory.coverage(p, weights)
    expected = enumerate_set_function(lambda subset: weights @ (1 - np.prod(1 - p[subset], 0)), n)
    assert len(model.components) == np.count_nonzero(p)
    assert_distribution(model, expected)


def test_coverage_aligns_a_series_of_weights_with_the_columns():
    probs = pd.DataFrame([[1, 0], [0, 1]], columns=["first", "second"])
    expected = pytest.approx(theory.coverage(probs, [1, 3]).item_probs())
    weights_by_name = pd.Series({"second": 3, "first": 1})
    assert theory.coverage(probs, weights_by_name).item_probs() == expected
    weights_by_index = pd.Series({1: 3, 0: 1})
    assert theory.coverage(probs.to_numpy(), weights_by_index).item_probs() == expected


@settings(max_examples=25)
@given(st.integers(2, 6), seeds)
def test_cut_of_weighted_graph_with_self_loops_matches_enumeration(n, seed):
    rng = np.random.default_rng(seed)
    adjacency = rng.random((n, n)) * (rng.random((n, n)) < 0.4)
    adjacency[0, 1] = 1
    adjacency += adjacency.T
    expected = enumerate_set_function(
        lambda subset: np.delete(adjacency[subset], subset, axis=1).sum(), n
    )
    assert_distribution(theory.cut(adjacency), expected)
    assert_distribution(theory.cut(sparse.csr_array(adjacency)), expected)


def test_cut_of_10_000_edges_samples_within_100_megabytes():
    ring_lattice = sparse.diags_array(
        [1.0] * 20, offsets=[*range(1, 11), *range(990, 1000)], shape=(1000, 1000)
    )
    theory.triangle().sample(1)  # load the compiled code before measuring memory
    tracemalloc.start()
    model = theory.cut(ring_lattice + ring_lattice.T)
    samples = model.sample(1000, rng=0)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(model.weights) == 10_000
    assert peak_bytes < 1e8
    assert np.mean(list(map(len, samples))) == pytest.approx(500, abs=3)


@pytest.mark.parametrize(
    ("create_model", "message"),
    [
        (lambda: theory.pseudo_boolean({(0,): 1, (0, 1): -1}, range(2)), "negative"),
        (lambda: theory.pseudo_boolean({(0,): 0}, range(2)), "zero on every subset"),
        (lambda: theory.pseudo_boolean({(i,): 1 for i in range(9000)}, range(9000)), "limit"),
        (lambda: theory.coverage([[2.0]], [1]), "probabilities"),
        (lambda: theory.coverage([[1.0]], [0]), "zero on every subset"),
        (lambda: theory.coverage(np.ones((1000, 100)), np.ones(100)), "limit"),
        (lambda: theory.cut(np.eye(3)), "zero on every subset"),
        (lambda: theory.cut([[0, 1], [0, 0]]), "symmetric"),
        (lambda: theory.cut([[0, -1], [-1, 0]]), "negative"),
        (lambda: theory.cut(np.ones((700, 700))), "limit"),
    ],
)
def test_pseudo_boolean_coverage_and_cut_reject_invalid_arguments(create_model, message):
    with pytest.raises(ValueError, match=message):
        create_model()

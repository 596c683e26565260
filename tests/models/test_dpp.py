"""The model constructors, and pandas objects, sparse matrices and vector columns as arguments."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from repro import DPP, Baskets, Mixture
from repro.data import matrices
from tests.oracles.enumeration import assert_distribution, enumerate_likelihood, seeds

FACTOR = np.array([[1, 0, 0], [1, 0.01, 0], [0, 1, 0]])
ITEM_VALUES = np.array([3.0, 2, 1])
parametrize_factor_constructors = pytest.mark.parametrize(
    "create_model", [DPP.from_embeddings, DPP.from_factor]
)


def assert_same_kernel(model, expected):
    order = [model.items.index(item) for item in expected.items]
    actual = model.likelihood_kernel[np.ix_(order, order)]
    np.testing.assert_allclose(actual, expected.likelihood_kernel, atol=1e-12)


def test_greedy_uses_the_quality_at_each_index_of_a_sorted_series():
    model = DPP.from_embeddings(pd.DataFrame(FACTOR), pd.Series(ITEM_VALUES).sort_values())
    assert model.greedy(2) == (0, 2)


@parametrize_factor_constructors
@pytest.mark.parametrize("index", [[0, 1, 2], [7, 8, 9], ["a", "b", "c"]])
@pytest.mark.parametrize("row_order", [[0, 1, 2], [1, 2, 0]])
@pytest.mark.parametrize("value_order", [[0, 1, 2], [2, 0, 1]])
def test_dpp_constructors_align_a_series_with_a_frame(create_model, index, row_order, value_order):
    frame = pd.DataFrame(FACTOR, index).iloc[row_order]
    series = pd.Series(ITEM_VALUES, index).iloc[value_order]
    expected = create_model(FACTOR, ITEM_VALUES, index)
    assert_same_kernel(create_model(frame, series), expected)
    assert_same_kernel(create_model(frame, series.to_dict()), expected)
    assert_same_kernel(create_model(frame, series, index[::-1]), expected)
    new_labels = np.array(["x", "y", "z"])
    relabeled_model = create_model(frame, series, new_labels[row_order])
    assert_same_kernel(relabeled_model, create_model(FACTOR, ITEM_VALUES, new_labels))


@parametrize_factor_constructors
def test_dpp_constructors_align_a_series_with_the_items_of_an_array(create_model):
    assert_same_kernel(
        create_model(FACTOR, pd.Series(ITEM_VALUES)[::-1]), create_model(FACTOR, ITEM_VALUES)
    )
    expected = create_model(FACTOR, ITEM_VALUES, "abc")
    labeled_series = pd.Series(ITEM_VALUES, [*"abc"])
    assert_same_kernel(create_model(FACTOR, labeled_series), expected)
    assert_same_kernel(create_model(FACTOR, labeled_series[::-1], "abc"), expected)
    assert_same_kernel(create_model(FACTOR, pd.Series(ITEM_VALUES), "abc"), expected)


@parametrize_factor_constructors
@pytest.mark.parametrize(
    ("row_index", "value_index", "message"),
    [
        ([0, 1, 2], [0, 1, 5], "aligned by label"),
        ([*"abc"], [0, 1, 2], "aligned by label"),
        ([0, 1, 2], [0, 1, 1], "must be unique"),
        ([0, 1, 2], [0, 1], "no value for item 2"),
    ],
)
def test_dpp_constructors_reject_an_index_that_does_not_match(
    create_model, row_index, value_index, message
):
    with pytest.raises(ValueError, match=message):
        create_model(pd.DataFrame(FACTOR, row_index), pd.Series(1.0, value_index))


@pytest.mark.parametrize("create_model", [DPP.from_likelihood, DPP.from_marginal])
def test_dpp_constructors_align_a_kernel_with_a_default_index(create_model):
    matrix = np.array([[0.5, 0.1, 0.0], [0.1, 0.3, 0.2], [0.0, 0.2, 0.6]])
    frame = pd.DataFrame(matrix)
    order = [2, 0, 1]
    for model in (
        create_model(frame, order),
        create_model(frame[order]),
        create_model(frame.loc[order]),
    ):
        assert_same_kernel(model, create_model(matrix))


def test_mixture_aligns_a_series_of_weights():
    components = [DPP.from_marginal([[0.1]]), DPP.from_marginal([[0.9]])]
    weights = pd.Series([0, 1, 1, 1]).value_counts(normalize=True)
    np.testing.assert_allclose(Mixture(components, weights).weights, [0.25, 0.75])
    labeled_mixture = Mixture(pd.Series(components, ["a", "b"]), pd.Series({"b": 0.75, "a": 0.25}))
    np.testing.assert_allclose(labeled_mixture.weights, [0.25, 0.75])


@parametrize_factor_constructors
@pytest.mark.parametrize(
    "convert_rows",
    [
        sparse.csr_array,
        sparse.coo_matrix,
        lambda rows: list(sparse.csr_array(rows)),
        lambda rows: pd.Series(list(rows))[::-1],
        lambda rows: pd.DataFrame({"embedding": rows.tolist()}),
        lambda rows: pl.Series(rows.tolist()),
        lambda rows: pl.DataFrame({"embedding": rows.tolist()}),
        lambda rows: pa.chunked_array([rows.tolist()]),
    ],
)
def test_dpp_constructors_accept_sparse_matrices_and_columns_of_vectors(create_model, convert_rows):
    assert_same_kernel(
        create_model(convert_rows(FACTOR), pd.Series(ITEM_VALUES)),
        create_model(FACTOR, ITEM_VALUES),
    )


def test_from_likelihood_accepts_a_sparse_matrix():
    kernel = np.diag([1.0, 0, 2])
    assert_same_kernel(DPP.from_likelihood(sparse.csr_array(kernel)), DPP.from_likelihood(kernel))


@pytest.mark.parametrize("second_row", [[1.0], None])
def test_from_embeddings_rejects_rows_of_unequal_length(second_row):
    with pytest.raises(ValueError, match="in row 1"):
        DPP.from_embeddings(pd.Series([[1.0, 2.0], second_row]))


def test_from_embeddings_limits_the_memory_of_the_nonzero_sparse_columns(monkeypatch):
    monkeypatch.setattr(matrices, "get_array_memory_limit", lambda: 1_000)
    assert DPP.from_embeddings(sparse.eye_array(3, 10**6)).greedy(3) == (0, 1, 2)
    with pytest.raises(ValueError, match="exceeds the limit"):
        DPP.from_embeddings(sparse.eye_array(100))


@pytest.mark.parametrize("sparse_type", [sparse.csr_array, sparse.csr_matrix])
def test_model_methods_accept_sparse_row_as_one_basket(sparse_type):
    matrix = sparse_type([[1, 0, 1], [0, 1, 0]])
    model = DPP.from_factor(FACTOR, ITEM_VALUES, "abc")
    expected = model.log_prob([["a", "c"], ["b"]])
    np.testing.assert_array_equal(model.log_prob(matrix[0]), expected[:1])
    np.testing.assert_array_equal(model.log_prob([matrix[0], matrix[1]]), expected)
    assert model.recommend({"order": matrix[0]})["item"].tolist() == ["b"]
    assert model.condition(include=matrix[0]).items == ("b",)
    assert list(Baskets(matrix[0])) == [(0, 2)]
    for invalid_subsets in [matrix[0], ["a"]], [["a"], matrix[0]]:
        with pytest.raises(ValueError, match="lists of labels"):
            model.log_prob(invalid_subsets)
    with pytest.raises(ValueError, match="2 columns"):
        model.condition(include=matrix[:, :2][0])


@given(st.integers(1, 6), st.integers(1, 8), seeds)
def test_from_embeddings_kernel_equals_quality_times_cosine_similarity(n, dimension, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, dimension))
    quality = rng.exponential(size=n)
    rows = quality[:, None] * X / np.linalg.norm(X, axis=1, keepdims=True)
    items = list("abcdef"[:n])
    assert_distribution(
        DPP.from_embeddings(X, quality, items), enumerate_likelihood(rows @ rows.T, items)
    )


@pytest.mark.parametrize(
    ("X", "quality", "message"),
    [
        ([[1.0, 0], [0, 0]], None, "row 1"),
        ([[1.0, 0], [np.nan, 0]], None, "row 1"),
        (np.eye(2), [1, -1], "numpy.exp"),
        (np.eye(2), [1], "1 entries"),
        ([1.0, 2.0], None, "2 dimension"),
    ],
)
def test_from_embeddings_rejects_invalid_rows_and_quality(X, quality, message):
    with pytest.raises(ValueError, match=message):
        DPP.from_embeddings(X, quality)


@pytest.mark.parametrize(
    "rows", [[[1, 1], [1, 1.0001]], [[1, 1e-9], [1, -1e-9]], [[1, 1], [1e-9, -1e-9]]]
)
def test_from_factor_keeps_small_singular_values_that_float32_resolves(rows):
    assert DPP.from_factor(np.array(rows, np.float32)).sample(1, k=2) == [(0, 1)]

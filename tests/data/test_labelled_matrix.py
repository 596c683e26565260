"""The axes of a DataFrame as item labels."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from repro import DPP, theory


@pytest.mark.parametrize("create_model", [DPP.from_likelihood, DPP.from_marginal, theory.cut])
def test_dpp_constructors_take_items_from_square_dataframe(create_model):
    matrix = np.array([[0.5, 0.1, 0.0], [0.1, 0.3, 0.2], [0.0, 0.2, 0.6]])
    frame = pd.DataFrame(matrix, [*"bca"], [*"bca"])
    subsets = [["a"], ["b", "c"], ["c"]]
    expected = create_model(matrix, "bca").log_prob(subsets)
    for variant in frame, frame[[*"abc"]], frame.reset_index(drop=True), pl.from_pandas(frame):
        assert create_model(variant).items == (*"bca",)
        np.testing.assert_allclose(create_model(variant).log_prob(subsets), expected)
    np.testing.assert_allclose(create_model(frame, "abc").log_prob(subsets), expected)
    assert create_model(frame, "xyz").items == (*"xyz",)
    with pytest.raises(ValueError, match="differ at 'z'"):
        create_model(frame.rename(columns={"a": "z"}))


def test_from_factor_takes_items_from_index_and_aligns_diagonal():
    factor = pd.DataFrame([[1.0], [2.0]], ["b", "a"])
    model = DPP.from_factor(factor, pd.Series({"a": 3.0, "b": 0.0}))
    assert model.items == ("b", "a")
    np.testing.assert_allclose(model.likelihood_kernel, [[1, 2], [2, 7]])

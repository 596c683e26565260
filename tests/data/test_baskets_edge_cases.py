"""``Baskets`` on duplicate items, unsorted items and invalid arguments."""

import numpy as np
import pandas as pd
import pytest

from repro import Baskets


def test_baskets_removes_duplicate_items():
    assert list(Baskets([["b", "a", "b"]])) == [("a", "b")]


def test_baskets_sorts_items_of_long_baskets():
    rows = [
        np.random.default_rng(size).integers(300, size=size).tolist() for size in range(0, 400, 7)
    ]
    assert list(Baskets(rows)) == [tuple(sorted(set(row))) for row in rows]


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: Baskets(np.eye(2)), "read_baskets"),
        (lambda: Baskets([["a", np.nan]]), "NaN"),
        (lambda: Baskets([["a", pd.NA]]), "NA"),
        (lambda: Baskets([[pd.NaT]]), "NA"),
        (lambda: Baskets([[["a"]]]), "item labels"),
        (lambda: Baskets([["a"], ["b"]]).split(2), "empty"),
    ],
)
def test_baskets_raises_value_error_for_invalid_argument(invalid_call, message):
    with pytest.raises(ValueError, match=message):
        invalid_call()

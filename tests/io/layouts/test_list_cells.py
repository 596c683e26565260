"""Cells that contain, or resemble, a list of items."""

import numpy as np
import pandas as pd
import pytest

from tests.io.basket_tables import AMBIGUOUS_TABLES, RANDOM_BASKETS, WORD_BASKETS, prepend_ids
from tests.io.reader_helpers import get_error_message, iter_interpretations, to_sets


def test_read_baskets_does_not_split_label_that_contains_comma(write_file):
    baskets = [*WORD_BASKETS, ["tea,green", "oat"]]
    path = write_file(AMBIGUOUS_TABLES["member and date"](baskets))
    assert next(iter_interpretations(path)) == to_sets(baskets)


@pytest.mark.parametrize("array_type", [pd.array, pd.Series, pd.Categorical, pd.Index, np.array])
def test_read_baskets_rejects_printed_pandas_and_numpy_arrays(write_file, array_type):
    rows = prepend_ids([repr(array_type(basket))] for basket in RANDOM_BASKETS)
    message = get_error_message(write_file([["order", "items"], *rows]))
    assert "printed pandas or NumPy array" in message and "Pass" not in message

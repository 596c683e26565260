"""The option ``fill_down``."""

import pandas as pd

from repro import read_baskets
from tests.io.reader_helpers import read_sets


def test_fill_down_continues_across_blank_rows_and_repeated_headers(write_file):
    header = ["order", "item"]
    path = write_file([header, ["1", "a"], [], header, ["", "b"], ["2", "a"], ["", "c"]])
    baskets = read_baskets(path, fill_down=True)
    assert list(baskets) == [("a", "b"), ("a", "c")] and baskets.ids == ("1", "2")


def test_fill_down_fills_each_key_column_and_the_count():
    columns = {"who": ["x", None, None, "y"], "day": [1, None, 2, 1], "n": [2, None, 1, 1]}
    frame = pd.DataFrame(columns | {"item": list("abca")})
    basket_sets = read_sets(frame, basket_column=["who", "day"], count_column="n", fill_down=True)
    assert basket_sets == [{"a", "b"}, {"a", "b"}, {"c"}, {"a"}]


def test_fill_down_merges_the_rows_of_a_matrix(write_file):
    path = write_file([["order", "a", "b"], [71, 1, 0], ["", 0, 1], [72, 0, 1]])
    assert read_sets(path, fill_down=True) == [{"a", "b"}, {"b"}]

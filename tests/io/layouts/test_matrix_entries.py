"""The cells of a matrix: ``present_value``, quantities and column names."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from repro import read_baskets
from tests.io.basket_tables import (
    RANDOM_BASKETS,
    RANDOM_ITEMS,
    RANDOM_SETS,
    RANDOM_SUMMARY,
    list_items,
    prepend_ids,
    to_matrix_rows,
)
from tests.io.reader_helpers import (
    get_error_message,
    get_suggested_options,
    iter_interpretations,
    parse_suggestions,
    read_sets,
)


def test_present_value_keeps_an_item_that_is_never_present_and_rejects_notes():
    frame = pd.DataFrame({"a": ["da", "ne"], "b": ["ne", "ne"], "note": ["late", "paid"]})
    assert get_suggested_options(frame, present_value="da") == [{"ignore_columns": ["note"]}]
    assert read_baskets(frame, present_value="da", ignore_columns="note").items == ("a", "b")


def test_present_value_rejects_a_third_value_unless_it_is_missing(write_file):
    path = write_file([["a", "b"], ["da", "ne"], ["ne", "daa"], ["ne", "da"]])
    assert "row 3 contains 'daa'" in get_error_message(path, present_value="da")
    assert list(iter_interpretations(path, present_value="da")) == [[{"a"}, set(), {"b"}]]


def test_present_value_zero_selects_the_zeros_of_a_sparse_frame():
    frame = pd.DataFrame({"a": [0, 1, 0], "b": [1, 0, 0]}).astype(pd.SparseDtype(int, 0))
    assert read_sets(frame, present_value=0) == [{"a"}, {"b"}, {"a", "b"}]


@pytest.mark.parametrize("negative_cell", ["−2", "(2.50)", "2-", "-1,200.00"])
@pytest.mark.parametrize("positive_cell", ["1 200", "1,200.50", "1.200,50"])
def test_matrix_layout_reads_spreadsheet_number_formats(write_file, positive_cell, negative_cell):
    path = write_file([["order", "a", "b"], [71, positive_cell, negative_cell], [72, 0, 3]])
    assert read_sets(path, layout="matrix") == [{"a"}, {"b"}]


def test_read_baskets_reports_duplicate_column_and_keeps_ignored_columns(write_file):
    rows = [[*row, 0, "paid"] for row in to_matrix_rows(RANDOM_BASKETS)]
    path = write_file([[*RANDOM_ITEMS, "bun", "status"], *rows])
    assert "column 8, a second 'bun'" in get_error_message(path)
    assert list(iter_interpretations(path)) == [RANDOM_SETS]
    assert "got 'bun' for columns 2 and 8" in get_error_message(path, ignore_columns="status")
    assert list(iter_interpretations(path, ignore_columns="status")) == [RANDOM_SETS]


def test_read_baskets_treats_negative_quantities_as_absent(write_file):
    quantities = np.array(to_matrix_rows(RANDOM_BASKETS, 3.0, 0.0))
    quantities[0, np.argmin(quantities[0])] = -2
    path = write_file([["invoice", *RANDOM_ITEMS], *prepend_ids(quantities.tolist())])
    assert parse_suggestions(get_error_message(path)) == [({"layout": "matrix"}, RANDOM_SUMMARY)]
    assert read_sets(path, layout="matrix") == RANDOM_SETS
    for matrix in quantities, sparse.csr_array(quantities):
        assert list(iter_interpretations(matrix, items=list_items(RANDOM_BASKETS))) == [RANDOM_SETS]

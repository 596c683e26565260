"""Item names from a column that the layout does not otherwise use."""

import pandas as pd
import pytest

import repro


@pytest.mark.parametrize(
    ("column_name", "values", "expected_names"),
    [
        ("Description", ["Tea", "Jam", "Tea", "Jam"], {"t": "Tea", "j": "Jam"}),
        ("Description", ["ring Ann", "ring Ann", "for Bo", "for Bo"], {}),
        ("Description", ["food"] * 4, {}),
        ("Name", ["Tea", "Jam", "Tea", "Jam"], {}),
    ],
)
def test_read_baskets_takes_names_only_from_item_description_column(
    column_name, values, expected_names
):
    frame = pd.DataFrame({"order": [1, 1, 2, 2], "sku": ["t", "j"] * 2, column_name: values})
    assert repro.read_baskets(frame).names == expected_names
    assert repro.read_baskets(frame, ignore_columns=[column_name]).names == {}

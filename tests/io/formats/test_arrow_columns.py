"""Columns with Arrow types keep their labels exactly."""

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

from repro import read_baskets
from tests.io.reader_helpers import read_sets

FIRST_CODE, SECOND_CODE = 2**53, 2**53 + 1  # equal as float64


@pytest.mark.parametrize("write_table_file", [parquet.write_table, feather.write_feather])
@pytest.mark.parametrize(
    "binary_type", [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(4)], ids=str
)
def test_read_baskets_decodes_binary_columns(tmp_path, write_table_file, binary_type):
    path = tmp_path / ("b.parquet" if write_table_file is parquet.write_table else "b.arrow")
    labels = ["thé".encode(), b"figs"]
    write_table_file(pa.table({"order": [b"a", b"b"], "item": pa.array(labels, binary_type)}), path)
    baskets = read_baskets(path)
    assert list(baskets) == [("thé",), ("figs",)] and baskets.ids == ("a", "b")
    write_table_file(pa.table({"items": pa.array([labels, None], pa.list_(binary_type))}), path)
    assert read_sets(path) == [{"thé", "figs"}, set()]


def build_sources(table, directory):
    """Return the table in each container, with the type that its integer labels should get."""
    parquet.write_table(table, directory / "b.parquet")
    feather.write_feather(table, directory / "b.arrow")
    frames = [table, table.to_pandas(types_mapper=pd.ArrowDtype), pl.from_arrow(table)]
    return [(frame, int) for frame in frames] + [(path, str) for path in directory.iterdir()]


@pytest.mark.parametrize("null_encoding", [None, "mask", "encode"])
def test_read_baskets_keeps_large_integers_in_column_with_nulls(tmp_path, null_encoding):
    codes = pa.array([FIRST_CODE, None, SECOND_CODE])
    codes = codes.dictionary_encode(null_encoding) if null_encoding else codes
    table = pa.table({"order": [1, 1, 2], "item": codes})
    # Parquet cannot store a null in a dictionary.
    sources = [(table, int)] if null_encoding == "encode" else build_sources(table, tmp_path)
    for source, label_type in sources:
        expected = [{label_type(FIRST_CODE)}, {label_type(SECOND_CODE)}]
        assert read_sets(source, drop_incomplete=True) == expected


@pytest.mark.parametrize("element_type", [pa.int64(), pa.dictionary(pa.int32(), pa.int64())])
def test_read_baskets_keeps_large_integers_in_lists_with_nulls(tmp_path, element_type):
    lists = pa.array([[FIRST_CODE, None], [SECOND_CODE], None], pa.list_(element_type))
    for source, label_type in build_sources(pa.table({"items": lists}), tmp_path):
        assert read_sets(source) == [{label_type(FIRST_CODE)}, {label_type(SECOND_CODE)}, set()]


@pytest.mark.parametrize("dtype", ["category", "Int64", object])
def test_read_baskets_keeps_large_integers_in_pandas_columns_with_nulls(dtype):
    rows = [[FIRST_CODE, SECOND_CODE], [SECOND_CODE, None], [None, FIRST_CODE]]
    frame = pd.DataFrame(rows, columns=["item 1", "item 2"], dtype=object).astype(dtype)
    assert read_sets(frame) == [{FIRST_CODE, SECOND_CODE}, {SECOND_CODE}, {FIRST_CODE}]


def test_read_baskets_ignores_unused_column_of_extension_type(tmp_path):
    frame = pd.DataFrame({"order": [1, 2], "item": ["tea", "jam"]})
    frame.assign(month=pd.period_range("2030", periods=2, freq="M")).to_feather(
        tmp_path / "b.arrow"
    )
    assert read_sets(tmp_path / "b.arrow") == [{"tea"}, {"jam"}]

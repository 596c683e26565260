"""Parquet files and partitioned directories keep every column and label."""

import uuid

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

from repro import read_baskets
from tests.io.reader_helpers import read_sets

LARGE_CODE = 2**53 + 1  # not representable as float64


def write_parquet_files(directory, columns_by_file):
    for name, columns in columns_by_file.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        parquet.write_table(pa.table(columns), directory / name)


def test_read_baskets_keeps_column_added_by_later_parquet_file(tmp_path):
    first_columns = {"order": [1, 2], "tea": [1, 0], "jam": [1, 1]}
    second_columns = {"order": [3, 4], "figs": [1, 0], "tea": [0, 1]}
    write_parquet_files(tmp_path, {"0.parquet": first_columns, "1.parquet": second_columns})
    assert read_sets(tmp_path) == [{"tea", "jam"}, {"jam"}, {"figs"}, {"tea"}]


@pytest.mark.parametrize(
    ("first_column", "second_column", "expected"),
    [
        (pa.array([7]), pa.array(["007"]), ["7", "007"]),
        (pa.array([7], pa.int8()), pa.array([LARGE_CODE]), ["7", str(LARGE_CODE)]),
        (pa.array(["tea"]).dictionary_encode(), pa.array(["jam"]), ["tea", "jam"]),
        (pa.array([b"tea"]), pa.array(["jam"]), ["tea", "jam"]),
    ],
)
def test_read_baskets_unifies_column_types_of_parquet_files(
    tmp_path, first_column, second_column, expected
):
    columns_by_file = {
        "0.parquet": {"order": [1], "item": first_column},
        "1.parquet": {"order": [2], "item": second_column},
    }
    write_parquet_files(tmp_path, columns_by_file)
    assert read_sets(tmp_path) == [{label} for label in expected]


def test_read_baskets_ignores_pandas_index_of_later_parquet_file(tmp_path):
    frame = pd.DataFrame({"tea": [1, 0, 1, 0], "jam": [0, 1, 1, 1]})
    frame.iloc[:1].to_parquet(tmp_path / "0.parquet")
    frame.iloc[[3, 1, 2]].to_parquet(tmp_path / "1.parquet")
    assert read_sets(tmp_path) == [{"tea"}, {"jam"}, {"jam"}, {"tea", "jam"}]


def test_read_baskets_keeps_partition_values_as_text(tmp_path):
    directory = tmp_path / "item=outside"
    columns_by_file = {"item=007/0.parquet": {"order": [1, 2]}, "item=7/0.parquet": {"order": [2]}}
    write_parquet_files(directory, columns_by_file)
    assert read_sets(directory) == [{"007"}, {"007", "7"}]


@pytest.mark.parametrize("shops", [["a", None], [None, None]])
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_read_baskets_accepts_null_partition_value(tmp_path, shops, library):
    table = pa.table({"order": [1, 2], "item": ["tea", "jam"], "shop": pa.array(shops, "string")})
    if library == "pandas":
        table.to_pandas().to_parquet(tmp_path, partition_cols=["shop"])
    else:
        pl.from_arrow(table).write_parquet(tmp_path, partition_by="shop")
    assert sorted(read_baskets(tmp_path)) == [("jam",), ("tea",)]


def test_read_baskets_treats_null_item_partition_as_blank(tmp_path):
    null_partition_path = "item=__HIVE_DEFAULT_PARTITION__/0.parquet"
    write_parquet_files(
        tmp_path, {"item=007/0.parquet": {"order": [1]}, null_partition_path: {"order": [1]}}
    )
    assert read_sets(tmp_path, drop_incomplete=True) == [{"007"}]


def test_read_baskets_decodes_binary_with_encoding_and_uuids_as_hexadecimal(tmp_path):
    order_id = uuid.UUID(int=2**128 - 1)
    items = pa.array(["绿茶".encode("gbk")]).dictionary_encode()
    write_parquet_files(tmp_path, {"0.parquet": {"order": [order_id.bytes], "item": items}})
    baskets = read_baskets(tmp_path / "0.parquet", encoding="gbk")
    assert list(baskets) == [("绿茶",)] and baskets.ids == (order_id.hex,)

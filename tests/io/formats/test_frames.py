"""pandas, polars and Arrow frames."""

import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from repro import read_baskets
from tests.io.basket_tables import CODE_BASKETS, WORD_BASKETS, pad_rows, prepend_ids, to_long_rows
from tests.io.reader_helpers import read_sets, to_sets


@pytest.mark.parametrize("container_type", [list, set, np.array, tuple])
def test_read_baskets_reads_frame_column_of_lists(tmp_path, container_type):
    baskets = [*WORD_BASKETS, []]
    frame = pd.DataFrame({"order": range(5, 14), "bought": list(map(container_type, baskets))})
    assert read_sets(frame.rename(columns={"bought": "items"})) == to_sets(baskets)
    if container_type is list:
        frame.to_parquet(tmp_path / "b.parquet")
        for source in frame, pl.from_pandas(frame), pa.table(frame), tmp_path / "b.parquet":
            actual_baskets = read_baskets(source)
            assert (
                to_sets(actual_baskets) == to_sets(baskets) and str(actual_baskets.ids[-1]) == "13"
            )


def test_read_baskets_reads_ids_from_index_and_partitioned_directory(tmp_path):
    frame = pd.DataFrame(to_long_rows(WORD_BASKETS), columns=["order", "sku"])
    frame.set_index("order").to_parquet(tmp_path / "b.parquet")
    frame.assign(part=frame.order > "7004").to_parquet(tmp_path / "all", partition_cols=["part"])
    one_hot_frame = pd.get_dummies(frame.set_index("order").sku)
    for source in tmp_path / "b.parquet", tmp_path / "all", frame.set_index("order"), one_hot_frame:
        actual_baskets = read_baskets(source)
        assert to_sets(actual_baskets) == to_sets(WORD_BASKETS) and actual_baskets.ids[:2] == (
            "7001",
            "7002",
        )
    shuffled_frame = frame.sample(frac=1, random_state=0)
    assert sorted(read_baskets(shuffled_frame, 1, 2)) == sorted(read_baskets(frame))


def test_read_baskets_keeps_integer_labels_and_excludes_ids_in_padded_frames(tmp_path):
    integer_baskets = [list(map(int, basket)) for basket in CODE_BASKETS]
    assert set(map(type, read_baskets(pd.DataFrame(pad_rows(integer_baskets, None))).items)) == {
        int
    }
    frame = pd.DataFrame(prepend_ids(pad_rows(WORD_BASKETS, None)), columns=[*"wxyz"])
    frame.to_parquet(tmp_path / "b.parquet")
    for source in frame, tmp_path / "b.parquet":
        assert read_sets(source, layout="lines", basket_column=1) == to_sets(WORD_BASKETS)


def test_read_baskets_keeps_sparse_frame_sparse():
    matrix = sparse.random_array((20_000, 500), density=0.002, rng=0) > 0
    frame = pd.DataFrame.sparse.from_spmatrix(matrix.astype(int))
    expected = list(read_baskets(matrix))
    tracemalloc.start()
    actual_baskets = read_baskets(frame)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert list(actual_baskets) == expected and peak_bytes < 20_000 * 500 / 2

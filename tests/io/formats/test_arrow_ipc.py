"""Arrow files and streams."""

import polars as pl
import pyarrow as pa
import pytest

from repro import read_baskets
from tests.io.reader_helpers import read_sets


@pytest.mark.parametrize("compression", ["uncompressed", "lz4", "zstd"])
@pytest.mark.parametrize("label_type", [pl.String, pl.Categorical, pl.Binary])
@pytest.mark.parametrize("method", ["write_ipc", "write_ipc_stream"])
def test_read_baskets_reads_polars_ipc(tmp_path, method, label_type, compression):
    path = tmp_path / "b.arrow"
    lists = pl.DataFrame({"order": [1, 2], "items": [["tea", "jam"], ["tea"]]})
    lists = lists.cast({"items": pl.List(label_type)})
    for frame in lists, lists.explode("items", empty_as_null=False).rename({"items": "item"}):
        getattr(frame, method)(path, compression=compression)
        assert read_sets(path) == [{"tea", "jam"}, {"tea"}]


@pytest.mark.parametrize("name", ["b.arrow", "b.arrows", "b.ipc"])
@pytest.mark.parametrize("create_writer", [pa.ipc.new_stream, pa.ipc.new_file])
def test_read_baskets_reads_all_ipc_batches_and_rejects_truncation(tmp_path, name, create_writer):
    path, table = tmp_path / name, pa.table({"order": [1, 1, 2], "item": ["tea", "jam", "tea"]})
    with create_writer(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=1)
    assert read_sets(path) == [{"tea", "jam"}, {"tea"}]
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="truncated"):
        read_baskets(path)

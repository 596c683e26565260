"""One table gives the same baskets in every file format and frame type."""

import polars as pl
import pyarrow as pa
import pytest

from tests.io.basket_tables import ALL_TABLES, AMBIGUOUS_TABLES, WORD_BASKETS, to_frame
from tests.io.reader_helpers import iter_interpretations, to_sets

TABLE_NAMES_WITH_HEADER = [
    *[
        "pandas",
        "R",
        "long",
        "long with unused column",
        "Python lists",
        "matrix with ids",
        "check marks",
    ],
    *["one-hot", "member and date", "incomplete rows", "commas in a cell", "counts"],
]
FRAME_WRITERS = {
    "b.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "b.parquet": lambda frame, path: frame.to_parquet(path),
    "b.feather": lambda frame, path: frame.to_feather(path),
    "records.json": lambda frame, path: frame.to_json(path, orient="records", indent=2),
    "split.json": lambda frame, path: frame.to_json(path, orient="split"),
    "b.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
}


@pytest.mark.parametrize("table_name", TABLE_NAMES_WITH_HEADER)
def test_read_baskets_gives_same_baskets_for_each_format_and_frame_type(tmp_path, table_name):
    frame = to_frame(ALL_TABLES[table_name](WORD_BASKETS))
    sources = {"pandas": frame, "polars": pl.from_pandas(frame), "Arrow": pa.table(frame)}
    for name, write_frame in FRAME_WRITERS.items():
        sources[name] = tmp_path / name
        write_frame(frame, sources[name])
    for name, source in sources.items():
        results = list(iter_interpretations(source))
        assert to_sets(WORD_BASKETS) in results, name
        assert table_name in AMBIGUOUS_TABLES or len(results) == 1, name

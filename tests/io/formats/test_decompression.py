"""Compressed files and ZIP archives."""

import bz2
import gzip
import lzma
import zipfile

import pyarrow as pa
import pytest

from repro import read_baskets
from tests.io.basket_tables import WORD_BASKETS, format_csv
from tests.io.reader_helpers import read_sets, to_sets


def write_zip(path, data):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("export/b.csv", data)
        archive.writestr("__MACOSX/export/._b.csv", b"\0")


COMPRESSED_FILE_WRITERS = {
    "b.csv.gz": lambda path, data: path.write_bytes(gzip.compress(data)),
    "b.CSV.bz2": lambda path, data: path.write_bytes(bz2.compress(data)),
    "b.csv.xz": lambda path, data: path.write_bytes(lzma.compress(data)),
    "b.csv.zst": lambda path, data: path.write_bytes(pa.compress(data, "zstd", asbytes=True)),
    "b.zip": write_zip,
}


@pytest.mark.parametrize("name", COMPRESSED_FILE_WRITERS)
def test_read_baskets_decompresses_file_and_rejects_truncation(tmp_path, name):
    path = tmp_path / name
    COMPRESSED_FILE_WRITERS[name](path, format_csv(WORD_BASKETS * 20).encode())
    assert read_sets(path) == to_sets(WORD_BASKETS * 20)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match="truncated"):
        read_baskets(path)

"""A small file that would expand to gigabytes is rejected before the memory is allocated."""

import io
import json
import os
import struct
import subprocess
import sys
import zipfile
from compression import bz2, gzip, lzma, zstd
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import feather, parquet
from scipy import sparse

import repro
from repro.io import size_limits
from repro.io.formats import decompression

MODEL_FIXTURE_PATH = Path(__file__).parents[1] / "fixtures" / "version-1.npz"
BLOCK_BYTES = 10**7
COMPRESSORS = {"gz": gzip.compress, "bz2": bz2.compress, "xz": lzma.compress, "zst": zstd.compress}
# The memory limit is half the size limit, so a reader that fills a buffer of that size fails too.
MEMORY_LIMITED_READER_SCRIPT = """
import json, resource, sys
import pandas, psutil, pyarrow.dataset, scipy.io
from repro import load, read_baskets

memory_limit_bytes = psutil.Process().memory_info().data + 10**9
resource.setrlimit(resource.RLIMIT_DATA, (memory_limit_bytes, memory_limit_bytes))
messages = {}
for path in sys.argv[1:]:
    try:
        (load if path.endswith(".model") else read_baskets)(path)
    except (ValueError, MemoryError) as error:
        messages[path] = f"{type(error).__name__}: {error}"
print(json.dumps(messages))
"""


def write_concatenated_streams(path):
    """Write 9 GB of zeros, or 2.1 GB for gzip, whose ratio of 1,000 would make a larger file."""
    block = COMPRESSORS[path.suffix[1:]](bytes(BLOCK_BYTES))
    path.write_bytes(block * (210 if path.suffix == ".gz" else 900))


def append_member(path, name, declared_bytes):
    """Append a member whose directory entry declares ``declared_bytes``."""
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, bytes(1000))
        archive.getinfo(name).file_size = declared_bytes


def build_npy_header(shape):
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    return header.getvalue()


def write_model_with_unused_member(path):
    path.write_bytes(MODEL_FIXTURE_PATH.read_bytes())
    with (
        zipfile.ZipFile(path, "a", zipfile.ZIP_ZSTANDARD) as archive,
        archive.open("unused.npy", "w", force_zip64=True) as member,
    ):
        member.write(build_npy_header((400 * BLOCK_BYTES // 8,)))
        for _ in range(400):
            member.write(bytes(BLOCK_BYTES))


def write_npz_with_shape(path, shape=(10**6, 10**6)):
    with zipfile.ZipFile(path, "w") as archive:
        for name in "format.npy", "format_version.npy":
            archive.writestr(name, build_npy_header(shape))


def write_workbook(path):
    pd.DataFrame({"order": [1], "item": ["tea"]}).to_excel(path)
    append_member(path, "xl/worksheets/sheet2.xml", 4 * 10**9)


def write_nested_zip(path):
    inner_path = path.with_name("inner.csv.zst")
    write_concatenated_streams(inner_path)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(inner_path, inner_path.name)


def write_parquet_directory(path):
    """Write run-length encoded files that exceed the limit only together."""
    path.mkdir()
    parquet.write_table(pa.table({"item": np.zeros(10**7, np.int64)}), path / "0.parquet")
    for number in range(1, 30):
        (path / f"{number}.parquet").write_bytes((path / "0.parquet").read_bytes())


def write_arrow(path):
    """Write one buffer that declares 4 GB: a batch's values, or a dictionary's."""
    column = pa.array(["x" * 77_777])
    column = column.dictionary_encode() if "dictionary" in path.name else column
    table = pa.table({"item": column})
    options = pa.ipc.IpcWriteOptions(compression="zstd")
    create_writer = pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file
    with create_writer(path, table.schema, options=options) as writer:
        writer.write_table(table)
    actual_length = struct.pack("<q", 77_777)
    declared_length = struct.pack("<q", 4 * 10**9)
    path.write_bytes(path.read_bytes().replace(actual_length, declared_length))


def write_matrix_market(path, layout, size_line):
    path.write_text(f"%%MatrixMarket matrix {layout} real general\n{size_line}\n")


def write_large_parquet_string(path):
    table = pa.table({"item": ["x" * 3 * BLOCK_BYTES]})
    options = {"compression": "zstd", "use_dictionary": False, "write_statistics": False}
    with parquet.ParquetWriter(path, table.schema, **options) as writer:
        for _ in range(70):
            writer.write_table(table)


OVERSIZED_FILES = {
    **{f"b.csv.{suffix}": write_concatenated_streams for suffix in COMPRESSORS},
    "b.zip": lambda path: append_member(path, "b.csv", 4 * 10**9),
    "nested.zip": write_nested_zip,
    "b.xlsx": write_workbook,
    "b.parquet": write_large_parquet_string,
    "partitions": write_parquet_directory,
    "b.arrow": write_arrow,
    "b.arrows": write_arrow,
    "dictionary.arrow": write_arrow,
    "b.npy": lambda path: path.write_bytes(build_npy_header((10**6, 10**6))),
    "header.npz": write_npz_with_shape,
    "shape.npz": lambda path: sparse.save_npz(path, sparse.coo_array((10**9, 3))),
    "entries.mtx": lambda path: write_matrix_market(path, "coordinate", "9 9 1000000000"),
    "shape.mtx": lambda path: write_matrix_market(path, "coordinate", "9 1000000000 0"),
    "dense.mtx": lambda path: write_matrix_market(path, "array", "100000 100000"),
    "unused_member.model": write_model_with_unused_member,
    "header.model": write_npz_with_shape,
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
def test_readers_reject_oversized_files_under_memory_limit(tmp_path):
    """One subprocess reads all files, because its imports take longer than the checks."""
    for name, write_oversized_file in OVERSIZED_FILES.items():
        write_oversized_file(tmp_path / name)
    paths = [str(tmp_path / name) for name in OVERSIZED_FILES]
    environment = os.environ | {"ARROW_DEFAULT_MEMORY_POOL": "system"}  # reserves no arena
    command = [sys.executable, "-c", MEMORY_LIMITED_READER_SCRIPT, *paths]
    messages = json.loads(subprocess.check_output(command, env=environment))
    for path in paths:
        assert "exceeds the size limit of 2,000,000,000 bytes" in messages[path], messages[path]


@pytest.fixture
def small_limit(monkeypatch):
    monkeypatch.setattr(size_limits, "BASE_LIMIT_BYTES", 100_000)
    monkeypatch.setattr(decompression, "_SINGLE_PASS_BYTES", 1000)


@pytest.mark.usefixtures("small_limit")
@pytest.mark.parametrize("suffix", COMPRESSORS)
def test_read_baskets_accepts_exactly_the_limit(tmp_path, suffix):
    path = tmp_path / f"b.csv.{suffix}"
    text = b"order,sku\n" + b"1,tea\n" * 16_664 + b"2,jam\n"
    path.write_bytes(COMPRESSORS[suffix](text))
    assert len(text) == 100_000 and list(repro.read_baskets(path)) == [("tea",), ("jam",)]
    path.write_bytes(COMPRESSORS[suffix](text + b"\n"))
    with pytest.raises(ValueError, match="size limit of 100,000 bytes"):
        repro.read_baskets(path)


@pytest.mark.usefixtures("small_limit")
def test_readers_accept_large_files_with_typical_compression_ratio(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"order": np.arange(30_000), "item": rng.integers(99, size=30_000)})
    frame.to_csv(tmp_path / "b.csv.gz", index=False)
    frame.to_parquet(tmp_path / "b.parquet")
    feather.write_feather(frame, tmp_path / "b.feather")
    for path in tmp_path.iterdir():
        assert len(repro.read_baskets(path)) == 30_000
    repro.save(repro.DPP.from_factor(rng.normal(size=(2000, 20))), tmp_path / "model.npz")
    assert len(repro.load(tmp_path / "model.npz").items) == 2000


@pytest.mark.usefixtures("small_limit")
def test_save_rejects_model_over_limit_and_keeps_existing_file(tmp_path):
    path = tmp_path / "model.npz"
    path.write_bytes(b"existing content")
    with pytest.raises(ValueError, match=r"cannot save .*model\.npz.*exceeds the size limit"):
        repro.save(repro.DPP.from_likelihood(np.eye(400) + 1), path)
    assert path.read_bytes() == b"existing content" and list(tmp_path.iterdir()) == [path]


def test_load_rejects_shape_larger_than_its_member(tmp_path):
    write_npz_with_shape(tmp_path / "model.npz", shape=(10**8,))
    with pytest.raises(ValueError, match="needs 800,000,000 bytes, but only 128 are stored"):
        repro.load(tmp_path / "model.npz")


@pytest.mark.parametrize("name", ["b.zip", "b.xlsx"])
def test_read_baskets_rejects_member_larger_than_declared(tmp_path, name):
    if name == "b.xlsx":
        pd.DataFrame({"order": [1], "item": ["tea"]}).to_excel(tmp_path / name)
    append_member(tmp_path / name, "b.csv", declared_bytes=10)
    with pytest.raises(ValueError, match=r"CRC|checksum"):
        repro.read_baskets(tmp_path / name)

"""Dispatch from a file's suffix to the reader of its format."""

from collections.abc import Callable
from pathlib import Path

from repro.data.errors import ReadingError
from repro.io.formats.decompression import FileContent, read_content
from repro.io.formats.json_formats import read_json
from repro.io.formats.table import Table
from repro.io.formats.text import ENCODING_REMEDY, read_text
from repro.io.formats.unsupported_formats import check_suffix_supported
from repro.io.formats.workbooks import read_workbook
from repro.io.options import ReadOptions
from repro.io.size_limits import SizeLimitError
lazy from repro.io.formats.arrow_ipc import read_arrow_ipc
lazy from repro.io.formats.matrices import read_matrix
lazy from repro.io.formats.parquet import read_parquet, read_parquet_directory

_PARQUET_SUFFIXES = ".parquet", ".pq"
_ARROW_SUFFIXES = ".feather", ".arrow", ".arrows", ".ipc"
_MATRIX_SUFFIXES = ".mtx", ".npy", ".npz"
_WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"
_JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
# The cells of these formats may have types other than str.
TYPED_SUFFIXES = _PARQUET_SUFFIXES + _ARROW_SUFFIXES + _MATRIX_SUFFIXES


def read_file_table(path: Path, options: ReadOptions) -> Table:
    """Read the file or Parquet directory ``path`` as a table."""
    try:
        if path.is_dir():
            suffix = ".parquet"
            table = read_parquet_directory(path, options)
        else:
            content = read_content(path)
            suffix = content.suffix
            check_suffix_supported(suffix)
            table = _get_reader(suffix)(content, options)
    except UnicodeError as error:
        raise ReadingError(
            f"expected text in encoding {options.encoding!r}, got undecodable bytes ({error}); "
            f"{ENCODING_REMEDY}"
        ) from None
    except SizeLimitError as error:
        raise ReadingError(
            f"{error}. If you trust the file, decompress it first, or load it yourself and pass "
            "the frame or matrix to repro.read_baskets"
        ) from None
    table.suffix = suffix
    return table


def _get_reader(suffix: str) -> Callable[[FileContent, ReadOptions], Table]:
    # A dict of the readers would import pandas, Arrow and SciPy for every file.
    if suffix in _PARQUET_SUFFIXES:
        return read_parquet
    if suffix in _ARROW_SUFFIXES:
        return read_arrow_ipc
    if suffix in _MATRIX_SUFFIXES:
        return read_matrix
    if suffix in _WORKBOOK_SUFFIXES:
        return read_workbook
    if suffix in _JSON_SUFFIXES:
        return read_json
    return read_text

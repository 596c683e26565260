"""Parquet files, and directories of them with Hive partitions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
from pyarrow import dataset, parquet

from repro.data.errors import ReadingError
from repro.io.formats.decompression import FileContent
from repro.io.formats.frames import read_frame_table
from repro.io.formats.table import Table
from repro.io.options import ReadOptions
from repro.io.size_limits import SizeLimit

# Bytes per decoded value, by physical type. The other types take 8 for a number or an offset.
_BYTES_PER_VALUE = {"BOOLEAN": 1, "INT32": 4, "FLOAT": 4}
_PANDAS_INDEX_PREFIX = "__index_level_"


def read_parquet(content: FileContent, options: ReadOptions) -> Table:
    try:
        file = parquet.ParquetFile(pa.BufferReader(content.data))
        content.size_limit.check_size(_estimate_decoded_bytes(file.metadata))
        return read_frame_table(file.read(), options.encoding)
    except (pa.ArrowException, OSError) as error:
        raise ReadingError(
            f"expected a Parquet file, got truncated or invalid data ({error})"
        ) from None


def read_parquet_directory(directory: Path, options: ReadOptions) -> Table:
    """Read all files as one table. A column that a file lacks is null in that file's rows."""
    entries = chain(directory.glob("*.parquet"), directory.glob("*.pq"), directory.glob("*=*"))
    if directory.suffix.lower() not in (".parquet", ".pq") and not any(entries):
        raise ReadingError(
            "path must be a file or a directory of Parquet files, got a directory with no "
            "*.parquet, *.pq or key=value entries"
        )
    try:
        return read_frame_table(_read_dataset(directory.resolve()), options.encoding)
    except (pa.ArrowException, OSError) as error:
        raise ReadingError(
            f"expected only Parquet files in the directory, got a truncated or invalid file "
            f"({error})"
        ) from None


def _read_dataset(directory: Path) -> pa.Table:
    fragments = list(dataset.dataset(directory, format="parquet").get_fragments())
    paths = [Path(fragment.path) for fragment in fragments]
    limit = SizeLimit(sum(path.stat().st_size for path in paths))
    limit.check_size(sum(_estimate_decoded_bytes(fragment.metadata) for fragment in fragments))

    schema = _unify_schemas([fragment.physical_schema for fragment in fragments])
    # Arrow would infer integers, and read the partition item=007 as 7.
    keys = _find_partition_keys(path.relative_to(directory) for path in paths)
    partition_fields = [pa.field(key, pa.string()) for key in keys if key not in schema.names]
    partitioning = dataset.partitioning(pa.schema(partition_fields), flavor="hive")
    schema = pa.schema([*schema, *partition_fields], schema.metadata)
    return dataset.dataset(directory, schema, "parquet", partitioning=partitioning).to_table()


def _find_partition_keys(relative_paths: Iterable[Path]) -> list[str]:
    segments = chain.from_iterable(path.parent.parts for path in relative_paths)
    keys = (unquote(segment.partition("=")[0]) for segment in segments if "=" in segment)
    return list(dict.fromkeys(keys))


def _unify_schemas(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Return the union of the columns, with the pandas metadata of the first schema."""
    if not schemas:
        return pa.schema([])
    types_by_name: defaultdict[str, list[pa.DataType]] = defaultdict(list)
    for field in chain.from_iterable(schemas):
        # A pandas index that the metadata does not describe would become a column of data.
        if not field.name.startswith(_PANDAS_INDEX_PREFIX) or field.name in schemas[0].names:
            types_by_name[field.name].append(field.type)
    fields = [(name, _unify_types(types)) for name, types in types_by_name.items()]
    return pa.schema(fields, schemas[0].metadata)


def _unify_types(types: Sequence[pa.DataType]) -> pa.DataType:
    """Return a type that represents the values of all ``types``. Numbers and text give text."""
    value_types = {
        arrow_type.value_type if pa.types.is_dictionary(arrow_type) else arrow_type
        for arrow_type in types
    }
    schemas = [pa.schema([("column", value_type)]) for value_type in value_types]
    try:
        return pa.unify_schemas(schemas, promote_options="permissive").field(0).type
    except pa.ArrowTypeError:
        return pa.large_string()


def _estimate_decoded_bytes(metadata: parquet.FileMetaData) -> int:
    """Estimate from the footer. Run-length encoding makes the page sizes an underestimate."""
    total_bytes = 0
    for group_index in range(metadata.num_row_groups):
        group = metadata.row_group(group_index)
        for chunk in map(group.column, range(group.num_columns)):
            value_bytes = chunk.num_values * _BYTES_PER_VALUE.get(chunk.physical_type, 8)
            total_bytes += max(value_bytes, chunk.total_uncompressed_size)
    return total_bytes

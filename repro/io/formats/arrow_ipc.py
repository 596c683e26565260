"""Arrow's IPC formats: the file format, which is also Feather, and the stream format.

pyarrow does not expose the expanded size of a compressed record batch, so this module reads it
from the FlatBuffers metadata. The field indices are those of Arrow's File.fbs and Message.fbs.
"""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from pyarrow import feather

from repro.data.errors import ReadingError
from repro.io.formats.decompression import FileContent
from repro.io.formats.frames import read_frame_table
from repro.io.formats.table import Table
from repro.io.options import ReadOptions

_FILE_MAGIC, _FEATHER_V1_MAGIC = b"ARROW1", b"FEA1"
_FOOTER_DICTIONARIES_FIELD, _FOOTER_RECORD_BATCHES_FIELD = 2, 3
_MESSAGE_HEADER_FIELD = 2
_DICTIONARY_DATA_FIELD = 1
_BATCH_BUFFERS_FIELD, _BATCH_COMPRESSION_FIELD = 2, 3
_BLOCK_STRUCT = struct.Struct("<qi4xq")  # offset, metadata length, body length
_BUFFER_STRUCT = struct.Struct("<qq")  # offset, length


def read_arrow_ipc(content: FileContent, options: ReadOptions) -> Table:
    data = content.data
    try:
        content.size_limit.check_size(sum(map(_compute_message_bytes, _iter_messages(data))))
        if data.startswith((_FILE_MAGIC, _FEATHER_V1_MAGIC)):
            table = feather.read_table(pa.BufferReader(data))
        else:
            table = pa.ipc.open_stream(data).read_all()
        table.validate(full=True)  # IPC readers do not check offsets and dictionary indices
        return read_frame_table(table, options.encoding)
    except (pa.ArrowException, OSError, EOFError, struct.error) as error:
        raise ReadingError(
            f"expected an Arrow file or stream, got truncated or invalid data ({error})"
        ) from None


def _iter_messages(data: bytes) -> Iterator[pa.Message]:
    if data.startswith(_FEATHER_V1_MAGIC):
        return  # this version has no compression
    if not data.startswith(_FILE_MAGIC):
        yield from pa.ipc.MessageReader.open_stream(data)
        return
    pa.ipc.open_file(data)  # verifies the footer
    footer_end = len(data) - len(_FILE_MAGIC) - 4
    footer_start = footer_end - _read_integer("<i", data, footer_end)
    footer = _FlatBufferTable.from_root(data[footer_start:footer_end])
    for field_index in _FOOTER_DICTIONARIES_FIELD, _FOOTER_RECORD_BATCHES_FIELD:
        for offset, _, _ in footer.read_structs(field_index, _BLOCK_STRUCT):
            yield pa.ipc.read_message(pa.py_buffer(data)[offset:])


def _compute_message_bytes(message: pa.Message) -> int:
    """Return the number of bytes that the body of ``message`` takes after decompression."""
    if message.type == "schema":
        return 0
    batch = _FlatBufferTable.from_root(message.metadata.to_pybytes()).read_table(
        _MESSAGE_HEADER_FIELD
    )
    if message.type == "dictionary":
        batch = batch.read_table(_DICTIONARY_DATA_FIELD)
    if not batch.get_field_offset(_BATCH_COMPRESSION_FIELD):
        return int(message.body.size)
    total_bytes = 0
    for offset, length in batch.read_structs(_BATCH_BUFFERS_FIELD, _BUFFER_STRUCT):
        if length:
            # A buffer starts with its expanded length, which is -1 if it is not compressed.
            total_bytes += max(length, _read_integer("<q", message.body, offset))
    return total_bytes


def _read_integer(struct_format: str, data: Any, offset: int) -> int:
    return int(struct.unpack_from(struct_format, data, offset)[0])


@dataclass(frozen=True)
class _FlatBufferTable:
    data: bytes
    start: int

    @classmethod
    def from_root(cls, data: bytes) -> _FlatBufferTable:
        return cls(data, _read_integer("<I", data, 0))

    def get_field_offset(self, field_index: int) -> int:
        """Return the field's offset from ``start``, or 0 if the field is absent."""
        vtable_start = self.start - _read_integer("<i", self.data, self.start)
        entry_offset = 4 + 2 * field_index
        if entry_offset >= _read_integer("<H", self.data, vtable_start):
            return 0
        return _read_integer("<H", self.data, vtable_start + entry_offset)

    def read_table(self, field_index: int) -> _FlatBufferTable:
        return _FlatBufferTable(self.data, self._follow_reference(field_index))

    def read_structs(
        self, field_index: int, element_struct: struct.Struct
    ) -> list[tuple[int, ...]]:
        if not self.get_field_offset(field_index):
            return []
        vector_start = self._follow_reference(field_index)
        element_count = _read_integer("<I", self.data, vector_start)
        elements_start = vector_start + 4
        elements = self.data[elements_start : elements_start + element_count * element_struct.size]
        return list(element_struct.iter_unpack(elements))

    def _follow_reference(self, field_index: int) -> int:
        field_start = self.start + self.get_field_offset(field_index)
        return field_start + _read_integer("<I", self.data, field_start)

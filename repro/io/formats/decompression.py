"""Reading a file's bytes, and decompressing them within the size limit."""

import io
import zipfile
from collections.abc import Callable
from compression import bz2, gzip, lzma, zlib, zstd
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from repro.data.errors import ReadingError
from repro.io.size_limits import SizeLimit

# What zipfile and the codecs raise for truncated, corrupt or encrypted data.
DECOMPRESSION_ERRORS = (
    OSError,
    EOFError,
    RuntimeError,
    UnicodeError,
    zipfile.BadZipFile,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
)
_OPENER_BY_SUFFIX: dict[str, Callable[[io.BytesIO], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": zstd.open,
}
# A stream up to this size is decompressed once. A longer one is measured first.
_SINGLE_PASS_BYTES = 2**26


@dataclass(frozen=True)
class FileContent:
    """The decompressed content of a file."""

    data: bytes
    path: Path
    """The file's path, or the path that it would have after decompression."""
    size_limit: SizeLimit
    """The limit of the file on disk, which also applies to every container nested in it."""
    was_compressed: bool = False

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()


def read_content(path: Path) -> FileContent:
    data = path.read_bytes()
    content = FileContent(data, path, SizeLimit(len(data)))
    try:
        if content.suffix == ".zip":
            content = _extract_only_member(content)
        if content.suffix in _OPENER_BY_SUFFIX:
            content = _decompress_stream(content)
    except DECOMPRESSION_ERRORS as error:
        raise ReadingError(
            f"expected a {content.suffix} file, got truncated, encrypted or invalid data ({error})"
        ) from None
    return content


def _extract_only_member(content: FileContent) -> FileContent:
    with zipfile.ZipFile(io.BytesIO(content.data)) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/")]
        names = [name for name in names if not Path(name).name.startswith(".")]  # macOS adds these
        if len(names) != 1:
            raise ReadingError(
                f"expected one file in the archive, got {len(names)}: {names[:5]}; extract the "
                "file of baskets and pass its path"
            )
        member = archive.getinfo(names[0])
        content.size_limit.check_size(member.file_size)
        with archive.open(member) as stream:
            # An explicit count bounds the memory even if the declared size is false.
            data = stream.read(member.file_size + 1)
    path = content.path.parent / member.filename
    return FileContent(data, path, content.size_limit, was_compressed=True)


def _decompress_stream(content: FileContent) -> FileContent:
    with _OPENER_BY_SUFFIX[content.suffix](io.BytesIO(content.data)) as stream:
        data = stream.read(_SINGLE_PASS_BYTES)
        if len(data) == _SINGLE_PASS_BYTES:
            # These formats declare no reliable size. Seeking decompresses and discards the data.
            expanded_bytes = stream.seek(content.size_limit.max_bytes + 1)
            content.size_limit.check_size(expanded_bytes)
            stream.seek(0)
            data = stream.read(expanded_bytes)
    return FileContent(data, content.path.with_suffix(""), content.size_limit, was_compressed=True)

"""The limit on the expanded size of a file, and the sizes that ZIP and NumPy files declare."""

import math
import zipfile
from dataclasses import dataclass
from typing import IO

from numpy.lib import format as npy_format

# Any file may expand to this size, which is that of a dense kernel of 15,800 items.
BASE_LIMIT_BYTES = 2 * 10**9
# A larger file may expand by this factor. Sales tables expand by about 6, and kernels by 1 or 2.
MAX_EXPANSION_RATIO = 100


class SizeLimitError(ValueError):
    """A file would expand to more than its limit."""


@dataclass(frozen=True)
class SizeLimit:
    """The limit for a file that occupies ``file_bytes`` on disk."""

    file_bytes: int

    @property
    def max_bytes(self) -> int:
        return max(BASE_LIMIT_BYTES, MAX_EXPANSION_RATIO * self.file_bytes)

    def check_size(self, expanded_bytes: int) -> None:
        """Raise ``SizeLimitError`` if ``expanded_bytes``, a lower bound, exceeds the limit."""
        if expanded_bytes > self.max_bytes:
            raise SizeLimitError(
                f"the file's {self.file_bytes:,} bytes expand to at least {expanded_bytes:,}, "
                f"which exceeds the size limit of {self.max_bytes:,} bytes (the larger of "
                f"{BASE_LIMIT_BYTES / 1e9:g} GB and {MAX_EXPANSION_RATIO} times the file's size)"
            )


def check_zip_size(archive: zipfile.ZipFile, limit: SizeLimit) -> None:
    """Check the members' declared sizes, beyond which ``zipfile`` returns no data."""
    limit.check_size(sum(member.file_size for member in archive.infolist()))


def check_npz_size(archive: zipfile.ZipFile, limit: SizeLimit) -> None:
    """Check the members' sizes and the shapes in their headers, without loading an array."""
    check_zip_size(archive, limit)
    for member in archive.infolist():
        with archive.open(member) as stream:
            check_npy_size(stream, member.file_size, limit)


def check_npy_size(stream: IO[bytes], stored_bytes: int, limit: SizeLimit) -> None:
    """Check the shape in an .npy header, which NumPy allocates before it reads any data."""
    if stream.read(len(npy_format.MAGIC_PREFIX)) != npy_format.MAGIC_PREFIX:
        return  # NumPy allocates no array for other content
    stream.seek(0)
    if npy_format.read_magic(stream) == (1, 0):
        shape, _, dtype = npy_format.read_array_header_1_0(stream)
    else:
        shape, _, dtype = npy_format.read_array_header_2_0(stream)
    if dtype.hasobject:
        raise ValueError(f"expected an array without pickled objects, got dtype {dtype}")
    # A negative length could overflow to a positive count in NumPy's 64-bit product.
    declared_bytes = abs(math.prod(shape)) * max(dtype.itemsize, 1)
    limit.check_size(declared_bytes)
    if declared_bytes > stored_bytes:
        raise ValueError(
            f"an array of shape {shape} needs {declared_bytes:,} bytes, but only "
            f"{stored_bytes:,} are stored"
        )

"""A disk cache for Numba that is keyed on all compiled sources and verifies what it loads.

Numba's cache is keyed on the function's file alone, although machine code contains its callees and
the values of its globals. It also raises on a damaged file or a full disk.
"""

import hashlib
import pickle
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import CodeType
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile
from numba.core.serialize import dumps
from numba.extending import is_jitted

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
_JIT_IMPORT = re.compile(rb"\n(?:from|import) [^\n]*\b(?:numba|jit)\b")


def find_compiled_sources() -> list[Path]:
    """Return the package's modules that import Numba or ``jit``, without importing them."""
    paths = sorted(_PACKAGE_DIRECTORY.rglob("*.py"))
    return [path for path in paths if _JIT_IMPORT.search(b"\n" + path.read_bytes())]


# Computed on import: after an upgrade, a running process must not store old code under the new key.
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, find_compiled_sources()))).digest()


class CompiledCodeCache(FunctionCache):
    """Treats an entry that is stale, damaged or unwritable as a cache miss."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = _SOURCE_DIGEST, self._impl.locator.get_source_stamp()
        self._cache_file = _VerifiedCacheFile(self.cache_path, self._impl.filename_base, stamp)

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compile_result)

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        # Constants may be imported from modules that have no compiled code.
        constants = tuple(_find_inlined_constants(self._py_func, set()))
        return super()._index_key(signature, codegen), constants


class _VerifiedCacheFile(IndexDataCacheFile):
    """Stores a checksum, the source stamp and the key in each data file.

    Numba writes the index first and reuses the data files' names. After a failed or concurrent
    write, a current index can therefore refer to the code of another version or signature.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = dumps((self._source_stamp, key, data))
        super().save(key, (hashlib.sha256(payload).digest(), payload))

    def load(self, key: Any) -> Any:
        with suppress(Exception):  # unpickling damaged bytes can raise any exception
            checksum, payload = super().load(key)
            if checksum == hashlib.sha256(payload).digest():
                stored_stamp, stored_key, data = pickle.loads(payload)
                if stored_stamp == self._source_stamp and stored_key == key:
                    return data
        return None

    def _load_index(self) -> Any:
        try:
            return super()._load_index()
        except Exception:  # as in load
            return {}


def _find_inlined_constants(
    function: Any, visited_functions: set[Any]
) -> Iterator[tuple[str, str]]:
    """Yield the name and repr of each global constant that ``function`` or its callees read."""
    visited_functions.add(function)
    for name in _find_global_names(function.__code__):
        value = function.__globals__.get(name)
        if is_jitted(value) and value.py_func not in visited_functions:
            yield from _find_inlined_constants(value.py_func, visited_functions)
        elif isinstance(value, int | float | complex | str | tuple):
            yield name, repr(value)


def _find_global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _find_global_names(constant)

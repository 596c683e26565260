"""Atomic file writes: a reader or a later run never sees a partially written file."""

import errno
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

type PathLike = str | os.PathLike[str]


def is_stream(path: PathLike) -> bool:
    """Return whether ``path`` is a pipe or a device, which is writable but must not be replaced."""
    return Path(path).exists() and not Path(path).is_file()


@contextmanager
def replace_atomically(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, whose content replaces that of ``path`` if the block succeeds."""
    try:
        write_on_exit = _copy_to_stream_on_exit if is_stream(path) else _rename_on_exit
        with write_on_exit(Path(path)) as temporary_path:
            yield temporary_path
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None


@contextmanager
def _rename_on_exit(path: Path) -> Iterator[Path]:
    target_path = path.resolve()
    target_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = target_path.with_name(f".{uuid.uuid4().hex[:12]}.tmp{target_path.suffix}")
    try:
        if target_path.exists():
            if not os.access(target_path, os.W_OK):
                raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
            # Other users must never be able to read the new content of a private file.
            temporary_path.touch(0o600)
        yield temporary_path
        if target_path.exists():
            if temporary_path.stat().st_gid != target_path.stat().st_gid:
                with suppress(PermissionError):
                    shutil.chown(temporary_path, group=target_path.stat().st_gid)
            shutil.copymode(target_path, temporary_path)
        temporary_path.replace(target_path)
    finally:
        if temporary_path.exists():
            temporary_path.unlink()


@contextmanager
def _copy_to_stream_on_exit(path: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as temporary_directory:
        temporary_path = Path(temporary_directory) / path.name
        yield temporary_path
        path.write_bytes(temporary_path.read_bytes())


def write_text(path: PathLike, text: str) -> None:
    with replace_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8", newline="\n")


def check_writable(directory: Path) -> None:
    """Raise ``ValueError`` if ``directory`` is not writable. Call it before a long computation."""
    try:
        _probe_write_access(directory)
    except OSError as error:
        raise ValueError(
            f"cannot write to {directory}: {error.strerror}; --out must be a writable path"
        ) from None


def is_writable(directory: Path) -> bool:
    try:
        _probe_write_access(directory)
    except OSError:
        return False
    return True


def _probe_write_access(directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=directory).close()

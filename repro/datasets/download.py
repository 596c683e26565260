"""Locating a public data set: in a local directory, then in the cache, then by download."""

import logging
import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import pooch

from repro.atomic_write import PathLike, is_writable

_REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
_MAX_RETRIES = 3


class DataUnavailableError(ValueError):
    """No copy of a data set could be found or downloaded."""


def find_checkout() -> Path | None:
    """Return the repository's root directory, or None if the package is installed outside it."""
    return _REPOSITORY_ROOT if (_REPOSITORY_ROOT / "run_all.sh").exists() else None


def get_cache_directory() -> Path:
    return Path(os.environ.get("REPRO_CACHE") or pooch.os_cache("repro"))


def find_local_file(filenames: Sequence[str], data: PathLike | None) -> Path | None:
    """Return the first existing file among ``filenames``, or None.

    The search order is ``data`` or else REPRO_DATA, the checkout's .data directory, and the cache.
    """
    if data is not None and not Path(data).exists():
        raise ValueError(f"data (--data) must be an existing path, but {data} does not exist")
    directories = [get_cache_directory()]
    if checkout_directory := find_checkout():
        directories.insert(0, checkout_directory / ".data")
    if data_directory := data or os.environ.get("REPRO_DATA"):
        directories.insert(0, Path(data_directory))
    paths = (directory / filename for directory in directories for filename in filenames)
    # Path.is_file would raise in a directory without search permission.
    return next(filter(os.path.isfile, paths), None)


@contextmanager
def download_file(url: str, filename: str) -> Iterator[Path]:
    """Download ``url`` into the cache, or into a temporary directory if the cache is read-only.

    The caller must verify the content, because the hashes of the source files are not stable.
    """
    remedy = (
        f"download {url} manually, save it as {filename}, and set REPRO_DATA or --data to its "
        "directory"
    )
    if os.environ.get("REPRO_OFFLINE"):
        raise DataUnavailableError(
            f"no local copy of {filename} was found, and REPRO_OFFLINE is set; {remedy}"
        )
    pooch.get_logger().setLevel(logging.WARNING)
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = get_cache_directory()
        if not is_writable(directory):
            directory = Path(temporary_directory)
        fetcher = pooch.Pooch(
            directory, "", {filename: None}, {filename: url}, retry_if_failed=_MAX_RETRIES
        )
        try:
            path = fetcher.fetch(filename, downloader=pooch.HTTPDownloader(timeout=30))
        except OSError as error:
            raise DataUnavailableError(
                f"no local copy of {filename} was found, and the download failed "
                f"{_MAX_RETRIES + 1} times ({type(error).__name__}); {remedy}"
            ) from error
        yield Path(path)


def load_verified_file[Dataset](
    local_path: Path | None,
    url: str,
    filename: str,
    parse_file: Callable[[Path], Dataset],
    description: str,
) -> Dataset:
    """Parse ``local_path``, or a download of ``url`` if it is None.

    ``parse_file`` must raise ``ValueError`` for unexpected content. ``description`` identifies the
    data set in error messages.
    """
    with nullcontext(local_path) if local_path else download_file(url, filename) as path:
        try:
            return parse_file(path)
        except ValueError as error:
            if local_path:
                raise ValueError(
                    f"{path} is not {description}, or is truncated: {error}; replace the file"
                ) from None
            path.unlink()  # Otherwise every later call would find the invalid file in the cache.
            raise DataUnavailableError(
                f"the response from {url} is not {description}: {error}; set REPRO_DATA or --data "
                "to the directory of a valid copy"
            ) from None

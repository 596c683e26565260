"""Checks that a command's paths do not overlap, even through symbolic or hard links."""

import os
from pathlib import Path
from typing import NamedTuple

lazy from repro.atomic_write import check_writable, is_stream


class _FileIdentity(NamedTuple):
    device: int
    inode: int


def check_output_file(output_path: Path, *input_paths: Path | None) -> None:
    """Reject an ``--out`` file that overlaps ``input_paths`` or cannot be written."""
    check_outside_inputs(output_path, *input_paths)
    if output_path.is_dir():
        raise ValueError(f"--out {output_path} is a directory; pass the path of a file")
    if output_path.exists() and not os.access(output_path, os.W_OK):
        raise ValueError(f"--out {output_path} is read-only; pass the path of a writable file")
    if not is_stream(output_path):
        check_writable(output_path.resolve().parent)


def check_outside_inputs(output_path: Path, *input_paths: Path | None) -> None:
    """Reject an ``--out`` file or directory that is, or lies within, one of ``input_paths``."""
    for input_path in input_paths:
        if input_path is None or not _is_within(output_path, input_path):
            continue
        if input_path.is_dir():
            raise ValueError(
                f"--out {output_path} would write into the input directory {input_path}; pass a "
                "path outside it"
            )
        raise ValueError(
            f"--out {output_path} would overwrite an input, {input_path}; pass another path"
        )


def check_test_path(test_path: Path, train_path: Path) -> None:
    """Reject a ``--test`` path that has a file in common with ``train_path``."""
    if _list_identities(test_path) & _list_identities(train_path):
        raise ValueError(
            f"--test {test_path} overlaps the training input {train_path}; pass different "
            "baskets, or omit --test to hold out 20%"
        )


def _is_within(path: Path, input_path: Path) -> bool:
    resolved_path = path.resolve()
    # Parents that are regular files are skipped, because ``check_writable`` rejects those paths.
    directories = [parent for parent in resolved_path.parents if parent.is_dir()]
    path_identities = _get_identities([path, resolved_path, *directories])
    return bool(path_identities & _list_identities(input_path))


def _list_identities(path: Path) -> set[_FileIdentity]:
    """Return the identities of ``path`` and, for a directory, of everything below it."""
    return _get_identities([path, *path.rglob("*", recurse_symlinks=True)])


def _get_identities(paths: list[Path]) -> set[_FileIdentity]:
    stat_results = [path.stat() for path in paths if path.exists()]
    return {_FileIdentity(result.st_dev, result.st_ino) for result in stat_results}

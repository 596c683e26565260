"""The commands reject output and test paths that overlap their inputs."""

from pathlib import Path

import pytest


def read_files():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("fit d.csv --test d.csv --out m.npz", "overlaps the training input"),
        ("fit d.csv --test parts/../symlink.csv --out m.npz", "overlaps the training input"),
        ("fit d.csv --test hardlink.csv --out m.npz", "overlaps the training input"),
        ("fit parts --test parts/b.parquet --out m.npz", "overlaps the training input"),
        ("fit part.parquet --test linked_parts --out m.npz", "overlaps the training input"),
        ("fit d.csv --test shuffled.csv --out m.npz", "has the same baskets"),
        ("fit d.csv --test parts --top 2 --out m.npz", "has the same baskets"),
        ("segments parts --out parts/b.parquet", "input directory"),
        ("segments parts --out linked_parts/new/c.csv", "input directory"),
        ("segments parts --out part.parquet", "input directory"),
        ("segments d.csv --out hardlink.csv", "overwrite an input"),
        ("fit parts --out parts/m.npz", "input directory"),
        ("fit d.csv --test parts --out parts/m.npz", "input directory"),
        ("run table2 --baskets parts --out parts/study", "input directory"),
        ("run table2 --baskets parts --out linked_parts", "input directory"),
    ],
)
def test_commands_reject_overlapping_paths_without_writing(
    run_command, input_files, command_line, expected_message
):
    original_files = read_files()
    assert expected_message in run_command(command_line, expect_success=False).err.splitlines()[-1]
    assert read_files() == original_files

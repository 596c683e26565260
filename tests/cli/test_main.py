"""The error reporting and the imports of ``repro.cli.main``."""

import subprocess
import sys

import pytest

from tests.cli.conftest import FIT_OPTIONS, needs_full_device


@pytest.mark.parametrize(
    ("command_line", "expected_message"),
    [
        ("fit baskets.csv --out ./baskets.csv", "overwrite an input"),
        ("report model.npz --out model.npz", "overwrite an input"),
        ("fit missing.csv --out m.npz", "missing.csv: No such file"),
        ("fit baskets.csv --out baskets.csv/m.npz", "cannot write"),
        ("fit baskets.csv", "--out"),
        ("fit baskets.csv --out m.npz --kernel huge", "kernel must be"),
        ("fit baskets.csv --out m.npz --kernel symmetric --rank 2", "rank applies"),
        ("score model.npz other.csv", "unknown item 'beer'"),
        ("score model.npz", "exactly one of BASKETS and --data is required, got neither"),
        ("complete model.npz 007 --no-header", "--no-header applies only with --data"),
        ("sample model.npz --include beer", "unknown item 'beer'"),
        ("sample model.npz -k 7", "k=7 is impossible"),
        ("sample baskets.csv", "not a model file"),
        ("run table3", "must be one of"),
        ("run table2 --seeds x", "--seeds"),
        ("run table2 --seeds 10000000000", "limit of 10,000"),
        ("run table2 --seeds 1-100000000000000000000000", "limit of 10,000"),
        ("sample model.npz -n 100000000000000000000000", "must be an integer of at most"),
        ("run claims --seeds 3", "table2"),
    ],
)
def test_main_prints_one_error_line_and_modifies_no_file(
    run_command, working_directory, command_line, expected_message
):
    (working_directory / "other.csv").write_text("007,beer\n007\n")
    original_files = {path: path.read_bytes() for path in working_directory.iterdir()}
    last_line = run_command(command_line, expect_success=False).err.splitlines()[-1]
    assert last_line.startswith("error: ") and expected_message in last_line
    assert {path: path.read_bytes() for path in working_directory.iterdir()} == original_files


@needs_full_device
@pytest.mark.parametrize("command_line", [f"fit d.csv {FIT_OPTIONS}", "segments d.csv --count 2"])
def test_main_prints_one_error_line_when_output_device_is_full(
    run_command, input_files, command_line
):
    output = run_command(f"{command_line} --out /dev/full", expect_success=False)
    assert output.err.splitlines()[-1] == "error: /dev/full: No space left on device"


def test_importing_cli_imports_no_numerical_library():
    code = "import sys, repro.cli; print({'numpy', 'numba', 'pandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"

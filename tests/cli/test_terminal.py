"""The commands' handling of locales, closed pipes, full devices and SIGINT."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import repro
from tests.cli.conftest import FIT_OPTIONS, needs_full_device

PIPE_OPTIONS = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


@pytest.fixture
def sample_arguments(tmp_path):
    """The arguments of a subprocess that runs ``repro sample`` on non-ASCII labels."""
    upper_triangle = np.triu(np.ones((150, 150)), 1) / 200
    L = np.eye(150) + upper_triangle - upper_triangle.T
    items = [f"紅茶{index}" for index in range(150)]
    repro.save(repro.DPP.from_likelihood(L, items), tmp_path / "m.npz")
    return [sys.executable, "-m", "repro", "sample", tmp_path / "m.npz"]


def test_sample_writes_utf8_in_any_locale(sample_arguments):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert "紅茶" in subprocess.check_output(sample_arguments, env=environment).decode()


def test_sample_exits_with_status_0_on_broken_pipe(sample_arguments):
    with subprocess.Popen([*sample_arguments, "-n", "1000"], **PIPE_OPTIONS) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_sample_prints_one_line_and_exits_with_status_130_on_sigint(sample_arguments):
    def restore_sigint_handler():
        # The child processes of a background job inherit SIG_IGN.
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    arguments = [*sample_arguments, "-n", "1000000"]
    with subprocess.Popen(arguments, preexec_fn=restore_sigint_handler, **PIPE_OPTIONS) as process:
        time.sleep(3)
        process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=60)[1], process.returncode) == (b"Stopped.\n", 130)


@needs_full_device
@pytest.mark.parametrize(
    "command_line",
    [
        "--help",
        f"fit d.csv --out m.npz {FIT_OPTIONS}",
        "score model.npz d.csv --json",
        "report model.npz --out report.html",
        "sample model.npz -n 5000",
        "complete model.npz tea",
        "pairs model.npz d.csv",
        "segments d.csv --count 2",
        "run table2 --baskets d.csv --out study --models dpp --seeds 1 --jobs 1",
    ],
)
def test_commands_print_one_error_line_when_stdout_is_full(input_files, command_line):
    with Path("/dev/full").open("w") as full_device:
        arguments = [sys.executable, "-m", "repro", *command_line.split()]
        process = subprocess.run(arguments, stdout=full_device, stderr=subprocess.PIPE, text=True)
    assert process.returncode == 1 and "Traceback" not in process.stderr
    assert process.stderr.splitlines()[-1] == "error: standard output: No space left on device"

"""Compiled code in a new process: the compilation notice, SIGINT, and an unwritable cache."""

import os
import shutil
import subprocess
import sys

import numpy as np

import repro
from tests.conftest import ROOT

INTERRUPT_SCRIPT = """
import signal, numpy as np, repro
model = repro.DPP.from_likelihood(np.eye(3000) / 1000)
exception_names = set()
model.sample(1)
signal.signal(signal.SIGALRM, signal.default_int_handler)
for _ in range(8):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        model.sample(1_000_000)
    except BaseException as error:
        exception_names.add(type(error).__name__)
print(*exception_names)
"""


def test_sample_command_prints_compilation_notice_only_on_first_run(tmp_path):
    repro.save(repro.DPP.from_marginal(np.diag([0.5, 0.2])), tmp_path / "model.npz")
    arguments = [sys.executable, "-m", "repro", "sample", "model.npz"]
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "numba_cache")}
    first_stderr, second_stderr = (
        subprocess.run(
            arguments, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
        ).stderr
        for _ in range(2)
    )
    assert first_stderr.count("Compiling") == 1 and second_stderr == ""


def test_signal_in_compiled_code_raises_keyboard_interrupt():
    output = subprocess.check_output([sys.executable, "-c", INTERRUPT_SCRIPT])
    assert output == b"KeyboardInterrupt\n"


def test_sample_succeeds_without_writable_cache_directory(tmp_path):
    """Regular files occupy the cache directories' paths, which also blocks the root user."""
    shutil.copytree(
        ROOT / "repro", tmp_path / "repro", ignore=shutil.ignore_patterns("__pycache__")
    )
    for init_path in tmp_path.rglob("__init__.py"):
        init_path.with_name("__pycache__").touch()
    (tmp_path / "home").touch()
    code = "import repro; print(repro.__file__, repro.DPP.from_marginal([[1]]).sample(1))"
    environment = {"HOME": str(tmp_path / "home")}
    output = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, env=environment)
    assert output.decode() == f"{tmp_path / 'repro' / '__init__.py'} [(0,)]\n"

"""Atomic writes to existing files and to named pipes."""

import os
import stat
import subprocess

import repro
from repro.atomic_write import write_text


def test_write_text_preserves_mode_of_existing_file(tmp_path):
    path = tmp_path / "output.txt"
    for mode in 0o600, 0o664:
        path.touch()
        path.chmod(mode)
        write_text(path, "new")
        assert stat.S_IMODE(path.stat().st_mode) == mode


def test_save_writes_to_named_pipe_without_replacing_it(tmp_path):
    pipe_path = tmp_path / "pipe"
    os.mkfifo(pipe_path)
    with subprocess.Popen(["cp", pipe_path, tmp_path / "copy.npz"]):
        repro.save(repro.DPP.from_likelihood([[1]], ["tea"]), pipe_path)
    assert pipe_path.is_fifo() and repro.load(tmp_path / "copy.npz").items == ("tea",)

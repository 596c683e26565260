"""scripts/environment.py, which finds or creates the Python environment."""

import fcntl
import importlib.util
import shutil
import sys

import pytest

from tests.conftest import ROOT


@pytest.fixture
def script(tmp_path, monkeypatch):
    """The script's module on a fake checkout. It records its commands instead of running them."""
    spec = importlib.util.spec_from_file_location("environment", ROOT / "scripts/environment.py")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / ".venv").mkdir()
    (tmp_path / "repro").mkdir()
    module.CHECKOUT_DIRECTORY = tmp_path
    module.VENV_DIRECTORY = tmp_path / ".venv"
    module.recorded_commands = []
    module.run_command = lambda *run_command: module.recorded_commands.append(run_command)
    monkeypatch.setenv("CONDA_PREFIX", sys.prefix)
    return module


def test_find_conda_interpreter_accepts_only_environment_of_this_checkout(script):
    assert script.find_conda_interpreter(needs_test_dependencies=False) is None
    script.CHECKOUT_DIRECTORY = ROOT
    assert script.find_conda_interpreter(needs_test_dependencies=True).is_relative_to(sys.prefix)
    assert script.recorded_commands == []


def test_prepare_venv_locks_writable_file_and_installs_only_into_venv(script, monkeypatch):
    writable_flags = []
    monkeypatch.setattr(
        fcntl, "flock", lambda lock_file, operation: writable_flags.append(lock_file.writable())
    )
    interpreter = script.prepare_venv(ROOT / "requirements.txt")
    assert writable_flags == [True] and interpreter.is_relative_to(script.VENV_DIRECTORY)
    assert {run_command[0] for run_command in script.recorded_commands if "pip" in run_command} == {
        interpreter
    }


@pytest.mark.parametrize(("version", "is_rebuilt"), [("3, 14", True), ("3, 15", False)])
def test_prepare_venv_rebuilds_environment_of_older_python(script, version, is_rebuilt):
    interpreter = script.VENV_DIRECTORY / "bin" / "python"
    interpreter.parent.mkdir()
    code = f"import pip, sys; sys.version_info = {version}"
    interpreter.write_text(f'#!/bin/sh\nexec "{sys.executable}" -c "{code}; $4"\n')
    interpreter.chmod(0o755)
    script.prepare_venv(ROOT / "requirements.txt")
    assert any("--clear" in run_command for run_command in script.recorded_commands) == is_rebuilt

"""Print the path of a Python interpreter that has this checkout and its dependencies installed.

Usage: python environment.py REQUIREMENTS_FILE. The script needs only the standard library. If no
suitable environment exists, it creates the checkout's .venv, and installs nowhere else.
"""

import fcntl
import hashlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT_DIRECTORY = Path(__file__).resolve().parents[1]
VENV_DIRECTORY = CHECKOUT_DIRECTORY / ".venv"
INTERPRETER_CHECK_CODE = "import pip, sys; assert sys.version_info >= (3, 15)"
DEPENDENCY_CHECK_CODE = """
import importlib.metadata, os, sys, repro
assert os.path.samefile(repro.__path__[0], sys.argv[1])
for name in sys.argv[2:]:
    importlib.metadata.version(name)
"""


def can_run_code(interpreter: Path, code: str, *arguments: str) -> bool:
    command = [str(interpreter), "-I", "-B", "-c", code, *arguments]
    return interpreter.exists() and not subprocess.run(command, capture_output=True).returncode


def run_command(*command: str | Path) -> None:
    if exit_status := subprocess.run(command, stdout=sys.stderr).returncode:
        sys.exit(
            f"error: could not set up the environment: {' '.join(map(str, command))} failed with "
            f"exit status {exit_status}"
        )


def install_packages(interpreter: Path, *arguments: str | Path) -> None:
    pip_options = "--quiet", "--disable-pip-version-check"
    run_command(interpreter, "-m", "pip", "install", *pip_options, *arguments)


def find_conda_interpreter(needs_test_dependencies: bool) -> Path | None:
    """Return the active conda interpreter, if it has this checkout and all its dependencies."""
    if "CONDA_PREFIX" not in os.environ:
        return None
    pyproject_text = (CHECKOUT_DIRECTORY / "pyproject.toml").read_text(encoding="utf-8")
    project = tomllib.loads(pyproject_text)["project"]
    requirements = [project["name"], *project["dependencies"]]
    if needs_test_dependencies:
        extras = project["optional-dependencies"]
        requirements += extras["dev"] + extras["cluster"]
    package_names = [re.split(r"[^\w.-]", requirement)[0] for requirement in requirements]
    interpreter = Path(os.environ["CONDA_PREFIX"]) / "bin" / "python"
    package_directory = str(CHECKOUT_DIRECTORY / "repro")
    if can_run_code(interpreter, DEPENDENCY_CHECK_CODE, package_directory, *package_names):
        return interpreter
    return None


def prepare_venv(requirements_path: Path) -> Path:
    """Install ``requirements_path`` into .venv unless that is up to date; return its Python."""
    interpreter = VENV_DIRECTORY / "bin" / "python"
    stamp_path = VENV_DIRECTORY / f"{requirements_path.stem}.stamp"
    pyproject_bytes = (CHECKOUT_DIRECTORY / "pyproject.toml").read_bytes()
    install_inputs = requirements_path.read_bytes() + pyproject_bytes + bytes(CHECKOUT_DIRECTORY)
    digest = hashlib.sha256(install_inputs).hexdigest()

    def is_up_to_date() -> bool:
        return interpreter.exists() and stamp_path.exists() and stamp_path.read_text() == digest

    if is_up_to_date():
        return interpreter
    # The lock serializes concurrent installs. NFS only locks a file that is open for writing.
    with (CHECKOUT_DIRECTORY / ".venv.lock").open("a") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        if not is_up_to_date():
            print(f"Installing {requirements_path.name} into {VENV_DIRECTORY}", file=sys.stderr)
            if not can_run_code(interpreter, INTERPRETER_CHECK_CODE):
                run_command(sys.executable, "-m", "venv", "--clear", VENV_DIRECTORY)
            install_packages(interpreter, "--requirement", requirements_path)
            install_packages(interpreter, "--no-deps", "--editable", CHECKOUT_DIRECTORY)
            # The stamp is written last, so that an interrupted install is repeated.
            stamp_path.write_text(digest)
    return interpreter


if __name__ == "__main__":
    requirements_name = sys.argv[1]
    conda_interpreter = find_conda_interpreter(needs_test_dependencies="dev" in requirements_name)
    print(conda_interpreter or prepare_venv(CHECKOUT_DIRECTORY / requirements_name))

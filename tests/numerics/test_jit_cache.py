"""The disk cache of compiled code, in a copy of the package with three small modules added."""

import resource
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest

from repro.numerics.jit_cache import find_compiled_sources
from tests.conftest import ROOT

MODULE_SOURCES = {
    "constants.py": "OFFSET = 10\n",
    "callee.py": """
from repro.constants import OFFSET
from repro.numerics.jit import jit_inline

@jit_inline
def add_offset(x):
    return 1 * x + OFFSET
""",
    "caller.py": """
from repro.callee import add_offset
from repro.numerics.jit import jit_subroutine

@jit_subroutine
def call_add_offset(x):
    return add_offset(x)
""",
}
PROGRAM = """
from repro.caller import call_add_offset
print(call_add_offset(1), len(call_add_offset.stats.cache_hits))
"""


class ProgramOutput(NamedTuple):
    value: int
    is_cache_hit: bool


def run_program(directory, max_file_bytes=resource.RLIM_INFINITY):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))

    output = subprocess.check_output(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=directory,
        env={"NUMBA_CACHE_DIR": str(directory / "cache")},
        preexec_fn=limit_file_size,
    )
    value, hit_count = map(int, output.split())
    return ProgramOutput(value, hit_count > 0)


def edit_module(directory, file_name, old_text, new_text):
    path = directory / "repro" / file_name
    path.write_text(path.read_text().replace(old_text, new_text))


@pytest.fixture
def directory(tmp_path):
    """A copy of the package with a populated cache."""
    ignore_pycache = shutil.ignore_patterns("__pycache__")
    shutil.copytree(ROOT / "repro", tmp_path / "repro", ignore=ignore_pycache)
    for file_name, source in MODULE_SOURCES.items():
        (tmp_path / "repro" / file_name).write_text(source)
    assert run_program(tmp_path) == ProgramOutput(11, is_cache_hit=False)
    return tmp_path


def test_cache_misses_only_when_a_callee_or_an_inlined_constant_changes(directory):
    edit_module(directory, "constants.py", "10", "10\nUNUSED = 1")
    assert run_program(directory) == ProgramOutput(11, is_cache_hit=True)
    edit_module(directory, "callee.py", "1 * x", "2 * x")
    assert run_program(directory) == ProgramOutput(12, is_cache_hit=False)
    edit_module(directory, "constants.py", "10", "20")
    assert run_program(directory) == ProgramOutput(22, is_cache_hit=False)


def zero_middle_bytes(content):
    midpoint = len(content) // 2
    return content[:midpoint] + bytes(64) + content[midpoint + 64 :]


def test_cache_recompiles_and_replaces_corrupted_files(directory):
    for pattern in "*.nbi", "*.nbc":
        for corrupt_bytes in lambda content: b"", zero_middle_bytes:
            for path in (directory / "cache").rglob(pattern):
                path.write_bytes(corrupt_bytes(path.read_bytes()))
            assert run_program(directory) == ProgramOutput(11, is_cache_hit=False)
    assert run_program(directory) == ProgramOutput(11, is_cache_hit=True)


def test_failed_cache_write_raises_nothing_and_leaves_no_stale_code(directory):
    index_path = next((directory / "cache").rglob("caller.*.nbi"))
    old_index = index_path.read_bytes()
    edit_module(directory, "callee.py", "1 * x", "2 * x")
    assert run_program(directory, max_file_bytes=0) == ProgramOutput(12, is_cache_hit=False)
    # The index fits within this limit, and the data file does not.
    assert run_program(directory, len(old_index) + 100) == ProgramOutput(12, is_cache_hit=False)
    assert index_path.read_bytes() != old_index
    assert run_program(directory) == ProgramOutput(12, is_cache_hit=False)


def test_find_compiled_sources_includes_every_module_with_a_jit_decorator():
    decorators = "@jit_", "@_jit_", "@intrinsic"
    expected_paths = {
        path
        for path in (ROOT / "repro").rglob("*.py")
        if any(decorator in path.read_text("utf-8") for decorator in decorators)
    }
    actual_paths = {path.resolve() for path in find_compiled_sources()}
    assert expected_paths <= actual_paths
    assert {path.name for path in actual_paths - expected_paths} == {"jit.py", "jit_cache.py"}

"""Paths, Hypothesis settings and fixtures that all tests share."""

import os
import shlex
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from repro.cli import main

ROOT = Path(__file__).parents[1]
SHARED_DATA = ROOT.parent / "shared" / "data"
needs_data = pytest.mark.skipif(not SHARED_DATA.exists(), reason="needs ../shared/data")

# Derandomized, so that failures are reproducible. Set REPRO_EXAMPLES=500 for more examples.
settings.register_profile(
    "deterministic",
    max_examples=int(os.environ.get("REPRO_EXAMPLES", "8")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("deterministic")


@pytest.fixture(autouse=True)
def isolate_cache(tmp_path_factory, monkeypatch):
    """Use a temporary REPRO_CACHE, and disable network access with REPRO_OFFLINE."""
    monkeypatch.setenv("REPRO_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.setenv("REPRO_OFFLINE", "1")
    monkeypatch.delenv("REPRO_DATA", raising=False)


@pytest.fixture
def run_command(capsys):
    """Return a function that runs a command line in this process and returns its output."""

    def run_command(line, expect_success=True):
        with pytest.raises(SystemExit) as exit_info:
            main(shlex.split(line))
        captured_output = capsys.readouterr()
        assert bool(exit_info.value.code) != expect_success, captured_output.err
        return captured_output

    return run_command

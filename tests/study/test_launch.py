"""``repro run`` end to end. Only the last test needs the real data."""

import json
import shutil
import signal
import subprocess
import sys
import time

import pandas as pd
import pytest

from repro.cli.experiments import EXPERIMENTS
from tests.conftest import ROOT, needs_data
from tests.study.conftest import read_directory_files


def test_run_all_uses_simulated_baskets_when_data_is_unavailable(run_command, output_directory):
    output = run_command(f"run all --quick --jobs 1 --out {output_directory}")
    assert "REPRO_DATA" in output.err and "registries experiment was skipped" in output.out
    stored_files = read_directory_files(ROOT / "results")
    assert read_directory_files(output_directory / "results") == stored_files
    table2_path = output_directory / "quick" / "results" / "table2" / "table2.md"
    assert table2_path.read_bytes() == (ROOT / "results" / "table2" / "table2.md").read_bytes()
    assert (output_directory / "quick" / "figures" / "figure1.pdf").exists()
    table_paths = list((output_directory / "simulated" / "results").glob("*/*.md"))
    assert {path.stem for path in table_paths} == set(EXPERIMENTS) - {"figure1", "registries"}
    for text in (path.read_text(encoding="utf-8") for path in table_paths):
        assert all("simulated" in line for line in text.splitlines() if line.startswith("#"))
        assert not any(word in text for word in ("Verdict", "published", "holds:", "fails:"))
    assert len(list((output_directory / "simulated" / "figures").glob("*.png"))) == 8


@pytest.mark.parametrize("option", ["--require-data", "--data ."])
def test_run_fails_when_required_data_is_unavailable(run_command, output_directory, option):
    output = run_command(f"run table2 {option} --out {output_directory}", expect_success=False)
    assert "cannot get Online Retail" in output.err
    assert not (output_directory / "simulated").exists()


def test_run_rejects_unwritable_directory_before_fitting(run_command, tmp_path):
    (tmp_path / "file").touch()
    assert (
        "cannot write"
        in run_command(f"run table2 --out {tmp_path / 'file'}", expect_success=False).err
    )


@needs_data
def test_partial_run_resumes_after_sigkill_and_preserves_full_results(tmp_path):
    shutil.copytree(ROOT / "results", tmp_path / "results")
    options = ["--models", "t2", "--seeds", "4", "--jobs", "1", "--out", tmp_path]
    arguments = [sys.executable, ROOT / "experiments" / "table2.py", *options]
    with subprocess.Popen(arguments) as process:
        while process.poll() is None and not list(tmp_path.glob(".resume/[!.]*.json")):
            time.sleep(0.02)
        process.send_signal(signal.SIGKILL)
    resumed_process = subprocess.run(arguments, capture_output=True, text=True, check=True)
    assert ", 0 already done" not in resumed_process.stderr
    assert read_directory_files(tmp_path / "results") == read_directory_files(ROOT / "results")
    directory = tmp_path / "partial" / "results" / "table2"
    assert json.loads((directory / "provenance.json").read_bytes())["scope"] == "partial"
    # A stalling line search amplifies rounding errors, so the tolerance is the spread over seeds.
    assert pd.read_csv(directory / "runs.csv").train_kl.mean() == pytest.approx(1.571, abs=0.03)

"""``repro run density``."""

import pandas as pd

from repro.experiments import density
from tests.conftest import ROOT, SHARED_DATA, needs_data
from tests.study.conftest import read_directory_files


def test_run_density_fails_when_data_is_unavailable(run_command, output_directory):
    output = run_command(f"run density --out {output_directory}", expect_success=False)
    assert "cannot get nltcs" in output.err
    stored_files = read_directory_files(ROOT / "results")
    assert read_directory_files(output_directory / "results") == stored_files


def test_format_win_counts_reports_wins_ties_and_losses_without_outlier():
    dataset_names = ["c20ng", "tied", "lost"]
    published_losses = pd.DataFrame(
        {"one": ["2.0", "3.0", "5.0"], "SoftLearn": ["1.0", "3.1", "4"]}, dataset_names
    )
    measured_losses = pd.DataFrame({density.DEFAULT_MODEL_LABEL: [1.9, 2.996, 4.5]}, dataset_names)
    comparison = density.SuiteComparison("title", measured_losses, published_losses)
    summary = density.format_win_counts(comparison)
    assert summary.endswith("all 2 published columns in 1 of 3 rows. Tied: tied. Worse: lost.")


@needs_data
def test_run_density_writes_comparison_and_resumes(run_command, tmp_path):
    command_line = f"run density --quick --jobs 1 --data {SHARED_DATA} --out {tmp_path}"
    run_command(command_line)
    assert "3 runs, 3 already done" in run_command(command_line).err
    scores = pd.read_csv(tmp_path / "results/density/runs.csv").test_log_likelihood
    markdown = (tmp_path / "results/density/density.md").read_text(encoding="utf-8")
    assert all(f"{-score:.3f}" in markdown for score in scores)
    assert (tmp_path / "figures/density.png").exists()

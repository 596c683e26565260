"""``repro run baselines``."""

import pandas as pd
import pytest

from tests.conftest import ROOT, SHARED_DATA, needs_data
from tests.study.conftest import read_directory_files


def test_run_baselines_fails_when_data_is_unavailable(run_command, output_directory):
    output = run_command(f"run baselines --out {output_directory}", expect_success=False)
    assert "apparel" in output.err
    stored_files = read_directory_files(ROOT / "results")
    assert read_directory_files(output_directory / "results") == stored_files


@needs_data
def test_run_baselines_writes_tables_and_resumes(run_command, tmp_path):
    command_line = f"run baselines --quick --jobs 1 --data {SHARED_DATA} --out {tmp_path}"
    run_command(command_line)
    assert "4 runs, 4 already done" in run_command(command_line).err
    scores = pd.read_csv(tmp_path / "results/baselines/scores.csv", index_col="family")
    gains = scores.hit_rate - scores.hit_rate["nonsymmetric DPP"]
    assert scores.hit_rate_gain.tolist() == pytest.approx(gains.tolist(), abs=1e-3)
    markdown = (tmp_path / "results/baselines/baselines.md").read_text(encoding="utf-8")
    assert all(f"{rate:.2f} ±" in markdown for rate in scores.hit_rate)
    assert (tmp_path / "figures/baselines.png").exists()


def test_stored_scores_are_of_the_settings_with_the_best_validation_likelihood():
    runs = pd.read_csv(ROOT / "results/baselines/validation.csv")
    best_indices = runs.groupby(["data", "size", "family"]).validation_log_likelihood.idxmax()
    scores = pd.read_csv(ROOT / "results/baselines/scores.csv").query("family != 'EASE'")
    columns = ["data", "size", "settings"]
    assert set(runs.loc[best_indices, columns].itertuples(index=False)) == set(
        scores[columns].itertuples(index=False)
    )

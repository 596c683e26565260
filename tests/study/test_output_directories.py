"""``repro run`` never replaces results that were computed with other settings."""

import pandas as pd
import pytest

import repro
from repro.experiments import table2
from tests.conftest import ROOT
from tests.study.conftest import read_directory_files


@pytest.fixture
def fake_online_retail(monkeypatch):
    baskets = repro.Baskets(repro.load(ROOT / "results/best-model.npz").sample(200, rng=0))
    monkeypatch.setattr(repro.datasets, "online_retail", lambda top, data: baskets)


def test_run_writes_different_seeds_to_separate_directories(
    run_command, tmp_path, fake_online_retail
):
    for seeds in "1", "5-5", "7-7", "5-5", "1":
        run_command(f"run table2 --models dpp --seeds {seeds} --jobs 1 --out {tmp_path}")
    for directory_name, seed in (".", 0), ("partial", 5), ("partial-2", 7):
        table2_directory = tmp_path / directory_name / "results" / "table2"
        assert pd.read_csv(table2_directory / "runs.csv").seed.tolist() == [seed]
        model_file_names = [path.name for path in (table2_directory / "models").iterdir()]
        assert model_file_names == [f"dpp-{seed}.npz"]
    assert not (tmp_path / "partial-3").exists()


def test_run_writes_different_baskets_to_separate_directories(
    run_command, baskets_options, tmp_path
):
    options = f"{baskets_options} --models dpp --seeds 1 --protocol converged --out {tmp_path}"
    for _ in range(2):
        run_command(f"run table2 {options}")
        with (tmp_path / "shop.csv").open("a") as file:
            file.write("tea\n")
    assert len(list(tmp_path.rglob("table2.md"))) == 2


def test_full_run_moves_partial_results_to_subdirectory(
    run_command, tmp_path, fake_online_retail, monkeypatch
):
    run_command(f"run table2 --models dpp --seeds 1 --out {tmp_path}")
    partial_files = read_directory_files(tmp_path / "results")
    monkeypatch.setattr(table2, "run_experiment", lambda study: None)
    assert "Moved" in run_command(f"run table2 --out {tmp_path}").err
    assert read_directory_files(tmp_path / "partial" / "results") == partial_files
    assert not read_directory_files(tmp_path / "results")


@pytest.mark.parametrize("content", ["", "[]", "{}"])
def test_run_reports_path_of_corrupt_provenance_file(run_command, output_directory, content):
    (output_directory / "results" / "claims" / "provenance.json").write_text(content)
    output = run_command(f"run table2 --quick --out {output_directory}", expect_success=False)
    assert "claims/provenance.json is corrupt" in output.err

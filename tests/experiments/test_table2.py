"""``repro run table2`` with other settings and other data, and its replication check."""

import pandas as pd
import pytest

import repro
from repro.experiments import table2
from repro.study.run_metrics import RUN_COLUMNS
from repro.study.study import Study
from tests.conftest import needs_data


def test_run_table2_accepts_custom_baskets_component_count_and_geometry(
    run_command, baskets_options, tmp_path, figure_texts
):
    run_command(
        f"run table2 {baskets_options} --geometry affine-invariant --optimiser conjugate-gradient "
        f"--top 5 --split-seed 3 --models t11,t2 --seeds 1 --jobs 1 --out {tmp_path}"
    )
    table2_directory = tmp_path / "results" / "table2"
    markdown = (table2_directory / "table2.md").read_text("utf-8")
    runs = pd.read_csv(table2_directory / "runs.csv")
    assert "5 of its 6 items" in markdown and "Split seed 3" in markdown and "| 175 " in markdown
    assert "Verdict" not in markdown and "published" not in markdown
    assert r"$\lambda_{11}$" in (table2_directory / "table2.tex").read_text("utf-8")
    assert runs.model.tolist() == ["t2", "t11"] and runs.lambda_11.notna()[1]
    assert "'=1+1,'=1+1" in (table2_directory / "items.csv").read_text("utf-8")

    baskets = repro.read_baskets(tmp_path / "shop.csv", separator=";", header=False, missing="?")
    baskets = baskets.top(5)
    train, _ = baskets[baskets.sizes > 0].split(3059 / 12375, rng=3)
    expected_fit = repro.fit(train, 2, protocol=repro.Riemannian("affine-invariant"), rng=0)
    assert runs.train_kl[0] == pytest.approx(expected_fit.trace[-1])

    run_command(f"run figure1 --out {tmp_path}")
    assert "affine-invariant conjugate-gradient” (partial run)" in figure_texts[0]
    assert all(label in figure_texts[0] for label in ("=1+1", "NA", "007", r"\$x^\$"))


@needs_data
def test_run_table2_prints_published_rows_only_for_paper_data(run_command, tmp_path):
    command_line = (
        f"run table2 --models dpp,t6 --seeds 1 --protocol converged --jobs 1 --out {tmp_path}"
    )
    assert run_command(f"{command_line} --split-seed 1").out.count("published") == 1
    stdout = run_command(f"{command_line} --top 6").out
    assert "published" not in stdout and "The 6 commonest items" in stdout


def test_render_table_reports_not_replicated_when_gap_exceeds_tolerance(output_directory):
    table2_directory = output_directory / "results" / "table2"
    markdown_path = table2_directory / "table2.md"
    assert "Verdict: replicated" in markdown_path.read_text(encoding="utf-8")
    runs = pd.read_csv(table2_directory / "runs.csv")
    assert len(runs) == 120 and runs[RUN_COLUMNS].notna().all(axis=None)
    runs["train_kl"] += 0.05 * (runs.model == "t3")
    runs.to_csv(table2_directory / "runs.csv")
    study = Study(output_directory, output_directory, output_directory)
    table2.render_table(study, table2_directory)
    assert "Verdict: not replicated" in markdown_path.read_text(encoding="utf-8")

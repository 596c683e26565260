"""``repro run figure1`` with other settings and other data."""

import shutil

import pytest

from repro.datasets import download
from tests.conftest import ROOT


def test_run_figure1_selects_directory_and_kernel_per_protocol(
    run_command, baskets_options, tmp_path, figure_texts
):
    shutil.copytree(ROOT / "results", tmp_path / "results")
    for protocol in "converged", "paper", "converged":
        run_command(
            f"run figure1 {baskets_options} --protocol {protocol} --seeds 1 --out {tmp_path}"
        )
    run_command(f"run figure1 --out {tmp_path}")
    assert "“converged” (partial run) $K^" in figure_texts[0]
    assert "“paper” (partial run)" in figure_texts[1]
    assert "“paper” $L^" in figure_texts[3]
    output_directories = {path.parents[1] for path in tmp_path.rglob("figure1.png")}
    assert output_directories == {tmp_path, tmp_path / "partial", tmp_path / "partial-2"}


def test_run_figure1_reuses_table2_fits_with_same_settings(run_command, baskets_options, tmp_path):
    options = f"{baskets_options} --protocol converged --jobs 1 --out {tmp_path}"
    run_command(f"run table2 {options} --models dpp,t2 --seeds 1")
    assert "runs" not in run_command(f"run figure1 {options}").err
    assert (tmp_path / "figures" / "figure1.png").exists()


@pytest.mark.parametrize("has_table2", [False, True])
def test_run_figure1_with_paper_settings_moves_partial_figure_to_subdirectory(
    run_command, baskets_options, tmp_path, monkeypatch, figure_texts, has_table2
):
    monkeypatch.setattr(download, "_REPOSITORY_ROOT", ROOT)
    options = f"{baskets_options} --protocol converged --seeds 1 --models t2 --out {tmp_path}"
    for experiment_name in ["table2", "figure1"] if has_table2 else ["figure1"]:
        run_command(f"run {experiment_name} {options}")
    partial_figure_bytes = (tmp_path / "figures" / "figure1.png").read_bytes()
    run_command(f"run figure1 --protocol paper --out {tmp_path}")
    assert "“paper” $L^" in figure_texts[-1]
    assert (tmp_path / "partial" / "figures" / "figure1.png").read_bytes() == partial_figure_bytes

"""The ``repro fit`` command."""

import json

import numpy as np

import repro
from tests.cli.conftest import BASKETS, FIT_OPTIONS
from tests.cli.special_labels import SPECIAL_LABELS


def test_fit_outperforms_baseline_and_uses_all_items_and_baskets(run_command, working_directory):
    result = json.loads(run_command("fit baskets.csv --out fitted.npz --effort 1 --json").out)
    assert result["model"]["log_likelihood"] > result["independent"]["log_likelihood"] + 0.1
    assert set(repro.load("fitted.npz").items) == set(SPECIAL_LABELS)
    assert result["baskets"] == len(repro.read_baskets("baskets.csv"))


def test_fit_uses_specified_kernel_rank_and_components(run_command, working_directory):
    output = run_command(
        "fit baskets.csv --out m.npz --kernel low-rank --rank 2 --components 3 --effort 1"
    )
    assert "3 low-rank (rank 2)" in output.out and "independent items" in output.out
    model = repro.load("m.npz")
    assert len(model.components) == 4 and len(model.unconditioned().components) == 3


def test_fit_accepts_test_file_in_same_directory_as_training_file(run_command, input_files):
    output = run_command(f"fit parts/a.parquet --test parts/b.parquet --out m.npz {FIT_OPTIONS}")
    assert "On 15 held-out baskets" in output.out


def test_fit_saves_model_before_scoring(run_command, input_files, monkeypatch):
    def raise_memory_error(*arguments):
        raise MemoryError

    monkeypatch.setattr(repro, "score", raise_memory_error)
    output = run_command(f"fit d.csv --out m.npz {FIT_OPTIONS}", expect_success=False)
    assert output.err.endswith("error: out of memory\n")
    assert np.isfinite(repro.load("m.npz").log_prob(BASKETS)).all()

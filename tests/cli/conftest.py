import csv
from pathlib import Path

import pandas as pd
import pytest

import repro
from tests.cli.special_labels import create_special_label_mixture
from tests.study.conftest import baskets_options as baskets_options

BASKETS = [["tea", "jam"], ["beer", "nuts"], ["tea"], ["nuts", "jam", "tea"]] * 10
FIT_OPTIONS = "--kernel diagonal --components 1 --penalty 1 --jobs 1"
needs_full_device = pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")


@pytest.fixture(scope="module")
def true_model():
    return create_special_label_mixture()


@pytest.fixture
def working_directory(tmp_path, monkeypatch, true_model):
    """The current directory, with ``true_model`` in model.npz and its samples in baskets.csv."""
    monkeypatch.chdir(tmp_path)
    repro.save(true_model, "model.npz")
    with (tmp_path / "baskets.csv").open("w", newline="") as file:
        csv.writer(file).writerows(filter(None, true_model.sample(800, rng=0)))
    return tmp_path


@pytest.fixture
def input_files(tmp_path, monkeypatch):
    """Write ``BASKETS`` to the current directory in several formats, with links and a model."""
    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("\n".join(map(",".join, BASKETS)))
    Path("shuffled.csv").write_text("\n".join(",".join(basket[::-1]) for basket in BASKETS[::-1]))
    Path("symlink.csv").symlink_to("d.csv")
    Path("hardlink.csv").hardlink_to("d.csv")
    Path("parts").mkdir()
    pd.DataFrame({"items": BASKETS[:25]}).to_parquet("parts/a.parquet")
    pd.DataFrame({"items": BASKETS[25:]}).to_parquet("parts/b.parquet")
    Path("linked_parts").symlink_to("parts")
    Path("part.parquet").hardlink_to("parts/b.parquet")
    repro.save(repro.evaluation.independent_baseline(BASKETS), "model.npz")

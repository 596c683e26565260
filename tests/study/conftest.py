"""Fixtures for ``repro run``, which the tests of ``cli`` and ``experiments`` also import."""

import csv
import shutil

import pytest

import repro
import repro.experiments  # it must locate its scripts before a fixture hides the checkout
from repro.datasets import download
from repro.study.study import Study
from tests.conftest import ROOT

LABELS = ["=1+1", "NA", "007", "$x^$", "tea", "rare"]


def read_directory_files(directory):
    paths = [path for path in directory.rglob("*") if path.is_file()]
    return {path.relative_to(directory): path.read_bytes() for path in paths}


@pytest.fixture
def output_directory(tmp_path, monkeypatch):
    """An output directory with the stored results. No data set is available."""
    monkeypatch.setattr(download, "_REPOSITORY_ROOT", tmp_path / "nonexistent")
    shutil.copytree(ROOT / "results", tmp_path / "results")
    return tmp_path


@pytest.fixture
def baskets_options(tmp_path, monkeypatch):
    """The options that read custom baskets from shop.csv. Online Retail is unavailable."""
    monkeypatch.setattr(download, "_REPOSITORY_ROOT", tmp_path / "nonexistent")
    model = repro.DPP.from_factor([[1]] * 5 + [[0.3]], [0.5] * 5 + [0.01], LABELS)
    with (tmp_path / "shop.csv").open("w", newline="") as file:
        csv.writer(file, delimiter=";").writerows(filter(None, model.sample(300, rng=0)))
    return f"--baskets {tmp_path / 'shop.csv'} --separator semicolon --no-header --missing ?"


@pytest.fixture
def figure_texts(monkeypatch):
    """The titles and the y tick labels of each figure that ``Study.write_figure`` writes."""
    texts = []
    original_write_figure = Study.write_figure

    def write_and_record_figure(self, name, figure, *arguments):
        original_write_figure(self, name, figure, *arguments)
        labels = [label.get_text() for label in figure.axes[0].get_yticklabels()]
        texts.append(" ".join([figure.get_suptitle(), figure.axes[0].get_title(), *labels]))

    monkeypatch.setattr(Study, "write_figure", write_and_record_figure)
    return texts

"""The commands ``repro score``, ``repro sample`` and ``repro report``."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest

import repro
from tests.cli.special_labels import SPECIAL_LABELS, ParsedHtml

pytestmark = pytest.mark.usefixtures("working_directory")


def test_score_command_matches_score_function(run_command, true_model):
    scores = json.loads(run_command("score model.npz baskets.csv --json").out)
    baskets = repro.read_baskets("baskets.csv")
    assert scores == {"baskets": len(baskets), **repro.score(baskets, true_model)}


def test_sample_counts_included_items_toward_k(run_command, working_directory):
    output = run_command('sample model.npz --include "whole milk" --exclude 007 -k 4 -n 30')
    (working_directory / "samples.csv").write_text(output.out, encoding="utf-8")
    samples = repro.read_baskets("samples.csv")
    assert len(samples) == 30
    assert all(len(set(sample) - {"007"}) == 4 and "whole milk" in sample for sample in samples)


def test_sample_and_score_match_strings_to_integer_labels(run_command, working_directory):
    repro.save(repro.DPP.from_marginal(np.diag([1, 1, 0])), "numbers.npz")
    assert run_command("sample numbers.npz --include 1").out == "sample,item 1,item 2\n1,1,0\n"
    (working_directory / "b.dat").write_text("0 1\n2\n")
    assert json.loads(run_command("score numbers.npz b.dat --json").out)["log_likelihood"] is None


def assert_labels_are_escaped(html):
    page = ParsedHtml(html)
    assert all(label in page.text for label in SPECIAL_LABELS)
    assert not {"script", "link"} & {tag for tag, _ in page.tags}
    sources = [attributes["src"] for _, attributes in page.tags if "src" in attributes]
    assert all(source.startswith("data:") for source in sources)
    titles = [attributes.get("title", "") for _, attributes in page.tags]
    assert any(title.startswith(f"{SPECIAL_LABELS[0]} × {SPECIAL_LABELS[3]}") for title in titles)


@pytest.mark.parametrize("data_option", ["", "--data baskets.csv"])
def test_report_escapes_labels(run_command, working_directory, data_option):
    run_command(f"report model.npz {data_option} --out report.html")
    assert_labels_are_escaped((working_directory / "report.html").read_text(encoding="utf-8"))


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_report_escapes_labels_when_rendered_in_chromium(run_command, working_directory):
    run_command("report model.npz --data baskets.csv --out report.html")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync --dump-dom"
    )
    sandbox_flags = ["--no-sandbox"] if os.geteuid() == 0 else []
    arguments = [
        "chromium",
        *flags.split(),
        *sandbox_flags,
        f"--user-data-dir={working_directory / 'profile'}",
        (working_directory / "report.html").as_uri(),
    ]
    assert_labels_are_escaped(subprocess.check_output(arguments, text=True, timeout=120))

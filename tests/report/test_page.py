"""``report_html``. An undefined name in the template raises, so rendering checks those too."""

from pathlib import Path

import numpy as np
import pytest

import repro
from repro.evaluation import independent_baseline
from tests.analysis.planted_segments import sample_planted_segments


def test_report_html_merges_duplicate_components_and_omits_blank_heatmaps():
    baskets, _ = sample_planted_segments(2, 400, seed=0)
    model = repro.fit(baskets, 2, "diagonal", rng=0).model
    page = repro.report_html(repro.Mixture([model] * 4, [0.25] * 4), baskets)
    assert page.count("<h3>Component ") == page.count("<h3>Segment ") == 2
    assert page.count("4 near duplicates") == 2
    assert page.count('class="heatmap"') == page.count('class="colorbar"') == 1
    assert page.count("<img") == 3 and "Complements" in page
    assert 'class="heatmap"' not in repro.report_html(independent_baseline(baskets))


def test_report_html_renders_kernel_heatmaps_with_item_names_and_colors():
    model = repro.DPP.from_likelihood(np.eye(3) + 2, "abc").named({"a": "Apple"})
    page = repro.report_html(model)
    assert "Marginal kernel K of component 1" in page and model.form_name.capitalize() in page
    # L has the eigenvalues 1, 1 and 7, so each diagonal entry of K is (1/2 + 1/2 + 7/8) / 3.
    assert "3 most probable items" in page and 'title="Apple × Apple: K 0.625"' in page
    assert "linear-gradient(to right, #" in page and '<td style="background:#' in page


@pytest.mark.parametrize("baskets", [None, [[]], [[0]], [[0, 1]] * 3])
def test_report_html_renders_with_missing_or_degenerate_baskets(baskets):
    assert "Basket sizes" in repro.report_html(repro.DPP.from_marginal(np.diag([0.5, 1])), baskets)


def test_report_html_includes_empty_baskets_in_overall_frequencies():
    baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40 + [[]] * 100
    assert "100.0% against 30.0%" in repro.report_html(independent_baseline(baskets), baskets)


def test_report_html_counts_dropped_items_and_empty_baskets(run_command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    baskets = [["tea", "jam"]] * 60 + [["beer", "nuts"]] * 40
    model = independent_baseline(baskets)
    repro.save(model, "model.npz")
    baskets += [["<new>"]] * 20 + [["tea", "jam", "other"]] * 5
    Path("baskets.txt").write_text("\n".join(map(",".join, baskets)), encoding="utf-8")
    run_command("report model.npz --data baskets.txt --layout lines --drop-unknown --out page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert page == repro.report_html(model, baskets, "model.npz", drop_unknown=True)
    assert "2 items that the model lacks were dropped, with 25 occurrences" in page
    assert "20 of the baskets are empty" in page and "100.0% against 52.0%" in page
    assert "&lt;new&gt;" in page and "<new>" not in page

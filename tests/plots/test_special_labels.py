"""Plots and HTML summaries of models whose labels contain markup or non-Latin characters."""

import numpy as np
import pytest

import repro
from tests.cli.special_labels import SPECIAL_LABELS, ParsedHtml, create_special_label_mixture


def test_heatmaps_and_repr_html_escape_labels(tmp_path):
    model = create_special_label_mixture()
    for figure in repro.plots.kernel_heatmaps(model), repro.plots.lift_heatmap(model):
        figure.savefig(tmp_path / "plot.png")  # raises if the invalid label is parsed as mathtext
        assert any(r"\$x_1\$" in label.get_text() for label in figure.axes[0].get_yticklabels())
    summary = ParsedHtml(repro.DPP.from_likelihood(np.eye(2), SPECIAL_LABELS[:2])._repr_html_())
    assert SPECIAL_LABELS[0] in summary.text and ("script", {}) not in summary.tags


@pytest.mark.filterwarnings("error")
def test_lift_heatmap_renders_distinct_unicode_labels_without_warnings(tmp_path, caplog):
    model = repro.DPP.from_likelihood(np.eye(4) + 1, ["紅茶", "牛乳", "a\tb", "\U0001fad6"])
    figure = repro.plots.lift_heatmap(model)
    for extension in "png", "pdf":
        figure.savefig(tmp_path / f"plot.{extension}")
    assert len({label.get_text()[:-4] for label in figure.axes[0].get_yticklabels()}) == 4
    assert not [record for record in caplog.records if record.levelname == "WARNING"]

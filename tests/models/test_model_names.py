"""Item names in derived models, model files, fits, plots and reports."""

import pytest

import repro
from tests.models.named_model import ITEM_NAMES, create_named_model


def test_save_and_load_preserve_item_names(tmp_path):
    repro.save(create_named_model(), tmp_path / "model.npz")
    assert repro.load(tmp_path / "model.npz").names == ITEM_NAMES


def test_condition_complement_and_mixture_preserve_item_names():
    model = create_named_model()
    assert model.condition(["a"]).complement().names == {item: ITEM_NAMES[item] for item in "bcd"}
    assert repro.Mixture([model, model], [0.5, 0.5]).component(1).names == ITEM_NAMES


@pytest.mark.parametrize("kernel", ["symmetric", "low-rank", "grouped"])
def test_fit_copies_item_names_from_baskets(kernel):
    baskets = repro.Baskets(create_named_model().sample(80, rng=0)).named(ITEM_NAMES)
    assert repro.fit(baskets, 2, kernel, max_iterations=3, rng=0).model.names == ITEM_NAMES


def test_lift_heatmap_and_report_html_display_item_names():
    model = create_named_model()
    tick_labels = repro.plots.lift_heatmap(model).axes[0].get_yticklabels()
    displayed_names = {label.get_text()[:-4] for label in tick_labels}
    assert displayed_names >= {"Apple", "Cheese (c)", "Cheese (d)", "e"}
    assert "Apple" in repro.report_html(model)

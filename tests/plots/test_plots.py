"""Behavior that several plots share, and the component matching of ``matched_kernels``."""

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import repro
from repro import plots
from repro.analysis.component_alignment import match_components
from tests.conftest import ROOT


@pytest.fixture(scope="module")
def model():
    return repro.load(ROOT / "results" / "table2" / "models" / "t3-0.npz")


def get_heatmap_meshes(figure):
    return [ax.collections[0] for ax in figure.axes if ax.get_title()]


@pytest.mark.parametrize(
    ("draw_plot", "is_heatmap"),
    [
        (lambda model, baskets, ax: plots.kernel_heatmaps(model, ax=ax), True),
        (lambda model, baskets, ax: plots.lift_heatmap(model, ax=ax), True),
        (lambda model, baskets, ax: plots.spectra(model, "L", ax=ax), False),
        (lambda model, baskets, ax: plots.basket_sizes(model, baskets, ax=ax), False),
        (lambda model, baskets, ax: plots.item_frequencies(model, baskets, ax=ax), False),
        (lambda _, baskets, ax: plots.convergence({"_$a^$": repro.fit(baskets, 1)}, ax=ax), False),
    ],
)
def test_plot_functions_draw_only_on_ax(model, draw_plot, is_heatmap):
    figure = Figure()
    unused_ax, ax = figure.subplots(1, 2)
    assert draw_plot(model, model.sample(50, rng=0), ax) is figure
    assert ax.has_data() and not unused_ax.has_data()
    assert not is_heatmap or ax.collections[0].colorbar is not None
    assert plots.png(figure).startswith(b"\x89PNG")


def test_matched_kernels_is_invariant_to_signs_and_to_component_and_item_order(model):
    rng = np.random.default_rng(0)
    permutation = rng.permutation(20)
    signs = rng.choice([-1, 1], 20)
    items = [model.items[i] for i in permutation]
    kernels = [dpp.likelihood_kernel * np.outer(signs, signs) for dpp in model.components]
    dpps = [repro.DPP.from_likelihood(L[np.ix_(permutation, permutation)], items) for L in kernels]
    permuted_model = repro.Mixture([dpps[2], dpps[0]], [0.6, 0.4])
    assert match_components(model, permuted_model, 6) == [(0, 1), (1, None), (2, 0)]
    assert match_components(permuted_model, model, 6) == [(0, 2), (1, 0), (None, 1)]
    meshes = get_heatmap_meshes(plots.matched_kernels(model, permuted_model))
    assert len(meshes) == 5 and all(mesh.colorbar for mesh in meshes)
    for left_mesh, right_mesh in meshes[:2], meshes[3:]:
        np.testing.assert_allclose(left_mesh.get_array(), right_mesh.get_array(), atol=1e-12)


def test_matched_kernels_raises_when_items_differ(model):
    with pytest.raises(ValueError, match=f"same items, but only one .* {model.items[0]!r};"):
        plots.matched_kernels(model, model.restrict(model.items[1:]))


@pytest.mark.parametrize("results", [{}, {"name": 1}, [1]])
def test_convergence_raises_when_results_is_not_a_dict_of_fit_results(results):
    with pytest.raises(ValueError, match="results must be a nonempty dict") as error:
        plots.convergence(results)
    assert str(error.value).endswith(f"got {results}")


@pytest.mark.parametrize(
    "draw_plot",
    [plots.kernel_heatmaps, plots.spectra, lambda model: plots.matched_kernels(model, model)],
)
def test_kernel_plots_skip_grouped_components(model, draw_plot):
    baskets = repro.Baskets(model.sample(200, rng=0), model.items)
    grouped_model = repro.fit(baskets, 2, "grouped", rng=0, max_iterations=5).model
    figure = draw_plot(repro.Mixture([grouped_model, model.component(0)], [0.9, 0.1]))
    titles = [ax.get_title() for ax in figure.axes]
    _, legend_labels = figure.axes[0].get_legend_handles_labels()
    assert {text[-5:] for text in titles + legend_labels if text} == {"0.100"}
    with pytest.raises(ValueError, match="no kernel matrices"):
        draw_plot(grouped_model)


def test_convergence_draws_the_median_and_the_range_of_a_logarithmic_gap():
    histories = [
        pd.DataFrame({"evaluations": [1, last_count], "kl": [5.0, last_kl]})
        for last_count, last_kl in [(2, 1.1), (3, 1.01), (4, 2.0)]
    ]
    (ax,) = plots.convergence({"fits": histories}, "evaluations", optimum=1.0).axes
    np.testing.assert_allclose(ax.lines[0].get_xydata(), [[1, 4], [2, 4], [3, 0.1], [4, 0.1]])
    band = ax.collections[0].get_paths()[0].vertices
    assert sorted(set(band[band[:, 0] == 4, 1].round(6))) == [0.01, 1.0]
    assert ax.get_yscale() == "log"
    with pytest.raises(ValueError, match="must have the columns 'seconds' and 'kl'"):
        plots.convergence({"fits": histories})

"""Heatmaps of kernels and of pairwise lift. Each has a colorbar."""

import reprlib
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from repro.analysis.component_alignment import (
    check_same_items,
    match_components,
    stack_aligned_kernels,
)
from repro.data.formatting import format_values
from repro.data.labels import Item, ItemKey, Labels
from repro.fonts import prepare_drawable_labels
from repro.inspection import (
    as_mixture,
    compute_cluster_order,
    compute_pair_lifts,
    compute_similarity,
    extract_dpps,
    find_largest_dpps,
    get_kernel_matrix,
    normalize_signs,
    restrict_to_most_probable,
    select_kernel_name,
)
from repro.models.process import PointProcess, check_model
from repro.numerics.arrays import Array, log
from repro.plots.style import DIVERGING, AxesLike, check_axes, get_or_create_axes, panels

MAX_HEATMAP_ITEMS = 40
MAX_PANELS = 6
_MAX_LABEL_LENGTH = 44
_PANEL_SIZE_INCHES = 6.3, 5.2


def kernel_heatmaps(
    model: PointProcess,
    names: Mapping[ItemKey, str] | None = None,
    kernel: str | None = None,
    ax: AxesLike | None = None,
    *,
    significant: pd.DataFrame | None = None,
) -> Figure:
    """Plot the kernels of the largest-weight components, with normalized signs and clustered items.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    names
        Item names that override the names stored in the model.
    kernel
        "L" or "K". By default it is "L", unless that is infinite, as in a fit on
        a compact manifold.
    ax
        One or more axes, each of which shows one component. By default a new figure is created,
        with up to six.
    significant
        The result of ``assess_repulsion`` for ``model``. A dot marks each significant pair.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    mixture = extract_dpps(model, MAX_HEATMAP_ITEMS)
    if significant is not None:
        _check_tests(significant, model)
    panel_count = len(find_largest_dpps(mixture, MAX_PANELS))
    figure, axes = panels(panel_count, *_PANEL_SIZE_INCHES) if ax is None else check_axes(ax)
    component_indices = find_largest_dpps(mixture, len(axes))
    dpps = [mixture.component(c) for c in component_indices]
    kernel = select_kernel_name(dpps) if kernel is None else kernel
    matrices = [get_kernel_matrix(dpp, kernel) for dpp in dpps]
    item_order = compute_cluster_order(compute_similarity(matrices[0]))
    for panel_index, (c, matrix) in enumerate(zip(component_indices, matrices, strict=True)):
        panel = axes[panel_index]
        has_item_names = panel_index == 0 or _is_in_first_column(panel)
        draw_heatmap(
            panel, normalize_signs(matrix), item_order, mixture._labels, names, has_item_names
        )
        panel.set_title(_format_title(kernel, panel_index + 1, mixture.weights[c]))
        if significant is not None:
            _mark_significant_pairs(panel, significant, c, mixture._labels.take(item_order).items)
    return figure


def matched_kernels(
    first: PointProcess,
    second: PointProcess,
    names: Mapping[ItemKey, str] | None = None,
    kernel: str = "K",
    titles: Sequence[str] = ("First", "Second"),
    ax: AxesLike | None = None,
) -> Figure:
    """Plot the kernels of two models side by side, with one row per pair of matched components.

    The panels of a row have the same item order, signs and color scale.

    Parameters
    ----------
    first
        The model on the left.
    second
        The model on the right, with the same items.
    names
        Item names that override the names stored in the model.
    kernel
        "L" or "K".
    titles
        A title for each column.
    ax
        A grid of axes with two columns. By default a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    check_same_items(check_model(first), check_model(second), "first and second")
    left_model = extract_dpps(first, MAX_HEATMAP_ITEMS)
    right_model = as_mixture(second).unconditioned()
    if len(right_model.items) > len(left_model.items):
        right_model = right_model.restrict(left_model.items)
    component_pairs = match_components(left_model, right_model, MAX_PANELS)
    figure, axes = (
        panels(2 * len(component_pairs), *_PANEL_SIZE_INCHES, columns=2)
        if ax is None
        else check_axes(ax)
    )
    if len(axes) % 2:
        raise ValueError(f"ax must contain two Axes per pair of components, got {len(axes)}")

    largest_dpp = left_model.component(find_largest_dpps(left_model, 1)[0])
    item_order = compute_cluster_order(compute_similarity(get_kernel_matrix(largest_dpp, kernel)))
    column_titles, font_families = prepare_drawable_labels(list(titles))
    for pair, *row_axes in zip(component_pairs, axes[::2], axes[1::2], strict=False):
        row_entries = list(
            zip((left_model, right_model), pair, row_axes, column_titles, strict=True)
        )
        dpps = [mixture.component(c) for mixture, c, _, _ in row_entries if c is not None]
        reference = largest_dpp if pair[0] is None else dpps[0]
        matrices = stack_aligned_kernels(dpps, reference, kernel)
        color_limit = np.abs(matrices).max()
        remaining_matrices = iter(matrices)
        for mixture, c, panel, column_title in row_entries:
            if c is None:
                panel.set_axis_off()
                continue
            has_item_names = panel is row_axes[0] or len(matrices) == 1
            draw_heatmap(
                panel,
                next(remaining_matrices),
                item_order,
                left_model._labels,
                names,
                has_item_names,
                color_limit,
            )
            title = _format_title(kernel, c + 1, mixture.weights[c])
            panel.set_title(f"{column_title}\n{title}", fontfamily=font_families)
    return figure


def lift_heatmap(
    model: PointProcess, names: Mapping[ItemKey, str] | None = None, ax: Axes | None = None
) -> Figure:
    """Plot the pairwise lifts of the 40 most probable items: red is attraction, blue repulsion.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    names
        Item names that override the names stored in the model.
    ax
        Matplotlib axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    restricted_model = restrict_to_most_probable(model, MAX_HEATMAP_ITEMS)
    log_lifts = (log(compute_pair_lifts(restricted_model)) / np.log(2)).clip(-8, 8)
    figure, ax = get_or_create_axes(ax, 7.8, 5.2)
    item_order = compute_cluster_order(log_lifts)
    draw_heatmap(ax, log_lifts, item_order, restricted_model._labels, names, has_item_names=True)
    ax.set_title("log₂ lift of each pair")
    return figure


def _mark_significant_pairs(
    ax: Axes, tests: pd.DataFrame, component: int, ordered_items: Sequence[Item]
) -> None:
    """Draw a dot on both entries of each significant pair that the heatmap shows."""
    cell_centers = {item: index + 0.5 for index, item in enumerate(ordered_items)}
    pairs = tests[(tests.component == component) & tests.is_significant]
    points = [
        (cell_centers[first_item], cell_centers[second_item])
        for first_item, second_item in zip(pairs.first_item, pairs.second_item, strict=True)
        if first_item in cell_centers and second_item in cell_centers
    ]
    if points:
        x, y = np.transpose(points)
        ax.scatter([*x, *y], [*y, *x], s=14, color="black", edgecolors="white", linewidths=0.6)


def _check_tests(tests: object, model: PointProcess) -> None:
    columns = ["component", "first_item", "second_item", "is_significant"]
    if not isinstance(tests, pd.DataFrame) or not set(columns) <= set(tests):
        raise ValueError(
            f"significant must be the DataFrame of assess_repulsion, with the columns {columns}, "
            f"got {reprlib.repr(tests)}"
        )
    if unknown_items := {*tests.first_item, *tests.second_item} - set(model.items):
        raise ValueError(
            "significant must refer to the items of model, got "
            f"{format_values(sorted(unknown_items, key=str))}"
        )


def _format_title(kernel: str, number: int, weight: float) -> str:
    return rf"${kernel}^{{{number}}}$, weight $\lambda_{{{number}}}$ = {weight:.3f}"


def _truncate_label(text: str) -> str:
    """Elide the middle of a long ``text``, since similar names tend to differ at their ends."""
    if len(text) <= _MAX_LABEL_LENGTH:
        return text
    return f"{text[: _MAX_LABEL_LENGTH - 13]}…{text[-12:]}"


def _is_in_first_column(ax: Axes) -> bool:
    subplot_spec = ax.get_subplotspec()
    return subplot_spec is None or subplot_spec.is_first_col()


def draw_heatmap(
    ax: Axes,
    matrix: Array,
    item_order: Array,
    labels: Labels,
    names: Mapping[ItemKey, str] | None,
    has_item_names: bool,
    color_limit: float | None = None,
    has_colorbar: bool = True,
) -> None:
    tick_numbers = [str(index + 1) for index in range(len(item_order))]
    item_names = labels.with_names(names or {}).format_items(item_order)
    texts, font_families = prepare_drawable_labels([_truncate_label(name) for name in item_names])
    row_labels = [f"{text}  {number:>2}" for text, number in zip(texts, tick_numbers, strict=True)]
    color_limit = color_limit or np.abs(np.nan_to_num(matrix)).max() or 1.0
    sns.heatmap(
        matrix[np.ix_(item_order, item_order)],
        ax=ax,
        cmap=DIVERGING,
        vmin=-color_limit,
        vmax=color_limit,
        square=True,
        linewidths=0.3,
        xticklabels=False,  # seaborn would create a renderer per label to detect overlaps
        yticklabels=False,
        cbar=has_colorbar,
        cbar_kws={"shrink": 0.8},
    )
    cell_centers = np.arange(len(item_order)) + 0.5
    ax.set_xticks(cell_centers, tick_numbers)
    ax.set_yticks(
        cell_centers,
        row_labels if has_item_names else tick_numbers,
        va="center",
        fontfamily=font_families,
    )
    ax.tick_params(labelsize=8 if len(item_order) <= 25 else 5.5, length=0, rotation=0)

"""Heatmaps as HTML tables of colored cells, each with a colorbar."""

from typing import NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from repro.inspection import (
    as_mixture,
    compute_cluster_order,
    compute_pair_lifts,
    compute_similarity,
    normalize_signs,
    restrict_to_most_probable,
)
from repro.models.dpp import DPP, Mixture
from repro.numerics.arrays import Array, log
from repro.plots import DIVERGING
from repro.report.components import ComponentSummary

_MAX_HEATMAP_ITEMS = 30
_MAX_KERNEL_HEATMAPS = 4
# A heatmap would look blank, and is omitted, if no log lift or similarity exceeds this.
_INDEPENDENCE_TOLERANCE = 0.01
# The color scale saturates at this lift and at its reciprocal.
_MAX_COLOR_LIFT = 20.0
_COLORBAR_STEP_COUNT = 11


class HeatmapCell(NamedTuple):
    value: float
    color: str


class Heatmap(NamedTuple):
    title: str
    quantity: str
    item_names: list[str]
    rows: list[list[HeatmapCell]]
    colorbar: list[HeatmapCell]


def build_heatmaps(mixture: Mixture, components: list[ComponentSummary]) -> list[Heatmap]:
    """Return heatmaps, on the most probable items, of the lifts and of the first kernels K."""
    restricted_model = restrict_to_most_probable(mixture, _MAX_HEATMAP_ITEMS)
    lifts = compute_pair_lifts(restricted_model)
    log_lifts = log(lifts.clip(1 / _MAX_COLOR_LIFT, _MAX_COLOR_LIFT))
    item_order = compute_cluster_order(log_lifts)
    item_names = restricted_model._labels.format_items(item_order)
    permutation = np.ix_(item_order, item_order)

    lift_heatmaps = []
    if np.abs(np.nan_to_num(log_lifts)).max() > _INDEPENDENCE_TOLERANCE:
        lift_heatmaps.append(
            _build_lift_heatmap(lifts[permutation], log_lifts[permutation], item_names)
        )
    kernel_heatmaps = []
    for component_number, summary in enumerate(components, 1):
        kernel = _extract_marginal_kernel(restricted_model, summary.component_index)
        if kernel is not None:
            kernel_heatmaps.append(
                _build_kernel_heatmap(kernel[permutation], component_number, item_names)
            )
        if len(kernel_heatmaps) == _MAX_KERNEL_HEATMAPS:
            break
    return lift_heatmaps + kernel_heatmaps


def _build_lift_heatmap(lifts: Array, log_lifts: Array, item_names: list[str]) -> Heatmap:
    color_limit = np.abs(np.nan_to_num(log_lifts)).max()
    rows = [_build_cells(*row, color_limit) for row in zip(lifts, log_lifts, strict=True)]
    color_steps = np.linspace(-color_limit, color_limit, _COLORBAR_STEP_COUNT)
    colorbar = _build_cells(np.exp(color_steps), color_steps, color_limit)
    return Heatmap("Lift: red attracts, blue repels", "lift", item_names, rows, colorbar)


def _build_kernel_heatmap(kernel: Array, component_number: int, item_names: list[str]) -> Heatmap:
    color_limit = np.abs(kernel).max()
    rows = [_build_cells(row, row, color_limit) for row in kernel]
    color_steps = np.linspace(-color_limit, color_limit, _COLORBAR_STEP_COUNT)
    colorbar = _build_cells(color_steps, color_steps, color_limit)
    title = f"Marginal kernel K of component {component_number}"
    return Heatmap(title, "K", item_names, rows, colorbar)


def _extract_marginal_kernel(mixture: Mixture, component_index: int) -> Array | None:
    """Return K with normalized signs, or None if there is no K or it is nearly diagonal."""
    dpp = as_mixture(mixture.component(component_index)).unconditioned().component(0)
    if not isinstance(dpp, DPP):
        return None
    kernel = dpp.marginal_kernel
    max_similarity = np.triu(compute_similarity(kernel), 1).max()
    return normalize_signs(kernel) if max_similarity > _INDEPENDENCE_TOLERANCE else None


def _build_cells(values: Array, color_values: Array, color_limit: float) -> list[HeatmapCell]:
    """Pair ``values`` with the colors of ``color_values`` on a scale of ±``color_limit``."""
    colors = colormaps[DIVERGING](0.5 + np.nan_to_num(color_values) / color_limit / 2)
    return [HeatmapCell(value, to_hex(color)) for value, color in zip(values, colors, strict=True)]

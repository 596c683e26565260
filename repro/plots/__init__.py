"""Plots of models and fits, as Matplotlib figures. No function here reads or writes a file.

Each plot draws on ``ax`` if it is given, and returns the figure that it drew on.
"""

from repro.plots.curves import convergence, spectra
from repro.plots.heatmaps import kernel_heatmaps, lift_heatmap, matched_kernels
from repro.plots.predictive_checks import basket_sizes, item_frequencies, pair_lifts
from repro.plots.style import COLOURS, DIVERGING, log_axis, panels, png

__all__ = [
    "COLOURS",
    "DIVERGING",
    "basket_sizes",
    "convergence",
    "item_frequencies",
    "kernel_heatmaps",
    "lift_heatmap",
    "log_axis",
    "matched_kernels",
    "pair_lifts",
    "panels",
    "png",
    "spectra",
]

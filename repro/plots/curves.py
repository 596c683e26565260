"""Line plots: convergence curves and eigenvalue spectra."""

import reprlib
from collections.abc import Mapping, Sequence
from itertools import chain, cycle
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from repro.fonts import prepare_drawable_labels
from repro.inspection import extract_dpps, find_largest_dpps, get_kernel_matrix
from repro.learning.result import FitResult
from repro.models.process import PointProcess
from repro.numerics.arrays import EPSILON, Array
from repro.numerics.validation import check_choice
from repro.plots.style import COLOURS, get_or_create_axes

_X_AXIS_LABELS = {
    "iteration": "iterations",
    "seconds": "seconds",
    "evaluations": "objective evaluations",
}
_Y_AXIS_LABELS = {
    "kl": "training KL (bits)",
    "objective": "KL and penalty (bits)",
    "gradient_norm": "gradient norm",
}
# The y axis ends this many bits above the worst final value, since the first iterations would
# otherwise dominate its range.
_Y_AXIS_MARGIN = 0.5


type History = FitResult | pd.DataFrame


def convergence(
    results: Mapping[str, History | Sequence[History]],
    x: str = "seconds",
    y: str = "kl",
    ax: Axes | None = None,
    *,
    optimum: float | None = None,
    colors: Mapping[str, str] | None = None,
) -> Figure:
    """Plot the convergence curves of several fits.

    Parameters
    ----------
    results
        A dict from names to ``FitResult`` objects, or to their ``history``. A list, such as one fit
        per seed, is drawn as its median, in a band from its minimum to its maximum.
    x
        "seconds", "iteration" or "evaluations".
    y
        "kl", "objective" or "gradient_norm".
    ax
        Matplotlib axes to draw on. By default a new figure is created.
    optimum
        The best known value of ``y``. If it is given, the gap to it is drawn on a logarithmic axis.
    colors
        A Matplotlib color for each name.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    check_choice("x", x, _X_AXIS_LABELS)
    check_choice("y", y, _Y_AXIS_LABELS)
    history_lists = _check_histories(results, x, y)
    if optimum is not None and not (isinstance(optimum, Real) and np.isfinite(optimum)):
        raise ValueError(f"optimum must be a finite number or None, got {optimum!r}")
    # In a new figure, the legend is outside the axes.
    legend_options: dict[str, Any] = (
        {"loc": "upper left", "bbox_to_anchor": (1, 1)} if ax is None else {}
    )
    figure, ax = get_or_create_axes(ax, 8.0, 4.0)
    styles = cycle([(color, line_style) for line_style in ("-", "--", ":") for color in COLOURS])
    lines = []
    for name, histories in zip(results, history_lists, strict=True):
        color, line_style = (colors[name], "-") if colors and name in colors else next(styles)
        x_values, curves = _resample_curves(histories, x, y)
        curves = curves - (optimum or 0.0)
        lines += ax.plot(x_values, np.median(curves, axis=0), line_style, color=color)
        if len(curves) > 1:
            ax.fill_between(x_values, curves.min(0), curves.max(0), color=color, alpha=0.2, lw=0)
    y_label = _Y_AXIS_LABELS[y] if optimum is None else f"gap in {_Y_AXIS_LABELS[y]}"
    ax.set(xlabel=_X_AXIS_LABELS[x], ylabel=y_label)
    if y == "gradient_norm" or optimum is not None:
        ax.set_yscale("log")
    else:
        final_values = [history[y].iloc[-1] for history in chain(*history_lists)]
        y_max = min(ax.get_ylim()[1], max(final_values) + _Y_AXIS_MARGIN)
        ax.set_ylim(min(final_values) - (y_max - min(final_values)) / 20, y_max)
    legend_labels, font_families = prepare_drawable_labels([str(name) for name in results])
    ax.legend(
        lines,
        legend_labels,
        frameon=False,
        prop={"family": font_families, "size": 9},
        **legend_options,
    )
    return figure


def _check_histories(results: object, x: str, y: str) -> list[list[pd.DataFrame]]:
    """Return the histories under each name of ``results``."""
    error = ValueError(
        "results must be a nonempty dict from names to the FitResult objects that repro.fit "
        f"returns, or to lists of them, got {reprlib.repr(results)}"
    )
    if not isinstance(results, Mapping) or not results:
        raise error
    history_lists = []
    for value in results.values():
        fits = value if isinstance(value, list | tuple) and value else [value]
        histories = [fit.history if isinstance(fit, FitResult) else fit for fit in fits]
        if not all(isinstance(history, pd.DataFrame) and len(history) for history in histories):
            raise error
        if not all(x in history and y in history for history in histories):
            raise ValueError(f"each history in results must have the columns {x!r} and {y!r}")
        history_lists.append(histories)
    return history_lists


def _resample_curves(histories: list[pd.DataFrame], x: str, y: str) -> tuple[Array, Array]:
    """Return every value of ``x``, and each history's last ``y`` up to it."""
    x_values = np.unique(np.concatenate([history[x] for history in histories]))
    curves = []
    for history in histories:
        indices = np.searchsorted(history[x], x_values, "right") - 1
        curves.append(history[y].to_numpy()[indices.clip(0)])
    return x_values, np.array(curves)


def spectra(model: PointProcess, kernel: str = "K", ax: Axes | None = None) -> Figure:
    """Plot the moduli of the kernel eigenvalues of the largest-weight components.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    kernel
        "L" or "K".
    ax
        Matplotlib axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    mixture = extract_dpps(model, 1000)
    figure, ax = get_or_create_axes(ax)
    for color, c in zip(COLOURS, find_largest_dpps(mixture, len(COLOURS)), strict=False):
        matrix = get_kernel_matrix(mixture.component(c), kernel)
        moduli = np.sort(np.abs(np.linalg.eigvals(matrix)))[::-1]
        # Smaller eigenvalues are rounding error, and a logarithmic axis cannot show 0.
        clipped_moduli = np.maximum(moduli, EPSILON * moduli.max(initial=1.0))
        label = f"weight {mixture.weights[c]:.3f}"
        ax.plot(np.arange(1, len(moduli) + 1), clipped_moduli, "o-", color=color, ms=3, label=label)
    ax.set(xlabel="rank", ylabel=f"|eigenvalue of {kernel}|")
    if kernel == "K":
        ax.set_ylim(0, 1.03)
    else:
        ax.set_yscale("log")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return figure

"""Predictive checks of a model against data: basket sizes, item frequencies and pair lifts."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, StrMethodFormatter

from repro.data.conversion import BasketsLike, check_baskets, convert_to_baskets
from repro.inspection import compare_lifts
from repro.models.process import PointProcess, check_model
from repro.numerics.arrays import Array
from repro.plots.style import COLOURS, get_or_create_axes


def basket_sizes(
    model: PointProcess, baskets: BasketsLike | Sequence[int] | None = None, ax: Axes | None = None
) -> Figure:
    """Plot the distribution of the basket size under ``model``.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    baskets
        Baskets to compare with, or the number of baskets of each size.
    ax
        Matplotlib axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    size_pmf = check_model(model).size_distribution()
    figure, ax = get_or_create_axes(ax)
    max_size = int(np.searchsorted(np.cumsum(size_pmf), 0.9995))
    y_min = 1e-5
    if baskets is not None:
        counts = _compute_size_histogram(baskets)
        max_size = max(max_size, len(counts) - 1)
        y_min = 0.2 / counts.sum()
        observed_sizes = np.flatnonzero(counts)
        size_frequencies = counts[observed_sizes] / counts.sum()
        ax.plot(observed_sizes, size_frequencies, "o", color=COLOURS[1], ms=4, label="data")
    ax.plot(size_pmf[: max_size + 1].clip(y_min / 10), ".-", ms=3, color=COLOURS[0], label="model")
    ax.set(xlabel="items in a basket", ylabel="share of baskets", yscale="log", ylim=(y_min, 1.2))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if max_size > 100:
        ax.set_xscale("symlog", linthresh=10)
        ax.set_xlim(-0.5, 1.1 * max_size)
    ax.legend(frameon=False)
    return figure


def _compute_size_histogram(baskets: Any) -> Array:
    is_histogram = (
        isinstance(baskets, list | tuple | np.ndarray) and len(baskets) and np.isscalar(baskets[0])
    )
    return np.asarray(baskets) if is_histogram else np.bincount(convert_to_baskets(baskets).sizes)


def item_frequencies(model: PointProcess, baskets: BasketsLike, ax: Axes | None = None) -> Figure:
    """Plot each item's probability under ``model`` against its frequency in ``baskets``.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    ax
        Matplotlib axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    frequencies = check_baskets(baskets, "plot", check_model(model)._labels).frequencies
    observed_items = np.flatnonzero(frequencies)
    frequencies = frequencies[observed_items]
    model_probs = model.item_probs()[observed_items]
    figure, ax = get_or_create_axes(ax)
    ax.axline((0.01, 0.01), (0.1, 0.1), color=COLOURS[5], lw=1)
    marker_size = 4 if len(observed_items) < 500 else 2
    ax.plot(frequencies, model_probs, "o", color=COLOURS[0], ms=marker_size, alpha=0.6)
    x_min = frequencies.min(initial=1.0) / 1.5
    x_max = frequencies.max(initial=0.01) * 1.5
    ax.set(xscale="log", yscale="log", xlim=(x_min, x_max), xlabel="share of baskets in the data")
    ax.set(ylabel="probability under the model")
    y_min = min(x_min, model_probs[model_probs > 0].min(initial=1.0))
    y_max = max(x_max, model_probs.max(initial=0))
    ax.set_ylim(y_min, y_max)
    return figure


def pair_lifts(model: PointProcess, baskets: BasketsLike, ax: Axes | None = None) -> Figure:
    """Plot the lifts under ``model`` against the observed lifts in ``baskets``.

    It shows the pairs of the 100 most probable items that occur in at least ten baskets.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    baskets
        ``Baskets``, or any input that ``Baskets`` accepts, such as lists of labels.
    ax
        Matplotlib axes to draw on. By default a new figure is created.

    Returns
    -------
    matplotlib.figure.Figure
        The figure that was drawn on.
    """
    observed_lifts, model_lifts = compare_lifts(check_model(model), baskets)
    figure, ax = get_or_create_axes(ax)
    ax.axline((1, 1), (2, 2), color=COLOURS[5], lw=1)
    marker_size = 4 if len(observed_lifts) < 500 else 2
    ax.plot(
        observed_lifts,
        model_lifts,
        "o",
        color=COLOURS[0],
        ms=marker_size,
        alpha=0.4,
        mew=0,
        rasterized=True,
    )
    all_lifts = np.concatenate([observed_lifts, model_lifts[model_lifts > 0], [1.0]])
    axis_limits = all_lifts.min() / 1.3, all_lifts.max() * 1.3
    ax.set(xscale="log", yscale="log", xlim=axis_limits, ylim=axis_limits)
    ax.set(xlabel="lift in the data", ylabel="lift under the model")
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_locator(LogLocator(base=2))
        axis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axis.set_minor_formatter(NullFormatter())
    return figure

"""Figure creation, axis formatting and colors that all plots share."""

import io
from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, StrMethodFormatter

from repro.numerics.arrays import Array

type AxesLike = Axes | Sequence[Axes] | Array
COLOURS = "#0173b2", "#de8f05", "#029e73", "#cc78bc", "#d55e00", "#949494"
DIVERGING = "RdBu_r"


def png(figure: Figure, dpi: int = 100) -> bytes:
    """Render ``figure`` as a PNG image.

    Parameters
    ----------
    figure
        The figure to render.
    dpi
        The resolution, in dots per inch.

    Returns
    -------
    bytes
        The contents of a PNG file.
    """
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, bbox_inches="tight", metadata={"Software": None})
    return buffer.getvalue()


class _NotebookFigure(Figure):
    _repr_png_ = png  # Jupyter displays the base class only after pyplot has drawn a figure


def panels(
    count: int, width: float = 4.2, height: float = 3.4, columns: int | None = None
) -> tuple[Figure, list[Axes]]:
    """Create a figure with a grid of axes, in the style of the other plots.

    Parameters
    ----------
    count
        The number of axes.
    width
        The width of each panel, in inches.
    height
        The height of each panel, in inches.
    columns
        The number of columns. By default there are up to three.

    Returns
    -------
    tuple
        The figure, and the list of its axes.
    """
    column_count = columns or (2 if count == 4 else min(count, 3))
    row_count = -(-count // column_count)
    figure = _NotebookFigure(
        figsize=(width * column_count, height * row_count), layout="compressed"
    )
    axes = [figure.add_subplot(row_count, column_count, index + 1) for index in range(count)]
    sns.despine(figure)
    return figure, axes


def log_axis(axes: Axes, ticks: Sequence[int]) -> None:
    """Make the x axis logarithmic, with tick labels in fixed-point notation.

    Parameters
    ----------
    axes
        The axes to modify.
    ticks
        The tick locations.
    """
    axes.set_xscale("log")
    axes.set_xticks(ticks)
    axes.xaxis.set_major_formatter(StrMethodFormatter("{x:,.0f}"))
    axes.xaxis.set_minor_locator(NullLocator())


def move_legend_below(figure: Figure, axes: Sequence[Axes], column_count: int) -> None:
    """Replace the legends of ``axes`` by one below ``figure``, with each label once."""
    handles: dict[str, Any] = {}
    for legend in filter(None, (ax.get_legend() for ax in axes)):
        labels = [text.get_text() for text in legend.get_texts()]
        handles |= zip(labels, legend.legend_handles, strict=True)
        legend.remove()
    figure.legend(
        handles.values(), handles, loc="outside lower center", ncols=column_count, frameon=False
    )


def check_axes(ax: AxesLike) -> tuple[Figure, list[Axes]]:
    """Validate ``ax``, and return its root figure and its axes in row-major order."""
    axes = list(np.asarray(ax, dtype=object).flat)
    if not axes or not all(isinstance(element, Axes) for element in axes):
        raise ValueError(f"ax must be Matplotlib Axes, as from plt.subplots(), got {ax!r}")
    return cast(Figure, axes[0].figure.figure), axes  # axes[0].figure may be a subfigure


def get_or_create_axes(
    ax: Axes | None, width: float = 5.5, height: float = 3.4
) -> tuple[Figure, Axes]:
    """Return the figure and axes of a single-panel plot, which are new if ``ax`` is None."""
    figure, axes = panels(1, width, height) if ax is None else check_axes(ax)
    if len(axes) > 1:
        raise ValueError(f"ax must be a single Axes for this plot, got {len(axes)}")
    return figure, axes[0]

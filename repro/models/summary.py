"""An HTML table of a model's components, for display in notebooks."""

from collections.abc import Callable
from html import escape

import numpy as np

from repro.data.labels import Labels
from repro.kernels.base import Kernel
from repro.numerics.arrays import Array

_MAX_DISPLAYED_COMPONENTS = 8


def format_summary_html(
    title: str, get_component_kernel: Callable[[int], Kernel], log_weights: Array, labels: Labels
) -> str:
    """Return a table with one row for each of the components with the largest weights."""
    rows = ["<th>weight</th><th>kernel</th><th>mean size</th><th>most probable items</th>"]
    for c in np.argsort(-log_weights, kind="stable")[:_MAX_DISPLAYED_COMPONENTS]:
        kernel = get_component_kernel(c)
        marginals = kernel.marginals
        item_names = labels.format_items(np.argsort(-marginals, kind="stable")[:3])
        # Jupyter typesets $…$ in HTML output, except inside <code>.
        items_html = ", ".join(f"<code>{escape(name)}</code>" for name in item_names)
        cells = (
            f"{np.exp(log_weights[c]):.3f}",
            kernel.representation_name,
            f"{marginals.sum():.2f}",
            items_html,
        )
        rows.append("".join(f"<td>{cell}</td>" for cell in cells))
    omitted_count = len(log_weights) - _MAX_DISPLAYED_COMPONENTS
    if omitted_count > 0:
        rows.append(f'<td colspan="4">and {omitted_count:,} components with lower weights</td>')
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f"<table><caption>{escape(title)}</caption>{body}</table>"

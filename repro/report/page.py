"""``report_html``: builds the context of the template page.html, which escapes every value."""

import base64
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from repro import plots
from repro.analysis.pairs import pairs
from repro.analysis.segments import segments
from repro.data.baskets import Baskets
from repro.data.conversion import BasketsLike, check_baskets
from repro.data.unknown_items import filter_unknown_items
from repro.evaluation import kl_divergence, log_likelihood
from repro.inspection import as_mixture, compare_lifts
from repro.models.process import PointProcess, check_model
from repro.report.components import summarize_components
from repro.report.heatmap_tables import build_heatmaps

# Without data, segments and pairs are computed from samples of the model. These limit the number
# of samples and their expected total size.
_MAX_SAMPLED_BASKETS = 10_000
_MAX_SAMPLED_ITEMS = 200_000


class _EmbeddedImage(NamedTuple):
    title: str
    description: str
    data_uri: str


def report_html(
    model: PointProcess,
    baskets: BasketsLike | None = None,
    title: str = "Model report",
    *,
    drop_unknown: bool = False,
) -> str:
    """Render a report on ``model`` as one self-contained HTML page.

    Parameters
    ----------
    model
        A ``DPP`` or a ``Mixture``.
    baskets
        Baskets to compare the model with, and to compute segments and pairs from. By default,
        those are computed from samples of the model.
    title
        The page's heading.
    drop_unknown
        Whether to drop the items that are not in ``model.items``, and count them on the page.
        Otherwise they raise an error.

    Returns
    -------
    str
        The HTML source of the page.
    """
    if not check_model(model).items:
        raise ValueError("model must have at least 1 item, got 0 items")
    if baskets is None:
        filtered_input = observed_baskets = None
        analyzed_baskets = _sample_baskets(model)
    else:
        filtered_input = filter_unknown_items(baskets, model._labels, drop_unknown)
        observed_baskets = check_baskets(filtered_input.baskets, "compare")
        labels = model._labels.with_names(observed_baskets.names)
        model = model._from_kernels(model._kernels, model._log_weights, labels)
        analyzed_baskets = observed_baskets.named(model.names)
    mixture = as_mixture(model)
    components = summarize_components(mixture)
    representation_names = dict.fromkeys(
        kernel.representation_name for kernel in model._kernels if not kernel.is_always_empty
    )
    item_names = model._labels.format_items(range(len(model.items)))
    environment = Environment(
        loader=PackageLoader("repro.report", "."), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("page.html").render(
        title=title,
        model=mixture,
        representation_names=list(representation_names),
        baskets=analyzed_baskets,
        has_data=observed_baskets is not None,
        unknown_items=filtered_input.unknown_items if filtered_input else (),
        unknown_occurrences=filtered_input.unknown_occurrences if filtered_input else 0,
        empty_count=np.count_nonzero(analyzed_baskets.sizes == 0),
        log_likelihood=observed_baskets and log_likelihood(observed_baskets, model),
        kl=observed_baskets and kl_divergence(observed_baskets, model),
        item_names=dict(zip(model.items, item_names, strict=True)),
        segments=segments(analyzed_baskets) if analyzed_baskets.sizes.any() else None,
        pairs=pairs(model, analyzed_baskets).to_dict("records"),
        components=components,
        heatmaps=build_heatmaps(mixture, components),
        images=_render_predictive_checks(model, observed_baskets),
    )


def _sample_baskets(model: PointProcess) -> Baskets:
    mean_size = max(model.mean_size(), 1.0)
    sample_count = int(np.clip(_MAX_SAMPLED_ITEMS / mean_size, 1, _MAX_SAMPLED_BASKETS))
    samples = model.sample(sample_count, rng=0)
    return Baskets._from_sets(model._labels.encode(samples), model._labels)


def _render_predictive_checks(model: PointProcess, baskets: Baskets | None) -> list[_EmbeddedImage]:
    data_uri = _encode_data_uri(plots.basket_sizes(model, baskets, _create_axes()))
    images = [_EmbeddedImage("Basket sizes", "The fraction of baskets of each size.", data_uri)]
    if baskets is None or not baskets.sizes.any():
        return images
    data_uri = _encode_data_uri(plots.item_frequencies(model, baskets, _create_axes()))
    images.append(_EmbeddedImage("Item frequencies", "One point per item.", data_uri))
    observed_lifts, _ = compare_lifts(model, baskets)
    if len(observed_lifts):
        description = (
            "One point per pair of the 100 most probable items that occurs at least ten times."
        )
        data_uri = _encode_data_uri(plots.pair_lifts(model, baskets, _create_axes()))
        images.append(_EmbeddedImage("Lifts", description, data_uri))
    return images


def _create_axes() -> Axes:
    """Return axes in a figure that is small enough for its text to be legible on a phone."""
    _, (ax,) = plots.panels(1, 3.9, 3.2)
    return ax


def _encode_data_uri(figure: Figure) -> str:
    return "data:image/png;base64," + base64.b64encode(plots.png(figure, dpi=180)).decode()

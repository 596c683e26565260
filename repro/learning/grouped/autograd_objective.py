"""A reference implementation of the grouped likelihood, to test the compiled gradient against."""

from typing import Any

import autograd.numpy

from repro.learning.grouped.parameters import Parameters
from repro.learning.grouped.partition import Partition
from repro.numerics.arrays import Array


def compute_mean_log_likelihood(
    parameters: Parameters,
    points: Array,
    indicators: Array,
    partition: Partition,
    frequencies: Array,
    is_non_empty: bool,
) -> Any:
    """Evaluate the formula of docs/grouped.md, whose symbols are theta, s, w and z.

    ``indicators`` has shape (baskets, items). Its items and those of ``parameters`` are in
    ``partition.order``. ``is_non_empty`` conditions each component on a non-empty basket.
    """
    np = autograd.numpy
    first_layer, second_layer, head, loadings, offsets, state_logits = parameters
    activations = np.maximum(np.dot(points, first_layer[:-1]) + first_layer[-1], 0)
    activations = np.maximum(np.dot(activations, second_layer[:-1]) + second_layer[-1], 0)
    outputs = np.dot(activations, head[:-1]) + head[-1]
    theta = np.dot(loadings, outputs[:, :-2].T) + outputs[:, -2] + points[:, 0]
    weights = np.exp(outputs[:, -1]) / np.sum(np.exp(outputs[:, -1]))
    item_frequencies = frequencies[partition.order, None]
    s = np.log(item_frequencies / (1 - item_frequencies)) + offsets

    basket_probs = np.exp(np.dot(indicators, theta))  # Shape (baskets, components).
    empty_probs = 1.0  # Broadcasts to shape (components,).
    for g, state_count in enumerate(partition.state_counts):
        items = slice(partition.starts[g], partition.starts[g + 1])
        group_logits = s[items, :state_count]
        w = np.exp(state_logits[g, :state_count]) / np.prod(1 + np.exp(group_logits), axis=0)
        z = np.dot(np.prod(1 + np.exp(theta[items, :, None] + group_logits[:, None]), axis=0), w)
        state_sums = np.dot(np.exp(np.dot(indicators[:, items], group_logits)), w)
        basket_probs = basket_probs * state_sums[:, None] / z
        empty_probs = empty_probs * np.sum(w) / z
    if is_non_empty:
        basket_probs = basket_probs / (1 - empty_probs)
    return np.mean(np.log(np.dot(basket_probs, weights)))

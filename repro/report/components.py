"""Summaries of a mixture's components. Near duplicates, which averaged fits have, are merged."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import rel_entr

from repro.inspection import find_largest_components
from repro.models.dpp import Mixture
from repro.numerics.arrays import Array

_MAX_LISTED_COMPONENTS = 8
_MAX_LISTED_ITEMS = 5
_MAX_EXAMINED_COMPONENTS = 64
# Two components are near duplicates if the L1 distance of their item probabilities is at most this
# fraction of their mean basket size.
_DUPLICATE_TOLERANCE = 0.2


class ItemProbability(NamedTuple):
    name: str
    probability: float


@dataclass
class ComponentSummary:
    component_index: int
    representation_name: str
    weight: float
    item_probs: Array
    most_probable_items: list[ItemProbability]
    distinctive_items: list[ItemProbability]
    merged_count: int = 1

    def is_near_duplicate(self, item_probs: Array) -> bool:
        mean_size = (self.item_probs.sum() + item_probs.sum()) / 2
        return bool(np.abs(self.item_probs - item_probs).sum() <= _DUPLICATE_TOLERANCE * mean_size)


def summarize_components(mixture: Mixture) -> list[ComponentSummary]:
    """Return summaries of the distinct components, in decreasing order of weight.

    The list is empty for a grouped model, whose thousands of components are uninformative
    individually.
    """
    if any(kernel.has_shared_parameters for kernel in mixture._kernels):
        return []
    overall_probs = mixture.item_probs()
    summaries: list[ComponentSummary] = []
    for component_index in find_largest_components(mixture, _MAX_EXAMINED_COMPONENTS).tolist():
        component = mixture.component(component_index)
        if component._kernels[0].is_always_empty:
            continue
        weight = mixture.weights[component_index]
        item_probs = component.item_probs()
        duplicates = (summary for summary in summaries if summary.is_near_duplicate(item_probs))
        if duplicate := next(duplicates, None):
            duplicate.weight += weight
            duplicate.merged_count += 1
            continue
        kl_terms = rel_entr(item_probs, overall_probs)
        summaries.append(
            ComponentSummary(
                component_index,
                component.form_name,
                weight,
                item_probs,
                most_probable_items=_list_top_items(mixture, item_probs, item_probs),
                distinctive_items=_list_top_items(mixture, item_probs, kl_terms - 1e-9),
            )
        )
    return sorted(summaries, key=lambda summary: -summary.weight)[:_MAX_LISTED_COMPONENTS]


def _list_top_items(mixture: Mixture, item_probs: Array, scores: Array) -> list[ItemProbability]:
    """Return the items with the highest positive ``scores``."""
    top_indices = np.argsort(-scores, kind="stable")[:_MAX_LISTED_ITEMS]
    top_indices = top_indices[scores[top_indices] > 0]
    names = mixture._labels.format_items(top_indices)
    return list(map(ItemProbability, names, item_probs[top_indices], strict=True))

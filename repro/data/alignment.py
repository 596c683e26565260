"""Aligning the values of a dict or a pandas Series with the order of the items."""

import reprlib
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from repro.data.labelled_matrix import LabeledValues, extract_row_labels, get_index, is_permutation
from repro.data.labels import Labels, UnknownItemsError
from repro.numerics.arrays import Array


def convert_to_dict(values: Any, name: str) -> dict[Any, Any]:
    """Return a mapping or a Series as a dict. Duplicate labels are an error."""
    value_by_label = dict(values.items())
    if len(value_by_label) < len(values):
        duplicate_label = Counter(get_index(values)).most_common(1)[0][0]
        raise ValueError(
            f"the index of {name} must be unique, got {duplicate_label!r} more than once"
        )
    return value_by_label


def get_item_order(values: Mapping[Any, Any], labels: Labels, name: str) -> Array:
    """Return the permutation that sorts ``values`` into the order of ``labels``."""
    try:
        indices = labels.get_indices(values)
    except UnknownItemsError as error:
        raise UnknownItemsError(
            f"{name} is aligned by label with the items {reprlib.repr(labels.items)}, got {error}; "
            "to align by position, pass a list or an array"
        ) from None
    if len(indices) < len(labels):
        missing_item = next(item for item in labels.items if item not in values)
        raise ValueError(
            f"{name} must cover every item, but has no value for item {missing_item!r}"
        )
    return np.argsort(indices)


def align_to_labels(values: Any, labels: Labels, name: str) -> Array:
    """Return the values of a mapping or a Series in item order."""
    value_by_label = convert_to_dict(values, name)
    return np.array(list(value_by_label.values()))[get_item_order(value_by_label, labels, name)]


def align_to_rows(values: Any, rows: LabeledValues, row_count: int, name: str) -> LabeledValues:
    """Return one value for each of ``rows``, and the items' labels.

    A Series is aligned with the items, or else with the index of the frame that they relabel.
    """
    index = get_index(values)
    if index is None and not isinstance(values, Mapping):
        return LabeledValues(values, rows.items)
    if index is not None:
        frame_index = get_index(rows.values)
        default_index = list(range(row_count))
        if rows.items is None and not is_permutation(index, default_index):
            # The rows have no labels, so the index of ``values`` provides them.
            return LabeledValues(values, index)
        if rows.items is None or not is_permutation(index, list(rows.items)):
            if index == (frame_index or default_index):
                return LabeledValues(values, rows.items)
            if frame_index is not None and is_permutation(index, frame_index):
                return LabeledValues(extract_row_labels(values, frame_index).values, rows.items)
    labels = Labels.from_size(row_count, rows.items)
    return LabeledValues(align_to_labels(values, labels, name), rows.items)


def align_weights(weights: Any, components: Iterable[Any], component_count: int) -> Any:
    """Order a Series of ``weights`` by the index of ``components``, which is 0..t−1 for a list."""
    return extract_row_labels(weights, get_index(components) or range(component_count)).values

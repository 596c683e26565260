"""Extracting item labels from the axes of a pandas DataFrame or Series."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from repro.data.labels import Item


class LabeledValues(NamedTuple):
    values: Any
    items: Iterable[Item] | None
    """The label of each row of ``values``, or None if the rows have no labels."""


def extract_row_labels(matrix: Any, items: Iterable[Item] | None) -> LabeledValues:
    """Return ``matrix``, which has one row per item, with its row labels.

    If ``items`` is a permutation of its index, the rows are reordered. Other ``items`` replace the
    index.
    """
    index = get_index(matrix)
    if items is None:
        return LabeledValues(matrix, index)
    requested_items = list(items)
    if index is not None and requested_items != index and is_permutation(requested_items, index):
        return LabeledValues(matrix.loc[requested_items], requested_items)
    return LabeledValues(matrix, requested_items)


def extract_square_labels(matrix: Any, items: Iterable[Item] | None) -> LabeledValues:
    """Return a square ``matrix`` with its labels, and with its columns in the order of its rows."""
    row_labels = _get_axis_labels(matrix, "index")
    column_labels = _get_axis_labels(matrix, "columns")
    if get_index(matrix) is None or matrix.shape[0] != matrix.shape[1]:
        return LabeledValues(matrix, column_labels if items is None else items)
    has_equal_axes = set(map(str, matrix.index)) == set(map(str, matrix.columns))
    if (row_labels and column_labels) or has_equal_axes:
        matched_labels = _match_column_labels(list(matrix.columns), list(matrix.index), items)
        matrix = matrix.set_axis(matched_labels, axis=1)
    else:
        axis_labels = row_labels or column_labels
        matrix = matrix.set_axis(axis_labels, axis=0).set_axis(axis_labels, axis=1)
    values, labels = extract_row_labels(matrix, items)
    return LabeledValues(values[list(values.index)] if values.columns.is_unique else values, labels)


def _match_column_labels(
    column_labels: list[Any], row_labels: list[Any], items: Iterable[Item] | None
) -> list[Any]:
    """Return the row label that corresponds to each of ``column_labels``.

    They are compared as strings, because pandas parses an index as numbers and a header as text.
    """
    row_label_by_text = {str(label): label for label in row_labels}
    if set(map(str, column_labels)) == set(row_label_by_text):
        return [row_label_by_text[str(label)] for label in column_labels]
    if items is None:
        unmatched_label = next(
            (label for label in column_labels if str(label) not in row_label_by_text),
            column_labels[0],
        )
        raise ValueError(
            "the DataFrame's index and columns must have the same labels, but they differ at "
            f"{unmatched_label!r}; to align by position, pass its .to_numpy()"
        )
    return row_labels


def _get_axis_labels(matrix: Any, axis: str) -> list[Any] | None:
    """Return the labels of ``axis``, or None for an array and for the pandas default 0..n−1."""
    labels = getattr(matrix, axis, None)
    if labels is None or callable(labels):  # A list has a method named ``index``.
        return None
    return None if list(labels) == list(range(len(labels))) else list(labels)


def get_index(values: Any) -> list[Any] | None:
    """Return the index of a pandas object, even if it is 0..n−1, and None for other ``values``."""
    return values.index.tolist() if hasattr(values, "iloc") else None


def is_permutation(first_labels: list[Any], second_labels: list[Any]) -> bool:
    return len(first_labels) == len(second_labels) == len(set(first_labels) & set(second_labels))

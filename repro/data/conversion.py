"""Converting Python objects to ``Baskets``, for every function that takes baskets or subsets."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from repro.data.baskets import Baskets
from repro.data.formatting import format_values
from repro.data.indicators import (
    check_column_count,
    encode_indicator_matrix,
    is_indicator_array,
    is_sparse,
    stack_sparse_rows,
)
from repro.data.labels import Item, Labels, check_subsets, is_collection, to_object_array
from repro.numerics.subsets import Sets
lazy from repro.io.in_memory import has_item_column_name, read_frame_baskets


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def columns(self) -> Any: ...


type BasketsLike = Iterable[Iterable[Item]] | Mapping[Any, Any] | Frame
"""``Baskets``; lists of labels; a 0/1 array or sparse matrix; a frame that ``read_baskets`` reads
without options; or a dict from baskets to counts, or from ids to baskets."""


def convert_to_baskets(
    data: Any, labels: Labels | None = None, expand_counts: bool = True
) -> Baskets:
    """Return ``data`` as baskets over ``labels``, which are inferred from ``data`` if None.

    ``labels`` also label the columns of a matrix. If ``expand_counts`` is false, a basket that
    has a count occurs once.
    """
    if isinstance(data, list | tuple):
        return _convert_lists(data, labels)
    if isinstance(data, Baskets):
        return data._reindex(labels)
    if isinstance(data, str | os.PathLike):
        raise ValueError(
            f"expected baskets, got the single label {str(data)!r}; write one subset as "
            f"[[{str(data)!r}, ...]], or read a file with repro.read_baskets"
        )
    if isinstance(data, Mapping):
        return _convert_mapping(list(data), list(data.values()), labels, expand_counts)
    if is_frame(data):
        return read_frame_baskets(data)._reindex(labels)
    if hasattr(data, "to_frame") and hasattr(data, "index"):
        return _convert_series(data, labels, expand_counts)
    if is_matrix(data, labels):
        return convert_indicator_matrix(data, labels)
    if not isinstance(data, Iterable) or hasattr(data, "read"):
        raise ValueError(
            "expected baskets as lists of labels, a matrix, a DataFrame or a dict, got a "
            f"{type(data).__name__}; to read a file, pass its path to repro.read_baskets"
        )
    return _convert_lists(data.to_pylist() if hasattr(data, "to_pylist") else data, labels)


def check_baskets(data: BasketsLike, operation: str, labels: Labels | None = None) -> Baskets:
    """Convert ``data``, and require at least one basket. ``operation`` is a verb for the error."""
    baskets = convert_to_baskets(data, labels)
    if not len(baskets):
        raise ValueError(f"expected at least 1 basket to {operation}, got no baskets")
    return baskets


def encode_subsets(subsets: BasketsLike, labels: Labels) -> Sets:
    """Return ``subsets`` as sets of indices. A dict of counts gives one set per key."""
    return convert_to_baskets(subsets, labels, expand_counts=False)._sets


def is_frame(data: Any) -> bool:
    return hasattr(type(data), "columns") or hasattr(data, "read_next_batch")


def is_matrix(data: Any, labels: Labels | None) -> bool:
    """Return whether ``data`` is an indicator matrix, which identifies items by column index."""
    return not is_frame(data) and (is_sparse(data) or is_indicator_array(data, labels))


def convert_indicator_matrix(
    matrix: Any, labels: Labels | None, allow_counts: bool = False
) -> Baskets:
    """Return the rows of ``matrix`` as baskets. With ``allow_counts``, entries may exceed 1."""
    sets = encode_indicator_matrix(matrix, allow_counts=allow_counts)
    labels = Labels(range(matrix.shape[-1])) if labels is None else labels
    check_column_count(matrix, len(labels))
    return Baskets._from_sets(sets, labels)


def _convert_lists(data: Any, labels: Labels | None, ids: Sequence[Any] | None = None) -> Baskets:
    subsets = data if isinstance(data, list) else list(data)
    basket_ids = None if ids is None else to_object_array(ids)
    if subsets and is_sparse(subsets[0]):
        baskets = convert_indicator_matrix(stack_sparse_rows(subsets), labels)
        return Baskets._from_sets(baskets._sets, baskets._labels, basket_ids)
    rows = check_subsets(subsets)
    item_labels = Labels.from_subsets(rows) if labels is None else labels
    sets = item_labels.encode(rows, is_inferred=labels is None)
    return Baskets._from_sets(sets, item_labels, basket_ids)


def _convert_mapping(
    keys: list[Any], values: list[Any], labels: Labels | None, repeat: bool
) -> Baskets:
    """Convert a mapping from ids to baskets, or from baskets to counts."""
    if all(map(is_collection, values)):
        if has_item_column_name(keys):
            raise ValueError(
                "the keys of a dict of baskets must be basket ids, got the column names "
                f"{format_values(keys)}; convert the dict with pandas.DataFrame(...)"
            )
        return _convert_lists(values, labels, ids=keys)
    if not repeat:
        return _convert_lists(keys, labels)
    counts = np.asarray(values)
    if counts.dtype.kind not in "iuf" or not np.all((counts >= 0) & (counts == np.floor(counts))):
        raise ValueError(
            "a dict must map baskets to non-negative integer counts, or ids to baskets, got the "
            f"values {format_values(values)}; to use only its keys, convert it with list(...)"
        )
    nonzero_indices = np.flatnonzero(counts)
    baskets = _convert_lists([keys[index] for index in nonzero_indices], labels)
    return baskets._repeat_rows(counts[nonzero_indices])


def _convert_series(series: Any, labels: Labels | None, repeat: bool) -> Baskets:
    """Convert a Series of baskets by id, of counts by basket, or of items with a named id index."""
    keys, values = series.index.tolist(), series.tolist()
    has_basket_keys = series.index.nlevels == 1 and all(map(is_collection, keys))
    if has_basket_keys or all(map(is_collection, values)):
        return _convert_mapping(keys, values, labels, repeat)
    if series.index.name is None:
        return _convert_lists(values, labels)
    table = series.rename("item").rename_axis("basket").reset_index()
    return read_frame_baskets(table)._reindex(labels)

"""Item labels, and the conversion between subsets of labels and sets of indices."""

import copy
import numbers
import reprlib
import unicodedata
from array import array
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, pairwise
from operator import itemgetter
from typing import Any, TypeVar
lazy from difflib import get_close_matches

import numpy as np

from repro.data.formatting import format_values
from repro.data.indicators import (
    check_column_count,
    check_not_indicator_lists,
    create_indicator_error,
    encode_indicator_matrix,
    is_sparse,
    stack_sparse_rows,
)
from repro.numerics.arrays import Array
from repro.numerics.subsets import INDEX_DTYPE, Sets

type Item = Hashable
ItemKey = TypeVar("ItemKey", bound=Item)
"""The key type of a mapping by item. ``Mapping[Item, ...]`` is invariant, so rejects str keys."""
type Subset = tuple[Any, ...]

_MAX_LISTED_UNKNOWN_ITEMS = 20
# Replaces no-break spaces with spaces, and deletes byte-order marks and zero-width spaces.
_WHITESPACE_TRANSLATION = str.maketrans("\u00a0\u2007\u202f", "   ", "\ufeff\u200b")


def normalize_label(item: Any) -> Any:
    """Return a string ``item`` in Unicode NFC with normalized whitespace, and others unchanged."""
    if not isinstance(item, str) or item.isascii():
        return item
    return unicodedata.normalize("NFC", item.translate(_WHITESPACE_TRANSLATION))


def to_object_array(values: Sequence[Any]) -> Array:
    """Return a one-dimensional array, even if ``values`` are tuples."""
    return np.fromiter(values, object, len(values))


def sort_labels(items: Collection[Any]) -> list[Any]:
    """Sort ``items`` by value if all are strings or all are numbers, and otherwise as strings."""
    if set(map(type, items)) <= {str} or all(isinstance(item, numbers.Real) for item in items):
        return sorted(items)
    return sorted(items, key=lambda item: (str(item), repr(item)))


def is_collection(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | bytes)


def check_subsets(subsets: Iterable[Iterable[Item]]) -> list[Collection[Item]]:
    """Return ``subsets`` as a list of built-in collections.

    A single label is rejected as a subset, because iteration would split a string into characters.
    """
    rows: list[Any] = subsets if type(subsets) is list else list(subsets)
    if set(map(type, rows)) <= {tuple, list, set, frozenset}:
        return rows
    for row in rows:
        if not is_collection(row):
            raise ValueError(
                f"each subset must be a collection of labels, got the single label {row!r}; "
                f"write one subset as [[{row!r}, ...]]"
            )
        if is_sparse(row):
            raise ValueError(
                "baskets must be all sparse rows or all lists of labels, got a "
                f"{type(row).__name__} among lists"
            )
        if isinstance(row, Mapping) and not all(map(_is_positive, row.values())):
            raise ValueError(
                "a dict basket contains all its keys, so its values must be positive numbers, got "
                f"{reprlib.repr(row)}; pass pandas.DataFrame(rows), or each basket's list of items"
            )
    return list(map(to_builtin_list, rows))


def _is_positive(value: Any) -> bool:
    return isinstance(value, numbers.Real | np.bool_) and float(value) > 0


def to_builtin_list(items: Iterable[Item]) -> list[Item]:
    """Return ``items`` as a list.

    An array's scalars become built-in ones, whose lookup is faster, except for datetime64 and
    timedelta64.
    """
    if isinstance(items, np.ndarray) and items.dtype.kind not in "mM":
        return items.tolist()
    return list(items)


def to_builtin_label(item: Item) -> Item:
    is_time = isinstance(item, np.datetime64 | np.timedelta64)  # item() could return an integer.
    return item.item() if isinstance(item, np.generic) and not is_time else item


def _is_missing(item: Item) -> bool:
    """Return whether ``item`` is None, NaN, NaT or ``pandas.NA``, whose comparisons return NA."""
    is_self_equal = item == item
    return item is None or not isinstance(is_self_equal, bool | np.bool_) or not is_self_equal


def _check_label_values(items: Subset) -> None:
    for item in items:
        if not isinstance(item, Hashable):
            raise ValueError(
                "item labels must be hashable, like strings, numbers and tuples, "
                f"got {reprlib.repr(item)}"
            )
    if missing_items := list(filter(_is_missing, items)):
        raise ValueError(
            f"item labels must not be None, NA or NaN, got {missing_items[0]!r}; "
            "drop missing values first"
        )


class UnknownItemsError(ValueError):
    """Some labels are not among the items."""


class Labels:
    """Distinct item labels in a fixed order, with optional names that equality ignores."""

    def __init__(self, items: Iterable[Item], skip_validation: bool = False) -> None:
        """``skip_validation`` is for the labels of an existing model or a model file."""
        self.items: Subset = tuple(items)
        if not skip_validation and not set(map(type, self.items)) <= {str, int}:
            self.items = tuple(map(to_builtin_label, self.items))
            _check_label_values(self.items)
        self._names: Mapping[Item, str] = {}
        self._index_by_label = {item: index for index, item in enumerate(self.items)}
        if len(self._index_by_label) < len(self.items):
            duplicate_label = Counter(self.items).most_common(1)[0][0]
            raise ValueError(
                f"item labels must be distinct, got {duplicate_label!r} more than once"
            )

    @classmethod
    def from_size(cls, n: int, items: Iterable[Item] | None) -> Labels:
        """Return the ``n`` labels in ``items``, or 0..n−1 if ``items`` is None."""
        labels = cls(range(n) if items is None else items)
        if len(labels) != n:
            raise ValueError(f"items must have length {n}, got {len(labels)} labels")
        return labels

    @classmethod
    def from_subsets(cls, rows: Iterable[Iterable[Item]]) -> Labels:
        """Return the labels in ``rows``, sorted. Strings that normalize equally are one item."""
        try:
            distinct_items = set(chain.from_iterable(rows))
        except TypeError as error:
            raise ValueError(f"each basket must contain hashable item labels: {error}") from None
        label_by_key: dict[Item, Item] = {}
        for item in distinct_items:
            key = normalize_label(item)
            label_by_key[key] = key if key in label_by_key else item
        return cls(sort_labels(label_by_key.values()))

    def __len__(self) -> int:
        return len(self.items)

    def __contains__(self, item: Item) -> bool:
        return (
            item in self._index_by_label or normalize_label(item) in self._index_by_normalized_label
        )

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Labels) and self.items == other.items)

    @cached_property
    def _item_array(self) -> Array:
        return to_object_array(self.items)

    @cached_property
    def _index_by_normalized_label(self) -> dict[Item, int]:
        return {normalize_label(item): index for item, index in self._index_by_label.items()}

    def take(self, indices: Array) -> Labels:
        """Return the labels at ``indices``, with their names."""
        labels = Labels(self._item_array[indices].tolist(), skip_validation=True)
        labels._names = self._names
        return labels

    @property
    def names(self) -> dict[Item, str]:
        """The name of each item that has one."""
        if not self._names:
            return {}
        return {item: self._names[item] for item in self.items if item in self._names}

    def with_names(self, names: Mapping[ItemKey, str]) -> Labels:
        """Return these labels with ``names`` added. Missing and empty names are ignored."""
        new_names: dict[Item, str] = {
            item: str(name) for item, name in names.items() if not _is_missing(name) and name
        }
        if not new_names:
            return self
        labels = copy.copy(self)
        labels._names = {**self._names, **new_names}
        return labels

    @cached_property
    def _name_counts(self) -> Counter[str]:
        return Counter(self._names.values())

    def format_items(self, indices: Iterable[int]) -> list[str]:
        """Return the display text of the items at ``indices``.

        It is the name, followed by the label if the name is not unique, or else the label.
        """
        texts = []
        for item in map(self.items.__getitem__, indices):
            name = self._names.get(item)
            is_ambiguous = name is not None and self._name_counts[name] > 1
            texts.append(f"{name} ({item})" if is_ambiguous else name or str(item))
        return texts

    def build_columns(
        self, indices: Array, label_column: str, name_column: str
    ) -> dict[str, Array]:
        """Return table columns with the labels at ``indices`` and, if there are any, the names."""
        columns = {label_column: self._item_array[indices]}
        if self.names:
            names = to_object_array([self._names.get(item, str(item)) for item in self.items])
            columns[name_column] = names[indices]
        return columns

    def get_indices(self, items: Iterable[Item]) -> Array:
        """Return the index of each of ``items``, in the same order."""
        try:
            keys = tuple(items)
            # itemgetter does all lookups in one call, but returns a tuple only for several keys.
            if len(keys) > 1:
                indices = itemgetter(*keys)(self._index_by_label)
            else:
                indices = [self._index_by_label[key] for key in keys]
        except KeyError:
            indices = self._get_normalized_indices(keys)
        except TypeError as error:
            raise ValueError(f"expected an iterable of hashable item labels: {error}") from None
        return np.asarray(array("I", indices), INDEX_DTYPE)

    def _get_normalized_indices(self, items: Sequence[Item]) -> list[int]:
        """Look up ``items``, by their normalized labels where there is no exact match."""
        if unknown_items := [item for item in dict.fromkeys(items) if item not in self]:
            raise UnknownItemsError(self._describe_unknown_items(unknown_items))
        return [
            self._index_by_label.get(item, self._index_by_normalized_label[normalize_label(item)])
            for item in items
        ]

    def get_sorted_indices(self, subset: Iterable[Item] | Item) -> Array:
        """Return the sorted indices of ``subset``. A single label is treated as a singleton."""
        if is_sparse(subset):
            row = stack_sparse_rows([subset])
            check_column_count(row, len(self))
            return encode_indicator_matrix(row, allow_counts=False).indices.astype(np.int64)
        items: Any = subset if is_collection(subset) else [subset]
        return self.encode([items]).indices.astype(np.int64)

    def encode(self, subsets: Iterable[Iterable[Item]], is_inferred: bool = False) -> Sets:
        """Return ``subsets`` as sets of indices, and reject rows that resemble indicators.

        ``is_inferred`` means that the labels were collected from ``subsets``, so their number and
        their types are no evidence about the format of the rows.
        """
        rows = check_subsets(subsets)
        item_count = None if is_inferred else len(self)
        first_item = next(chain.from_iterable(rows), None)
        if isinstance(first_item, bool | np.bool_) and (is_inferred or not self._has_booleans):
            raise create_indicator_error(rows)
        sizes = np.fromiter(map(len, rows), np.int64, len(rows))
        try:
            indices = self.get_indices(chain.from_iterable(rows))
        except ValueError:
            check_not_indicator_lists(rows, item_count)
            raise
        sets = Sets.from_unsorted(indices, sizes)
        if len(sets.indices) < len(indices):
            check_not_indicator_lists(rows, item_count)
        return sets

    @property
    def _has_booleans(self) -> bool:
        return bool in map(type, self.items)

    def decode(self, sets: Sets) -> list[Subset]:
        """Return each of ``sets`` as a tuple of labels."""
        flat_labels = tuple(self._item_array.take(sets.indices).tolist())
        return [flat_labels[start:stop] for start, stop in pairwise(sets.offsets.tolist())]

    def _describe_unknown_items(self, items: Sequence[Item]) -> str:
        """Return an error message. For one item, it suggests the closest label or name."""
        if len(items) > 1:
            item_list = format_values(items, _MAX_LISTED_UNKNOWN_ITEMS)
            return f"{len(items):,} unknown items: {item_list}"
        label_by_text = {name.casefold(): label for label, name in self.names.items()}
        label_by_text |= {str(label).casefold(): label for label in self.items}
        matches = get_close_matches(str(items[0]).casefold(), label_by_text, n=1, cutoff=0.8)
        if not matches:
            return f"unknown item {items[0]!r}"
        closest_label = label_by_text[matches[0]]
        name_suffix = f", {self._names[closest_label]!r}" if closest_label in self._names else ""
        return f"unknown item {items[0]!r} (did you mean {closest_label!r}{name_suffix}?)"

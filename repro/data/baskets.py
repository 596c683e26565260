"""Observed subsets of a fixed list of items."""

import numbers
import operator
from collections.abc import Hashable, Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, overload

import numpy as np

from repro.data.labels import Item, ItemKey, Labels, Subset, is_collection
from repro.data.parse_report import ParseReport
from repro.numerics.arrays import Array, Seed
from repro.numerics.subsets import Sets
from repro.numerics.validation import check_integer
from repro.resource_limits import get_array_memory_limit
lazy from repro.data.conversion import BasketsLike, convert_to_baskets  # A circular import.

# The memory of a repeated basket: its row index, offset and id, and the index of each item.
_BYTES_PER_BASKET = 32
_BYTES_PER_ITEM = 4


class Baskets:
    """An immutable list of baskets. An item that is listed twice in a basket counts once.

    An integer index returns one basket. A slice, a mask or a list of integers returns ``Baskets``.

    Parameters
    ----------
    baskets
        Lists of labels, a 0/1 array or sparse matrix, a frame, or a dict from baskets to counts or
        from ids to baskets. Every function that takes baskets accepts these too.
    items
        The items and their order, which may include some that never occur. By default they are
        those that occur, sorted.

    Examples
    --------
    >>> import repro
    >>> baskets = repro.Baskets([["tea", "jam"], ["tea"], []])
    >>> baskets.items, baskets[1], baskets.sizes.tolist()
    (('jam', 'tea'), ('tea',), [2, 1, 0])
    """

    _labels: Labels
    _sets: Sets
    reading: ParseReport | None = None
    """The report of how ``read_baskets`` parsed the input, or None for other sources."""
    _ids: Array | None

    def __init__(self, baskets: BasketsLike, items: Iterable[Item] | None = None):
        labels = None if items is None else Labels(items)
        vars(self).update(vars(convert_to_baskets(baskets, labels)))

    @classmethod
    def _from_sets(cls, sets: Sets, labels: Labels, ids: Array | None = None) -> Baskets:
        baskets = cls.__new__(cls)
        baskets._sets, baskets._labels, baskets._ids = sets, labels, ids
        return baskets

    @cached_property
    def ids(self) -> tuple[Hashable, ...]:
        """Each basket's id, by default its original row index. Indexing preserves the ids."""
        return tuple(range(len(self)) if self._ids is None else self._ids.tolist())

    @property
    def names(self) -> dict[Item, str]:
        """The name of each item that has one."""
        return self._labels.names

    @property
    def items(self) -> Subset:
        """The item labels, in the order of ``frequencies``."""
        return self._labels.items

    @property
    def sizes(self) -> Array:
        """The number of items in each basket."""
        return self._sets.sizes

    @property
    def frequencies(self) -> Array:
        """The fraction of baskets that contain each item."""
        return np.bincount(self._sets.indices, minlength=len(self.items)) / max(len(self), 1)

    @property
    def _smoothed_frequencies(self) -> Array:
        """The frequencies with a pseudo-count of 0.5 per outcome, so that none is 0 or 1."""
        return (self.frequencies * self._total_weight + 0.5) / (self._total_weight + 1)

    @property
    def _total_weight(self) -> float:
        """The number of observations, which ``WeightedBaskets`` overrides."""
        return len(self)

    @cached_property
    def _distinct_counts(self) -> tuple[Sets, Array]:
        """The distinct baskets, and the count of each."""
        return self._sets.count_distinct()

    def __len__(self) -> int:
        return len(self._sets)

    def __iter__(self) -> Iterator[Subset]:
        return iter(self._labels.decode(self._sets))

    @overload
    def __getitem__(self, rows: int) -> Subset: ...
    @overload
    def __getitem__(self, rows: slice | Iterable[int]) -> Baskets: ...
    def __getitem__(self, rows: Any) -> Subset | Baskets:
        """Return one basket for an integer, or ``Baskets`` for a slice, row indices or a mask."""
        if isinstance(rows, slice):
            return self.take(np.arange(*rows.indices(len(self))))
        if is_collection(rows):
            return self.take(rows)
        row_index = range(len(self))[operator.index(rows)]
        return self._labels.take(self._sets[row_index]).items

    def __repr__(self) -> str:
        return f"<Baskets: {len(self):,} baskets of {len(self.items):,} items>"

    def take(self, rows: Iterable[int]) -> Baskets:
        """Return the baskets at ``rows``.

        Parameters
        ----------
        rows
            Row indices, or a boolean mask.

        Returns
        -------
        Baskets
            The selected baskets, over the same items and with their ids.
        """
        indexer = np.asarray(rows if isinstance(rows, np.ndarray) else list(rows))
        if indexer.dtype != bool:
            indexer = indexer.astype(np.int64)
        row_indices = np.arange(len(self))[indexer]
        ids = row_indices if self._ids is None else self._ids[row_indices]
        return Baskets._from_sets(self._sets.take(row_indices), self._labels, ids)

    def restrict(self, items: Iterable[Item]) -> Baskets:
        """Return the intersection of each basket with ``items``.

        Parameters
        ----------
        items
            The labels to keep.

        Returns
        -------
        Baskets
            The items keep their order. Baskets that become empty are kept.
        """
        return self._restrict_to_indices(self._labels.get_sorted_indices(items))

    def top(self, count: int) -> Baskets:
        """Return the intersection of each basket with the ``count`` most frequent items.

        Parameters
        ----------
        count
            The number of items to keep.

        Returns
        -------
        Baskets
            The items are in order of decreasing frequency. Baskets that become empty are kept.
        """
        order = np.argsort(-self.frequencies, kind="stable")
        return self._restrict_to_indices(order[: check_integer(count, "count", 1)])

    def _restrict_to_indices(self, item_indices: Array) -> Baskets:
        sets = self._sets.restrict(item_indices, len(self._labels))
        return Baskets._from_sets(sets, self._labels.take(item_indices), self._ids)

    def _reindex(self, labels: Labels | None) -> Baskets:
        """Return the baskets over ``labels``. If these are unchanged, return ``self``."""
        if labels is None or labels == self._labels:
            return self
        used_indices = np.flatnonzero(self.frequencies)
        index_map = np.zeros(len(self.items), np.int64)
        index_map[used_indices] = labels.get_indices(self._labels.take(used_indices).items)
        sets = self._sets.map_indices(index_map)
        return self._copy_with(sets, labels.with_names(self.names), self._ids)

    def _relabel(self, items: Iterable[Item], ids: Array | None = None) -> Baskets:
        """Return the baskets with the labels ``items``. Items with equal new labels are merged."""
        new_items = list(items)
        labels = Labels(dict.fromkeys(new_items))
        label_map = dict(zip(self.items, new_items, strict=True))
        names = {label_map[item]: name for item, name in self.names.items()}
        sets = self._sets
        if len(labels) != len(new_items):
            sets = sets.map_indices(labels.get_indices(new_items))
        return self._copy_with(sets, labels.with_names(names), self._ids if ids is None else ids)

    def named(self, names: Mapping[ItemKey, str]) -> Baskets:
        """Return the same baskets, with ``names`` for their items.

        Parameters
        ----------
        names
            A dict from labels to names.

        Returns
        -------
        Baskets
            A copy. A model that is fitted to it has the same names.
        """
        return self._copy_with(self._sets, self._labels.with_names(names), self._ids)

    def _copy_with(self, sets: Sets, labels: Labels, ids: Array | None) -> Baskets:
        """Return new ``Baskets`` with these fields and the same parse report."""
        baskets = Baskets._from_sets(sets, labels, ids)
        baskets.reading = self.reading
        return baskets

    def _repeat_rows(self, counts: Array) -> Baskets:
        """Return the baskets with row i repeated ``counts[i]`` times."""
        byte_count = counts.astype(float) @ (_BYTES_PER_BASKET + _BYTES_PER_ITEM * self.sizes)
        memory_limit = get_array_memory_limit()
        if not byte_count <= memory_limit:
            raise ValueError(
                f"the counts sum to {counts.sum(dtype=float):,.0f} baskets and require "
                f"{byte_count / 1e9:,.1f} GB, which exceeds the limit of "
                f"{memory_limit / 1e9:.1f} GB; scale them down"
            )
        return self.take(np.repeat(np.arange(len(self)), counts.astype(np.int64)))

    def split(self, test: float = 0.25, rng: Seed = None) -> tuple[Baskets, Baskets]:
        """Split the baskets at random into a training set and a test set.

        Parameters
        ----------
        test
            The fraction of baskets in the test set, or their number if it is an integer.
        rng
            A seed, a NumPy ``Generator``, or None for a random seed.

        Returns
        -------
        tuple of Baskets
            The training set and the test set, both over all the items.
        """
        is_count = isinstance(test, numbers.Integral)
        test_count = int(test) if is_count else round(test * len(self))
        if not 0 < test_count < len(self) or (not is_count and test >= 1):
            raise ValueError(
                "test must be a fraction between 0 and 1, or an integer, that leaves neither split "
                f"of the {len(self)} baskets empty, got {test!r}"
            )
        order = np.random.default_rng(rng).permutation(len(self))
        return self.take(order[:-test_count]), self.take(order[-test_count:])

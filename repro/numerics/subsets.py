"""A ragged array of subsets of 0..n−1, in compressed sparse row (CSR) layout."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
lazy from scipy.sparse import csr_array

from repro.numerics.arrays import Array
from repro.numerics.batches import split_batches
from repro.numerics.jit import jit_entry_point, jit_subroutine

EMPTY_INDICES = np.empty(0, np.int64)

# Unsigned, so that compiled loops skip the check for negative indices.
INDEX_DTYPE = np.uint32


@dataclass(frozen=True, slots=True, eq=False)
class Sets:
    """Set i, also called row i, is ``indices[offsets[i]:offsets[i + 1]]``, in increasing order."""

    indices: Array
    offsets: Array

    @classmethod
    def from_sizes(cls, indices: Array, sizes: Array) -> Sets:
        """Split ``indices`` into consecutive sets of the given ``sizes``, each already sorted."""
        offsets = np.zeros(len(sizes) + 1, np.int64)
        np.cumsum(sizes, out=offsets[1:])
        return cls(indices.astype(INDEX_DTYPE, copy=False), offsets)

    @classmethod
    def from_unsorted(cls, indices: Array, sizes: Array) -> Sets:
        """Split ``indices`` by ``sizes``, then sort each set and remove its duplicates."""
        return cls(*_sort_and_deduplicate(indices.astype(INDEX_DTYPE), sizes))

    @classmethod
    def from_pairs(cls, rows: Array, indices: Array, set_count: int) -> Sets:
        """Return ``set_count`` sets, in which set ``rows[i]`` contains ``indices[i]``."""
        # With fixed dtypes, Numba compiles one signature only.
        rows = rows.astype(np.int32)
        indices = indices.astype(INDEX_DTYPE)
        grouped_indices, sizes = _group_by_row(rows, indices, set_count)
        return cls(*_sort_and_deduplicate(grouped_indices, sizes))

    @classmethod
    def from_mask(cls, mask: Array) -> Sets:
        return cls.from_sizes(np.nonzero(mask)[1], mask.sum(axis=1))

    @classmethod
    def repeat(cls, indices: Array, count: int = 1) -> Sets:
        """Return ``count`` copies of the set ``indices``."""
        return cls.from_sizes(np.tile(np.sort(indices), count), np.full(count, len(indices)))

    @classmethod
    def singletons(cls, n: int) -> Sets:
        """Return the sets {0}, {1}, …, {n − 1}."""
        return cls(np.arange(n, dtype=INDEX_DTYPE), np.arange(n + 1))

    @classmethod
    def concatenate(cls, batches: Sequence[Sets]) -> Sets:
        if len(batches) == 1:
            return batches[0]
        indices = np.concatenate([batch.indices for batch in batches])
        return cls.from_sizes(indices, np.concatenate([batch.sizes for batch in batches]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int | np.integer) -> Array:
        return self.indices[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[Array]:
        return (self.indices[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    @property
    def sizes(self) -> Array:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def rows(self) -> Array:
        """The row of each entry of ``indices``."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def take(self, rows: Array | slice) -> Sets:
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(len(self)))
        return Sets(*_take_rows(self.indices, self.offsets, rows.astype(np.int64, copy=False)))

    def take_first(self, count: int) -> Sets:
        offsets = self.offsets[: count + 1]
        return Sets(self.indices[: offsets[-1]], offsets)

    def iter_batches(self, entries_per_set: float) -> Iterator[Sets]:
        """Yield at least one batch, each small enough to allocate ``entries_per_set`` per set."""
        for batch_slice in split_batches(len(self), entries_per_set):
            yield self.take(batch_slice)

    def evaluate_one_item_extensions(
        self, n: int, compute_log_values: Callable[[Sets], Array]
    ) -> Array:
        """Return ``compute_log_values`` of A ∪ {i} as sets × items, with −∞ where i is in A."""
        tables = []
        for batch in self.iter_batches(n * (1 + self.sizes.max(initial=0))):
            rows, added_items = np.nonzero(~batch.to_mask(n))
            table = np.full((len(batch), n), -np.inf)
            if len(rows):
                singletons = Sets.from_sizes(added_items, np.ones(len(added_items), np.int64))
                table[rows, added_items] = compute_log_values(batch.take(rows).union(singletons))
            tables.append(table)
        return np.vstack(tables)

    def sum_values(self, values: Array) -> Array:
        """Return the sum of ``values[i]`` over the items i of each set."""
        return _sum_over_sets(self.indices, self.offsets, np.array(values, dtype=float))

    def to_mask(self, n: int) -> Array:
        mask = np.zeros((len(self), n), bool)
        mask[self.rows, self.indices] = True
        return mask

    def to_sparse(self, n: int) -> Any:
        """Return the sets × ``n`` indicator matrix, as a SciPy sparse array."""
        return csr_array((np.ones(len(self.indices)), self.indices, self.offsets), (len(self), n))

    def complement(self, n: int) -> Sets:
        return Sets.from_mask(~self.to_mask(n))

    def union(self, other: Sets) -> Sets:
        """Return the union of each set with the set in the same row of ``other``."""
        rows = np.concatenate([self.rows, other.rows])
        return Sets.from_pairs(rows, np.concatenate([self.indices, other.indices]), len(self))

    def map_indices(self, index_map: Array) -> Sets:
        """Replace each index i by ``index_map[i]``."""
        return Sets.from_unsorted(index_map[self.indices], self.sizes)

    def restrict(self, kept_indices: Array, n: int) -> Sets:
        """Intersect each set with ``kept_indices``, and renumber ``kept_indices[j]`` as j."""
        index_map = np.full(n, -1)
        index_map[kept_indices] = np.arange(len(kept_indices))
        mapped_indices = index_map[self.indices]
        sizes = self.sum_values(index_map >= 0).astype(np.int64)
        return Sets.from_unsorted(mapped_indices[mapped_indices >= 0], sizes)

    def count_distinct(self, weights: Array | None = None) -> tuple[Sets, Array]:
        """Return the distinct sets by increasing size, and the count or total weight of each."""
        index_bytes = self.indices.tobytes()
        bytes_per_index = self.indices.itemsize
        byte_offsets = (self.offsets * bytes_per_index).tolist()
        set_keys = [index_bytes[start:stop] for start, stop in pairwise(byte_offsets)]
        counts: dict[bytes, Any] = Counter(set_keys)
        if weights is not None:
            counts = dict.fromkeys(counts, 0.0)
            for key, weight in zip(set_keys, weights.tolist(), strict=True):
                counts[key] += weight
        keys = sorted(counts, key=len)
        sizes = np.array([len(key) // bytes_per_index for key in keys], np.int64)
        sets = Sets.from_sizes(np.frombuffer(b"".join(keys), INDEX_DTYPE).copy(), sizes)
        return sets, np.array([counts[key] for key in keys], float)

    def iter_equal_size_batches(self, max_entries: int) -> Iterator[tuple[Array, Array]]:
        """Yield the rows and the items of equal-sized sets, about ``max_entries`` at a time."""
        sizes = self.sizes
        for size in np.unique(sizes).tolist():
            rows = np.flatnonzero(sizes == size)
            for batch_slice in split_batches(len(rows), size, max_entries):
                batch_rows = rows[batch_slice]
                yield batch_rows, self.indices[self.offsets[batch_rows, None] + np.arange(size)]

    def argsort_by_size(self) -> Array:
        """Return the rows in order of increasing set size."""
        sizes = self.sizes
        # NumPy uses radix sort for narrow integer types, which takes linear time.
        return np.argsort(sizes.astype(np.min_scalar_type(sizes.max(initial=0))), kind="stable")


@jit_entry_point
def _group_by_row(rows: Array, indices: Array, set_count: int) -> tuple[Array, Array]:
    """Return ``indices`` ordered by ``rows`` with a counting sort, and the size of each row."""
    sizes = np.zeros(set_count, np.int64)
    for row in rows:
        sizes[row] += 1
    write_offsets = np.cumsum(sizes) - sizes
    grouped_indices = np.empty_like(indices)
    for i, row in enumerate(rows):
        grouped_indices[write_offsets[row]] = indices[i]
        write_offsets[row] += 1
    return grouped_indices, sizes


@jit_entry_point
def _sort_and_deduplicate(indices: Array, sizes: Array) -> tuple[Array, Array]:
    """Sort and deduplicate each set of ``indices`` in place. Return the indices and offsets."""
    offsets = np.zeros(len(sizes) + 1, np.int64)
    start = output_count = 0
    for row in range(len(sizes)):
        stop = start + sizes[row]
        for i in range(start + 1, stop):
            if indices[i] < indices[i - 1]:
                _sort_range(indices, start, stop)
                break
        for i in range(start, stop):
            if i == start or indices[i] != indices[output_count - 1]:
                indices[output_count] = indices[i]
                output_count += 1
        offsets[row + 1] = output_count
        start = stop
    return indices[:output_count], offsets


@jit_subroutine
def _sort_range(values: Array, start: int, stop: int) -> None:
    """Sort ``values[start:stop]`` in place by Shellsort (Shell, 1959).

    Numba's sort allocates on every call, which dominates the time for sets of a few items.
    """
    gap = stop - start
    while gap > 1:
        gap = gap // 3 + 1 if gap > 12 else 1
        for i in range(start + gap, stop):
            value = values[i]
            j = i
            while j >= start + gap and values[j - gap] > value:
                values[j] = values[j - gap]
                j -= gap
            values[j] = value


@jit_entry_point
def _take_rows(indices: Array, offsets: Array, rows: Array) -> tuple[Array, Array]:
    output_offsets = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        output_offsets[i + 1] = output_offsets[i] + offsets[row + 1] - offsets[row]
    output_indices = np.empty(output_offsets[-1], indices.dtype)
    for i, row in enumerate(rows):
        for j in range(output_offsets[i + 1] - output_offsets[i]):
            output_indices[output_offsets[i] + j] = indices[offsets[row] + j]
    return output_indices, output_offsets


@jit_entry_point
def _sum_over_sets(indices: Array, offsets: Array, values: Array) -> Array:
    sums = np.zeros(len(offsets) - 1)
    for row in range(len(sums)):
        for i in range(offsets[row], offsets[row + 1]):
            sums[row] += values[indices[i]]
    return sums


def create_mask(n: int, *index_arrays: Array) -> Array:
    """Return a boolean array of length ``n`` that is True at the indices in ``index_arrays``."""
    mask = np.zeros(n, bool)
    for indices in index_arrays:
        mask[indices] = True
    return mask


def complement_indices(n: int, *index_arrays: Array) -> Array:
    """Return the indices below ``n`` that are in none of ``index_arrays``."""
    return np.flatnonzero(~create_mask(n, *index_arrays))

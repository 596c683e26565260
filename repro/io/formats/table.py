"""A format-independent table of cells. Row and column indices start at 0, and a blank is None."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, islice
from typing import Any

import numpy as np

from repro.data.errors import ReadingError
from repro.data.labels import normalize_label, to_object_array
from repro.numerics.arrays import Array

type Row = list[Any]
CODE_DTYPE = np.int32
# The number of leading nonblank rows that are searched for a header.
HEADER_SEARCH_ROWS = 20
# The layout rules sample about this many cells, so their time is independent of the file size.
_SAMPLE_CELL_COUNT = 30_000
_ROWS_PER_BATCH = 500


class ListCell(tuple[Any, ...]):
    """A cell that contains a list of items. A builtin tuple is a single label."""


@dataclass(frozen=True)
class InvalidCell:
    """A cell that raises ``ReadingError`` if its column is used."""

    description: str
    """What the cell contains, and the remedy."""


def as_cell(value: Any) -> Any:
    """Return a hashable representation of a JSON or frame ``value``."""
    if type(value) is str:  # fast path: most cells are strings, and isinstance is slow
        return value
    if isinstance(value, Mapping):
        return InvalidCell("a nested object; flatten it first, as pandas.json_normalize does")
    if not isinstance(value, list | set | frozenset | np.ndarray):
        return value
    elements = [as_cell(element) for element in value]
    for element in elements:
        if isinstance(element, ListCell):
            return InvalidCell("a list of lists; flatten it to a list of items")
        if isinstance(element, InvalidCell):
            return element
    return ListCell(elements)


def as_text(value: Any) -> str:
    """Return ``str(value)``, but 22423.0 as "22423": workbooks store every number as a float."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def normalize_cell(value: Any) -> Any:
    """Return a string Unicode-normalized and stripped, or None if that leaves it empty."""
    if not isinstance(value, str):
        return value
    return (value if value.isascii() else normalize_label(value)).strip() or None


class DictionaryEncoder:
    """Assigns consecutive integer codes to values, in order of first occurrence."""

    def __init__(self) -> None:
        self._code_by_value: defaultdict[Any, int] = defaultdict(count().__next__)

    def encode_values(self, values: Iterable[Any]) -> Array:
        return np.fromiter(map(self._code_by_value.__getitem__, values), CODE_DTYPE)

    @property
    def values(self) -> list[Any]:
        """The distinct values, indexed by code."""
        return list(self._code_by_value)


@dataclass(frozen=True)
class Cells:
    """Dictionary-encoded nonblank cells: cell i is in ``rows[i]``, with ``values[codes[i]]``.

    String operations therefore run once per distinct value, not once per cell.
    """

    rows: Array
    codes: Array
    values: list[Any]

    @classmethod
    def from_chunks(cls, chunks: Sequence[Cells]) -> Cells:
        """Concatenate ``chunks``, and merge their dictionaries."""
        chunks = [chunk for chunk in chunks if len(chunk.rows)]
        if len(chunks) == 1:
            return chunks[0]
        encoder = DictionaryEncoder()
        row_chunks = [np.empty(0, CODE_DTYPE)]
        code_chunks = [np.empty(0, CODE_DTYPE)]
        for chunk in chunks:
            row_chunks.append(chunk.rows)
            code_chunks.append(encoder.encode_values(chunk.values)[chunk.codes])
        return cls(np.concatenate(row_chunks), np.concatenate(code_chunks), encoder.values)

    def apply_mask(self, mask: Array) -> Cells:
        """Return the cells where ``mask`` is true."""
        if mask.all():
            return self
        return Cells(self.rows[mask], self.codes[mask], self.values).drop_unused_values()

    def drop_unused_values(self) -> Cells:
        """Return the same cells without the ``values`` that no code refers to."""
        is_used = np.zeros(len(self.values), bool)
        is_used[self.codes] = True
        if is_used.all():
            return self
        values = [self.values[code] for code in np.flatnonzero(is_used).tolist()]
        return Cells(self.rows, (np.cumsum(is_used, dtype=CODE_DTYPE) - 1)[self.codes], values)

    def map_values(self, function: Callable[[Any], Any]) -> Cells:
        """Apply ``function`` to each value. Equal results get one code, and None drops the cell."""
        mapped_values = list(map(function, self.values))
        if mapped_values == self.values and None not in mapped_values:
            return Cells(self.rows, self.codes, mapped_values)
        encoder = DictionaryEncoder()
        codes = encoder.encode_values(mapped_values)[self.codes]
        cells = Cells(self.rows, codes, encoder.values)
        return cells.apply_mask(cells.compute_mask(lambda value: value is not None))

    def get_codes_at(self, rows: Array) -> Array:
        """Return the code in each of ``rows``, or −1 for a blank. The cells must be one column."""
        if rows is self.rows:
            return self.codes
        codes = np.full(1 + max(rows.max(initial=0), self.rows.max(initial=0)), -1, CODE_DTYPE)
        codes[self.rows] = self.codes
        return codes[rows]

    def get_values_at(self, rows: Array, fill_value: Any = None) -> Array:
        """Return the value in each of ``rows``. The cells must be one column."""
        return to_object_array([*self.values, fill_value])[self.get_codes_at(rows)]

    def compute_mask(self, predicate: Callable[[Any], Any]) -> Array:
        """Return a boolean mask of the cells whose value satisfies ``predicate``."""
        return np.fromiter(map(predicate, self.values), bool, len(self.values))[self.codes]

    def find_first_cell(self, predicate: Callable[[Any], Any]) -> tuple[int, Any] | None:
        """Return the lowest row whose value satisfies ``predicate``, with that value, or None."""
        if not any(map(predicate, self.values)):
            return None
        cell_indices = np.flatnonzero(self.compute_mask(predicate))
        first_index = cell_indices[np.argmin(self.rows[cell_indices])]
        return int(self.rows[first_index]), self.values[self.codes[first_index]]


class Table(ABC):
    """A subclass provides ``row_lengths``, ``get_raw_rows`` and ``get_raw_cells``."""

    row_lengths: Array
    """The number of stored cells in each row, including blank ones."""
    first_row_number = 1
    """The number that messages show for row 0."""
    has_header = False
    """Whether row 0 is known to contain the column names, as in a frame."""
    keeps_blank_rows = False
    """Whether blank rows are empty baskets by default, as when a program wrote every row."""
    index_columns: tuple[int, ...] = ()
    """The columns that contain a frame's index."""
    separator: str | None = None
    """The delimiter of a text file, and None for other sources."""
    suffix = ""
    missing_value: str | None = None
    """Text that is read as a blank."""

    @abstractmethod
    def get_raw_rows(self, rows: Array) -> list[Row]:
        """Return ``rows`` as stored, without normalization."""

    @abstractmethod
    def get_raw_cells(self, columns: Sequence[int], rows: Array) -> Cells:
        """Return the cells in ``columns`` and ``rows`` as stored, without normalization."""

    @property
    def height(self) -> int:
        return len(self.row_lengths)

    @cached_property
    def width(self) -> int:
        return int(self.row_lengths.max(initial=0))

    def describe_row(self, row: int) -> str:
        """Return the name of ``row`` in messages, such as "row 3"."""
        return f"row {row + self.first_row_number}"

    def get_rows(self, rows: Iterable[int]) -> list[Row]:
        """Return ``rows`` normalized, and without trailing blanks."""
        normalized_rows = []
        for raw_row in self.get_raw_rows(np.fromiter(rows, np.int64)):
            row = [
                None if isinstance(cell, InvalidCell) else self._normalize_cell(cell)
                for cell in raw_row
            ]
            while row and row[-1] is None:
                row.pop()
            normalized_rows.append(row)
        return normalized_rows

    def get_cells(self, columns: Sequence[int], rows: Array) -> Cells:
        """Return the nonblank cells in ``columns`` and ``rows``, which must both be ascending."""
        return self.normalize_cells(self.get_raw_cells(columns, rows))

    def get_nonzero_cells(self, column: int, rows: Array) -> Cells:
        """Return the nonblank cells of ``column`` in ``rows``. A sparse table may omit zeros."""
        return self.get_cells([column], rows)

    def find_nonblank_rows(self, rows: Array) -> Array:
        """Return those of ``rows`` that have a nonblank cell."""
        raw_cells = self.get_raw_cells(range(self.width), rows)
        return np.unique(raw_cells.map_values(self._normalize_cell).rows)

    @cached_property
    def sampled_rows(self) -> dict[int, Row]:
        """Nonblank rows by index: the first rows, and as many evenly spaced over the remainder."""
        nonempty_rows = np.arange(self.height, dtype=CODE_DTYPE)[self.row_lengths > 0]
        cell_count = int(self.row_lengths.sum())
        head_count = max(
            2 * HEADER_SEARCH_ROWS, _SAMPLE_CELL_COUNT * len(nonempty_rows) // (2 * cell_count + 1)
        )
        tail_rows = nonempty_rows[head_count:]
        step = 1 + len(tail_rows) // head_count
        indices = [*nonempty_rows[:head_count].tolist(), *tail_rows[::step].tolist()]
        rows = self.get_rows(indices)
        return {index: row for index, row in zip(indices, rows, strict=True) if row}

    @property
    def leading_rows(self) -> dict[int, Row]:
        """The rows that could be the header, by index."""
        row_count = 1 if self.has_header else HEADER_SEARCH_ROWS
        return dict(islice(self.sampled_rows.items(), row_count))

    def get_sampled_rows_below(self, header_row: int | None) -> dict[int, Row]:
        """Return the sampled rows below ``header_row``, without repeats of the header."""
        if header_row is None:
            return self.sampled_rows
        # Only concatenated files repeat a header. In a frame, 0, 1 below the names 0, 1 is data.
        names = None if self.has_header else self.sampled_rows[header_row]
        return {
            index: row
            for index, row in self.sampled_rows.items()
            if index > header_row and row != names
        }

    def _normalize_cell(self, value: Any) -> Any:
        value = normalize_cell(value)
        return None if self.missing_value and as_text(value) == self.missing_value else value

    def normalize_cells(self, raw_cells: Cells) -> Cells:
        """Normalize ``raw_cells`` and drop blanks. Raise ``ReadingError`` for an invalid cell."""
        cells = raw_cells.map_values(self._normalize_cell if self.missing_value else normalize_cell)
        if InvalidCell in map(type, cells.values) and (
            match := cells.find_first_cell(lambda cell: isinstance(cell, InvalidCell))
        ):
            row, cell = match
            raise ReadingError(
                f"expected text or a number in {self.describe_row(row)}, got {cell.description}"
            )
        return cells


class RowTable(Table):
    """A row-major table with rows of any length, stored as one code per cell."""

    def __init__(self, rows: Iterable[Sequence[Any]]) -> None:
        encoder = DictionaryEncoder()
        row_iterator = iter(rows)
        code_chunks = [np.empty(0, CODE_DTYPE)]
        length_chunks = [np.empty(0, CODE_DTYPE)]
        # Encode in batches, so that a large file is never stored as Python objects.
        while batch := list(islice(row_iterator, _ROWS_PER_BATCH)):
            code_chunks.append(encoder.encode_values(chain.from_iterable(batch)))
            length_chunks.append(np.fromiter(map(len, batch), CODE_DTYPE))
        self.codes = np.concatenate(code_chunks)
        self.values = encoder.values
        self.row_lengths = np.concatenate(length_chunks)
        self.row_offsets = np.cumsum(self.row_lengths) - self.row_lengths

    def get_raw_rows(self, rows: Array) -> list[Row]:
        offsets, lengths = self.row_offsets[rows].tolist(), self.row_lengths[rows].tolist()
        return [
            [self.values[code] for code in self.codes[offset : offset + length].tolist()]
            for offset, length in zip(offsets, lengths, strict=True)
        ]

    def get_raw_cells(self, columns: Sequence[int], rows: Array) -> Cells:
        row_chunks = [np.empty(0, CODE_DTYPE)]
        code_chunks = [np.empty(0, CODE_DTYPE)]
        for column in columns:
            rows = rows[self.row_lengths[rows] > column]
            row_chunks.append(rows)
            code_chunks.append(self.codes[self.row_offsets[rows] + column])
        cells = Cells(np.concatenate(row_chunks), np.concatenate(code_chunks), self.values)
        return cells.drop_unused_values()

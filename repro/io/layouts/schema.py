"""The result of a layout rule: the header row, and the role of each column."""

import numbers
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count, takewhile
from typing import Any

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import HEADER_SEARCH_ROWS, Cells, Row, Table, normalize_cell
from repro.io.layouts.column_patterns import (
    is_count_column_name,
    is_id_column_name,
    is_unnamed,
    normalize_column_name,
)
from repro.io.options import Column, ReadOptions, to_column_list
from repro.numerics.arrays import Array
lazy from repro.io.layouts.row_filter import RowFilter


@dataclass(frozen=True)
class Header:
    """A ``row`` of ``table`` interpreted as the column names, or None for a table with no header.

    A ``column`` is a 0-based index. A ``reference`` is a name or a 1-based number, as in options.
    """

    table: Table
    row: int | None

    @cached_property
    def names(self) -> Row:
        if self.row is None:
            return []
        names = self.table.sampled_rows[self.row]
        return [None, *names] if self._has_implicit_index(names) else names

    def _has_implicit_index(self, names: Row) -> bool:
        """Return whether ``names`` omits a column of row numbers, as R's write.table does."""
        row_lengths = self.data_row_lengths
        if len(names) < 2 or len(row_lengths) < 3:
            return False
        if np.any(row_lengths != self.table.row_lengths[self.row] + 1):
            return False
        first_cells = [row[0] for row in self.data_rows[:HEADER_SEARCH_ROWS]]
        is_numbered = first_cells == [str(index + 1) for index in range(len(first_cells))]
        return is_numbered and not is_id_column_name(names[0])

    @cached_property
    def data_rows(self) -> list[Row]:
        """The sampled rows below the header."""
        return list(self.table.get_sampled_rows_below(self.row).values())

    @property
    def data_row_lengths(self) -> Array:
        """The number of stored cells in each of ``data_rows``, including trailing blanks."""
        return self.table.row_lengths[list(self.table.get_sampled_rows_below(self.row))]

    @cached_property
    def index_columns(self) -> tuple[int, ...]:
        """The columns of a frame's index. In a file, they are the leading unnamed columns."""
        unnamed_columns = takewhile(
            lambda column: is_unnamed(self.names[column]), range(len(self.names) - 1)
        )
        return (*unnamed_columns, *self.table.index_columns)

    @cached_property
    def first_data_column(self) -> int:
        """The first column that is not in ``index_columns``."""
        return next(column for column in count() if column not in self.index_columns)

    @cached_property
    def named_columns(self) -> list[int]:
        """The columns that have a name and are not in ``index_columns``."""
        return [
            column
            for column, name in enumerate(self.names)
            if name is not None and column not in self.index_columns
        ]

    @cached_property
    def data_values(self) -> set[Any]:
        """The distinct nonblank values in ``data_rows``."""
        return set(chain.from_iterable(self.data_rows)) - {None}

    @cached_property
    def values_after_first_column(self) -> set[Any]:
        """``data_values`` without the index and ``first_data_column``, which may contain ids."""
        stop_column = self.table.width - len(self.table.index_columns)
        column_slice = slice(self.first_data_column + 1, stop_column)
        return {cell for row in self.data_rows for cell in row[column_slice]} - {None}

    @property
    def has_name_in_data(self) -> bool:
        """Whether one of ``names`` recurs in ``data_rows``, which suggests that it is an item."""
        return not self.data_values.isdisjoint(self.names)

    @property
    def width(self) -> int:
        return len(self.names) or max(map(len, self.data_rows), default=0)

    @cached_property
    def has_wider_rows(self) -> bool:
        if self.table.has_header:
            return False
        return any(len(row) > len(self.names) for row in self.data_rows)

    def get_name(self, column: int) -> Any:
        return self.names[column] if column < len(self.names) else None

    def get_column_values(self, column: int) -> list[Any]:
        """Return the nonblank cells of ``column`` in ``data_rows``."""
        return [
            row[column] for row in self.data_rows if column < len(row) and row[column] is not None
        ]

    def filter_columns(self, predicate: Callable[[Any], bool]) -> list[int]:
        """Return the columns whose name satisfies ``predicate``, or else such index levels."""
        columns = [column for column in self.named_columns if predicate(self.names[column])]
        return columns or [
            column
            for column in self.table.index_columns
            if self.get_name(column) and predicate(self.names[column])
        ]

    def find_columns(self, reference: Column) -> list[int]:
        """Return the columns that match ``reference`` exactly, or else after normalization."""
        if isinstance(reference, numbers.Integral):
            return [int(reference) - 1] if 1 <= int(reference) <= self.table.width else []
        exact_matches = self.filter_columns(lambda name: str(name) == normalize_cell(reference))
        return exact_matches or self.filter_columns(
            lambda name: normalize_column_name(name) == normalize_column_name(reference)
        )

    def get_column_index(self, reference: Column) -> int:
        """Return the index of the only column that matches ``reference``, or raise."""
        columns = self.find_columns(reference)
        if len(columns) > 1:
            column_numbers = " or ".join(str(column + 1) for column in columns)
            raise ReadingError(
                f"the column name {reference!r} matches {len(columns)} columns; pass the column "
                f"number instead, {column_numbers}"
            )
        if not columns:
            accepted_names = (
                f"or one of the names {self.names[:20]}"
                if self.names
                else "because the table has no header"
            )
            raise ReadingError(
                f"there is no column {reference!r}; expected a number from 1 to "
                f"{self.table.width} {accepted_names}"
            )
        return columns[0]

    def get_column_indices(self, references: Iterable[Column]) -> tuple[int, ...]:
        return tuple(map(self.get_column_index, references))

    def get_reference(self, column: int) -> Column:
        """Return the name of ``column`` if both Python and flags accept it, or else its number."""
        name = self.get_name(column)
        is_printable = isinstance(name, str) and name.isprintable() and "`" not in name
        if is_printable and not name.isdecimal() and self.find_columns(name) == [column]:
            return name
        return column + 1

    def get_reserved_columns(self, options: ReadOptions) -> tuple[int, ...]:
        """Return the columns to which ``options`` assign a role other than items."""
        optional_references = options.name_column, options.count_column
        return self.get_column_indices(
            [
                *options.id_columns,
                *(reference for reference in optional_references if reference is not None),
                *to_column_list(options.ignore_columns),
            ]
        )

    def select_id_columns(
        self, options: ReadOptions, inferred_columns: Iterable[int] = ()
    ) -> tuple[int, ...]:
        """Return ``options.basket_column``, or else ``inferred_columns``, or else the index."""
        if options.basket_column is not None:
            return self.get_column_indices(options.id_columns)
        reserved_columns = self.get_reserved_columns(options)
        id_columns = tuple(column for column in inferred_columns if column not in reserved_columns)
        return id_columns or tuple(
            column
            for column in self.index_columns
            if column not in reserved_columns and self.get_column_values(column)
        )

    def get_unassigned_columns(
        self, options: ReadOptions, used_columns: tuple[int, ...], width: int
    ) -> tuple[int, ...]:
        """Return the first ``width`` columns, except reserved, index and ``used_columns``."""
        assigned_columns = {*self.get_reserved_columns(options), *used_columns, *self.index_columns}
        return tuple(column for column in range(width) if column not in assigned_columns)

    def check_unused_count_columns(self, options: ReadOptions, columns: Iterable[int]) -> None:
        """Raise if one of ``columns`` has a name such as "count". Each row must be one basket."""
        if options.count_column is not None:
            return
        for column in columns:
            if is_count_column_name(self.get_name(column)):
                reference = self.get_reference(column)
                raise ReadingError(
                    f"count_column is not set, but the column {self.get_name(column)!r} could "
                    "contain basket counts",
                    Suggestion("if it does", count_column=reference),
                    Suggestion("to ignore the column", ignore_columns=reference),
                )


def list_candidate_headers(table: Table, options: ReadOptions) -> list[Header]:
    return [] if options.header is False else [Header(table, row) for row in table.leading_rows]


def get_first_row(table: Table) -> Header:
    """Return the first nonblank row of ``table`` as a header."""
    return Header(table, next(iter(table.leading_rows), None))


def get_widest_row(table: Table) -> Header:
    """Return the first of the widest leading rows as a header. Title rows are narrower."""
    leading_rows = table.leading_rows
    return Header(table, max(leading_rows, key=lambda row: len(leading_rows[row])))


@dataclass(frozen=True)
class TableSchema:
    header: Header
    id_columns: tuple[int, ...]
    """The columns of a basket's id."""
    item_columns: tuple[int, ...]
    extract_entries: Callable[[RowFilter], Cells]
    """Returns the items of each row, and makes the filter skip the rows that are not baskets."""

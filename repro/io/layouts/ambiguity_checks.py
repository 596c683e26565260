"""Checks for evidence that the rows of a table are not simply baskets.

A ``_check_*`` function raises an error with specific suggestions. A ``has_*`` predicate only shows
that the layout is unknown, and trials then find the options to suggest.
"""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from itertools import groupby, pairwise, takewhile
from typing import Any

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import HEADER_SEARCH_ROWS, Row, as_text
from repro.io.layouts import candidates, headers
from repro.io.layouts.cell_values import (
    are_quantities,
    has_word,
    is_missing_token,
    is_number,
    is_word,
    parse_number,
)
from repro.io.layouts.column_patterns import is_recognized_column_name
from repro.io.layouts.schema import Header, TableSchema, get_first_row
from repro.io.options import ReadOptions, UnsupportedContentError

# A rectangular table may have this fraction of rows that are too short or too long.
_MAX_IRREGULAR_FRACTION = 0.1
# With fewer rows, a column differs from the others too often by chance.
_MIN_ROW_COUNT = 5
# Ids can equal item codes, and then this many distinct ids are needed to distinguish them.
_MIN_DISTINCT_IDS = 20
_MAX_TITLE_ROWS = 3
# The number of leading rows, all consecutive in the sample, that are tested for a sequence.
_SEQUENCE_ROW_COUNT = 2 * HEADER_SEARCH_ROWS
# These can be items too, so they count as padding only where a row repeats them.
_PADDING_VALUES = {"0", "-1", "-", "?"}
_WEIGHTED_ITEM_PATTERN = re.compile(r"\d+[(\[]-?[\d.]+[)\]]|\S+\((0?\.\d+|1\.0+)\)")


class LinesSample:
    """The sampled rows of a table, restricted to the item columns of ``schema``."""

    def __init__(self, schema: TableSchema, options: ReadOptions) -> None:
        self.schema = schema
        self.options = options
        self.table = schema.header.table
        self.is_fimi = self.table.suffix == ".dat"  # by convention, one basket per line
        self.rows: list[Row] = []
        for row in schema.header.data_rows:
            columns = schema.item_columns[: bisect_left(schema.item_columns, len(row))]
            cells = [row[column] for column in columns]
            if any(cell is not None for cell in cells):
                self.rows.append(cells)
        self.baskets = [[cell for cell in row if cell is not None] for row in self.rows]
        multi_item_indices = (
            index for index, row in enumerate(self.baskets[:HEADER_SEARCH_ROWS]) if len(row) > 1
        )
        self.baskets_below_titles = self.baskets[next(multi_item_indices, 0) :]
        is_header_unspecified = options.header is None and schema.header.row is None
        self.candidate_header = get_first_row(self.table) if is_header_unspecified else None

    def check_predicates(self, *predicates: Callable[[LinesSample], bool]) -> None:
        """Raise ``UnknownLayoutError`` for the first of ``predicates`` that is true."""
        for predicate in predicates:
            if predicate(self):
                reason = _REASON_BY_PREDICATE[predicate]
                raise candidates.build_layout_error(self.table, self.options, reason)


def check_plain_lines(schema: TableSchema, options: ReadOptions) -> None:
    """Raise if a table that matches no other rule has evidence of another layout."""
    sample = LinesSample(schema, options)
    if not sample.baskets:
        return
    header = sample.candidate_header
    if options.layout is None:
        _check_weighted_items(sample)
        sample.check_predicates(has_named_columns)
        if header:
            _check_title(header)
            _check_size_or_indicator_header(header)
        sample.check_predicates(has_unquoted_lists)
    _check_padding(sample)
    if options.layout is None:
        _check_size_column(sample)
        sample.check_predicates(
            has_equal_lengths,
            has_quantities,
            has_column_names,
            has_numbered_names,
            has_id_column,
            has_sparse_id_column,
            has_trailing_numbers,
        )
    if header and not header.has_name_in_data and _is_possible_header(header, sample):
        raise headers.build_ambiguous_header_error(header)


def check_numbered_columns(
    schema: TableSchema, options: ReadOptions, has_item_prefix: bool
) -> None:
    """Check the rows below a numbered header. Unlike "item 1", "V1" fits any layout."""
    sample = LinesSample(schema, options)
    if not sample.baskets:
        return
    _check_padding(sample)
    if options.layout is None and has_item_prefix:
        sample.check_predicates(has_quantities)
    elif options.layout is None:
        sample.check_predicates(
            has_equal_lengths, has_quantities, has_id_column, has_sparse_id_column
        )


def _check_weighted_items(sample: LinesSample) -> None:
    cells = [str(cell) for row in sample.baskets if str(row[0])[0] not in "#%@" for cell in row]
    if cells and all(map(_WEIGHTED_ITEM_PATTERN.fullmatch, cells)):
        raise UnsupportedContentError(
            f"expected item labels, got cells such as {cells[0]!r} in SPMF's item(probability) "
            "format, which is not supported; save the items without the numbers in brackets"
        )


def _check_title(header: Header) -> None:
    """Raise if the first row is a comment, or a single cell that a blank line follows."""
    table = header.table
    row_indices = list(table.sampled_rows)[:_SEQUENCE_ROW_COUNT]
    rows_after_blanks = [
        row for previous_row, row in pairwise(row_indices) if row > previous_row + 1
    ]
    has_title = (
        len(rows_after_blanks) == 1
        and rows_after_blanks[0] in row_indices[: _MAX_TITLE_ROWS + 1]
        and len(header.names) == 1
    )
    comment_rows = list(
        takewhile(lambda row: str(table.sampled_rows[row][0])[0] == "#", row_indices)
    )
    has_comments = 0 < len(comment_rows) < len(row_indices)  # ids such as #1001 start every row
    if (has_title or has_comments) and not header.has_name_in_data:
        first_data_row = rows_after_blanks[0] if has_title else max(comment_rows) + 1
        raise ReadingError(
            f"the first line, {header.names[0]!r}, is ambiguous: it could be a title or a basket",
            Suggestion("if it is a title", skip_rows=first_data_row + table.first_row_number - 1),
            Suggestion("if it is a basket", header=False),
        )


def _check_size_or_indicator_header(header: Header) -> None:
    """Raise if the first row states the row count, or each column repeats only its first cell."""
    row_count = np.count_nonzero(header.table.row_lengths) - 1
    has_row_count = row_count >= _MIN_DISTINCT_IDS and len(header.names) <= 3
    has_row_count &= str(row_count) in set(header.names) - header.data_values
    has_names_as_indicators = sum(None in row for row in header.data_rows) >= 2 and all(
        cell in (None, header.get_name(column))
        for row in header.data_rows
        for column, cell in enumerate(row)
    )
    if has_row_count or has_names_as_indicators:
        raise headers.build_ambiguous_header_error(header, layout="lines")


def _is_possible_header(header: Header, sample: LinesSample) -> bool:
    """Return whether the row is one recognized name, words above only numbers, or an outlier."""
    names = header.names
    is_recognized_name = len(names) == 1 and is_recognized_column_name(names[0])
    is_above_numbers = all(map(is_number, header.data_values))
    is_above_numbers &= all(map(is_word, sample.baskets[0]))
    if len(sample.baskets) > 1 and (is_recognized_name or is_above_numbers):
        return True
    is_text = any(map(has_word, names)) and not any(map(is_number, names))
    if sample.options.layout or header.row is None or not is_text:
        return False
    data_rows = np.arange(header.row + 1, sample.table.height)
    return headers.is_outlier_row(
        names, sample.table.get_cells(sample.schema.item_columns, data_rows)
    )


def _check_padding(sample: LinesSample) -> None:
    """Raise if the rows are padded with NA (as in R), 0 or a dash, or all end with −1."""
    if sample.options.missing is not None:
        return
    rows = sample.baskets_below_titles
    for last_value in {row[-1] for row in rows}:
        if _is_padding(last_value, rows, could_be_long=sample.options.layout is None):
            raise ReadingError(
                f"missing is not set, but {last_value!r} occurs only at the end of rows, so it "
                "could be padding or an item",
                Suggestion("if it is padding", missing=as_text(last_value)),
                Suggestion("if it is an item", missing=""),
            )


def _is_padding(value: Any, rows: list[Row], could_be_long: bool) -> bool:
    if not (is_missing_token(value) or as_text(value) in _PADDING_VALUES):
        return False
    row_suffixes = [row[row.index(value) :] for row in rows if value in row]
    if any(set(suffix) != {value} for suffix in row_suffixes):
        return False
    if len(set(map(len, rows))) > 1:
        return value == "-1" and len(row_suffixes) == len(rows)
    is_repeated = any(len(suffix) > 1 for suffix in row_suffixes)
    has_enough_columns = len(rows[0]) > (2 if could_be_long else 1)
    return is_repeated or (has_enough_columns and len(row_suffixes) > 1 and is_missing_token(value))


def _check_size_column(sample: LinesSample) -> None:
    """Raise if each basket follows its size. IBM's Quest generator writes two ids before that."""
    rows = sample.baskets
    if len(rows) < _MIN_ROW_COUNT or len(set(map(len, rows))) == 1:
        return
    for prefix_length in 1, 2, 3:
        if all(
            row[prefix_length - 1 : prefix_length] == [str(len(row) - prefix_length)]
            for row in rows
        ):
            column_numbers = [column + 1 for column in sample.schema.item_columns[:prefix_length]]
            raise ReadingError(
                f"column {column_numbers[-1]} is ambiguous: it equals the number of cells after "
                "it, so it could be the basket size or an item",
                Suggestion("if it is the size", layout="lines", ignore_columns=column_numbers),
                Suggestion("if it is an item", layout="lines"),
            )


def has_named_columns(sample: LinesSample) -> bool:
    return len(sample.schema.header.named_columns) > 1 or sample.options.item_column is not None


def has_equal_lengths(sample: LinesSample) -> bool:
    rows = sample.baskets_below_titles
    width, row_count = Counter(map(len, rows)).most_common(1)[0]
    width += len(sample.options.id_columns)
    is_rectangular = row_count > 1 and row_count >= (1 - _MAX_IRREGULAR_FRACTION) * len(rows)
    run_values = [cell for cell, _ in groupby(row[0] for row in rows)]
    has_id_runs = _MIN_DISTINCT_IDS <= len(run_values) == len(set(run_values)) < len(rows)
    return is_rectangular and width > 1 and (width == 2 or not sample.is_fimi or has_id_runs)


def has_quantities(sample: LinesSample) -> bool:
    """Return whether the cells are counts or indicators, with blanks or duplicates in many rows."""
    rows = sample.rows[1:]
    if sample.is_fimi or not all(are_quantities(row[1:]) for row in rows):
        return False
    values = [parse_number(cell) or 0 for row in rows for cell in row[1:] if cell is not None]
    are_small_counts = not values or np.median(values) <= candidates.MAX_MEDIAN_COUNT
    sparse_row_count = sum(None in row for row in rows) if are_small_counts else 0
    width = len(sample.schema.item_columns)
    complete_rows = [row for row in rows if len(row) == width and None not in row]
    duplicate_row_count = sum(len(set(row)) < len(row) for row in complete_rows)
    return max(sparse_row_count, duplicate_row_count) >= max(1, len(rows) / 5)


def has_id_column(sample: LinesSample) -> bool:
    """Return whether the first cells are sequential, or differ from the others in type or value."""
    rows = sample.baskets_below_titles
    singleton_count = sum(len(row) == 1 for row in rows)
    is_id_specified = sample.schema.id_columns or sample.options.basket_column is False
    if is_id_specified or len(rows) < 3 or singleton_count == len(rows):
        return False
    first_cells = [row[0] for row in rows]
    other_values = {cell for row in rows for cell in row[1:]}
    are_unique = len(set(first_cells)) == len(rows) >= _MIN_DISTINCT_IDS
    has_different_values = other_values.isdisjoint(first_cells) or are_unique
    has_different_values &= singleton_count <= _MAX_IRREGULAR_FRACTION * len(rows)
    numbers = [parse_number(cell) for cell in first_cells[:_SEQUENCE_ROW_COUNT]]
    numbers_below_header = numbers[1:] if len(rows) > _MIN_ROW_COUNT else numbers
    is_sequential = all(
        number is not None and number + 1 == successor
        for number, successor in pairwise(numbers_below_header)
    )
    has_different_type = None not in numbers and all(map(is_word, other_values))
    if sample.is_fimi:
        is_sequential = is_sequential and len(rows) >= _MIN_DISTINCT_IDS
        has_different_values = False
    evidence_count = is_sequential + has_different_type + has_different_values
    return evidence_count >= (1 if len(rows) >= _MIN_ROW_COUNT else 2)


def has_sparse_id_column(sample: LinesSample) -> bool:
    ids = [row[0] for row in sample.rows if row[0] is not None]
    is_sparse = _MIN_ROW_COUNT <= len(set(ids)) == len(ids) < len(sample.rows)
    return is_sparse and set(ids).isdisjoint(cell for row in sample.rows for cell in row[1:])


def has_trailing_numbers(sample: LinesSample) -> bool:
    rows = sample.baskets
    is_last_cell_numeric = all(len(row) > 1 and is_number(row[-1]) for row in rows)
    has_other_numbers = any(is_number(cell) for row in rows for cell in row[:-1])
    return len(rows) >= _MIN_ROW_COUNT and is_last_cell_numeric and not has_other_numbers


def has_numbered_names(sample: LinesSample) -> bool:
    return len(sample.baskets) >= _MIN_ROW_COUNT and all(
        str(row[0]).startswith(f"{line_number} ")
        for line_number, row in enumerate(sample.baskets[:_SEQUENCE_ROW_COUNT], 1)
    )


def has_unquoted_lists(sample: LinesSample) -> bool:
    for row in sample.baskets[:_SEQUENCE_ROW_COUNT]:
        has_opening_bracket = any(
            str(cell)[0] in "[{" and str(cell)[-1] not in "]}" for cell in row[:2]
        )
        if has_opening_bracket and str(row[-1])[-1] in "]}" and str(row[-1])[0] not in "[{":
            return True
    return False


def has_column_names(sample: LinesSample) -> bool:
    """Return whether column names precede ragged rows, as in a long table with many blanks."""
    first_row, *other_rows = sample.baskets_below_titles
    if sample.candidate_header is None or sample.is_fimi or len(first_row) < 2:
        return False
    is_disjoint = all(map(set(first_row).isdisjoint, other_rows))
    return is_disjoint and any(map(is_recognized_column_name, first_row))


_REASON_BY_PREDICATE: dict[Callable[[LinesSample], bool], str] = {
    has_named_columns: "expected the header or options to name a basket and an item column",
    has_equal_lengths: "the rows have equal lengths, so they could be records or baskets",
    has_quantities: "the cells could be the counts of a matrix or item codes",
    has_id_column: "the first column differs from the others, so it could contain basket ids",
    has_sparse_id_column: "the first column could contain basket ids, but is blank in some rows",
    has_trailing_numbers: "each row ends in a number; if that is a count, move it to column 1",
    has_numbered_names: "the lines are numbered, so they could be a list of item names",
    has_unquoted_lists: "a row contains an unquoted list; put quotes around it",
    has_column_names: "the first row could be a header, but not all of its names are recognized",
}

"""Heuristics that distinguish a header row from a basket."""

import re
from collections import Counter, defaultdict
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from repro.data.errors import ReadingError, Suggestion
from repro.io.formats.table import Cells, Row, Table
from repro.io.layouts.cell_values import is_number, is_word
from repro.io.layouts.column_patterns import (
    is_id_column_name,
    is_index_column_name,
    is_item_column_name,
    is_item_list_column_name,
    is_recognized_column_name,
    normalize_column_name,
)
from repro.io.layouts.schema import Header, get_first_row, get_widest_row
from repro.io.options import ReadOptions

_NUMBERED_NAME_PATTERN = re.compile(
    r"(items?|products?|articles?|v|x|c|col|column|field|var|)([0-9]{1,6})"
)
# A row is an outlier if a basket has such unobserved items with a lower probability than this.
_OUTLIER_PROBABILITY_THRESHOLD = 0.015
# Rare items co-occur, so only this many cells of a row count as independent evidence.
_MAX_INDEPENDENT_CELLS = 2
_MIN_CODE_COUNT = 6


class NumberedColumns(NamedTuple):
    """Columns named with a prefix and a number: "item 1", "item 2", or "V1", "V2", or 0, 1."""

    prefix: str
    columns: tuple[int, ...]
    is_consecutive: bool
    """Whether the numbers increase by 1, so that no column was moved or deleted."""

    @property
    def has_item_prefix(self) -> bool:
        return is_item_column_name(self.prefix) or is_item_list_column_name(self.prefix)


def find_numbered_columns(names: Row) -> NumberedColumns | None:
    numbers_by_prefix: dict[str, dict[int, int]] = defaultdict(dict)
    for column, name in enumerate(names):
        if match := _NUMBERED_NAME_PATTERN.fullmatch(normalize_column_name(name)):
            numbers_by_prefix[match[1]][column] = int(match[2])
    for prefix, number_by_column in numbers_by_prefix.items():
        numbers = list(number_by_column.values())
        if min(numbers) > 1 or len(set(numbers)) < len(numbers):
            continue
        is_consecutive = all(number + 1 == successor for number, successor in pairwise(numbers))
        numbered_columns = NumberedColumns(prefix, tuple(number_by_column), is_consecutive)
        other_names = [name for column, name in enumerate(names) if column not in number_by_column]
        are_other_names_valid = all(
            is_index_column_name(name) or is_word(name) for name in other_names
        )
        is_sequence = len(numbers) > 1 or names in (["V1"], ["0"])
        if numbered_columns.has_item_prefix or (are_other_names_valid and is_sequence):
            return numbered_columns
    return None


def is_numbered_header(header: Header, numbered_columns: NumberedColumns) -> bool:
    """Return whether the row is a header, and not items such as "item 1", "V2" or 0, 1, 2."""
    if numbered_columns.has_item_prefix and numbered_columns.is_consecutive:
        return header.names[0] not in header.data_values
    if numbered_columns.prefix:
        name_regex = rf"{numbered_columns.prefix}\d+"
        return not any(
            re.fullmatch(name_regex, normalize_column_name(cell)) for cell in header.data_values
        )
    return _is_pandas_default_header(header, numbered_columns)


def _is_pandas_default_header(header: Header, numbered_columns: NumberedColumns) -> bool:
    """Return whether the row is pandas' header 0, 1, 2, with every row padded to its width."""
    table = header.table
    if not header.data_rows or header.has_wider_rows:
        return False
    if np.median(header.data_row_lengths) != table.row_lengths[header.row]:
        return False
    if not any(map(is_number, header.data_values)):
        return True
    if len(numbered_columns.columns) < len(header.names):  # there is an index or a named id column
        return is_id_column_name(header.names[0])
    is_first_row = header.row == get_first_row(table).row
    if not is_first_row or table.separator == " " or not numbered_columns.is_consecutive:
        return False
    # The items are numeric codes too, so the row could also be a basket.
    is_zero_based = header.names[0] == "0"
    is_padded = any(len(row) < len(header.names) for row in header.data_rows)
    # Padding with NaN makes pandas write integers as floats.
    has_floats = any(str(cell).endswith(".0") for cell in header.data_values)
    if is_zero_based and is_padded and (has_floats or not header.has_name_in_data):
        return True
    if np.all(header.data_row_lengths >= len(header.names)) and (is_padded or is_zero_based):
        raise build_ambiguous_header_error(header)
    return False


def infer_header(table: Table, options: ReadOptions) -> Header:
    """Return the most probable header: the widest leading row, the first row, or no row.

    Titles are narrower than a table's header, but baskets can be wider than their header.
    """
    if options.header is not False:
        for header in get_widest_row(table), get_first_row(table):
            if is_probable_header(header) or (options.header and not header.has_name_in_data):
                return header
    return get_widest_row(table) if options.header else Header(table, None)


def is_probable_header(header: Header) -> bool:
    """Return whether the row has recognized names, or is mostly words with one above codes."""
    numbered_columns = find_numbered_columns(header.names)
    if numbered_columns and numbered_columns.prefix and not header.has_name_in_data:
        return True
    is_mostly_words = 2 * sum(map(is_word, header.names)) > len(header.named_columns)
    for column, name in enumerate(header.names):
        if is_recognized_column_name(name) and name not in header.get_column_values(column):
            return True
        if is_mostly_words and _is_word_above_codes(header, column):
            return True
    return False


def _is_word_above_codes(header: Header, column: int) -> bool:
    values = header.get_column_values(column)
    are_numbers = bool(values) and all(map(is_number, values))
    are_codes = len(values) >= _MIN_CODE_COUNT and not any(map(is_word, values))
    return is_word(header.get_name(column)) and (are_numbers or are_codes)


def is_outlier_row(row: Row, data_cells: Cells) -> bool:
    """Return whether no cell of ``row`` is in ``data_cells``, and that is improbable for items.

    The probability of an unobserved item is the Good–Turing estimate (Good, 1953), multiplied by
    the relative frequency of the cell's text style. Both have add-one smoothing.
    """
    cells = [cell for cell in row if cell is not None]
    if not set(cells).isdisjoint(data_cells.values):
        return False
    singleton_count = np.count_nonzero(np.bincount(data_cells.codes) == 1)
    unobserved_probability = (singleton_count + 1) / (len(data_cells.codes) + 1)
    style_counts = Counter(map(_classify_style, data_cells.values))
    probabilities = [
        unobserved_probability
        * (style_counts[_classify_style(cell)] + 1)
        / (style_counts.total() + 1)
        for cell in cells
    ]
    return bool(np.prod(probabilities[:_MAX_INDEPENDENT_CELLS]) < _OUTLIER_PROBABILITY_THRESHOLD)


def _classify_style(cell: Any) -> tuple[bool, bool, bool]:
    """Return whether ``cell`` has no digit, is capitalized, and is uppercase."""
    text = str(cell)
    return is_word(text), text[:1].isupper(), text.isupper()


def build_ambiguous_header_error(header: Header, **extra_options: str) -> ReadingError:
    assert header.row is not None
    return ReadingError(
        f"header is ambiguous: {header.table.describe_row(header.row)}, {header.names[:8]}, could "
        "be a header or data",
        Suggestion("if it is a header", header=True, **extra_options),
        Suggestion("if it is data", header=False, **extra_options),
    )
